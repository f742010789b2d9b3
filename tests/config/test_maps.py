"""ROS maps, Open-RMF buildings and floors that are written by hand."""

import math
import re
import runpy

import numpy as np
import pytest
from PIL import Image
from pydantic import TypeAdapter

from hil import InputError
from hil.config.document import Document
from hil.config.maps.outlines import trace
from hil.config.maps.ros import RosMap, classify_cells
from hil.config.scenario import load_scenario
from hil.core.geometry.terrain import Terrain
from hil.core.scenario import Scenario
from tests.support import ROOT, SCENARIOS, Simulated

ROS_MAPS = {  # columns, rows, free cells
    "nav2/depot.yaml": (604, 307, 179481 - 8894),
    "nav2/tb3_sandbox.yaml": (384, 384, 7903),
    "nav2/warehouse.yaml": (1006, 1674, 1422292),
    "aws-warehouse/map.yaml": (1536, 1504, 585573),
}
MAP = {"image": "m.pgm", "resolution": 0.1, "origin": [0, 0, 0], "occupied_thresh": 0.65, "free_thresh": 0.196}
BYSTANDER = {"id": "bystander", "kind": "door", "between": [[0, 0], [0, 0.1]]}


def on_map(path, *agents, duration="1s", **more):
    return {"duration": duration, "world": {"map": str(path)}, "agents": agents, **more}


def hall():
    """6 by 4 m, with an occupied block at x 2 to 3, y 2 to 4, and an unknown one at x 4 to 6, y 0 to 1."""
    grey = np.full((40, 60), 254, np.uint8)
    grey[:20, 20:30], grey[30:, 40:] = 0, 205
    return grey


@pytest.fixture
def load(write, tmp_path):
    def load(pixels, *agents, settings=(), **keys):
        keys = MAP | keys
        if pixels is not None:
            Image.fromarray(pixels).save(tmp_path / keys["image"])
        write("m.yaml", keys)
        return load_scenario(write("s.yaml", on_map("m.yaml", *agents or [BYSTANDER])), settings)

    return load


def area_within(outlines):
    ax, ay, bx, by = outlines[:, :4].T
    return (ax * by - ay * bx).sum() / 2


@pytest.mark.parametrize("name", ROS_MAPS)
def test_a_published_ros_map_has_its_known_cells_and_few_walls(reference_data, name):
    document = Document(reference_data / "maps" / name)
    free, _ = classify_cells(document.parse(RosMap, document.data))
    assert (*free.shape[::-1], free.sum()) == ROS_MAPS[name]
    edges = trace(free)
    assert len(edges) < 2000
    assert 0.97 * free.sum() < area_within(edges) <= free.sum()


@pytest.mark.parametrize("name", ROS_MAPS)
def test_a_robot_reaches_random_goals_on_a_published_map_and_touches_nothing(reference_data, monkeypatch, name):
    monkeypatch.syspath_prepend(ROOT / "tools")
    reached, _, gap = runpy.run_module("trial_maps")["trial"](reference_data / "maps" / name, goals=2)
    assert reached == 2
    assert gap > 0


@pytest.mark.parametrize(
    ("name", "levels", "lifts"),
    [
        ("office", {"L1": (33, 3)}, 0),
        ("hotel", {"L1": (56, 5), "L2": (99, 7), "L3": (99, 7)}, 2),
        ("clinic", {"L1": (360, 76), "L2": (259, 56)}, 4),
    ],
)
def test_a_published_building_has_its_known_walls_doors_and_lifts(reference_data, write, name, levels, lifts):
    path = reference_data / "maps" / "open-rmf" / f"{name}.building.yaml"
    scenario = load_scenario(write("s.yaml", on_map(path, {"id": "L1-doors", "opens": "on_request"})))
    world, found = scenario.world, {}
    for floor in world.floors:
        walls = ((world.walls[:, 4] == floor.z) & (world.walls[:, 5] == floor.z + 2.5)).sum() - 4  # less the bounds
        found[floor.name] = (walls, sum(door.z == floor.z and not door.lift for door in world.doorways))
    assert (found, len(world.shafts)) == (levels, lifts)
    assert len(scenario.entries) == len(levels) + 2 * lifts
    assert sum(door.on_request and not door.lift for door in world.doorways) == levels["L1"][1]


