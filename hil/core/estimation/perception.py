"""What one population has received, and the part of it that a step may see.

A message stamped s, over a link with modelled latency d, is visible to the step at t exactly when s + d < t.
For a device's pose, s is the time at which it was sent.
Messages become visible in the order of (due time, sender, sequence), whatever order they arrived in.
Injected faults add to d, lose or repeat the message, or falsify its stamp.
"""

import heapq
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.estimation.own_pose import OwnPose
from hil.core.estimation.tracks import Estimator, Tracks
from hil.core.faults import MOVEMENT, Fault, delays_of_copies
from hil.core.geometry.spatial_index import Grid, body_grid
from hil.core.geometry.terrain import Terrain
from hil.core.messages import COLUMNS, DOOR, HEADING, NOBODY, VX, Frame, Message, Source, X, Y, door_openness
from hil.core.scenario import Entry, Scenario

_DEVICE = ""  # the sensor id under which the readings of an agent's devices are stored


@dataclass
class Neighbours:
    """The estimated bodies of all perceived agents, by ascending number. The perceiving agents may be among them."""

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
        """The neighbours' rows, sorted into cells of about this size."""
        return body_grid(self.motion, size)


@dataclass
class Knowledge:
    """The part of a `Perception` that changes during a run."""

    tracks: Tracks
    openness: Floats
    """How far each doorway is open, from 0 to 1. A door that has not reported yet counts as shut."""
    latched: dict[str, dict[str, Message]] = field(default_factory=dict)
    """By subject, then sender."""
    arrived: list[tuple[int, Frame | Message]] = field(default_factory=list)
    """The items to which the faults have not been applied yet, each with its due time."""
    pending: list[tuple[int, str, int, int, Frame | Message]] = field(default_factory=list)
    """A heap of the items that have passed the faults, but are not visible yet."""
    queued: int = 0
    frozen: dict[tuple[int, str], dict[str, Any]] = field(default_factory=dict)
    """By agent and sensor, the reading that a frozen sensor repeats."""
    own_pose: OwnPose = field(default_factory=OwnPose)
    logged: dict[tuple[int, str], dict[str, Any]] = field(default_factory=dict)
    """By agent and stage, the details that `Step.log_change` was last given."""


