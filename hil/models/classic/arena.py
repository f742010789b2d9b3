"""The world's bounds as an arena whose edges wrap, reflect or absorb, and the search for neighbours in that arena."""

import math
from typing import Literal, NamedTuple

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.errors import SettingError
from hil.core.geometry.spatial_index import Grid, cell_of
from hil.core.kernel import subroutine
from hil.core.messages import HEADING, VX, VY, X, Y, Z
from hil.core.random import Random
from hil.core.settings import BodySettings, Positive
from hil.core.step import Step
from hil.core.world import World


class ArenaSettings(BodySettings):
    edges: Literal["periodic", "reflecting", "absorbing"] = "reflecting"
    range: Positive = 2.0


class Arena(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float
    is_periodic: bool
    range: float

    @classmethod
    def of(cls, world: World, settings: ArenaSettings) -> "Arena":
        (left, bottom), (right, top) = world.bounds
        is_periodic = settings.edges == "periodic"
        range_limit = min(right - left, top - bottom) / 2
        if is_periodic and settings.range >= range_limit:
            problem = f"with periodic edges the range must be under half of the world's shorter side, {range_limit:g} m"
            raise SettingError(f"{problem}, or one neighbour would count twice.", "range")
        return cls(float(left), float(bottom), float(right), float(top), is_periodic, settings.range)


def set_start_velocity(motion: Floats, random: Random, settings: ArenaSettings, speed: float) -> None:
    """Start new members along the entry's `heading`. If the entry gives none, each member gets a random heading."""
    if "heading" not in settings.model_fields_set:
        motion[:, HEADING] = math.tau * random.uniform("heading") - math.pi
    motion[:, VX] = speed * np.cos(motion[:, HEADING])
    motion[:, VY] = speed * np.sin(motion[:, HEADING])


def apply_edge_rule(step: Step, arena: Arena, settings: ArenaSettings) -> None:
    """Remove, wrap or reflect the members that have moved over an edge."""
    motion = step.motion
    inset = settings.radius if settings.edges == "reflecting" else 0.0
    for axis, speed, low, high in ((X, VX, arena.left, arena.right), (Y, VY, arena.bottom, arena.top)):
        low += inset
        high -= inset
        along = motion[:, axis]
        rows = np.flatnonzero((along < low) | (along > high))
        if not len(rows):
            continue
        if settings.edges == "absorbing":
            step.leave(rows)
        elif settings.edges == "periodic":
            along[rows] = low + (along[rows] - low) % (high - low)
        else:
            along[rows] = np.clip(2 * np.clip(along[rows], low, high) - along[rows], low, high)
            motion[rows, speed] *= -1
            motion[rows, HEADING] = np.arctan2(motion[rows, VY], motion[rows, VX])


class NeighbourSearch(NamedTuple):
    """The perceived bodies with their spatial index. `find_neighbours` writes its result to `rows` and `offsets`."""

    agents: Ints
    motion: Floats
    heights: Floats
    grid: Grid
    rows: Ints
    offsets: Floats

    @classmethod
    def around(cls, step: Step, arena: Arena) -> "NeighbourSearch":
        others = step.neighbours
        capacity = len(others.agents) + 1
        rows = np.empty(capacity, np.int64)
        offsets = np.empty((capacity, 2))
        return cls(others.agents, others.motion, others.heights, others.grid(arena.range), rows, offsets)


@subroutine
def find_neighbours(search: NeighbourSearch, arena: Arena, me: int, pose: Floats, height: float) -> int:
    """Write the row and the offset of each other body in range at this height to `search`. Returns their number."""
    count = 0
    width, depth = arena.right - arena.left, arena.top - arena.bottom
    reach = arena.range
    images = int(arena.is_periodic)  # the copies of the arena to search on each side
    grid = search.grid
    bodies = search.motion
    for across in range(-images, images + 1):
        for up in range(-images, images + 1):
            x, y = pose[X] + across * width, pose[Y] + up * depth
            if x + reach < arena.left or x - reach > arena.right or y + reach < arena.bottom or y - reach > arena.top:
                continue
            first_column, first_row = cell_of(grid, x - reach, y - reach)
            last_column, last_row = cell_of(grid, x + reach, y + reach)
            for cell in range(first_row * grid.columns, last_row * grid.columns + 1, grid.columns):
                for slot in range(grid.starts[cell + first_column], grid.starts[cell + last_column + 1]):
                    other = grid.items[slot]
                    dx, dy, dz = bodies[other, X] - x, bodies[other, Y] - y, bodies[other, Z] - pose[Z]
                    # Every body is written, and the next overwrites one that does not count. A branch would be slower,
                    # because the processor cannot predict it.
                    search.rows[count] = other
                    search.offsets[count, 0], search.offsets[count, 1] = dx, dy
                    is_level = (-search.heights[other] < dz) & (dz < height)
                    count += (dx * dx + dy * dy < reach * reach) & is_level & (search.agents[other] != me)
    return count