def test_a_door_of_a_building_can_be_set_by_itself(reference_data, write):
    path = reference_data / "maps" / "open-rmf" / "office.building.yaml"
    scenario = load_scenario(write("s.yaml", on_map(path, {"id": "main_door", "opens": "on_request"})))
    [door] = [door for door in scenario.world.doorways if door.on_request]
    assert math.dist(*door.between) == pytest.approx(1.895, abs=0.001)
    assert [entry.names for entry in scenario.entries] == [("main_door",), ("coe_door", "hardware_door")]


def test_a_robot_delivers_to_another_floor_of_the_hotel(reference_data, write):
    def minded(name, kind, mind, **params):
        return {"id": name, "kind": kind, "period": "100ms", "mind": f"hil.services:{mind}", "params": params}

    agents = [
        minded("r", "robot", "Courier", dispatcher="desk") | {"at": "kitchen", "max_speed": 1},
        minded(
            "guest", "service", "Customer", dispatcher="desk", orders=[{"pickup": "kitchen", "dropoff": "L3_room1"}]
        ),
        minded("desk", "service", "Dispatcher"),
    ]
    checks = [
        {"service": {"subject": "delivery", "within": "80s"}},
        {"reaches": {"agent": "r", "point": "L3_room1"}},
        {"clearance": {"agent": "r", "at_least": 0.05}},
    ]
    path = reference_data / "maps" / "open-rmf" / "hotel.building.yaml"
    result = Simulated(write("s.yaml", on_map(path, *agents, duration="80s", checks=checks)))
    assert [outcome.detail for outcome in result.outcomes().values() if not outcome.passed] == []
    assert result.path("r")[[0, -1], 3].tolist() == [0, 16]


@pytest.mark.parametrize("seed", range(20))
def test_no_outline_gives_away_a_blocked_cell(load, seed):
    random = np.random.default_rng(seed)
    free = np.kron(random.random((8, 8)) < 0.7, np.ones((4, 4), bool)) ^ (random.random((32, 32)) < 0.05)
    free |= np.hypot(*(np.mgrid[:32, :32] - 16)) < 9
    terrain = Terrain(load((free[::-1] * 254).astype(np.uint8), resolution=1).world)
    blocked = np.argwhere(~free)[:, ::-1]
    assert not terrain.is_free(blocked + random.uniform(0.01, 0.99, blocked.shape), 0).any()
    assert terrain.is_free(np.argwhere(free)[:, ::-1] + 0.5, 0).mean() > 0.75


