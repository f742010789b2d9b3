"""Slamtec's RPLIDAR in its standard scan mode, from the protocol headers of Slamtec's SDK.

Samples have no header or checksum. They have only three check bits, and a quarter of all wrong offsets pass those. So
the decoder synchronizes only after the scan's descriptor, or at several valid samples that start a revolution. After
any error it drops the whole revolution, because some samples before the error may have been false too.
"""

import functools
import math
import operator
import re
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import Literal, NamedTuple

from pydantic import Field

from hil.core.settings import Whole
from hil.hardware.driver import Driver, Packet
from hil.hardware.parsing.binary import describe_noise
from hil.hardware.readings import Reading, Scan
from hil.hardware.settings import SerialSettings


class Request(IntEnum):
    SCAN = 0x20
    STOP = 0x25
    RESET = 0x40
    INFO = 0x50
    HEALTH = 0x52
    MOTOR_RPM = 0xA8
    MOTOR_PWM = 0xF0


SCAN_DESCRIPTOR = bytes.fromhex("a5 5a 05 00 00 40 81")
HEALTH_DESCRIPTOR = bytes.fromhex("a5 5a 03 00 00 00 06")
INFO_DESCRIPTOR = bytes.fromhex("a5 5a 14 00 00 00 04")
FIRST_RPM_MODEL = 0x60  # From the S1 on, the motor is given a speed and not a power.
SAMPLE = struct.Struct("<BHH")  # quality and two flags; 1/64 degrees and a check bit; 1/4 mm
FIRST = 0b01  # the flags of a revolution's first sample
FURTHER = 0b10  # the flags of all other samples
WARNING = 1
ERROR = 2

_SAMPLES_TO_SYNC = 8  # valid samples in a row
_MOST_SAMPLES = 16384  # in one revolution. More samples mean that the head is not turning.
_WRAP_RANGE = 45  # degrees either side of 0 within which one revolution ends and the next begins

_BAUD_HINT = "A1 and A2M8 need 115200; A2M7, A2M12, A3 and S1 256000; C1 460800; S2 and S3 1000000"

_State = Literal["stopping", "identifying", "checking", "resetting", "spinning", "scanning"]
_WAITS: dict[_State, float] = {
    "stopping": 0.15,  # The SDK waits 0.1 s. The rest allows for the request to reach the lidar.
    "identifying": 0.5,
    "checking": 0.5,
    "resetting": 1.0,
    "spinning": 0.02,
    "scanning": 5.0,
}


def _sample_pattern(flags: int) -> bytes:
    return b"[%b][%b]..." % (re.escape(bytes(range(flags, 256, 4))), re.escape(bytes(range(1, 256, 2))))


_SYNC_POINT = re.compile(
    b"(?P<scan>%b)|%b(?P<health>...)|%b(?P<info>.{20})|" % (SCAN_DESCRIPTOR, HEALTH_DESCRIPTOR, INFO_DESCRIPTOR)
    + b"%b(?:%b){%d}" % (_sample_pattern(FIRST), _sample_pattern(FURTHER), _SAMPLES_TO_SYNC - 1),
    re.DOTALL,
)


class RplidarSettings(SerialSettings):
    dtr: bool = False
    """The motor of an A1 spins while DTR is false."""
    motor_pwm: Whole = Field(660, ge=1, le=1023)
    motor_rpm: Whole = Field(600, ge=1, le=65535)


def request(command: Request, payload: bytes = b"") -> bytes:
    if not payload:
        return bytes([0xA5, command])
    body = bytes([0xA5, command, len(payload)]) + payload
    return body + bytes([functools.reduce(operator.xor, body)])


class _Health(NamedTuple):
    status: int
    code: int


class _Info(NamedTuple):
    model: int


class _Beam(NamedTuple):
    degrees: float
    """Clockwise."""
    metres: float
    """0 if there was no echo. The angle is then unreliable."""

    @property
    def may_be_at_wrap(self) -> bool:
        return not self.metres or abs(math.remainder(self.degrees, 360)) <= _WRAP_RANGE


