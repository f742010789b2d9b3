"""A robot that sends its status to a back end, and obeys its orders."""

import math

import numpy as np
import pytest

import hil
from hil.models.robot.protocol import STATUS_FIELDS
from tests.support import PROGRAMS, SCENARIOS, Simulated, room

ROVER = {"id": "rover", "kind": "robot", "at": [1, 1], "period": "50ms", "max_speed": 1.5, "reports_to": "server"}
CELL = [[[7, 7], [9, 7]], [[9, 7], [9, 9]], [[9, 9], [7, 9]], [[7, 9], [7, 7]]]
BASE = {"driver": "mqtt-robot", "state_topic": "lab/state", "command_topic": "lab/cmd", "limits": {"speed": 1.5}}
FLOORS = {
    "bounds": [[0, 0], [8, 5]],
    "floors": {"ground": {"z": 0}, "first": {"z": 3, "places": {"office": [1, 4]}}, "roof": {"z": 6}},
}
LIFT = {
    "id": "lift",
    "kind": "lift",
    "at": [6.5, 2.5],
    "heading": math.pi,
    "size": [2, 2],
    "floors": ["ground", "first"],
}


@pytest.fixture
def scenario(write, tmp_path, in_one_process):
    """Each order is a time and a body, and perhaps another robot than the rover."""
    (tmp_path / "orders.py").symlink_to(PROGRAMS / "orders.py")

    def make(*orders, robot=(), others=(), duration="8s", **keys):
        script = [[t, (*to, "rover")[0], body] for t, body, *to in orders]
        server = {"id": "server", "kind": "service", "mind": "orders:Script", "params": {"orders": script}}
        data = room(server, ROVER | dict(robot), *others, duration=duration, walls=CELL)
        data["world"]["places"] = {"dock": [4, 1]}
        return write("s.yaml", data | keys)

    return make


def statuses(run, robot="rover"):
    """By time."""
    if isinstance(run, Simulated):
        return {t: body for t, sender, body in run.said("robot-status") if sender == robot}
    return {each.t: each.body for each in hil.Recording(run.recording).items("service/robot-status")}


def changes(run, *path):
    values = []
    for value in statuses(run).values():
        for key in path:
            value = value[key]
        if [value] != values[-1:]:
            values.append(value)
    return values


def states(run):
    return [(order["id"], order["state"]) for order in changes(run, "order")]


def last(run, robot="rover"):
    return list(statuses(run, robot).values())[-1]


def with_fakes(scenario, write, device=BASE, **options):
    bench = write("b.yaml", {"devices": {"rover": device}})
    return hil.Run(scenario, bench=bench, fake=True, clock="lockstep", **options)


def test_it_reports_regularly_and_goes_to_a_place(scenario):
    run = Simulated(scenario((1, {"id": "a", "target": "dock"})))
    said = statuses(run)
    assert {step / 2 for step in range(16)} <= said.keys()
    assert {message.to for message in run.messages if message.subject == "robot-status"} == {"server"}
    assert states(run) == [(None, "none"), ("a", "active"), ("a", "arrived")]
    assert changes(run, "activity")[-2:] == ["moving", "idle"]
    assert said[2.0]["plan"] == [{"x": 4, "y": 1, "z": 0}]
    assert said[2.0]["actuators"]["speed"] > 0.5
    assert said[2.0]["pose"]["x"] == pytest.approx(run.path("rover")[40, 1], abs=1e-3)
    assert all(
        math.dist((4, 1), (s["pose"]["x"], s["pose"]["y"])) < 0.3
        for s in said.values()
        if not s["plan"] and s["order"]["id"]
    )
    fields = {f"{key}.{inner}" for key, value in said[2.0].items() if isinstance(value, dict) for inner in value}
    assert fields | {"activity"} == {field for field in STATUS_FIELDS if "*" not in field}


@pytest.mark.parametrize("body", ["differential", "omnidirectional", "car", "drone"])
def test_it_passes_its_route_in_order(scenario, body):
    order = {"id": 7, "route": [[4, 1], {"x": 4, "y": 4}], "target": [1, 1]}
    run = Simulated(scenario((0, order), robot={"body": body, "z": 3 * (body == "drone")}, duration="20s"))
    path = run.path("rover")
    arrived = min(t for t, status in statuses(run).items() if status["order"]["state"] == "arrived")
    first, second = (path[np.hypot(*(path[:, 1:3] - point).T) < 0.5][0, 0] for point in ([4, 1], [4, 4]))
    assert first < second < arrived
    assert [(each["x"], each["y"]) for each in statuses(run)[0.5]["plan"]] == [(4, 1), (4, 4), (1, 1)]


