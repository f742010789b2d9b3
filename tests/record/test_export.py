import csv
import json
import math
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory

from hil import Recording, Run
from hil.core.errors import InputError
from hil.ui.outputs import FOXGLOVE, output_file
from tests.record.support import command, record, said
from tests.support import room


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def for_foxglove(recording):
    """By topic, (seconds, message), decoded with nothing but the schemas in the file."""
    assert command("export", recording.path, "--foxglove", "f.mcap").returncode == 0
    topics, names, factory, times = defaultdict(list), {}, DecoderFactory(), []
    with Path("f.mcap").open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages(log_time_order=False):
            decode = factory.decoder_for(channel.message_encoding, schema) or json.loads
            topics[channel.topic].append((message.log_time / 1e9, decode(message.data)))
            names[channel.topic] = schema.name
            times.append(message.log_time)
    assert times == sorted(times)
    return topics, names


def test_a_door_cycle_in_the_table_of_events(recording):
    assert command("export", recording.path, "--events", "e.csv").returncode == 0
    rows = [row for row in table("e.csv") if row["subject"] == "door"]
    assert list(rows[0]) == ["t", "agent", "subject", "status", "id", "latency", "detail"]
    assert [row["status"] for row in rows] == ["asked", "opening", "open", "closing", "closed"]
    assert (rows[0]["latency"], float(rows[2]["latency"])) == ("", pytest.approx(1.5, abs=0.1))


@pytest.mark.parametrize("text", ["=1+1", " @SUM(A1)", "-2,3", '+"a"\nb', "\r=ü"])
def test_text_stays_text_in_a_spreadsheet(recording, tmp_path, text):
    items = [
        said(1, text, "order", {"id": text, "status": text}),
        said(2, text, "log/event", {"level": "info", "text": text}),
    ]
    command("export", record(tmp_path / "r.mcap", recording.header, items).path, "--events", "e.csv")
    order, line = table("e.csv")
    assert {order["agent"], order["id"], order["status"], line["detail"]} == {"'" + text.replace("\r", "\n")}


def test_foxglove(recording):
    topics, names = for_foxglove(recording)
    assert names == {
        **dict.fromkeys(["/walls", "/doors", "/agents/rover", "/agents/walkers"], "foxglove.SceneUpdate"),
        **dict.fromkeys(["/tf", "/tf_static"], "foxglove.FrameTransforms"),
        "/scan/rover/scan": "foxglove.PointCloud",
        "/log": "foxglove.Log",
        "/service/door": "hil.Door",
        "/service/door_request": "hil.Message",
    }
    for name, path in recording.trajectories().items():
        poses = [
            (pose.timestamp.ToNanoseconds() / 1e9, pose.translation.x, 2 * math.atan2(pose.rotation.z, pose.rotation.w))
            for _, message in topics["/tf"]
            for pose in message.transforms
            if pose.child_frame_id == f"agent/{name}"
        ]
        poses = list(dict.fromkeys(poses))  # A pose is repeated until there is a newer one.
        np.testing.assert_allclose(poses, np.column_stack([path.t, path.position[:, 0], path.heading]), atol=1e-12)
    for t, update in topics["/agents/walkers"]:
        assert [entity.id for entity in update.entities] == [name for name in recording.at(t) if name != "rover"]
    assert not topics["/agents/walkers"][-1][1].entities
    assert sum(cube.size.x for cube in topics["/walls"][0][1].entities[0].cubes) == 48
    for t, update in topics["/doors"]:
        covered = sum(cube.size.x for cube in update.entities[0].cubes)
        assert covered == pytest.approx(2 * (1 - recording.at(t).doors["gate"]))
    hits = np.frombuffer(topics["/scan/rover/scan"][0][1].data, "<f4").reshape(-1, 2)
    np.testing.assert_allclose(hits, [[-1, 0], [-1, -1], [4, 0], [-1, 1]], atol=1e-3)


def test_after_a_seek_the_last_message_of_each_topic_places_every_body(write):
    slow = {"id": "slow", "kind": "robot", "at": [1, 1], "goal": [9, 1], "period": 0.2}
    fast = {"id": "fast", "kind": "robot", "at": [1, 3], "goal": [9, 3], "period": 0.05}
    visitor = {"id": "visitor", "kind": "pedestrian", "at": [1, 8], "goal": [9, 8], "enters": 0.5, "stays": 1}
    doors = [{"id": f"door{x}", "kind": "door", "between": [[x, 5], [x, 6]]} for x in (3, 6)]
    scenario = write("s.yaml", room(slow, fast, visitor, *doors, duration=3))
    recording = Recording(Run(scenario, record="s.mcap").wait().recording)
    topics, _ = for_foxglove(recording)
    for t, message in dict(topics["/tf"]).items():
        places = {each.child_frame_id.removeprefix("agent/"): each.translation.x for each in message.transforms}
        scene = recording.at(t)
        assert {name: places.get(name) for name in scene} == {name: scene[name].position[0] for name in scene}
    assert set(places) == {"slow", "fast"}
    assert [each.child_frame_id for each in topics["/tf_static"][-1][1].transforms] == ["agent/door3", "agent/door6"]


def test_a_real_lidars_scan_for_foxglove(recording, tmp_path):
    scans = [said(1, "rover", "scan", {"angles": angles, "ranges": [2]}) for angles in ([math.pi / 2], ["left", 2])]
    topics, _ = for_foxglove(record(tmp_path / "r.mcap", recording.header, scans))
    np.testing.assert_allclose(np.frombuffer(topics["/scan/rover/scan"][0][1].data, "<f4"), [0, 2], atol=1e-6)
    assert topics["/service/scan"][0][1]["body"] == scans[1].body


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "say what to write"),
        (["--csv", "a", "--events", "./a"], "a file of its own"),
        (["--foxglove", "other"], "never overwritten"),
        (["--csv", "nowhere/a"], "cannot write nowhere/a"),
        (["--csv", "."], "Is a directory"),
        (["--events", "/dev/full"], "No space left"),
    ],
)
def test_a_bad_destination(recording, options, message):
    shutil.copy(recording.path, "other")
    done = command("export", recording.path, *options)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert Path("other").read_bytes() == recording.path.read_bytes()


def test_an_export_is_replaced_only_by_a_whole_one(recording, tmp_path):
    assert [command("export", recording.path, "--foxglove", "f.mcap").returncode for _ in range(2)] == [0, 0]
    whole = Path("f.mcap").read_bytes()
    with pytest.raises(InputError), output_file(Path("f.mcap"), FOXGLOVE) as file:  # noqa: PT012
        file.write(b"half")
        raise InputError
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [whole]
