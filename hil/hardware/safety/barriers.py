"""What limits the motion of one body: its fences, the walls, the door leaves and the other real bodies. Free of I/O.

A point in the plane is a complex number.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hil.core.arrays import Floats
from hil.core.findings import ProblemKind
from hil.core.geometry.segments import at_height, enclosed, offsets_to
from hil.core.messages import Z
from hil.core.scenario import Entry, Rectangle
from hil.hardware.driver import Limits
from hil.hardware.localization.localizer import BodyState
from hil.hardware.safety.obstacles import Obstacles

Points = np.ndarray[Any, np.dtype[np.complex128]]

_FLOOR_COLUMN = 4  # of the edges in `World.outlines` and `World.holes`
_CACHE_MARGIN = 1.0  # metres that the body may move before the walls near it are selected again
_FAR = 1e6  # metres; the clearance where only its sign is known
_MIN_SEGMENT = 1e-9  # metres, so that the predicted path of a body at rest is still a segment
_MAX_PREDICTION = 1.5  # seconds


@dataclass(frozen=True)
class Barrier:
    kind: ProblemKind
    name: str
    clearances: Callable[[Points], Floats]
    """For each position of the body's centre, the metres left to the barrier. An overlap is negative."""


class _NearbyWalls(NamedTuple):
    """The walls within `radius` of `centre`."""

    centre: complex
    radius: float
    walls: Floats


class Barriers:
    def __init__(self, entry: Entry, obstacles: Obstacles) -> None:
        self._entry = entry
        self._obstacles = obstacles
        self._world = world = obstacles.scenario.world
        floor = world.floor_at(entry.starts[0, Z])
        self._outline = world.outlines[world.outlines[:, _FLOOR_COLUMN] == floor]
        self._holes = world.holes[world.holes[:, _FLOOR_COLUMN] == floor]
        self._nearby = _NearbyWalls(0j, -1.0, world.walls)  # The negative radius makes the first use select them.

    def fences(self, limits: Limits) -> list[Barrier]:
        """The areas that the body must stay inside."""
        fences = []
        if limits.geofence is not None:
            fences.append(Barrier("geofence", "its geofence", functools.partial(self._inside, limits.geofence)))
        fences.append(Barrier("geofence", "the world", functools.partial(self._inside, self._world.bounds)))
        if len(self._outline) or len(self._holes):
            fences.append(Barrier("geofence", "its floor", self._on_the_floor))
        return fences

    def walls_and_doors(self, body: BodyState, z: float, travel: float) -> Iterator[Barrier]:
        """These include every wall and door leaf that the body can touch within `travel` metres."""
        walls = self._walls_near(body, self._entry.radius + travel)
        for name, segments in (("a wall", walls), ("a door", self._obstacles.door_leaves)):
            in_the_way = segments[at_height(segments, z, self._entry.height)]
            if len(in_the_way):
                yield Barrier("obstacle", name, functools.partial(_clearances_to, in_the_way, self._entry.radius))

    def real_bodies(self, z: float, until: float) -> Iterator[Barrier]:
        """Each other real body blocks the path that it will cover, at its present velocity, up to the time `until`."""
        entry = self._entry
        for others in self._obstacles.bodies.values():
            if others.entry is entry:
                continue
            seconds = min(max(until - others.t, 0.0), _MAX_PREDICTION)
            for agent, (x, y, other_z, vx, vy) in others.positions.items():
                if -others.entry.height < other_z - z < entry.height:
                    path = np.array([[x, y, x + vx * seconds + _MIN_SEGMENT, y + vy * seconds]])
                    clearances = functools.partial(_clearances_to, path, entry.radius + others.entry.radius)
                    yield Barrier("obstacle", f"'{self._obstacles.scenario.names[agent]}'", clearances)

    def _inside(self, area: Rectangle, at: Points) -> Floats:
        (left, bottom), (right, top) = area
        to_edge: Floats = np.minimum.reduce([at.real - left, right - at.real, at.imag - bottom, top - at.imag])
        return to_edge - self._entry.radius

    def _on_the_floor(self, at: Points) -> Floats:
        """Only the body's centre counts, since a floor also has edges where two of its parts meet."""
        points = _as_rows(at)
        is_on = ~enclosed(points, self._holes)
        if len(self._outline):
            is_on &= enclosed(points, self._outline)
        return np.where(is_on, _FAR, -_FAR)

    def _walls_near(self, body: BodyState, distance: float) -> Floats:
        if abs(body.position - self._nearby.centre) + distance > self._nearby.radius:
            radius = distance + _CACHE_MARGIN
            walls = self._world.walls
            distances = np.linalg.norm(offsets_to(np.array([body.x, body.y]), walls), axis=1)
            self._nearby = _NearbyWalls(body.position, radius, walls[distances <= radius])
        return self._nearby.walls


def _clearances_to(segments: Floats, radius: float, at: Points) -> Floats:
    distances: Floats = np.linalg.norm(offsets_to(_as_rows(at), segments), axis=2).min(axis=1)
    return distances - radius


def _as_rows(at: Points) -> Floats:
    return np.column_stack([at.real, at.imag])
