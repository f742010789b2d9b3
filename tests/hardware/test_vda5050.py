"""Both ends of VDA 5050, joined in memory."""

import itertools
import json
import math
import random

import jsonschema
import pytest

from hil.config.bench import load_bench
from hil.hardware.driver import Packet
from hil.hardware.drivers.vda5050.channel import subject_of
from hil.hardware.drivers.vda5050.master import Vda5050Master
from hil.hardware.drivers.vda5050.vehicle import Vda5050Vehicle
from hil.hardware.fakes.vda5050 import FakeFleetManager, FakeVehicle
from hil.hardware.readings import Drive, Goal, Pose
from tests.hardware.bench import settings_of
from tests.support import ROOT as PROJECT

NAME = {"manufacturer": "lab", "serial_number": "a1", "map_id": "local"}
ROOT = "uagv/v2/lab/a1/"
PROFILE = PROJECT / "devices" / "vda5050-vehicle.yaml"
AHEAD = Drive(0.5, 0, route=((9.0, 0.0),))


def message(subject, body, retained=False):
    return Packet(json.dumps(body).encode(), ROOT + subject, retained)


def action(kind, name=None, blocking="HARD"):
    return {"actionType": kind, "actionId": name or kind, "blockingType": blocking}


def node(name, number, x, y, released=True, actions=()):
    position = {"x": x, "y": y, "mapId": "local"}
    return {"nodeId": name, "sequenceId": number, "released": released, "actions": actions, "nodePosition": position}


def order(name, update, *nodes):
    edges = [
        {"edgeId": a["nodeId"] + b["nodeId"], "sequenceId": a["sequenceId"] + 1, "released": b["released"]}
        | {"startNodeId": a["nodeId"], "endNodeId": b["nodeId"], "actions": []}
        for a, b in itertools.pairwise(nodes)
    ]
    return {"orderId": name, "orderUpdateId": update, "nodes": nodes, "edges": edges}


A, B, C = node("A", 0, 0, 0), node("B", 2, 2, 0), node("C", 4, 2, 1)
EXAMPLE = order("o1", 0, A, B, C | {"released": False})


class Robot:
    """The vehicle driver, with a body that is at once wherever it is sent."""

    def __init__(self, **keys):
        self.driver = Vda5050Vehicle(settings_of("vda5050-vehicle", **NAME, **keys))
        self.now, self.place, self.goal, self.said = 0.0, (0.0, 0.0), None, []
        self.driver.opened(0)
        self.run()

    def send(self, subject, body, retained=False):
        self._hear(message(subject, body, retained))
        return self

    def run(self, steps=5, speed=0.0):
        """Returns the latest state."""
        for _ in range(steps):
            self.now += 0.1
            self.place = self.goal.point if self.goal and self.goal.point and not speed else self.place
            self.driver.inform(Pose(*self.place, 0.0), speed, 0.0, self.now)
            for packet in self.driver.take_output():
                self.said.append(packet)
                if subject_of(packet) == "state":
                    self.state = json.loads(packet.data)
                    self._hear(packet)
        return self.state

    def statuses(self):
        return {state["actionId"]: state["actionStatus"] for state in self.state["actionStates"]}

    def _hear(self, packet):
        for reading in self.driver.received(packet, self.now):
            self.goal = reading


class Pair:
    """The master and the fake vehicle."""

    def __init__(self, **keys):
        settings = settings_of("vda5050", **NAME, **keys)
        self.master, self.vehicle = Vda5050Master(settings), FakeVehicle(settings)
        self.now, self.said = 0.0, []
        self.master.opened(0)
        self.vehicle.opened(0)
        self.run(0.1)

    def run(self, seconds, drive=None):
        for _ in range(round(seconds / 0.02)):
            self.now += 0.02
            if drive:
                self.master.command(drive, self.now)
            for sender, receiver in ((self.master, self.vehicle), (self.vehicle, self.master)):
                sender.tick(self.now)
                for packet in sender.take_output():
                    self.said.append(packet)
                    receiver.received(packet, self.now)

    def bodies(self, subject):
        return [json.loads(packet.data) for packet in self.said if subject_of(packet) == subject]


def errors(state):
    return [error["errorType"] for error in state["errors"]]


def test_the_worked_example():
    robot = Robot()
    assert robot.goal == Goal(None)

    def outcome(sent):
        state = robot.send("order", sent).run()
        left = [each["nodeId"] for each in state["nodeStates"]]
        last = f"{state['lastNodeId']}/{state['lastNodeSequenceId']}"
        return robot.place, last, left, state["orderUpdateId"], errors(state)

    assert outcome(EXAMPLE) == ((2, 0), "B/2", ["C"], 0, [])
    assert outcome(order("o1", 1, C)) == ((2, 0), "B/2", ["C"], 0, ["orderUpdateError"])
    assert outcome(order("o1", 1, B, C)) == ((2, 1), "C/4", [], 1, [])
    assert outcome(order("o1", 1, B, C)) == ((2, 1), "C/4", [], 1, [])
    assert outcome(order("o1", 0, B, C)) == ((2, 1), "C/4", [], 1, ["orderUpdateError"])
    assert outcome(order("o2", 0, node("Z", 0, 9, 9)))[4][-1] == "noRouteError"


