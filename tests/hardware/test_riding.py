"""A real body in a lift: its floor is followed, and the gate uses that floor."""

import json
import math
from collections import deque

import numpy as np
import pytest

from hil.core.messages import VZ, Z
from hil.driver import Packet
from hil.hardware import calls
from hil.hardware.localization.lift_cars import CarState
from hil.hardware.readings import Drive
from hil.hardware.safety.obstacles import BodyPosition
from tests.config.test_buildings import HALL, in_metres, level
from tests.hardware.loop import Loop
from tests.hardware.robots import JSON_ROBOT, ODOMETRY_ROBOT, SLUGGISH, TAG, Body, JsonRobot, OdometryRobot, Tag, rover

HEIGHTS = {"ground": 0, "first": 3, "second": 6}
WORLD = {
    "bounds": [[0, 0], [10, 6]],
    "floors": {
        "ground": {"z": 0, "walls": [[[5, 4], [5, 6]]]},
        "first": {"z": 3},
        "second": {"z": 6, "walls": [[[5, 0], [5, 2]]]},
    },
}
LIFT = {"id": "lift", "kind": "lift", "at": [8, 3], "heading": math.pi, "speed": 2, "opens_in": "1s"}
IN_THE_CAR, ON_THE_LANDING = (8, 3), (6.2, 3)  # The doorway is at x = 7.
START = (6.15, 5.4)  # where it also waits for the lift
CHECKS = [
    {"reaches": {"agent": "rover", "point": [6, 1], "floor": "second"}},
    {"lift": {"agent": "lift"}},
    {"no_collision": {"agent": "rover"}},
    {"speed": {"agent": "rover", "at_most": 0.7}},
]


def building(*agents, **more):
    return {"duration": "40s", "world": WORLD, "agents": [*agents, LIFT], **more}


def rider(**keys):
    return rover(*START, **{"goal": [6, 1], "goal_floor": "second", "period": "40ms"} | keys)


def heights(loop):
    return [frame.motion[0, Z] for frame in loop.measured() if len(frame.agents)]


def walls_seen(scan, body):
    """The floors whose own wall, at x = 5, is in a scan."""
    x, y, heading = body.pose_at(scan["stamp"])
    ranges = np.array(scan["ranges"])
    angles = heading + scan["angle_min"] + scan["angle_increment"] * np.arange(len(ranges))
    points = complex(x, y) + ranges * np.exp(1j * angles)
    along = points.imag[np.abs(points.real - 5) < 0.15]
    return {floor for floor, middle in (("ground", 5), ("second", 1)) if (np.abs(along - middle) < 0.5).any()}


def run_until_it_arrives(loop, *peers):
    body = peers[0].body
    for _ in loop.steps(*peers):
        if math.dist((body.x, body.y), (6, 1)) < 0.15:
            break
    return loop.result()


@pytest.mark.parametrize(
    ("device", "base"),
    [
        (ODOMETRY_ROBOT, lambda: OdometryRobot(Body(*START))),
        (JSON_ROBOT, lambda: JsonRobot(Body(*START, **SLUGGISH), noise=0.02)),
    ],
    ids=["serial odometry", "a sluggish and noisy JSON robot"],
)
def test_it_rides_and_a_person_on_the_landing_does_not(write, device, base):
    lidar = {"type": "lidar", "id": "scan", "period": "1s", "publish": True}
    person = {"id": "person", "kind": "pedestrian", "at": [6.3, 0.3]}
    scenario = building(rider(sensors=[lidar]), person, checks=CHECKS)
    loop = Loop(write("s.yaml", scenario), write("b.yaml", {"devices": {"rover": device, "person": TAG}}))
    result = run_until_it_arrives(loop, robot := base(), Tag(Body(6.3, 0.3)))

    assert (result.verdict, loop.agent.disarm_reason) == ("pass", None), result.checks
    assert heights(loop) == sorted(heights(loop))
    assert (heights(loop)[-1], len(set(heights(loop))) > 20) == (6, True)
    assert not any(frame.motion[:, VZ].any() for frame in loop.measured())
    assert [body.z for body in loop.host.obstacles.bodies[1].positions.values()] == [0]
    first, *_, last = (walls_seen(scan, robot.body) for scan in loop.said("scan"))
    assert (first, last) == ({"ground"}, {"second"})


class PoorLink(Loop):
    """The devices' host hears the lift late, and not at all while the car is within the heights `deaf`."""

    delay, deaf = 0.0, (0, 0)

    def __init__(self, *files):
        self._late = deque()
        super().__init__(*files)

    def call(self, call, event=None):
        if not isinstance(call, calls.UpdateCar):
            super().call(call, event)
        elif not self.deaf[0] < call.state.z < self.deaf[1] or self.now > 22:
            self._late.append(call)
        while self._late and self._late[0].state.t + self.delay <= self.now:
            super().call(self._late.popleft())


