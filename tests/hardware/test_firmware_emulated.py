"""The sketches themselves, compiled and run under simavr. Times are the board's own."""

import random
import re
import subprocess
import time

import pytest

import hil
from hil.hardware.driver import Packet
from hil.hardware.drivers.firmware import frame
from hil.hardware.links.fake_server import FakeServer
from hil.hardware.readings import DoorPosition, Drive, MoveDoor
from tests.hardware.bench import settings_of
from tests.hardware.emulation import Board, Truth, build
from tests.support import HIL, LOBBY, PROGRAMS, background, host_process, room, wait_for

WHEELS = {"wheel_radius": 0.033, "track": 0.30, "ticks_per_rev": 1920}
TICKS_PER_METRE = settings_of("hil-base", port="unused", **WHEELS).ticks_per_metre
OVERSHOOT = 0.005  # of the door's travel
THROUGH_A_DOOR = room(
    {"id": "rover", "kind": "robot", "at": [1, 5], "goal": [2.6, 5]},
    {"id": "entrance", "kind": "door", "between": [[2, 4], [2, 6]], "opens_in": 1},
    duration="6s",
    checks=[{"reaches": {"agent": "rover", "point": [2.6, 5], "tolerance": 0.2}}],
)


@pytest.fixture(scope="module")
def devices(tmp_path_factory):
    return build(tmp_path_factory.mktemp("firmware"))


@pytest.fixture
def base(devices):
    with Board(devices["rover"]) as board:
        yield board


@pytest.fixture
def door(devices):
    with Board(devices["entrance"]) as board:
        board.arm()
        yield board


@pytest.fixture
def run(write):
    """run(devices, …) runs the short scenario with these devices as fakes, in their default clock."""
    return lambda devices, **options: hil.Run(
        write("s.yaml", THROUGH_A_DOOR), bench=write("b.yaml", {"devices": devices}), fake=True, **options
    ).wait()


def latest_stamp(board):
    """The time of the board's next report."""
    received = []
    board.link.open(lambda event, at: received.append(getattr(event, "data", b"")))
    while not (reports := re.findall(rb"\$B,(\d+),.*\n", b"".join(received))):
        board.clock.run_until(board.clock.now_ns + 1_000_000)
    return int(reports[-1])


def with_firmware(device, **keys):
    return device | {"firmware": device["firmware"] | keys}


@pytest.mark.thorough
def test_the_sketches_drive_the_lobby(devices, write):
    bench = write("b.yaml", {"devices": devices})
    result = hil.Run(LOBBY, bench=bench, fake=True, set={"end_early": True}).wait()
    assert (result.verdict, result.problems) == ("pass", ())


def test_the_sketches_take_a_robot_through_a_door_and_the_run_is_rerun_and_resumed(devices, run):
    result = run(devices)
    assert (result.verdict, hil.Recording(result.recording).header.clock) == ("pass", "lockstep"), result.checks
    assert hil.rerun(result.recording).difference is None
    assert hil.resume(result.recording, 1.5, record=False).wait().digest == result.digest


def test_firmware_that_reports_what_its_motors_have_not_done_fails(tmp_path, run):
    exaggerating = ("hil_base.ino", "(count) + steps;", "(count) + steps + steps / 4;")
    hasty = ("hil_door.ino", 'moving == OPEN ? "opening"', 'moving == OPEN ? "open"')
    devices = build(tmp_path / "firmware", exaggerating, hasty)
    slow_door = devices["entrance"]["firmware"]["door"] | {"travel_time": 2}
    result = run(devices | {"entrance": with_firmware(devices["entrance"], door=slow_door)}, duration=4)
    failed = {check.name: check.detail for check in result.failed_checks}
    assert result.verdict == "fail", result.problems
    assert "from where its wheels had taken it" in failed["firmware:rover"]
    assert "gave the door as 100% open" in failed["firmware:entrance"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"elf": "absent.elf"}, "cannot read .*absent.elf: No such file"),
        ({"elf": "s.yaml"}, "is not an ELF file for an AVR"),
        ({"bootloader": "s.yaml"}, "is not an Intel HEX file"),
        ({"frequency": 16_000_000}, r"sends at 11\d+ baud, and the driver reads at 57600"),
        ({"left": None}, "say what the pins drive"),
        ({"left": {"pwm": "D9", "encoder": ["D2", "D3"], "top_speed": 1}}, "give the pins `pwm` and `direction`"),
        ({"left": {"pwm": "D10", "direction": "D8", "encoder": ["D2", "D3"], "top_speed": 1}}, "D10 is used twice"),
        ({"chip": "atmega2560"}, "the atmega2560 has no pin 'D9'"),
    ],
)
def test_firmware_that_cannot_run_is_refused_with_the_cause(devices, run, keys, cause):
    with pytest.raises(hil.InputError, match=cause):
        run({"rover": with_firmware(devices["rover"], **keys)})


