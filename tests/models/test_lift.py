"""Lifts, those who ride them, and the check that judges them."""

import copy
import dataclasses
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

import hil
from hil.core.messages import Frame, Message
from tests.support import SCENARIOS, Simulated

BUILDING = SCENARIOS / "lift.yaml"
QUICK = ["duration=110s", "agents.courier.period=100ms"]
LIFT = {"id": "lift", "kind": "lift", "at": [2, 5], "hold_timeout": "10s"}


class Caller(hil.Agent):
    """Sends each request once, at its second."""

    requests: dict[int, Any]
    to: str = "lift"
    subject: str = "lift_request"

    @dataclass
    class State:
        second: int = 0

    def step(self, state, me):
        if state.second in self.requests:
            me.send(self.subject, self.requests[state.second], to=self.to)
        state.second += 1


def caller(name, requests, **params):
    mind = {"mind": f"{__name__}:Caller", "params": {"requests": requests, **params}}
    return {"id": name, "kind": "service", "period": "1s", **mind}


def agv(floor):
    return {"request_type": "agv", "destination_floor": floor}


def two_floors(write, *agents, duration="20s", **check):
    world = {"bounds": [[0, 0], [10, 10]], "floors": {"L1": {"z": 0}, "L2": {"z": 3}}}
    checks = [{"lift": {"agent": "lift", **check}}]
    return Simulated(
        write("s.yaml", {"duration": duration, "world": world, "agents": [LIFT, *agents], "checks": checks})
    )


def state_at(result, t):
    return [body for stamp, _, body in result.said("lift") if stamp <= t][-1]


@pytest.fixture(scope="module")
def building():
    return Simulated(BUILDING, QUICK)


def test_the_shipped_building_passes_with_people_sharing_and_the_robot_alone(building):
    assert [outcome.detail for outcome in building.outcomes().values() if not outcome.passed] == []
    rides = [body["serving"] for _, _, body in building.said("lift") if body["motion_state"] != "stopped"]
    assert max(map(len, rides)) == 6
    assert {tuple(ride) for ride in rides if "courier" in ride} == {("courier",)}
    assert np.diff(building.path("courier")[:, 3]).max() == pytest.approx(0.1)


def test_the_reported_direction_leads_to_the_destination(building):
    floors = [floor.name for floor in building.scenario.world.floors]
    moves = {
        (body["motion_state"], np.sign(floors.index(body["destination_floor"]) - floors.index(body["current_floor"])))
        for _, _, body in building.said("lift")
    }
    assert moves == {("up", 1), ("stopped", 0), ("down", -1)}


class Errand(hil.Agent):
    """Up to the office, and back."""

    @dataclass
    class State:
        has_been_up: bool = False

    def step(self, state, me):
        state.has_been_up |= me.position[2] == 3 and me.position[0] > 5
        me.go_to([6, 3, 0] if state.has_been_up else [6, 5, 3])


@pytest.mark.parametrize(
    "keys", [{"kind": "pedestrian"}, {"kind": "robot"}, {"kind": "robot", "body": "omnidirectional"}]
)
def test_a_mind_goes_to_another_floor_and_back(write, keys):
    agent = {"id": "a", "at": [5, 5], "period": "100ms", "mind": f"{__name__}:Errand", **keys}
    result = two_floors(write, agent, duration="70s")
    assert result.path("a")[:, 3].max() == 3
    assert result.path("a")[-1, 1:4] == pytest.approx([6, 3, 0], abs=0.1)
    assert result.outcomes()["lift:lift"].passed


def test_a_session_holds_the_car_with_its_door_open_until_it_ends(write):
    first = caller("first", {0: agv("L2"), 8: {"request_type": "end_session"}})
    result = two_floors(write, first, caller("second", {1: agv("L1"), 9: agv("L1")}), duration="16s")
    assert (state_at(result, 2)["motion_state"], state_at(result, 2)["door_state"]) == ("up", "closed")
    held = {"session_id": "first", "current_floor": "L2", "motion_state": "stopped", "door_state": "open"}
    assert state_at(result, 8).items() >= (held | {"current_mode": "agv", "waiting": ["second"]}).items()
    assert state_at(result, 16).items() >= (held | {"session_id": "second", "current_floor": "L1"}).items()


