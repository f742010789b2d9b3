"""`hil compare` and the check `matches`."""

import csv
import dataclasses
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hil
from hil.analysis.trip import Differences, Tolerances, Trip
from hil.config.scenario import load_scenario
from hil.from_recording.recheck import recheck
from hil.sweeps.standalone import as_text
from hil.twin.compare import compare
from hil.ui.cli import execute
from tests import support
from tests.support import room, write_yaml

SLOW = {"delay": 0.1, "speed": {"lag": 0.3, "gain": 0.8}}
ROVER = {"id": "rover", "kind": "robot", "at": [1, 5], "goal": [3.5, 5], "dynamics": SLOW}
WALLS = [[[2, 5.9], [3, 5.9]]]
DEVICE = {"driver": "mqtt-robot", "state_topic": "rover/state", "command_topic": "rover/cmd"}
IDEAL = "agents.rover.dynamics=null"


def record(folder, bench=None, duration="8s", **keys):
    scenario = write_yaml(folder / "s.yaml", room(ROVER, duration=duration, walls=WALLS, **keys))
    bench = write_yaml(folder / "b.yaml", bench or {"devices": {"rover": DEVICE}})
    return hil.Run(scenario, bench=bench, fake=True, clock="lockstep", record=folder / "bench.mcap").wait().recording


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("compare"))


def trip(arrival=10.0, y=0.0, gap=0.5, end=12):
    times = np.arange(0, end + 0.1, 0.5)
    return Trip(np.column_stack([times, times, 0 * times + y]), np.array([[0, 2.0], [4, gap], [11.5, 0.6]]), arrival)


@pytest.mark.parametrize(
    ("recorded", "now", "tolerances", "failed"),
    [
        (trip(), trip(10.29, y=0.19, gap=0.471), {}, []),
        (trip(), trip(y=0.21), {}, ["path"]),
        (trip(), trip(10.31), {}, ["arrival"]),
        (trip(), trip(9.69), {}, ["arrival"]),
        (trip(), trip(10.31), {"arrival": "400ms"}, []),
        (trip(), trip(gap=0.531), {}, ["clearance"]),
        (trip(), trip(None), {}, ["arrival"]),
        (trip(None), trip(), {}, ["arrival"]),
        (trip(None, end=6), trip(), {}, ["arrival"]),
        (trip(None), trip(None), {}, []),
        (trip(None), trip(None, end=6), {}, ["path"]),
    ],
)
def test_each_tolerance_from_both_sides(recorded, now, tolerances, failed):
    differences = Differences.between(recorded, now, Tolerances(**tolerances))
    assert [name for name, each in differences.by_name().items() if each.passed is False] == failed
    assert differences.passed == (not failed)


def bound_for_a_goal(end=12):
    return dataclasses.replace(trip(None, end=end), has_goal=True)


STANDING = dataclasses.replace(trip(None), path=trip().path * [1, 0.01, 1])


@pytest.mark.parametrize(
    ("recorded", "now", "verdict", "arrival"),
    [
        (trip(None), trip(None), "pass", None),
        (bound_for_a_goal(), bound_for_a_goal(), "pass", None),
        (bound_for_a_goal(6), bound_for_a_goal(), "unknown", False),
        (bound_for_a_goal(6), trip(), "unknown", False),
        (bound_for_a_goal(6), trip(y=0.3), "fail", False),
        (bound_for_a_goal(), trip(), "fail", False),
        (STANDING, STANDING, "unknown", None),
        (STANDING, trip(None), "fail", None),
    ],
)
def test_what_a_recording_cannot_show_never_passes(recorded, now, verdict, arrival):
    differences = Differences.between(recorded, now, Tolerances())
    assert (differences.verdict, differences.arrival.passed) == (verdict, arrival)


def test_the_command_passes_the_right_twin_and_draws_it(recording, write):
    fitted = write("fit.json", {"dynamics": SLOW, "poor": False})
    done = support.hil("compare", recording, "--dynamics", fitted, "--output", "twin.png", "--json")
    printed = json.loads(done.stdout)
    assert (done.returncode, printed["verdict"]) == (0, "pass")
    assert printed["path"]["difference"] < 0.03
    assert printed["arrival"]["twin"] == pytest.approx(printed["arrival"]["robot"], abs=0.1)
    assert printed["clearance"]["robot"] == pytest.approx(0.65, abs=0.02)
    assert execute(["compare", recording, "--set", IDEAL, "--output", "twin.png"]) == 1  # It replaces its own picture.


