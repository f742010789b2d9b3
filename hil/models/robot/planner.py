"""The local planner: which way each robot goes to get round others, and when it gives way to them.

A robot takes the direction whose free stretch ends nearest to its next waypoint (Moussaid, Helbing and Theraulaz 2011).
Shortest routes pass close to the same corners in both directions, so a robot also veers to the right of oncoming robots
well before they meet. Robots can still deadlock where only one fits, so a blocked robot retreats to a refuge and waits:

- When two streams meet, the whole stream without the right of way retreats. The right of way follows from the time and
  each robot's heading, so all robots agree without a message.
- A robot keeps retreating for as long as another robot approaches it, and so backs all the way out of a passage.
- Any other blockage ends in a short retreat after a random wait, which breaks the remaining ties.
"""

import math
from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.primitives import norm, wrap
from hil.core.geometry.shape import Footprints
from hil.core.geometry.spatial_index import has_room
from hil.core.kernel import kernel, subroutine
from hil.core.messages import HEADING, VX, VY, X, Y, Z
from hil.models.navigation.detours import gap_if_in_the_way, go_round
from hil.models.navigation.surroundings import Surroundings, bodies_near
from hil.models.robot.obstacles import Scratch, find_obstacles, free_distance
from hil.models.robot.reasons import GIVES_WAY_TO, HELD_UP_BY, SLOWED_BY, Reason, first_in_the_way, speed_limit
from hil.models.robot.settings import Limits

# The columns of a course. It leads to the point AIM, setting off in DIRECTION, which is NaN for standing still.
DIRECTION, AIM_X, AIM_Y, GIVES_WAY = range(4)
# The columns of `hold_ups`: the remaining distance at the last progress, the time of that progress, and the time until
# which the robot gives way.
_LEFT, _SINCE, _UNTIL = range(3)

ARRIVED = 0.05  # metres
_DIRECTIONS = 8  # directions that are tried on each side, up to a little more than a right angle
_DIRECTION_STEP = 0.22  # radians
_REFUGE_DIRECTIONS = 16  # directions in which a robot looks for a refuge
_LONG_BODY = 0.4  # times `Limits.look_ahead`: the outer radius from which the course cannot see past a body
_PROGRESS_TIME = 0.5  # seconds of travel at full speed that count as progress
_BLOCKING_GAP = 0.6  # metres beyond the margin within which a body ahead blocks the robot
# These two are cosines of the angle between two headings.
_ONCOMING = -0.3
_HEAD_ON = -0.8
KEEP_RIGHT_RANGE = 4.0  # times `Limits.look_ahead`. Within this range a robot keeps right of robots that come head on.
_WIDEST_VEER = 0.9  # radians. A robot that is too near for this angle is avoided like any other obstacle.
_RIGHT_OF_WAY_TIME = 15.0  # seconds for which one of two opposite directions has the right of way
_BLOCKED_AFTER = 1.5  # seconds without progress
# These times are in seconds. Each is multiplied by a random factor of 1 to 2.
_PATIENCE = 3.0
_PATIENCE_WITH_PEOPLE = 6.0
_RETREAT = 4.0
_SHORT_RETREAT = 1.5
# The costs of a direction, in horizons per radian: for turning left, for any deviation from the bearing, and for any
# change of heading. The last cost keeps a robot from switching between directions.
_LEFT_COST = 0.1
_DEVIATION_COST = 0.03
_TURNING_COST = 0.05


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
    reasons: Ints,
    random_numbers: Floats,
    is_robot: Flags,
    limits: Limits,
    around: Surroundings,
    footprints: Footprints | None,
    scratch: Scratch,
    t: float,
) -> None:
    """`random_numbers` [n] are uniform random numbers, and `is_robot` is indexed by agent number.

    `reasons` [n, 3] are filled in, unless they have no rows.
    """
    for row in range(len(agents)):
        pose = motion[row]
        course = courses[row]
        hold_up = hold_ups[row]
        left = targets[row, 2]
        if left < ARRIVED:
            course[DIRECTION] = math.nan
            course[GIVES_WAY] = 0.0
            hold_up[_LEFT] = math.inf
            hold_up[_UNTIL] = t
            if len(reasons):
                reasons[row, SLOWED_BY] = Reason.GOAL.value
            continue
        progress = _PROGRESS_TIME * limits.speed
        # A much longer remaining distance means a new route, which also restarts the wait.
        is_stalled = -progress < left - hold_up[_LEFT] < 4 * progress
        if course[GIVES_WAY] or not is_stalled:
            hold_up[_LEFT] = left
            hold_up[_SINCE] = t
        found, near = find_obstacles(around, footprints, agents[row], pose, aim_of(course), limits, scratch)
        obstacles = scratch.obstacles[:found]
        bodies = scratch.bodies[:near]
        bearing = math.atan2(targets[row, 1] - pose[Y], targets[row, 0] - pose[X])
        waited = t - hold_up[_SINCE]
        random_factor = 1 + random_numbers[row]
        retreat = 0.0
        other = -1
        if course[GIVES_WAY] or waited > _BLOCKED_AFTER:
            other = _blocking_body(pose, bearing, limits, around, bodies)
        if other >= 0:
            is_peer = is_robot[around.agents[other]]
            patience = _PATIENCE if is_peer else _PATIENCE_WITH_PEOPLE
            if course[GIVES_WAY]:
                if is_peer and _is_approaching(pose, around.motion[other], limits):
                    retreat = _SHORT_RETREAT
            elif is_peer and _must_give_way(pose, bearing, around, bodies, is_robot, t):
                retreat = _RETREAT
            elif waited > patience * random_factor and not _stands_on_goal(pose, left, around, other):
                retreat = _SHORT_RETREAT
        if retreat:
            _aim_for_refuge(pose, around.motion[other], obstacles, limits, course)
            hold_up[_UNTIL] = max(hold_up[_UNTIL], t + retreat * random_factor)
        elif t >= hold_up[_UNTIL]:
            course[AIM_X], course[AIM_Y] = targets[row, 0], targets[row, 1]
            course[GIVES_WAY] = 0.0
        veer = 0.0
        if not course[GIVES_WAY]:
            far = bodies_near(
                around, agents[row], pose, limits.height, KEEP_RIGHT_RANGE * limits.look_ahead, scratch.bodies
            )
            veer = _keep_right(pose, course, limits, around, scratch.bodies[:far], is_robot)
        course[DIRECTION] = _best_direction(pose, course, veer, obstacles, limits)
        if len(reasons):
            reasons[row, SLOWED_BY] = speed_limit(pose, course[DIRECTION], left, obstacles, limits, around)
            if retreat:
                reasons[row, GIVES_WAY_TO] = around.agents[other]
            elif waited > _BLOCKED_AFTER:
                reasons[row, HELD_UP_BY] = first_in_the_way(pose, bearing, min(_BLOCKING_GAP, left), obstacles, around)


