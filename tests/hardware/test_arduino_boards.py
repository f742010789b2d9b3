"""`arduino-diffdrive` and `serial-lines` against models of a Mega 2560 that share no code with them."""

import random
import re

import pytest

from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from hil.hardware.fakes.arduino_diffdrive import FakeArduinoDiffdrive
from hil.hardware.fakes.serial_lines import FakeSerialLines
from hil.hardware.links import Closed, Opened
from hil.hardware.readings import Drive, Pose, Restarted
from tests.hardware.bench import settings_of, written
from tests.hardware.device_loop import STEP, DeviceLoop

TICK = 0.000107992  # metres
BRIDGE = settings_of("arduino-diffdrive", port="unused", wheel_radius=0.033, track=0.3, ticks_per_rev=1920)
LINES = settings_of(
    "serial-lines",
    port="unused",
    format="csv",
    prefix="P,",
    read={"x": 1, "y": 2, "heading": 3},
    odometry=True,
    send={"drive": "V $v $w"},
)


class Mega:
    """It drives straight. `x` is the truth, and `counted` is what the sketch has seen of it."""

    def __init__(self):
        self.x = self.speed = self.target = 0.0
        self.reset(0.0)

    def reset(self, now, boot=1.0, held_for=7.0):
        self.starts_at, self.held_for = now + boot, held_for
        self.target = self.counted = 0.0
        self.typed = self.output = b""

    def hear(self, data, now):
        if now < self.starts_at:
            self.starts_at = max(self.starts_at, now + self.held_for)
            return
        *lines, self.typed = re.split(rb"[\r\n]", self.typed + data)
        for line in lines:
            self.obey(line)

    def step(self, now):
        self.speed += (self.target - self.speed) * STEP / 0.15
        self.x += self.speed * STEP
        if now >= self.starts_at:
            self.counted += self.speed * STEP
            self.report(now)
        output, self.output = self.output, b""
        return output

    def report(self, now):
        pass


class Bridge(Mega):
    def obey(self, line):
        if line == b"e":
            self.output += b"%d %d\r\n" % ((round(self.counted / TICK),) * 2)
        elif order := re.match(rb"[mo] (-?\d+)", line):
            self.target = int(order[1]) * TICK / 0.033
            self.output += b"OK\r\n"
        else:
            self.output += b"Invalid Command\r\n"


class OwnSketch(Mega):
    def obey(self, line):
        if order := re.fullmatch(rb"V (\S+) \S+", line):
            self.target = float(order[1])

    def report(self, now):
        if round(now / STEP) % 5 == 0:
            self.output += b"P,%.3f,0,0\n" % self.counted


both = pytest.mark.parametrize(("settings", "board"), [(BRIDGE, Bridge), (LINES, OwnSketch)], ids=["bridge", "lines"])


def running(board, speed=0.0, typed=b""):
    """A board that the opening of the port has not reset."""
    model = board()
    model.starts_at, model.target, model.typed = 0.0, speed, typed
    return model


@both
@pytest.mark.parametrize("boot", [1.0, 2.0])
def test_nothing_keeps_the_bootloader_from_starting_the_sketch(settings, board, boot):
    model = board()
    model.reset(0.0, boot)
    loop = DeviceLoop(settings, model).until_ready()
    assert (model.starts_at, loop.now < 2.5, loop.device.driver.errors) == (boot, True, 0)


@both
def test_a_bootloader_that_caught_the_greeting_is_left_in_silence(settings, board):
    model = board()
    model.reset(0.0, boot=3.0)
    assert 9 < DeviceLoop(settings, model).until_ready().now < 11


@both
@pytest.mark.parametrize("typed", [b"", b"o 200 200", b"V 0.5 0"])
def test_a_board_that_was_not_reset_gets_its_stop(settings, board, typed):
    loop = DeviceLoop(settings, running(board, 0.4, typed))
    loop.run(2.4 if board is Bridge else 0.2)
    assert loop.model.target == 0


@both
def test_it_gets_its_stop_also_if_the_run_ends_in_the_silence(settings, board):
    loop = DeviceLoop(settings, running(board, 0.4))
    loop.device.shut_down(0.05)
    assert loop.model.target == 0


@both
def test_a_board_that_was_left_driving_is_stopped_as_soon_as_its_link_is_back(settings, board):
    loop = DeviceLoop(settings, board()).drive(1, Drive(0.4, 0))
    loop.device.handle(Closed("unplugged"), loop.now)
    loop.run(0.5)
    assert loop.model.target > 0.3
    loop.device.handle(Opened(), loop.now)
    assert loop.model.target == 0


