import math
import time

import pytest

from hil import InputError
from hil.hardware.driver import Packet
from hil.hardware.drivers.arduino_diffdrive import ArduinoDiffdrive
from hil.hardware.fakes.server import FakeServer
from hil.hardware.readings import Drive
from tests.hardware.bench import Wired, against_fake, settings_of, written

SETTINGS = settings_of("arduino-diffdrive", port="unused", wheel_radius=0.033, track=0.30, stale_after=10)


@pytest.fixture
def driver():
    """Greeted, with a baseline of 0 0 at time 0."""
    driver = ArduinoDiffdrive(SETTINGS)
    driver.opened(0)
    driver.received(Packet(b"Invalid Command\r\nOK\r\n"), 0)
    driver.received(Packet(b"0 0\r\n"), 0)
    assert written(driver) == [b"\rm 0 0\r", b"e\r"]
    return driver


def test_the_worked_speed(driver):
    driver.command(Drive(0.2, 0), 0.01)
    assert written(driver) == [b"m 62 62\r"]


def test_the_worked_odometry(driver):
    [pose] = driver.received(Packet(b"1000 1200\r\n"), 0.1)
    assert (math.hypot(pose.x, pose.y), pose.heading) == pytest.approx((0.11879, 0.07199), abs=5e-5)


def test_a_speed_beyond_16_bits_is_clamped(driver):
    driver.command(Drive(1000, 0), 0.01)
    assert written(driver) == [b"m 32767 32767\r"]


def test_one_request_is_in_flight_and_a_timeout_resynchronises(driver):
    for step in range(1, 10):
        driver.command(Drive(step / 10, 0), step / 100)
    assert written(driver) == [b"m 31 31\r"]
    driver.tick(0.3)
    assert (written(driver), driver.errors) == ([b"e\r"], 1)


def test_speeds_and_polls_take_turns_when_each_reply_takes_longer_than_the_interval_of_polls(driver):
    driver.tick(0.05)
    for now, speed, reply in [(0.1, 0.2, b"0 0"), (0.15, 0, b"OK"), (0.2, 0, b"9 9")]:
        driver.command(Drive(speed, 0), now)
        driver.received(Packet(reply + b"\r\n"), now)
    assert written(driver) == [b"e\r", b"m 62 62\r", b"e\r", b"m 0 0\r"]


def test_noise_and_half_lines_are_counted_and_do_not_move_the_pose(driver):
    driver.received(Packet(b"4000 4000\r\n"), 1)
    readings = driver.received(Packet(b"\xff\xfe!,\r\n10 4010\r\n4020 4020\r\n"), 1.03)
    assert ([round(pose.x / SETTINGS.metres_per_tick) for pose in readings], driver.errors) == ([4020], 2)


def test_a_board_that_restarts_in_mid_run_does_not_move_the_pose(driver):
    [before] = driver.received(Packet(b"4000 4000\r\n"), 1)
    driver.tick(1.5)
    assert driver.received(Packet(b"0 0\r\n"), 3) == [before]


def test_it_drives_the_fake_through_a_pseudo_terminal_and_stops_it():
    with against_fake(SETTINGS) as (wired, server):
        wired.arm()
        wired.until(lambda: wired.readings[-1].x > 0.1, Drive(0.4, 0))
        wired.until(lambda: server.fake.targets == [0, 0])
        assert wired.device.gate.fault == "its commands stopped coming"


def test_it_waits_for_a_board_that_opening_has_reset():
    with FakeServer(SETTINGS) as server:
        server.fake.restart(deaf_until=time.monotonic() + 2)
        with Wired(server.settings) as wired:
            wired.arm()
            assert (wired.readings[0].x, wired.device.driver.errors) == (0, 0)


def test_a_command_left_half_sent_ends_in_a_stop():
    with FakeServer(SETTINGS) as server:
        server.fake.received(Packet(b"o 200 200"), time.monotonic())
        with Wired(server.settings) as wired:
            wired.until(lambda: wired.readings)
            assert server.fake.targets == [0, 0]


def test_a_missing_and_a_busy_port_are_named_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match=r"the port .*ttyUSB9 does not exist.*Plug the device in"):
        Wired(SETTINGS.model_copy(update={"port": str(tmp_path / "ttyUSB9")})).__enter__()
    with against_fake(SETTINGS) as (_, server), pytest.raises(InputError, match=r"is busy\. Close the program"):
        Wired(server.settings).__enter__()


def test_lines_of_boot_noise_are_not_taken_for_the_answer_to_the_greeting():
    driver = ArduinoDiffdrive(SETTINGS)
    driver.opened(0)
    driver.received(Packet(b"\xff\xfe!,\r\nrst:0x1\r\n"), 0.1)
    driver.tick(0.3)
    assert (written(driver), driver.errors) == ([b"\rm 0 0\r"] * 2, 2)
