"""The gate stops a robot short of what is real or solid, and of nothing else."""

import json
import math

import pytest

from hil import InputError, Run
from hil.config.bench import load_bench
from hil.config.scenario import load_scenario
from hil.driver import Packet
from hil.hardware import calls
from hil.hardware.localization.localizer import BodyState
from hil.hardware.readings import Drive, Range, Scan, Switch
from hil.hardware.safety.gate import Refused
from hil.hardware.safety.obstacles import BodyPosition, Obstacles
from hil.hardware.safety.stopping import StoppingCheck
from hil.hardware.settings import Limits
from tests.hardware.robots import JSON_ROBOT, ODOMETRY_ROBOT, SLUGGISH, TAG, Body, JsonRobot, Tag, blind, rover
from tests.support import room

WALL = [[[4, 0], [4, 10]]]
DOORWAY = [[[4, 0], [4, 4]], [[4, 6], [4, 10]]]
DOOR = {"id": "gate", "kind": "door", "between": [[4, 4], [4, 6]]}
PERSON = {"id": "person", "kind": "pedestrian", "at": [4.25, 5], "radius": 0.25}


def failed(result):
    return [check.name for check in result.checks if not check.passed]


@pytest.mark.parametrize("body", [{}, SLUGGISH], ids=["quick", "sluggish"])
@pytest.mark.parametrize(
    ("scenario", "others", "check"),
    [
        ({"size": (4, 10)}, [], "geofence:rover"),
        ({"walls": WALL}, [], "obstacle:rover"),
        ({"walls": DOORWAY}, [DOOR | {"opens": "on_request"}], "obstacle:rover"),
    ],
    ids=["the world's outline", "a wall", "a shut door"],
)
def test_it_stops_short_and_that_fails_the_run(loop_of, scenario, others, check, body):
    loop = loop_of({"rover": JSON_ROBOT}, blind(), *others, **scenario)
    result = loop.run(robot := JsonRobot(Body(1, 5, **body)))
    assert (result.verdict, failed(result)) == ("fail", [check])
    assert 3.4 < robot.body.x < 3.75


@pytest.mark.parametrize(
    ("scenario", "others"),
    [
        ({"walls": DOORWAY}, [DOOR]),
        ({}, [PERSON | {"perceives": []}]),
        ({"walls": [[[0, 5.3], [10, 5.3]]]}, []),
    ],
    ids=["a door that opens", "a simulated person", "a wall beside it"],
)
def test_it_is_not_stopped_by(loop_of, scenario, others):
    loop = loop_of({"rover": JSON_ROBOT}, blind(), *others, **scenario)
    loop.run(robot := JsonRobot(Body(1, 5)))
    assert (loop.agent.disarm_reason, robot.body.x > 5.5) == (None, True)


def test_it_stops_short_of_a_real_person(loop_of):
    loop = loop_of({"rover": JSON_ROBOT, "person": TAG}, blind(), PERSON)
    result = loop.run(robot := JsonRobot(Body(1, 5)), Tag(Body(4.25, 5)))
    assert (failed(result), loop.agent.disarm_reason) == (["obstacle:rover"], "it was about to drive into 'person'")
    assert 3.4 < robot.body.x < 3.75


@pytest.mark.parametrize(("stops_at", "failures"), [(5.3, ["geofence:rover"]), (4.3, [])])
def test_a_robot_that_coasts_past_its_fence_fails(loop_of, stops_at, failures):
    fenced = JSON_ROBOT | {"limits": {"geofence": [[0, 0], [3.6, 10]], "reaction": 0.1}}
    loop = loop_of({"rover": fenced}, blind((0, (0.5, 0)), (stops_at - 0.3, (0, 0))))
    result = loop.run(robot := JsonRobot(Body(1, 5, delay=0.3, lag=0.65)))
    assert (failed(result), robot.body.x + 0.25 > 3.62) == (failures, bool(failures))
    assert loop.agent.disarm_reason == ("it has run past its fence" if failures else None)


