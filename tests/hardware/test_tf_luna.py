import struct

import pytest

from hil.hardware.driver import Packet
from hil.hardware.fakes.tf_luna import FakeTfLuna
from hil.hardware.readings import Range
from tests.hardware.bench import InMemory, settings_of, written
from tests.hardware.captures import feed, opened

SETTINGS = settings_of("tf-luna", port="unused", stale_after=0.3, commanded=False)
WALL = "59 59 FA 00 E8 03 40 09 E0"
NOTHING = Range(None)
TOO_NEAR = Range(None, too_near=True)


@pytest.mark.parametrize(
    ("frame", "distance"), [(WALL, 2.5), ("59 59 59 00 59 01 60 09 CE", 0.89), ("59 59 FF FF 32 00 40 09 2B", None)]
)
def test_the_worked_frames(frame, distance):
    assert feed(opened("tf-luna"), frame) == [Range(distance)]


def test_sunlight_gives_no_distance():
    assert feed(opened("tf-luna"), "59 59 fa 00 40 9c 60 09 f1") == [Range(None)]


@pytest.mark.parametrize(
    ("raw", "strength", "keys", "reading"),
    [
        (250, 99, {}, NOTHING),
        (0, 99, {}, NOTHING),
        (250, 100, {}, Range(2.5)),
        (250, 32768, {}, Range(2.5)),
        (250, 32769, {}, NOTHING),
        (0, 40000, {}, NOTHING),
        (250, 40000, {"model": "tfmini"}, Range(2.5)),
        (250, 65535, {}, NOTHING),
        (3, 65535, {}, TOO_NEAR),
        (19, 1000, {}, TOO_NEAR),
        (20, 1000, {}, Range(0.2)),
        (10, 1000, {"min_range": 0.1}, Range(0.1)),
        (65532, 1000, {}, NOTHING),
        (65534, 65535, {}, TOO_NEAR),
        (250, 1000, {"unit": "mm"}, Range(0.25)),
        (199, 1000, {"unit": "mm"}, TOO_NEAR),
    ],
)
def test_which_echoes_are_trusted(raw, strength, keys, reading):
    frame = b"YY" + struct.pack("<3H", raw, strength, 0)
    assert feed(opened("tf-luna", **keys), frame, bytes([sum(frame) % 256])) == [reading]


def test_the_fake_takes_the_worked_commands():
    fake = FakeTfLuna(SETTINGS)

    def after(command, start):
        fake.received(Packet(bytes.fromhex(command)), start)
        assert written(fake) == [bytes.fromhex(command)]
        for step in range(95):
            fake.tick(start + step / 100)
        return written(fake)

    assert after("5A 06 03 0A 00 6D", 0) == [bytes.fromhex(WALL)] * 10
    assert after("5A 05 05 06 6A", 2)[0][2:4] == (2500).to_bytes(2, "little")
    assert after("5A 05 05 01 65", 4)[0] == bytes.fromhex(WALL)
    assert after("5A 05 07 00 66", 6) == []
    assert len(after("5A 05 07 01 67", 8)) == 10


def test_a_sensor_whose_output_was_left_off_is_turned_on():
    wired = InMemory(SETTINGS)
    wired.fake.is_streaming = False
    with wired:
        wired.until(lambda: wired.readings)
        assert (wired.readings[0], wired.device.driver.errors) == (Range(2.5), 0)
