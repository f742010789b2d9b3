"""Where an agent was, and where it believed itself and others to be.

An agent's estimates of others are not recorded. They are made again, by the same code, from the recorded messages.
"""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from hil.analysis.account.facts import Fact, point
from hil.analysis.account.moment import Moment, Pose
from hil.core.estimation.perception import Perception
from hil.core.geometry.terrain import Terrain
from hil.core.messages import DOOR, Source, door_openness
from hil.core.model import Model
from hil.core.scenario import Entry
from hil.core.time import to_ns, to_seconds
from hil.core.user_code.classes import is_built_in, load_class
from hil.models.lift import LIFT

_WRONG = 0.15  # metres by which an estimate must miss to count as a cause
_SILENCE = 0.5  # seconds between two poses of a device that are worth a word
_AHEAD = math.pi / 3  # radians to either side
_BEHIND = 2 * math.pi / 3


def state_of(agent: str, moment: Moment, since: float | None) -> Iterator[Fact]:
    """`since` is when a time limit began to run."""
    if (door := moment.last_message(agent, DOOR)) is not None:
        yield Fact(agent, f"was {door_openness(door):.0%} open")
    elif (lift := moment.last_message(agent, LIFT)) is not None:
        match lift.body:
            case {"motion_state": motion, "current_floor": floor, "door_state": doors}:
                where = f"stood at {floor}" if motion == "stopped" else f"was going {motion} from {floor}"
                yield Fact(agent, f"{where}, its doors {doors}")
    elif (entry := _entry_of(agent, moment)).moves:
        enters_ns = entry.enters_ns[moment.scenario.numbers[agent] - entry.first]
        if since is not None and to_ns(since) < enters_ns <= to_ns(moment.t):
            yield Fact(agent, f"was not due to enter until {to_seconds(enters_ns):.2f} s", is_a_cause=True)
        if (pose := moment.truth(agent, moment.t)) is None:
            yield Fact(agent, "was not in the world", is_a_cause=True)
        else:
            yield Fact(agent, f"was at {point(pose.position)}, at {pose.speed:.2f} m/s")


def devices_of(agent: str, moment: Moment) -> Iterator[Fact]:
    entry = _entry_of(agent, moment)
    if troubles := [trouble for each in moment.devices[entry.id] if (trouble := each.fault or each.problem)]:
        yield Fact(agent, f"had trouble with its device: {troubles[0]}", is_a_cause=True)
    before, after = moment.poses_around(agent, moment.t)
    if before is None or before.source != Source.MEASURED:
        return
    if (silence := (moment.end if after is None else after.t) - before.t) > _SILENCE:
        length = f"{'at least ' if after is None else ''}{silence:.2f} s"
        yield Fact(agent, f"got no pose from its device for {length}, from {before.t:.2f} s on", is_a_cause=True)
    elif (estimate := moment.own_estimate(agent)) and (measured := moment.truth(agent, estimate.t)):
        error = abs(estimate.position - measured.position)
        belief = f"believed itself to be at {point(estimate.position)}, {error:.2f} m from its measured pose"
        yield Fact(agent, belief, is_a_cause=error > _WRONG)


def bearing_of(other: str, agent: str, moment: Moment) -> Iterator[Fact]:
    here, there = moment.truth(agent, moment.t), moment.truth(other, moment.t)
    if here is None or there is None or not _entry_of(agent, moment).moves:
        return
    offset = here.to_body(there.position)
    angle = cmath.phase(offset)
    side = "to its left" if angle > 0 else "to its right"
    side = "ahead" if abs(angle) < _AHEAD else "behind" if abs(angle) > _BEHIND else side
    yield Fact(agent, f"had {other} {abs(offset):.2f} m {side}, from centre to centre")


def is_behind(other: str, agent: str, moment: Moment) -> bool:
    here, there = moment.truth(agent, moment.t), moment.truth(other, moment.t)
    return here is not None and there is not None and abs(cmath.phase(here.to_body(there.position))) > _BEHIND


def estimate_of(other: str, agent: str, moment: Moment) -> Iterator[Fact]:
    entry, others_entry = _entry_of(agent, moment), _entry_of(other, moment)
    if not (entry.moves and others_entry.moves) or moment.truth(agent, moment.t) is None:
        return
    if others_entry.kind not in entry.perceives:
        yield Fact(agent, f"could not know of {other}, as its `perceives` has no {others_entry.kind}", is_a_cause=True)
        return
    estimate, age = _estimate(entry, moment.scenario.numbers[other], moment)
    if estimate is None:
        yield Fact(agent, f"had no message from {other}", is_a_cause=moment.truth(other, moment.t) is not None)
    elif (truth := moment.truth(other, estimate.t)) is not None:
        error = abs(estimate.position - truth.position)
        belief = f"believed {other} to be at {point(estimate.position)}, {error:.2f} m from the truth"
        is_a_cause = error > _WRONG or estimate.source == Source.STALE
        yield Fact(agent, f"{belief}, by a message {age:.2f} s old", is_a_cause)


def _estimate(entry: Entry, other: int, moment: Moment) -> tuple[Pose | None, float]:
    """The estimate in the entry's last step, and the age of the message that it rests on."""
    scenario = moment.scenario
    # A recording's own classes are never imported, so theirs are taken to estimate as most do.
    body = load_class(entry.body.model, Model) if is_built_in(entry.body.model) else Model  # type: ignore[type-abstract]
    step_ns = to_ns(moment.t) // entry.period_ns * entry.period_ns
    view_ns = step_ns - entry.period_ns if body.synchronous else step_ns
    perception = Perception(scenario, entry, Terrain(scenario.world), moment.faults)
    for frame in moment.frames:
        perception.offer(frame)
    perception.advance(step_ns)
    known, motion, stale = perception.tracks.estimate(view_ns, body.estimator, np.array([other]))
    if not len(known):
        return None, math.inf
    estimate = Pose.of(to_seconds(view_ns), motion[0], Source.STALE if stale[0] else Source.EXTRAPOLATED)
    return estimate, to_seconds(step_ns - perception.tracks.latest_ns(other))


def _entry_of(agent: str, moment: Moment) -> Entry:
    return moment.scenario.entry_of(moment.scenario.numbers[agent])
