"""Reads the buildings of Open-RMF's traffic editor."""

import itertools
import math
from collections.abc import Container
from typing import Any

import numpy as np

from hil.config.document import Document
from hil.config.maps import Map
from hil.config.maps.floor_edges import floor_edges, sides_of
from hil.config.maps.rmf_alignment import align_levels
from hil.config.maps.rmf_file import Building, Level, Polygon, check_indices
from hil.config.maps.rmf_lifts import footprint, lift_entries
from hil.core.arrays import Floats
from hil.core.scenario import WALL_HEIGHT, Floor, Point, Rectangle, World

_MARGIN = 1.0  # metres between the building and the bounds
_EDGE_HEIGHT = 0.02  # metres; a wall this low stops every body on the floor, but does not block sensors or drones

Vertices = dict[str, list[Point]]  # in metres, by level


def read_building(document: Document) -> Map:
    building = document.parse(Building, document.data)
    notes: list[str] = []
    with document.at():
        for name, level in building.levels.items():
            check_indices(name, level)
        transforms = align_levels(building, notes)
        lifts = lift_entries(building, transforms, notes)
    vertices = {
        name: [transforms[name](x, y) for x, y, *_ in level.vertices] for name, level in building.levels.items()
    }
    if not any(vertices.values()):
        raise document.error("the building has no vertices.", "levels")
    floors = sorted((Floor(name, level.elevation) for name, level in building.levels.items()), key=lambda f: f.z)
    walls = []
    outlines = []
    holes = []
    for number, floor in enumerate(floors):
        level = building.levels[floor.name]
        points = vertices[floor.name]
        floor_sides = _sides(level.floors, points)
        hole_sides = _sides(level.holes, points)
        wall_lines = _wall_lines(level, points)
        cars = sides_of([footprint(lift) for lift in lifts if floor.name in lift["floors"]])
        edges = floor_edges(floor_sides, hole_sides, cars, wall_lines)
        walls.append(_with_columns(wall_lines, floor.z, floor.z + WALL_HEIGHT))
        walls.append(_with_columns(edges, floor.z, floor.z + _EDGE_HEIGHT))
        outlines.append(_with_columns(floor_sides, number))
        holes.append(_with_columns(hole_sides, number))
    world = World(
        _bounds(vertices, lifts),
        np.vstack(walls),
        floors=tuple(floors),
        places=_places(building, floors, vertices, notes),
        outlines=np.vstack(outlines),
        holes=np.vstack(holes),
    )
    fixtures = [*_door_entries(building, floors, vertices), *lifts]
    return Map(world, fixtures, [f"{document.path.name}: {note}" for note in notes])


def _bounds(vertices: Vertices, lifts: list[dict[str, Any]]) -> Rectangle:
    extent = [point for points in vertices.values() for point in points]
    extent += [np.add(lift["at"], side * math.hypot(*lift["size"]) / 2) for lift in lifts for side in (-1, 1)]
    left, bottom = (np.min(extent, axis=0) - _MARGIN).tolist()
    right, top = (np.max(extent, axis=0) + _MARGIN).tolist()
    return (left, bottom), (right, top)


def _sides(polygons: list[Polygon], points: list[Point]) -> Floats:
    return sides_of([[points[index] for index in polygon.vertices] for polygon in polygons])


def _wall_lines(level: Level, points: list[Point]) -> Floats:
    return np.array([[*points[a], *points[b]] for a, b, _ in level.walls if points[a] != points[b]]).reshape(-1, 4)


def _with_columns(lines: Floats, *values: float) -> Floats:
    return np.hstack([lines, np.tile(values, (len(lines), 1))])


def _places(
    building: Building, floors: list[Floor], vertices: Vertices, notes: list[str]
) -> dict[str, tuple[float, float, float]]:
    named = []
    for floor in floors:
        for point, (*_, name) in zip(vertices[floor.name], building.levels[floor.name].vertices, strict=True):
            if name:
                named.append((name, point, floor))
    taken = {name for name, _, _ in named}
    places: dict[str, tuple[float, float, float]] = {}
    for name, point, floor in named:
        unique = _unused(name, taken) if name in places else name
        if unique != name:
            notes.append(f"several vertices are named '{name}', so one on '{floor.name}' is the place '{unique}'")
        taken.add(unique)
        places[unique] = (*point, floor.z)
    return places


def _door_entries(building: Building, floors: list[Floor], vertices: Vertices) -> list[dict[str, Any]]:
    entries = []
    taken: set[str] = set()
    for floor in floors:
        points = vertices[floor.name]
        doorways = []
        for a, b, keys in building.levels[floor.name].doors:
            name = _unused(keys.name[1] or "door", taken)
            taken.add(name)
            doorways.append({"id": name, "between": (points[a], points[b])})
        if doorways:
            entries.append({"id": f"{floor.name}-doors", "floor": floor.name, "doorways": doorways})
    return entries


def _unused(name: str, taken: Container[str]) -> str:
    """The editor lets two doors or vertices share a name. The second becomes NAME-2."""
    candidates = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)
