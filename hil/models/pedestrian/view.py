"""One person's view: a table of nearby bodies and a table of nearby walls, both relative to that person."""

import math
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.geometry.primitives import crossing, norm, offset_to_wall
from hil.core.kernel import kernel, subroutine
from hil.core.messages import HEADING, VX, VY, X, Y, Z
from hil.models.navigation.surroundings import Surroundings, barriers_near, bodies_near

# The columns of all tables: the unit vector towards the body or wall, and the gap between its edge and the person's.
TO_X, TO_Y, GAP = range(3)
# For bodies only: the distance between the centres, and the extra clearance for that body, which GAP excludes. The
# extra clearance is 0 exactly for a simulated person, who follows the same rules.
DISTANCE, EXTRA_CLEARANCE = range(3, 5)
# The body's velocity, its heading as a unit vector, and 1 if the person would make way for it.
BODY_VX, BODY_VY, FACE_X, FACE_Y, GETS_WAY = range(5, 10)

SMALLEST_GAP = 0.001  # metres that are always left to walls and people
MOST_MACHINES = 6  # that one person keeps track of
_FELT_GAP = 0.3  # metres within which a person is aware of another in any direction


class Walker(NamedTuple):
    """A person's settings, as kernels take them."""

    radius: float
    height: float
    sight: float
    """The radius of the circle in which the person looks for walls and for the centres of bodies."""
    longest_step: float
    """With a longer step, the person might run into a body outside that circle."""
    sight_ahead: float = 0.0
    """How far ahead of the person the circle's centre lies."""
    edge_of_view: float = -1.0
    """The cosine of half of the field of view."""
    acceleration: float = math.inf
    personal_space: float = 0.0


class View(NamedTuple):
    """Scratch space, filled anew for each person."""

    bodies: Floats
    close: Floats
    """The bodies that one step could reach, seen or not, in the first three columns."""
    walls: Floats
    rows: Ints
    segments: Floats
    centre: Floats
    facings: Floats
    """[n, 2]: the heading of every body in the surroundings, as a unit vector."""

    @classmethod
    def of(cls, around: Surroundings, facings: Floats) -> "View":
        bodies = len(around.agents)
        walls = len(around.walls.segments) + len(around.leaves) + 1
        return cls(
            bodies=np.empty((MOST_MACHINES + bodies, GETS_WAY + 1)),
            close=np.empty((bodies, 3)),
            walls=np.empty((walls, 3)),
            rows=np.empty(bodies, np.int64),
            segments=np.empty((walls, 6)),
            centre=np.empty(3),
            facings=facings,
        )


def facings_of(around: Surroundings) -> Floats:
    facings = np.empty((len(around.agents), 2))
    _fill_facings(around.motion, facings)
    return facings


@kernel
def _fill_facings(motion: Floats, facings: Floats) -> None:
    for row in range(len(motion)):
        facings[row, 0], facings[row, 1] = math.cos(motion[row, HEADING]), math.sin(motion[row, HEADING])


@subroutine
def look(
    view: View, first: int, around: Surroundings, extra_clearances: Floats, me: int, pose: Floats, walker: Walker
) -> tuple[int, int, int]:
    """Fill in the walls, and the bodies from the row `first` on.

    Returns the end of the bodies, the number of close bodies, and the number of walls. A body behind a wall or outside
    the field of view is not seen. It matters only to a person who is about to bump into it.
    """
    x, y = pose[X], pose[Y]
    face_x, face_y = math.cos(pose[HEADING]), math.sin(pose[HEADING])
    view.centre[X], view.centre[Y] = x + walker.sight_ahead * face_x, y + walker.sight_ahead * face_y
    view.centre[Z] = pose[Z]
    walls = barriers_near(around, view.centre, walker.height, walker.sight, view.segments)
    for wall in range(walls):
        dx, dy = offset_to_wall(x, y, view.segments, wall)
        distance = max(norm(dx, dy), 1e-9)
        view.walls[wall, TO_X], view.walls[wall, TO_Y] = dx / distance, dy / distance
        view.walls[wall, GAP] = distance - walker.radius

    seen = first
    close = 0
    for other in view.rows[: bodies_near(around, me, view.centre, walker.height, walker.sight, view.rows)]:
        dx, dy = around.motion[other, X] - x, around.motion[other, Y] - y
        if dx == 0 and dy == 0:
            dx = 1e-9 if around.agents[other] > me else -1e-9
        distance = norm(dx, dy)
        to_x, to_y = dx / distance, dy / distance
        gap = distance - walker.radius - around.radii[other]
        is_seen = (gap < _FELT_GAP) | (to_x * face_x + to_y * face_y >= walker.edge_of_view)
        for wall in range(walls):
            is_seen = is_seen and crossing(x, y, x + dx, y + dy, view.segments, wall) > 1
        clearance = extra_clearances[around.agents[other]]
        # Both rows are always written, to avoid branches that the processor cannot predict.
        view.close[close, TO_X], view.close[close, TO_Y] = to_x, to_y
        view.close[close, GAP] = gap
        close += gap < 2 * walker.longest_step + SMALLEST_GAP
        body = view.bodies[seen]
        body[TO_X], body[TO_Y] = to_x, to_y
        body[GAP] = gap - clearance
        body[DISTANCE] = distance
        body[EXTRA_CLEARANCE] = clearance
        body[BODY_VX], body[BODY_VY] = around.motion[other, VX], around.motion[other, VY]
        body[FACE_X], body[FACE_Y] = view.facings[other, 0], view.facings[other, 1]
        body[GETS_WAY] = 1.0
        seen += is_seen
    return seen, close, walls
