"""Finds the steady angle between a tracker's heading and the way that the robot travels, as of a marker set askew."""

import math

import numpy as np
from numpy.typing import NDArray

from hil.core.arrays import Floats

_SPAN = 1.0  # seconds over which steps are added up, so that the noise of the poses matters less
_FEWEST_SPANS = 3
_LEAST_OFFSET = 0.02  # radians; a smaller one changes the gain by under 0.02%
_LEAST_DOUBTFUL_OFFSET = 0.1  # radians, which change the gain by 0.5%
_CLEAR_LINE = 2.0  # times the motion across a direction that the motion along it must be
_CLEAR_OFFSET = 4.0  # standard errors
_LEAST_REST = 0.01  # the share of the squared motion that must be independent of the turns

Steps = NDArray[np.complex128]


def heading_offset(times: Floats, chords: Steps, turns: Floats) -> tuple[float, str | None]:
    """The angle to take out of the headings, and a note. `chords` are the steps from `times`, as the body sees them.

    A marker ahead of the axle swings sideways in each turn, so the motion that goes with the turns does not count.
    """
    spans = np.unique(times // _SPAN, return_inverse=True)[1]
    moved = np.bincount(spans, chords.real) + 1j * np.bincount(spans, chords.imag)
    turned = np.bincount(spans, turns)
    rest = moved - turned * (turned @ moved) / (turned @ turned + len(turned) * _LEAST_OFFSET**2)
    offset = _offset_of(rest) if np.sum(np.abs(rest) ** 2) > _LEAST_REST * np.sum(np.abs(moved) ** 2) else None
    if offset is not None:
        if abs(offset) < _LEAST_OFFSET:
            return 0.0, None
        found = f"The headings are a steady {_words(offset)} of the way that the robot travels"
        return offset, f"{found}. That was taken out."
    if abs(offset := _offset_of(moved) or 0.0) < _LEAST_DOUBTFUL_OFFSET:
        return 0.0, None
    problem = f"The headings are {_words(offset)} of the way that the robot travels"
    doubt = "Without straight runs, a wrong heading looks like a marker off the axle"
    return 0.0, f"{problem}. {doubt}, so `speed.gain` may be {1 - math.cos(offset):.0%} too low."


def _offset_of(moved: Steps) -> float | None:
    """The offset that the line of motion gives, forwards or backwards. None if there is no clear line."""
    angle = float(np.angle(np.sum(moved**2))) / 2
    straight = moved * np.exp(-1j * angle)
    along, across = (math.sqrt(np.sum(part**2)) for part in (straight.real, straight.imag))
    if len(moved) < _FEWEST_SPANS or along <= _CLEAR_LINE * across:
        return None
    return -angle if abs(angle) > _CLEAR_OFFSET * across / along / math.sqrt(len(moved)) else 0.0


def _words(offset: float) -> str:
    return f"{abs(offset):.2f} rad to the {'left' if offset > 0 else 'right'}"
