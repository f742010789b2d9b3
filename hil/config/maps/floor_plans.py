"""Makes a map of floor plans, which is what the readers of IFC and DXF find. Lengths are metres."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hil.config.maps import EDGE_HEIGHT, MARGIN, Map, door_entries, with_columns
from hil.config.maps.doorways import Door
from hil.config.maps.names import distinct
from hil.config.maps.rmf_lifts import footprint
from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.core.wording import quoted
from hil.core.world import WALL_HEIGHT, Floor, Point, World

MOST_SEGMENTS = 200_000
LARGEST_BUILDING = 2000.0  # metres along x or y

_FARTHEST = 100_000.0  # metres from the origin; beyond, a browser's single precision is too coarse to draw a door
_GRID = 0.001  # metres to which all is rounded
_DETAIL = 0.005  # metres by which an outline may be moved to save a corner
_AMPLE_ROOM = 0.75  # metres round a place
_LEAST_ROOM = 0.1


@dataclass(frozen=True)
class Room:
    names: tuple[str, ...]
    area: BaseGeometry
    middle: shapely.Point
    """Where its place is, if there is enough room at that point."""


@dataclass
class FloorPlan:
    floor: Floor
    obstacles: BaseGeometry
    """Areas or lines, with gaps at the doors."""
    doors: list[Door]
    rooms: list[Room] = field(default_factory=list)
    ground: BaseGeometry | None = None
    """Where there is a floor to stand on. None is everywhere."""
    holes: BaseGeometry = field(default_factory=shapely.Polygon)
    """Where there is none, although `ground` says so."""


def origin_for(points: Floats, notes: list[str]) -> Floats:
    """The point of the file that becomes x = y = 0. `points` [n, 2] are on the building."""
    corner = points.min(axis=0)
    if np.abs(corner).max() <= _FARTHEST:
        return np.zeros(2)
    origin: Floats = np.floor(corner / 10) * 10
    notes.append(f"the building is far from the origin, so the file's [{origin[0]:.0f}, {origin[1]:.0f}] m is [0, 0]")
    return origin


def refuse_if_too_large(points: Floats, remedy: str) -> None:
    size = np.ptp(points, axis=0)
    if not size.max() <= LARGEST_BUILDING:
        extent = f"{size[0]:,.0f} by {size[1]:,.0f} m"
        raise InputError(f"the walls span {extent}, which is over the limit of {LARGEST_BUILDING:,.0f} m. {remedy}")


def rectangle_round(area: BaseGeometry) -> tuple[Floats, Floats]:
    """The middle of the smallest rectangle round an area, and two of its sides [2, 2], the longer first."""
    corners = shapely.get_coordinates(shapely.oriented_envelope(shapely.buffer(area, 1e-5, join_style="mitre")))
    sides = sorted(np.diff(corners[:3], axis=0), key=lambda side: -np.hypot(*side))
    return corners[:4].mean(axis=0), np.array(sides)


def clipped(areas: BaseGeometry, window: BaseGeometry) -> BaseGeometry:
    """The part of a whole floor's areas in the box round `window`. An intersection would take far longer."""
    left, bottom, right, top = window.bounds
    part = shapely.clip_by_rect(areas, left - _GRID, bottom - _GRID, right + _GRID, top + _GRID)
    return shapely.make_valid(part, method="structure", keep_collapsed=False)


