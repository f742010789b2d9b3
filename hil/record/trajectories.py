"""Where agents were, by their own steps or, for a device, by its readings. A mind's estimates do not count."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.messages import HEADING, POSITION, VELOCITY, Frame, Message, Source
from hil.core.scenario import Rectangle, Scenario
from hil.core.time import to_seconds

Items = Iterable[Frame | Message]


@dataclass(frozen=True)
class Trajectory:
    """One agent's poses, one row each, by time."""

    t: Floats
    position: Floats
    """[n, 3]"""
    heading: Floats
    velocity: Floats
    """[n, 3]"""
    source: str
    """simulated or measured"""

    def __len__(self) -> int:
        return len(self.t)

    @property
    def speed(self) -> Floats:
        speed: Floats = np.linalg.norm(self.velocity, axis=1)
        return speed


def is_fact(item: Frame | Message) -> TypeGuard[Frame]:
    return isinstance(item, Frame) and item.source in (Source.SIMULATED, Source.MEASURED)


def collect_trajectories(items: Items, wanted: range, scenario: Scenario) -> dict[str, Trajectory]:
    """An agent with no pose among the items gets an empty one."""
    owners, rows, measured = [np.empty(0, np.int64)], [np.empty((0, 1 + VELOCITY.stop))], set()
    for frame in filter(is_fact, items):
        if len(agents := frame.agents[part := slice(*frame.agents.searchsorted([wanted.start, wanted.stop]))]):
            owners.append(agents.copy())  # A view would keep the whole frame.
            rows.append(np.insert(frame.motion[part, : VELOCITY.stop], 0, to_seconds(frame.stamp_ns), axis=1))
            if frame.source == Source.MEASURED:
                measured.add(frame.entry)
    owner, table = np.concatenate(owners), np.concatenate(rows)
    del rows
    order = np.lexsort((table[:, 0], owner))
    trajectories = {}
    for agent, own in zip(wanted, np.split(order, owner[order].searchsorted(wanted[1:])), strict=True):
        if (entry := scenario.entry_of(agent)).moves:
            t, motion = table[own, 0], table[own, 1:]
            source = Source.MEASURED if entry.number in measured else Source.SIMULATED
            poses = (motion[:, POSITION], motion[:, HEADING], motion[:, VELOCITY])
            trajectories[scenario.names[agent]] = Trajectory(t, *poses, source.label)
    return trajectories


def find_visitors(items: Items, area: Rectangle, floor: int | None, scenario: Scenario) -> Ints:
    """The agents whose centres were in the area at a pose, or on the straight way between two."""
    count = len(scenario.names)
    found, latest = np.zeros(count, np.bool_), np.zeros((count, 2))
    seen_ns, gone_ns = np.full(count, -2), np.full(count, -1)
    for frame in filter(is_fact, items):
        agents, here = frame.agents, frame.motion[:, :2]
        was_away = (seen_ns[agents] < gone_ns[agents]) & (gone_ns[agents] < frame.stamp_ns)
        touches = _touch(np.where(was_away[:, None], here, latest[agents]), here, area)
        if floor is not None:
            touches &= scenario.world.floor_at(frame.motion[:, 2]) == floor
        found[agents] |= touches
        latest[agents], seen_ns[agents], gone_ns[frame.gone] = here, frame.stamp_ns, frame.stamp_ns
    return np.flatnonzero(found)


def _touch(starts: Floats, ends: Floats, area: Rectangle) -> Flags:
    """A segment misses a rectangle only if they lie apart along x, along y, or across the segment."""
    low, high = np.array(area)
    offset, half, reach = (starts + ends - low - high) / 2, (ends - starts) / 2, (high - low) / 2
    across = np.abs(offset[:, 0] * half[:, 1] - offset[:, 1] * half[:, 0]) <= np.abs(half[:, ::-1]) @ reach
    touches: Flags = across & (np.abs(offset) <= reach + np.abs(half)).all(axis=1)
    return touches
