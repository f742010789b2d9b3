"""A VDA 5050 vehicle changes its map in a lift, with the testbed at either end."""

import json
import math
from dataclasses import dataclass

import jsonschema
import pytest

from hil import InputError
from hil.core.messages import Frame, X, Y, Z
from hil.driver import Packet
from tests.hardware.loop import Loop
from tests.hardware.robots import rover
from tests.hardware.test_riding import CHECKS, LIFT, START, building, heights, rider
from tests.hardware.test_vda5050_in_the_loop import NAME, TOPIC, Connected, OneOrder
from tests.hardware.vda5050_stand_in import StandIn
from tests.support import thorough

# The upper map has its origin at (10, 0) of the world, and its x axis along the world's y axis.
MAPS = {"ground": "hall", "first": "lab", "second": {"id": "loft", "frame": [10, 0, math.pi / 2]}}


def on_the_loft(x, y):
    return y, 10 - x


@dataclass
class MappedVehicle(StandIn):
    map_id: str = "hall"
    takes_init_position: bool = True
    names_its_map: bool = True

    def __post_init__(self):
        super().__post_init__()
        self.heard = []

    def receive(self, subject, data):
        self.heard.append((subject, json.loads(data)))
        super().receive(subject, data)

    def move_to_map(self, map_id, x, y, theta):
        self.map_id, self.x, self.y, self.theta = map_id, x, y, theta
        self.past = [(self.now, x, y, theta)]

    def ordered_maps(self):
        nodes = (node for subject, body in self.heard if subject == "order" for node in body["nodes"])
        return list(dict.fromkeys(node["nodePosition"]["mapId"] for node in nodes))

    def _take_actions(self, body):
        [action, *_] = body["actions"]
        if action["actionType"] != "initPosition":
            super()._take_actions(body)
            return
        assert not self.nodes, "an order on the old map is left"
        assert not self.paused, "it would put the action off"
        given = {each["key"]: each["value"] for each in action["actionParameters"]}
        if self.takes_init_position:
            self.move_to_map(given["mapId"], given["x"], given["y"], given["theta"])
        self.actions.append(action | {"actionStatus": "FINISHED" if self.takes_init_position else "FAILED"})
        self.is_news = True

    def _visualization(self):
        body = super()._visualization()
        body["agvPosition"]["mapId"] = self.map_id if self.names_its_map else ""
        return body


def loop_with(write, agent, driver="vda5050", duration="35s", checks=CHECKS, **keys):
    bench = {"devices": {"rover": {"driver": driver, **NAME, **({"maps": MAPS} | keys)}}}
    return Loop(write("s.yaml", building(agent, duration=duration, checks=checks)), write("b.yaml", bench))


def ride(loop, vehicle, on_the_way=lambda: None):
    """`on_the_way` is called once, when the car has set off."""
    for _ in loop.steps(Connected(vehicle)):
        if on_the_way and loop.host.obstacles.cars.by_name["lift"].state and heights(loop)[-1] > 1:
            on_the_way = on_the_way()
        if loop.agent.disarm_reason or math.dist(loop.agent.localizer.pose[:2], (6, 1)) < 0.15:
            break
    return loop.result()


def assert_valid(messages, reference_data):
    for subject in {subject for subject, _ in messages}:
        schema = json.loads((reference_data / "vda5050-2.1.0" / f"{subject}.schema").read_text())
        validator = jsonschema.Draft202012Validator(schema)
        for body in (body for each, body in messages if each == subject):
            validator.validate(body)


@pytest.mark.parametrize("habits", [{}, *thorough([{"cancels_at_node": True}, {"names_its_map": False}])], ids=str)
def test_after_the_ride_the_vehicle_is_told_of_its_new_map(write, reference_data, habits):
    loop, vehicle = loop_with(write, rider()), MappedVehicle(*START, **habits)
    assert (ride(loop, vehicle).verdict, loop.agent.devices[0].driver.errors) == ("pass", 0)
    assert (vehicle.map_id, vehicle.ordered_maps()) == ("loft", ["hall", "loft"])
    assert math.dist((vehicle.x, vehicle.y), on_the_loft(6, 1)) < 0.2
    assert str(vehicle.heard).count("'actionType': 'initPosition'") == 1
    assert_valid(vehicle.heard, reference_data)


def test_a_vehicle_may_change_its_map_by_itself(write):
    loop, vehicle = loop_with(write, rider()), MappedVehicle(*START, takes_init_position=False)
    result = ride(
        loop,
        vehicle,
        lambda: vehicle.move_to_map("loft", *on_the_loft(vehicle.x, vehicle.y), vehicle.theta - math.pi / 2),
    )
    assert (result.verdict, vehicle.ordered_maps()) == ("pass", ["hall", "loft"])
    assert "initPosition" not in str(vehicle.heard)


def test_a_vehicle_with_one_map_rides_on_it(write):
    loop, vehicle = loop_with(write, rider(), maps={}, map_id="hall"), MappedVehicle(*START)
    assert (ride(loop, vehicle).verdict, vehicle.ordered_maps()) == ("pass", ["hall"])
    assert "initPosition" not in str(vehicle.heard)


@pytest.mark.parametrize(("reported", "takes_init_position"), [("hall", False), ("lab", True)])
def test_a_vehicle_whose_map_contradicts_the_ride_is_not_driven_on(write, reported, takes_init_position):
    loop, vehicle = loop_with(write, rider()), MappedVehicle(*START, takes_init_position=takes_init_position)
    result = ride(loop, vehicle, lambda: setattr(vehicle, "map_id", reported))
    assert (
        loop.agent.disarm_reason == f"the vehicle is on the map '{reported}'; its floor, 'second', has the map 'loft'"
    )
    assert (result.verdict, vehicle.ordered_maps(), vehicle.x > 7.5) == ("invalid", ["hall"], True)


