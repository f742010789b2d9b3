"""The master against an independent vehicle, in simulated time."""

import json
import math
from dataclasses import replace

import pytest

from hil.hardware.driver import Packet
from hil.hardware.drivers.vda5050.master import Vda5050Master
from hil.hardware.readings import Drive
from tests.hardware.bench import settings_of
from tests.hardware.vda5050_stand_in import StandIn

ROOT = "uagv/v2/lab/a1/"
EAST = Drive(0.5, 0, route=((900.0, 0.0),))
NORTH = Drive(0.5, 0, route=((0.0, 900.0),))
HOLD = replace(EAST, v=0.0)
NEVER = math.inf
ISAAC = {"is_isaac": True, "eventful": False, "state_interval": 1.0, "visualization_interval": NEVER}
INORBIT = {"eventful": False, "state_interval": 5.0, "visualization_interval": 1.0}
FORGETFUL = {"remembers_actions": False, "cancel_lifts_pause": True, "velocity_frame": "map"}
VEHICLES = {
    "plain": {},
    "inorbit": INORBIT,
    "isaac": ISAAC,
    "forgetful": FORGETFUL,
    "never paused": {"shows_pause": False},
    "no paused key": {"shows_pause": None},
    "cancels at a node": {"cancels_at_node": True},
}
every_vehicle = pytest.mark.parametrize("habits", VEHICLES.values(), ids=VEHICLES)


def to(x, y=0.0):
    return Drive(0.5, 0, route=((x, y),))


class Session:
    """One run of the master. As in the product, a vehicle that is unavailable is stopped, and stays so."""

    def __init__(self, vehicle, **keys):
        self.vehicle, self.sent, self.poses, self.fault = vehicle, [], [], None
        self.master = Vda5050Master(settings_of("vda5050", manufacturer="lab", serial_number="a1", **keys))
        self.master.opened(vehicle.now)
        self.run(0.1)

    def run(self, seconds, drive=None, lost=(), alter=lambda subject, body: body):
        """Messages on the subjects in `lost` do not arrive. Ends early at a new fault."""
        for _ in range(round(seconds / 0.02)):
            now = self.vehicle.now + 0.02
            for subject, body in self.vehicle.step(now):
                if subject not in lost:
                    packet = Packet(json.dumps(alter(subject, body)).encode(), ROOT + subject)
                    self.poses += self.master.received(packet, now)
            if not self.master.available and not self.fault:
                self.fault = self.master.unavailable_because
                self.stop()
                break
            if drive and not self.fault:
                self.master.command(drive, now)
            self.master.tick(now)
            self.deliver(self.master.take_output(), lost)
        return self

    def stop(self):
        self.master.stop(self.vehicle.now)
        return self

    def close(self):
        self.stop().master.closing(self.vehicle.now)
        self.deliver(self.master.take_output())
        idle(self.vehicle, 3)

    def deliver(self, packets, lost=()):
        for packet in packets:
            self.sent.append(json.loads(packet.data))
            if (subject := packet.topic.removeprefix(ROOT)) not in lost:
                self.vehicle.receive(subject, packet.data)

    @property
    def orders(self):
        return [body for body in self.sent if "nodes" in body]

    @property
    def actions(self):
        return [action["actionType"] for body in self.sent for action in body.get("actions", ())]

    @property
    def changes(self):
        return [action for action in self.actions if action != "stateRequest"]


def idle(vehicle, seconds):
    for _ in range(round(seconds / 0.02)):
        vehicle.step(vehicle.now + 0.02)


def under_way(**habits):
    session = Session(StandIn(**habits)).run(4, EAST)
    assert (session.vehicle.x > 0.5, session.fault) == (True, None)
    return session


