"""Finds what limits a robot's speed and what is in its way. This is for its log, and changes nothing that it does."""

import enum

from hil.core.arrays import Floats
from hil.core.kernel import subroutine
from hil.core.messages import X, Y
from hil.models.navigation.surroundings import Surroundings
from hil.models.robot.obstacles import OWNER, free_distance, safe_speed
from hil.models.robot.settings import Limits

# The columns of a robot's reasons: what limits its speed, what has held it up, and to whom it gives way.
SLOWED_BY, HELD_UP_BY, GIVES_WAY_TO = range(3)

FULL_SPEED = 0.9  # of the top speed


class Reason(enum.IntEnum):
    """A reason from 0 on is an agent's number. One from `LEAF` down is a door's leaf, counted from there."""

    WALL = -1
    NOTHING = -2
    GOAL = -3
    NO_PROGRESS = -4
    LEAF = -5


@subroutine
def speed_limit(
    pose: Floats, direction: float, left: float, obstacles: Floats, limits: Limits, around: Surroundings
) -> int:
    """What allows the least speed in a direction, with `left` metres to go."""
    reason = Reason.NOTHING.value
    least = FULL_SPEED * limits.speed
    near_the_goal = safe_speed(obstacles[:0], direction, left, limits)
    if near_the_goal < least:
        reason = Reason.GOAL.value
        least = near_the_goal
    for row in range(len(obstacles)):
        one = obstacles[row : row + 1]
        speed = safe_speed(one, direction, free_distance(one, 0.0, 0.0, direction, limits.look_ahead), limits)
        if speed < least:
            reason = _owner(obstacles[row], pose, around)
            least = speed
    return reason


@subroutine
def first_in_the_way(pose: Floats, bearing: float, within: float, obstacles: Floats, around: Surroundings) -> int:
    """For a robot that makes no progress."""
    reason = Reason.NO_PROGRESS.value
    for row in range(len(obstacles)):
        free = free_distance(obstacles[row : row + 1], 0.0, 0.0, bearing, within)
        if free < within:
            reason = _owner(obstacles[row], pose, around)
            within = free
    return reason


@subroutine
def _owner(obstacle: Floats, pose: Floats, around: Surroundings) -> int:
    if obstacle[OWNER] >= 0:
        return int(obstacle[OWNER])
    for leaf in range(len(around.leaves)):
        is_same = True
        for column in range(4):
            is_same &= around.leaves[leaf, column] - pose[Y if column % 2 else X] == obstacle[column]
        if is_same:
            return Reason.LEAF.value - leaf
    return Reason.WALL.value