def test_the_command_fails_a_wrong_twin_unless_the_tolerances_allow_it(recording, write, capsys):
    arguments = ["compare", recording, "--dynamics", str(write("fit.json", {"dynamics": {}}))]
    assert execute(arguments) == 1
    assert "PART    the paths are up to" in capsys.readouterr().out
    assert execute([*arguments, "--path", "1", "--arrival", "30%"]) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--output photo.png", "never overwritten"),
        ("--output twin.svg", "is a PNG"),
        ("--arrival soon%", "--arrival: 'soon%' is not a share"),
        ("--path -1", "--path"),
        ("--agent ghost", "ghost"),
        ("--dynamics error.json", "has no `dynamics`"),
        ("--set agents.rover.dynamics.delay=80", "80ms"),
    ],
)
def test_bad_arguments(recording, arguments, cause, write, capsys):
    Image.new("RGB", (4, 4)).save("photo.png")
    write("error.json", {"error": "no motion"})
    assert execute(["compare", recording, *arguments.split()]) == 2
    assert cause in capsys.readouterr().err


def test_other_causes_are_named_and_the_bench_is_left_alone(tmp_path):
    marker = tmp_path / "started"
    program = f"import pathlib, time; pathlib.Path({str(marker)!r}).touch(); time.sleep(60)"
    bench = {"devices": {"rover": DEVICE | {"limits": {"speed": 0.3}}}}
    bench["programs"] = {"logger": {"command": [sys.executable, "-c", program]}}
    path = record(tmp_path, bench, faults=[{"corrupt": {"agent": "rover", "at": "7s", "probability": 1e-6}}])
    marker.unlink(missing_ok=True)
    notes = " ".join(compare(hil.Recording(path), assignments=[IDEAL, "agents.rover.at=[1, 4.8]"]).notes)
    for cause in ("'corrupt' needs a device", "no `dynamics`", "agents.rover.max_speed=0.3", "started 0.20 m"):
        assert cause in notes
    assert not marker.exists()


@pytest.mark.thorough
def test_a_recording_of_release_0_1_0_can_be_compared():
    comparison = compare(hil.Recording(support.ROOT / "tests" / "compatibility" / "0.1.0" / "run.mcap"))
    assert comparison.differences.path.passed
    assert not any("did not drive" in note for note in comparison.notes)


def test_a_faithful_bench_has_no_other_causes(recording):
    assert compare(hil.Recording(recording)).notes == ("'rover' was a fake.",)


@pytest.fixture
def checked(recording, tmp_path):
    """checked(**keys) writes a scenario with `matches` into another folder than the current one."""
    (tmp_path / "lab").mkdir()
    shutil.copy(recording, tmp_path / "lab" / "bench.mcap")

    def checked(**keys):
        check = {"matches": {"agent": "rover", "recording": "bench.mcap"} | keys}
        return write_yaml(tmp_path / "lab" / "s.yaml", room(ROVER, duration="8s", walls=WALLS, checks=[check]))

    return checked


@pytest.mark.parametrize(
    ("keys", "options", "cause"),
    [
        ({}, {"set": IDEAL}, "the paths are up to"),
        ({"path": 1}, {"set": IDEAL}, "it arrives at"),
        ({}, {"set": {"world.walls": [[[2, 6], [3, 6]]]}}, "its least clearance is 0.75"),
        ({}, {"duration": "2s"}, "covers only 2.0 s"),
    ],
)
def test_the_check_fails_a_twin_that_parts(checked, keys, options, cause):
    [check] = hil.Run(checked(**keys), record=False, **options).wait().failed_checks
    assert cause in check.detail


