"""What users wrote and stored with each release. The files of a published release are never changed.

tools/make_release_files.py makes them. A digest is promised for one version only, so none is compared.
"""

import csv
import json
import pkgutil
import re
from pathlib import Path

import pytest

import hil
from hil.core.checkpoint import part_names
from hil.core.time import SECOND
from hil.core.user_code.project import Project
from hil.from_recording.resume import checkpoint_at
from hil.record.class_names import class_path
from hil.wire.topics import Log
from tests.compatibility.surface import surface
from tests.record.support import command

FOLDER = Path(__file__).parent

# By the name of a recording. A clip cannot be resumed.
RESUME_TIMES = {"run": 2, "resumed": 2.5, "lockstep": 21, "building": 21, "fakes": 2, "program": 2, "failed": 2}


def each(name, *patterns):
    """Runs a test once for every match of the patterns, in all releases."""
    paths = sorted(path for pattern in patterns for path in FOLDER.glob(pattern))
    assert paths, patterns
    return pytest.mark.parametrize(name, paths, ids=lambda path: str(path.relative_to(FOLDER)))


each_release = each("release", "[0-9]*")
each_recording = each("path", "*/*.mcap")


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def verdict_of(path):
    return "fail" if path.stem == "failed" else "pass"


@each_release
def test_all_that_it_offered_is_still_there(release):
    assert set((release / "surface.txt").read_text().splitlines()) - set(surface()) == set()


@each_release
def test_every_class_that_its_recordings_can_name_is_found(release):
    for stored in (release / "classes.txt").read_text().split():
        assert isinstance(pkgutil.resolve_name(class_path(stored)), type), stored


@each("scenario", "*/scenario.yaml", "*/building.yaml")
def test_a_scenario_still_passes(scenario):
    assert hil.Run(scenario, record=False).wait().verdict == "pass"


@each("bench", "*/*bench.yaml")
def test_a_bench_still_fits_its_scenario(bench):
    scenario = bench.with_name("building.yaml" if bench.name == "building.bench.yaml" else "scenario.yaml")
    assert command("validate", scenario, bench).returncode == 0


@each_recording
def test_every_packet_and_checkpoint_of_a_recording_is_decoded(path):
    recording = hil.Recording(path)
    assert list(recording.packets())
    assert recording.damage is None
    with Project(path.parent):
        for t_ns in {item.stamp_ns for item in recording.items(Log.CHECKPOINT)}:
            assert checkpoint_at(recording, t_ns)


@each_recording
def test_a_recording_exports_to_the_same_rows(path):
    prefix = "" if path.stem == "run" else f"{path.stem}."
    assert command("export", path, "--csv", "poses.csv", "--events", "events.csv").returncode == 0
    for table in ("poses.csv", "events.csv"):
        then = rows(path.with_name(prefix + table))
        assert [{key: row[key] for key in then[0]} for row in rows(Path(table))] == then


@each_recording
def test_a_recording_is_judged_as_it_was_and_can_be_reported(path):
    judged = json.loads(command("check", path, "--json").stdout)
    assert judged["verdict"] == verdict_of(path)
    for now, then in zip(judged["checks"], hil.Recording(path).result["checks"], strict=True):
        assert (now["name"], now["passed"]) == (then["name"], then["passed"])
        assert now["value"] == pytest.approx(then["value"])
    assert command("report", path, "--output", "report.html").returncode == 0


@each_recording
def test_a_recording_can_be_rerun_and_resumed(path):
    again = hil.rerun(path, code=[path.parent])
    assert (again.verdict, again.departure) == (verdict_of(path), None)
    if path.stem != "clip":
        resumed = hil.resume(path, at=RESUME_TIMES[path.stem], code=[path.parent], record=False)
        assert resumed.wait().verdict == verdict_of(path)


@each_release
def test_its_recording_holds_the_decisions_and_messages(release):
    recording = hil.Recording(release / "run.mcap")
    assert len(list(recording.decisions("guide"))) == len(list(recording.messages("greeting"))) == 7


@each_release
def test_its_checkpoints_are_read_whole(release):
    """`run` is paced, with fakes. `resumed` goes on from it at 2 s."""
    lockstep, resumed = (hil.Recording(release / f"{name}.mcap") for name in ("lockstep", "resumed"))
    with Project(release):
        rover, *_ = checkpoint_at(lockstep, 20 * SECOND)
        real_rover, *_ = checkpoint_at(resumed, 2 * SECOND)
    assert rover.members.motion[0, :3].tolist() == lockstep.at(19.99)["rover"].position.tolist()
    assert list(rover.states) == list(part_names(lockstep.scenario.entries[0]))
    [(_, _, filter_state)] = real_rover.knowledge.tracks.filters.values()
    assert filter_state.at(2 * SECOND) == pytest.approx(resumed.at(1.99)["rover"].position, abs=0.05)


@each("path", "*/building.mcap")
def test_a_recording_holds_built_in_decisions_and_images(path):
    recording = hil.Recording(path)
    assert {"order", "route", "ride"} <= {decision.stage for decision in recording.decisions("cart")}
    assert {hil.decode_images(each.body)["depth"].shape for each in recording.messages("camera")} == {(12, 16)}


@each("path", "*/failed.mcap")
def test_a_failure_is_explained(path):
    assert re.search(r"^why +clearance:rover", command("check", path).stdout, re.MULTILINE)


@each("path", "*/map.json")
def test_a_saved_map_is_read_whole(path):
    assert command("map", path, "--save", "again.json").returncode == 0
    then = json.loads(path.read_text())
    now = json.loads(Path("again.json").read_text())
    assert {key: now[key] for key in then} == then


@each("path", "*/fit.json")
def test_a_fit_gives_a_twin(path):
    compared = command(
        "compare", path.with_name("fakes.mcap"), "--dynamics", path, "--code", path.parent, "--json"
    ).stdout
    assert json.loads(compared)["path"]["difference"] < 0.05


@each("path", "*/sweep.csv")
def test_a_new_sweep_can_be_compared_with_a_stored_table(path):
    vary = {"agents.rover.max_speed": [0.3, 0.4]}
    comparison = hil.sweep(path.with_name("scenario.yaml"), seeds=2, vary=vary, jobs=1, against=path).comparison
    assert (comparison.seeds, comparison.before.value, comparison.after.value) == (2, 1, 1)
