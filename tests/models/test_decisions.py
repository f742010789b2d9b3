"""What the built-in kinds log, and the check `decided`."""

import json

import pytest

import hil
from hil.config.scenario import load_scenario
from hil.models.stages import STAGES
from tests.support import ROOT, SCENARIOS, Simulated, room

ROVER = {"id": "rover", "kind": "robot", "at": [1, 3], "goal": [9, 3]}
GATE = {"id": "gate", "kind": "door", "between": [[5, 2], [5, 4]], "opens": "on_request"}
WITH_A_GATE = {"size": (10, 6), "walls": [[[5, 0], [5, 2]], [[5, 4], [5, 6]]]}
JAM = [{"jam": {"agent": "gate", "lasts": "15s"}}]


@pytest.fixture
def simulate(write):
    return lambda *agents, **keys: Simulated(write("s.yaml", room(*agents, **keys)))


def details(run, agent, stage, key=None):
    return [each if key is None else each.get(key) for _, each in run.decided(agent, stage)]


def test_a_free_drive_is_a_handful_of_decisions(simulate):
    run = simulate(ROVER, duration="20s")
    assert details(run, "rover", "goal") == [{"state": state, "point": [9, 3]} for state in ("set", "reached")]
    assert details(run, "rover", "route") == [
        {"state": "planned", "because": "new goal", "from": [1, 3], "waypoints": [[9, 3]]}
    ]
    assert details(run, "rover", "speed", "limit") == ["top speed", "goal"]
    assert len(run.decisions) == 6


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"body": "omnidirectional"},
        {"body": "car"},
        {"footprint": [[0.4, 0.2], [-0.4, 0.2], [-0.4, -0.2], [0.4, -0.2]]},
    ],
    ids=str,
)
def test_the_door_that_holds_a_robot_up_is_named_among_others(simulate, body):
    other = GATE | {"id": "hatch", "between": [[8, 5], [9, 5]]}
    run = simulate(ROVER | body, other, GATE, faults=JAM, duration="35s", **WITH_A_GATE)
    assert {"limit": "door", "by": "gate"} in details(run, "rover", "speed")
    assert {"state": "held up", "by": "gate"} in details(run, "rover", "progress")
    assert details(run, "rover", "progress")[-1] == {"state": "free"}
    assert {"because": "blocked", "by": "gate"}.items() <= details(run, "rover", "route")[1].items()
    assert details(run, "rover", "request") == [{"state": state, "to": ["gate"]} for state in ("made", "ended")]
    assert run.decided("gate", "leaves") == [(0, {"state": "jammed"}), (15, {"state": "free"})]
    wanted = {"state": "wanted", "because": "request", "by": ["rover"]}
    assert (details(run, "gate", "opening"), run.decided("hatch", "opening")) == ([wanted, {"state": "not wanted"}], [])


def test_robots_that_meet_in_a_corridor_say_who_gives_way(simulate):
    other = ROVER | {"id": "other", "at": [9, 3], "goal": [1, 3], "heading": 3.14}
    walls = [[[3, 0], [3, 2.5]], [[3, 2.5], [7, 2.5]], [[3, 10], [3, 3.5]], [[3, 3.5], [7, 3.5]]]
    run = simulate(ROVER, other, walls=walls, duration="30s")
    pairs = [("rover", "other"), ("other", "rover")]
    assert all({"limit": "body", "by": them} in details(run, me, "speed") for me, them in pairs)
    assert any({"state": "giving way", "to": them} in details(run, me, "progress") for me, them in pairs)


def test_what_overrides_the_plan_is_named(simulate, write):
    write("minds.py", "import hil\nclass Own(hil.Agent):\n    def step(self, state, me):\n        me.drive(0.1, 0)\n")
    sensing = {"sensors": [{"type": "lidar"}], "plans_from": ["scan"]}
    run = simulate(
        ROVER | {"mind": "minds:Own"},
        ROVER | {"id": "blind", "at": [1, 5], **sensing},
        ROVER | {"id": "idle", "at": [1, 7], "goal": None},
        ROVER | {"id": "turning", "at": [9, 9], "goal": [1, 9]},
        faults=[{"dropout": {"agent": "blind", "at": "1s"}}],
        duration="3s",
    )
    limits = [details(run, name, "speed", "limit") for name in ("rover", "blind", "idle", "turning")]
    assert limits == [["mind"], ["top speed", "silent sensor"], ["no goal"], ["turn", "top speed"]]


