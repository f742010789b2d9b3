"""Reads the buildings of Open-RMF's traffic editor."""

import math
from typing import Any

import numpy as np

from hil.config.document import Document
from hil.config.maps import EDGE_HEIGHT, MARGIN, Map, door_entries, with_columns
from hil.config.maps.floor_edges import floor_edges, sides_of
from hil.config.maps.names import distinct, distinct_in_turn
from hil.config.maps.rmf_alignment import align_levels
from hil.config.maps.rmf_file import Building, Level, Polygon, check_indices
from hil.config.maps.rmf_lifts import footprint, lift_entries
from hil.core.arrays import Floats
from hil.core.world import WALL_HEIGHT, Floor, Point, Rectangle, World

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
        walls.append(with_columns(wall_lines, floor.z, floor.z + WALL_HEIGHT))
        walls.append(with_columns(edges, floor.z, floor.z + EDGE_HEIGHT))
        outlines.append(with_columns(floor_sides, number))
        holes.append(with_columns(hole_sides, number))
    world = World(
        _bounds(vertices, lifts),
        np.vstack(walls),
        floors=tuple(floors),
        places=_places(building, floors, vertices, notes),
        outlines=np.vstack(outlines),
        holes=np.vstack(holes),
    )
    fixtures = [*door_entries(_doors(building, floors, vertices)), *lifts]
    return Map(world, fixtures, [f"{document.path.name}: {note}" for note in notes], "an Open-RMF building")


def _bounds(vertices: Vertices, lifts: list[dict[str, Any]]) -> Rectangle:
    extent = [point for points in vertices.values() for point in points]
    extent += [np.add(lift["at"], side * math.hypot(*lift["size"]) / 2) for lift in lifts for side in (-1, 1)]
    left, bottom = (np.min(extent, axis=0) - MARGIN).tolist()
    right, top = (np.max(extent, axis=0) + MARGIN).tolist()
    return (left, bottom), (right, top)


def _sides(polygons: list[Polygon], points: list[Point]) -> Floats:
    return sides_of([[points[index] for index in polygon.vertices] for polygon in polygons])


def _wall_lines(level: Level, points: list[Point]) -> Floats:
    return np.array([[*points[a], *points[b]] for a, b, _ in level.walls if points[a] != points[b]]).reshape(-1, 4)


def _places(
    building: Building, floors: list[Floor], vertices: Vertices, notes: list[str]
) -> dict[str, tuple[float, float, float]]:
    named = []
    for floor in floors:
        for point, (*_, name) in zip(vertices[floor.name], building.levels[floor.name].vertices, strict=True):
            if name:
                named.append((name, point, floor))
    places = {}
    for unique, (name, point, floor) in zip(distinct(name for name, _, _ in named), named, strict=True):
        if unique != name:
            notes.append(f"several vertices are named '{name}', so one on '{floor.name}' is the place '{unique}'")
        places[unique] = (*point, floor.z)
    return places


def _doors(building: Building, floors: list[Floor], vertices: Vertices) -> list[dict[str, Any]]:
    """The editor lets two doors share a name. A door keeps its name unless an earlier one has been given it."""
    doors = [(floor.name, *door) for floor in floors for door in building.levels[floor.name].doors]
    names = distinct_in_turn(keys.name[1] or "door" for *_, keys in doors)
    return [
        {"id": name, "floor": floor, "between": (vertices[floor][a], vertices[floor][b])}
        for name, (floor, a, b, _) in zip(names, doors, strict=True)
    ]
