"""The driver's logic, on messages that are handed to it, and against its fake in simulated time."""

import importlib.util
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hil
from hil.config.bench import load_bench
from hil.config.scenario import load_scenario
from hil.core.geometry.terrain import Terrain
from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.drivers.ros2.settings import Ros2Settings
from hil.hardware.links import Opened
from hil.hardware.raw_records import recorded_packet
from hil.hardware.readings import Drive, Goal, Pose, Restarted
from hil.ros import cdr, messages
from hil.ros.graph import GRAPH, Graph, Label, Port
from hil.ros.occupancy import occupancy_grid
from hil.ros.transforms import pose_of
from hil.wire.topics import Log
from tests.support import room

ROVER = {"id": "rover", "kind": "robot", "at": [1, 3], "goal": [3, 4]}
LIDAR = {"type": "lidar", "period": "100ms"}
BASE = [("/odom", cdr.ODOMETRY, True), ("/cmd_vel", cdr.TWIST, False)]
WITH_LIDAR = [*BASE, ("/scan", cdr.LASER_SCAN, True)]
WITH_TF = [*WITH_LIDAR, ("/tf_static", cdr.TF, True), ("/tf", cdr.TF, True)]


class Wired:
    """A device, and what it has written."""

    def __init__(self, ports=BASE, **keys):
        self.sent, self.now = [], 0.0
        self.device = Device(Ros2Settings(driver="ros2", **keys), self.sent.append)
        self.device.handle(Opened(), self.now)
        self.find(ports)

    @property
    def hazard(self):
        return self.device.hazard(self.now)

    def find(self, ports, is_answering=True):
        peers = tuple(Port(*each, is_reliable=True, is_latched="static" in each[0]) for each in ports)
        graph = Graph(peers, is_answering)
        self.device.handle(Packet(graph.encode(), GRAPH, retained=True), self.now)

    def hear(self, topic, kind, fields, sender="0", after=0.02):
        self.now += after
        packet = Packet(cdr.encode(kind, fields), str(Label(topic, kind, sender)))
        return [reading for reading, _ in self.device.handle(packet, self.now)]

    def odometry(self, x=0.0, **options):
        fields = messages.odometry(500 + self.now, "odom", "base_link", messages.pose(x, 0, 0), {})
        return self.hear("/odom", cdr.ODOMETRY, fields, **options)

    def scan(self, ranges=(2.0,), frame="base_link", **changes):
        fields = {"header": {"frame_id": frame}, "angle_increment": 0.5, "range_min": 0.1, "range_max": 8}
        return self.hear("/scan", cdr.LASER_SCAN, fields | {"ranges": ranges} | changes)

    def transform(self, parent, child, pose=(0, 0, 0), topic="/tf", **options):
        fields = {"transforms": [messages.transform(500 + self.now, parent, child, messages.pose(*pose))]}
        return self.hear(topic, cdr.TF, fields, **options)


@pytest.fixture
def faked(write):
    def run(device, *agents, **keys):
        scenario = write("s.yaml", room(*agents or [ROVER], **keys))
        bench = write("b.yaml", {"devices": {"rover": {"driver": "ros2", **device}}})
        return hil.Run(scenario, bench=bench, fake=True, clock="lockstep")

    return run


def written(result, topic):
    raws = (each.item.body for each in hil.Recording(result.recording).packets(Log.RAW))
    labelled = ((Label.parse(raw["topic"]), recorded_packet(raw)) for raw in raws if raw["what"] == "out")
    return [cdr.decode(label.type, packet.data) for label, packet in labelled if label.topic == topic]


@pytest.mark.parametrize("kinds", [[cdr.TWIST], [cdr.TWIST_STAMPED], [cdr.TWIST, cdr.TWIST_STAMPED]])
def test_commands_have_each_type_that_is_listened_for(kinds):
    robot = Wired([BASE[0], *(("/cmd_vel", kind, False) for kind in kinds)])
    robot.odometry()
    robot.device.driver.command(Drive(0.25, -0.5), robot.now)
    output = robot.device.driver.take_output()
    assert [packet.topic for packet in output] == [f"/cmd_vel {kind}" for kind in kinds]
    for kind, packet in zip(kinds, output, strict=True):
        message = cdr.decode(kind, packet.data)
        twist = getattr(message, "twist", message)
        assert (twist.linear.x, twist.angular.z) == (0.25, -0.5)
        assert kind == cdr.TWIST or message.header.stamp.sec == 500


