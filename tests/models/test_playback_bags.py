"""The kind `playback` on ROS bags: each is read rightly, or refused with the key or the command that settles it."""

import cmath
import math
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import hil
from hil.config.scenario import load_scenario
from hil.core.errors import InputError
from hil.ros import bag_frames, bag_tracks, bags
from hil.sweeps.standalone import as_text
from tests.bags import (
    odometry,
    pose_stamped,
    pose_with_covariance,
    restamped,
    tf,
    transform_stamped,
    twist,
    write_bag,
)
from tests.models.test_playback_reading import assert_is_the_walk
from tests.record.support import command
from tests.support import ROOT, Simulated, room

RECORDING = ROOT / "tests" / "compatibility" / "0.1.0" / "run.mcap"
TIMES = [step / 10 for step in range(21)]


def walk(message, y=2, **keys):
    """From [1, y] to [3, y] in 2 s."""
    return [message(t, 1 + t, y, **keys) for t in TIMES]


def robot():
    """In `map`, its base does the walk. Its `odom` is turned by a quarter, and its lidar is 0.5 m ahead."""
    return [
        *(tf(t, 1, 2, math.pi / 2, parent="/map", child="odom") for t in TIMES[::5]),
        *(tf(t, 0, -t, -math.pi / 2) for t in TIMES),
        *(odometry(t, 0, -t, -math.pi / 2) for t in TIMES),
        *(tf(t, 0, 0.2, t, parent="base_link", child="wheel") for t in TIMES),
        tf(1.5, 0.5, 0, parent="base_link", child="laser", topic="/tf_static"),
        tf(1.5, 4000, 0, parent="earth", child="map", topic="/tf_static"),
        pose_stamped(0.5, 9, 9, topic="/goal_pose"),
    ]


@pytest.fixture
def scene(write):
    def scene(file, **keys):
        return write("s.yaml", room({"id": "p", "kind": "playback", "file": str(file), **keys}, duration=3))

    return scene


def notes_of(played):
    return " ".join(played.scenario.entries[0].body.settings["file"]["notes"])


def assert_refused(path, complaint):
    with pytest.raises(InputError, match=complaint):
        load_scenario(path)


@pytest.mark.parametrize("storage", ["ros1", "mcap", "sqlite3"])
@pytest.mark.parametrize(
    ("message", "name"),
    [
        (odometry, "odom"),
        (pose_stamped, "pose"),
        (pose_with_covariance, "amcl_pose"),
        (transform_stamped, "vicon"),
        (tf, "base_link"),
    ],
)
def test_each_kind_of_pose_in_each_format(scene, storage, message, name):
    assert_is_the_walk(Simulated(scene(write_bag("walk", walk(message), storage))), f"p-{name}")


@pytest.mark.parametrize(
    ("storage", "compression", "file"),
    [
        ("ros1", "BZ2", "walk.bag"),
        ("ros1", "LZ4", "walk.bag"),
        ("mcap", "STORAGE", "walk/walk.mcap"),
        ("mcap", "MESSAGE", "walk/metadata.yaml"),
        ("sqlite3", "FILE", "walk/"),
        ("sqlite3", None, "walk/walk.db3"),
    ],
)
def test_compressed_bags_and_the_ways_to_name_one(scene, storage, compression, file):
    write_bag("walk", walk(odometry), storage, compression)
    assert_is_the_walk(Simulated(scene(file)))


@pytest.mark.parametrize("change", ["DELETE FROM", "UPDATE"])
def test_a_bag_without_definitions_or_with_broken_ones(scene, change):
    path = write_bag("walk", walk(odometry), "sqlite3")
    rest = " SET encoded_message_definition = '?!'" if change == "UPDATE" else ""
    with closing(sqlite3.connect(path / "walk.db3")) as database, database:
        assert database.execute(f"{change} message_definitions{rest}").rowcount == 1
    assert_is_the_walk(Simulated(scene(path)))


