"""Door drivers against literal messages, in simulated time: contradictions, polling, names and channels."""

import json

import pytest

from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from hil.hardware.fakes.mqtt_mapping import FakeMappedDevice
from hil.hardware.readings import DoorPosition, MoveDoor, Switch
from tests.hardware.bench import settings_of

OPEN, CLOSED, UNKNOWN = DoorPosition("open", 1), DoorPosition("closed", 0), DoorPosition("unknown", 0)
BRIDGE = "zigbee2mqtt/bridge/state", '{"state":"online"}'
POSITION, STATE = "N/cover/d/position/state", "N/cover/d/state"


class Listener:
    def __init__(self, driver, *first, **keys):
        self.driver = find_driver(driver)(settings_of(driver, **keys))
        self.readings = []
        for message in first:
            self.hear(0, *message)

    def hear(self, now, topic, payload, retained=False):
        assert topic in self.driver.topics()
        text = payload if isinstance(payload, str) else json.dumps(payload)
        self.readings += self.driver.received(Packet(text.encode(), topic, retained), now)
        return self.readings[-1] if self.readings else None

    def sent(self, *times):
        for now in times:
            self.driver.tick(now)
        return [(packet.topic, packet.data.decode()) for packet in self.driver.take_output()]


def esphome():
    return Listener("esphome-cover", ("N/status", "online"), prefix="N", cover="d")


def zigbee(**keys):
    return Listener("zigbee2mqtt", BRIDGE, **keys)


def shelly():
    return Listener("shelly", ("P/online", "true"), prefix="P", cover=0)


def shutter(*reports):
    """The readings and the alerts of a Tasmota shutter that reports a position and a direction each second."""
    door = Listener("tasmota", ("tele/T/LWT", "Online"), prefix="T", cover=1)
    for now, (position, direction) in enumerate(reports):
        door.hear(now, "stat/T/RESULT", {"Shutter1": {"Position": position, "Direction": direction}})
    return door.readings, door.driver.alerts


def notify(door, now, **status):
    return door.hear(now, "P/events/rpc", {"method": "NotifyStatus", "params": {"cover:0": status}})


@pytest.mark.parametrize("order", [1, -1])
def test_a_state_and_a_position_may_come_apart_in_either_order(order):
    door = esphome()
    reports = [(0, "closed"), (30, "opening"), (100, "open"), (70, "closing"), (60, "opening"), (100, "open")]
    reports += [(40, "closing"), (40, "open"), (20, "closing"), (0, "closed")]
    for now, (position, state) in enumerate(reports):
        for topic, payload in [(POSITION, str(position)), (STATE, state)][::order]:
            door.hear(now, topic, payload)
        door.sent(now + 0.9)
        assert (door.readings[-1].open, door.readings[-1].unknown_after) == (position / 100, None)
    assert UNKNOWN not in door.readings
    assert door.driver.alerts == []


@pytest.mark.parametrize(("position", "state"), [("100", "closed"), ("0", "open")])
def test_a_state_that_goes_on_contradicting_the_position_is_unknown(position, state):
    door = esphome()
    door.hear(0, POSITION, position)
    assert door.hear(0, STATE, state) == DoorPosition("closed", 0, unknown_after=2)
    door.sent(1.9)
    assert door.driver.alerts == []
    door.sent(2.1, 2.2)
    assert [f"says that it is {state}" in alert for alert in door.driver.alerts] == [True]
    assert door.hear(3, STATE, state) == UNKNOWN


def test_a_contradiction_in_one_message_is_unknown_at_once_unless_it_repeats_an_order():
    door = zigbee(cover="d")
    assert door.hear(0, "zigbee2mqtt/d", {"state": "CLOSE", "position": 100}) == UNKNOWN
    assert door.hear(1, "zigbee2mqtt/d", {"state": "OPEN", "position": 100}) == OPEN
    door.driver.alerts.clear()
    door.driver.command(MoveDoor(False), 2)
    assert door.hear(2.1, "zigbee2mqtt/d", {"state": "CLOSE", "position": 100}).open == 0
    door.sent(7)
    assert (door.hear(8, "zigbee2mqtt/d", {"state": "CLOSE", "position": 0}), door.driver.alerts) == (CLOSED, [])


