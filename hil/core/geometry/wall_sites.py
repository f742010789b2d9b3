"""The points that represent the walls in a roadmap.

They are close together wherever a passage could be narrow. In the open they are further apart, in proportion to the
distance from everything else. So a long wall adds points only with the logarithm of its length.
"""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from hil.core.arrays import Flags, Floats
from hil.core.geometry.spatial_index import ranks
from hil.core.random import Random

_SPACING = 0.1  # metres
_MOST_POINTS = 200_000
_FEW_WALLS = 1000.0  # metres in all, up to which it is not worth looking for open stretches
_LONG_WALL = 20.0  # metres
_SHORTEST_STRETCH = 0.5  # metres
# A stretch is open if nothing else is within this many times its length. A passage there seems up to 1.4% narrower.
_OPEN_ROOM = 6.0
_JITTER = 1e-4  # metres
_TOLERANCE = 0.01  # metres. It covers the rounding and the jitter.


class Sites(NamedTuple):
    points: Floats
    """[n, 2]"""
    spacings: Floats
    """[n]: at least the distance from each point to its neighbours along a wall."""


def wall_sites(walls: Floats, corners: Floats) -> Sites:
    """For the walls [w, 4] of a world with these corners [2, 2], whose middle is the origin."""
    stretches, is_open = _stretches(walls)
    spans = stretches[:, 2:] - stretches[:, :2]
    lengths = np.hypot(*spans.T)
    spacing = max(_SPACING, float(lengths[~is_open].sum()) / _MOST_POINTS)
    counts = np.where(is_open, 1, np.ceil(lengths / spacing).astype(np.int64).clip(1)) + 1
    owners = np.repeat(np.arange(len(stretches)), counts)
    shares = ranks(counts) / (counts[owners] - 1)
    points = stretches[owners, :2] + spans[owners] * shares[:, None]
    points, numbers = np.unique(points.round(3), axis=0, return_inverse=True)
    # Four distant corners keep straight walls off the convex hull. The jitter keeps any four sites off one circle.
    far_corners = 3 * (np.abs(corners).max() + 1) * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    points = np.vstack([points, far_corners])
    jitter = Random(np.zeros(1, np.uint64), 0).uniform("jitter", len(points), 2)[0] - 0.5
    spacings = np.full(len(points), spacing)
    np.maximum.at(spacings, numbers.ravel(), np.where(is_open, lengths + _TOLERANCE, 0.0)[owners])
    return Sites(points + _JITTER * jitter, spacings)


def _stretches(walls: Floats) -> tuple[Floats, Flags]:
    """The walls cut into stretches [k, 4], and which of those are open. An open stretch needs only its two ends."""
    lengths = _lengths(walls)
    if lengths.sum() <= _FEW_WALLS:
        return walls, np.zeros(len(walls), np.bool_)
    features = _Features(walls)
    crowded = [walls[lengths < _LONG_WALL]]
    in_the_open = [walls[:0]]
    pending = walls[lengths >= _LONG_WALL]
    while len(pending):
        is_open = features.are_far_from(pending)
        is_halved = ~is_open & (_lengths(pending) >= 2 * _SHORTEST_STRETCH)
        in_the_open.append(pending[is_open])
        crowded.append(pending[~is_open & ~is_halved])
        starts, ends = np.hsplit(pending[is_halved], 2)
        middles = (starts + ends) / 2
        pending = np.block([[starts, middles], [middles, ends]])
    stretches = np.vstack([*in_the_open, *crowded])
    return stretches, np.arange(len(stretches)) < sum(map(len, in_the_open))


class _Features:
    """What can form a passage with a stretch of wall: the end of any wall, and any wall on another line."""

    def __init__(self, walls: Floats) -> None:
        self._walls = walls
        self._lines = shapely.STRtree(np.asarray(shapely.linestrings(walls.reshape(-1, 2, 2))))
        self._ends = KDTree(walls.reshape(-1, 2))

    def are_far_from(self, stretches: Floats) -> Flags:
        middles = (stretches[:, :2] + stretches[:, 2:]) / 2
        reaches = (_OPEN_ROOM + 0.5) * _lengths(stretches)
        is_far: Flags = self._ends.query(middles)[0] > reaches
        rows = np.flatnonzero(is_far)
        found, walls = self._lines.query(shapely.points(middles[rows]), "dwithin", reaches[rows])
        rows = rows[found]
        is_far[rows[~_lie_along(stretches[rows], self._walls[walls])]] = False
        return is_far


def _lie_along(stretches: Floats, walls: Floats) -> Flags:
    """Row by row, whether a stretch lies on the line of a wall: its own, or one that is drawn over its own."""
    spans = walls[:, None, 2:] - walls[:, None, :2]
    offsets = stretches.reshape(-1, 2, 2) - walls[:, None, :2]
    areas = spans[..., 0] * offsets[..., 1] - spans[..., 1] * offsets[..., 0]
    flags: Flags = np.abs(areas).max(axis=1) <= _JITTER * _lengths(walls)
    return flags


def _lengths(walls: Floats) -> Floats:
    lengths: Floats = np.hypot(*(walls[:, 2:] - walls[:, :2]).T)
    return lengths