@pytest.mark.parametrize("heading", [0, 3])
def test_a_robot_whose_body_does_not_follow_is_held_up_by_its_drive(simulate, heading):
    run = simulate(ROVER | {"heading": heading}, faults=[{"stall": {"agent": "rover", "lasts": "4s"}}])
    assert details(run, "rover", "progress", "by") == [None, "its drive", None]
    assert details(run, "rover", "speed", "limit")[1] == "drive"


def test_a_mind_that_moves_its_goal_at_every_step_does_not_flood_the_log(simulate, write):
    mind = "import hil\nclass Chase(hil.Agent):\n    def step(self, state, me):\n        me.go_to((5 + me.t / 5, 3))\n"
    write("minds.py", mind)
    run = simulate(ROVER | {"mind": "minds:Chase", "goal": None})
    assert len(run.decided("rover", "goal")) == len(run.decided("rover", "route")) == pytest.approx(4, abs=1)


def test_a_person_logs_the_door_that_holds_them_up_and_the_robot_that_they_notice(simulate):
    ann = {"id": "ann", "kind": "pedestrian", "at": [1, 3], "goal": [9, 3]}
    run = simulate(ann, GATE, ROVER | {"at": [8, 1], "goal": None}, faults=JAM, duration="25s", **WITH_A_GATE)
    assert details(run, "ann", "progress")[0] == {"state": "held up", "by": "gate"}
    assert details(run, "ann", "attention")[0] == {"noticed": ["rover"]}
    assert details(run, "ann", "goal", "state") == ["set", "reached"]


def test_a_ride_is_logged_by_the_rider_and_by_the_lift():
    run = Simulated(SCENARIOS / "lift.yaml")
    ride = details(run, "courier", "ride", "state")
    assert [state for state in ride if state in ("waiting", "riding", "none")] == ["waiting", "riding", "none"]
    calls = [(each["state"], each.get("to")) for each in details(run, "lift", "call") if each["by"] == "courier"]
    assert calls == [("made", "ground"), ("made", "second"), ("ended", None)]
    assert {"callers": ["courier"]} in details(run, "lift", "serving")
    assert {"state": "going", "floor": "second"} in details(run, "lift", "car")


@pytest.mark.parametrize("scenario", ["lobby", "lift", "warehouse"])
def test_all_that_is_logged_is_in_the_table_that_checks_go_by(scenario):
    run = Simulated(SCENARIOS / f"{scenario}.yaml")
    for decision in run.decisions:
        entry = run.scenario.entry_of(run.scenario.numbers[decision.agent])
        if not entry.body.settings.get("mind"):
            known = STAGES[entry.kind][decision.stage]
            assert all(not known[key] or value in known[key] for key, value in json.loads(decision.json).items())


def test_the_manual_has_every_stage_detail_and_word():
    page = (ROOT / "docs" / "decisions.md").read_text(encoding="utf-8")
    for stage, known in (each for stages in STAGES.values() for each in stages.items()):
        words = [stage, *known, *(word for words in known.values() for word in words)]
        assert [word for word in words if f"`{word}`" not in page] == []


@pytest.mark.parametrize(
    ("count", "asked", "logs"), [(50, None, True), (51, None, False), (51, True, True), (2, False, False)]
)
def test_a_large_crowd_logs_only_on_request(simulate, count, asked, logs):
    crowd = {"id": "crowd", "kind": "pedestrian", "count": count, "area": [[1, 1], [9, 9]], "goal": "random"}
    assert bool(simulate(crowd | {"log_decisions": asked}, duration="1s").decisions) == logs


def test_the_log_changes_no_digest_and_is_the_same_on_two_hosts_and_after_a_resume():
    def run(**options):
        return hil.Run(SCENARIOS / "lobby.yaml", duration=25, **options).wait()

    def log(result):
        return sorted(hil.Recording(result.recording).decisions(), key=lambda each: each[:3])

    whole = run()
    silent = run(set={f"agents.{entry}.log_decisions": False for entry in ("rover", "visitors", "leavers")})
    assert (silent.digest, {each.agent for each in log(silent)}) == (whole.digest, {"entrance"})
    assert log(run(hosts=2)) == log(hil.resume(whole.recording, at="21s").wait()) == log(whole)


