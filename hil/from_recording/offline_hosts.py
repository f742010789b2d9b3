"""Takes a recorded run's steps again, in one process, with no clock and no link that could reach a device.

Each host of a paced run gets an engine of its own, which is given the packets that this host had at each step. In a
lockstep run no packet was late or lost, so one engine is enough.
"""

import dataclasses
import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from typing import Any

from hil.analysis.run_totals import RunTotals
from hil.core.carry_over import carry_over
from hil.core.checkpoint import SavedPopulation
from hil.core.engine import Engine
from hil.core.errors import InputError
from hil.core.findings import Problem
from hil.core.messages import Frame, Message
from hil.core.model import import_models
from hil.core.orders import Share
from hil.core.population import Population
from hil.core.scenario import Scenario
from hil.core.time import NEVER, next_multiple, to_ns
from hil.from_recording.clip_state import ClipState, PacketName, SavedHost
from hil.from_recording.departure import WrittenBytes
from hil.from_recording.format_1_people import recorded_people
from hil.from_recording.recorded_inputs import Sent, recorded_input
from hil.host.stepper import Stepper
from hil.record.checkpoints import decode_checkpoint, encode_checkpoint, is_same
from hil.record.orders import recorded_orders
from hil.record.reader import LATEST_ARRIVAL_NS, Recording
from hil.wire import codec, topics
from hil.wire.codec import Origin
from hil.wire.host_protocol import Totals
from hil.wire.host_records import StepLog
from hil.wire.topics import Log

_LOCKSTEP_HOST = 0xFFFF  # No live host has this number, so the recorded input counts as that of another host.


class OfflineHosts:
    def __init__(
        self,
        recording: Recording,
        scenario: Scenario,
        devices: dict[str, list[dict[str, Any]]],
        start_ns: int,
        checkpoint: list[SavedPopulation] | None,
    ) -> None:
        """`devices` holds the devices' settings by agent. Without a checkpoint it starts at 0, or as its clip does."""
        self._scenario = scenario
        if recording.header.clip is None:
            self._hosts = [
                _OfflineHost(name, scenario, step_log, start_ns, checkpoint, bool(devices))
                for name, step_log in _step_logs(recording, scenario)
            ]
        else:
            import_models(recording.scenario)
            self._hosts = [_OfflineHost.thawed(each, recording, scenario) for each in ClipState.of(recording).hosts]
        people = recorded_people(recording, scenario, start_ns)
        self.has_recorded_people = bool(people)
        for population in (population for host in self._hosts for population in host.populations):
            population.after_models = people.get(population.entry.number)
        self.written: list[WrittenBytes] = []
        """For each host with devices, the comparison of what its drivers write."""
        self.driver_failures: list[Problem] = []
        """The input is decoded ahead of the steps, so one of these can be later than `now_ns`."""
        self.now_ns = start_ns
        self._input = recorded_input(recording, scenario, devices, start_ns, self.written, self.driver_failures)
        self._input_ns = -1

    def run(self, end_ns: int) -> Iterator[tuple[int, list[Sent]]]:
        """Take the steps before `end_ns`. For each instant, yields its time and what has been sent or read since."""
        while (t_ns := min((host.next_ns for host in self._hosts), default=NEVER)) < end_ns:
            self.now_ns = t_ns
            sent = self._read_input(t_ns + LATEST_ARRIVAL_NS)
            for host in self._hosts:
                sent += self._distribute(host.step(t_ns))
            yield t_ns, sent
        yield end_ns, self._read_input(end_ns + LATEST_ARRIVAL_NS)

    def save(self, t_ns: int) -> list[SavedPopulation]:
        """The state before the steps at `t_ns`. Of several hosts with one name, that of the time counts."""
        current: dict[str, _OfflineHost] = {}
        for host in self._hosts:
            if host.name not in current or current[host.name].reached_ns < t_ns - 1:
                current[host.name] = host
        return [population for host in current.values() for population in host.save(t_ns)]

    def freeze(self, t_ns: int, end_ns: int, packets: Container[PacketName]) -> list[SavedHost]:
        """Save the hosts for a clip from `t_ns` to `end_ns`. Raises ValueError unless all states are plain data."""
        return [host.freeze(t_ns, end_ns, packets) for host in self._hosts]

    def totals(self) -> RunTotals:
        totals = RunTotals(len(self._scenario.names))
        for host in self._hosts:
            totals.add(host.name, host.totals())
        return totals

    def _read_input(self, until_ns: int) -> list[Sent]:
        sent: list[Sent] = []
        while self._input_ns <= until_ns and self._input_ns != NEVER:
            self._input_ns, packets = next(self._input, (NEVER, []))
            sent += self._distribute(packets)
        return sent

    def _distribute(self, sent: list[Sent]) -> list[Sent]:
        for packet, host in itertools.product(sent, self._hosts):
            if not topics.is_log(packet.stream) and not topics.is_operators_message(packet.item, packet.origin):
                host.receive(packet)
        return sent


