"""How an agent is marked. The shape shows whether it is real, simulated or stale, so no colour is needed."""

import math

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.scenario import Entry

FIXED = "◆"
STALE = "?"
REAL_STYLE = "bold magenta"
STALE_STYLE = "bold red"
DOOR_STYLE = "yellow"

_ARROWS = np.array([[*map(ord, arrows)] for arrows in ("→↗↑↖←↙↓↘", "▶◥▲◤◀◣▼◢")])


def glyphs(headings: Floats, are_real: Flags, are_stale: Flags) -> Ints:
    """The code point of each agent's mark."""
    eighths = np.rint(headings * 8 / math.tau).astype(int) % 8
    return np.where(are_stale, ord(STALE), _ARROWS[are_real.astype(int), eighths])


def style_of(entry: Entry, is_stale: bool = False) -> str:
    if is_stale:
        return STALE_STYLE
    if entry.real:
        return REAL_STYLE
    return {"pedestrian": "green", "door": DOOR_STYLE}.get(entry.kind, "bold cyan" if entry.moves else "blue")
