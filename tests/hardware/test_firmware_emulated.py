"""The sketches themselves, compiled and run under simavr. Times are the board's own."""

import json
import random

import pytest
import serial

from hil.hardware.drivers.firmware import frame
from hil.hardware.readings import DoorPosition, Drive, MoveDoor
from tests.hardware.bench import Wired, settings_of
from tests.hardware.emulation import build, emulated
from tests.support import HIL, LOBBY, background, hil, host_process, wait_for

pytestmark = pytest.mark.realtime

WHEELS = {"wheel_radius": 0.033, "track": 0.30, "ticks_per_rev": 1920}
TICKS_PER_METRE = settings_of("hil-base", port="unused", **WHEELS).ticks_per_metre
DOOR_TRAVEL = 4000


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("firmware"))


@pytest.fixture
def base(built):
    with emulated(built, "base") as board:
        yield board


@pytest.fixture
def door(built):
    with emulated(built, "door") as board, Wired(settings_of("hil-door", port=board.port)) as wired:
        wired.arm()
        yield board, wired


@pytest.fixture
def lobby(base, write):
    rover = {"driver": "hil-base", "port": base.port, **WHEELS, "limits": {"speed": 0.5}}
    bench = write("bench.yaml", {"broker": "managed", "devices": {"rover": rover}})
    return ["run", LOBBY, "--bench", bench, "--arm", "--set", "end_early=true", "--json"]


def latest_stamp(port):
    port.reset_input_buffer()
    port.readline()  # which may be the end of a report
    return int(port.readline().split(b",")[1])


@pytest.mark.thorough
def test_the_base_drives_the_lobby(base, lobby):
    result = json.loads(hil(*lobby).stdout)
    assert (result["verdict"], result["problems"]) == ("pass", [])
    assert (base.now.left + base.now.right) / 2 / TICKS_PER_METRE > 14.7
    wait_for(lambda: not base.now.is_powered)


def test_the_firmware_stops_the_wheels_when_its_host_is_killed(base, lobby):
    with background(*HIL, *lobby) as run:
        wait_for(lambda: base.now.left > 0.1 * TICKS_PER_METRE, timeout=120)
        host_process("devices", run.pid).kill()
        killed = base.now
        wait_for(base.after(800))
    assert killed.is_powered
    assert max(truth.ms for truth in base.history if truth.is_powered) - killed.ms < 300
    assert base.now.left == pytest.approx(base.history[-10].left, abs=1)


def test_unequal_motors_keep_their_speeds_and_no_count_is_lost(base):
    with Wired(settings_of("hil-base", port=base.port, **WHEELS)) as wired:
        wired.arm()
        wired.until(base.after(1000), Drive(-0.3, 1.0))
        start, end = base.history[-30], base.now
        wired.device.gate.disarm()
        wired.until(base.after(500))
    per_metre = TICKS_PER_METRE * (end.ms - start.ms) / 1000
    speeds = [(end.left - start.left) / per_metre, (end.right - start.right) / per_metre]
    assert speeds == pytest.approx([-0.45, -0.15], abs=0.01)
    turn = (base.now.right - base.now.left) / TICKS_PER_METRE / WHEELS["track"]
    assert wired.readings[-1].heading == pytest.approx(turn, abs=0.002)


def test_only_a_whole_fresh_order_moves_the_wheels_and_only_for_250_ms(base):
    def order(stamp):
        return frame(b"V,%d,2000,2000" % stamp)

    wait_for(base.after(300))
    with serial.Serial(base.port, timeout=5) as port:
        for bad in (
            lambda stamp: order(stamp - 250),
            lambda stamp: order(stamp + 5000),
            lambda stamp: order(stamp).replace(b"2000*", b"2001*"),
            lambda stamp: order(stamp)[:-1] + frame(b"S"),
            lambda stamp: frame(b"V,%d,2000,2000,2000" % stamp),
            lambda stamp: b"$" + b"V" * 300 + random.Random(4).randbytes(300),
        ):
            port.write(bad(latest_stamp(port)))
            wait_for(base.after(160))
        assert not any(truth.is_powered for truth in base.history)
        port.write(order(stamp := latest_stamp(port)))
        wait_for(base.after(400))
    assert 230 <= max(truth.ms for truth in base.history if truth.is_powered) - stamp <= 260


