"""What the fakes of general robots and controllers share."""

import math

from hil.hardware.odometry import Odometry
from hil.hardware.readings import Drive

STRAIGHT_AHEAD = Drive(0.3, 0.0)
"""A fake controller's answer to each state that it is told."""


class Wheels:
    """A body that follows its last command until the `ttl` runs out."""

    def __init__(self, pose: tuple[float, float, float]) -> None:
        self.body = Odometry(*pose)
        self._drive = Drive(0.0, 0.0)
        self._moved_at = self._expires_at = -math.inf

    def drive(self, drive: Drive, now: float) -> None:
        self.roll(now)
        self._drive, self._expires_at = drive, now + drive.ttl

    def place(self, pose: tuple[float, float, float]) -> None:
        self.body.x, self.body.y, self.body.heading = pose

    def roll(self, now: float) -> None:
        if self._moved_at < self._expires_at:
            dt = min(now, self._expires_at) - self._moved_at
            self.body.advance(self._drive.v * dt, self._drive.w * dt)
        self._moved_at = now
