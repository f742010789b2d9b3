"""The fakes of one agent have one body between them."""

import json

import pytest

from hil.hardware.driver import Packet
from hil.hardware.fakes.mqtt_mapping import FakeMappedDevice
from hil.hardware.fakes.mqtt_robot import FakeMqttRobot
from hil.hardware.fakes.serial_lines import FakeSerialLines
from tests.hardware.bench import settings_of, written


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (FakeMqttRobot, settings_of("mqtt-robot", state_topic="s", command_topic="c", commanded=False)),
        (FakeSerialLines, settings_of("serial-lines", port="unused", read={"x": "x", "y": "y"})),
    ],
)
def test_what_locates_a_robot_follows_its_wheels(kind, settings):
    fake = kind(settings)
    fake.carried_to((3, 4, 0))
    fake.tick(0)
    state = json.loads(written(fake)[0])
    assert (state["x"], state["y"]) == (3, 4)


def test_a_serial_contact_watches_the_door_that_a_relay_opens():
    relay = FakeMappedDevice(settings_of("mqtt-mapping", send={"open": {"topic": "button"}}))
    contact = FakeSerialLines(settings_of("serial-lines", port="unused", read={"state": "s"}))
    contact.joins(relay)
    relay.received(Packet(b"", "button"), 0)
    contact.tick(2)
    assert written(contact) == [b'{"s": "open"}\n']