def test_the_stop_that_opens_a_link_waits_until_the_robot_is_found():
    robot = Wired([])
    robot.device.act(0.0)
    assert robot.sent == []
    robot.find(BASE)
    assert robot.sent == [Packet(cdr.encode(cdr.TWIST, {}), f"/cmd_vel {cdr.TWIST}")]


@pytest.mark.parametrize(
    ("ports", "keys", "message"),
    [
        ([], {}, "nothing publishes /odom. Set `namespace` or `odom_topic`"),
        (BASE, {"namespace": "rover/"}, "nothing publishes /rover/odom (only /odom). Set `namespace`"),
        (BASE[:1], {}, "nothing listens to /cmd_vel. Set `command_topic`"),
        ([BASE[0], ("/cmd_vel", cdr.STRING, False)], {}, "/cmd_vel has the type std_msgs/msg/String, and must have"),
        (BASE, {"scan_topic": "front"}, "nothing publishes /front. Set `scan_topic`, or `scan_topic: false`"),
        (BASE, {"forward": {"scan": "merged"}}, "nothing publishes /scan"),
        (WITH_LIDAR, {"forward": {"scan": "scan"}}, "the robot publishes /scan itself"),
        ([*BASE, ("/goal", cdr.POSE_STAMPED, False)], {"goal_topic": "goal"}, "nothing serves /navigate_to_pose/"),
        (BASE, {"role": "controller"}, "another node publishes /odom. If that is a real robot, it obeys the stack"),
    ],
)
def test_a_missing_or_wrong_topic_is_named(ports, keys, message):
    assert message in Wired(ports, **keys).hazard


def test_a_topic_that_has_worked_is_not_blamed_on_the_bench():
    stack = Wired([("/cmd_vel", cdr.TWIST, True)], role="controller")
    stack.find([])
    assert stack.hazard == "its node on /cmd_vel has left"


@pytest.mark.parametrize("lockstep", [False, True])
def test_a_silence_on_the_wall_clock_is_no_hazard_for_a_stack_in_lockstep(lockstep):
    ports = [("/cmd_vel", cdr.TWIST, True)]
    stack = Wired(ports, role="controller", lockstep=lockstep)
    stack.find(ports, is_answering=False)
    assert (stack.hazard is None) == lockstep


def test_a_robot_that_is_only_tracked_needs_no_listener_and_is_sent_nothing():
    robot = Wired(BASE[:1], commanded=False)
    robot.odometry()
    robot.device.act(robot.now)
    robot.device.shut_down(robot.now)
    assert (robot.hazard, robot.sent) == (None, [])


def test_a_new_publisher_is_a_restart_and_two_are_refused():
    robot = Wired()
    robot.odometry(5.0)
    assert [type(each) for each in robot.odometry(0.0, sender="1")] == [Restarted, Pose]
    assert robot.hazard is None
    assert robot.odometry(5.0, sender="0") == []
    assert "several nodes publish /odom" in robot.hazard


def test_scans_do_not_hide_that_the_poses_have_stopped_nor_poses_the_scans():
    robot = Wired(WITH_LIDAR)
    robot.odometry()
    for _ in range(60):
        robot.scan()
    assert robot.hazard == "it has sent no reading for 1 s"
    for _ in range(60):
        robot.odometry()
    assert robot.hazard == "no scan has come on /scan for 1 s"
    robot.scan()
    assert robot.hazard is None


def test_a_scan_keeps_only_its_returns():
    robot = Wired(WITH_LIDAR)
    robot.odometry()
    [scan] = robot.scan([math.nan, 0.0, 0.05, 3.0, 8.0, math.inf, -math.inf], angle_min=1.0, angle_increment=-0.25)
    assert (scan.angles, scan.ranges) == (pytest.approx((0.25, -0.5)), pytest.approx((3.0, 0.1)))


def test_a_return_that_is_too_near_is_taken_to_touch_the_body(write):
    scenario = load_scenario(write("s.yaml", room(ROVER)))
    robot = Wired(WITH_LIDAR)
    robot.device.driver.attach(scenario.entries[0], scenario.world)
    robot.odometry()
    assert robot.scan([-math.inf, 0.6], range_min=0.55)[0].ranges == pytest.approx((0.26, 0.6))
    assert robot.scan([-math.inf], range_min=0.1)[0].ranges == pytest.approx((0.1,))  # a part of the body itself


@pytest.mark.parametrize("scan", [{"ranges": [math.nan] * 3}, {"header": messages.header(7.0, "base_link")}], ids=str)
def test_failed_or_repeated_scans_do_not_count(scan):
    robot = Wired(WITH_LIDAR)
    robot.odometry()
    assert robot.scan(header=messages.header(7.0, "base_link"))
    for _ in range(30):
        robot.odometry()
        robot.scan(**scan)
    assert robot.hazard == "no scan has come on /scan for 1 s"


