"""Real drivers and the door's state, against small models of doors that share no code with them. Time is simulated."""

import json
import math
import random

import pytest

from hil.config.scenario import load_scenario
from hil.hardware.agent_devices import AgentDevices
from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.links import Opened
from hil.hardware.readings import MoveDoor
from hil.hardware.safety.obstacles import Obstacles
from tests.hardware.bench import settings_of
from tests.support import room

DT = 0.02
ONLINE = {"online": {"topic": "up"}}


def mapped(read=None, **keys):
    return settings_of("mqtt-mapping", read=ONLINE | (read or {}), **keys)


def contact(topic, **keys):
    return mapped({"state": {"topic": topic, "values": {"closed": "closed", "open": "open"}}}, **keys)


PRESS, RELEASE = {"topic": "in", "payload": "1"}, {"topic": "in", "payload": "0"}
BUTTON = mapped(send={"open": PRESS})
HELD = mapped({"relay": {"topic": "relay"}}, send={"open": PRESS, "close": RELEASE})
SHUT_END, OPEN_END = contact("shut"), contact("wide", door_end="open")
PRESENCE = mapped({"occupancy": {"topic": "somebody"}})
SHELLY = settings_of("shelly", prefix="P", cover=0)
ZIGBEE = settings_of("zigbee2mqtt", cover="d")


class Motor:
    """A door that takes 5 s. Of what `says` gives, only changes are published."""

    def __init__(self, widest=1.0):
        self.position, self.way, self.widest, self.orders = 0.0, 0, widest, []

    def move(self):
        self.position = min(max(round(self.position + self.way * DT / 5, 6), 0.0), self.widest)
        if self.position == (self.widest if self.way > 0 else 0):
            self.way = 0

    def says(self):
        shut, wide = "closed" if self.position == 0 else "open", "open" if self.position == 1 else "closed"
        return {"up": "online", "shut": shut, "wide": wide}


class HeldDoor(Motor):
    def hear(self, topic, payload):
        self.orders.append(payload)
        self.way = 1 if payload == "1" else -1

    def says(self):
        return super().says() | {"relay": self.orders[-1] if self.orders else "0"}


class Gate(Motor):
    """One button opens it, and shuts it if it is not shut. It also shuts on a timer."""

    def __init__(self, timer=math.inf, **keys):
        super().__init__(**keys)
        self.timer, self.open_for = timer, 0.0

    def hear(self, topic, payload):
        self.orders.append(payload)
        self.way = 1 if self.position == 0 else -1

    def move(self):
        super().move()
        self.open_for = self.open_for + DT if self.position == 1 else 0.0
        if self.open_for >= self.timer:
            self.way = -1


class NodeTimedGate(Gate):
    """Its relay goes off by itself, although the bench knows nothing of a pulse."""

    def hear(self, topic, payload):
        if payload == "1":
            super().hear(topic, payload)

    def says(self):
        return super().says() | {"relay": str(int(self.way == 1 and self.position < 0.1))}


class ShellyCover(Motor):
    """It gives its position when it stops, and when it is asked."""

    def hear(self, topic, payload):
        method = json.loads(payload)["method"]
        if method == "Shelly.GetStatus":
            return "P/hil/rpc", json.dumps({"id": 3, "result": {"cover:0": self._status(True)}})
        self.orders.append(method)
        self.way = 1 if method == "Cover.Open" else -1
        return None

    def says(self):
        notice = {"method": "NotifyStatus", "params": {"cover:0": self._status(not self.way)}}
        return {"P/online": "true", "P/events/rpc": json.dumps(notice)}

    def _status(self, has_position):
        state = {1: "opening", -1: "closing"}.get(self.way) or {0: "closed", 1: "open"}.get(self.position, "stopped")
        return {"state": state} | ({"current_pos": int(100 * self.position)} if has_position else {})


class ZigbeeCover(Motor):
    """The bridge gives the target as the position."""

    def __init__(self, tells_motor):
        super().__init__()
        self.tells_motor, self.target = tells_motor, 0

    def hear(self, topic, payload):
        if topic.endswith("/set"):
            self.way, self.target = (1, 100) if "OPEN" in payload else (-1, 0)

    def says(self):
        motor = {"moving": ["STOP", "UP", "DOWN"][self.way]} if self.tells_motor else {}
        return {"zigbee2mqtt/bridge/state": "online", "zigbee2mqtt/d": json.dumps({"position": self.target, **motor})}


