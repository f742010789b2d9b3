"""Turns a run's messages into windows of time in which every agent's path is known.

Only simulated states and measured poses count, and they are joined by straight lines. Estimates are left out. A window
is completed once messages stamped well after its end have come. So a window depends only on the messages, and not on
when they arrived.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.messages import (
    AX,
    DOOR,
    HEADING,
    POSITION,
    TURN,
    VX,
    VZ,
    Frame,
    Message,
    Source,
    Z,
    door_openness,
    is_unknown_door,
)
from hil.core.scenario import Scenario
from hil.core.time import SECOND, next_multiple, to_ns, to_seconds

Derived = TypeVar("Derived")

_WINDOW_NS = SECOND
_STANDING_SPEED = 0.05  # m/s
_STANDING_SPEED_IF_MEASURED = 0.1
NOWHERE = 1e9  # a value of z that marks a break in a path, such as between an agent's leaving and its return


@dataclass(frozen=True)
class DataGap:
    """A span of time in which an agent was in the world, but no message says where."""

    agent: int
    start: float
    end: float
    tolerated: float = 0.0
    """The longest silence of the agent's device that does not count as a gap."""


@dataclass(frozen=True)
class Window:
    """The paths and messages of a run from `start` to `end`.

    The samples of agent a are the rows from offsets[a] up to offsets[a + 1], sorted by time. They include one sample
    beyond each end of the window. A leg is the line from a sample to the same agent's next sample. It is identified by
    the row at which it begins.
    """

    start: float
    end: float
    offsets: Ints
    times: Floats
    motion: Floats
    """[k, 8]: the columns of a motion array, without the acceleration."""
    messages: list[Message]
    decisions: list[Message]
    """The log records of the agents' decisions."""
    doors: list[list[tuple[float, float]]]
    """For each doorway, (time, openness): at the window's start, and then at each change."""
    reports: list[Message]
    """The hosts' `timing` and `totals` records."""
    left_at: Floats
    """For each agent, when it last left a zone."""
    is_measured: Flags
    """For each agent, whether a device has given poses of it."""
    is_last: bool
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def derived(self, key: Hashable, compute: Callable[[], Derived]) -> Derived:
        """The first check that asks for `key` computes it. The others that need the same get that result."""
        if key not in self._derived:
            self._derived[key] = compute()
        value: Derived = self._derived[key]
        return value

    @cached_property
    def owners(self) -> Ints:
        """By row, the agent."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @cached_property
    def following(self) -> Ints:
        """By row, the row at which its leg ends. An agent's last leg has no length."""
        return np.minimum(np.arange(len(self.times)) + 1, self.offsets[self.owners + 1] - 1)

    @cached_property
    def since(self) -> Floats:
        """By row, when the part of its leg that lies in the window begins."""
        return np.maximum(self.times, self.start)

    @cached_property
    def until(self) -> Floats:
        return np.minimum(self.times[self.following], self.end)

    @cached_property
    def valid_until(self) -> Floats:
        """By row, the time of the agent's next sample or, if there is none, the time at which the agent leaves."""
        is_final = self.following == np.arange(len(self.times))
        return np.where(is_final, self.leave_times(self.owners, self.times), self.times[self.following])

    @cached_property
    def standing_speeds(self) -> Floats:
        """For each agent, the speed up to which it counts as standing."""
        return np.where(self.is_measured, _STANDING_SPEED_IF_MEASURED, _STANDING_SPEED)

    @cached_property
    def _points(self) -> Floats:
        return self.motion[:, :Z].T.copy()

    def leave_times(self, agents: Any, seen: Any) -> Any:
        """When each agent leaves the world after the time at which it was `seen`. Infinity if that is not known."""
        return np.where(self.left_at[agents] > seen, self.left_at[agents], math.inf)

    def rows(self, agents: Ints) -> Ints:
        """The rows of some agents, without those that mark breaks. `agents` must be in ascending order."""
        rows: Ints = np.arange(self.offsets[agents[0]], self.offsets[agents[-1] + 1])
        if len(agents) <= agents[-1] - agents[0]:
            rows = rows[np.isin(self.owners[rows], agents)]
        is_here: Flags = self.motion[rows, Z] != NOWHERE
        return rows[is_here]

    def samples(self, agents: Ints) -> Ints:
        """The agents' rows that lie in the window."""
        rows = self.rows(agents)
        return rows[(self.start <= self.times[rows]) & (self.times[rows] <= self.end)]

    def legs(self, agents: Ints) -> Ints:
        """The agents' legs that lie in the window, wholly or in part."""
        rows = self.rows(agents)
        return rows[self.since[rows] <= self.until[rows]]

    def velocities(self, legs: Ints) -> Floats:
        """[k, 2]: the velocity on each leg. Measured poses are noisy, so theirs is the stated one."""
        following = self.following[legs]
        here, there = self.motion.take(legs, axis=0), self.motion.take(following, axis=0)
        spans = self.times[following] - self.times[legs]
        is_stated = self.is_measured[self.owners[legs]] | (spans == 0) | (there[:, Z] == NOWHERE)
        along_legs = (there[:, :Z] - here[:, :Z]) / np.where(spans > 0, spans, 1.0)[:, None]
        return np.where(is_stated[:, None], here[:, VX:VZ], along_legs)

    def turn_rates(self, legs: Ints) -> Floats:
        """As `velocities`, for the heading."""
        following = self.following[legs]
        spans = self.times[following] - self.times[legs]
        turns = (self.motion[following, HEADING] - self.motion[legs, HEADING] + math.pi) % math.tau - math.pi
        is_stated = self.is_measured[self.owners[legs]] | (spans == 0) | (self.motion[following, Z] == NOWHERE)
        rates: Floats = np.where(is_stated, self.motion[legs, TURN], turns / np.where(spans > 0, spans, 1.0))
        return rates

    def pose_at(self, leg: int, t: float) -> tuple[float, float, float]:
        """x, y and heading at a time on a leg."""
        following = self.following[leg]
        span = self.times[following] - self.times[leg]
        share = float((t - self.times[leg]) / span) if span > 0 else 0.0
        x, y, _, heading = self.motion[leg, : HEADING + 1].tolist()
        dx, dy, _, turn = (self.motion[following] - self.motion[leg])[: HEADING + 1].tolist()
        return x + share * dx, y + share * dy, heading + share * math.remainder(turn, math.tau)

    def ticks(self, period_ns: int) -> list[float]:
        """The multiples of a period that belong to this window."""
        first_ns = next_multiple(to_ns(self.start), period_ns)
        stop_ns = to_ns(self.end) + 1 if self.is_last else to_ns(self.end)
        return [to_seconds(t_ns) for t_ns in range(first_ns, stop_ns, period_ns)]

    def at(self, t: float, rows: Ints) -> tuple[Ints, Floats]:
        """Among `rows`, the latest of each agent that is in the world at `t`, and its motion interpolated to `t`."""
        rows = rows[(self.times[rows] <= t) & (t < self.valid_until[rows])]
        motion = self.motion[rows]
        ahead = self.motion[self.following[rows], POSITION]
        shares = (t - self.times[rows]) / (self.valid_until[rows] - self.times[rows])
        motion[:, POSITION] += shares[:, None] * (ahead - motion[:, POSITION])
        return rows, motion

    def displacements(self, legs: Ints) -> tuple[Floats, Floats]:
        """[2, k] each: x and y at `since`, and how much they change by `until`."""
        following = self.following[legs]
        times = self.times[legs]
        points = self._points
        here = points.take(legs, axis=1)
        spans = self.times[following] - times
        velocities = (points.take(following, axis=1) - here) / np.where(spans > 0, spans, math.inf)
        since = self.since[legs]
        return here + velocities * (since - times), velocities * (self.until[legs] - since)


