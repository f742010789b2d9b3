"""The local planner: which way each robot goes to get round others, and when it gives way to them.

A robot takes the direction whose free stretch ends nearest to its next waypoint (Moussaid, Helbing and Theraulaz 2011).
Shortest routes hug the same corners in both directions, so it also veers right of oncoming robots well before they
meet. That still locks up where only one fits, so a robot that is held up retreats to a refuge and waits there:

- Of two streams that meet, the one whose turn it is not retreats, all of it. The turn follows from the time and the way
  that each faces, so all agree on it without a message.
- A robot goes on retreating for as long as another comes at it, and so backs all the way out of a passage.
- Any other hold-up ends in a short retreat after a random wait, which breaks the ties that are left.
"""

import math
from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.primitives import norm, wrap
from hil.core.geometry.spatial_index import has_room
from hil.core.kernel import kernel, subroutine
from hil.core.messages import HEADING, VX, VY, X, Y, Z
from hil.models.navigation.surroundings import Surroundings, bodies_near
from hil.models.robot.obstacles import Scratch, free_stretch, look_around
from hil.models.robot.settings import Limits

# The columns of a course. It leads to the point AIM, setting off in DIRECTION, which is NaN for standing still.
DIRECTION, AIM_X, AIM_Y, GIVES_WAY = range(4)
# The columns of a hold-up: the distance left at the last headway, the time of that, and until when it gives way.
_LEFT, _SINCE, _UNTIL = range(3)

ARRIVED = 0.05  # metres
_DIRECTIONS = 8  # tried on each side, up to a right angle and a little more
_DIRECTION_STEP = 0.22  # radians
_REFUGES = 16  # directions in which one is looked for
_HEADWAY = 0.5  # seconds of travel at full speed that count as headway
_IN_THE_WAY = 0.6  # metres beyond the margin
_ONCOMING, _HEAD_ON = -0.3, -0.8  # cosines of the angle between two headings
_FORESIGHT = 4.0  # times its look, within which it keeps right of those who come head on
_WIDEST_VEER = 0.9  # radians; one who is too near for that is got round as any obstacle is
_TURN = 15.0  # seconds for which one of two opposite directions has the right of way
_HELD_UP = 1.5  # seconds without headway
# Seconds, each stretched by a random factor of 1 to 2.
_PATIENCE, _PATIENCE_WITH_PEOPLE = 3.0, 6.0
_RETREAT, _SHORT_RETREAT = 4.0, 1.5


@dataclass
class Plans:
    courses: Floats
    """[n, 4]"""
    hold_ups: Floats
    """[n, 3]"""

    @classmethod
    def none(cls, count: int) -> "Plans":
        return cls(np.tile([np.nan, 0, 0, 0], (count, 1)), np.tile([np.inf, 0, 0], (count, 1)))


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
        if left < ARRIVED:
            course[DIRECTION], course[GIVES_WAY], hold_up[_LEFT], hold_up[_UNTIL] = math.nan, 0.0, math.inf, t
            continue
        headway = _HEADWAY * limits.speed
        if course[GIVES_WAY] or not -headway < left - hold_up[_LEFT] < 4 * headway:  # Much further is a new route.
            hold_up[_LEFT], hold_up[_SINCE] = left, t
        found, near = look_around(around, agents[row], pose, limits, scratch)
        obstacles, bodies = scratch.obstacles[:found], scratch.bodies[:near]
        bearing = math.atan2(targets[row, 1] - pose[Y], targets[row, 0] - pose[X])
        waited, stretch, retreat = t - hold_up[_SINCE], 1 + chances[row], 0.0
        other = _in_the_way(pose, bearing, limits, around, bodies) if course[GIVES_WAY] or waited > _HELD_UP else -1
        if other >= 0:
            is_peer = is_robot[around.agents[other]]
            patience = _PATIENCE if is_peer else _PATIENCE_WITH_PEOPLE
            if course[GIVES_WAY]:
                if is_peer and _comes_at(pose, around.motion[other], limits):
                    retreat = _SHORT_RETREAT
            elif is_peer and _must_wait_its_turn(pose, bearing, around, bodies, is_robot, t):
                retreat = _RETREAT
            elif waited > patience * stretch and not _stands_on_goal(pose, left, around, other):
                retreat = _SHORT_RETREAT
        if retreat:
            _aim_for_refuge(pose, around.motion[other], obstacles, limits, course)
            hold_up[_UNTIL] = max(hold_up[_UNTIL], t + retreat * stretch)
        elif t >= hold_up[_UNTIL]:
            course[AIM_X], course[AIM_Y], course[GIVES_WAY] = targets[row, 0], targets[row, 1], 0.0
        veer = 0.0
        if not course[GIVES_WAY]:
            far = bodies_near(around, agents[row], pose, limits.height, _FORESIGHT * limits.look, scratch.bodies)
            veer = _keep_right(pose, course, limits, around, scratch.bodies[:far], is_robot)
        course[DIRECTION] = _best_direction(pose, course, veer, obstacles, limits)


