"""The buildings of Open-RMF's traffic editor. Points are complex numbers here, so that a transform is a * p + b."""

import cmath
import itertools
import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from hil.core import scenario
from hil.core.errors import Mistake, suggest
from hil.core.scenario import WALL_HEIGHT, Floor, World
from hil.core.settings import Coordinate, Name, Number, Positive
from hil.run.files.document import Document

_APRON = 1.0  # metres between the building and the bounds

Transform = Callable[[float, float], complex]
Index = Annotated[int, Field(ge=0)]


def _first_four(value: object) -> object:
    return value[:4] if isinstance(value, list) else value


class _Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)


class _DoorKeys(_Section):
    name: tuple[int, str | None] = (1, None)


class _MeasurementKeys(_Section):
    distance: tuple[int, Positive]


class _Polygon(_Section):
    vertices: list[Index]


class _Level(_Section):
    elevation: Coordinate = 0.0
    vertices: list[Annotated[tuple[Coordinate, Coordinate, Any, str | None], BeforeValidator(_first_four)]] = []
    walls: list[tuple[Index, Index, Any]] = []
    doors: list[tuple[Index, Index, _DoorKeys]] = []
    measurements: list[tuple[Index, Index, _MeasurementKeys]] = []
    fiducials: list[tuple[Coordinate, Coordinate, str]] = []
    floors: list[_Polygon] = []


class _LiftDoor(_Section):
    x: Coordinate
    y: Coordinate
    width: Positive


class _Lift(_Section):
    x: Coordinate
    y: Coordinate
    yaw: Number = 0.0
    width: Positive
    depth: Positive
    doors: dict[str, _LiftDoor]
    level_doors: dict[str, list[str]]
    reference_floor_name: str | None = None
    initial_floor_name: str | None = None


class _Building(_Section):
    coordinate_system: Literal["reference_image", "cartesian_meters"] = "reference_image"
    reference_level_name: str | None = None
    levels: Annotated[dict[Name, _Level], Field(min_length=1, max_length=200)]
    lifts: dict[Name, _Lift] | None = None


def read_building(document: Document) -> tuple[World, list[dict[str, Any]]]:
    """The world, and the entries for its doors and lifts."""
    building = document.parse(_Building, document.data)
    with document.at():
        for name, level in building.levels.items():
            _check_indices(name, level)
        transforms = _transforms(building)
        lifts = [_lift_entry(name, lift, transforms) for name, lift in (building.lifts or {}).items()]
    floors = sorted((Floor(name, level.elevation) for name, level in building.levels.items()), key=lambda f: f.z)
    walls, outlines, doors, extent = [], [], [], []
    places: dict[str, tuple[float, float, float]] = {}
    door_names: set[str] = set()
    for number, floor in enumerate(floors):
        level = building.levels[floor.name]
        points = [_xy(transforms[floor.name](x, y)) for x, y, *_ in level.vertices]
        extent += points
        walls += [
            [*points[a], *points[b], floor.z, floor.z + WALL_HEIGHT]
            for a, b, _ in level.walls
            if points[a] != points[b]
        ]
        for polygon in level.floors:
            outlines += [[*a, *b, number] for a, b in _counter_clockwise([points[i] for i in polygon.vertices])]
        for point, (*_, name_of_place) in zip(points, level.vertices, strict=True):
            if name_of_place:
                places.setdefault(name_of_place, (*point, floor.z))
        doorways = [
            {"id": _unused(keys.name[1] or "door", door_names), "between": (points[a], points[b])}
            for a, b, keys in level.doors
        ]
        if doorways:
            doors.append({"id": f"{floor.name}-doors", "floor": floor.name, "doorways": doorways})
    if not extent:
        raise document.error("the building has no vertices.", "levels")
    extent += [np.add(lift["at"], side * math.hypot(*lift["size"]) / 2) for lift in lifts for side in (-1, 1)]
    (left, bottom), (right, top) = (
        (np.min(extent, axis=0) - _APRON).tolist(),
        (np.max(extent, axis=0) + _APRON).tolist(),
    )
    world = World(
        ((left, bottom), (right, top)),
        np.array(walls).reshape(-1, 6),
        floors=tuple(floors),
        places=places,
        outlines=np.array(outlines).reshape(-1, 5),
    )
    return world, [*doors, *lifts]