@pytest.mark.parametrize(
    ("keys", "name", "start", "end"),
    [
        ({}, "odom", [1, 2], [3, 2]),
        ({"only": ["base_link"]}, "base_link", [1, 2], [3, 2]),
        ({"only": ["laser"]}, "laser", [1.5, 2], [3.5, 2]),
        ({"only": ["base_link"], "fixed_frame": "odom", "offset": [5, 5]}, "base_link", [5, 5], [5, 3]),
        ({"fixed_frame": "/odom", "offset": [5, 5]}, "odom", [5, 5], [5, 3]),
    ],
)
def test_a_robots_poses_follow_tf(scene, keys, name, start, end):
    played = Simulated(scene(write_bag("robot", robot()), **keys))
    assert played.scenario.names == (f"p-{name}",)
    assert played.path(f"p-{name}")[[0, -1], 1:3] == pytest.approx(np.array([start, end]), abs=1e-3)


def test_in_tf_alone_the_bodies_are_played_and_not_their_parts(scene):
    messages = [each for each in robot() if each.topic != "/odom"] + walk(tf, 4, parent="map", child="people/ann")
    played = Simulated(scene(write_bag("robot", messages)))
    assert played.scenario.names == ("p-base_link", "p-people-ann")
    assert_is_the_walk(played)


def test_poses_before_their_transforms_are_counted(scene):
    messages = [*walk(odometry), tf(0.45, 0, 1, parent="map", child="odom")]
    played = Simulated(scene(write_bag("walk", messages)))
    assert played.path("p-odom")[0, 1:3] == pytest.approx([1.5, 3])
    assert "before the transforms they need were left out (5 in all)" in notes_of(played)


def watched(message, latency, tf_until=6, **keys):
    """A robot drives and turns for 6 s, and sees from its base someone who stands at [4, 3]."""
    times = [step / 10 for step in range(61)]
    messages = [tf(t, 1 + t / 2, 2, t / 2) for t in times if t <= tf_until]
    for t in times:
        seen = complex(3 - t / 2, 1) * cmath.exp(-0.5j * t)
        messages.append(message(t, seen.real, seen.imag, **keys)._replace(received=t + latency))
    return messages


@pytest.mark.parametrize("latency", [0.01, 0.15, 1.85])
@pytest.mark.parametrize(
    ("message", "keys", "source"),
    [(pose_stamped, {"frame": "base_link"}, "/pose"), (tf, {"parent": "base_link", "child": "pose"}, "pose")],
)
def test_a_late_pose_meets_the_transforms_of_its_stamp(scene, latency, message, keys, source):
    played = Simulated(scene(write_bag("b", watched(message, latency, **keys)), only=[source, "base_link"]))
    assert np.abs(played.path("p-pose")[:, 1:3] - [4, 3]).max() < 1e-3
    t, x = played.path("p-base_link")[:, :2].T
    assert x == pytest.approx(1 + t / 2, abs=1e-3)
    assert not re.search("TF has no|to and fro|parents", notes_of(played))


@pytest.mark.parametrize("stamp", [lambda t: None, lambda t: t - 3, lambda t: t + 3])
def test_a_pose_on_another_clock_meets_the_latest_transforms(scene, stamp):
    messages = watched(pose_stamped, 0.01, frame="base_link")
    messages = [restamped(each, stamp(each.received)) if each.topic == "/pose" else each for each in messages]
    played = Simulated(scene(write_bag("b", messages), only=["/pose"]))
    assert np.abs(played.path("p-pose")[:, 1:3] - [4, 3]).max() < 1e-3


def test_a_correction_that_is_dated_ahead_counts_at_once(scene):
    corrections = [tf(t + 1, t, 0, parent="map", child="odom")._replace(received=t - 0.01) for t in TIMES]
    assert_is_the_walk(Simulated(scene(write_bag("b", corrections + [tf(t, 1, 2) for t in TIMES]))))


def test_poses_whose_transform_has_stopped_coming_are_left_out(scene):
    played = Simulated(scene(write_bag("b", watched(pose_stamped, 0.01, 2, frame="base_link")), only=["/pose"]))
    assert "the transform of 'base_link' stops coming, so 21 poses that need it were left out" in notes_of(played)
    assert played.path("p-pose")[-1, 0] < 4


