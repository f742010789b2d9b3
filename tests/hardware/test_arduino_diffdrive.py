import math

import pytest

from hil import InputError
from hil.hardware.driver import Packet
from hil.hardware.drivers.arduino_diffdrive import ArduinoDiffdrive
from hil.hardware.readings import Drive, Restarted
from tests.hardware.bench import Wired, against_fake, settings_of, written

SETTINGS = settings_of("arduino-diffdrive", port="unused", wheel_radius=0.033, track=0.30, stale_after=10)


@pytest.fixture
def driver():
    """Greeted, with a baseline of 0 0 at time 0."""
    driver = ArduinoDiffdrive(SETTINGS)
    driver.opened(-3)
    driver.tick(0)
    driver.received(Packet(b"Invalid Command\r\nOK\r\n"), 0)
    driver.received(Packet(b"0 0\r\n"), 0)
    assert written(driver) == [b"\rm 0 0\r", b"e\r"]
    return driver


def test_the_worked_speed(driver):
    driver.command(Drive(0.2, 0), 0.01)
    assert written(driver) == [b"m 61 61\r"]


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
    assert written(driver) == [b"e\r", b"m 61 61\r", b"e\r", b"m 0 0\r"]


def test_noise_and_half_lines_are_counted_and_do_not_move_the_pose(driver):
    driver.received(Packet(b"4000 4000\r\n"), 1)
    readings = driver.received(Packet(b"\xff\xfe!,\r\n10 4010\r\n4020 4020\r\n"), 1.03)
    assert ([round(pose.x / SETTINGS.metres_per_tick) for pose in readings], driver.errors) == ([4020], 2)


def counted(driver, *lines):
    """The readings of lines that come 30 ms apart."""
    return [each for n, line in enumerate(lines, 1) for each in driver.received(Packet(line + b"\r\n"), n * 0.03)]


@pytest.mark.parametrize("counts", [b"0 0", b"3 2", b"-40 250"])
def test_a_board_that_restarts_in_mid_run_does_not_move_the_pose(driver, counts):
    [before] = driver.received(Packet(b"18000 18000\r\n"), 1)
    assert driver.received(Packet(counts + b"\r\n"), 1.44) == [Restarted(), before]


def test_a_restart_without_a_silence_is_believed_at_the_second_counts(driver):
    readings = counted(driver, b"1000 1000", b"2000 2000", b"3 2", b"3 2")
    assert readings[2:] == [Restarted(), readings[1], readings[1]]


@pytest.mark.parametrize("bad", [b"308 3080", b"3080 308", b"080 3080", b"3980 3080", b"3080 -3080", b"30 80", b"0 0"])
def test_a_damaged_count_is_dropped(driver, bad):
    steady = [b"%d %d" % (ticks, ticks) for ticks in range(110, 3400, 110)]
    poses = counted(driver, *steady[:27], bad, *steady[28:])
    assert [round(pose.x / SETTINGS.metres_per_tick) for pose in poses] == [*range(110, 3080, 110), 3190, 3300]
    assert driver.errors == 1


def test_a_damaged_baseline_is_replaced(driver):
    driver.opened(0)
    poses = counted(driver, b"308 3080", b"3080 3080", b"3080 3080")
    assert {(pose.x, pose.heading) for pose in poses} == {(0, 0)}


def test_a_sudden_push_is_not_lost(driver):
    poses = counted(driver, b"0 0", b"0 0", b"400 400", b"800 800", b"900 900")
    assert ([round(pose.x / SETTINGS.metres_per_tick) for pose in poses], driver.errors) == ([0, 0, 400, 800, 900], 0)


def test_ticks_per_rev_must_be_stated_even_if_it_is_the_default():
    stated = settings_of("arduino-diffdrive", port="unused", wheel_radius=0.033, track=0.3, ticks_per_rev=1920)
    assert (list(SETTINGS.unstated()), stated.unstated()) == (["ticks_per_rev"], {})


def test_it_drives_the_fake_through_a_pseudo_terminal_and_stops_it():
    with against_fake(SETTINGS) as (wired, server):
        wired.arm()
        wired.until(lambda: wired.readings[-1].x > 0.1, Drive(0.4, 0))
        wired.until(lambda: server.fake.targets == [0, 0])
        assert wired.device.gate.disarm_reason == "its commands stopped coming"


def test_a_missing_and_a_busy_port_are_named_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match=r"the port .*ttyUSB9 does not exist.*Plug the device in"):
        Wired(SETTINGS.model_copy(update={"port": str(tmp_path / "ttyUSB9")})).__enter__()
    with against_fake(SETTINGS) as (_, server), pytest.raises(InputError, match=r"is busy\. Close the program"):
        Wired(server.settings).__enter__()


def test_lines_of_boot_noise_are_not_taken_for_the_answer_to_the_greeting():
    driver = ArduinoDiffdrive(SETTINGS)
    driver.opened(-3)
    driver.tick(0)
    driver.received(Packet(b"\xff\xfe!,\r\nrst:0x1\r\n"), 0.1)
    driver.tick(7)
    assert (written(driver), driver.errors) == ([b"\rm 0 0\r"], 2)
    driver.tick(8)
    assert written(driver) == [b"\rm 0 0\r"]
