"""Facts about an agent: its true state, its devices, and its estimates of its own pose and of other agents.

An agent's estimates of others are not recorded. They are made again, by the same code, from the recorded messages.
"""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from hil.analysis.account.facts import Fact, point
from hil.analysis.account.time_slice import Pose, TimeSlice
from hil.core.estimation.perception import Perception
from hil.core.geometry.terrain import Terrain
from hil.core.messages import DOOR, Source, door_openness
from hil.core.model import Model, model_estimator
from hil.core.scenario import Entry
from hil.core.time import to_ns, to_seconds
from hil.core.user_code.classes import is_built_in, load_class
from hil.models.lift import LIFT

_LARGE_ERROR = 0.15  # metres by which an estimate must miss to count as a cause
_SILENCE = 0.5  # seconds between two poses of a device from which on the gap is reported
_AHEAD = math.pi / 3  # radians to either side
_BEHIND = 2 * math.pi / 3


def state_of(agent: str, time_slice: TimeSlice, since: float | None) -> Iterator[Fact]:
    """`since` is when a time limit began to run."""
    if (door := time_slice.last_message(agent, DOOR)) is not None:
        yield Fact(agent, f"was {door_openness(door):.0%} open")
    elif (lift := time_slice.last_message(agent, LIFT)) is not None:
        match lift.body:
            case {"motion_state": motion, "current_floor": floor, "door_state": doors}:
                where = f"stood at {floor}" if motion == "stopped" else f"was going {motion} from {floor}"
                yield Fact(agent, f"{where}, its doors {doors}")
    elif (entry := time_slice.scenario.entry_of_name(agent)).moves:
        enters_ns = entry.enters_ns[time_slice.scenario.numbers[agent] - entry.first]
        if since is not None and to_ns(since) < enters_ns <= to_ns(time_slice.t):
            yield Fact(agent, f"was not due to enter until {to_seconds(enters_ns):.2f} s", is_a_cause=True)
        if (pose := time_slice.truth(agent, time_slice.t)) is None:
            yield Fact(agent, "was not in the world", is_a_cause=True)
        else:
            yield Fact(agent, f"was at {point(pose.position)}, at {pose.speed:.2f} m/s")


def devices_of(agent: str, time_slice: TimeSlice) -> Iterator[Fact]:
    entry = time_slice.scenario.entry_of_name(agent)
    if troubles := [trouble for each in time_slice.devices[entry.id] if (trouble := each.fault or each.problem)]:
        yield Fact(agent, f"had trouble with its device: {troubles[0]}", is_a_cause=True)
    before, after = time_slice.poses_around(agent, time_slice.t)
    if before is None or before.source != Source.MEASURED:
        return
    if (silence := (time_slice.end if after is None else after.t) - before.t) > _SILENCE:
        length = f"{'at least ' if after is None else ''}{silence:.2f} s"
        yield Fact(agent, f"got no pose from its device for {length}, from {before.t:.2f} s on", is_a_cause=True)
    elif (estimate := time_slice.own_estimate(agent)) and (measured := time_slice.truth(agent, estimate.t)):
        error = abs(estimate.position - measured.position)
        text = f"believed itself to be at {point(estimate.position)}, {error:.2f} m from its measured pose"
        yield Fact(agent, text, is_a_cause=error > _LARGE_ERROR)


def bearing_of(other: str, agent: str, time_slice: TimeSlice) -> Iterator[Fact]:
    here, there = time_slice.truth(agent, time_slice.t), time_slice.truth(other, time_slice.t)
    if here is None or there is None or not time_slice.scenario.entry_of_name(agent).moves:
        return
    offset = here.to_body(there.position)
    angle = cmath.phase(offset)
    side = "to its left" if angle > 0 else "to its right"
    side = "ahead" if abs(angle) < _AHEAD else "behind" if abs(angle) > _BEHIND else side
    yield Fact(agent, f"had {other} {abs(offset):.2f} m {side}, from centre to centre")


def is_behind(other: str, agent: str, time_slice: TimeSlice) -> bool:
    here, there = time_slice.truth(agent, time_slice.t), time_slice.truth(other, time_slice.t)
    return here is not None and there is not None and abs(cmath.phase(here.to_body(there.position))) > _BEHIND


def estimate_of(other: str, agent: str, time_slice: TimeSlice) -> Iterator[Fact]:
    entry, others_entry = time_slice.scenario.entry_of_name(agent), time_slice.scenario.entry_of_name(other)
    if not (entry.moves and others_entry.moves) or time_slice.truth(agent, time_slice.t) is None:
        return
    if others_entry.kind not in entry.perceives:
        yield Fact(agent, f"could not know of {other}, as its `perceives` has no {others_entry.kind}", is_a_cause=True)
        return
    estimate, age = _estimate(entry, time_slice.scenario.numbers[other], time_slice)
    if estimate is None:
        yield Fact(agent, f"had no message from {other}", is_a_cause=time_slice.truth(other, time_slice.t) is not None)
    elif (truth := time_slice.truth(other, estimate.t)) is not None:
        error = abs(estimate.position - truth.position)
        text = f"believed {other} to be at {point(estimate.position)}, {error:.2f} m from the truth"
        is_a_cause = error > _LARGE_ERROR or estimate.source == Source.STALE
        yield Fact(agent, f"{text}, by a message {age:.2f} s old", is_a_cause)


def _estimate(entry: Entry, other: int, time_slice: TimeSlice) -> tuple[Pose | None, float]:
    """The estimate in the entry's last step, and the age of the message that it rests on."""
    scenario = time_slice.scenario
    # A recording's own classes are never imported, so theirs are taken not to be synchronous, as most are not.
    body = load_class(entry.body.model, Model) if is_built_in(entry.body.model) else Model  # type: ignore[type-abstract]
    step_ns = to_ns(time_slice.t) // entry.period_ns * entry.period_ns
    view_ns = step_ns - entry.period_ns if body.synchronous else step_ns
    perception = Perception(scenario, entry, Terrain(scenario.world), time_slice.faults)
    for frame in time_slice.frames:
        perception.offer(frame)
    perception.advance(step_ns)
    found = perception.neighbours(view_ns, model_estimator(entry), np.array([other]))
    if not len(found.agents):
        return None, math.inf
    estimate = Pose.of(to_seconds(view_ns), found.motion[0], Source.STALE if found.stale[0] else Source.EXTRAPOLATED)
    return estimate, to_seconds(step_ns - perception.tracks.latest_ns(other))
