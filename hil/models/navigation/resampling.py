"""Adds points to a path [k, 2], without changing its shape. A long path gets them only where they are needed."""

import numpy as np

from hil.core.arrays import Floats

LONG_PATH = 1000.0  # metres


def distances_along(path: Floats) -> Floats:
    """[k]: how far along the path each of its points lies."""
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(path, axis=0).T))])


def resample(path: Floats, spacing: float) -> Floats:
    """The same path, with points added wherever two are more than `spacing` apart."""
    along = distances_along(path)
    return _with_points_at(np.arange(0, along[-1], spacing), path, along)


def resample_within(path: Floats, spacing: float, ranges: Floats) -> Floats:
    """Like `resample`, but only within the ranges [r, 2] of distances along the path."""
    along = distances_along(path)
    steps = np.ceil(ranges.clip(0, along[-1]) / spacing).tolist()
    marks = [spacing * np.arange(first, end) for first, end in steps]
    return _with_points_at(np.concatenate([[0.0], *marks]), path, along)


def _with_points_at(marks: Floats, path: Floats, along: Floats) -> Floats:
    marks = np.union1d(along, marks)
    return np.stack([np.interp(marks, along, path[:, 0]), np.interp(marks, along, path[:, 1])], axis=1)
