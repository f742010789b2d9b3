"""The resolved scenario: plain data, with every default filled in and every agent placed.

It travels to the hosts and into the recording as JSON. Models appear in it by name only, so reading it runs no code.
"""

import bisect
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import InputError, suggest
from hil.core.faults import Fault
from hil.core.geometry.shape import Corners, Footprints, Shape
from hil.core.time import SECOND
from hil.core.world import World

Estimator = Literal["adaptive", "hold", "linear", "stated"]

PERSON = "pedestrian"  # the kind of every person: simulated, recorded, tracked or taking part
ROBOT = "robot"
VISIT_MARK = "@"  # A recorded person who leaves and returns becomes the agents NAME@1, NAME@2, ...
_SELDOM_NS = SECOND // 2  # between two frames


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
    """For a body with a footprint, the radius of the circle about its origin that holds the footprint."""
    height: float
    perceives: tuple[str, ...]
    zones: tuple[int, ...]
    hears: tuple[str, ...]
    json_state: bool = False
    real: bool = False
    """Whether a device, or the fake of one, is the body."""
    footprint: Corners = ()
    is_driven: bool = False
    """Whether the body is real, and follows the speed and the turn rate that its mind commands."""
    real_sensors: tuple[str, ...] = ()
    """The subjects on which the agent's devices may send readings."""
    sensor_ids: tuple[str, ...] = ()
    """Of the simulated sensors. It is set only if there are `real_sensors`, to which they may be twins."""
    sight: float | None = None
    """If set, it receives only those of its `zones` that are about this near to a member. One host steps them all."""
    estimator: Estimator | None = None
    """How its agents estimate their neighbours, if the scenario says so."""
    model_estimator: Estimator = "linear"
    """The default of its kind, for those who read a recording and may not import the model."""
    device_estimator: Estimator | None = None
    """How everyone estimates its measured poses, if the bench says so."""
    makes_plans: bool = False
    """Whether its model can send plans along its routes."""
    is_merged: bool = False
    """Whether each of its agents was written as an entry. Its parts then have the keys of the first."""
    goals: Floats | None = None
    """[n, 2]: for a merged entry whose `goal` is a point, that of each agent."""

    @property
    def own_pose_estimator(self) -> Estimator:
        """How the mind of a real body estimates that body's pose."""
        return self.device_estimator or "adaptive"

    @property
    def is_real_body(self) -> bool:
        return self.real and self.moves

    @property
    def is_real_fixture(self) -> bool:
        """Whether it is real and stays in its place, as a door or a lift does."""
        return self.real and not self.moves

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.radius, self.footprint)

    @property
    def agents(self) -> range:
        return range(self.first, self.first + len(self.names))

    @property
    def sensors(self) -> tuple[Part, ...]:
        """The simulated ones, in the order of the scenario's `sensors`."""
        return tuple(part for part in self.parts[:-1] if "type" in part.settings)

    @property
    def body(self) -> Part:
        """The model of the entry's kind. The model's settings are the entry's own keys."""
        return self.parts[-1]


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
    checks: tuple[CheckSpec, ...] = ()
    faults: tuple[Fault, ...] = ()
    end_early: bool = False
    warnings: tuple[str, ...] = ()
    """Warnings about settings that are allowed, but may spoil the result."""
    models: dict[str, str] = field(default_factory=dict)
    """The absolute paths of the glTF files that the viewer draws, by what they take the place of."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Indexed by agent number."""
        return tuple(name for entry in self.entries for name in entry.names)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def entries_by_id(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in self.entries}

    @cached_property
    def entry_numbers(self) -> Ints:
        """Indexed by agent number."""
        return np.repeat(np.arange(len(self.entries)), [len(entry.names) for entry in self.entries])

    @cached_property
    def starts(self) -> Floats:
        return np.concatenate([entry.starts for entry in self.entries])

    @cached_property
    def enters_ns(self) -> Ints:
        return np.concatenate([entry.enters_ns for entry in self.entries])

    @cached_property
    def radii(self) -> Floats:
        return np.array([entry.radius for entry in self.entries], np.float64)[self.entry_numbers]

    @cached_property
    def has_footprint(self) -> Flags:
        return np.array([bool(entry.footprint) for entry in self.entries])[self.entry_numbers]

    @cached_property
    def footprints(self) -> Footprints | None:
        """None if every body is a disc."""
        if not self.has_footprint.any():
            return None
        return Footprints.of([entry.shape for entry in self.entries], self.entry_numbers)

    @cached_property
    def heights(self) -> Floats:
        return np.array([entry.height for entry in self.entries], np.float64)[self.entry_numbers]

    @cached_property
    def is_person(self) -> Flags:
        return self.is_of_kind([PERSON])

    @cached_property
    def is_robot(self) -> Flags:
        return np.array([entry.moves and entry.kind == ROBOT for entry in self.entries])[self.entry_numbers]

    @cached_property
    def kinds_heard_everywhere(self) -> frozenset[str]:
        """Their movement is received beyond an entry's `sight` too.

        A real body must never be forgotten, and a body that seldom sends would not be known in time.
        """
        return frozenset(
            entry.kind
            for entry in self.entries
            if entry.moves and (entry.real or max(entry.period_ns, entry.heartbeat_ns or 0) > _SELDOM_NS)
        )

    @cached_property
    def sends_plans(self) -> tuple[bool, ...]:
        """By entry: its key `sends_plans`, or else whether anyone estimates it by `stated`."""
        chosen = {kind for entry in self.entries if entry.estimator == "stated" for kind in entry.perceives}
        by_default = (entry for entry in self.entries if not entry.estimator and entry.model_estimator == "stated")
        of_simulated = chosen.union(*(entry.perceives for entry in by_default))

        def is_wanted(entry: Entry) -> bool:
            if (key := entry.body.settings.get("sends_plans")) is not None:
                return bool(key)
            if entry.device_estimator:
                return entry.device_estimator == "stated"
            return entry.kind in (chosen if entry.real else of_simulated)

        return tuple(entry.makes_plans and is_wanted(entry) for entry in self.entries)

    def is_of_kind(self, kinds: Container[str]) -> Flags:
        """Indexed by agent number."""
        return np.array([entry.kind in kinds for entry in self.entries])[self.entry_numbers]

    def entry_of(self, agent: int) -> Entry:
        return self.entries[bisect.bisect_right(self.entries, agent, key=lambda entry: entry.first) - 1]

    def entry_of_name(self, agent: str) -> Entry:
        return self.entry_of(self.numbers[agent])

    def select(self, name: str) -> range:
        """The agents that `name` stands for: one agent, all of an entry, or all visits of a recorded person."""
        if (number := self.numbers.get(name)) is not None:
            return range(number, number + 1)
        if (entry := self.entries_by_id.get(name)) is not None:
            return entry.agents
        if (first := self.numbers.get(f"{name}{VISIT_MARK}1")) is not None:
            count = 1
            while self.numbers.get(f"{name}{VISIT_MARK}{count + 1}") == first + count:
                count += 1
            return range(first, first + count)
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
