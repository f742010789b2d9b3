"""What one tab has chosen to look at."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hil.core.arrays import Flags, Floats
from hil.core.scenario import World

ROOT = "/world"  # the node under which everything is drawn
FLAT: dict[str, Any] = {"cast_shadow": False, "receive_shadow": False}  # Shadows would draw a crowd several times.


@dataclass(frozen=True)
class View:
    agent: str | None
    """The selected agent."""
    is_first_person: bool
    floor: int | None
    """The floor that is shown, or None for all floors."""
    shows_sensors: bool
    shows_names: bool

    def includes(self, world: World, heights: Floats) -> Flags:
        flags: Flags = np.full(len(heights), True) if self.floor is None else world.floor_at(heights) == self.floor
        return flags
