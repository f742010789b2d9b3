"""Tells the poses of one source that no body could have reached: glitches, and a tracker's zeros for a lost body."""

from typing import NamedTuple

from hil.hardware.readings import Pose

_SLOWEST_LIMIT = 2.0  # m/s; any body is believed to move this fast
_HEADROOM = 2.0  # times the speed that is known of it
_FIX_SLACK = 5.0  # times a fix's accuracy
_ODOMETRY_SLACK = 0.25  # metres
_SHORTEST_INTERVAL = 0.05  # seconds; readings that were held up arrive together
_LOSS_TIME, _LOSS_COUNT = 0.5, 3


class _Sample(NamedTuple):
    t: float
    at: complex


class JumpFilter:
    def __init__(self, top_speed: float, accuracy: float) -> None:
        """`top_speed` is the scenario's. `accuracy` is for the fixes that do not state their own."""
        self._top_speed, self._accuracy = top_speed, accuracy
        self.restart()

    def restart(self) -> None:
        """Believe the next pose, wherever it is."""
        self.is_lost = False
        """Its poses have been impossible for a while."""
        self._believed: _Sample | None = None
        self._first_jump: _Sample | None = None
        self._jumps = 0
        self._speed = 0.0
        self._has_left_zero = False

    def jump(self, pose: Pose, t: float) -> float | None:
        """How far the pose has jumped, or None if it can be believed."""
        sample = _Sample(t, complex(pose.x, pose.y))
        is_odometry = pose.frame == "odometry"
        slack = _ODOMETRY_SLACK if is_odometry else _FIX_SLACK * (pose.accuracy or self._accuracy)
        # A tracker that has said nothing but zero may not have found the body yet.
        believed = self._believed if self._has_left_zero or is_odometry else None
        if believed is not None and not self._is_possible(believed, sample, slack):
            self._first_jump = self._first_jump or sample
            self._jumps += 1
            self.is_lost = self._jumps >= _LOSS_COUNT and t - self._first_jump.t >= _LOSS_TIME
            return abs(sample.at - believed.at)
        if believed is not None:
            self._speed = max(abs(sample.at - believed.at) - slack, 0.0) / _interval(believed, sample)
        self._believed, self._first_jump = sample, None
        self._jumps, self.is_lost = 0, False
        self._has_left_zero |= sample.at != 0
        return None

    def _is_possible(self, believed: _Sample, sample: _Sample, slack: float) -> bool:
        distance = abs(sample.at - believed.at)
        if distance <= slack:
            return True
        if (first := self._first_jump) is not None:
            if abs(sample.at - first.at) <= slack:
                return False  # Time does not make a wrong place right.
            onward = first.at + (first.at - believed.at) * (sample.t - first.t) / _interval(believed, first)
            if abs(sample.at - onward) <= slack + abs(onward - first.at) / 4:
                return True  # Three poses in step show a body that really is that fast.
        limit = max(_SLOWEST_LIMIT, _HEADROOM * self._top_speed, _HEADROOM * self._speed)
        return sample.at != 0 and distance <= slack + limit * _interval(believed, sample)


def _interval(earlier: _Sample, later: _Sample) -> float:
    return max(later.t - earlier.t, _SHORTEST_INTERVAL)
