"""All the devices of one agent: one safety state, and one account of the agent for the others. Free of I/O.

A problem with any of them stops every one that moves something.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import Literal

from hil.core.messages import CONTROL, DOOR, HEADING, TURN, VX, VY, Frame, Message, X, Y, to_json
from hil.core.orders import Action
from hil.core.scenario import Entry, World
from hil.hardware.body import MeasuredBodies
from hil.hardware.device import Device
from hil.hardware.driver import DeviceSettings, MqttSettings
from hil.hardware.localizer import Localizer, compose, invert
from hil.hardware.readings import (
    Command,
    DoorPosition,
    Drive,
    Goal,
    MoveDoor,
    Pose,
    Range,
    Reading,
    Scan,
    Switch,
    Targets,
)
from hil.hardware.sightings import Sightings

Notice = tuple[Literal["info", "warning"], str]

_SWITCH = "switch"
_SUBJECTS: dict[type, str] = {
    DoorPosition: DOOR,
    Drive: CONTROL,
    Goal: CONTROL,
    Range: "range",
    Scan: "scan",
    Switch: _SWITCH,
}
_LATCHED = (DOOR, CONTROL, _SWITCH)
_REPEAT_INTERVAL = 1.0  # seconds after which a latched state is sent again, for whoever missed it
_UNKNOWN = DoorPosition("unknown", 0.0)
_NOT_MOVING_OR_OPEN = (None, DoorPosition("closed", 0.0), _UNKNOWN)
_PASSABLE = 0.9
_OPENS_IN = 1.5  # seconds, unless the scenario says


class Rig:
    """Times are seconds on a monotonic clock."""

    def __init__(self, world: World, entry: Entry, stale_after: float) -> None:
        self.entry, self.name = entry, entry.id
        self.devices: list[Device] = []
        self.localizer = Localizer(tuple(entry.starts[0, [0, 1, 3]].tolist()))
        self.troubled_since: float | None = None
        self._bodies = MeasuredBodies(world, entry, stale_after)
        self._sightings = Sightings(len(entry.names))
        self.is_paused = self._is_stopped = self._has_news = False
        self._latest: dict[str, Reading] = {}
        self._told_by: dict[str, DeviceSettings] = {}
        self._unsent: dict[str, None] = {}
        self._sent, self._repeated_at = 0, -math.inf
        self._opening_since: float | None = None
        self._opens_in = float(entry.parts[-1].settings.get("opens_in", _OPENS_IN))
        self._clear_at = -math.inf
        self._reported_door: Reading | None = None
        self._announced: set[str] = set()

    @property
    def actuators(self) -> list[Device]:
        return [device for device in self.devices if device.is_actuator]

    @property
    def fault(self) -> str | None:
        """Why it disarmed itself, until it is armed again."""
        return next((device.gate.fault for device in self.actuators if device.gate.fault), None)

    def problem(self, now: float) -> str | None:
        for device in self.devices:
            if problem := device.problem(now):
                return f"{problem} ({device.settings.driver})" if len(self.devices) > 1 else problem
        return self.localizer.problem

    def hazard(self, now: float) -> str | None:
        return "it was stopped for the rest of the run" if self._is_stopped else self.problem(now)

    def obey(self, action: Action, now: float) -> None:
        if action in ("pause", "resume"):
            self.is_paused = action == "pause"
        self._is_stopped |= action == "stop"
        for device in self.actuators:
            if action in ("disarm", "stop"):
                device.gate.disarm()
            elif action == "arm" and not self.hazard(now):
                device.gate.arm()

    def offer(self, command: Command, issued_at: float) -> None:
        for device in self.actuators:
            if type(command) is device.driver.accepts:
                device.gate.offer(command, issued_at)

    def act(self, now: float, hazard: str | None, paused: bool) -> None:
        """Let every gate decide. `hazard` and `paused` are the run's own."""
        age = now - self._bodies.measured_at
        measured = (Pose(*self.localizer.pose), age) if math.isfinite(age) else None
        hazard = self.hazard(now) or hazard or self.fault
        commands = [device.act(now, hazard, paused or self.is_paused, measured) for device in self.devices]
        for device in self.devices:
            if device.problem(now):
                self._forget(device.settings)
        door = self._latest.get(DOOR)
        if MoveDoor(open=True) not in commands or (isinstance(door, DoorPosition) and door.open >= _PASSABLE):
            self._opening_since = None
        elif self._opening_since is None:
            self._opening_since = now

    def take(self, reading: Reading, taken_at: float, device: DeviceSettings) -> None:
        if isinstance(reading, Pose) and self.entry.moves:
            if reading.stamp is not None and taken_at <= self._bodies.measured_at and len(self.devices) == 1:
                return  # a duplicate, or overtaken
            self.localizer.update(reading, device)
            self._bodies.update({0: self.localizer.pose}, max(taken_at, self._bodies.measured_at))
            self._has_news = True
        elif isinstance(reading, Targets):
            self._sightings.update([compose(device.frame, (*point, 0.0))[:2] for point in reading.points], taken_at)
            self._bodies.update({member: (*at, 0.0) for member, at in self._sightings.positions.items()}, taken_at)
            self._has_news = True
        elif subject := _SUBJECTS.get(type(reading)):
            if isinstance(reading, Scan):
                reading = Scan(tuple(round(angle + device.mount[2], 4) for angle in reading.angles), reading.ranges)
            elif isinstance(reading, Goal) and reading.point is not None:
                reading = Goal(compose(device.frame, (*reading.point, 0.0))[:2])
            elif reading == DoorPosition("open", 1.0) and self._latest.get(DOOR) in _NOT_MOVING_OR_OPEN:
                self._clear_at = taken_at + self._opens_in  # A contact opens as the leaf starts to move.
            if reading != self._latest.get(subject) or not isinstance(reading, DoorPosition | Switch | Goal):
                self._latest[subject], self._told_by[subject], self._unsent[subject] = reading, device, None

    def _forget(self, lost: DeviceSettings) -> None:
        """What a device said before it was lost need not hold when it is back, and is not repeated for it."""
        if self._told_by.get(DOOR) is lost:
            self._latest[DOOR] = _UNKNOWN
        if self._told_by.get(_SWITCH) is lost:
            self._latest.pop(_SWITCH, None)
            self._unsent.pop(_SWITCH, None)

    def report(self, stamp_ns: int, now: float) -> list[Frame | Message]:
        """What the other agents have yet to be told."""
        latest = dict(self._latest)
        if DOOR in latest:
            if self.problem(now):  # A door that cannot be heard is not known to be open.
                latest[DOOR] = _UNKNOWN
            elif now < self._clear_at and latest[DOOR] == DoorPosition("open", 1.0):
                latest[DOOR] = DoorPosition("opening", 0.0)
            if latest[DOOR] != self._reported_door:
                self._reported_door, self._unsent[DOOR] = latest[DOOR], None
        if now - self._repeated_at >= _REPEAT_INTERVAL:
            self._repeated_at = now
            self._unsent |= {
                subject: None for subject, state in latest.items() if isinstance(state, DoorPosition | Switch | Goal)
            }
        items: list[Frame | Message] = [*self._bodies.frames(stamp_ns)] if self._has_news else []
        for subject in self._unsent:
            self._sent += 1
            body = to_json(dataclasses.asdict(latest[subject]))
            items.append(Message(subject, self.entry.names[0], stamp_ns, self._sent, body, latched=subject in _LATCHED))
        self._has_news, self._unsent = False, {}
        return items

    def inform(self, motion: list[float], now: float) -> None:
        """Tell a real controller the state of the simulated body that it drives."""
        speed = motion[VX] * math.cos(motion[HEADING]) + motion[VY] * math.sin(motion[HEADING])
        for device in self.devices:
            if device.driver.role == "controller":
                state = Pose(*compose(invert(device.settings.frame), (motion[X], motion[Y], motion[HEADING])))
                device.driver.inform(state, speed, motion[TURN], now)
                device.flush()

    def forward(self, message: Message) -> None:
        """Pass on what the agent's virtual sensors say."""
        for device in self.devices:
            if isinstance(device.settings, MqttSettings) and message.subject in device.settings.forward:
                device.driver.write(message.json, device.settings.forward[message.subject])
                device.flush()

    def notices(self, now: float) -> Iterator[Notice]:
        """What has become of the devices since the last call, for the operator."""
        problem = self.problem(now)
        if (problem is None) != (self.troubled_since is None):
            self.troubled_since = None if problem is None else now
            yield (
                ("info", f"'{self.name}' is back")
                if problem is None
                else ("warning", f"'{self.name}' is stale: {problem}")
            )
        standing = {
            f"'{self.name}' is stopped and disarmed because {device.gate.fault}. `hil ctl arm` lets it move again."
            for device in self.actuators
            if device.gate.fault
        }
        for limit in (device.settings.jammed_after for device in self.actuators):
            if self._opening_since is not None and now - self._opening_since > limit:
                standing.add(f"'{self.name}' is jammed: it is not open {limit:g} s after being told to open")
        yield from (("warning", text) for text in sorted(standing - self._announced))
        self._announced = standing
        for device in self.devices:
            alerts, device.driver.alerts = device.driver.alerts, []
            yield from (("warning", f"'{self.name}': {alert}") for alert in alerts[:10])
