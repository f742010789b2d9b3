"""A placement is the x, y and heading of one coordinate frame within another.

A device's `mount` places it on the body, and its `frame` places its own coordinates in the world.
"""

import functools
import math

Placement = tuple[float, float, float]


def compose(outer: Placement, inner: Placement) -> Placement:
    x, y, heading = outer
    cos, sin = math.cos(heading), math.sin(heading)
    return (
        x + cos * inner[0] - sin * inner[1],
        y + sin * inner[0] + cos * inner[1],
        math.remainder(heading + inner[2], math.tau),
    )


@functools.lru_cache(maxsize=64)  # A mount and a frame are inverted for every reading.
def invert(placement: Placement) -> Placement:
    return compose((0.0, 0.0, -placement[2]), (-placement[0], -placement[1], 0.0))
