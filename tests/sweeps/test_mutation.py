"""`hil mutate`, and the faults of a robot's drive that it is made of."""

import json
import shlex

import numpy as np
import pytest

import hil
from hil.core.errors import InputError
from tests.record.support import command
from tests.support import LOBBY, SCENARIOS, Simulated, room

STARTER = SCENARIOS / "starter" / "test_crossing.yaml"
HALL = SCENARIOS / "navigation" / "test_hall.yaml"
NAMES = ["blind", "late", "too fast", "frozen"]


def mutate(*arguments):
    done = command("mutate", *arguments, "--json")
    found = json.loads(done.stdout)
    return done.returncode, {mutant["name"]: mutant for mutant in found["mutants"]}, found["unchanged"]


@pytest.mark.parametrize(
    "arguments",
    [
        (STARTER, "--agent", "courier"),
        (SCENARIOS / "demo.yaml",),
        (HALL, "--bench", HALL.with_name("ci.bench.yaml"), "--duration", "35s"),
    ],
    ids=["a user's mind", "built in", "an outside program"],
)
def test_the_shipped_scenarios_catch_every_mutant(arguments):
    status, mutants, unchanged = mutate(*arguments, "--seeds", 1)
    assert (status, unchanged["caught"]) == (0, 0)
    assert [(name, each["caught"], each["runs"]) for name, each in mutants.items()] == [(name, 1, 1) for name in NAMES]
    assert any(check.startswith("protective_field:") for check in mutants["blind"]["by"])
    assert {check.partition(":")[0] for check in mutants["frozen"]["by"]} - {"figure"} == {"reaches"}


def test_a_hole_is_shown_with_a_command_and_a_check_that_fails_anyway_catches_nothing():
    checks = [{"no_collision": {"agent": "courier"}}, {"speed": {"agent": "courier", "at_least": 5}}]
    options = ("--agent", "courier", "--seeds", 2, "--duration", "8s", "--set", f"checks={json.dumps(checks)}")
    status, mutants, unchanged = mutate(STARTER, *options)
    assert (status, unchanged["by"]) == (1, {"speed:courier": 2})
    assert (mutants["frozen"]["caught"], mutants["frozen"]["by"]) == (0, {})
    again = json.loads(command(*shlex.split(mutants["frozen"]["command"])[1:], "--json").stdout)
    assert again["figures"]["courier"]["path_length"] == 0


def test_invalid_runs_catch_nothing(write):
    write("broken.py", "import hil\nclass Mind(hil.Agent):\n    def step(self, state, me): 1 / 0")
    bot = {"id": "bot", "kind": "robot", "at": [1, 1], "mind": "broken:Mind"}
    path = write("s.yaml", room(bot, checks=[{"reaches": {"agent": "bot", "point": [5, 5]}}]))
    done = command("mutate", path, "--seeds", 1)
    assert done.returncode == 3
    assert "ZeroDivisionError" in done.stdout
    assert "caught 0 of 3 mutants" in done.stdout


def test_a_scenario_without_people_needs_no_check_for_a_blind_robot(write):
    bot = {"id": "bot", "kind": "robot", "at": [1, 1], "goal": [3, 1]}
    checks = [{"reaches": {"agent": "bot", "point": [3, 1]}}, {"speed": {"agent": "bot", "at_most": 0.6}}]
    status, mutants, _ = mutate(write("s.yaml", room(bot, checks=checks, duration=4.5)), "--seeds", 1)
    assert (status, list(mutants)) == (0, NAMES[1:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((STARTER,), "say with --agent which robot to degrade. The scenario has courier, trolley."),
        ((STARTER, "--agent", "curier"), "Did you mean 'courier'?"),
        ((STARTER, "--agent", "visitors"), "only a robot can be degraded"),
        ((LOBBY, "--set", "agents.rover.max_sped=1"), "Did you mean 'max_speed'?"),
        ((LOBBY, "--bench", LOBBY.with_name("lobby.bench.yaml")), "must not be able to reach a real device"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    done = command("mutate", *arguments)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("body", ["differential", "omnidirectional", "car"])
def test_faults_of_the_drive(write, body):
    def speeds(*faults):
        fleet = [
            {"id": name, "kind": "robot", "body": body, "at": [1, y], "goal": [3, y]}
            for name, y in (("a", 2), ("b", 8))
        ]
        result = Simulated(write("s.yaml", room(*fleet, faults=faults)))
        assert np.hypot(*result.path("b")[:, 5:7].T).max() == pytest.approx(0.5)
        return np.hypot(*result.path("a")[:, 5:7].T)

    def starts_at(speeds):
        return 0.02 * np.flatnonzero(speeds)[0]

    assert starts_at(speeds({"lag": {"agent": "a", "by": "700ms"}})) - starts_at(speeds()) == pytest.approx(
        0.7, abs=0.03
    )
    assert speeds({"overspeed": {"agent": "a", "factor": 1.5}}).max() == pytest.approx(0.75)
    assert speeds({"stall": {"agent": "a", "at": "1s", "lasts": "2s"}})[[45, 100, 190]] == pytest.approx([0.5, 0, 0.5])


@pytest.mark.parametrize("fault", [{"lag": {"by": 1}}, {"overspeed": {"factor": 2}}])
def test_a_real_body_is_never_made_late_or_too_fast(fault):
    [(kind, keys)] = fault.items()
    options = {"bench": LOBBY.with_name("lobby.bench.yaml"), "set": {"faults": [{kind: keys | {"agent": "rover"}}]}}
    with pytest.raises(InputError, match="would make the real body of 'rover' stop too late"):
        hil.Run(LOBBY, **options)
    assert hil.Run(LOBBY, fake=True, clock="lockstep", duration=1, record=False, **options).wait().problems == ()
