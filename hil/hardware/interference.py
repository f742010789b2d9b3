"""The one rule for which trouble of a device an injected fault explains. Free of I/O; times are seconds.

A fault explains a silence only while it keeps destroying input that does arrive. If nothing arrives for it to strike,
the device would be silent without it too. An unplugging strikes all the time, and a little beyond its end.
"""

import math

from hil.hardware.device import Device

RECOVERY = 2.0  # seconds that a device may take to be heard again after it has been plugged back in


class Interference:
    """What injected faults have done to one device."""

    def __init__(self, device: Device) -> None:
        self.has_own_trouble = False
        """It has a problem that no fault explains. That stands until the device works again."""
        self._device = device
        self._struck_at = self._unplugged_at = -math.inf

    def strike(self, now: float) -> None:
        """A fault has dropped or altered some of its input."""
        self._struck_at = now

    def unplug(self, now: float) -> None:
        """Call it for as long as the fault lasts."""
        self._unplugged_at = now

    def update(self, now: float, is_link_open: bool) -> None:
        """`is_link_open` is about the real link, whatever a fault makes of it."""
        device = self._device
        if device.problem(now) is None:
            self.has_own_trouble = False
            return
        is_online = device.driver.available or now <= self._unplugged_at + RECOVERY
        self.has_own_trouble |= not (is_link_open and is_online and self.reach(now) > 0)

    def reach(self, now: float) -> float:
        """For how much longer what the faults have done so far explains a silence."""
        return max(self._struck_at, self._unplugged_at + RECOVERY) + self._device.settings.stale_after - now
