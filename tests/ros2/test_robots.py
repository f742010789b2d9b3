"""A real body: nodes of a real ROS 2, driven by our mind or by their own stack."""

import math
import time

import pytest

import hil
from hil.hardware.raw_records import recorded_packet
from hil.ros import cdr
from hil.wire.topics import Log
from tests.ros2.lab import NAVIGATOR, result_of
from tests.support import host_process, room, wait_for

pytestmark = pytest.mark.realtime

ROVER = {"id": "rover", "kind": "robot", "at": [1, 3], "goal": [2.5, 3]}
FAR = ROVER | {"goal": [9, 3]}
LIDAR = {"type": "lidar", "beams": 120, "range": 4, "period": "100ms"}


def reaching(agent, *others, duration="20s", checks=()):
    reaches = {"reaches": {"agent": "rover", "point": agent["goal"]}}
    return room(agent, *others, duration=duration, size=(10, 6), checks=[reaches, *checks], end_early=True)


def bench(lab, **keys):
    return {"devices": {"rover": lab.device(namespace="/rover", **keys)}}


def wait_until_it_drives(base):
    wait_for(lambda: any(line["v"] > 0.2 for line in base.lines("v")), timeout=60)


def seconds_until_stopped(base, since):
    return wait_for(lambda: [line for line in base.lines("v") if line["at"] > since and not line["v"]])[0]["at"] - since


def kinds_of_problems(result):
    return [problem["kind"] for problem in result["problem_details"]]


@pytest.mark.parametrize("stamped", [False, pytest.param(True, id="stamped")])
def test_our_mind_drives_their_body(lab, stamped):
    base = lab.node("base.py", namespace="/rover", stamped=stamped, spoils=True)
    result = lab.run(reaching(ROVER), bench(lab, limits={"speed": 0.4}), "--arm")
    assert result["verdict"] == "pass", result
    commands = base.lines("v")
    last = commands[-1]
    assert (last["v"], last["w"], max(each["v"] for each in commands)) == (0, 0, pytest.approx(0.4))
    assert (last["x"], last["y"]) == pytest.approx((20 + 1.5 * math.cos(1), -7 + 1.5 * math.sin(1)), abs=0.15)

    recording = hil.Recording(result["recording"])
    heard = [recorded_packet(each.item.body) for each in recording.packets(Log.RAW) if each.item.body["what"] == "in"]
    odometry = next(each for each in heard if each.topic.startswith(f"/rover/odom {cdr.ODOMETRY}") and each.data[100:])
    assert cdr.decode(cdr.ODOMETRY, odometry.data).child_frame_id == "base_footprint"
    statuses = [status for each in recording.packets(Log.TIMING) for status in each.item.body.get("devices", ())]
    assert statuses[-1]["errors"] > 10
    again = hil.rerun(recording.path)
    assert (again.difference, again.departure, again.digest) == (None, None, result["digest"])


def test_without_arm_it_is_sent_only_a_stop(jazzy):
    base = jazzy.node("base.py", namespace="/rover")
    result = jazzy.run(reaching(ROVER, duration="1s"), bench(jazzy))
    assert (kinds_of_problems(result), {(each["v"], each["w"]) for each in base.lines("v")}) == (["disarmed"], {(0, 0)})


def test_a_topic_of_poses_locates_it_and_its_lidar_keeps_it_from_a_real_post(lab):
    base = lab.node("base.py", namespace="/rover", start=[1.0, 3.0, 0.0], lidar=True, post=[2.2, 3.0, 0.15])
    rover = ROVER | {"at": [7, 1], "goal": [3.4, 3], "sensors": [LIDAR], "plans_from": ["scan"]}
    result = lab.run(reaching(rover), bench(lab, pose_topic="mocap"), "--arm")
    assert (result["verdict"], result["checks"][0]["odometry"]) == ("pass", False), result
    assert min(math.dist((each["x"], each["y"]), (2.2, 3)) for each in base.lines("v")) > 0.15 + 0.25