def test_a_repeat_changes_nothing_and_a_new_order_replaces_the_old(scenario):
    first, second = {"id": "a", "target": [6, 1]}, {"id": "b", "target": [1, 3]}
    once = Simulated(scenario((0, first), (2, second)))
    often = Simulated(scenario((0, first), (1, first), (2, second), (3, first), (7, {"target": [1.0, 3.0], "id": "b"})))
    assert statuses(once) == statuses(often)
    assert states(once)[1:] == [("a", "active"), ("b", "active"), ("b", "arrived")]


def test_an_order_that_was_overtaken_is_not_obeyed(scenario):
    late = [{"delay": {"by": "2s", "subject": "robot-order", "lasts": "500ms"}}]
    run = Simulated(scenario((0, {"id": "a", "target": [6, 1]}), (1, {"id": "b", "target": [1, 3]}), faults=late))
    assert states(run)[1:] == [("b", "active"), ("b", "arrived")]


@pytest.mark.parametrize("cancel", [{"id": "a", "cancel": True}, {"cancel": True}])
def test_a_cancelled_robot_brakes_and_stays(scenario, cancel):
    order = {"id": "a", "target": [9, 1]}
    run = Simulated(scenario((0, order), (1, {"id": "other", "cancel": True}), (2, cancel), (5, order)))
    x = run.path("rover")[:, 1]
    assert states(run)[1:] == [("a", "active"), ("a", "cancelled")]
    assert 3.5 < x[-1] == x.max() < 4.6
    assert (last(run)["activity"], last(run)["plan"]) == ("idle", [])


@pytest.mark.parametrize(
    ("order", "reason"),
    [
        ({"target": "dok"}, "Did you mean 'dock'"),
        ({"target": ["nan", 1]}, "not a possible number"),
        ({"target": [10**400, 1]}, "not a possible number"),
        ({"target": [11, 1]}, "outside the world"),
        ({"target": [2, 2, 90]}, "above or below"),
        ({"target": {"x": 2, "y": 2, "floor": "attic"}}, "a floor that the world lacks"),
        ({"target": [8, 8]}, "walls leave no way"),
        ({"target": [6.9, 8]}, "too near to a wall"),
        ({"target": {"x": 2}}, "neither a place nor a point"),
        ({"target": [2, 2], "route": [[3, 3], [8, 8]]}, "point 2 of its route"),
        ({"target": [2, 2], "route": "dock"}, "must be a list"),
        ({"target": [2, 2], "route": [[3, 3]] * 201}, "at most 200"),
        ({"target": [2, 2], "cancel": "maybe"}, "true or false"),
        ({"target": [2, 2], "id": None}, "its `id`"),
        ({"target": [2, 2], "id": "a"}, "another target"),
        ({}, "no `target`"),
    ],
)
def test_a_bad_order_is_refused_and_the_one_in_force_goes_on(scenario, order, reason):
    order = {"id": "bad"} | order
    run = Simulated(scenario((0, {"id": "a", "target": [2, 1]}), (0.5, order), duration="4s"))
    assert last(run)["order"] == {"id": "a", "state": "arrived"}
    assert last(run)["refused"]["id"] == order["id"]
    assert reason in last(run)["refused"]["reason"]
    assert len(run.decided("rover", "refusal")) == 1


def test_it_has_not_arrived_behind_a_wall_or_while_somebody_stands_on_its_target(scenario):
    keys = {"at": [2, 2.12], "radius": 0.1, "margin": 0.01}
    world = {"bounds": [[0, 0], [10, 10]], "walls": [[[0, 2], [9, 2]]]}
    walled = Simulated(scenario((0, {"id": 1, "target": [2, 1.88]}), robot=keys, world=world, duration="2s"))
    porter = {"id": "porter", "kind": "robot", "at": [4, 1]}
    blocked = Simulated(scenario((0, {"id": 1, "target": "dock"}), others=[porter]))
    assert states(walled)[-1] == states(blocked)[-1] == (1, "active")
    assert "waiting" in changes(blocked, "activity")[-2:]


def test_only_its_back_end_is_obeyed_and_other_robots_send_nothing(scenario):
    stranger = {"id": "stranger", "kind": "service", "mind": "orders:Script"}
    stranger["params"] = {"orders": [[0, name, {"id": 1, "target": "dock"}] for name in ("rover", "plain")]}
    run = Simulated(scenario(others=[stranger, {"id": "plain", "kind": "robot", "at": [1, 5]}], duration="2s"))
    assert states(run) == [(None, "none")]
    assert {sender for _, sender, _ in run.said("robot-status")} == {"rover"}
    assert run.path("plain")[-1, 1:3].tolist() == [1, 5]
    assert len(run.scenario.entries[-1].parts) == 1