@pytest.mark.parametrize("every", [1, 5])
@pytest.mark.parametrize("message", [odometry, tf])
def test_two_publishers_of_one_pose_are_noted(scene, message, every):
    times = [step / 50 for step in range(101)]
    messages = [message(t, 1 + t, 2) for t in times] + [message(t + 0.01, 1 + t, 2.3) for t in times[::every]]
    assert "as if two nodes published them" in notes_of(Simulated(scene(write_bag("b", messages), max_speed=50)))


@pytest.mark.parametrize("spread", [(0.05, 0.05), (0.1, 0)])
def test_noise_is_not_taken_for_two_publishers(scene, spread):
    noise = np.random.default_rng(0).normal(0, spread, (500, 2)).tolist()
    messages = [pose_stamped(step / 10, 3 + x, 2 + y) for step, (x, y) in enumerate(noise)]
    assert "two nodes" not in notes_of(Simulated(scene(write_bag("b", messages))))


def test_a_frame_with_two_parents(scene):
    played = Simulated(scene(write_bag("b", [tf(t - 0.01, 7, 7) for t in TIMES] + walk(tf, parent="world"))))
    assert_is_the_walk(played)
    assert "'base_link' has several parents (odom, world)" in notes_of(played)


def test_one_topic_with_several_bodies(scene):
    played = Simulated(scene(write_bag("b", walk(transform_stamped, child="ann") + walk(transform_stamped, 4))))
    assert played.scenario.names == ("p-vicon-ann", "p-vicon-hat")
    assert_is_the_walk(played)


TWO = walk(pose_stamped, topic="/ann/pose") + walk(pose_stamped, 4, topic="/bob/pose")
FLEET = [*walk(odometry, topic="/a/odom"), *walk(tf, topic="/a/tf"), *walk(tf, 4, topic="/b/tf")]
LOST = [pose_stamped(t, *([0, 0] if t == 0.5 else [1 + t, 2])) for t in TIMES]


@pytest.mark.parametrize(
    ("messages", "bad", "complaint", "good"),
    [
        (TWO, {}, "several places. Choose with `only`.* /ann/pose, /bob/pose", {"only": ["/*/pose"]}),
        (TWO, {"only": ["/an/pose"]}, "'/an/pose', which is no topic.* /ann/pose", {"only": ["/ann/pose"]}),
        (robot(), {"only": ["base"]}, "'base', which is no frame.*frames odom, base_link", {"only": ["base*"]}),
        (robot(), {"only": ["/tf"]}, "/tf, whose type is tf2_msgs.*or a frame", {}),
        (robot(), {"fixed_frame": "mop"}, "'odom' to 'mop'.*`fixed_frame`.* map", {"fixed_frame": "map"}),
        (robot(), {"only": ["laser"], "fixed_frame": "base_link"}, "'laser'.* never moves in 'base_link'", {}),
        (robot() + walk(tf, 4, parent="map", child="ann"), {}, "several places.*ann", {"only": ["/odom"]}),
        (walk(odometry) + TWO, {"only": ["/*"]}, "is in 'map', /odom is in 'odom'.*`only`", {"only": ["/odom"]}),
        (FLEET, {"only": ["base_link"]}, "'base_link' is on /a/tf, /b/tf.*`only`", {"only": ["/a/odom"]}),
        (walk(odometry), {"time_unit": "ms"}, "`time_unit` is for tables", {}),
        (LOST, {}, "jumps by 2.44 m at 0.40 s.*`skip_zeros: true`", {"skip_zeros": True}),
        ([pose_stamped(t, 1000 + 1000 * t, 2000) for t in TIMES], {}, "1000 m/s.*`unit`", {"unit": "mm"}),
        ([pose_stamped(t, 1 + t, 1.7, z=-2) for t in TIMES], {}, "which axis points up", {"up": "y"}),
    ],
)
def test_what_is_refused_and_what_settles_it(scene, messages, bad, complaint, good):
    path = write_bag("b", messages)
    assert_refused(scene(path, **bad), complaint)
    assert_is_the_walk(Simulated(scene(path, **good)))


