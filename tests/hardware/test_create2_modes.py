"""`create2` against a model of the Open Interface that shares no code with it."""

import pytest

from hil.hardware.driver import Packet
from hil.hardware.drivers.create2 import Create2
from hil.hardware.fakes.create2 import FakeCreate2
from hil.hardware.readings import Drive, Restarted, Switch
from tests.hardware.bench import settings_of, written
from tests.hardware.captures import create2_frame, feed
from tests.hardware.device_loop import STEP, DeviceLoop

COMMANDED = settings_of("create2", port="unused")
WATCHED = settings_of("create2", port="unused", commanded=False)
OFF, PASSIVE, SAFE, FULL = range(4)
AHEAD = Drive(0.3, 0)


class Roomba:
    def __init__(self, error=0, mode=OFF, speed=0, is_streaming=False):
        self.error, self.mode, self.speed, self.is_streaming = error, mode, speed, is_streaming
        self.contacts, self.counts, self.typed = 0, 0.0, b""
        self.is_charging = self.is_mute = False

    def hear(self, data, now):
        for byte in data:
            self.typed += bytes([byte])
            opcode, *rest = self.typed
            if len(rest) < {145: 4, 150: 1, 148: 1 + sum(rest[:1])}.get(opcode, 0):
                continue
            self.typed = b""
            if opcode == 128 or self.mode != OFF:
                self.mode = {128: PASSIVE, 131: SAFE, 132: FULL, 173: OFF}.get(opcode, self.mode)
                self.is_streaming = {148: True, 150: any(rest), 173: False}.get(opcode, self.is_streaming)
                self.speed = int.from_bytes(rest[:2], signed=True) if opcode == 145 else self.speed

    def step(self, now):
        if self.mode == SAFE and (self.contacts & 12 or self.is_charging):
            self.mode = PASSIVE
        if self.mode < SAFE:
            self.speed = 0
        self.counts += self.speed * STEP / 0.444565
        frame = create2_frame(round(self.counts), round(self.counts), self.mode + self.error, self.contacts)
        return frame if self.is_streaming and not self.is_mute else b""


either_unit = pytest.mark.parametrize("error", [0, 1], ids=["true mode", "one too high"])


@either_unit
@pytest.mark.parametrize(("cause", "value", "alert"), [("contacts", 12, "wheel"), ("is_charging", True, "out of Safe")])
def test_a_robot_that_stops_itself_is_noticed_and_can_be_armed_again(error, cause, value, alert):
    loop = DeviceLoop(COMMANDED, Roomba(error)).drive(1, AHEAD)
    assert (loop.model.mode, loop.model.speed, loop.device.driver.alerts) == (SAFE, 300, [])
    setattr(loop.model, cause, value)
    loop.run(0.02, AHEAD)
    assert (alert in loop.problem, loop.device.gate.armed) == (True, False)
    loop.run(3)
    assert loop.device.driver.alerts == [loop.problem]
    setattr(loop.model, cause, 0)
    assert loop.drive(1, AHEAD).model.speed == 300


@either_unit
def test_a_robot_that_starts_on_its_charger_is_not_ready(error):
    loop = DeviceLoop(COMMANDED, Roomba(error))
    loop.model.is_charging = True
    for _ in range(300):
        loop.run(STEP)
        assert loop.problem
    assert "off its charger" in loop.device.driver.alerts[0]


@either_unit
@pytest.mark.parametrize("mode", [SAFE, FULL])
def test_late_frames_of_an_earlier_stream_do_not_mislead_it(error, mode):
    loop = DeviceLoop(COMMANDED, Roomba(error, mode, is_streaming=True))
    loop.model.is_mute = True
    loop.run(0.1)
    loop.device.handle(Packet(create2_frame(0, 0, mode + error)), loop.now)
    loop.model.is_mute = False
    loop.run(2)
    assert loop.drive(1, AHEAD).model.speed == 300


