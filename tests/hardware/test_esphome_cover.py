import pytest

from hil.hardware.driver import Packet
from hil.hardware.drivers.mqtt_doors import EsphomeCover
from hil.hardware.readings import DoorPosition, MoveDoor
from tests.hardware.bench import InMemory, against_fake, settings_of
from tests.support import Spy

SETTINGS = settings_of("esphome-cover", prefix="lab-door", cover="slider")


@pytest.mark.parametrize(
    ("position", "state", "expected"),
    [
        (b"12", b"open", DoorPosition("stopped", 0.12)),
        (b"100", b"open", DoorPosition("open", 1)),
        (b"40", b"opening", DoorPosition("opening", 0.4)),
        (None, b"opening", DoorPosition("opening", 0)),
        (None, b"open", DoorPosition("open", 1)),
        (b"100", b"unknown", DoorPosition("unknown", 0)),
    ],
)
def test_only_what_is_known_to_be_free_counts_as_open(position, state, expected):
    driver = EsphomeCover(SETTINGS)
    if position:
        driver.received(Packet(position, "lab-door/cover/slider/position/state"), 0)
    assert driver.received(Packet(state, "lab-door/cover/slider/state"), 0) == [expected]


def test_it_opens_the_fake_with_one_command_and_a_stop_does_not_close_it():
    with InMemory(SETTINGS) as wired:
        wired.arm()
        wired.until(lambda: wired.readings[-1] == DoorPosition("open", 1), MoveDoor(True))
        wired.until(lambda: not wired.device.gate.armed)
    assert wired.sent == [b"OPEN"]


def test_it_goes_stale_by_its_availability(broker):
    with against_fake(SETTINGS, broker) as (wired, _), Spy(broker) as spy:
        wired.arm()
        assert wired.device.hazard(1e12) is None
        spy.publish("lab-door/status", b"offline")
        wired.until(lambda: wired.problem)
        assert wired.device.gate.disarm_reason == "it is not online"
