"""The shape of an IFC element, and what it covers in a floor plan."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hil.core.arrays import Floats

Element = Any  # an entity of ifcopenshell, whose attributes depend on its class and on the file's schema

_SEAM = 0.02  # metres; a gap of up to twice this is closed
_SKIN = 0.002  # metres that stay on each side of a surface, so that a pane without thickness is still an area


@dataclass(frozen=True, eq=False)
class Mesh:
    element: Element
    triangles: Floats
    """[t, 3 corners, xyz], in metres."""

    @cached_property
    def bottom(self) -> float:
        return float(self.triangles[..., 2].min())

    @cached_property
    def top(self) -> float:
        return float(self.triangles[..., 2].max())

    @cached_property
    def points(self) -> Floats:
        """[n, 2]"""
        return self.triangles[..., :2].reshape(-1, 2)

    @cached_property
    def hull(self) -> BaseGeometry:
        return shapely.LineString(self.points).convex_hull

    def from_above(self) -> BaseGeometry:
        faces = np.asarray(shapely.polygons(self.triangles[..., :2]))
        return shapely.union_all(faces[shapely.area(faces) > 1e-8], grid_size=1e-4)

    def between(self, low: float, high: float) -> list[BaseGeometry]:
        """Lines and areas that together cover what lies between two heights, as seen from above."""
        heights = self.triangles[..., 2]
        triangles = self.triangles[(heights.max(axis=1) > low) & (heights.min(axis=1) < high)]
        if not len(triangles):
            return []
        heights = triangles[..., 2:]
        corners = np.where((low <= heights) & (heights <= high), triangles[..., :2], np.nan)
        points = np.concatenate([corners, _crossings(triangles, low), _crossings(triangles, high)], axis=1)
        return [*_from_above(triangles, points), _cut(triangles, (max(low, self.bottom) + min(high, self.top)) / 2)]


def joined(pieces: list[BaseGeometry]) -> BaseGeometry:
    """One set of areas, without seams."""
    grown = shapely.buffer(np.array(pieces, object), _SEAM, cap_style="square", join_style="mitre", mitre_limit=1.5)
    return shapely.buffer(shapely.union_all(grown), _SKIN - _SEAM, join_style="mitre")


def _crossings(triangles: Floats, z: float) -> Floats:
    """[t, 3, 2]: where each side passes this height, or NaN."""
    starts = triangles
    ends = np.roll(triangles, -1, axis=1)
    passes = (starts[..., 2:] < z) != (ends[..., 2:] < z)
    shares = (z - starts[..., 2:]) / np.where(passes, ends[..., 2:] - starts[..., 2:], np.nan)
    crossings: Floats = starts[..., :2] + shares * (ends[..., :2] - starts[..., :2])
    return crossings


def _from_above(triangles: Floats, points: Floats) -> list[BaseGeometry]:
    """What the points [t, n, 2 or NaN] on each triangle span. An upright triangle gives a line, and not a sliver."""
    sides = triangles[..., :2] - np.roll(triangles[..., :2], 1, axis=1)
    rows = np.arange(len(sides))
    longest = sides[rows, np.linalg.norm(sides, axis=2).argmax(axis=1)]
    twice_the_area = np.abs(sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0])
    is_upright = twice_the_area <= _SKIN / 2 * np.linalg.norm(longest, axis=1)
    along = (points * longest[:, None]).sum(axis=2)
    ends = np.stack([points[rows, np.nanargmin(along, axis=1)], points[rows, np.nanargmax(along, axis=1)]], axis=1)
    lines = shapely.linestrings(np.unique(ends[is_upright].round(4), axis=0))
    sloping = points[~is_upright]
    owners, columns = np.nonzero(~np.isnan(sloping[..., 0]))
    areas = shapely.convex_hull(shapely.multipoints(sloping[owners, columns], indices=owners)) if len(owners) else []
    return [*np.asarray(lines), *np.asarray(areas)]


def _cut(triangles: Floats, z: float) -> BaseGeometry:
    """The inside of a solid at this height. Its upright faces alone would give only its outline."""
    crossings = _crossings(triangles, z)
    lines = crossings[~np.isnan(crossings[..., 0])].reshape(-1, 2, 2)
    return shapely.build_area(shapely.union_all(shapely.linestrings(lines), grid_size=1e-4))
