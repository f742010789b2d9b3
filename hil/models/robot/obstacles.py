"""The obstacles near one robot, and how far and how fast the robot can go among them.

Every obstacle is a segment, relative to the robot, from which the robot's centre must keep a distance. For a body, the
segment runs from the body's position to its predicted position. In addition, a robot approaches a body only so fast
that it can stop within half of the gap. So two robots that both follow this rule do not touch, however they turn.

Another body's footprint is its edges. For choosing a course, the robot's own footprint is a disc as wide as the robot.
Its speed, and every motion that it then makes, are checked with the real outline.
"""

import math
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.geometry.arcs import Pose
from hil.core.geometry.footprints import (
    AT_THE_ORIGIN,
    corners_of,
    has_footprint,
    nearest_to_shape,
    parts_of,
    placed,
)
from hil.core.geometry.primitives import along_arc, norm, offset_to_segment, offset_to_wall
from hil.core.geometry.shape import Footprints
from hil.core.kernel import kernel, subroutine
from hil.core.messages import HEADING, TURN, VX, VY, X, Y
from hil.models.navigation.surroundings import Surroundings, barriers_near, bodies_near
from hil.models.robot.settings import REACTION, Limits

# The columns after a segment's ends: the distance to keep, the unit vector to the segment, and the room to stop in.
_KEEP, _TOWARD_X, _TOWARD_Y, _ROOM = range(4, 8)
# For a robot with a footprint: the obstacle's radius, and the gap that the outline must leave to the obstacle.
_RADIUS, _LEAST_GAP = range(8, 10)
OWNER = 10  # the column with the agent's number, or -1 for a wall or a door's leaf
_CHORD_ANGLE = 0.1  # radians of an arc that are treated as straight
_SHORTEST_ADVANCE = 0.004  # metres between two poses of a sweep
_TIGHT_SHARE = 0.49  # of the margin; just below the half that is kept to walls, so that keeping it is not tight
_LEAST_GAP_SHARE = 0.75  # of the margin; a sweep stops here, later than a course does, so that the course stays open
_BERTH = 0.4  # metres within which a robot with a footprint passes a round body at no more than this speed:
_SPEED_WHEN_CLOSE = 0.5  # m/s

Outline = tuple[Footprints, int, Pose]  # the table, the robot's number, and a pose relative to its position


class Scratch(NamedTuple):
    """Arrays for one robot's obstacles. The robots of a population use them one after another."""

    bodies: Ints
    obstacles: Floats

    @classmethod
    def for_all_of(cls, around: Surroundings, footprints: Footprints | None) -> "Scratch":
        most = len(around.agents) + len(around.walls.segments) + len(around.leaves) + 1
        if footprints is not None:  # Each corner gives its edge now, its edge later, and its way in between.
            most += 3 * np.diff(footprints.starts[footprints.parts[around.agents]]).sum() // 2
        return cls(np.empty(len(around.agents), np.int64), np.empty((most, OWNER + 1)))


@subroutine
def find_obstacles(
    around: Surroundings,
    footprints: Footprints | None,
    me: int,
    pose: Floats,
    aim: tuple[float, float],
    limits: Limits,
    scratch: Scratch,
) -> tuple[int, int]:
    """Fill `scratch` with what is near a robot. Returns how many obstacles there are, and how many are bodies."""
    if footprints is not None:
        return _find_among_footprints(around, footprints, me, pose, aim, limits, scratch)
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
        found[row, OWNER] = -1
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
        found[row, OWNER] = around.agents[other]
        row += 1
    return row, len(bodies)


@kernel
def _find_among_footprints(
    around: Surroundings,
    footprints: Footprints,
    me: int,
    pose: Floats,
    aim: tuple[float, float],
    limits: Limits,
    scratch: Scratch,
) -> tuple[int, int]:
    found = scratch.obstacles
    outline = (footprints, me, (0.0, 0.0, pose[HEADING]))
    walls = barriers_near(around, pose, limits.height, limits.reach + limits.margin + limits.look_ahead, found)
    for row in range(walls):
        margin = limits.margin / 2
        if has_footprint(footprints, me) and _is_tight(found, row, pose, aim, limits):
            margin /= 2
        for column in range(4):
            found[row, column] -= pose[column % 2]
        _describe(found[row], outline, 0.0, margin, 1.0)
        found[row, _KEEP] = limits.radius + margin
        found[row, OWNER] = -1
    bodies = scratch.bodies[: bodies_near(around, me, pose, limits.height, around.walls.reach, scratch.bodies)]
    row = walls
    for other in bodies:
        motion = around.motion[other]
        now = (motion[X] - pose[X], motion[Y] - pose[Y], motion[HEADING])
        later = (now[0] + REACTION * motion[VX], now[1] + REACTION * motion[VY], now[2] + REACTION * motion[TURN])
        radius = 0.0 if has_footprint(footprints, around.agents[other]) else around.radii[other]
        for part in parts_of(footprints, around.agents[other]):
            corners = corners_of(footprints, part)
            for corner in range(0, len(corners), 2):
                x, y = corners[corner], corners[corner + 1]
                next_x, next_y = corners[(corner + 2) % len(corners)], corners[(corner + 3) % len(corners)]
                edge = found[row]
                _set_ends(edge, placed(now, x, y), placed(now, next_x, next_y))
                _describe(edge, outline, radius, limits.margin, 0.5)
                edge[_KEEP] = limits.radius + radius + limits.margin
                edge[OWNER] = around.agents[other]
                if len(corners) == 2:
                    _set_ends(edge, placed(now, x, y), placed(later, x, y))
                elif later != now:
                    _add_prediction(found[row + 1], edge, placed(now, x, y), placed(later, x, y))
                    _add_prediction(found[row + 2], edge, placed(later, x, y), placed(later, next_x, next_y))
                    row += 2
                row += 1
    return row, len(bodies)


