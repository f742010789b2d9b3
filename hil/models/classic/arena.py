"""The world's bounds as an arena whose edges wrap, reflect or absorb, and who is near whom within it."""

import math
from typing import Literal, NamedTuple

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.errors import SettingError
from hil.core.geometry.spatial_index import Grid, cell_of
from hil.core.kernel import subroutine
from hil.core.messages import HEADING, VX, VY, X, Y, Z
from hil.core.random import Random
from hil.core.scenario import World
from hil.core.settings import BodySettings, Positive
from hil.core.step import Step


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
        if is_periodic and settings.range >= (most := min(right - left, top - bottom) / 2):
            problem = f"with periodic edges the range must be under half of the world's shorter side, {most:g} m"
            raise SettingError(f"{problem}, or one neighbour would count twice.", "range")
        return cls(float(left), float(bottom), float(right), float(top), is_periodic, settings.range)


def launch(motion: Floats, random: Random, settings: ArenaSettings, speed: float) -> None:
    """Set newcomers off along the entry's `heading` or, if it gives none, each along one of its own."""
    if "heading" not in settings.model_fields_set:
        motion[:, HEADING] = math.tau * random.uniform("heading") - math.pi
    motion[:, VX], motion[:, VY] = speed * np.cos(motion[:, HEADING]), speed * np.sin(motion[:, HEADING])


def confine(step: Step, arena: Arena, settings: ArenaSettings) -> None:
    """Deal with the members whose move has taken them over an edge."""
    motion, inset = step.motion, settings.radius if settings.edges == "reflecting" else 0.0
    for axis, speed, low, high in ((X, VX, arena.left, arena.right), (Y, VY, arena.bottom, arena.top)):
        low, high, along = low + inset, high - inset, motion[:, axis]
        if not len(rows := np.flatnonzero((along < low) | (along > high))):
            continue
        if settings.edges == "absorbing":
            step.leave(rows)
        elif settings.edges == "periodic":
            along[rows] = low + (along[rows] - low) % (high - low)
        else:
            along[rows] = np.clip(2 * np.clip(along[rows], low, high) - along[rows], low, high)
            motion[rows, speed] *= -1
            motion[rows, HEADING] = np.arctan2(motion[rows, VY], motion[rows, VX])


class Crowd(NamedTuple):
    """The perceived bodies, indexed, and the scratch space that `look_around` fills."""

    agents: Ints
    motion: Floats
    heights: Floats
    grid: Grid
    rows: Ints
    offsets: Floats

    @classmethod
    def around(cls, step: Step, arena: Arena) -> "Crowd":
        others, count = step.neighbours, len(step.neighbours.agents)
        scratch = np.empty(count + 1, np.int64), np.empty((count + 1, 2))
        return cls(others.agents, others.motion, others.heights, others.grid(arena.range), *scratch)


@subroutine
def look_around(crowd: Crowd, arena: Arena, me: int, pose: Floats, height: float) -> int:
    """List the rows of the others within range at this height, and the offset to each. Returns how many there are."""
    count, width, depth, reach = 0, arena.right - arena.left, arena.top - arena.bottom, arena.range
    images, grid, bodies = int(arena.is_periodic), crowd.grid, crowd.motion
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
                    # Each is written down and perhaps overwritten, as no branch here could be predicted.
                    crowd.rows[count], crowd.offsets[count, 0], crowd.offsets[count, 1] = other, dx, dy
                    is_level = (-crowd.heights[other] < dz) & (dz < height)
                    count += (dx * dx + dy * dy < reach * reach) & is_level & (crowd.agents[other] != me)
    return count
