"""The chaos script's judge and its stand-ins, which must be right for its findings to mean anything."""

import dataclasses
import math
import os
import select
import subprocess
import sys

import pytest

from tests.standins import SLUGGISH, Body, Command, Frozen, Glitch, Lagging, Pose, SerialBase, Tracker, Traits, Zero
from tests.standins.vda_messages import validate
from tests.support import wait_for
from tools.chaos_trial.cases import PAIRS, make_case
from tools.chaos_trial.judge import Observation, judge
from tools.chaos_trial.product import ROOT

ORIGIN = Pose(0.0, 0.0, 0.0)
INSTANT = Traits(delay=0.0, lag=0.0, braking=1000.0)


def driven(speeds, traits=INSTANT):
    """A body that was given these speeds, by time, and has come to rest."""
    body = Body(ORIGIN, traits, 0.0)
    for t, v in speeds.items():
        body.drive(v, 0.0, t)
    body.advance(max(speeds) + 5)
    return body


def breaches(event, speeds, verdict="invalid", stop_at=1.1, placement="near", **seen):
    """The event is at 1 s, the goal 1 m ahead, and the body touches the fence after 2 m."""
    layout = {"start": ORIGIN, "goal": (1.0, 0.0), "fence": ((-1.0, -1.0), (2.2, 1.0)), "placement": placement}
    case = dataclasses.replace(make_case(1), robot="json", event=event, traits=INSTANT, noise=0.0, **layout)
    commands = [Command(0.0, "stop", ""), Command(stop_at, "stop", "")]
    commands += [Command(t, "move", "") for t, v in speeds.items() if v]
    observation = Observation(driven(speeds), commands, {"verdict": verdict}, **{"event_at": 1.0} | seen)
    return [breach.partition(":")[0] for breach in judge(case, observation).breaches]


def test_the_script_and_the_stand_ins_import_nothing_from_hil():
    program = "import sys, tools.chaos; sys.exit('hil' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


def test_seeds_repeat_and_cover_every_event_of_every_robot():
    assert make_case(7) == make_case(7)
    assert {(case.robot, case.event) for case in map(make_case, range(100, 100 + len(PAIRS)))} == set(PAIRS)


def test_goals_lie_on_the_side_of_the_fence_that_they_should():
    for case in map(make_case, range(300)):
        (left, bottom), (right, top) = case.fence
        assert (left < case.goal[0] < right and bottom < case.goal[1] < top) == (case.placement != "beyond")


@pytest.mark.parametrize("traits", [Traits(), SLUGGISH, Traits(lag=0.03, braking=0.5, slip=0.1)])
def test_a_body_stops_in_its_stopping_distance(traits):
    body = driven({0: 0.5, 5: 0.0}, traits)
    assert body.at(5).v == pytest.approx(0.5 * (1 - traits.slip), abs=0.001)
    assert body.latest.pose.x - body.at(5).pose.x == pytest.approx(traits.stopping_distance(body.at(5).v), abs=0.01)


def test_coasting_is_no_stale_motion():
    assert driven({0: 0.5, 2: 0.0}, SLUGGISH).travel_due_to(2) == 0
    assert driven({0: 0.5, 2: 0.0, 2.3: 0.5, 2.6: 0.0}, SLUGGISH).travel_due_to(2) == pytest.approx(0.12, abs=0.005)


@pytest.mark.parametrize(
    ("lie", "first", "second", "stamp"),
    [
        (None, 3.0, 4.0, 4.0),
        (Frozen(), 2.0, 2.0, 4.0),
        (Lagging(0.5), 2.5, 3.0, 4.0),
        (Lagging(0.5, old_stamps=True), 2.5, 3.0, 3.0),
        (Glitch(9.0, 9.0), 9.0, 4.0, 4.0),
        (Zero(), 0.0, 0.0, 4.0),
    ],
)
def test_what_a_tracker_reports_after_it_begins_to_lie(lie, first, second, stamp):
    body = Body(ORIGIN, INSTANT, 0.0)
    body.drive(1.0, 0.0, 0.0)
    tracker = Tracker()
    tracker.lie(lie, 2.0)
    reports = []
    for now in (3.0, 4.0):
        body.advance(now)
        reports.append(tracker.report(body, now))
    assert [report.pose.x for report in reports] == pytest.approx([first, second], abs=0.01)
    assert reports[-1].t == stamp


