"""A real lift's device path, in simulated time. The test plays the lift, its mind and the robots' poses.

The lift's messages are written out by hand, after Open-RMF's definitions.
"""

import json
import math
from pathlib import Path

import pytest

import hil
from hil.config.bench import load_bench
from hil.config.scenario import load_scenario
from hil.core.messages import Message
from hil.hardware import calls
from hil.hardware.agent_devices import Notice
from hil.hardware.driver import Packet
from hil.hardware.host_devices import HostDevices
from hil.hardware.links import Closed, Opened
from hil.hardware.readings import CallLift
from hil.hardware.safety.obstacles import BodyPosition
from tests.hardware.lifts import BASE, RIDER, RMF, building

TICK = 0.02
AWAY = BodyPosition(1, 1, 0)
IN_THE_DOORWAY = BodyPosition(5, 2.5, 0)
AT_REST = {
    "lift_time": {"sec": 1, "nanosec": 0},
    "lift_name": "main",
    "available_floors": ["L1", "L2", "L3"],
    "current_floor": "L1",
    "destination_floor": "L1",
    "door_state": 0,
    "motion_state": 0,
    "available_modes": [1, 2],
    "current_mode": 1,
    "session_id": "",
}
HELD_OPEN = {"door_state": 2, "current_mode": 2, "session_id": "hil"}


class Rig:
    def __init__(self, write, device=RMF, robot=RIDER, other_devices=None):
        bench = load_bench(write("b.yaml", {"devices": {"lift": device, **(other_devices or {})}}))
        scenario = bench.attach(load_scenario(write("s.yaml", building(robot))))
        self.host = HostDevices(scenario, bench.devices, self)
        self.host.call(calls.Attach("lift", 1000.0))
        self.agent = self.host.agents["lift"]
        self.rider = scenario.entry_of_name("rider")
        self.now = 0.0
        self.state = dict(AT_REST)
        self.pose = AWAY
        self.floor = None
        self.is_paused = False
        self.written, self.messages, self.notices = [], [], []
        self.receive(Opened())

    def write(self, device, packet):
        self.written.append(packet)

    def call(self, call, event=None):
        for output in self.host.call(call, event):
            (self.notices if isinstance(output, Notice) else self.messages).append(output)

    def receive(self, event):
        self.call(calls.Receive(0, self.now, self.now, round(self.now * 1e9), True), event)

    def say(self, retained=False, **changes):
        self.receive(Packet(json.dumps(self.state | changes).encode(), "states", retained))

    def see(self, positions, gone=()):
        self.call(calls.UpdateBodies(self.rider.number, positions, list(gone), self.now, 0.5, not self.rider.real))

    def arm(self):
        self.run(TICK)
        self.call(calls.ApplyOrder("lift", "arm", self.now, 0))
        return self

    def hold(self):
        self.floor = "ground"
        self.arm().run(0.1).run(0.1, **HELD_OPEN)
        assert self.requests() == [(1, "L1")]
        return self

    def run(self, seconds, is_silent=False, **changes):
        self.state |= changes
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            t_ns = round(self.now * 1e9)
            if not is_silent:
                self.say()
            if self.pose is not None:
                self.see({self.rider.first: self.pose})
            serving = ("rider",) if self.floor else ()
            self.call(calls.SubmitCommand("lift", CallLift(self.floor, "".join(serving), serving), self.now))
            self.call(calls.Decide(None, self.now, t_ns, None, self.is_paused))
            self.call(calls.Tick(self.now, t_ns, True))
        return self

    def requests(self):
        """The type and the floor of each request since the last call."""
        bodies = [json.loads(packet.data) for packet in self.written]
        self.written.clear()
        return [(body["request_type"], body["destination_floor"]) for body in bodies]

    def said(self, sender="lift"):
        return [each.body for each in self.messages if isinstance(each, Message) and each.sender == sender]

    @property
    def hazard(self):
        return self.agent.hazard(self.now)


@pytest.fixture
def rig(write):
    return Rig(write)


def test_a_call_is_a_lift_request_and_waits_for_the_arming(rig):
    rig.floor = "first"
    assert rig.run(1).written == []
    [packet] = rig.arm().run(1).written
    assert (packet.topic, packet.retained) == ("requests", False)
    assert json.loads(packet.data) == {
        "lift_name": "main",
        "request_time": {"sec": 1001, "nanosec": 0},
        "session_id": "hil",
        "request_type": 1,
        "destination_floor": "L2",
        "door_state": 2,
    }


