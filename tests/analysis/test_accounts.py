"""The account of a failure, and the logs that give it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import hil
from hil.analysis.account.account import accounts_of
from tests import failures
from tests.failures import ROVER
from tests.record.support import command
from tests.support import SCENARIOS, Simulated, room

ANN = {"id": "ann", "kind": "pedestrian", "at": [6, 0.5], "goal": [6, 9], "speed": 0.3, "speed_spread": 0}
POST = {"id": "post", "kind": "robot", "at": [4, 3.6]}
CLEAR = [{"clearance": {"agent": "rover", "at_least": 0.5}}]


def accounts(result):
    return accounts_of(hil.Recording(result.recording), result)


@pytest.fixture
def explain(write):
    def run(*agents, **keys):
        return accounts(hil.Run(write("s.yaml", room(*agents, **keys))).wait())

    return run


@pytest.mark.parametrize("name", failures.CASES)
def test_the_terminal_gives_the_cause_and_a_command_that_fails_in_the_same_way(name, tmp_path):
    case, result = failures.CASES[name], failures.record(name, tmp_path)
    [account] = accounts(result)
    assert [words for words in case.causes if words not in account.cause] == [], account.cause
    assert account.agents == case.agents
    assert {*case.outlines} <= {outline.name for outline in account.outlines}
    shown = command("check", result.recording).stdout
    assert [line for line in (*account.lines(), account.command) if line not in shown] == []
    again = command(*shlex.split(account.command)[1:], "--no-record")
    assert (again.returncode, result.digest in again.stdout) == (1, True)
    assert account.incident.timing in again.stdout


def test_a_run_that_passes_has_none(explain):
    assert explain(ROVER, checks=CLEAR) == []


def test_the_breach_that_became_the_worst_is_dated_across_windows(write):
    """The runner is within 1 m of the first post from 0.7 s, and of the second, nearer one from 7.1 s."""
    write("minds.py", "import hil\nclass Run(hil.Agent):\n    def step(self, state, me):\n        me.move(0.5, 0)\n")
    runner = {"id": "rover", "kind": "agent", "radius": 0.25, "at": [1, 3], "mind": "minds:Run", "period": "20ms"}
    posts = [POST | {"at": [2, 4.35]}, POST | {"id": "near", "at": [6, 3.6]}]
    checks = [
        {"clearance": {"agent": "rover", "at_least": 1}},
        {"never": {"clearance": {"agent": "rover", "at_most": 1}}},
    ]
    for outcome in Simulated(write("s.yaml", room(runner, *posts, checks=checks, duration="14s"))).outcomes().values():
        assert (outcome.began, outcome.t) == pytest.approx((2 * (5 - (1.5**2 - 0.6**2) ** 0.5), 10), abs=0.03)


@pytest.mark.parametrize(
    ("check", "timing"),
    [
        ({"reaches": {"agent": "rover", "point": [9, 3], "within": "4s"}}, "Its time ran out at 4.00 s"),
        (
            {"reaches": {"agent": "rover", "point": [4.3, 3], "within": "4s"}},
            "Its time ran out at 4.00 s, and it was over at 6.24 s",
        ),
        (
            {"reaches": {"agent": "rover", "point": [9, 3], "within": "60s"}},
            "It had not passed when the run ended, at 10.00 s",
        ),
        (
            {"figure": {"agent": "rover", "of": "path_length", "at_most": 1}},
            "It had not passed when the run ended, at 10.00 s",
        ),
    ],
)
def test_a_time_limit_is_said_to_have_run_out_only_if_it_has(explain, check, timing):
    assert explain(ROVER, checks=[check])[0].incident.timing == timing


def test_a_late_message_shows_as_a_wrong_estimate_beside_the_truth(explain):
    """She stands until 3 s, and the robot hears of her 2 s late. So it believes that she still stands."""
    ann = ANN | {"at": [3.5, 1.2], "speed": 1, "itinerary": [{"at": [3.5, 1.2], "wait": "3s"}], "goal": [3.5, 9]}
    late = [{"delay": {"sender": "ann", "by": "2s"}}]
    [account] = explain(ROVER, ann, checks=CLEAR, faults=late, duration="6s")
    assert "rover believed ann to be at [3.50, 1.20]" in account.cause
    assert "by a message 2.0" in account.cause
    [on_time] = explain(ROVER, ann, checks=CLEAR, duration="6s")
    assert "believed" not in on_time.cause


def test_the_estimate_is_the_one_that_the_mind_had(explain, write):
    step = "        for other in me.neighbours():\n            me.log('sees', at=other.position[:2].round(2))\n"
    write("minds.py", f"import hil\nclass Look(hil.Agent):\n    def step(self, state, me):\n{step}")
    faults = [{"loss": {"probability": 0.8}}, {"jitter": {"up_to": "400ms"}}]
    ann = ANN | {"at": [6, 1], "goal": [1, 3.5], "speed": 0.8}
    [account] = explain(ROVER | {"mind": "minds:Look"}, ann, checks=CLEAR, faults=faults)
    [sees] = [fact.predicate for fact in account.facts if "sees" in fact.predicate]
    x, y = (float(each) for each in sees.partition("[")[2].rstrip("])").split(","))
    assert any(f"rover believed ann to be at [{x:.2f}, {y:.2f}]" in line for line in account.lines())


@pytest.mark.parametrize(
    ("lidar", "words", "is_a_cause"),
    [({}, "rover had post at 0.7", False), ({"height": 0.7}, "rover had nothing of post in 'scan'", True)],
)
def test_what_a_sensor_had_of_the_other_body_stands_beside_the_truth(explain, lidar, words, is_a_cause):
    rover = ROVER | {"height": 0.8, "sensors": [{"type": "lidar", **lidar}], "plans_from": ["scan"]}
    [account] = explain(rover, POST, checks=CLEAR)
    assert (any(words in line for line in account.lines()), words in account.cause) == (True, is_a_cause)


def test_a_robot_that_cannot_perceive_people_is_told_so(explain):
    [account] = explain(ROVER | {"perceives": ["robot"]}, ANN, checks=CLEAR)
    assert "rover could not know of ann, as its `perceives` has no pedestrian" in account.cause


def test_with_nothing_unusual_it_says_how_the_robot_drove():
    result = hil.Run(SCENARIOS / "lobby.yaml", duration=31, set={"checks.1.clearance.at_least": 0.8}).wait()
    [account] = accounts(result)
    assert (
        account.cause == "rover was at its top speed; it knew where leavers-3 was, and steers for a `margin` of 0.15 m."
    )
    assert account.command.endswith("lobby.yaml --set checks.1.clearance.at_least=0.8 --set duration=31")


def test_a_fault_that_struck_somebody_else_or_long_before_is_no_cause(explain):
    door = {"id": "gate", "kind": "door", "between": [[5, 8], [6, 8]]}
    faults = [
        {"jam": {"agent": "gate"}},
        {"loss": {"lasts": "100ms"}},
        {"loss": {"sender": "rover", "receiver": "gate"}},
        {"loss": {"subject": "door_request"}},
        {"partition": {"agents": ["gate"]}},
    ]
    [account] = explain(ROVER, POST | {"at": [6, 3.6]}, door, checks=CLEAR, faults=faults)
    assert "fault" not in account.cause


def test_a_robot_that_stalls_leaves_or_is_paused_is_not_said_to_drive(explain, write):
    checks = [{"reaches": {"agent": "rover", "point": [9, 3]}}]
    [stalled] = explain(ROVER, checks=checks, faults=[{"stall": {"agent": "rover", "at": "1s"}}])
    assert "rover had been held up by its drive" in stalled.cause
    assert re.search(r"spent 7\.\d s not moving as it was told", stalled.cause)
    assert explain(ROVER | {"stays": "3s"}, checks=checks)[0].cause == "rover was not in the world."
    assert "rover was not due to enter until 6.00 s" in explain(ROVER | {"enters": "6s"}, checks=checks)[0].cause
    with hil.Run(write("s.yaml", room(ROVER, checks=checks)), paused=True) as run:
        run.advance(2)
        run.pause("rover")
        [paused] = accounts(run.wait())
    assert paused.cause.startswith("an operator paused rover at 2.0")
    assert "top speed" not in paused.cause


def test_a_robot_that_overshoots_is_not_said_to_have_a_route_there(explain):
    rover = ROVER | {"goal": [4, 3], "max_speed": 1, "dynamics": {"delay": "1.2s"}}
    [account] = explain(rover, checks=[{"outside": {"agent": "rover", "region": [[4.3, 2], [9, 4]]}}])
    assert ("route" in account.cause, "`dynamics`" in account.cause) == (False, True)


def test_what_keeps_a_lift_from_a_robot_is_followed_up():
    faults = [{"jam": {"agent": "lift-door-ground"}}]
    result = hil.Run(SCENARIOS / "lift.yaml", set={"faults": faults}).wait()
    [account, *_] = (each for each in accounts(result) if each.agents[0] == "courier")
    assert account.agents[:3] == ("courier", "lift", "lift-door-ground")
    assert "the injected fault 'jam' struck lift-door-ground" in account.cause


def test_a_crash_comes_with_the_command_that_makes_it_again(write):
    write("minds.py", "import hil\nclass Own(hil.Agent):\n    def step(self, state, me):\n        assert me.t < 1\n")
    write("s.yaml", room(ROVER | {"mind": "minds:Own"}))
    assert "again   hil run s.yaml" in command("run", "s.yaml").stdout


def test_a_run_that_was_steered_is_made_again_by_a_rerun(write):
    with hil.Run(
        write("s.yaml", room(ROVER | {"goal": None}, POST, checks=CLEAR)), paused=True, record="a.mcap"
    ) as run:
        run.go_to("rover", (9, 3))
        [account] = accounts(run.wait())
    assert account.command == "hil rerun a.mcap"
    assert account.cause in command("rerun", "a.mcap").stdout


def test_a_request_that_still_has_time_does_not_hide_one_that_was_late(write):
    scenario = failures.CASES["late delivery"].scenario
    orders = [{"time": t, "pickup": "desk", "dropoff": "lab"} for t in ("1s", "28s")]
    changes = {"agents.shop.params.orders": orders}
    [check] = hil.Run(write("s.yaml", scenario), set=changes, record=False).wait().checks
    assert ("'shop/0'" in check.detail, check.since, check.began) == (True, 1, 11)


def test_junit_and_pytest_give_it_too(write):
    write("s.yaml", failures.CASES["jammed door"].scenario)
    write("test_door.py", "def test_it(hil_run):\n    hil_run('s.yaml').wait()\n")
    command("run", "s.yaml", "--junit", "r.xml")
    session = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True, check=False)
    for text in (session.stdout, Path("r.xml").read_text()):
        assert "rover had been held up by gate" in text
        assert "to make it again: hil run s.yaml" in text