class PositionCover(ZigbeeCover):
    """It gives only its position: once a second while it moves, unless `is_terse`, and when it comes to rest."""

    def __init__(self, is_terse=False):
        super().__init__(tells_motor=False)
        self.is_terse, self.steps, self.told = is_terse, 0, {"position": 0}

    def move(self):
        was_moving = self.way
        super().move()
        self.steps = self.steps + 1 if self.way else 0
        if was_moving and (not self.way or (self.steps % 50 == 0 and not self.is_terse)):
            self.told = {"position": round(100 * self.position)}

    def says(self):
        return super().says() | {"zigbee2mqtt/d": json.dumps(self.told)}


class Bench:
    def __init__(self, path, model, settings):
        scenario = load_scenario(path)
        self.model, self.now, self.extra, self._said, self._written = model, 0.0, {}, {}, []
        self.devices = [Device(each, self._written.append, number) for number, each in enumerate(settings)]
        self.agent = AgentDevices(scenario.entries[0], self.devices, Obstacles(scenario))
        self.door, self.outcomes, self.warnings = {}, [], []
        self.overstated = 0.0
        """The most by which the door was ever said to be wider open than it was."""
        for device in self.devices:
            list(self.agent.receive(device, Opened(), 0.0, (), 0))

    def run(self, seconds, wanted, paused=False, withheld=False):
        for _ in range(round(seconds / DT)):
            self.now += DT
            self.model.move()
            for topic, payload in (self.model.says() | self.extra).items():
                if self._said.get(topic) != payload:
                    self._publish(topic, payload)
            self.agent.apply_order("arm", self.now)
            self.agent.submit(MoveDoor(wanted, withheld), self.now)
            self.agent.act(self.now, None, paused)
            while self._written:
                packet = self._written.pop(0)
                if reply := self.model.hear(packet.topic, packet.data.decode()):
                    self._publish(*reply)
            self._listen()
        return self.door

    def _publish(self, topic, payload):
        self._said[topic] = payload
        for device in self.devices:
            if topic in device.driver.topics():
                list(self.agent.receive(device, Packet(payload.encode(), topic), self.now, (), 0))

    def _listen(self):
        for message in self.agent.report(0, self.now):
            if message.subject == "door":
                self.door = message.body
            elif message.subject == "door_outcome" and message.body["outcome"] != "waiting":
                self.outcomes.append(message.body["outcome"])
        self.warnings += [notice.text for notice in self.agent.notices(self.now)]
        self.overstated = max(self.overstated, self.door.get("open", 0) - self.model.position)


@pytest.fixture
def bench(write):
    def make(model, *settings, **keys):
        door = {"id": "gate", "kind": "door", "between": [[5, 4], [5, 6]], "opens_in": 5} | keys
        return Bench(write("s.yaml", room({key: value for key, value in door.items() if value})), model, settings)

    return make


@pytest.mark.parametrize("opens_in", [5, None])
@pytest.mark.parametrize("closer", ["the testbed", "somebody else"])
def test_a_closing_shelly_is_never_wider_than_it_is(bench, opens_in, closer):
    door = bench(ShellyCover(), SHELLY, opens_in=opens_in)
    assert door.run(6, True) == {"state": "open", "open": 1}
    door.model.way = -1 if closer == "somebody else" else 0
    closing = door.run(3.65, closer == "somebody else")
    assert (closing["state"], closing["open"] <= 0.3) == ("closing", True)
    assert door.run(2, False) == {"state": "closed", "open": 0}
    assert (door.overstated < 0.01, door.outcomes, door.warnings) == (True, ["in time"], [])


def test_a_cover_that_is_turned_round_opens_again(bench):
    door = bench(ShellyCover(), SHELLY)
    door.run(6, True)
    door.run(2, False)
    assert door.run(2.2, True) == {"state": "open", "open": 1}
    assert (door.overstated < 0.02, door.outcomes) == (True, ["in time", "in time"])


@pytest.mark.parametrize(("tells_motor", "outcome"), [(True, "in time"), (False, "estimated")])
def test_a_target_is_not_a_place(bench, tells_motor, outcome):
    door = bench(ZigbeeCover(tells_motor), ZIGBEE)
    assert door.run(4.5, True)["open"] == 0
    assert door.run(1, True)["open"] == 1
    door.run(6, False)
    assert (door.overstated < 0.01, door.outcomes) == (True, [outcome])