CART = RIDER | {"footprint": [[0.9, 0.2], [-0.2, 0.2], [-0.2, -0.2], [0.9, -0.2]]}


@pytest.mark.parametrize("floor", ["first", None], ids=["move", "release"])
@pytest.mark.parametrize(
    ("robot", "pose", "passes"),
    [
        (RIDER, IN_THE_DOORWAY, False),
        (RIDER, BodyPosition(5.29, 2.5, 0), False),
        (RIDER, BodyPosition(4.71, 3.0, 0), False),
        (RIDER, BodyPosition(5.45, 2.5, 0), True),
        (RIDER, BodyPosition(4.55, 2.5, 0), True),
        (RIDER, BodyPosition(4, 2.5, 0, vx=0.8), False),
        (RIDER, BodyPosition(6, 2.5, 0, vx=-0.8), False),
        (RIDER, BodyPosition(4.5, 2.5, 0, vx=-0.8), True),
        (RIDER, BodyPosition(4.5, 1, 0, vy=0.8), True),
        (RIDER, BodyPosition(4.7, 2.5, 3), True),
        (RIDER, BodyPosition(4.8, 2.5, 3), False),
        (CART, BodyPosition(4.2, 2.5, 0), False),
        (CART, BodyPosition(4.2, 2.5, 0, heading=math.pi / 2), True),
        (CART, BodyPosition(4.2, 2.5, 0, heading=math.pi / 2, turn_rate=-1.5), False),
    ],
)
def test_the_car_stays_while_a_robot_is_in_the_doorway_or_on_its_way_there(write, robot, pose, passes, floor):
    rig = Rig(write, robot=robot).hold()
    rig.pose, rig.floor = pose, floor
    request = (1, "L2") if floor else (0, "L1")
    assert rig.run(0.2).requests() == ([request] if passes else [])
    rig.pose = AWAY
    assert rig.run(0.2).requests() == ([] if passes else [request])


@pytest.mark.parametrize("devices", [{}, {"rider": BASE}], ids=["simulated", "real"])
@pytest.mark.parametrize(
    ("pose", "passes"), [(BodyPosition(3.5, 2.5, 0), False), (AWAY, True), (AWAY._replace(z=3), True)]
)
def test_a_stale_robot_keeps_the_car_if_it_could_have_reached_the_doorway(write, devices, pose, passes):
    rig = Rig(write, other_devices=devices).hold()
    rig.pose = pose
    rig.run(TICK).pose = None
    rig.run(1).floor = "first"
    assert bool(rig.run(0.1).requests()) == passes


def test_a_robot_that_was_never_heard_of_keeps_the_car_and_the_operator_is_told(rig):
    rig.pose, rig.floor = None, "first"
    assert rig.arm().run(2.1).requests() == []
    assert [notice.text for notice in rig.notices] == [
        "'lift' is not told to move or to close its door, because nothing has said where 'rider' is"
    ]


def test_a_robot_that_has_left_the_world_keeps_nothing(rig):
    rig.hold().pose = IN_THE_DOORWAY
    rig.run(0.1).pose, rig.floor = None, "first"
    rig.see({}, gone=[rig.rider.first])
    assert rig.run(0.6).requests() == [(1, "L2")]


@pytest.mark.parametrize(
    ("state", "requests"),
    [({"door_state": 1}, [(1, "L1")]), ({"door_state": 0}, []), ({"door_state": 0, "motion_state": 1}, [])],
    ids=["closing", "shut", "under way"],
)
@pytest.mark.parametrize("floor", ["first", None], ids=["called away", "released"])
def test_a_robot_that_gets_into_a_closing_door_reopens_it(rig, floor, state, requests):
    rig.hold().floor = floor
    assert rig.run(0.1).requests() == [(1, "L2") if floor else (0, "L1")]
    rig.run(0.1, **state).pose = IN_THE_DOORWAY
    assert rig.run(1).requests() == requests


def test_a_state_that_arrived_before_the_last_tick_is_not_stamped_as_older(rig):
    rig.hold().run(1)
    fire = Packet(json.dumps(rig.state | {"current_mode": 3}).encode(), "states")
    rig.call(calls.Receive(0, rig.now - 1, rig.now, round(rig.now * 1e9), True), fire)
    stamps = [message.stamp_ns for message in rig.messages]
    assert (rig.said()[-1]["current_mode"], stamps) == ("fire", sorted(stamps))