def test_a_hung_sketch_restarts_with_its_motors_off_and_is_disarmed(base):
    with Wired(settings_of("hil-base", port=base.port, **WHEELS)) as wired:
        wired.arm()
        wired.until(lambda: base.now.left > 500, Drive(0.3, 0))
        base.press("h")
        hung, before = base.now, wired.readings[-1]
        wired.until(base.after(500), Drive(0.3, 0))
        assert wired.device.driver.alerts == ["its board has restarted"]
        assert not wired.device.gate.armed
    assert max(truth.ms for truth in base.history if truth.is_powered) - hung.ms < 300
    assert 0 <= wired.readings[-1].x - before.x < 0.1


def test_a_motor_that_turns_against_its_encoder_loses_its_power(base):
    base.press("r")
    with Wired(settings_of("hil-base", port=base.port, **WHEELS)) as wired:
        wired.arm()
        wired.until(lambda: wired.device.driver.alerts, Drive(0.2, 0))
        assert "right motor turned against its encoder" in wired.problem
    with serial.Serial(base.port, timeout=5) as port:
        port.write(frame(b"V,%d,2000,2000" % latest_stamp(port)))
        wait_for(base.after(200))
    powered = [truth.ms for truth in base.history if truth.is_powered]
    assert powered[-1] - powered[0] < 500


def test_a_heavy_base_that_brakes_with_its_motors_keeps_its_power(base):
    base.press("m")
    limits = {"speed": 0.7, "acceleration": 100}
    with Wired(settings_of("hil-base", port=base.port, limits=limits, **WHEELS)) as wired:
        wired.arm()
        wired.until(base.after(1200), Drive(0.7, 0))
        wired.until(base.after(1000), Drive(-0.7, 0))
        assert wired.device.driver.alerts == []
    assert base.now.left < base.history[-10].left


def test_the_safety_edge_reverses_a_closing_door_and_only_that(door):
    board, wired = door
    board.press("e")
    wired.until(board.after(200), MoveDoor(False))
    assert board.now.left == 0
    wired.until(lambda: wired.readings[-1].state == "open", MoveDoor(True))
    assert wired.device.driver.alerts == []
    board.press("e")
    wired.until(board.after(50), MoveDoor(True))
    wired.until(lambda: board.now.left < 0.8 * DOOR_TRAVEL, MoveDoor(False))
    board.press("e")
    pressed = board.now
    wired.until(lambda: board.now.left_power > 0, MoveDoor(False))
    board.press("e")
    wired.until(lambda: wired.readings[-1].state == "open", MoveDoor(False))
    wired.until(board.after(200), MoveDoor(False))
    assert max(truth.ms for truth in board.history if truth.left_power < 0) - pressed.ms <= 50
    assert (wired.readings[-1].open, board.now.is_powered) == (1, False)
    assert "safety edge" in wired.device.driver.alerts[0]


def test_the_door_stops_at_its_switches_and_no_stop_closes_it(door):
    board, wired = door
    assert wired.readings[-1] == DoorPosition("closed", 0)
    wired.until(lambda: wired.readings[-1] == DoorPosition("open", 1), MoveDoor(True))
    wired.until(board.after(200), MoveDoor(True))
    assert not any(truth.is_powered for truth in board.history if truth.left > DOOR_TRAVEL + 20)

    wired.device.gate.disarm()
    wired.until(board.after(500), MoveDoor(False))
    assert min(truth.left_power for truth in board.history) == 0
    assert wired.readings[-1] == DoorPosition("open", 1)

    wired.arm()
    wired.until(lambda: board.now.left < 0.9 * DOOR_TRAVEL, MoveDoor(False))
    wired.device.gate.disarm()
    wired.until(board.after(500))
    assert (wired.readings[-1], board.now.is_powered) == (DoorPosition("stopped", 0), False)

    wired.arm()
    wired.until(lambda: wired.readings[-1].state == "closed", MoveDoor(False))
    wired.until(board.after(200), MoveDoor(False))
    assert not any(truth.is_powered for truth in board.history if truth.left < -20)


def test_a_jammed_door_turns_its_motor_off_until_it_is_sent_back(door):
    board, wired = door
    wired.until(lambda: board.now.left > 100, MoveDoor(True))
    board.press("j")
    wired.until(lambda: wired.device.driver.alerts, MoveDoor(True))
    board.press("j")
    wired.until(board.after(200), MoveDoor(True))
    assert (wired.readings[-1], board.now.is_powered) == (DoorPosition("stopped", 0), False)
    wired.until(lambda: wired.readings[-1].state == "closed", MoveDoor(False))
