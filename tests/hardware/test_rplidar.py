import math
import time

import pytest

from hil.hardware.driver import Packet
from hil.hardware.fakes.rplidar import FakeRplidar
from hil.hardware.fakes.server import FakeServer
from tests.hardware.bench import Wired, settings_of, written
from tests.hardware.captures import feed, opened, revolution

SETTINGS = settings_of("rplidar", port="unused")
SCAN, HEALTH = "A5 5A 05 00 00 40 81", "A5 5A 03 00 00 00 06"
FIRST = "3D 41 00 A0 0F"


def said(endpoint):
    return b"".join(written(endpoint)).hex(" ").upper()


def rooms(scans):
    return [(len(scan.ranges), *set(scan.ranges)) for scan in scans]


def test_the_worked_samples_turn_counter_clockwise_without_the_empty_beam():
    [scan] = feed(opened("rplidar"), SCAN, FIRST, "3E 01 2D 49 13", "02 C1 B3 00 00", FIRST)
    assert scan.angles == pytest.approx((-math.pi / 2, math.radians(-0.5)))
    assert scan.ranges == (1.23425, 1.0)


def test_the_worked_invalid_sample_costs_its_revolution():
    driver = opened("rplidar")
    spoilt = revolution(2)[:50] + bytes.fromhex("00 00 AA 55 00") + revolution(2)[50:]
    assert rooms(feed(driver, SCAN, revolution(1), spoilt, revolution(3), FIRST)) == [(36, 1), (36, 3)]
    assert driver.errors


def test_a_byte_lost_anywhere_gives_no_false_scan():
    for lost in range(180):
        spoilt = revolution(2.1234)[:lost] + revolution(2.1234)[lost + 1 :]
        scans = feed(opened("rplidar"), SCAN, spoilt, revolution(3), revolution(4), FIRST)
        assert rooms(scans) in ([(36, 3), (36, 4)], [(36, 4)])


@pytest.mark.parametrize("before", [bytes.fromhex(SCAN), b"", b"\x3e\x01"])
def test_the_part_revolution_at_the_start_is_left_out(before):
    assert rooms(feed(opened("rplidar"), before, revolution(1)[100:], revolution(2), FIRST)) == [(36, 2)]


def test_the_requests_from_start_to_finish():
    driver = opened("rplidar")
    assert (said(driver), driver.settings.dtr) == ("A5 25", False)
    driver.tick(0.2)
    driver.tick(0.3)
    assert said(driver) == "A5 52"
    feed(driver, HEALTH, "01 02 00", now=0.3)
    assert (said(driver), driver.alerts) == ("A5 F0 02 94 02 C1 A5 20", ["it reports warning 0x0002"])
    driver.closing(1)
    assert said(driver) == "A5 25 A5 F0 02 00 00 57"


def test_silence_starts_it_afresh_and_scans_do_not():
    driver = opened("rplidar")
    driver.tick(0.2)
    feed(driver, HEALTH, "00 00 00", now=0.2)
    feed(driver, SCAN, revolution(1), FIRST, now=4)
    written(driver)
    driver.tick(8)
    assert said(driver) == ""
    driver.tick(9.1)
    assert said(driver) == "A5 25"


def test_the_fake_gives_the_worked_descriptors():
    fake = FakeRplidar(SETTINGS)
    fake.received(Packet(bytes.fromhex("A5 50 A5 52 A5 20")), 0)
    replies = [(reply[:7].hex(" ").upper(), len(reply) - 7) for reply in written(fake)]
    assert replies == [("A5 5A 14 00 00 00 04", 20), (HEALTH, 3), (SCAN, 0)]


@pytest.mark.parametrize("earlier", ["", "A5 20", "A5 20 A5 F0 02"])
def test_it_starts_through_a_pseudo_terminal_whatever_an_earlier_run_left(earlier):
    with FakeServer(SETTINGS) as server:
        with server.lock:
            server.fake.received(Packet(bytes.fromhex(earlier)), time.monotonic())
        with Wired(server.settings) as wired:
            wired.until(lambda: server.fake.motor_pwm == 660 and wired.readings)
            beams = zip(wired.readings[-1].angles, wired.readings[-1].ranges, strict=True)
            walls = [max(abs(r * math.cos(a)), abs(r * math.sin(a))) for a, r in beams]
            assert walls == pytest.approx([2] * 360, abs=1e-3)


def test_a_lidar_in_its_error_state_is_reset():
    with FakeServer(SETTINGS) as server:
        server.fake.health = (2, 0x8001)
        with Wired(server.settings) as wired:
            wired.until(lambda: "it reports error 0x8001" in wired.problem)
            wired.arm()
