"""How people behave among each other, walls and machines. test_pedestrian_validation.py compares them with data."""

import numpy as np
import pytest

from hil.core.engine import Engine
from hil.core.orders import Share
from tests.support import Simulated, room

both_movements = pytest.mark.parametrize("movement", ["collision-free-speed", "social-force"])


def person(name, **keys):
    return {"id": name, "kind": "pedestrian", **keys}


def doorway(width):
    return [[[5, 0], [5, 5 - width / 2]], [[5, 5 + width / 2], [5, 10]]]


def clear(agent, at_least=0):
    return {"clearance": {"agent": agent, "at_least": at_least}}


def reaches(agent, point):
    return {"reaches": {"agent": agent, "point": point}}


def failures(result):
    return [outcome.detail for outcome in result.outcomes().values() if not outcome.passed]


def last_seen(result):
    return max(result.path(name)[-1, 0] for name in result.scenario.names if len(result.path(name)))


def counterflow(width, count=15, **keys):
    east = person("east", count=count, area=[[1.5, 2], [4, 8]], exit=[[9, 0], [10, 10]], **keys)
    west = person("west", count=count, area=[[6, 2], [8.5, 8]], exit=[[0, 0], [1, 10]], **keys)
    return room(east, west, walls=doorway(width), duration="150s", checks=[clear("east"), clear("west")])


@both_movements
@pytest.mark.parametrize("width", [0.6, 1.2])
def test_two_crowds_get_through_one_doorway_without_touching(write, width, movement):
    result = Simulated(write("s.yaml", counterflow(width, movement=movement)))
    assert failures(result) == []
    assert last_seen(result) < 120


@both_movements
@pytest.mark.parametrize("period", ["20ms", "400ms"])
def test_nobody_touches_at_other_periods(write, period, movement):
    result = Simulated(write("s.yaml", counterflow(1.2, count=6, period=period, movement=movement)))
    assert failures(result) == []
    assert last_seen(result) < 60


@both_movements
def test_dividing_a_crowd_between_hosts_changes_nothing(write, movement):
    whole = Simulated(write("s.yaml", counterflow(1.0, movement=movement) | {"duration": "15s"}))
    divided = Engine(whole.scenario, [Share(0, 4), Share(4, 15), Share(15, 16), Share(16, 30)])
    list(divided.run(whole.scenario.duration_ns))
    hashes = [{k: v for each in e.populations for k, v in each.hashes().items()} for e in (whole.engine, divided)]
    assert hashes[0] == hashes[1]


def test_free_speeds_are_drawn_per_person(write):
    unhindered = {"count": 200, "area": [[1, 1], [10, 19]], "exit": [[19, 0], [20, 20]], "perceives": []}
    crowd = person("p", **unhindered, speed=1.2, speed_spread=0.2)
    result = Simulated(write("s.yaml", room(crowd, size=(20, 20), duration="1s")))
    speeds = [np.hypot(*result.path(name)[-1, 5:7]) for name in result.scenario.names]
    assert np.mean(speeds) == pytest.approx(1.2, abs=0.04)
    assert np.std(speeds) == pytest.approx(0.2, abs=0.03)


@both_movements
@pytest.mark.parametrize("kind", ["pedestrian", "robot"])
def test_nobody_reacts_to_someone_behind_a_wall(write, kind, movement):
    def walk(*others, walls):
        walker = person("w", at=[1, 4.75], goal=[9, 4.75], movement=movement)
        return Simulated(write("s.yaml", room(walker, *others, walls=walls))).path("w")

    other, wall = {"id": "o", "kind": kind, "at": [5, 5.26], "heading": -1.57}, [[[0, 5], [10, 5]]]
    assert np.array_equal(walk(other, walls=wall), walk(walls=wall))
    assert not np.array_equal(walk(other, walls=[]), walk(walls=[]))


@both_movements
def test_people_queue_at_a_shut_door_and_go_through_once_it_opens(write, movement):
    crowd = person("p", count=12, area=[[1, 3], [4, 7]], exit=[[9, 0], [10, 10]], movement=movement)
    door = {"id": "door", "kind": "door", "between": [[5, 4.5], [5, 5.5]], "enters": "12s"}
    result = Simulated(write("s.yaml", room(crowd, door, walls=doorway(1), duration="45s", checks=[clear("p")])))
    waiting = np.array([result.path(f"p-{index}")[119] for index in range(12)])
    assert ((waiting[:, 1] > 2.5) & (waiting[:, 1] < 5)).all()
    assert np.median(np.hypot(waiting[:, 5], waiting[:, 6])) < 0.15
    assert failures(result) == []
    assert last_seen(result) < 35


@both_movements
@pytest.mark.parametrize("y", [0.45, 0.75, 0.9, 1.35])
def test_a_parked_robot_is_passed_with_a_berth_on_the_side_that_has_room(write, y, movement):
    walker = person("w", at=[1, 0.5], goal=[9, 0.5], movement=movement)
    robot = {"id": "r", "kind": "robot", "at": [5, y]}
    data = room(walker, robot, size=(10, 2), duration="20s", checks=[reaches("w", [9, 0.5]), clear("r", 0.19)])
    assert failures(Simulated(write("s.yaml", data))) == []


@both_movements
def test_bystanders_make_way_for_a_robot(write, movement):
    crowd = person("p", count=10, area=[[3.5, 4], [4.8, 6]], movement=movement)
    robot = {"id": "r", "kind": "robot", "at": [1, 5], "goal": [9, 5]}
    data = room(crowd, robot, walls=doorway(1), duration="35s", checks=[reaches("r", [9, 5]), clear("r", 0.05)])
    assert failures(Simulated(write("s.yaml", data))) == []


@both_movements
def test_an_oncoming_crowd_does_not_pin_a_robot_in_a_doorway(write, movement):
    crowd = person("p", count=25, area=[[6, 2], [9, 8]], exit=[[0, 0], [1, 10]], movement=movement)
    robot = {"id": "r", "kind": "robot", "at": [4, 5], "goal": [9, 5]}
    data = room(crowd, robot, walls=doorway(1), duration="45s", checks=[reaches("r", [9, 5]), clear("r", 0.05)])
    assert failures(Simulated(write("s.yaml", data))) == []


@both_movements
def test_a_bystander_in_a_doorway_lets_a_person_through(write, movement):
    people = person("w", at=[1, 5], goal=[9, 5], movement=movement), person("b", at=[5, 5], movement=movement)
    data = room(*people, walls=doorway(0.7), duration="15s", checks=[reaches("w", [9, 5]), clear("w")])
    assert failures(Simulated(write("s.yaml", data))) == []
