"""Finds where a floor that is drawn as polygons ends.

Polygons overlap and share sides, so most sides are not edges of the floor. Each side is cut into short pieces, and a
piece is an edge if there is floor on only one side of it.
"""

import itertools

import numpy as np
import shapely

from hil.core.arrays import Flags, Floats
from hil.core.geometry.segments import enclosed
from hil.core.geometry.spatial_index import ranks
from hil.core.world import Point

_PIECE = 0.05  # metres
_MOST_PIECES = 200_000
_BESIDE = 0.001  # metres from a side at which the floor is looked for
_SEAM = 0.1  # metres; a narrower gap between two polygons comes from drawing by hand


def sides_of(polygons: list[list[Point]]) -> Floats:
    """[k, 4]: x1, y1, x2, y2, counter-clockwise round each polygon. Polygons with under three corners are skipped."""
    found = []
    for corners in polygons:
        sides = [(a, b) for a, b in itertools.pairwise(corners + corners[:1]) if a != b]
        if len(sides) > 2:
            is_clockwise = sum(ax * by - ay * bx for (ax, ay), (bx, by) in sides) < 0
            found += [[*b, *a] if is_clockwise else [*a, *b] for a, b in sides]
    return np.array(found).reshape(-1, 4)


def floor_edges(floors: Floats, holes: Floats, lifts: Floats, walls: Floats) -> Floats:
    """[k, 4]: the edges that no wall stands on. All arguments are segments [n, 4], and the first three form loops.

    A lift's car is floor, even where a hole is drawn for its shaft. Without `floors`, all but the holes is floor.
    """
    sides = np.vstack([floors, holes, lifts])
    if not len(sides):
        return sides
    spans = sides[:, 2:] - sides[:, :2]
    lengths = np.hypot(*spans.T)
    counts = np.ceil(lengths / max(_PIECE, lengths.sum() / _MOST_PIECES)).astype(np.int64)
    owners = np.repeat(np.arange(len(sides)), counts)
    pieces = spans[owners] / counts[owners, None]
    middles = sides[owners, :2] + pieces * (ranks(counts)[:, None] + 0.5)
    leftward = (spans[:, ::-1] * [-1, 1] / lengths[:, None])[owners]

    def is_floor(points: Floats) -> Flags:
        is_drawn = enclosed(points, floors) if len(floors) else np.True_
        return (is_drawn & ~enclosed(points, holes)) | enclosed(points, lifts)

    on_the_left = is_floor(middles + _BESIDE * leftward)
    on_the_right = is_floor(middles - _BESIDE * leftward)
    outward = np.where(on_the_left[:, None], -leftward, leftward)
    is_seam = is_floor(middles + _SEAM * outward) & ~enclosed(middles + _BESIDE * outward, holes)
    is_edge = (on_the_left != on_the_right) & ~is_seam
    # Where a wall stands, a second barrier would push pedestrians away twice as hard.
    edges = np.flatnonzero(is_edge)
    lines = shapely.STRtree(np.asarray(shapely.linestrings(walls.reshape(-1, 2, 2))))
    is_edge[edges[lines.query(shapely.points(middles[edges]), "dwithin", _BESIDE)[0]]] = False

    joins_the_next = is_edge[:-1] & is_edge[1:] & (owners[:-1] == owners[1:])
    is_first = is_edge & np.append(True, ~joins_the_next)
    is_last = is_edge & np.append(~joins_the_next, True)
    return np.hstack([(middles - pieces / 2)[is_first], (middles + pieces / 2)[is_last]])
