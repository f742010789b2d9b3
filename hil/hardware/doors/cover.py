"""Combines the state, motion and position that a door's device reports. Times are seconds on a monotonic clock.

- The three may come in separate messages, in any order, so they may disagree for a moment.
- While they disagree, no part of the doorway counts as free. If they continue to disagree, the door is `unknown`.
- A position that was reported before or during a closing does not say where the door has stopped.
- A falling position means that the door is closing, until the same position comes again or the device reports a stop.
"""

import math
from dataclasses import replace
from typing import Any

from hil.hardware.doors.driver_support import door_position
from hil.hardware.readings import DoorPosition

_GRACE = 2.0  # seconds for the rest of a report to arrive
_SAME_REPORT = 0.1  # seconds by which a position may precede the state that it belongs to
_REPEAT = 0.5  # seconds. A position that is repeated sooner is a duplicate message, and does not show a stop.
_TOLERANCE = 0.05  # of the travel, for rounding and overshoot
_SIGNS = {"opening": 1, "closing": -1}


class Cover:
    def __init__(self, needs_state: bool, longest_travel: float) -> None:
        """With `needs_state`, there is no reading until the device has reported a state."""
        self._needs_state = needs_state
        self._longest_travel = longest_travel
        self._state: str | None = None
        self._motions: dict[Any, str] = {}
        self._position: float | None = None
        self._position_at = -math.inf
        self._commanded_at = -math.inf
        self._direction: str | None = None
        """The direction of the current or the last movement."""
        self._likely_direction = "closing"
        """Used if the device reports only that its motor runs."""
        self._is_moving = False
        self._stopped_at = -math.inf
        self._origin: float | None = None
        """The position at which the door rested before this movement."""
        self._has_moving_position = False
        """True if a position has been reported during this movement."""
        self._went_back = False
        self._ended_behind_origin = False
        self._is_position_old = False
        self._fell_at: float | None = None
        """When the position last fell although no movement was reported. None once the door is known to stand."""
        self._has_alerted = False
        self._grace = 0.0
        self._unknown_at = math.inf

    @property
    def is_unsettled(self) -> bool:
        """True if another query to the device could give more information."""
        is_under_way = self._is_moving or self._fell_at is not None
        return is_under_way or self._is_position_old or self._contradiction() is not None

    def commanded(self, command: str, now: float) -> None:
        self._likely_direction = "opening" if command == "open" else "closing"
        self._commanded_at = now

    def update(self, report: dict[str, Any], now: float) -> None:
        """Add the `state`, `position` and `motion` of one message. `motion` maps each source to its word."""
        before = self._position
        had_said_stopped = self._says_stopped()
        if not self._is_moving and now - self._commanded_at > _GRACE:
            self._likely_direction = "opening" if before == 0 else "closing"
        self._state = report.get("state", self._state)
        self._motions |= report.get("motion", {})
        if "position" in report:
            self._position = report["position"]
            self._position_at = now
            self._is_position_old &= self._position == before and bool(self._motions)  # Bridges repeat cached values.
        self._follow_movement(before, now)
        if self._is_moving or now - self._stopped_at <= _GRACE or (self._says_stopped() and not had_said_stopped):
            self._fell_at = None
        elif "position" in report:
            self._follow_fall(before, now)
        self._has_moving_position |= self._is_moving and "position" in report
        if self._contradiction() is None:
            self._unknown_at = math.inf
        elif self._unknown_at == math.inf:
            self._grace = self._grace_for(report, now)
            self._unknown_at = now + self._grace

    def take_alerts(self, now: float) -> list[str]:
        """Returns one alert each time that the device's reports begin to contradict each other."""
        problem = self._problem(now)
        is_new = problem is not None and not self._has_alerted
        self._has_alerted = problem is not None
        return [f"{problem}, so it counts as unknown. Check which way round its position is set."] if is_new else []

    def _problem(self, now: float) -> str | None:
        """The contradiction, once it has lasted too long to be explained by a delayed message."""
        return self._contradiction() if now >= self._unknown_at else None

    def reading(self, now: float) -> DoorPosition | None:
        if self._state is None and (self._needs_state or (self._position_at == -math.inf and not self._is_moving)):
            return None
        if self._problem(now):
            return DoorPosition("unknown", 0.0)
        word = self._combined_state()
        if self._contradiction() is not None:
            return replace(door_position(word, 0.0), unknown_after=self._grace)
        if self._is_position_old and word != "closed":
            return DoorPosition("stopped", 0.0)
        position = door_position(word, self._position)
        if position.state == "stopped" and self._fell_at is not None:
            return replace(position, state="closing")
        return position

    def _says_stopped(self) -> bool:
        return "stopped" in (self._state, *self._motions.values())

    def _follow_fall(self, before: float | None, now: float) -> None:
        if before is not None and self._position is not None and 0 < self._position < before:
            self._fell_at = now
        elif self._position != before or (self._fell_at is not None and now - self._fell_at >= _REPEAT):
            self._fell_at = None

    def _combined_state(self) -> str:
        motions = set(self._motions.values())
        if self._state == "unknown" or "unknown" in motions:
            return "unknown"
        for direction in ("closing", "opening"):
            if direction in motions:
                return direction
        if "moving" in motions:
            return self._likely_direction
        return self._state or "stopped"

    def _stated_direction(self) -> str | None:
        words = (self._state, *self._motions.values())
        return next((direction for direction in ("closing", "opening") if direction in words), None)

    def _follow_movement(self, before: float | None, now: float) -> None:
        was_moving = self._is_moving
        direction = self._stated_direction()
        self._is_moving = self._combined_state() in _SIGNS
        if self._is_moving and (not was_moving or direction != self._direction):
            self._direction = direction
            self._origin = None if was_moving else before
            self._has_moving_position = False
            self._went_back = False
            self._ended_behind_origin = False
            self._is_position_old = False
        elif was_moving and self._has_moving_position:
            self._note_step(before)
        if was_moving and not self._is_moving:
            self._note_stop(now)
        if not self._is_moving and now - self._stopped_at <= _GRACE:
            self._ended_behind_origin = self._advance_from(self._origin) < -_TOLERANCE

    def _note_step(self, before: float | None) -> None:
        target = 1.0 if self._direction == "opening" else 0.0
        may_be_target = before == target
        advance = self._advance_from(before)
        if advance > 0 or (advance < -_TOLERANCE and not may_be_target):
            self._went_back = advance < 0

    def _note_stop(self, now: float) -> None:
        self._stopped_at = now
        if self._direction != "opening" and self._position is not None:
            is_cached = self._position == self._origin and self._position > 0 and bool(self._motions)
            self._is_position_old = is_cached or now - self._position_at > _SAME_REPORT

    def _advance_from(self, start: float | None) -> float:
        if start is None or self._position is None or self._direction is None:
            return 0.0
        return _SIGNS[self._direction] * (self._position - start)

    def _contradiction(self) -> str | None:
        if self._position is None or not 0 <= self._position <= 1:
            return None
        if self._went_back or self._ended_behind_origin:
            return f"it said that it was {self._direction}, but its position went the other way"
        word = self._combined_state()
        if (word == "closed" and self._position > _TOLERANCE) or (word == "open" and self._position == 0):
            return f"it says that it is {word}, but its position is {self._position:.0%} open"
        return None

    def _grace_for(self, report: dict[str, Any], now: float) -> float:
        if not (self._went_back or self._ended_behind_origin) and now - self._commanded_at < self._longest_travel:
            return self._longest_travel  # Some devices report a command as their state long before they arrive.
        is_one_message = "position" in report and ("state" in report or "motion" in report)
        return 0.0 if is_one_message else _GRACE
