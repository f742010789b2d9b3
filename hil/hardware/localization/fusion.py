"""A Kalman filter that fuses odometry with position fixes.

Its state is x, y, the heading, and the scale of the odometry, which worn tyres and steady slip change.
"""

import math

import numpy as np

from hil.core.arrays import Floats
from hil.hardware.localization.placement import Placement, compose

_START_ERROR = (0.5, 0.5, 0.2)  # how far from the stated start someone may have put the robot down
_LOST_ERROR = (100.0, 100.0, 1.0)
_SCALE_ERROR, _SCALE_DRIFT = 0.05, 0.01  # at the start, and after one metre
_SCALES = (0.7, 1.4)  # No slip explains more, and a tag that has frozen would draw the scale to 0.
_SLIP, _VEER, _TURN_SLIP = 0.05, 0.05, 0.1  # odometry's errors after one metre (m, rad), and after one radian (rad)
_HEADING_ERROR = 0.05
_UNKNOWN_HEADING = 0.5  # radians of standard deviation
_SURPRISING = 14.0  # the chi-squared value that one honest fix in a thousand exceeds
_FIXES_TO_PART, _FIXES_TO_AGREE = 5, 10


class Fusion:
    _covariance: Floats
    has_parted: bool
    """Whether odometry and fixes disagree: a wheel slips, a tag has frozen, or a `frame` is wrong."""
    _dissent: int
    """How many fixes in a row have spoken against `has_parted` as it stands."""
    _has_had_a_fix: bool

    def __init__(self, start: Placement) -> None:
        self.scale = 1.0
        self._accuracy = 0.0
        """Of the latest fix."""
        self.place(start)

    @property
    def knows_heading(self) -> bool:
        return bool(self._covariance[2, 2] < _UNKNOWN_HEADING**2)

    def place(self, pose: Placement) -> None:
        self.pose = pose
        self._start_over(_START_ERROR)

    def lose(self) -> None:
        """The body has moved unmeasured, so the next fix counts for everything."""
        self._start_over(_LOST_ERROR)

    def advance(self, move: Placement) -> None:
        """`move` is what the odometry has counted, in the body's frame."""
        before, self.pose = self.pose, compose(self.pose, self.scaled(move))
        dx, dy = self.pose[0] - before[0], self.pose[1] - before[1]
        swing = np.eye(4)
        swing[:2, 2:] = (-dy, dx / self.scale), (dx, dy / self.scale)
        noise = math.hypot(move[0], move[1]) * np.square([_SLIP, _SLIP, _VEER, _SCALE_DRIFT])
        noise[2] += _TURN_SLIP**2 * abs(move[2])
        self._covariance = swing @ self._covariance @ swing.T + np.diag(noise)

    def scaled(self, move: Placement) -> Placement:
        return self.scale * move[0], self.scale * move[1], move[2]

    def correct(self, x: float, y: float, heading: float | None, mount: Placement, accuracy: float) -> None:
        """Take a fix of the device at `mount`. `heading` is the body's."""
        if accuracy < self._accuracy / 2:  # The errors of coarse fixes last for minutes, so they have not averaged out.
            self._covariance[:2, :2] += self._accuracy**2 * np.eye(2)
        self._accuracy = accuracy
        expected_x, expected_y, _ = compose(self.pose, mount)
        rows = 2 if heading is None else 3
        sensitivity = np.eye(4)[:rows]
        sensitivity[:2, 2] = self.pose[1] - expected_y, expected_x - self.pose[0]
        turn = math.remainder((heading or 0.0) - self.pose[2], math.tau)
        surprise = np.array([x - expected_x, y - expected_y, turn])[:rows]
        noise = np.diag(np.square([accuracy, accuracy, _HEADING_ERROR][:rows]))
        weights = np.linalg.inv(sensitivity @ self._covariance @ sensitivity.T + noise)
        is_surprising = surprise[:2] @ weights[:2, :2] @ surprise[:2] > _SURPRISING
        self._dissent = self._dissent + 1 if is_surprising != self.has_parted else 0
        if self._dissent >= (_FIXES_TO_AGREE if self.has_parted else _FIXES_TO_PART):
            self.has_parted, self._dissent = not self.has_parted, 0
        if is_surprising and self._has_had_a_fix and not self.has_parted:
            return  # It may be an outlier.
        gain = self._covariance @ sensitivity.T @ weights
        x, y, heading, scale = ((*self.pose, self.scale) + gain @ surprise).tolist()
        self.pose = (x, y, math.remainder(heading, math.tau))
        if not _SCALES[0] < scale < _SCALES[1]:
            self.has_parted, self._dissent = True, 0
        elif not (is_surprising or self.has_parted):
            self.scale = scale
        self._covariance = (np.eye(4) - gain @ sensitivity) @ self._covariance
        self._has_had_a_fix = True

    def _start_over(self, error: Placement) -> None:
        self._covariance = np.diag(np.square([*error, _SCALE_ERROR]))
        self.has_parted, self._dissent = False, 0
        self._has_had_a_fix = False