class _OfflineHost:
    def __init__(
        self,
        name: str,
        scenario: Scenario,
        step_log: StepLog,
        start_ns: int,
        checkpoint: list[SavedPopulation] | None,
        has_devices: bool,
    ) -> None:
        self.name = name
        self.reached_ns = step_log.reached_ns
        self._step_log = step_log
        self._engine = Engine(scenario, step_log.shares)
        self._stepper = Stepper(self._engine, self)
        if checkpoint is not None:
            self._engine.restore(checkpoint, start_ns, has_devices)
        for order in step_log.orders:
            self._engine.schedule(order)
        self._skips = {(population, from_ns): to_ns for population, from_ns, to_ns in step_log.skips}
        self._late = {(host, stream, serial): by_ns for host, stream, serial, by_ns in step_log.late}
        self._lost = defaultdict[tuple[int, str], list[range]](list)
        for host, stream, first, end in step_log.lost:
            self._lost[host, stream].append(range(first, end))
        self._heard = None if step_log.heard is None else {(host, stream): end for host, stream, end in step_log.heard}
        self._held: list[tuple[int, Origin, str, int, Frame | Message]] = []
        self._arrivals = itertools.count()
        self._serials: Counter[str] = Counter()
        self._sent: list[Sent] = []
        self._is_leaving = step_log.left

    @classmethod
    def thawed(cls, saved: SavedHost, recording: Recording, scenario: Scenario) -> "_OfflineHost":
        header = recording.header
        checkpoint = decode_checkpoint(saved.checkpoint)
        order = {agent: index for index, each in enumerate(checkpoint) for agent in each.agents.tolist()}
        checkpoint = carry_over(checkpoint, recording.scenario, scenario, header.start_ns, is_same)
        host = cls(saved.name, scenario, saved.step_log, header.start_ns, checkpoint, bool(header.devices))
        # The step log names a population by its index, and one that an order has split off comes last.
        host.populations.sort(key=lambda each: order[min([*each.agents.tolist(), *each.hashes()])])
        host._serials.update(saved.serials)
        for arrival_ns, stream, payload in saved.held:
            item, origin = codec.decode(stream, payload, scenario)
            heapq.heappush(host._held, (arrival_ns, origin, stream, next(host._arrivals), item))
        return host

    def freeze(self, t_ns: int, end_ns: int, packets: Container[PacketName]) -> SavedHost:
        """Unlike `save`, this keeps what a paced host had not yet received, so that it comes as late again."""
        log = self._step_log
        within_the_span = {
            "skips": [skip for skip in log.skips if t_ns <= skip[1] <= end_ns],
            "late": [late for late in log.late if late[:3] in packets],
            "orders": [dataclasses.replace(order, proofs={}) for order in log.orders if order.at_ns <= end_ns],
            "reached_ns": min(log.reached_ns, end_ns),
            "left": self._is_leaving and log.reached_ns < end_ns,
        }
        held = [
            (arrival_ns, stream, Sent(stream, item, origin).payload())
            for arrival_ns, origin, stream, _, item in sorted(self._held)
            if item.sent_ns < t_ns
        ]
        return SavedHost(
            name=self.name,
            step_log=log.model_copy(update=within_the_span),
            checkpoint=encode_checkpoint(self._engine.save(t_ns)),
            serials=self._serials,
            held=held,
        )

    @property
    def populations(self) -> list[Population]:
        return self._engine.populations

    @property
    def next_ns(self) -> int:
        if (next_ns := self._engine.next_ns) <= self.reached_ns:
            return next_ns
        return self.reached_ns + 1 if self._is_leaving else NEVER

    def receive(self, packet: Sent) -> None:
        stream, item, (host, serial) = packet
        if host == self._step_log.number or self._never_came(packet):
            return
        # Even a packet that came in time waits here, so that the packets of one stream keep their order.
        arrival_ns = item.stamp_ns + self._late.get((host, stream, serial), 0)
        heapq.heappush(self._held, (arrival_ns, packet.origin, stream, next(self._arrivals), item))

    def step(self, t_ns: int) -> list[Sent]:
        if t_ns != self.next_ns:
            return []
        engine = self._engine
        self._sent = []
        self._deliver(t_ns)
        if t_ns > self.reached_ns:
            self._is_leaving = False
            for population in engine.stop():
                self._stepper.tick(population, population.next_ns)
            return self._sent
        for population in engine.most_urgent_first(engine.due(t_ns)):
            if self._skips and (to_ns := self._skips.get((engine.populations.index(population), t_ns))):
                # The rerun may have changed the period.
                self._stepper.skip(population, next_multiple(to_ns, population.period_ns))
            else:
                self._stepper.tick(population, t_ns)
        return self._sent

    def send(self, item: Frame | Message) -> None:
        self._add_sent(topics.stream_for(item, self._engine.scenario), item)

    def log(self, stream: Log, stamp_ns: int, body: bytes) -> None:
        self._add_sent(stream, Message(stream.subject, self.name, stamp_ns, self._serials[stream], body))

    def save(self, t_ns: int) -> list[SavedPopulation]:
        self._deliver(NEVER)
        return self._engine.save(t_ns)

    def totals(self) -> Totals:
        return self._stepper.totals()

    def _never_came(self, packet: Sent) -> bool:
        stream, item, (host, serial) = packet
        log = self._step_log
        if log.was_unsubscribed(stream, item.sent_ns):
            return False
        if any(serial in lost for lost in self._lost.get((host, stream), ())):
            return True
        is_wanted = stream in log.streams or stream in log.zone_streams
        return self._heard is not None and is_wanted and serial >= self._heard.get((host, stream), 0)

    def _deliver(self, t_ns: int) -> None:
        while self._held and self._held[0][0] < t_ns:
            self._engine.deliver(heapq.heappop(self._held)[-1])

    def _add_sent(self, stream: str, item: Frame | Message) -> None:
        self._sent.append(Sent(stream, item, Origin(self._step_log.number, self._serials[stream])))
        self._serials[stream] += 1


def _step_logs(recording: Recording, scenario: Scenario) -> Iterator[tuple[str, StepLog]]:
    """For each host, its name and its whole step log."""
    end_ns = to_ns(recording.duration)
    if recording.header.clock == "lockstep":
        entries = (entry for entry in scenario.entries if entry.id not in recording.header.outside)
        shares = tuple(Share(entry.first, entry.agents.stop) for entry in entries)
        orders = list(recorded_orders(recording))
        yield "sim-1", StepLog(number=_LOCKSTEP_HOST, shares=shares, orders=orders, reached_ns=end_ns)
        return
    records = defaultdict[int, list[tuple[int, str, StepLog]]](list)
    for _, _, item, origin in recording.packets(Log.STEPS):
        assert isinstance(item, Message)
        records[origin.host].append((origin.serial, item.sender, StepLog.decode(item.json)))
    if not records:
        raise InputError(f"{recording.path} ends before any step was taken.")
    for _, each in sorted(records.items()):
        (_, name, whole), *later = sorted(each)
        for _, _, step_log in later:
            whole.extend(step_log)
        if whole.heard is None:  # The host never sent its final record.
            whole.reached_ns = end_ns
        yield name, whole