def test_a_cover_that_ignores_close_is_open_again_when_it_is_wanted(bench):
    door = bench(ShellyCover(), SHELLY)
    door.run(6, True)
    door.model.hear = lambda topic, payload: None
    assert door.run(6, False)["open"] == 0
    assert door.run(5.1, True)["open"] == 1


def test_a_cover_that_somebody_has_shut_is_opened_again_while_it_is_wanted(bench):
    door = bench(ShellyCover(), SHELLY)
    door.run(6, True)
    door.model.way = -1
    assert door.run(12, True)["open"] == 1
    assert (door.model.orders, door.outcomes) == (["Cover.Open"] * 2, ["in time"] * 2)


@pytest.mark.parametrize(("model", "relay"), [(Gate, BUTTON), (NodeTimedGate, HELD)])
def test_no_pulse_goes_to_a_gate_that_is_open(bench, model, relay):
    door = bench(model(), relay, SHUT_END)
    for wanted, paused in [(True, False), (True, True), (True, False), (False, False), (True, False)]:
        door.run(3, wanted, paused)
    door.agent.apply_order("disarm", door.now)
    door.agent.act(door.now, None, False)
    assert door.run(3, True) == {"state": "open", "open": 1, "estimated": True}
    assert door.model.orders == ["1"]


def test_a_contact_that_bounces_earns_no_second_pulse(bench):
    door = bench(Gate(), BUTTON, SHUT_END)
    door.run(0.2, True)
    door.extra = {"shut": "closed"}
    door.run(0.3, True)
    door.extra = {}
    assert (door.run(6, True)["open"], door.model.orders) == (1, ["1"])


@pytest.mark.parametrize(
    ("sensors", "outcome"), [([SHUT_END, OPEN_END], "in time"), ([contact("shut", shuts_after=2)], "estimated")]
)
def test_a_gate_that_shuts_on_its_timer_is_pulsed_again_and_is_not_jammed(bench, sensors, outcome):
    door = bench(Gate(timer=2), BUTTON, *sensors)
    assert door.run(19, True)["open"] == 1
    assert (door.model.orders, door.outcomes, door.warnings) == (["1", "1"], [outcome] * 2, [])
    assert door.overstated < 0.02


def test_a_gate_that_is_wanted_while_it_shuts_is_late_and_not_stuck(bench):
    door = bench(Gate(timer=2), BUTTON, SHUT_END, OPEN_END)
    door.run(6, True)
    door.run(1.2, False)
    door.run(12, True)
    assert (door.model.orders, door.outcomes, door.warnings) == (["1", "1"], ["in time", "late"], [])


def test_a_timer_that_the_bench_does_not_state_is_pointed_out(bench):
    door = bench(Gate(timer=2), BUTTON, SHUT_END)
    door.run(13, True)
    assert ["`shuts_after`" in warning for warning in door.warnings] == [True]


@pytest.mark.parametrize("wanted_for", [7, 15])
@pytest.mark.parametrize(
    ("model", "devices", "outcome"),
    [
        (lambda: Gate(widest=0), [BUTTON, SHUT_END], "never"),
        (lambda: Gate(widest=0.15), [BUTTON, SHUT_END, OPEN_END], "stuck"),
        (lambda: ShellyCover(widest=0.15), [SHELLY], "stuck"),
    ],
)
def test_a_request_that_is_not_served(bench, model, devices, outcome, wanted_for):
    door = bench(model(), *devices)
    assert door.run(wanted_for, True)["open"] <= 0.15
    assert len(door.model.orders) == 1
    door.run(1, False)
    assert door.outcomes == [outcome]
    assert ["is jammed" in warning for warning in door.warnings] == [True]


def test_a_contact_cannot_see_a_door_that_is_stuck_and_says_so(bench):
    door = bench(Gate(widest=0.15), BUTTON, SHUT_END)
    assert (door.run(6, True)["estimated"], door.outcomes) == (True, ["estimated"])


def test_a_slow_door_is_late_and_one_that_is_paused_is_not_blamed(bench):
    door = bench(ShellyCover(), SHELLY.model_copy(update={"jammed_after": 3}), opens_in=2)
    door.run(6, True)
    door.run(6, False)
    door.run(1, True)
    door.run(20, True, paused=True)
    assert door.outcomes == ["late", "withdrawn"]