@pytest.mark.parametrize(
    ("sent", "error"),
    [
        (EXAMPLE | {"edges": []}, "validationError"),
        (order("o", 0, A, B | {"released": False}, C), "validationError"),
        (order("o", 0, A, C), "validationError"),
        (order("o", 0, A, node("B", 2, math.nan, 0)), "validationError"),
        (order("o", 0, A, B | {"actions": [action("weld")]}), "orderError"),
        (order("o", 0, A, B | {"nodePosition": None}), "orderError"),
        (order("o", 0, A, B | {"nodePosition": {"x": 1, "y": 1, "mapId": "attic"}}), "noRouteError"),
    ],
)
def test_an_order_that_cannot_be_carried_out_is_refused(sent, error):
    robot = Robot()
    assert (errors(robot.send("order", sent).run()), robot.state["orderId"], robot.place) == ([error], "", (0, 0))


def test_a_new_order_waits_for_the_horizon_and_a_retained_one_moves_nothing():
    robot = Robot().send("order", EXAMPLE, retained=True)
    assert (robot.run()["orderId"], robot.driver.errors) == ("", 1)
    robot.send("order", EXAMPLE).run()
    assert errors(robot.send("order", order("o2", 0, B | {"sequenceId": 0})).run()) == ["orderError"]


def test_a_blocking_action_holds_the_robot_for_its_time_and_runs_once():
    robot, stop = Robot(actions={"pick": "1s"}), B | {"actions": [action("pick")]}
    robot.send("order", order("o", 0, A, stop)).run(3)
    robot.send("order", order("o", 1, stop, C)).run(6)
    assert (robot.place, robot.statuses()) == ((2, 0), {"pick": "RUNNING"})
    robot.run(5)
    assert (robot.place, robot.statuses()) == ((2, 1), {"pick": "FINISHED"})


def test_a_cancellation_finishes_once_the_robot_is_still():
    robot = Robot(actions={"pick": 1}).send("order", order("o", 0, A, B | {"actions": [action("pick")]}))
    robot.send("instantActions", {"actions": [action("cancelOrder")]}).run(speed=0.3)
    assert (robot.goal, robot.statuses()) == (Goal(None), {"pick": "FAILED", "cancelOrder": "RUNNING"})
    robot.send("instantActions", {"actions": [action("cancelOrder", "again")]}).run()
    assert robot.statuses() == {"pick": "FAILED", "cancelOrder": "FINISHED", "again": "FAILED"}
    assert (errors(robot.state), robot.state["orderId"], robot.state["nodeStates"]) == (["noOrderToCancel"], "o", [])


def test_the_fake_fleet_manager_keeps_the_robot_busy():
    robot, manager = Robot(), FakeFleetManager(settings_of("vda5050-vehicle", **NAME))
    visited = []
    for _ in range(8):
        manager.received(message("state", robot.run(1)), robot.now)
        visited.append(robot.place)
        for packet in manager.take_output():
            robot.send("order", json.loads(packet.data))
    assert manager.orders_finished >= 2
    assert set(visited) == {(0, 0), (1, 0)}


@pytest.mark.parametrize("key", ["nodeDescription", "actions"])
def test_a_null_in_an_order_is_absent(key):
    sent = order("o", 0, A, B | {key: None, "nodePosition": B["nodePosition"] | {"theta": None}})
    assert Robot().send("order", sent).run()["lastNodeId"] == "B"


def test_the_vehicle_is_announced_only_once_it_accepts_orders():
    driver = Vda5050Vehicle(settings_of("vda5050-vehicle", **NAME))
    driver.opened(0)
    driver.tick(5)
    assert driver.take_output() == []
    driver.inform(Pose(0, 0, 0), 0, 0, 6)
    online, state, *_ = (json.loads(packet.data) for packet in driver.take_output())
    assert (online["connectionState"], state["agvPosition"]["x"]) == ("ONLINE", 0)
    assert driver.received(message("order", EXAMPLE), 6) == [Goal((2, 0))]


@pytest.mark.parametrize(("deviation", "last"), [(0.9, "A"), (1.1, "B")])
def test_a_node_is_passed_only_within_its_theta(deviation, last):
    turned = B | {"nodePosition": B["nodePosition"] | {"theta": 1.0, "allowedDeviationTheta": deviation}}
    robot = Robot().send("order", order("o", 0, A, turned))
    assert (robot.run(10)["lastNodeId"], errors(robot.state)) == (last, [])


def test_a_body_that_cannot_turn_on_the_spot_says_so_and_goes_on():
    turned = B | {"nodePosition": B["nodePosition"] | {"theta": 1.0}}
    robot = Robot().send("order", order("o", 0, A, turned, C))
    assert (robot.run(40)["lastNodeId"], errors(robot.state)) == ("C", ["orientationError"])


