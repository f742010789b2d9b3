"""A pulse changes the relay's `PulseTime`, which the device stores. The driver restores it."""

import contextlib
import json

import pytest
from pydantic import ValidationError

import hil
from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from hil.hardware.fakes.mqtt_mapping import FakeMappedDevice
from hil.hardware.links.fake_server import FakeServer
from hil.hardware.readings import MoveDoor, Switch
from tests.hardware.bench import Wired, settings_of
from tests.support import Spy, room, wait_for

ON, OFF = Switch("relay", True), Switch("relay", False)
ASK = [("cmnd/T/PulseTime1", ""), ("cmnd/T/POWER1", "")]
PULSE = [("cmnd/T/PulseTime1", "5"), ("cmnd/T/POWER1", "ON")]
RESTORE = [("cmnd/T/POWER1", "OFF"), ("cmnd/T/PulseTime1", "130")]


def stanza(pulse="500ms", **more):
    return settings_of("tasmota", prefix="T", relay=1, pulse=pulse, **more)


def hear(driver, topic, payload, retained=False):
    return driver.received(Packet(payload.encode(), topic, retained), 0)


def tell(driver, pulse_time, topic="stat/T/RESULT", retained=False):
    return hear(driver, topic, json.dumps({"PulseTime1": {"Set": pulse_time, "Remaining": 0}}), retained)


def sent(driver):
    return [(packet.topic, packet.data.decode()) for packet in driver.take_output()]


@pytest.fixture
def driver():
    driver = find_driver("tasmota")(stanza())
    hear(driver, "tele/T/LWT", "Online")
    return driver


@pytest.mark.parametrize("topic", ["stat/T/RESULT", "stat/T/PULSETIME"])
def test_it_is_not_ready_and_changes_nothing_until_it_knows_the_devices_own_value(driver, topic):
    assert hear(driver, "stat/T/POWER", "OFF") == []
    assert tell(driver, 7, retained=True) == tell(driver, "soon") == tell(driver, 1.5) == []
    driver.command(MoveDoor(True), 0)
    driver.tick(0)
    driver.closing(0)
    assert (sent(driver), driver.errors) == (ASK, 2)
    assert tell(driver, 130, topic) == [OFF]


def test_a_device_that_was_never_pulsed_is_left_alone(driver):
    tell(driver, 130)
    for state in ("ON", "OFF"):
        hear(driver, "stat/T/POWER", state)
    driver.closing(0)
    assert sent(driver) == []


def test_the_value_is_restored_after_each_pulse_and_a_late_off_does_not_cut_the_next_short(driver):
    tell(driver, 130)
    driver.command(MoveDoor(True), 0)
    tell(driver, 5)
    hear(driver, "stat/T/POWER", "ON")
    for wish in (False, True):
        driver.command(MoveDoor(wish), 0)
    for state in ("OFF", "ON"):
        hear(driver, "stat/T/POWER", state)
    assert sent(driver) == PULSE * 2
    for _ in range(2):
        hear(driver, "stat/T/POWER", "OFF")
    assert sent(driver) == RESTORE


def test_after_an_outage_its_own_pulse_is_not_taken_for_the_devices_value(driver):
    tell(driver, 130)
    driver.command(MoveDoor(True), 0)
    driver.opened(1)
    hear(driver, "tele/T/LWT", "Online")
    tell(driver, 5)
    driver.closing(1)
    assert sent(driver) == PULSE + RESTORE


def test_a_mapping_that_restores_must_read_what_it_restores():
    send = {"open": {"topic": "on"}, "restore": {"topic": "time", "payload": "{setting}"}}
    with pytest.raises(ValidationError, match="go together"):
        settings_of("mqtt-mapping", send=send)


@contextlib.contextmanager
def door_with_its_own_pulse_time(broker, settings, value):
    """Gives the fake's server, and a function that asks the fake for its `PulseTime` and its relay."""
    with FakeServer(settings, broker.address) as server, Spy(broker, "stat/T/RESULT") as spy:

        def state():
            told = {key: value for body in spy.bodies("stat/T/RESULT") for key, value in body.items()}
            return told.get("PulseTime1", {}).get("Set"), told.get("POWER1")

        spy.publish("cmnd/T/PulseTime1", str(value))
        wait_for(lambda: state()[0] == value)
        yield server, state


@pytest.mark.parametrize("own", [0, 130])
def test_closing_in_the_middle_of_a_pulse_leaves_the_relay_off_and_the_value_as_it_was(broker, own):
    with door_with_its_own_pulse_time(broker, stanza("5min"), own) as (server, state):
        with Wired(server.settings) as wired:
            wired.arm()
            wired.until(lambda: state() == (400, "ON"), MoveDoor(True))
        wait_for(lambda: state() == (own, "OFF"))


def test_the_fake_like_the_firmware_stays_on_if_the_value_is_cleared_during_a_pulse():
    fake = FakeMappedDevice(stanza())
    for topic, payload in [*PULSE, ("cmnd/T/PulseTime1", "0")]:
        fake.received(Packet(payload.encode(), topic), 0)
    fake.take_output()
    fake.received(Packet(b"", "cmnd/T/POWER1"), 60)
    assert sent(fake) == [("stat/T/RESULT", '{"POWER1": "ON"}')]


@pytest.mark.realtime
def test_a_run_leaves_the_door_as_it_found_it(broker, write):
    gate = {"id": "gate", "kind": "door", "between": [[5, 4], [5, 6]], "opens": "on_request", "opens_in": 2}
    device = {"driver": "tasmota", "prefix": "T", "relay": 1, "pulse": "5min", "shuts_after": "5s"}
    bench = write("b.yaml", {"broker": broker.url, "devices": {"gate": device}})
    with door_with_its_own_pulse_time(broker, stanza("5min"), 130) as (_, state):
        with hil.Run(write("s.yaml", room(gate, duration="5min")), bench=bench, arm=True, record=False) as run:
            run.send("door_request", {"door": "gate"}, to="gate")
            wait_for(lambda: state() == (400, "ON"))
        wait_for(lambda: state() == (130, "OFF"))
