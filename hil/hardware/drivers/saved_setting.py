"""A setting that a device stores and that opening its door changes, such as Tasmota's `PulseTime`."""

from typing import Literal


class SavedSetting:
    """Keeps the device's original value, and detects the end of a pulse so that the value can be restored."""

    def __init__(self) -> None:
        self.original: int | None = None
        self.was_changed = False
        self._pulse: Literal["sent", "on"] | None = None

    def reported(self, value: int) -> None:
        # After a change the device may be reporting the driver's value, even after it has been offline.
        if not self.was_changed:
            self.original = value

    def pulse_sent(self) -> None:
        self.was_changed = True
        self._pulse = "sent"

    def ends_pulse(self, relay_is_on: bool) -> bool:
        """Call this with each report of the relay. An `off` before the `on` belongs to an earlier pulse."""
        if relay_is_on and self._pulse == "sent":
            self._pulse = "on"
        if relay_is_on or self._pulse != "on":
            return False
        self._pulse = None
        return True
