"""Takes a recorded run's steps again, in one process, with no clock and no link that could reach a device.

Each host of a paced run gets an engine of its own, which is given what that host had seen at each step. A lockstep
run's steps all saw the ideal, so one engine does.
"""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from hil.center.collector import Tally
from hil.core.checkpoint import SavedPopulation
from hil.core.engine import Engine
from hil.core.errors import InputError
from hil.core.findings import Problem
from hil.core.messages import Frame, Message
from hil.core.orders import Share
from hil.core.population import Output
from hil.core.scenario import Scenario
from hil.core.time import NEVER, next_multiple, to_ns
from hil.record.reader import LATEST_ARRIVAL_NS, Recording
from hil.run.departure import WrittenBytes
from hil.run.past import recorded_orders
from hil.run.playback import Sent, recorded_input
from hil.wire import codec, topics
from hil.wire.codec import Origin
from hil.wire.control import Totals
from hil.wire.journals import Seen


class Reenactment:
    def __init__(
        self,
        recording: Recording,
        scenario: Scenario,
        devices: dict[str, list[dict[str, Any]]],
        start_ns: int,
        checkpoint: list[SavedPopulation] | None,
    ) -> None:
        """`devices` holds the stanzas by agent. Without a checkpoint it starts at 0."""
        self._scenario = scenario
        self._hosts = [_Host(name, scenario, seen, start_ns, checkpoint) for name, seen in _seen(recording, scenario)]
        self.written: list[WrittenBytes] = []
        """For each host with devices."""
        self.driver_failures: list[Problem] = []
        """The input is decoded ahead of the steps, so one of these can be later than `now_ns`."""
        self.now_ns = start_ns
        self._input = recorded_input(recording, scenario, devices, start_ns, self.written, self.driver_failures)
        self._fed_ns = -1

    def play(self, end_ns: int) -> Iterator[tuple[int, list[Sent]]]:
        """Take the steps before `end_ns`. For each instant, yields its time and what has been sent or read since."""
        while (t_ns := min((host.next_ns for host in self._hosts), default=NEVER)) < end_ns:
            self.now_ns = t_ns
            sent = self._feed(t_ns + LATEST_ARRIVAL_NS)
            for host in self._hosts:
                sent += self._spread(host.step(t_ns))
            yield t_ns, sent
        yield end_ns, self._feed(end_ns + LATEST_ARRIVAL_NS)

    def save(self, t_ns: int) -> list[SavedPopulation]:
        """The state before the steps at `t_ns`. Where hosts took turns under one name, it is that of the time."""
        on_duty: dict[str, _Host] = {}
        for host in self._hosts:
            if host.name not in on_duty or on_duty[host.name].reached_ns < t_ns - 1:
                on_duty[host.name] = host
        return [population for host in on_duty.values() for population in host.save(t_ns)]

    def tally(self) -> Tally:
        tally = Tally(len(self._scenario.names))
        for host in self._hosts:
            tally.add(host.name, host.totals())
        return tally

    def _feed(self, until_ns: int) -> list[Sent]:
        sent: list[Sent] = []
        while self._fed_ns <= until_ns and self._fed_ns != NEVER:
            self._fed_ns, packets = next(self._input, (NEVER, []))
            sent += self._spread(packets)
        return sent

    def _spread(self, sent: list[Sent]) -> list[Sent]:
        for packet, host in itertools.product(sent, self._hosts):
            if not packet.stream.startswith("log/") and not topics.comes_with_its_order(packet.item, packet.origin):
                host.receive(packet)
        return sent


