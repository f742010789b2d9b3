"""One person's view: a table of nearby bodies and a table of nearby walls, both relative to that person."""

import math
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.geometry.primitives import crossing, norm, offset_to_wall
from hil.core.kernel import kernel, subroutine
from hil.core.messages import HEADING, X, Y
from hil.models.navigation.surroundings import Surroundings, barriers_near, bodies_near

# The columns of both tables: the unit vector towards the body or wall, and the gap between its edge and the person's.
TO_X, TO_Y, GAP = range(3)
# For bodies only: the distance between the centres, and the extra clearance for that body, which GAP excludes.
DISTANCE = 3
EXTRA_CLEARANCE = 4


class Walker(NamedTuple):
    radius: float
    height: float
    sight: float
    """Metres from centre to centre."""


class View(NamedTuple):
    """Scratch space, filled anew for each person."""

    rows: Ints
    """The row in the surroundings of each row of `bodies`."""
    bodies: Floats
    walls: Floats
    segments: Floats
    facings: Floats
    """[n, 2]: the heading of every body in the surroundings, as a unit vector."""

    @classmethod
    def of(cls, around: Surroundings) -> "View":
        bodies = len(around.agents)
        walls = len(around.walls.segments) + len(around.leaves) + 1
        facings = np.empty((bodies, 2))
        _fill_facings(around.motion, facings)
        return cls(
            np.empty(bodies, np.int64), np.empty((bodies, 5)), np.empty((walls, 3)), np.empty((walls, 6)), facings
        )


@kernel
def _fill_facings(motion: Floats, facings: Floats) -> None:
    for row in range(len(motion)):
        facings[row, 0], facings[row, 1] = math.cos(motion[row, HEADING]), math.sin(motion[row, HEADING])


@subroutine
def look(
    view: View, around: Surroundings, extra_clearances: Floats, me: int, pose: Floats, walker: Walker
) -> tuple[int, int, int]:
    """Fill in the view. Returns how many bodies are seen, how many are near, and how many walls are near.

    The bodies that are seen come first. The other bodies are behind a wall or a door. They matter only to a person who
    is about to walk into them at the end of that wall.
    """
    x, y = pose[X], pose[Y]
    walls = barriers_near(around, pose, walker.height, walker.sight, view.segments)
    for wall in range(walls):
        dx, dy = offset_to_wall(x, y, view.segments, wall)
        distance = max(norm(dx, dy), 1e-9)
        view.walls[wall, TO_X], view.walls[wall, TO_Y] = dx / distance, dy / distance
        view.walls[wall, GAP] = distance - walker.radius

    seen = near = bodies_near(around, me, pose, walker.height, walker.sight, view.rows)
    # Move the hidden bodies to the end. Without walls, the range is empty.
    for body in range(near - 1 if walls else -1, -1, -1):
        other = view.rows[body]
        for wall in range(walls):
            if crossing(x, y, around.motion[other, X], around.motion[other, Y], view.segments, wall) <= 1:
                seen -= 1
                view.rows[body] = view.rows[seen]
                view.rows[seen] = other
                break

    for body in range(near):
        other = view.rows[body]
        dx, dy = around.motion[other, X] - x, around.motion[other, Y] - y
        if dx == 0 and dy == 0:
            dx = 1e-9 if around.agents[other] > me else -1e-9
        distance = norm(dx, dy)
        clearance = extra_clearances[around.agents[other]] if body < seen else 0.0
        view.bodies[body, TO_X], view.bodies[body, TO_Y] = dx / distance, dy / distance
        view.bodies[body, GAP] = distance - walker.radius - around.radii[other] - clearance
        view.bodies[body, DISTANCE] = distance
        view.bodies[body, EXTRA_CLEARANCE] = clearance
    return seen, near, walls
