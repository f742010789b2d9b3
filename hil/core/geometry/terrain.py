"""The world as models use it: indexed walls, roadmaps and door leaves. Built on demand, and shared within a host."""

from typing import TYPE_CHECKING

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.segments import at_height, door_leaves, enclosed
from hil.core.geometry.spatial_index import Walls, wall_grid
from hil.core.scenario import WALL_HEIGHT, World, inside

if TYPE_CHECKING:
    from hil.core.geometry.roadmap import Roadmap


class Terrain:
    def __init__(self, world: World) -> None:
        self.world = world
        self.door_numbers = {doorway.name: number for number, doorway in enumerate(world.doorways)}
        self._walls: dict[float, Walls] = {}
        self._roadmaps: dict[bytes, Roadmap] = {}
        self.doorways = world.shut_doorways

    def walls(self, reach: float) -> Walls:
        """The walls, indexed for queries that look up to `reach` metres from a point."""
        if reach not in self._walls:
            self._walls[reach] = Walls(self.world.walls, wall_grid(self.world.walls, reach), float(reach))
        return self._walls[reach]

    def roadmap(self, z: float, height: float) -> "Roadmap":
        """The roadmap for a body of this height that stands at z. It treats every door as open."""
        from hil.core.geometry.roadmap import Roadmap  # scipy is slow to import, and many runs need none of it.

        walls = self.world.walls
        blocking = at_height(walls, z, height)
        key = np.packbits(blocking).tobytes()
        if key not in self._roadmaps:
            self._roadmaps[key] = Roadmap(walls[blocking], np.array(self.world.bounds))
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