def test_a_robot_with_a_mind_reports_but_takes_no_orders(scenario):
    mind = {"mind": "hil.services:Courier", "params": {"dispatcher": "server"}}
    run = Simulated(scenario((0, {"id": 1, "target": "dock"}), robot=mind, duration="1s"))
    assert last(run)["refused"] == {"id": 1, "reason": "this robot has a mind of its own"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reports_to": "sever"}, "Did you mean 'server'"),
        ({"reports_to": None, "status_period": 1}, "Add `reports_to`"),
    ],
)
def test_wrong_keys_are_refused(scenario, keys, message):
    with pytest.raises(hil.InputError, match=message):
        Simulated(scenario(robot=keys))


def test_a_target_on_another_floor(scenario):
    orders = [(0, {"id": "up", "target": "office"}), (1, {"id": "roof", "target": [1, 1, 6]})]
    run = Simulated(scenario(*orders, world=FLOORS, others=[LIFT], duration="40s"))
    arrived = next(status for status in statuses(run).values() if status["order"]["state"] == "arrived")
    assert (arrived["pose"]["floor"], arrived["pose"]["z"]) == ("first", 3)
    assert "riding" in changes(run, "activity")
    assert statuses(run)[0.5]["plan"][-1] == {"x": 1, "y": 4, "z": 3}
    assert "no lift can take" in arrived["refused"]["reason"]

    riding = next(t for t, status in statuses(run).items() if status["activity"] == "riding")
    cancelled = Simulated(scenario(orders[0], (riding, {"cancel": True}), world=FLOORS, others=[LIFT], duration="40s"))
    assert (last(cancelled)["activity"], last(cancelled)["pose"]["floor"]) == ("idle", "first")
    assert 2 < last(cancelled)["pose"]["x"] < 4.8  # clear of the lift's door
    assert cancelled.said("lift")[-1][2]["door_state"] == "closed"

    down = (riding + 2, {"id": "down", "target": {"x": 1, "y": 1, "floor": "ground"}})
    back = Simulated(scenario(orders[0], down, world=FLOORS, others=[LIFT], duration="60s"))
    assert (last(back)["order"], last(back)["pose"]["z"]) == ({"id": "down", "state": "arrived"}, 0)


def test_an_order_is_judged_from_the_landing_while_the_lift_passes_a_floor(scenario):
    express = LIFT | {"floors": ["ground", "roof"]}
    keys = {"world": FLOORS, "others": [express], "robot": {"at": [4, 1]}, "duration": "20s"}
    up = (0, {"id": "up", "target": [1, 1, 6]})
    passing = next(
        t for t, each in statuses(Simulated(scenario(up, **keys))).items() if each["pose"]["floor"] == "first"
    )
    orders = (passing, {"id": "on", "target": [2, 2, 6]}), (passing, {"id": "off", "target": "office"})
    status = last(Simulated(scenario(up, *orders, **keys)))
    assert (status["order"]["id"], status["refused"]["id"]) == ("on", "off")


def test_a_fleet_has_one_digest_on_any_hosts_and_after_a_resume(scenario):
    fleet = {"count": 3, "at": None, "area": [[1, 1], [3, 6]], "max_speed": 0.7, "period": "100ms"}
    orders = [
        (18 + n, {"id": "a", "route": [[4, 2 * n + 1]], "target": [5, 2 * n + 1]}, f"rover-{n}") for n in range(3)
    ]
    path = scenario(*orders, (22, orders[0][1] | {"target": "dock"}, "rover-0"), robot=fleet, duration="32s")
    whole = hil.Run(path, record="r.mcap").wait()
    final = {each.sender: each.body for each in hil.Recording("r.mcap").items("service/robot-status")}
    assert [(each["order"]["state"], round(each["pose"]["y"])) for each in final.values()] == [
        ("arrived", y) for y in (1, 3, 5)
    ]
    assert hil.Run(path, hosts=2, record=False).wait().digest == whole.digest
    assert hil.resume("r.mcap", at=21, record=False).wait().digest == whole.digest


def test_an_operator_can_give_an_order_and_a_goal_cancels_it(scenario):
    with hil.Run(scenario(), paused=True) as run:
        run.send("robot-order", {"id": 1, "target": "dock"}, to="rover")
        run.advance(5)
        run.go_to("rover", (1, 3))
        result = run.wait()
    assert states(result)[-2:] == [(1, "arrived"), (1, "cancelled")]


