"""What a host knows of the things that its robots must not drive into. Free of I/O; times are seconds.

Simulated bodies are left out. Whether a robot avoids those is the test's business.
"""

import math
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats
from hil.core.geometry.segments import door_leaves
from hil.core.scenario import Entry, Scenario

_WALKING_SPEED = 2.0  # m/s, for a body whose scenario gives no `max_speed`


class Sighting(NamedTuple):
    x: float
    y: float
    z: float
    vx: float = 0.0
    vy: float = 0.0


class RealBodies(NamedTuple):
    """The members of one real entry, as last measured."""

    entry: Entry
    positions: dict[int, Sighting]
    """By agent number."""
    t: float
    stale_after: float

    def reach(self, now: float) -> float:
        """How far each may have gone unseen. It is 0 until they are stale."""
        silence = now - self.t
        return top_speed_of(self.entry) * silence if silence > self.stale_after else 0.0


class Obstacles:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.bodies: dict[int, RealBodies] = {}
        """By the number of their entry."""
        self.leaves: Floats
        """[k, 6]: the leaves of the doors, as walls."""
        self._numbers = {doorway.name: number for number, doorway in enumerate(scenario.world.doorways)}
        self._openness = np.zeros(len(self._numbers))  # A door that has not spoken yet is shut.
        self._place_leaves()

    def is_news(self, door: str, openness: float) -> bool:
        return door in self._numbers and not math.isclose(self._openness[self._numbers[door]], openness)

    def see_door(self, door: str, openness: float) -> None:
        if self.is_news(door, openness):
            self._openness[self._numbers[door]] = openness
            self._place_leaves()

    def _place_leaves(self) -> None:
        world, doors = self.scenario.world, np.flatnonzero(self._openness < 1 - 1e-6)
        self.leaves = door_leaves(world.shut_doorways[doors], self._openness[doors])


def top_speed_of(entry: Entry) -> float:
    return float(entry.body.settings.get("max_speed", _WALKING_SPEED))