def test_a_lidar_that_is_there_must_scan():
    robot = Wired(WITH_LIDAR)
    robot.odometry()
    assert robot.hazard.startswith("no scan has come on /scan. Set `scan_topic`, or `scan_topic: false`")
    robot.scan()
    assert robot.hazard is None

    found_later = Wired()
    found_later.odometry()
    found_later.find(WITH_LIDAR)
    found_later.odometry(after=0.9)
    assert found_later.hazard is None
    found_later.odometry(after=0.2)
    assert found_later.hazard == "no scan has come on /scan for 1 s"


def test_goals_are_cancelled_until_none_can_be_pending_and_whenever_the_robot_moves():
    cancel = ("/navigate_to_pose/_action/cancel_goal", cdr.CANCEL_GOAL, False)
    robot = Wired([BASE[0], ("/goal", cdr.POSE_STAMPED, False), cancel], goal_topic="goal")
    driver = robot.device.driver

    def cancels(seconds, x=0.0):
        robot.sent.clear()
        for _ in range(round(seconds / 0.02)):
            robot.odometry(x)
            driver.tick(robot.now)
        return sum("cancel" in packet.topic for packet in [*robot.sent, *driver.take_output()])

    driver.command(Goal((1.0, 0.0)), robot.now)
    assert cancels(0.1) == 0
    driver.stop(robot.now)
    assert (cancels(1.0), driver.may_set_off(robot.now)) == (5, False)
    assert [cancels(1.0), cancels(1.0, x=0.06), cancels(1.0, x=0.06)] == [0, 1, 0]


def test_the_mount_of_a_lidar_is_guessed_only_where_there_is_no_tf_at_all():
    robot = Wired(WITH_TF)
    robot.odometry()
    assert robot.scan(frame="laser") == []
    assert "/tf_static has no transform from base_link to laser (its frames: none). Set `tf_topic`" in robot.hazard
    robot.transform("base_link", "plate", (0.5, 0, 0), "/tf_static")
    robot.transform("plate", "/laser", (0, 0, math.pi), "/tf_static")
    [scan] = robot.scan(frame="laser")
    assert (robot.hazard, abs(scan.angles[0]), scan.ranges[0]) == (None, pytest.approx(math.pi), pytest.approx(1.5))

    for ports, keys, reach, alerts in ((WITH_TF, {"scan_mount": (0.5, 0, 0)}, 2.5, 0), (WITH_LIDAR, {}, 2.0, 1)):
        robot = Wired(ports, **keys)
        robot.odometry()
        assert (robot.scan(frame="laser")[0].ranges, len(robot.device.driver.alerts)) == ((reach,), alerts)


def test_a_pose_from_tf_needs_every_transform_to_be_there_and_fresh():
    robot = Wired(WITH_TF, pose_frame="map", scan_topic=False)
    assert robot.transform("odom", "base_link", (1, 0, 0)) == []
    assert "/tf has no transform from map to base_link (its frames: base_link, odom)" in robot.hazard
    assert robot.transform("map", "odom", (3, 1, math.pi / 2)) == []
    [pose] = robot.transform("odom", "base_link", (1, 0, 0))
    assert (robot.hazard, pose.x, pose.y, pose.frame) == (None, pytest.approx(3), pytest.approx(2), "world")
    assert robot.transform("base_link", "wheel") == []
    assert robot.transform("odom", "base_link", (1, 0, 0), after=1.1) == []
    assert robot.hazard == "its transform from map has not been renewed for 1 s"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(range(5)), st.integers(0, 800), st.binary(max_size=12), st.booleans())
def test_a_malformed_message_is_counted_or_harmless_and_hides_no_good_one(which, at, damage, is_cut):
    robot, stack = Wired(WITH_TF), Wired([("/cmd_vel", cdr.TWIST, True)], role="controller")
    pose = messages.pose(0, 0, 0)
    scan = {"angle_min": 0.0, "angle_increment": 0.1, "range_max": 8.0, "ranges": [1.0] * 10}
    wired, topic, kind, fields = [
        (robot, "/odom", cdr.ODOMETRY, messages.odometry(1, "odom", "base_link", pose, {})),
        (robot, "/scan", cdr.LASER_SCAN, messages.laser_scan(1, "base_link", scan)),
        (robot, "/tf_static", cdr.TF, {"transforms": [messages.transform(1, "a", "b", pose)]}),
        (robot, "/odom", cdr.TWIST, {}),
        (stack, "/cmd_vel", cdr.TWIST, messages.twist(0.1, 0.2)),
    ][which]
    robot.odometry()
    data = cdr.encode(kind, fields)
    at %= len(data)
    data = data[:at] if is_cut else data[:at] + damage + data[at + len(damage) :]
    wired.device.handle(Packet(data, str(Label(topic, kind, "0"))), wired.now)
    assert wired.device.driver.errors == 1 or not is_cut
    assert robot.odometry()
    assert stack.hear("/cmd_vel", cdr.TWIST, messages.twist(0.1, 0.2)) == [Drive(0.1, 0.2, 0.5)]


