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
_MOST_EARLY_COMMANDS = 2  # A program may well begin with a stop.


class _Unanswered(NamedTuple):
    step: int
    sent_at: float
    t: float


class Exchange:
    """Free of I/O. `now` is seconds on the wall clock, and `t` is the run's time."""

    def __init__(self, program: str, step_of: Callable[[Packet], int | None], timeouts: ProgramTimeouts) -> None:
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
        answer = f"{self._program} answered step {self._latest_step} with {packet.data[:_SHOWN_BYTES]!r}"
        try:
            step = self._step_of(packet)
        except ValueError as error:
            raise ProgramFailed(f"{answer}, which {error}") from None
        if step is None:
            step = self._latest_step
        elif not 0 <= step <= self._latest_step:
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
        if now - max(self._sent_at, self._worked_at) < self._repeat_interval(waited):
            return []
        self._sent_at = now
        self._repeats[self._latest_step] += 1
        return self._packets

    def settling_time(self) -> float:
        """The silence to wait for after an answer, so that no late one is taken for the answer to the next step."""
        return 0.0

    def note_unasked(self, packet: Packet, now: float) -> None:
        """A packet has come while a run that waits had no step open. Raises `ProgramFailed`."""
        self.is_new_answer(packet, now)

    def refuse_lag(self, t: float, seconds: float) -> None:
        """For a run that does not wait. Raises `ProgramFailed` if it is so far past a step that has no answer."""
        if self._unanswered and t - self._unanswered[0].t > seconds:
            raise self._overdue(f"{seconds:g} s of the run")

    def _repeat_interval(self, waited: float) -> float:
        interval = self._timeouts.answer / (_MOST_REPEATS + 1) if self.has_answered else _BACKOFF * waited
        return min(max(interval, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)

    def _overdue(self, limit: str) -> ProgramFailed:
        wrong = "" if self._repeated_answer is None else f": its last answer had the step {self._repeated_answer}"
        return ProgramFailed(f"{self._program} did not answer step {self._unanswered[0].step} within {limit}{wrong}")


class UnnumberedExchange(Exchange):
    """With a program whose answers do not tell their step. Each one counts for the latest step.

    Its link is known to be up before the first step, so a step is seldom lost, and is repeated only slowly.
    """

    _unasked = 0

    def settling_time(self) -> float:
        """A slow program may take as long over a repeat as it may over a step."""
        return self._timeouts.answer if self._repeats[self._latest_step] else 0.0

    def note_unasked(self, packet: Packet, now: float) -> None:
        if self._repeats[self._latest_step]:
            self.is_new_answer(packet, now)
            return
        self._unasked += 1
        if self.has_answered or self._unasked > _MOST_EARLY_COMMANDS:
            when = f"a second command for step {self._latest_step}" if self.has_answered else "commands before any step"
            raise ProgramFailed(f"{self._program} sent {when}. With `lockstep: true` it must send one for each step")

    def _repeat_interval(self, waited: float) -> float:
        return self._timeouts.answer / (_MOST_REPEATS + 1)

    def _overdue(self, limit: str) -> ProgramFailed:
        self._repeated_answer = None
        return super()._overdue(limit)


def controller_exchange(agent: str, driver: Driver[Any], timeouts: ProgramTimeouts) -> Exchange:
    kind = Exchange if driver.numbers_answers else UnnumberedExchange
    return kind(f"the controller of '{agent}'", driver.answered_step, timeouts)


class AwaitedProgram:
    """A program for whose answers a lockstep run waits."""

    def __init__(self, link: Link, exchange: Exchange) -> None:
        self.link = link
        self.retained: deque[Packet] = deque()
        """What the link has reported besides the answers."""
        self._exchange = exchange
        self._loop = asyncio.get_running_loop()
        self._received: asyncio.Queue[Packet] = asyncio.Queue()

    async def open(self) -> None:
        await asyncio.to_thread(self.link.open, self._on_event)

    def begin(self, step: int, packets: list[Packet]) -> None:
        """The caller then writes the packets. Raises `ProgramFailed`."""
        while not self._received.empty():
            self._exchange.note_unasked(self._received.get_nowait(), time.monotonic())
        self._exchange.add_step(step, packets, time.monotonic())

    async def answer(self) -> Packet:
        """The answer to the step that has been sent. Raises `ProgramFailed`."""
        while True:
            answer = await self._next_packet(_SHORTEST_INTERVAL)
            if answer is not None and self._exchange.is_new_answer(answer, time.monotonic()):
                break
            for packet in self._exchange.packets_to_repeat(time.monotonic()):
                self.link.write(packet)
        while seconds := self._exchange.settling_time():
            if (late := await self._next_packet(seconds)) is None:
                break
            self._exchange.note_unasked(late, time.monotonic())
        return answer

    async def _next_packet(self, timeout: float) -> Packet | None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                return await self._received.get()
        return None

    def _on_event(self, event: LinkEvent, at: float) -> None:
        if isinstance(event, Packet):
            keep = self.retained.append if event.retained else self._received.put_nowait
            with contextlib.suppress(RuntimeError):  # The loop has ended.
                self._loop.call_soon_threadsafe(keep, event)
