"""All the devices of one agent: one safety state, and one account of the agent for the others. Free of I/O.

A problem with any of them stops every one that moves something.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from hil.core.door_requests import DOOR_OUTCOME
from hil.core.faults import Fault
from hil.core.messages import HEADING, TURN, VX, VY, Frame, Message, X, Y
from hil.core.orders import Action
from hil.core.scenario import Entry
from hil.hardware.device import Device
from hil.hardware.doors.state import DoorState
from hil.hardware.links import LinkEvent, Opened
from hil.hardware.localization.bodies import MeasuredBodies
from hil.hardware.localization.localizer import BodyState, Localizer
from hil.hardware.localization.placement import Placement, compose, invert
from hil.hardware.localization.sightings import Sightings
from hil.hardware.outbox import Outbox
from hil.hardware.readings import (
    Command,
    DoorPosition,
    Drive,
    Goal,
    MoveDoor,
    Pose,
    Range,
    Reading,
    Restarted,
    Scan,
    Switch,
    Targets,
)
from hil.hardware.safety.gate import Refused
from hil.hardware.safety.motion_check import MotionCheck
from hil.hardware.safety.obstacles import Obstacles, RealBodies, Sighting, top_speed_of
from hil.hardware.safety.stopping import StoppingCheck

_EXAMINATION_INTERVAL = 0.075  # seconds
_MOST_ALERTS = 10  # of one device at a time


class Notice(NamedTuple):
    """For the operator."""

    level: Literal["info", "warning"]
    text: str


class AgentDevices:
    """Times are seconds on a monotonic clock."""

    def __init__(self, entry: Entry, devices: list[Device], obstacles: Obstacles) -> None:
        self.entry, self.name, self.devices = entry, entry.id, devices
        self.actuators = [device for device in devices if device.is_actuator]
        self.localizer = Localizer(tuple(entry.starts[0, [X, Y, HEADING]].tolist()))
        self.door = DoorState(entry, devices)
        self.troubled_since: float | None = None
        self.is_paused = self._is_stopped = False
        self._obstacles = obstacles
        self._stale_after = max((device.settings.stale_after for device in devices), default=0.0)
        self._measured_bodies = MeasuredBodies(obstacles.scenario.world, entry, self._stale_after)
        self._bodies: dict[int, BodyState] = {}
        self._measured_at = -math.inf
        self._has_news = False
        self._sightings = Sightings(len(entry.names))
        self._outbox = Outbox(entry.names[0])
        self._motion = MotionCheck()
        self._stopping = StoppingCheck(entry, obstacles)
        self._drives = [device for device in self.actuators if device.driver.accepts is Drive]
        self._waits_for: str | None = None
        self._examined_at = -math.inf
        self._announced: set[str] = set()

    @property
    def fault(self) -> str | None:
        """Why it disarmed itself, until it is armed again."""
        return next((device.gate.fault for device in self.actuators if device.gate.fault), None)

    @property
    def has_lost_its_pose(self) -> bool:
        return self.localizer.is_lost or any(device.jumps.is_lost for device in self.devices)

    def problem(self, now: float) -> str | None:
        for device in self.devices:
            if problem := device.problem(now):
                return f"{problem} ({device.settings.driver})" if len(self.devices) > 1 else problem
        return self.localizer.problem

    def hazard(self, now: float) -> str | None:
        return "it was stopped for the rest of the run" if self._is_stopped else self.problem(now)

    def waits_to_be_placed(self, now: float) -> bool:
        return self.localizer.is_lost and not any(device.problem(now) for device in self.devices)

    def is_rolling(self, now: float) -> bool:
        """Whether a body that it drives, and that only odometry locates, is seen to move."""
        body = self.localizer.body
        is_counted = bool(self._drives) and not self.localizer.has_fixes and self.problem(now) is None
        return is_counted and body is not None and body.is_moving

    def obey(self, action: Action, now: float) -> None:
        if action in ("pause", "resume"):
            self.is_paused = action == "pause"
        self._is_stopped |= action == "stop"
        for device in self.actuators:
            if action in ("disarm", "stop"):
                device.gate.disarm()
            elif action == "arm" and not device.gate.armed and not self.hazard(now):
                self._motion.restart()
                self._stopping.restart()
                device.gate.arm()

    def place(self, pose: Placement) -> None:
        """The user states where the body is. Its next reading is believed."""
        self.localizer.place(pose)
        self._motion.restart()
        for device in self.devices:
            device.jumps.restart()

    def offer(self, command: Command, issued_at: float) -> None:
        for device in self.actuators:
            if type(command) is device.driver.accepts:
                device.gate.offer(command, issued_at)

    def act(self, now: float, hazard: str | None, is_paused: bool) -> None:
        """Let every gate decide. `hazard` and `is_paused` are the run's own."""
        hazard = self.hazard(now) or hazard or self.fault or self._motion.problem
        is_held = is_paused or self.is_paused
        commands = [
            device.act(now, hazard, is_held, functools.partial(self._check, device, now)) for device in self.devices
        ]
        if self._drives:
            self._motion.told(next((each for each in commands if isinstance(each, Drive)), None), now)
        self.door.note_commands([each for each in commands if isinstance(each, MoveDoor)], now)
        for device in self.devices:
            if device.problem(now):
                self.door.forget(device)
                self._outbox.forget(device)

    def examine_motion(self) -> None:
        """Compare the latest pose with the commands and the fences. No reading or command waits for this."""
        body = self.localizer.body
        if body is None or body.t < self._examined_at + _EXAMINATION_INTERVAL:
            return
        self._examined_at = body.t
        armed = [device for device in self._drives if device.gate.armed]
        if any(not device.driver.steers_itself for device in armed):
            self._motion.measured(body)
        for device in armed:
            if overrun := self._stopping.overrun(body, self._measured_bodies.z_of(0, body), device.settings.limits):
                device.gate.disarm(str(overrun), overrun.kind)

    def receive(
        self, device: Device, event: LinkEvent, at: float, faults: Sequence[Fault], t_ns: int
    ) -> Iterator[float]:
        """Take in an event of a device's link. After each reading it yields the time at which that was taken."""
        if isinstance(event, Opened):
            self._restart_odometry(device)
        for reading, taken_at in device.handle(event, at, faults, t_ns):
            self.take(reading, device, taken_at, faults)
            yield taken_at

    def take(self, reading: Reading, device: Device, taken_at: float, faults: Sequence[Fault] = ()) -> None:
        settings = device.settings
        if isinstance(reading, Pose):
            self._locate(reading, device, taken_at)
        elif isinstance(reading, Targets):
            self._sightings.update([compose(settings.frame, (*point, 0.0))[:2] for point in reading.points], taken_at)
            self._move_bodies(self._sightings.bodies, taken_at)
        elif isinstance(reading, Restarted):
            self._restart_odometry(device)
        elif isinstance(reading, DoorPosition):
            self.door.take(reading, device, taken_at)
        else:
            reading = _in_the_agents_terms(reading, settings.mount, settings.frame)
            if isinstance(reading, Range | Scan) or (isinstance(reading, Switch) and reading.name == "bumper"):
                self._stopping.sense(device.number, reading, settings.mount, taken_at)
            elif isinstance(reading, Switch):
                self.door.take(reading, device, taken_at)
            self._outbox.put(device.faults.falsify(faults, reading), device)

    def report(self, stamp_ns: int, now: float) -> list[Frame | Message]:
        """What the other agents have yet to be told."""
        if (position := self.door.position(now)) is not None:
            self._outbox.put(position)
        frames = self._measured_bodies.frames(self._bodies, stamp_ns) if self._has_news else []
        self._has_news = False
        states = self._outbox.take(stamp_ns, now)
        outcomes = [self._outbox.message(DOOR_OUTCOME, each, stamp_ns) for each in self.door.take_outcomes()]
        return [*frames, *states, *outcomes]

    def inform(self, motion: Sequence[float], now: float) -> None:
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
            if topic := device.settings.forwarded().get(message.subject):
                device.driver.write(message.json, topic)
                device.flush()

    def notices(self, now: float) -> Iterator[Notice]:
        """What has become of the devices since the last call."""
        problem = self.problem(now)
        if problem is None and self.troubled_since is not None:
            self.troubled_since = None
            yield Notice("info", f"'{self.name}' is back")
        elif problem is not None and self.troubled_since is None:
            self.troubled_since = now
            yield Notice("warning", f"'{self.name}' is stale: {problem}")
        standing = set(self.door.warnings(now))
        if self.fault:
            standing.add(f"is stopped and disarmed because {self.fault}. `hil ctl arm` lets it move again.")
        if self._waits_for:
            standing.add(f"waits, because '{self._waits_for}' has gone stale and could be in its way")
        yield from (Notice("warning", f"'{self.name}' {text}") for text in sorted(standing - self._announced))
        self._announced = standing
        for device in self.devices:
            alerts, device.driver.alerts = device.driver.alerts, []
            yield from (Notice("warning", f"'{self.name}': {alert}") for alert in alerts[:_MOST_ALERTS])

    def _check(self, device: Device, now: float, command: Command) -> Command | None:
        if isinstance(command, MoveDoor):
            return self.door.check(command, device, now)
        limits, body = device.settings.limits, self.localizer.body
        if body is None:
            if command.v:
                raise Refused("no device reports its pose")
            return command
        self._waits_for = self._stopping.unseen_body(body, limits, now)
        if self._waits_for:
            return None
        z = self._measured_bodies.z_of(0, body)
        if device.driver.steers_itself:
            command = dataclasses.replace(command, top_speed=min(limits.speed, top_speed_of(self.entry)))
            return self._stopping.check_route(command, body, z, limits, now)
        self._stopping.check(command, body, z, limits, self._motion.unexplained, now)
        return command

    def _locate(self, pose: Pose, device: Device, taken_at: float) -> None:
        is_overtaken = pose.stamp is not None and taken_at <= self._measured_at and len(self.devices) == 1
        if is_overtaken or not self.entry.moves:
            return
        if self.localizer.update(pose, device.settings, max(taken_at, self._measured_at)):
            body = self.localizer.body
            assert body is not None
            self._move_bodies({0: body}, body.t)

    def _move_bodies(self, bodies: dict[int, BodyState], t: float) -> None:
        self._bodies, self._measured_at, self._has_news = bodies, t, True
        positions = {
            self.entry.first + member: Sighting(
                body.x, body.y, self._measured_bodies.z_of(member, body), body.velocity.real, body.velocity.imag
            )
            for member, body in bodies.items()
        }
        self._obstacles.bodies[self.entry.number] = RealBodies(self.entry, positions, t, self._stale_after)

    def _restart_odometry(self, device: Device) -> None:
        if (body := self.localizer.body) is not None:
            self.localizer.restart_odometry(device.settings, body.is_moving or self._motion.may_be_moving(body.t))


def _in_the_agents_terms(reading: Reading, mount: Placement, frame: Placement) -> Reading:
    """A scan as it is seen from the centre of the body, and a goal in the world."""
    if isinstance(reading, Scan):
        points = complex(*mount[:2]) + np.array(reading.ranges) * np.exp(1j * (np.array(reading.angles) + mount[2]))
        points = points[np.argsort(np.angle(points), kind="stable")]
        return Scan(tuple(np.angle(points).round(4).tolist()), tuple(np.abs(points).round(4).tolist()))
    if isinstance(reading, Goal) and reading.point is not None:
        x, y, heading = compose(frame, (*reading.point, reading.heading or 0.0))
        return dataclasses.replace(reading, point=(x, y), heading=None if reading.heading is None else heading)
    return reading
