"""Slamtec's RPLIDAR in its standard scan mode, after the protocol headers of Slamtec's SDK.

Samples have no frame, only three check bits that a quarter of all wrong offsets pass. So the decoder takes up the
stream only behind the scan's descriptor or at a convincing start of a revolution, and after any fault it drops the
revolution: some of the samples before the fault may have been false too.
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
from hil.hardware.driver import Driver, Packet, SerialSettings
from hil.hardware.parsing.binary import describe_noise
from hil.hardware.readings import Reading, Scan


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
FIRST, FURTHER = 0b01, 0b10  # the flags of a revolution's first sample, and of the others
WARNING, ERROR = 1, 2

_CONVINCING = 8  # samples in a row
_MOST_SAMPLES = 16384  # in one revolution; more mean that the head stands still
_SEAM = 45  # degrees either side of 0 within which one revolution ends and the next begins

_BAUDS = "A1 and A2M8 need 115200; A2M7, A2M12, A3 and S1 256000; C1 460800; S2 and S3 1000000"

_State = Literal["stopping", "identifying", "checking", "resetting", "spinning", "scanning"]
_WAITS: dict[_State, float] = {
    "stopping": 0.15,  # The SDK waits 0.1 s. The rest is for the request's way to the lidar.
    "identifying": 0.5,
    "checking": 0.5,
    "resetting": 1.0,
    "spinning": 0.02,
    "scanning": 5.0,
}


def _sample_pattern(flags: int) -> bytes:
    return b"[%b][%b]..." % (re.escape(bytes(range(flags, 256, 4))), re.escape(bytes(range(1, 256, 2))))


_LANDMARK = re.compile(
    b"(?P<scan>%b)|%b(?P<health>...)|%b(?P<info>.{20})|" % (SCAN_DESCRIPTOR, HEALTH_DESCRIPTOR, INFO_DESCRIPTOR)
    + b"%b(?:%b){%d}" % (_sample_pattern(FIRST), _sample_pattern(FURTHER), _CONVINCING - 1),
    re.DOTALL,
)


class RplidarSettings(SerialSettings):
    dtr: bool = False
    """Cleared, it spins the motor of an A1."""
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
    """0 for no return, and then the angle means little."""

    @property
    def fits_the_seam(self) -> bool:
        return not self.metres or abs(math.remainder(self.degrees, 360)) <= _SEAM


class _Decoder:
    """Turns the bytes from a lidar into whole revolutions, and its answers about its health and its model."""

    def __init__(self, reject: Callable[[str], object]) -> None:
        self._reject = reject
        self._rest = b""
        self._is_aligned = False
        self._beams: list[_Beam] = []

    def feed(self, data: bytes) -> list[Scan | _Health | _Info]:
        buffer, at = self._rest + data, 0
        found: list[Scan | _Health | _Info] = []
        while len(buffer) - at >= SAMPLE.size:
            if self._is_aligned:
                self._is_aligned = self._take(buffer, at, found)
                at += SAMPLE.size * self._is_aligned
                continue
            self._beams = []
            landmark = _LANDMARK.search(buffer, at)
            start = landmark.start() if landmark else max(at, len(buffer) - _CONVINCING * SAMPLE.size + 1)
            if start > at:
                self._reject(describe_noise(buffer[at:start]))
            at = start
            if landmark is None:
                break
            if landmark["health"]:
                found.append(_Health(*struct.unpack("<BH", landmark["health"])))
                at = landmark.end()
            elif landmark["info"]:
                found.append(_Info(landmark["info"][0]))
                at = landmark.end()
            elif landmark["scan"]:
                self._is_aligned, at = True, landmark.end()
            else:
                self._is_aligned = self._take(buffer, at, found)
                at += SAMPLE.size if self._is_aligned else 1
        self._rest = buffer[at:]
        return found

    def _take(self, buffer: bytes, at: int, found: list[Scan | _Health | _Info]) -> bool:
        """Take in one sample. Returns whether it is one."""
        quality_and_flags, angle, distance = SAMPLE.unpack_from(buffer, at)
        flags, beam = quality_and_flags & 0b11, _Beam((angle >> 1) / 64, distance / 4000)
        if flags not in (FIRST, FURTHER) or not angle & 1 or len(self._beams) > _MOST_SAMPLES:
            return False
        if flags == FIRST:
            if not all(each.fits_the_seam for each in [beam, *self._beams[-1:]]):
                return False
            if self._beams:
                found.append(_scan(self._beams))
            self._beams = [beam]
        elif self._beams:  # A scan begins wherever the head happens to be, and that part revolution is left out.
            self._beams.append(beam)
        return True


def _scan(beams: list[_Beam]) -> Scan:
    returns = sorted((math.remainder(-math.radians(degrees), math.tau), metres) for degrees, metres in beams if metres)
    return Scan(tuple(angle for angle, _ in returns), tuple(metres for _, metres in returns))


class Rplidar(Driver[RplidarSettings]):
    Settings = RplidarSettings
    fake = "hil.hardware.fakes.rplidar:FakeRplidar"
    role = "sensor"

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
        self._begin("stopping", request(Request.STOP), now)  # It may still be streaming from an earlier run.

    def tick(self, now: float) -> None:
        if now < self._deadline:
            return
        if self._state == "stopping":
            self._decoder = _Decoder(self.reject)  # Half a sample from the old stream would swallow the reply.
            self._begin("identifying", request(Request.INFO), now)
        elif self._state == "identifying":
            self._begin("checking", request(Request.HEALTH), now)
        elif self._state == "spinning":
            self._begin("scanning", request(Request.SCAN), now)
        else:
            if not self._has_answered:
                self.reject(f"it does not answer at {self.settings.baud} baud. {_BAUDS}")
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
                self._start_if_fit(found, now)
        if readings and self._state == "scanning":
            self._deadline = now + _WAITS["scanning"]
        return readings

    def closing(self, now: float) -> None:
        self.write(self._motor(is_on=False) + request(Request.STOP))  # A request just after STOP may be missed.

    def _begin(self, state: _State, requests: bytes, now: float) -> None:
        self._state, self._deadline = state, now + _WAITS[state]
        self.write(requests)

    def _start_if_fit(self, health: _Health, now: float) -> None:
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
