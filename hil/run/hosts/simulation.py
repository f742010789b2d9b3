"""A host that steps agents. `Lockstep` and `Paced` differ only in when they let a step happen."""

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
from hil.core.plugins import blaming_user_code
from hil.core.population import Population
from hil.core.time import SECOND
from hil.record.checkpoints import decode_checkpoint
from hil.run.hosts.membership import Membership, Work
from hil.run.hosts.rehearsal import rehearse
from hil.run.hosts.timing import PopulationMeter, percentile_99
from hil.wire.codec import encode_decision
from hil.wire.control import Totals

_HASHES_PER_RECORD = 5000


class Simulation(Work):
    def __init__(self, membership: Membership) -> None:
        self.membership = membership
        self.scenario = membership.assignment.scenario
        self.engine = Engine(self.scenario, [])
        self.now_ns = membership.assignment.start_ns
        self.ticks = self.missed_ticks = 0
        self.lateness: list[float] = []
        self._meters: defaultdict[Population, PopulationMeter] = defaultdict(PopulationMeter)
        self._reported = (0, 0)

    async def prepare(self) -> None:
        # On a thread, so that the host stays in touch while kernels are compiled.
        self.engine = await asyncio.to_thread(self._engine)
        if self.membership.assignment.clock == "paced":
            self.engine.on_offer = self._note_arrival

    def finish(self, is_leaving: bool) -> None:
        if is_leaving:
            for population in self.engine.stop():
                self.tick(population, population.next_ns)
        membership, populations = self.membership, self.engine.populations
        membership.progress_ns = max(membership.progress_ns, self.now_ns)
        steps = sum(population.agent_steps for population in populations)
        membership.log(
            "totals", self.now_ns, Totals(ticks=self.ticks, missed_ticks=self.missed_ticks, agent_steps=steps)
        )
        hashes = itertools.chain.from_iterable(population.hashes().items() for population in populations)
        while batch := dict(itertools.islice(hashes, _HASHES_PER_RECORD)):
            membership.log("totals", self.now_ns, Totals(hashes=batch))

    def on_order(self, order: Order) -> None:
        self.engine.schedule(order)

    def on_heartbeat(self) -> None:
        if self.membership.is_running and self.membership.phase == "ready":
            self.membership.report_timing(self.now_ns, self._measure)

    def tick(self, population: Population, t_ns: int) -> None:
        membership, started = self.membership, time.monotonic()
        self.now_ns = t_ns
        output = self.engine.tick(population, t_ns)
        for message in output.messages:  # A device's command is among them, so they go first.
            membership.send(message)
        for frame in output.frames:
            membership.send(frame)
        for decision in output.decisions:
            membership.log("decision", t_ns, encode_decision(decision))
        self.ticks += 1
        self._meters[population].stepped(t_ns, started, time.monotonic())

    def _engine(self) -> Engine:
        assignment = self.membership.assignment
        rehearse(self.scenario, assignment.shares)
        with blaming_user_code(InputError):
            engine = Engine(self.scenario, assignment.shares)
            if assignment.checkpoint is not None:
                import_models(self.scenario)
                engine.restore(decode_checkpoint(assignment.checkpoint), assignment.start_ns)
        return engine

    def _note_arrival(self, population: Population, item: Frame | Message, due_ns: int) -> None:
        anchors = self.membership.schedule.anchors
        if anchors and isinstance(item, Frame) and item.entry != population.entry.number:
            latency = (due_ns - item.stamp_ns) / SECOND / anchors[-1].speed
            self._meters[population].arrived(due_ns, population.period_ns, time.monotonic() + latency)

    def _measure(self, seconds: float) -> dict[str, Any]:
        loads = [meter.report(p.entry.id, p.period_ns, seconds) for p, meter in self._meters.items()]
        (ticks, missed), self._reported = self._reported, (self.ticks, self.missed_ticks)
        lateness, self.lateness = self.lateness, []
        return {
            "ticks": self.ticks - ticks,
            "missed_ticks": self.missed_ticks - missed,
            "utilisation": sum(load.utilisation for load in loads),
            "lateness": percentile_99(lateness),
            "populations": sorted(loads, key=lambda load: -load.utilisation)[:100],
        }
