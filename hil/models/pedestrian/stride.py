"""From a wish to a step. Whatever a model of movement asks for, the step that is taken touches nothing."""

import math

from hil.core.arrays import Floats
from hil.core.geometry.primitives import norm, wrap
from hil.core.kernel import subroutine
from hil.core.messages import AX, AY, HEADING, TURN, VX, VY, X, Y
from hil.models.pedestrian.view import GAP, TO_X, TO_Y, View, Walker

_SKIN = 0.001  # metres that are always left
_ARRIVED = 0.01  # metres
_STOPPING = 0.4  # seconds
_WALKING = 0.3  # m/s towards the goal, below which a person faces the goal rather than the way that they move


@subroutine
def wish(pose: Floats, target: Floats, free_speed: float) -> tuple[float, float, float]:
    """The direction of the target, which is 0 with nowhere to go, and the speed if nobody were in the way."""
    if target[2] < _ARRIVED:
        return 0.0, 0.0, 0.0
    dx, dy = target[0] - pose[X], target[1] - pose[Y]
    length = max(norm(dx, dy), 1e-9)
    return dx / length, dy / length, min(free_speed, target[2] / _STOPPING)


@subroutine
def keep_clear(
    view: View, near: int, walls: int, walker: Walker, vx: float, vy: float, dt: float
) -> tuple[float, float]:
    """The velocity, bent and then slowed so that it uses at most the gap to each wall and half that to each body."""
    length = norm(vx, vy) * dt
    longest = walker.sight / 2 - walker.radius  # Beyond it, two who cannot see each other yet might meet.
    scale = dt if length <= longest else dt * longest / length
    dx, dy = _slide(view.bodies, near, 0.5, vx * scale, vy * scale)
    dx, dy = _slide(view.walls, walls, 1.0, dx, dy)
    share = min(_share_that_fits(view.bodies, near, 0.5, dx, dy), _share_that_fits(view.walls, walls, 1.0, dx, dy))
    return share * dx / dt, share * dy / dt


@subroutine
def _slide(things: Floats, count: int, share: float, dx: float, dy: float) -> tuple[float, float]:
    for thing in range(count):
        excess = dx * things[thing, TO_X] + dy * things[thing, TO_Y] - share * max(things[thing, GAP] - _SKIN, 0.0)
        if excess > 0:
            dx, dy = dx - excess * things[thing, TO_X], dy - excess * things[thing, TO_Y]
    return dx, dy


@subroutine
def _share_that_fits(things: Floats, count: int, share: float, dx: float, dy: float) -> float:
    fits = 1.0
    for thing in range(count):
        closing = dx * things[thing, TO_X] + dy * things[thing, TO_Y]
        allowed = share * max(things[thing, GAP] - _SKIN, 0.0)
        if closing > allowed + 1e-12:
            fits = min(fits, allowed / closing)
    return fits


@subroutine
def advance(pose: Floats, vx: float, vy: float, want_x: float, want_y: float, dt: float) -> None:
    """One who is held up faces the goal, which is how the others tell where they want to go."""
    heading = pose[HEADING]
    if want_x != 0 or want_y != 0:
        is_walking = vx * want_x + vy * want_y > _WALKING
        heading = math.atan2(vy if is_walking else want_y, vx if is_walking else want_x)
    pose[TURN], pose[HEADING] = wrap(heading - pose[HEADING]) / dt, heading
    pose[AX], pose[AY] = (vx - pose[VX]) / dt, (vy - pose[VY]) / dt
    pose[VX], pose[VY] = vx, vy
    pose[X] += vx * dt
    pose[Y] += vy * dt