@pytest.mark.parametrize(
    ("pixels", "keys"),
    [
        (hall(), {"image": "m.png"}),
        (255 - hall(), {"negate": 1}),
        (hall().astype(np.uint16) * 257, {"image": "m.png"}),
        (np.dstack([hall()] * 3), {"image": "m.png"}),
        (np.dstack([np.full_like(hall(), 254), (hall() == 254) * np.uint8(255)]), {"image": "m.png", "mode": "scale"}),
        (np.choose(hall() // 127, [100, 255, 0]).astype(np.uint8), {"mode": "raw"}),
        (hall(), {"mode": "Trinary"}),
        (hall(), {"image": "m.tif"}),
        (255 - hall(), {"negate": 1, "free_thresh": 0.25}),
        # The mean of this magenta's channels is free and that of this yellow's is not. Their lumas are the reverse.
        (np.where(hall()[..., None] == 254, [255, 255, 0], [255, 150, 255]).astype(np.uint8), {"image": "m.png"}),
    ],
    ids=["PNG", "negated", "16 bits", "colour", "transparent", "raw", "capital", "TIFF", "negated 205", "luma"],
)
def test_other_encodings_give_the_same_walls(load, pixels, keys):
    walls = load(hall()).world.walls
    assert area_within(walls[:-4]) == pytest.approx(20)
    assert np.array_equal(load(pixels, **keys).world.walls, walls)


def test_a_transparent_grey_of_16_bits_is_unknown(load, tmp_path):
    walls = load(hall(), image="m.png").world.walls
    greys = np.where(hall() == 254, 65000, 65535).astype(np.uint16)
    Image.fromarray(greys).save(tmp_path / "m.png", transparency=65535)
    assert np.array_equal(load_scenario(tmp_path / "s.yaml").world.walls, walls)


def test_the_grey_of_unknown_space_is_blocked_whatever_the_threshold(load):
    robot = {"id": "r", "kind": "robot", "at": [1, 1], "goal": [5, 0.5]}
    with pytest.raises(InputError, match=r"cannot reach this goal.*\nnote: .*`world\.trust_free_thresh: true`"):
        load(hall(), robot, free_thresh=0.25)
    [note] = load(hall(), free_thresh=0.25).warnings
    assert re.match(r"m\.yaml: 200 pixels .*`world\.trust_free_thresh: true`", note)
    assert load(hall()).warnings == ()
    for keys in ({"settings": ["world.trust_free_thresh=true"]}, {"mode": "scale"}):
        scenario = load(hall(), robot, free_thresh=0.25, **keys)
        assert area_within(scenario.world.outlines) == pytest.approx(22)
        assert scenario.warnings == ()


@pytest.mark.parametrize("free_thresh", [0.196, 0.25])
def test_the_noise_of_a_jpeg_does_not_free_unknown_space(load, free_thresh):
    grey = hall()
    grey[30:, 40:] = 207
    world = load(grey, image="m.jpg", free_thresh=free_thresh).world
    assert area_within(world.outlines) == pytest.approx(20, abs=0.3)
    assert Terrain(world).is_free(np.array([[1, 1], [2.5, 3], [5, 0.5]]), 0).tolist() == [True, False, False]


def test_a_ros_map_as_people_save_it_gives_the_same_walls(load, write, tmp_path):
    (folder := tmp_path / "地図 é").mkdir()
    Image.fromarray(hall()).save(folder / "一階 é.pgm")
    text = "image: 一階 é.pgm\n\nresolution: 1e-1\norigin: [0.00, -0, 0]\noccupied_thresh: .65\nfree_thresh: 196e-3\n"
    (folder / "m.yaml").write_text(text, "utf-8-sig", newline="\r\n")
    scenario = write("saved.yaml", on_map("地図 é/m.yaml", BYSTANDER))
    assert np.array_equal(load_scenario(scenario).world.walls, load(hall()).world.walls)
    (folder / "m.yaml").write_text(text + "resolution: 0.05", "utf-8")
    with pytest.raises(InputError, match=r"m\.yaml:7: 'resolution' is given twice"):
        load_scenario(scenario)


def test_a_building_as_people_save_it_keeps_its_names(write, tmp_path):
    text = """
        coordinate_system: cartesian_meters
        levels:
          01:
            elevation: 1e-3
            vertices: [[0, 0, 0, 007], [4e0, 0, 0, no], [4, 4, 0, 受付], [0, 4, 0, café]]
            doors: [[2, 3, {name: [1, 010]}]]
    """
    (tmp_path / "建物.yaml").write_text(text, "utf-8-sig", newline="\r\n")
    world = load_scenario(write("s.yaml", on_map("建物.yaml", {"id": "010", "opens": "on_request"}))).world
    assert world.places == {"007": (0, 0, 1e-3), "no": (4, 0, 1e-3), "受付": (4, 4, 1e-3), "café": (0, 4, 1e-3)}
    assert (world.floors[0].name, [(door.name, door.on_request) for door in world.doorways]) == ("01", [("010", True)])


def test_an_outline_of_too_many_segments_is_refused(monkeypatch):
    monkeypatch.setattr("hil.config.maps.outlines.MOST_EDGES", 4)
    with pytest.raises(InputError, match="over the limit of 4 wall segments"):
        trace(hall() == 254)


@pytest.mark.parametrize(("key", "most", "item"), [("floors", 200, {"z": 0}), ("zones", 1000, [[0, 0], [1, 1]])])
def test_too_many_floors_or_zones_are_refused(write, key, most, item):
    world = {"bounds": [[0, 0], [9, 9]], key: {f"n{number}": item for number in range(most + 1)}}
    with pytest.raises(InputError, match=f"world.{key}: expected at most {most:,} items, not [0-9]"):
        load_scenario(write("s.yaml", {"duration": 1, "world": world, "agents": [BYSTANDER]}))


def test_the_origin_moves_and_turns_the_map(load):
    terrain = Terrain(load(hall(), BYSTANDER | {"between": [[9, 21], [9, 22]]}, origin=[10, 20, math.pi / 2]).world)
    points = np.array([[9, 22.5], [7, 22.5], [9.5, 25], [7, 25], [11, 21]])
    assert terrain.is_free(points, 0).tolist() == [True, False, False, True, False]


@pytest.mark.parametrize(
    ("pixels", "agent", "keys", "complaint"),
    [
        (None, {}, {}, r"world.map: .*m.yaml:2: image: cannot read .*m.pgm: No such file"),
        (None, {}, {"image": "s.yaml"}, "not a whole PGM, PNG, BMP, JPEG, GIF or TIFF image"),
        (hall(), {}, {"resolution": 0}, r"m.yaml:3: resolution: must be greater"),
        (hall(), {}, {"mode": "trinery"}, "Did you mean 'trinary'"),
        (hall() * 0, {}, {}, "no free space"),
        (np.tile(np.eye(2, dtype=np.uint8) * 254, (400, 400)), {}, {}, "limit of 1,000,000 pixels"),
        (hall(), {"at": [2.5, 3]}, {}, "starts inside a wall"),
        (hall(), {"at": [5, 0.5]}, {}, "starts inside a wall"),
        (hall(), {"at": [1, 1], "goal": [5, 0.5]}, {}, "cannot reach this goal: .* unknown space"),
        (hall(), {"at": [1, 2], "goal": [4.5, 2.5], "radius": 0.96}, {}, "no way that is 1.92 m wide"),
        (hall(), {"area": [[4, 0], [6, 1]], "count": 2}, {}, "do not fit"),
    ],
)
def test_what_cannot_work_is_refused_with_the_cause(load, pixels, agent, keys, complaint):
    with pytest.raises(InputError, match=complaint):
        load(pixels, {"id": "r", "kind": "robot", **(agent or {"at": [1, 1]})}, **keys)


def test_the_image_is_not_taken_for_the_map(load, write):
    load(hall())
    with pytest.raises(InputError, match="Give the map's YAML file"):
        load_scenario(write("s.yaml", on_map("m.pgm", BYSTANDER)))


@pytest.mark.parametrize("side", [9000, 100_000])
def test_a_huge_image_is_refused_by_its_header(load, tmp_path, side):
    (tmp_path / "m.pgm").write_bytes(b"P5 %d %d 255 " % (side, side))
    with pytest.raises(InputError, match="limit of 64,000,000 pixels"):
        load(None)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("at: post-room", "at: postroom", "Did you mean 'post-room'?"),
        ("at: post-room", "at: post-room\n    floor: first", "'post-room' is on the floor 'ground', not on 'first'"),
        ("at: post-room", "at: [14.5, 5]", "a lift is in the way"),
        ("goal: office", "goal: [14.5, 5]", "or in a lift"),
        ("goal_floor: first", "goal_floor: frist", "Did you mean 'first'?"),
        ("point: office", "point: ofice", "Did you mean 'office'?"),
        ("z: 3.5", "z: 1", "at least 2.5 m apart"),
        ("{office:", "{post-room:", "another place is named 'post-room'"),
        ("door_width: 1.4", "floors: [ground, first]", "no lift that it can get into goes to the floor 'second'"),
        ("door_width: 1.4", "door_width: 0.45", "no lift that it can get into"),
        ("door_width: 1.4", "door_width: 3", "cannot be wider than the car"),
        ("at: [14.5, 5]", "at: [15.5, 5]", "the car reaches outside"),
        ("{agent: lift", "{agent: courier", "there is no lift 'courier'"),
        ("  floors:", "  map: m.yaml\n  floors:", "give either `bounds"),
        ("height: 1.1", "hieght: 1.1", "Did you mean 'height'?"),
        ("[[5, 0], [5, 4.2]]", "[[5, 0], [5, 0]]", "the same point"),
        ("[[5, 0], [5, 4.2]]", "[[5, 0], [5, far]]", "walls.0.1.1: expected a number"),
    ],
)
def test_a_mistake_in_a_building_is_explained(write, old, new, complaint):
    with pytest.raises(InputError, match=rf"bad.yaml:\d+: .*{re.escape(complaint)}"):
        load_scenario(write("bad.yaml", (SCENARIOS / "lift.yaml").read_text().replace(old, new)))


def test_floors_filter_messages_and_survive_the_wire():
    adapter = TypeAdapter(Scenario)
    scenario = adapter.validate_json(adapter.dump_json(load_scenario(SCENARIOS / "lift.yaml")))
    world = scenario.world
    seen = {entry.id: [world.zone_names[zone] for zone in entry.zones] for entry in scenario.entries}
    assert (seen["office-door"], seen["courier"]) == (["world", "second"], ["world", "ground", "first", "second"])
    assert world.zone_of(np.array([[1, 1, z] for z in (0, 3, 3.5, 20)])).tolist() == [1, 1, 2, 3]
