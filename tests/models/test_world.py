"""Pedestrians, robots, doors and sensors among walls."""

import numpy as np
import pytest

from tests.support import Simulated, room

MAZE = [[[3, 0], [3, 8]], [[6, 10], [6, 2]]]
DOORWAY = [[[5, 0], [5, 4]], [[5, 6], [5, 10]]]
DOOR = {"id": "door", "kind": "door", "between": [[5, 4], [5, 6]], "opens_in": "2s"}


def judged(agent, goal, clearance):
    return [{"reaches": {"agent": agent, "point": goal}}, {"clearance": {"agent": agent, "at_least": clearance}}]


def assert_all_pass(result):
    assert [outcome.detail for outcome in result.outcomes().values() if not outcome.passed] == []


@pytest.mark.parametrize(("kind", "clearance"), [("robot", 0.05), ("pedestrian", 0)])
def test_the_way_round_walls_is_found_and_is_short(write, kind, clearance):
    agent = {"id": "a", "kind": kind, "at": [1, 1], "goal": [9, 9]}
    result = Simulated(write("s.yaml", room(agent, walls=MAZE, duration="70s", checks=judged("a", [9, 9], clearance))))
    assert_all_pass(result)
    assert np.hypot(*np.diff(result.path("a")[:, 1:3], axis=0).T).sum() < 1.2 * 21.6  # the taut string


def test_a_robot_gets_through_a_gap_little_wider_than_itself(write):
    walls = [[[5, 0], [5, 4.65]], [[5, 5.35], [5, 10]]]
    robot = {"id": "r", "kind": "robot", "at": [1, 1], "goal": [9, 1]}
    assert_all_pass(
        Simulated(write("s.yaml", room(robot, walls=walls, duration="60s", checks=judged("r", [9, 1], 0.02))))
    )


@pytest.mark.parametrize(("one", "other"), [("robot", "robot"), ("robot", "pedestrian"), ("pedestrian", "pedestrian")])
def test_two_that_meet_head_on_pass_each_other(write, one, other):
    agents = [
        {"id": "a", "kind": one, "at": [1, 5], "goal": [9, 5]},
        {"id": "b", "kind": other, "at": [9, 5], "heading": 3.14159, "goal": [1, 5]},
    ]
    checks = [*judged("a", [9, 5], 0.05 * (one == "robot")), *judged("b", [1, 5], 0)]
    assert_all_pass(Simulated(write("s.yaml", room(*agents, duration="30s", checks=checks))))


def test_a_robot_keeps_to_its_limits(write):
    robot = {"id": "r", "kind": "robot", "at": [5, 5], "goal": "random", "max_speed": 0.8, "max_acceleration": 0.5}
    path = Simulated(write("s.yaml", room(robot, duration="60s"))).path("r")
    speeds = np.hypot(path[:, 5], path[:, 6])
    assert speeds.max() == pytest.approx(0.8)
    assert np.abs(np.diff(speeds)).max() <= 0.5 * 0.02 + 1e-12
    assert np.abs(path[:, 8]).max() <= 1.5


def test_a_crowd_leaves_by_its_exit_without_overlap(write):
    crowd = {"id": "c", "kind": "pedestrian", "count": 40, "area": [[0.5, 0.5], [4, 9]], "exit": [[9, 0], [10, 10]]}
    checks = [{"clearance": {"agent": "c", "at_least": 0}}]
    result = Simulated(write("s.yaml", room(crowd, DOOR, walls=DOORWAY, duration="60s", checks=checks)))
    assert_all_pass(result)
    assert max(result.path(f"c-{index}")[-1, 0] for index in range(40)) < 40


def test_a_door_takes_its_time_to_open_and_closes_again(write):
    walker = {"id": "w", "kind": "pedestrian", "at": [1, 5], "goal": [9, 5]}
    states = Simulated(write("s.yaml", room(walker, DOOR, walls=DOORWAY, duration="15s"))).said("door")
    first = {body["state"]: t for t, _, body in reversed(states)}
    assert first["closed"] == 0
    assert first["open"] - first["opening"] == pytest.approx(1.9)
    assert first["closing"] > first["open"]
    assert states[-1][2] == {"state": "closed", "open": 0}


@pytest.mark.parametrize("kind", ["robot", "pedestrian"])
def test_a_shut_door_blocks(write, kind):
    agent = {"id": "a", "kind": kind, "at": [3, 5], "goal": [9, 5]}
    blind = {**DOOR, "perceives": []}
    result = Simulated(
        write("s.yaml", room(agent, blind, walls=DOORWAY, duration="20s", checks=judged("a", [9, 5], 0)))
    )
    assert result.path("a")[:, 1].max() < 5
    assert [outcome.passed for outcome in result.outcomes().values()] == [False, True]


def test_a_sensor_reports_what_is_in_range_in_view_and_not_hidden(write):
    places = {"near": [3, 5], "behind": [0.5, 5], "far": [4.5, 9.5], "walled": [6, 3], "behind-door": [5.5, 5]}
    robots = [{"id": name, "kind": "robot", "at": at} for name, at in places.items()]
    sensor = {"id": "eye", "kind": "sensor", "at": [2, 5], "range": 5, "field_of_view": 3}
    data = room(*robots, sensor, {**DOOR, "perceives": []}, walls=DOORWAY, duration="0.1s")
    assert Simulated(write("s.yaml", data)).said("detections") == [
        (0, "eye", {"objects": []}),
        (0.1, "eye", {"objects": [{"id": "near", "kind": "robot", "x": 3, "y": 5}]}),
    ]
