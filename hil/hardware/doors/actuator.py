"""Decides which command one actuator of a door gets. Times are seconds on a monotonic clock.

- A button is pressed only while the door is shut, since a second press shuts some doors.
- A relay is treated like a button, until it has been seen to stay on for as long as it was told to.
- A door that has shut by itself and is still wanted open is told to open again.
- A door whose doorway may be occupied is not told to close. If it is closing already, it is told to open.
"""

import math
from dataclasses import dataclass

from hil.hardware.readings import MoveDoor

_SETTLING_TIME = 1.0  # seconds for which a door must have been shut, since a contact bounces as the door leaves it
_MIN_PRESS_INTERVAL = 2.0  # seconds that a door gets to answer one press before the next


@dataclass(frozen=True)
class DoorConditions:
    is_wanted: bool
    is_occupied: bool
    is_closing: bool
    shut_since: float | None
    """None while the door is not known to be shut."""


class DoorActuator:
    def __init__(self, is_button: bool, travel_time: float) -> None:
        self.is_button = is_button
        self.last_command: bool | None = None
        """True for open, and False for close. It is kept across a pause."""
        self._press_interval = max(travel_time, _MIN_PRESS_INTERVAL)
        self._told_to_open_at = -math.inf
        self._is_sending_open = False
        """True while the command to open is being sent."""
        self._has_relay_switched_on = False
        """True if the relay has switched on since the command to open."""
        self._is_relay_on: bool | None = None
        self._has_relay_stayed_on = False
        """True once the relay has stayed on until a command to close."""

    @property
    def may_be_button(self) -> bool:
        return self.is_button or (
            self._is_relay_on is False and not self._has_relay_stayed_on and not self._is_sending_open
        )

    @property
    def was_told_to_open(self) -> bool:
        """True if this actuator has ever been told to open."""
        return self._told_to_open_at > -math.inf

    def add_relay_state(self, is_on: bool) -> None:
        """A relay that switches off while it should be on has its own timer, and so must be pressing a button."""
        if not is_on:
            if self._has_relay_switched_on and self.last_command is True:
                self.is_button = True
            if self._is_relay_on and self.last_command is False:
                self._has_relay_stayed_on = True
        self._has_relay_switched_on = is_on and self.last_command is True
        self._is_relay_on = is_on

    def interrupt(self) -> None:
        self._is_sending_open = False

    def has_shut_since_told(self, door: DoorConditions, now: float) -> bool:
        return door.shut_since is not None and self._told_to_open_at < door.shut_since <= now - _SETTLING_TIME

    def decide(self, door: DoorConditions, now: float) -> MoveDoor | None:
        """None means no command. After that, a driver sends the next command even if it equals the last one."""
        to_open = self._choose(door, now)
        if to_open and not self._is_sending_open:
            self._told_to_open_at = now
        self._is_sending_open = to_open is True
        if to_open is None:
            return None
        if not to_open:
            self._has_relay_switched_on = False
        self.last_command = to_open
        return MoveDoor(to_open)

    def _choose(self, door: DoorConditions, now: float) -> bool | None:
        """True to open, False to close, and None for no command."""
        if door.is_wanted:
            if self.may_be_button:
                return True if self._may_press(door, now) else None
            # One decision without a command makes the driver send the command to open again.
            must_repeat = self._is_sending_open and self.has_shut_since_told(door, now)
            return None if must_repeat else True
        if door.is_occupied and (self.last_command or door.shut_since is None):
            must_open = not self.may_be_button and (self.last_command or door.is_closing)
            return True if must_open else None
        return False

    def _may_press(self, door: DoorConditions, now: float) -> bool:
        if door.shut_since is None or now - door.shut_since < _SETTLING_TIME:
            return False
        return (
            self._is_sending_open
            or self.has_shut_since_told(door, now)
            or now - self._told_to_open_at >= self._press_interval
        )
