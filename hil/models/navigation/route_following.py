"""The kernels that straighten a route and follow it. No line of sight passes a wall, or one of a row's gates.

A gate is a segment x1, y1, x2, y2 across a passage that has been found blocked. Unused gates are NaN.
"""

import math

from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.primitives import crossing, norm, offset_to_segment
from hil.core.geometry.spatial_index import Walls, has_room, room_at
from hil.core.kernel import kernel, subroutine
from hil.core.messages import X, Y, Z

LOOK_INTERVAL = 0.3  # seconds between an agent's checks that its route is still clear

_LOOK_AHEAD = 5.0  # metres
_EXIT_IN_SIGHT = 20.0  # metres
_ON_THE_WAY = 0.04  # metres
_NOSE_ROOM = 0.1  # metres


@subroutine
def _passes_a_gate(gates: Floats, ax: float, ay: float, bx: float, by: float) -> bool:
    passes = False
    for gate in range(len(gates)):
        passes |= crossing(ax, ay, bx, by, gates, gate) <= 1
    return passes


@subroutine
def _is_clear(
    walls: Walls, gates: Floats, ax: float, ay: float, bx: float, by: float, z: float, height: float, comfort: float
) -> bool:
    """Whether the line crosses no gate and has `comfort` metres of clearance, or at least as much as its ends have."""
    room = min(comfort, room_at(walls, ax, ay, z, height), room_at(walls, bx, by, z, height))
    return not _passes_a_gate(gates, ax, ay, bx, by) and has_room(
        walls, ax, ay, bx, by, z, height, max(0.98 * room, 1e-6)
    )


@kernel
def mark_visible(
    poses: Floats,
    goals: Floats,
    gates: Floats,
    walls: Walls,
    radius: float,
    height: float,
    comfort: float,
    visible: Flags,
) -> None:
    for row in range(len(poses)):
        x, y, z = poses[row, X], poses[row, Y], poses[row, Z]
        goal_x, goal_y = goals[row, 0], goals[row, 1]
        fits = room_at(walls, goal_x, goal_y, z, height) >= radius
        visible[row] = fits and _is_clear(walls, gates[row], x, y, goal_x, goal_y, z, height, comfort)


