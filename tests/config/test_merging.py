"""Many entries that are alike are stepped as one, and nothing else changes."""

import functools
import json

import pytest

import hil
from hil.config.faults import parse_fault
from hil.config.merging import MOST_UNMERGED
from hil.config.scenario import load_scenario
from hil.config.scenario_source import ScenarioSource
from hil.core.errors import InputError
from tests.support import room

COUNT = MOST_UNMERGED + 1
LAST = COUNT - 1
GREETER = """
import hil

class Greeter(hil.Agent):
    hears = ("hello",)

    def step(self, state, me):
        for other in me.neighbours(3)[:1]:
            me.send("hello", len(me.inbox), to=other.id)
        me.move(me.random() - 0.5, len(me.inbox) / 10)
"""


def robots(**keys):
    return [
        {"id": f"r{n}", "kind": "robot", "at": [2 + n, 2], "heading": 1.5, "goal": [2 + n + n % 3, 4], **keys}
        for n in range(COUNT)
    ]


def people(**keys):
    return [
        {"id": f"p{n}", "kind": "pedestrian", "at": [2 + n, 9], "goal": [55 - n, 1], "enters": n / 20, **keys}
        for n in range(COUNT)
    ]


def doors():
    return [{"id": f"d{n}", "kind": "door", "between": [[1.5 + n, 3], [2.5 + n, 3]]} for n in range(COUNT)]


def greeters():
    return [{"id": f"g{n}", "kind": "agent", "at": [2 + n, 6], "mind": "greeter:Greeter"} for n in range(COUNT)]


def hall(*agents, **keys):
    return room(*agents, size=(60, 10), **({"duration": "2s"} | keys))


def ids(scenario):
    return [entry.id for entry in scenario.entries]


@pytest.mark.parametrize(
    "agents",
    [robots(), robots(goal="random", sensors=[{"type": "odometry"}]), people(), [*doors(), *people()], greeters()],
    ids=["robots", "random goals", "people", "doors", "minds"],
)
def test_the_digest_is_that_of_separate_entries(write, agents):
    write("greeter.py", GREETER)
    merged = ScenarioSource.load(write("s.yaml", hall(*agents)))
    separate = merged.with_entries_for(merged.scenario.names)
    assert len(separate.scenario.entries) == COUNT * len(merged.scenario.entries)
    assert hil.Run(merged, record=False).wait().digest == hil.Run(separate, record=False).wait().digest


def test_each_robot_is_judged_by_its_own_goal(write):
    agents = robots()
    agents[-1]["goal"] = [58, 9]
    checks = [{"reaches": {"agent": each["id"], "point": each["goal"]}} for each in (agents[3], agents[-1])]
    result = hil.Run(write("s.yaml", hall(*agents, duration="12s", checks=checks)), record=False).wait()
    assert [check.passed for check in result.checks] == [True, False]
    figures = result.figures[f"r0..r{LAST}"]
    assert figures["success"] == pytest.approx(LAST / COUNT)
    assert 0.7 < figures["spl"] < figures["success"]


def test_a_member_is_named_as_in_the_file(write):
    checks = [{"surplus_time": {"agent": "r3", "at_least": 0}}]
    assert hil.Run(write("s.yaml", hall(*robots(), checks=checks)), record=False).wait().verdict == "pass"
    with pytest.raises(InputError, match="Did you mean 'r25'"):
        load_scenario(write("s.yaml", hall(*robots(), latency=[{"between": ["r25x", "r25x"], "delay": 0.1}])))


def test_agents_keep_the_order_of_the_file_whichever_of_them_are_merged(write):
    agents = [*robots(), *people()[:3], *doors(), *people()[3:]]
    source = ScenarioSource.load(write("s.yaml", hall(*agents)))
    assert [name for name in ids(source.scenario) if ".." in name] == [f"r0..r{LAST}", f"d0..d{LAST}"]
    for separate in ([], ["r5"], ["d0", "p1"]):
        assert list(source.with_entries_for(separate).scenario.names) == [each["id"] for each in agents]


