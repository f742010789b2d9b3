"""All the devices of one host. Free of I/O, so the same calls on the same input give the same output.

A loop with a clock makes the calls. That may be the wall clock of a live run, or the journal of a recorded one.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol, assert_never

from hil.core.faults import Fault
from hil.core.findings import Finding
from hil.core.messages import DOOR, Frame, Message, door_openness
from hil.core.scenario import Scenario
from hil.core.time import to_ns, to_seconds
from hil.hardware import calls
from hil.hardware.agent_devices import AgentDevices, Notice
from hil.hardware.device import Device
from hil.hardware.driver import DeviceSettings, Packet
from hil.hardware.links import LinkEvent
from hil.hardware.safety.obstacles import Obstacles, RealBodies, top_speed_of
from hil.hardware.safety.supervision import Supervision

Output = Frame | Message | Notice

_LOST_TIMEOUT = 15.0


class Wiring(Protocol):
    """The links of the devices, by their numbers."""

    def write(self, device: int, packet: Packet) -> None: ...

    def replugged(self, device: int) -> None:
        """Its input has been thrown away for a while."""


class HostDevices:
    def __init__(self, scenario: Scenario, settings: Mapping[str, Sequence[DeviceSettings]], wiring: Wiring) -> None:
        """`settings` has the devices of each agent that may be attached."""
        self.agents: dict[str, AgentDevices] = {}
        self.devices: list[Device] = []
        self.owners: list[AgentDevices] = []
        """Of each device."""
        self.obstacles = Obstacles(scenario)
        self._scenario, self._settings, self._wiring = scenario, settings, wiring
        self._faults = list(scenario.faults)
        self._supervisions: dict[str, Supervision] = {}

    def call(self, call: calls.Call, event: LinkEvent | None = None) -> list[Output]:
        """Returns what is to be sent. `event` goes with `Receive`."""
        match call:
            case calls.Receive():
                assert event is not None
                return list(self._receive(call, event))
            case calls.Offer(agent, command, issued_at):
                self.agents[agent].offer(command, issued_at)
            case calls.Decide():
                self._decide(call)
            case calls.Tick():
                return list(self._tick(call))
            case calls.Attach():
                self._attach(call)
            case calls.Obey(agent, action, now, t_ns):
                self.agents[agent].obey(action, now)
                self._supervise(agent, now, t_ns)
            case calls.Place(agent, pose):
                self.agents[agent].place(pose)
            case calls.Inject(fault):
                self._faults.append(fault)
            case calls.Inform(agent, motion, now):
                self.agents[agent].inform(motion, now)
            case calls.SeeDoor(door, openness):
                self.obstacles.see_door(door, openness)
            case calls.SeeBodies():
                self._see_bodies(call)
            case calls.ShutDown(device, now):
                self.devices[device].shut_down(now)
            case _:
                assert_never(call)
        return []

    def lost(self, now: float) -> str | None:
        """Why the run cannot go on, if a device has been away for too long."""
        for name, agent in self.agents.items():
            if agent.troubled_since is not None and not agent.waits_to_be_placed(now):
                since = max(agent.troubled_since, self._supervisions[name].explained_at)
                if now - since > _LOST_TIMEOUT:
                    return f"device '{name}' has been lost for {_LOST_TIMEOUT:g} s: {agent.problem(now)}"
        return None

    def findings(self, end_ns: int) -> Iterator[Finding]:
        for supervision in self._supervisions.values():
            yield from supervision.findings(to_seconds(end_ns))

    def _attach(self, call: calls.Attach) -> None:
        name = call.agent
        date = (call.unix_time, call.now)
        entry = self._scenario.entry_of(self._scenario.select(name).start)
        devices = [
            Device(settings, functools.partial(self._wiring.write, number), number, top_speed_of(entry), date)
            for number, settings in enumerate(self._settings[name], start=len(self.devices))
        ]
        agent = self.agents[name] = AgentDevices(entry, devices, self.obstacles)
        self._supervisions[name] = Supervision(agent)
        self.devices += devices
        self.owners += [agent for _ in devices]

    def _receive(self, call: calls.Receive, event: LinkEvent) -> Iterator[Output]:
        agent, device = self.owners[call.device], self.devices[call.device]
        for taken_at in agent.receive(device, event, call.at, self._faults_on(agent, call.t_ns), call.t_ns):
            if call.clock_runs:
                yield from self._report(agent, max(call.t_ns - to_ns(call.now - taken_at), 0), call.now)

    def _decide(self, call: calls.Decide) -> None:
        for device in self.devices:
            device.is_congested = device.number in call.congested
        for name in self.agents if call.agent is None else [call.agent]:
            self.agents[name].act(call.now, call.hazard, call.is_paused)
            self._supervise(name, call.now, call.t_ns)

    def _tick(self, call: calls.Tick) -> Iterator[Output]:
        for name, agent in self.agents.items():
            self._plug_or_unplug(agent, call)
            agent.examine_motion()
            self._supervise(name, call.now, call.t_ns)
            if call.clock_runs:
                yield from self._report(agent, call.t_ns, call.now)
            yield from agent.notices(call.now)

    def _plug_or_unplug(self, agent: AgentDevices, call: calls.Tick) -> None:
        is_unplugged = any(fault.type == "unplug" for fault in self._faults_on(agent, call.t_ns))
        for device in agent.devices:
            if device.is_unplugged != is_unplugged:
                device.unplug(is_unplugged, call.now)
                if is_unplugged:
                    device.act(call.now)
                else:
                    self._wiring.replugged(device.number)

    def _report(self, agent: AgentDevices, stamp_ns: int, now: float) -> Iterator[Output]:
        for item in agent.report(stamp_ns, now):
            if isinstance(item, Message) and item.subject == DOOR:
                self.obstacles.see_door(item.sender, door_openness(item))
            yield item

    def _see_bodies(self, call: calls.SeeBodies) -> None:
        """An entry's bodies come in one frame for each zone."""
        known = self.obstacles.bodies.get(call.entry)
        positions = {agent: at for agent, at in (known.positions if known else {}).items() if agent not in call.gone}
        entry = self._scenario.entries[call.entry]
        self.obstacles.bodies[call.entry] = RealBodies(entry, positions | call.positions, call.t, call.stale_after)

    def _supervise(self, name: str, now: float, t_ns: int) -> None:
        self._supervisions[name].update(now, to_seconds(max(t_ns, 0)))

    def _faults_on(self, agent: AgentDevices, t_ns: int) -> list[Fault]:
        """Those that name no virtual sensor."""
        return [fault for fault in self._faults if fault.sensor is None and fault.is_on(agent.entry.first, t_ns)]
