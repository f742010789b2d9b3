"""The `world` section of a scenario."""

import numpy as np
from pydantic import Field

from hil.core.errors import Mistake
from hil.core.scenario import EVERYWHERE_ELSE, WALL_HEIGHT, Doorway, World, Zone
from hil.core.settings import Name, Point, Rectangle, Settings


class WorldSection(Settings):
    bounds: Rectangle
    walls: tuple[tuple[Point, Point], ...] = ()
    zones: dict[Name, Rectangle] = Field(default_factory=dict, max_length=1000)


def build_world(section: WorldSection, doorways: list[Doorway]) -> World:
    (left, bottom), (right, top) = section.bounds
    corners = [(left, bottom), (right, bottom), (right, top), (left, top)]
    for index, (start, end) in enumerate(section.walls):
        if start == end:
            raise Mistake("the two ends of this wall are the same point.", "walls", index)
    if EVERYWHERE_ELSE in section.zones:
        raise Mistake(
            f"'{EVERYWHERE_ELSE}' names all that lies in no zone. Choose another name.", "zones", EVERYWHERE_ELSE
        )
    segments = [*zip(corners, [*corners[1:], corners[0]], strict=True), *section.walls]
    walls = np.array([[*start, *end, 0.0, WALL_HEIGHT] for start, end in segments])
    zones = tuple(Zone(name, area) for name, area in section.zones.items())
    return World(section.bounds, walls, zones, tuple(doorways))