@pytest.mark.parametrize(
    "pose", [{"position": {"x": math.nan}}, {"position": {"y": 1e300}}, {"orientation": {"w": 0.0}}], ids=str
)
def test_an_impossible_pose_is_counted_and_dropped(pose):
    robot = Wired()
    assert (robot.hear("/odom", cdr.ODOMETRY, {"pose": {"pose": pose}}), robot.device.driver.errors) == ([], 1)
    assert robot.device.driver.alerts[0].endswith("on /odom. Such messages are counted and dropped")


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"pose_topic": "mocap", "frame": [1, -2, 0.7], "mount": [0.1, 0, 0]},
        {"pose_frame": "map", "goal_topic": "goal_pose", "frame": [1, -2, 0.7]},
        {"pose_topic": "mocap", "mount": [0.2, 0.1, 3.0]},
        {"goal_topic": "goal_pose", "mount": [0.2, 0.1, 1.5]},
        {"goal_topic": "goal_pose", "forward": {"scan": "merged"}},
    ],
    ids=str,
)
def test_the_fake_reaches_its_goal_in_lockstep_and_is_rerun_and_resumed(faked, keys):
    checks = [{"reaches": {"agent": "rover", "point": [3, 4], "tolerance": 0.15}}]
    result = faked(keys, ROVER | {"heading": 0.5, "sensors": [LIDAR]}, checks=checks).wait()
    assert result.verdict == "pass", (result.problems, result.checks)
    again = hil.rerun(result.recording)
    assert (again.difference, again.departure, again.digest) == (None, None, result.digest)
    assert hil.resume(result.recording, 2.05).wait().digest == result.digest


@pytest.mark.parametrize(("misbehaviour", "cause"), [("frozen_pose", "pose"), ("dead_lidar", "no scan has come")])
def test_a_fake_that_misbehaves_is_stopped(faked, misbehaviour, cause):
    [problem, *_] = faked({"misbehave": {misbehaviour: "1s"}}, duration="4s").wait().problem_details
    assert (problem.kind, cause in problem.text) == ("device_stopped", True), problem


def test_an_unplugged_robot_is_excused_and_comes_back(faked):
    faults = [{"unplug": {"agent": "rover", "at": "4s", "lasts": "2s"}}]
    run = faked({}, ROVER | {"goal": [1.3, 3]}, faults=faults, duration="8s")
    assert (run.wait().problems, run.final_devices[0].problem) == ((), None)


def test_a_goal_passes_the_gate(faked, write):
    scenario = write("s.yaml", room(ROVER, duration="6s"))
    bench = write("b.yaml", {"devices": {"rover": {"driver": "ros2", "goal_topic": "goal_pose"}}})
    with hil.Run(scenario, bench=bench, fake=True, clock="lockstep", paused=True) as run:
        run.advance(2)
        run.disarm("rover")
        run.advance(0.2)
        stood_at = run.scene()["rover"].position.tolist()
        run.advance(1)
        assert run.scene()["rover"].position.tolist() == pytest.approx(stood_at, abs=0.001)
        assert stood_at[0] > 1.3
        run.go_to("rover", (1, 5))
        run.advance(0.1)
        run.arm("rover")
        result = run.wait()
    goals = [pose_of(each)[:2] for each in written(result, "/goal_pose")]
    assert goals == [pytest.approx((2, 1)), pytest.approx((0, 2))]

    fenced = faked({"goal_topic": "goal_pose", "limits": {"geofence": [[0, 0], [2.5, 9]]}}, duration="1s").wait()
    assert "would not be inside its geofence at its goal" in fenced.problems[0]
    assert not written(fenced, "/goal_pose")


def test_a_real_robot_is_never_sent_a_scan_without_its_own(faked):
    person = {"id": "ann", "kind": "pedestrian", "at": [3, 3]}
    device = {"commanded": False, "forward": {"scan": "merged"}, "misbehave": {"dead_lidar": "1s"}}
    scans = written(faked(device, ROVER | {"sensors": [LIDAR]}, person, duration="5s").wait(), "/merged")
    assert (len(scans), scans[-1].ranges[180]) == (pytest.approx(20, abs=2), pytest.approx(1.8, abs=0.1))


