"""The obstacles near one robot, and how far and how fast the robot can go among them.

Every obstacle is a segment, relative to the robot, from which the robot's centre must keep a distance. For a body, the
segment runs from the body's position to its predicted position. In addition, a robot approaches a body only so fast
that it can stop within half of the gap. So two robots that both follow this rule do not touch, however they turn.
"""

import math
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.geometry.primitives import norm, offset_to_wall
from hil.core.kernel import subroutine
from hil.core.messages import VX, VY, X, Y
from hil.models.navigation.surroundings import Surroundings, barriers_near, bodies_near
from hil.models.robot.settings import REACTION, Limits

# The columns after a segment's ends: the distance to keep, the unit vector to the segment, and the room to stop in.
_KEEP, _TOWARD_X, _TOWARD_Y, _ROOM = range(4, 8)
_CHORD_ANGLE = 0.1  # radians of an arc that are treated as straight


class Scratch(NamedTuple):
    """Arrays for one robot's obstacles. The robots of a population use them one after another."""

    bodies: Ints
    obstacles: Floats

    @classmethod
    def for_all_of(cls, around: Surroundings) -> "Scratch":
        most = len(around.agents) + len(around.walls.segments) + len(around.leaves) + 1
        return cls(np.empty(len(around.agents), np.int64), np.empty((most, _ROOM + 1)))


@subroutine
def find_obstacles(around: Surroundings, me: int, pose: Floats, limits: Limits, scratch: Scratch) -> tuple[int, int]:
    """Fill `scratch` with what is near a robot. Returns how many obstacles there are, and how many are bodies."""
    found = scratch.obstacles
    walls = barriers_near(around, pose, limits.height, limits.radius + limits.margin + limits.look_ahead, found)
    for row in range(walls):
        dx, dy = offset_to_wall(pose[X], pose[Y], found, row)
        for column in range(4):
            found[row, column] -= pose[column % 2]
        distance = max(norm(dx, dy), 1e-9)
        found[row, _KEEP] = limits.radius + limits.margin / 2
        found[row, _TOWARD_X], found[row, _TOWARD_Y] = dx / distance, dy / distance
        found[row, _ROOM] = distance - limits.radius - limits.margin / 4
    bodies = scratch.bodies[: bodies_near(around, me, pose, limits.height, around.walls.reach, scratch.bodies)]
    row = walls
    for other in bodies:
        dx, dy = around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]
        distance = max(norm(dx, dy), 1e-9)
        touching = limits.radius + around.radii[other]
        found[row, 0] = dx
        found[row, 2] = dx + REACTION * around.motion[other, VX]
        found[row, 1] = dy
        found[row, 3] = dy + REACTION * around.motion[other, VY]
        found[row, _KEEP] = touching + limits.margin
        found[row, _TOWARD_X], found[row, _TOWARD_Y] = dx / distance, dy / distance
        found[row, _ROOM] = (distance - touching - limits.margin / 2) / 2
        row += 1
    return row, len(bodies)


@subroutine
def free_distance(obstacles: Floats, x: float, y: float, direction: float, free: float) -> float:
    """How far the robot can go from the offset (x, y) in a direction, up to `free`."""
    ex, ey = math.cos(direction), math.sin(direction)
    for row in range(len(obstacles)):
        keep = obstacles[row, _KEEP]
        ax, ay = obstacles[row, 0] - x, obstacles[row, 1] - y
        bx, by = obstacles[row, 2] - x, obstacles[row, 3] - y
        a_aside = ax * ey - ay * ex
        b_aside = bx * ey - by * ex
        if min(a_aside, b_aside) >= keep or max(a_aside, b_aside) <= -keep:
            continue
        dx, dy = offset_to_wall(x, y, obstacles, row)
        if dx * ex + dy * ey <= 0:
            continue  # Moving away from an obstacle is allowed, even if the robot is too near.
        if dx * dx + dy * dy < keep * keep:
            return 0.0
        free = min(
            free,
            _distance_to_disc(ax * ex + ay * ey, a_aside, keep),
            _distance_to_disc(bx * ex + by * ey, b_aside, keep),
        )
        length = norm(bx - ax, by - ay)
        if length > 0:
            tx, ty = (bx - ax) / length, (by - ay) / length
            distance = ax * ty - ay * tx
            closing = ex * ty - ey * tx
            if distance * closing > 0 and abs(distance) >= keep:
                travel = (abs(distance) - keep) / abs(closing)
                if 0 <= (travel * ex - ax) * tx + (travel * ey - ay) * ty <= length:
                    free = min(free, travel)
    return free


@subroutine
def _distance_to_disc(ahead: float, aside: float, radius: float) -> float:
    if ahead <= 0 or abs(aside) >= radius:
        return math.inf
    return max(ahead - math.sqrt(radius * radius - aside * aside), 0.0)


@subroutine
def free_arc(obstacles: Floats, direction: float, curvature: float, length: float) -> float:
    """How far the robot can go along an arc that starts in a direction, up to `length` and half a circle."""
    length = min(length, math.pi / max(abs(curvature), 1e-9))
    chords = int(length * abs(curvature) / _CHORD_ANGLE) + 1
    x, y = 0.0, 0.0
    chord = length / chords
    for index in range(chords):
        along = direction + (index + 0.5) * chord * curvature
        free = free_distance(obstacles, x, y, along, chord)
        if free < chord:
            return index * chord + free
        x, y = x + chord * math.cos(along), y + chord * math.sin(along)
    return length


@subroutine
def safe_speed(obstacles: Floats, direction: float, free: float, limits: Limits) -> float:
    """The highest speed in a direction at which the robot can stop within `free` metres and before each obstacle."""
    ex, ey = math.cos(direction), math.sin(direction)
    speed = min(limits.speed, _speed_to_stop_within(free, limits))
    for row in range(len(obstacles)):
        closing = ex * obstacles[row, _TOWARD_X] + ey * obstacles[row, _TOWARD_Y]
        if closing > 0:
            speed = min(speed, _speed_to_stop_within(obstacles[row, _ROOM], limits) / closing)
    return speed


@subroutine
def _speed_to_stop_within(distance: float, limits: Limits) -> float:
    lag = limits.acceleration * REACTION
    return math.sqrt(lag * lag + 2 * limits.acceleration * max(distance, 0.0)) - lag