def test_a_hold_that_runs_out_is_renewed_while_the_move_is_withheld(write):
    profile = write("p.yaml", Path(RMF["profile"]).read_text() + "repeat: 1s\n")
    rig = Rig(write, RMF | {"profile": str(profile)}).hold()
    rig.pose, rig.floor = IN_THE_DOORWAY, "first"
    assert rig.run(3).requests() == [(1, "L1")] * 3


def test_a_pause_a_disarming_and_the_end_release_nothing(rig):
    rig.hold().is_paused = True
    rig.floor = None
    rig.run(1).call(calls.ApplyOrder("lift", "disarm", rig.now, 0))
    rig.is_paused = False
    rig.run(1).call(calls.ShutDown(0, rig.now))
    assert (rig.written, rig.host.devices[0].emergency_stop) == ([], [])
    assert "'lift' was still held when the run ended" in str(list(rig.host.findings(10**9)))


def test_nothing_is_sent_again_after_a_reconnection(rig):
    rig.hold().receive(Closed("gone"))
    rig.run(1, is_silent=True).receive(Opened())
    assert rig.run(5, door_state=0).written == []


@pytest.mark.parametrize(("session", "requests"), [("hil", [(0, "L1")]), ("another fleet", [])])
def test_only_a_hold_of_an_earlier_run_is_released_on_arming(rig, session, requests):
    assert rig.run(0.1, **HELD_OPEN | {"session_id": session}).arm().run(1).requests() == requests


def test_a_lift_in_use_is_asked_again_and_nobody_boards_it(rig):
    rig.floor = "ground"
    rig.run(0.1, **HELD_OPEN | {"session_id": "another fleet"}).arm().run(4)
    assert rig.requests() == [(1, "L1")] * 2
    assert (rig.said()[-1]["serving"], rig.said()[-1]["waiting"]) == ([], ["rider"])
    assert rig.run(0.1, session_id="hil").said()[-1]["serving"] == ["rider"]


def test_a_lift_that_is_not_commanded_is_only_followed(write):
    rig = Rig(write, RMF | {"commanded": False})
    rig.floor = "first"
    rig.arm().run(1, current_floor="L3", door_state=2).call(calls.ShutDown(0, rig.now))
    assert (rig.written, rig.said()[-1]["z"], rig.said("lift-door-second")[-1]["open"]) == ([], 6, 1)


@pytest.mark.parametrize(
    ("changes", "hazard", "mode"),
    [
        ({"current_mode": 3}, "it is in fire mode", "fire"),
        ({"current_mode": 4}, "it is in offline mode", "offline"),
        ({"current_mode": 5}, "it is in emergency mode", "emergency"),
        ({"current_mode": 0}, "the unknown mode 0", "offline"),
        ({"current_floor": "B2"}, "the unknown floor 'B2', which is not in `floors`", "offline"),
        ({"motion_state": 3}, "the unknown motion 3", "offline"),
        ({"door_state": None}, "the unknown door None", "offline"),
        ({"lift_name": "other"}, "it has sent no reading for 3.5 s", "offline"),
        ({"is_silent": True}, "it has sent no reading for 3.5 s", "offline"),
    ],
)
def test_a_lost_lift_has_shut_doors_and_names_its_callers(rig, changes, hazard, mode):
    rig.hold().run(3.6 if "3.5 s" in hazard else TICK, **changes)
    assert hazard in rig.hazard
    assert not rig.agent.actuators[0].gate.armed
    state = rig.said()[-1]
    assert (state["current_mode"], state["door_state"], state["waiting"]) == (mode, "closed", ["rider"])
    assert rig.said("lift-door-ground")[-1] == {"state": "unknown", "open": 0}
    rig.run(0.1, **AT_REST | HELD_OPEN)
    assert (rig.hazard, rig.said("lift-door-ground")[-1]["open"], rig.said()[-1]["serving"]) == (None, 1, [])


@pytest.mark.parametrize("data", [b'{"current_floor": "L', b"[]", b"\xff\xfe", b"7"])
def test_an_unreadable_state_loses_the_lift(rig, data):
    rig.hold().receive(Packet(data, "states"))
    assert "it sent an unexpected" in rig.hazard


