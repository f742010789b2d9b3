"""A real door: how far it is open, what its devices are told, and what became of each request.

It is free of I/O; times are seconds on a monotonic clock.
"""

import math
from collections.abc import Iterator

from hil.core.door_requests import LEEWAY, OPENS_IN, DoorRequest, DoorRequests
from hil.core.scenario import Entry
from hil.hardware.device import Device
from hil.hardware.doors.actuator import DoorActuator, DoorConditions
from hil.hardware.doors.driver_support import MaySenseOccupancy
from hil.hardware.doors.opening_estimator import OpeningEstimator
from hil.hardware.doors.reports import UNKNOWN, Report, Reports
from hil.hardware.doors.setup import DoorSetup
from hil.hardware.readings import DoorPosition, MoveDoor, Switch

_OPEN, _CLOSED = DoorPosition("open", 1.0), DoorPosition("closed", 0.0)

_NO_OPENS_IN = "it said that it was open, but was not seen to get there. State its `opens_in` in the scenario"
_NOT_REPORTED = (
    "its button is not pressed, as nothing has said that it is shut. "
    "Open and shut it by hand, or have its contact's messages retained"
)
_NOT_SHUT = "its button is not pressed, as it is neither shut nor open. Shut it by hand"


class DoorState:
    def __init__(self, entry: Entry, devices: list[Device]) -> None:
        self._devices = devices
        settings = [device.settings for device in devices]
        actuators = [device for device in devices if device.is_actuator and device.driver.accepts is MoveDoor]
        self._setup = setup = DoorSetup(entry, settings, [device.settings for device in actuators])
        self._actuators = {
            device: DoorActuator(device.settings.is_push_button(), setup.opens_in) for device in actuators
        }
        self._reports = Reports(settings, setup.opens_in)
        self._opening = OpeningEstimator(setup.opens_in, setup.has_opens_in)
        self._requests = DoorRequests(setup.opens_in, setup.limit)
        self._has_estimated = False
        self._unsent_outcomes: list[DoorRequest] = []
        self._latest_request: DoorRequest | None = None
        self._occupied: dict[Device, bool | None] = {
            device: None
            for device in devices
            if isinstance(device.settings, MaySenseOccupancy) and device.settings.senses_occupancy()
        }
        """For each occupancy sensor. It is None, which counts as occupied, until the sensor has reported."""
        self._shut_since: float | None = -math.inf if setup.has_relay_alone else None
        self._has_shut_unexpectedly = False
        self._is_wanted: bool | None = None
        """Whether the door is wanted open in the present decision. None unless a command has passed a gate."""
        self._sent_open: bool | None = None
        """What the devices were told in the last decision: True for open, False for close, None for nothing."""

    def add_reading(self, reading: DoorPosition | Switch, device: Device, taken_at: float) -> None:
        if isinstance(reading, DoorPosition):
            self._reports.add(self._devices.index(device), reading, taken_at)
            self._update_opening(taken_at)
        elif reading.name == "occupancy":
            self._occupied[device] = reading.on
        elif reading.name == "relay" and device in self._actuators:
            self._actuators[device].add_relay_state(reading.on)
            self._infer_from_relay(reading.on, taken_at)

    def forget(self, lost: Device) -> None:
        """Drop the reports of a lost device, because they may be wrong when the device is back."""
        self._reports.forget(self._devices.index(lost))
        if lost in self._occupied:
            self._occupied[lost] = None

    def check(self, command: MoveDoor, device: Device, now: float) -> MoveDoor | None:
        """For a command that has passed the device's gate, returns the command to send, or None to send nothing."""
        self._update_opening(now)
        self._is_wanted = command.open or command.withheld
        actuator = self._actuators[device]
        # A real door that is known to need an estimate is not armed without `opens_in`, so this affects only fakes.
        self._opening.may_estimate |= self._setup.is_estimated
        is_occupied = any(each is not False for each in self._occupied.values())
        door = DoorConditions(command.open, is_occupied, self._opening.is_closing, self._shut_since)
        if command.open and actuator.has_shut_since_told(door, now):
            if self._setup.has_relay_alone and actuator.is_button and self._setup.shuts_after is None:
                return None  # It is only a guess that the door has shut, and a press might shut an open door.
            self._requests.renew()
        return actuator.decide(door, now)

    def note_commands(self, commands: list[MoveDoor], now: float) -> None:
        """Call this after each decision, with the commands that the door's devices were sent."""
        sent_open = any(command.open for command in commands) if commands else None
        if sent_open is not None and sent_open != self._sent_open:
            if sent_open or not self._may_be_button:  # A button cannot close a door.
                self._opening.add_command(sent_open, now)
            if not self._setup.has_relay_readings:
                self._infer_from_relay(sent_open, now)
        self._sent_open = sent_open
        self._update_requests(now)

    def position(self, now: float) -> DoorPosition | None:
        """What the other agents are told. None until a device has reported."""
        self._update_opening(now)
        position = self._opening.position(now)
        if position is not None and any(device.hazard(now) for device in self._devices):
            return UNKNOWN  # A door with a failed device is not known to be open.
        self._has_estimated |= position is not None and position.estimated
        return position

    def pop_outcomes(self) -> list[DoorRequest]:
        """The changes to the door's requests since the last call."""
        outcomes = self._unsent_outcomes
        self._unsent_outcomes = []
        return outcomes

    def warnings(self, now: float) -> Iterator[str]:
        """What is wrong with the door now. Each text follows the door's name, and the operator sees it once."""
        request = self._latest_request
        if request and request.outcome in ("never", "stuck"):
            waited = min(round(request.waited, 1), self._setup.limit)
            yield f"is jammed: it is not open {waited:g} s after being told to open"
        if request and request.reason:
            yield f"stays impassable: {request.reason}."
        if None in self._occupied.values() and self._opening.reported and self._shut_since is None:
            yield "is not told to close until its occupancy sensor has spoken"
        if self._reports.is_contradicted(now):
            yield "counts as unknown, because its reports contradict each other"
        if self._has_estimated and self._opening.may_estimate and not self._setup.has_opens_in:
            yield f"counts as open {OPENS_IN:g} s after it leaves the shut end, which is a guess. Give its `opens_in`."
        if self._has_shut_unexpectedly:
            yield "has shut by itself, and counted as open while it did. Give its `shuts_after`, or a second switch."

    @property
    def _is_button(self) -> bool:
        return any(actuator.is_button for actuator in self._actuators.values())

    @property
    def _may_be_button(self) -> bool:
        return any(actuator.may_be_button for actuator in self._actuators.values())

    def _update_requests(self, now: float) -> None:
        is_wanted = self._is_wanted
        self._is_wanted = None
        if not self._actuators and self._opening.lacks_travel_time:
            is_wanted = True  # A door that is only watched gets no requests, but the run must learn what is missing.
        if is_wanted is None:
            for actuator in self._actuators.values():
                actuator.interrupt()
            outcomes = self._requests.interrupt(now)
        else:
            door = self.position(now) or _CLOSED
            has_moved = door.state == "opening" or (self._may_be_button and self._shut_since is None)
            reason = self._reason_not_to_judge(door, now)
            outcomes = self._requests.update(now, is_wanted, door.state, door.open, door.estimated, has_moved, reason)
            if self._sent_open:
                self._requests.note_open_command(now)
        self._unsent_outcomes += outcomes
        if outcomes:
            self._latest_request = outcomes[-1]

    def _reason_not_to_judge(self, door: DoorPosition, now: float) -> str:
        """A reason outside the door why it stays impassable, with the remedy. Usually this is empty."""
        if self._opening.lacks_travel_time:
            return _NO_OPENS_IN
        is_withheld = any(
            actuator.may_be_button and not actuator.was_told_to_open for actuator in self._actuators.values()
        )
        if not is_withheld or self._shut_since is not None:
            return ""
        if self._opening.reported is None or door.state == "unknown":
            return _NOT_REPORTED
        has_had_time = self._requests.waited(now) >= min(self._setup.opens_in + LEEWAY, self._setup.limit)
        return _NOT_SHUT if has_had_time else ""

    def _update_opening(self, now: float) -> None:
        """Bring the gap up to date with the reports."""
        if self._setup.has_relay_alone:
            if self._opening.is_closing and (position := self._opening.position(now)) and position.open == 0:
                self._add_report(Report(_CLOSED), now)
        elif (report := self._reports.report(now)) is not None:
            self._add_report(report, now)

    def _add_report(self, report: Report, now: float) -> None:
        before = self._opening.position(now)
        self._opening.shut_itself_after(self._setup.shuts_after if self._is_button else None)
        self._opening.add_report(report, now)
        if report.position.state != "closed":
            self._shut_since = None
        elif self._shut_since is None:
            # A door that is already shut at its first report has had time to settle.
            self._shut_since = now if before else -math.inf
            self._has_shut_unexpectedly |= self._is_button and before == DoorPosition("open", 1.0, estimated=True)

    def _infer_from_relay(self, is_on: bool, now: float) -> None:
        if not self._setup.has_relay_alone:
            return
        if is_on:
            self._add_report(Report(_OPEN), now)
        elif self._opening.reported is None:
            self._add_report(Report(_CLOSED), now)
        elif not (self._is_button and self._setup.shuts_after):
            self._opening.add_command(False, now)
