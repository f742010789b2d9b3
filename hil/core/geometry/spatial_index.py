"""Uniform grids that find the walls and the bodies near a point.

Each cell lists its items in ascending order, so a sum over them is the same on every host.
"""

import math
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.geometry.primitives import closest_to_wall, in_the_way, norm, offset_to_wall
from hil.core.kernel import kernel, subroutine

_MOST_WALL_CELLS = 1_000_000
_CELLS_PER_WALL = 5000  # at most, so that a wide world with few walls has a small grid


class Grid(NamedTuple):
    """The items of the cell in `row` and `column` are items[starts[c] : starts[c + 1]], c = row * columns + column."""

    left: float
    bottom: float
    size: float
    columns: int
    rows: int
    starts: Ints
    items: Ints


@subroutine
def cell_of(grid: Grid, x: float, y: float) -> tuple[int, int]:
    """The column and the row. A point outside the grid belongs to the nearest cell."""
    column = min(max((x - grid.left) / grid.size, 0.0), grid.columns - 1.0)
    row = min(max((y - grid.bottom) / grid.size, 0.0), grid.rows - 1.0)
    return int(column), int(row)


@subroutine
def slots_at(grid: Grid, x: float, y: float) -> range:
    """The indexes into `items` of the cell that contains a point."""
    column, row = cell_of(grid, x, y)
    cell = row * grid.columns + column
    return range(grid.starts[cell], grid.starts[cell + 1])


@subroutine
def rows_near(grid: Grid, y: float, reach: float) -> range:
    return range(cell_of(grid, grid.left, y - reach)[1], cell_of(grid, grid.left, y + reach)[1] + 1)


@subroutine
def slots_near(grid: Grid, row: int, x: float, reach: float) -> range:
    """The indexes into `items` of the cells of one row that lie within `reach` of `x`."""
    first, last = cell_of(grid, x - reach, grid.bottom)[0], cell_of(grid, x + reach, grid.bottom)[0]
    return range(grid.starts[row * grid.columns + first], grid.starts[row * grid.columns + last + 1])


@subroutine
def gather(grid: Grid, x: float, y: float, reach: float, found: Ints) -> int:
    """Write into `found` the bodies in all cells within `reach` of the point. Returns how many there are."""
    count = 0
    for row in rows_near(grid, y, reach):
        for slot in slots_near(grid, row, x, reach):
            found[count] = grid.items[slot]
            count += 1
    return count


def body_grid(motion: Floats, size: float) -> Grid:
    """Sort bodies into cells of this size, or into larger cells if the bodies are few and far apart."""
    count = len(motion)
    starts = np.empty(8 * count + 65, np.int64)
    items = np.empty(count, np.int64)
    return Grid(*_sort_into_cells(motion, float(size), starts, items, np.empty_like(items)), starts, items)


@kernel
def _sort_into_cells(
    motion: Floats, size: float, starts: Ints, items: Ints, cells: Ints
) -> tuple[float, float, float, int, int]:
    """Returns the first five fields of the grid. The cells are enlarged until `starts` has room for all of them."""
    count = len(motion)
    left, bottom = (motion[0, 0], motion[0, 1]) if count else (0.0, 0.0)
    right, top = left, bottom
    for body in range(count):
        left, right = min(left, motion[body, 0]), max(right, motion[body, 0])
        bottom, top = min(bottom, motion[body, 1]), max(top, motion[body, 1])
    while ((right - left) / size + 1) * ((top - bottom) / size + 1) > len(starts) - 1:
        size *= 1.5
    columns, rows = int((right - left) / size) + 1, int((top - bottom) / size) + 1
    grid = Grid(left, bottom, size, columns, rows, starts, items)
    for cell in range(columns * rows + 1):
        starts[cell] = 0
    for body in range(count):
        column, row = cell_of(grid, motion[body, 0], motion[body, 1])
        cells[body] = row * columns + column
        starts[cells[body]] += 1
    for cell in range(columns * rows):
        starts[cell + 1] += starts[cell]
    for body in range(count - 1, -1, -1):
        starts[cells[body]] -= 1
        items[starts[cells[body]]] = body
    return left, bottom, size, columns, rows


