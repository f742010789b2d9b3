"""Both ends of VDA 5050 over Mosquitto, against npm's vda-5050-lib."""

import json
import math
import socket
import time

import pytest

from hil.hardware.drivers.vda5050.routes import SAME_POINT
from hil.hardware.readings import Drive, Goal, Pose
from tests.hardware.bench import Wired, against_fake, settings_of
from tests.support import PROGRAMS, Spy, background, wait_for

NAME = {"manufacturer": "lab", "serial_number": "a1", "map_id": "local"}
ROOT = "uagv/v2/lab/a1/"


def peer(program, broker, *arguments):
    folder = PROGRAMS / "vda5050"
    assert (folder / "node_modules").is_dir(), f"run `npm ci` in {folder}, as `make test` does"
    return background("node", folder / program, broker.url, *arguments, stderr=None)


def master_settings(broker):
    limits = {"speed": 1.5, "acceleration": 50}
    return settings_of("vda5050", **NAME, broker=broker.url, stale_after=10, limits=limits, spelling=["instantActions"])


@pytest.mark.realtime
def test_the_master_drives_an_independent_vehicle(broker):
    def state():
        return spy.bodies(ROOT + "state")[-1]

    def is_at(x, y):
        return math.dist((wired.readings[-1].x, wired.readings[-1].y), (x, y)) <= SAME_POINT

    east = Drive(1.5, 0, route=((50.0, 0.0),))
    with Spy(broker, ROOT + "state") as spy, peer("vehicle.js", broker) as vehicle:
        with Wired(master_settings(broker)) as wired:
            wired.arm()
            wired.until(lambda: is_at(2, 0), Drive(1.5, 0, route=((2.0, 0.0),)))
            assert max(each["orderUpdateId"] for each in spy.bodies(ROOT + "state")) >= 1

            wired.until(lambda: wired.readings[-1].x > 2.1, east)
            wired.until(lambda: state()["paused"] and not state()["driving"], Drive(0, 0, route=east.route))
            held = wired.readings[-1].x
            wired.until(lambda: wired.readings[-1].x > held + 0.2, east)

            wired.until(lambda: wired.readings[-1].heading > 1, Drive(0, 1, route=((3.0, 50.0),)))
            wired.until(lambda: is_at(3, 1), Drive(1.5, 0, route=((3.0, 1.0),)))

            wired.until(lambda: wired.readings[-1].x > 3.1, east)
            wired.until(lambda: state()["paused"])
            assert state()["nodeStates"]
            assert (wired.device.gate.disarm_reason, wired.device.driver.errors) == ("its commands stopped coming", 0)
        wait_for(lambda: not state()["nodeStates"])
        states = spy.bodies(ROOT + "state")
        ended = {each["actionType"] for s in states for each in s["actionStates"] if each["actionStatus"] == "FINISHED"}
        assert ended >= {"startPause", "stopPause", "cancelOrder"}
        assert not [each for s in states for each in s["errors"] if "order" in each["errorType"].lower()]
        assert max(math.hypot(s["velocity"]["vx"], s["velocity"]["vy"]) for s in states) == pytest.approx(1.5)

        with Wired(master_settings(broker)) as wired:
            wired.arm()
            left_at = wired.readings[-1].x
            wired.until(lambda: wired.readings[-1].x > left_at + 0.2, east)
            vehicle.kill()
            wired.until(lambda: not wired.device.gate.armed, east)
            assert wired.device.gate.disarm_reason == "it is not online"


def test_an_independent_fleet_manager_drives_the_vehicle(broker):
    settings = settings_of("vda5050-vehicle", **NAME, broker=broker.url, actions={"pick": "50ms"})
    place = [0.0, 0.0]

    def move():
        goal = wired.readings[-1].point if wired.readings else None
        away = math.dist(goal, place) if goal else 0
        if away:
            place[:] = (here + (there - here) * min(0.04 / away, 1) for here, there in zip(place, goal, strict=True))
        wired.device.driver.inform(Pose(*place, 0.0), float(bool(away)), 0.0, time.monotonic())
        return manager.poll() is not None

    with Wired(settings) as wired, peer("fleet_manager.js", broker) as manager:
        wired.until(move, timeout=60)
        assert [list(json.loads(line).values()) for line in manager.stdout] == [
            # the step, the error, whether it was cancelled, whether it awaits an update, the last node
            ["order", None, False, True, "B"],
            ["update", None, False, False, "C"],
            ["refusal", "noRouteError", False, False, "C"],
            ["cancel", None, True, False, "C"],
        ]
    assert wired.readings[-1] == Goal(None)


def test_the_vehicle_says_whether_it_is_connected(broker):
    def heard():
        return [body["connectionState"] for body in spy.bodies(ROOT + "connection")]

    with Spy(broker, ROOT + "connection") as spy:
        with Wired(settings_of("vda5050-vehicle", **NAME, broker=broker.url)) as wired:
            wired.until(lambda: wired.problem is None)
            wired.device.driver.inform(Pose(0.0, 0.0, 0.0), 0.0, 0.0, time.monotonic())
            wired.until(heard)
            wired.link._client.socket().shutdown(socket.SHUT_RDWR)
            wired.until(lambda: len(heard()) == 3)
        wait_for(lambda: heard() == ["ONLINE", "CONNECTIONBROKEN", "ONLINE", "OFFLINE"], 5)
    with Spy(broker, ROOT + "connection") as spy:
        assert wait_for(heard) == ["OFFLINE"]


@pytest.mark.realtime
def test_after_an_outage_the_vehicle_is_paused_and_given_nothing(broker):
    east = Drive(1.5, 0, route=((50.0, 0.0),))
    with against_fake(master_settings(broker), broker) as (wired, server):
        wired.arm()
        wired.until(lambda: wired.readings[-1].x > 0.1, east)
        broker.kill()
        wired.until(lambda: not wired.device.gate.armed, east)
        before = len(wired.sent)
        broker.start()
        with Spy(broker, ROOT + "state") as spy:
            wired.until(lambda: any(state["paused"] for state in spy.bodies(ROOT + "state")), east)
        assert not any(b"orderId" in sent or b"stopPause" in sent for sent in wired.sent[before:])
        assert server.fake.body.x < 1.5
