"""The paced clock: absolute deadlines on the wall clock, and no barrier."""

import asyncio
import time
from dataclasses import replace

from hil.core.messages import Frame, Message
from hil.core.orders import Order
from hil.core.population import Population
from hil.core.time import SECOND, next_multiple
from hil.run.hosts.membership import Membership
from hil.run.hosts.simulation import Simulation
from hil.wire.codec import Garbage, Origin
from hil.wire.journals import Seen
from hil.wire.topics import comes_with_its_order

_TIMER_SLACK = 0.0012  # seconds by which the event loop's timers can be late; the rest of a wait is slept exactly
_LATE_JOIN_NS = SECOND // 2
_MOST_NOTED = 1000  # exceptions in one record


class Paced(Simulation):
    """A step happens at its deadline, with whatever has arrived. A tick whose successor is due too is skipped."""

    def __init__(self, membership: Membership) -> None:
        super().__init__(membership)
        assignment = membership.assignment
        self._expected: dict[tuple[int, str], int] = {}
        self._reached_ns = assignment.start_ns - 1
        self._seen = Seen(number=assignment.number, shares=assignment.shares, streams=assignment.streams)

    async def run(self) -> None:
        membership, engine = self.membership, self.engine
        while not (membership.is_running and membership.clock.is_set):
            membership.changed.clear()
            await membership.changed.wait()
        if (joined_ns := self._clock_ns()) > membership.assignment.start_ns + _LATE_JOIN_NS:
            self._pass_over(joined_ns)
        while True:
            now_ns, schedule = self._clock_ns(), membership.schedule
            self._catch_up(now_ns)
            membership.progress_ns = max(membership.progress_ns, min(engine.next_ns, now_ns + 1))
            if now_ns >= schedule.end_ns:
                return
            await self._sleep_until(min(engine.next_ns, schedule.end_ns))

    def finish(self, is_leaving: bool) -> None:
        self._seen.heard = [(*stream, place) for stream, place in self._expected.items()]
        self._seen.left = is_leaving
        self._log_seen()
        super().finish(is_leaving)

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        if comes_with_its_order(item, origin):
            return
        expected = self._expected.get((origin.host, stream), 0)
        if origin.place < expected or origin.host == self.membership.assignment.number:
            raise Garbage("a duplicate")
        if self.membership.is_running and item.stamp_ns > self._clock_ns() + 60 * SECOND * self._speed():
            raise Garbage("a packet from the future")
        self._expected[origin.host, stream] = origin.place + 1
        self.engine.deliver(item)
        if origin.place > expected:
            self._seen.lost.append((origin.host, stream, expected, origin.place))
        if item.stamp_ns < self.now_ns:
            self._seen.late.append((origin.host, stream, origin.place, self.now_ns - item.stamp_ns))
        if len(self._seen.late) + len(self._seen.lost) >= _MOST_NOTED:
            self._log_seen()

    def on_order(self, order: Order) -> None:
        if self.membership.assignment.start_ns <= order.at_ns <= self._reached_ns:
            order = replace(order, at_ns=self._reached_ns + 1)
        self._seen.orders.append(order)
        super().on_order(order)

    def on_heartbeat(self) -> None:
        super().on_heartbeat()
        seen = self._seen
        if self.membership.is_running and (seen.shares or seen.skips or seen.late or seen.lost or seen.orders):
            self._log_seen()

    def _log_seen(self) -> None:
        seen, self._seen = self._seen, Seen(number=self._seen.number)
        seen.reached_ns = self._reached_ns
        self.membership.log("seen", self.now_ns, seen)

    def _pass_over(self, joined_ns: int) -> None:
        """A late host owes nothing for the time before it came."""
        while (t_ns := self.engine.next_ns) < joined_ns:
            for population in self.engine.due(t_ns):
                self._skip(population, next_multiple(joined_ns, population.period_ns))

    def _catch_up(self, now_ns: int) -> None:
        engine = self.engine
        while (t_ns := engine.next_ns) <= now_ns:
            for population in engine.most_urgent_first(engine.due(t_ns)):
                if missed := (now_ns - t_ns) // population.period_ns:
                    self.missed_ticks += missed
                    self._skip(population, t_ns + missed * population.period_ns)
                else:
                    self.lateness.append((self._clock_ns() - t_ns) / SECOND / self._speed())
                    self.tick(population, t_ns)
        self._reached_ns = max(self._reached_ns, now_ns)

    def _skip(self, population: Population, to_ns: int) -> None:
        self._seen.skips.append((self.engine.populations.index(population), population.next_ns, to_ns))
        for message in population.skip(to_ns):
            self.membership.send(message)
        if len(self._seen.skips) >= _MOST_NOTED:
            self._log_seen()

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
