"""Tests of whether an agent has reached a point."""

import math
from collections.abc import Sequence

from hil.core.agent import Me
from hil.core.arrays import Floats

_SAME_FLOOR = 1.0  # metres of height
_STANDING = 0.1  # m/s


def is_near(me: Me, point: Sequence[float] | Floats, reach: float) -> bool:
    return math.dist(me.position[:2], point[:2]) <= reach and bool(abs(me.position[2] - point[2]) < _SAME_FLOOR)


def stands(me: Me) -> bool:
    return math.hypot(*me.velocity) < _STANDING


def stands_at(me: Me, point: Sequence[float] | Floats, reach: float) -> bool:
    return is_near(me, point, reach) and stands(me)
