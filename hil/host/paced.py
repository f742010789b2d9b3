"""The paced loop: each step has a deadline on the wall clock, and no host waits for another."""

import asyncio
import time
from dataclasses import replace
from typing import Any

from hil.core.messages import Frame, Message
from hil.core.orders import Order
from hil.core.population import Population
from hil.core.time import NEVER, SECOND, next_multiple
from hil.host.connection import CenterConnection
from hil.host.simulation import Simulation
from hil.host.timing import InputMeter
from hil.wire.codec import BadPacket, Origin
from hil.wire.host_records import StepLog
from hil.wire.topics import Log, is_operators_message

_TIMER_SLACK = 0.0012  # seconds by which the event loop's timers can be late; the rest of a wait is slept exactly
_LATE_JOIN_NS = SECOND // 2
_FARTHEST_AHEAD_NS = 60 * SECOND  # of wall time, by which a packet's stamp may be ahead of the clock
_MOST_IN_RECORD = 1000  # skips, or late and lost packets


class Paced(Simulation):
    """A step happens at its deadline, with whatever has arrived. A tick is skipped if the next one is due too.

    The step log notes each skipped tick and each late or lost packet, so that a rerun can repeat them.
    """

    def __init__(self, connection: CenterConnection) -> None:
        super().__init__(connection)
        assignment = self.assignment
        self._next_serials: dict[tuple[int, str], int] = {}
        """By sending host and stream."""
        self._latest_stamps: dict[tuple[int, str], int] = {}
        """The same for the latest frame, if one has come since the host subscribed."""
        self._zone_streams = assignment.zone_streams
        self._input_meter = InputMeter(assignment.scenario)
        self._reached_ns = assignment.start_ns - 1
        self._step_log = StepLog(
            number=assignment.number,
            shares=assignment.shares,
            streams=assignment.streams,
            zone_streams=assignment.zone_streams,
        )

    async def run(self) -> None:
        connection, engine = self.connection, self.engine
        while not (connection.is_running and connection.clock.is_set):
            connection.changed.clear()
            await connection.changed.wait()
        if (joined_ns := self._clock_ns()) > self.assignment.start_ns + _LATE_JOIN_NS:
            self._skip_time_before_joining(joined_ns)
        while True:
            now_ns = self._clock_ns()
            end_ns = connection.schedule.end_ns
            self._step_until(now_ns)
            connection.progress_ns = max(connection.progress_ns, min(engine.next_ns, now_ns + 1))
            if now_ns >= end_ns:
                return
            await self._sleep_until(min(engine.next_ns, end_ns))

    def finish(self, is_leaving: bool) -> None:
        self._step_log.heard = [(host, stream, serial) for (host, stream), serial in self._next_serials.items()]
        self._step_log.left = is_leaving
        self._send_step_log()
        super().finish(is_leaving)

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        if is_operators_message(item, origin):
            return
        expected = self._next_serials.get((origin.host, stream), 0)
        if origin.serial < expected or origin.host == self.assignment.number:
            raise BadPacket("a duplicate")
        if self.connection.is_running and item.stamp_ns > self._clock_ns() + _FARTHEST_AHEAD_NS * self._speed():
            raise BadPacket("a packet from the future")
        self._next_serials[origin.host, stream] = origin.serial + 1
        if (due_ns := self.engine.deliver(item)) != NEVER:
            self._input_meter.add(origin.host, item, self.now_ns - due_ns)
        if isinstance(item, Frame):
            if origin.serial > expected and (before_ns := self._latest_stamps.get((origin.host, stream))) is not None:
                self._time_loss(origin.host, item, before_ns, origin.serial - expected)
            self._latest_stamps[origin.host, stream] = item.stamp_ns
        log = self._step_log
        if origin.serial > expected:
            log.lost.append((origin.host, stream, expected, origin.serial))
        if item.stamp_ns < self.now_ns:
            log.late.append((origin.host, stream, origin.serial, self.now_ns - item.stamp_ns))
        if len(log.late) + len(log.lost) >= _MOST_IN_RECORD:
            self._send_step_log()

    def set_zone_streams(self, streams: frozenset[str]) -> None:
        resting = self.assignment.zone_streams - (streams & self._zone_streams)
        self._latest_stamps = {key: stamp_ns for key, stamp_ns in self._latest_stamps.items() if key[1] not in resting}
        self._zone_streams = streams
        self._step_log.subscribed.append((self.now_ns, streams))
        super().set_zone_streams(streams)

    def on_order(self, order: Order) -> None:
        is_late = self.assignment.start_ns <= order.at_ns <= self._reached_ns
        if is_late:
            order = replace(order, at_ns=self._reached_ns + 1)
        self._step_log.orders.append(order)
        super().on_order(order)

    def before_heartbeat(self) -> None:
        super().before_heartbeat()
        log = self._step_log
        if self.connection.is_running and (
            log.shares or log.subscribed or log.skips or log.late or log.lost or log.orders
        ):
            self._send_step_log()

    def _time_loss(self, host: int, frame: Frame, before_ns: int, lost: int) -> None:
        """The frames that were lost between an earlier one and this one count as if they had come only now."""
        first_lost = replace(frame, stamp_ns=before_ns + (frame.stamp_ns - before_ns) // (lost + 1))
        earliest_ns = NEVER
        for population in self.engine.populations:
            if population.next_ns != NEVER and (due_ns := population.perception.due_time(first_lost)) is not None:
                earliest_ns = min(earliest_ns, due_ns)
                self._time_arrival(population, first_lost, due_ns)
        if earliest_ns != NEVER:
            self._input_meter.add(host, first_lost, self.now_ns - earliest_ns, lost)

    def _measure(self, seconds: float) -> dict[str, Any]:
        return super()._measure(seconds) | {"inputs": self._input_meter.report()}

    def _send_step_log(self) -> None:
        self._step_log.reached_ns = self._reached_ns
        self.connection.log(Log.STEPS, self.now_ns, self._step_log.encode())
        self._step_log = StepLog(number=self.assignment.number)

    def _skip_time_before_joining(self, joined_ns: int) -> None:
        while (t_ns := self.engine.next_ns) < joined_ns:
            for population in self.engine.due(t_ns):
                self._skip(population, next_multiple(joined_ns, population.period_ns), counts_as_missed=False)

    def _step_until(self, now_ns: int) -> None:
        engine = self.engine
        while (t_ns := engine.next_ns) <= now_ns:
            for population in engine.most_urgent_first(engine.due(t_ns)):
                if missed := (now_ns - t_ns) // population.period_ns:
                    self._skip(population, t_ns + missed * population.period_ns)
                else:
                    self.lateness.append((self._clock_ns() - t_ns) / SECOND / self._speed())
                    self.tick(population, t_ns)
        self._reached_ns = max(self._reached_ns, now_ns)

    def _skip(self, population: Population, to_ns: int, counts_as_missed: bool = True) -> None:
        self._step_log.skips.append((self.engine.populations.index(population), population.next_ns, to_ns))
        self.stepper.skip(population, to_ns, counts_as_missed)
        if len(self._step_log.skips) >= _MOST_IN_RECORD:
            self._send_step_log()

    async def _sleep_until(self, t_ns: int) -> None:
        """Returns early if the schedule may have changed."""
        connection = self.connection
        connection.changed.clear()
        if t_ns > connection.schedule.until_ns:
            await connection.changed.wait()
            return
        deadline = connection.clock.to_local(connection.schedule.wall_at(t_ns)) / SECOND
        if (wait := deadline - time.monotonic() - _TIMER_SLACK) > 0:
            timer = asyncio.get_running_loop().call_later(wait, connection.changed.set)
            await connection.changed.wait()
            timer.cancel()
        if 0 < (rest := deadline - time.monotonic()) <= _TIMER_SLACK:
            time.sleep(rest)
        for _ in range(2):  # A packet needs this many turns of the event loop to get from the socket to the engine.
            await asyncio.sleep(0)

    def _clock_ns(self) -> int:
        return self.connection.sim_at(time.monotonic_ns())

    def _speed(self) -> float:
        return self.connection.schedule.anchors[-1].speed
