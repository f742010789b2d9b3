"""What holds for every driver of a ready-made serial device, whatever comes down the line."""

import dataclasses
import json
import pickle
import random
from collections.abc import Callable

import pytest

from hil.config.bench import load_bench
from hil.hardware.driver import Packet
from hil.hardware.readings import Alive
from tests.hardware.bench import InMemory
from tests.hardware.captures import create2_frame, feed, opened, revolution, sentence
from tests.support import ROOT

BOOT_NOISE = bytes.fromhex("ff fe 21 2c")


def tf_luna_frame(n):
    frame = bytes([0x59, 0x59, 0x55 + n, 0, 0x59, 0x59, 0x40, 0x09])
    return frame + bytes([sum(frame) % 256])


@dataclasses.dataclass
class Protocol:
    name: str
    frame: Callable[[int], bytes]
    """The nth good frame. Where it can, it holds the protocol's own header or tail in its data."""
    keys: dict = dataclasses.field(default_factory=dict)
    separator: bytes = b""
    """What must come between noise and a line that has no checksum, for the two to be told apart."""
    ending: bytes = b""
    is_odometry: bool = False

    def open(self):
        return opened(self.name, **self.keys)

    def stream(self, count=4):
        return b"".join(map(self.frame, range(count))) + self.ending


PROTOCOLS = [
    Protocol(
        "arduino-diffdrive",
        lambda n: b"%d %d\r\n" % (5000 + 19 * n, 5000 + 19 * n),
        {"wheel_radius": 0.033, "track": 0.3},
        separator=b"?\r\n",
        is_odometry=True,
    ),
    Protocol("create2", lambda n: create2_frame(0x1300 + 19 * n, 0x1300 + 19 * n), is_odometry=True),
    Protocol("dwm1001", lambda n: b"POS,%d.57,2.00,1.67,97\r\n" % n, separator=b"?\r\n"),
    Protocol("ld2450", lambda n: bytes.fromhex(f"aaff0300 {n:02x}81d087 55cc6801 {'00' * 16} 55cc")),
    Protocol(
        "nmea",
        lambda n: sentence(f"GPGGA,12000{n},4404.130{n},N,12118.8515,W,1,10,0.98,1127.7,M,-19.6,M,,"),
        {"origin": [44, -121]},
    ),
    Protocol("rplidar", lambda n: revolution(1 + n / 7, step=20), ending=revolution(1)[:5]),
    Protocol("tf-luna", tf_luna_frame),
]


@pytest.fixture(params=PROTOCOLS, ids=lambda protocol: protocol.name)
def protocol(request):
    return request.param


def damaged(protocol, seed):
    """Random bytes, and good frames that are cut, spliced, repeated and changed."""
    rng, good = random.Random(seed), protocol.frame(8) + protocol.frame(9)

    def piece():
        start = rng.randrange(len(good))
        changed = bytearray(good)
        changed[start] = rng.randrange(256)
        run = bytes([rng.choice(good)]) * rng.randrange(300)
        return rng.choice([rng.randbytes(rng.randrange(60)), good[:start], good[start:], bytes(changed), run])

    return b"".join(piece() for _ in range(rng.randrange(1, 6)))


def assert_ends_alike(protocol, readings, count):
    """The last readings are those of an undisturbed stream; or for odometry, the steps between them."""
    found, expected = readings[-count:], feed(protocol.open(), protocol.stream())[-count:]
    assert len(found) == count
    if protocol.is_odometry:
        found, expected = (
            [abs(complex(pose.x - poses[0].x, pose.y - poses[0].y)) for pose in poses] for poses in (found, expected)
        )
        expected = pytest.approx(expected)
    assert found == expected


def test_a_capture_decodes_without_replies_and_without_errors(protocol):
    driver = protocol.open()
    readings = feed(driver, protocol.stream())
    assert (len(set(readings)), driver.errors) == (4, 0)
    assert not any(isinstance(reading, Alive) for reading in readings)


def test_a_split_at_any_point_changes_nothing(protocol):
    for stream in [protocol.stream(), *(damaged(protocol, seed)[:150] + protocol.stream(2) for seed in range(3))]:
        whole = feed(protocol.open(), stream)
        for at in range(len(stream)):
            assert feed(protocol.open(), stream[:at], stream[at:]) == whole, at
        assert feed(protocol.open(), *(bytes([byte]) for byte in stream)) == whole


def test_boot_noise_and_half_frames_are_counted_and_the_very_next_frame_is_used(protocol):
    frame = protocol.frame(9)
    # Eight samples convince the lidar's decoder, which then reads into what follows and may lose that revolution.
    halves = [frame[:cut] for cut in range(1, min(len(frame) - 2, 35))]
    for noise in [BOOT_NOISE, *halves]:
        driver = protocol.open()
        assert feed(driver, noise + protocol.separator, protocol.stream()) == feed(protocol.open(), protocol.stream())
        assert driver.errors, noise


def test_no_damage_crashes_it_or_hides_the_frames_that_follow(protocol):
    """Damage can join the head of one good frame to make a false one, as no checksum here has more than 8 bits."""
    for seed in range(300):
        driver = protocol.open()
        readings = feed(driver, damaged(protocol, seed), protocol.stream())
        json.dumps([dataclasses.asdict(reading) for reading in readings], allow_nan=False)
        assert driver.last_error.isprintable()
        assert_ends_alike(
            protocol, readings, 2 if protocol.name == "arduino-diffdrive" else 3
        )  # It doubts a jump once.


def test_no_endless_input_grows_its_memory(protocol):
    frame = protocol.frame(1)
    for filler in [random.Random(1).randbytes(4096), b"\0", b"7", frame[:1], frame[:2], frame[:-3], frame[5:]]:
        driver, chunk = protocol.open(), filler * (4096 // len(filler))
        feed(driver, frame)
        for _ in range(25):
            feed(driver, chunk)
            driver.take_output()
        # The lidar may hold the beams of one overlong revolution: 16384, where this sends over 20000.
        assert len(pickle.dumps(driver)) < (16384 * 30 if protocol.name == "rplidar" else 8000)
        assert_ends_alike(protocol, feed(driver, protocol.stream()), 2)


def test_half_a_frame_from_before_the_port_reopened_is_forgotten(protocol):
    driver, frame = protocol.open(), protocol.frame(0)
    feed(driver, frame[:6])
    driver.opened(1)
    readings = feed(driver, protocol.stream())
    assert (readings, driver.errors) == (feed(protocol.open(), protocol.stream()), 0)


def test_its_profile_works_on_a_line_that_is_deaf_noisy_and_then_silent(protocol):
    """The fake hears and says nothing at first, like a board that reboots."""
    [[settings]] = load_bench(ROOT / "devices" / f"{protocol.name}.yaml").devices.values()
    assert settings.driver == protocol.name
    wired = InMemory(settings.model_copy(update={"stale_after": 0.4}))
    fake = wired.fake

    def unplug():
        fake.received = fake.tick = lambda *_: None

    unplug()
    with wired:
        booted = wired.now + 0.3
        wired.until(lambda: wired.now > booted)
        wired.fake_end.link.write(Packet(BOOT_NOISE * 50 + b"\r\n"))
        del fake.received, fake.tick
        wired.arm()
        assert wired.device.driver.errors
        unplug()
        wired.until(lambda: wired.device.gate.disarm_reason)
        assert wired.device.gate.disarm_reason == "it has sent no reading for 0.4 s"