def test_a_jump_of_the_localisation(scene):
    links = [tf(t, 0, y, parent="map", child="odom") for t, y in ((-0.01, 0), (0.95, 3))]
    path = write_bag("b", links + walk(tf))
    assert_refused(scene(path), "'base_link' in b jumps by 3 m at 0.90 s.*`fixed_frame`")
    assert_is_the_walk(Simulated(scene(path, fixed_frame="odom")))


def test_a_bag_without_poses(scene):
    assert_refused(scene(write_bag("b", [twist(0, 1, 0)])), r"no poses.*Record TF.*/cmd_vel \(Twist\)")
    assert_refused(scene(write_bag("empty", [])), "no poses.*no messages")


@pytest.mark.parametrize(
    ("stamp", "note"),
    [
        (lambda t: None, "/ann/pose are zero"),
        (lambda t: t + 100 * (t > 1), "/ann/pose are zero, repeat or jump"),
        (lambda t: t - 3600, "/ann/pose are on another clock than /bob/pose"),
    ],
)
def test_stamps_that_are_missing_or_on_another_clock(scene, stamp, note):
    ann = [restamped(each, stamp(each.received)) for each in walk(pose_stamped, topic="/ann/pose")]
    bob = [restamped(pose_stamped(t, 5, 5, topic="/bob/pose"), t + 77) for t in [*TIMES, 2.1]]
    played = Simulated(scene(write_bag("b", ann + bob), only=["/*"]))
    assert_is_the_walk(played)
    assert note in notes_of(played)


def test_stamps_count_and_not_the_recorders_times(scene):
    bursts = [each._replace(received=math.ceil(each.received * 2) / 2 + each.received / 1e3) for each in walk(odometry)]
    played = Simulated(scene(write_bag("b", bursts)))
    assert played.path("p-odom")[:, 1] == pytest.approx(1 + np.array(TIMES))


@pytest.mark.parametrize("storage", ["ros1", "mcap"])
@pytest.mark.parametrize("message", [odometry, tf])
def test_malformed_messages_are_counted_and_dropped(scene, storage, message):
    bad = [message(0.55, math.nan, 2), message(0.65, 9, 9)._replace(fields=b"\0\1\0\0\xff\xff\xff\xff")]
    played = Simulated(scene(write_bag("b", walk(message) + bad, storage)))
    assert_is_the_walk(played)
    assert f"on {bad[0].topic} were left out (2 in all)" in notes_of(played)
    assert_refused(scene(write_bag("bad", bad, storage)), "every message on .* is malformed.*not finite")


@pytest.mark.parametrize(
    ("storage", "file", "remedy"),
    [("ros1", "b.bag", "rosbag reindex"), ("mcap", "b/b.mcap", "mcap recover"), ("sqlite3", "b/b.db3", ".recover")],
)
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9])
def test_a_bag_that_is_cut_short(scene, storage, file, remedy, share):
    path = write_bag("b", walk(odometry), storage)
    os.truncate(file, int(Path(file).stat().st_size * share))
    assert_refused(scene(file), f"cannot be read as a ROS bag.*{remedy}")
    assert_refused(scene(path), f"cannot be read as a ROS bag.*{remedy}")


def test_a_bag_whose_recorder_was_killed(scene):
    content = write_bag("b", walk(odometry), "ros1").read_bytes()
    before, title, after = content.partition(b"index_pos=")
    Path("b.bag.active").write_bytes(before + title + bytes(8) + after[8:])
    assert_refused(scene("b.bag.active"), "not indexed.*rosbag reindex")
    (write_bag("b", walk(odometry), "sqlite3") / "metadata.yaml").unlink()
    assert_refused(scene("b"), "without metadata.yaml.*Name the file itself")
    assert_is_the_walk(Simulated(scene("b/b.db3")))


def test_metadata_that_lists_more_than_there_is(scene):
    metadata = write_bag("b", walk(odometry)) / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("message_count: 21", "message_count: 30"))
    assert_refused(scene("b"), "lists 30 messages on /odom, but 21 were found.*reindex")
    assert_is_the_walk(Simulated(scene("b/b.mcap")))


