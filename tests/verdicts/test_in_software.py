"""Runs that once passed without evidence."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import hil
from hil.analysis.measures import Measures
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.messages import Source
from hil.core.orders import Share
from hil.from_recording.recheck import recheck
from tests.analysis.evidence import at, judged, leaves, said
from tests.record.support import command
from tests.support import HIL, SCENARIOS, Simulated, room

INPUTS = Path(__file__).with_name("inputs")
ROVER = {"id": "rover", "kind": "robot", "at": [1, 3], "goal": [9, 3]}
ARRIVES = {"reaches": {"agent": "rover", "point": [9, 3]}}
CLEAR = {"clearance": {"agent": "rover", "at_least": 0.1}}
DOOR = {"id": "gate", "kind": "door", "between": [[5, 2], [5, 4]], "opens": "on_request"}
BESIDE_THE_DOOR = [[[5, 0], [5, 2]], [[5, 4], [5, 10]]]


def failures(result):
    return {check.name: check.detail for check in result.failed_checks}


def test_a_robot_that_drives_through_a_wall_and_out_of_the_world_fails_whatever_its_checks_are():
    result = hil.Run(INPUTS / "through-a-wall.yaml").wait()
    assert (result.verdict, result.checks[0].passed) == ("fail", True)
    assert failures(result) == {
        "wall:r": "r drove into a wall at 7.86 s",
        "bounds:r": "r left the world's bounds at 18.26 s",
    }


@pytest.mark.parametrize(
    ("real", "x", "z", "is_open", "failed"),
    [
        (None, 7, 0, False, ["door:rover"]),
        (None, 7, 0, True, []),
        (None, 7, 3, False, []),
        (None, 4.79, 0, False, []),
        (None, 4.81, 0, False, ["door:rover"]),
        ("rover", 4.87, 0, False, []),
        ("rover", 4.88, 0, False, ["door:rover"]),
    ],
)
def test_a_shut_door_is_a_barrier_to_what_is_at_its_height(write, real, x, z, is_open, failed):
    path = write("s.yaml", room(ROVER | {"radius": 0.25, "goal": None}, DOOR, walls=BESIDE_THE_DOOR))
    source = Source.SIMULATED if real is None else Source.MEASURED
    items = [
        said(0, "gate", "door", {"open": float(is_open)}),
        at(0, 0, 3, 3, source, z=z),
        at(1, 0, x, 3, source, z=z),
    ]
    result = judged(path, items, real).result
    assert (list(failures(result)), result.verdict) == (failed, "fail" if failed else "unchecked")


def test_a_body_that_falls_through_another_between_two_samples_is_caught():
    fallen = hil.Run(INPUTS / "falls-through-a-drone.yaml").wait()
    assert (fallen.verdict, fallen.checks[0].value) == ("fail", -0.5)
    beside = hil.Run(INPUTS / "falls-through-a-drone.yaml", set={"agents.box.at": [3.6, 3]}).wait()
    assert (beside.verdict, beside.checks[0].value) == ("pass", pytest.approx(0.1))


@pytest.mark.parametrize(("x", "seconds"), [(5, 0.25), (7, None)])
def test_the_time_to_a_collision_from_above(write, x, seconds):
    bodies = [{"id": name, "kind": "robot", "at": [2 + 2 * n, 2], "height": 1} for n, name in enumerate("ab")]
    path = write("s.yaml", room(*bodies, checks=[{"time_to_collision": {"agent": "a", "at_least": 1}}]))
    items = [at(0, 0, 5, 5), at(1, 0, 5, 5), at(0, 1, x, 5, z=6), at(1, 1, x, 5, z=2)]
    for falling in items[2:]:
        falling.motion[0, 6] = -4
    assert judged(path, items).outcome.value == seconds


def test_a_path_is_broken_at_a_periodic_edge(write):
    """The post stands on the straight line back across the world."""
    boid = {"id": "bird", "kind": "boid", "at": [9, 5], "heading": 0, "edges": "periodic", "perceives": []}
    post = {"id": "post", "kind": "robot", "at": [5, 5]}
    checks = [{"clearance": {"agent": "post", "at_least": 1}}]
    simulated = Simulated(write("s.yaml", room(boid, post, duration=2, checks=checks)))
    assert simulated.path("bird")[-1, 1] < 3
    assert simulated.outcomes()["clearance:post"].passed


def test_a_path_is_broken_each_time_that_an_agent_leaves(write):
    bodies = [{"id": name, "kind": "pedestrian", "at": [2 + 2 * n, 2]} for n, name in enumerate("ab")]
    path = write("s.yaml", room(*bodies, checks=[{"clearance": {"agent": "b", "at_least": 1}}]))
    visits = [at(0, 0, 2, 5), leaves(0.1, 0), at(0.2, 0, 8, 5), leaves(0.3, 0), at(0.4, 0, 2, 5)]
    standing = [at(0, 1, 5, 5), at(1, 1, 5, 5)]
    assert judged(path, [*visits, *standing]).outcome.passed
    assert not judged(path, [*visits[::2], *standing]).outcome.passed


def test_end_early_says_so_and_waits_for_the_faults(write):
    path = write("s.yaml", room(ROVER, duration=60, end_early=True, checks=[ARRIVES]))
    early = hil.Run(path).wait()
    assert early.notes == (f"the run was ended at {early.sim_seconds:g} s of 60, by `end_early`",)
    assert early.sim_seconds < 25
    assert hil.Run(path, set={"faults": [{"loss": {"at": 30, "lasts": 5}}]}).wait().sim_seconds == 36


def test_a_run_that_is_finished_early_names_the_faults_that_never_came(write):
    with hil.Run(write("s.yaml", room(ROVER, checks=[CLEAR], faults=[{"loss": {"at": 5}}])), paused=True) as run:
        run.advance(2)
        result = run.finish()
    assert result.notes == ("the run was ended at 2 s of 10", "the fault 'loss' was due at 5 s, and never happened")


def test_a_run_of_no_time_is_invalid(write):
    with hil.Run(write("s.yaml", room(ROVER, checks=[CLEAR])), paused=True) as run:
        assert run.finish().problems == ("the run ended at 0 s, so nothing was judged",)


def test_an_interrupted_run_does_not_judge_a_check_that_still_had_time(write):
    overdue = {"reaches": ARRIVES["reaches"] | {"within": 1, "name": "overdue"}}
    with hil.Run(write("s.yaml", room(ROVER, duration=60, checks=[ARRIVES, overdue])), paused=True) as run:
        run.advance(2)
        run.stop()
        result = run.wait()
    assert [(check.passed, check.pending) for check in result.checks] == [(None, True), (False, False)]
    assert command("check", result.recording).stdout.startswith("-       reaches:rover: not judged: at best")


def test_a_host_that_never_joined_is_recorded_without_checks_too(write):
    scenario = write("s.yaml", room(ROVER, {"id": "b", "kind": "robot", "at": [5, 8]}, duration=0.5))
    result = hil.Run(scenario, bench=write("b.yaml", {"hosts": {"far": {"agents": ["b"], "optional": True}}})).wait()
    judged_anew = recheck(hil.Recording(result.recording), write("c.yaml", {"checks": [CLEAR]})).result
    assert [(problem.kind, problem.host) for problem in judged_anew.problem_details] == [("host_absent", "far")]
    assert result.verdict == judged_anew.verdict == "invalid"


def test_an_after_that_is_still_waiting_is_noted(write):
    inside = {"inside": {"agent": "rover", "region": [[4, 0], [6, 6]]}}
    check = {
        "after": inside
        | {"then": {"outside": {"agent": "rover", "region": [[3.5, 0], [6, 6]]}}, "within": 5, "name": "leaves"}
    }
    path = write("s.yaml", room(ROVER, checks=[check]))
    there_and_back = [at(t / 4, 0, x, 3) for t, x in enumerate(np.interp(range(13), [0, 4, 8, 12], [3, 5, 3, 5]))]
    assert not any("leaves" in note for note in judged(path, there_and_back[:9]).result.notes)
    result = judged(path, there_and_back).result
    assert result.verdict == "pass"
    assert result.notes[-1].startswith("leaves: rover")
    assert result.notes[-1].endswith("at 2.50 s, and the run ended before what follows could be judged")


def test_a_suspended_participant_is_noted(write):
    path = write("s.yaml", room({"id": "me", "kind": "participant", "at": [1, 1]}, duration=0.2))
    assert "'me' stood suspended while the run was not at speed 1" in hil.Run(path, clock="lockstep").wait().notes
    assert hil.Run(path).wait().notes == ("the scenario has no checks",)


def test_the_share_of_a_host_that_misses_ticks_stands(write, enter, tmp_path):
    write("counted.py", "import hil\nclass One(hil.Agent):\n    def step(self, state, me): me.measure('heads', 1)")
    enter(tmp_path)
    entry = {"id": "a", "kind": "service", "count": 4, "mind": "counted:One", "period": 1}
    punctual, late = Engine(load_scenario(write("s.yaml", room(entry))), [Share(0, 3), Share(3, 4)]).populations
    messages = [*late.tick(0).messages, *late.skip(3 * 10**9)]
    messages += [message for t in range(3) for message in punctual.tick(t * 10**9).messages]
    measures = Measures()
    for message in sorted(messages, key=lambda message: message.stamp_ns):
        measures.add(message)
    assert measures.series("heads")[1].tolist() == [4, 4, 4]


def test_validate_refuses_what_could_not_work(write, tmp_path):
    def refusal(*files):
        done = command("validate", *files)
        assert done.returncode == 2
        return done.stderr

    base = {"driver": "create2", "port": "a"}
    two = write("two.bench.yaml", {"devices": {"rover": [base, base | {"port": "b"}]}})
    assert "two of its devices report odometry" in refusal(two)

    world = {"bounds": [[0, 0], [10, 6]], "places": {"desk": [9, 3]}}
    orders = {"dispatcher": "c", "orders": [{"pickup": "desk", "dropoff": "dsek", "time": 5}]}
    customer = {"id": "c", "kind": "service", "mind": "hil.services:Customer", "params": orders}
    misspelt = refusal(write("s.yaml", room(customer) | {"world": world}))
    assert "orders.0.dropoff: there is no place 'dsek'. Did you mean 'desk'?" in misspelt

    rider = next(entry.id for entry in load_scenario(SCENARIOS / "lift.yaml").entries if entry.kind == "robot")
    stack = {"driver": "ros2", "goal_topic": "goal_pose"}
    assert "a stack is sent goals only on its own floor" in refusal(
        SCENARIOS / "lift.yaml", write("l.bench.yaml", {"devices": {rider: stack}})
    )


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_full_standard_output_is_status_3(write, options):
    with Path("/dev/full").open("w") as full:
        path = write("s.yaml", room(ROVER, duration=1, checks=[CLEAR]))
        done = subprocess.run([*HIL, "run", path, *options], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 3
    assert done.stderr.endswith("error: cannot write the output: No space left on device.\n")


def test_a_rerun_takes_no_code_from_beside_the_recording_or_from_a_folder_that_it_names(tmp_path):
    download, project = shutil.copytree(INPUTS, tmp_path / "download"), tmp_path / "project"
    hil.Run(download / "falls-through-a-drone.yaml", record=download / "r.mcap").wait()
    with (download / "minds.py").open("a") as module:
        module.write(f"open({str(tmp_path / 'imported')!r}, 'w')\n")
    project.mkdir()

    def in_the_project(*arguments):
        return subprocess.run([*HIL, *arguments, "--json"], cwd=project, capture_output=True, text=True)

    for arguments in (["rerun"], ["resume", "--at", "1"]):
        refused = in_the_project(*arguments, download / "r.mcap")
        assert refused.returncode == 2
        assert "No module named 'minds'. Code is taken only from the current project" in refused.stderr
    assert not (tmp_path / "imported").exists()
    assert json.loads(in_the_project("rerun", download / "r.mcap", "--code", download).stdout)["difference"] is None
    assert (tmp_path / "imported").exists()
