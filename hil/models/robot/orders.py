"""Reads a back end's order to a robot, and finds out whether the robot can carry it out."""

import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hil.core.arrays import Floats
from hil.core.errors import suggest
from hil.core.geometry.terrain import Terrain
from hil.core.messages import Z
from hil.core.scenario import Entry
from hil.core.settings import FARTHEST
from hil.core.world import WALL_HEIGHT
from hil.models.navigation.lift_trips import Traveller
from hil.models.navigation.routes import Planner
from hil.models.robot.settings import RobotSettings

OrderId = str | int
Stop = tuple[float, float, float]
"""The x and y of a point, and the z of its floor."""

_LONGEST_ID = 200  # characters
_LONGEST_ROUTE = 200  # points
_BELOW_A_FLOOR = 0.5  # metres by which a point may lie below the lowest floor


class Refusal(Exception):
    """An order cannot be carried out. The message says why."""


@dataclass(frozen=True)
class RobotOrder:
    """An order as it was sent. Keys that it does not know are ignored."""

    id: OrderId | None
    """None only for a cancellation of whichever order is in force."""
    cancels: bool
    points: list[Any]
    """The route and then the target, not yet checked."""

    @classmethod
    def read(cls, body: Any) -> "RobotOrder":
        """Raises `Refusal`."""
        if not isinstance(body, dict):
            raise Refusal("an order must be a JSON object")
        cancels = body.get("cancel")
        if not isinstance(cancels, bool | None):
            raise Refusal(f"`cancel` must be true or false, not {_shown(cancels)}")
        name = id_of(body)
        if name is None and not (cancels and body.get("id") is None):
            raise Refusal(f"its `id` must be a whole number, or a text of 1 to {_LONGEST_ID} characters")
        if cancels:
            return cls(name, True, [])
        if body.get("target") is None:
            raise Refusal("it has no `target`")
        route = [] if body.get("route") is None else body["route"]
        if not isinstance(route, list) or len(route) > _LONGEST_ROUTE:
            raise Refusal(f"its `route` must be a list of at most {_LONGEST_ROUTE} places or points")
        return cls(name, False, [*route, body["target"]])


@dataclass
class Duty:
    """One robot's orders."""

    order: OrderId | None = None
    state: str = "none"
    stops: list[Stop] = field(default_factory=list)
    """What is left of the order's route, and then its target."""
    refusal: tuple[OrderId | None, str | None] = (None, None)
    """The id of the latest order and the reason, if that order was refused."""
    seen: dict[OrderId, int | None] = field(default_factory=dict)
    """A checksum of each order's points, the oldest first. None for one that was cancelled before it came."""
    latest: tuple[int, int] = (-1, -1)
    """The stamp and the sequence number of the latest message that has been obeyed."""
    must_stop: bool = False
    is_braking: bool = False
    is_in_a_lift: bool = False
    due_ns: int = 0


def id_of(body: Any) -> OrderId | None:
    name = body.get("id") if isinstance(body, dict) else None
    is_usable = type(name) in (str, int) and 0 < len(str(name)) <= _LONGEST_ID
    return name if is_usable else None