def assemble(
    path: Path, description: str, plans: list[FloorPlan], lifts: list[dict[str, Any]], notes: list[str]
) -> Map:
    """`plans` are from the lowest up, and `lifts` are entries of a scenario."""
    cars = [shapely.Polygon(footprint(lift)) for lift in lifts]
    lines = [door.line for plan in plans for door in plan.doors]
    areas = [each for plan in plans for each in (plan.obstacles, plan.ground, *(room.middle for room in plan.rooms))]
    extent = shapely.total_bounds([*areas, *lines, *cars]) + np.array([-1, -1, 1, 1]) * MARGIN
    left, bottom, right, top = extent.round(3).tolist()
    everywhere = shapely.box(left, bottom, right, top)
    walls = []
    outlines = []
    places: list[tuple[str, tuple[float, float, float]]] = []
    for number, plan in enumerate(plans):
        z = plan.floor.z
        obstacles = _tidy(plan.obstacles)
        own_cars = [car for car, lift in zip(cars, lifts, strict=True) if plan.floor.name in lift["floors"]]
        ground = shapely.difference(everywhere if plan.ground is None else plan.ground, plan.holes)
        free = _tidy(shapely.union_all([ground, *own_cars]))
        walls.append(with_columns(_segments(obstacles), z, z + WALL_HEIGHT))
        walls.append(with_columns(_edges(free, [obstacles, everywhere.boundary, *own_cars]), z, z + EDGE_HEIGHT))
        if shapely.area(obstacles):
            free = shapely.difference(free, obstacles, grid_size=_GRID)
            outlines.append(with_columns(_segments(shapely.orient_polygons(free)), number))
        places += _places(plan, shapely.difference(free, shapely.union_all(cars)), notes)
    if (count := sum(map(len, walls))) > MOST_SEGMENTS:
        raise InputError(f"it has {count:,} wall segments, which is over the limit of {MOST_SEGMENTS:,}.")
    place_names = distinct((name for name, _ in places), reserved=["random"])
    world = World(
        ((left, bottom), (right, top)),
        np.vstack(walls),
        floors=tuple(plan.floor for plan in plans),
        places={name: point for name, (_, point) in zip(place_names, places, strict=True)},
        outlines=np.vstack([np.empty((0, 5)), *outlines]),
    )
    fixtures = [*door_entries(_doors(plans, [lift["id"] for lift in lifts])), *lifts]
    return Map(world, fixtures, [f"{path.name}: {note}" for note in notes], description)


def _tidy(geometry: BaseGeometry) -> BaseGeometry:
    """Rounded, with few corners, and in an order that does not depend on the order of the file."""
    rounded = shapely.normalize(shapely.set_precision(geometry, _GRID))
    return shapely.simplify(rounded, _DETAIL)


def _segments(geometry: BaseGeometry) -> Floats:
    """[k, 4]: the sides of its areas, and its lines."""
    parts = shapely.get_parts(geometry)
    lines = [*shapely.get_rings(parts), *parts[shapely.get_dimensions(parts) == 1]]
    points, owners = shapely.get_coordinates(np.array(lines, object), return_index=True)
    segments = np.hstack([points[:-1], points[1:]])[owners[:-1] == owners[1:]].round(3) + 0.0  # No -0.0 is left.
    return np.compress((segments[:, :2] != segments[:, 2:]).any(axis=1), segments, axis=0)


def _edges(ground: BaseGeometry, barriers: list[BaseGeometry]) -> Floats:
    """[k, 4]: where the ground ends without a barrier. A second one would push pedestrians away twice as hard."""
    parts = shapely.get_parts(barriers)
    near = parts[shapely.STRtree(parts).query(ground.boundary, "dwithin", 2 * _DETAIL)]
    return _segments(ground.boundary - shapely.union_all(shapely.buffer(near, 2 * _DETAIL)))


def _doors(plans: list[FloorPlan], lift_names: list[str]) -> list[dict[str, Any]]:
    doors = [(plan.floor.name, door) for plan in plans for door in plan.doors]
    reserved = [*lift_names, *(f"{plan.floor.name}-doors" for plan in plans)]
    names = distinct((door.name for _, door in doors), reserved)
    return [
        {"id": name, "floor": floor, "between": tuple(map(tuple, door.ends.round(3).tolist()))}
        for name, (floor, door) in zip(names, doors, strict=True)
    ]


def _places(plan: FloorPlan, free: BaseGeometry, notes: list[str]) -> list[tuple[str, tuple[float, float, float]]]:
    places = []
    full = []
    for room in plan.rooms:
        point = _point_in(room.area & clipped(free, room.area), room.middle) if room.area else None
        if point is None:
            full.append(room.names[0])
        else:
            places += [(name, (*point, plan.floor.z)) for name in room.names]
    if full:
        notes.append(f"on '{plan.floor.name}' there is no free floor, and so no place, for {quoted(full)}")
    return places


def _point_in(area: BaseGeometry, middle: shapely.Point) -> Point | None:
    """The middle of an L-shaped room may lie outside it. The point that is farthest from its walls never does."""
    parts = [part for part in shapely.get_parts(area) if part.area]
    if not parts:
        return None
    largest = max(parts, key=lambda part: part.area)
    radius = shapely.maximum_inscribed_circle(largest, 0.01)
    if radius.length < _LEAST_ROOM:
        return None
    has_room = largest.contains(middle) and largest.boundary.distance(middle) >= min(_AMPLE_ROOM, 0.9 * radius.length)
    x, y = (middle if has_room else radius).coords[0]
    return round(x, 2), round(y, 2)
