"""What a scenario and a bench say of a real door, before any of its devices has reported."""

from collections.abc import Sequence

from hil.core.door_requests import OPENS_IN
from hil.core.scenario import Entry
from hil.hardware.settings import DeviceSettings


def sees_shut_end(device: DeviceSettings) -> bool:
    return device.door_end == "closed" and device.door_feedback() in ("contact", "position")


class DoorSetup:
    def __init__(self, entry: Entry, devices: Sequence[DeviceSettings], actuators: Sequence[DeviceSettings]) -> None:
        stated = entry.body.settings  # It holds only the keys that the scenario gave.
        self.has_opens_in = "opens_in" in stated
        self.opens_in = float(stated.get("opens_in", OPENS_IN))
        self.shuts_after = min((device.shuts_after for device in devices if device.shuts_after), default=None)
        self.limit = min((device.jammed_after for device in actuators), default=0.0)
        """The seconds of waiting after which a request is late."""
        if self.has_opens_in and self.limit <= self.opens_in:
            self.limit += self.opens_in
        feedback = {device.door_feedback() for device in devices}
        has_open_end = any(device.door_end == "open" for device in devices)
        self.has_relay_readings = "relay" in feedback
        self.has_relay_alone = bool(actuators) and feedback <= {"nothing", "relay"}
        """True if the door can be commanded, but no device senses where it is."""
        self.is_estimated = bool(actuators) and feedback <= {"nothing", "relay", "contact"} and not has_open_end
        """True if the door can be commanded, but no device senses that it is fully open."""
        self._has_open_end_alone = has_open_end and all(
            device.door_end == "open" or device.door_feedback() in ("nothing", "relay") for device in devices
        )
        self._has_button = any(device.is_push_button() for device in actuators)

    def unstated(self) -> str | None:
        """What the user must state before an estimate of this door can be made, and why."""
        if self.is_estimated and not self.has_opens_in:
            return "the scenario states its `opens_in`: no device says when it is fully open"
        if self._has_open_end_alone and self._has_button and not self.has_opens_in:
            return "the scenario states its `opens_in`: no device says when it is shut"
        if self.has_relay_alone and self._has_button and self.shuts_after is None:
            return "the bench states its `shuts_after`: no device says when it shuts"
        return None
