"""`no_collision` and `protective_field`, on paths written out by hand."""

import math

import numpy as np
import pytest

from hil.config.scenario import load_scenario
from hil.core.errors import InputError
from hil.core.messages import DOOR, HEADING, TURN, Source
from tests.analysis.evidence import at, judged, said, walk
from tests.support import room

BOT = {"id": "bot", "kind": "robot", "at": [1, 1], "max_speed": 1}
PERSON = {"id": "p", "kind": "pedestrian", "at": [1, 3]}
TOUCHING = 0.25 + 0.16
SQUARE = [[0.25, 0.25], [-0.25, 0.25], [-0.25, -0.25], [0.25, -0.25]]


@pytest.fixture
def judge(write):
    def of(kind, robot, others, agents=(PERSON,), walls=(), real=None, **keys):
        data = room(BOT, *agents, size=(20, 20), walls=walls, checks=[{kind: {"agent": "bot", **keys}}])
        return judged(write("s.yaml", data), [*robot, *others], real)

    return of


def stands(agent, x, y, seconds=6):
    return walk(agent, (x, y), (0, 0), seconds)


def drives(speed_at, seconds=6, x=5.0, step=0.02):
    frames = []
    for t in np.arange(0, seconds + step / 2, step):
        frames.append(at(t, 0, x, 10, v=(speed_at(t), 0)))
        x += speed_at(t) * step
    return frames


@pytest.mark.parametrize("speed", [0.02, 1, 8])
def test_driving_into_a_person_fails_at_any_speed_also_between_samples(judge, speed):
    found = judge("no_collision", walk(0, (2, 10), (speed, 0), 2), stands(1, 2 + TOUCHING + 0.7 * speed, 10, 2))
    outcome = found.outcome
    assert (outcome.passed, outcome.agents) == (False, ("bot", "p"))
    assert (outcome.t, outcome.value) == pytest.approx((0.7, -speed))
    assert found.result.figures["bot"].items() >= {"contacts_caused": 1, "contacts_suffered": 0}.items()


def test_passing_a_person_gives_the_gap(judge):
    outcome = judge("no_collision", walk(0, (2, 10), (1, 0), 6, 0.1), stands(1, 5, 10 + TOUCHING + 0.02)).outcome
    assert (outcome.passed, outcome.value) == (True, pytest.approx(0.02))


@pytest.mark.parametrize("velocity", [(0, 0), (0.5, 0), (0.3, 0.1)], ids=["standing", "retreating", "at an angle"])
@pytest.mark.parametrize("offset", [0, 0.2])
def test_a_person_who_walks_through_the_robot_is_reported_and_is_not_its_failure(judge, velocity, offset):
    found = judge("no_collision", walk(0, (5, 10), velocity, 6, 0.02), walk(1, (3, 10 + offset), (1.5, 0), 6, 0.1))
    assert found.result.verdict == "pass"
    assert any(note.startswith("no_collision:bot: p touched bot at") for note in found.result.notes)
    assert found.result.figures["bot"].items() >= {"contacts_caused": 0, "contacts_suffered": 1}.items()


@pytest.mark.parametrize("shape", [{}, {"footprint": SQUARE}], ids=["round", "square"])
@pytest.mark.parametrize(("gap", "contacts"), [(-0.02, 1), (0.02, 0)])
def test_another_robot_counts_in_the_figures_only_if_it_is_touched(judge, shape, gap, contacts):
    other = {"id": "other", "kind": "robot", "at": [1, 3], **shape}
    found = judge("no_collision", walk(0, (2, 10), (1, 0), 6, 0.1), stands(1, 5, 10.5 + gap), agents=[other])
    assert found.result.figures["bot"].items() >= {"contacts_caused": contacts, "personal_time": 0}.items()


def test_meeting_head_on_is_the_robots_fault_too(judge):
    assert not judge("no_collision", walk(0, (5, 10), (0.2, 0), 4), walk(1, (9, 10), (-1.5, 0), 4)).outcome.passed


@pytest.mark.parametrize(("speed", "passed"), [(0.3, False), (-0.3, True)])
def test_a_robot_that_is_touched_may_leave_but_not_push(judge, speed, passed):
    person = [at(t, 1, max(7 - t, 5.35), 10) for t in np.arange(0, 6.01, 0.1)]
    assert judge("no_collision", drives(lambda t: speed * (t > 3)), person).outcome.passed is passed


@pytest.mark.parametrize(("z", "passed"), [(1, False), (2, True)])
def test_height_counts(judge, z, passed):
    flight = [at(t, 0, 2 + t, 10, z=z) for t in range(7)]
    assert judge("no_collision", flight, stands(1, 5, 10)).outcome.passed is passed


@pytest.mark.parametrize(("y", "passed"), [(10.24, False), (10.26, True)])
def test_grazing_a_wall_fails(judge, y, passed):
    found = judge("no_collision", walk(0, (2, 10), (1, 0), 6), stands(1, 1, 3), walls=[[[4, y], [6, y]]])
    assert found.outcome.passed is passed


@pytest.mark.parametrize(("speed", "passed"), [(0, True), (0.1, False)])
def test_a_door_that_shuts_on_a_standing_robot_is_not_its_failure(judge, speed, passed):
    door = {"id": "door", "kind": "door", "between": [[5, 9], [5, 11]]}
    states = [said(0, "door", DOOR, {"open": 1}), said(1, "door", DOOR, {"open": 0})]
    found = judge("no_collision", walk(0, (4.7 if speed else 4.78, 10), (speed, 0), 1.5), states, agents=[door])
    assert (found.outcome.passed, bool(found.outcome.note)) == (passed, passed)