def test_a_route_is_released_a_little_at_a_time_and_never_beyond_its_end():
    session = Session(vehicle := StandIn())
    for _ in range(600):
        session.run(0.02, Drive(0.5, 0, route=((2, 0), (2, 2)) if vehicle.x < 1.99 else ((2, 2),)))
        for node in vehicle.nodes:
            assert node["x"] + node["y"] <= min(vehicle.x + vehicle.y + 1.001, 4)
    assert (vehicle.x, vehicle.y) == pytest.approx((2, 2), abs=0.02)
    assert [order["orderUpdateId"] for order in session.orders] == list(range(len(session.orders)))
    assert (session.changes, vehicle.dropped, session.master.alerts) == ([], [], [])


@pytest.mark.parametrize(("top_speed", "sent"), [(None, 0.4), (0.2, 0.2), (0.9, 0.4)])
def test_edges_have_the_lesser_speed(top_speed, sent):
    session = Session(StandIn(), limits={"speed": 0.4}).run(5, replace(EAST, top_speed=top_speed))
    assert {edge["maxSpeed"] for order in session.orders for edge in order["edges"]} == {sent}


def test_a_vehicle_that_is_cut_off_stops_within_the_release():
    session = Session(vehicle := StandIn(), release=0.6).run(2, EAST)
    x = vehicle.x
    session.run(10, EAST, lost=("order", "instantActions"))
    idle(vehicle, 5)
    assert x < vehicle.x <= x + 0.6


@pytest.mark.parametrize("name", ["plain", "inorbit", "forgetful", "never paused", "isaac"])
def test_a_route_that_becomes_shorter_takes_back_what_was_released(name):
    session = Session(vehicle := StandIn(**VEHICLES[name]), release=4).run(3, EAST)
    assert vehicle.nodes[-1]["x"] == 4
    session.run(10, to(2.5))
    assert (vehicle.x, max(pose.x for pose in session.poses), session.fault) == (2.5, 2.5, None)


@every_vehicle
def test_a_hold_stops_the_vehicle_and_it_goes_on_afterwards(habits):
    session = Session(vehicle := StandIn(**habits), release=4).run(3, EAST)
    x = vehicle.x
    session.run(6, HOLD)
    assert (vehicle.x - x < 0.65, vehicle.speed) == (True, 0)
    session.run(6, EAST)
    assert (vehicle.x - x > 2, session.fault, session.master.alerts, vehicle.dropped) == (True, None, [], [])


@every_vehicle
def test_a_stop_stops_the_vehicle_and_it_goes_on_afterwards(habits):
    session = Session(vehicle := StandIn(**habits), release=4).run(3, EAST)
    x = vehicle.x
    session.stop().run(6)
    assert (vehicle.x - x < 0.65, vehicle.speed) == (True, 0)
    session.run(15, EAST)
    assert (vehicle.x > 5, session.fault, session.master.alerts) == (True, None, [])


def test_a_vehicle_that_cannot_pause_is_stopped_before_its_state_shows_the_order():
    session = Session(vehicle := StandIn(**ISAAC | {"state_interval": 1.5})).run(4, EAST).stop().run(3)
    count = len(session.orders)
    while len(session.orders) == count:
        session.run(0.02, EAST)
    x = vehicle.x
    assert session.stop().run(4).vehicle.x - x < 0.05


def test_a_hold_keeps_the_order():
    session = under_way().run(2, HOLD).run(2, EAST)
    assert (session.changes, len({order["orderId"] for order in session.orders})) == (["startPause", "stopPause"], 1)


def test_a_lost_stop_is_repeated_and_the_old_order_is_not_resumed():
    session = Session(vehicle := StandIn(), release=4).run(2, EAST)
    session.stop().run(0.3, lost=("instantActions",)).run(3)
    x = vehicle.x
    assert (vehicle.paused, x < 1.5) == (True, True)
    session.run(5, to(x, 0.5))
    assert (vehicle.x, vehicle.y) == pytest.approx((x, 0.5), abs=0.002)