@kernel
def drive_round_footprints(
    agents: Ints,
    motion: Floats,
    targets: Floats,
    limits: Limits,
    around: Surroundings,
    footprints: Footprints,
    found: Ints,
) -> None:
    """Change the target of each robot whose way a long body blocks. A short one is avoided like a disc."""
    for row in range(len(agents)):
        pose = motion[row]
        nearest = -1
        least = math.inf
        for other in found[: bodies_near(around, agents[row], pose, limits.height, around.walls.reach, found)]:
            if around.radii[other] > _LONG_BODY * limits.look_ahead:
                gap = gap_if_in_the_way(around, footprints, other, pose, targets[row], limits.radius + limits.margin)
                if gap < least:
                    nearest = other
                    least = gap
        if nearest >= 0:
            room = limits.reach + 2 * limits.margin
            go_round(around, footprints, nearest, pose, targets[row], (limits.radius, limits.height), room)


@subroutine
def aim_of(course: Floats) -> tuple[float, float]:
    return course[AIM_X], course[AIM_Y]


@subroutine
def _keep_right(
    pose: Floats, course: Floats, limits: Limits, around: Surroundings, bodies: Ints, is_robot: Flags
) -> float:
    """The angle by which to veer right, so that each oncoming robot is on the left by the halfway point."""
    dx, dy = course[AIM_X] - pose[X], course[AIM_Y] - pose[Y]
    leg = norm(dx, dy)
    bearing = math.atan2(dy, dx)
    veer = 0.0
    ex, ey = math.cos(bearing), math.sin(bearing)
    for other in bodies:
        x, y = around.motion[other, X], around.motion[other, Y]
        halfway = ((x - pose[X]) * ex + (y - pose[Y]) * ey) / 2
        aside = (y - pose[Y]) * ex - (x - pose[X]) * ey
        lane = limits.radius + around.radii[other] + 3 * limits.margin
        would_meet = abs(aside) < lane and 0 < halfway < leg  # This is cheap, and rules out most bodies.
        if not (would_meet and is_robot[around.agents[other]]):
            continue
        angle = math.atan2(aside - lane, halfway)
        if (
            math.cos(around.motion[other, HEADING] - bearing) <= _HEAD_ON
            and -_WIDEST_VEER < angle < veer
            and has_room(around.walls, pose[X], pose[Y], x, y, pose[Z], limits.height, 1e-6)
        ):
            veer = angle
    return veer