def _check_indices(name: str, level: _Level) -> None:
    lines = {"walls": level.walls, "doors": level.doors, "measurements": level.measurements}
    uses = {key: [[line[0], line[1]] for line in some] for key, some in lines.items()}
    for key, items in (uses | {"floors": [polygon.vertices for polygon in level.floors]}).items():
        for index, vertices in enumerate(items):
            if (last := max(vertices, default=-1)) >= len(level.vertices):
                problem = f"there is no vertex {last}: the level has {len(level.vertices)}."
                raise Mistake(problem, "levels", name, key, index)
            if key in ("doors", "measurements") and len({level.vertices[vertex][:2] for vertex in vertices}) < 2:
                raise Mistake("its two ends are the same point.", "levels", name, key, index)


def _transforms(building: _Building) -> dict[str, Transform]:
    """From each level's drawing to metres. Its measurements scale it, and its fiducials lay it over the reference."""
    if building.coordinate_system == "cartesian_meters":
        return dict.fromkeys(building.levels, complex)
    reference_name = building.reference_level_name or next(iter(building.levels))
    if (reference := building.levels.get(reference_name)) is None:
        hint = suggest(reference_name, building.levels)
        raise Mistake(f"there is no level '{reference_name}'. {hint}", "reference_level_name")
    if (reference_scale := _scale(reference)) is None:
        raise Mistake("nothing gives the drawing's scale. Add a measurement.", "levels", reference_name)
    anchors = {name: reference_scale * complex(x, -y) for x, y, name in reference.fiducials}

    def fit(level: _Level) -> Transform:
        a, b = complex(_scale(level) or reference_scale), 0j
        pairs = [(complex(x, -y), anchors[name]) for x, y, name in level.fiducials if name in anchors]
        if level is not reference and len({drawn for drawn, _ in pairs}) > 1:
            drawn, true = np.array(pairs).T
            spread = drawn - drawn.mean()
            best = complex(np.vdot(spread, true - true.mean()) / np.vdot(spread, spread))
            a = cmath.rect(_scale(level) or abs(best), cmath.phase(best))
            b = complex(true.mean() - a * drawn.mean())
        return lambda x, y: a * complex(x, -y) + b

    return {name: fit(level) for name, level in sorted(building.levels.items(), key=lambda i: i[1] is not reference)}


def _scale(level: _Level) -> float | None:
    """Metres per pixel."""
    pixels = [vertex[:2] for vertex in level.vertices]
    scales = [keys.distance[1] / math.dist(pixels[a], pixels[b]) for a, b, keys in level.measurements]
    return sum(scales) / len(scales) if scales else None


def _lift_entry(name: str, lift: _Lift, transforms: dict[str, Transform]) -> dict[str, Any]:
    served = [floor for floor, doors in lift.level_doors.items() if doors]
    drawn_on = lift.reference_floor_name or next(iter(transforms))
    for floor in (drawn_on, *served):
        if floor not in transforms:
            raise Mistake(f"there is no level '{floor}'. {suggest(floor, transforms)}", "lifts", name)
    if len(lift.doors) != 1:
        raise Mistake(f"a lift must have one door, and this has {len(lift.doors)}.", "lifts", name, "doors")
    [door] = lift.doors.values()
    if abs(door.y) / lift.depth >= abs(door.x) / lift.width:
        facing, size = math.copysign(math.pi / 2, door.y), (lift.width, lift.depth)
    else:
        facing, size = 0.0 if door.x > 0 else math.pi, (lift.depth, lift.width)
    return {
        "id": name,
        "kind": "lift",
        "at": _xy(transforms[drawn_on](lift.x, lift.y)),
        "heading": lift.yaw + facing,
        "size": size,
        "door_width": door.width,
        "floors": served,
        "floor": lift.initial_floor_name if lift.initial_floor_name in served else None,
    }


def _counter_clockwise(corners: list[scenario.Point]) -> list[tuple[scenario.Point, scenario.Point]]:
    sides = list(itertools.pairwise(corners + corners[:1]))
    return sides if sum(ax * by - ay * bx for (ax, ay), (bx, by) in sides) > 0 else [(b, a) for a, b in sides]


def _unused(name: str, taken: set[str]) -> str:
    """The editor lets two doors share a name. The second becomes NAME-2."""
    candidates = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    taken.add(name := next(candidate for candidate in candidates if candidate not in taken))
    return name


def _xy(point: complex) -> scenario.Point:
    return point.real, point.imag
