"""`hil export --rosbag`, decoded by rosbags and by Foxglove's libraries with nothing but the bag's own definitions."""

import dataclasses
import importlib.util
import io
import json
import math
import re
import subprocess
import sys
import tracemalloc
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import shapely
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from ruamel.yaml import YAML
from scipy.spatial.transform import Rotation

import hil
from hil.core.messages import COLUMNS, Frame, Source
from hil.core.time import to_ns
from hil.record.export import rosbag
from hil.ros.topic_names import topic_parts
from tests.bags import odometry, write_bag
from tests.record.support import command, record, said
from tests.record.test_export_images import files_in
from tests.support import ROOT, Simulated, room, write_yaml

READER = ROOT / "tests" / "programs" / "foxglove" / "read_bag.js"
VALID_TOPIC = re.compile(r"(/[A-Za-z](_?[A-Za-z0-9])*)+")


def plain(value):
    if dataclasses.is_dataclass(value):
        return {key: plain(each) for key, each in vars(value).items() if not key.startswith("_")}
    if isinstance(value, list):
        return list(map(plain, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def by_rosbags(folder):
    """By topic, each message with the time at which it is played."""
    topics = defaultdict(list)
    with AnyReader([Path(folder)]) as reader:
        for connection, ns, data in reader.messages():
            topics[connection.topic].append((ns, plain(reader.deserialize(data, connection.msgtype))))
        assert {name: topic.msgcount for name, topic in reader.topics.items()} == {k: len(v) for k, v in topics.items()}
    return dict(topics)


def run_foxglove(file):
    return subprocess.run(["node", READER, file], capture_output=True, text=True, check=False)


def by_foxglove(folder):
    done = run_foxglove(Path(folder, "hil_0.mcap"))
    assert done.returncode == 0, done.stderr
    topics = defaultdict(list)
    for line in map(json.loads, done.stdout.splitlines()):
        topics[line["topic"]].append((line["ns"], line["message"]))
    return dict(topics)


each_reader = pytest.mark.parametrize("read", [by_rosbags, by_foxglove])


def exported(recording, folder="bag"):
    done = command("export", recording.path, "--rosbag", folder)
    assert done.returncode == 0, done.stderr
    return folder


def stamp_of(message):
    stamp = message["header"]["stamp"]
    return stamp["sec"] + stamp.get("nanosec", stamp.get("nsec")) / 1e9


def xyz(vector):
    return [vector[axis] for axis in "xyz"]


def rotation_of(quaternion):
    return Rotation.from_quat([quaternion[axis] for axis in "xyzw"])


def assert_follows(path, stamps, positions, rotations):
    np.testing.assert_allclose(stamps, path.t, atol=1e-9)
    np.testing.assert_array_equal(list(map(xyz, positions)), path.position)
    ahead = [rotation_of(each).apply([1, 0, 0])[:2] for each in rotations]
    np.testing.assert_allclose(ahead, np.column_stack([np.cos(path.heading), np.sin(path.heading)]), atol=1e-9)


def transforms_of(topics, frame):
    messages = [*topics["/tf"], topics["/tf_static"][-1]] if "/tf_static" in topics else topics["/tf"]
    return [each for _, message in messages for each in message["transforms"] if each["child_frame_id"] == frame]


def in_the_map(topics, header, points):
    """Follows the frames upwards, as they are at the header's stamp."""
    frame = header["frame_id"]
    while frame != "map":
        link = [each for each in transforms_of(topics, frame) if stamp_of(each) <= stamp_of({"header": header})][-1]
        points = rotation_of(link["transform"]["rotation"]).apply(points) + xyz(link["transform"]["translation"])
        frame = link["header"]["frame_id"]
    return points


@pytest.fixture(scope="module")
def equipped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("equipped")
    sensors = [
        {"type": "camera", "resolution": [40, 30], "mount": [0.2, 0.1, 0.3], "height": 1.2},
        {"type": "lidar", "id": "odom", "beams": 36, "mount": [0.2, -0.1, 0.5], "height": 0.9, "range": 6},
    ]
    rover = {"id": "1st-röver", "kind": "robot", "at": [2, 3], "heading": 0.2, "goal": [8, 8], "sensors": sensors}
    cart = {"id": "cart", "kind": "robot", "at": [5, 4], "radius": 0.5, "height": 0.7}
    path = write_yaml(folder / "s.yaml", room(rover, cart, duration="1s"))
    return hil.Recording(hil.Run(path, record=folder / "r.mcap").wait().recording)


@each_reader
def test_tf_and_odometry_are_those_of_the_recording(recording, read):
    topics = read(exported(recording))
    assert set(topics) == {"/tf", "/tf_static", "/map", "/rover/odom", "/rover/scan"}
    paths = recording.trajectories()
    assert len(paths) == 4
    for name, path in paths.items():
        found = transforms_of(topics, f"{name}/base_link")
        assert {each["header"]["frame_id"] for each in found} == {"map"}
        parts = ([each["transform"][key] for each in found] for key in ("translation", "rotation"))
        assert_follows(path, list(map(stamp_of, found)), *parts)
    times, messages = zip(*topics["/rover/odom"], strict=True)
    assert {(each["header"]["frame_id"], each["child_frame_id"]) for each in messages} == {("map", "rover/base_link")}
    parts = ([each["pose"]["pose"][key] for each in messages] for key in ("position", "orientation"))
    assert_follows(paths["rover"], list(map(stamp_of, messages)), *parts)
    np.testing.assert_allclose(np.array(times) / 1e9, paths["rover"].t)
    [gate] = transforms_of(topics, "gate/base_link")
    assert xyz(gate["transform"]["translation"]) == [5, 5, 0]


@each_reader
def test_the_map_has_the_walls_and_an_open_doorway(recording, read):
    [(_, grid)] = read(exported(recording))["/map"]
    info = grid["info"]
    cells = np.reshape(grid["data"], (info["height"], info["width"]))
    columns, rows = ((np.array([[5, 2], [5, 5], [2, 5]]) - xyz(info["origin"]["position"])[:2]) // info["resolution"]).T
    assert cells[rows.astype(int), columns.astype(int)].tolist() == [100, 0, 0]


@each_reader
def test_scans_and_images_lie_where_they_belong(equipped, read):
    topics = read(exported(equipped))
    assert all(map(VALID_TOPIC.fullmatch, topics))
    _, scan = topics["/id_1st_rover/odom_2"][-1]
    ranges = np.array(scan["ranges"], float)
    recorded = np.array([*equipped.messages("odom")][-1].body["ranges"])
    assert 0 < np.isinf(ranges).sum() < len(ranges)
    np.testing.assert_allclose(ranges, np.where(recorded < 6, recorded, math.inf), rtol=1e-6)
    angles = np.linspace(scan["angle_min"], scan["angle_max"], len(ranges))[np.isfinite(ranges)]
    rays = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    hits = in_the_map(topics, scan["header"], rays * ranges[np.isfinite(ranges), None])
    assert shapely.distance(shapely.box(0, 0, 10, 10).boundary, shapely.points(hits[:, :2])).max() < 0.002
    assert hits[:, 2] == pytest.approx(0.9)

    depth, labels, info = (topics[f"/id_1st_rover/camera/{name}"][-1][1] for name in ("depth", "labels", "camera_info"))
    assert depth["header"] == labels["header"] == info["header"]
    assert (depth["encoding"], labels["encoding"], depth["step"]) == ("16UC1", "mono16", 80)
    millimetres, seen = (np.frombuffer(bytes(each["data"]), "<u2") for each in (depth, labels))
    rows, columns = np.indices((info["height"], info["width"])).reshape(2, -1)
    rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(np.reshape(info["k"], (3, 3))).T
    points = in_the_map(topics, depth["header"], rays * millimetres[:, None] / 1000)
    legend = {each["id"] or each["kind"]: each["label"] for each in [*equipped.messages("camera")][-1].body["legend"]}
    assert np.abs(points[seen == legend["floor"], 2]).max() < 0.002
    assert np.hypot(*(points[seen == legend["cart"], :2] - [5, 4]).T).max() == pytest.approx(0.5, abs=0.002)


def test_foxglove_refuses_a_damaged_file_and_one_that_is_no_bag(recording):
    file = Path(exported(recording), "hil_0.mcap")
    assert run_foxglove(file).returncode == 0
    content = bytearray(file.read_bytes())
    chunk = make_reader(io.BytesIO(content)).get_summary().chunk_indexes[0]
    content[chunk.chunk_start_offset + chunk.chunk_length // 2] ^= 0xFF
    file.write_bytes(content)
    assert run_foxglove(file).returncode == 1
    assert "the profile is 'hil'" in run_foxglove(recording.path).stderr


def frame_at(t, source, x, heading=0.0, velocity=(0, 0, 0), turn_rate=0.0):
    motion = np.zeros((1, COLUMNS))
    motion[0, :8] = x, 5, 0, heading, *velocity, turn_rate
    return Frame(0, 0, to_ns(t), to_ns(0.1), np.array([0]), motion, source=source)


def test_estimates_are_left_out_and_the_twist_is_in_the_bodys_frame(recording, tmp_path):
    items = [
        frame_at(1.0, Source.MEASURED, 1, math.pi / 2, (-0.25, 1, 0.125), 0.5),
        frame_at(1.2, Source.EXTRAPOLATED, 7),
        frame_at(1.1, Source.MEASURED, 2),
        frame_at(1.3, Source.STALE, 8),
    ]
    topics = by_rosbags(exported(record(tmp_path / "r.mcap", recording.header, items)))
    found = [(ns, stamp_of(each), each["pose"]["pose"]["position"]["x"]) for ns, each in topics["/rover/odom"]]
    assert found == [(to_ns(1.0), 1.0, 1), (to_ns(1.2), 1.1, 2)]
    assert len(topics["/tf"]) == 2
    twist = topics["/rover/odom"][0][1]["twist"]["twist"]
    assert [*xyz(twist["linear"]), *xyz(twist["angular"])] == pytest.approx([1, 0.25, 0.125, 0, 0, 0.5])


def test_only_the_static_frames_and_the_map_are_latched(recording):
    metadata = YAML(typ="safe").load(Path(exported(recording), "metadata.yaml"))["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["storage_identifier"]) == (5, "mcap")
    assert metadata["duration"]["nanoseconds"] == to_ns(recording.trajectory("rover").t[-1])
    for path in (Path("bag"), Path("bag/hil_0.mcap")):
        with AnyReader([path]) as reader:
            offered = {each.topic: each.ext.offered_qos_profiles[0] for each in reader.connections}
        assert {each.reliability.name for each in offered.values()} == {"RELIABLE"}
        latched = {topic for topic, each in offered.items() if each.durability.name == "TRANSIENT_LOCAL"}
        assert latched == {"/tf_static", "/map"}


def test_odd_scans(recording, tmp_path):
    scan = {"angle_min": 0, "angle_increment": 1, "range_max": 5, "ranges": [1, 2]}
    items = [
        said(1, "rover", "scan", scan),
        said(2, "rover", "scan", scan | {"origin": [0.5, 0]}),
        said(3, "rover", "scan", scan | {"ranges": "far"}),
        said(4, "rover", "scan", scan | {"source": "measured"}),
        said(5, "rover", "gossip", scan),
    ]
    done = command("export", record(tmp_path / "r.mcap", recording.header, items).path, "--rosbag", "bag", "--json")
    topics = by_rosbags("bag")
    assert [each["header"]["frame_id"] for _, each in topics["/rover/scan"]] == ["rover/scan", "rover/scan/2"]
    assert set(topics) == {"/map", "/tf_static", "/rover/scan", "/rover/scan/measured"}
    last = [each["child_frame_id"] for each in topics["/tf_static"][-1][1]["transforms"]]
    assert last == ["gate/base_link", "rover/scan", "rover/scan/2"]
    [note] = json.loads(done.stdout)["notes"]
    assert re.search(r"/rover/scan .* left out \(1 in all\)", note)


def test_a_real_lidars_scans(write):
    scenario = write("s.yaml", room({"id": "rover", "kind": "robot", "at": [2, 3], "heading": 0.5}, duration="3s"))
    bench = write("b.yaml", {"devices": {"rover": [{"driver": "rplidar", "port": "/dev/lidar"}]}})
    done = command("run", scenario, "--bench", bench, "--fake", "--clock", "lockstep", "--record", "r.mcap")
    assert done.returncode == 0, done.stdout + done.stderr
    recording = hil.Recording("r.mcap")
    scans = [scan for _, scan in by_rosbags(exported(recording))["/rover/scan"]]
    readings = [message.body for message in recording.messages("scan")]
    assert list(map(stamp_of, scans)) == pytest.approx([reading["stamp"] for reading in readings])
    ranges = np.array(readings[-1]["ranges"])
    np.testing.assert_allclose(scans[-1]["ranges"], np.where(ranges < readings[-1]["range_max"], ranges, np.inf), 1e-6)
    assert np.isfinite(scans[-1]["ranges"]).any()


def test_each_floor_has_a_map(write):
    scenario = room({"id": "rover", "kind": "robot", "at": [1, 1], "floor": "ground"}, duration="100ms")
    del scenario["world"]["walls"]
    scenario["world"]["floors"] = {"ground": {"z": 0}, "1st": {"z": 3, "walls": [[[2, 2], [8, 2]]]}}
    topics = by_rosbags(exported(hil.Recording(hil.Run(write("s.yaml", scenario), record="r.mcap").wait().recording)))
    ground, first = (topics[name][0][1]["data"].count(100) for name in ("/map", "/map_id_1st"))
    assert first - ground == 121


def test_topic_names_are_valid_and_unique():
    ids = ["a-b", "a_b", "a b", "a_b_2", "7", "ann@1", "Zoë", "机器人", "ロボ", "_x", "x__y", "rover"]
    parts = topic_parts(ids)
    expected = ["a_b_3", "a_b", "a_b_4", "a_b_2", "id_7", "ann_1", "Zoe", "id", "id_2", "x", "x_y", "rover"]
    assert [parts[each] for each in ids] == expected


def test_an_exported_bag_plays_back(recording, write):
    exported(recording)
    played = Simulated(write("s.yaml", room({"id": "p", "kind": "playback", "file": "bag"}, duration=14)))
    assert played.scenario.names == tuple(f"p-{name}" for name in recording.trajectories())
    for name, path in recording.trajectories().items():
        again = played.path(f"p-{name}")
        again = again[again[:, 0] <= path.t[-1]]
        assert again[[0, -1], 0] == pytest.approx(path.t[[0, -1]], abs=0.1)
        expected = [np.interp(again[:, 0], path.t, each) for each in path.position.T]
        np.testing.assert_allclose(again[:, 1:4].T, expected, atol=1e-3)


def test_json(recording):
    done = command("export", recording.path, "--rosbag", "bag", "--events", "e.csv", "--json")
    rows = len(Path("e.csv").read_text().splitlines()) - 1
    count = sum(map(len, by_rosbags("bag").values()))
    outputs = {"events": {"path": "e.csv", "events": rows}, "rosbag": {"path": "bag", "messages": count}}
    assert json.loads(done.stdout) == {"outputs": outputs, "notes": [], "damage": None}


def test_an_export_replaces_an_earlier_one_and_fills_an_empty_folder(recording, equipped):
    Path("bag").mkdir()
    exported(recording)
    assert "/rover/odom" not in by_rosbags(exported(equipped))
    assert sorted(files_in("bag")) == ["bag/hil_0.mcap", "bag/metadata.yaml"]


@pytest.mark.parametrize("kind", ["bag", "storage", "metadata", "notes", "file"])
def test_a_users_files_are_never_overwritten(recording, kind):
    write_bag("hil_0", [odometry(1, 0, 0)], "mcap")
    if kind == "bag":
        Path("hil_0").rename("bag")
    elif kind == "file":
        Path("bag").write_text("mine")
    else:
        Path("hil_0/notes").write_text("mine")
        name = {"storage": "hil_0.mcap", "metadata": "metadata.yaml", "notes": "notes"}[kind]
        Path("hil_0", name).replace(Path(exported(recording), name))
    before = files_in(".")
    done = command("export", recording.path, "--csv", "poses.csv", "--rosbag", "bag")
    assert (done.returncode, "--rosbag" in done.stderr, files_in(".")) == (2, True, before)


def test_a_failure_leaves_everything_as_it_was(recording, equipped, monkeypatch):
    before = files_in(exported(equipped))

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(rosbag, "_write_poses", full)
    for folder in ("bag", "new"):
        done = command("export", recording.path, "--rosbag", folder)
        assert (done.returncode, "No space left" in done.stderr) == (2, True)
    assert (files_in("bag"), Path("new").exists()) == (before, False)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--rosbag", "out", "--images", "out"], "a folder of its own"),
        (["--rosbag", "out", "--csv", "out/poses.csv"], "give --rosbag a folder of its own"),
        (["--rosbag", "no/out"], "cannot write no/out"),
    ],
)
def test_bad_places(recording, arguments, complaint):
    done = command("export", recording.path, *arguments)
    assert (done.returncode, complaint in done.stderr, files_in(".")) == (2, True, {})


def test_without_the_extra(recording, monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags", None)
    assert importlib.util.find_spec("rosbags") is None
    done = command("export", recording.path, "--rosbag", "bag")
    assert (done.returncode, "pip install '.[ros2]'" in done.stderr, Path("bag").exists()) == (2, True, False)
    assert command("export", recording.path, "--csv", "poses.csv").returncode == 0


def test_memory_does_not_grow_with_the_length(recording, tmp_path):
    exported(recording)
    peaks = []
    for steps in (1500, 4500):  # Both fill some chunks of the bag.
        items = (frame_at(step / 10, Source.SIMULATED, step / 1000) for step in range(steps))
        source = record(tmp_path / f"{steps}.mcap", recording.header, items)
        tracemalloc.start()
        exported(source)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
