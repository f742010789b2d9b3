"""A map, floor by floor, as `hil map` lists and draws it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hil.config.maps import EDGE_HEIGHT, Map
from hil.config.maps.rmf_lifts import footprint
from hil.core.arrays import Floats
from hil.core.geometry.segments import BOTTOM, TOP
from hil.core.world import Point


@dataclass(frozen=True)
class MapFloor:
    name: str
    z: float
    walls: Floats
    """[w, 4]"""
    edges: Floats
    """[e, 4]: where the floor ends without a wall."""
    doors: dict[str, tuple[Point, Point]]
    lifts: dict[str, Floats]
    """The corners [4, 2] of each car that stops here."""
    lift_doors: list[Floats]
    """The ends [2, 2] of their doors."""
    places: dict[str, Point]
    labels: dict[str, Point]


def _door_of(lift: dict[str, Any]) -> Floats:
    front = lift | {"size": (lift["door_width"], lift["size"][1])}
    return np.array(footprint(front, sill=0)[1:3])


def floors_of(source: Map) -> list[MapFloor]:
    world = source.world
    is_an_edge = np.isclose(world.walls[:, TOP] - world.walls[:, BOTTOM], EDGE_HEIGHT)
    wall_floors = world.floor_at(world.walls[:, BOTTOM])
    doors = source.doors
    return [
        MapFloor(
            floor.name,
            floor.z,
            world.walls[(wall_floors == number) & ~is_an_edge, :4],
            world.walls[(wall_floors == number) & is_an_edge, :4],
            {door["id"]: door["between"] for door in doors if door["floor"] == floor.name},
            {lift["id"]: np.array(footprint(lift, sill=0)) for lift in source.lifts if floor.name in lift["floors"]},
            [_door_of(lift) for lift in source.lifts if floor.name in lift["floors"]],
            {name: (x, y) for name, (x, y, z) in world.places.items() if world.floor_at(z) == number},
            {label: (x, y) for label, (x, y, z) in world.place_labels.items() if world.floor_at(z) == number},
        )
        for number, floor in enumerate(world.floors)
    ]
