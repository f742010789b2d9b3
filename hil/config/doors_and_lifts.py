"""Doors and lifts, which are agents and also part of the building."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from hil.core.errors import SettingError
from hil.core.settings import AgentSettings
from hil.core.user_code.classes import reference_to
from hil.core.world import WALL_HEIGHT, Doorway, Shaft, World, inside
from hil.models.door import DoorGroups, DoorGroupSettings, DoorSettings
from hil.models.lift import LiftSettings

Keys = dict[str, Any]

_DOOR_GROUP = reference_to(DoorGroups)


def with_fixtures(agents: list[Keys], fixtures: list[Keys]) -> list[Keys]:
    """The scenario's entries, and then the map's. A scenario's entry overrides the keys of a map's entry with its id.

    A floor's doors are one entry, which steps them together. A door that the scenario names leaves that entry.
    """
    named = {str(keys.get("id")) for keys in agents}
    defaults: dict[str, Keys] = {}
    for fixture in fixtures:
        if "doorways" not in fixture:
            defaults[fixture["id"]] = fixture
            continue
        for door in fixture["doorways"]:
            if door["id"] in named:
                defaults[door["id"]] = {"kind": "door", "floor": fixture["floor"], **door}
        if rest := [door for door in fixture["doorways"] if door["id"] not in named]:
            defaults[fixture["id"]] = {**fixture, "kind": _DOOR_GROUP, "doorways": rest}
    entries = []
    for keys in agents:
        name = str(keys.get("id"))
        default = defaults.get(name, {})
        kind = "door" if default.get("kind") == _DOOR_GROUP else default.get("kind")
        if default and keys.get("kind", kind) == kind:
            entries.append(defaults.pop(name) | keys | {"kind": default["kind"]})
        else:
            entries.append(keys)
    return [*entries, *defaults.values()]


def install(settings: AgentSettings, world: World) -> tuple[World, Keys | None]:
    """Returns the world with this entry's doorways or shaft added and, for a lift, the entry of its landing doors."""
    z = world.floor(settings.floor).z + settings.z
    if isinstance(settings, LiftSettings):
        return _install_lift(settings, world)
    if isinstance(settings, DoorSettings):
        doorways = [Doorway(settings.id, settings.between, z, settings.opens == "on_request")]
    elif isinstance(settings, DoorGroupSettings):
        on_request = settings.opens == "on_request"
        doorways = [Doorway(door.id, door.between, z + door.z, on_request, settings.lift) for door in settings.doorways]
    else:
        return world, None
    return dataclasses.replace(world, doorways=(*world.doorways, *doorways)), None


def _install_lift(lift: LiftSettings, world: World) -> tuple[World, Keys]:
    served = world.floors if lift.floors is None else {world.floor(name, "floors") for name in lift.floors}
    floors = sorted(served, key=lambda floor: floor.z)
    if len(floors) < 2:
        raise SettingError("a lift needs two floors or more. List them in `world.floors`.", "floors")
    if lift.floor is not None and world.floor(lift.floor) not in floors:
        raise SettingError(f"the car cannot start on '{lift.floor}', which is not among its `floors`.", "floor")
    assert lift.at is not None
    width, depth = lift.size
    names = {floor.name: f"{lift.id}-door-{floor.name}" for floor in floors}
    shaft = Shaft(lift.id, lift.at, lift.heading, depth, width, lift.door_width, names)
    front = depth / 2
    side = width / 2
    post = lift.door_width / 2
    corners = shaft.points(
        [[front, post], [front, side], [-front, side], [-front, -side], [front, -side], [front, -post]]
    )
    if not inside(corners.round(9), world.bounds).all():
        raise SettingError("the car reaches outside the world's bounds.", "at")
    bottom = floors[0].z
    top = floors[-1].z + WALL_HEIGHT
    walls = [[*a, *b, bottom, top] for a, b in itertools.pairwise(corners) if (a != b).any()]
    # The shaft's front is closed between the landings, and on floors that the lift does not serve.
    walls += [
        [*corners[0], *corners[-1], lower.z + WALL_HEIGHT, upper.z]
        for lower, upper in itertools.pairwise(floors)
        if lower.z + WALL_HEIGHT < upper.z
    ]
    between = corners[[0, -1]].tolist()
    landing_doors = {
        "id": f"{lift.id}-doors",
        "kind": _DOOR_GROUP,
        "lift": lift.id,
        "floor": floors[0].name,
        "period": lift.period,
        "opens": "on_request",
        "opens_in": lift.opens_in,
        "stays_open": 3 * lift.period,
        "doorways": [{"id": names[floor.name], "between": between, "z": floor.z - bottom} for floor in floors],
    }
    built = dataclasses.replace(world, walls=np.vstack([world.walls, walls]), shafts=(*world.shafts, shaft))
    return built, landing_doors
