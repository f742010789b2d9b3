"""The paths of a window as kernels take them, indexed so that only bodies that came near each other are compared."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from hil.analysis.timeline import NOWHERE, Window
from hil.core.arrays import Floats, Ints
from hil.core.geometry.primitives import norm
from hil.core.geometry.spatial_index import Grid, body_grid, gather
from hil.core.kernel import subroutine
from hil.core.messages import X, Y, Z
from hil.core.scenario import Scenario


class Paths(NamedTuple):
    radii: Floats
    heights: Floats
    offsets: Ints
    times: Floats
    motion: Floats
    boxes: Floats
    """[n, 4]: left, bottom, right and top of each agent's path."""
    bodies: Ints
    grid: Grid
    """Holds the middles of the boxes of `bodies`, none of which reaches further than `spread` from its middle."""
    spread: float


def index_paths(window: Window, scenario: Scenario, bodies: Ints) -> Paths:
    boxes, seen = np.zeros((len(scenario.names), 4)), np.flatnonzero(np.diff(window.offsets))
    for side, (extreme, axis) in enumerate(itertools.product((np.minimum, np.maximum), (X, Y))):
        boxes[seen, side] = extreme.reduceat(window.motion[:, axis], window.offsets[seen])
    low, high = boxes[bodies, :2], boxes[bodies, 2:]
    spread = float(((high - low).max(axis=1) / 2 + scenario.radii[bodies]).max())
    samples = (window.offsets, window.times, window.motion)
    return Paths(scenario.radii, scenario.heights, *samples, boxes, bodies, body_grid((low + high) / 2, spread), spread)


@subroutine
def gather_near(paths: Paths, agent: int, gap: float, found: Ints) -> int:
    """Write into `found` the places in `bodies` of all that may have come within `gap`. Returns how many there are."""
    x, y, extent = middle(paths.boxes[agent])
    return gather(paths.grid, x, y, extent + paths.radii[agent] + gap + paths.spread, found)


@subroutine
def middle(box: Floats) -> tuple[float, float, float]:
    """Its middle, and the distance from there to a corner."""
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, norm(box[2] - box[0], box[3] - box[1]) / 2


@subroutine
def apart(box: Floats, left: float, bottom: float, right: float, top: float) -> float:
    """A lower bound on the distance between what two boxes hold."""
    return float(max(left - box[2], box[0] - right, bottom - box[3], box[1] - top, 0.0))


@subroutine
def climb_at(times: Floats, motion: Floats, row: int, following: int, t: float) -> tuple[float, float]:
    """The height on a leg at `t`, and its rate of change. A path that is broken there does not climb."""
    span, z, next_z = times[following] - times[row], motion[row, Z], motion[following, Z]
    rate = (next_z - z) / span if span > 0 and max(z, next_z) != NOWHERE else 0.0
    return z + rate * (t - times[row]), rate


@subroutine
def time_between(start: float, rate: float, low: float, high: float) -> tuple[float, float]:
    """From and until how long after now `start + rate * t` lies between the two. If never, the first is greater."""
    if rate == 0:
        return (-math.inf, math.inf) if low < start < high else (math.inf, -math.inf)
    one, other = (low - start) / rate, (high - start) / rate
    return min(one, other), max(one, other)


@subroutine
def point_at(times: Floats, motion: Floats, row: int, following: int, t: float) -> tuple[float, float]:
    span = times[following] - times[row]
    share = (t - times[row]) / span if span > 0 else 0.0
    x, y = motion[row, X], motion[row, Y]
    return x + share * (motion[following, X] - x), y + share * (motion[following, Y] - y)
