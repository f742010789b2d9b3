import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from hil.hardware.driver import Packet
from hil.hardware.drivers.serial_lines import SerialLines
from hil.hardware.fakes.serial_lines import FakeSerialLines
from hil.hardware.readings import DoorPosition, Drive, MoveDoor, Pose, Range, Restarted, Switch
from tests.hardware.bench import InMemory, settings_of, written

ROBOT = {"read": {"x": "p.x", "y": "p.y", "heading": "th"}, "send": {"drive": '{"v": $v, "w": $w, "ttl": $ttl}'}}
BASE = {
    "format": "csv",
    "prefix": "POS,",
    "read": {"x": 1, "y": 2, "heading": 3},
    "scale": {"x": 0.001, "y": 0.001, "v": 0.001, "w": 0.001},
    "odometry": True,
    "send": {"drive": "V $v $w"},
    "decimals": 0,
    "line_end": "cr",
}
DOOR = {"read": {"state": "s", "position": "p"}, "scale": {"position": 0.01}, "send": {"open": "O", "close": "C"}}
CONTACT = {"format": "csv", "read": {"state": 2}, "values": {"1": "closed", "0": "open"}, "send": {"open": "O"}}
SENSOR = {"format": "csv", "separator": " ", "read": {"distance": 1, "occupancy": 2}, "scale": {"distance": 0.01}}
CONTROLLER = {"format": "csv", "read": {"v": 1, "w": 2}, "send": {"state": "$t,$x,$y,$heading,$v,$w"}, "decimals": 1}
LINES = [
    (ROBOT, b'{"p": {"x": 1, "y": 2.5}, "th": 0.5, "other": 1}\r\n', [Pose(1, 2.5, 0.5)]),
    ({**BASE, "odometry": False}, b"POS,1000,-500,0\r", [Pose(1, -0.5, 0)]),
    (DOOR, b'{"s": "open", "p": 12}\n', [DoorPosition("stopped", 0.12)]),
    (CONTACT, b"17, 1\n", [DoorPosition("closed", 0)]),
    (SENSOR, b"  150   ON\n", [Range(1.5), Switch("occupancy", True)]),
    ({"read": {"distance": "d"}}, b'{"d": null}\n', [Range(None)]),
    (CONTROLLER, b"0.25,-1\n", [Drive(0.25, -1)]),
]


def lines(keys, **more):
    return settings_of("serial-lines", port="unused", **{**keys, **more})


def feed(driver, *pieces):
    return [reading for piece in pieces for reading in driver.received(Packet(piece), 0)]


@pytest.mark.parametrize(("keys", "line", "expected"), LINES)
def test_what_each_line_means(keys, line, expected):
    assert feed(SerialLines(lines(keys)), line[-1:], line) == expected


_PIECES = [b"\n", b"\r", b",", b"{", b"}", b'{"p":', b"POS,", b"nan", b"1e999", b"1e299", b"1", b" ", b'{"d":', b'"s"']


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.sampled_from(LINES), st.lists(st.binary(max_size=4) | st.sampled_from(_PIECES), max_size=15))
def test_no_noise_hides_the_next_line_wherever_the_stream_is_split(case, noise):
    keys, line, expected = case
    stream, stanza = b"".join(noise) + line[-1:] + line, lines(keys)
    whole = feed(SerialLines(stanza), stream)
    assert whole[-len(expected) :] == expected
    for cut in range(len(stream)):
        assert feed(SerialLines(stanza), stream[:cut], stream[cut:]) == whole


def test_a_line_without_end_is_neither_kept_nor_believed():
    driver = SerialLines(lines(CONTROLLER))
    feed(driver, b"\n", b"0" * 100_000)
    assert len(driver._lines._rest) <= 2000
    assert feed(driver, b"1,1\n", b"2,2\n") == [Drive(2, 2)]


def test_boot_noise_and_half_a_line_are_counted_and_the_good_reading_is_used():
    driver = SerialLines(lines(ROBOT))
    assert (feed(driver, b'\xff\xfe!,{"p": {"x"' + LINES[0][1]), driver.errors) == (LINES[0][2], 1)