class Reach:
    """Where the robots of one entry can get to. A pose is x, y, z, ..."""

    def __init__(self, settings: RobotSettings, entry: Entry, terrain: Terrain, rides_lifts: bool) -> None:
        self._world = terrain.world
        self._altitude = settings.z
        self._planner = Planner(terrain, entry.shape, settings.height, entry.radius)
        self._traveller = Traveller(self._planner, entry, settings.z) if rides_lifts else None

    def warm_up(self, start: Floats) -> None:
        """The first order must not stall a paced run."""
        for floor in self._world.floors:
            self._has_way(self._pose_at((start[0], start[1], floor.z)), start[:Z])

    def stops_of(self, order: RobotOrder, pose: Floats) -> list[Stop]:
        """Raises `Refusal` unless a robot at `pose` can get to each of the order's points in turn."""
        stops = []
        here = (pose[0], pose[1], self._floor_z(self._landing_z(pose)))
        for number, point in enumerate(order.points, start=1):
            try:
                stop = self._locate(point, here[Z])
                self._require_way(here, stop)
            except Refusal as refusal:
                which = "its target" if number == len(order.points) else f"point {number} of its route"
                raise Refusal(f"{which}, {_shown(point)}, {refusal}") from None
            stops.append(here := stop)
        return stops

    def is_at(self, pose: Floats, stop: Stop, tolerance: float) -> bool:
        """A point behind a wall does not count, however near it is."""
        if math.dist(pose[:Z], stop[:Z]) > tolerance or self._floor_z(pose[Z]) != stop[Z]:
            return False
        return bool(self._planner.in_plain_view(pose[None], np.array([stop[:Z]]))[0])

    def _landing_z(self, pose: Floats) -> float:
        """A robot in a lift may be passing a floor at which the lift never stops."""
        z = float(pose[Z])
        for shaft in self._world.shafts:
            if shaft.holds(pose):
                return min((self._world.floor(name).z for name in shaft.doors), key=lambda landing: abs(landing - z))
        return z

    def _locate(self, point: Any, floor_z: float) -> Stop:
        """A point that names no floor lies on the one at `floor_z`."""
        world = self._world
        match point:
            case str(name):
                if (place := world.places.get(unicodedata.normalize("NFC", name))) is None:
                    raise Refusal(f"is not one of the world's places. {suggest(name[:100], world.places)}".rstrip(" ."))
                return place[0], place[1], self._floor_z(place[Z])
            case {"x": x, "y": y, "floor": str(name) | int(name)}:
                heights = {floor.name: floor.z for floor in world.floors}
                if str(name) not in heights:
                    raise Refusal(f"is on a floor that the world lacks. It has {', '.join(heights)}")
                return self._locate([x, y], heights[str(name)])
            case {"x": x, "y": y, **others} if others.get("floor") is None:
                return self._locate([x, y] if others.get("z") is None else [x, y, others["z"]], floor_z)
            case [x, y]:
                return self._locate([x, y, floor_z], floor_z)
            case [x, y, z]:
                if not all(type(each) in (int, float) and abs(each) <= FARTHEST for each in point):
                    raise Refusal("has a coordinate that is not a possible number")
                if not world.floors[0].z - _BELOW_A_FLOOR <= z <= world.floors[-1].z + self._altitude + WALL_HEIGHT:
                    raise Refusal("lies above or below the world")
                return float(x), float(y), self._floor_z(z)
        raise Refusal("is neither a place nor a point")

    def _require_way(self, here: Stop, stop: Stop) -> None:
        planner = self._planner
        goal = self._pose_at(stop)
        if not planner.terrain.is_free(goal[None, :Z], goal[Z])[0]:
            raise Refusal("lies outside the world or off the floor, or in a wall or a lift")
        if planner.rooms(goal[None, :Z], goal[Z])[0] < planner.radius:
            raise Refusal("is too near to a wall for this robot")
        starts = list(self._starts_on(int(self._world.floor_at(stop[Z])), self._pose_at(here)))
        if not starts:
            raise Refusal("is on a floor to which no lift can take this robot")
        if not any(self._has_way(start, goal[:Z]) for start in starts):
            raise Refusal("cannot be reached: walls leave no way that is wide enough")

    def _starts_on(self, floor: int, pose: Floats) -> Iterator[Floats]:
        """Where a robot that is now at `pose` could begin its way across a floor."""
        if self._world.floor_at(pose[Z]) == floor:
            yield pose
        elif self._traveller is not None:
            shafts = self._traveller.lifts_between(pose, floor)
            yield from (self._traveller.in_the_car(shaft, floor) for shaft in shafts)

    def _has_way(self, pose: Floats, goal: Floats) -> bool:
        planner = self._planner
        return planner.terrain.roadmap(pose[Z], planner.height).connects(pose, goal, planner.radius)

    def _pose_at(self, stop: Stop) -> Floats:
        return np.array([stop[0], stop[1], stop[Z] + self._altitude])

    def _floor_z(self, z: float) -> float:
        return self._world.floor_beneath(z).z


def _shown(value: Any) -> str:
    return repr(value)[:80]
