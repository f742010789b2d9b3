"""How far a real door is open, by all that its devices say. Free of I/O; times are seconds on a monotonic clock."""

import math
from collections.abc import Iterator

from hil.core.scenario import Entry
from hil.hardware.device import Device
from hil.hardware.readings import DoorPosition, MoveDoor, Switch

_UNKNOWN = DoorPosition("unknown", 0.0)
_OPEN = DoorPosition("open", 1.0)
_NOT_MOVING_OR_OPEN = (None, DoorPosition("closed", 0.0), _UNKNOWN)
_PASSABLE = 0.9
_OPENS_IN = 1.5  # seconds, unless the scenario says


class DoorState:
    def __init__(self, entry: Entry, devices: list[Device]) -> None:
        self._devices = devices
        self._opens_in = float(entry.parts[-1].settings.get("opens_in", _OPENS_IN))
        self._told: DoorPosition | None = None
        self._told_by: Device | None = None
        self._clear_at = -math.inf
        self._opening_since: float | None = None

    def take(self, reading: DoorPosition | Switch, device: Device, taken_at: float) -> None:
        if isinstance(reading, DoorPosition):
            if reading == _OPEN and self._told in _NOT_MOVING_OR_OPEN:
                self._clear_at = taken_at + self._opens_in  # A contact opens as the leaf starts to move.
            self._told, self._told_by = reading, device

    def forget(self, lost: Device) -> None:
        """What a device said before it was lost need not hold when it is back."""
        if self._told_by is lost:
            self._told = _UNKNOWN

    def check(self, command: MoveDoor, device: Device, now: float) -> MoveDoor | None:
        """What the device is to be told of a command that has passed its gate. None is nothing."""
        return command

    def note_commands(self, commands: list[MoveDoor], now: float) -> None:
        """Takes what its devices were told at each decision."""
        if MoveDoor(open=True) not in commands or (self._told is not None and self._told.open >= _PASSABLE):
            self._opening_since = None
        elif self._opening_since is None:
            self._opening_since = now

    def position(self, now: float) -> DoorPosition | None:
        """What the other agents are told. None until a device has said anything."""
        if self._told is None:
            return None
        if any(device.problem(now) for device in self._devices):
            return _UNKNOWN  # A door that cannot be heard is not known to be open.
        return DoorPosition("opening", 0.0) if now < self._clear_at and self._told == _OPEN else self._told

    def warnings(self, now: float) -> Iterator[str]:
        """What is wrong with it now. The operator hears of each once."""
        for limit in (device.settings.jammed_after for device in self._devices if device.is_actuator):
            if self._opening_since is not None and now - self._opening_since > limit:
                yield f"is jammed: it is not open {limit:g} s after being told to open"
