"""How much of a doorway is free, given the door's reports and the time that it takes to travel.

- The gap shrinks from the moment that the door is told to close or says `closing`, whatever position it reports.
- The gap grows no faster than the door can open. `opening` at 100% states a target, and does not widen the gap.
- A door that says `open` without having said `opening` may only just have left the shut end. It counts as open one
  travel time later, and that is marked as an estimate. With a position, that time counts from the command to open.
- No estimate is made from a travel time that is only a guess.
"""

import math

from hil.core.door_requests import PASSABLE
from hil.hardware.doors.reports import Report
from hil.hardware.readings import DoorPosition

_STEPS = 100  # A gap that is computed from the time is rounded down to this many steps.
_ROUNDING = 1e-9
_MOVING = ("opening", "closing")


class OpeningEstimator:
    """Times are seconds on a monotonic clock."""

    def __init__(self, travel_time: float, may_estimate: bool) -> None:
        self.may_estimate = may_estimate
        self.reported: DoorPosition | None = None
        self.is_told_to_close = False
        """True from a command to close until the door reports `closing` or `closed`."""
        self._travel_time = travel_time
        self._max_free = 0.0
        """The widest gap that the travel time allows."""
        self._free = 0.0
        self._is_estimate = False
        self._updated_at = -math.inf
        self._told_to_open_at = math.inf
        self._free_when_told = 0.0
        self._is_rising = False
        """True if the last report showed the door part of the way open, so the next is a position and not a target."""
        self._shuts_after: float | None = None
        self._shuts_at = math.inf

    @property
    def is_closing(self) -> bool:
        has_timed_out = self._updated_at >= self._shuts_at
        return self.is_told_to_close or has_timed_out or bool(self.reported and self.reported.state == "closing")

    @property
    def lacks_travel_time(self) -> bool:
        """True if only an estimate could make the door passable, and no estimate may be made."""
        is_reported_open = self.reported is not None and self.reported.state in ("open", "stopped")
        return is_reported_open and self._is_estimate and not self.may_estimate

    def shut_itself_after(self, seconds: float | None) -> None:
        """A door whose opening is only estimated is assumed to begin to shut this long after it is fully open."""
        self._shuts_after = seconds

    def add_command(self, to_open: bool, now: float) -> None:
        self._advance(now)
        if not to_open or self._told_to_open_at == math.inf:
            self._is_rising = False
        self._told_to_open_at = now if to_open else math.inf
        self._free_when_told = self._free
        self.is_told_to_close = not to_open and self.reported is not None and self.reported.state != "closed"

    def add_report(self, report: Report, now: float) -> None:
        position = report.position
        before = self.reported
        if position == before:
            return
        self._advance(now)
        self.reported = position
        self._shuts_at = math.inf
        if position.state in ("closing", "closed"):
            self.is_told_to_close = False
        previous_open = before.open if before else 0.0
        may_be_target = position.open >= PASSABLE and position.open > previous_open and not self._is_rising
        self._is_rising = position.open > previous_open and not may_be_target
        if position.state in _MOVING:
            self._is_estimate = position.estimated
        elif self._is_trusted(report, before, now):
            self._max_free = position.open
            self._is_estimate = position.estimated
        else:
            self._is_estimate = (
                may_be_target or position.estimated or (self._is_estimate and position.open == previous_open)
            )
            if report.evidence == "position" and now >= self._told_to_open_at:
                travel = (now - self._told_to_open_at) / self._travel_time
                self._max_free = max(self._max_free, self._free_when_told + travel)
            if self._is_estimate and self._shuts_after is not None:
                self._shuts_at = now + self._travel_time + self._shuts_after
        if position.state in ("closing", "closed") and before and before.state not in (position.state, "closed"):
            self._told_to_open_at = math.inf
        self._advance(now)

    def position(self, now: float) -> DoorPosition | None:
        self._advance(now)
        reported = self.reported
        if reported is None:
            return None
        if reported.state in ("closed", "unknown"):
            return DoorPosition(reported.state, 0.0)
        state = reported.state
        if self.is_closing:
            state = "closing"
        elif self._free < reported.open:
            state = "opening"
        free = self._free if self._free == reported.open else math.floor(self._free * _STEPS + _ROUNDING) / _STEPS
        return DoorPosition(state, free, estimated=self._is_estimate)

    def _is_trusted(self, report: Report, before: DoorPosition | None, now: float) -> bool:
        """True if the position that a door at rest reports can be trusted."""
        if report.evidence == "end switch" or report.position.open == 0:
            return True
        if before and before.state in _MOVING:
            has_reversed = before.state == "closing" and 0 < before.open < 1 and report.position.open == 1
            if not has_reversed:  # A door that has reversed may be reporting its new target.
                return True
        if report.evidence != "position":
            return False
        was_unknown = before is None or before.state == "unknown"
        has_had_time = self.may_estimate and now - self._told_to_open_at >= self._travel_time
        return has_had_time or (was_unknown and self._told_to_open_at == math.inf)

    def _advance(self, now: float) -> None:
        since = self._updated_at
        self._updated_at = max(now, since)
        if (reported := self.reported) is None:
            return
        if self.is_closing:
            if not self.is_told_to_close and self._shuts_at != math.inf:
                since = max(since, self._shuts_at)
            travel = (self._updated_at - since) / self._travel_time
            self._max_free = self._free = max(min(self._free - travel, reported.open), 0.0)
            return
        self._max_free = min(self._max_free + (self._updated_at - since) / self._travel_time, 1.0)
        if reported.state == "opening":
            if reported.open < 1:
                self._free = min(reported.open, self._max_free)
        elif self.lacks_travel_time:
            self._max_free = self._free
        elif self._max_free >= reported.open - _ROUNDING:
            self._max_free = self._free = reported.open
