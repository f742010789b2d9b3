"""The `world` section of a scenario: a building that is drawn there, or read from a map."""

import dataclasses
import itertools
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, TypeAdapter, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from hil.config.maps import MOST_FLOORS, Map
from hil.config.maps.options import Layers, MapOptions
from hil.config.maps.reading import read_map
from hil.core.errors import InputError, SettingError
from hil.core.settings import Coordinate, LocalFile, Name, NonNegative, Point, Positive, Rectangle, Settings
from hil.core.world import EVERYWHERE_ELSE, GROUND, WALL_HEIGHT, Floor, World, Zone

_WIDEST = 100_000.0  # metres. A roadmap must tell millimetres apart all over the world, from squares of coordinates.

_ENDS = TypeAdapter[tuple[Point, Point]](tuple[Point, Point], config={"allow_inf_nan": False})


class WallSection(Settings):
    between: tuple[Point, Point]
    height: Positive = WALL_HEIGHT
    z: NonNegative = 0.0

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if self.between[0] == self.between[1]:
            raise ValueError("the two ends of this wall are the same point.")
        return self

    def on(self, floor: Floor) -> list[float]:
        return [*self.between[0], *self.between[1], floor.z + self.z, floor.z + self.z + self.height]


def _accept_two_points(value: object, validate: ValidatorFunctionWrapHandler) -> Any:
    return validate(value if isinstance(value, dict) else {"between": _ENDS.validate_python(value)})


Walls = tuple[Annotated[WallSection, WrapValidator(_accept_two_points)], ...]


class FloorSection(Settings):
    z: Coordinate
    walls: Walls = ()
    places: dict[Name, Point] = Field(default_factory=dict)


class WorldSection(MapOptions):
    bounds: Rectangle | None = None
    map: LocalFile | None = None
    floors: dict[Name, FloorSection] = Field(default_factory=dict, max_length=MOST_FLOORS)
    walls: Walls = ()
    places: dict[Name, Point] = Field(default_factory=dict)
    zones: dict[Name, Rectangle] = Field(default_factory=dict, max_length=1000)

    @model_validator(mode="after")
    def _is_drawn_or_read(self) -> Self:
        if (self.bounds is None) == (self.map is None):
            raise ValueError("give either `bounds: [[x1, y1], [x2, y2]]` or `map: FILE`.")
        if self.bounds and (self.unit or self.layers != Layers()):
            raise ValueError("`unit` and `layers` are for a DXF drawing, which `map` names.")
        if self.map and self.floors:
            raise ValueError("a map defines its own floors. Leave out `floors`.")
        return self


def build_world(section: WorldSection) -> Map:
    """The world that is drawn in the section or read from its map, with the section's walls, places and zones added."""
    try:
        base = Map(_draw(section)) if section.map is None else read_map(Path(section.map), section)
    except InputError as error:
        raise SettingError(str(error), "map") from None
    world = base.world
    for lower, upper in itertools.pairwise(world.floors):
        if upper.z - lower.z < WALL_HEIGHT:
            problem = f"the floors '{lower.name}' and '{upper.name}' must be at least {WALL_HEIGHT:g} m apart in z."
            path = ("map",) if section.map else ("floors", upper.name)
            raise SettingError(problem, *path)
    walls = _boundary(world) + [wall.on(floor) for floor in world.floors for wall in section.walls]
    walls += [wall.on(world.floor(name)) for name, floor in section.floors.items() for wall in floor.walls]
    places = _places(section, world)
    zones = _zones(section, world)
    world = dataclasses.replace(world, walls=np.vstack([world.walls, walls]), places=places, zones=zones)
    _refuse_a_vast_world(section, world)
    return dataclasses.replace(base, world=world)


def _refuse_a_vast_world(section: WorldSection, world: World) -> None:
    limit = f"A world can be at most {_WIDEST / 1000:g} km wide along x and along y. Coordinates are in metres."
    width = np.ptp(world.bounds, axis=0).max()
    if width > _WIDEST:
        raise SettingError(f"this world is {width:,.0f} m wide. {limit}", "map" if section.map else "bounds")
    width = np.ptp(world.walls[:, :4].reshape(-1, 2), axis=0).max()
    if width > _WIDEST:
        raise SettingError(f"with the walls outside its bounds, this world is {width:,.0f} m wide. {limit}")


def _draw(section: WorldSection) -> World:
    assert section.bounds is not None
    floors = sorted((Floor(name, floor.z) for name, floor in section.floors.items()), key=lambda floor: floor.z)
    return World(section.bounds, np.empty((0, 6)), floors=tuple(floors) or (GROUND,))


def _boundary(world: World) -> list[list[float]]:
    (left, bottom), (right, top) = world.bounds
    sides = list(itertools.pairwise([(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]))
    return [[*start, *end, floor.z, floor.z + WALL_HEIGHT] for floor in world.floors for start, end in sides]


def _places(section: WorldSection, world: World) -> dict[str, tuple[float, float, float]]:
    places = {name: (*point, world.floor(None).z) for name, point in section.places.items()}
    for floor_name, floor in section.floors.items():
        for name, point in floor.places.items():
            if name in places:
                raise SettingError(f"another place is named '{name}'.", "floors", floor_name, "places", name)
            places[name] = (*point, floor.z)
    return world.places | places


def _zones(section: WorldSection, world: World) -> tuple[Zone, ...]:
    """With several floors, each floor is also a zone. It covers the parts of that floor that are in no other zone."""
    zones = [Zone(name, area) for name, area in section.zones.items()]
    if len(world.floors) > 1:
        zones += [Zone(floor.name, world.bounds, number) for number, floor in enumerate(world.floors)]
    taken = {EVERYWHERE_ELSE: "all that lies in no zone"}
    for zone in zones:
        if zone.name in taken:
            key = "zones" if zone.name in section.zones else "floors"
            raise SettingError(f"'{zone.name}' names {taken[zone.name]}. Choose another name.", key, zone.name)
        taken[zone.name] = "both a zone and a floor"
    return tuple(zones)