@pytest.mark.parametrize(
    "reports",
    [
        [(0, 0), (0, -1), (30, -1), (60, -1), (100, 0)],
        [(0, 0), (0, -1), (100, 0)],
        [(60, 1), (40, 1)],
    ],
)
def test_a_position_that_runs_against_the_direction_is_unknown(reports):
    readings, alerts = shutter(*reports)
    assert (readings[-1], len(alerts)) == (UNKNOWN, 1)
    assert OPEN not in readings


@pytest.mark.parametrize(
    "reports",
    [
        [(0, 0), (100, 1), (20, 1), (60, 1), (100, 0)],  # It starts with its target.
        [(100, 0), (70, -1), (55, 1), (54, 1), (100, 0)],  # It coasts as it turns round.
    ],
)
def test_a_target_and_a_reversal_are_no_contradiction(reports):
    readings, alerts = shutter(*reports)
    assert (readings[-1], alerts) == (OPEN, [])
    assert UNKNOWN not in readings


def test_a_shelly_is_polled_until_it_has_said_where_it_stopped():
    door = shelly()
    notify(door, 0, state="open", current_pos=100)
    assert door.sent(0, 5) == []
    notify(door, 5, state="closing")
    assert ["Shelly.GetStatus" in payload for _, payload in door.sent(5, 5.1, 5.3, 5.6)] == [True] * 3
    assert notify(door, 6, state="stopped") == DoorPosition("stopped", 0)
    assert len(door.sent(6)) == 1
    reply = {"id": 3, "result": {"cover:0": {"state": "stopped", "current_pos": 80}}}
    assert door.hear(6.1, "P/hil/rpc", reply) == DoorPosition("stopped", 0.8)
    assert door.sent(7, 20) == []


def test_a_cached_position_does_not_say_where_a_closing_has_stopped():
    door = zigbee(cover="d")
    for now, moving in enumerate(["STOP", "DOWN", "STOP", "STOP"]):
        reading = door.hear(now, "zigbee2mqtt/d", {"state": "OPEN", "position": 100, "moving": moving})
    assert reading == DoorPosition("stopped", 0)
    assert door.hear(4, "zigbee2mqtt/d", {"state": "OPEN", "position": 70, "moving": "STOP"}).open == 0.7


def test_the_fake_shelly_tells_a_moving_position_only_when_asked():
    fake = FakeMappedDevice(settings_of("shelly", prefix="P", cover=0))
    fake.leaf.open(0)
    for now in (0.1, 0.5, 0.7):
        fake.tick(now)
    assert [json.loads(packet.data) for packet in fake.take_output()] == [{"params": {"cover:0": {"state": "opening"}}}]
    fake.received(Packet(b'{"id":3,"src":"P/hil","method":"Shelly.GetStatus"}', "P/rpc"), 0.75)
    assert b'"current_pos": 50' in fake.take_output()[0].data


def test_a_door_without_online_is_polled_and_goes_by_its_answers():
    door = Listener("mqtt-mapping", read={"state": {"topic": "s"}}, send={"query": {"topic": "get"}})
    door.hear(0, "s", "open", retained=True)
    assert not door.driver.available
    for now in range(10):
        assert door.sent(now, now + 0.5) == [("get", "")]
        if now % 3 == 0:  # Two answers in three are lost.
            door.hear(now + 0.6, "s", "open")
        assert door.driver.available
    door.sent(13.5)
    assert (door.driver.available, door.driver.unavailable_because) == (False, "it does not answer its `query`")
    door.readings.clear()
    assert (door.sent(15), door.hear(15, "s", "open"), door.driver.available) == ([("get", "")], OPEN, True)


def test_a_door_whose_loss_cannot_be_noticed_says_so():
    assert "loss would go unnoticed" in Listener("mqtt-mapping", read={"state": {"topic": "s"}}).driver.alerts[0]
    assert esphome().driver.alerts == []


