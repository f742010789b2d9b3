"""Turns a grid of free cells into few straight edges.

The edges never enter a blocked cell, so a clearance measured to them is never more than the grid allows. They may cut
off a strip of free space that is at most `_SLACK` cells wide, so that one edge can replace a staircase of cells.
"""

from collections.abc import Iterator

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import InputError

MOST_CELL_SIDES = 1_000_000
MOST_EDGES = 50_000

_SLACK = 1.5
_HEADINGS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])  # counter-clockwise
_FIRST_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])  # of a cell's side that runs in each heading
_REMEDY = "Clean the speckles from the image, crop it, or use a coarser resolution."


def trace(free: Flags) -> Floats:
    """[k, 4]: x1, y1, x2, y2 in cells, as closed loops with the free space on their left. `free` is [y, x]."""
    edges: list[list[int]] = []
    for loop in _loops(free):
        corners = _simplify(loop)
        if len(corners) > 3:  # Otherwise the loop enclosed an area narrower than `_SLACK`.
            edges += np.hstack([corners[:-1], corners[1:]]).tolist()
        if len(edges) > MOST_EDGES:
            raise InputError(f"the map is over the limit of {MOST_EDGES:,} wall segments. {_REMEDY}")
    return np.array(edges, np.float64).reshape(-1, 4)


def _loops(free: Flags) -> Iterator[Ints]:
    """The corners [k, 2] of each boundary between free and blocked cells. The last corner repeats the first."""
    padded = np.pad(free, 1)
    beyond = (padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2])
    sides = [free & ~neighbours for neighbours in beyond]
    if sum(map(np.count_nonzero, sides)) > MOST_CELL_SIDES:
        raise InputError(f"the free space's outline is over the limit of {MOST_CELL_SIDES:,} pixels. {_REMEDY}")
    cells = [np.argwhere(side)[:, ::-1] for side in sides]
    headings = np.repeat(np.arange(4), [len(some) for some in cells])
    starts = np.vstack(cells) + _FIRST_CORNERS[headings]

    scale = np.array([4, 4 * padded.shape[1]])
    # A side's key encodes its first corner and its heading.
    keys = starts @ scale + headings
    end_keys = (starts + _HEADINGS[headings]) @ scale
    order = np.argsort(keys)
    following = np.zeros(len(keys), np.int64)
    # Right, straight on, left. Left is last and wins, so that blocked cells which touch at a corner form one wall.
    for turn in (3, 0, 1):
        wanted = end_keys + (headings + turn) % 4
        found = order[np.searchsorted(keys, wanted, sorter=order) % max(len(keys), 1)]
        following = np.where(keys[found] == wanted, found, following)

    unvisited = dict(enumerate(following.tolist()))
    for side in range(len(keys)):
        loop = []
        while side in unvisited:
            loop.append(side)
            side = unvisited.pop(side)
        if loop:
            corners = starts[loop][headings[loop] != headings[np.roll(loop, 1)]]
            yield np.vstack([corners, corners[:1]])


def _simplify(loop: Ints) -> Ints:
    """Douglas and Peucker's method (1973), with no tolerance on the blocked side."""
    farthest = int(np.argmax(((loop - loop[0]) ** 2).sum(axis=1)))
    kept = {0, farthest, len(loop) - 1}
    spans = [(0, farthest), (farthest, len(loop) - 1)]
    while spans:
        first, last = spans.pop()
        if last - first < 2:
            continue
        chord = loop[last] - loop[first]
        offsets = loop[first + 1 : last] - loop[first]
        leftward = chord[0] * offsets[:, 1] - chord[1] * offsets[:, 0]
        shares = np.clip(offsets @ chord / max(chord @ chord, 1), 0, 1)
        distances = np.hypot(*(offsets - shares[:, None] * chord).T)
        if distances.max() > _SLACK:
            split = first + 1 + int(np.argmax(distances))
        elif leftward.max() > 0:
            split = first + 1 + int(np.argmax(leftward))
        else:
            continue
        kept.add(split)
        spans += [(first, split), (split, last)]
    return loop[sorted(kept)]