def test_a_request_that_a_jam_withholds_has_an_outcome_too(bench):
    door = bench(ShellyCover(), SHELLY)
    door.run(0.1, False)
    door.run(11, False, withheld=True)
    assert (door.model.orders, door.outcomes) == ([], ["never"])


def test_a_relay_alone_gives_an_estimate(bench):
    door = bench(HeldDoor(), HELD)
    assert door.run(4.9, True)["open"] == 0
    assert door.run(0.3, True) == {"state": "open", "open": 1, "estimated": True}
    assert door.run(5.2, False) == {"state": "closed", "open": 0}
    assert (door.overstated < 0.02, door.outcomes) == (True, ["estimated"])


def test_a_button_alone_follows_the_timer_that_the_bench_states(bench):
    door = bench(Gate(timer=2), BUTTON.model_copy(update={"shuts_after": 2}))
    assert door.run(19, True)["open"] == 1
    assert (door.overstated < 0.02, door.model.orders, door.outcomes) == (True, ["1", "1"], ["estimated"] * 2)


def test_occupancy_holds_a_door_and_turns_it_round_but_does_not_open_it(bench):
    door = bench(HeldDoor(), HELD, SHUT_END, PRESENCE)
    for somebody, wanted, seconds, orders in [
        ("on", False, 1, ""),
        ("on", True, 6, "1"),
        ("on", False, 9, "1"),
        ("off", False, 1, "10"),
        ("on", False, 2, "101"),
        ("off", False, 6, "1010"),
    ]:
        door.extra = {"somebody": somebody}
        door.run(seconds, wanted)
        assert "".join(door.model.orders) == orders
    assert door.overstated < 0.02


def test_a_lost_occupancy_sensor_holds_the_door_until_it_speaks_again(bench):
    read = {"online": {"topic": "radar"}, "occupancy": {"topic": "somebody"}}
    door = bench(HeldDoor(), HELD, SHUT_END, settings_of("mqtt-mapping", read=read, quiet=True))
    door.extra = {"radar": "online", "somebody": "off"}
    door.run(6, True)
    for radar in ("offline", "online"):
        door.extra["radar"] = radar
        door.run(3, False)
    assert "0" not in door.model.orders
    door.extra["somebody"] = "false"
    door.run(1, False)
    assert door.model.orders[-1] == "0"


def test_two_end_switches_that_are_both_on_make_the_door_unknown(bench):
    door = bench(Gate(), BUTTON, SHUT_END, OPEN_END)
    door.extra = {"wide": "open"}
    assert door.run(1.9, False) == {"state": "closed", "open": 0}
    assert door.run(0.3, False) == {"state": "unknown", "open": 0}
    assert "contradict" in door.warnings[0]


@pytest.mark.parametrize(
    ("model", "devices"),
    [
        (ShellyCover, [SHELLY]),
        (lambda: ZigbeeCover(True), [ZIGBEE]),
        (lambda: ZigbeeCover(False), [ZIGBEE]),
        (HeldDoor, [HELD, SHUT_END]),
        (HeldDoor, [HELD, SHUT_END, OPEN_END]),
        (HeldDoor, [HELD]),
        (lambda: Gate(timer=3), [BUTTON, contact("shut", shuts_after=3)]),
        (lambda: Gate(timer=3), [BUTTON, SHUT_END, OPEN_END]),
    ],
)
def test_a_sound_door_is_never_overstated_or_blamed_whatever_is_asked_of_it(bench, model, devices):
    door, draw = bench(model(), *devices), random.Random(3)
    for turn in range(60):
        door.run(draw.choice([0.2, 1, 2.5, 4, 7, 12]), turn % 2 == 0, paused=draw.random() < 0.15)
    assert door.overstated < 0.03
    assert {"in time", "estimated"} & set(door.outcomes)
    assert not {"never", "stuck"} & set(door.outcomes)


@pytest.mark.parametrize("opens_in", [5, None])
def test_a_position_that_rises_is_a_measurement(bench, opens_in):
    door = bench(PositionCover(), ZIGBEE, opens_in=opens_in)
    assert door.run(5.5, True) == {"state": "open", "open": 1}
    assert (door.outcomes, door.warnings) == (["in time"], [])