def test_a_hang_with_interrupts_off_resets_the_chip(tmp_path):
    hanging = ("hil_base.ino", "  frameStart = now;", "  frameStart = now;\n  while (now > 500) cli();")
    with Board(with_firmware(build(tmp_path / "firmware", hanging)["rover"], bootloader=None)) as board:
        board.arm()
        board.until(lambda: board.device.driver.alerts, Drive(0.3, 0), timeout=2)
    assert (board.device.driver.alerts, board.truth.is_powered) == (["its board has restarted"], False)


def test_a_mega_drives_h_bridges_and_reads_an_encoder(tmp_path):
    subprocess.run(["avr-gcc", "-mmcu=atmega2560", "-Os", PROGRAMS / "h_bridge.c", "-o", "mega.elf"], check=True)
    left = {"pwm": "PB5", "forward": "PA0", "backward": "PA1", "encoder": ["PK0", "PK1"], "top_speed": 1000}
    right = {"forward": "PA2", "backward": "PA3", "encoder": ["PK2", "PK3"], "top_speed": 1000}
    firmware = {"elf": str(tmp_path / "mega.elf"), "chip": "atmega2560", "left": left, "right": right}
    with Board({"driver": "hil-base", "port": "p", "firmware": firmware, **WHEELS}) as board:
        board.run_without_driver(0.2)
    assert (board.history[1].left_power, board.history[1].right_power) == (pytest.approx(0.5, abs=0.01), -1)
    assert (board.truth.left > 50, board.truth.right_power, -20 < board.truth.right < -1) == (True, 0, True)


@pytest.mark.realtime
def test_the_firmware_stops_the_wheels_when_its_host_is_killed(devices, write):
    with FakeServer(settings_of(**devices["rover"])) as server:
        bench = write("b.yaml", {"devices": {"rover": {"driver": "hil-base", "port": server.settings.port, **WHEELS}}})
        history = []

        def truth():
            history.append(Truth.of(server.fake, time.monotonic()))
            return history[-1]

        with background(*HIL, "run", LOBBY, "--bench", bench, "--arm") as run:
            wait_for(lambda: truth().left > 0.1 * TICKS_PER_METRE, timeout=120)
            host = host_process("devices", run.pid)
            host.children()[0].kill()  # The guard would send a stop.
            host.kill()
            killed = history[-1]
            wait_for(lambda: truth().ms > killed.ms + 800)
    assert killed.is_powered
    assert max(truth.ms for truth in history if truth.is_powered) - killed.ms < 300
    assert history[-1].left == pytest.approx(history[-20].left, abs=1)


def test_unequal_motors_keep_their_speeds_and_no_count_is_lost(base):
    base.arm()
    base.until(base.after(1), Drive(-0.3, 1.0))
    start, end = base.history[-30], base.truth
    base.device.gate.disarm()
    base.until(base.after(0.5))
    per_metre = TICKS_PER_METRE * (end.ms - start.ms) / 1000
    speeds = [(end.left - start.left) / per_metre, (end.right - start.right) / per_metre]
    assert speeds == pytest.approx([-0.45, -0.15], abs=0.01)
    turn = (base.truth.right - base.truth.left) / TICKS_PER_METRE / WHEELS["track"]
    assert base.readings[-1].heading == pytest.approx(turn, abs=0.002)


def test_only_a_whole_fresh_order_moves_the_wheels_and_only_for_250_ms(base):
    def order(stamp):
        return frame(b"V,%d,2000,2000" % stamp)

    base.run_without_driver(0.3)
    for bad in (
        lambda stamp: order(stamp - 250),
        lambda stamp: order(stamp + 5000),
        lambda stamp: order(stamp).replace(b"2000*", b"2001*"),
        lambda stamp: order(stamp)[:-1] + frame(b"S"),
        lambda stamp: frame(b"V,%d,2000,2000,2000" % stamp),
        lambda stamp: b"$" + b"V" * 300 + random.Random(4).randbytes(300),
    ):
        base.link.write(Packet(bad(latest_stamp(base))))
        base.run_without_driver(0.16)
    assert not any(truth.is_powered for truth in base.history)
    base.link.write(Packet(order(stamp := latest_stamp(base))))
    base.run_without_driver(0.4)
    assert 230 <= max(truth.ms for truth in base.history if truth.is_powered) - stamp <= 260


