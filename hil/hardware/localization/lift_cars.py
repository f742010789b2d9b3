"""What a host has heard of the lifts' cars, simulated or real. Free of I/O.

Times are seconds of the run, because a lift says nothing while the run is paused.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from hil.core.messages import Message
from hil.core.scenario import Entry
from hil.core.world import Shaft, World
from hil.hardware.localization.floor_status import FloorStatus
from hil.models.lift import is_stranded, stranded_callers

# A lift repeats its state about once a second. No car shuts its door and opens it on another floor in this time.
STATE_HOLDS_FOR = 2.0  # seconds
_LEVEL = 0.05  # metres between a car and the floor at which it stands
_KEPT_OPENINGS = 200


class CarState(NamedTuple):
    t: float
    z: float
    is_stopped: bool
    is_shut: bool
    stranded: tuple[str, ...] | None = None
    """The callers of a lift that is lost. None for a lift that works."""

    @classmethod
    def read(cls, message: Message) -> "CarState | None":
        """None if the message is not a lift's state."""
        match body := message.body:
            case {"z": int(z) | float(z), "motion_state": str(motion), "door_state": str(door)} if math.isfinite(z):
                return cls(message.t, float(z), motion == "stopped", door == "closed", stranded_callers(body))
        return None


class _Opening(NamedTuple):
    """A time in which the car's door may have been open."""

    floor: int | None
    """None if the lift was not heard, so that it could have been on any floor."""
    since: float
    until: float


class Car:
    def __init__(self, shaft: Shaft, world: World) -> None:
        self.shaft = shaft
        self.state: CarState | None = None
        self.stranded: tuple[str, ...] | None = None
        self._world = world
        self._openings: deque[_Opening] = deque(maxlen=_KEPT_OPENINGS)

    @property
    def floor(self) -> int | None:
        """The number of the floor at which the car last said that it stands."""
        if self.state is None or not self.state.is_stopped:
            return None
        floor = int(self._world.floor_at(self.state.z + _LEVEL))
        return floor if abs(self._world.floors[floor].z - self.state.z) <= _LEVEL else None

    @property
    def heard_at(self) -> float:
        return 0.0 if self.state is None else self.state.t

    def is_silent(self, t: float) -> bool:
        return t - self.heard_at > STATE_HOLDS_FOR

    def is_open_at(self, floor: int, t: float) -> bool:
        return not self.is_silent(t) and self._open_floor == floor

    def holds(self, point: complex, margin: float = 0.0) -> bool:
        return bool(self.shaft.holds(np.array([point.real, point.imag]), margin))

    def update(self, state: CarState) -> None:
        """A state that a newer one has overtaken is ignored. That of a lost lift says nothing of the car."""
        before = self.heard_at
        if state.t < before:
            return
        self.stranded = state.stranded
        if state.stranded is not None:
            return
        self._note_opening(before, min(state.t, before + STATE_HOLDS_FOR))
        unknown_from = before if self._open_floor is None else before + STATE_HOLDS_FOR
        was_silent = self.is_silent(state.t)
        self.state = state
        unknown_until = state.t if self._open_floor is None else state.t - STATE_HOLDS_FOR
        if was_silent and unknown_from < unknown_until:
            self._openings.append(_Opening(None, unknown_from, unknown_until))
        self._note_opening(max(before, state.t - STATE_HOLDS_FOR), state.t)

    def floors_open(self, since: float, until: float) -> set[int | None]:
        """The floors on which a body could have got in or out within this time. None stands for any floor."""
        floors = {each.floor for each in self._openings if each.since <= until and since <= each.until}
        if self._open_floor is not None and self.heard_at <= until and not self.is_silent(since):
            floors.add(self._open_floor)
        if self.is_silent(until):
            floors.add(None)
        return floors

    @property
    def _open_floor(self) -> int | None:
        return None if self.state is None or self.state.is_shut else self.floor

    def _note_opening(self, since: float, until: float) -> None:
        """If the latest state has an open door, it counts for this time."""
        if (floor := self._open_floor) is None:
            return
        if self._openings and self._openings[-1].floor == floor and self._openings[-1].until >= since:
            since = self._openings.pop().since
        self._openings.append(_Opening(floor, since, until))


class Cars:
    def __init__(self, world: World) -> None:
        self.t = 0.0
        """The run's present time."""
        self.by_name = {shaft.name: Car(shaft, world) for shaft in world.shafts}
        self._world = world

    def around(self, point: complex) -> Car | None:
        """The car in whose shaft a point lies."""
        return next((car for car in self.by_name.values() if car.holds(point)), None)

    def lost_lift_of(self, robot: Entry, point: complex) -> str | None:
        """The name of a lost lift on which a robot at this point depends."""
        position = np.array([point.real, point.imag])
        for name, car in self.by_name.items():
            if car.stranded is not None and is_stranded(robot.id, position, robot.radius, car.shaft, car.stranded):
                return name
        return None

    def floor_status(self, point: complex, z: float) -> FloorStatus:
        floor = int(self._world.floor_at(z))
        car = self.around(point)
        is_on_the_way = car is not None and car.floor != floor
        return FloorStatus(None if is_on_the_way else self._world.floors[floor].name, car is not None)