@pytest.mark.parametrize(
    ("then", "state"), [({}, "closing"), ({"battery": 9}, "stopped"), ({"state": "STOP"}, "stopped")]
)
def test_a_position_that_falls_is_a_closing_until_the_door_shows_that_it_stands(bench, then, state):
    door = bench(PositionCover(), ZIGBEE)
    door.run(6, True)
    door.model.way = -1
    assert door.run(1.9, True)["open"] <= door.model.position + 0.01
    door.model.way = 0
    door.model.told |= then
    seen = door.run(2, True)
    assert (seen["state"], seen["open"]) == (state, 0.8 if then else pytest.approx(0.22, abs=0.02))


def test_a_cover_that_reports_only_its_arrival_is_timed_from_the_order(bench):
    door = bench(PositionCover(is_terse=True), ZIGBEE, opens_in=5.5)
    assert door.run(5.4, True)["open"] == 0
    assert door.run(0.2, True)["open"] == 1
    assert (door.outcomes, door.warnings) == (["estimated"], [])


@pytest.mark.parametrize("model", [lambda: ZigbeeCover(False), lambda: PositionCover(is_terse=True)])
def test_no_estimate_is_made_without_opens_in(bench, model):
    door = bench(model(), ZIGBEE, opens_in=None)
    assert door.run(15, True)["open"] == 0
    door.run(6, False)
    assert (door.outcomes, ["`opens_in`" in warning for warning in door.warnings]) == (["unjudged"], [True])


def test_a_door_that_is_only_watched_needs_opens_in_too(bench):
    door = bench(Motor(), SHUT_END, opens_in=None)
    door.run(1, False)
    assert door.outcomes == []
    door.model.way = 1
    assert (door.run(6, False)["open"], door.outcomes) == (0, ["unjudged"])


def test_a_relay_that_may_be_a_button_is_not_switched_on_while_the_door_is_open(bench):
    door = bench(NodeTimedGate(), HELD, SHUT_END)
    door.model.position = 1.0
    door.run(0.3, False)
    assert (door.run(6, True)["open"], door.model.orders) == (1, [])


def test_a_relay_that_has_held_the_door_turns_it_round(bench):
    door = bench(HeldDoor(), HELD, SHUT_END)
    for seconds, wanted in [(6, True), (1, False), (0.2, True)]:
        door.run(seconds, wanted)
    assert door.model.orders == ["1", "0", "1"]


@pytest.mark.parametrize("others", [[], [OPEN_END]])
def test_no_pulse_goes_to_a_gate_whose_contact_has_not_spoken(bench, others):
    door = bench(Gate(), BUTTON, contact("sleeper", quiet=True), *others)
    door.run(12, True)
    assert (door.model.orders, door.outcomes) == ([], ["unjudged"])
    assert ["retained" in warning for warning in door.warnings] == [True]
    door.extra = {"sleeper": "closed"}
    door.run(1.2, True)
    door.extra = {"sleeper": "open"}
    assert (door.run(6, True)["open"], door.model.orders, door.outcomes[1:]) == (1, ["1"], ["late"])


def test_a_gate_that_stands_part_way_is_not_blamed_for_a_pulse_that_it_never_got(bench):
    door = bench(Gate(), BUTTON, SHUT_END, OPEN_END)
    door.model.position = 0.5
    door.run(15, True)
    assert (door.model.orders, door.outcomes) == ([], ["unjudged"])
    assert ["Shut it by hand" in warning for warning in door.warnings] == [True]


def test_a_gate_that_has_left_the_open_end_is_shut_only_after_its_travel(bench):
    door = bench(Gate(timer=2), BUTTON, OPEN_END)
    assert (door.run(11.5, True)["state"], door.model.orders) == ("closing", ["1"])
    assert (door.run(7, True)["open"], door.model.orders) == (1, ["1", "1"])


def test_arming_closes_a_door_only_once_its_occupancy_sensor_has_spoken(bench):
    door = bench(ShellyCover(), SHELLY, mapped({"occupancy": {"topic": "somebody"}}, quiet=True))
    door.model.position, door.extra = 1.0, {"up": "online"}
    door.run(3, False)
    assert (door.model.orders, ["occupancy" in warning for warning in door.warnings]) == ([], [True])
    door.extra = {"somebody": "off"}
    door.run(0.1, False)
    assert door.model.orders == ["Cover.Close"]
