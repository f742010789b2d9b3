"""Makes the plans that agents send: timed points along their routes.

A plan states only motion that is under way. It goes by how the body moves, and not by what its mind wants, so a robot
that is blocked, stalled or disarmed plans to stand. It ends before a wall or a shut door, and at a lift.
"""

import enum
import math

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.estimation.plans import STANDING_SPEED
from hil.core.geometry.primitives import along_arc, crossing, in_the_way, norm
from hil.core.geometry.spatial_index import Walls, has_room
from hil.core.kernel import kernel, subroutine
from hil.core.messages import TURN, VX, VY, VZ, X, Y, Z
from hil.core.scenario import Entry
from hil.core.step import Step
from hil.models.navigation.routes import WAYPOINTS, Routes

_LONGEST = 20.0  # seconds that a plan along a route covers
_SHORTEST = 1.0  # seconds that any other plan covers
_LEAD = 0.3  # seconds for which a body keeps its present velocity, before it heads for its next waypoint
_PACE_TIME = 3.0  # seconds in which a lower speed becomes the pace. Slowing down for a corner takes less.
_ARRIVED = 0.05  # metres
_PASSING = 0.5  # metres from its waypoint, beyond which a body that moves away from it has left its route
_DOOR_ROOM = 0.15  # metres that a body leaves to a shut door
_WALL_ROOM = 0.01  # metres that a plan keeps to a wall
_WALL_REACH = 1.0  # metres. Most planners have already indexed the walls for it.


class Steering(enum.IntEnum):
    ROUTE = 0
    STRAIGHT = 1
    """Off its route, and keeping its velocity."""
    ARC = 2
    """Off its route, and keeping its speed and its turn rate."""
    STOPPED = 3


def route_plans(routes: Routes, paces: Floats, steering: Ints, entry: Entry, step: Step) -> Floats:
    """[n, WAYPOINTS, 4], for members that have just moved. Updates `paces` [n], the speeds that they have kept up."""
    speeds = np.hypot(step.motion[:, VX], step.motion[:, VY])
    paces[:] = np.maximum(speeds, speeds + (paces - speeds) * math.exp(-step.dt / _PACE_TIME))
    plans = np.empty((len(paces), WAYPOINTS, 4))
    route = (routes.waypoints, routes.current, routes.lengths)
    barriers = (step.perception.terrain.walls(_WALL_REACH), step.perception.leaves)
    _make_plans(*route, step.motion, paces, steering, *barriers, entry.radius, entry.height, plans)
    return plans


@kernel
def _make_plans(
    waypoints: Floats,
    current: Ints,
    lengths: Ints,
    motion: Floats,
    paces: Floats,
    steering: Ints,
    walls: Walls,
    leaves: Floats,
    radius: float,
    height: float,
    plans: Floats,
) -> None:
    for row in range(len(motion)):
        pose = motion[row]
        plan = plans[row]
        route = waypoints[row, current[row] : lengths[row]]
        speed = norm(pose[VX], pose[VY])
        count = 0
        is_on_route = False
        if steering[row] == Steering.ROUTE:
            room = _free_length(pose, route, leaves, radius, height)
            if speed >= STANDING_SPEED and room >= _ARRIVED:
                east, north = route[0, 0] - pose[X], route[0, 1] - pose[Y]
                is_on_route = pose[VX] * east + pose[VY] * north > 0 or norm(east, north) < _PASSING
                if is_on_route:
                    count = _along_route(pose, route, room, paces[row], _LEAD, plan)
                    if _free_legs(pose, plan[: min(count, 2)], walls, leaves, height) < min(count, 2):
                        count = _along_route(pose, route, room, paces[row], 0.0, plan)  # It must turn at once.
                else:
                    count = _carried_on(pose, 0.0, plan)
        elif steering[row] != Steering.STOPPED and norm(speed, pose[VZ]) >= STANDING_SPEED:
            count = _carried_on(pose, pose[TURN] if steering[row] == Steering.ARC else 0.0, plan)
        # The legs between waypoints are free, so on a route only the way to the first can be blocked.
        if not is_on_route:
            count = _free_legs(pose, plan[:count], walls, leaves, height)
        elif count and not _free_legs(pose, plan[:1], walls, leaves, height):
            count = 0
        if not count:
            _set_point(plan[0], _SHORTEST, pose[X], pose[Y], pose[Z])
        _divide_last_leg(pose, plan, max(count, 1))