@both
@pytest.mark.parametrize(("speed", "within"), [(0.0, 2.5), (0.4, 11)])
def test_a_board_that_is_plugged_in_again_starts(settings, board, speed, within):
    loop = DeviceLoop(settings, board()).drive(1, Drive(speed, 0))
    if not speed:
        loop.device.gate.disarm()
        loop.run(1)
    loop.device.handle(Closed("unplugged"), unplugged := loop.now)
    loop.model.reset(loop.now)
    loop.device.handle(Opened(), loop.now)
    assert loop.until_ready().now - unplugged < within


@both
def test_a_board_whose_replies_are_lost_is_still_stopped(settings, board):
    loop = DeviceLoop(settings, board()).drive(1, Drive(0.4, 0))
    loop.model.step = lambda now: b""
    loop.run(settings.stale_after + 0.1, Drive(0.4, 0))
    assert loop.model.target == 0


@both
@pytest.mark.parametrize("typed", [b"", b"m 12", b"V 0.4"])
def test_the_guard_stops_it_whatever_was_half_sent(settings, board, typed):
    model = running(board, 0.4, typed)
    for packet in find_driver(settings.driver)(settings).emergency_stop():
        model.hear(packet.data, 0.0)
    assert model.target == 0


@both
@pytest.mark.parametrize("driven", [1.0, 5.0])
@pytest.mark.parametrize(("boot", "held_for"), [(0.25, 0), (0.44, 0), (1.0, 7)])
def test_a_brown_out_is_a_restart_and_the_pose_does_not_jump(settings, board, driven, boot, held_for):
    loop = DeviceLoop(settings, board()).drive(driven, Drive(0.4, 0))
    before = loop.poses[-1].x
    loop.model.reset(loop.now, boot, held_for)
    loop.run(12, Drive(0.4, 0))
    assert (loop.readings.count(Restarted()), loop.problem, loop.device.gate.armed) == (1, None, False)
    assert 0 <= loop.poses[-1].x - before < 0.06


@both
@pytest.mark.parametrize("seed", range(5))
def test_driving_to_and_fro_over_the_origin_on_a_line_with_gaps_is_no_restart(settings, board, seed):
    dice, model = random.Random(seed), board()
    loop, step = DeviceLoop(settings, model).drive(0.1, Drive(0, 0)), model.step
    model.step = lambda now: step(now) * (now % 1.3 > 0.22)
    for _ in range(30):
        loop.run(dice.uniform(0.2, 1.2), Drive(dice.uniform(0.1, 0.5) * (-1 if model.x > 0 else 1), 0))
    loop.run(2, Drive(0, 0))
    assert (loop.device.gate.armed, loop.poses[-1].x) == (True, pytest.approx(model.x, abs=0.002))


@both
def test_a_board_that_is_only_watched_drives_on(settings, board):
    loop = DeviceLoop(settings.model_copy(update={"commanded": False}), running(board, 0.4))
    loop.run(4)
    loop.device.shut_down(loop.now)
    assert (loop.model.target, loop.poses[-1].x > 0.5) == (0.4, True)
    assert set(loop.sent) <= {b"e\r"}


def test_a_half_sent_command_that_a_poll_has_run_is_undone():
    loop = DeviceLoop(BRIDGE.model_copy(update={"commanded": False}), running(Bridge, typed=b"o 200 200")).until_ready()
    assert loop.model.target == 0


def test_the_wheels_keep_the_commanded_speed():
    loop = DeviceLoop(BRIDGE, Bridge()).drive(2, Drive(0.4, 0))
    assert b"m 122 122\r" in loop.sent
    assert loop.model.speed == pytest.approx(0.4, abs=0.002)


def test_lines_from_before_the_reset_do_not_end_the_silence():
    model = OwnSketch()
    model.output = b"P,1,0,0\n"
    DeviceLoop(LINES, model).run(3)
    assert model.starts_at == 1


def test_a_controller_is_not_told_the_state_while_it_may_be_starting():
    keys = {"read": {"v": "v", "w": "w"}, "send": {"state": "$x"}}
    driver = find_driver("serial-lines")(settings_of("serial-lines", port="unused", **keys))
    driver.opened(0)
    for now, expected in [(1.9, []), (2.4, [b"1.0000\n"])]:
        driver.tick(now)
        driver.inform(Pose(1, 2, 0, stamp=now), 0, 0, now)
        assert (written(driver), driver.available) == (expected, bool(expected))


@pytest.mark.parametrize(("settings", "kind"), [(BRIDGE, FakeArduinoDiffdrive), (LINES, FakeSerialLines)])
@pytest.mark.parametrize(("times", "answers"), [([1.1], True), ([0.9, 7.8, 14.7], False), ([0.9, 8], True)])
def test_the_fakes_have_the_bootloader(settings, kind, times, answers):
    fake = kind(settings)
    fake.opened(0)
    for now in times:
        fake.received(Packet(b"e\r"), now)
        fake.tick(now)
    assert bool(written(fake)) == answers