def test_a_lost_order_is_sent_again():
    session = Session(vehicle := StandIn()).run(0.4, EAST, lost=("order",)).run(0.6, EAST)
    first, second = session.orders
    assert (first["nodes"], vehicle.order_id) == (second["nodes"], first["orderId"])


def test_a_mind_that_turns_on_the_spot_has_the_vehicle_face_its_route():
    vehicle = under_way().run(5, Drive(0, 1.5, route=((2.0, 900.0),))).vehicle
    assert (vehicle.y, vehicle.theta) == (0, pytest.approx(math.pi / 2, abs=0.3))


def test_a_cancel_that_cannot_finish_on_the_route_is_reported():
    session = Session(vehicle := StandIn(cancels_at_node=True), release=4).run(2, EAST).run(20, NORTH)
    assert (vehicle.x < 1.2, vehicle.paused) == (True, True)
    assert "only at its next node" in session.master.alerts[0]
    assert "Clear the order on the vehicle" in session.fault


def test_a_vehicle_that_refuses_every_order_is_reported():
    session = Session(StandIn(keys=("actions", "actionType", "other"))).run(6, EAST)
    assert session.master.alerts == ["it does not move, although the mind wants it to move"]


@pytest.mark.parametrize("habits", [{}, INORBIT, ISAAC])
def test_a_vehicle_that_wants_another_spelling_gets_no_order(habits):
    session = Session(StandIn(keys=("instantActions", "actionType", "allowedDeviationXY"), **habits)).run(5, EAST)
    assert (session.orders, "spelling: [instantActions]" in session.fault) == ([], True)


@pytest.mark.parametrize(
    ("keys", "spelling"),
    [
        (("actions", "actionType", "allowedDeviationXY"), []),
        (("instantActions", "actionType", "allowedDeviationXY"), ["instantActions"]),
        (("actions", "actionName", "allowedDeviationXy"), ["actionName", "allowedDeviationXy"]),
    ],
)
def test_one_spelling_is_sent(keys, spelling):
    session = Session(vehicle := StandIn(keys=keys), spelling=spelling).run(2, EAST)
    session.deliver(session.master.emergency_stop())
    idle(vehicle, 1)
    assert (vehicle.x > 0.5, vehicle.paused, vehicle.dropped) == (True, True, [])


@pytest.mark.parametrize("habits", [{}, INORBIT, ISAAC, {"state_interval": 1.0, "visualization_interval": NEVER}])
def test_a_vehicle_that_is_only_watched_is_sent_nothing(habits):
    session = Session(StandIn(**habits)).stop().run(70)
    session.close()
    assert (session.sent, session.fault, session.master.will()) == ([], None, None)


@pytest.mark.parametrize(("commanded", "sent"), [(True, ["stateRequest"]), (False, [])])
def test_a_silent_vehicle_is_asked_for_a_first_position(commanded, sent):
    idle(vehicle := StandIn(visualization_interval=NEVER), 1)
    session = Session(vehicle, commanded=commanded).run(20)
    assert (session.actions, len(session.poses)) == (sent, len(sent))


@pytest.mark.parametrize("drive", [EAST, HOLD])
def test_a_vehicle_that_reports_by_itself_is_rarely_asked(drive):
    assert Session(StandIn()).run(60, drive).actions.count("stateRequest") <= 7


@pytest.mark.parametrize("drive", [replace(EAST, top_speed=0.1), HOLD])
def test_a_vehicle_that_must_be_asked_stays_fresh_and_its_list_of_actions_short(drive):
    session = Session(vehicle := StandIn(visualization_interval=NEVER)).run(3, EAST)
    for _ in range(200):
        before = len(session.poses)
        session.run(1, drive)
        assert (len(session.poses) > before, len(vehicle.actions) < 130, session.fault) == (True, True, None)