class _Decoder:
    """Turns the bytes from a lidar into whole revolutions, and into the answers about its health and its model."""

    def __init__(self, reject: Callable[[str], object]) -> None:
        self._reject = reject
        self._rest = b""
        self._is_aligned = False
        self._beams: list[_Beam] = []

    def feed(self, data: bytes) -> list[Scan | _Health | _Info]:
        buffer = self._rest + data
        at = 0
        found: list[Scan | _Health | _Info] = []
        while len(buffer) - at >= SAMPLE.size:
            if self._is_aligned:
                self._is_aligned = self._read_sample(buffer, at, found)
                if self._is_aligned:
                    at += SAMPLE.size
                continue
            self._beams = []
            sync = _SYNC_POINT.search(buffer, at)
            start = sync.start() if sync else max(at, len(buffer) - _SAMPLES_TO_SYNC * SAMPLE.size + 1)
            if start > at:
                self._reject(describe_noise(buffer[at:start]))
            at = start
            if sync is None:
                break
            if sync["health"]:
                found.append(_Health(*struct.unpack("<BH", sync["health"])))
                at = sync.end()
            elif sync["info"]:
                found.append(_Info(sync["info"][0]))
                at = sync.end()
            elif sync["scan"]:
                self._is_aligned = True
                at = sync.end()
            else:
                self._is_aligned = self._read_sample(buffer, at, found)
                at += SAMPLE.size if self._is_aligned else 1
        self._rest = buffer[at:]
        return found

    def _read_sample(self, buffer: bytes, at: int, found: list[Scan | _Health | _Info]) -> bool:
        """Read one sample, and add a revolution that it completes to `found`. Returns False for an invalid sample."""
        quality_and_flags, angle, distance = SAMPLE.unpack_from(buffer, at)
        flags = quality_and_flags & 0b11
        beam = _Beam((angle >> 1) / 64, distance / 4000)
        if flags not in (FIRST, FURTHER) or not angle & 1 or len(self._beams) > _MOST_SAMPLES:
            return False
        if flags == FIRST:
            if not all(each.may_be_at_wrap for each in [beam, *self._beams[-1:]]):
                return False
            if self._beams:
                found.append(_scan(self._beams))
            self._beams = [beam]
        elif self._beams:  # A scan begins at any angle. The partial first revolution is left out.
            self._beams.append(beam)
        return True


def _scan(beams: list[_Beam]) -> Scan:
    returns = sorted((math.remainder(-math.radians(degrees), math.tau), metres) for degrees, metres in beams if metres)
    return Scan(tuple(angle for angle, _ in returns), tuple(metres for _, metres in returns))


class Rplidar(Driver[RplidarSettings]):
    Settings = RplidarSettings
    fake = "hil.hardware.fakes.rplidar:FakeRplidar"
    role = "sensor"
    senses = (Scan,)

    def __init__(self, settings: RplidarSettings) -> None:
        super().__init__(settings)
        self._decoder = _Decoder(self.reject)
        self._state: _State = "stopping"
        self._deadline = math.inf
        self._model = 0
        self._has_answered = False

    def opened(self, now: float) -> None:
        self._decoder = _Decoder(self.reject)
        self._has_answered = False
        self._begin("stopping", request(Request.STOP), now)  # The lidar may still be streaming from an earlier run.

    def tick(self, now: float) -> None:
        if now < self._deadline:
            return
        if self._state == "stopping":
            self._decoder = _Decoder(self.reject)  # A partial sample from the old stream would hide the reply.
            self._begin("identifying", request(Request.INFO), now)
        elif self._state == "identifying":
            self._begin("checking", request(Request.HEALTH), now)
        elif self._state == "spinning":
            self._begin("scanning", request(Request.SCAN), now)
        else:
            if not self._has_answered:
                self.reject(f"it does not answer at {self.settings.baud} baud. {_BAUD_HINT}")
            self.opened(now)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings: list[Reading] = []
        for found in self._decoder.feed(packet.data):
            self._has_answered = True
            if isinstance(found, Scan):
                readings.append(found)
            elif isinstance(found, _Info):
                self._model = found.model
                if self._state == "identifying":
                    self._begin("checking", request(Request.HEALTH), now)
            elif self._state == "checking":
                self._start_if_healthy(found, now)
        if readings and self._state == "scanning":
            self._deadline = now + _WAITS["scanning"]
        return readings

    def closing(self, now: float) -> None:
        self.write(self._motor(is_on=False) + request(Request.STOP))  # A request just after STOP may be missed.

    def _begin(self, state: _State, requests: bytes, now: float) -> None:
        self._state = state
        self._deadline = now + _WAITS[state]
        self.write(requests)

    def _start_if_healthy(self, health: _Health, now: float) -> None:
        if health.status >= ERROR:
            self.reject(f"it reports error {health.code:#06x}, and is being reset")
            self._begin("resetting", request(Request.RESET), now)
            return
        if health.status == WARNING:
            self.alerts.append(f"it reports warning {health.code:#06x}")
        self._begin("spinning", self._motor(is_on=True), now)

    def _motor(self, is_on: bool) -> bytes:
        if self._model >= FIRST_RPM_MODEL:
            return request(Request.MOTOR_RPM, struct.pack("<H", self.settings.motor_rpm if is_on else 0))
        return request(Request.MOTOR_PWM, struct.pack("<H", self.settings.motor_pwm if is_on else 0))