@subroutine
def _best_direction(pose: Floats, course: Floats, veer: float, obstacles: Floats, limits: Limits) -> float:
    dx, dy = course[AIM_X] - pose[X], course[AIM_Y] - pose[Y]
    bearing = math.atan2(dy, dx) + veer
    horizon = min(limits.look_ahead, norm(dx, dy))
    if course[GIVES_WAY] and horizon < limits.radius / 2:
        return math.nan
    direction = bearing
    least = math.inf
    for option in range(2 * _DIRECTIONS + 1):
        aside = (option + 1) // 2 * _DIRECTION_STEP * (-1.0 if option % 2 else 1.0)  # Right is tried first.
        if horizon * abs(math.sin(aside)) > least:
            break  # Even a free way would end further from the aim, here and at all wider angles.
        free = free_distance(obstacles, 0.0, 0.0, bearing + aside, horizon + limits.overhang)
        if option == 0 and free >= min(horizon + limits.overhang, norm(dx, dy)):
            break
        free = min(max(free - limits.overhang, 0.0), horizon * max(math.cos(aside), 0.0))
        miss = math.sqrt(max(horizon**2 + free**2 - 2 * horizon * free * math.cos(aside), 0.0))
        miss += _LEFT_COST * horizon * max(aside, 0.0) + _DEVIATION_COST * horizon * abs(aside)
        if not course[GIVES_WAY]:
            miss += _TURNING_COST * horizon * abs(wrap(bearing + aside - pose[HEADING]))
        if miss < least:
            direction = bearing + aside
            least = miss
    return direction if least < horizon else bearing


@subroutine
def _blocking_body(pose: Floats, bearing: float, limits: Limits, around: Surroundings, bodies: Ints) -> int:
    """The row of the nearest body that is close ahead, or -1."""
    nearest = -1
    least = limits.margin + _BLOCKING_GAP
    for other in bodies:
        dx, dy = around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]
        gap = norm(dx, dy) - limits.reach - around.radii[other]
        if gap < least and dx * math.cos(bearing) + dy * math.sin(bearing) > 0:
            nearest = other
            least = gap
    return nearest


@subroutine
def _is_approaching(pose: Floats, other: Floats, limits: Limits) -> bool:
    dx, dy = pose[X] - other[X], pose[Y] - other[Y]
    closing = (dx * other[VX] + dy * other[VY]) / norm(dx, dy)
    return bool(closing > max(0.05 * limits.speed, 0.7 * norm(other[VX], other[VY])))


@subroutine
def _must_give_way(pose: Floats, bearing: float, around: Surroundings, bodies: Ints, is_robot: Flags, t: float) -> bool:
    """Whether an oncoming robot faces more towards the favoured direction, which rotates to give each a turn."""
    favoured = math.pi * t / _RIGHT_OF_WAY_TIME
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
    """Whether the other body stands on the robot's goal. A retreat would not help then."""
    return bool(left < norm(around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]) + around.radii[other])


@subroutine
def _aim_for_refuge(pose: Floats, other: Floats, obstacles: Floats, limits: Limits, course: Floats) -> None:
    """Aim for the directly reachable point that best clears the other body's way: aside if possible, or else behind."""
    away = math.atan2(pose[Y] - other[Y], pose[X] - other[X])
    lane = 2 * (limits.reach + limits.margin)
    best = -math.inf
    for option in range(_REFUGE_DIRECTIONS):
        angle = math.tau * option / _REFUGE_DIRECTIONS
        free = max(free_distance(obstacles, 0.0, 0.0, away + angle, 2 * lane) - limits.overhang, 0.0)
        # If all robots give way to the right, the other side stays free for oncoming robots.
        is_to_the_right = math.sin(angle) > 0
        score = (2.0 if is_to_the_right else 1.3) * min(free * abs(math.sin(angle)), lane) + free * math.cos(angle)
        if score > best:
            best = score
            course[AIM_X] = pose[X] + free * math.cos(away + angle)
            course[AIM_Y] = pose[Y] + free * math.sin(away + angle)
    course[GIVES_WAY] = 1.0
