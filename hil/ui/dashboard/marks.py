"""How an agent is marked. What is real, simulated or stale shows in the shape, so that it needs no colour."""

import math

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.scenario import Entry

FIXED, STALE = "◆", "?"
REAL_STYLE, STALE_STYLE, DOOR_STYLE = "bold magenta", "bold red", "yellow"

_ARROWS = np.array([[*map(ord, arrows)] for arrows in ("→↗↑↖←↙↓↘", "▶◥▲◤◀◣▼◢")])


def glyphs(headings: Floats, are_real: Flags, are_stale: Flags) -> Ints:
    """Code points."""
    eighths = np.rint(headings * 8 / math.tau).astype(int) % 8
    return np.where(are_stale, ord(STALE), _ARROWS[are_real.astype(int), eighths])


def style_of(entry: Entry, is_stale: bool = False) -> str:
    if is_stale or entry.real:
        return STALE_STYLE if is_stale else REAL_STYLE
    return {"pedestrian": "green", "door": DOOR_STYLE}.get(entry.kind, "bold cyan" if entry.moves else "blue")