@pytest.mark.parametrize("link", [{"delay": 0.9}, {"deaf": (1, 7)}], ids=["late", "lost"])
def test_it_waits_in_the_car_until_the_lift_is_heard(write, link):
    loop = PoorLink(
        write("s.yaml", building(rider(), checks=CHECKS)), write("b.yaml", {"devices": {"rover": JSON_ROBOT}})
    )
    vars(loop).update(link)
    result = run_until_it_arrives(loop, JsonRobot(Body(*START)))
    assert (result.verdict, loop.agent.disarm_reason) == ("pass", None), result.checks
    poses = [frame.motion[0] for frame in loop.measured() if len(frame.agents)]
    assert {pose[Z] for pose in poses if pose[0] < 7} == {0, 6}


@pytest.mark.parametrize(("car", "passes"), [("ground", True), ("second", False)])
def test_the_check_fails_a_robot_that_drives_itself_into_an_empty_shaft(write, car, passes):
    caller = {"id": "caller", "kind": "robot", "at": [6.15, 0.6], "floor": car, "goal": [2, 2], "goal_floor": "first"}
    scenario = building(rover(5.5, 3), caller | {"max_speed": 0.01}, duration="5s", checks=CHECKS[1:2])
    scenario["agents"][-1] = LIFT | {"floor": car}
    loop = Loop(write("s.yaml", scenario), write("b.yaml", {"devices": {"rover": JSON_ROBOT | {"commanded": False}}}))
    body = Body(5.5, 3)
    body.command(0.5, 0, 0)
    [check, *_] = loop.run(JsonRobot(body)).checks
    assert (check.passed, "rover was in the shaft" in check.detail, set(heights(loop))) == (passes, not passes, {0})


class Script:
    """The device path alone. The test says where the robot is, and what the lift reports."""

    def __init__(self, write, *others, world=WORLD):
        scenario = building(rover(*ON_THE_LANDING), *others) | {"world": world}
        self.loop = Loop(write("s.yaml", scenario), write("b.yaml", {"devices": {"rover": JSON_ROBOT}}))
        self.stand(ON_THE_LANDING)

    @property
    def z(self):
        return heights(self.loop)[-1]

    def wait(self, seconds):
        self.loop.now += seconds
        self.loop.t_ns = round(self.loop.now * 1e9)
        return self

    def stand(self, point, heading=0.0):
        self.loop.call(calls.Place("rover", (*point, heading)))  # Otherwise the pose would be dropped as a jump.
        self.wait(0.05).loop.receive(
            0, Packet(json.dumps({"x": point[0], "y": point[1], "heading": heading}).encode(), "state")
        )
        return self

    def car(self, z, is_open=False, is_stopped=True, age=0.0):
        self.wait(0.05).loop.call(calls.UpdateCar("lift", CarState(self.loop.now - age, z, is_stopped, not is_open)))
        return self

    def door(self, floor, openness):
        self.loop.call(calls.UpdateDoor(f"lift-door-{floor}", openness))
        return self

    def board(self):
        return self.car(0, is_open=True).stand(IN_THE_CAR).car(0)

    def go_to(self, floor):
        if HEIGHTS[floor]:
            self.board().car(1, is_stopped=False).car(HEIGHTS[floor], is_open=True).stand(IN_THE_CAR)
        return self.stand(ON_THE_LANDING)

    def drives(self, point, heading):
        """True if the gate lets the robot drive ahead, False if it holds it, or why it has disarmed it."""
        loop = self.stand(point, heading).loop
        loop.arm()
        for _ in range(6):
            self.stand(point, heading)
            loop.call(calls.SubmitCommand("rover", Drive(0.5, 0), loop.now))
            loop.call(calls.Decide(None, loop.now, loop.t_ns, None, False))
            if loop.agent.drive is None:
                break
        return loop.agent.disarm_reason or loop.agent.drive is not None


@pytest.mark.parametrize(("floor", "wall_y", "free_y"), [("ground", 5, 1), ("second", 1, 5)])
def test_the_gate_stops_it_for_the_walls_of_its_floor_alone(write, floor, wall_y, free_y):
    script = Script(write).go_to(floor)
    assert script.drives((4.6, free_y), 0) is True
    assert script.drives((4.6, wall_y), 0) == "it was about to drive into a wall"


@pytest.mark.parametrize(("floor", "expected"), [("ground", True), ("second", "it was about to drive into a door")])
def test_the_gate_stops_it_for_the_doors_of_its_floor_alone(write, floor, expected):
    door = {"id": "door", "kind": "door", "floor": "second", "between": [[3, 2], [3, 4]]}
    assert Script(write, door).go_to(floor).drives((2.6, 3), 0) == expected