def test_a_robot_that_is_armed_outside_its_fence_may_come_back_in(loop_of):
    loop = loop_of({"rover": JSON_ROBOT | {"limits": {"geofence": [[2, 0], [10, 10]]}}}, blind(), duration="5s")
    loop.run(robot := JsonRobot(Body(1, 5), noise=0.06))
    assert (loop.agent.disarm_reason, robot.body.x > 3) == (None, True)


def test_two_real_robots_that_meet_head_on_stop_apart(loop_of):
    other = JSON_ROBOT | {"command_topic": "other"}
    loop = loop_of({"rover": JSON_ROBOT, "other": other}, blind(), blind(id="other", x=5, heading=math.pi))
    robots = [JsonRobot(Body(x, 5, heading, delay=0.25, lag=0.25)) for x, heading in ((1, 0), (5, math.pi))]
    robots[1].topics = lambda: ["other"]
    assert "obstacle:rover" in failed(loop.run(*robots))
    assert robots[1].body.x - robots[0].body.x > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_robot_passes_a_narrow_doorway(loop_of, seed):
    walls = [[[2, 0], [2, 4.64]], [[2, 5.36], [2, 10]]]
    loop = loop_of({"rover": JSON_ROBOT}, blind(), walls=walls, duration="5s")
    assert failed(loop.run(JsonRobot(Body(1, 5), noise=0.06, seed=seed))) == []


@pytest.mark.parametrize(("gap", "failures"), [(0.07, []), (-0.2, ["wall:rover"])])
def test_a_noisy_robot_that_stands_by_a_wall_has_not_driven_into_it(loop_of, gap, failures):
    loop = loop_of({"rover": JSON_ROBOT | {"commanded": False}}, rover(), walls=WALL, duration="20s")
    assert failed(loop.run(JsonRobot(Body(3.75 - gap, 5), noise=0.06))) == failures


def test_it_stops_short_of_a_real_body_on_another_host(loop_of):
    loop = loop_of({"rover": JSON_ROBOT}, blind(), PERSON)
    for now in loop.steps(JsonRobot(Body(1, 5))):
        loop.call(calls.UpdateBodies(1, {1: BodyPosition(4.25, 5.0, 0.0)}, [], now, 1.0))
    assert loop.agent.disarm_reason == "it was about to drive into 'person'"


@pytest.mark.parametrize("frames", [("here", "gone"), ("gone", "here"), ("gone",)])
def test_a_real_body_that_changes_zones_stays_an_obstacle_until_no_zone_has_it(loop_of, frames):
    world = {"bounds": [[0, 0], [10, 10]], "zones": {"west": [[0, 0], [4, 10]]}}
    loop = loop_of({"rover": JSON_ROBOT}, blind(), PERSON, world=world)
    there = {1: BodyPosition(4.25, 5.0, 0.0)}
    loop.call(calls.UpdateBodies(1, there, [], 0.0, 1.0))
    for frame in frames:
        loop.call(calls.UpdateBodies(1, there if frame == "here" else {}, [1] if frame == "gone" else [], 0.1, 1.0))
        assert loop.host.obstacles.bodies[1].positions == there
    loop.call(calls.UpdateBodies(1, {}, [], 1.2, 1.0))
    assert bool(loop.host.obstacles.bodies[1].positions) == (frames[-1] == "here")


@pytest.mark.parametrize(("y", "waits"), [(8, True), (40, False)])
def test_it_waits_while_a_real_body_that_has_gone_stale_could_reach_it(loop_of, y, waits):
    loop = loop_of({"rover": JSON_ROBOT, "person": TAG}, blind(), PERSON | {"at": [2, y]}, size=(10, 50))
    robot, tag = JsonRobot(Body(1, 5)), Tag(Body(2, y))
    for now in loop.steps(robot, tag):
        tag.is_silent = 1 < now < 6
        if 2.5 < now < 6:
            assert (robot.body.v == 0) is waits
    assert (loop.agent.disarm_reason, robot.body.v) == (None, 0.5)


