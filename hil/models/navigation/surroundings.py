"""Collects what is near one agent, for the kernels that steer it."""

from typing import NamedTuple

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.estimation.perception import Neighbours
from hil.core.geometry.primitives import in_the_way, offset_to_wall
from hil.core.geometry.spatial_index import Grid, Walls, rows_near, slots_at, slots_near
from hil.core.geometry.terrain import FEW_DOORS
from hil.core.kernel import kernel, subroutine
from hil.core.messages import COLUMNS, X, Y, Z
from hil.core.step import Step

_FEW_MEMBERS = 16  # Up to this many test all door leaves faster than the leaves can be indexed.
_NO_GRID = Grid(0.0, 0.0, 1.0, 0, 0, np.zeros(1, np.int64), np.zeros(0, np.int64))


class Surroundings(NamedTuple):
    """Everything that a population must keep clear of.

    The first five fields describe the other bodies. Their rows are the grid's slots, so neighbours are near in memory.
    """

    agents: Ints
    motion: Floats
    radii: Floats
    heights: Floats
    grid: Grid
    walls: Walls
    leaves: Floats
    door_grid: Grid = _NO_GRID
    """For each door within the walls' reach, the row of its first leaf, or -1 if it is open. It may have no cells."""


def surroundings_of(step: Step, walls: Walls, cell_size: float, only: Flags | None = None) -> Surroundings:
    """`only` is indexed by agent number, and selects the bodies."""
    others = step.neighbours
    if only is not None:
        rows = np.flatnonzero(only[others.agents])
        others = Neighbours(others.agents[rows], others.motion.take(rows, axis=0), others.stale[rows], others.scenario)
    grid = others.grid(cell_size)
    count = len(others.agents)
    bodies = (np.empty_like(others.agents), np.empty_like(others.motion), np.empty(count), np.empty(count))
    scenario = others.scenario
    _copy_in_order(grid.items, others.agents, others.motion, scenario.radii, scenario.heights, bodies)
    return Surroundings(*bodies, grid, walls, step.perception.leaves, _door_grid(step, walls.reach))


def _door_grid(step: Step, reach: float) -> Grid:
    openness = step.perception.openness
    if len(openness) <= FEW_DOORS or len(step.agents) <= _FEW_MEMBERS:
        return _NO_GRID
    has_leaves = openness < 1
    rows = np.where(has_leaves, has_leaves.cumsum() - 1, -1)
    grid = step.perception.terrain.door_grid(reach)
    return grid._replace(items=rows[grid.items])


@kernel
def _copy_in_order(
    order: Ints,
    agents: Ints,
    motion: Floats,
    radii: Floats,
    heights: Floats,
    copies: tuple[Ints, Floats, Floats, Floats],
) -> None:
    """`radii` and `heights` are indexed by agent number."""
    for slot in range(len(order)):
        row = order[slot]
        copies[0][slot] = agents[row]
        for column in range(COLUMNS):
            copies[1][slot, column] = motion[row, column]
        copies[2][slot] = radii[agents[row]]
        copies[3][slot] = heights[agents[row]]


@subroutine
def bodies_near(around: Surroundings, me: int, pose: Floats, height: float, reach: float, found: Ints) -> int:
    """Write into `found` the rows of the other bodies at this height whose centre is within reach."""
    x, y, z = pose[X], pose[Y], pose[Z]
    count = 0
    for row in rows_near(around.grid, y, reach):
        for other in slots_near(around.grid, row, x, reach):
            dx, dy, dz = around.motion[other, X] - x, around.motion[other, Y] - y, around.motion[other, Z] - z
            is_level = (-around.heights[other] < dz) & (dz < height)
            found[count] = other  # Always written, to avoid a branch that the processor cannot predict.
            count += (dx * dx + dy * dy < reach * reach) & (around.agents[other] != me) & is_level
    return count


@subroutine
def barriers_near(around: Surroundings, pose: Floats, height: float, reach: float, found: Floats) -> int:
    """Copy into `found` [k, 6] the walls and door leaves within reach. Returns how many there are."""
    count = 0
    for slot in slots_at(around.walls.grid, pose[X], pose[Y]):
        wall = around.walls.grid.items[slot]
        count += _copy_if_near(around.walls.segments, wall, pose, height, reach, found[count])
    doors = len(around.leaves) // 2
    is_indexed = around.door_grid.columns > 0
    for side in range(2):
        for slot in slots_at(around.door_grid, pose[X], pose[Y]) if is_indexed else range(doors):
            door = around.door_grid.items[slot] if is_indexed else slot
            if door >= 0:
                count += _copy_if_near(around.leaves, side * doors + door, pose, height, reach, found[count])
    return count


@subroutine
def _copy_if_near(walls: Floats, wall: int, pose: Floats, height: float, reach: float, copy: Floats) -> int:
    if not in_the_way(walls, wall, pose[Z], height):
        return 0
    dx, dy = offset_to_wall(pose[X], pose[Y], walls, wall)
    if dx * dx + dy * dy > reach * reach:
        return 0
    for column in range(4):
        copy[column] = walls[wall, column]
    return 1