def test_for_a_person_the_door_closes_on_a_timer(write):
    result = two_floors(write, caller("p", {0: {"request_type": "human", "destination_floor": "L2"}}), duration="12s")
    assert [state_at(result, t)["door_state"] for t in (2, 6, 12)] == ["closed", "open", "closed"]


@pytest.mark.parametrize(("limit", "passes"), [("20s", True), ("10s", False)])
def test_the_hold_of_a_vanished_holder_times_out_and_the_wait_is_reported(write, limit, passes):
    person = {"id": "p", "kind": "pedestrian", "at": [5, 5], "goal": [8, 8], "goal_floor": "L2"}
    result = two_floors(write, caller("ghost", {0: agv("L2")}), person, duration="35s", longest_wait=limit)
    [(t, _, notice)] = result.said("lift_notice")
    assert (t, notice["event"], notice["session_id"]) == (pytest.approx(10.1, abs=0.11), "timeout", "ghost")
    assert notice["waiting"] == {"p": pytest.approx(9.5, abs=0.6)}
    assert result.path("p")[-1, 1:4] == pytest.approx([8, 8, 3], abs=0.1)
    [outcome] = result.outcomes().values()
    assert (outcome.passed, outcome.agents) == (passes, ("p",))
    assert "the hold of ghost timed out" in outcome.detail


def test_bad_requests_are_refused_and_only_the_lift_opens_its_doors(write):
    requests = {0: agv("L9"), 1: "up, please", 2: {"request_type": 1}, 3: {"request_type": "agv"}}
    vandal = caller("vandal", {0: {}}, to="lift-door-L2", subject="door_request")
    result = two_floors(write, caller("c", requests), vandal, duration="5s")
    assert [body["event"] for _, _, body in result.said("lift_notice")] == ["refused"] * 4
    assert {body["open"] for _, _, body in result.said("door")} == {0}
    assert not result.outcomes()["lift:lift"].passed


def test_the_check_fails_with_nothing_to_judge(write):
    assert two_floors(write, duration="1s").outcomes()["lift:lift"].detail == "nobody called lift"


def door_ajar(item):
    if isinstance(item, Message) and item.sender == "lift-door-second":
        return dataclasses.replace(item, json=json.dumps({"state": "opening", "open": 0.2}).encode())
    return item


def nobody_rises(item):
    return dataclasses.replace(item, motion=item.motion * (np.arange(11) != 2)) if isinstance(item, Frame) else item


@pytest.mark.parametrize(("spoil", "complaint"), [(door_ajar, "was open"), (nobody_rises, "was in the shaft")])
def test_the_check_sees_an_open_shaft_and_a_rider_left_behind(building, spoil, complaint):
    spoilt = copy.copy(building)
    spoilt.items = list(map(spoil, building.items))
    outcomes = spoilt.outcomes()
    assert not outcomes["lift:lift"].passed
    assert complaint in outcomes["lift:lift"].detail
    assert outcomes["reaches:courier"].passed == (spoil is door_ajar)


@pytest.mark.parametrize(("floor", "reaches"), [("L2", False), ("L3", True)])
def test_a_rider_reaches_the_floor_where_the_car_stops_and_none_that_it_passes(write, floor, reaches):
    world = {"bounds": [[0, 0], [10, 10]], "floors": {"L1": {"z": 0}, "L2": {"z": 3}, "L3": {"z": 6}}}
    rider = {"id": "rider", "kind": "robot", "at": [5, 5], "goal": [5, 5], "goal_floor": "L3"}
    checks = [{"reaches": {"agent": "rider", "point": [2, 5], "floor": floor, "tolerance": 0.5}}]
    run = Simulated(write("s.yaml", {"duration": "25s", "world": world, "agents": [LIFT, rider], "checks": checks}))
    assert run.outcomes()["reaches:rider"].passed == reaches
