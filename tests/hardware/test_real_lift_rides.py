"""Robots ride a real lift, which is its fake, through the whole device path in simulated time."""

import json

import pytest

from hil.core.faults import Fault
from hil.core.messages import Frame, Source
from hil.core.time import SECOND
from hil.hardware import calls
from hil.hardware.drivers import find_fake
from tests.hardware.lifts import BASE, CHECKS, LIFT, RIDER, RMF, UPSTAIRS, WORLD
from tests.support import thorough

BODIES = pytest.mark.parametrize("devices", [{}, {"rider": BASE}], ids=["simulated", "real"])
PASSER = {"id": "passer", "kind": "robot", "at": [1, 0.5], "goal": [1, 4.5], "max_speed": 0.3}
MINDS = '''
import hil


class Lingerer(hil.Agent):
    """It stops in the doorway, and sends `request` from there. It drives into the car at 9 s."""

    request: dict | None

    def step(self, state, me):
        car = me.latest("lift", "lift") or {}
        is_open = car.get("door_state") == "open"
        has_arrived = me.position[0] > 4.85
        me.drive(0.5 if is_open and me.position[0] < (4.85 if me.t < 9 else 5.8) else 0, 0)
        request = self.request if has_arrived else {"request_type": "agv", "destination_floor": "ground"}
        if request:
            me.send("lift_request", request, to="lift")


class Caller(hil.Agent):
    """It calls the lift once, and never comes."""

    def step(self, state, me):
        if not me.t:
            me.send("lift_request", {"request_type": "agv", "destination_floor": "ground"}, to="lift")


class Creeper(hil.Agent):
    """It drives into the car, and then creeps on whatever the lift says."""

    def step(self, state, me):
        me.drive(0 if me.t < 1 else 0.5 if me.position[0] < 5.3 else 0.1, 0)
        me.send("lift_request", {"request_type": "agv", "destination_floor": "ground"}, to="lift")
'''
LINGERS = RIDER | {"at": [4.2, 2.5], "mind": "lingerer:Lingerer"}


class Ride:
    def __init__(self, loop_of, devices, *agents, duration="16s", **scenario):
        self.loop = loop = loop_of({"lift": RMF, **devices}, LIFT, *agents, world=WORLD, duration=duration, **scenario)
        self.fakes = []
        for device, agent in zip(loop.host.devices, loop.host.owners, strict=True):
            x, y, _, heading = agent.entry.starts[0].tolist()
            self.fakes.append(find_fake(device.settings)(device.settings, (x, y, heading)))
            self.fakes[-1].attach(agent.entry, loop.scenario.world)
        self.lift = self.fakes[0]
        self.requests = []
        """Each with its time, and the rider's x at that time."""
        obey = self.lift.received

        def received(packet, now):
            body = json.loads(packet.data)
            self.requests.append((body["request_type"], body["destination_floor"], now, self.position()[0]))
            obey(packet, now)

        self.lift.received = received
        self._steps = loop.steps(*self.fakes)

    def position(self, name="rider"):
        number = self.loop.scenario.entry_of_name(name).number
        frames = (item for item in reversed(self.loop.items) if isinstance(item, Frame) and item.entry == number)
        latest = next(frame for frame in frames if frame.source <= Source.MEASURED and len(frame.agents))
        return latest.motion[0, :3].tolist()

    def until(self, condition):
        assert any(now > 0.1 and condition() for now in self._steps)
        return self

    def finish(self):
        for _ in self._steps:
            pass
        return self.loop.result()


@BODIES
def test_a_good_robot_rides_and_the_lift_is_released(loop_of, devices):
    ride = Ride(loop_of, devices, RIDER | UPSTAIRS, checks=CHECKS, duration="24s")
    result = ride.finish()
    assert (result.verdict, result.notes) == ("pass", ())
    assert [request[:2] for request in ride.requests] == [(1, "L1"), (1, "L2"), (0, "L2")]
    assert all(abs(x - 5) > 0.4 for *_, x in ride.requests)


@BODIES
@pytest.mark.parametrize("door_senses", [False, *thorough([True])])
@pytest.mark.parametrize(
    "request_body",
    [{"request_type": "agv", "destination_floor": "first"}, {"request_type": "end_session"}, None],
    ids=["it asks for the move", "it ends its session", "its hold times out"],
)
def test_a_robot_in_the_doorway_keeps_the_car(loop_of, write, monkeypatch, devices, door_senses, request_body):
    if not door_senses:  # The device path must not need the help of the lift's mind.
        monkeypatch.setattr("hil.models.lift.DOOR_OBSTRUCTED", "unheard")
    write("lingerer.py", MINDS)
    lingerer = LINGERS | {"params": {"request": request_body}}
    caller = RIDER | {"id": "caller", "floor": "second", "at": [4, 1]} | UPSTAIRS | {"enters": 1}
    ride = Ride(loop_of, devices, lingerer, caller, duration="12s")
    ride.finish()
    first, (_, floor, t, x), *_ = ride.requests
    assert first[:2] == (1, "L1")
    assert floor in ("L2", "L3")
    assert (t > 9, x > 5.3) == (True, True)


@BODIES
@pytest.mark.parametrize("when", ["waiting", "boarding"])
def test_a_lost_lift_stops_its_robot_and_no_other(loop_of, devices, when):
    ride = Ride(loop_of, devices, RIDER | UPSTAIRS, PASSER, checks=CHECKS, duration="9s")
    ride.until(lambda: ride.requests if when == "waiting" else ride.position()[0] > 4.6)
    ride.lift.fire(ride.loop.now)
    before, passer = ride.position(), ride.position("passer")
    result = ride.finish()
    assert ride.position() == pytest.approx(before, abs=0.4)
    assert ride.position("passer")[1] > passer[1] + 0.5
    assert len(ride.requests) == 1
    assert result.verdict == "invalid"
    assert "'lift' was stopped because it is in fire mode" in result.problems[0]


