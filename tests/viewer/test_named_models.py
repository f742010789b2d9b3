"""A scenario names its glTF models, and a recording finds them again."""

import shutil
from pathlib import Path

import pytest
import trimesh

import hil
from hil.config.scenario import load_scenario
from hil.ui.cli import execute
from hil.ui.viewer.models import find_models, load_models
from tests.support import HIL, background, room

ROVER = {"id": "rover", "kind": "robot", "at": [1, 1]}


@pytest.fixture
def project(write, tmp_path):
    for folder in ("lab/assets", "lab/runs"):
        Path(folder).mkdir(parents=True)
    for name in ("rover", "hall"):
        trimesh.creation.box().export(f"lab/assets/{name}.glb")
    models = {"robot": "assets/rover.glb", "world": "assets/hall.glb"}
    hil.Run(write("lab/s.yaml", room(ROVER, duration="0.1s", models=models)), record="lab/runs/r.mcap").wait()
    return tmp_path / "lab"


def found_for(path):
    recording = hil.Recording(path)
    found, missing = find_models(recording.scenario, recording)
    models = load_models([], recording.scenario, found)
    return [*models.agents, *models.buildings], list(missing)


def test_the_models_are_found_after_the_recording_or_the_project_has_moved(project):
    everything = (["robot", "world"], [])
    assert found_for(project / "runs" / "r.mcap") == everything
    assert found_for(shutil.copy(project / "runs" / "r.mcap", "alone.mcap")) == everything
    project.rename("elsewhere")
    assert found_for("elsewhere/runs/r.mcap") == everything
    shutil.copy("elsewhere/assets/hall.glb", ".")
    assert found_for("alone.mcap") == (["world"], ["robot"])


def test_the_viewer_says_which_model_is_gone_and_goes_on(project):
    (project / "assets").rename("moved")
    options = ("--listen", "127.0.0.1:0", "--model", "world=moved/hall.glb")
    with background(*HIL, "view", "lab/runs/r.mcap", *options) as viewer:
        assert viewer.stdout.readline().startswith("Open http")
        viewer.terminate()
        [warning] = viewer.communicate()[1].splitlines()
    assert warning.startswith(f"warning: the model of 'robot' is not at {project}/assets/rover.glb")


def test_a_wrong_name_is_refused_and_a_missing_file_is_a_warning(write):
    for models, message in (
        ({"rovr": "a.glb"}, "models.rovr: .*Did you mean 'rover'"),
        ({"rover": "a.obj"}, "not a .glb"),
    ):
        with pytest.raises(hil.InputError, match=message):
            load_scenario(write("s.yaml", room(ROVER, models=models)))
    [warning] = load_scenario(write("s.yaml", room(ROVER, models={"rover": "a.glb"}))).warnings
    assert "the model of 'rover' is missing" in warning


def test_a_search_keeps_the_models_of_what_is_left(project, write):
    spare = {"id": "spare", "kind": "pedestrian", "at": [8, 8], "goal": [9, 9]}
    models = dict.fromkeys(["rover", "pedestrian"], "assets/rover.glb")
    checks = [{"clearance": {"agent": "rover", "at_least": 2}}]
    write("lab/s.yaml", room(ROVER, spare, duration="0.5s", models=models, checks=checks))
    assert execute(["search", "lab/s.yaml", "--runs", "1", "--jobs", "1", "--output", "found.yaml"]) == 1
    found = load_scenario("found.yaml")
    assert (found.names, found.models) == (("rover",), {"rover": str(project / "assets" / "rover.glb")})
