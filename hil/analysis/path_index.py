"""The paths of a window in a form for kernels, with a spatial index so that only nearby bodies are compared."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from hil.analysis.timeline import NOWHERE, Window
from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.footprints import Leg, closest_between, has_footprint, pose_of, pose_on
from hil.core.geometry.primitives import norm
from hil.core.geometry.shape import Footprints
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
    """Holds the centre of the box of each of `bodies`. No body reaches further than `spread` from that centre."""
    spread: float


def has_body(window: Window, scenario: Scenario) -> Flags:
    """By agent: whether it has a body in the window."""
    return (window.offsets[1:] > window.offsets[:-1]) & (scenario.radii > 0)


def index_paths(window: Window, scenario: Scenario, bodies: Ints) -> Paths:
    return window.derived((Paths, bodies.tobytes()), lambda: _index(window, scenario, bodies))


def _index(window: Window, scenario: Scenario, bodies: Ints) -> Paths:
    boxes = np.zeros((len(scenario.names), 4))
    seen = np.flatnonzero(np.diff(window.offsets))
    for side, (extreme, axis) in enumerate(itertools.product((np.minimum, np.maximum), (X, Y))):
        boxes[seen, side] = extreme.reduceat(window.motion[:, axis], window.offsets[seen])
    low, high = boxes[bodies, :2], boxes[bodies, 2:]
    spread = float(((high - low).max(axis=1) / 2 + scenario.radii[bodies]).max())
    grid = body_grid((low + high) / 2, spread)
    samples = (window.offsets, window.times, window.motion)
    return Paths(scenario.radii, scenario.heights, *samples, boxes, bodies, grid, spread)


@subroutine
def gather_near(paths: Paths, agent: int, clearance: float, found: Ints) -> int:
    """Find the bodies that may have come within `clearance` of the agent.

    Writes their indices in `paths.bodies` into `found`, and returns how many there are.
    """
    x, y, extent = box_centre(paths.boxes[agent])
    return gather(paths.grid, x, y, extent + paths.radii[agent] + clearance + paths.spread, found)


@subroutine
def box_centre(box: Floats) -> tuple[float, float, float]:
    """The centre of a box, and the distance from the centre to a corner."""
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, norm(box[2] - box[0], box[3] - box[1]) / 2


@subroutine
def box_distance(box: Floats, left: float, bottom: float, right: float, top: float) -> float:
    """A lower bound on the distance between a point in one box and a point in the other."""
    return float(max(left - box[2], box[0] - right, bottom - box[3], box[1] - top, 0.0))


@subroutine
def height_at(times: Floats, motion: Floats, row: int, following: int, t: float) -> tuple[float, float]:
    """The height on a leg at `t`, and its rate of change. The rate is 0 where the path is broken."""
    span = times[following] - times[row]
    z, next_z = motion[row, Z], motion[following, Z]
    rate = (next_z - z) / span if span > 0 and max(z, next_z) != NOWHERE else 0.0
    return z + rate * (t - times[row]), rate


@subroutine
def time_between(start: float, rate: float, low: float, high: float) -> tuple[float, float]:
    """The first and the last `t` at which `start + rate * t` lies between `low` and `high`.

    If it never does, the first is greater than the last.
    """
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


@subroutine
def part_of_leg(paths: Paths, agent: int, row: int, since: float, until: float) -> Leg:
    """The poses at two times on the leg that begins at `row`."""
    following = min(row + 1, paths.offsets[agent + 1] - 1)
    whole = (pose_of(paths.motion[row]), pose_of(paths.motion[following]))
    began = paths.times[row]
    span = paths.times[following] - began
    per_second = 1 / span if span > 0 else 0.0
    return pose_on(whole, (since - began) * per_second), pose_on(whole, (until - began) * per_second)


@subroutine
def exact_gap(
    footprints: Footprints | None,
    paths: Paths,
    pair: tuple[int, int, int, int],
    span: tuple[float, float],
    of_circles: tuple[float, float],
    bound: float,
) -> tuple[float, float]:
    """The least gap of two bodies in a span of time and its share of that span, given those of their outer circles.

    `pair` is the two agents and the rows of their legs. A gap that is not below `bound` may be given as infinite.
    """
    if footprints is None:
        return of_circles
    one, other, a, b = pair
    if not (has_footprint(footprints, one) or has_footprint(footprints, other)):
        return of_circles
    leg, other_leg = part_of_leg(paths, one, a, *span), part_of_leg(paths, other, b, *span)
    return closest_between(footprints, one, leg, other, other_leg, bound)


@subroutine
def shared_part(
    paths: Paths, one: int, other: int, a: int, b: int, start: float, end: float
) -> tuple[float, float, float, float, float, float, bool]:
    """The part of a window in which `one` is on its leg `a`, `other` is on its leg `b`, and they overlap in height.

    Returns when it begins and ends, the offset (x, y) from `one` to `other` at both times, and whether leg `a` ends
    first. If there is no such part, it begins after it ends.
    """
    times, motion, heights = paths.times, paths.motion, paths.heights
    next_a, next_b = min(a + 1, paths.offsets[one + 1] - 1), min(b + 1, paths.offsets[other + 1] - 1)
    is_a_first = times[next_a] <= times[next_b]
    since, until = max(times[a], times[b], start), min(times[next_a], times[next_b], end)
    az, a_climb = height_at(times, motion, a, next_a, since)
    bz, b_climb = height_at(times, motion, b, next_b, since)
    level_from, level_until = time_between(bz - az, b_climb - a_climb, -heights[other], heights[one])
    since, until = since + max(level_from, 0.0), min(since + level_until, until)
    if since > until or motion[a, Z] == NOWHERE:
        return math.inf, -math.inf, 0.0, 0.0, 0.0, 0.0, is_a_first
    ax, ay = point_at(times, motion, a, next_a, since)
    bx, by = point_at(times, motion, b, next_b, since)
    cx, cy = point_at(times, motion, a, next_a, until)
    dx, dy = point_at(times, motion, b, next_b, until)
    return since, until, bx - ax, by - ay, dx - cx, dy - cy, is_a_first
