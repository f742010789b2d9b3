"""Judges the hosts' load from their timing reports. Free of I/O."""

import math
from collections import deque

from hil.wire.host_protocol import Timing

_TARGET_UTILISATION = 0.7
_TOLERATED_MISSES = 0.02  # the share of ticks
_LEAST_SURPLUS_RATE = -0.5  # Some inputs are stamped just before a step, so a slightly negative surplus is normal.
_DEAD_BAND = 1.15  # A speed that is within this factor of the ideal is left alone.
_SLOWEST = 0.01
_FASTEST = 1000.0
_CEILING_RELIEF = 1.01  # per report without misses
_OVERLOAD_SHARE = 0.2
_OVERLOAD_SECONDS = 3.0


class SpeedAdvisor:
    """Finds the fastest speed that every host can hold.

    Utilisation grows in proportion to speed, so one report says which speed would meet the target. Missed ticks, late
    inputs and stragglers show the limits that utilisation does not, such as timers, a shared processor and a slow link:
    they set a ceiling below the speed at which they happened. The ceiling lifts slowly, which follows a falling load
    without oscillating.
    """

    def __init__(self) -> None:
        self._ceiling = _FASTEST
        self._recent: deque[float] = deque(maxlen=3)
        self._bad_reports = 0

    def advise(self, speed: float, reports: list[Timing], center_is_behind: bool = False) -> float:
        """The speed to go on with, given a fresh report from each host that was made at `speed`."""
        utilisation = max(1e-3, *(report.utilisation for report in reports))
        self._recent.append(speed * _TARGET_UTILISATION / utilisation)
        is_too_fast = center_is_behind or any(map(_is_falling_behind, reports))
        self._bad_reports = self._bad_reports + 1 if is_too_fast else 0
        if self._bad_reports > 1:  # One bad report can be a brief stall of the machine.
            self._ceiling = 0.75 * speed
            self._bad_reports = 0
        elif not self._bad_reports:
            self._ceiling = min(self._ceiling * _CEILING_RELIEF, _FASTEST)
        ideal = max(min(*self._recent, self._ceiling, speed if self._bad_reports else 2 * speed), _SLOWEST)
        return speed if abs(math.log(ideal / speed)) < math.log(_DEAD_BAND) else float(f"{ideal:.3g}")


def _is_falling_behind(report: Timing) -> bool:
    misses_ticks = report.missed_ticks > _TOLERATED_MISSES * (report.ticks + report.missed_ticks)
    lacks_surplus = any((load.surplus_rate or 0.0) < _LEAST_SURPLUS_RATE for load in report.populations)
    is_a_straggler = any((load.delay or 0.0) > 0 for load in report.populations)
    has_late_inputs = any(count.late for count in report.inputs.values())
    return misses_ticks or lacks_surplus or is_a_straggler or has_late_inputs


class OverloadDetector:
    """Tells sustained overload of one host from a brief stall."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def is_sustained(self, report: Timing) -> bool:
        """Take the next report. After returning true, it starts counting again."""
        is_overloaded = report.missed_ticks > _OVERLOAD_SHARE * (report.ticks + report.missed_ticks)
        # A single long stall is capped, so that it takes several reports in a row.
        self._seconds = self._seconds + min(report.seconds, 1.0) if is_overloaded else 0.0
        if self._seconds < _OVERLOAD_SECONDS:
            return False
        self._seconds = 0.0
        return True
