"""The resolved scenario: plain data, with every default filled in and every agent placed.

It travels to the hosts and into the recording as JSON. Models appear in it by name only, so reading it runs no code.
"""

import bisect
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.errors import InputError, suggest

Point = tuple[float, float]
Rectangle = tuple[Point, Point]  # the lowest corner, then the highest

WALL_HEIGHT = 2.5
EVERYWHERE_ELSE = "world"  # the zone of all that lies in no other


@dataclass(frozen=True)
class Zone:
    name: str
    area: Rectangle


@dataclass(frozen=True)
class Doorway:
    """The opening that the door agent `name` can shut."""

    name: str
    between: tuple[Point, Point]
    z: float = 0.0


@dataclass(frozen=True)
class World:
    bounds: Rectangle
    walls: Floats
    """[w, 6]: x1, y1, x2, y2, bottom, top. Walls have no thickness."""
    zones: tuple[Zone, ...] = ()
    doorways: tuple[Doorway, ...] = ()

    @cached_property
    def zone_names(self) -> tuple[str, ...]:
        """Indexed by zone number."""
        return (EVERYWHERE_ELSE, *(zone.name for zone in self.zones))

    def zone_of(self, positions: Floats) -> Ints:
        """The zone number of each position [n, 3]. Where zones overlap, the one listed first counts."""
        numbers = np.zeros(len(positions), np.int64)
        for number, zone in reversed(list(enumerate(self.zones, start=1))):
            numbers[inside(positions, zone.area)] = number
        return numbers


def inside(positions: Floats, area: Rectangle) -> Any:
    """[n] flags: which of the positions [n, 2 or more] lie in the area."""
    (left, bottom), (right, top) = area
    x, y = positions[:, 0], positions[:, 1]
    return (left <= x) & (x <= right) & (bottom <= y) & (y <= top)


@dataclass(frozen=True)
class Part:
    """One model of an entry, as `module:Class`, with its settings."""

    model: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """One item of the scenario's `agents` list: agents that share a kind, a period and their models."""

    id: str
    kind: str
    number: int
    first: int
    """Agents are numbered through the whole scenario. This entry's are first, first + 1, ..."""
    names: tuple[str, ...]
    parts: tuple[Part, ...]
    """Stepped in this order: its sensors, its mind if it has one, and the model of its kind."""
    period_ns: int
    period_bounds_ns: tuple[int, int]
    heartbeat_ns: int | None
    """Set for event-driven agents: their longest time without a step."""
    starts: Floats
    """[n, 4]: x, y, z, heading."""
    enters_ns: Ints
    stays_ns: int | None
    moves: bool
    radius: float
    height: float
    perceives: tuple[str, ...]
    zones: tuple[int, ...]
    hears: tuple[str, ...]
    json_state: bool = False
    real: bool = False
    """Whether a device, or the fake of one, is the body."""

    @property
    def agents(self) -> range:
        return range(self.first, self.first + len(self.names))


@dataclass(frozen=True)
class Latency:
    """The modelled delay of messages between two entries, in both directions."""

    between: tuple[int, int]
    delay_ns: int


@dataclass(frozen=True)
class CheckSpec:
    type: str
    name: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class Scenario:
    name: str
    seed: int
    duration_ns: int
    world: World
    entries: tuple[Entry, ...]
    latencies: tuple[Latency, ...] = ()
    checks: tuple[CheckSpec, ...] = field(default=())
    end_early: bool = False

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Indexed by agent number."""
        return tuple(name for entry in self.entries for name in entry.names)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def entry_numbers(self) -> Ints:
        """Indexed by agent number."""
        return np.repeat(np.arange(len(self.entries)), [len(entry.names) for entry in self.entries])

    @cached_property
    def radii(self) -> Floats:
        return np.array([entry.radius for entry in self.entries], np.float64)[self.entry_numbers]

    @cached_property
    def heights(self) -> Floats:
        return np.array([entry.height for entry in self.entries], np.float64)[self.entry_numbers]

    def entry_of(self, agent: int) -> Entry:
        return self.entries[bisect.bisect_right(self.entries, agent, key=lambda entry: entry.first) - 1]

    def select(self, name: str) -> range:
        """The agents that `name` stands for: one agent, or all of an entry."""
        if (number := self.numbers.get(name)) is not None:
            return range(number, number + 1)
        for entry in self.entries:
            if entry.id == name:
                return entry.agents
        hint = suggest(name, dict.fromkeys([*(entry.id for entry in self.entries), *self.names[:1000]]))
        raise InputError(f"there is no agent '{name}'. {hint}")

    def perceived_by(self, receiver: Entry) -> Ints:
        """The agents that move, and are of a kind that this entry perceives."""
        perceived = np.array([entry.moves and entry.kind in receiver.perceives for entry in self.entries])
        return np.flatnonzero(perceived[self.entry_numbers])

    def delays_to(self, receiver: Entry) -> list[int]:
        """The modelled latency, in nanoseconds, from each entry to this one."""
        delays = [0] * len(self.entries)
        for latency in self.latencies:
            for here, there in (latency.between, latency.between[::-1]):
                if here == receiver.number:
                    delays[there] = latency.delay_ns
        return delays