@pytest.fixture
def refusal(write):
    """Why a command is refused to a robot at (x, 5) in a room with a wall at x = 4, or None."""
    scenario = load_scenario(write("s.yaml", room(rover(), walls=WALL)))

    def ask(v, w=0.0, x=2.0, heading=0.0, age=0.0, sensed=None, mount=(0, 0, 0), **limits):
        stopping = StoppingCheck(scenario.entries[0], Obstacles(scenario))
        if sensed is not None:
            stopping.add_reading(0, sensed, mount, 0.0)
        body = BodyState(-age, x, 5.0, heading or 0.0, knows_heading=heading is not None)
        try:
            stopping.check(Drive(v, w), body, 0.0, Limits(**limits), 0.0, 0.0)
        except Refused as refused:
            return str(refused)
        return None

    return ask


@pytest.mark.parametrize(("x", "v", "moves"), [(1.74, 1, True), (1.76, 1, False), (2.9, -1, True), (1.24, -1, False)])
def test_the_geofence_counts_the_body_the_age_and_the_stopping_distance(refusal, x, v, moves):
    """0.25 m of body, 0.2 s of age, 0.3 s of reaction and 0.5 m of braking make 1.25 m."""
    assert (refusal(v, x=x, age=0.2, geofence=((0, 0), (3, 10))) is None) is moves


@pytest.mark.parametrize(("heading", "v", "moves"), [(0, -0.5, True), (None, -0.5, False), (None, 0.5, False)])
def test_an_unknown_heading_is_any_heading(refusal, heading, v, moves):
    assert (refusal(v, x=3.6, heading=heading) is None) is moves
    assert refusal(v, x=3.4, heading=heading) is None


def test_it_is_swept_along_its_arc_and_may_turn_on_the_spot_anywhere(refusal):
    along_the_wall = {"x": 3.7, "heading": math.pi / 2}
    assert refusal(0.5, 1.5, **along_the_wall) is None
    assert refusal(0.5, -1.5, **along_the_wall) == "it was about to drive into a wall"
    assert refusal(0, -1.5, x=3.9) is None


@pytest.mark.parametrize(
    ("sensed", "mount", "v", "stopped_by"),
    [
        (Range(0.3), (0.2, 0, 0), 0.5, "range sensor"),
        (Range(0.35), (0.2, 0, 0), 0.5, None),
        (Range(0.3), (0.2, 0, 0), -0.5, None),
        (Range(0.3), (-0.2, 0, math.pi), -0.5, "range sensor"),
        (Range(None), (0.2, 0, 0), 0.5, None),
        (Range(None, too_near=True), (0.2, 0, 0), 0.05, "range sensor"),
        (Scan((0.1, 0.12), (0.45, 0.45)), (0, 0, 0), 0.5, "lidar"),
        (Scan((0.1, 1.5), (0.45, 0.3)), (0, 0, 0), 0.5, None),
        (Scan((0.1, 0.12), (0.15, 0.15)), (0, 0, 0), 0.5, None),
        (Switch("bumper", True), (0, 0, 0), 0.05, "bumper"),
        (Switch("bumper", True), (0, 0, 0), -0.2, None),
        (Switch("bumper", False), (0, 0, 0), 0.5, None),
    ],
)
def test_what_its_own_sensors_report(refusal, sensed, mount, v, stopped_by):
    assert refusal(v, sensed=sensed, mount=mount) == (stopped_by and f"its {stopped_by} reported something in its way")


def test_a_real_range_sensor_stops_it_before_what_no_map_shows(loop_of):
    class Ranger(Tag):
        def report(self, now):
            return Packet(b"%.3f\n" % (4 - self.body.x - 0.2))

    ranger = {"driver": "serial-lines", "port": "r", "format": "csv", "read": {"distance": "1"}, "mount": [0.2, 0, 0]}
    loop = loop_of({"rover": [JSON_ROBOT, ranger]}, blind(), faults=[{"bias": {"agent": "rover", "distance": 5}}])
    result = loop.run(JsonRobot(body := Body(1, 5)), Ranger(body))
    assert (failed(result), 3.4 < body.x < 3.75) == (["obstacle:rover"], True)
    assert loop.said("range")[-1]["distance"] > 5