@subroutine
def _is_tight(walls: Floats, wall: int, pose: Floats, aim: tuple[float, float], limits: Limits) -> bool:
    """Whether the route passes, or the robot already is, too near this wall for the usual margin."""
    is_aim_near = norm(*offset_to_wall(aim[0], aim[1], walls, wall)) < limits.radius + limits.margin
    distance = norm(*offset_to_wall(pose[X], pose[Y], walls, wall))
    return is_aim_near or distance < limits.radius + _TIGHT_SHARE * limits.margin


@subroutine
def _set_ends(obstacle: Floats, start: tuple[float, float], end: tuple[float, float]) -> None:
    obstacle[0], obstacle[1] = start
    obstacle[2], obstacle[3] = end


@subroutine
def _describe(obstacle: Floats, outline: Outline, radius: float, margin: float, share: float) -> None:
    """Fill in how the obstacle lies to the robot's real outline. The robot may use `share` of the gap to stop in."""
    footprints, me, pose = outline
    if has_footprint(footprints, me):
        gap, nx, ny, _, _ = nearest_to_shape(footprints, me, pose, obstacle[:4], AT_THE_ORIGIN)
        if radius:  # A round robot slows down for a person whom it passes closely, until they are behind its middle.
            distance = max(norm(obstacle[0], obstacle[1]), 1e-9)
            nx, ny = nx + obstacle[0] / distance, ny + obstacle[1] / distance
            length = max(norm(nx, ny), 1e-9)
            nx, ny = nx / length, ny / length
    else:
        dx, dy = offset_to_segment(0.0, 0.0, obstacle[0], obstacle[1], obstacle[2], obstacle[3])
        distance = max(norm(dx, dy), 1e-9)
        gap, nx, ny = distance - footprints.radii[me], dx / distance, dy / distance
    obstacle[_TOWARD_X], obstacle[_TOWARD_Y] = nx, ny
    obstacle[_ROOM] = (gap - radius - margin / 2) * share
    obstacle[_RADIUS] = radius
    obstacle[_LEAST_GAP] = _LEAST_GAP_SHARE * margin


@subroutine
def _add_prediction(obstacle: Floats, edge: Floats, start: tuple[float, float], end: tuple[float, float]) -> None:
    for column in range(_KEEP, len(edge)):
        obstacle[column] = edge[column]
    _set_ends(obstacle, start, end)
    obstacle[_ROOM] = math.inf


@subroutine
def free_seconds(obstacles: Floats, outline: Outline, speed: float, turn_rate: float, seconds: float) -> float:
    """For how long a robot with a footprint can keep a speed and a turn rate, up to `seconds`."""
    return _free_seconds(obstacles, outline, speed, turn_rate, seconds, 0.0)


@subroutine
def speed_beside_people(
    obstacles: Floats, outline: Outline, gear: float, curvature: float, length: float, limits: Limits
) -> float:
    """The highest speed on an arc. A robot that would swing close to a round body must be slow by then."""
    free = _free_seconds(obstacles, outline, gear, curvature, length, _BERTH)
    return math.inf if free == length else max(_speed_to_stop_within(free, limits), _SPEED_WHEN_CLOSE)


@kernel
def _free_seconds(
    obstacles: Floats, outline: Outline, speed: float, turn_rate: float, seconds: float, berth: float
) -> float:
    """Each advance is so short that no point of the robot can have used up its gap."""
    footprints, me, start = outline
    reach = footprints.radii[me]
    fastest = abs(speed) + abs(turn_rate) * reach
    for row in range(len(obstacles) if fastest else 0):
        segment = obstacles[row, :4]
        radius, least = obstacles[row, _RADIUS], obstacles[row, _LEAST_GAP]
        least = max(least, berth) if radius else least
        if norm(*offset_to_wall(start[0], start[1], obstacles, row)) - radius - reach - least > abs(speed) * seconds:
            continue
        gap = nearest_to_shape(footprints, me, start, segment, AT_THE_ORIGIN)[0] - radius
        if gap < least:  # A robot cannot turn away from a wall without first swinging a little towards it.
            least = min(least / 2 if least > berth else least, gap - 1e-4)
        t = 0.0
        while t < seconds:
            later = min(t + max(gap - least, _SHORTEST_ADVANCE) / fastest, seconds)
            pose = along_arc(start, speed * later, turn_rate * later)
            gap = nearest_to_shape(footprints, me, pose, segment, AT_THE_ORIGIN)[0] - radius
            if gap < least - 1e-9:
                seconds = t
            t = later
    return seconds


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
