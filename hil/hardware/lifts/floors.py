"""Finds reports of a floor that a lift's other reports rule out. Times are seconds on a monotonic clock.

Nothing else measures a rider's floor, so with a wrong mapping a robot would leave the car on one floor, and be driven
by the walls of another. A wrong floor stays wrong however often it is repeated.
"""

import math

from hil.hardware.localization.lift_cars import STATE_HOLDS_FOR
from hil.hardware.readings import LiftPosition


class FloorFilter:
    def __init__(self, heights: dict[str, float], stale_after: float) -> None:
        self._heights = heights
        self._stale_after = stale_after
        self._believed: LiftPosition | None = None
        self._believed_at = -math.inf
        self._motions: set[str] = set()
        """The motions reported since the floor last changed, or since the car last stood with its door not shut."""
        self._moved_at = -math.inf
        self._rode_at = -math.inf
        """When the car last moved while its door was not open."""
        self._wrong: tuple[str, str] | None = None
        """The floor that is not believed, and why."""

    def check(self, car: LiftPosition, now: float) -> str | None:
        """Why the report cannot be true, or None if it is believed."""
        if self._wrong is not None and self._wrong[0] == car.floor:
            return self._wrong[1]
        if now - self._moved_at > STATE_HOLDS_FOR:
            self._motions.clear()
        reason = self._contradiction(car, now)
        self._wrong = None if reason is None else (car.floor, reason)
        if reason is None:
            self._accept(car, now)
        return reason

    def _contradiction(self, car: LiftPosition, now: float) -> str | None:
        before = self._believed
        if before is None or car.floor == before.floor or now - self._believed_at > STATE_HOLDS_FOR:
            return None
        trip = f"from '{before.floor}' to '{car.floor}'"
        wrong_way = "down" if self._heights[car.floor] > self._heights[before.floor] else "up"
        if self._motions == {wrong_way} and car.motion in (wrong_way, "stopped"):
            return f"it went {wrong_way} {trip}, so its floors or its directions are mixed up"
        # On a topic of its own, the floor may be reported after the door has opened there.
        if before.door == car.door == "open" and now - self._rode_at > self._stale_after:
            return f"it went {trip} while its door was said to be open"
        return None

    def _accept(self, car: LiftPosition, now: float) -> None:
        is_new_floor = self._believed is None or car.floor != self._believed.floor
        if is_new_floor or (car.motion == "stopped" and car.door != "closed"):
            self._motions.clear()
        if car.motion != "stopped":
            self._motions.add(car.motion)
            self._moved_at = now
            if car.door != "open":
                self._rode_at = now
        self._believed = car
        self._believed_at = now