@kernel
def straighten(path: Floats, gates: Floats, walls: Walls, z: float, height: float, comfort: float, kept: Flags) -> None:
    """Mark in `kept` the points that are needed. From each kept point, skip to a distant point in clear view."""
    here = 0
    kept[0] = True
    while here < len(path) - 1:
        seen = here + 1
        hidden = len(path)
        leap = 1
        while hidden - seen > 1:
            probe = min(seen + leap, (seen + hidden) // 2)
            if _is_clear(
                walls, gates, path[here, 0], path[here, 1], path[probe, 0], path[probe, 1], z, height, comfort
            ):
                seen = probe
                leap = 2 * leap
            else:
                hidden = probe
        here = seen
        kept[here] = True


@kernel
def follow(
    goals: Floats,
    waypoints: Floats,
    lengths: Ints,
    current: Ints,
    next_look: Floats,
    gates: Floats,
    stages: Ints,
    motion: Floats,
    walls: Walls,
    radius: float,
    height: float,
    comfort: float,
    turning_room: float,
    exit_area: tuple[float, float, float, float],
    is_leaving: Flags,
    arrival: float,
    t: float,
    targets: Floats,
    unplanned: Flags,
) -> bool:
    """Advance to the next waypoint where possible, and fill in `targets`. Returns whether any row needs a new route.

    A row that `is_leaving` heads for the nearest point of `exit_area` (left, bottom, right, top) whenever that is in
    sight. Otherwise one who has stepped aside would steer back, and a crowd would use only the sides of a wide door.
    """
    left_edge, bottom, right_edge, top = exit_area
    needed = False
    for row in range(len(motion)):
        x, y, z = motion[row, X], motion[row, Y], motion[row, Z]
        index = current[row]
        last = lengths[row] - 1
        looks = t >= next_look[row]
        if looks:
            next_look[row] = t + LOOK_INTERVAL
        if last < 0:
            targets[row, 0], targets[row, 1] = x, y
            targets[row, 2] = 0.0
            unplanned[row] = looks and (arrival > 0 or not math.isnan(goals[row, 0]))
            needed |= unplanned[row]
            continue
        distance = norm(waypoints[row, index, 0] - x, waypoints[row, index, 1] - y)
        if index < last and (
            distance < radius / 2
            or (distance < turning_room and _is_on_the_way(x, y, waypoints[row, index], waypoints[row, index + 1]))
            or (distance < turning_room and _faces_a_wall(walls, x, y, waypoints[row, index], z, height, turning_room))
            or (
                looks
                and _has_line_of_sight(walls, x, y, waypoints[row, index + 1], z, height, comfort, math.inf)
                and _may_skip(walls, x, y, waypoints[row, index], waypoints[row, index + 1], z, height, turning_room)
                and not _passes_a_gate(gates[row], x, y, waypoints[row, index + 1, 0], waypoints[row, index + 1, 1])
            )
        ):
            index += 1
            current[row] = index
        elif looks and not _has_line_of_sight(walls, x, y, waypoints[row, index], z, height, radius / 2, _LOOK_AHEAD):
            unplanned[row] = True  # The agent was pushed off its route.
        near_x, near_y = min(max(x, left_edge), right_edge), min(max(y, bottom), top)
        if (
            looks
            and is_leaving[row]
            and left_edge <= goals[row, 0] <= right_edge
            and bottom <= goals[row, 1] <= top
            and norm(near_x - x, near_y - y) < _EXIT_IN_SIGHT
            and room_at(walls, near_x, near_y, z, height) >= 0.98 * comfort
            and _is_clear(walls, gates[row], x, y, near_x, near_y, z, height, comfort)
        ):
            index = current[row] = last
            goals[row, 0], goals[row, 1] = near_x, near_y
            waypoints[row, last, 0], waypoints[row, last, 1] = near_x, near_y
            unplanned[row] = False
        targets[row, 0], targets[row, 1] = waypoints[row, index, 0], waypoints[row, index, 1]
        left = norm(targets[row, 0] - x, targets[row, 1] - y)
        for ahead in range(index, last):
            leg_x = waypoints[row, ahead + 1, 0] - waypoints[row, ahead, 0]
            left += norm(leg_x, waypoints[row, ahead + 1, 1] - waypoints[row, ahead, 1])
        beyond = norm(goals[row, 0] - waypoints[row, last, 0], goals[row, 1] - waypoints[row, last, 1])
        targets[row, 2] = left + beyond
        if beyond > 1e-6 and index == last and left < 1.0 and looks:
            unplanned[row] = True
        if left + beyond < arrival and not stages[row]:
            goals[row, 0] = math.nan
            lengths[row] = 0
            unplanned[row] = True
        needed |= unplanned[row]
    return needed


@subroutine
def _is_on_the_way(x: float, y: float, point: Floats, following: Floats) -> bool:
    """A long body that aimed at a point just ahead would turn too far for a small error to the side."""
    return norm(*offset_to_segment(point[0], point[1], x, y, following[0], following[1])) < _ON_THE_WAY


@subroutine
def _faces_a_wall(walls: Walls, x: float, y: float, point: Floats, z: float, height: float, length: float) -> bool:
    """A body with a long nose cannot get its origin to a waypoint in a bend, and must begin to turn before that."""
    share = (length + _NOSE_ROOM) / norm(point[0] - x, point[1] - y)
    return not has_room(walls, x, y, x + share * (point[0] - x), y + share * (point[1] - y), z, height, 1e-6)


@subroutine
def _may_skip(
    walls: Walls, x: float, y: float, point: Floats, following: Floats, z: float, height: float, turning_room: float
) -> bool:
    """A body with a footprint takes no short cut into or out of a narrow passage."""
    if not turning_room:
        return True
    room = min(room_at(walls, x, y, z, height), room_at(walls, point[0], point[1], z, height))
    return min(room, room_at(walls, following[0], following[1], z, height)) >= turning_room


@subroutine
def _has_line_of_sight(
    walls: Walls, x: float, y: float, point: Floats, z: float, height: float, room: float, limit: float
) -> bool:
    share = min(1.0, limit / max(norm(point[0] - x, point[1] - y), 1e-9))
    room = min(room, room_at(walls, x, y, z, height), room_at(walls, point[0], point[1], z, height))
    return has_room(walls, x, y, x + share * (point[0] - x), y + share * (point[1] - y), z, height, 0.9 * room)
