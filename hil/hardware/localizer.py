"""Puts the poses that an agent's devices report into the world, and fuses odometry with position fixes. Free of I/O.

A placement is (x, y, heading) of one frame within another. A device's `mount` places it on the body, and its `frame`
places its own coordinates in the world.
"""

import math

import numpy as np

from hil.hardware.driver import DeviceSettings
from hil.hardware.readings import Pose

Placement = tuple[float, float, float]

_START_ERROR = (0.5, 0.5, 0.2)  # how far from the scenario's start someone may have put the robot down
_SLIP, _VEER, _TURN_SLIP = 0.05, 0.05, 0.1  # odometry's errors after one metre (m, rad), and after one radian (rad)
_HEADING_ERROR = 0.05
_SURPRISING = 14.0  # the chi-squared value that one honest fix in a thousand exceeds
_MOST_SURPRISES = 5
_COURSE_BASELINE = 0.3  # metres of travel from which a heading is taken, where no device gives one


def compose(outer: Placement, inner: Placement) -> Placement:
    x, y, heading = outer
    cos, sin = math.cos(heading), math.sin(heading)
    return (
        x + cos * inner[0] - sin * inner[1],
        y + sin * inner[0] + cos * inner[1],
        math.remainder(heading + inner[2], math.tau),
    )


def invert(placement: Placement) -> Placement:
    return compose((0.0, 0.0, -placement[2]), (-placement[0], -placement[1], 0.0))


class Localizer:
    """Odometry alone counts from the start, and fixes alone are taken as they are. Both go through a Kalman filter."""

    def __init__(self, start: Placement) -> None:
        self.pose = start
        self.dead_reckoned = start
        """Where odometry alone puts the body."""
        self.has_fixes = self.has_odometry = False
        self._covariance = np.diag(np.square(_START_ERROR))
        self._odometry: Placement | None = None
        self._odometers: list[DeviceSettings] = []
        self._surprises = 0
        self._course_from: tuple[float, float] | None = None

    @property
    def is_lost(self) -> bool:
        """Whether odometry and fixes have parted: a wheel slips, a tag has frozen, or a `frame` is wrong."""
        return self._surprises >= _MOST_SURPRISES

    @property
    def problem(self) -> str | None:
        if len(self._odometers) > 1:
            return "two of its devices report odometry, and only one may"
        return "its odometry and its position fixes disagree" if self.is_lost else None

    def update(self, reading: Pose, device: DeviceSettings) -> None:
        if reading.frame == "odometry":
            if device not in self._odometers:
                self._odometers.append(device)
            if device == self._odometers[0]:  # Each counts from its own origin, so the pose would jump between them.
                self._advance(compose((reading.x, reading.y, reading.heading or 0.0), invert(device.mount)))
            return
        self.has_fixes = True
        x, y, heading = compose(device.frame, (reading.x, reading.y, reading.heading or 0.0))
        known_heading = None if reading.heading is None else heading - device.mount[2]
        if self.has_odometry:
            self._correct(x, y, known_heading, device)
        else:
            heading = self._course(x, y) if known_heading is None else known_heading
            self.pose = compose((x, y, heading + device.mount[2]), invert(device.mount))

    def _advance(self, odometry: Placement) -> None:
        move = compose(invert(self._odometry or odometry), odometry)
        before, self._odometry, self.has_odometry = self.pose, odometry, True
        self.pose, self.dead_reckoned = compose(before, move), compose(self.dead_reckoned, move)
        swing = np.array([[1, 0, before[1] - self.pose[1]], [0, 1, self.pose[0] - before[0]], [0, 0, 1]])
        distance = math.hypot(move[0], move[1])
        noise = [_SLIP**2 * distance, _SLIP**2 * distance, _VEER**2 * distance + _TURN_SLIP**2 * abs(move[2])]
        self._covariance = swing @ self._covariance @ swing.T + np.diag(noise)

    def _correct(self, x: float, y: float, heading: float | None, device: DeviceSettings) -> None:
        expected_x, expected_y, _ = compose(self.pose, device.mount)
        sensitivity = np.array([[1, 0, self.pose[1] - expected_y], [0, 1, expected_x - self.pose[0]], [0, 0, 1]])
        surprise = np.array([x - expected_x, y - expected_y, math.remainder((heading or 0.0) - self.pose[2], math.tau)])
        rows = 2 if heading is None else 3
        sensitivity, noise = (
            sensitivity[:rows],
            np.diag(np.square([device.accuracy, device.accuracy, _HEADING_ERROR][:rows])),
        )
        weights = np.linalg.inv(sensitivity @ self._covariance @ sensitivity.T + noise)
        self._surprises = self._surprises + 1 if surprise[:2] @ weights[:2, :2] @ surprise[:2] > _SURPRISING else 0
        gain = self._covariance @ sensitivity.T @ weights
        x, y, heading = (self.pose + gain @ surprise[:rows]).tolist()
        self.pose = (x, y, math.remainder(heading, math.tau))
        self._covariance = (np.eye(3) - gain @ sensitivity) @ self._covariance

    def _course(self, x: float, y: float) -> float:
        from_x, from_y = self._course_from = self._course_from or (x, y)
        if math.hypot(x - from_x, y - from_y) < _COURSE_BASELINE:
            return self.pose[2]
        self._course_from = (x, y)
        return math.atan2(y - from_y, x - from_x)
