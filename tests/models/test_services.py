"""Delivery, buses and the hand-over, in the shipped scenarios and in parts of them."""

import json
import random
import sys

import pytest
from ruamel.yaml import YAML

import hil
from hil.core.estimation.perception import Perception
from tests.support import SCENARIOS, Simulated, background

CAMPUS, DELIVERY = SCENARIOS / "campus.yaml", SCENARIOS / "delivery.yaml"
HAND_OVER = ("bus", "visitor", "guest", "greeter")
SHUTTLE = ("shuttle", "student")


@pytest.fixture(scope="module")
def campus():
    return Simulated(CAMPUS)


@pytest.fixture
def part_of_campus(write):
    def simulate(agents, subject, *assignments):
        data = YAML(typ="safe").load(CAMPUS)
        data["agents"] = [entry for entry in data["agents"] if entry["id"] in agents]
        data["checks"] = [{"service": {"subject": subject, "within": 30}}]
        return Simulated(write("part.yaml", data), assignments)

    return simulate


def logged(run, agent, stage):
    return [(d.stamp_ns / 1e9, json.loads(d.json)) for d in run.decisions if (d.agent, d.stage) == (agent, stage)]


def assignments(run):
    return [(details["order"], details["courier"]) for _, details in logged(run, "dispatcher", "assignment")]


def failures(run):
    return {name: outcome.detail for name, outcome in run.outcomes().items() if not outcome.passed}


def test_the_campus_passes(campus):
    assert failures(campus) == {}


def test_the_campus_fails_with_a_dead_door_and_a_visitor_who_misses_the_bus():
    run = Simulated(CAMPUS, ["agents.lab-door.enters=1min", "agents.visitor.enters=15s"])
    assert failures(run).keys() == {"parcels", "rides", "hand-over", "reaches:east-courier", "reaches:guest"}


def test_an_order_goes_to_the_nearest_free_courier_or_waits_for_one(campus):
    first, second, third = assignments(campus)
    assert (first, second) == (("customers/0", "east-courier"), ("customers/1", "west-courier"))
    freed = min(t for t, _, body in campus.said("delivery") if body["status"] == "completed")
    assert third[0] == "customers/2"
    assert 8 < freed < logged(campus, "dispatcher", "assignment")[2][0] < freed + 1.5


def test_positions_come_from_the_cameras_alone():
    assert assignments(Simulated(DELIVERY, ["duration=1.5s"])) == [("customers/0", "west-courier")]
    blind = Simulated(DELIVERY, ["duration=1.5s", "agents.camera.range=1"])
    assert assignments(blind) == [("customers/0", "east-courier")]


def test_a_passenger_has_no_body_between_the_stops(campus):
    (_, _), (arrival, where), _ = logged(campus, "bus", "arrival")
    departure, _ = logged(campus, "bus", "departure")[0]
    assert where == {"stop": "library"}
    assert campus.path("visitor")[-1, 0] < departure == 12
    assert arrival < campus.path("guest")[0, 0] < arrival + 0.5


def test_the_shuttle_stands_until_it_is_called(campus):
    path = campus.path("shuttle")
    assert (path[path[:, 0] < 5, 1:3] == (3, 26)).all()
    assert [details["stop"] for _, details in logged(campus, "shuttle", "arrival")] == ["halls", "gym"]


@pytest.mark.parametrize("cause", ["agents.bus.max_speed=1.1", "agents.bus.enters=10s"])
def test_the_robot_leaves_later_when_the_bus_is_late(campus, part_of_campus, cause):
    late = part_of_campus(HAND_OVER, "handover", "duration=36s", cause)
    assert logged(late, "bus", "arrival")[1][0] > logged(campus, "bus", "arrival")[1][0] + 5
    assert logged(late, "greeter", "transition")[1][0] > logged(campus, "greeter", "transition")[1][0] + 3
    assert failures(late) == {}


