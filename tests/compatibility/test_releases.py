"""What users wrote and stored with each release. The files in a release's folder are never changed."""

import csv
import inspect
import json
from pathlib import Path

import pytest
import typer

import hil
from hil.ui.cli import app
from tests.record.support import command

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def surface():
    """The commands with their options, and the exports with their arguments, one to a line."""
    lines = []
    for name, each in typer.main.get_command(app).commands.items():
        lines += [f"hil {name}", *(f"hil {name} {o}" for p in each.params for o in p.opts if o.startswith("--"))]
    for module in ("hil", "hil.driver", "hil.classic", "hil.services"):
        lines += [f"{module}.{name}" for name in __import__(module, fromlist=["_"]).__all__]
    for name in ("Run", "connect", "rerun", "resume", "sweep"):
        lines += [f"hil.{name}({argument})" for argument in inspect.signature(getattr(hil, name)).parameters]
    return lines


def test_all_that_it_offered_is_still_there(release):
    assert set((release / "surface.txt").read_text().splitlines()) - set(surface()) == set()


def test_its_scenario_still_fits_its_bench_and_passes(release):
    assert command("validate", release / "scenario.yaml", release / "bench.yaml").returncode == 0
    assert hil.Run(release / "scenario.yaml", record=False).wait().verdict == "pass"


def test_its_recording_opens_whole(release):
    recording = hil.Recording(release / "run.mcap")
    assert recording.damage is None
    assert command("export", recording.path, "--csv", "poses.csv", "--events", "events.csv").returncode == 0
    for name in ("poses.csv", "events.csv"):
        now, then = (
            list(csv.DictReader(folder.joinpath(name).read_text().splitlines())) for folder in (Path(), release)
        )
        assert [{key: row[key] for key in then[0]} for row in now] == then
    assert len(list(recording.decisions("guide"))) == len(list(recording.messages("greeting"))) == 7
    judged = json.loads(command("check", recording.path, "--json").stdout)
    for now, then in zip(judged["checks"], recording.result["checks"], strict=True):
        assert (now["name"], now["passed"], now["value"]) == (then["name"], True, pytest.approx(then["value"]))
    assert command("report", recording.path, "--output", "report.html").returncode == 0


def test_its_recording_can_be_rerun_and_resumed(release):
    """A digest is promised for one version only, so it is not compared."""
    assert hil.rerun(release / "run.mcap").verdict == "pass"
    assert hil.resume(release / "run.mcap", at=2, record=False).wait().verdict == "pass"
