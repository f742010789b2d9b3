"""Keeps a real vehicle on the map of its floor.

- Outside a lift, only a position on the map of its floor is read. In a lift, one on any of its maps is.
- It is driven only on the map of the floor where it is, or where its car stands.
- A vehicle that is still on the map of the floor that it left is told of the new map, with `initPosition`.
- One that has changed to a third map is not overruled, because the lift may be the one that is wrong.
"""

import math

from hil.hardware.drivers.vda5050.actions import RepeatedAction
from hil.hardware.drivers.vda5050.maps import Map, Maps
from hil.hardware.drivers.vda5050.reports import StateReport
from hil.hardware.localization.floor_status import FloorStatus
from hil.hardware.readings import Pose

_TIMEOUT = 5.0  # seconds for which the mind may want to leave, before the wrong map is a problem


class MapChange:
    def __init__(self, maps: Maps) -> None:
        self._maps = maps
        self.problem: str | None = None
        self.start_on(maps.first)

    def start_on(self, start: Map) -> None:
        self.current = start
        """The map of the vehicle's latest position."""
        self._agreed = start
        """The last map that was the right one when the vehicle was on it."""
        self._request: tuple[Map, RepeatedAction] | None = None
        self._blocked_since = math.inf

    def read(self, map_id: str, floor_status: FloorStatus) -> Map | None:
        """The map of a position. None if the vehicle cannot be on that map."""
        named = self._maps.by_id.get(map_id) if map_id else self._unnamed()
        expected = self._maps.of_floor(floor_status.floor)
        if named is None or not (named == expected or floor_status.is_in_lift or floor_status.floor is None):
            return None
        self.current = named
        if self.is_right(floor_status):
            self.start_on(named)
            self.problem = None
        return named

    def is_right(self, floor_status: FloorStatus) -> bool:
        is_outside_a_run = floor_status == FloorStatus(None)
        return is_outside_a_run or self.current == self._maps.of_floor(floor_status.floor)

    def contradiction(self, map_id: str, floor_status: FloorStatus) -> str:
        expected = self._maps.of_floor(floor_status.floor)
        known = self._maps.describe()
        if floor_status.floor is not None and expected is None:
            known = f"its floor, '{floor_status.floor}', is not among its `maps`"
        elif expected is not None and expected.floor is not None:
            known = f"its floor, '{floor_status.floor}', has the map {expected.id!r}"
        return f"the vehicle is on the map {map_id!r}; {known}"

    def request(self, pose: Pose, floor_status: FloorStatus, wants_to_leave: bool, now: float) -> RepeatedAction | None:
        """Call this while the map is not right. Returns the `initPosition` to send, if any. `pose` is on `current`."""
        self._blocked_since = min(self._blocked_since, now) if wants_to_leave and floor_status.floor else math.inf
        if now - self._blocked_since > _TIMEOUT:
            self.problem = self.contradiction(self.current.id, floor_status)
        wanted = self._maps.of_floor(floor_status.floor)
        if wanted is None or self.current != self._agreed:
            return None
        if self._request is None or self._request[0] != wanted:
            self._request = wanted, RepeatedAction("initPosition", now)
        there = wanted.from_device(self.current.to_device(pose))
        action = self._request[1]
        action.parameters = {
            "x": there.x,
            "y": there.y,
            "theta": there.heading or 0.0,
            "mapId": wanted.id,
            "lastNodeId": "",
        }
        return action

    def observe(self, state: StateReport) -> None:
        if self._request is not None:
            self._request[1].observe(state)

    def _unnamed(self) -> Map:
        """A vehicle that names no map is taken to be on the last one that it has accepted."""
        if self._request is not None and "FINISHED" in self._request[1].statuses:
            return self._request[0]
        return self.current