class Timeline:
    def __init__(self, scenario: Scenario, start_ns: int = 0) -> None:
        self.gaps: list[DataGap] = []
        self._scenario = scenario
        self._start_ns = start_ns
        periods_ns = [entry.heartbeat_ns or entry.period_ns for entry in scenario.entries if entry.moves]
        self._lag_ns = max([SECOND, *(2 * period_ns for period_ns in periods_ns)])
        """How far the stamps must be past a window's end before the window is complete."""
        self._frames: list[Frame] = []
        self._messages: list[Message] = []
        self._decisions: list[Message] = []
        self._reports: list[Message] = []
        self._agents = np.empty(0, np.int64)
        self._stamps = np.empty(0, np.int64)
        self._motion = np.empty((0, AX))
        self._gone_ns = np.full(len(scenario.names), -1)
        self._measured = {each.number: (start_ns, SECOND) for each in scenario.entries if each.is_real_body}
        """For each entry with real bodies: its latest stamp, and the silence that makes a gap."""
        self._is_measured = np.zeros(len(scenario.names), np.bool_)
        self._doors = {doorway.name: number for number, doorway in enumerate(scenario.world.doorways)}
        self._unknown_since: dict[str, float] = {}
        self._openness = [0.0] * len(self._doors)

    def add(self, item: Frame | Message) -> Iterator[Window]:
        """Add the next item, in the order of their stamps, and yield the windows that it completes."""
        while item.stamp_ns > self._start_ns + _WINDOW_NS + self._lag_ns:
            yield self._cut_window(self._start_ns + _WINDOW_NS)
        if isinstance(item, Message):
            self._messages.append(item)
            if item.subject == DOOR and item.sender in self._doors:
                self._add_door_state(item)
        elif item.source <= Source.MEASURED:
            self._frames.append(item)
            self._lag_ns = max(self._lag_ns, 2 * item.period_ns)
            if item.source == Source.MEASURED:
                self._is_measured[item.agents] = True
                self._add_reading(item.entry, item.stamp_ns, item.period_ns)
            elif item.entry in self._measured:  # A resumed run goes on without the device.
                self._add_reading(item.entry, item.stamp_ns, self._measured[item.entry][1])
                del self._measured[item.entry]

    def add_decision(self, record: Message) -> None:
        self._decisions.append(record)

    def add_report(self, record: Message) -> None:
        """Add a host's log record. It goes into the next window, as log records are not ordered with other items."""
        self._reports.append(record)

    def finish(self, end_ns: int) -> Window:
        for entry, (_, limit_ns) in self._measured.items():
            self._add_reading(entry, end_ns, limit_ns)
        for door, since in self._unknown_since.items():
            self.gaps.append(DataGap(self._scenario.numbers[door], since, to_seconds(end_ns)))
        return self._cut_window(max(end_ns, self._start_ns), is_last=True)

    def _add_reading(self, entry: int, stamp_ns: int, limit_ns: int) -> None:
        latest_ns, _ = self._measured.get(entry, (0, limit_ns))
        if stamp_ns - latest_ns > limit_ns:
            times = [to_seconds(t_ns) for t_ns in (latest_ns, stamp_ns, limit_ns)]
            self.gaps += [DataGap(agent, *times) for agent in self._scenario.entries[entry].agents]
        self._measured[entry] = (max(stamp_ns, latest_ns), limit_ns)

    def _add_door_state(self, message: Message) -> None:
        door, t = message.sender, to_seconds(message.stamp_ns)
        if is_unknown_door(message):
            self._unknown_since.setdefault(door, t)
        elif (since := self._unknown_since.pop(door, t)) < t:
            self.gaps.append(DataGap(self._scenario.numbers[door], since, t))

    def _cut_window(self, end_ns: int, is_last: bool = False) -> Window:
        self._merge_frames()
        agents, stamps = self._agents, self._stamps
        follows = np.flatnonzero(agents[1:] == agents[:-1])  # the rows that have a next sample
        previous = np.full(len(agents), -1)  # by row, the stamp of the agent's previous sample
        previous[follows + 1] = stamps[follows]
        following = np.full(len(agents), -1)  # by row, the stamp of the agent's next sample
        following[follows] = stamps[follows + 1]
        for row in np.flatnonzero((following - stamps > self._lag_ns) & (following > 0) & (following <= end_ns)):
            if not self._is_measured[agents[row]] and self._motion[row, Z] != NOWHERE:
                self.gaps.append(DataGap(int(agents[row]), to_seconds(stamps[row]), to_seconds(following[row])))
        rows = previous < end_ns
        offsets = np.searchsorted(agents[rows], np.arange(len(self._scenario.names) + 1))
        messages = [message for message in self._messages if is_last or message.stamp_ns < end_ns]
        self._messages = [message for message in self._messages if message.stamp_ns >= end_ns]
        decisions = [record for record in self._decisions if is_last or record.stamp_ns < end_ns]
        self._decisions = [record for record in self._decisions if record.stamp_ns >= end_ns]
        start = to_seconds(self._start_ns)
        window = Window(
            start=start,
            end=to_seconds(end_ns),
            offsets=offsets,
            times=stamps[rows] / SECOND,
            motion=self._motion.compress(rows, axis=0),
            messages=messages,
            decisions=decisions,
            doors=self._door_changes(start, messages),
            reports=self._reports,
            left_at=self._gone_ns / SECOND,
            is_measured=self._is_measured,
            is_last=is_last,
        )
        self._reports = []

        is_present = (following < 0) & (self._gone_ns[agents] <= stamps)
        kept = (stamps >= end_ns) | (following > end_ns) | is_present
        self._agents, self._stamps, self._motion = agents[kept], stamps[kept], self._motion.compress(kept, axis=0)
        self._start_ns = end_ns
        return window

    def _merge_frames(self) -> None:
        """Sort the new frames into the samples, and insert a row at `NOWHERE` wherever a path is broken."""
        frames = self._frames
        self._frames = []
        counts = [len(frame.agents) for frame in frames]
        agents = np.concatenate([self._agents, *(frame.agents for frame in frames)])
        stamps = np.concatenate([self._stamps, np.repeat(np.array([f.stamp_ns for f in frames], np.int64), counts)])
        motion = np.concatenate([self._motion, *(frame.motion[:, :AX] for frame in frames)])
        order = np.lexsort((stamps, agents))
        agents, stamps, motion = agents[order], stamps[order], motion.take(order, axis=0)
        is_broken = self._leaves_and_returns(agents, stamps, frames) | (
            self._wraps(motion) & ~self._is_measured[agents[1:]]
        )
        breaks = np.flatnonzero(is_broken & (agents[1:] == agents[:-1]))
        breaks = breaks[(motion[breaks, Z] != NOWHERE) & (motion[breaks + 1, Z] != NOWHERE)]
        if len(breaks):
            away = motion[breaks]
            away[:, Z] = NOWHERE
            agents = np.insert(agents, breaks + 1, agents[breaks])
            motion = np.insert(motion, breaks + 1, away, axis=0)
            stamps = np.insert(stamps, breaks + 1, stamps[breaks] + 1)
        self._agents, self._stamps, self._motion = agents, stamps, motion

    def _leaves_and_returns(self, agents: Ints, stamps: Ints, frames: list[Frame]) -> Flags:
        """For each row but the last: whether its agent left the world before its next sample."""
        gone_ns = self._gone_ns[agents[:-1]]
        returns: Flags = (stamps[:-1] < gone_ns) & (gone_ns < stamps[1:])
        for frame in (frame for frame in frames if len(frame.gone)):
            self._gone_ns[frame.gone] = frame.stamp_ns
            for first, end in zip(agents.searchsorted(frame.gone), agents.searchsorted(frame.gone + 1), strict=True):
                following = first + stamps[first:end].searchsorted(frame.stamp_ns)
                if first < following < end and stamps[following] > frame.stamp_ns:  # If equal, it changed zones.
                    returns[following - 1] = True
        return returns

    def _wraps(self, motion: Floats) -> Flags:
        """For each row but the last: whether the agent crossed a periodic edge of the world before the next row.

        It did if the next row lies more than half the world away, against the direction of motion.
        """
        wraps = np.zeros(max(len(motion) - 1, 0), np.bool_)
        for axis, (lowest, highest) in enumerate(zip(*self._scenario.world.bounds, strict=True)):
            displacements = np.diff(motion[:, axis])
            rows = np.flatnonzero(np.abs(displacements) > (highest - lowest) / 2)
            wraps[rows] |= displacements[rows] * motion[rows + 1, VX + axis] < 0
        return wraps

    def _door_changes(self, start: float, messages: list[Message]) -> list[list[tuple[float, float]]]:
        changes = [[(start, openness)] for openness in self._openness]
        for message in messages:
            if message.subject == DOOR and (door := self._doors.get(message.sender)) is not None:
                # A body that a lost lift stops in its doorway has not been hit by the door.
                if not (self._scenario.world.doorways[door].lift and is_unknown_door(message)):
                    self._openness[door] = door_openness(message)
                if message.t < start:  # A clip begins with the states that held before it.
                    changes[door].clear()
                changes[door].append((max(message.t, start), self._openness[door]))
        return changes
