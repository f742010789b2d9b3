"""What a host knows of the things that its robots must not drive into. Free of I/O; times are seconds.

Simulated bodies are left out. Whether a robot avoids them is for the test to find out.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats
from hil.core.geometry.segments import door_leaves
from hil.core.scenario import PERSON, ROBOT, Entry, Scenario
from hil.hardware.localization.lift_cars import Cars

_WALKING_SPEED = 2.0  # m/s, for a body whose scenario gives no `max_speed`
_FULLY_OPEN = 1 - 1e-6


class BodyPosition(NamedTuple):
    x: float
    y: float
    z: float
    vx: float = 0.0
    vy: float = 0.0
    heading: float = 0.0
    turn_rate: float = 0.0


class RealBodies(NamedTuple):
    """The members of one real entry, as last measured."""

    entry: Entry
    positions: dict[int, BodyPosition]
    """By agent number."""
    t: float
    stale_after: float

    def unseen_travel(self, now: float) -> float:
        """How far each body may have moved since it was measured. This is 0 until the positions are stale."""
        silence = now - self.t
        return top_speed_of(self.entry) * silence if silence > self.stale_after else 0.0


class LastKnownPosition(NamedTuple):
    """The last position that the host has received for one body."""

    position: BodyPosition
    t: float
    stale_after: float
    is_gone: bool = False
    """True if it has left its zone, for another zone or out of the world."""


class Obstacles:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.bodies: dict[int, RealBodies] = {}
        """By the number of their entry."""
        self.cars = Cars(scenario.world)
        self.simulated_robots: dict[int, LastKnownPosition] = {}
        """By agent number. They are no obstacles, and are kept only for the doorways of real lifts."""
        self.door_leaves: Floats
        """[k, 6]: the leaves of the doors, as walls."""
        self._door_numbers = {doorway.name: number for number, doorway in enumerate(scenario.world.doorways)}
        self._openness = np.zeros(len(self._door_numbers))  # A door that has not reported yet counts as shut.
        self._update_door_leaves()

    def robots(self, now: float) -> Iterator[tuple[int, LastKnownPosition | None]]:
        """Each robot in the world, real or simulated. Its position is None until the first one arrives."""
        for entry in filter(is_robot, self.scenario.entries):
            real = self.bodies.get(entry.number)
            for agent, enters_ns in zip(entry.agents, entry.enters_ns.tolist(), strict=True):
                seen = self.simulated_robots.get(agent)
                if real is not None and agent in real.positions:
                    seen = LastKnownPosition(real.positions[agent], real.t, real.stale_after)
                has_left = seen is not None and seen.is_gone and now - seen.t > seen.stale_after
                if not (has_left or (seen is None and enters_ns)):
                    yield agent, seen

    def has_door_moved(self, door: str, openness: float) -> bool:
        return door in self._door_numbers and not math.isclose(self._openness[self._door_numbers[door]], openness)

    def update_door(self, door: str, openness: float) -> None:
        if self.has_door_moved(door, openness):
            self._openness[self._door_numbers[door]] = openness
            self._update_door_leaves()

    def _update_door_leaves(self) -> None:
        doors = np.flatnonzero(self._openness < _FULLY_OPEN)
        self.door_leaves = door_leaves(self.scenario.world.shut_doorways[doors], self._openness[doors])


def is_robot(entry: Entry) -> bool:
    """A real body of any kind counts, unless it is a person."""
    return entry.moves and (entry.kind == ROBOT or (entry.real and entry.kind != PERSON))


def top_speed_of(entry: Entry) -> float:
    return float(entry.body.settings.get("max_speed", _WALKING_SPEED))
