"""Carries on the pose that a board works out for itself, across the board's restarts."""

import math

from hil.hardware.localization.placement import compose, invert
from hil.hardware.readings import Pose, Reading, Restarted

_Placement = tuple[float, float, float]

_NEAR_ORIGIN = 0.3  # metres that a robot may coast between a restart and its first report
_SLACK = 0.05  # metres, or radians
_FASTEST = 5.0  # m/s
_FASTEST_TURN = 20.0  # rad/s
_SHORTEST_INTERVAL = 0.05  # seconds; reports that arrive closer together may have been held up on the way
_SHORTEST_RESTART = 0.2  # seconds
_LONGEST_SETUP = 5.0  # seconds on a board's clock before its first report
_LONGEST_RUN = 1.0  # seconds for which a robot is taken to keep its speed in a silence


class ReportedOdometry:
    def __init__(self, clock_unit: float) -> None:
        """`clock_unit` is the seconds in one count of the board's clock."""
        self._clock_unit = abs(clock_unit)
        self._travelled: _Placement = (0.0, 0.0, 0.0)
        self.forget()

    def forget(self) -> None:
        """The next report is only a baseline."""
        self._origin: _Placement = (0.0, 0.0, 0.0)
        self._last: Pose | None = None
        self._heard_at = -math.inf
        self._interval = _SHORTEST_INTERVAL
        self._speed = self._turn_rate = 0.0

    def add(self, pose: Pose, now: float) -> list[Reading]:
        last, gap = self._last, max(now - self._heard_at, _SHORTEST_INTERVAL)
        counted = (pose.x, pose.y, pose.heading or 0.0)
        has_restarted = last is not None and self._has_restarted(last, pose, gap)
        if last is None or has_restarted:
            self.forget()
            self._origin = compose(self._travelled, invert(counted))
        else:
            distance, turn = _step(last, pose)
            self._speed, self._turn_rate = distance / gap, turn / gap
            self._interval = gap
        self._last, self._heard_at = pose, now
        self._travelled = x, y, heading = compose(self._origin, counted)
        carried = Pose(x, y, heading, pose.z, "odometry", pose.stamp)
        return [Restarted(), carried] if has_restarted else [carried]

    def _has_restarted(self, last: Pose, pose: Pose, gap: float) -> bool:
        """A robot may also drive back to its origin, and a clock may also wrap or be set."""
        from_origin, turned = _step(Pose(0.0, 0.0, 0.0), pose)
        if from_origin > _NEAR_ORIGIN:
            return False
        if pose.stamp is not None and last.stamp is not None:
            if self._has_clock_restarted(last.stamp, pose.stamp, gap):
                return True
            gap = max(gap, min(pose.stamp - last.stamp, _LONGEST_RUN))
        distance, turn = _step(last, pose)
        if distance > max(_FASTEST * gap, from_origin) or turn > max(_FASTEST_TURN * gap, turned):
            return True
        if gap < max(_SHORTEST_RESTART, 2.5 * self._interval):
            return False
        # After a silence, it has restarted if it is nearer to its origin than to where its speed could have taken it.
        run = min(gap, _LONGEST_RUN) if from_origin or turned else 0.0
        is_displaced = distance - self._speed * run > max(from_origin, _SLACK)
        return is_displaced or turn - self._turn_rate * run > max(turned, from_origin, _SLACK)

    def _has_clock_restarted(self, before: float, stamp: float, gap: float) -> bool:
        has_wrapped = any(0 < stamp + 2**bits * self._clock_unit - before <= 2 * gap for bits in (16, 32))
        return stamp < before and stamp <= gap + _LONGEST_SETUP and not has_wrapped


def _step(old: Pose, new: Pose) -> tuple[float, float]:
    """The distance and the angle between two poses."""
    turn = math.remainder((new.heading or 0.0) - (old.heading or 0.0), math.tau)
    return math.hypot(new.x - old.x, new.y - old.y), abs(turn)
