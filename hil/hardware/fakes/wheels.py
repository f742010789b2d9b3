"""The body of a fake robot. It follows its commands by the same dynamics as a simulated robot."""

import math
from dataclasses import astuple

import numpy as np

from hil.core.dynamics import Drivetrain, Dynamics, Response
from hil.hardware.localization.odometry import Odometry
from hil.hardware.localization.placement import Placement, compose, invert
from hil.hardware.readings import Drive

STRAIGHT_AHEAD = Drive(0.3, 0.0)
"""A fake controller's answer to each state that it receives."""

SMALL_MOTORS = Dynamics(speed=Response(lag=0.05), turn=Response(lag=0.05))

_STANDING = (0.0, 0.0)
_ORIGIN = (0.0, 0.0, 0.0)


class Wheels:
    """A fake that keeps one of these as `self.wheels` gets the `dynamics` that the scenario gives its robot."""

    def __init__(self, pose: Placement = _ORIGIN, dynamics: Dynamics | None = None, mount: Placement = _ORIGIN) -> None:
        """All poses are those of the point of the body that is at `mount`."""
        self._mount = mount
        self.dynamics = dynamics or Dynamics()
        self.body = Odometry(*pose)
        """Where the body really is."""
        self.odometry = Odometry()
        """Where the wheels have counted it to be, from its start."""
        self._start = pose
        self._distance = 0.0
        self._turn = 0.0
        self._drivetrain: Drivetrain | None = None
        self._random = np.random.default_rng(0)

    @property
    def speeds(self) -> tuple[float, float]:
        """The wheels' forward speed and turn rate."""
        if self._drivetrain is None:
            return _STANDING
        speed, turn_rate = self._drivetrain.speeds
        return speed, turn_rate

    @property
    def displacement(self) -> Placement:
        """Where the body really is, as seen from its start."""
        start, now = (self.origin_of(pose) for pose in (self._start, astuple(self.body)))
        return compose(invert(start), now)

    def origin_of(self, pose: Placement) -> Placement:
        """The body's own pose, if its mounted point has this one."""
        return compose(pose, invert(self._mount))

    def drive(self, drive: Drive, now: float) -> None:
        """Follow a command until its `ttl` runs out."""
        drivetrain = self._advanced(now)
        drivetrain.command(now, (drive.v, drive.w))
        if drive.ttl < math.inf:
            drivetrain.command(now + drive.ttl, _STANDING)

    def drive_sides(self, left: float, right: float, track: float, now: float) -> None:
        """Follow the speeds of two wheels, in m/s, until the next command."""
        self.drive(Drive((left + right) / 2, (right - left) / track, math.inf), now)

    def roll(self, track: float, now: float) -> tuple[float, float]:
        """How many metres the left and the right wheel have rolled since the last call."""
        self._advanced(now)
        rolled = (self._distance - self._turn * track / 2, self._distance + self._turn * track / 2)
        self._distance = self._turn = 0.0
        return rolled

    def set_pose(self, pose: Placement) -> None:
        self.body.x, self.body.y, self.body.heading = pose

    def advance_to(self, now: float) -> None:
        self._advanced(now)

    def _advanced(self, now: float) -> Drivetrain:
        drivetrain = self._drivetrain = self._drivetrain or Drivetrain.steady(now, _STANDING, _STANDING)
        distance, turn = drivetrain.advance(self.dynamics, now, self._draw)
        if distance or turn:
            grip = self.dynamics.grip
            self._move(self.body, grip * distance, grip * turn)
            self._move(self.odometry, distance, turn)
            self._distance += distance
            self._turn += turn
        return drivetrain

    def _move(self, pose: Odometry, distance: float, turn: float) -> None:
        if self._mount == _ORIGIN:
            pose.advance(distance, turn)
            return
        origin = Odometry(*self.origin_of(astuple(pose)))
        origin.advance(distance, turn)
        pose.x, pose.y, pose.heading = compose(astuple(origin), self._mount)

    def _draw(self) -> list[float]:
        return [self._random.standard_normal(), self._random.standard_normal()]