def test_outside_a_lift_only_the_map_of_its_floor_counts(write):
    loop, vehicle = loop_with(write, rider(), duration="1s"), MappedVehicle(*START, map_id="lab")
    loop.run(Connected(vehicle))
    assert "is on the map 'lab'; its floor, 'ground', has the map 'hall'" in loop.agent.hazard(loop.now)
    assert vehicle.ordered_maps() == []


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"maps": {"ground": "a", "secnd": "b"}}, "there is no floor 'secnd'. Did you mean 'second'?"),
        ({"maps": {"second": "b"}}, "'rover' starts on the floor 'ground', which has no map"),
        ({"maps": {"ground": "a"}}, "the goal of 'rover' is on the floor 'second', which has no map"),
        ({"maps": {"ground": 1, "second": 1}}, "two floors have the map '1'"),
        ({"map_id": "hall"}, "give either `map_id`"),
    ],
)
def test_maps_that_do_not_suit_the_scenario_are_refused(write, keys, problem):
    with pytest.raises(InputError) as error:
        loop_with(write, rider(), **keys)
    assert problem in str(error.value)


class Manager(OneOrder):
    def __init__(self, *nodes):
        super().__init__([{"mapId": map_id, "x": x, "y": y} for map_id, x, y in nodes], [None] * (len(nodes) - 1))
        self.heard = []

    def topics(self):
        return [*super().topics(), TOPIC + "visualization"]

    def received(self, packet, now):
        self.heard.append((packet.topic.removeprefix(TOPIC), json.loads(packet.data)))
        if not packet.topic.endswith("visualization"):
            super().received(packet, now)

    def maps_in(self, subject):
        return list(dict.fromkeys(body["agvPosition"]["mapId"] for each, body in self.heard if each == subject))


def vehicle_loop(write, **keys):
    return loop_with(write, rover(6, 4.5, period="40ms"), "vda5050-vehicle", **keys)


@pytest.mark.parametrize(
    "between",
    [*thorough([[]]), [("hall", 6, 1)], [("hall", 8.3, 3.2), ("loft", *on_the_loft(8.3, 3.2))]],
    ids=["no node between", "a node right below the last", "nodes in the car"],
)
def test_an_order_to_another_map_sends_the_simulated_robot_by_lift(write, reference_data, between):
    loop = vehicle_loop(write, duration="45s")
    manager = Manager(("hall", 6, 4.5), *between, ("loft", *on_the_loft(6, 1)))
    for _ in loop.steps(manager):
        if manager.states and manager.states[-1]["lastNodeId"] == str(len(between) + 1):
            break
    assert (loop.result().verdict, manager.states[-1]["errors"]) == ("pass", [])
    assert manager.maps_in("state") == manager.maps_in("visualization") == ["hall", "loft"]
    last = next(item for item in reversed(loop.items) if isinstance(item, Frame) and len(item.agents))
    assert last.motion[0, [X, Y, Z]] == pytest.approx([6, 1, 6], abs=0.11)
    assert [manager.states[-1]["agvPosition"][key] for key in "xy"] == pytest.approx(on_the_loft(6, 1), abs=0.11)
    assert_valid(manager.heard[::5], reference_data)


@pytest.mark.parametrize(
    ("nodes", "problem"),
    [
        ([("hall", 6, 4.5), ("attic", 1, 1)], "'attic', and the vehicle's `maps` are 'hall', 'lab', 'loft'"),
        ([("lab", 6, 4.5), ("lab", 1, 1)], "the first node is on the map 'lab', and the vehicle on 'hall'"),
    ],
)
def test_an_order_on_an_unknown_map_or_from_another_floor_is_refused(write, nodes, problem):
    vehicle_loop(write, duration="1s").run(manager := Manager(*nodes))
    [error] = manager.states[-1]["errors"]
    assert (error["errorType"], problem in error["errorDescription"]) == ("noRouteError", True)


def test_an_order_to_a_floor_that_no_lift_serves_is_refused(write):
    scenario = building(duration="1s") | {"agents": [rover(6, 4.5), LIFT | {"floors": ["ground", "first"]}]}
    bench = {"devices": {"rover": {"driver": "vda5050-vehicle", **NAME, "maps": MAPS}}}
    Loop(write("s.yaml", scenario), write("b.yaml", bench)).run(manager := Manager(("hall", 6, 4.5), ("loft", 1, 1)))
    [error] = manager.states[-1]["errors"]
    assert (error["errorType"], error["errorDescription"]) == ("noRouteError", "no lift goes from 'hall' to 'loft'")


def test_a_cancelled_order_gives_the_lift_back(write):
    loop, manager = vehicle_loop(write, duration="8s"), Manager(("hall", 6, 4.5), ("lab", 6, 1))
    cancel = [{"actionType": "cancelOrder", "actionId": "c", "blockingType": "HARD"}]
    for _ in loop.steps(manager):
        if cancel and loop.said("lift_request"):
            manager.output.append(Packet(json.dumps({"actions": cancel}).encode(), TOPIC + "instantActions"))
            cancel = None
    sessions = [state["session_id"] for state in loop.said("lift")]
    assert ("rover" in sessions, sessions[-1]) == (True, "")
