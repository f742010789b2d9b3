"""The world as models use it: indexed walls, roadmaps and door leaves. Built on demand, and shared within a host."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.segments import at_height, door_leaves, enclosed
from hil.core.geometry.spatial_index import Grid, Walls, items_at, wall_grid
from hil.core.world import WALL_HEIGHT, Rectangle, World, inside

if TYPE_CHECKING:
    from hil.core.geometry.roadmap import Roadmap

FEW_DOORS = 32  # Up to this many, to test them all is faster than to look them up.


class Terrain:
    def __init__(self, world: World) -> None:
        self.world = world
        self.door_numbers = {doorway.name: number for number, doorway in enumerate(world.doorways)}
        self._walls: dict[float, Walls] = {}
        self._door_grids: dict[float, Grid] = {}
        self._roadmaps: dict[bytes, Roadmap] = {}
        self.doorways = world.shut_doorways

    def walls(self, reach: float) -> Walls:
        """The walls, indexed for queries that look up to `reach` metres from a point."""
        if reach not in self._walls:
            self._walls[reach] = Walls(self.world.walls, wall_grid(self.world.walls, reach), float(reach))
        return self._walls[reach]

    def door_grid(self, reach: float) -> Grid:
        """The cell of a point lists the number of every doorway within `reach` metres of that point."""
        if reach not in self._door_grids:
            self._door_grids[reach] = wall_grid(self.doorways, reach)
        return self._door_grids[reach]

    def doors_near(self, points: Floats, reach: float) -> Ints:
        """[n, k]: for each point, the doors within reach and perhaps more, in ascending order and padded with -1."""
        if len(self.doorways) <= FEW_DOORS:
            return np.arange(len(self.doorways))[None].repeat(len(points), axis=0)
        return items_at(self.door_grid(reach), points)

    def roadmap(self, z: float, height: float) -> "Roadmap":
        """The roadmap for a body of this height that stands at z. It treats every door as open."""
        walls = self.world.walls
        blocking = at_height(walls, z, height)
        key = np.packbits(blocking).tobytes()
        if key not in self._roadmaps:
            self._roadmaps[key] = _shared_roadmap(walls[blocking].tobytes(), self.world.bounds)
        return self._roadmaps[key]

    def is_free(self, points: Floats, z: float) -> Flags:
        """Which of the points [n, 2] lie within the bounds and, below the walls' tops, in free space outside lifts."""
        world = self.world
        floor = self.world.floor_at(z)
        free: Flags = inside(points, world.bounds)
        if z >= world.floors[floor].z + WALL_HEIGHT:
            return free
        for shaft in world.shafts:
            free &= ~shaft.holds(points)
        edges = world.outlines[world.outlines[:, 4] == floor]
        if len(edges):
            free[free] = enclosed(points[free], edges)
        edges = world.holes[world.holes[:, 4] == floor]
        if len(edges):
            free[free] = ~enclosed(points[free], edges)
        return free

    def leaves(self, doors: Ints, openness: Floats) -> Floats:
        """[2k, 6]: the two leaves of each of these doors, as walls."""
        return door_leaves(self.doorways[doors], openness)


@functools.lru_cache(maxsize=4)
def _shared_roadmap(walls: bytes, bounds: Rectangle) -> "Roadmap":
    """The loader, the host and the judge need the same roadmap, and so does the next run of a sweep."""
    from hil.core.geometry.roadmap import Roadmap  # scipy is slow to import, and many runs need none of it.

    return Roadmap(np.frombuffer(walls).reshape(-1, 6), np.array(bounds))
