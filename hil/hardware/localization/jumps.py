"""Detects poses that a body cannot have reached: glitches, and the zeros that a tracker sends for a lost body."""

from typing import NamedTuple

from hil.hardware.readings import Pose

_MIN_SPEED_LIMIT = 2.0  # m/s; this speed is accepted for any body
_HEADROOM = 2.0  # times the body's top speed, or its measured speed
_FIX_TOLERANCE = 5.0  # times a fix's accuracy
_ODOMETRY_TOLERANCE = 0.25  # metres
_SHORTEST_INTERVAL = 0.05  # seconds; readings that were held up arrive together
# The body is lost after jumps for this many seconds, and at least this many jumps in a row.
_LOSS_TIME = 0.5
_LOSS_COUNT = 3


class _Sample(NamedTuple):
    t: float
    at: complex


class JumpFilter:
    def __init__(self, top_speed: float, accuracy: float) -> None:
        """`top_speed` is the scenario's. `accuracy` is for the fixes that do not state their own."""
        self._top_speed = top_speed
        self._accuracy = accuracy
        self.restart()

    def restart(self) -> None:
        """Accept the next pose, wherever it is."""
        self.is_lost = False
        """True if the poses have been impossible for a while."""
        self._accepted: _Sample | None = None
        self._first_jump: _Sample | None = None
        self._jumps = 0
        self._speed = 0.0
        self._has_left_zero = False

    def check(self, pose: Pose, t: float) -> float | None:
        """Returns how far the pose has jumped, or None if the pose is accepted."""
        sample = _Sample(t, complex(pose.x, pose.y))
        is_odometry = pose.frame == "odometry"
        tolerance = _ODOMETRY_TOLERANCE if is_odometry else _FIX_TOLERANCE * (pose.accuracy or self._accuracy)
        # A tracker that has sent only zeros may not have found the body yet.
        accepted = self._accepted if self._has_left_zero or is_odometry else None
        if accepted is not None and not self._is_possible(accepted, sample, tolerance):
            self._first_jump = self._first_jump or sample
            self._jumps += 1
            self.is_lost = self._jumps >= _LOSS_COUNT and t - self._first_jump.t >= _LOSS_TIME
            return abs(sample.at - accepted.at)
        if accepted is not None:
            self._speed = max(abs(sample.at - accepted.at) - tolerance, 0.0) / _interval(accepted, sample)
        self._accepted = sample
        self._first_jump = None
        self._jumps = 0
        self.is_lost = False
        self._has_left_zero |= sample.at != 0
        return None

    def _is_possible(self, accepted: _Sample, sample: _Sample, tolerance: float) -> bool:
        distance = abs(sample.at - accepted.at)
        if distance <= tolerance:
            return True
        if (first := self._first_jump) is not None:
            if abs(sample.at - first.at) <= tolerance:
                return False  # A rejected position stays rejected, however much time passes.
            extrapolated = first.at + (first.at - accepted.at) * (sample.t - first.t) / _interval(accepted, first)
            if abs(sample.at - extrapolated) <= tolerance + abs(extrapolated - first.at) / 4:
                return True  # Three poses at a constant velocity show that the body really is that fast.
        limit = max(_MIN_SPEED_LIMIT, _HEADROOM * self._top_speed, _HEADROOM * self._speed)
        return sample.at != 0 and distance <= tolerance + limit * _interval(accepted, sample)


def _interval(earlier: _Sample, later: _Sample) -> float:
    return max(later.t - earlier.t, _SHORTEST_INTERVAL)