def test_an_mcap_file_that_has_lost_messages_in_its_middle(scene):
    file = write_bag("b", walk(odometry)) / "b.mcap"
    content = bytearray(file.read_bytes())
    records = [found.start() - 59 for found in re.finditer(b"base_link", content)]  # where each message's begins
    content[records[5] : records[14]] = bytes(records[14] - records[5])  # Nine zeros read as an empty record.
    file.write_bytes(content)
    for name in ("b", file):
        assert_refused(scene(name), "lists 21 messages on /odom, but .* were found.*mcap recover")


@pytest.mark.parametrize(("storage", "file"), [("mcap", "b/b.mcap"), ("sqlite3", "b/b.db3")])
def test_one_file_of_a_bag_whose_messages_are_compressed(scene, storage, file):
    write_bag("b", walk(odometry), storage, "MESSAGE")
    assert_refused(scene(file), "are compressed. Name the bag's folder")
    assert_is_the_walk(Simulated(scene("b")))


def test_files_that_are_no_bags(scene):
    assert_refused(scene(RECORDING), "a recording made by hil.*hil export run.mcap --rosbag")
    command("export", RECORDING, "--foxglove", "f.mcap")
    assert_refused(scene("f.mcap"), "an MCAP file, but no ROS 2 bag")
    assert_refused(scene("lost.bag"), "cannot read .*lost.bag: No such file")
    write_bag("b", walk(odometry), "sqlite3", "FILE")
    assert_refused(scene("b/b.db3.zstd"), "Name the bag's folder")
    Path("walk.csv").write_text("t,x,y\n0,1,2\n1,2,2\n")
    assert_refused(scene("walk.csv", fixed_frame="map"), "`fixed_frame` is for ROS bags")
    done = command("check", write_bag("c", walk(odometry)) / "c.mcap")
    assert (done.returncode, "not a recording made by hil" in done.stderr) == (2, True)


def test_a_bag_over_the_size_limit_is_not_opened(scene):
    os.truncate(write_bag("b", walk(odometry)) / "b.mcap", bags.LARGEST_BAG + 1)  # This takes no space on the disk.
    assert_refused(scene("b"), "10,000,000,001 bytes, and the limit is 10,000,000,000")


@pytest.mark.parametrize(
    ("module", "limit", "message", "complaint"),
    [
        (bags, "MOST_MESSAGES", odometry, "21 messages on /odom, and the limit is 20"),
        (bag_frames, "MOST_POSES", tf, "poses, which is the limit"),
        (bag_tracks, "MOST_POSES", odometry, "poses, which is the limit"),
    ],
)
def test_the_limits_on_counts(scene, monkeypatch, module, limit, message, complaint):
    path = scene(write_bag("b", walk(message)))
    monkeypatch.setattr(module, limit, 21)
    assert load_scenario(path).names
    monkeypatch.setattr(module, limit, 20)
    assert_refused(path, complaint)


def test_without_the_extra(scene, monkeypatch):
    path = scene(write_bag("b", walk(odometry)))
    monkeypatch.setitem(sys.modules, "rosbags", None)
    assert_refused(path, r"s.yaml.*needs the extra `ros2`.*pip install '.\[ros2\]'")


def test_a_table_does_not_import_rosbags(scene):
    Path("walk.csv").write_text("t,x,y\n0,1,2\n1,2,2\n")
    code = "import sys; from hil.config.scenario import load_scenario as load; load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, scene("walk.csv")], text=True).split()
    assert ("hil.models.playback" in modules, "rosbags" in modules) == (True, False)


def test_a_folder_serves_a_sweep_and_a_recording_does_not_need_it(scene):
    path = scene(write_bag("walk", walk(odometry)))
    assert command("sweep", path, "--seeds", 1).returncode == 0
    recording = hil.Run(path, record="r.mcap").wait().recording
    shutil.rmtree("walk")
    assert command("rerun", recording).returncode == 0


def test_a_scenario_from_a_search_finds_the_folder(tmp_path):
    data = room({"id": "p", "kind": "playback", "file": str(write_bag("walk", walk(odometry)))}, seed=1)
    output = tmp_path / "found" / "s.yaml"
    output.parent.mkdir()
    output.write_text(as_text(data, tmp_path, output, []))
    assert_is_the_walk(Simulated(output))
