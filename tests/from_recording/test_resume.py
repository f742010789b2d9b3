"""`hil resume`, and the rewinding of a live run."""

import json
import random
import shutil

import numpy as np
import pytest

import hil
from hil.config.scenario import load_scenario
from hil.core.errors import InputError
from tests import support
from tests.record.support import command
from tests.support import LOBBY, SCENARIOS, room, thorough

SHIPPED = sorted(path for path in SCENARIOS.rglob("*.yaml") if "bench" not in path.name)
SLOW_TO_EXIT = """
import atexit, sys, time
import hil

if sys.argv[-1] == "sim-1":
    atexit.register(time.sleep, 5)

class Mind(hil.Agent):
    def step(self, state, me): pass
"""
ROVER = {"id": "rover", "kind": "robot", "at": [1, 5], "goal": [9, 5]}
CROWD = {"id": "crowd", "kind": "pedestrian", "count": 6, "area": [[3, 1], [8, 9]], "goal": "random"}


def position(recording, agent, t):
    return hil.Recording(recording).at(t)[agent].position[:2]


@pytest.mark.usefixtures("in_one_process")
@pytest.mark.parametrize("scenario", SHIPPED, ids=lambda path: path.stem)
@pytest.mark.parametrize("longest", [6, *thorough([24])])
def test_a_shipped_scenario_resumes_at_random_times_to_its_digest(scenario, longest):
    duration = min(load_scenario(scenario).duration_ns / 1e9, longest)
    original, draw = hil.Run(scenario, duration=duration, clock="lockstep").wait(), random.Random(scenario.stem)
    # In the longer runs, one time is wound to from the start, and one from the checkpoint at 20 s.
    for share in (draw.uniform(0.6, 0.8), draw.uniform(0.85, 1)):
        at = round(share * original.sim_seconds, 3)
        resumed = hil.resume(original.recording, at, clock="lockstep", record=False).wait()
        assert (resumed.digest, resumed.checks) == (original.digest, original.checks)
        assert resumed.measures == original.measures


def test_the_number_of_hosts_may_differ_and_a_resumed_run_can_be_resumed_on_either_side_of_its_start():
    original = hil.Run(LOBBY, duration=23, hosts=3, record="first.mcap").wait()
    assert hil.resume("first.mcap", 21.013, hosts=2, record="second.mcap").wait().digest == original.digest
    for at in (0, 20, 22, 23):
        assert hil.resume("second.mcap", at, record=False).wait().digest == original.digest
    assert hil.rerun("second.mcap").difference is None
    assert command("diff", "first.mcap", "second.mcap").returncode == 0

    shutil.move("first.mcap", "elsewhere.mcap")
    with pytest.raises(InputError, match=r"resumed at 21.013 s.*first.mcap, which is missing"):
        hil.resume("second.mcap", 5)


def test_a_change_applies_from_the_time_of_the_resume(write):
    checks = [{"reaches": {"agent": "rover", "point": [9, 5]}}]
    hil.Run(write("s.yaml", room(ROVER, duration="25s", checks=checks)), record="a.mcap").wait()

    done = command("resume", "a.mcap", "--at", "4s", "--set", "agents.rover.goal=[1,9]", "--record", "b.mcap", "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "fail")
    assert (position("b.mcap", "rover", 3.9) == position("a.mcap", "rover", 3.9)).all()
    assert position("b.mcap", "rover", 25) == pytest.approx([1, 9], abs=0.3)

    slow = hil.resume(
        "a.mcap", 4, set={"agents.rover.max_speed": 0.1, "agents.rover.period": "50ms"}, duration=30
    ).wait()
    assert hil.Recording(slow.recording).at(30)["rover"].speed == pytest.approx(0.1, abs=0.01)
    assert slow.ticks == 26 / 0.05 + 1


def test_another_seed_gives_another_future_of_the_same_past(write):
    original = hil.Run(write("s.yaml", room(CROWD, duration="30s"))).wait()
    other = hil.resume(original.recording, 5, seed=2).wait()
    assert (position(other.recording, "crowd-0", 4.9) == position(original.recording, "crowd-0", 4.9)).all()
    assert (position(other.recording, "crowd-0", 30) != position(original.recording, "crowd-0", 30)).any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--at", "9s"], "ends at 2 s, before 9 s"),
        (["--at", "soon"], "soon"),
        (["--at", "1", "--set", "agents.rover.at=[2,2]"], "`at` cannot be changed"),
        (["--at", "1", "--set", "agents.crowd.count=7"], "the same agents"),
        (["--at", "1", "--set", "agents.rover.max_sped=1"], "Did you mean 'max_speed'"),
        (["--at", "1", "--set", "duration=0.5"], "ends before 1 s"),
        (["--at", "1", "--record", "a.mcap"], "never overwritten"),
    ],
)
def test_what_cannot_be_resumed_is_refused_with_the_cause(write, arguments, cause):
    hil.Run(write("s.yaml", room(ROVER, CROWD, duration="2s")), record="a.mcap").wait()
    done = command("resume", "a.mcap", *arguments)
    assert done.returncode == 2
    assert cause in done.stderr
    assert hil.Recording("a.mcap").damage is None


