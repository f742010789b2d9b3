"""Decides what one device of a door is told. Times are seconds on a monotonic clock.

- A button is pressed only while the door is shut, since a second press shuts some doors.
- So is a relay switched on, until it has been seen to stay on for as long as it was told to.
- A door that has shut by itself and is still wanted is told again.
- A door whose doorway may be occupied is not told to close, and is turned round if it has been.
"""

import math
from dataclasses import dataclass

from hil.hardware.readings import MoveDoor

_SETTLING = 1.0  # seconds for which a door must have been shut, since a contact bounces as the door leaves it
_SHORTEST_WAIT = 2.0  # seconds that a door gets to answer one press before the next


@dataclass(frozen=True)
class Situation:
    is_wanted: bool
    is_occupied: bool
    is_closing: bool
    shut_since: float | None
    """None while it is not known to be shut."""


class Orders:
    def __init__(self, is_button: bool, travel_time: float) -> None:
        self.is_button = is_button
        self.last: bool | None = None
        """Whether the last order was to open. It is kept across a pause."""
        self._wait = max(travel_time, _SHORTEST_WAIT)
        self._opened_at = -math.inf
        self._is_holding = False
        """The order to open is being passed on."""
        self._has_relay_closed = False
        self._is_relay_on: bool | None = None
        self._has_relay_held = False

    @property
    def may_be_button(self) -> bool:
        return self.is_button or (self._is_relay_on is False and not self._has_relay_held and not self._is_holding)

    @property
    def has_opened(self) -> bool:
        """Whether it has ever been told to open."""
        return self._opened_at > -math.inf

    def relay(self, is_on: bool) -> None:
        """A relay that goes off while it is meant to be on has a timer of its own, and so works a button."""
        self.is_button |= self._has_relay_closed and not is_on and self.last is True
        self._has_relay_closed = is_on and self.last is True
        self._has_relay_held |= bool(self._is_relay_on) and not is_on and self.last is False
        self._is_relay_on = is_on

    def interrupt(self) -> None:
        self._is_holding = False

    def has_shut_since_told(self, door: Situation, now: float) -> bool:
        return door.shut_since is not None and self._opened_at < door.shut_since <= now - _SETTLING

    def decide(self, door: Situation, now: float) -> MoveDoor | None:
        """None is nothing, after which a driver sends the next order even if it is the same as the last."""
        if door.is_wanted:
            order = self._press(door, now) if self.may_be_button else self._hold(door, now)
        elif door.is_occupied and (self.last or door.shut_since is None):
            order = True if not self.may_be_button and (self.last or door.is_closing) else None
        else:
            order = False
        if order and not self._is_holding:
            self._opened_at = now
        self._is_holding = order is True
        if order is None:
            return None
        self._has_relay_closed &= order
        self.last = order
        return MoveDoor(order)

    def _press(self, door: Situation, now: float) -> bool | None:
        if door.shut_since is None or now - door.shut_since < _SETTLING:
            return None
        if self._is_holding:
            return True
        return True if self.has_shut_since_told(door, now) or now - self._opened_at >= self._wait else None

    def _hold(self, door: Situation, now: float) -> bool | None:
        return None if self._is_holding and self.has_shut_since_told(door, now) else True