def test_its_health_follows_the_injected_faults(scenario):
    sensors = [
        {"type": "lidar", "beams": 4},
        {"type": "position_fix", "id": "fix"},
        {"type": "odometry", "mode": "off"},
    ]
    faults = [
        {"dropout": {"sensor": "scan"}},
        {"dropout": {"sensor": "fix", "probability": 0.5}},
        {"freeze": {}},
        {"bias": {"x": 1}},
        {"stall": {}},
        {"lag": {"by": "200ms"}},
        {"overspeed": {"factor": 2}},
    ]
    faults = [
        {kind: {"agent": "rover", "at": n, "lasts": 1, **keys}}
        for n, f in enumerate(faults)
        for kind, keys in f.items()
    ]
    said = statuses(Simulated(scenario(robot={"sensors": sensors}, faults=faults)))
    assert [(*said[n + 0.5]["sensors"].values(), said[n + 0.5]["actuators"]["health"]) for n in range(8)] == [
        ("stale", "ok", "off", "ok"),
        ("ok", "intermittent", "off", "ok"),
        ("frozen", "frozen", "off", "ok"),
        ("ok", "biased", "off", "ok"),
        ("ok", "ok", "off", "stalled"),
        ("ok", "ok", "off", "lagging"),
        ("ok", "ok", "off", "overspeed"),
        ("ok", "ok", "off", "ok"),
    ]


def test_a_real_body_obeys_and_says_when_it_is_stale_or_disarmed(scenario, write):
    unplug = [{"unplug": {"agent": "rover", "at": "1s", "lasts": "1s"}}]
    path = scenario((0, {"id": 1, "target": [2.5, 1]}), faults=unplug, robot={"max_speed": 0.5}, duration="10s")
    lidar = {"driver": "rplidar", "port": "/dev/lidar"}
    with with_fakes(path, write, [BASE, lidar], paused=True) as run:
        run.advance(5)
        run.arm("rover")
        result = run.wait()
    said = statuses(result)

    def health(t):
        return (
            said[t]["pose"]["health"],
            said[t]["actuators"]["health"],
            said[t]["sensors"]["scan"],
            said[t]["activity"],
        )

    assert health(0.5) == ("ok", "ok", "ok", "moving")
    assert health(2.0) == ("stale", "stale", "stale", "stopped")
    assert health(4.5) == ("ok", "disarmed", "ok", "stopped")
    assert "unplugged" in said[4.5]["actuators"]["reason"]
    assert last(result)["order"]["state"] == "arrived"
    assert hil.rerun(result.recording).difference is None


def test_a_real_body_that_is_told_a_false_pose_does_not_claim_to_have_arrived(scenario, write):
    bias = [{"bias": {"agent": "rover", "x": 1}}]
    result = with_fakes(scenario((0, {"id": 1, "target": [3, 1]}), faults=bias, duration="5s"), write).wait()
    assert last(result)["pose"]["x"] == pytest.approx(3, abs=0.1)
    assert (last(result)["pose"]["health"], states(result)[-1]) == ("biased", (1, "active"))


@pytest.mark.parametrize(
    "device",
    [{"driver": "ros2", "goal_topic": "goal_pose"}, {"driver": "vda5050", "manufacturer": "m", "serial_number": "s"}],
    ids=["goals", "vda5050"],
)
def test_a_real_body_that_finds_its_own_way(scenario, write, device):
    orders = (0, {"id": 1, "target": [2, 1]}), (6, {"id": 2, "target": [6, 1]}), (8, {"cancel": True})
    result = with_fakes(scenario(*orders, duration="13s"), write, device).wait()
    assert states(result)[1:] == [(1, "active"), (1, "arrived"), (2, "active"), (2, "cancelled")]
    assert (last(result)["activity"], 2.2 < last(result)["pose"]["x"] < 4) == ("idle", True)


def test_a_real_body_is_sent_to_another_floor(scenario, write):
    path = scenario(
        (0, {"id": 1, "target": "office"}), robot={"max_speed": 0.8}, world=FLOORS, others=[LIFT], duration=42
    )
    result = with_fakes(path, write).wait()
    assert (states(result)[1:], last(result)["pose"]["floor"]) == ([(1, "active"), (1, "arrived")], "first")


def test_a_body_that_takes_no_commands_refuses_orders(scenario, write):
    tag = {"driver": "dwm1001", "port": "/dev/tag"}
    result = with_fakes(scenario((0, {"id": 1, "target": "dock"}), duration="1s"), write, tag).wait()
    assert "takes goals" in last(result)["refused"]["reason"]


def test_the_fleet_scenario_passes_despite_lost_orders():
    lossy = "faults=[{loss: {subject: robot-order, lasts: 1500ms}}]"
    run = Simulated(SCENARIOS / "back_ends" / "fleet.yaml", [lossy])
    assert all(outcome.passed for outcome in run.outcomes().values())
