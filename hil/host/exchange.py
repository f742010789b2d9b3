"""The numbered exchange with one of the user's programs: it is sent a step, and answers with that step's number.

A step can be lost, as when the program has not subscribed yet. So it is sent again, and an answer may come twice.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from hil.core.errors import ProgramFailed
from hil.hardware.driver import Driver, Packet
from hil.hardware.links import Link, LinkEvent
from hil.wire.host_protocol import ProgramTimeouts

_FIRST_REPEAT_INTERVAL = 0.05  # seconds, until the program has answered once
_REPEAT_INTERVAL = 1.0
_SHOWN_BYTES = 100


class Exchange:
    """Free of I/O. Times are seconds on the wall clock."""

    def __init__(self, program: str, step_of: Callable[[Packet], int], timeouts: ProgramTimeouts) -> None:
        """`program` begins a sentence. `step_of` gives an answer's number, or raises ValueError to end one."""
        self.has_answered = False
        self._program = program
        self._step_of = step_of
        self._timeouts = timeouts
        self._unanswered: deque[tuple[int, float]] = deque()
        """Each step with the time at which it was first sent."""
        self._latest_step = -1
        self._packets: list[Packet] = []
        self._sent_at = 0.0
        self._repeated_answer: int | None = None

    def add_step(self, step: int, packets: list[Packet], now: float) -> None:
        """These packets have been sent. A step's packets can be added one by one."""
        if step != self._latest_step:
            self._unanswered.append((step, now))
            self._latest_step = step
            self._packets = []
        self._packets += packets
        self._sent_at = now

    def is_new_answer(self, packet: Packet) -> bool:
        """False for a repeat. Raises `ProgramFailed` for anything that is no answer to a step that was sent."""
        if packet.retained:
            return False
        answer = f"{self._program} answered step {self._latest_step} with {packet.data[:_SHOWN_BYTES]!r}"
        try:
            step = self._step_of(packet)
        except ValueError as error:
            raise ProgramFailed(f"{answer}, which {error}") from None
        if not 0 <= step <= self._latest_step:
            raise ProgramFailed(f"{answer}, which has the wrong step")
        is_new = bool(self._unanswered) and self._unanswered[0][0] <= step
        while self._unanswered and self._unanswered[0][0] <= step:
            self._unanswered.popleft()
        self._repeated_answer = None if is_new else step
        self.has_answered |= is_new
        return is_new

    def packets_to_repeat(self, now: float) -> list[Packet]:
        """Raises `ProgramFailed` if a step has waited for too long."""
        if not self._unanswered:
            return []
        step, since = self._unanswered[0]
        timeout = self._timeouts.answer if self.has_answered else self._timeouts.first_answer
        if now - since > timeout:
            wrong = "" if self._repeated_answer is None else f": its last answer had the step {self._repeated_answer}"
            raise ProgramFailed(f"{self._program} did not answer step {step} within {timeout:g} s{wrong}")
        if now - self._sent_at < (_REPEAT_INTERVAL if self.has_answered else _FIRST_REPEAT_INTERVAL):
            return []
        self._sent_at = now
        return self._packets


def controller_exchange(agent: str, driver: Driver[Any], timeouts: ProgramTimeouts) -> Exchange:
    return Exchange(f"the controller of '{agent}'", driver.answered_step, timeouts)


class AwaitedProgram:
    """A program for whose answers a lockstep run waits."""

    def __init__(self, link: Link, exchange: Exchange) -> None:
        self.link = link
        self._exchange = exchange
        self._loop = asyncio.get_running_loop()
        self._received: asyncio.Queue[Packet] = asyncio.Queue()

    async def open(self) -> None:
        await asyncio.to_thread(self.link.open, self._on_event)

    def send(self, step: int, packets: list[Packet]) -> None:
        self._exchange.add_step(step, packets, time.monotonic())
        for packet in packets:
            self.link.write(packet)

    async def answer(self) -> Packet:
        """The answer to the step that has been sent. Raises `ProgramFailed`."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_REPEAT_INTERVAL):
                    packet = await self._received.get()
                if self._exchange.is_new_answer(packet):
                    return packet
            for packet in self._exchange.packets_to_repeat(time.monotonic()):
                self.link.write(packet)

    def _on_event(self, event: LinkEvent, at: float) -> None:
        if isinstance(event, Packet):
            with contextlib.suppress(RuntimeError):  # The loop has ended.
                self._loop.call_soon_threadsafe(self._received.put_nowait, event)
