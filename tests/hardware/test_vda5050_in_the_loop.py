"""Each VDA 5050 driver between a peer and a scenario's robot, in simulated time."""

import itertools
import json
import math

import pytest

from hil.config.bench import load_bench
from hil.core.user_code.classes import load_class
from hil.hardware.driver import Fake, Packet
from hil.hardware.drivers import find_driver
from tests.hardware.loop import Loop
from tests.hardware.vda5050_stand_in import StandIn
from tests.support import ROOT, room

ROVER = {"id": "rover", "kind": "robot", "at": [2, 2]}
TOPIC = "uagv/v2/lab/a1/"
NAME = {"manufacturer": "lab", "serial_number": "a1"}


class Connected:
    """The independent vehicle as a peer."""

    def __init__(self, vehicle):
        self.vehicle, self.output = vehicle, []

    def topics(self):
        return [TOPIC + "order", TOPIC + "instantActions"]

    def received(self, packet, now):
        self.vehicle.receive(packet.topic.removeprefix(TOPIC), packet.data)

    def tick(self, now):
        self.output = [Packet(json.dumps(body).encode(), TOPIC + subject) for subject, body in self.vehicle.step(now)]

    def take_output(self):
        return self.output


class OneOrder:
    """A fleet manager that sends its order the moment that the vehicle is online."""

    def __init__(self, places, speeds):
        nodes = [
            {"nodeId": str(index), "sequenceId": 2 * index, "released": True, "actions": [], "nodePosition": place}
            for index, place in enumerate({"mapId": "map"} | place for place in places)
        ]
        edges = [
            {"edgeId": a["nodeId"], "sequenceId": a["sequenceId"] + 1, "released": True, "actions": []}
            | {"startNodeId": a["nodeId"], "endNodeId": b["nodeId"], "maxSpeed": speed}
            for (a, b), speed in zip(itertools.pairwise(nodes), speeds, strict=True)
        ]
        self.order = {"orderId": "o", "orderUpdateId": 0, "nodes": nodes, "edges": edges}
        self.states, self.output = [], []

    def topics(self):
        return [TOPIC + "connection", TOPIC + "state"]

    def received(self, packet, now):
        if packet.topic.endswith("state"):
            self.states.append(json.loads(packet.data))
        else:
            self.output.append(Packet(json.dumps(self.order).encode(), TOPIC + "order"))

    def tick(self, now):
        pass

    def take_output(self):
        output, self.output = self.output, []
        return output


def play(scenario_file, profile):
    """Yields the fake after every step of 20 ms."""
    bench = ROOT / "devices" / profile
    [settings] = load_bench(bench).devices["rover"]
    loop = Loop(scenario_file, bench)
    fake = load_class(find_driver(settings.driver).fake, Fake)(settings, loop.agent.localizer.pose)
    fake.opened(0)
    for _ in loop.steps(fake):
        assert (loop.agent.devices[0].driver.last_error, loop.agent.disarm_reason) == ("", None)
        yield fake


def test_the_mind_takes_a_vehicle_round_a_wall_behind_it(write):
    rover = ROVER | {"heading": math.pi, "goal": [6, 2]}
    scenario = write("wall.yaml", room(rover, duration="40s", walls=[[[4, 0], [4, 4]]]))
    for fake in play(scenario, "vda5050.yaml"):
        x, y = fake.body.x, fake.body.y
        assert math.hypot(x - 4, max(y - 4, 0)) > 0.3
        if math.dist((x, y), (6, 2)) < 0.1:
            break
    assert math.dist((x, y), (6, 2)) < 0.1


def test_a_fleet_manager_sends_the_simulated_robot_to_and_fro(write):
    scenario = write("room.yaml", room(ROVER, duration="40s"))
    assert any(fake.orders_finished == 2 for fake in play(scenario, "vda5050-vehicle.yaml"))


@pytest.mark.parametrize("is_jammed", [True, False])
@pytest.mark.parametrize("habits", [{}, {"delay": 0.5, "braking": 0.3}, {"cancels_at_node": True}])
def test_a_vehicle_that_lags_stops_short_of_a_shut_door_and_passes_an_open_one(write, habits, is_jammed):
    scenario = {
        "duration": "12s",
        "world": {"bounds": [[0, 0], [14, 10]], "walls": [[[8, 0], [8, 4]], [[8, 6], [8, 10]]]},
        "agents": [
            {"id": "agv", "kind": "robot", "at": [5.5, 5], "goal": [12, 5], "margin": 0.4},
            {"id": "gate", "kind": "door", "between": [[8, 4], [8, 6]], "opens": "on_request"},
        ],
        "faults": [{"jam": {"agent": "gate"}}] if is_jammed else [],
        "checks": [{"no_overlap": {"agent": "agv"}}],
    }
    loop = Loop(write("s.yaml", scenario), write("b.yaml", {"devices": {"agv": {"driver": "vda5050", **NAME}}}))
    vehicle = StandIn(5.5, 5.0, **habits)
    farthest = max(max([vehicle.x, *(node["x"] for node in vehicle.nodes)]) for _ in loop.steps(Connected(vehicle)))
    assert 7 < farthest < 7.5 if is_jammed else vehicle.x > 8.5
    assert (loop.result().verdict, loop.agent.disarm_reason) == ("pass", None)


def test_a_vehicle_drives_no_faster_than_the_scenario_says(write):
    scenario = write("s.yaml", room(ROVER | {"goal": [8, 2], "max_speed": 0.2}, duration="4s"))
    loop = Loop(scenario, write("b.yaml", {"devices": {"rover": {"driver": "vda5050", **NAME}}}))
    vehicle = StandIn(2.0, 2.0)
    assert max(vehicle.speed for _ in loop.steps(Connected(vehicle))) == 0.2


@pytest.mark.parametrize("body", ["differential", "omnidirectional"])
def test_the_simulated_robot_obeys_max_speed_and_theta(write, body):
    scenario = write("s.yaml", room(ROVER | {"body": body}, duration="16s"))
    loop = Loop(scenario, write("b.yaml", {"devices": {"rover": {"driver": "vda5050-vehicle", **NAME}}}))
    manager = OneOrder([{"x": 2, "y": 2}, {"x": 3, "y": 2}, {"x": 5, "y": 2, "theta": 2.0}], speeds=[0.2, None])
    for _ in loop.steps(manager):
        pass
    slow, free = ([each["velocity"]["vx"] for each in manager.states if each["lastNodeId"] == name] for name in "01")
    assert (max(slow), max(free)) == pytest.approx((0.2, 0.5), abs=0.001)
    arrival = next(each for each in manager.states if each["lastNodeId"] == "2")
    assert [arrival["agvPosition"][key] for key in ("x", "y", "theta")] == pytest.approx([5, 2, 2], abs=0.1)
    assert not [error for each in manager.states for error in each["errors"]]