def test_tf_gives_the_pose_and_the_mount_of_the_lidar(jazzy):
    jazzy.tf_peer("robot")
    devices = {"devices": {"rover": jazzy.device(commanded=False, pose_frame="map")}}
    recording = hil.Recording(jazzy.run(room(ROVER, duration="1s"), devices)["recording"])
    path = recording.trajectory("rover")
    assert [*path.position[-1, :2], path.heading[-1]] == pytest.approx([3, 2, math.pi / 2])
    scan = [*recording.messages("scan")][-1].body
    hits = [(angle, reach) for angle, reach in zip(scan["angles"], scan["ranges"], strict=True) if reach < 100]
    assert hits == [pytest.approx((math.atan2(-2, 0.2), math.hypot(2, 0.2)), abs=1e-3)]


@pytest.mark.parametrize("mishap", ["kill", "freeze"])
def test_a_peer_that_is_lost_is_disarmed_and_the_run_is_invalid(lab, mishap):
    base = lab.node("base.py", namespace="/rover")
    run = lab.start_run(reaching(FAR, duration="5s"), bench(lab), "--arm")
    wait_until_it_drives(base)
    base.process.kill() if mishap == "kill" else base.freeze()
    next(line for line in run.stderr if "is stopped and disarmed because it has sent no reading for 1 s" in line)
    if mishap == "freeze":
        thawed_at = time.monotonic()
        base.thaw()
        assert seconds_until_stopped(base, thawed_at) < 0.5
    result = result_of(run)
    assert (result["verdict"], "device_stopped" in kinds_of_problems(result)) == ("invalid", True)
    if mishap == "freeze":
        assert not [each for each in base.lines("v") if each["v"] and each["at"] > thawed_at + 0.5]


@pytest.mark.parametrize("has_stack", [False, pytest.param(True, id="goals")])
def test_the_guard_stops_it_if_the_host_is_killed(lab, has_stack):
    base = lab.node("base.py", namespace="/rover", lidar=True, stamped=not has_stack)
    if has_stack:
        lab.node(NAVIGATOR, namespace="/rover")
    run = lab.start_run(reaching(FAR), bench(lab, **{"goal_topic": "goal_pose"} if has_stack else {}), "--arm")
    wait_until_it_drives(base)
    host = host_process("devices", run.pid)
    killed_at = time.monotonic()
    host.kill()
    assert seconds_until_stopped(base, killed_at) < 1.0  # The base's own timeout is 2 s, and the stack has none.
    assert result_of(run)["verdict"] == "invalid"


def test_their_stack_drives_their_body_round_a_virtual_person_and_a_real_post(lab):
    start = [20.0, -7.0, math.pi / 2]  # So the world's +x is the odometry's +y.
    post = [20.9, -3.2, 0.1]
    base = lab.node("base.py", namespace="/rover", start=start, lidar=True, post=post)
    lab.node(NAVIGATOR, namespace="/rover", remap=["scan:=merged"])
    listener = lab.node("listener.py").when_ready()
    reader = {"id": "reader", "kind": "pedestrian", "at": [2.8, 3.1]}
    rover = ROVER | {"goal": [5.5, 2], "sensors": [LIDAR]}
    scenario = reaching(rover, reader, duration="40s", checks=[{"clearance": {"agent": "rover", "at_least": 0.05}}])
    result = lab.run(scenario, bench(lab, goal_topic="goal_pose", forward={"scan": "merged"}), "--arm")
    assert result["verdict"] == "pass", result
    assert min(math.dist((each["x"], each["y"]), post[:2]) for each in base.lines("v")) > 0.1 + 0.25

    [goal] = listener.heard("/rover/goal_pose")
    assert (goal["header"]["frame_id"], [*goal["pose"]["position"].values()]) == ("odom", pytest.approx([21, -2.5, 0]))
    _, marker = listener.heard("/rover/people")[0]["markers"]
    assert (marker["ns"], marker["header"]["frame_id"]) == ("reader", "base_footprint")
    assert marker["pose"]["position"]["x"] == pytest.approx(1.8, abs=0.3)
    own, merged = (listener.heard(topic)[-1]["header"]["stamp"]["sec"] for topic in ("/rover/scan", "/rover/merged"))
    assert 0 <= own - merged < 10  # on the robot's clock, which is an hour ahead
    again = hil.rerun(result["recording"])
    assert (again.difference, again.departure) == (None, None)
