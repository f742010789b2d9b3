"""Joins what a door's devices say of it into one report. Where they differ, the narrowest gap counts."""

import math
from typing import Literal, NamedTuple

from hil.hardware.doors.driver_support import EndSwitches
from hil.hardware.doors.setup import sees_shut_end
from hil.hardware.driver import DeviceSettings
from hil.hardware.readings import DoorPosition

UNKNOWN = DoorPosition("unknown", 0.0)

Evidence = Literal["end switch", "position", "other"]
"""An end switch proves that the door is open. A position may be a target. Any other `open` may mean only "not shut"."""


class Report(NamedTuple):
    position: DoorPosition
    evidence: Evidence = "other"


class Reports:
    """Devices go by their place in the list."""

    def __init__(self, devices: list[DeviceSettings], travel_time: float) -> None:
        self._travel_time = travel_time
        self._open_ends = {number for number, device in enumerate(devices) if device.door_end == "open"}
        self._positions = {number for number, device in enumerate(devices) if device.door_feedback() == "position"}
        self._has_shut_end = any(sees_shut_end(device) for device in devices)
        self._shut_at = -math.inf
        """When a door that is watched only at its open end can be shut."""
        self._told: dict[int, DoorPosition] = {}
        self._ends = EndSwitches()
        self._joined: Report | None = None
        self._unknown_at = math.inf

    def take(self, number: int, position: DoorPosition, now: float) -> None:
        self._told[number] = position
        self._joined = self._join()
        if self._joined.position.state == "open" and self._told.keys() <= self._open_ends:
            self._shut_at = math.inf
        elif not self._told.keys() <= self._open_ends:
            self._shut_at = -math.inf
        elif self._joined.position.state == "closed" and self._shut_at == math.inf:
            self._shut_at = now + self._travel_time
        if (grace := self._joined.position.unknown_after) is None:
            self._unknown_at = math.inf
        elif self._unknown_at == math.inf:
            self._unknown_at = now + grace

    def forget(self, number: int) -> None:
        if number in self._told:
            self.take(number, UNKNOWN, 0.0)

    def is_contradicted(self, now: float) -> bool:
        return now >= self._unknown_at

    def report(self, now: float) -> Report | None:
        if self.is_contradicted(now):
            return Report(UNKNOWN)
        if self._joined and self._joined.position.state == "closed" and now < self._shut_at:
            return Report(DoorPosition("closing", 0.0), "end switch")
        return self._joined

    def _join(self) -> Report:
        if any(position.state == "unknown" for position in self._told.values()):
            return Report(UNKNOWN)
        others = [
            Report(position, "position" if number in self._positions else "other")
            for number, position in self._told.items()
            if number not in self._open_ends
        ]
        narrowest = min(others, key=_caution, default=None)
        if narrowest and (not self._open_ends or narrowest.position.unknown_after is not None):
            return narrowest
        is_open = all(number in self._told and self._told[number].state == "open" for number in self._open_ends)
        if self._has_shut_end and not (narrowest or is_open):
            return Report(UNKNOWN)  # The device at the shut end has yet to speak.
        is_shut = narrowest.position.state == "closed" if narrowest else not is_open
        return Report(self._ends.position(is_shut, is_open), "end switch")


def _caution(report: Report) -> tuple[float, bool, bool]:
    return report.position.open, report.position.unknown_after is None, report.evidence != "position"
