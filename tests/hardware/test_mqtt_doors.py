"""The shipped profiles, against messages as each family's documentation gives them, and against their fakes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from hil.hardware.readings import DoorPosition, MoveDoor, Switch
from tests.hardware.bench import InMemory, Wired, against_fake, settings_of
from tests.support import Spy

OPEN, CLOSED, ON, OFF = (
    DoorPosition("open", 1),
    DoorPosition("closed", 0),
    Switch("relay", True),
    Switch("relay", False),
)
SOMEBODY, NOBODY = Switch("occupancy", True), Switch("occupancy", False)
FAMILIES = {
    "esphome-cover": ({"prefix": "N"}, "d", ("N/status", "online")),
    "zigbee2mqtt": ({}, "hall/d", ("zigbee2mqtt/bridge/state", '{"state":"online"}')),
    "tasmota": ({"prefix": "T"}, 1, ("tele/T/LWT", "Online")),
    "shelly": ({"prefix": "P"}, 0, ("P/online", "true")),
}
Z = "zigbee2mqtt/hall/d"
LISTED = "zigbee2mqtt/bridge/devices", '[{"friendly_name":"Coordinator"},{"friendly_name":"hall/d"}]'


def stanza(family, part, **more):
    keys, name, _ = FAMILIES[family]
    return settings_of(family, **keys, **{part: name}, **more)


def hear(driver, topic, payload):
    return driver.received(Packet(payload.encode(), topic), 0)


def online(family, part, **more):
    driver = find_driver(family)(stanza(family, part, **more))
    assert not driver.available
    hear(driver, *FAMILIES[family][2])
    if family == "zigbee2mqtt":
        hear(driver, *LISTED)
    assert driver.available
    return driver


def sent(driver):
    return [(packet.topic, packet.data.decode()) for packet in driver.take_output()]


def rpc(number, method, **params):
    request = {"id": number, "src": "P/hil", "method": method} | ({"params": params} if params else {})
    return "P/rpc", json.dumps(request, separators=(",", ":"))


MESSAGES = [
    ("zigbee2mqtt", "contact", Z, '{"contact":false,"battery":97}', OPEN),
    ("zigbee2mqtt", "contact", Z, '{"contact":true}', CLOSED),
    ("zigbee2mqtt", "cover", Z, '{"state":"OPEN","position":40,"moving":"UP"}', DoorPosition("opening", 0.4)),
    ("zigbee2mqtt", "cover", Z, '{"state":"OPEN","position":12}', DoorPosition("stopped", 0.12)),
    ("zigbee2mqtt", "cover", Z, '{"state":"OPEN","position":100,"moving":"STOP"}', OPEN),
    ("zigbee2mqtt", "cover", Z, '{"state":"CLOSE","position":0}', CLOSED),
    ("zigbee2mqtt", "cover", Z, '{"position":100}', OPEN),
    ("zigbee2mqtt", "cover", Z, '{"position":0,"state":"OFF","motor_state":"pause"}', CLOSED),
    ("zigbee2mqtt", "cover", Z, '{"position":100,"state":"OFF","motor_state":"pause"}', OPEN),
    ("zigbee2mqtt", "cover", Z, '{"position":100,"state":"OPEN","moving":false}', OPEN),
    ("zigbee2mqtt", "cover", Z, '{"position":100,"state":null,"running":false,"motor_state":null}', OPEN),
    ("zigbee2mqtt", "cover", Z, '{"position":30,"moving":"forward"}', DoorPosition("opening", 0.3)),
    ("zigbee2mqtt", "cover", Z, '{"position":90,"motor_state":"declining"}', DoorPosition("closing", 0.9)),
    ("zigbee2mqtt", "cover", Z, '{"position":100,"state":"OPEN","running":true}', DoorPosition("closing", 1)),
    ("zigbee2mqtt", "occupancy", Z, '{"presence":true,"illuminance":12}', SOMEBODY),
    ("zigbee2mqtt", "relay", Z, '{"state":"ON"}', ON),
    ("zigbee2mqtt", "occupancy", Z, '{"occupancy":true}', SOMEBODY),
    ("tasmota", "relay", "stat/T/POWER", "ON", ON),
    ("tasmota", "relay", "stat/T/POWER1", "OFF", OFF),
    ("tasmota", "relay", "stat/T/RESULT", '{"POWER":"ON"}', ON),
    *[
        (
            "tasmota",
            "cover",
            topic,
            f'{{"Shutter1":{{"Position":54,"{key}":-1,"Target":0}}}}',
            DoorPosition("closing", 0.54),
        )
        for topic, key in [
            ("stat/T/RESULT", "Direction"),
            ("tele/T/SENSOR", "Direction"),
            ("tele/T/RESULT", "direction"),
        ]
    ],
    ("tasmota", "cover", "stat/T/STATUS10", '{"StatusSNS":{"Shutter1":{"Position":0,"Direction":0}}}', CLOSED),
    ("tasmota", "contact", "stat/T/RESULT", '{"Switch1":{"Action":"OFF"}}', CLOSED),
    ("tasmota", "contact", "stat/T/STATUS10", '{"StatusSNS":{"Switch1":"ON"}}', OPEN),
    ("tasmota", "occupancy", "tele/T/SENSOR", '{"Switch1":"ON"}', SOMEBODY),
    ("shelly", "relay", "P/status/switch:0", '{"id":0,"output":true}', ON),
    ("shelly", "relay", "P/hil/rpc", '{"id":3,"result":{"switch:0":{"output":false},"switch:1":{"output":true}}}', OFF),
    ("shelly", "cover", "P/status/cover:0", '{"state":"open","current_pos":null}', OPEN),
    ("shelly", "cover", "P/status/cover:0", '{"state":"calibrating","current_pos":100}', DoorPosition("unknown", 0)),
    ("shelly", "contact", "P/events/rpc", '{"method":"NotifyStatus","params":{"input:0":{"state":true}}}', CLOSED),
    ("shelly", "occupancy", "P/status/input:0", '{"state":false}', NOBODY),
    ("esphome-cover", "cover", "N/cover/d/state", "closed", CLOSED),
    ("esphome-cover", "relay", "N/switch/d/state", "ON", ON),
    ("esphome-cover", "contact", "N/binary_sensor/d/state", "ON", OPEN),
    ("esphome-cover", "occupancy", "N/binary_sensor/d/state", "OFF", NOBODY),
]


@pytest.mark.parametrize(("family", "part", "topic", "payload", "expected"), MESSAGES)
def test_what_each_message_means(family, part, topic, payload, expected):
    driver = online(family, part)
    assert topic in driver.topics()
    assert (hear(driver, topic, payload), driver.errors) == ([expected], 0)


_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["ON", "OPEN", "open", "offline", "é"]),
    lambda inner: st.dictionaries(
        st.sampled_from(["state", "position", "contact", "Shutter1", "Position", "params", "error", "message"]), inner
    ),
    max_leaves=5,
)
_JUNK = st.binary(max_size=30) | _JSON.map(lambda value: json.dumps(value).encode())
_HUGE = st.sampled_from([b"[" * 100_000, b'{"state":%s}' % (b"9" * 5000), b'{"position":%s}' % (b"9" * 4000)])


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.sampled_from(MESSAGES), st.lists(st.tuples(st.integers(0, 9), _JUNK | _HUGE), max_size=6))
def test_no_input_raises_or_hides_the_next_good_message(case, noise):
    family, part, topic, payload, expected = case
    driver = online(family, part)
    topics, readings = driver.topics(), []
    for index, data in noise:
        readings += driver.received(Packet(data, topics[index % len(topics)]), 0)
    assert all(0 <= reading.open <= 1 for reading in readings if isinstance(reading, DoorPosition))
    assert (readings + hear(driver, topic, payload))[-1] == expected


def test_a_notification_is_merged_into_what_is_known():
    driver = online("shelly", "cover")
    hear(driver, "P/status/cover:0", '{"state":"opening","current_pos":40}')
    change = '{"method":"NotifyStatus","params":{"ts":1700000000.5,"cover:0":{"state":"stopped"}}}'
    assert hear(driver, "P/events/rpc", change) == [DoorPosition("stopped", 0.4)]


def test_a_refusal_reaches_the_operator():
    driver = online("shelly", "cover")
    hear(driver, "P/hil/rpc", '{"id":1,"error":{"code":-109,"message":"Obstruction"}}')
    assert driver.alerts == ["the device says 'Obstruction'"]


@pytest.mark.parametrize(
    ("family", "part", "query", "to_open", "to_close"),
    [
        (
            "zigbee2mqtt",
            "cover",
            [(f"{Z}/get", '{"position":""}')],
            (f"{Z}/set", '{"state":"OPEN"}'),
            (f"{Z}/set", '{"state":"CLOSE"}'),
        ),
        (
            "zigbee2mqtt",
            "relay",
            [(f"{Z}/get", '{"state":""}')],
            (f"{Z}/set", '{"state":"ON"}'),
            (f"{Z}/set", '{"state":"OFF"}'),
        ),
        ("tasmota", "relay", [("cmnd/T/POWER1", "")], ("cmnd/T/POWER1", "ON"), ("cmnd/T/POWER1", "OFF")),
        (
            "tasmota",
            "cover",
            [("cmnd/T/Status", "10"), ("cmnd/T/ShutterOpenDuration1", "")],
            ("cmnd/T/ShutterOpen1", ""),
            ("cmnd/T/ShutterClose1", ""),
        ),
        ("shelly", "cover", [rpc(3, "Shelly.GetStatus")], rpc(1, "Cover.Open", id=0), rpc(2, "Cover.Close", id=0)),
        (
            "shelly",
            "relay",
            [rpc(3, "Shelly.GetStatus")],
            rpc(1, "Switch.Set", id=0, on=True),
            rpc(2, "Switch.Set", id=0, on=False),
        ),
    ],
)
def test_what_is_sent(family, part, query, to_open, to_close):
    driver = online(family, part)
    for now in (0, 1):
        driver.tick(now)
    for wish in (True, True, False, False):
        driver.command(MoveDoor(wish), 1)
    driver.stop(1)
    assert sent(driver) == [*query, to_open, to_close]


@pytest.mark.parametrize(
    ("family", "pulse", "expected"),
    [
        ("tasmota", "500ms", [("cmnd/T/PulseTime1", "5"), ("cmnd/T/POWER1", "ON")]),
        ("tasmota", "13s", [("cmnd/T/PulseTime1", "113"), ("cmnd/T/POWER1", "ON")]),
        ("tasmota", "11.3s", [("cmnd/T/PulseTime1", "112"), ("cmnd/T/POWER1", "ON")]),
        ("shelly", "500ms", [rpc(1, "Switch.Set", id=0, on=True, toggle_after=0.5)]),
        ("zigbee2mqtt", "2s", [(f"{Z}/set", '{"state":"ON","on_time":2}')]),
    ],
)
def test_a_pulse_is_timed_by_the_device(family, pulse, expected):
    driver = online(family, "relay", pulse=pulse)
    if family == "tasmota":
        hear(driver, "stat/T/RESULT", '{"PulseTime1":{"Set":0,"Remaining":0}}')
    for wish in (True, True, False):
        driver.command(MoveDoor(wish), 0)
    assert sent(driver) == expected


def test_zigbee_needs_its_bridge_and_heeds_its_own_availability():
    driver = online("zigbee2mqtt", "contact")
    for topic, payload, is_available in [
        (f"{Z}/availability", '{"state":"offline"}', False),
        (f"{Z}/availability", "", True),
        ("zigbee2mqtt/bridge/state", "offline", False),
        (f"{Z}/availability", "online", False),
        ("zigbee2mqtt/bridge/state", "online", True),
    ]:
        hear(driver, topic, payload)
        assert (driver.available, driver.errors) == (is_available, 0)


def test_after_an_absence_it_is_asked_again_and_believed_afresh():
    driver = online("tasmota", "relay")
    assert hear(driver, "stat/T/POWER", "ON") == [ON]
    driver.tick(0)
    hear(driver, "tele/T/LWT", "Offline")
    driver.tick(0)
    assert sent(driver) == []
    assert hear(driver, "tele/T/LWT", "Online") == []
    driver.tick(0)
    assert sent(driver) == [("cmnd/T/POWER1", "")]
    assert hear(driver, "stat/T/POWER", "ON") == [ON]


def test_a_contact_can_be_inverted():
    assert hear(online("zigbee2mqtt", "contact", invert=True), Z, '{"contact":true}') == [OPEN]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "name one of"),
        ({"relay": 0, "contact": 0}, "list two devices"),
        ({"cover": 0, "pulse": 1}, "is for a relay"),
        ({"cover": 0, "invert": True}, "direction on the device"),
    ],
)
def test_a_stanza_names_one_part(keys, message):
    with pytest.raises(ValidationError, match=message):
        settings_of("shelly", prefix="P", **keys)


@pytest.mark.parametrize("family", ["zigbee2mqtt", "tasmota", "shelly"])
def test_a_cover_opens(family):
    with InMemory(stanza(family, "cover")) as wired:
        wired.arm()
        wired.until(lambda: wired.readings[-1] == OPEN, MoveDoor(True))
    assert wired.readings[0] == CLOSED
    assert {reading.state for reading in wired.readings[1:-1]} == {"opening"}


@pytest.mark.parametrize("family", ["zigbee2mqtt", "tasmota", "shelly"])
def test_a_pulsed_relay_falls_by_itself_and_never_speaks_for_the_door(family):
    with InMemory(stanza(family, "relay", pulse=0.2)) as wired:
        wired.arm()
        wired.until(lambda: len(wired.readings) == 3, MoveDoor(True))
    assert wired.readings == [OFF, ON, OFF]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_contact_follows_the_fake_door(family):
    with InMemory(stanza(family, "contact")) as wired:
        wired.until(lambda: wired.problem is None)
        wired.fake.leaf.open(0.0)
        wired.until(lambda: OPEN in wired.readings)
    assert wired.device.driver.errors == 0


def test_a_retained_open_moves_nothing_and_is_pointed_out(broker):
    with Spy(broker) as spy:
        spy.publish("N/cover/d/command", "OPEN", retain=True)
    with against_fake(stanza("esphome-cover", "cover"), broker) as (wired, server):
        wired.arm()
        wired.until(lambda: wired.device.driver.alerts, MoveDoor(False))
        assert server.fake.leaf.position(1e12) == 0
    assert (wired.sent, wired.readings) == ([], [CLOSED])
    assert "a retained command lies on N/cover/d/command" in wired.device.driver.alerts[0]


def test_a_cached_contact_that_comes_again_is_one_event(broker):
    with Spy(broker) as spy, Wired(stanza("zigbee2mqtt", "contact", broker=broker.url)) as wired:
        spy.publish(*FAMILIES["zigbee2mqtt"][2])
        spy.publish(*LISTED)
        wired.until(lambda: wired.problem is None)
        for payload in ('{"contact":false,"battery":97}', '{"contact":false,"battery":96}', '{"contact":true}'):
            spy.publish(Z, payload)
        wired.until(lambda: CLOSED in wired.readings)
    assert wired.readings == [OPEN, CLOSED]


def test_a_cover_found_open_at_12_is_not_passable_for_a_moment(broker):
    with Spy(broker) as spy:
        for topic, payload in [("N/cover/d/state", "open"), ("N/cover/d/position/state", "12"), ("N/status", "online")]:
            spy.publish(topic, payload, retain=True)
    with Wired(stanza("esphome-cover", "cover", broker=broker.url)) as wired:
        wired.until(lambda: wired.problem is None)
    assert wired.readings == [DoorPosition("stopped", 0.12)]
