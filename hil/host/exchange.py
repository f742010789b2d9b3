"""The numbered exchange with one of the user's programs: it is sent a step, and answers with that step's number.

A step can be lost, as when the program has not subscribed yet. So it is sent again, and an answer may come twice.
"""

import asyncio
import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any, NamedTuple

from hil.core.errors import ProgramFailed
from hil.hardware.driver import Driver, Packet
from hil.hardware.links import Link, LinkEvent
from hil.wire.host_protocol import ProgramTimeouts

_SHORTEST_INTERVAL = 0.03  # seconds between two repeats of a step
_LONGEST_INTERVAL = 1.0
_BACKOFF = 0.2  # Until the first answer, the interval is this share of the time waited.
_MOST_REPEATS = 2  # of a later step; more would only pile up in front of a slow program
_SHOWN_BYTES = 100


class _Unanswered(NamedTuple):
    step: int
    sent_at: float
    t: float


class Exchange:
    """Free of I/O. `now` is seconds on the wall clock, and `t` is the run's time."""

    def __init__(self, program: str, step_of: Callable[[Packet], int], timeouts: ProgramTimeouts) -> None:
        """`program` begins a sentence. `step_of` gives an answer's number, or raises ValueError to end one."""
        self.has_answered = False
        self._program = program
        self._step_of = step_of
        self._timeouts = timeouts
        self._unanswered: deque[_Unanswered] = deque()
        self._latest_step = -1
        self._packets: list[Packet] = []
        self._sent_at = 0.0
        self._repeats = Counter[int]()
        """By step, how many repeats have been sent and not answered."""
        self._worked_at = 0.0
        """When the program last answered one of those. A step's timeout counts from then, as it waited behind it."""
        self._repeated_answer: int | None = None

    def add_step(self, step: int, packets: list[Packet], now: float, t: float = 0.0) -> None:
        """These packets have been sent. A step's packets can be added one by one."""
        if step != self._latest_step:
            self._unanswered.append(_Unanswered(step, now, t))
            self._latest_step = step
            self._packets = []
        self._packets += packets
        self._sent_at = now

    def is_new_answer(self, packet: Packet, now: float) -> bool:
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
        is_new = bool(self._unanswered) and self._unanswered[0].step <= step
        while self._unanswered and self._unanswered[0].step <= step:
            self._unanswered.popleft()
        if not is_new and self._repeats[step]:
            self._repeats[step] -= 1
            self._worked_at = now
        self._repeated_answer = None if is_new else step
        self.has_answered |= is_new
        return is_new

    def packets_to_repeat(self, now: float) -> list[Packet]:
        """Raises `ProgramFailed` if a step has waited for too long."""
        if not self._unanswered:
            return []
        waited = now - max(self._unanswered[0].sent_at, self._worked_at)
        timeout = self._timeouts.answer if self.has_answered else self._timeouts.first_answer
        if waited > timeout:
            raise self._overdue(f"{timeout:g} s")
        if self.has_answered and self._repeats[self._latest_step] >= _MOST_REPEATS:
            return []
        interval = timeout / (_MOST_REPEATS + 1) if self.has_answered else _BACKOFF * waited
        if now - max(self._sent_at, self._worked_at) < min(max(interval, _SHORTEST_INTERVAL), _LONGEST_INTERVAL):
            return []
        self._sent_at = now
        self._repeats[self._latest_step] += 1
        return self._packets

    def refuse_lag(self, t: float, seconds: float) -> None:
        """For a run that does not wait. Raises `ProgramFailed` if it is so far past a step that has no answer."""
        if self._unanswered and t - self._unanswered[0].t > seconds:
            raise self._overdue(f"{seconds:g} s of the run")

    def _overdue(self, limit: str) -> ProgramFailed:
        wrong = "" if self._repeated_answer is None else f": its last answer had the step {self._repeated_answer}"
        return ProgramFailed(f"{self._program} did not answer step {self._unanswered[0].step} within {limit}{wrong}")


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
                async with asyncio.timeout(_SHORTEST_INTERVAL):
                    packet = await self._received.get()
                if self._exchange.is_new_answer(packet, time.monotonic()):
                    return packet
            for packet in self._exchange.packets_to_repeat(time.monotonic()):
                self.link.write(packet)

    def _on_event(self, event: LinkEvent, at: float) -> None:
        if isinstance(event, Packet):
            with contextlib.suppress(RuntimeError):  # The loop has ended.
                self._loop.call_soon_threadsafe(self._received.put_nowait, event)