def test_the_check_passes_and_its_run_needs_no_other_file_afterwards(checked, tmp_path):
    result = hil.Run(checked()).wait()
    assert (result.verdict, result.checks[0].name, result.checks[0].value < 0.03) == ("pass", "matches:rover", True)
    (tmp_path / "lab" / "bench.mcap").unlink()
    assert recheck(hil.Recording(result.recording)).result.checks == result.checks
    assert hil.rerun(result.recording).checks == result.checks


def test_the_check_delays_an_early_end(checked):
    scenario = checked()
    data = json.loads(scenario.read_text())
    data["checks"].append({"eventually": {"speed": {"agent": "rover", "at_least": 0.1}}})
    assert hil.Run(write_yaml(scenario, data | {"end_early": True}), record=False).wait().verdict == "pass"


def test_a_search_writes_the_check_for_another_folder(checked, tmp_path):
    data = json.loads(checked().read_text()) | {"seed": 1}
    output = tmp_path / "found.yaml"
    output.write_text(as_text(data, tmp_path / "lab", output, []))
    assert load_scenario(output).checks[0].type == "matches"


@pytest.mark.thorough
def test_a_sweep_finds_the_gain_that_matches(checked):
    support.hil("sweep", checked(), "--vary", "agents.rover.dynamics.speed.gain=0.8,1", "--csv", "rows.csv")
    rows = csv.DictReader(Path("rows.csv").read_text().splitlines())
    verdicts = {(float(row["agents.rover.dynamics.speed.gain"]), row["verdict"]) for row in rows}
    assert verdicts == {(0.8, "pass"), (1.0, "fail")}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"recording": "gone.mcap"}, r"s.yaml:\d+: checks.0.matches.recording: cannot read .*lab/gone.mcap"),
        ({"recording": "s.yaml"}, "not a recording"),
        ({"recording": "cut.mcap"}, "cut short|damaged"),
        ({"agent": "cart"}, "has no agent 'cart'"),
        ({"arrival": "-3%"}, "not a share"),
    ],
)
def test_a_check_that_cannot_work_is_refused(checked, tmp_path, keys, cause):
    content = (tmp_path / "lab" / "bench.mcap").read_bytes()
    (tmp_path / "lab" / "cut.mcap").write_bytes(content[: len(content) // 2])
    with pytest.raises(hil.InputError, match=cause):
        load_scenario(checked(**keys))


@pytest.mark.parametrize("keys", [{}, {"lasts": "2s"}], ids=["to the end", "for a while"])
def test_a_trip_with_missing_poses_is_refused_by_both(checked, tmp_path, capsys, keys):
    path = record(tmp_path, faults=[{"unplug": {"agent": "rover", "at": "1.5s"} | keys}])
    assert execute(["compare", path]) == 2
    assert "no poses of 'rover' from 1." in capsys.readouterr().err
    with pytest.raises(hil.InputError, match="no poses of 'rover' from 1"):
        load_scenario(checked(recording=path))


def test_a_damaged_recording_is_not_compared(recording, capsys):
    content = Path(recording).read_bytes()
    Path("cut.mcap").write_bytes(content[: len(content) // 2])
    assert execute(["compare", "cut.mcap"]) == 2
    assert "cut short" in capsys.readouterr().err


def test_poses_that_end_after_the_arrival_are_enough(tmp_path):
    path = record(tmp_path, duration="10s", faults=[{"unplug": {"agent": "rover", "at": "7.5s"}}])
    comparison = compare(hil.Recording(path))
    assert comparison.differences.passed
    assert "the comparison ends at 7." in comparison.notes[-1]


def test_a_failed_run_that_ends_before_the_goal_is_compared_without_an_arrival(checked, tmp_path, capsys):
    path = record(tmp_path, duration="3s", checks=[{"reaches": {"agent": "rover", "point": ROVER["goal"]}}])
    assert hil.Recording(path).result["verdict"] == "fail"
    assert execute(["compare", path]) == 0
    printed = capsys.readouterr().out
    assert ("-       arrival" in printed, "path and clearance only" in printed) == (True, True)
    assert execute(["compare", path, "--set", "duration=8s"]) == 1
    assert "UNKNOWN the recording ends at" in capsys.readouterr().out
    [check] = hil.Run(checked(recording=path), record=False).wait().failed_checks
    assert "before its robot reached the goal" in check.detail
