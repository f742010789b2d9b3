"""Whether an agent that is due to enter the world may do so in this step."""

import numpy as np

from hil.core.estimation.perception import Neighbours
from hil.core.faults import MOVEMENT
from hil.core.messages import HEADING, POSITION, VELOCITY, X, Y, Z
from hil.core.scenario import Entry, Scenario
from hil.core.step import Step

_ROOM_TO_ENTER = 0.2  # metres. An agent that enters during the run waits for this distance from every other body.
_TIME_TO_ENTER = 2.0  # seconds of a robot's travel that count as part of its body for that


def may_enter(agent: int, due_ns: int, step: Step, scenario: Scenario) -> bool:
    """Agents whose starting places overlap enter in turn. In the same step, neither would see the other come."""
    entry = scenario.entry_of(agent)
    if _follows_a_member(agent, entry) and not step.perception.tracks.were_heard(agent - 1):
        return False
    return _has_room(agent, entry, step.neighbours, scenario) and _has_its_turn(agent, due_ns, entry, step, scenario)


def _follows_a_member(agent: int, entry: Entry) -> bool:
    """Whether it starts where the member before it does. They keep their order even if they enter on request."""
    index = agent - entry.first
    return entry.kind in entry.perceives and index > 0 and bool((entry.starts[index] == entry.starts[index - 1]).all())


def _has_its_turn(agent: int, due_ns: int, entry: Entry, step: Step, scenario: Scenario) -> bool:
    """False while a latecomer that is due earlier at an overlapping place has yet to be seen."""
    starts = scenario.starts
    times_ns = scenario.enters_ns
    x, y, z, _ = starts[agent].tolist()
    overlaps = (starts[:, X] - x) ** 2 + (starts[:, Y] - y) ** 2 < (entry.radius + scenario.radii) ** 2
    others = np.flatnonzero(overlaps & (times_ns > 0) & (times_ns <= due_ns))
    for other in others[~step.perception.tracks.were_heard(others)].tolist():
        theirs = scenario.entry_of(other)
        is_earlier = times_ns[other] < due_ns or other < agent
        is_level = -entry.height < z - starts[other, Z] < theirs.height
        is_in_a_zone = scenario.world.zone_of(starts[other, None]).item() in entry.zones
        is_perceived = theirs.moves and theirs.kind in entry.perceives and is_in_a_zone
        if is_earlier and is_level and is_perceived and not _may_have_been_missed(theirs, entry, step):
            return False
    return True


def _may_have_been_missed(sender: Entry, receiver: Entry, step: Step) -> bool:
    """To wait for an agent whose frames were lost could take for ever."""
    return any(
        fault.type in ("loss", "partition")
        and fault.start_ns <= step.t_ns
        and fault.lies_between(sender.number, receiver.number, MOVEMENT)
        for fault in step.perception.faults
    )


def _has_room(agent: int, entry: Entry, others: Neighbours, scenario: Scenario) -> bool:
    start = scenario.starts[agent]
    offsets = start[POSITION] - others.motion[:, POSITION]
    # Nobody appears just ahead of a robot, which could not be expected to stop in time.
    robots = np.flatnonzero(scenario.is_robot[others.agents])
    ways = _TIME_TO_ENTER * others.motion[robots, VELOCITY]
    shares = (offsets[robots] * ways).sum(axis=1) / np.maximum((ways * ways).sum(axis=1), 1e-12)
    offsets[robots] -= np.clip(shares, 0, 1)[:, None] * ways
    gaps = np.linalg.norm(offsets, axis=1) - others.radii - entry.radius
    for row in np.flatnonzero(gaps < _ROOM_TO_ENTER).tolist():
        shape = scenario.entries[others.entries[row]].shape
        if not (entry.footprint or shape.footprint):
            return False
        pose = (*offsets[row, :2], start[HEADING])
        is_level = -entry.height < offsets[row, 2] < others.heights[row]
        if is_level and entry.shape.gap_to(pose, shape, (0, 0, others.motion[row, HEADING])) < _ROOM_TO_ENTER:
            return False
    return True
