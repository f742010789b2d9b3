"""The poses that a body will pass on an arc or on a route. A point in the plane is a complex number."""

import cmath
import functools
import math
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats
from hil.core.beams import Points
from hil.core.geometry.shape import Shape
from hil.hardware.readings import Drive

_STRAIGHT = 1e-9  # radians; an arc that turns by less is a line
_STEP = 0.1  # metres between the poses of a disc
_STEP_OF_CORNERS = 0.025  # A corner can graze something between two poses, so those of a footprint are closer.
_MAX_STEPS = 100


class Path(NamedTuple):
    """A path starts with the body's current pose."""

    points: Points
    headings: Floats

    @property
    def poses(self) -> Floats:
        """[n, 3]"""
        return np.array([self.points.real, self.points.imag, self.headings]).T

    def placed(self, position: complex, heading: float = 0.0) -> "Path":
        """The same path in the world, if it was given in the frame of a body with this pose."""
        return Path(position + cmath.rect(1.0, heading) * self.points, heading + self.headings)


def sweep_speed(drive: Drive, shape: Shape) -> float:
    """How fast the body's outline moves. That of a disc stays in place when the body turns on the spot."""
    return max(abs(drive.v), abs(drive.w) * shape.radius) if shape.footprint else abs(drive.v)


def arc(drive: Drive, shape: Shape, length: float) -> Path:
    """The commanded arc in the body's frame, until the outline has moved by `length`."""
    seconds = _distances(length, shape) / sweep_speed(drive, shape)
    half_turns = drive.w * seconds / 2
    if abs(half_turns[-1]) < _STRAIGHT:
        return Path((drive.v * seconds).astype(np.complex128), 2 * half_turns)
    return Path(2 * drive.v / drive.w * np.sin(half_turns) * np.exp(1j * half_turns), 2 * half_turns)


def along_route(corners: Points, heading: float, shape: Shape, length: float) -> tuple[Path, Floats]:
    """The first `length` metres of a route, and the distance to each pose. The body turns on the spot at corners."""
    legs = np.diff(corners)
    along = np.concatenate([[0.0], np.abs(legs).cumsum()])
    distances = _distances(length, shape)
    if not shape.footprint:
        return Path(np.interp(distances, along, corners), 0 * distances), distances
    samples = [(0.0, heading)]
    for start, end, leg in zip(along[:-1].tolist(), along[1:].tolist(), legs.tolist(), strict=True):
        if start < min(end, length):
            turn = math.remainder(cmath.phase(leg) - heading, math.tau)
            shares = _shares(math.ceil(abs(turn) * shape.radius / _STEP_OF_CORNERS) + 2)
            samples += [(start, heading + share * turn) for share in shares.tolist()]
            heading += turn
            samples += [(distance, heading) for distance in distances[(start < distances) & (distances <= end)]]
    distances = np.array([distance for distance, _ in samples])
    headings = np.array([heading for _, heading in samples])
    return Path(np.interp(distances, along, corners), headings), distances


def _distances(length: float, shape: Shape) -> Floats:
    step = _STEP_OF_CORNERS if shape.footprint else _STEP
    return length * _shares(min(math.ceil(length / step), _MAX_STEPS) + 2)


@functools.cache
def _shares(count: int) -> Floats:
    return np.linspace(0.0, 1.0, count)
