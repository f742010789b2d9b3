"""The social force model (Helbing and Molnár 1995), with circular forces that fall off from the edge of a body.

These forces are stiff and need short steps, so a period is integrated in sub-steps. The other bodies are assumed to
keep their velocity during the period. This model adds two terms. Without the sidestep, two people who meet head on
would stand for ever. Without the drag in a dense crowd, people in a queue would keep moving about.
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

_SUB_STEP = 0.01  # seconds, at most
_RELAXATION = 0.5  # seconds
_TOP_SPEED = 1.3  # times the free speed
_PUSH = 5.0  # m/s² from a body at contact
_PUSH_RANGE = 0.2  # metres over which the push falls to 1/e
_WEIGHT_BEHIND = 0.1  # the weight of the push from a body behind
_SIDESTEP = 0.3
_DRAG = 0.5  # per second, for each m/s² with which bodies push
_WALL_PUSH = 3.0
_WALL_PUSH_RANGE = 0.05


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
    sub_steps = math.ceil(dt / _SUB_STEP)
    h = dt / sub_steps
    for row in range(len(agents)):
        pose = motion[row]
        top_speed = _TOP_SPEED * free_speeds[row]
        seen, near, walls = look(view, around, extra_clearances, agents[row], pose, walker)
        want_x, want_y, speed = desired_motion(pose, targets[row], free_speeds[row])
        want_x, want_y = steer_round_machines(view, seen, around, walker, want_x, want_y, targets[row, 2])
        speed = min(speed, targets[row, 2] / (4 * _RELAXATION) + 0.1)  # Slow enough not to overshoot the goal.
        away_x, away_y, urge = make_way(view, seen, around, walker, want_x, want_y, favoured)
        desired_vx = (1 - urge) * speed * want_x + free_speeds[row] * away_x
        desired_vy = (1 - urge) * speed * want_y + free_speeds[row] * away_y
        x, y = 0.0, 0.0
        vx, vy = pose[VX], pose[VY]
        for sub_step in range(sub_steps):
            ax, ay, total_push = _push_of_bodies(view, seen, around, walker, x, y, sub_step * h, want_x, want_y)
            wall_x, wall_y = _push_of_walls(view, walls, x, y)
            vx += h * ((desired_vx - vx) / _RELAXATION + ax + wall_x)
            vy += h * ((desired_vy - vy) / _RELAXATION + ay + wall_y)
            brake = top_speed / max(norm(vx, vy), top_speed) / (1 + h * _DRAG * total_push)
            vx, vy = brake * vx, brake * vy
            x, y = x + h * vx, y + h * vy
        mean_x, mean_y = keep_clear(view, near, walls, walker, x / dt, y / dt, dt)
        advance(pose, mean_x, mean_y, want_x, want_y, dt)
        if norm(mean_x * dt - x, mean_y * dt - y) < 1e-9:
            # Nothing shortened the step, so the next step starts with the velocity of the last sub-step.
            pose[VX], pose[VY] = vx, vy


@subroutine
def _push_of_bodies(
    view: View,
    seen: int,
    around: Surroundings,
    walker: Walker,
    x: float,
    y: float,
    elapsed: float,
    want_x: float,
    want_y: float,
) -> tuple[float, float, float]:
    """The acceleration of a person who has moved by (x, y) since the view was filled, and the sum of the pushes."""
    ax = ay = total_push = 0.0
    for body in range(seen):
        other = view.rows[body]
        before = view.bodies[body, DISTANCE]
        dx = view.bodies[body, TO_X] * before + around.motion[other, VX] * elapsed - x
        dy = view.bodies[body, TO_Y] * before + around.motion[other, VY] * elapsed - y
        distance = max(norm(dx, dy), 1e-9)
        gap = view.bodies[body, GAP] + distance - before
        ahead = (dx * want_x + dy * want_y) / distance
        weight = _WEIGHT_BEHIND if is_follower(view, body, want_x, want_y) else (1 + ahead) / 2
        push = weight * _PUSH * math.exp(-max(gap, 0.0) / _PUSH_RANGE)
        ax, ay = ax - push * dx / distance, ay - push * dy / distance
        total_push = total_push + push
        if ahead > 0 and (view.bodies[body, EXTRA_CLEARANCE] > 0 or is_oncoming(view, body, want_x, want_y)):
            sidestep = passing_side(view, body, around, walker, want_x, want_y) * _SIDESTEP * push * ahead
            ax, ay = ax - sidestep * want_y, ay + sidestep * want_x
    return ax, ay, total_push


@subroutine
def _push_of_walls(view: View, walls: int, x: float, y: float) -> tuple[float, float]:
    """Only the nearest wall pushes, so that the force does not depend on how many segments a wall is drawn with."""
    least = math.inf
    to_x, to_y = 0.0, 0.0
    for wall in range(walls):
        gap = view.walls[wall, GAP] - x * view.walls[wall, TO_X] - y * view.walls[wall, TO_Y]
        if gap < least:
            least = gap
            to_x, to_y = view.walls[wall, TO_X], view.walls[wall, TO_Y]
    push = _WALL_PUSH * math.exp(-max(least, 0.0) / _WALL_PUSH_RANGE)
    return -push * to_x, -push * to_y
