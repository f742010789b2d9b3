"""The collision-free speed model (Tordeux, Chraibi and Seyfried 2016).

Each person heads for the target and is deflected by nearby bodies. The speed keeps a time gap to the body ahead.
This model differs from the paper in four ways. People react more to what is in front than to what is behind, sidestep
what is in front, follow more closely a person who is walking away, and keep a little distance in a queue.

The constants were fitted together to the experiments of tools/validate_pedestrians.py. Run it after changing one.
"""

import math

from hil.core.arrays import Floats, Ints
from hil.core.geometry.primitives import norm
from hil.core.kernel import kernel, subroutine
from hil.core.messages import VX, VY
from hil.models.navigation.surroundings import Surroundings
from hil.models.pedestrian.right_of_way import is_follower, is_oncoming, make_way, passing_side, steer_round_machines
from hil.models.pedestrian.stepping import advance, desired_motion, keep_clear
from hil.models.pedestrian.view import DISTANCE, EXTRA_CLEARANCE, GAP, TO_X, TO_Y, View, Walker, look

_TIME_GAP = 0.95  # seconds
_QUEUE_GAP = 0.13  # metres between people who stand in line. A person with a smaller gap steps back.
_LEADER_SPEED_SHARE = 0.55  # the fraction of the speed of the person ahead that a follower adds to its own
_BACKING_TIME = 0.35  # seconds in which a person who steps back regains the queue gap
_LANE = 1.1  # times the sum of the two radii: how far to the side a body still counts as ahead
_PUSH = 2.4  # the repulsion of a body at contact. The attraction of the target is 1.
_PUSH_RANGE = 0.1  # metres over which the repulsion falls to 1/e
_WEIGHT_BEHIND = 0.05  # the weight of the repulsion from a person who follows
_WEIGHT_BESIDE = 0.4  # the weight of the repulsion from a body alongside
_SIDESTEP = 0.5
_SWERVE = 0.1  # the deflection round any body in the lane ahead, at any distance. It lets people overtake.
_SWERVE_ONCOMING = 0.6
_WALL_PUSH = 0.9  # the repulsion of a wall, in addition to what is needed to slide along the wall
_WALL_PUSH_RANGE = 0.05
_SIDEWAYS_SPEED_SHARE = 0.3  # the fraction of their speed at which people move sideways or backwards
_RELAXATION = 0.04  # seconds


@kernel
def walk(
    agents: Ints,
    motion: Floats,
    targets: Floats,
    free_speeds: Floats,
    walker: Walker,
    around: Surroundings,
    view: View,
    extra_clearances: Floats,
    favoured: tuple[float, float],
    dt: float,
) -> None:
    if dt == 0:
        return
    lag = math.exp(-dt / _RELAXATION)
    for row in range(len(agents)):
        pose = motion[row]
        seen, near, walls = look(view, around, extra_clearances, agents[row], pose, walker)
        want_x, want_y, speed = desired_motion(pose, targets[row], free_speeds[row])
        want_x, want_y = steer_round_machines(view, seen, around, walker, want_x, want_y, targets[row, 2])
        ex, ey = _direction(view, seen, walls, around, walker, want_x, want_y)
        length = max(norm(ex, ey), 1e-9)
        ex, ey = ex / length, ey / length
        speed *= min(length, 1.0) * (
            _SIDEWAYS_SPEED_SHARE + (1 - _SIDEWAYS_SPEED_SHARE) * max(ex * want_x + ey * want_y, 0.0)
        )
        speed, back_x, back_y = _speed(view, seen, around, want_x, want_y, ex, ey, speed)
        away_x, away_y, urge = make_way(view, seen, around, walker, want_x, want_y, favoured)
        vx = (1 - urge) * speed * ex + back_x + free_speeds[row] * away_x
        vy = (1 - urge) * speed * ey + back_y + free_speeds[row] * away_y
        brake = free_speeds[row] / max(norm(vx, vy), free_speeds[row])
        vx, vy = (1 - lag) * brake * vx + lag * pose[VX], (1 - lag) * brake * vy + lag * pose[VY]
        vx, vy = keep_clear(view, near, walls, walker, vx, vy, dt)
        advance(pose, vx, vy, want_x, want_y, dt)


@subroutine
def _direction(
    view: View, seen: int, walls: int, around: Surroundings, walker: Walker, want_x: float, want_y: float
) -> tuple[float, float]:
    ex, ey = want_x, want_y
    for body in range(seen):
        to_x, to_y = view.bodies[body, TO_X], view.bodies[body, TO_Y]
        gap = view.bodies[body, GAP]
        ahead = to_x * want_x + to_y * want_y
        push = 0.0
        if gap < 6 * _PUSH_RANGE:
            weight = (
                _WEIGHT_BEHIND
                if is_follower(view, body, want_x, want_y)
                else _WEIGHT_BESIDE + (1 - _WEIGHT_BESIDE) * max(ahead, 0.0)
            )
            push = weight * _PUSH * math.exp(-max(gap, 0.0) / _PUSH_RANGE)
            ex, ey = ex - push * to_x, ey - push * to_y
        if ahead > 0:
            swerve = 0.0
            if _is_in_lane(view, body, want_x, want_y):
                swerve = _SWERVE_ONCOMING if is_oncoming(view, body, want_x, want_y) else _SWERVE
            sidestep = passing_side(view, body, around, walker, want_x, want_y) * (_SIDESTEP * push * ahead + swerve)
            ex, ey = ex - sidestep * want_y, ey + sidestep * want_x
    for wall in range(walls):
        if view.walls[wall, GAP] < 6 * _WALL_PUSH_RANGE:
            into = max(ex * view.walls[wall, TO_X] + ey * view.walls[wall, TO_Y], 0.0)
            push = (into + _WALL_PUSH) * math.exp(-max(view.walls[wall, GAP], 0.0) / _WALL_PUSH_RANGE)
            ex, ey = ex - push * view.walls[wall, TO_X], ey - push * view.walls[wall, TO_Y]
    return ex, ey


@subroutine
def _speed(
    view: View, seen: int, around: Surroundings, want_x: float, want_y: float, ex: float, ey: float, speed: float
) -> tuple[float, float, float]:
    """The speed along (ex, ey), and the velocity with which the person backs away from those who are too near."""
    back_x = back_y = 0.0
    for body in range(seen):
        to_x, to_y = view.bodies[body, TO_X], view.bodies[body, TO_Y]
        gap = view.bodies[body, GAP]
        spare = gap - _QUEUE_GAP if view.bodies[body, EXTRA_CLEARANCE] == 0 else gap
        if _is_in_lane(view, body, ex, ey) and not is_follower(view, body, want_x, want_y):
            receding = around.motion[view.rows[body], VX] * to_x + around.motion[view.rows[body], VY] * to_y
            speed = min(speed, max(spare / _TIME_GAP + _LEADER_SPEED_SHARE * max(receding, 0.0), 0.0))
        if spare < 0:
            back_x, back_y = back_x + to_x * spare / _BACKING_TIME, back_y + to_y * spare / _BACKING_TIME
    return speed, back_x, back_y


@subroutine
def _is_in_lane(view: View, body: int, ex: float, ey: float) -> bool:
    to_x, to_y = view.bodies[body, TO_X], view.bodies[body, TO_Y]
    distance = view.bodies[body, DISTANCE]
    lane = (distance - view.bodies[body, GAP]) * (_LANE if view.bodies[body, EXTRA_CLEARANCE] == 0 else 1.0)
    return bool(to_x * ex + to_y * ey > 0 and abs(to_x * ey - to_y * ex) * distance < lane)