def test_the_first_csv_line_may_be_a_tail():
    assert feed(SerialLines(lines(CONTROLLER)), b"5,0\n0.25,0\n") == [Drive(0.25, 0)]


@pytest.mark.parametrize("line", [b"POS,1,2", b"POS,nan,2,3", b"POS,1e99,2,3", b"POS,1,2,1e999", b"\xff\xfe"])
def test_a_line_that_cannot_be_trusted_is_counted_and_dropped(line):
    driver = SerialLines(lines(BASE))
    assert (feed(driver, b"BATTERY,12\r", line + b"\r"), driver.errors) == ([], 1)


def test_odometry_does_not_jump_when_the_board_restarts():
    driver = SerialLines(lines(BASE))
    feed(driver, b"POS,7000,7000,0\rPOS,8000,7000,%f\r" % (math.pi / 2))
    driver.opened(1)
    found = [(pose.x, pose.y) for pose in feed(driver, b"POS,0,0,0\rPOS,500,0,0\r")]
    assert found == [pytest.approx((1, 0), abs=1e-5), pytest.approx((1, 0.5), abs=1e-5)]


@pytest.mark.parametrize(("read", "first"), [({}, b"0,0,0,9000"), ({"t": 4}, b"3,0,0,20")], ids=["zeros", "time"])
def test_nor_when_it_restarts_with_its_port_open(read, first):
    driver = SerialLines(lines(BASE, read=BASE["read"] | read))
    poses = feed(driver, b"POS,0,0,0,20\rPOS,4000,0,0,8000\rPOS,%b\rPOS,500,0,0,9500\r" % first)
    assert poses.pop(2) == Restarted()
    assert [pose.x for pose in poses] == pytest.approx([0, 4, 4, 4.5], abs=0.005)


@pytest.mark.parametrize(
    "stream",
    [
        b"POS,1,0,0,100\rPOS,0,0,0,150\r",
        b"POS,1,0,0,65520\rPOS,0,0,0,34\r",
        b"POS,1,0,0,900000\rPOS,0,0,0,800000\r",
        b"POS,4001,0,0,9000\rPOS,4000,0,0,90\r",
    ],
    ids=["back at the origin", "the clock wraps", "the clock is set", "a damaged time"],
)
def test_what_only_looks_like_a_restart(stream):
    driver = SerialLines(lines(BASE, read=BASE["read"] | {"t": 4}, scale=BASE["scale"] | {"t": 0.001}))
    assert [pose.x for pose in feed(driver, stream)] == pytest.approx([0, -0.001])


@pytest.mark.parametrize("damaged", [b"300", b"000"])
def test_a_lost_digit_is_no_restart(damaged):
    driver = SerialLines(lines(BASE))
    poses = feed(driver, b"POS,2990,0,0\rPOS,%b,0,0\rPOS,3010,0,0\r" % damaged)
    assert ([pose.x for pose in poses], driver.errors) == (pytest.approx([0, 0.02]), 1)


def test_a_clock_that_begins_anew_shows_a_restart_near_the_origin():
    driver = SerialLines(lines(BASE, read=BASE["read"] | {"t": 4}, scale=BASE["scale"] | {"t": 0.001}))
    assert Restarted() in feed(driver, b"POS,20,0,0,9000\rPOS,0,0,0,50\r")


def test_a_bench_must_say_whether_a_pose_is_odometry():
    stanzas = [lines(ROBOT), lines(ROBOT, odometry=False), lines(BASE), lines(DOOR)]
    assert [list(stanza.unstated()) for stanza in stanzas] == [["odometry"], [], [], []]


def test_a_longer_word_that_ends_in_the_prefix_is_another_kind_of_line():
    driver = SerialLines(lines(BASE, odometry=False))
    assert feed(driver, b"GOAL_POS,9000,0,0\rSETPOS,9000,0,0\r\xff!POS,1000,0,0\r") == [Pose(1, 0, 0)]


