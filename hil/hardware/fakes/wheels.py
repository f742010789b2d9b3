"""What the fakes of general robots and controllers share."""

import math

from hil.hardware.localization.odometry import Odometry
from hil.hardware.readings import Drive

STRAIGHT_AHEAD = Drive(0.3, 0.0)
"""A fake controller's answer to each state that it receives."""


class Wheels:
    """A body that follows its last command until the `ttl` runs out."""

    def __init__(self, pose: tuple[float, float, float]) -> None:
        self.body = Odometry(*pose)
        self.lag = 0.0
        """The time constant, in seconds, with which the body reaches a commanded speed."""
        self.gain = 1.0
        self._drive = Drive(0.0, 0.0)
        self._v = self._w = 0.0
        self._moved_at: float | None = None
        self._expires_at = -math.inf

    def drive(self, drive: Drive, now: float) -> None:
        self.advance_to(now)
        self._drive = drive
        self._expires_at = now + drive.ttl

    def set_pose(self, pose: tuple[float, float, float]) -> None:
        self.body.x, self.body.y, self.body.heading = pose

    def advance_to(self, now: float) -> None:
        began = now if self._moved_at is None else self._moved_at
        self._moved_at = now
        expires_at = min(max(self._expires_at, began), now)
        self._follow(self._drive, expires_at - began)
        self._follow(Drive(0.0, 0.0), now - expires_at)

    def _follow(self, drive: Drive, seconds: float) -> None:
        share = -math.expm1(-seconds / self.lag) if self.lag else 1.0
        self._v += (self.gain * drive.v - self._v) * share
        self._w += (self.gain * drive.w - self._w) * share
        self.body.advance(self._v * seconds, self._w * seconds)