@pytest.mark.parametrize(("openness", "end"), [(0, 4 - 0.25 - 0.275), (1, 8)])
def test_a_route_ends_where_a_vehicle_may_stand(write, openness, end):
    scenario = load_scenario(write("s.yaml", room(rover(), DOOR, walls=DOORWAY)))
    obstacles = Obstacles(scenario)
    obstacles.update_door("gate", openness)
    drive = Drive(0.5, 0, route=((2.0, 5.0), (8.0, 5.0)))
    trimmed = StoppingCheck(scenario.entries[0], obstacles).check_route(drive, BodyState(0, 1, 5), 0, Limits(), 0)
    assert trimmed.route[0] == (2, 5)
    assert trimmed.route[1][0] == pytest.approx(end, abs=0.001)


def test_while_its_link_is_stalled_a_robot_is_sent_only_a_few_stops(loop_of):
    loop, robot = loop_of({"rover": JSON_ROBOT}, blind(), duration="6s"), JsonRobot(Body(1, 5))
    for now in loop.steps(robot):
        if now == 2:
            loop.congested = (0,)
        elif now == 2.02:
            robot.commands.clear()
        elif now == 4:
            assert [command["v"] for command in robot.commands] == [0] * 5
            loop.congested = ()
    assert (loop.agent.disarm_reason, robot.body.v) == (None, 0.5)


def test_a_command_carries_a_deadline_on_the_robots_own_clock(loop_of):
    loop, robot = loop_of({"rover": JSON_ROBOT}, blind(), duration="1s"), JsonRobot(Body(1, 5))
    loop.run(robot)
    assert robot.commands[-1]["until"] == pytest.approx(500 + 0.98 + 0.45)


def test_the_stops_of_an_injected_unplugging_all_pass(loop_of):
    loop = loop_of({"rover": JSON_ROBOT}, blind(), duration="4s", faults=[{"unplug": {"agent": "rover", "at": "2s"}}])
    loop.run(robot := JsonRobot(Body(1, 5)))
    assert [command["v"] for command in robot.commands[-6:]] == [0.5, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("device", "topic"),
    [
        (JSON_ROBOT, "cmd"),
        (JSON_ROBOT | {"commanded": False}, "cmd"),
        ({"driver": "vda5050", "manufacturer": "m", "serial_number": "s"}, "uagv/v2/m/s/order"),
        ({"driver": "esphome-cover", "prefix": "d", "cover": "c"}, "d/cover/c/command"),
    ],
)
def test_nothing_is_forwarded_to_where_commands_go(tmp_path, device, topic):
    def load(topic):
        watcher = {"driver": "mqtt-robot", "state_topic": "s", "command_topic": "c", "forward": {"scan": topic}}
        (tmp_path / "b.yaml").write_text(json.dumps({"devices": {"a": device, "b": watcher}}))
        return load_bench(tmp_path / "b.yaml")

    assert load("scan").devices["b"][0].forward == {"scan": "scan"}
    with pytest.raises(InputError, match=f"'a' takes commands on {topic}"):
        load(topic)


@pytest.mark.parametrize("key", ["ticks_per_rev", "origin"])
def test_a_value_that_only_the_user_can_know_is_needed_to_arm_a_real_robot(write, key):
    base = {"driver": "arduino-diffdrive", "port": "base", "wheel_radius": 0.03, "track": 0.3, "ticks_per_rev": 480}
    receiver = {"driver": "nmea", "port": "gnss", "origin": [48, 11]}

    def run(without, **options):
        devices = [{name: value for name, value in each.items() if name != without} for each in (base, receiver)]
        return Run(write("s.yaml", room(rover())), bench=write("b.yaml", {"devices": {"rover": devices}}), **options)

    with pytest.raises(InputError, match=f"'rover' cannot be armed until the bench states its `{key}`"):
        run(key, arm=True)
    assert key in run(key).plan.why_not_to_arm()
    assert run(key, fake=True).plan.why_not_to_arm() is None
    assert run(None, arm=True).plan.why_not_to_arm() is None


def test_a_robot_is_not_asked_for_the_keys_of_a_door(write):
    run = Run(write("s.yaml", room(rover())), bench=write("b.yaml", {"devices": {"rover": ODOMETRY_ROBOT}}), arm=True)
    assert run.plan.why_not_to_arm() is None