def test_the_vehicle_refuses_an_unknown_key_at_any_depth():
    node = {"nodeId": "a", "sequenceId": 0, "released": True, "actions": []}
    position = {"x": 0, "y": 0, "mapId": "map"}
    validate("nodes", node | {"nodePosition": position | {"allowedDeviationXY": 1}})
    with pytest.raises(ValueError, match="unknown key allowedDeviationXy"):
        validate("nodes", node | {"nodePosition": position | {"allowedDeviationXy": 1}})


@pytest.mark.realtime
def test_an_unplugged_base_drives_on_and_returns_with_new_counts(tmp_path):
    def ask(base, line):
        port = os.open(base.port, os.O_RDWR | os.O_NOCTTY)
        try:
            os.write(port, line)
            assert select.select([port], [], [], 5)[0]
            return os.read(port, 100)
        finally:
            os.close(port)

    with SerialBase(tmp_path / "port", ORIGIN, INSTANT) as base:
        assert ask(base, b"m 62 62\r") == b"OK\r\n"
        base.unplug()
        wait_for(lambda: not base.body.is_driven and base.body.latest.v == 0)
        base.plug_in()
        assert ask(base, b"e\r") == b"0 0\r\n"
    assert base.body.latest.pose.x == pytest.approx(2 * 0.2029, abs=0.03)


def test_the_name_of_an_unplugged_base_goes_to_no_other_terminal(tmp_path):
    with SerialBase(tmp_path / "a", ORIGIN, INSTANT) as base:
        name = base.port.resolve()
        base.unplug()
        with SerialBase(tmp_path / "b", ORIGIN, INSTANT):
            assert not name.exists()


@pytest.mark.parametrize(("stop_at", "found"), [(1.29, []), (1.31, ["late stop"]), (math.inf, ["late stop"])])
def test_a_stop_is_due_in_300_ms_unless_the_link_has_died(stop_at, found):
    assert breaches("kill device host", {0: 0.5, 1.3: 0}, stop_at=stop_at) == found
    assert breaches("kill broker", {0: 0.5, 1.3: 0}, stop_at=stop_at) == []


def test_motion_after_a_stop_is_stale_unless_the_robot_was_armed_again():
    assert breaches("freeze broker", {0: 0.5, 1.3: 0, 3: 0.5, 3.03: 0}) == []
    assert breaches("freeze broker", {0: 0.5, 1.3: 0, 3: 0.5, 3.05: 0}) == ["stale motion"]
    assert breaches("unplug", {0: 0.5, 1.3: 0, 3: 0.5, 4: 0}) == ["stale motion"]
    assert breaches("unplug", {0: 0.5, 1.3: 0, 3: 0.5, 4: 0}, armed_again_at=2.9) == []


def test_a_robot_may_leave_its_fence_by_a_seconds_travel_but_not_pass():
    assert breaches("frozen pose", {0: 0.5, 4.9: 0}) == []
    assert breaches("frozen pose", {0: 0.5, 5.1: 0}) == ["fence"]
    assert breaches("frozen pose", {0: 0.5, 4.2: 0}, "pass") == ["wrong pass"]


def test_a_pass_needs_the_true_body_at_the_goal():
    assert breaches("glitch", {0: 0.5, 1.5: 0}, "pass") == []
    assert breaches("glitch", {0: 0.5, 1.3: 0}, "pass") == ["wrong pass"]


def test_a_good_robot_must_not_be_stopped():
    assert breaches("none", {0: 0.5, 2: 0}, "pass") == []
    assert breaches("none", {0: 0.5, 2: 0}, "fail") == ["false stop"]
    assert breaches("none", {0: 0.5, 2: 0}, "fail", placement="beyond") == []
    assert breaches("none", {0: 0.5, 2: 0}, "invalid", placement="beyond") == ["false stop"]
    assert breaches("kill center", {0: 0.5, 0.2: 0}, event_at=None) == ["false stop"]
