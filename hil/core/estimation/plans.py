"""Following a plan: rows of seconds after a state, x, y and z, by ascending time, and joined by straight lines."""

import math

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.primitives import norm, wrap
from hil.core.kernel import kernel
from hil.core.messages import COLUMNS, HEADING, VX, VY, X

STANDING_SPEED = 0.05  # m/s. A slower body has no direction of travel.


def from_reading(plan: Floats, lag: float, position: Floats) -> Floats:
    """The plan of a real body's mind, counted from a reading that was taken `lag` seconds after the plan was made.

    The plan begins with the mind's own position. If the reading is the newer, the plan is moved to pass through it.
    """
    seconds = plan[:, 0] - lag
    miss = position - [np.interp(lag, plan[:, 0], axis) for axis in plan[:, 1:].T] if lag > 0 else 0.0
    points: Floats = np.column_stack([seconds, plan[:, 1:] + miss])[seconds > 0]
    return points


@kernel
def follow_plans(plans: Floats, counts: Ints, states: Floats, ahead: Floats, is_fresh: Flags, motion: Floats) -> None:
    """Put each body that has a plan where it will be `ahead` seconds after its state. `counts` are the plans' lengths.

    On the first leg a fresh state still tells the heading and the rates best, so those stay as `motion` has them.
    """
    for row in range(len(motion)):
        if not counts[row] or ahead[row] <= 0:
            continue
        plan = plans[row]
        state = states[row]
        estimate = motion[row]
        # A body that reverses, or moves sideways, keeps its angle to the direction of travel.
        is_moving = norm(state[VX], state[VY]) > STANDING_SPEED
        slip = state[HEADING] - math.atan2(state[VY], state[VX]) if is_moving else 0.0
        if not is_fresh[row] or ahead[row] > plan[0, 0]:
            for column in range(VX, COLUMNS):
                estimate[column] = 0.0
        for axis in range(3):
            estimate[X + axis] = state[X + axis]
        since = 0.0
        for point in range(counts[row]):
            seconds = plan[point, 0] - since
            if ahead[row] <= since or seconds <= 0:
                break
            east, north = plan[point, 1] - estimate[X], plan[point, 2] - estimate[X + 1]
            if point and norm(east, north) > STANDING_SPEED * seconds:
                estimate[HEADING] = wrap(math.atan2(north, east) + slip)
            is_on_leg = ahead[row] <= plan[point, 0]
            for axis in range(3):
                speed = (plan[point, 1 + axis] - estimate[X + axis]) / seconds
                if not is_on_leg:
                    estimate[X + axis] = plan[point, 1 + axis]
                    continue
                estimate[X + axis] += speed * (ahead[row] - since)
                if point or not is_fresh[row]:
                    estimate[VX + axis] = speed
            since = plan[point, 0]