@every_vehicle
@pytest.mark.parametrize("ending", ["in order", "by the guard", "at the goal"])
def test_the_next_run_lifts_the_pause_that_a_run_has_left(habits, ending):
    first = Session(vehicle := StandIn(**habits), release=2).run(8 if ending == "at the goal" else 2.5, to(2))
    if ending == "by the guard":
        first.deliver(first.master.emergency_stop())
        idle(vehicle, 3)
    else:
        first.close()
    assert vehicle.speed == 0
    assert vehicle.x < 2 or ending == "at the goal"
    second = Session(vehicle).run(10, EAST)
    assert (vehicle.x > 3, second.fault, second.master.alerts) == (True, None, [])


def test_each_emergency_stop_has_ids_of_its_own():
    messages = []
    for date in (1.8e9, 1.8e9 + 0.001):
        master = Vda5050Master(settings_of("vda5050", manufacturer="lab", serial_number="a1"))
        master.set_date(date, 0.0)
        messages.append(json.loads(master.emergency_stop()[0].data))
    assert [action["actionType"] for action in messages[0]["actions"]] == ["startPause", "cancelOrder"]
    assert len({action["actionId"] for message in messages for action in message["actions"]}) == 4


def press(vehicle, how, on):
    if how == "button":
        vehicle.paused = on
    else:
        vehicle.act("startPause" if on else "stopPause", f"anna-{on}")


@pytest.mark.parametrize("how", ["button", "message"])
@pytest.mark.parametrize("when", ["before the run", "under way", "after a run"])
def test_a_pause_that_a_person_set_outlasts_arming_and_the_run(how, when):
    vehicle = StandIn()
    if when == "after a run":
        Session(vehicle).run(2, EAST).close()
        press(vehicle, "message", on=False)
    session = Session(vehicle).run(2, EAST) if when == "under way" else None
    press(vehicle, how, on=True)
    session = (session or Session(vehicle)).run(2, EAST)
    x = vehicle.x
    session.run(1, HOLD).stop().run(1).run(3, EAST).close()
    later = Session(vehicle).run(4, EAST)
    assert (vehicle.x, vehicle.paused, "stopPause" in session.actions + later.actions) == (x, True, False)
    assert later.master.alerts == ["someone else has paused it, and must lift that pause"]
    press(vehicle, how, on=False)
    assert later.run(3, EAST).vehicle.x > x + 0.5


@pytest.mark.parametrize("habits", [{}, FORGETFUL, {"shows_pause": False}])
def test_a_pause_that_a_person_adds_to_ours_is_not_lifted(habits):
    session = under_way(**habits).stop().run(2)
    press(vehicle := session.vehicle, "message", on=True)
    x = vehicle.x
    session.run(1).run(5, EAST)
    assert (vehicle.x, vehicle.paused) == (x, True)


def test_a_stopped_vehicle_that_someone_resumes_is_paused_again():
    session = under_way().stop().run(2)
    press(session.vehicle, "button", on=False)
    assert session.run(0.3).vehicle.paused


def test_an_order_from_another_master_is_left_alone():
    vehicle = StandIn()
    vehicle.order_id = "theirs"
    vehicle.nodes = [{"id": "B", "x": 2.0, "y": 0.0, "theta": 0.0, "allowedDeviationTheta": 1, "speed": 0.5}]
    session = Session(vehicle).run(2, EAST)
    session.close()
    assert (session.orders, "cancelOrder" in session.actions) == ([], False)
    assert session.master.alerts == ["it is working on an order from another master"]


@pytest.mark.parametrize(("drive", "within"), [(EAST, 3.1), (HOLD, 12.1)])
def test_visualization_does_not_make_up_for_states_that_have_stopped(drive, within):
    session = under_way().run(2, drive).run(within, drive, lost=("state",))
    assert session.fault == "its states have stopped coming"
    count = len(session.poses)
    assert len(session.run(1, lost=("state",)).poses) == count
    assert session.run(4).master.available


def test_a_watched_vehicle_may_be_silent_for_as_long_as_the_standard_allows():
    session = Session(StandIn()).run(31, lost=("state",))
    assert session.fault is None
    assert session.run(2, lost=("state",)).fault == "its states have stopped coming"