def test_a_hung_sketch_restarts_with_its_motors_off_and_is_disarmed(base):
    base.arm()
    base.until(lambda: base.truth.left > 500, Drive(0.3, 0))
    base.fake.hang(0)
    hung, before = base.truth, base.readings[-1]
    base.until(base.after(0.5), Drive(0.3, 0))
    assert base.device.driver.alerts == ["its board has restarted"]
    assert not base.device.gate.armed
    assert max(truth.ms for truth in base.history if truth.is_powered) - hung.ms < 300
    assert 0 <= base.readings[-1].x - before.x < 0.1


def test_a_motor_that_turns_against_its_encoder_loses_its_power(base):
    base.fake.reversed_motor(0)
    base.arm()
    base.until(lambda: base.device.driver.alerts, Drive(0.2, 0))
    assert "right motor turned against its encoder" in base.problem
    base.link.write(Packet(frame(b"V,%d,2000,2000" % latest_stamp(base))))
    base.run_without_driver(0.2)
    powered = [truth.ms for truth in base.history if truth.is_powered]
    assert powered[-1] - powered[0] < 500


def test_a_heavy_base_that_brakes_with_its_motors_keeps_its_power(devices):
    with Board(devices["rover"] | {"limits": {"speed": 0.7, "acceleration": 100}}) as base:
        base.fake.heavy(0)
        base.arm()
        base.until(base.after(1.2), Drive(0.7, 0))
        base.until(base.after(1), Drive(-0.7, 0))
        assert base.device.driver.alerts == []
    assert base.truth.left < base.history[-10].left


def test_the_safety_edge_reverses_a_closing_door_and_only_that(door):
    door.fake.set_edge(True)
    door.until(door.after(0.2), MoveDoor(False))
    assert door.truth.left == 0
    door.until(lambda: door.readings[-1].state == "open", MoveDoor(True))
    assert door.device.driver.alerts == []
    door.fake.set_edge(False)
    door.until(door.after(0.05), MoveDoor(True))
    door.until(lambda: door.truth.left < 0.8, MoveDoor(False))
    door.fake.set_edge(True)
    pressed = door.truth
    door.until(lambda: door.truth.left_power > 0, MoveDoor(False))
    door.fake.set_edge(False)
    door.until(lambda: door.readings[-1].state == "open", MoveDoor(False))
    door.until(door.after(0.2), MoveDoor(False))
    assert max(truth.ms for truth in door.history if truth.left_power < 0) - pressed.ms <= 50
    assert (door.readings[-1].open, door.truth.is_powered) == (1, False)
    assert "safety edge" in door.device.driver.alerts[0]


def test_the_door_stops_at_its_switches_and_no_stop_closes_it(door):
    assert door.readings[-1] == DoorPosition("closed", 0)
    door.until(lambda: door.readings[-1] == DoorPosition("open", 1), MoveDoor(True))
    door.until(door.after(0.2), MoveDoor(True))
    assert not any(truth.is_powered for truth in door.history if truth.left > 1 + OVERSHOOT)

    door.device.gate.disarm()
    door.until(door.after(0.5), MoveDoor(False))
    assert min(truth.left_power for truth in door.history) == 0
    assert door.readings[-1] == DoorPosition("open", 1)

    door.arm()
    door.until(lambda: door.truth.left < 0.9, MoveDoor(False))
    door.device.gate.disarm()
    door.until(door.after(0.5))
    assert (door.readings[-1], door.truth.is_powered) == (DoorPosition("stopped", 0), False)

    door.arm()
    door.until(lambda: door.readings[-1].state == "closed", MoveDoor(False))
    door.until(door.after(0.2), MoveDoor(False))
    assert not any(truth.is_powered for truth in door.history if truth.left < -OVERSHOOT)


def test_a_jammed_door_turns_its_motor_off_until_it_is_sent_back(door):
    door.until(lambda: door.truth.left > 0.025, MoveDoor(True))
    door.fake.set_jammed(True)
    door.until(lambda: door.device.driver.alerts, MoveDoor(True))
    door.fake.set_jammed(False)
    door.until(door.after(0.2), MoveDoor(True))
    assert (door.readings[-1], door.truth.is_powered) == (DoorPosition("stopped", 0), False)
    door.until(lambda: door.readings[-1].state == "closed", MoveDoor(False))
