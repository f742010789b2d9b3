"""The geometry that is drawn. A body's mesh faces along x. That of a disc has a radius and a height of 1."""

import math

import numpy as np
import shapely
import trimesh

from hil.core.arrays import Floats, Ints
from hil.core.geometry import markings
from hil.core.geometry.shape import Shape
from hil.core.world import WALL_HEIGHT, Rectangle

Mesh = trimesh.Trimesh

_SIDES = 8
_MARKING_HEIGHT = 0.02  # metres
_MOST_LINES = 150  # of the floor's grid, each way
_ARC_SEGMENTS = 48  # segments in the outline of a sensor's zone


def person() -> Mesh:
    figure = _revolved([0, 0], [0.6, 0], [1, 0.78], [0.3, 0.85], [0.55, 0.93], [0.3, 1], [0, 1])
    return _joined(figure, trimesh.creation.box(bounds=[[0.2, -0.3, 0.91], [0.85, 0.3, 0.95]]))


def machine() -> Mesh:
    arrow = trimesh.creation.extrude_triangulation([[-0.4, -0.5], [0.95, 0], [-0.4, 0.5]], [[0, 1, 2]], 0.1)
    return _joined(_revolved([0, 0], [1, 0], [1, 0.9], [0, 0.9]), arrow.apply_translation([0, 0, 0.9]))


def ring() -> Mesh:
    return _revolved([1.3, 0], [1.7, 0], [1.7, 0.05], [1.3, 0.05], [1.3, 0])


def prism(shape: Shape, height: float) -> Mesh:
    """A body with a footprint, in metres."""
    return _extruded(shapely.Polygon(shape.footprint), height)


def arrow_on(shape: Shape, height: float) -> Mesh:
    """An arrow that lies on a prism and points ahead."""
    arrow = _extruded(shapely.Polygon(markings.arrow(shape)), _MARKING_HEIGHT)
    arrow.apply_translation([0, 0, height])
    return arrow


def ring_around(shape: Shape) -> Mesh:
    """A ring that follows a footprint, in metres."""
    return _extruded(markings.frame(shape, gaps=2.3) - markings.frame(shape), _MARKING_HEIGHT)


def leaf() -> tuple[Floats, Ints]:
    """The vertices and faces of a door's leaf, 1 m wide."""
    box = trimesh.creation.box(bounds=[[-0.5, -0.03, 0], [0.5, 0.03, WALL_HEIGHT]])
    return box.vertices, box.faces


def wall_faces(walls: Floats) -> tuple[Floats, Ints]:
    """The vertices and faces of walls [w, 6]."""
    corners = walls[:, [[0, 1, 4], [2, 3, 4], [2, 3, 5], [0, 1, 5]]]
    faces = 4 * np.arange(len(walls))[:, None, None] + np.array([[0, 1, 2], [0, 2, 3]])
    return corners.reshape(-1, 3), faces.reshape(-1, 3)


def edges(walls: Floats) -> Floats:
    """[2w, 2, 3]: the foot and the top of each wall. A wall has no thickness, so from above only these show."""
    return walls[:, [[0, 1, 4], [2, 3, 4], [0, 1, 5], [2, 3, 5]]].reshape(-1, 2, 3)


def grid(bounds: Rectangle, z: float) -> Floats:
    """[k, 2, 3]: lines at each metre, or at each 10 or 100 in a world that would need too many."""
    (left, bottom), (right, top) = bounds
    pitch = 10 ** max(math.ceil(math.log10(max(right - left, top - bottom) / _MOST_LINES)), 0)
    xs, ys = (
        np.arange(math.floor(low / pitch) * pitch, high + pitch, pitch).clip(low, high)
        for low, high in zip(*bounds, strict=True)
    )
    # Each segment joins two neighbouring crossings, because a long line that passes the camera shows through walls.
    points = np.stack(np.meshgrid(xs, ys, [z]), axis=-1)[:, :, 0]
    pairs = ((points[:-1], points[1:]), (points[:, :-1], points[:, 1:]))
    return np.concatenate([np.stack(pair, axis=2).reshape(-1, 2, 3) for pair in pairs])


def sector(position: Floats, heading: float, reach: float, field_of_view: float) -> Floats:
    """[k, 2, 3]: the line segments that outline a circular sector."""
    angles = heading + np.linspace(-0.5, 0.5, _ARC_SEGMENTS + 1) * field_of_view
    outline = position + reach * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    if field_of_view < math.tau - 0.01:
        outline = np.vstack([position, outline, position])
    return np.stack([outline[:-1], outline[1:]], axis=1)


def about_z(angles: Floats | float) -> Floats:
    """[..., 4] quaternions, w first."""
    halves = np.asarray(angles) / 2
    return np.stack([np.cos(halves), 0 * halves, 0 * halves, np.sin(halves)], axis=-1)


def _extruded(area: shapely.Geometry, height: float) -> Mesh:
    triangles = shapely.orient_polygons(shapely.constrained_delaunay_triangles(area))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]  # Each triangle repeats its first corner.
    vertices, faces = np.unique(corners.reshape(-1, 2), axis=0, return_inverse=True)
    return trimesh.creation.extrude_triangulation(vertices, faces.reshape(-1, 3), height)


def _revolved(*profile: list[float]) -> Mesh:
    return trimesh.creation.revolve(profile, sections=_SIDES)


def _joined(first: Mesh, second: Mesh) -> Mesh:
    return Mesh(
        np.vstack([first.vertices, second.vertices]), np.vstack([first.faces, second.faces + len(first.vertices)])
    )