def test_a_noisy_robot_that_stands_is_not_blamed(judge):
    noise = np.random.default_rng(1).normal(0, 0.01, (301, 4))
    poses = [at(n / 50, 0, 5 + x, 10 + y, Source.MEASURED, v=(vx, vy)) for n, (x, y, vx, vy) in enumerate(noise)]
    for kind in ("no_collision", "protective_field"):
        assert judge(kind, poses, walk(1, (9, 10), (-1.3, 0), 6, 0.1), real="bot").result.verdict == "pass"


def braking_from(start, rate):
    return drives(lambda t: min(max(1 - rate * (t - start), 0), 1), seconds=4)


# At 1 m/s the default field reaches 0.32 m + 0.5 m + 0.2 m beyond the bodies, so this person is in it from 1 s on.
AHEAD = stands(1, 5 + 1 + 1.02 + TOUCHING, 10, 4)


@pytest.mark.parametrize(
    ("start", "rate", "passed"),
    [(0.5, 1, True), (1.3, 1, True), (1.4, 1, False), (1.3, 0.55, True), (1.3, 0.4, False), (9, 1, False)],
)
def test_a_robot_must_brake_in_time_and_in_earnest(judge, start, rate, passed):
    assert judge("protective_field", braking_from(start, rate), AHEAD).outcome.passed is passed


def test_a_long_period_earns_no_more_time(judge):
    robot = drives(lambda t: 1, seconds=1.8, step=0.2)
    assert not judge("protective_field", robot, AHEAD).outcome.passed


def test_braking_in_steps_counts(judge):
    robot = drives(lambda t: min(max(1 - 0.08 * math.floor(10 * (t - 1.1)), 0), 1), seconds=4)
    assert judge("protective_field", robot, AHEAD).outcome.passed


def test_a_robot_must_keep_braking(judge):
    robot = drives(lambda t: min(max(2.1 - t, 0.6), 1), seconds=4)
    outcome = judge("protective_field", robot, AHEAD).outcome
    assert not outcome.passed
    assert outcome.detail.startswith("bot drove 0.60 m/s when p had been in its field for")


@pytest.mark.parametrize(
    ("keys", "passed"),
    [({}, False), ({"deceleration": 2}, True), ({"reaction": "200ms", "margin": 0, "deceleration": 1.5}, True)],
)
def test_the_keys_set_the_field(judge, keys, passed):
    assert judge("protective_field", braking_from(1.45, 2), AHEAD, **keys).outcome.passed is passed


@pytest.mark.parametrize(
    ("speed", "gap", "passed"), [(1, 0.19, False), (1, 0.21, True), (0.5, 0.09, False), (0.5, 0.11, True)]
)
def test_the_field_is_as_wide_as_the_robot_and_its_margin(judge, speed, gap, passed):
    assert (
        judge("protective_field", drives(lambda t: speed), stands(1, 7, 10 + TOUCHING + gap)).outcome.passed is passed
    )


@pytest.mark.parametrize(("speed", "passed"), [(4, True), (1, False)])
def test_somebody_who_crosses_the_field_quickly_needs_no_braking(judge, speed, passed):
    person = walk(1, (7.1, 10 - speed), (0, speed), 2, 0.1)
    assert judge("protective_field", drives(lambda t: 1, seconds=2), person).outcome.passed is passed


def test_people_behind_the_robot_or_behind_a_wall_are_not_in_the_field(judge):
    follower = walk(1, (5 - TOUCHING - 0.05, 10), (1, 0), 6, 0.1)
    assert judge("protective_field", drives(lambda t: 1), follower).outcome.passed
    beside = (drives(lambda t: 1), stands(1, 8, 10.48))
    assert judge("protective_field", *beside, walls=[[[4, 10.3], [12, 10.3]]]).outcome.passed
    assert not judge("protective_field", *beside).outcome.passed


def test_in_reverse_the_field_lies_behind(judge):
    assert not judge("protective_field", drives(lambda t: -1, seconds=3), stands(1, 2, 10, 3)).outcome.passed
    assert judge("protective_field", drives(lambda t: -1, seconds=3), stands(1, 5.45, 10, 3)).outcome.passed


@pytest.mark.parametrize("turn", [1.5, -1.5])
def test_the_field_follows_the_arc(judge, turn):
    def on_the_arc(t):
        return 5 + math.sin(turn * t) / turn, 10 + (1 - math.cos(turn * t)) / turn

    robot = [at(t, 0, *on_the_arc(t)) for t in np.arange(0, 0.61, 0.02)]
    for frame in robot:
        frame.motion[0, [HEADING, TURN]] = turn * frame.stamp_ns / 1e9, turn
    assert not judge("protective_field", robot, stands(1, *on_the_arc(1.3), 1)).outcome.passed
    assert judge("protective_field", robot, stands(1, 6.25, 10, 1)).outcome.passed


def test_a_field_without_people_is_refused(write):
    with pytest.raises(InputError, match="has no people, so this check could never fail"):
        load_scenario(write("s.yaml", room(BOT, checks=[{"protective_field": {"agent": "bot"}}])))
