"""Chooses the regions in which agents start, where walls cut an entry's `area` into unconnected regions.

The largest region that the area touches is chosen, since a closed shelf or pillar is smaller than the hall around it.
So is each region from which the goal, the exit or a lift can be reached.
"""

from collections.abc import Callable

import numpy as np

from hil.core.arrays import Flags, Floats
from hil.core.geometry.segments import at_height
from hil.core.geometry.terrain import Terrain
from hil.core.settings import BodySettings
from hil.core.world import Rectangle, World
from hil.models.navigation.navigator import TravelSettings

_SAMPLES = 64  # along each side of a rectangle


class StartRegions:
    def __init__(self, terrain: Terrain, body: BodySettings, fits: Callable[[Floats], Flags]) -> None:
        """`fits` tells at which of some points [n, 2] the body is clear of the walls."""
        assert body.area is not None
        self.share_left_out = 0.0
        """The share that is not chosen, of the part of the area in which the body fits."""
        self._radius = body.body_shape().half_width
        self._chosen = np.empty(0, np.int64)
        z = terrain.world.floor(body.floor).z + body.z
        if not _has_inner_walls(terrain.world, z, body.height):
            return
        samples = _spread_over(body.area)
        samples = samples[fits(samples)]
        if not len(samples):
            return
        self._roadmap = terrain.roadmap(z, body.height)
        touched = self._roadmap.regions(samples, self._radius)
        largest = touched[self._roadmap.region_areas(self._radius)[touched].argmax()]
        self._chosen = np.append(self._roadmap.regions(_destinations(terrain.world, body), self._radius), largest)
        self.share_left_out = float(1 - np.isin(touched, self._chosen).mean())

    def contain(self, points: Floats) -> Flags:
        """Which of the points [n, 2] lie in a chosen region."""
        if not len(self._chosen):
            return np.ones(len(points), np.bool_)
        return np.isin(self._roadmap.regions(points, self._radius), self._chosen)


def _has_inner_walls(world: World, z: float, height: float) -> bool:
    """Without inner walls there is only one region, and no roadmap needs to be built."""
    walls = world.walls[at_height(world.walls, z, height)]
    is_on_a_bound = [((walls[:, :2] == corner) & (walls[:, 2:4] == corner)).any(axis=1) for corner in world.bounds]
    return not np.any(is_on_a_bound, axis=0).all()


def _destinations(world: World, body: BodySettings) -> Floats:
    """[k, 2]: the agents' exit or goal if that is on their floor, or else the cars of that floor's lifts."""
    floor = world.floor(body.floor)
    if isinstance(body, TravelSettings) and body.goal_floor in (None, floor.name):
        if body.exit:
            return _spread_over(body.exit)
        if isinstance(body.goal, tuple):
            return np.array([body.goal])
    return np.array([shaft.centre for shaft in world.shafts if floor.name in shaft.doors]).reshape(-1, 2)


def _spread_over(area: Rectangle) -> Floats:
    low, high = np.array(area)
    points: Floats = low + (np.mgrid[:_SAMPLES, :_SAMPLES].reshape(2, -1).T + 0.5) / _SAMPLES * (high - low)
    return points
