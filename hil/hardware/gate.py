"""The safety gate, through which every command to a device passes. It is free of I/O; times are seconds.

- It starts disarmed, and only `arm` arms it.
- Any hazard while it is armed means "stop now", and disarms it. So does a command that expires with no successor.
- A pause stops without disarming. What was asked before or during it is forgotten.
- Speed, turn rate and acceleration are capped. Slowing down is never delayed.
- The body, with its stopping distance, stays inside the geofence.

This is a software stop, not a safety-rated one.
"""

import math
from dataclasses import replace
from itertools import takewhile

from hil.hardware.driver import Limits
from hil.hardware.readings import Command, Drive, MoveDoor, Pose

COMMAND_LIFE = {Drive: 0.25, MoveDoor: 1.0}
UNCOMMANDED = "its commands stopped coming"
_LONGEST_RAMP = 0.1  # seconds; a longer wait between decisions earns no larger jump in speed
_REACTION = 0.1  # seconds from a decision to the wheels


class Gate:
    def __init__(self, limits: Limits, radius: float = 0.0) -> None:
        self.armed = False
        self.fault: str | None = None
        """Why it disarmed itself, until it is armed again."""
        self.left_geofence = False
        self._limits, self._radius = limits, radius
        self._command: Command | None = None
        self._expires_at = self._decided_at = -math.inf
        self._speed = 0.0

    def arm(self) -> None:
        if not self.armed:
            self.armed, self.fault, self.left_geofence, self._command = True, None, False, None

    def disarm(self, fault: str | None = None) -> None:
        if self.armed:
            self.armed, self.fault = False, fault

    def offer(self, command: Command, issued_at: float) -> None:
        """Take the mind's latest command. One that is older than the one in force changes nothing."""
        expires_at = issued_at + COMMAND_LIFE[type(command)]
        if self._command is None or expires_at >= self._expires_at:
            self._command, self._expires_at = command, expires_at

    def decide(
        self, now: float, hazard: str | None = None, paused: bool = False, measured: tuple[Pose, float] | None = None
    ) -> Command | None:
        """What the device may do now; None is "stop". `measured` is its latest pose in the world, and its age."""
        dt, self._decided_at = min(now - self._decided_at, _LONGEST_RAMP), now
        if paused:
            self._command = None
        if hazard is not None:
            self.disarm(hazard)
        elif self._command is not None and now > self._expires_at:
            self.disarm(UNCOMMANDED)
        command = self._command if self.armed else None
        if isinstance(command, Drive):
            command = self._capped(command, dt)
            if self._would_leave_geofence(command, measured):
                self.disarm("it was about to leave its geofence")
                self.left_geofence, command = True, None
        self._speed = command.v if isinstance(command, Drive) else 0.0
        return command

    def _capped(self, drive: Drive, dt: float) -> Drive:
        limits = self._limits
        # Both are scaled alike, so that the robot keeps to the curve that the mind chose.
        scale = 1 / max(1.0, abs(drive.v) / limits.speed, abs(drive.w) / limits.turn_rate)
        gain = limits.acceleration * dt
        lowest, highest = (
            max(min(self._speed, 0.0) - gain, -limits.speed),
            min(max(self._speed, 0.0) + gain, limits.speed),
        )
        route = (
            drive.route if limits.geofence is None else tuple(takewhile(lambda at: self._margin(*at) >= 0, drive.route))
        )
        return replace(drive, route=route, v=min(max(drive.v * scale, lowest), highest), w=drive.w * scale)

    def _would_leave_geofence(self, drive: Drive, measured: tuple[Pose, float] | None) -> bool:
        if self._limits.geofence is None or drive.v == 0:
            return False
        if measured is None or measured[0].heading is None:
            return True
        pose, age, heading = measured[0], measured[1], measured[0].heading
        travel = drive.v * (age + _REACTION + abs(drive.v) / (2 * self._limits.acceleration))
        margin = self._margin(pose.x + travel * math.cos(heading), pose.y + travel * math.sin(heading))
        return margin < 0 and margin <= self._margin(pose.x, pose.y)  # From outside, it may still come back in.

    def _margin(self, x: float, y: float) -> float:
        assert self._limits.geofence is not None
        (left, bottom), (right, top) = self._limits.geofence
        return min(x - left, right - x, y - bottom, top - y) - self._radius
