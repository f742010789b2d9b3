"""Keeps the odometry that a board computes continuous when the board restarts, and so resets its pose to zero."""

import math
from collections.abc import Callable

from hil.hardware.localization.placement import Placement, compose, invert
from hil.hardware.readings import Pose, Reading, Restarted

_ORIGIN = Pose(0.0, 0.0, 0.0)
_NEAR_ORIGIN = 0.3  # metres that a robot may coast between a restart and its first report
_TOLERANCE = 0.05  # metres, or radians
_FASTEST = 5.0  # m/s
_FASTEST_TURN = 20.0  # rad/s
_SHORTEST_INTERVAL = 0.05  # seconds; reports that arrive closer together may have been held up on the way
_SHORTEST_RESTART = 0.2  # seconds
_SILENT_INTERVALS = 2.5  # times the previous interval between reports, from which a gap is a silence
_LONGEST_SETUP = 5.0  # seconds on a board's clock before its first report
_LONGEST_COAST = 1.0  # seconds for which a robot is assumed to keep its speed in a silence


class ReportedOdometry:
    def __init__(self, clock_unit: float, reject: Callable[[str], object]) -> None:
        """`clock_unit` is the seconds in one count of the board's clock."""
        self._clock_unit = abs(clock_unit)
        self._reject = reject
        self._travelled: Placement = (0.0, 0.0, 0.0)
        self.forget()

    def forget(self) -> None:
        """The next report is only a baseline."""
        self._origin: Placement = (0.0, 0.0, 0.0)
        self._last: Pose | None = None
        self._suspect: Pose | None = None
        """A pose that jumped to the origin. The next report shows whether the board restarted."""
        self._heard_at = -math.inf
        self._interval = _SHORTEST_INTERVAL
        self._speed = 0.0
        self._turn_rate = 0.0

    def add(self, pose: Pose, now: float) -> list[Reading]:
        last = self._last
        suspect = self._suspect
        self._suspect = None
        if last is None:
            return [self._set_baseline(pose, now)]
        if suspect and sum(_step(suspect, pose)) < sum(_step(last, pose)):
            return [Restarted(), self._set_baseline(suspect, now), self._accept(pose, now)]
        if suspect:
            self._reject("one pose jumped to the origin")
        gap = max(now - self._heard_at, _SHORTEST_INTERVAL)
        if math.hypot(pose.x, pose.y) <= _NEAR_ORIGIN:
            if self._has_clock_restarted(last, pose, gap) or self._is_displaced_after_silence(last, pose, gap):
                return [Restarted(), self._set_baseline(pose, now)]
            if _has_jumped(last, pose, gap):  # A lost digit looks the same, so the next report decides.
                self._suspect = pose
                return []
        distance, turn = _step(last, pose)
        self._speed = distance / gap
        self._turn_rate = turn / gap
        self._interval = gap
        return [self._accept(pose, now)]

    def _set_baseline(self, pose: Pose, now: float) -> Pose:
        self.forget()
        self._origin = compose(self._travelled, invert((pose.x, pose.y, pose.heading or 0.0)))
        return self._accept(pose, now)

    def _accept(self, pose: Pose, now: float) -> Pose:
        self._last = pose
        self._heard_at = now
        self._travelled = compose(self._origin, (pose.x, pose.y, pose.heading or 0.0))
        x, y, heading = self._travelled
        return Pose(x, y, heading, pose.z, "odometry", pose.stamp)

    def _is_displaced_after_silence(self, last: Pose, pose: Pose, gap: float) -> bool:
        """True if the pose is nearer to the origin than to any pose that the robot could have reached at its speed."""
        stamp = pose.stamp or 0.0
        if stamp > gap + _LONGEST_SETUP and stamp > (last.stamp or 0.0):
            return False  # The board's clock has kept running.
        if gap < max(_SHORTEST_RESTART, _SILENT_INTERVALS * self._interval):
            return False
        from_origin, turned = _step(_ORIGIN, pose)
        distance, turn = _step(last, pose)
        coast_time = min(gap, _LONGEST_COAST) if from_origin or turned else 0.0
        is_displaced = distance - self._speed * coast_time > max(from_origin, _TOLERANCE)
        return is_displaced or turn - self._turn_rate * coast_time > max(turned, from_origin, _TOLERANCE)

    def _has_clock_restarted(self, last: Pose, pose: Pose, gap: float) -> bool:
        """A clock that steps back may also have wrapped, or have been set."""
        if last.stamp is None or pose.stamp is None:
            return False
        step = pose.stamp - last.stamp
        has_wrapped = any(0 < step + 2**bits * self._clock_unit <= 2 * gap for bits in (16, 32))
        return step < 0 and pose.stamp <= gap + _LONGEST_SETUP and not has_wrapped


def _has_jumped(last: Pose, pose: Pose, gap: float) -> bool:
    """True if the pose has moved to the origin faster than a robot can."""
    seconds = max(gap, min((pose.stamp or 0.0) - (last.stamp or 0.0), _SHORTEST_RESTART))
    from_origin, turned = _step(_ORIGIN, pose)
    distance, turn = _step(last, pose)
    return distance > max(_FASTEST * seconds, from_origin) or turn > max(_FASTEST_TURN * seconds, turned)


def _step(old: Pose, new: Pose) -> tuple[float, float]:
    """The distance and the angle between two poses."""
    turn = math.remainder((new.heading or 0.0) - (old.heading or 0.0), math.tau)
    return math.hypot(new.x - old.x, new.y - old.y), abs(turn)
