"""Plane geometry for kernels. A wall is a row x1, y1, x2, y2, bottom, top."""

import math
from typing import Any

import numpy as np

from hil.core.arrays import Flags, Floats
from hil.core.kernel import subroutine

BOTTOM, TOP = 4, 5

_MOST_PAIRS = 1_000_000  # of a point and an edge that are held in memory at once


@subroutine
def norm(x: float, y: float) -> float:
    # Several times faster than hypot, whose care for overflow no distance here needs.
    return math.sqrt(x * x + y * y)


@subroutine
def wrap(angle: float) -> float:
    """The same direction, within [-pi, pi)."""
    return angle - math.tau * math.floor(angle / math.tau + 0.5)


@subroutine
def share_along(x: float, y: float, ax: float, ay: float, bx: float, by: float) -> float:
    """Where on the segment a-b the point nearest to (x, y) lies: 0 at a, 1 at b."""
    dx, dy = bx - ax, by - ay
    squared = dx * dx + dy * dy
    return min(1.0, max(0.0, ((x - ax) * dx + (y - ay) * dy) / squared)) if squared > 0 else 0.0


@subroutine
def offset_to_segment(x: float, y: float, ax: float, ay: float, bx: float, by: float) -> tuple[float, float]:
    """The shortest vector from (x, y) to the segment a-b."""
    share = share_along(x, y, ax, ay, bx, by)
    return ax + share * (bx - ax) - x, ay + share * (by - ay) - y


@subroutine
def offset_to_wall(x: float, y: float, walls: Floats, wall: int) -> tuple[float, float]:
    return offset_to_segment(x, y, walls[wall, 0], walls[wall, 1], walls[wall, 2], walls[wall, 3])


@subroutine
def crossing(ax: float, ay: float, bx: float, by: float, walls: Floats, wall: int) -> float:
    """Where the segment a-b crosses the wall, from 0 at a to 1 at b; infinity if it does not."""
    dx, dy = bx - ax, by - ay
    ex, ey = walls[wall, 2] - walls[wall, 0], walls[wall, 3] - walls[wall, 1]
    determinant = dx * ey - dy * ex
    if determinant == 0:
        return math.inf
    fx, fy = walls[wall, 0] - ax, walls[wall, 1] - ay
    along, on_wall = (fx * ey - fy * ex) / determinant, (fx * dy - fy * dx) / determinant
    return float(along) if 0 <= along <= 1 and 0 <= on_wall <= 1 else math.inf


def crossings(starts: Floats, ends: Floats, walls: Floats) -> Floats:
    """[..., w]: `crossing` for each of the segments from `starts` to `ends` [..., 2] and each wall, outside kernels."""
    (ax, ay), (dx, dy) = (np.moveaxis(points, -1, 0)[..., None] for points in (starts, ends - starts))
    ex, ey, fx, fy = walls[:, 2] - walls[:, 0], walls[:, 3] - walls[:, 1], walls[:, 0] - ax, walls[:, 1] - ay
    with np.errstate(divide="ignore", invalid="ignore"):
        determinants = dx * ey - dy * ex
        along, on_wall = (fx * ey - fy * ex) / determinants, (fx * dy - fy * dx) / determinants
    return np.where((along >= 0) & (along <= 1) & (on_wall >= 0) & (on_wall <= 1), along, np.inf)


def offsets_to(point: Floats, walls: Floats) -> Floats:
    """[..., w, 2]: `offset_to_wall` for each of the points [..., 2] and each wall, outside kernels."""
    starts, spans = walls[:, :2] - point[..., None, :2], walls[:, 2:4] - walls[:, :2]
    shares = np.clip(-(starts * spans).sum(axis=-1) / (spans * spans).sum(axis=-1), 0, 1)
    offsets: Floats = starts + shares[..., None] * spans
    return offsets


def enclosed(points: Floats, edges: Floats) -> Flags:
    """Which of the points [n, 2 or more] the loops of edges [k, 4 or more] go round counter-clockwise."""
    windings = np.zeros(len(points))
    batch = 1 + _MOST_PAIRS // (1 + len(edges))
    for first in range(0, len(points), batch):
        x, y = points[first : first + batch, :2].T
        rows, crossed = np.nonzero((edges[:, 1] <= y[:, None]) != (edges[:, 3] <= y[:, None]))
        ax, ay, bx, by = edges[crossed, :4].T
        is_to_the_east = ax + (y[rows] - ay) * (bx - ax) / (by - ay) > x[rows]
        windings[first : first + batch] = np.bincount(rows, np.sign(by - ay) * is_to_the_east, len(x))
    return windings > 0


@subroutine
def closest_to_wall(ax: float, ay: float, bx: float, by: float, walls: Floats, wall: int) -> tuple[float, float]:
    """The least distance between the segment a-b and the wall, and where on the segment that is, from 0 to 1."""
    along = crossing(ax, ay, bx, by, walls, wall)
    if along <= 1:
        return 0.0, along
    least, where = math.inf, 0.0
    for end in range(2):
        x, y = (bx, by) if end else (ax, ay)
        dx, dy = offset_to_wall(x, y, walls, wall)
        if dx * dx + dy * dy < least:
            least, where = dx * dx + dy * dy, float(end)
        x, y = walls[wall, 2 * end], walls[wall, 2 * end + 1]
        along = share_along(x, y, ax, ay, bx, by)
        dx, dy = ax + along * (bx - ax) - x, ay + along * (by - ay) - y
        if dx * dx + dy * dy < least:
            least, where = dx * dx + dy * dy, along
    return math.sqrt(least), where


@subroutine
def in_the_way(walls: Floats, wall: int, z: float, height: float) -> bool:
    """Whether the wall shares any height with a body that stands at z."""
    return bool(walls[wall, BOTTOM] < z + height and z < walls[wall, TOP])


def at_height(walls: Floats, z: Any, height: float) -> Flags:
    """`in_the_way` for each wall, outside kernels. With z [n, 1] the answer is [n, w]."""
    flags: Flags = (walls[:, BOTTOM] < z + height) & (z < walls[:, TOP])
    return flags
