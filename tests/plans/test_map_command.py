"""`hil map`, the saved map, and what works without the extra or the file."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image
from pydantic import TypeAdapter

import hil
from hil.config.maps import ifc
from hil.config.scenario import load_scenario
from hil.core.scenario import Scenario
from hil.ui.cli import execute
from tests.plans.ifc_models import Building, shell
from tests.plans.support import read, refusal, run, trip


@pytest.fixture
def house():
    building = Building()
    shell(building, 0)
    wall = building.box("IfcWall", (5.9, 0, 6.1, 8), 0, 3)
    building.door(wall, (5.8, 3, 6.2, 4), 0, "inner")
    building.box("IfcSpace", (0, 0, 5.9, 8), 0, 3, "west")
    building.box("IfcSpace", (6.1, 0, 12, 8), 0, 3, "<east> & co")
    return building.save("house.ifc")


def remove_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ifcopenshell", None)
    monkeypatch.setitem(sys.modules, "ezdxf", None)


def test_it_says_what_was_read_and_draws_it(house, capsys):
    assert execute(["map", house, "--json", "--output", "a.png"]) == 0
    [floor] = json.loads(capsys.readouterr().out)["floors"]
    assert [floor[key] for key in ("name", "z", "walls", "doors")] == ["L0", 0, 16, 1]
    assert (0, 158, 115) in {colour for _, colour in Image.open("a.png").getcolors(100_000)}
    assert execute(["map", house, "--output", "a.svg"]) == 0
    assert "door   [   6.00,    3.50]  inner (1.00 m wide)" in capsys.readouterr().out
    assert {"<east> & co", "inner"} <= set(ElementTree.parse("a.svg").getroot().itertext())


def test_it_replaces_only_its_own_files(house, capsys):
    for _ in range(2):
        assert execute(["map", house, "--output", "a.png", "--save", "a.json"]) == 0
    Image.new("L", (2, 2)).save("photo.png")
    for options in (["--save", house], ["--output", "photo.png"], ["--output", "a.json"], ["--unit", "mm"]):
        capsys.readouterr()
        assert execute(["map", house, "--json", *options]) == 2
        assert json.loads(capsys.readouterr().out)["error"]
    assert read(house).doors


@pytest.mark.parametrize("name", ["duplex.ifc", "hotel.building.yaml", "tb3_sandbox.yaml"])
def test_a_saved_map_of_any_format_gives_the_same_scenario(reference_data, write, name):
    original = next(reference_data.rglob(name))
    assert execute(["map", str(original), "--save", "saved.json"]) == 0
    agents = [{"id": "eye", "kind": "sensor", "at": read(original).world.bounds[0], "sensors": [{"type": "detector"}]}]
    scenarios = [
        load_scenario(write("s.yaml", {"duration": 1, "world": {"map": str(path)}, "agents": agents}))
        for path in (original, "saved.json")
    ]
    first, second = map(TypeAdapter(Scenario).dump_json, scenarios)
    assert first == second


def test_a_saved_map_and_a_recording_need_neither_the_extra_nor_the_model(house, monkeypatch):
    result = run(trip(house, "west", "<east> & co"), record="r.mcap")
    assert result.verdict == "pass"
    execute(["map", house, "--save", "house.json"])
    Path("house.json").write_text(json.dumps(json.loads(Path("house.json").read_text()), sort_keys=True))
    remove_the_extra(monkeypatch)
    assert "pip install '.[plans]'" in refusal(shutil.move(house, "moved.ifc"))
    assert run(trip("house.json", "west", "<east> & co")).digest == result.digest
    assert execute(["rerun", "r.mcap"]) == 0
    assert execute(["resume", "r.mcap", "--at", "3s", "--no-record"]) == 0


def test_a_model_is_meshed_once_until_it_changes(house, write, monkeypatch):
    paths = []
    read_model = ifc.read_model
    monkeypatch.setattr(ifc, "read_model", lambda path: paths.append(path) or read_model(path))
    scenario = write("s.yaml", trip(house, "west", "<east> & co"))
    for seed in (1, 2):
        load_scenario(scenario, [f"seed={seed}"])
    assert len(paths) == 1
    Path(house).write_text(Path(house).read_text().replace("'west'", "'West'"))
    with pytest.raises(hil.InputError, match="Did you mean 'West'"):
        load_scenario(scenario)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"floor": "L0"', '"floor": "L9"'), "'L9', which is not among"),
        (lambda text: text.replace('"id": "inner"', '"id": "inner", "mind": "os:system"'), "doors.0.mind: unknown key"),
    ],
)
def test_a_saved_map_that_was_changed_badly_is_refused(house, change, message):
    execute(["map", house, "--save", "house.json"])
    Path("house.json").write_text(change(Path("house.json").read_text()))
    assert message in refusal("house.json")


def test_hil_does_not_import_the_extra():
    code = (
        "import sys, hil, hil.ui.cli, hil.config.scenario; sys.exit(bool({'ezdxf', 'ifcopenshell'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
