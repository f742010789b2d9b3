"""The parts of an Open-RMF .building.yaml that are read."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from hil.core.errors import SettingError
from hil.core.settings import Coordinate, Name, Number, Positive

Index = Annotated[int, Field(ge=0)]


def _first_four(value: object) -> object:
    return value[:4] if isinstance(value, list) else value


class _Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)


class _DoorKeys(_Section):
    name: tuple[int, str | None] = (1, None)


class _MeasurementKeys(_Section):
    distance: tuple[int, Positive]


class Polygon(_Section):
    vertices: list[Index]


class Level(_Section):
    elevation: Coordinate = 0.0
    vertices: list[Annotated[tuple[Coordinate, Coordinate, Any, str | None], BeforeValidator(_first_four)]] = []
    walls: list[tuple[Index, Index, Any]] = []
    doors: list[tuple[Index, Index, _DoorKeys]] = []
    measurements: list[tuple[Index, Index, _MeasurementKeys]] = []
    fiducials: list[tuple[Coordinate, Coordinate, str | None]] = []
    floors: list[Polygon] = []
    holes: list[Polygon] = []


class LiftDoor(_Section):
    x: Coordinate
    y: Coordinate
    width: Positive


class Lift(_Section):
    x: Coordinate
    y: Coordinate
    yaw: Number = 0.0
    width: Positive
    depth: Positive
    doors: dict[str, LiftDoor] | None = None
    level_doors: dict[str, list[str] | None] | None = None
    reference_floor_name: str | None = None
    initial_floor_name: str | None = None

    @property
    def stops(self) -> dict[str, list[str]]:
        """The levels that the lift serves, each with the doors that open there."""
        return {level: doors for level, doors in (self.level_doors or {}).items() if doors}


class Building(_Section):
    coordinate_system: Literal["reference_image", "cartesian_meters"] = "reference_image"
    reference_level_name: str | None = None
    levels: Annotated[dict[Name, Level], Field(min_length=1, max_length=200)]
    lifts: dict[Name, Lift] | None = None

    @property
    def reference_name(self) -> str:
        return self.reference_level_name or next(iter(self.levels))


def check_indices(name: str, level: Level) -> None:
    lines = {"walls": level.walls, "doors": level.doors, "measurements": level.measurements}
    polygons = {"floors": level.floors, "holes": level.holes}
    uses = {key: [[line[0], line[1]] for line in some] for key, some in lines.items()}
    uses |= {key: [polygon.vertices for polygon in some] for key, some in polygons.items()}
    for key, items in uses.items():
        for index, vertices in enumerate(items):
            last = max(vertices, default=-1)
            if last >= len(level.vertices):
                problem = f"there is no vertex {last}: the level has {len(level.vertices)}."
                raise SettingError(problem, "levels", name, key, index)
            if key in ("doors", "measurements") and len({level.vertices[vertex][:2] for vertex in vertices}) < 2:
                raise SettingError("its two ends are the same point.", "levels", name, key, index)
