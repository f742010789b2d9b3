"""What one population has received, and the part of it that a step may see.

A message stamped s, over a link with modelled latency d, is visible to the step at t exactly when s + d < t.
Messages become visible in the order of (due time, sender, sequence), whatever order they arrived in.
"""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.grids import Grid, body_grid
from hil.core.messages import DOOR, Frame, Message, door_openness
from hil.core.scenario import Entry, Scenario
from hil.core.terrain import Terrain
from hil.core.tracks import Estimator, Tracks


@dataclass
class Neighbours:
    """The estimated bodies of all perceived agents, by ascending number. It may include the perceivers themselves."""

    agents: Ints
    motion: Floats
    stale: Flags
    scenario: Scenario

    @cached_property
    def radii(self) -> Floats:
        return self.scenario.radii[self.agents]

    @cached_property
    def heights(self) -> Floats:
        return self.scenario.heights[self.agents]

    @cached_property
    def entries(self) -> Ints:
        return self.scenario.entry_numbers[self.agents]

    def grid(self, size: float) -> Grid:
        """Their rows, sorted into cells of about this size."""
        return body_grid(self.motion, float(size))


class Perception:
    """It takes only the zones, kinds and subjects of its own entry, whatever else the host receives."""

    def __init__(self, scenario: Scenario, entry: Entry, terrain: Terrain) -> None:
        self.tracks = Tracks.empty(len(scenario.names))
        self.latched: dict[str, dict[str, Message]] = {}
        """By subject, then sender."""
        self.openness = np.zeros(len(scenario.world.doorways))
        """How far each doorway is open, from 0 to 1. A door that has not spoken yet is shut."""
        self.terrain = terrain
        self._scenario, self._entry = scenario, entry
        self._delays_ns = scenario.delays_to(entry)
        self._sees = [other.moves and other.kind in entry.perceives for other in scenario.entries]
        self._perceived = scenario.perceived_by(entry)
        self._zones = frozenset(entry.zones)
        self._addresses = frozenset([None, entry.id, *entry.names])
        self._pending: list[tuple[int, str, int, int, Frame | Message]] = []
        self._arrivals = 0
        self._leaves: Floats | None = None

    def offer(self, item: Frame | Message) -> int | None:
        """Queue what concerns this population. Returns the time at which it is due, or None if it is not wanted."""
        if isinstance(item, Frame):
            own_device = self._entry.real and item.entry == self._entry.number
            if not (own_device or (self._sees[item.entry] and item.zone in self._zones)):
                return None
            due_ns, sender, sequence = item.stamp_ns + self._delays_ns[item.entry], "", 0
        else:
            if item.subject not in self._entry.hears or item.to not in self._addresses:
                return None
            number = self._scenario.numbers.get(item.sender)
            delay_ns = 0 if number is None else self._delays_ns[self._scenario.entry_numbers[number]]
            due_ns, sender, sequence = item.stamp_ns + delay_ns, item.sender, item.sequence
        self._arrivals += 1
        heapq.heappush(self._pending, (due_ns, sender, sequence, self._arrivals, item))
        return due_ns

    def has_news(self, t_ns: int) -> bool:
        """Whether anything from another agent has become visible."""
        return any(due_ns < t_ns and not self._is_own(item) for due_ns, *_, item in self._pending)

    def advance(self, t_ns: int) -> list[Message]:
        """Take in all that is visible to the step at `t_ns`. Returns the new service messages."""
        inbox = []
        while self._pending and self._pending[0][0] < t_ns:
            item = heapq.heappop(self._pending)[-1]
            if isinstance(item, Frame):
                self.tracks.add(item, self._delays_ns[item.entry])
            else:
                inbox.append(item)
                if item.latched:
                    self._latch(item)
        return inbox

    def neighbours(self, t_ns: int, estimator: Estimator) -> Neighbours:
        return Neighbours(*self.tracks.estimate(t_ns, estimator, self._perceived), self._scenario)

    @property
    def leaves(self) -> Floats:
        """[k, 6]: the door leaves, as last heard."""
        if self._leaves is None:
            doors = np.flatnonzero(self.openness < 1)
            self._leaves = self.terrain.leaves(doors, self.openness[doors])
        return self._leaves

    def _latch(self, message: Message) -> None:
        latest = self.latched.setdefault(message.subject, {})
        if message.sender in latest and message.stamp_ns < latest[message.sender].stamp_ns:
            return
        latest[message.sender] = message
        if (door := self.terrain.door_numbers.get(message.sender)) is not None and message.subject == DOOR:
            before, self.openness[door] = self.openness[door], door_openness(message)
            if self.openness[door] != before:
                self._leaves = None

    def _is_own(self, item: Frame | Message) -> bool:
        if len(self._entry.names) > 1:
            return False  # Members hear each other.
        if isinstance(item, Frame):
            return item.entry == self._entry.number and not self._entry.real
        return item.sender == self._entry.names[0] and not self._entry.real
