"""Which bodies have been at a series of places, in the right order."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hil.analysis.timeline import Window
from hil.core.arrays import Floats, Ints
from hil.core.messages import X, Y, Z
from hil.core.world import World


@dataclass(frozen=True)
class Place:
    label: str
    x: float
    y: float
    heights: tuple[float, float] = (-math.inf, math.inf)
    """The range of z that belongs to the place's floor."""

    @classmethod
    def read(cls, key: str, value: object, world: World) -> Self | None:
        """The place that a message gives under `key`, by its name or as a point. None for any other value."""
        match world.places.get(value) if isinstance(value, str) else value:
            case {"x": x, "y": y, **others}:
                return cls.read(key, [x, y, *([others["z"]] if "z" in others else [])], world)
            case [int(x) | float(x), int(y) | float(y)]:
                return cls(f"{key}, [{x:g}, {y:g}]", x, y)
            case [int(x) | float(x), int(y) | float(y), int(z) | float(z)]:
                name = value if isinstance(value, str) else f"[{x:g}, {y:g}, {z:g}]"
                return cls(f"{key}, {name}", x, y, world.heights_of(world.floor_at(z)))
        return None

    def __str__(self) -> str:
        return self.label


class Visits:
    """The samples of one window at which some agents were near a place. `reach` is by agent number."""

    def __init__(self, window: Window, agents: Ints, reach: Floats) -> None:
        self._window = window
        self._agents = agents
        self._reach = reach
        self._found: dict[Place, list[tuple[float, int]]] = {}

    def to(self, place: Place) -> list[tuple[float, int]]:
        """The time and the agent of each sample near the place."""
        if place not in self._found and len(self._agents):
            window = self._window
            rows = window.samples(self._agents)
            motion = window.motion[rows]
            owners = window.owners[rows]
            is_near = np.hypot(motion[:, X] - place.x, motion[:, Y] - place.y) <= self._reach[owners]
            is_near &= (place.heights[0] < motion[:, Z]) & (motion[:, Z] <= place.heights[1])
            self._found[place] = list(zip(window.times[rows[is_near]].tolist(), owners[is_near].tolist(), strict=True))
        return self._found.get(place, [])


class Itinerary:
    """Places that are to be visited in turn, from the time `start` on."""

    def __init__(self, places: Sequence[Place], start: float) -> None:
        self._places = places
        self._start = start
        self._arrivals: list[dict[int, float]] = [{} for _ in places]
        """For each place, by agent: the time of its first arrival after it had visited all the earlier places."""

    def add_visits(self, visits: Visits, until: float) -> None:
        for number, place in enumerate(self._places):
            for t, agent in visits.to(place):
                earliest = self._arrivals[number - 1].get(agent, math.inf) if number else self._start
                if earliest <= t <= until:
                    self._arrivals[number].setdefault(agent, t)

    def first_missed_by(self, agents: Iterable[int]) -> Place | None:
        """The first place that none of these agents got to."""
        wanted = set(agents)
        pairs = zip(self._places, self._arrivals, strict=True)
        return next((place for place, arrivals in pairs if wanted.isdisjoint(arrivals)), None)