class Perception:
    """Accepts only the zones, kinds and subjects of its own entry, whatever else the host receives."""

    def __init__(self, scenario: Scenario, entry: Entry, terrain: Terrain, faults: list[Fault]) -> None:
        """`faults` may grow while the run goes on."""
        self.known = Knowledge(Tracks.empty(len(scenario.names)), np.zeros(len(scenario.world.doorways)))
        self.terrain = terrain
        self.faults = faults
        self._scenario = scenario
        self._entry = entry
        self._delays_ns = scenario.delays_to(entry)
        self._sees = [other.moves and other.kind in entry.perceives for other in scenario.entries]
        self._perceived = scenario.perceived_by(entry)
        self._zones = frozenset(entry.zones)
        self._addresses = frozenset([None, entry.id, *entry.names])
        self._leaves: Floats | None = None

    @property
    def tracks(self) -> Tracks:
        return self.known.tracks

    @property
    def openness(self) -> Floats:
        return self.known.openness

    def offer(self, item: Frame | Message) -> int | None:
        """Queue an item if it concerns this population. Returns the item's due time, or None if it is not wanted."""
        sender: int | None
        if isinstance(item, Frame):
            sender = item.entry
            is_seen = self._sees[sender] and item.zone in self._zones
            if not (is_seen or (self._entry.real and sender == self._entry.number)):
                return None
        elif item.subject in self._entry.hears and item.to in self._addresses:
            sender = self._entry_of(item)
        else:
            return None
        due_ns = item.sent_ns + (0 if sender is None else self._delays_ns[sender])
        self.known.arrived.append((due_ns, item))
        return due_ns

    def has_news(self, t_ns: int) -> bool:
        """Whether anything from another agent has become visible."""
        self._apply_faults(t_ns)
        return any(due_ns < t_ns and not self._is_own(item) for due_ns, *_, item in self.known.pending)

    def advance(self, t_ns: int) -> list[Message]:
        """Apply every item that is visible to the step at `t_ns`. Returns the new service messages."""
        self._apply_faults(t_ns)
        inbox = []
        pending = self.known.pending
        while pending and pending[0][0] < t_ns:
            item = heapq.heappop(pending)[-1]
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
        """[k, 6]: the door leaves, as the doors last reported them."""
        if self._leaves is None:
            doors = np.flatnonzero(self.openness < 1)
            self._leaves = self.terrain.leaves(doors, self.openness[doors])
        return self._leaves

    def _apply_faults(self, t_ns: int) -> None:
        """Apply the faults to the items that are due before `t_ns`.

        This is not done on arrival, because a packet can arrive before the order that injects a fault. A step never
        runs before that order.
        """
        known = self.known
        arrived = known.arrived
        known.arrived = []
        for due_ns, item in arrived:
            if due_ns >= t_ns:
                known.arrived.append((due_ns, item))
                continue
            rank = ("", item.stamp_ns) if isinstance(item, Frame) else (item.sender, item.sequence)
            copies = self._copies(item) if self.faults else [(0, item)]
            for delay_ns, copy in copies:
                known.queued += 1
                heapq.heappush(known.pending, (due_ns + delay_ns, *rank, known.queued, copy))

    def _copies(self, item: Frame | Message) -> list[tuple[int, Frame | Message]]:
        """The copies of an item that pass the faults, each with its extra delay."""
        sender = self._entry_of(item)
        receiver = self._entry.number
        stamp_ns = item.stamp_ns
        faults = [fault for fault in self.faults if fault.is_active(stamp_ns)]
        # A fault treats all frames of one entry and instant alike, because how they are divided depends on the hosts.
        subject, name = (MOVEMENT, sender) if isinstance(item, Frame) else (item.subject, (item.sender, item.sequence))
        link_faults = (fault for fault in faults if fault.lies_between(sender, receiver, subject))
        delays = delays_of_copies(link_faults, f"{receiver}/{name}/{stamp_ns}")
        if sender is not None:
            entry = self._scenario.entries[sender]
            if entry.real:
                item = self._falsified(item, entry, faults)
            elif sender != receiver:
                for fault in faults:
                    if fault.type == "clock_skew" and fault.is_on(entry.first, stamp_ns):
                        item = replace(item, stamp_ns=item.stamp_ns + fault.skew_ns(stamp_ns))
        return [(delay_ns, item) for delay_ns in delays]

    def _falsified(self, item: Frame | Message, sender: Entry, faults: list[Fault]) -> Frame | Message:
        """Apply `bias` and `freeze` to a device's pose or door state.

        A device sends these as they were measured. Only the minds that receive them get falsified values.
        """
        is_reading = item.source == Source.MEASURED if isinstance(item, Frame) else item.subject == DOOR
        if not is_reading:
            return item
        held = self.known.frozen.pop((sender.first, _DEVICE), None)
        for fault in faults:
            if fault.sensor is not None or not fault.is_on(sender.first, item.stamp_ns):
                continue
            if fault.type == "freeze":
                held = held or _content(item)
                self.known.frozen[sender.first, _DEVICE] = held
                item = _with_content(item, held)
            elif fault.type == "bias" and isinstance(item, Frame):
                item = replace(item, motion=item.motion.copy())
                item.motion[:, [X, Y, HEADING]] += [fault.bias[key] for key in ("x", "y", "heading")]
        return item

    def _entry_of(self, item: Frame | Message) -> int | None:
        if isinstance(item, Frame):
            return item.entry
        number = self._scenario.numbers.get(item.sender)
        return None if number is None else self._scenario.entry_numbers.item(number)

    def _latch(self, message: Message) -> None:
        latest = self.known.latched.setdefault(message.subject, {})
        if message.sender in latest and message.stamp_ns < latest[message.sender].stamp_ns:
            return
        latest[message.sender] = message
        door = self.terrain.door_numbers.get(message.sender)
        if door is not None and message.subject == DOOR:
            before = self.openness[door]
            self.openness[door] = door_openness(message)
            if self.openness[door] != before:
                self._leaves = None

    def _is_own(self, item: Frame | Message) -> bool:
        if len(self._entry.names) > 1:
            return False  # Members hear each other.
        if isinstance(item, Frame):
            return item.entry == self._entry.number and not self._entry.real
        return item.sender == self._entry.names[0] and not self._entry.real


def _content(item: Frame | Message) -> dict[str, Any]:
    """What a frozen device repeats, as plain data for a checkpoint."""
    if isinstance(item, Message):
        return {"json": item.json.decode()}
    return {"agents": item.agents.tolist(), "poses": item.motion[:, :VX].tolist()}


def _with_content(item: Frame | Message, content: dict[str, Any]) -> Frame | Message:
    if isinstance(item, Message):
        return replace(item, json=content["json"].encode())
    motion = np.zeros((len(content["agents"]), COLUMNS))
    motion[:, :VX] = np.reshape(content["poses"], (-1, VX))
    return replace(item, agents=np.array(content["agents"], np.int64), motion=motion, gone=NOBODY)
