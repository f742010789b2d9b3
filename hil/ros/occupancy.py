"""One floor of the world as an occupancy grid."""

import math

import numpy as np
from PIL import Image, ImageDraw

from hil.core.arrays import Flags, Floats
from hil.core.geometry.segments import at_height
from hil.core.world import World
from hil.ros import messages
from hil.ros.cdr import Fields

_FINEST = 0.05  # metres, as in Nav2's own maps
_MOST_CELLS = 16_000_000
_FREE, _OCCUPIED, _UNKNOWN = 0, 100, 255  # The last is -1 as a signed byte.


def occupancy_grid(
    t: float, frame: str, world: World, z: float, height: float, origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
) -> Fields:
    """The walls that are in the way of a body which stands at `z`. Doors are open, and the bounds are walls.

    `origin` is the x, y and heading of the world's origin in `frame`.
    """
    (left, bottom), (right, top) = world.bounds
    size = _FINEST
    while ((right - left) / size + 2) * ((top - bottom) / size + 2) > _MOST_CELLS:
        size *= 2
    # A cell's centre lies on the lowest corner, so that a wall at round coordinates runs through its cells' middles.
    corner = np.array([left, bottom]) - size / 2
    columns, rows = round((right - left) / size) + 1, round((top - bottom) / size) + 1

    def in_cells(edges: Floats) -> Floats:
        cells: Floats = (edges[:, :4] - np.tile(corner, 2)) / size
        return cells

    floor = world.floor_at(z)
    outlines, holes = (in_cells(edges[edges[:, 4] == floor]) for edges in (world.outlines, world.holes))
    is_free = _enclosed(outlines, rows, columns) if len(outlines) else np.ones((rows, columns), np.bool_)
    picture = Image.fromarray(np.where(is_free & ~_enclosed(holes, rows, columns), _FREE, _UNKNOWN).astype(np.uint8))
    pen = ImageDraw.Draw(picture)
    for wall in np.floor(in_cells(world.walls[at_height(world.walls, z, height)])).tolist():
        pen.line(wall, _OCCUPIED)
    pen.rectangle((0, 0, columns - 1, rows - 1), outline=_OCCUPIED)

    x, y, heading = origin
    placed = complex(x, y) + complex(*corner) * complex(math.cos(heading), math.sin(heading))
    pose = messages.pose(placed.real, placed.imag, heading)
    return {
        "header": messages.header(t, frame),
        "info": {"resolution": size, "width": columns, "height": rows, "origin": pose},
        "data": np.asarray(picture).view(np.int8).ravel(),
    }


def _enclosed(edges: Floats, rows: int, columns: int) -> Flags:
    """The cells whose centres lie inside a counter-clockwise loop of the edges, which are measured in cells."""
    crossings = np.zeros((rows, columns + 1), np.int8)
    for ax, ay, bx, by in edges.tolist():
        crossed = np.arange(max(math.ceil(min(ay, by) - 0.5), 0), min(math.ceil(max(ay, by) - 0.5), rows))
        if len(crossed):
            x = ax + (crossed + 0.5 - ay) * (bx - ax) / (by - ay)
            crossings[crossed, np.ceil(x - 0.5).clip(0, columns).astype(np.int64)] += 1 if by < ay else -1
    return crossings.cumsum(axis=1, dtype=np.int8)[:, :-1] > 0
