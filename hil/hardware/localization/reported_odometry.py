"""Carries on the pose that a board works out for itself, across the board's restarts."""

import math
from collections.abc import Callable

from hil.hardware.localization.placement import compose, invert
from hil.hardware.readings import Pose, Reading, Restarted

_Placement = tuple[float, float, float]

_ORIGIN = Pose(0.0, 0.0, 0.0)
_NEAR_ORIGIN = 0.3  # metres that a robot may coast between a restart and its first report
_SLACK = 0.05  # metres, or radians
_FASTEST = 5.0  # m/s
_FASTEST_TURN = 20.0  # rad/s
_SHORTEST_INTERVAL = 0.05  # seconds; reports that arrive closer together may have been held up on the way
_SHORTEST_RESTART = 0.2  # seconds
_LONGEST_SETUP = 5.0  # seconds on a board's clock before its first report
_LONGEST_RUN = 1.0  # seconds for which a robot is taken to keep its speed in a silence


class ReportedOdometry:
    def __init__(self, clock_unit: float, reject: Callable[[str], object]) -> None:
        """`clock_unit` is the seconds in one count of the board's clock."""
        self._clock_unit = abs(clock_unit)
        self._reject = reject
        self._travelled: _Placement = (0.0, 0.0, 0.0)
        self.forget()

    def forget(self) -> None:
        """The next report is only a baseline."""
        self._origin: _Placement = (0.0, 0.0, 0.0)
        self._last: Pose | None = None
        self._doubted: Pose | None = None
        self._heard_at = -math.inf
        self._interval = _SHORTEST_INTERVAL
        self._speed = self._turn_rate = 0.0

    def add(self, pose: Pose, now: float) -> list[Reading]:
        last, doubted = self._last, self._doubted
        self._doubted = None
        if last is None:
            return [self._begin(pose, now)]
        if doubted and sum(_step(doubted, pose)) < sum(_step(last, pose)):
            return [Restarted(), self._begin(doubted, now), self._carry(pose, now)]
        if doubted:
            self._reject("one pose jumped to the origin")
        gap = max(now - self._heard_at, _SHORTEST_INTERVAL)
        if math.hypot(pose.x, pose.y) <= _NEAR_ORIGIN:
            if self._has_clock_restarted(last, pose, gap) or self._is_displaced_after_silence(last, pose, gap):
                return [Restarted(), self._begin(pose, now)]
            if _has_jumped(last, pose, gap):  # A lost digit looks the same, so the next report decides.
                self._doubted = pose
                return []
        distance, turn = _step(last, pose)
        self._speed, self._turn_rate = distance / gap, turn / gap
        self._interval = gap
        return [self._carry(pose, now)]

    def _begin(self, pose: Pose, now: float) -> Pose:
        self.forget()
        self._origin = compose(self._travelled, invert((pose.x, pose.y, pose.heading or 0.0)))
        return self._carry(pose, now)

    def _carry(self, pose: Pose, now: float) -> Pose:
        self._last, self._heard_at = pose, now
        self._travelled = x, y, heading = compose(self._origin, (pose.x, pose.y, pose.heading or 0.0))
        return Pose(x, y, heading, pose.z, "odometry", pose.stamp)

    def _is_displaced_after_silence(self, last: Pose, pose: Pose, gap: float) -> bool:
        """Whether it is nearer to its origin than to anywhere that its speed could have taken it."""
        if (pose.stamp or 0.0) > gap + _LONGEST_SETUP and (pose.stamp or 0.0) > (last.stamp or 0.0):
            return False  # Its clock has run on.
        if gap < max(_SHORTEST_RESTART, 2.5 * self._interval):
            return False
        from_origin, turned = _step(_ORIGIN, pose)
        distance, turn = _step(last, pose)
        run = min(gap, _LONGEST_RUN) if from_origin or turned else 0.0
        is_displaced = distance - self._speed * run > max(from_origin, _SLACK)
        return is_displaced or turn - self._turn_rate * run > max(turned, from_origin, _SLACK)

    def _has_clock_restarted(self, last: Pose, pose: Pose, gap: float) -> bool:
        """A clock may also wrap, or be set."""
        if last.stamp is None or pose.stamp is None:
            return False
        step = pose.stamp - last.stamp
        has_wrapped = any(0 < step + 2**bits * self._clock_unit <= 2 * gap for bits in (16, 32))
        return step < 0 and pose.stamp <= gap + _LONGEST_SETUP and not has_wrapped


def _has_jumped(last: Pose, pose: Pose, gap: float) -> bool:
    """Whether it has come to its origin faster than a robot can."""
    seconds = max(gap, min((pose.stamp or 0.0) - (last.stamp or 0.0), _SHORTEST_RESTART))
    from_origin, turned = _step(_ORIGIN, pose)
    distance, turn = _step(last, pose)
    return distance > max(_FASTEST * seconds, from_origin) or turn > max(_FASTEST_TURN * seconds, turned)


def _step(old: Pose, new: Pose) -> tuple[float, float]:
    """The distance and the angle between two poses."""
    turn = math.remainder((new.heading or 0.0) - (old.heading or 0.0), math.tau)
    return math.hypot(new.x - old.x, new.y - old.y), abs(turn)