@pytest.mark.parametrize(
    ("agents", "change", "status"),
    [
        (("bus", "visitor"), "agents.visitor.speed=0.05", "missed"),
        (SHUTTLE, "agents.student.params.patience=2s", "cancelled"),
        (SHUTTLE, "agents.student.params.destination=library", "refused"),
    ],
)
def test_a_ride_that_comes_to_nothing_fails_the_check(part_of_campus, agents, change, status):
    run = part_of_campus(agents, "ride", "duration=14s", change, f"agents.{agents[1]}.speed_spread=0")
    assert failures(run)["service"].endswith(f"its last status was '{status}'")
    assert run.path(agents[1])[-1, 0] == 14


def test_the_shuttle_waits_for_a_slow_rider(part_of_campus):
    run = part_of_campus(SHUTTLE, "ride", "duration=30s", "agents.student.speed=0.25", "agents.student.speed_spread=0")
    [(arrival, _)], [(departure, _)] = (logged(run, "shuttle", stage)[:1] for stage in ("arrival", "departure"))
    assert departure == pytest.approx(run.path("student")[-1, 0], abs=0.3)
    assert departure > arrival + 6


def test_lost_messages_only_delay(monkeypatch, part_of_campus):
    chance, offer = random.Random(1), Perception.offer

    def lossy(self, item):
        return None if hasattr(item, "subject") and chance.random() < 0.3 else offer(self, item)

    monkeypatch.setattr(Perception, "offer", lossy)
    parcels = Simulated(DELIVERY, ["duration=20s"])
    assert parcels.outcomes()["service"].value is not None
    assert sorted(order for order, _ in assignments(parcels)) == ["customers/0", "customers/1"]
    assert failures(part_of_campus(HAND_OVER, "handover", "duration=30s")) == {}


def test_a_parcel_goes_up_by_lift(write):
    minds = "hil.services"
    scenario = f"""
        duration: 50s
        world:
          bounds: [[0, 0], [8, 6]]
          floors:
            ground: {{z: 0, places: {{shop: [3, 3]}}}}
            first: {{z: 3, places: {{office: [3, 3]}}}}
        agents:
          - {{id: lift, kind: lift, at: [6.5, 3], heading: 3.14159}}
          - {{id: server, kind: service, period: 200ms, mind: "{minds}:Dispatcher"}}
          - id: customer
            kind: service
            mind: {minds}:Customer
            params: {{dispatcher: server, orders: [{{pickup: shop, dropoff: office}}]}}
          - id: courier
            kind: robot
            at: [2, 3]
            period: 50ms
            mind: {minds}:Courier
            params: {{dispatcher: server}}
        checks:
          - service: {{subject: delivery, within: 50s}}
          - reaches: {{agent: courier, point: office}}
    """
    outcomes = Simulated(write("s.yaml", scenario)).outcomes()
    assert outcomes["service"].passed
    assert outcomes["service"].t > outcomes["reaches:courier"].value


def test_senseless_messages_are_logged_and_passed_over(write):
    write(
        "babble.py",
        """
        import hil

        class Babble(hil.Agent):
            def step(self, state, me):
                me.send("delivery", {"id": "x", "status": "requested", "pickup": "here"})
                me.send("delivery", {"id": "y", "status": "requested"})
                me.send("detections", [])
        """,
    )
    data = YAML(typ="safe").load(DELIVERY)
    data["agents"].append({"id": "babbler", "kind": "service", "period": 1, "mind": "babble:Babble"})
    run = Simulated(write("s.yaml", data), ["duration=3s"])
    assert {details["subject"] for _, details in logged(run, "dispatcher", "unreadable")} == {"delivery", "detections"}
    assert {"id": "y", "status": "refused"} in [body for *_, body in run.said("delivery")]
    assert len(assignments(run)) == 2


@pytest.mark.realtime
def test_an_outside_program_serves_as_the_dispatcher(broker, write):
    bench = YAML(typ="safe").load(SCENARIOS / "delivery.bench.yaml") | {"broker": broker.url}
    with background(sys.executable, SCENARIOS / "delivery_server.py", broker.url) as server:
        result = hil.Run(DELIVERY, bench=write("b.yaml", bench), speed=2, record=False).wait()
        output, errors = server.communicate(timeout=30)
    assert (result.verdict, server.returncode) == ("pass", 0), (result, errors)
    assert [line.partition(": ")[2] for line in output.splitlines()] == [
        "customers/0 goes to west-courier",
        "customers/1 goes to east-courier",
    ]