@pytest.mark.parametrize(
    "data",
    [
        hall(*robots()[1:]),
        hall(*robots()[1:], robots(max_speed=0.4)[0]),
        hall({"id": "parked", "kind": "robot", "at": [1, 8]}, *robots()[1:]),
        hall(*robots()[1:], {"id": "parked", "kind": "robot", "at": [1, 8]}),
        hall(*robots(heartbeat="1s")),
        hall(*people(distracted=0.5)),
        hall(*people(sight=5)),
        hall(*robots(), {"id": f"r0..r{LAST}", "kind": "pedestrian", "at": [1, 8]}),
        hall(*robots(), latency=[{"between": ["r0", "r0"], "delay": "50ms"}]),
        hall(*robots(), faults=[{"loss": {"probability": 0.5}}]),
    ],
    ids=[
        *("few", "unlike", "first has no goal", "last has no goal", "event-driven", "shares", "sight", "same id"),
        *("latency", "loss"),
    ],
)
def test_entries_stay_apart_where_merging_would_change_the_run(write, data):
    assert ids(load_scenario(write("s.yaml", data))) == [each["id"] for each in data["agents"]]


def test_an_agent_that_the_bench_names_keeps_its_entry(write, tmp_path):
    extra = {"id": "real", "kind": "robot", "at": [58, 2], "heading": 1.5, "goal": [58, 4]}
    scenario = write("s.yaml", hall(*robots(), extra))
    bench = write("bench.yaml", {"devices": {"real": {"driver": "create2", "port": "/dev/null"}}})
    run = hil.Run(scenario, bench=bench, fake=True, clock="lockstep", record=tmp_path / "run.mcap")
    assert ids(run.plan.scenario) == [f"r0..r{LAST}", "real"]
    digest = run.wait().digest
    assert hil.rerun(tmp_path / "run.mcap", set={"agents.real.max_speed": 0.5}).digest == digest


@pytest.mark.parametrize("goal", [[70, 4], [59.9, 4]])
def test_a_wrong_goal_is_reported_at_its_own_entry(write, goal):
    agents = robots()
    agents[7]["goal"] = goal
    with pytest.raises(InputError, match=r"agents\.r7\.goal: "):
        load_scenario(write("s.yaml", hall(*agents)))


def test_a_fault_between_entries_cannot_be_injected_later(write):
    scenario = load_scenario(write("s.yaml", hall(*robots())))
    assert parse_fault((), json.dumps({"stall": {"agent": "r3"}}), scenario, 0, 1).agents == (3, 4)
    with pytest.raises(InputError, match="List the fault in the scenario"):
        parse_fault((), json.dumps({"loss": {"receiver": "r3"}}), scenario, 0, 1)


def test_a_resumed_run_takes_a_new_goal_but_nothing_that_splits_the_entry(write, tmp_path):
    path = tmp_path / "run.mcap"
    digest = hil.Run(write("s.yaml", hall(*robots())), record=path).wait().digest
    assert hil.resume(path, 1, record=False).wait().digest == digest
    assert hil.resume(path, 1, set={"agents.r5.goal": [7, 1]}, record=False).wait().digest != digest
    with pytest.raises(InputError, match="'r5' has already started"):
        hil.resume(path, 1, set={"agents.r5.at": [7, 1]})
    for repeat in (hil.rerun, functools.partial(hil.resume, at=1)):
        for change in ({"agents.r5.max_speed": 0.2}, {"faults": [{"loss": {"at": 1.5}}]}):
            with pytest.raises(InputError, match=f"would merge the entries r0..r{LAST} otherwise"):
                repeat(path, set=change)


def test_an_agent_whose_decisions_are_checked_is_told_to_log_them(write):
    agents = robots()
    data = hall(*agents, checks=[{"eventually": {"decided": {"agent": "r0", "stage": "goal"}}}])
    with pytest.raises(InputError, match="'r0' logs no decisions"):
        load_scenario(write("s.yaml", data))
    agents[0]["log_decisions"] = True
    assert hil.Run(write("s.yaml", data), record=False).wait().verdict == "pass"
