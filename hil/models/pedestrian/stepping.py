"""Turns a desired velocity into a step. Whatever a movement model asks for, the step causes no collision."""

import math

from hil.core.arrays import Floats
from hil.core.geometry.primitives import norm, wrap
from hil.core.kernel import subroutine
from hil.core.messages import AX, AY, HEADING, TURN, VX, VY, X, Y
from hil.models.pedestrian.view import GAP, TO_X, TO_Y, View, Walker

_SMALLEST_GAP = 0.001  # metres that are always left to walls and bodies
_ARRIVED = 0.01  # metres
_STOPPING_TIME = 0.4  # seconds
_WALKING_SPEED = 0.3  # m/s towards the goal, below which a person faces the goal rather than the direction of motion


@subroutine
def desired_motion(pose: Floats, target: Floats, free_speed: float) -> tuple[float, float, float]:
    """The direction of the target, which is 0 without a goal, and the speed if nobody were in the way."""
    if target[2] < _ARRIVED:
        return 0.0, 0.0, 0.0
    dx, dy = target[0] - pose[X], target[1] - pose[Y]
    length = max(norm(dx, dy), 1e-9)
    return dx / length, dy / length, min(free_speed, target[2] / _STOPPING_TIME)


@subroutine
def keep_clear(
    view: View, near: int, walls: int, walker: Walker, vx: float, vy: float, dt: float
) -> tuple[float, float]:
    """The velocity, deflected and then reduced. A step uses at most the gap to a wall, and half the gap to a body."""
    length = norm(vx, vy) * dt
    # With a longer step, two people who cannot see each other yet might collide.
    longest = walker.sight / 2 - walker.radius
    scale = dt if length <= longest else dt * longest / length
    dx, dy = _slide(view.bodies, near, 0.5, vx * scale, vy * scale)
    dx, dy = _slide(view.walls, walls, 1.0, dx, dy)
    share = min(_share_that_fits(view.bodies, near, 0.5, dx, dy), _share_that_fits(view.walls, walls, 1.0, dx, dy))
    return share * dx / dt, share * dy / dt


@subroutine
def _slide(obstacles: Floats, count: int, share: float, dx: float, dy: float) -> tuple[float, float]:
    for row in range(count):
        excess = (
            dx * obstacles[row, TO_X]
            + dy * obstacles[row, TO_Y]
            - share * max(obstacles[row, GAP] - _SMALLEST_GAP, 0.0)
        )
        if excess > 0:
            dx, dy = dx - excess * obstacles[row, TO_X], dy - excess * obstacles[row, TO_Y]
    return dx, dy


@subroutine
def _share_that_fits(obstacles: Floats, count: int, share: float, dx: float, dy: float) -> float:
    fits = 1.0
    for row in range(count):
        closing = dx * obstacles[row, TO_X] + dy * obstacles[row, TO_Y]
        allowed = share * max(obstacles[row, GAP] - _SMALLEST_GAP, 0.0)
        if closing > allowed + 1e-12:
            fits = min(fits, allowed / closing)
    return fits


@subroutine
def advance(pose: Floats, vx: float, vy: float, want_x: float, want_y: float, dt: float) -> None:
    """Move by the velocity. A blocked person faces the goal, so that others can see where the person wants to go."""
    heading = pose[HEADING]
    if want_x != 0 or want_y != 0:
        is_walking = vx * want_x + vy * want_y > _WALKING_SPEED
        heading = math.atan2(vy, vx) if is_walking else math.atan2(want_y, want_x)
    pose[TURN] = wrap(heading - pose[HEADING]) / dt
    pose[HEADING] = heading
    pose[AX], pose[AY] = (vx - pose[VX]) / dt, (vy - pose[VY]) / dt
    pose[VX], pose[VY] = vx, vy
    pose[X] += vx * dt
    pose[Y] += vy * dt
