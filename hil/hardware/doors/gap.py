"""How much of a doorway is free, given the door's reports and the time that it takes to travel.

- The gap shrinks from the moment that the door is told to close or says `closing`, whatever position it reports.
- It grows no faster than the door can open. `opening` at 100% is a target, and adds nothing.
- A door that says `open` without having said `opening` may only just have left the shut end. It counts as open one
  travel time later, and that is marked as an estimate. With a position, that time counts from the order to open.
- No estimate is made from a travel time that is only a guess.
"""

import math

from hil.core.door_requests import PASSABLE
from hil.hardware.doors.reports import Report
from hil.hardware.readings import DoorPosition

_STEPS = 100  # in which a gap that only the clock changes is told
_MOVING = ("opening", "closing")


class Gap:
    """Times are seconds on a monotonic clock."""

    def __init__(self, travel_time: float, may_estimate: bool) -> None:
        self.may_estimate = may_estimate
        self.reported: DoorPosition | None = None
        self.is_told_to_close = False
        """It has not yet been heard to obey."""
        self._travel_time = travel_time
        self._bound = 0.0
        """The widest that the travel time allows."""
        self._free = 0.0
        self._is_estimate = False
        self._updated_at = -math.inf
        self._told_to_open_at = math.inf
        self._free_when_told = 0.0
        self._is_rising = False
        """Its last report showed it on its way, so the next is a place and not a target."""
        self._shuts_after: float | None = None
        self._shuts_at = math.inf

    @property
    def is_closing(self) -> bool:
        has_timed_out = self._updated_at >= self._shuts_at
        return self.is_told_to_close or has_timed_out or bool(self.reported and self.reported.state == "closing")

    @property
    def lacks_travel_time(self) -> bool:
        """Only an estimate could make it passable, and none may be made."""
        is_reported_open = self.reported is not None and self.reported.state in ("open", "stopped")
        return is_reported_open and self._is_estimate and not self.may_estimate

    def shut_itself_after(self, seconds: float | None) -> None:
        """While its opening is an estimate, it begins to shut this long after it is fully open."""
        self._shuts_after = seconds

    def told(self, to_open: bool, now: float) -> None:
        self._advance(now)
        self._is_rising &= to_open and self._told_to_open_at < math.inf
        self._told_to_open_at = now if to_open else math.inf
        self._free_when_told = self._free
        self.is_told_to_close = not to_open and self.reported is not None and self.reported.state != "closed"

    def take(self, report: Report, now: float) -> None:
        position, before = report.position, self.reported
        if position == before:
            return
        self._advance(now)
        self.reported = position
        self._shuts_at = math.inf
        if position.state in ("closing", "closed"):
            self.is_told_to_close = False
        was_open = before.open if before else 0.0
        may_be_target = position.open >= PASSABLE and position.open > was_open and not self._is_rising
        self._is_rising = position.open > was_open and not may_be_target
        if position.state in _MOVING:
            self._is_estimate = position.estimated
        elif self._is_believed(report, before, now):
            self._bound = position.open
            self._is_estimate = position.estimated
        else:
            self._is_estimate = may_be_target or position.estimated or (self._is_estimate and position.open == was_open)
            if report.evidence == "position" and now >= self._told_to_open_at:
                self._bound = max(self._bound, self._free_when_told + (now - self._told_to_open_at) / self._travel_time)
            if self._is_estimate and self._shuts_after is not None:
                self._shuts_at = now + self._travel_time + self._shuts_after
        if position.state in ("closing", "closed") and before and before.state not in (position.state, "closed"):
            self._told_to_open_at = math.inf
        self._advance(now)

    def position(self, now: float) -> DoorPosition | None:
        self._advance(now)
        reported = self.reported
        if reported is None or reported.state in ("closed", "unknown"):
            return reported and DoorPosition(reported.state, 0.0)
        state = reported.state
        if self.is_closing:
            state = "closing"
        elif self._free < reported.open:
            state = "opening"
        free = self._free if self._free == reported.open else math.floor(self._free * _STEPS + 1e-9) / _STEPS
        return DoorPosition(state, free, estimated=self._is_estimate)

    def _is_believed(self, report: Report, before: DoorPosition | None, now: float) -> bool:
        """Whether a door at rest is where it says."""
        if report.evidence == "end switch" or report.position.open == 0:
            return True
        if before and before.state in _MOVING:
            is_turned_round = before.state == "closing" and 0 < before.open < report.position.open == 1
            if not is_turned_round:  # If it is, this may be its new target.
                return True
        if report.evidence != "position":
            return False
        was_unheard = before is None or before.state == "unknown"
        has_had_time = self.may_estimate and now - self._told_to_open_at >= self._travel_time
        return has_had_time or (was_unheard and self._told_to_open_at == math.inf)

    def _advance(self, now: float) -> None:
        since, self._updated_at = self._updated_at, max(now, self._updated_at)
        if (reported := self.reported) is None:
            return
        if self.is_closing:
            since = since if self.is_told_to_close or self._shuts_at == math.inf else max(since, self._shuts_at)
            travel = (self._updated_at - since) / self._travel_time
            self._bound = self._free = max(min(self._free - travel, reported.open), 0.0)
            return
        self._bound = min(self._bound + (self._updated_at - since) / self._travel_time, 1.0)
        if reported.state == "opening":
            if reported.open < 1:
                self._free = min(reported.open, self._bound)
        elif self.lacks_travel_time:
            self._bound = self._free
        elif self._bound >= reported.open - 1e-9:
            self._bound = self._free = reported.open
