import math

import pytest

from hil.hardware.driver import Packet
from hil.hardware.drivers.create2 import Mode, unpack
from hil.hardware.fakes.create2 import FakeCreate2
from hil.hardware.readings import Alive, Drive, Pose, Switch
from tests.hardware.bench import InMemory, settings_of, written
from tests.hardware.captures import create2_frame, feed, opened

SETTINGS = settings_of("create2", port="unused")
METRES_PER_COUNT = 0.444565e-3
HALT = bytes.fromhex("91 00 00 00 00")


@pytest.fixture
def driver():
    """Set up, at 0.2 s."""
    driver = opened("create2")
    driver.tick(0.1)
    driver.tick(0.2)
    assert written(driver)[1:] == [bytes.fromhex("94 04 07 23 2B 2C")]
    return driver


@pytest.mark.parametrize(
    ("drive", "expected"),
    [
        (Drive(0.05, 0.3 / 0.235), "91 00 C8 FF 9C"),
        (Drive(0.2, 0.5), "91 01 03 00 8D"),
        (Drive(0.5, 0), "91 01 F4 01 F4"),
        (Drive(-40, 0), "91 FE 0C FE 0C"),
        (Drive(0.75, 0.5 / 0.235), "91 01 F4 00 FA"),
    ],
)
def test_speeds_and_their_clamping(driver, drive, expected):
    driver.command(drive, 0.2)
    assert written(driver) == [bytes.fromhex(expected)]


def test_an_unchanged_speed_is_repeated_now_and_then_and_at_once_after_a_stop(driver):
    for now in (0.2, 0.3, 0.45):
        driver.command(Drive(0.1, 0), now)
    driver.stop(0.46)
    driver.command(Drive(0.1, 0), 0.47)
    ahead = bytes.fromhex("91 00 64 00 64")
    assert written(driver) == [ahead, ahead, HALT, ahead]


def test_the_worked_frames(driver):
    ours, manuals = "13 0A 07 03 23 02 2B FF FA 2C 00 13 51", "13 05 1D 02 19 0D 00 A3"
    assert unpack(bytes.fromhex(ours)) == {7: 3, 35: 2, 43: 65530, 44: 19}
    assert unpack(bytes.fromhex(manuals)) == {29: 537, 13: 0}
    bumper, baseline, other = feed(driver, ours, manuals)
    assert (baseline.x, baseline.frame, type(other), driver.errors) == (0, "odometry", Alive, 0)
    assert (bumper, driver.alerts) == (Switch("bumper", True), ["its bumper has hit something"])


@pytest.mark.parametrize(("old", "new", "counts"), [(65530, 4, 10), (4, 65530, -10), (32760, -32760, 16)])
def test_counts_wrap_at_16_bits(driver, old, new, counts):
    _, pose = feed(driver, create2_frame(old, old), create2_frame(new, new))
    assert pose.x == pytest.approx(counts * METRES_PER_COUNT, rel=1e-5)


def test_a_faster_right_wheel_turns_it_left(driver):
    _, pose = feed(driver, create2_frame(0, 0), create2_frame(-100, 100))
    assert pose.heading == pytest.approx(200 * METRES_PER_COUNT / 0.235, rel=1e-5)


@pytest.mark.parametrize("command", ["91 00 C8 00 C8", "94 04 07 23 2B 2C", "96 01"])
def test_the_first_write_stops_a_robot_wherever_an_earlier_command_was_cut(command):
    for cut in range(len(bytes.fromhex(command))):
        fake = FakeCreate2(SETTINGS)
        fake.received(Packet(bytes.fromhex("80 84 91 01 F4 01 F4") + bytes.fromhex(command)[:cut]), 0)
        assert fake.speeds != [0, 0]
        fake.received(Packet(written(opened("create2"))[0]), 0)
        assert (fake.speeds, fake.mode) == ([0, 0], Mode.PASSIVE)


def test_it_drives_the_fake_across_the_wrap_and_leaves_it_stopped_and_passive():
    wired = InMemory(SETTINGS)
    wired.fake.counts = [65500.0, 32700.0]
    with wired:
        wired.arm()
        wired.until(lambda: wired.readings[-1].x > 0.1, Drive(0.4, 0))
        wired.until(lambda: wired.fake.speeds == [0, 0])
        assert wired.device.gate.disarm_reason == "its commands stopped coming"
        travelled = (wired.fake.counts[0] - 65500) * METRES_PER_COUNT
        wired.until(lambda: abs(wired.readings[-1].x - travelled) < 0.001)
        assert abs(wired.readings[-1].heading) < 0.005
    assert wired.sent[-2:] == [HALT, bytes.fromhex("96 00 80")]


def test_a_robot_that_still_drives_and_streams_from_an_earlier_run_is_stopped():
    wired = InMemory(SETTINGS)
    wired.fake.received(Packet(bytes.fromhex("80 84 94 02 1D 0D 91 00 C8 00 C8 91 00")), wired.now)
    with wired:
        wired.arm()
        assert (wired.fake.speeds, wired.fake.mode) == ([0, 0], Mode.SAFE)


def test_a_robot_that_is_not_commanded_is_tracked_in_passive_mode():
    with InMemory(settings_of("create2", port="unused", commanded=False)) as wired:
        wired.until(lambda: wired.problem is None)
        assert (wired.fake.mode, wired.device.driver.alerts) == (Mode.PASSIVE, [])
    assert HALT not in b"".join(wired.sent)


def test_a_reboot_does_not_move_the_pose():
    wired = InMemory(SETTINGS)
    wired.fake.counts = [9000.0, 7000.0]
    with wired:
        wired.arm()
        wired.fake.reboot()
        wired.until(lambda: wired.problem)
        wired.until(lambda: wired.problem is None)
        assert wired.device.gate.disarm_reason
        assert {math.hypot(pose.x, pose.y) for pose in wired.readings if isinstance(pose, Pose)} == {0}