@pytest.mark.parametrize(("floor", "expected"), [("ground", True), ("second", "it was about to leave its floor")])
def test_the_gate_keeps_it_from_the_holes_of_its_floor_alone(write, floor, expected):
    write("b.building.yaml", in_metres(level(HALL), level(HALL, holes=[(2, 2, 4, 4)], elevation=6)))
    assert Script(write, world={"map": "b.building.yaml"}).go_to(floor).drives((1.99, 3), 0) == expected


@pytest.mark.parametrize(
    ("z", "age", "expected"), [(0, 0, True), (0, 9, True), (6, 0, "it was about to drive into 'other'"), (6, 9, False)]
)
def test_the_gate_stops_it_for_the_real_bodies_of_its_floor_alone(write, z, age, expected):
    script = Script(write, {"id": "other", "kind": "robot", "at": [3, 3]}).go_to("second")
    script.loop.call(calls.UpdateBodies(1, {1: BodyPosition(3, 3, z)}, [], script.loop.now - age, 1.0))
    assert script.drives((2.35, 3), 0) == expected


@pytest.mark.parametrize(
    ("car_z", "landing_door", "silence", "expected"),
    [
        (0, 1, 0, True),
        (0, 0, 0, "it was about to drive into a door"),
        (3, 0, 0, "it was about to drive into a door"),
        (3, 1, 0, False),
        (0, 1, 3, False),
    ],
    ids=["open", "shut", "shut and away", "open and away", "a silent lift"],
)
def test_the_gate_lets_it_into_the_shaft_only_if_the_car_is_open_there(write, car_z, landing_door, silence, expected):
    script = Script(write).car(car_z, is_open=bool(landing_door)).door("ground", landing_door).wait(silence)
    assert script.drives((6.6, 3), 0) == expected
    waits = "'rover' waits, because 'lift' has not said that its car is open on this floor"
    assert (waits in [notice.text for notice in script.loop.agent.notices(script.loop.now)]) == (expected is False)


@pytest.mark.parametrize(
    ("z", "is_stopped", "landing_door", "expected"),
    [
        (3, True, 1, True),
        (3, False, 0, "it was about to drive into a door"),
        (1.9, False, 0, "it was about to drive into a door"),
        (2.7, False, 0, "it was about to drive into a wall"),
        (3, False, 1, False),
    ],
)
def test_the_gate_does_not_let_it_out_of_a_moving_car(write, z, is_stopped, landing_door, expected):
    script = Script(write).board().car(z, is_open=is_stopped, is_stopped=is_stopped).door("first", landing_door)
    assert script.drives((7.4, 3), math.pi) == expected


def test_a_noisy_pose_neither_takes_it_aboard_nor_puts_it_out(write):
    waiting = Script(write).car(0).stand((7.05, 3)).car(1, is_stopped=False).stand((7.05, 3))
    assert waiting.z == 0
    riding = Script(write).board().wait(1).stand(IN_THE_CAR).car(1, is_stopped=False)
    assert riding.stand((6.9, 3)).z == 1
    slow = Script(write).board().car(1, is_stopped=False).stand((6.9, 3)).car(2, is_stopped=False)
    assert slow.stand(IN_THE_CAR).z == 2


def test_a_state_that_was_overtaken_is_ignored(write):
    script = Script(write).board().wait(1).car(3, is_open=True).car(2, is_stopped=False, age=0.5)
    assert script.stand(IN_THE_CAR).stand(ON_THE_LANDING).z == 3


def test_it_stays_on_the_floor_where_it_left_although_its_pose_came_after_the_car_had_gone(write):
    script = Script(write).board().stand(IN_THE_CAR).wait(1).car(1, is_stopped=False).stand(IN_THE_CAR)
    script.car(3, is_open=True).car(3).car(5, is_stopped=False)
    assert script.stand(ON_THE_LANDING).z == 3


@pytest.mark.parametrize("were_lost", [False, True], ids=["late", "lost"])
def test_its_floor_is_not_guessed_if_it_leaves_a_silent_lift(write, were_lost):
    script = Script(write).board().wait(5).stand(IN_THE_CAR)
    frames = len(script.loop.measured())
    script.stand(ON_THE_LANDING).wait(5)
    assert len(script.loop.measured()) == frames
    if not were_lost:
        script.car(1, is_stopped=False, age=9).car(5, is_stopped=False, age=7.5).car(6, is_open=True, age=6)
        script.car(6, is_open=True, age=5)
    script.car(3, is_open=True).stand(ON_THE_LANDING)
    hazard = script.loop.agent.hazard(script.loop.now)
    if were_lost:
        assert (hazard[:22], len(script.loop.measured())) == ("its floor is not known", frames)
    else:
        assert (hazard, script.z) == (None, 6)