@pytest.mark.parametrize("part", ["contact", "occupancy", "relay", "cover"])
def test_a_misspelt_zigbee_name_is_not_ready(part):
    door = zigbee(**{part: "door-magent"})
    door.hear(0, "zigbee2mqtt/bridge/devices", [{"friendly_name": "door-magnet"}, 3, {}])
    assert not door.driver.available
    assert "Did you mean 'door-magnet'?" in door.driver.unavailable_because


@pytest.mark.parametrize(
    "proof",
    [
        ("zigbee2mqtt/bridge/devices", [{"friendly_name": "d"}]),
        ("zigbee2mqtt/bridge/devices", '[{"definition":"' + "x" * 100_000),
        ("zigbee2mqtt/d", {"contact": True}),
        ("zigbee2mqtt/d/availability", {"state": "online"}),
    ],
    ids=["listed", "list cut off", "heard", "available"],
)
def test_a_sleeping_zigbee_sensor_is_ready_once_its_name_is_known(proof):
    door = zigbee(contact="d")
    assert not door.driver.available
    door.hear(0, *proof)
    assert door.driver.available


def test_a_relay_with_two_channels_needs_its_endpoint():
    message = "zigbee2mqtt/d", {"state_l1": "ON", "state_l2": "OFF"}
    door = zigbee(relay="d")
    assert door.hear(0, *message) is None
    assert door.driver.last_error == "no field state on zigbee2mqtt/d, which has state_l1, state_l2"
    door = zigbee(relay="d", endpoint="l2")
    assert (door.hear(0, *message), door.driver.errors) == (Switch("relay", False), 0)
    door.driver.command(MoveDoor(True), 0)
    assert door.sent() == [("zigbee2mqtt/d/l2/set", '{"state":"ON"}')]


def test_a_tasmota_whose_shutters_are_off_gets_the_remedy():
    door = Listener("tasmota", ("tele/T/LWT", "Online"), prefix="T", cover=1)
    door.hear(0, "stat/T/RESULT", {"ShutterOpenDuration1": 10.0})
    assert door.driver.alerts == []
    door.hear(0, "stat/T/RESULT", {"Command": "Unknown"})
    assert "SetOption80 1" in door.driver.alerts[0]


@pytest.mark.parametrize(("end", "expected"), [("closed", [CLOSED, OPEN]), ("open", [OPEN, CLOSED])])
def test_a_contact_means_the_end_at_which_its_magnet_is(end, expected):
    door = zigbee(contact="d", door_end=end)
    assert [door.hear(0, "zigbee2mqtt/d", {"contact": made}) for made in (True, False)] == expected


def test_a_serial_door_that_contradicts_itself_is_unknown_too():
    settings = settings_of("serial-lines", port="unused", read={"state": "s", "position": "p"})
    driver = find_driver("serial-lines")(settings)
    lines = b'{"s":"open","p":1}\n{"s":"closed","p":1}\n{"s":"closed","p":1}\n'
    assert (driver.received(Packet(lines), 0), len(driver.alerts)) == ([OPEN, UNKNOWN, UNKNOWN], 1)


@pytest.mark.parametrize("topic", ["tele/T/RESULT", "stat/T/RESULT", "tele/T/SENSOR"])
@pytest.mark.parametrize("field", ["Direction", "direction"])
def test_tasmotas_direction_is_read_wherever_its_position_is(topic, field):
    door = Listener("tasmota", ("tele/T/LWT", "Online"), prefix="T", cover=1)
    assert door.hear(0, topic, {"Shutter1": {"Position": 100, field: 0}}) == OPEN
    assert door.hear(1, topic, {"Shutter1": {"Position": 95, field: -1}}) == DoorPosition("closing", 0.95)
    assert door.driver.errors == 0


def test_a_position_that_lacks_its_state_names_the_field():
    door = Listener("tasmota", ("tele/T/LWT", "Online"), prefix="T", cover=1)
    assert door.hear(0, "tele/T/RESULT", {"Shutter1": {"Position": 100}}) is None
    assert "no field Shutter1.Direction" in door.driver.last_error