@pytest.mark.parametrize("settings", [COMMANDED, WATCHED])
def test_the_lift_in_the_frames_of_a_unit_that_reports_one_too_high(settings):
    driver = Create2(settings)
    driver.opened(0)
    driver.tick(0.1)
    feed(driver, "13 0a 07 00 23 03 2b 00 00 2c 00 00 5f")
    assert (driver.available, driver.alerts) == (True, [])
    feed(driver, "13 0a 07 0c 23 02 2b 00 00 2c 00 00 54")
    assert (driver.available, driver.alerts) == (False, ["a wheel has dropped. Put it on the floor"])


def test_a_bump_stops_it_and_it_can_back_away():
    loop = DeviceLoop(COMMANDED, Roomba()).drive(1, AHEAD)
    loop.model.contacts = 1
    for _ in range(50):
        loop.run(STEP, AHEAD)
        assert loop.model.speed == 0
    assert loop.drive(1, Drive(-0.1, 0)).model.speed == -100
    loop.model.contacts = 0
    assert loop.drive(1, AHEAD).model.speed == 300
    switches = [reading for reading in loop.readings if isinstance(reading, Switch)]
    assert switches == [Switch("bumper", True), Switch("bumper", False)]


@pytest.mark.parametrize("reboots", [True, False])
def test_a_reboot_is_a_restart_but_a_gap_in_the_stream_loses_no_travel(reboots):
    loop = DeviceLoop(COMMANDED, Roomba()).drive(3, AHEAD)
    before = loop.poses[-1].x
    loop.model.is_mute = True
    if reboots:
        loop.model.mode, loop.model.counts, loop.model.is_streaming = OFF, 0, False
    loop.run(1, AHEAD)
    loop.model.is_mute = False
    loop.until_ready()
    assert (Restarted() in loop.readings) == reboots
    assert loop.poses[-1].x == pytest.approx(before if reboots else loop.model.counts * 0.444565e-3, abs=0.001)


@pytest.mark.parametrize("settings", [COMMANDED, WATCHED])
@pytest.mark.parametrize("is_asleep", [True, False])
def test_a_robot_that_sleeps_is_named_once_with_the_remedy(settings, is_asleep):
    loop = DeviceLoop(settings, Roomba())
    loop.model.is_mute = is_asleep
    loop.run(8)
    assert ["press its Clean button" in alert for alert in loop.device.driver.alerts] == ([True] if is_asleep else [])
    loop.model.is_mute = False
    assert loop.until_ready().poses


@pytest.mark.parametrize(
    "found", [(OFF, 0, False), (PASSIVE, 0, False), (SAFE, 200, False), (FULL, 200, True)], ids=str
)
def test_a_robot_that_is_only_watched_is_left_as_it_was_found(found):
    loop = DeviceLoop(WATCHED, Roomba(0, *found)).until_ready()
    loop.run(2)
    assert (loop.model.mode, loop.model.speed) == (max(found[0], PASSIVE), found[1])
    loop.device.shut_down(loop.now)
    assert (loop.model.mode, loop.model.speed, loop.model.is_streaming) == found
    assert bool(loop.sent) != found[2]


@pytest.mark.parametrize("cut", range(5))
def test_the_guard_stops_it_wherever_a_command_was_cut(cut):
    robot = Roomba(0, SAFE, 300)
    robot.hear(bytes.fromhex("91 01 2c 01 2c")[:cut], 0)
    for packet in Create2(COMMANDED).emergency_stop():
        robot.hear(packet.data, 0)
    assert (robot.speed, robot.typed) == (0, b"")


@pytest.mark.parametrize(("mode", "streams"), [("80", False), ("80 83", True)])
def test_the_fake_sleeps_in_passive_mode_only_and_can_misreport_its_mode(mode, streams):
    fake = FakeCreate2(COMMANDED)
    fake.mode_error = 1
    fake.received(Packet(bytes.fromhex(f"{mode} 94 01 23")), 0)
    fake.tick(299)
    assert written(fake)[0][3] == fake.mode + 1
    fake.tick(301)
    assert bool(written(fake)) == streams
