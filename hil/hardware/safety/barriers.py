"""What limits the motion of one body: its fences, the walls, the door leaves and the other real bodies. Free of I/O.

A point in the plane is a complex number.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats
from hil.core.findings import ProblemKind
from hil.core.geometry.segments import at_height, enclosed, offsets_to
from hil.core.geometry.shape import Shape
from hil.core.scenario import Entry
from hil.core.world import Rectangle
from hil.hardware.localization.localizer import BodyState
from hil.hardware.safety.obstacles import Obstacles
from hil.hardware.safety.paths import Path
from hil.hardware.settings import Limits

_FLOOR_COLUMN = 4  # of the edges in `World.outlines` and `World.holes`
_CACHE_MARGIN = 1.0  # metres that the body may move before the walls near it are selected again
_FAR = 1e6  # metres; the clearance where only its sign is known
_MIN_SEGMENT = 1e-9  # metres, so that the predicted path of a body at rest is still a segment
_MAX_PREDICTION = 1.5  # seconds
_SILL = 0.5  # metres that a map may leave between its floor and a lift's car


@dataclass(frozen=True)
class Barrier:
    kind: ProblemKind
    name: str
    clearances: Callable[[Path], Floats]
    """For each pose of the body, the metres left to the barrier. An overlap is negative."""
    has_a_distance: bool = True
    """If not, only the sign of a clearance is known."""


class _NearbyWalls(NamedTuple):
    """The walls within `radius` of `centre`."""

    centre: complex
    radius: float
    walls: Floats


class Barriers:
    def __init__(self, entry: Entry, obstacles: Obstacles) -> None:
        self._entry = entry
        self._outer_circle = Shape(entry.radius)
        self._obstacles = obstacles
        self._world = world = obstacles.scenario.world
        floors = range(len(world.floors))
        self._outlines = [world.outlines[world.outlines[:, _FLOOR_COLUMN] == floor] for floor in floors]
        self._holes = [world.holes[world.holes[:, _FLOOR_COLUMN] == floor] for floor in floors]
        self._nearby = _NearbyWalls(0j, -1.0, world.walls)  # The negative radius makes the first use select them.

    def shape(self, body: BodyState) -> Shape:
        """A body whose heading is not known may fill any part of its outer circle."""
        return self._entry.shape if body.knows_heading else self._outer_circle

    def fences(self, body: BodyState, z: float, limits: Limits) -> list[Barrier]:
        """The areas that the body must stay inside."""
        inside = functools.partial(_clearances_within, self.shape(body))
        fences = []
        if limits.geofence is not None:
            fences.append(Barrier("geofence", "its geofence", functools.partial(inside, limits.geofence)))
        fences.append(Barrier("geofence", "the world", functools.partial(inside, self._world.bounds)))
        floor = self._world.floor_at(z)
        if len(self._outlines[floor]) or len(self._holes[floor]):
            on_the_floor = functools.partial(self._on_the_floor, floor)
            fences.append(Barrier("geofence", "its floor", on_the_floor, has_a_distance=False))
        return fences

    def walls_and_doors(self, body: BodyState, z: float, travel: float) -> Iterator[Barrier]:
        """These include every wall and door leaf that the body can touch within `travel` metres."""
        walls = self._walls_near(body, self._entry.radius + travel)
        for name, segments in (("a wall", walls), ("a door", self._obstacles.door_leaves)):
            in_the_way = segments[at_height(segments, z, self._entry.height)]
            if len(in_the_way):
                yield Barrier("obstacle", name, functools.partial(_clearances_to, self.shape(body), in_the_way, 0.0))

    def lift_doorways(self, body: BodyState, z: float, travel: float) -> Iterator[tuple[Barrier, bool]]:
        """The doorway of each lift within `travel` metres that is not known to be open at this height.

        Each comes with whether its lift is silent. The landing door's own messages may be out of date.
        """
        cars = self._obstacles.cars
        floor = self._world.floor_at(z)
        for name, car in cars.by_name.items():
            shaft = car.shaft
            if not car.is_open_at(floor, cars.t) and car.holds(body.position, self._entry.radius + travel):
                clearances = functools.partial(_clearances_to, self.shape(body), shaft.doorway, 0.0)
                yield Barrier("obstacle", f"'{name}'", clearances), car.is_silent(cars.t)

    def real_bodies(self, body: BodyState, z: float, until: float) -> Iterator[Barrier]:
        """Each other real body blocks the path that it will cover, at its present velocity, up to the time `until`."""
        entry = self._entry
        for others in self._obstacles.bodies.values():
            if others.entry is entry:
                continue
            seconds = min(max(until - others.t, 0.0), _MAX_PREDICTION)
            for agent, (x, y, other_z, vx, vy, heading, _) in others.positions.items():
                if -others.entry.height < other_z - z < entry.height:
                    shape = others.entry.shape
                    swept = _swept(shape, np.array([x, y, heading]), vx * seconds + _MIN_SEGMENT, vy * seconds)
                    clearances = functools.partial(_clearances_to, self.shape(body), swept, shape.rounding)
                    yield Barrier("obstacle", f"'{self._obstacles.scenario.names[agent]}'", clearances)

    def _on_the_floor(self, floor: int, path: Path) -> Floats:
        """Only the body's centre counts, since a floor also has edges where two of its parts meet."""
        points = path.poses[:, :2]
        is_on = ~enclosed(points, self._holes[floor])
        if len(self._outlines[floor]):
            is_on &= enclosed(points, self._outlines[floor])
        for shaft in self._world.shafts:
            is_on |= shaft.holds(points, _SILL)
        return np.where(is_on, _FAR, -_FAR)

    def _walls_near(self, body: BodyState, distance: float) -> Floats:
        if abs(body.position - self._nearby.centre) + distance > self._nearby.radius:
            radius = distance + _CACHE_MARGIN
            walls = self._world.walls
            distances = np.linalg.norm(offsets_to(np.array([body.x, body.y]), walls), axis=1)
            self._nearby = _NearbyWalls(body.position, radius, walls[distances <= radius])
        return self._nearby.walls


def _clearances_within(shape: Shape, area: Rectangle, path: Path) -> Floats:
    (left, bottom), (right, top) = area
    x, y = shape.corners_at(path.poses).T if shape.footprint else (path.points.real, path.points.imag)
    to_edge: Floats = np.minimum(np.minimum(x - left, right - x), np.minimum(y - bottom, top - y))
    return to_edge.min(axis=0) if shape.footprint else to_edge - shape.radius


def _clearances_to(shape: Shape, segments: Floats, rounding: float, path: Path) -> Floats:
    clearances: Floats = shape.clearances(path.poses, segments).min(axis=1)
    return clearances - rounding


def _swept(shape: Shape, pose: Floats, dx: float, dy: float) -> Floats:
    """[k, 4]: segments that bound the area which a body covers as it moves by (dx, dy), apart from its rounding."""
    edges = shape.edges_at(pose)
    tracks = np.hstack([edges[:, :2], edges[:, :2] + (dx, dy)])
    return np.vstack([edges, tracks, edges + np.array([dx, dy, dx, dy])]) if shape.footprint else tracks
