"""What one tab has chosen to look at."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hil.core.arrays import Flags, Floats
from hil.core.scene import Scene
from hil.core.world import World

ROOT = "/world"  # the node under which everything is drawn
FLAT: dict[str, Any] = {"cast_shadow": False, "receive_shadow": False}  # Shadows would draw a crowd several times.


@dataclass(frozen=True)
class View:
    agent: str | None
    """The selected agent, or the vehicle that it rides in."""
    is_first_person: bool
    floor: int | None
    """The floor that is shown, or None for all floors."""
    shows_sensors: bool
    shows_names: bool
    real_word: str = "real"
    """What an agent with a device is called. The device may be a fake."""

    def label_of(self, name: str, scene: Scene) -> str:
        is_real = scene.scenario.entry_of_name(name).real
        applies = {self.real_word: is_real, "stale": name in scene and scene[name].source == "stale"}
        notes = [note for note in applies if applies[note]]
        return f"{name} ({', '.join(notes)})" if notes else name

    def includes(self, world: World, heights: Floats) -> Flags:
        flags: Flags = np.full(len(heights), True) if self.floor is None else world.floor_at(heights) == self.floor
        return flags