def test_a_sensor_that_the_robot_lacks_cannot_be_forwarded(faked):
    with pytest.raises(hil.InputError, match="has no sensor that publishes 'scna'"):
        faked({"forward": {"scna": "merged"}}, ROVER | {"sensors": [LIDAR]})


def test_a_stack_is_sent_its_goal_until_the_body_sets_off(faked):
    result = faked({"role": "controller", "goal_topic": "goal", "frame": [1, 1, math.pi / 2]}, duration="3s").wait()
    assert [pose_of(each)[:2] for each in written(result, "/goal")] == [pytest.approx((3, -2))]
    assert pose_of(written(result, "/odom")[0])[:2] == pytest.approx((2, 0))


def test_the_map_is_free_where_the_world_is(reference_data, write):
    world = {"map": str(reference_data / "maps" / "nav2" / "tb3_sandbox.yaml")}
    agents = [{"id": "o", "kind": "observer", "at": [-2, 0]}]
    world = load_scenario(write("s.yaml", {"duration": 1, "world": world, "agents": agents})).world
    grid = cdr.decode(cdr.OCCUPANCY_GRID, cdr.encode(cdr.OCCUPANCY_GRID, occupancy_grid(0, "map", world, 0.0, 0.5)))
    info = grid.info
    rows, columns = np.divmod(np.arange(len(grid.data)), info.width)
    centres = (np.column_stack([columns, rows]) + 0.5) * 0.05 + [info.origin.position.x, info.origin.position.y]
    is_free = Terrain(world).is_free(centres, 0.0)
    assert (is_free[grid.data == 0].all(), is_free[grid.data == -1].any()) == (True, False)
    assert 0.85 < (grid.data == 0).sum() / is_free.sum() <= 1


@pytest.mark.parametrize(
    ("devices", "message"),
    [
        ({"a": {"namespace": "my-robot"}}, "'my-robot' is not a ROS name"),
        ({"a": {"domain": 233}}, "232"),
        ({"a": {"forward": {"scan": "/cmd_vel"}}}, "`command_topic` and `forward.scan` are both /cmd_vel"),
        ({"a": {"markers_topic": "scan"}}, "`markers_topic` and `scan_topic` are both /scan"),
        ({"a": {"pose_frame": "base_link"}}, "`base_frame` and `pose_frame` are both base_link"),
        ({"a": {"role": "controller", "base_frame": "odom"}}, "`base_frame` and `odom_frame` are both odom"),
        ({"a": {"lockstep": True}}, "`lockstep` goes with `role: controller`"),
        ({"a": {"goal_topic": "goal", "limits": {"speed": 0.2}}}, "chooses its own speed"),
        ({"a": {}, "b": {}}, "another device, of 'a', uses /odom on this ROS domain already"),
        ({"a": [{"role": "controller"}, {"odom_topic": "other"}]}, "uses /cmd_vel on this ROS domain already"),
        ({"a": {}, "b": {"namespace": "b", "forward": {"x": "/cmd_vel"}}}, "Choose another topic|uses /cmd_vel"),
    ],
)
def test_a_bench_that_could_not_work_or_could_bypass_the_gate_is_refused(write, devices, message):
    listed = {name: own if isinstance(own, list) else [own] for name, own in devices.items()}
    bench = {name: [{"driver": "ros2", **keys} for keys in own] for name, own in listed.items()}
    with pytest.raises(hil.InputError, match=message):
        load_bench(write("b.yaml", {"devices": bench}))


def test_the_domain_and_its_range_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "42")
    monkeypatch.delenv("ROS_AUTOMATIC_DISCOVERY_RANGE")
    body, stack = (Ros2Settings(driver="ros2", role=role) for role in ("body", "controller"))
    assert (body.domain, body.localhost, stack.localhost) == (42, False, True)
    monkeypatch.setenv("ROS_DOMAIN_ID", "lab")
    with pytest.raises(hil.InputError, match="ROS_DOMAIN_ID is 'lab'"):
        Ros2Settings(driver="ros2")


def test_the_missing_extra_is_named(write, monkeypatch):
    cdr.typestore.cache_clear()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(hil.InputError, match=r"needs the extra `ros2`.*pip install '.\[ros2\]'"):
        load_bench(write("b.yaml", {"devices": {"rover": {"driver": "ros2"}}}))
