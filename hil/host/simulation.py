"""The work of a host that steps agents. `Lockstep` and `Paced` differ only in when they let a step happen."""

import asyncio
import itertools
import time
from collections import defaultdict
from typing import Any

from hil.core.engine import Engine
from hil.core.errors import InputError
from hil.core.messages import Frame, Message
from hil.core.model import import_models
from hil.core.orders import Order
from hil.core.population import Output, Population
from hil.core.time import SECOND
from hil.core.user_code.failures import blaming_user_code
from hil.host.connection import CenterConnection
from hil.host.stepper import Stepper
from hil.host.subscriptions import ZoneSubscriptions
from hil.host.timing import PopulationMeter, percentile_99
from hil.host.warmup import warm_up
from hil.host.work import Work
from hil.record.checkpoints import decode_checkpoint
from hil.wire.host_protocol import Totals
from hil.wire.topics import Log

_HASHES_PER_RECORD = 5000
_MOST_REPORTED_POPULATIONS = 100


class Simulation(Work):
    def __init__(self, connection: CenterConnection) -> None:
        self.connection = connection
        self.assignment = connection.assignment
        self.stepper = Stepper(Engine(self.assignment.scenario, []), connection)
        """Its engine is empty until the work has been prepared."""
        self.now_ns = self.assignment.start_ns
        self.lateness: list[float] = []
        self._meters: defaultdict[Population, PopulationMeter] = defaultdict(PopulationMeter)
        self._zone_subscriptions = ZoneSubscriptions(self.assignment)
        self._reported_ticks = 0
        self._reported_missed_ticks = 0

    @property
    def engine(self) -> Engine:
        return self.stepper.engine

    async def prepare(self) -> None:
        # On a thread, so that the host sends heartbeats while kernels are compiled.
        self.stepper = Stepper(await asyncio.to_thread(self._build_engine), self.connection)

    def finish(self, is_leaving: bool) -> None:
        if is_leaving:
            for population in self.engine.stop():
                self.tick(population, population.next_ns)
        self.connection.progress_ns = max(self.connection.progress_ns, self.now_ns)
        totals = self.stepper.totals()
        self.connection.log(Log.TOTALS, self.now_ns, totals.model_copy(update={"hashes": {}}).encode())
        hashes = iter(totals.hashes.items())
        while batch := dict(itertools.islice(hashes, _HASHES_PER_RECORD)):
            self.connection.log(Log.TOTALS, self.now_ns, Totals(hashes=batch).encode())

    def on_order(self, order: Order) -> None:
        self.engine.schedule(order)

    def before_heartbeat(self) -> None:
        if self.connection.is_running and self.connection.phase == "ready":
            self.connection.report_timing(self.now_ns, self._measure)

    def tick(self, population: Population, t_ns: int) -> Output:
        started = time.monotonic()
        self.now_ns = t_ns
        output = self.stepper.tick(population, t_ns)
        self._meters[population].stepped(t_ns, started, time.monotonic())
        if population.entry.sight is not None and self._zone_subscriptions.update(population, self.engine.populations):
            self.set_zone_streams(self._zone_subscriptions.streams)
        return output

    def set_zone_streams(self, streams: frozenset[str]) -> None:
        """From now on, only packets of these are needed, and only those stamped after `now_ns`."""
        self.connection.set_zone_streams(streams)

    def _build_engine(self) -> Engine:
        assignment = self.assignment
        warm_up(assignment.scenario, assignment.shares, assignment.clock == "paced")
        on_arrival = self._time_arrival if assignment.clock == "paced" else None
        with blaming_user_code(InputError):
            engine = Engine(assignment.scenario, assignment.shares, on_arrival, self.connection.report_busy)
            if assignment.checkpoint is not None:
                import_models(assignment.scenario)
                has_devices = assignment.history is not None
                engine.restore(decode_checkpoint(assignment.checkpoint), assignment.start_ns, has_devices)
        return engine

    def _time_arrival(self, population: Population, item: Frame | Message, due_ns: int) -> None:
        """A frame counts as here once it has arrived and its modelled latency has passed."""
        anchors = self.connection.schedule.anchors
        if anchors and isinstance(item, Frame) and item.entry != population.entry.number:
            speed = anchors[-1].speed
            here_at = time.monotonic()
            if due_ns > item.stamp_ns:
                here_at += max(due_ns - self.connection.sim_at(time.monotonic_ns()), 0) / SECOND / speed
            self._meters[population].arrived(due_ns, population.period_ns, here_at, speed)

    def _measure(self, seconds: float) -> dict[str, Any]:
        loads = [meter.report(each.entry.id, each.period_ns, seconds) for each, meter in self._meters.items()]
        loads.sort(key=lambda load: -load.utilisation)
        fields = {
            "ticks": self.stepper.ticks - self._reported_ticks,
            "missed_ticks": self.stepper.missed_ticks - self._reported_missed_ticks,
            "utilisation": sum(load.utilisation for load in loads),
            "lateness": percentile_99(self.lateness),
            "populations": loads[:_MOST_REPORTED_POPULATIONS],
        }
        self._reported_ticks = self.stepper.ticks
        self._reported_missed_ticks = self.stepper.missed_ticks
        self.lateness = []
        return fields
