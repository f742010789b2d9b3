import json

import pytest

from hil.hardware.controllers import ControlStep
from hil.hardware.driver import Packet
from hil.hardware.drivers.mqtt_robot import MqttRobot
from hil.hardware.readings import Drive, Pose
from tests.hardware.bench import against_fake, settings_of, written
from tests.support import Spy

TOPICS = {"state_topic": "lab/r/state", "command_topic": "lab/r/cmd"}
SETTINGS = settings_of("mqtt-robot", **TOPICS, stale_after=10)


def test_the_documented_messages():
    driver = MqttRobot(SETTINGS)
    state = Packet(b'{"x": 1.0, "y": 2, "heading": 0.3, "t": 5.5, "other": []}')
    assert driver.received(state, 0) == [Pose(1.0, 2.0, 0.3, stamp=5.5)]
    driver.command(Drive(0.4, 0.1), 0)
    assert written(driver) == [b'{"v": 0.4, "w": 0.1, "ttl": 0.3, "seq": 1, "until": 5.95}']


def test_field_names_can_be_mapped():
    driver = MqttRobot(settings_of("mqtt-robot", **TOPICS, fields={"x": "p.e", "y": "p.n", "v": "linear.x"}))
    assert driver.received(Packet(b'{"p": {"e": 1, "n": 2}, "heading": 0}'), 0) == [Pose(1, 2, 0)]
    driver.stop(0)
    assert json.loads(written(driver)[0])["linear"] == {"x": 0}


@pytest.mark.parametrize("position", [b"[1, 2]", b'{"0": 1, "1": 2}'])
def test_a_number_in_a_field_reads_an_item_or_a_key_and_writes_a_key(position):
    driver = MqttRobot(settings_of("mqtt-robot", **TOPICS, fields={"x": "p.0", "y": "p.1", "v": "axes.0"}))
    assert driver.received(Packet(b'{"p": %s, "heading": 0}' % position), 0) == [Pose(1, 2, 0)]
    driver.stop(0)
    assert json.loads(written(driver)[0])["axes"] == {"0": 0}


@pytest.mark.parametrize("fields", [{"v": "speed", "w": "speed"}, {"heading": "t"}])
def test_two_quantities_cannot_share_a_field(fields):
    with pytest.raises(ValueError, match="would share the field"):
        settings_of("mqtt-robot", **TOPICS, fields=fields)


@pytest.mark.parametrize(
    "packet",
    [
        Packet(b"\xff\xfe"),
        Packet(b"[" * 100_000),
        Packet(b'{"x": NaN, "y": 0, "heading": 0}'),
        Packet(b'{"x": true, "y": 0, "heading": 0}'),
        Packet(b'{"x": 1e99, "y": 0, "heading": 0}'),
        Packet(b'{"x": 1, "y": 0}'),
        Packet(b'{"x": 1, "y": 0, "heading": 0}', retained=True),
    ],
    ids=range(7),
)
def test_a_state_that_cannot_be_trusted_is_counted_and_dropped(packet):
    driver = MqttRobot(SETTINGS)
    assert (driver.received(packet, 0), driver.errors) == ([], 1)


def test_it_drives_the_fake_through_a_broker(broker):
    with against_fake(SETTINGS, broker) as (wired, _):
        wired.arm()
        wired.until(lambda: wired.readings[-1].x > 0.1, Drive(2.0, 0))
        assert max(json.loads(sent)["v"] for sent in wired.sent) <= 0.5


CONTROLLER = settings_of("mqtt-robot", **TOPICS, role="controller")


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (b'{"v": 0.4, "w": 0.1, "ttl": 2}', [Drive(0.4, 0.1, 2)]),
        (b'{"v": 0.4, "w": 0}', [Drive(0.4, 0, 0.3)]),
        (b'{"v": 0.4, "w": 0, "ttl": 1e200}', [Drive(0.4, 0, 60)]),
        (b'{"v": 1e200, "w": 0}', []),
        (b'{"v": 0.4}', []),
    ],
)
def test_what_a_controller_asks_for(payload, expected):
    assert MqttRobot(CONTROLLER).received(Packet(payload), 0) == expected


def test_a_controller_is_told_the_state_and_its_retained_command_is_ignored(broker):
    with Spy(broker) as spy:
        spy.publish("lab/r/cmd", b'{"v": 1, "w": 1}', retain=True)
    with against_fake(CONTROLLER, broker) as (wired, _):
        driver = wired.device.driver
        wired.until(lambda: driver.errors)
        assert (wired.device.hazard(1e12), wired.readings, wired.sent) == (None, [], [])
        driver.send_step(ControlStep(30, 0.1, Pose(1, 2, 0.5, stamp=3), 0.2, 0.1, ("scan",)), 0)
        wired.until(lambda: wired.readings)
    assert wired.readings == [Drive(0.3, 0)]
    state = {"step": 30, "t": 3, "x": 1, "y": 2, "heading": 0.5, "v": 0.2, "w": 0.1, "readings": ["scan"]}
    assert [json.loads(sent) for sent in wired.sent] == [state]