class _Host:
    def __init__(
        self, name: str, scenario: Scenario, seen: Seen, start_ns: int, checkpoint: list[SavedPopulation] | None
    ) -> None:
        self.name, self.reached_ns = name, seen.reached_ns
        self._engine, self._seen = Engine(scenario, seen.shares), seen
        if checkpoint is not None:
            self._engine.restore(checkpoint, start_ns)
        for order in seen.orders:
            self._engine.schedule(order)
        self._skips = {(population, from_ns): to_ns for population, from_ns, to_ns in seen.skips}
        self._late = {(host, stream, place): by_ns for host, stream, place, by_ns in seen.late}
        self._lost = defaultdict[tuple[int, str], list[range]](list)
        for host, stream, first, end in seen.lost:
            self._lost[host, stream].append(range(first, end))
        self._heard = None if seen.heard is None else {(host, stream): end for host, stream, end in seen.heard}
        self._held: list[tuple[int, Origin, str, Frame | Message]] = []
        self._places: Counter[str] = Counter()
        self._ticks = self._missed_ticks = 0
        self._is_leaving = seen.left

    @property
    def next_ns(self) -> int:
        if (next_ns := self._engine.next_ns) <= self.reached_ns:
            return next_ns
        return self.reached_ns + 1 if self._is_leaving else NEVER

    def receive(self, packet: Sent) -> None:
        stream, item, (host, place) = packet
        if host == self._seen.number or any(place in lost for lost in self._lost.get((host, stream), ())):
            return
        if self._heard is not None and stream in self._seen.streams and place >= self._heard.get((host, stream), 0):
            return
        # All wait here, even those that came in time, so that those of one stream keep their order.
        arrival_ns = item.stamp_ns + self._late.get((host, stream, place), 0)
        heapq.heappush(self._held, (arrival_ns, packet.origin, stream, item))

    def step(self, t_ns: int) -> list[Sent]:
        if t_ns != self.next_ns:
            return []
        engine, sent = self._engine, []
        self._deliver(t_ns)
        if t_ns > self.reached_ns:
            self._is_leaving = False
            return [packet for each in engine.stop() for packet in self._send(engine.tick(each, each.next_ns))]
        for population in engine.most_urgent_first(engine.due(t_ns)):
            if self._skips and (to_ns := self._skips.get((engine.populations.index(population), t_ns))):
                self._missed_ticks += (to_ns - t_ns) // population.period_ns
                repeated = population.skip(next_multiple(to_ns, population.period_ns))
                sent += [self._numbered(topics.stream_for(each, engine.scenario), each) for each in repeated]
            else:
                sent += self._send(engine.tick(population, t_ns))
        return sent

    def save(self, t_ns: int) -> list[SavedPopulation]:
        self._deliver(NEVER)
        return self._engine.save(t_ns)

    def totals(self) -> Totals:
        populations = self._engine.populations
        return Totals(
            ticks=self._ticks,
            missed_ticks=self._missed_ticks,
            agent_steps=sum(population.agent_steps for population in populations),
            hashes={agent: hashed for population in populations for agent, hashed in population.hashes().items()},
        )

    def _deliver(self, t_ns: int) -> None:
        while self._held and self._held[0][0] < t_ns:
            self._engine.deliver(heapq.heappop(self._held)[-1])

    def _send(self, output: Output) -> list[Sent]:
        """Numbered as the host numbered them, which is how the others' journals know them."""
        self._ticks += 1
        items: list[Frame | Message] = [*output.messages]
        items += [piece for frame in output.frames for piece in codec.split_frame(frame)]
        sent = [self._numbered(topics.stream_for(item, self._engine.scenario), item) for item in items]
        for decision in output.decisions:
            place, body = self._places["log/decision"], codec.encode_decision(decision)
            sent.append(self._numbered("log/decision", Message("decision", self.name, decision.stamp_ns, place, body)))
        return sent

    def _numbered(self, stream: str, item: Frame | Message) -> Sent:
        self._places[stream] += 1
        return Sent(stream, item, Origin(self._seen.number, self._places[stream] - 1))


def _seen(recording: Recording, scenario: Scenario) -> Iterator[tuple[str, Seen]]:
    """For each host, its name and the sum of its records."""
    end_ns = to_ns(recording.duration)
    if recording.header.clock == "lockstep":
        shares = tuple(Share(entry.first, entry.agents.stop) for entry in scenario.entries)
        yield "sim-1", Seen(number=1, shares=shares, orders=list(recorded_orders(recording)), reached_ns=end_ns)
        return
    records = defaultdict[int, list[tuple[int, str, Seen]]](list)
    for _, _, item, origin in recording.packets("log/seen"):
        assert isinstance(item, Message)
        records[origin.host].append((origin.place, item.sender, Seen.decode(item.json)))
    if not records:
        raise InputError(f"{recording.path} ends before any step was taken.")
    for _, each in sorted(records.items()):
        (_, name, whole), *later = sorted(each)
        for _, _, seen in later:
            whole.extend(seen)
        if whole.heard is None:  # It never had its last word.
            whole.reached_ns = end_ns
        yield name, whole