def test_the_fake_vehicle_keeps_its_speed_past_nodes_and_takes_time_to_stop():
    pair = Pair()
    pair.run(1.5, AHEAD)
    start = pair.vehicle.body.x
    pair.run(4, AHEAD)
    told_at = pair.vehicle.body.x
    pair.master.stop(pair.now)
    pair.run(2)
    assert told_at - start == pytest.approx(2.0, abs=0.1)
    assert pair.vehicle.body.x - told_at == pytest.approx(0.5 * 0.1 + 0.5**2 / 2, abs=0.03)
    assert (pair.master.available, pair.master.alerts) == (True, [])


@pytest.mark.parametrize("version", ["2.0", 2.1])
def test_all_that_is_sent_passes_the_official_schemas(version, reference_data):
    factsheet = load_bench(PROFILE).devices["rover"][0].factsheet
    pair, robot = Pair(version=version), Robot(version=version, actions={"pick": 0.2}, factsheet=factsheet)
    for drive in (AHEAD, Drive(0, 0), AHEAD, Drive(0, 1, route=((-9.0, 0.0),))):
        pair.run(1.2, drive)
    robot.send("order", order("o", 0, A, B | {"actions": [action("pick")]}, C | {"released": False})).run()
    for kind in ("startPause", "stopPause", "dance", "factsheetRequest", "cancelOrder"):
        robot.send("instantActions", {"actions": [action(kind)]}).send("order", "nonsense").run()
    robot.driver.closing(9)
    packets = [*pair.said, *robot.said, *robot.driver.take_output(), *pair.master.emergency_stop(), robot.driver.will()]
    subjects = ("order", "instantActions", "state", "visualization", "connection", "factsheet")
    assert {subject_of(packet) for packet in packets} == set(subjects)
    for subject in subjects:
        schema = json.loads((reference_data / "vda5050-2.1.0" / f"{subject}.schema").read_text())
        for packet in (packet for packet in packets if subject_of(packet) == subject):
            jsonschema.Draft202012Validator(schema).validate(body := json.loads(packet.data))
            assert (body["version"], packet.retained) == (f"{version}.0", subject in subjects[-2:])


def mutated(value, chance):
    if chance.random() < 0.03:
        return chance.choice([None, True, -1, 0, 2, 1e308, 10**30, "", "A", "0001-01-01T00:00:00.1", "\x1b", [], {}])
    if isinstance(value, dict):
        return {key: mutated(item, chance) for key, item in value.items() if chance.random() > 0.01}
    return [mutated(item, chance) for item in value] if isinstance(value, list | tuple) else value


def garbage(chance, examples):
    subject, body = chance.choice(examples)
    data = json.dumps(mutated(body, chance)).encode()
    data = chance.choice([data] * 6 + [data[: chance.randrange(len(data))], chance.randbytes(30), b"[" * 5000])
    return Packet(data, ROOT + subject)


@pytest.mark.parametrize("seed", range(3))
def test_garbage_does_not_keep_the_master_from_the_next_good_state(seed):
    pair, chance = Pair(), random.Random(seed)
    pair.run(0.3, AHEAD)
    good = [(subject, pair.bodies(subject)[-1]) for subject in ("state", "visualization", "connection")]
    for step in range(1000):
        pair.master.received(garbage(chance, good), 1 + step / 50)
        pair.master.command(AHEAD, 1 + step / 50)
    assert pair.master.errors > 300
    for step in range(40):
        good[0][1]["agvPosition"]["x"] += 0.05
        readings = pair.master.received(message("state", good[0][1] | {"timestamp": ""}), 30 + step / 10)
    assert [pose.x for pose in readings] == [good[0][1]["agvPosition"]["x"]]


@pytest.mark.parametrize("seed", range(3))
def test_garbage_neither_fills_the_vehicle_nor_keeps_it_from_the_next_good_order(seed):
    robot, chance = Robot(actions={"pick": 0.1}), random.Random(seed)
    for step in range(400):
        kind = chance.choice(["startPause", "stopPause", "cancelOrder", "stateRequest", "factsheetRequest"])
        stop = B | {"actions": [action("pick", chance.choice("pq"))]}
        good = [("order", order(chance.choice("ab"), step % 5, *nodes)) for nodes in ((A, stop), (stop, C))]
        good.append(("instantActions", {"actions": [action(kind, str(step))]}))
        robot.driver.received(garbage(chance, good), robot.now)
        robot.place = (0, 0)
        assert len(json.dumps(robot.run(1))) < 15_000
    robot.send("instantActions", {"actions": [action("cancelOrder"), action("stopPause")]}).run()
    robot.place = (0, 0)
    assert robot.send("order", order("good", 0, A, B, C)).run()["lastNodeId"] == "C"


def test_an_order_on_another_map_is_refused_with_both_names():
    sent = order("o", 0, A, B | {"nodePosition": {"x": 1, "y": 1, "mapId": "attic"}})
    [error] = Robot().send("order", sent).run()["errors"]
    assert error["errorDescription"] == "the order has the mapId 'attic', and the vehicle's `map_id` is 'local'"
