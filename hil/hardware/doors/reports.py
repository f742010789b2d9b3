"""Merges the positions that a door's devices report into one report. Where they differ, the narrowest gap counts."""

import math
from typing import Literal, NamedTuple

from hil.hardware.doors.driver_support import EndSwitches
from hil.hardware.doors.setup import sees_shut_end
from hil.hardware.readings import DoorPosition
from hil.hardware.settings import DeviceSettings

UNKNOWN = DoorPosition("unknown", 0.0)

Evidence = Literal["end switch", "position", "other"]
"""An end switch proves that the door is open. A position may be a target. Any other `open` may mean only "not shut"."""


class Report(NamedTuple):
    position: DoorPosition
    evidence: Evidence = "other"


class Reports:
    """A device is identified by its index in `devices`."""

    def __init__(self, devices: list[DeviceSettings], travel_time: float) -> None:
        self._travel_time = travel_time
        self._open_ends = {number for number, device in enumerate(devices) if device.door_end == "open"}
        self._position_sensors = {
            number for number, device in enumerate(devices) if device.door_feedback() == "position"
        }
        self._has_shut_end = any(sees_shut_end(device) for device in devices)
        self._shut_at = -math.inf
        """For a door with a switch only at its open end: the earliest time at which the door can be shut."""
        self._latest: dict[int, DoorPosition] = {}
        self._ends = EndSwitches()
        self._merged: Report | None = None
        self._unknown_at = math.inf

    def add(self, number: int, position: DoorPosition, now: float) -> None:
        self._latest[number] = position
        self._merged = self._merge()
        state = self._merged.position.state
        has_only_open_ends = self._latest.keys() <= self._open_ends
        if not has_only_open_ends:
            self._shut_at = -math.inf
        elif state == "open":
            self._shut_at = math.inf
        elif state == "closed" and self._shut_at == math.inf:
            self._shut_at = now + self._travel_time
        if (grace := self._merged.position.unknown_after) is None:
            self._unknown_at = math.inf
        elif self._unknown_at == math.inf:
            self._unknown_at = now + grace

    def forget(self, number: int) -> None:
        if number in self._latest:
            self.add(number, UNKNOWN, 0.0)

    def is_contradicted(self, now: float) -> bool:
        return now >= self._unknown_at

    def report(self, now: float) -> Report | None:
        if self.is_contradicted(now):
            return Report(UNKNOWN)
        if self._merged and self._merged.position.state == "closed" and now < self._shut_at:
            return Report(DoorPosition("closing", 0.0), "end switch")
        return self._merged

    def _merge(self) -> Report:
        if any(position.state == "unknown" for position in self._latest.values()):
            return Report(UNKNOWN)
        others = [
            Report(position, "position" if number in self._position_sensors else "other")
            for number, position in self._latest.items()
            if number not in self._open_ends
        ]
        narrowest = min(others, key=_most_cautious_first, default=None)
        if narrowest and (not self._open_ends or narrowest.position.unknown_after is not None):
            return narrowest
        is_open = all(number in self._latest and self._latest[number].state == "open" for number in self._open_ends)
        if self._has_shut_end and not (narrowest or is_open):
            return Report(UNKNOWN)  # The device at the shut end has not reported yet.
        is_shut = narrowest.position.state == "closed" if narrowest else not is_open
        return Report(self._ends.position(is_shut, is_open), "end switch")


def _most_cautious_first(report: Report) -> tuple[float, bool, bool]:
    """Sorts by the gap. Among equal gaps, a contradictory report comes first, and then a measured position."""
    return report.position.open, report.position.unknown_after is None, report.evidence != "position"