HELD_UP = {"agent": "rover", "stage": "progress", "details": {"state": "held up"}}
ASKED = {"agent": "gate", "stage": "opening", "details": {"by": "rover"}}


@pytest.mark.parametrize(("faults", "passes"), [([], True), (JAM, False)])
def test_checks_refer_to_decisions(write, faults, passes):
    checks = [
        {"never": {"decided": HELD_UP}},
        {"after": {"decided": ASKED, "then": {"state": {"agent": "gate", "is": "open"}}, "within": "3s"}},
        {"eventually": {"decided": {"agent": "rover", "stage": "goal", "details": {"state": "reached"}}}},
    ]
    result = hil.Run(
        write("s.yaml", room(ROVER, GATE, faults=faults, checks=checks, duration="20s", **WITH_A_GATE))
    ).wait()
    assert [check.passed for check in result.checks] == [passes] * 3
    assert passes or "rover decided 'progress' with state: held up, by: gate at" in result.checks[0].detail
    assert hil.rerun(result.recording).checks == result.checks


@pytest.mark.parametrize(("at", "passes"), [(1, False), (99, True)])
def test_a_stage_of_the_users_own_counts_from_when_it_is_logged(simulate, write, at, passes):
    step = f"        if me.t >= {at}:\n            me.log('panic', near='crowd-1')\n"
    write("minds.py", f"import hil\nclass Own(hil.Agent):\n    def step(self, state, me):\n{step}")
    crowd = {"id": "crowd", "kind": "pedestrian", "count": 2, "area": [[1, 7], [9, 9]]}
    checks = [{"never": {"decided": {"agent": "rover", "stage": "panic", "details": {"near": "crowd"}}}}]
    [outcome] = simulate(ROVER | {"mind": "minds:Own"}, crowd, checks=checks, duration="2s").outcomes().values()
    assert (outcome.passed, outcome.note) == (passes, "rover never logged 'panic'" if passes else None)
    assert passes or outcome.began == 1


@pytest.mark.parametrize(
    ("wanted", "is_logged"),
    [
        ("on: true", True),
        ("on: false", False),
        ("on: {a: yes}", False),
        ("x: 0.30", True),
        ("x: a", False),
        ("at: 2", True),
    ],
)
def test_a_detail_matches_however_it_is_spelt(write, wanted, is_logged):
    step = "        me.log('m', on=True, x=0.3, at='2')\n"
    write("minds.py", f"import hil\nclass Own(hil.Agent):\n    def step(self, state, me):\n{step}")
    check = f"checks=[{{never: {{decided: {{agent: rover, stage: m, details: {{{wanted}}}}}}}}}]"
    scenario = write("s.yaml", room(ROVER | {"mind": "minds:Own"}, duration="1s"))
    [outcome] = Simulated(scenario, [check]).outcomes().values()
    assert outcome.passed != is_logged


@pytest.mark.parametrize(("stays", "passes"), [("2s", False), ("2.9s", False), ("9s", True)])
def test_an_agent_that_has_left_decides_nothing(simulate, stays, passes):
    moves = {"decided": {"agent": "other", "stage": "speed", "details": {"limit": "top speed"}}}
    checks = [{"after": {"inside": {"agent": "rover", "region": [[3, 0], [9, 9]]}, "then": moves, "within": "1s"}}]
    other = ROVER | {"id": "other", "at": [1, 7], "goal": [9, 7], "stays": stays}
    [outcome] = simulate(ROVER, other, checks=checks).outcomes().values()
    assert outcome.passed == passes


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"stage": "progres"}, "a robot logs no 'progres'. Did you mean 'progress'"),
        ({"details": {"stat": "free"}}, "'progress' has no detail 'stat'"),
        ({"details": {"state": "heldup"}}, "`state` is never 'heldup'. Did you mean 'held up'"),
        ({"details": {"by": "gat"}}, "there is no agent 'gat'"),
        ({"agent": "crowd"}, "'crowd' logs no decisions. Give it `log_decisions: true`"),
    ],
)
def test_a_check_that_could_never_fail_is_refused(write, keys, message):
    crowd = {"id": "crowd", "kind": "pedestrian", "count": 60, "area": [[1, 1], [9, 9]]}
    with pytest.raises(hil.InputError, match=message):
        load_scenario(write("s.yaml", room(ROVER, GATE, crowd, checks=[{"never": {"decided": HELD_UP | keys}}])))
