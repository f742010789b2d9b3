"""All the devices of one agent. They share one safety state, and report as one agent to the others. Free of I/O.

A hazard on any of the devices stops all of the agent's actuators.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from hil.core.beams import nearness
from hil.core.door_requests import DOOR_OUTCOME
from hil.core.faults import Fault
from hil.core.messages import DEVICE_HEALTH, HEADING, Frame, Message, X, Y, Z
from hil.core.orders import Action
from hil.core.scenario import Entry
from hil.hardware.controller_steps import ControllerSteps
from hil.hardware.device import Device
from hil.hardware.doors.state import DoorState
from hil.hardware.health import HealthReports
from hil.hardware.lifts.state import LiftState
from hil.hardware.links import LinkEvent, Opened
from hil.hardware.localization.bodies import MeasuredBodies
from hil.hardware.localization.floor_tracker import FloorTracker
from hil.hardware.localization.localizer import BodyState, Localizer
from hil.hardware.localization.placement import Placement, compose, invert
from hil.hardware.localization.target_tracker import TargetTracker
from hil.hardware.reading_messages import ReadingMessages
from hil.hardware.readings import (
    CallLift,
    Command,
    DoorPosition,
    Drive,
    Goal,
    LiftPosition,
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
from hil.hardware.safety.obstacles import BodyPosition, Obstacles, RealBodies, top_speed_of
from hil.hardware.safety.stopping import StoppingCheck
from hil.models.lift import LIFT

_MOTION_CHECK_INTERVAL = 0.075  # seconds
_MAX_ALERTS = 10  # from one device in one call of `notices`
_RELEASED = Switch("bumper", on=False)  # A working bumper says so when it is pressed, and is silent until then.


class Notice(NamedTuple):
    """A line of text for the operator."""

    level: Literal["info", "warning"]
    text: str


class AgentDevices:
    """Times are seconds on a monotonic clock."""

    def __init__(self, entry: Entry, devices: list[Device], obstacles: Obstacles) -> None:
        self.entry = entry
        self.name = entry.id
        self.devices = devices
        self.actuators = [device for device in devices if device.is_actuator]
        self._measuring = [device for device in devices if device.driver.role != "controller"]
        self.controllers = [ControllerSteps(each, entry.period_ns) for each in devices if each not in self._measuring]
        self.localizer = Localizer(tuple(entry.starts[0, [X, Y, HEADING]].tolist()))
        self.door = DoorState(entry, devices)
        self.lift = LiftState(entry, devices, obstacles) if entry.real and entry.kind == LIFT else None
        self.stale_since: float | None = None
        """Since when the agent has had a device hazard, as `notices` last found it."""
        self.is_paused = False
        self.drive: Drive | None = None
        """The command that passed the gate at its last decision."""
        self._is_stopped = False
        self._obstacles = obstacles
        self._stale_after = max((device.settings.stale_after for device in self._measuring), default=0.0)
        self._floor_tracker = FloorTracker(obstacles.cars, obstacles.scenario.world, entry.starts[0, Z])
        self._measured_bodies = MeasuredBodies(obstacles.scenario.world, entry, self._stale_after, self._floor_tracker)
        self._bodies: dict[int, BodyState] = {}
        self._measured_at = -math.inf
        self._has_unsent_bodies = False
        self._targets = TargetTracker(len(entry.names))
        self._messages = ReadingMessages(entry.names[0])
        self._health = HealthReports(devices) if DEVICE_HEALTH in entry.hears else None
        self._unmerged = {subject for subject in entry.real_sensors if self.forwards(subject)} - {*entry.sensor_ids}
        """The real readings that are forwarded as they are, because no simulated sensor has their id."""
        self._ranges: dict[str, dict[tuple[float, ...], Message]] = {}
        """The latest forwarded range of each subject and mount."""
        self._motion = MotionCheck()
        self._stopping = StoppingCheck(entry, obstacles)
        self._drives = [device for device in self.actuators if device.driver.accepts in (Drive, Goal)]
        self._waits_for: str | None = None
        """Why the gate holds the body still for now."""
        self._motion_checked_at = -math.inf
        self._announced: set[str] = set()

    @property
    def disarm_reason(self) -> str | None:
        """Why one of the gates disarmed itself. It is kept until that gate is armed again."""
        return next((device.gate.disarm_reason for device in self.actuators if device.gate.disarm_reason), None)

    @property
    def has_lost_its_pose(self) -> bool:
        return self.localizer.is_lost or any(device.jumps.is_lost for device in self.devices)

    def device_hazard(self, now: float) -> str | None:
        """A hazard of one of the devices, or of the pose that is computed from their readings."""
        for device in self.devices:
            if hazard := device.hazard(now):
                return f"{hazard} ({device.settings.driver})" if len(self.devices) > 1 else hazard
        return self.localizer.hazard or self._floor_tracker.hazard

    def hazard(self, now: float) -> str | None:
        """Why the agent may not be armed or move now."""
        return "it was stopped for the rest of the run" if self._is_stopped else self.device_hazard(now)

    def waits_to_be_placed(self, now: float) -> bool:
        return self.localizer.is_lost and not any(device.hazard(now) for device in self.devices)

    def has_yet_to_stand(self, now: float) -> bool:
        """Whether the end of a run must wait for the body.

        Odometry must count how far it coasts, because the next test starts where it stops. And a robot that is sent
        goals has no timeout, so it must be seen to stop.
        """
        body = self.localizer.body
        if not self._drives or body is None or self.device_hazard(now):
            return False
        drivers = [device.driver for device in self._drives]
        is_watched = not self.localizer.has_fixes or any(driver.accepts is Goal for driver in drivers)
        return (is_watched and body.is_moving) or any(driver.may_set_off(now) for driver in drivers)

    def apply_order(self, action: Action, now: float) -> None:
        if action in ("pause", "resume"):
            self.is_paused = action == "pause"
        elif action == "stop":
            self._is_stopped = True
        for device in self.actuators:
            if action in ("disarm", "stop"):
                device.gate.disarm()
            elif action == "arm" and not device.gate.armed and not self.hazard(now):
                self._motion.restart()
                self._stopping.restart()
                device.gate.arm()

    def place(self, pose: Placement) -> None:
        """The user states where the body is. The next pose is accepted, wherever it is."""
        self.localizer.place(pose)
        self._motion.restart()
        for device in self.devices:
            device.jumps.restart()

    def inform_controllers(self, motion: Sequence[float], stamp_ns: int | None, now: float) -> None:
        """The body that the controllers drive has moved."""
        floor_status = self._obstacles.cars.floor_status(complex(motion[X], motion[Y]), motion[Z])
        for controller in self.controllers:
            controller.add_state(motion, floor_status, stamp_ns, now)

    def submit(self, command: Command, issued_at: float) -> None:
        if self.lift is not None and isinstance(command, CallLift):
            self.lift.add_queue(command)
        for device in self.actuators:
            if type(command) is device.driver.accepts:
                device.gate.submit(command, issued_at)

    def act(self, now: float, hazard: str | None, is_paused: bool) -> None:
        """Let every gate decide. `hazard` and `is_paused` describe the run as a whole."""
        # When one gate has disarmed itself, its reason disarms the agent's other gates too.
        hazard = self.hazard(now) or hazard or self.disarm_reason or self._motion.hazard
        is_held = is_paused or self.is_paused
        commands = [
            device.act(now, hazard, is_held, functools.partial(self._check, device, now)) for device in self.devices
        ]
        if self._drives:
            self.drive = next((command for command in commands if isinstance(command, Drive)), None)
            self._motion.add_command(self.drive, now)
        self.door.note_commands([command for command in commands if isinstance(command, MoveDoor)], now)
        for device in self.devices:
            if device.hazard(now):
                self.door.forget(device)
                self._messages.forget(device)
            elif self.entry.real_sensors and device.driver.senses == (Switch,):
                self._messages.assume(_RELEASED, device)

    def check_motion(self) -> None:
        """Compare the latest pose with the commands and the fences. No reading or command has to wait for this."""
        body = self.localizer.body
        if body is None or body.t < self._motion_checked_at + _MOTION_CHECK_INTERVAL:
            return
        self._motion_checked_at = body.t
        armed = [device for device in self._drives if device.gate.armed]
        if any(not device.driver.steers_itself for device in armed):
            self._motion.add_pose(body)
        for device in armed:
            z = self._measured_bodies.z_of(0, body)
            if overrun := self._stopping.overrun(body, z, device.settings.limits):
                device.gate.disarm(overrun.reason, overrun.kind)

    def receive(
        self, device: Device, event: LinkEvent, at: float, faults: Sequence[Fault], t_ns: int
    ) -> Iterator[float]:
        """Process an event of a device's link. After each reading, yield the time at which the reading was taken."""
        if isinstance(event, Opened):
            self._restart_odometry(device)
        for reading, taken_at in device.handle(event, at, faults, t_ns):
            self.add_reading(reading, device, taken_at, faults)
            yield taken_at

    def add_reading(self, reading: Reading, device: Device, taken_at: float, faults: Sequence[Fault] = ()) -> None:
        settings = device.settings
        if isinstance(reading, Pose):
            self._locate(reading, device, taken_at)
        elif isinstance(reading, Targets) and device.driver.role != "sensor":
            points = [compose(settings.frame, (*point, 0.0))[:2] for point in reading.points]
            self._targets.update(points, taken_at)
            self._move_bodies(self._targets.bodies, taken_at)
        elif isinstance(reading, Restarted):
            self._restart_odometry(device)
        elif isinstance(reading, DoorPosition):
            self.door.add_reading(reading, device, taken_at)
        elif isinstance(reading, LiftPosition) and self.lift is not None:
            self.lift.add_reading(reading, taken_at)
        else:
            reading = _convert_coordinates(reading, settings.mount, settings.frame)
            if isinstance(reading, Range | Scan) or (isinstance(reading, Switch) and reading.name == "bumper"):
                self._stopping.add_reading(device.number, reading, settings.mount, taken_at)
            elif isinstance(reading, Switch):
                self.door.add_reading(reading, device, taken_at)
            self._messages.add(device.faults.falsify(faults, reading), device, taken_at)

    def report(self, stamp_ns: int, now: float) -> list[Frame | Message]:
        """The frames and messages that have not yet been sent to the other agents."""
        if (position := self.door.position(now)) is not None:
            self._messages.add(position)
        frames = self._measured_bodies.frames(self._bodies, stamp_ns) if self._has_unsent_bodies else []
        self._has_unsent_bodies = False
        readings = self._messages.pop_due(stamp_ns, now)
        for message in readings:
            if message.subject in self._unmerged:
                self.forward(message.subject, self._nearest_of_its_kind(message))
        outcomes = [self._messages.make_message(DOOR_OUTCOME, each, stamp_ns) for each in self.door.pop_outcomes()]
        states = [
            self._messages.make_message(each.subject, each.body, each.stamp_ns, latched=True, sender=each.sender)
            for each in (self.lift.announcements(stamp_ns, now) if self.lift else ())
        ]
        if self._health is not None and (health := self._health.due(self.hazard(now), self.disarm_reason, now)):
            states.append(self._messages.make_message(DEVICE_HEALTH, health, stamp_ns, latched=True))
        return [*frames, *readings, *outcomes, *states]

    def forwards(self, subject: str) -> bool:
        return any(subject in device.settings.forwarded() for device in self.devices)

    def forward(self, subject: str, json: bytes) -> None:
        """Send what one of the agent's sensors has seen to the devices that want it."""
        for controller in self.controllers:
            controller.add_reading(subject, json)
        for device in self._measuring:
            if subject in device.settings.forwarded():
                device.forward(subject, json)

    def notices(self, now: float) -> Iterator[Notice]:
        """The changes since the last call that the operator should know of."""
        hazard = self.device_hazard(now)
        if hazard is None and self.stale_since is not None:
            self.stale_since = None
            yield Notice("info", f"'{self.name}' is back")
        elif hazard is not None and self.stale_since is None:
            self.stale_since = now
            yield Notice("warning", f"'{self.name}' is stale: {hazard}")
        warnings = {*self.door.warnings(now), *(self.lift.warnings(now) if self.lift else ())}
        if self.disarm_reason:
            warnings.add(f"is stopped and disarmed because {self.disarm_reason}. `hil ctl arm` lets it move again.")
        if self._waits_for:
            warnings.add(f"waits, because {self._waits_for}")
        yield from (Notice("warning", f"'{self.name}' {text}") for text in sorted(warnings - self._announced))
        self._announced = warnings
        for device in self.devices:
            alerts = device.driver.alerts
            device.driver.alerts = []
            yield from (Notice("warning", f"'{self.name}': {alert}") for alert in alerts[:_MAX_ALERTS])

    def _nearest_of_its_kind(self, message: Message) -> bytes:
        """Where range finders share a subject, the last to report must not hide what another one sees."""
        if b'"too_near"' not in message.json:
            return message.json
        body = message.body
        latest = self._ranges.setdefault(message.subject, {})
        latest[(*body["origin"], body["angle"])] = message
        recent = (each for each in latest.values() if message.t - each.t <= self._stale_after)
        return min(recent, key=lambda each: nearness(each.body)).json

    def _check(self, device: Device, now: float, command: Command) -> Command | None:
        """The `Check` of this device's gate."""
        if isinstance(command, MoveDoor):
            return self.door.check(command, device, now)
        if isinstance(command, CallLift):
            return self.lift.check(command, now) if self.lift else None
        limits = device.settings.limits
        body = self.localizer.body
        if body is None:
            if isinstance(command, Goal) or command.v:
                raise Refused("no device reports its pose")
            return command
        z = self._measured_bodies.z_of(0, body)
        self._waits_for = None
        if lost := self._obstacles.cars.lost_lift_of(self.entry, body.position):
            self._waits_for = f"it depends on '{lost}', which is lost"
            return None
        if stale := self._stopping.stale_body_nearby(body, z, limits, now):
            self._waits_for = f"'{stale}' has gone stale and could be in its way"
            return None
        if isinstance(command, Goal):
            return self._check_goal(command, body, z, device)
        if device.driver.steers_itself:
            command = dataclasses.replace(command, top_speed=min(limits.speed, top_speed_of(self.entry)))
            return self._stopping.check_route(command, body, z, limits, now)
        lift = self._stopping.lift_in_the_way(command, body, z, limits, now)
        if lift is None or not lift.is_silent:  # A silent lift's door may have opened unheard, so nobody is blamed.
            self._stopping.check(command, body, z, limits, self._motion.unmeasured_travel, now)
        if lift is not None:
            self._waits_for = f"{lift.name} has not said that its car is open on this floor"
            return None
        return command

    def _check_goal(self, goal: Goal, body: BodyState, z: float, device: Device) -> Goal | None:
        """The goal is given in the coordinates of the device's own poses."""
        if goal.point is None:
            return None
        self._stopping.check_goal(complex(*goal.point), body, z, device.settings.limits)
        origin = self.localizer.odometry_origin if device.driver.gives_odometry else device.settings.frame
        x, y, heading = compose(invert(origin), compose((*goal.point, goal.heading or 0.0), device.settings.mount))
        return Goal((x, y), heading=heading)

    def _locate(self, pose: Pose, device: Device, taken_at: float) -> None:
        is_out_of_order = pose.stamp is not None and taken_at <= self._measured_at and len(self._measuring) == 1
        if is_out_of_order or not self.entry.moves:
            return
        if self.localizer.update(pose, device.settings, max(taken_at, self._measured_at)):
            body = self.localizer.body
            assert body is not None
            self._follow_floor(body)
            if self._floor_tracker.hazard is None:
                self._move_bodies({0: body}, body.t)

    def _follow_floor(self, body: BodyState) -> None:
        cars = self._obstacles.cars
        if cars.by_name:
            self._floor_tracker.update(body.position)
            floor_status = cars.floor_status(body.position, self._floor_tracker.level)
            for device in self._measuring:
                device.driver.floor_status = floor_status

    def _move_bodies(self, bodies: dict[int, BodyState], t: float) -> None:
        self._bodies = bodies
        self._measured_at = t
        self._has_unsent_bodies = True
        positions = {}
        for member, body in bodies.items():
            z = self._measured_bodies.z_of(member, body)
            positions[self.entry.first + member] = BodyPosition(
                body.x, body.y, z, body.velocity.real, body.velocity.imag, body.heading, body.turn_rate
            )
        self._obstacles.bodies[self.entry.number] = RealBodies(self.entry, positions, t, self._stale_after)

    def _restart_odometry(self, device: Device) -> None:
        if (body := self.localizer.body) is not None:
            may_have_moved = body.is_moving or self._motion.may_be_moving(body.t)
            self.localizer.restart_odometry(device.settings, may_have_moved)


def _convert_coordinates(reading: Reading, mount: Placement, frame: Placement) -> Reading:
    """Converts a scan and targets to the body's coordinates, and a goal to the world's."""
    if isinstance(reading, Scan):
        angles = np.array(reading.angles) + mount[2]
        points = complex(*mount[:2]) + np.array(reading.ranges) * np.exp(1j * angles)
        points = points[np.argsort(np.angle(points), kind="stable")]
        return Scan(tuple(np.angle(points).tolist()), tuple(np.abs(points).tolist()))
    if isinstance(reading, Targets):
        return Targets(tuple(compose(mount, (*point, 0.0))[:2] for point in reading.points))
    if isinstance(reading, Goal) and reading.point is not None:
        x, y, heading = compose(frame, (*reading.point, reading.heading or 0.0))
        return dataclasses.replace(reading, point=(x, y), heading=None if reading.heading is None else heading)
    return reading
