"""A part of the world that a condition or a trigger names: a zone, a floor, or a rectangle."""

from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Flags, Floats
from hil.core.errors import SettingError, suggest
from hil.core.messages import VX, VZ, Z
from hil.core.world import Rectangle, World, inside


@dataclass(frozen=True)
class Region:
    name: str
    area: Rectangle
    floor: int | None
    """None means every floor."""
    world: World

    @classmethod
    def named(cls, region: Rectangle | str, floor: str | None, world: World) -> "Region":
        """Build a region from the settings `region` and `floor`."""
        number = None if floor is None else world.floors.index(world.floor(floor))
        if not isinstance(region, str):
            return cls("[[{:g}, {:g}], [{:g}, {:g}]]".format(*region[0], *region[1]), region, number, world)
        zones = {zone.name: zone for zone in world.zones}
        if region not in zones:
            hint = suggest(region, zones) if zones else "Name it under `world.zones`, or give [[x1, y1], [x2, y2]]."
            raise SettingError(f"there is no zone '{region}'. {hint}", "region")
        zone = zones[region]
        if zone.floor is not None and number not in (None, zone.floor):
            raise SettingError(f"'{region}' is a floor itself. Leave out `floor`.", "floor")
        return cls(region, zone.area, number if zone.floor is None else zone.floor, world)

    @property
    def size(self) -> float:
        (left, bottom), (right, top) = self.area
        return (right - left) * (top - bottom)

    def is_level_with(self, motion: Floats) -> Flags:
        flags: Flags = (self.world.floor_at(motion[:, Z]) == self.floor) | (self.floor is None)
        return flags

    def holds(self, motion: Floats) -> Flags:
        flags: Flags = inside(motion, self.area) & self.is_level_with(motion)
        return flags

    def was_crossed(self, motion: Floats, seconds: float) -> Flags:
        """Whether each body was in the region at some time in the last seconds, if it kept its velocity."""
        low, high = np.array(self.area)
        ways = -seconds * motion[:, VX:VZ]
        ways[ways == 0] = 1e-12
        shares = np.sort([(low - motion[:, :Z]) / ways, (high - motion[:, :Z]) / ways], axis=0)
        is_crossed = shares[0].max(axis=1, initial=0.0) <= shares[1].min(axis=1, initial=1.0)
        flags: Flags = is_crossed & self.is_level_with(motion)
        return flags
