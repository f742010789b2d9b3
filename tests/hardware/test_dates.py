"""Drivers and fakes get the date from `set_date`, and never from a clock."""

import json

import pytest

from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver, find_fake
from hil.hardware.drivers.vda5050.channel import subject_of
from hil.hardware.parsing.timestamps import from_iso, to_iso, to_nmea
from hil.hardware.readings import Drive, Pose
from tests.hardware.bench import settings_of

DATE = 1_767_261_600.0  # 2026-01-01 at 10:00 UTC
DAY = 86400
START = 5000.0  # on the monotonic clock
STEP = 1 / 32  # exact as a float

both_ends = pytest.mark.parametrize("name", ["vda5050", "vda5050-vehicle"])


def play(name, date):
    """Runs a driver against its fake for 3 s. Returns each packet of either, with the seconds since the start."""
    settings = settings_of(name, manufacturer="lab", serial_number="a1")
    driver = find_driver(name)(settings)
    fake = find_fake(settings)(settings)
    for end in (driver, fake):
        end.set_date(date, START)
    prepared = [driver.will(), fake.will(), *(driver.emergency_stop() if driver.accepts else [])]
    written = [(0.0, packet) for packet in prepared if packet]
    for end in (driver, fake):
        end.opened(START)
    for step in range(96):
        now = START + step * STEP
        if driver.accepts:
            driver.command(Drive(0.5, 0, route=((9.0, 0.0),)), now)
        else:
            driver.inform(Pose(0.0, 0.0, 0.0), 0.0, 0.0, now)
        for sender, receiver in ((driver, fake), (fake, driver)):
            sender.tick(now)
            for packet in sender.take_output():
                written.append((now - START, packet))
                if packet.topic in receiver.topics():
                    receiver.received(Packet(packet.data, packet.topic), now)
    driver.closing(START + 3)
    return written + [(3.0, packet) for packet in driver.take_output()]


@both_ends
def test_the_same_date_and_input_give_the_same_bytes(name):
    written = play(name, DATE)
    assert {"order", "state", "connection"} <= {subject_of(packet) for _, packet in written}
    assert written == play(name, DATE)


@both_ends
@pytest.mark.parametrize(
    ("date", "text"), [(DATE, "2026-01-01T10:00:00.000Z"), (DATE + DAY, "2026-01-02T10:00:00.000Z")]
)
def test_a_timestamp_is_the_date_plus_the_time_since_the_start(name, date, text):
    stamps = [(elapsed, json.loads(packet.data)["timestamp"]) for elapsed, packet in play(name, date)]
    assert stamps[0] == (0.0, text)
    assert stamps[-1] == (3.0, text.replace("00.000Z", "03.000Z"))
    for elapsed, stamp in stamps:
        # An answer to input is collected one step after it was written.
        assert elapsed - STEP - 0.001 <= from_iso(stamp) - date <= elapsed


def test_the_ids_of_orders_and_actions_differ_between_dates():
    def ids(date):
        found = set()
        for _, packet in play("vda5050", date):
            body = json.loads(packet.data)
            if subject_of(packet) == "order":
                found.add(body["orderId"])
            found.update(action["actionId"] for action in body.get("actions", ()))
        return found

    assert len(ids(DATE)) >= 4
    assert not ids(DATE) & ids(DATE + 0.001)


def test_the_fake_satellite_receiver_sends_the_date():
    settings = settings_of("nmea", port="unused")
    fake = find_fake(settings)(settings)
    fake.set_date(DATE, START)
    rmc = fake.report(START + 61.25).splitlines()[1].split(b",")
    assert (rmc[1], rmc[9]) == (b"100101.25", b"010126")


def test_conversions():
    assert to_iso(DATE + 0.604) == "2026-01-01T10:00:00.604Z"
    assert from_iso("2026-01-01T11:00:00.5+01:00") == from_iso("2026-01-01T10:00:00.5") == DATE + 0.5
    assert from_iso("noon") is None
    assert to_nmea(DATE + 14 * 3600 - 0.001) == ("020126", "000000.00")
