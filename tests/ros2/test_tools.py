"""`hil probe ros2` and `hil doctor`, beside real nodes."""

import json

import pytest

from tests.support import write_yaml

pytestmark = pytest.mark.realtime


def probe(lab, *options):
    return lab.hil("probe", "ros2", "--set", f"domain={lab.domain}", "--set", "localhost=true", *options)


def test_the_probe_lists_topics_types_and_rates_and_sends_nothing(lab):
    base = lab.node("base.py", namespace="/rover", lidar=True).when_ready()
    shown = probe(lab, "--set", "namespace=rover", "--duration", "3s", "--json")
    lines = [json.loads(line) for line in shown.stdout.splitlines()]
    topics = {each["topic"]: (each["message_type"], each["rate"]) for each in lines if each["type"] == "Topic"}
    assert topics["/rover/odom"] == ("nav_msgs/msg/Odometry", pytest.approx(50, rel=0.3))
    assert topics["/rover/scan"] == ("sensor_msgs/msg/LaserScan", pytest.approx(10, rel=0.3))
    assert topics["/rover/cmd_vel"] == ("geometry_msgs/msg/Twist", None)
    assert {each["type"] for each in lines} == {"Pose", "Scan", "Topic"}
    assert ("hint" in shown.stderr, base.lines("v")) == (False, [])


def test_the_probe_and_the_doctor_name_each_mismatch_and_a_wrong_namespace(lab, tmp_path):
    lab.node("base.py", namespace="/rover", lidar=True).when_ready()
    lab.node("mismatched.py", namespace="/rover").when_ready()
    mismatches = [
        "/rover/odom is published as nav_msgs/msg/Odometry, and listened for as geometry_msgs/msg/PoseStamped",
        "the QoS of /rover/scan do not match: its publisher is best-effort, and its subscriber asks for reliable",
        "the QoS of /latched do not match: its publisher is volatile, and its subscriber asks for transient-local",
        "the QoS of /rover/mocap do not match: its publisher has no deadline or liveliness lease",
    ]
    hint = "nothing publishes /odom (only /rover/odom). Set `namespace` or `odom_topic`."
    shown = probe(lab, "--set", "command_topic=latched", "--duration", "2s").stdout
    assert [each for each in (*mismatches, f"hint: {hint}") if each not in shown] == [], shown
    assert shown.count("mismatch:") == 4

    def doctor(**keys):
        return lab.hil("doctor", "--bench", write_yaml(tmp_path / "b.yaml", {"devices": {"rover": lab.device(**keys)}}))

    wrong, right = doctor(), doctor(namespace="/rover")
    assert (wrong.returncode, f"problem rover: {hint}" in wrong.stdout) == (2, True), wrong.stdout
    assert (right.returncode, f"warning rover: {mismatches[0]}" in right.stdout) == (0, True), right.stdout


def test_without_a_bench_the_doctor_examines_the_domain_of_the_environment(jazzy):
    jazzy.node("base.py").when_ready()
    shown = jazzy.hil("doctor", ROS_DOMAIN_ID=str(jazzy.domain), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST").stdout
    assert f"ok      ros2: the ROS domain {jazzy.domain} of this machine has 5 topics" in shown
