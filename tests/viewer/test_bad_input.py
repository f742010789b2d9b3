"""What `hil view` refuses before it serves anything."""

import socket
import sys

import pytest
import trimesh

from hil import InputError
from hil.config.scenario import load_scenario
from hil.ui.commands.view import view
from hil.ui.viewer.models import load_models
from hil.ui.viewer.server import _free_address
from tests.support import room


@pytest.fixture
def scenario(write):
    return load_scenario(write("s.yaml", room({"id": "rover", "kind": "robot", "at": [1, 1]})))


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "viser", None)
    with pytest.raises(InputError, match=r"pip install '\.\[view\]'"):
        view()


def test_an_address_that_cannot_be_had_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        _free_address(f"127.0.0.1:{taken.getsockname()[1]}")
    for listen in ("8080", ":8080", "127.0.0.1:", "127.0.0.1:65536"):
        with pytest.raises(InputError, match="takes HOST:PORT"):
            _free_address(listen)


@pytest.mark.parametrize(
    ("assignment", "content", "message"),
    [
        ("m.glb", "", "takes NAME=FILE"),
        ("rovr=m.glb", "", "Did you mean 'rover'"),
        ("rover=m.obj", "", "not a .glb or .gltf"),
        ("rover=absent.glb", "", "cannot read absent.glb"),
        ("rover=m.glb", "", "not a usable glTF"),
        ("rover=m.glb", "version https://git-lfs.github.com/spec/v1", "not a usable glTF"),
        ("world=m.gltf", '{"asset": {"version": "2.0"}}', "not a usable glTF"),
        ("world=m.gltf", '{"asset": {"version": "2.0"}, "buffers": [{"uri": "gone.bin"}]}', "gone.bin"),
        ("robot=m.gltf", '{"extensionsRequired": ["KHR_draco_mesh_compression"]}', "without Draco"),
    ],
)
def test_a_model_that_cannot_be_drawn_is_refused(scenario, write, assignment, content, message):
    for name in ("m.glb", "m.gltf"):
        write(name, content)
    with pytest.raises(InputError, match=message):
        load_models([assignment], scenario)


def test_a_model_in_several_files_is_packed_and_turned_upright(scenario, tmp_path):
    for name, content in trimesh.creation.box(bounds=[[0, 0, 0], [1, 2, 3]]).scene().export(file_type="gltf").items():
        (tmp_path / name).write_bytes(content)
    models = load_models(["rover=model.gltf", "ground=model.gltf"], scenario)
    packed = (*models.agents["rover"], models.buildings["ground"])
    agent, building = (trimesh.load_scene(trimesh.util.wrap_as_stream(each), "glb").bounds.tolist() for each in packed)
    assert (agent, building) == ([[0, 0, 0], [3, 1, 2]], [[0, -3, 0], [1, 0, 2]])