def test_an_operators_orders_before_and_after_the_time_still_count(write, minds):
    with hil.Run(write("s.yaml", room(ROVER, CROWD, duration="8s")), paused=True) as run:
        for order in (
            lambda: run.pause("crowd-2"),
            lambda: run.inject({"delay": {"by": "200ms", "lasts": "4s"}}),
            lambda: run.go_to("rover", [5, 9]),
            lambda: run.send("news", {"a": 1}),
            lambda: run.set_period("crowd", "50ms"),
        ):
            run.advance(1)
            order()
        original = run.wait()
    for at in (0.5, 2.5, 4, 4.000000001, 7):
        resumed = hil.resume(original.recording, at).wait()
        assert resumed.digest == original.digest
        assert len(list(hil.Recording(resumed.recording).items("service/news"))) == 1
    assert hil.rerun(original.recording).digest == original.digest


@pytest.mark.parametrize("hosts", [1, *thorough([2])])
def test_a_live_run_is_rewound_and_forgets_what_it_was_told_since(write, hosts):
    scenario = write("s.yaml", room(ROVER, CROWD, duration="6s"))
    with hil.Run(scenario, paused=True, hosts=hosts, record="a.mcap") as run:
        run.advance(2)
        before = run.scene()["rover"].position
        run.advance(1)
        run.go_to("rover", [1, 1])
        run.advance(2)
        assert support.hil("ctl", "rewind", "9s").stderr == "error: the run has only got to 5 s.\n"
        assert support.hil("ctl", "rewind", "2s").stdout == "rewind: confirmed, at 2.000 s\n"
        assert (run.status().state, run.status().t) == ("paused", 2)
        assert (run.scene()["rover"].position == before).all()
        run.rewind(1)
        result = run.wait()
    assert (result.verdict, result.digest) == ("unchecked", hil.Run(scenario, record=False).wait().digest)
    assert hil.Recording("a.take1.mcap").duration == 5


def test_a_paced_run_is_rewound_too(write):
    with hil.Run(write("s.yaml", room(ROVER, CROWD, duration="60s")), speed=2, paused=True) as run:
        run.advance(0.5)
        before = run.scene().motion
        run.advance(0.5)
        run.rewind(0.5)
        np.testing.assert_allclose(run.scene().motion[:, :2], before[:, :2], atol=0.02)
        run.advance(0.5)
        result = run.finish()
    assert result.sim_seconds == 1
    assert hil.rerun(result.recording).digest == result.digest


def test_a_host_that_was_started_by_hand_joins_again_after_every_rewind(broker, write):
    """The ended segment waits for its local host to exit. It must not refuse the other host in that time."""
    write("slow.py", SLOW_TO_EXIT)
    slow = {"id": "slow", "kind": "agent", "at": [5, 1], "mind": "slow:Mind"}
    scenario = write("s.yaml", room(ROVER, slow, duration="6s"))
    bench = write("b.yaml", {"broker": broker.url, "hosts": {"pi": {"agents": ["rover"]}}, "timeouts": {"join": "30s"}})
    with (
        support.background(*support.HIL, "host", "pi", "--broker", broker.url) as host,
        hil.Run(scenario, bench=bench, clock="lockstep", paused=True) as run,
    ):
        for _ in range(2):
            run.advance(1)
            assert run.rewind(0.5) == 0.5
        assert run.wait().verdict == "unchecked"
        assert host.wait() == 0


def test_without_a_recording_there_is_no_way_back(write):
    with hil.Run(write("s.yaml", room(ROVER)), paused=True, record=False) as run:
        with pytest.raises(InputError, match="keeps none"):
            run.rewind(0)
        assert run.finish().notes[-1] == "the run was ended at 0 s of 10"
