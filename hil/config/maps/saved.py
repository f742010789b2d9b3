"""hil's own map file: what a reader made of a map, as JSON. It keeps every number exactly, and can name no code."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from hil.config.maps import MOST_FLOORS, Map, door_entries
from hil.config.validation_errors import explain
from hil.core.errors import InputError
from hil.core.settings import Coordinate, Name, Point, Positive, Rectangle, Settings
from hil.core.world import Floor, World

FORMAT = "a saved map"
MARK = b'"hil_map"'

_Wall = tuple[Coordinate, Coordinate, Coordinate, Coordinate, Coordinate, Coordinate]
_Edge = tuple[Coordinate, Coordinate, Coordinate, Coordinate, float]


class _Floor(Settings):
    name: Name
    z: Coordinate


class _Door(Settings):
    id: Name
    floor: Name
    between: tuple[Point, Point]


class _Lift(Settings):
    id: Name
    kind: Literal["lift"]
    at: Point
    heading: float
    size: tuple[Positive, Positive]
    door_width: Positive
    floors: list[Name]
    floor: Name | None = None


class _File(Settings):
    hil_map: Literal[1]
    description: str
    notes: list[str]
    bounds: Rectangle
    floors: Annotated[list[_Floor], Field(min_length=1, max_length=MOST_FLOORS)]
    places: dict[str, tuple[Coordinate, Coordinate, Coordinate]]
    doors: list[_Door]
    lifts: list[_Lift]
    walls: list[_Wall]
    outlines: list[_Edge]
    holes: list[_Edge]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        named = {*(door.floor for door in self.doors), *(floor for lift in self.lifts for floor in lift.floors)}
        if unknown := named - {floor.name for floor in self.floors}:
            raise ValueError(f"a door or a lift is on '{min(unknown)}', which is not among the `floors`.")
        if any(wall[:2] == wall[2:4] for wall in self.walls):
            raise ValueError("the two ends of a wall are the same point.")
        return self


def as_text(source: Map) -> str:
    """Each item has a line, so that two versions of a building can be compared."""
    world = source.world
    data = {
        "hil_map": 1,
        "description": source.description,
        "notes": source.notes,
        "bounds": world.bounds,
        "floors": [{"name": floor.name, "z": floor.z} for floor in world.floors],
        "places": world.places,
        "doors": source.doors,
        "lifts": source.lifts,
        "walls": world.walls.tolist(),
        "outlines": world.outlines.tolist(),
        "holes": world.holes.tolist(),
    }
    return "{\n" + ",\n".join(f'"{key}": {_as_lines(value)}' for key, value in data.items()) + "\n}\n"


def _as_lines(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"\n  {_as_line(key)}: {_as_line(each)}" for key, each in value.items()) + "\n}"
    if isinstance(value, list):
        return "[" + ",".join(f"\n  {_as_line(each)}" for each in value) + "\n]"
    return _as_line(value)


def _as_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def read(path: Path) -> Map:
    try:
        data = json.loads(path.read_bytes())
        file = _File.model_validate(data)
    except ValidationError as error:
        first = explain(error, _File, data)[0]
        where = ".".join(map(str, first.path))
        raise InputError(f"{where}: {first}" if where else str(first)) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"this saved map is damaged: {error}. Save it again with `hil map`.") from None
    world = World(
        file.bounds,
        np.array(file.walls).reshape(-1, 6),
        floors=tuple(Floor(floor.name, floor.z) for floor in file.floors),
        places=file.places,
        outlines=np.array(file.outlines).reshape(-1, 5),
        holes=np.array(file.holes).reshape(-1, 5),
    )
    doors = door_entries([door.model_dump() for door in file.doors])
    lifts = [lift.model_dump(exclude_unset=True) for lift in file.lifts]
    return Map(world, [*doors, *lifts], file.notes, file.description)
