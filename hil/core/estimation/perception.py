"""What one population has received, and the part of it that a step may see.

A message stamped s, over a link with modelled latency d, is visible to the step at t exactly when s + d < t.
For a device's pose, s is the time at which it was sent.
Messages become visible in the order of (due time, sender, sequence), whatever order they arrived in.
Injected faults add to d, lose or repeat the message, or falsify its stamp.
"""

import bisect
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.estimation.choice import Estimators
from hil.core.estimation.own_pose import OwnPose
from hil.core.estimation.tracks import STATES_IN_A_TRACK, Tracks, without_superseded
from hil.core.estimation.zone_filter import ZoneFilter
from hil.core.faults import MOVEMENT, Fault, delays_of_copies
from hil.core.geometry.spatial_index import Grid, body_grid
from hil.core.geometry.terrain import Terrain
from hil.core.messages import COLUMNS, DOOR, HEADING, NOBODY, VX, Frame, Message, Source, X, Y, door_openness
from hil.core.scenario import Entry, Estimator, Scenario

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
    """The items that have passed the faults, but are not visible yet."""
    queued: int = 0
    frozen: dict[tuple[int, str], dict[str, Any]] = field(default_factory=dict)
    """By agent and sensor, the reading that a frozen sensor repeats."""
    own_pose: OwnPose = field(default_factory=OwnPose)
    logged: dict[tuple[int, str], dict[str, Any]] = field(default_factory=dict)
    """By agent and stage, the details that `Step.log_change` was last given."""
    out_of_sight: frozenset[int] = frozenset()
    """The zones whose frames the entry's `ZoneFilter` drops."""
    in_sight_since: dict[int, int] = field(default_factory=dict)
    """By zone, the time of the step in which it came back into sight. Only later frames count."""
    unread: list[Message] = field(default_factory=list)
    """The service messages that became visible while the population was paused."""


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
        self._zone_filter = ZoneFilter.of(entry, scenario)
        self._addresses = frozenset([None, entry.id, *entry.names])
        self._estimators = Estimators(scenario, entry)
        self._leaves: Floats | None = None

    @property
    def tracks(self) -> Tracks:
        return self.known.tracks

    @property
    def openness(self) -> Floats:
        return self.known.openness

    def offer(self, item: Frame | Message) -> int | None:
        """Queue an item if it concerns this population. Returns its `due_time`."""
        due_ns = self.due_time(item)
        if due_ns is not None:
            self.known.arrived.append((due_ns, item))
        return due_ns

    def due_time(self, item: Frame | Message) -> int | None:
        """The time after which an item is visible, or None if it does not concern this population."""
        if not self.follows(item):
            return None
        if isinstance(item, Frame):
            return item.sent_ns + self._delays_ns[item.entry]
        if item.to not in self._addresses:
            return None
        sender = self._entry_of(item)
        return item.stamp_ns + (0 if sender is None else self._delays_ns[sender])

    def follows(self, item: Frame | Message) -> bool:
        """The answer is the same for all frames of one entry and zone, and for all messages on one subject."""
        if isinstance(item, Message):
            return item.subject in self._entry.hears
        is_seen = self._sees[item.entry] and item.zone in self._zones
        return is_seen or (self._entry.real and item.entry == self._entry.number)

    def has_news(self, t_ns: int) -> bool:
        """Whether anything from another agent has become visible."""
        self._apply_faults(t_ns)
        return any(due_ns < t_ns and not self._is_own(item) for due_ns, *_, item in self.known.pending)

    def advance(self, t_ns: int) -> list[Message]:
        """Apply every item that is visible to the step at `t_ns`. Returns the new service messages."""
        self._apply_faults(t_ns)
        pending = self.known.pending
        if not pending:
            return []
        pending.sort()
        count = bisect.bisect_left(pending, (t_ns,))
        visible = [entry[-1] for entry in pending[:count]]
        del pending[:count]
        if count > STATES_IN_A_TRACK and not self.faults:
            visible = without_superseded(visible)
        inbox = []
        for item in visible:
            if isinstance(item, Frame):
                self.known.tracks.add(item, self._delays_ns[item.entry])
                if item.source > Source.MEASURED and self._is_plan_of_a_neighbour(item):
                    self.tracks.add_plan(item)
            else:
                inbox.append(item)
                if item.latched:
                    self._latch(item)
        return inbox

    def follow(self, t_ns: int, motion: Floats | None, period_ns: int) -> None:
        """Receive only the zones that members with this motion have in sight, or without a motion all zones."""
        known, zone_filter = self.known, self._zone_filter
        before = known.out_of_sight
        if zone_filter is None or motion is None or zone_filter.is_disturbed_by(self.faults):
            known.out_of_sight = frozenset()
        else:
            known.out_of_sight = zone_filter.out_of_sight(motion, period_ns, before)
            if left_behind := known.out_of_sight - before:
                self._forget(left_behind, zone_filter, t_ns)
        known.in_sight_since |= dict.fromkeys(sorted(before - known.out_of_sight), t_ns)

    def neighbours(self, t_ns: int, default: Estimator, only: Ints | None = None) -> Neighbours:
        """`default` is the estimator of the entry's model. `only` are some of the perceived agents, ascending."""
        agents = self._perceived if only is None else only
        return Neighbours(*self._estimators.estimate(self.known.tracks, t_ns, default, agents), self._scenario)

    def plan_of(self, agent: int, t_ns: int) -> Floats | None:
        sends_plans = self._scenario.sends_plans[self._scenario.entry_numbers.item(agent)]
        return self.tracks.plan_of(agent, t_ns) if sends_plans else None

    @property
    def leaves(self) -> Floats:
        """[k, 6]: the door leaves, as the doors last reported them."""
        if self._leaves is None:
            doors = np.flatnonzero(self.openness < 1)
            self._leaves = self.terrain.leaves(doors, self.openness[doors])
        return self._leaves

    def _forget(self, zones: frozenset[int], zone_filter: ZoneFilter, t_ns: int) -> None:
        """Without frames, the bodies in these zones would seem to stand there until the entry comes back."""
        filtered = np.isin(self._scenario.entry_numbers[self._perceived], list(zone_filter.senders))
        agents, motion, _ = self.tracks.estimate(t_ns, "hold", self._perceived[filtered])
        gone = agents[np.isin(self._scenario.world.zone_of(motion), list(zones))]
        self.tracks.add(Frame(self._entry.number, 0, t_ns, 0, NOBODY, motion[:0], gone=gone))

    def _is_in_sight(self, item: Frame | Message, zone_filter: ZoneFilter) -> bool:
        """Frames from before a zone came into sight do not count, because the host may not have received them."""
        if not isinstance(item, Frame) or item.entry not in zone_filter.senders:
            return True
        known = self.known
        return item.zone not in known.out_of_sight and item.sent_ns > known.in_sight_since.get(item.zone, -1)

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
            if self._zone_filter is not None and not self._is_in_sight(item, self._zone_filter):
                continue
            sender, rank = ("", item.stamp_ns) if isinstance(item, Frame) else (item.sender, item.sequence)
            for delay_ns, copy in self._copies(item) if self.faults else ((0, item),):
                known.queued += 1
                known.pending.append((due_ns + delay_ns, sender, rank, known.queued, copy))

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

    def _is_plan_of_a_neighbour(self, frame: Frame) -> bool:
        """A mind plans from its own estimate, so that estimate must not follow the plan."""
        return self._scenario.sends_plans[frame.entry] and frame.entry != self._entry.number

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