@BODIES
def test_a_mind_cannot_drive_on_in_a_lift_that_has_fallen_silent(loop_of, write, monkeypatch, devices):
    if devices:  # The gate must not need the mind's help.
        monkeypatch.setattr("hil.models.robot.mind.stranded_members", lambda *_: [])
    write("lingerer.py", MINDS)
    ride = Ride(loop_of, devices, LINGERS | {"mind": "lingerer:Creeper"}, duration="9s")
    ride.until(lambda: ride.position()[0] > 5.4).lift.silent(ride.loop.now)
    lost_at = ride.until(lambda: ride.loop.agent.hazard(ride.loop.now)).position()
    assert ride.finish().verdict == "invalid"
    assert ride.position() == pytest.approx(lost_at, abs=0.05)
    assert lost_at[0] > 5.6
    assert ("'rider' waits, because it depends on 'lift', which is lost" in ride.loop.notices) == bool(devices)


@BODIES
def test_a_lift_that_leaves_by_itself_with_a_robot_in_its_doorway_fails_the_run(loop_of, write, devices):
    write("lingerer.py", MINDS)
    ride = Ride(loop_of, devices, LINGERS | {"params": {"request": None}}, duration="4s")
    ride.until(lambda: ride.position()[0] > 4.85).lift.leaves(ride.loop.now)
    failed = {check.name: check.detail for check in ride.finish().checks if not check.passed}
    assert "while rider was in its doorway" in failed["obstacle:lift"]
    assert len(ride.requests) == 1


@BODIES
def test_a_robot_that_an_injected_fault_stops_in_the_doorway_rides_on_afterwards(loop_of, devices):
    ride = Ride(loop_of, devices, RIDER | UPSTAIRS, checks=CHECKS, duration="24s")
    ride.until(lambda: ride.position()[0] > 4.7)
    start_ns = ride.loop.t_ns
    ride.loop.call(calls.InjectFault(Fault("unplug", 0, start_ns, start_ns + 2 * SECOND, (0, 1))))
    ride.until(lambda: ride.loop.t_ns > start_ns + 3 * SECOND).loop.arm()
    result = ride.finish()
    assert (result.verdict, result.problems) == ("pass", ()), result.checks


@pytest.mark.parametrize("fault", [{"unplug": {}}, {"dropout": {"probability": 1}}, {"corrupt": {"probability": 0.5}}])
def test_an_injected_fault_excuses_the_loss(loop_of, fault):
    faults = [{kind: keys | {"agent": "lift", "at": 1, "lasts": 5}} for kind, keys in fault.items()]
    ride = Ride(loop_of, {}, RIDER | UPSTAIRS, checks=CHECKS, faults=faults, duration="22s")
    ride.until(lambda: ride.loop.now > 7).loop.arm()
    result = ride.finish()
    assert (result.verdict, result.problems) == ("pass", ())
    assert any("injected faults kept 'lift' silent" in note for note in result.notes)


@BODIES
def test_a_rider_is_carried_by_a_lift_that_leaves_by_itself_and_still_arrives(loop_of, devices):
    ride = Ride(loop_of, devices, RIDER | UPSTAIRS, checks=CHECKS, duration="34s")
    ride.until(lambda: ride.position()[0] > 5.5).lift.leaves(ride.loop.now)
    ride.until(lambda: ride.position()[2] == 6)
    assert ride.finish().verdict == "pass"


def test_a_person_in_the_doorway_keeps_the_car(loop_of, write):
    write("lingerer.py", MINDS)
    person = {"id": "person", "kind": "pedestrian", "at": [4.7, 2.5], "stays": 5}
    ride = Ride(loop_of, {}, RIDER | {"at": [1, 1], "mind": "lingerer:Caller"}, person, duration="7s")
    ride.finish()
    [call, (kind, _, t, _)] = ride.requests
    assert (call[:2], kind, 5 < t < 6) == ((1, "L1"), 0, True)


def test_a_stuck_lift_fails_the_run_and_is_reported(loop_of):
    ride = Ride(loop_of, {}, RIDER | UPSTAIRS, checks=CHECKS, duration="11s")
    ride.lift.stuck(0)
    assert [check.passed for check in ride.finish().checks] == [False, False, True]
    assert "'lift' has not moved 10 s after it was called to 'ground'" in ride.loop.notices


@BODIES
def test_a_robot_stays_in_a_car_whose_floors_are_mixed_up_in_the_bench(loop_of, devices):
    ride = Ride(loop_of, devices, RIDER | UPSTAIRS, checks=CHECKS, duration="16s")
    ride.lift._heights["first"] = -3.0
    result = ride.finish()
    assert result.verdict == "invalid"
    assert "it went down from 'ground' to 'first'" in result.problems[0]
    assert ride.position()[0] > 5.3


@BODIES
def test_a_rider_that_is_stuck_between_two_floors_has_reached_neither(loop_of, devices):
    checks = [{"reaches": {"agent": "rider", "point": [6, 2.5], "floor": "ground", "tolerance": 1}}]
    rider = RIDER | {"floor": "first", "goal": [3.5, 2.5], "goal_floor": "ground"}
    ride = Ride(loop_of, devices, rider, checks=checks, duration="14s")
    ride.until(lambda: len(ride.requests) == 2 and ride.position()[2] < 2).lift.stuck(ride.loop.now)
    assert ride.finish().verdict == "fail"