def wall_grid(walls: Floats, reach: float) -> Grid:
    """A grid in which the cell of a point lists every wall within `reach` of that point."""
    ends = walls[:, :4].reshape(-1, 2) if len(walls) else np.zeros((1, 2))
    low, high = ends.min(axis=0) - reach, ends.max(axis=0) + reach
    most_cells = min(_CELLS_PER_WALL * (len(walls) + 1), _MOST_WALL_CELLS)
    size = max(0.5, reach / 2, math.sqrt(np.prod(high - low) / most_cells))
    columns, rows = (int(extent / size) + 1 for extent in high - low)

    # Walls are cut into pieces no longer than a cell, so that a long diagonal is listed only in the cells along it.
    spans = walls[:, 2:4] - walls[:, :2]
    pieces = (np.hypot(*spans.T) / size).astype(np.int64) + 1
    owners = np.repeat(np.arange(len(walls)), pieces)
    piece = spans[owners] / pieces[owners, None]
    centres = walls[owners, :2] + piece * (ranks(pieces)[:, None] + 0.5) - low
    last_cell = [columns - 1, rows - 1]
    first, last = (
        np.clip((centres + side * (np.abs(piece) / 2 + reach)) // size, 0, last_cell).astype(np.int64)
        for side in (-1, 1)
    )
    widths, heights = (last - first + 1).T
    piece_of_cell = np.repeat(np.arange(len(owners)), widths * heights)
    up, across = np.divmod(ranks(widths * heights), widths[piece_of_cell])
    cells = (first[piece_of_cell, 1] + up) * columns + first[piece_of_cell, 0] + across
    pairs = np.sort(cells * (len(walls) + 1) + owners[piece_of_cell])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # `np.unique` takes several times as long.
    cells, items = np.divmod(pairs, len(walls) + 1)
    starts = np.bincount(cells + 1, minlength=columns * rows + 1).cumsum()
    return Grid(float(low[0]), float(low[1]), size, columns, rows, starts, items)


def items_at(grid: Grid, points: Floats) -> Ints:
    """[n, k]: the items in the cell of each of the points [n, 2 or more], padded with -1. For code outside kernels."""
    last_cell = [grid.columns - 1, grid.rows - 1]
    columns, rows = np.clip((points[:, :2] - [grid.left, grid.bottom]) / grid.size, 0, last_cell).astype(np.int64).T
    cells = rows * grid.columns + columns
    firsts = grid.starts[cells, None]
    counts = grid.starts[cells + 1, None] - firsts
    places = np.arange(counts.max(initial=0))
    return np.where(places < counts, grid.items.take(firsts + places, mode="clip"), -1)


def ranks(counts: Ints) -> Ints:
    """0, 1, ... up to each count in turn: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


class Walls(NamedTuple):
    """Walls [w, 6], indexed for queries that look no further than `reach`."""

    segments: Floats
    grid: Grid
    reach: float

    def around(self, x: float, y: float) -> Floats:
        """[k, 6]: all walls within reach of a point, and perhaps more. This is for code outside kernels."""
        first, end = _slots_at(self.grid, x, y)
        return self.segments[self.grid.items[first:end]]


@kernel
def _slots_at(grid: Grid, x: float, y: float) -> tuple[int, int]:
    slots = slots_at(grid, x, y)
    return slots.start, slots.stop


@subroutine
def room_at(walls: Walls, x: float, y: float, z: float, height: float) -> float:
    """The distance to the nearest wall, or the reach if that is less."""
    least = walls.reach
    for slot in slots_at(walls.grid, x, y):
        wall = walls.grid.items[slot]
        if in_the_way(walls.segments, wall, z, height):
            dx, dy = offset_to_wall(x, y, walls.segments, wall)
            least = min(least, norm(dx, dy))
    return least


@kernel
def has_room(walls: Walls, ax: float, ay: float, bx: float, by: float, z: float, height: float, room: float) -> bool:
    """Whether all of the line a-b is at least `room` from every wall. `room` must be well below the reach."""
    probes = int(norm(bx - ax, by - ay) / (2 * (walls.reach - room))) + 1
    probe = 0
    while probe < probes:
        share = (probe + 0.5) / probes
        x, y = ax + share * (bx - ax), ay + share * (by - ay)
        for slot in slots_at(walls.grid, x, y):
            wall = walls.grid.items[slot]
            if in_the_way(walls.segments, wall, z, height) and (
                closest_to_wall(ax, ay, bx, by, walls.segments, wall)[0] < room
            ):
                return False
        probe += 1
        if walls.grid.size > 2 * walls.reach:  # In a wide world, many probes fall into one cell.
            probe += int(probes * _share_in_cell(walls.grid, x, y, bx - ax, by - ay))
    return True


@subroutine
def _share_in_cell(grid: Grid, x: float, y: float, dx: float, dy: float) -> float:
    """The share of the move (dx, dy) for which a point is sure to stay in its cell."""
    column, row = cell_of(grid, x, y)
    share = 1.0
    if dx:
        share = min(share, (grid.left + (column + (dx > 0)) * grid.size - x) / dx)
    if dy:
        share = min(share, (grid.bottom + (row + (dy > 0)) * grid.size - y) / dy)
    return max(share, 0.0)


def clearances_at(walls: Walls, points: Floats, z: float, height: float) -> Floats:
    """`room_at` for each of the points [n, 2 or more], outside kernels."""
    rooms = np.empty(len(points))
    _measure_rooms(walls, np.ascontiguousarray(points), z, height, rooms)
    return rooms


@kernel
def _measure_rooms(walls: Walls, points: Floats, z: float, height: float, rooms: Floats) -> None:
    for index in range(len(points)):
        rooms[index] = room_at(walls, points[index, 0], points[index, 1], z, height)
