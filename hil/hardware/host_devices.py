"""All the devices of one host. Free of I/O, so the same calls on the same input give the same output.

A loop with a clock makes the calls. The times come from the wall clock, a simulated one, or a rerun's journal.
"""

import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, assert_never

from hil.core.estimation.staleness import stale_after_ns
from hil.core.faults import Fault
from hil.core.findings import Finding
from hil.core.messages import DOOR, HEADING, TURN, VX, VY, Frame, Message, Source, X, Y, Z, door_openness
from hil.core.scenario import Scenario
from hil.core.time import to_ns, to_seconds
from hil.hardware import calls
from hil.hardware.agent_devices import AgentDevices, Notice
from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.links import LinkEvent
from hil.hardware.localization.floor_status import FloorStatus
from hil.hardware.localization.lift_cars import CarState
from hil.hardware.safety.obstacles import BodyPosition, LastKnownPosition, Obstacles, RealBodies, is_robot, top_speed_of
from hil.hardware.safety.supervision import Supervision
from hil.hardware.settings import DeviceSettings
from hil.models.lift import LIFT

Output = Frame | Message | Notice

_LOST_TIMEOUT = 15.0  # seconds


class LinkWriter(Protocol):
    """The links of the devices, by their numbers."""

    def write(self, device: int, packet: Packet) -> None: ...

    def replugged(self, device: int) -> None:
        """An injected `unplug` fault, during which the device's input was discarded, has ended."""


