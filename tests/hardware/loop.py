"""The whole device path in simulated time: a scenario's minds, a bench's devices, and a peer on each link."""

import json
from collections import defaultdict
from pathlib import Path

from hil.analysis.judge import Judge
from hil.analysis.verdict import Statistics, decide
from hil.config.bench import load_bench
from hil.config.scenario_source import ScenarioSource
from hil.core.engine import Engine
from hil.core.messages import COMMAND, DOOR, Frame, Message, Source, door_openness
from hil.core.user_code.project import Project
from hil.hardware import calls
from hil.hardware.agent_devices import Notice
from hil.hardware.host_devices import HostDevices
from hil.hardware.links import Opened
from hil.hardware.readings import parse_command
from hil.wire.topics import matches, stream_for

TICK_NS = 20_000_000


class Loop:
    """A peer has `topics()`, `tick(now)`, `received(packet, now)` and `take_output()`, as a fake does.

    Each agent is armed as soon as it can be, once.
    """

    def __init__(self, scenario_file, bench_file):
        self.project = Project(Path(scenario_file).parent)
        with self.project:
            bench = load_bench(bench_file)
            self.scenario = bench.attach(ScenarioSource.load(scenario_file, project=self.project).scenario)
            self._engine = Engine(self.scenario)
            self.host = HostDevices(self.scenario, bench.devices, self)
            for name in bench.devices:
                self.host.call(calls.Attach(name))
        self.agent = next(iter(self.host.agents.values()))
        self.items, self.notices = [], []
        self.now, self.t_ns = 0.0, 0
        self.congested = ()
        self._unarmed = set(self.host.agents)
        self._written = defaultdict(list)
        for device in self.host.devices:
            self.receive(device.number, Opened())

    def write(self, device, packet):
        self._written[device].append(packet)

    def replugged(self, device):
        pass

    def call(self, call, event=None):
        for output in self.host.call(call, event):
            if isinstance(output, Notice):
                self.notices.append(output.text)
            else:
                self.items.append(output)
                self._engine.deliver(output)

    def receive(self, device, event):
        self.call(calls.Receive(device, self.now, self.now, self.t_ns, True), event)

    def arm(self, agent=None):
        self.call(calls.ApplyOrder(agent or self.agent.name, "arm", self.now, self.t_ns))

    def steps(self, *peers):
        """Yields the time after every tick. The peers are in the order of the devices."""
        with self.project:
            for t_ns in range(0, self.scenario.duration_ns + 1, TICK_NS):
                self.t_ns, self.now = t_ns, t_ns / 1e9
                for device, peer in zip(self.host.devices, peers, strict=True):
                    self._exchange(device, peer)
                for name in [name for name in self._unarmed if not self.host.agents[name].hazard(self.now)]:
                    self._unarmed.remove(name)
                    self.arm(name)
                self.call(calls.Tick(self.now, self.t_ns, True))
                for output in self._engine.run(self.t_ns):
                    for item in (*output.frames, *output.messages):
                        self._pass_on(item)
                self.call(calls.Decide(None, self.now, self.t_ns, None, False, self.congested))
                yield self.now

    def run(self, *peers):
        for _ in self.steps(*peers):
            pass
        return self.result()

    def result(self):
        with self.project:
            judge = Judge(self.scenario)
            for item in sorted(self.items, key=lambda item: item.stamp_ns):
                judge.add(stream_for(item, self.scenario), item)
            judgement = judge.finish(self.t_ns)
        return decide(self.scenario, judgement, list(self.host.findings(self.t_ns)), Statistics())

    def measured(self):
        """The frames in which the first agent's devices have placed it."""
        frames = (item for item in self.items if isinstance(item, Frame) and item.source == Source.MEASURED)
        return [frame for frame in frames if frame.entry == self.agent.entry.number]

    def said(self, subject):
        return [json.loads(item.json) for item in self.items if isinstance(item, Message) and item.subject == subject]

    def _exchange(self, device, peer):
        for packet in self._written.pop(device.number, []):
            if not packet.topic or packet.topic in peer.topics():
                peer.received(packet, self.now)
            if packet.topic in device.driver.topics():  # A broker also returns a message to its sender.
                self.receive(device.number, packet)
        peer.tick(self.now)
        for packet in peer.take_output():
            if not packet.topic or any(matches(each, packet.topic) for each in device.driver.topics()):
                self.receive(device.number, packet)

    def _pass_on(self, item):
        self.items.append(item)
        if isinstance(item, Frame):
            entry = self.scenario.entries[item.entry]
            if update := self.host.body_update(item, self.now, self.t_ns):
                self.call(update)
            if entry.id in self.host.agents and not entry.real and len(item.agents):
                self.call(calls.UpdateController(entry.id, item.motion[0].tolist(), self.now, item.stamp_ns))
        elif item.subject == COMMAND:
            self.call(calls.SubmitCommand(item.sender, parse_command(item.json), self.now))
        elif item.subject == DOOR:
            self.call(calls.UpdateDoor(item.sender, door_openness(item)))
        elif update := self.host.car_update(item):
            self.call(update)