def test_a_robot_that_is_not_commanded_is_sent_nothing():
    driver = SerialLines(lines(BASE, commanded=False))
    driver.opened(0)
    driver.tick(3)
    driver.closing(3)
    assert written(driver) == []


def test_a_command_left_half_sent_ends_in_a_stop():
    driver, fake = SerialLines(lines(BASE)), FakeSerialLines(lines(BASE))
    driver.opened(-3)
    driver.tick(0)
    fake.received(Packet(b"V 200 200"), 0)
    fake.received(Packet(written(driver)[0]), 0)
    fake.tick(1)
    assert fake.body.x == 0


def test_commands_keep_to_the_baud_rate_but_a_stop_does_not_wait():
    driver = SerialLines(lines(BASE, baud=1200))
    for now in (0, 0.02, 0.04):
        driver.command(Drive(0.4, -0.0001), now)
    driver.stop(0.05)
    assert written(driver) == [b"V 400 0\r", b"V 0 0\r"]


def test_a_door_is_told_each_change_once_and_nothing_at_a_stop():
    driver = SerialLines(lines(DOOR))
    driver.opened(0)
    feed(driver, b'{"s": "closed", "p": 0}\n')
    for wish in (False, True, True, False, True):
        driver.command(MoveDoor(wish), 0)
    driver.stop(0)
    assert written(driver) == [b"O\n", b"C\n", b"O\n"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"read": {}}, "must describe one of"),
        ({"read": {"x": "x", "distance": "d"}}, "must describe one of"),
        ({"read": {"x": "x"}}, "also needs y"),
        ({**BASE, "read": {"x": "x", "y": 1}}, "counted from 1"),
        ({**ROBOT, "send": {"drive": "go $v"}}, "could not say stop"),
        ({**ROBOT, "send": {"drive": "$v $w $tl"}}, "Did you mean 'ttl'"),
        ({**ROBOT, "decimals": 0}, "v would be rounded to steps of 1"),
        ({**BASE, "send": {"drive": "V $v $w $ttl"}}, "ttl would be rounded.*scale.ttl"),
        ({**ROBOT, "send": {"open": "O"}}, "cannot be sent `open`"),
        ({**DOOR, "send": {"open": "T", "close": "T"}}, "toggle"),
        ({**DOOR, "values": {"1": "shut"}}, "not a value of state"),
        ({**DOOR, "scale": {"position": 0}}, "cannot be 0"),
    ],
)
def test_a_stanza_that_cannot_work_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        lines(keys)


@pytest.mark.parametrize("keys", [ROBOT, BASE], ids=["json", "csv"])
def test_it_drives_the_fake(keys):
    with InMemory(lines(keys, stale_after=10)) as wired:
        wired.arm()
        wired.until(lambda: wired.readings[-1].x > 0.1, Drive(0.4, 0))
    assert wired.readings[-1].y == 0


@pytest.mark.parametrize("keys", [DOOR, CONTACT], ids=["cover", "contact"])
def test_it_opens_the_fake_door(keys):
    with InMemory(lines(keys, stale_after=10)) as wired:
        wired.arm()
        wired.until(lambda: wired.readings[-1] == DoorPosition("open", 1), MoveDoor(True))
    assert wired.sent == [b"O\n"]


def test_a_sensor_reads_its_fake():
    with InMemory(lines(SENSOR)) as wired:
        wired.until(lambda: wired.readings)
    assert wired.device.driver.role == "sensor"
    assert 1 <= wired.readings[0].distance <= 3


def test_a_controller_is_ready_before_it_speaks_and_answers_the_state():
    with InMemory(lines(CONTROLLER)) as wired:
        wired.until(lambda: wired.problem is None)
        state = Pose(1, 2, 0.5, stamp=3)
        wired.until(lambda: wired.device.driver.inform(state, 0.2, 0, wired.now) or wired.readings)
    assert (wired.sent[0], wired.readings[0]) == (b"3.0,1.0,2.0,0.5,0.2,0.0\n", Drive(0.3, 0))