def test_a_retained_state_is_not_believed(rig):
    rig.say(retained=True, **HELD_OPEN)
    assert (rig.run(1, is_silent=True).hazard, rig.messages) == ("it has sent no reading", [])
    assert "is retained, so the run waits for a new one" in str(rig.notices)


def test_a_missing_field_is_named(rig):
    del rig.state["motion_state"]
    assert "no field motion_state on states" in rig.run(0.1).hazard


@pytest.mark.parametrize("floor_on_the_way", ["L1", "L2", "L3"], ids=["left", "passed", "nearest"])
def test_a_slow_car_that_leaves_by_itself_does_not_arrive_early(rig, floor_on_the_way):
    rig.run(0.1).run(1, motion_state=1, destination_floor="L3").run(9, current_floor=floor_on_the_way)
    heights = [state["z"] for state in rig.said()]
    assert heights == sorted(heights)
    assert heights[-1] == pytest.approx(5.8)
    assert {state["current_floor"] for state in rig.said()} == {"ground"}
    rig.run(0.1, door_state=2)  # A door cannot be open on the way.
    assert {each["open"] for floor in ("ground", "first", "second") for each in rig.said(f"lift-door-{floor}")} == {0}
    state = rig.run(TICK, current_floor="L3", motion_state=0).said()[-1]
    assert (state["z"], state["current_floor"], state["door_state"]) == (6, "second", "open")


def test_a_car_that_stops_on_the_way_is_not_at_a_floor(rig):
    rig.run(0.1).run(0.5, motion_state=1, destination_floor="L2").run(1, motion_state=0)
    assert rig.said()[-1]["z"] == pytest.approx(1, abs=0.1)


def test_the_gap_shrinks_from_the_moment_that_the_car_is_called_away(rig):
    rig.hold().floor = "first"
    rig.run(0.3)
    assert rig.said()[-1]["door_state"] == "moving"
    assert 0.3 < rig.said("lift-door-ground")[-1]["open"] < 0.7


def test_a_floor_with_quotes_stays_text(write):
    rig = Rig(write, RMF | {"floors": RMF["floors"] | {"first": 'the "{session}" deck'}})
    rig.floor = "first"
    assert rig.arm().run(0.1).requests() == [(1, 'the "{session}" deck')]


READ = {name: {"topic": name} for name in ("floor", "door", "motion")}
SEND = {"go": {"topic": "go/{floor}"}, "release": {"topic": "free"}}
PLAIN = {"driver": "mqtt-lift", "floors": RMF["floors"], "read": READ, "send": SEND}


def test_a_lift_that_is_online_again_is_lost_until_it_has_told_its_whole_state(write):
    rig = Rig(write, PLAIN | {"read": READ | {"online": {"topic": "up"}}})

    def hazard_after(**payloads):
        for topic, payload in payloads.items():
            rig.receive(Packet(payload.encode(), topic))
        return rig.hazard

    assert hazard_after(up="online", floor="l2", door="Open", motion="stopped") is None
    assert hazard_after(up="offline") == "it is not online"
    assert hazard_after(up="online", door="open") == "it has not told its whole state since it was lost"
    assert hazard_after(floor="L2", motion="stopped") is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"floors": {"ground": 1, "first": 2}}, "'lift' serves 'second'"),
        ({"floors": RMF["floors"] | {"secnd": 9}}, "no floor 'secnd'. Did you mean 'second'"),
        ({"floors": {"ground": "g", "first": "G", "second": 2}}, "two floors have the same name"),
        ({"floors": RMF["floors"] | {"first": "#1"}}, "wildcards"),
        ({"send": {}}, "`commanded: false` to only listen"),
        ({"send": {"go": SEND["go"]}}, "give both"),
        ({"send": SEND | {"go": {"topic": "go"}}}, "must say which floor"),
        ({"send": SEND | {"query": SEND["release"]}}, "cannot be a command"),
        ({"send": SEND | {"release": {"topic": "door"}}}, "both sent to and read"),
        ({"read": READ | {"door": {"topic": "d", "values": {1: "opn"}}}}, "Did you mean 'open'"),
        ({"read": READ | {"door": {"topic": "d", "values": {1: "open"}}}}, "no word for 'closed'"),
        ({"read": {"floor": READ["floor"], "door": READ["door"]}}, "motion"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(write, changes, message):
    with pytest.raises(hil.InputError, match=message):
        Rig(write, PLAIN | changes)