@pytest.mark.parametrize("is_armed", [True, False])
def test_states_that_cannot_be_read_are_a_loss(is_armed):
    session = Session(vehicle := StandIn(state_interval=0.2)).run(2, drive := EAST if is_armed else None)
    vehicle.extra = {"safetyState": None}
    session.run(0.1, drive)
    vehicle.extra = {}
    assert (session.run(3, drive).fault, session.master.errors > 0) == (None, True)
    vehicle.extra = {"safetyState": None}
    assert session.run(1.1, drive).fault == "its states cannot be read (it has no safetyState.eStop)"


@pytest.mark.parametrize(
    ("habits", "rate", "within"),
    [
        ({}, 0.0, 0.8),
        ({"velocity_frame": None}, 0.0, 1.2),
        ({"says_driving": False}, 0.0, 0.8),
        ({"says_driving": False, "velocity_frame": None}, 0.0, 2.4),
        ({"noise": 0.06}, 0.0, 2.4),
        ({}, 0.4, 1.2),
        ({"velocity_frame": None}, 0.5, 3.5),
    ],
)
def test_a_position_that_freezes_or_lags_is_noticed(habits, rate, within):
    session = under_way(**habits)
    session.vehicle.pose_rate = rate
    assert "frozen" in session.run(within, EAST).fault
    assert session.run(1.5).vehicle.speed == 0


def test_a_frozen_position_is_believed_again_only_once_it_has_moved():
    session = under_way()
    session.vehicle.pose_rate = 0.0
    assert not session.run(2, EAST).run(10).master.available
    session.vehicle.pose_rate, session.vehicle.pose_time = 1.0, session.vehicle.now
    assert session.run(3).master.available


@pytest.mark.parametrize(
    ("step", "rate", "is_late"), [(0, 0.5, True), (-3600, 1, False), (3600, 1, False), (0, 0.99, False)]
)
def test_stamps_that_fall_ever_further_behind_are_noticed_and_a_poor_clock_is_not(step, rate, is_late):
    def restamp(subject, body):
        seconds = 7200 + step + rate * session.vehicle.now
        return body | {
            "timestamp": f"2001-09-09T{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:06.3f}Z"
        }

    session = under_way()
    session.run(2 if is_late else 100, EAST, alter=restamp)
    assert ("later than they did" in (session.fault or ""), session.master.available) == (is_late, not is_late)


@pytest.mark.parametrize("interval", [0.03, 0.1, 0.3])
@pytest.mark.parametrize("frame", ["own", "map"])
def test_a_noisy_slipping_and_late_vehicle_is_not_stopped(interval, frame):
    vehicle = StandIn(noise=0.06, slip=0.2, visualization_interval=interval, velocity_frame=frame)
    vehicle.pose_time = -0.15
    session = Session(vehicle)
    for x, y in [(3, 0), (3, 3), (0, 0), (3, 0), (0, 0)]:
        session.run(4, to(x, y)).run(1, HOLD).run(10, to(x, y))
        assert (session.fault, math.dist((vehicle.x, vehicle.y), (x, y)) < 0.3) == (None, True)


@pytest.mark.parametrize(("frame", "velocity"), [("own", (0, 0.5)), ("map", (0, 0.5)), (None, None)])
def test_the_velocity_is_given_on_the_map(frame, velocity):
    session = Session(StandIn(velocity_frame=frame)).run(4, NORTH)
    assert session.poses[-1].velocity == pytest.approx(velocity, abs=0.01)


def test_zeros_from_a_vehicle_that_drives_are_no_velocity():
    session = Session(StandIn()).run(3, EAST, alter=lambda subject, body: body | {"velocity": {"vx": 0.0, "vy": 0.0}})
    assert (session.poses[-1].x > 0.5, session.poses[-1].velocity) == (True, None)
