"""Plane geometry on arrays, outside kernels. A wall is a row x1, y1, x2, y2, bottom, top.

This module is separate from `primitives` so that a device host can use it without importing numba.
"""

from typing import Any

import numpy as np

from hil.core.arrays import Flags, Floats

BOTTOM = 4
TOP = 5

_MOST_PAIRS = 1_000_000  # the number of (point, edge) pairs that are held in memory at once


def crossings(starts: Floats, ends: Floats, walls: Floats) -> Floats:
    """[..., w]: `crossing` for each of the segments from `starts` to `ends` [..., 2] and each wall [..., w, 4]."""
    ax, ay = np.moveaxis(starts, -1, 0)[..., None]
    dx, dy = np.moveaxis(ends - starts, -1, 0)[..., None]
    ex, ey = walls[..., 2] - walls[..., 0], walls[..., 3] - walls[..., 1]
    fx, fy = walls[..., 0] - ax, walls[..., 1] - ay
    with np.errstate(divide="ignore", invalid="ignore"):
        determinants = dx * ey - dy * ex
        along = (fx * ey - fy * ex) / determinants
        on_wall = (fx * dy - fy * dx) / determinants
    return np.where((along >= 0) & (along <= 1) & (on_wall >= 0) & (on_wall <= 1), along, np.inf)


def offsets_to(point: Floats, walls: Floats) -> Floats:
    """[..., w, 2]: `offset_to_wall` for each of the points [..., 2] and each wall."""
    starts = walls[:, :2] - point[..., None, :2]
    spans = walls[:, 2:4] - walls[:, :2]
    shares = np.clip(-(starts * spans).sum(axis=-1) / (spans * spans).sum(axis=-1), 0, 1)
    offsets: Floats = starts + shares[..., None] * spans
    return offsets


def enclosed(points: Floats, edges: Floats) -> Flags:
    """Which of the points [n, 2 or more] lie inside a counter-clockwise loop of the edges [k, 4 or more]."""
    windings = np.zeros(len(points))
    batch = 1 + _MOST_PAIRS // (1 + len(edges))
    for first in range(0, len(points), batch):
        x, y = points[first : first + batch, :2].T
        rows, crossed = np.nonzero((edges[:, 1] <= y[:, None]) != (edges[:, 3] <= y[:, None]))
        ax, ay, bx, by = edges[crossed, :4].T
        is_to_the_east = ax + (y[rows] - ay) * (bx - ax) / (by - ay) > x[rows]
        windings[first : first + batch] = np.bincount(rows, np.sign(by - ay) * is_to_the_east, len(x))
    return windings > 0


def at_height(walls: Floats, z: Any, height: float) -> Flags:
    """`in_the_way` for each wall. With z [n, 1] the answer is [n, w]."""
    flags: Flags = (walls[..., BOTTOM] < z + height) & (z < walls[..., TOP])
    return flags


def door_leaves(shut: Floats, openness: Floats) -> Floats:
    """[2k, 6]: the two leaves of each of the doorways [k, 6], as walls. They slide apart from the middle."""
    leaf = (shut[:, 2:4] - shut[:, :2]) * ((1 - openness) / 2)[:, None]
    first, second = shut.copy(), shut.copy()
    first[:, 2:4] = shut[:, :2] + leaf
    second[:, :2] = shut[:, 2:4] - leaf
    return np.vstack([first, second])
