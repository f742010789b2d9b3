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
from hil.hardware.frames import describe_noise
from hil.hardware.readings import Reading, Scan


class Request(IntEnum):
    SCAN = 0x20
    STOP = 0x25
    RESET = 0x40
    INFO = 0x50
    HEALTH = 0x52
    MOTOR = 0xF0


SCAN_DESCRIPTOR = bytes.fromhex("a5 5a 05 00 00 40 81")
HEALTH_DESCRIPTOR = bytes.fromhex("a5 5a 03 00 00 00 06")
SAMPLE = struct.Struct("<BHH")  # quality and two flags; 1/64 degrees and a check bit; 1/4 mm
FIRST, FURTHER = 0b01, 0b10  # the flags of a revolution's first sample, and of the others
WARNING, ERROR = 1, 2

_CONVINCING = 8  # samples in a row
_MOST_SAMPLES = 16384  # in one revolution; more mean that the head stands still
_SEAM = 45  # degrees either side of 0 within which one revolution ends and the next begins

_State = Literal["stopping", "checking", "resetting", "scanning"]
_WAITS: dict[_State, float] = {"stopping": 0.1, "checking": 0.5, "resetting": 1.0, "scanning": 5.0}


def _sample_pattern(flags: int) -> bytes:
    return b"[%b][%b]..." % (re.escape(bytes(range(flags, 256, 4))), re.escape(bytes(range(1, 256, 2))))


_LANDMARK = re.compile(
    b"(?P<scan>%b)|%b(?P<health>...)|%b(?:%b){%d}"
    % (SCAN_DESCRIPTOR, HEALTH_DESCRIPTOR, _sample_pattern(FIRST), _sample_pattern(FURTHER), _CONVINCING - 1),
    re.DOTALL,
)


class RplidarSettings(SerialSettings):
    dtr: bool = False
    """Cleared, it spins the motor of an A1."""
    motor_pwm: Whole = Field(660, ge=1, le=1023)


def request(command: Request, payload: bytes = b"") -> bytes:
    if not payload:
        return bytes([0xA5, command])
    body = bytes([0xA5, command, len(payload)]) + payload
    return body + bytes([functools.reduce(operator.xor, body)])


class _Health(NamedTuple):
    status: int
    code: int


class _Beam(NamedTuple):
    degrees: float
    """Clockwise."""
    metres: float
    """0 for no return, and then the angle means little."""

    @property
    def fits_the_seam(self) -> bool:
        return not self.metres or abs(math.remainder(self.degrees, 360)) <= _SEAM


class _Decoder:
    """Turns the bytes from a lidar into whole revolutions and reports of its health."""

    def __init__(self, reject: Callable[[str], object]) -> None:
        self._reject = reject
        self._rest = b""
        self._is_aligned = False
        self._beams: list[_Beam] = []

    def feed(self, data: bytes) -> list[Scan | _Health]:
        buffer, at = self._rest + data, 0
        found: list[Scan | _Health] = []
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
            elif landmark["scan"]:
                self._is_aligned, at = True, landmark.end()
            else:
                self._is_aligned = self._take(buffer, at, found)
                at += SAMPLE.size if self._is_aligned else 1
        self._rest = buffer[at:]
        return found

    def _take(self, buffer: bytes, at: int, found: list[Scan | _Health]) -> bool:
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

    def opened(self, now: float) -> None:
        self._begin("stopping", request(Request.STOP), now)  # It may still be streaming from an earlier run.

    def tick(self, now: float) -> None:
        if now < self._deadline:
            return
        if self._state == "stopping":
            self._begin("checking", request(Request.HEALTH), now)
        else:
            self.opened(now)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings: list[Reading] = []
        for found in self._decoder.feed(packet.data):
            if isinstance(found, Scan):
                readings.append(found)
            elif self._state == "checking":
                self._start_if_fit(found, now)
        if readings and self._state == "scanning":
            self._deadline = now + _WAITS["scanning"]
        return readings

    def closing(self, now: float) -> None:
        self.write(request(Request.STOP) + _motor(0))

    def _begin(self, state: _State, requests: bytes, now: float) -> None:
        self._state, self._deadline = state, now + _WAITS[state]
        self.write(requests)
        if state in ("stopping", "checking"):  # Half a sample from the old stream would swallow the reply.
            self._decoder = _Decoder(self.reject)

    def _start_if_fit(self, health: _Health, now: float) -> None:
        if health.status >= ERROR:
            self.reject(f"it reports error {health.code:#06x}, and is being reset")
            self._begin("resetting", request(Request.RESET), now)
            return
        if health.status == WARNING:
            self.alerts.append(f"it reports warning {health.code:#06x}")
        self._begin("scanning", _motor(self.settings.motor_pwm) + request(Request.SCAN), now)


def _motor(pwm: int) -> bytes:
    return request(Request.MOTOR, pwm.to_bytes(2, "little"))