@subroutine
def _keep_right(
    pose: Floats, course: Floats, limits: Limits, around: Surroundings, bodies: Ints, is_robot: Flags
) -> float:
    """The angle by which to veer, so that by halfway to each robot that it would meet, that one is on its left."""
    dx, dy = course[AIM_X] - pose[X], course[AIM_Y] - pose[Y]
    leg, bearing, veer = norm(dx, dy), math.atan2(dy, dx), 0.0
    ex, ey = math.cos(bearing), math.sin(bearing)
    for other in bodies:
        x, y, heading = around.motion[other, X], around.motion[other, Y], around.motion[other, HEADING]
        if not is_robot[around.agents[other]] or math.cos(heading - bearing) > _HEAD_ON:
            continue
        halfway, aside = ((x - pose[X]) * ex + (y - pose[Y]) * ey) / 2, (y - pose[Y]) * ex - (x - pose[X]) * ey
        lane = limits.radius + around.radii[other] + 3 * limits.margin
        angle = math.atan2(aside - lane, halfway)
        would_meet = 0 < halfway < leg and abs(aside) < lane
        if (
            would_meet
            and -_WIDEST_VEER < angle < veer
            and has_room(around.walls, pose[X], pose[Y], x, y, pose[Z], limits.height, 1e-6)
        ):
            veer = angle
    return veer


@subroutine
def _best_direction(pose: Floats, course: Floats, veer: float, obstacles: Floats, limits: Limits) -> float:
    dx, dy = course[AIM_X] - pose[X], course[AIM_Y] - pose[Y]
    bearing, horizon = math.atan2(dy, dx) + veer, min(limits.look, norm(dx, dy))
    if course[GIVES_WAY] and horizon < limits.radius / 2:
        return math.nan
    direction, least = bearing, math.inf
    for option in range(2 * _DIRECTIONS + 1):
        aside = (option + 1) // 2 * _DIRECTION_STEP * (-1.0 if option % 2 else 1.0)  # The right comes first.
        free = free_stretch(obstacles, 0.0, 0.0, bearing + aside, horizon)
        if option == 0 and free == horizon:
            break
        free = min(free, horizon * max(math.cos(aside), 0.0))
        miss = math.sqrt(max(horizon**2 + free**2 - 2 * horizon * free * math.cos(aside), 0.0))
        miss += 0.1 * horizon * max(aside, 0.0) + 0.03 * horizon * abs(aside)
        if not course[GIVES_WAY]:
            miss += 0.05 * horizon * abs(wrap(bearing + aside - pose[HEADING]))  # Keeps it from dithering.
        if miss < least:
            direction, least = bearing + aside, miss
    return direction if least < horizon else bearing


@subroutine
def _in_the_way(pose: Floats, bearing: float, limits: Limits, around: Surroundings, bodies: Ints) -> int:
    """The row of the nearest body that is close ahead, or -1."""
    nearest, least = -1, limits.margin + _IN_THE_WAY
    for other in bodies:
        dx, dy = around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]
        gap = norm(dx, dy) - limits.radius - around.radii[other]
        if gap < least and dx * math.cos(bearing) + dy * math.sin(bearing) > 0:
            nearest, least = other, gap
    return nearest


@subroutine
def _comes_at(pose: Floats, other: Floats, limits: Limits) -> bool:
    dx, dy = pose[X] - other[X], pose[Y] - other[Y]
    closing = (dx * other[VX] + dy * other[VY]) / norm(dx, dy)
    return bool(closing > max(0.05 * limits.speed, 0.7 * norm(other[VX], other[VY])))


@subroutine
def _must_wait_its_turn(
    pose: Floats, bearing: float, around: Surroundings, bodies: Ints, is_robot: Flags, t: float
) -> bool:
    """Whether an oncoming robot faces more towards the favoured direction, which circles so that each gets a turn."""
    favoured = math.pi * t / _TURN
    for other in bodies:
        dx, dy = around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]
        heading = around.motion[other, HEADING]
        is_oncoming = math.cos(heading - bearing) < _ONCOMING and dx * math.cos(bearing) + dy * math.sin(bearing) > 0
        if (
            is_robot[around.agents[other]]
            and is_oncoming
            and math.cos(heading - favoured) > math.cos(bearing - favoured)
        ):
            return True
    return False


@subroutine
def _stands_on_goal(pose: Floats, left: float, around: Surroundings, other: int) -> bool:
    """Retreating from such a body would clear no way."""
    return bool(left < norm(around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]) + around.radii[other])


@subroutine
def _aim_for_refuge(pose: Floats, other: Floats, obstacles: Floats, limits: Limits, course: Floats) -> None:
    """Aim for the point in plain reach that is best out of the other's way: aside if possible, or else behind."""
    away = math.atan2(pose[Y] - other[Y], pose[X] - other[X])
    lane, best = 2 * (limits.radius + limits.margin), -math.inf
    for option in range(_REFUGES):
        angle = math.tau * option / _REFUGES
        free = free_stretch(obstacles, 0.0, 0.0, away + angle, 2 * lane)
        is_to_the_right = math.sin(angle) > 0  # Those who give way on one side leave the other to the oncoming.
        merit = (2.0 if is_to_the_right else 1.3) * min(free * abs(math.sin(angle)), lane) + free * math.cos(angle)
        if merit > best:
            best = merit
            course[AIM_X] = pose[X] + free * math.cos(away + angle)
            course[AIM_Y] = pose[Y] + free * math.sin(away + angle)
    course[GIVES_WAY] = 1.0
