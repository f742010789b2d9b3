import math

import pytest

from hil.hardware.driver import Packet
from hil.hardware.fakes.rplidar import FakeRplidar
from tests.hardware.bench import InMemory, settings_of, written
from tests.hardware.captures import feed, opened, revolution

SETTINGS = settings_of("rplidar", port="unused")
SCAN, HEALTH = "A5 5A 05 00 00 40 81", "A5 5A 03 00 00 00 06"
INFO = "A5 5A 14 00 00 00 04"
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


def conversation(driver, model, seconds):
    """The requests with their times, to a healthy lidar of this model. One without a model answers nothing."""
    answers = {"A5 50": f"{INFO} {model} 01 01 12 {'A5 ' * 16}", "A5 52": f"{HEALTH} 00 00 00"} if model else {}
    requests = []
    for now in (step / 100 for step in range(round(seconds * 100))):
        driver.tick(now)
        if asked := said(driver):
            requests.append((asked, now))
            feed(driver, answers.get(asked, ""), now=now)
    return requests


@pytest.mark.parametrize(
    ("model", "on", "off"),
    [
        ("28", "A5 F0 02 94 02 C1", "A5 F0 02 00 00 57"),
        ("41", "A5 F0 02 94 02 C1", "A5 F0 02 00 00 57"),
        ("61", "A5 A8 02 58 02 55", "A5 A8 02 00 00 0F"),
        ("71", "A5 A8 02 58 02 55", "A5 A8 02 00 00 0F"),
    ],
    ids=["A2", "C1", "S1", "S2"],
)
def test_the_requests_from_start_to_finish(model, on, off):
    driver = opened("rplidar", commanded=False)
    requests, times = zip(*conversation(driver, model, 1), strict=True)
    assert requests == ("A5 25", "A5 50", "A5 52", on, "A5 20")
    assert (times[1] - times[0] >= 0.1, times[4] > times[3]) == (True, True)
    assert (driver.errors, driver.settings.dtr) == (0, False)
    driver.closing(1)
    assert said(driver) == f"{off} A5 25"


def test_a_lidar_that_does_not_answer_gets_the_baud_rates_named():
    driver = opened("rplidar")
    assert [asked for asked, _ in conversation(driver, None, 1.25)] == ["A5 25", "A5 50", "A5 52", "A5 25"]
    assert all(text in driver.last_error for text in ("does not answer at 115200", "C1 460800", "S2 and S3 1000000"))


def test_a_warning_is_an_alert():
    driver = opened("rplidar")
    conversation(driver, None, 0.8)
    feed(driver, HEALTH, "01 02 00", now=0.8)
    assert (said(driver), driver.alerts) == ("A5 F0 02 94 02 C1", ["it reports warning 0x0002"])


def test_silence_starts_it_afresh_and_scans_do_not():
    driver = opened("rplidar")
    conversation(driver, "18", 1)
    feed(driver, SCAN, revolution(1), FIRST, now=4)
    driver.tick(8)
    assert said(driver) == ""
    driver.tick(9.1)
    assert said(driver) == "A5 25"


def test_the_fake_gives_the_worked_descriptors():
    fake = FakeRplidar(SETTINGS)
    fake.received(Packet(bytes.fromhex("A5 50 A5 52 A5 20")), 0)
    replies = [(reply[:7].hex(" ").upper(), len(reply) - 7) for reply in written(fake)]
    assert replies == [(INFO, 20), (HEALTH, 3), (SCAN, 0)]


@pytest.mark.parametrize(
    ("earlier", "baud", "motor"), [("", 1000000, 600), ("A5 20", 460800, 660), ("A5 20 A5 F0 02", 115200, 660)]
)
def test_it_starts_whatever_an_earlier_run_left(earlier, baud, motor):
    wired = InMemory(settings_of("rplidar", port="unused", baud=baud))
    wired.fake.received(Packet(bytes.fromhex(earlier)), wired.now)
    with wired:
        wired.until(lambda: wired.fake.motor == motor and wired.readings)
        beams = zip(wired.readings[-1].angles, wired.readings[-1].ranges, strict=True)
        walls = [max(abs(r * math.cos(a)), abs(r * math.sin(a))) for a, r in beams]
        assert walls == pytest.approx([2] * 360, abs=1e-3)


def test_a_lidar_in_its_error_state_is_reset():
    wired = InMemory(SETTINGS)
    wired.fake.health = (2, 0x8001)
    with wired:
        wired.until(lambda: "it reports error 0x8001" in wired.problem)
        wired.arm()
