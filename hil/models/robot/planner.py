"""The local planner: which way each robot goes to get round others, and when it gives way to them.

A robot takes the direction whose free stretch ends nearest to its next waypoint (Moussaid, Helbing and Theraulaz 2011).
That alone locks up where only one fits, so a robot that a body holds up for too long retreats to a refuge and waits.
Of two robots face to face, the later in the scenario loses patience first, and so backs all the way out of a passage.
All other waits are of random length, which breaks the ties that rank cannot.
"""

import math
from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry import norm, wrap
from hil.core.kernel import kernel, subroutine
from hil.core.messages import HEADING, X, Y
from hil.models.robot.obstacles import Scratch, free_stretch, look_around
from hil.models.robot.settings import Limits
from hil.models.surroundings import Surroundings

# The columns of a course. It leads to the point AIM, setting off in DIRECTION, which is NaN for standing still.
DIRECTION, AIM_X, AIM_Y, GIVES_WAY = range(4)
# The columns of a hold-up: where and when the robot last made headway, and until when it gives way.
_X, _Y, _SINCE, _UNTIL = range(4)

ARRIVED = 0.05  # metres
_DIRECTIONS = 8  # tried on each side, up to a right angle and a little more
_DIRECTION_STEP = 0.22  # radians
_REFUGES = 16  # directions in which one is looked for
_HEADWAY = 0.8  # seconds of travel at full speed that count as headway
_IN_THE_WAY = 0.5  # metres beyond the margin
# Seconds, each stretched by a random factor of 1 to 2.
_PATIENCE_OUTRANKED, _PATIENCE_WITH_PEOPLE, _PATIENCE = 1.5, 2.5, 5.0
_RETREAT = 3.0


@dataclass
class Plans:
    courses: Floats
    """[n, 4]"""
    hold_ups: Floats
    """[n, 4]"""

    @classmethod
    def none(cls, count: int) -> "Plans":
        return cls(np.full((count, 4), np.nan), np.full((count, 4), -np.inf))


@kernel
def choose_courses(
    agents: Ints,
    motion: Floats,
    targets: Floats,
    courses: Floats,
    hold_ups: Floats,
    chances: Floats,
    is_robot: Flags,
    limits: Limits,
    around: Surroundings,
    scratch: Scratch,
    t: float,
) -> None:
    """`chances` [n] are uniform random numbers, and `is_robot` is indexed by agent number."""
    for row in range(len(agents)):
        pose, course, hold_up, left = motion[row], courses[row], hold_ups[row], targets[row, 2]
        if left < ARRIVED or norm(pose[X] - hold_up[_X], pose[Y] - hold_up[_Y]) > _HEADWAY * limits.speed:
            hold_up[_X], hold_up[_Y], hold_up[_SINCE] = pose[X], pose[Y], t
        if left < ARRIVED:
            course[DIRECTION], hold_up[_UNTIL] = math.nan, t
            continue
        found, near = look_around(around, agents[row], pose, limits, scratch)
        obstacles, bodies = scratch.obstacles[:found], scratch.bodies[:near]
        if t >= hold_up[_UNTIL]:
            course[AIM_X], course[AIM_Y], course[GIVES_WAY] = targets[row, 0], targets[row, 1], 0.0
            waited = t - max(hold_up[_SINCE], hold_up[_UNTIL])
            other = _in_the_way(pose, course, limits, around, bodies) if waited > _PATIENCE_OUTRANKED else -1
            if other >= 0 and waited > _patience(agents[row], pose, left, around, other, is_robot) * (1 + chances[row]):
                _aim_for_refuge(pose, around.motion[other], obstacles, limits, course)
                hold_up[_UNTIL] = t + _RETREAT * (1 + (1000 * chances[row]) % 1)
        course[DIRECTION] = _best_direction(pose, course, obstacles, limits)


@subroutine
def _best_direction(pose: Floats, course: Floats, obstacles: Floats, limits: Limits) -> float:
    dx, dy = course[AIM_X] - pose[X], course[AIM_Y] - pose[Y]
    bearing, horizon = math.atan2(dy, dx), min(limits.look, norm(dx, dy))
    if course[GIVES_WAY] and horizon < limits.radius / 2:
        return math.nan
    direction, least = bearing, math.inf
    for option in range(2 * _DIRECTIONS + 1):
        aside = (option + 1) // 2 * _DIRECTION_STEP * (-1.0 if option % 2 else 1.0)  # The right comes first.
        free = free_stretch(obstacles, 0.0, 0.0, bearing + aside, horizon)
        if option == 0 and free == horizon:
            break
        miss = math.sqrt(max(horizon**2 + free**2 - 2 * horizon * free * math.cos(aside), 0.0))
        if not course[GIVES_WAY]:
            miss += 0.1 * horizon * abs(wrap(bearing + aside - pose[HEADING]))  # Keeps it from dithering.
        if miss < least:
            direction, least = bearing + aside, miss
    return direction


@subroutine
def _in_the_way(pose: Floats, course: Floats, limits: Limits, around: Surroundings, bodies: Ints) -> int:
    """The row of the nearest body that is close ahead, or -1."""
    nearest, least = -1, limits.margin + _IN_THE_WAY
    for other in bodies:
        dx, dy = around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]
        gap = norm(dx, dy) - limits.radius - around.radii[other]
        if gap < least and dx * (course[AIM_X] - pose[X]) + dy * (course[AIM_Y] - pose[Y]) > 0:
            nearest, least = other, gap
    return nearest


@subroutine
def _patience(me: int, pose: Floats, left: float, around: Surroundings, other: int, is_robot: Flags) -> float:
    """The seconds for which a robot with `left` metres to go waits for another body to move."""
    agent, heading = around.agents[other], around.motion[other, HEADING]
    dx, dy = around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]
    if is_robot[agent] and agent < me and dx * math.cos(heading) + dy * math.sin(heading) < 0:
        return _PATIENCE_OUTRANKED
    if left < norm(dx, dy) + around.radii[other]:
        return math.inf  # It stands on the goal, so retreating would clear no way.
    return _PATIENCE if is_robot[agent] else _PATIENCE_WITH_PEOPLE


@subroutine
def _aim_for_refuge(pose: Floats, other: Floats, obstacles: Floats, limits: Limits, course: Floats) -> None:
    """Aim for the point in plain reach that is best out of the other's way: aside if possible, or else behind."""
    away = math.atan2(pose[Y] - other[Y], pose[X] - other[X])
    lane, best = 2 * (limits.radius + limits.margin), -math.inf
    for option in range(_REFUGES):
        angle = math.tau * option / _REFUGES
        free = free_stretch(obstacles, 0.0, 0.0, away + angle, 2 * lane)
        merit = 2 * min(free * abs(math.sin(angle)), lane) + free * math.cos(angle)
        if merit > best:
            best = merit
            course[AIM_X] = pose[X] + free * math.cos(away + angle)
            course[AIM_Y] = pose[Y] + free * math.sin(away + angle)
    course[GIVES_WAY] = 1.0
