"""The `world` section of a scenario: a building that is drawn there, or read from a map."""

import dataclasses
import itertools
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, TypeAdapter, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from hil.config.document import Document
from hil.config.maps import Map, rmf, ros
from hil.core.errors import InputError, SettingError
from hil.core.scenario import EVERYWHERE_ELSE, GROUND, WALL_HEIGHT, Floor, World, Zone
from hil.core.settings import Coordinate, LocalFile, Name, NonNegative, Point, Positive, Rectangle, Settings

MOST_FLOORS = 200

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


class WorldSection(Settings):
    bounds: Rectangle | None = None
    map: LocalFile | None = None
    trust_free_thresh: bool = False
    floors: dict[Name, FloorSection] = Field(default_factory=dict, max_length=MOST_FLOORS)
    walls: Walls = ()
    places: dict[Name, Point] = Field(default_factory=dict)
    zones: dict[Name, Rectangle] = Field(default_factory=dict, max_length=1000)

    @model_validator(mode="after")
    def _is_drawn_or_read(self) -> Self:
        if (self.bounds is None) == (self.map is None):
            raise ValueError("give either `bounds: [[x1, y1], [x2, y2]]` or `map: FILE`.")
        if self.map and self.map.lower().endswith(ros.IMAGE_SUFFIXES):
            raise ValueError("`map` names an image. Give the map's YAML file, which has its scale and origin.")
        if self.map and self.floors:
            raise ValueError("a map defines its own floors. Leave out `floors`.")
        return self


def build_world(section: WorldSection) -> Map:
    """The world that is drawn in the section or read from its map, with the section's walls, places and zones added."""
    try:
        base = Map(_draw(section)) if section.map is None else _read(Document(section.map), section.trust_free_thresh)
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
    return dataclasses.replace(base, world=world)


def _draw(section: WorldSection) -> World:
    assert section.bounds is not None
    floors = sorted((Floor(name, floor.z) for name, floor in section.floors.items()), key=lambda floor: floor.z)
    return World(section.bounds, np.empty((0, 6)), floors=tuple(floors) or (GROUND,))


def _read(document: Document, trust_free_thresh: bool) -> Map:
    if "levels" in document.data:
        return rmf.read_building(document)
    if "image" in document.data or "resolution" in document.data:
        return ros.read_map(document, trust_free_thresh)
    raise document.error("this is neither a ROS map, which has `image`, nor an Open-RMF building, which has `levels`.")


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
