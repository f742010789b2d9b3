"""The paced clock: absolute deadlines on the wall clock, and no barrier."""

import asyncio
import time

from hil.core.messages import Frame, Message
from hil.core.population import Population
from hil.core.time import SECOND, next_multiple
from hil.run.hosts.membership import Membership
from hil.run.hosts.simulation import Simulation
from hil.wire.codec import Garbage, Origin

_TIMER_SLACK = 0.0012  # seconds by which the event loop's timers can be late; the rest of a wait is slept exactly


class Paced(Simulation):
    """A step happens at its deadline, with whatever has arrived. A tick whose successor is due too is skipped."""

    def __init__(self, membership: Membership) -> None:
        super().__init__(membership)
        self._expected: dict[tuple[int, str], int] = {}

    async def run(self) -> None:
        membership, engine = self.membership, self.engine
        while not (membership.is_running and membership.clock.is_set):
            membership.changed.clear()
            await membership.changed.wait()
        if (joined_ns := self._clock_ns()) > SECOND // 2:  # A late host owes nothing for the time before it came.
            for population in engine.populations:
                population.next_ns = next_multiple(joined_ns, population.period_ns)
        while True:
            now_ns, schedule = self._clock_ns(), membership.schedule
            if due := engine.due(now_ns):
                self._catch_up(due, now_ns)
            membership.progress_ns = max(membership.progress_ns, min(engine.next_ns, now_ns + 1))
            if now_ns >= schedule.end_ns:
                return
            await self._sleep_until(min(engine.next_ns, schedule.end_ns))

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        if (
            origin.place < self._expected.get((origin.host, stream), 0)
            or origin.host == self.membership.assignment.number
        ):
            raise Garbage("a duplicate")
        if self.membership.is_running and item.stamp_ns > self._clock_ns() + 60 * SECOND * self._speed():
            raise Garbage("a packet from the future")
        self._expected[origin.host, stream] = origin.place + 1
        self.engine.deliver(item)

    def _catch_up(self, due: list[Population], now_ns: int) -> None:
        latest = [(max(now_ns - now_ns % p.period_ns, p.next_ns), p) for p in due]
        for t_ns, population in sorted(latest, key=lambda tick: (tick[0], not tick[1].entry.real, tick[1].period_ns)):
            self.missed_ticks += (t_ns - population.next_ns) // population.period_ns
            self.lateness.append((self._clock_ns() - t_ns) / SECOND / self._speed())
            self.tick(population, t_ns)

    async def _sleep_until(self, t_ns: int) -> None:
        """Or until the schedule changes."""
        membership = self.membership
        membership.changed.clear()
        if t_ns > membership.schedule.until_ns:
            await membership.changed.wait()
            return
        deadline = membership.clock.to_local(membership.schedule.wall_at(t_ns)) / SECOND
        if (wait := deadline - time.monotonic() - _TIMER_SLACK) > 0:
            timer = asyncio.get_running_loop().call_later(wait, membership.changed.set)
            await membership.changed.wait()
            timer.cancel()
        if 0 < (rest := deadline - time.monotonic()) <= _TIMER_SLACK:
            time.sleep(rest)
        for _ in range(3):  # A packet takes the event loop that many turns to get from the socket to the engine.
            await asyncio.sleep(0)

    def _clock_ns(self) -> int:
        return self.membership.sim_at(time.monotonic_ns())

    def _speed(self) -> float:
        return self.membership.schedule.anchors[-1].speed
