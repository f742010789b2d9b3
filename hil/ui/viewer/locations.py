"""Where an agent is, for the camera and the marks. A door, a lift or a fixed sensor has a place, but no body."""

import math
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats
from hil.core.messages import HEADING
from hil.core.scene import Scene
from hil.core.world import WALL_HEIGHT
from hil.models.lift import LIFT
from hil.models.sensors.view import height_of

_LEAST_RADIUS = 0.2  # metres, for an agent that is only a point


class Location(NamedTuple):
    position: Floats
    """x, y, z of its foot."""
    heading: float
    radius: float
    height: float


def location_of(name: str, scene: Scene) -> Location | None:
    """None for a body that is not in the world, and for an agent that is nowhere, such as a back end."""
    scenario = scene.scenario
    number = scenario.numbers[name]
    entry = scenario.entry_of(number)
    if entry.moves:
        return (
            Location(scene[name].position, scene[name].heading, entry.radius, entry.height) if name in scene else None
        )
    for door in (door for door in scenario.world.doorways if door.name == name):
        start, end = np.array(door.between)
        dx, dy = end - start
        return Location(np.append((start + end) / 2, door.z), math.atan2(-dx, dy), math.hypot(dx, dy) / 2, WALL_HEIGHT)
    start = entry.starts[number - entry.first]
    for shaft in (shaft for shaft in scenario.world.shafts if shaft.name == name):
        car = scene.latched.get(LIFT, {}).get(name)
        position = np.append(shaft.centre, car.body["z"] if car else start[2])
        return Location(position, shaft.heading, math.hypot(shaft.depth, shaft.width) / 2, WALL_HEIGHT)
    if entry.body.settings.keys() & {"at", "area"} or start[:2].any():
        return Location(start[:HEADING], float(start[HEADING]), _LEAST_RADIUS, height_of(None, entry))
    return None
