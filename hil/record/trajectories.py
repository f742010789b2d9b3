"""Where agents were, by their own steps or, for a device, by its readings. A mind's estimates do not count."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.messages import HEADING, POSITION, VELOCITY, Frame, Message, Source
from hil.core.scenario import Scenario
from hil.core.time import to_seconds
from hil.core.world import Rectangle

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


def is_evidence(item: Frame | Message) -> TypeGuard[Frame]:
    """Whether the item is a frame of simulated or measured poses, and not of estimates."""
    return isinstance(item, Frame) and item.source in (Source.SIMULATED, Source.MEASURED)


def collect_trajectories(items: Items, wanted: range, scenario: Scenario) -> dict[str, Trajectory]:
    """An agent with no pose among the items gets an empty trajectory."""
    owners = [np.empty(0, np.int64)]
    rows = [np.empty((0, 1 + VELOCITY.stop))]
    measured = set()
    for frame in filter(is_evidence, items):
        part = slice(*frame.agents.searchsorted([wanted.start, wanted.stop]))
        agents = frame.agents[part]
        if len(agents):
            owners.append(agents.copy())  # A view would keep the whole frame.
            rows.append(np.insert(frame.motion[part, : VELOCITY.stop], 0, to_seconds(frame.stamp_ns), axis=1))
            if frame.source == Source.MEASURED:
                measured.add(frame.entry)
    owner = np.concatenate(owners)
    table = np.concatenate(rows)
    del rows
    order = np.lexsort((table[:, 0], owner))
    trajectories = {}
    for agent, own in zip(wanted, np.split(order, owner[order].searchsorted(wanted[1:])), strict=True):
        entry = scenario.entry_of(agent)
        if entry.moves:
            t, motion = table[own, 0], table[own, 1:]
            source = Source.MEASURED if entry.number in measured else Source.SIMULATED
            poses = (motion[:, POSITION], motion[:, HEADING], motion[:, VELOCITY])
            trajectories[scenario.names[agent]] = Trajectory(t, *poses, source.label)
    return trajectories


def find_visitors(items: Items, area: Rectangle, floor: int | None, scenario: Scenario) -> Ints:
    """The agents whose centres were in the area at a pose, or on the straight line between two poses."""
    count = len(scenario.names)
    found = np.zeros(count, np.bool_)
    latest = np.zeros((count, 2))
    seen_ns = np.full(count, -2)  # less than `gone_ns`, so that an agent counts as away until its first pose
    gone_ns = np.full(count, -1)
    for frame in filter(is_evidence, items):
        agents = frame.agents
        here = frame.motion[:, :2]
        was_away = (seen_ns[agents] < gone_ns[agents]) & (gone_ns[agents] < frame.stamp_ns)
        touches = _touch(np.where(was_away[:, None], here, latest[agents]), here, area)
        if floor is not None:
            touches &= scenario.world.floor_at(frame.motion[:, 2]) == floor
        found[agents] |= touches
        latest[agents] = here
        seen_ns[agents] = frame.stamp_ns
        gone_ns[frame.gone] = frame.stamp_ns
    return np.flatnonzero(found)


def _touch(starts: Floats, ends: Floats, area: Rectangle) -> Flags:
    """Whether each line touches the rectangle. They miss only if separated along x, along y, or across the line."""
    low, high = np.array(area)
    offset = (starts + ends - low - high) / 2
    half = (ends - starts) / 2
    reach = (high - low) / 2
    across = np.abs(offset[:, 0] * half[:, 1] - offset[:, 1] * half[:, 0]) <= np.abs(half[:, ::-1]) @ reach
    touches: Flags = across & (np.abs(offset) <= reach + np.abs(half)).all(axis=1)
    return touches
