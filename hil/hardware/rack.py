"""All the devices of one host. Free of I/O, so the same calls on the same input give the same output.

That is what a rerun rests on: the host keeps a journal of its calls, whose arguments are all plain JSON.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from hil.core.faults import Fault
from hil.core.messages import Frame, Message
from hil.core.orders import Action
from hil.core.scenario import Scenario
from hil.core.time import to_ns
from hil.hardware.device import Device
from hil.hardware.driver import DeviceSettings, Packet
from hil.hardware.faults import FaultySensor
from hil.hardware.links import LinkEvent
from hil.hardware.readings import parse_command
from hil.hardware.rig import Rig

Items = list[Frame | Message]


@dataclass
class Slot:
    rig: Rig
    device: Device
    sensor: FaultySensor = field(default_factory=FaultySensor)
    is_unplugged: bool = False
    """By an injected fault. The link itself stays open."""


class Rack:
    """`now` and `at` are seconds on the host's monotonic clock, and `now_ns` is the run's time at `now`."""

    CALLS = ("attach", "inject", "handle", "report", "offer", "obey", "inform", "act", "unplug", "shut_down")

    def __init__(self, scenario: Scenario, write: Callable[[int, Packet], None]) -> None:
        """`write` takes the number of a slot, and what its device is to be sent."""
        self.rigs: dict[str, Rig] = {}
        self.slots: list[Slot] = []
        self._scenario, self._write, self._faults = scenario, write, list(scenario.faults)

    def faults_on(self, rig: Rig, now_ns: int) -> list[Fault]:
        return [fault for fault in self._faults if fault.is_on(rig.entry.first, now_ns)]

    def rig_for(self, agent: str, stale_after: float) -> Rig:
        if agent not in self.rigs:
            entry = self._scenario.entry_of(self._scenario.select(agent).start)
            self.rigs[agent] = Rig(self._scenario.world, entry, stale_after)
        return self.rigs[agent]

    def attach(self, settings: DeviceSettings, agent: str, stale_after: float) -> None:
        rig = self.rig_for(agent, stale_after)
        rig.devices.append(Device(settings, rig.entry.radius, functools.partial(self._send, len(self.slots))))
        self.slots.append(Slot(rig, rig.devices[-1]))

    def inject(self, fault: dict[str, Any]) -> None:
        self._faults.append(TypeAdapter(Fault).validate_python(fault))

    def handle(self, event: LinkEvent, number: int, at: float, now: float, now_ns: int, reports: bool) -> Items:
        """Decode what a slot's link delivered at `at`."""
        slot, items = self.slots[number], Items()
        distort = functools.partial(slot.sensor.distort, self.faults_on(slot.rig, now_ns), now_ns)
        for reading, taken_at in slot.device.handle(event, at, distort):
            slot.rig.take(reading, taken_at, slot.device.settings)
            if reports:
                items += slot.rig.report(max(now_ns - to_ns(now - taken_at), 0), now)
        return items

    def report(self, now: float, now_ns: int) -> Items:
        return [item for rig in self.rigs.values() for item in rig.report(now_ns, now)]

    def offer(self, agent: str, command: str, issued_at: float) -> None:
        """Raises ValueError for an unreadable command."""
        self.rigs[agent].offer(parse_command(command.encode()), issued_at)

    def obey(self, agent: str, action: Action, now: float) -> None:
        self.rigs[agent].obey(action, now)

    def inform(self, agent: str, motion: list[float], now: float) -> None:
        self.rigs[agent].inform(motion, now)

    def act(self, agent: str | None, now: float, hazard: str | None, paused: bool) -> None:
        for rig in self.rigs.values() if agent is None else [self.rigs[agent]]:
            rig.act(now, hazard, paused)

    def unplug(self, number: int, is_unplugged: bool) -> None:
        self.slots[number].is_unplugged = is_unplugged

    def shut_down(self, number: int, now: float) -> None:
        self.slots[number].is_unplugged = False
        self.slots[number].device.shut_down(now)

    def _send(self, number: int, packet: Packet) -> None:
        if not self.slots[number].is_unplugged:
            self._write(number, packet)
