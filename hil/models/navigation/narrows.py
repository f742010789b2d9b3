"""Finds the parts of a route in which a body with a footprint has no room to turn.

A disc can take a doorway at a slant. A long body must be square to it before its nose gets there, and stay so until its
tail is through. The roadmap's path runs midway between the walls, so in such places the route keeps to that path.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.geometry.spatial_index import Walls, clearances_at, has_room
from hil.models.navigation.resampling import LONG_PATH, distances_along, resample, resample_within

_SPACING = 0.05  # metres between the points at which the room is measured
_LEGS = 500  # into which a long path is cut, to find the parts that are worth measuring
_TOLERANCE = 0.02  # metres by which the route may differ from the middle of a passage
_ROOM_TOLERANCE = 0.06  # metres. A waypoint is also kept where a passage begins to widen or to narrow.


def split_at_narrows(
    path: Floats, walls: Walls, z: float, height: float, turning_room: float, lead_in: float
) -> Iterator[tuple[Floats, bool]]:
    """Pieces of a roadmap's path [k, 2], each with whether it is narrow. A piece begins where the last one ended.

    A narrow piece has `lead_in` metres added at each end, and only the points that it needs.
    """
    start, goal = path[0], path[-1]
    middle = _points_to_measure(path[1:-1], walls, z, height, turning_room, lead_in)
    # A body that is on the path already, or whose goal is, need not go to the path's end and back.
    first, last = _index_near(middle, start, lead_in, 0), _index_near(middle, goal, lead_in, len(middle) - 1)
    middle = middle[first : last + 1]
    rooms = clearances_at(walls, middle, z, height)
    along = np.cumsum(np.hypot(*np.diff(middle, axis=0, prepend=middle[:1]).T))
    tight = np.concatenate([[-np.inf], along[rooms < turning_room], [np.inf]])
    following = tight.searchsorted(along)
    is_narrow = np.minimum(along - tight[following - 1], tight[following] - along) <= lead_in
    here = start[None]
    done = 0
    for begin, end in np.flatnonzero(np.diff(is_narrow, prepend=False, append=False)).reshape(-1, 2).tolist():
        if end - begin > 1:
            yield np.vstack([here, middle[done : begin + 1]]), False
            profile = np.column_stack([along, rooms])[begin:end]
            kept = np.union1d(_corners(middle[begin:end], _TOLERANCE), _corners(profile, _ROOM_TOLERANCE))
            yield middle[begin + kept], True
            here = middle[end - 1 : end]
            done = end
    yield np.vstack([here, middle[done:], goal]), False


def _points_to_measure(
    path: Floats, walls: Walls, z: float, height: float, turning_room: float, lead_in: float
) -> Floats:
    if len(path) < 2:
        return path
    length = distances_along(path)[-1]
    if length <= LONG_PATH:
        return resample(path, _SPACING)
    path = resample(path, length / _LEGS)
    is_tight = [
        not has_room(walls, ax, ay, bx, by, z, height, turning_room)
        for (ax, ay), (bx, by) in itertools.pairwise(path.tolist())
    ]
    along = distances_along(path)
    legs = np.column_stack([along[:-1] - lead_in, along[1:] + lead_in])
    return resample_within(path, _SPACING, legs[is_tight])


def _index_near(points: Floats, point: Floats, within: float, otherwise: int) -> int:
    distances = np.hypot(*(points - point).T)
    return int(distances.argmin()) if distances.min() < within / 2 else otherwise


def _corners(line: Floats, tolerance: float) -> Ints:
    """The indices of the points that simplifying a line keeps."""
    import shapely

    numbered = shapely.linestrings(np.column_stack([line, np.arange(len(line))]))
    simple = shapely.simplify(numbered, tolerance, preserve_topology=False)
    return shapely.get_coordinates(simple, include_z=True)[:, 2].astype(np.int64)