class HostDevices:
    def __init__(self, scenario: Scenario, settings: Mapping[str, Sequence[DeviceSettings]], links: LinkWriter) -> None:
        """`settings` has the devices of each agent that may be attached."""
        self.agents: dict[str, AgentDevices] = {}
        self.devices: list[Device] = []
        self.owners: list[AgentDevices] = []
        """The agent of each device."""
        self.obstacles = Obstacles(scenario)
        self._scenario = scenario
        self._settings = settings
        self._links = links
        self._left_at: dict[int, float] = {}
        """For each real body of another host that is in no zone, when it left the last."""
        self._faults = list(scenario.faults)
        self._supervisions: dict[str, Supervision] = {}

    def call(self, call: calls.Call, event: LinkEvent | None = None) -> list[Output]:
        """Returns what is to be sent. `event` goes with `Receive`, and with `Forward`."""
        if isinstance(call, calls.Receive | calls.Decide | calls.Tick):
            self.obstacles.cars.t = to_seconds(max(call.t_ns, 0))
        match call:
            case calls.Receive():
                assert event is not None
                return _sent_at(call.sent_ns, self._receive(call, event))
            case calls.SubmitCommand(agent, command, issued_at):
                self.agents[agent].submit(command, issued_at)
            case calls.Decide():
                self._decide(call)
            case calls.Tick():
                return _sent_at(call.sent_ns, self._tick(call))
            case calls.Attach():
                self._attach(call)
            case calls.ApplyOrder(agent, action, now, t_ns):
                self.agents[agent].apply_order(action, now)
                self._supervise(agent, now, t_ns)
            case calls.Place(agent, pose):
                self.agents[agent].place(pose)
            case calls.InjectFault(fault):
                self._faults.append(fault)
            case calls.UpdateController(agent, motion, now, stamp_ns):
                self.agents[agent].inform_controllers(motion, stamp_ns, now)
            case calls.Forward(agent, subject):
                self.agents[agent].forward(subject, event.data if isinstance(event, Packet) else b"null")
            case calls.UpdateDoor(door, openness):
                self.obstacles.update_door(door, openness)
            case calls.UpdateCar(lift, state):
                self.obstacles.cars.by_name[lift].update(state)
            case calls.UpdateBodies(are_simulated=True):
                self._update_simulated_robots(call)
            case calls.UpdateBodies():
                self._update_bodies(call)
            case calls.ShutDown(device, now):
                self.devices[device].shut_down(now)
            case _:
                assert_never(call)
        return []

    def body_update(self, frame: Frame, now: float, t_ns: int) -> calls.UpdateBodies | None:
        """The call that passes on real bodies of another host, or the simulated robots that a real lift must know."""
        entry = self._scenario.entries[frame.entry]
        is_remote = frame.source == Source.MEASURED and entry.id not in self.agents
        if not (is_remote or self.watches(frame)):
            return None
        rows = frame.motion[:, [X, Y, Z, VX, VY, HEADING, TURN]].tolist()
        positions = {agent: BodyPosition(*row) for agent, row in zip(frame.agents.tolist(), rows, strict=True)}
        t = now - to_seconds(t_ns - frame.stamp_ns)
        stale_after = to_seconds(stale_after_ns(frame, entry.heartbeat_ns))
        return calls.UpdateBodies(frame.entry, positions, frame.gone.tolist(), t, stale_after, not entry.real)

    def watches(self, frame: Frame) -> bool:
        """Whether the frame is of simulated robots, and this host has a lift whose doorway it must guard."""
        entry = self._scenario.entries[frame.entry]
        return is_robot(entry) and not entry.real and any(each.lift for each in self.agents.values())

    def car_update(self, message: Message) -> calls.UpdateCar | None:
        """The call that passes on a lift's state. None for any other message."""
        is_from_a_lift = message.subject == LIFT and message.sender in self.obstacles.cars.by_name
        state = CarState.read(message) if is_from_a_lift else None
        return None if state is None else calls.UpdateCar(message.sender, state)

    def lost_device(self, now: float) -> str | None:
        """Why the run cannot go on, if a device has been stale for too long."""
        for name, agent in self.agents.items():
            if agent.stale_since is not None and not agent.waits_to_be_placed(now):
                since = max(agent.stale_since, self._supervisions[name].explained_at)
                if now - since > _LOST_TIMEOUT:
                    return f"device '{name}' has been lost for {_LOST_TIMEOUT:g} s: {agent.device_hazard(now)}"
        return None

    def findings(self, end_ns: int) -> Iterator[Finding]:
        for supervision in self._supervisions.values():
            yield from supervision.findings(to_seconds(end_ns))

    def _attach(self, call: calls.Attach) -> None:
        name = call.agent
        date = (call.unix_time, call.now)
        entry = self._scenario.entry_of(self._scenario.select(name).start)
        devices = [
            Device(settings, functools.partial(self._links.write, number), number, top_speed_of(entry), date)
            for number, settings in enumerate(self._settings[name], start=len(self.devices))
        ]
        world = self._scenario.world
        for device in devices:
            device.driver.floor_status = FloorStatus(world.floor_beneath(entry.starts[0, Z]).name)
            device.driver.attach(entry, world)
        agent = self.agents[name] = AgentDevices(entry, devices, self.obstacles)
        self._supervisions[name] = Supervision(agent)
        self.devices += devices
        self.owners += [agent for _ in devices]

    def _receive(self, call: calls.Receive, event: LinkEvent) -> Iterator[Output]:
        agent, device = self.owners[call.device], self.devices[call.device]
        faults = self._faults_on(agent, call.t_ns)
        for taken_at in agent.receive(device, event, call.at, faults, call.t_ns):
            if call.clock_runs:
                stamp_ns = max(call.t_ns - to_ns(call.now - taken_at), 0)
                yield from self._report(agent, stamp_ns, call.now)

    def _decide(self, call: calls.Decide) -> None:
        for device in self.devices:
            device.is_congested = device.number in call.congested
        names = self.agents if call.agent is None else [call.agent]
        for name in names:
            self.agents[name].act(call.now, call.hazard, call.is_paused)
            self._supervise(name, call.now, call.t_ns)

    def _tick(self, call: calls.Tick) -> Iterator[Output]:
        for name, agent in self.agents.items():
            self._plug_or_unplug(agent, call)
            agent.check_motion()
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
                    self._links.replugged(device.number)

    def _report(self, agent: AgentDevices, stamp_ns: int, now: float) -> Iterator[Output]:
        for item in agent.report(stamp_ns, now):
            if isinstance(item, Message) and item.subject == DOOR:
                self.obstacles.update_door(item.sender, door_openness(item))
            elif isinstance(item, Message) and (update := self.car_update(item)):
                self.call(update)
            yield item

    def _update_bodies(self, call: calls.UpdateBodies) -> None:
        """An entry's bodies come in one frame for each zone, in any order.

        So a body that has left a zone may well be in another. It is dropped only if none has had it for `stale_after`.
        """
        known = self.obstacles.bodies.get(call.entry)
        before = known.positions if known else {}
        self._left_at |= dict.fromkeys(call.gone, call.t)
        for agent in call.positions:
            self._left_at.pop(agent, None)
        kept_after = call.t - call.stale_after if self._scenario.world.zones else math.inf
        dropped = {agent for agent, t in self._left_at.items() if t < kept_after}
        positions = {agent: position for agent, position in before.items() if agent not in dropped}
        entry = self._scenario.entries[call.entry]
        self.obstacles.bodies[call.entry] = RealBodies(entry, positions | call.positions, call.t, call.stale_after)

    def _update_simulated_robots(self, call: calls.UpdateBodies) -> None:
        robots = self.obstacles.simulated_robots
        for agent in robots.keys() & call.gone:
            robots[agent] = robots[agent]._replace(is_gone=True)
        for agent, position in call.positions.items():
            robots[agent] = LastKnownPosition(position, call.t, call.stale_after)

    def _supervise(self, name: str, now: float, t_ns: int) -> None:
        self._supervisions[name].update(now, to_seconds(max(t_ns, 0)))

    def _faults_on(self, agent: AgentDevices, t_ns: int) -> list[Fault]:
        """The active faults on the agent, without those on its virtual sensors."""
        return [fault for fault in self._faults if fault.sensor is None and fault.is_on(agent.entry.first, t_ns)]


def _sent_at(sent_ns: int | None, outputs: Iterable[Output]) -> list[Output]:
    """In lockstep, no step before `sent_ns` may see the output. A pose keeps the stamp at which it was taken."""

    if sent_ns is None:
        return list(outputs)
    sent = []
    for output in outputs:
        if isinstance(output, Frame):
            output.age_ns = sent_ns - output.stamp_ns  # Nobody has received it yet.
        sent.append(replace(output, stamp_ns=sent_ns) if isinstance(output, Message) else output)
    return sent