@subroutine
def _free_length(pose: Floats, route: Floats, leaves: Floats, radius: float, height: float) -> float:
    """How far the body can follow its route [k, 2], as the doors are now."""
    x, y = pose[X], pose[Y]
    length = 0.0
    for point in range(len(route)):
        leg = norm(route[point, 0] - x, route[point, 1] - y)
        share = _share_before_door(x, y, route[point, 0], route[point, 1], leaves, pose[Z], height)
        if share <= 1:
            return length + share * leg - radius - _DOOR_ROOM
        length += leg
        x, y = route[point, 0], route[point, 1]
    return length


@subroutine
def _free_legs(pose: Floats, points: Floats, walls: Walls, leaves: Floats, height: float) -> int:
    """How many of a plan's points the body reaches before it meets a wall or a door."""
    x, y = pose[X], pose[Y]
    for point in range(len(points)):
        to_x, to_y = points[point, 1], points[point, 2]
        if not has_room(walls, x, y, to_x, to_y, pose[Z], height, _WALL_ROOM):
            return point
        if _share_before_door(x, y, to_x, to_y, leaves, pose[Z], height) <= 1:
            return point
        x, y = to_x, to_y
    return len(points)


@subroutine
def _share_before_door(ax: float, ay: float, bx: float, by: float, leaves: Floats, z: float, height: float) -> float:
    """Where the line a-b first crosses a leaf, from 0 at a to 1 at b; infinity if it does not."""
    share = math.inf
    for leaf in range(len(leaves)):
        if in_the_way(leaves, leaf, z, height):
            share = min(share, crossing(ax, ay, bx, by, leaves, leaf))
    return share


@subroutine
def _along_route(pose: Floats, route: Floats, room: float, pace: float, lead_time: float, plan: Floats) -> int:
    """Fill in the points of the first `room` metres. Returns how many there are.

    The body first keeps its velocity for `lead_time` seconds.
    """
    speed = norm(pose[VX], pose[VY])
    t = min(lead_time, room / speed)
    x, y = pose[X] + t * pose[VX], pose[Y] + t * pose[VY]
    _set_point(plan[0], t, x, y, pose[Z])
    count = int(t > 0)
    lead = t * speed
    along = 0.0
    from_x, from_y = pose[X], pose[Y]
    for point in range(len(route)):
        leg = norm(route[point, 0] - from_x, route[point, 1] - from_y)
        share = (room - along) / leg if along + leg > room else 1.0
        along += share * leg
        from_x += share * (route[point, 0] - from_x)
        from_y += share * (route[point, 1] - from_y)
        seconds = norm(from_x - x, from_y - y) / pace
        if along > lead + _ARRIVED and seconds > 0:  # The body has passed a nearer waypoint by then.
            covered = min((_LONGEST - t) / seconds, 1.0)
            t += covered * seconds
            x += covered * (from_x - x)
            y += covered * (from_y - y)
            _set_point(plan[count], t, x, y, pose[Z])
            count += 1
        if share < 1 or count == len(plan) or t > _LONGEST - _LEAD:
            break
    return count


@subroutine
def _carried_on(pose: Floats, turn_rate: float, plan: Floats) -> int:
    """Fill in the whole plan with the arc that the body is on."""
    start = (pose[X], pose[Y], math.atan2(pose[VY], pose[VX]))
    for point in range(len(plan)):
        t = _SHORTEST * (point + 1) / len(plan)
        x, y, _ = along_arc(start, norm(pose[VX], pose[VY]) * t, turn_rate * t)
        _set_point(plan[point], t, x, y, pose[Z] + pose[VZ] * t)
    return len(plan)


@subroutine
def _divide_last_leg(pose: Floats, plan: Floats, count: int) -> None:
    """All plans of a frame have the same length, so the points after the first `count` go on the last leg."""
    last = count - 1
    for column in range(4):
        end = plan[last, column]
        start = plan[last - 1, column] if last else pose[X + column - 1] if column else 0.0
        for point in range(last, len(plan)):
            plan[point, column] = end + (start - end) * (len(plan) - 1 - point) / (len(plan) - last)


@subroutine
def _set_point(point: Floats, t: float, x: float, y: float, z: float) -> None:
    point[0] = t
    point[1], point[2], point[3] = x, y, z
