"""The fixed part of a resolved scenario: bounds, walls, floors, zones, doorways and lift shafts."""

import math
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import SettingError, suggest

Point = tuple[float, float]
Rectangle = tuple[Point, Point]  # the lowest corner, then the highest

WALL_HEIGHT = 2.5
EVERYWHERE_ELSE = "world"  # the zone of every point that lies in no other zone
_FLOOR_TOLERANCE = 0.05  # metres below a floor that still count as on that floor


@dataclass(frozen=True)
class Floor:
    name: str
    z: float


GROUND = Floor("ground", 0.0)


@dataclass(frozen=True)
class Zone:
    name: str
    area: Rectangle
    floor: int | None = None
    """The number of the floor that the zone lies on. None means all floors."""


@dataclass(frozen=True)
class Doorway:
    """The opening that the door agent `name` can shut."""

    name: str
    between: tuple[Point, Point]
    z: float = 0.0
    on_request: bool = False
    lift: str | None = None
    """For a landing door, the lift that alone may open it."""


@dataclass(frozen=True)
class Shaft:
    """The space in which the car of the lift `name` moves. Its doors face along `heading`."""

    name: str
    centre: Point
    heading: float
    depth: float
    width: float
    door_width: float
    doors: dict[str, str]
    """The landing door of each floor that it serves."""

    def points(self, offsets: ArrayLike) -> Floats:
        """[..., 2]: the world coordinates of offsets, given as (ahead of the centre, to the left of the centre)."""
        points: Floats = np.asarray(offsets) @ self._axes + self.centre
        return points

    def offsets(self, points: Floats) -> Floats:
        """The inverse of `points`. It avoids a matrix product, whose rounding may depend on the number of rows."""
        east, north = points[..., :1] - self.centre[0], points[..., 1:2] - self.centre[1]
        offsets: Floats = east * self._axes[:, 0] + north * self._axes[:, 1]
        return offsets

    def holds(self, points: Floats, margin: float = 0.0) -> Flags:
        holds: Flags = (np.abs(self.offsets(points)) < np.array([self.depth, self.width]) / 2 + margin).all(axis=-1)
        return holds

    @cached_property
    def doorway(self) -> Floats:
        """[1, 4]: the opening of the landing doors, as a segment."""
        return self.points([[self.depth / 2, side * self.door_width / 2] for side in (-1, 1)]).reshape(1, 4)

    @cached_property
    def _axes(self) -> Floats:
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return np.array([[cos, sin], [-sin, cos]])


@dataclass(frozen=True)
class World:
    bounds: Rectangle
    walls: Floats
    """[w, 6]: x1, y1, x2, y2, bottom, top. Walls have no thickness."""
    zones: tuple[Zone, ...] = ()
    doorways: tuple[Doorway, ...] = ()
    floors: tuple[Floor, ...] = (GROUND,)
    """From the lowest up."""
    places: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    shafts: tuple[Shaft, ...] = ()
    outlines: Floats = field(default_factory=lambda: np.empty((0, 5)))
    """[k, 5]: x1, y1, x2, y2 and the floor's number. These edges form loops that have the free space on their left.

    A floor without outlines is free everywhere.
    """
    holes: Floats = field(default_factory=lambda: np.empty((0, 5)))
    """As `outlines`, but the space on their left is not free."""

    @cached_property
    def zone_names(self) -> tuple[str, ...]:
        """Indexed by zone number."""
        return (EVERYWHERE_ELSE, *(zone.name for zone in self.zones))

    @cached_property
    def shut_doorways(self) -> Floats:
        """[d, 6]: each doorway, as a wall, for when its door is shut."""
        rows = [[*each.between[0], *each.between[1], each.z, each.z + WALL_HEIGHT] for each in self.doorways]
        return np.array(rows, np.float64).reshape(-1, 6)

    @cached_property
    def place_labels(self) -> dict[str, tuple[float, float, float]]:
        """The places as they are drawn. Those at one point, such as a room's number and its name, share a label."""
        names: dict[tuple[float, float, float], list[str]] = {}
        for name, point in self.places.items():
            names.setdefault(point, []).append(name)
        return {", ".join(some): point for point, some in names.items()}

    def zone_of(self, positions: Floats) -> Ints:
        """The zone number of each position [n, 3]. Where zones overlap, the one listed first counts."""
        numbers = np.zeros(len(positions), np.int64)
        floors = self.floor_at(positions[:, 2])
        for number, zone in reversed(list(enumerate(self.zones, start=1))):
            is_inside = inside(positions, zone.area) if zone.floor is None else floors == zone.floor
            numbers[is_inside] = number
        return numbers

    def floor(self, name: str | None, key: str = "floor") -> Floor:
        """The floor that the setting `key` names. Without a name, the floor nearest to z = 0."""
        if name is None:
            return min(self.floors, key=lambda floor: abs(floor.z))
        for floor in self.floors:
            if floor.name == name:
                return floor
        raise SettingError(f"there is no floor '{name}'. {suggest(name, (floor.name for floor in self.floors))}", key)

    def shaft(self, lift: str) -> Shaft:
        return next(shaft for shaft in self.shafts if shaft.name == lift)

    def floor_at(self, z: Any) -> Any:
        """The number of the floor beneath a height, or beneath each of an array of them."""
        return self._ceilings.searchsorted(z)

    def floor_beneath(self, z: float) -> Floor:
        number: int = self.floor_at(z)
        return self.floors[number]

    def heights_of(self, floor: int) -> tuple[float, float]:
        """The range of z that is on a floor: above the first, and up to the second."""
        limits = [-math.inf, *self._ceilings.tolist(), math.inf]
        return limits[floor], limits[floor + 1]

    def locate(self, place: str, floor: str | None, key: str) -> tuple[Point, str]:
        """The point and the floor of the place that the setting `key` names. `floor`, if given, must match."""
        place = unicodedata.normalize("NFC", place)
        if place not in self.places:
            raise SettingError(f"there is no place '{place}'. {suggest(place, self.places)}", key)
        x, y, z = self.places[place]
        found = self.floor_beneath(z).name
        if floor not in (None, found):
            raise SettingError(f"'{place}' is on the floor '{found}', not on '{floor}'.", key)
        return (x, y), found

    @cached_property
    def _ceilings(self) -> Floats:
        return np.array([floor.z - _FLOOR_TOLERANCE for floor in self.floors[1:]])


def inside(positions: Floats, area: Rectangle) -> Any:
    """[n] flags: which of the positions [n, 2 or more] lie in the area."""
    (left, bottom), (right, top) = area
    x, y = positions[:, 0], positions[:, 1]
    return (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
