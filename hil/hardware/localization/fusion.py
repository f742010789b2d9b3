"""A Kalman filter that fuses odometry with position fixes.

Its state is x, y, the heading, and the scale of the odometry, which worn tyres and steady slip change.
"""

import math

import numpy as np

from hil.core.arrays import Floats
from hil.hardware.localization.placement import Placement, compose

# Standard deviations, in metres and radians.
_START_ERROR = (0.5, 0.5, 0.2)  # how far from the stated start someone may have put the robot down
_LOST_ERROR = (100.0, 100.0, 1.0)
_SCALE_ERROR = 0.05  # at the start
_SCALE_DRIFT = 0.01  # after one metre
_SLIP = 0.05  # of the odometry's position, after one metre
_VEER = 0.05  # of the odometry's heading, after one metre
_TURN_SLIP = 0.1  # of the odometry's heading, after one radian
_HEADING_ERROR = 0.05  # of a fix
_UNKNOWN_HEADING = 0.5  # With this error or more, the heading counts as unknown.

_SCALE_RANGE = (0.7, 1.4)  # Slip cannot explain a scale outside this range. A frozen tag would pull the scale to 0.
_OUTLIER_CHI_SQUARED = 14.0  # One correct fix in a thousand exceeds this value.
_FIXES_TO_DIVERGE = 5
_FIXES_TO_AGREE = 10


class Fusion:
    _covariance: Floats
    has_diverged: bool
    """True while odometry and fixes disagree: a wheel slips, a tag has frozen, or a `frame` is wrong."""
    _contrary_fixes: int
    """How many fixes in a row have contradicted the present value of `has_diverged`."""
    _has_had_a_fix: bool

    def __init__(self, start: Placement) -> None:
        self.scale = 1.0
        self._accuracy = 0.0
        """The accuracy of the latest fix."""
        self.place(start)

    @property
    def knows_heading(self) -> bool:
        return bool(self._covariance[2, 2] < _UNKNOWN_HEADING**2)

    def place(self, pose: Placement) -> None:
        self.pose = pose
        self._reset(_START_ERROR)

    def lose(self) -> None:
        """The body has moved without being measured, so the next fix alone sets the position."""
        self._reset(_LOST_ERROR)

    def advance(self, move: Placement) -> None:
        """`move` is what the odometry has counted, in the body's coordinate frame."""
        before = self.pose
        self.pose = compose(self.pose, self.scaled(move))
        dx, dy = self.pose[0] - before[0], self.pose[1] - before[1]
        jacobian = np.eye(4)
        jacobian[:2, 2:] = (-dy, dx / self.scale), (dx, dy / self.scale)
        noise = math.hypot(move[0], move[1]) * np.square([_SLIP, _SLIP, _VEER, _SCALE_DRIFT])
        noise[2] += _TURN_SLIP**2 * abs(move[2])
        self._covariance = jacobian @ self._covariance @ jacobian.T + np.diag(noise)

    def scaled(self, move: Placement) -> Placement:
        return self.scale * move[0], self.scale * move[1], move[2]

    def correct(self, x: float, y: float, heading: float | None, mount: Placement, accuracy: float) -> None:
        """Apply a fix from the device at `mount`. `heading` is the heading of the body."""
        if accuracy < self._accuracy / 2:  # The errors of coarse fixes last for minutes, so they have not averaged out.
            self._covariance[:2, :2] += self._accuracy**2 * np.eye(2)
        self._accuracy = accuracy
        expected_x, expected_y, _ = compose(self.pose, mount)
        rows = 2 if heading is None else 3
        observation = np.eye(4)[:rows]
        observation[:2, 2] = self.pose[1] - expected_y, expected_x - self.pose[0]
        turn = math.remainder((heading or 0.0) - self.pose[2], math.tau)
        innovation = np.array([x - expected_x, y - expected_y, turn])[:rows]
        noise = np.diag(np.square([accuracy, accuracy, _HEADING_ERROR][:rows]))
        inverse_covariance = np.linalg.inv(observation @ self._covariance @ observation.T + noise)
        is_outlier = innovation[:2] @ inverse_covariance[:2, :2] @ innovation[:2] > _OUTLIER_CHI_SQUARED
        self._contrary_fixes = self._contrary_fixes + 1 if is_outlier != self.has_diverged else 0
        if self._contrary_fixes >= (_FIXES_TO_AGREE if self.has_diverged else _FIXES_TO_DIVERGE):
            self._set_diverged(not self.has_diverged)
        if is_outlier and self._has_had_a_fix and not self.has_diverged:
            return  # A few outliers in a row are ignored.
        gain = self._covariance @ observation.T @ inverse_covariance
        x, y, heading, scale = ((*self.pose, self.scale) + gain @ innovation).tolist()
        self.pose = (x, y, math.remainder(heading, math.tau))
        if not _SCALE_RANGE[0] < scale < _SCALE_RANGE[1]:
            self._set_diverged(True)
        elif not (is_outlier or self.has_diverged):
            self.scale = scale
        self._covariance = (np.eye(4) - gain @ observation) @ self._covariance
        self._has_had_a_fix = True

    def _reset(self, error: Placement) -> None:
        self._covariance = np.diag(np.square([*error, _SCALE_ERROR]))
        self._set_diverged(False)
        self._has_had_a_fix = False

    def _set_diverged(self, has_diverged: bool) -> None:
        self.has_diverged = has_diverged
        self._contrary_fixes = 0
