"""An RPLIDAR in the middle of a square room. It makes 2,000 samples a second, one per degree.

It reports a model that uses the baud rate in the bench.
"""

import math
import struct

from hil.hardware.driver import Packet
from hil.hardware.drivers.rplidar import (
    ERROR,
    FIRST,
    FIRST_RPM_MODEL,
    FURTHER,
    HEALTH_DESCRIPTOR,
    INFO_DESCRIPTOR,
    SAMPLE,
    SCAN_DESCRIPTOR,
    Request,
    RplidarSettings,
    request,
)
from hil.hardware.fakes.streaming import StreamingFake
from hil.hardware.parsing.binary import BinaryParser

_REQUEST = rb"\xa5(?:[\x20\x25\x40\x50\x52]|[\xa8\xf0]\x02...)"
_MODELS = {256000: 0x31, 460800: 0x41, 1000000: 0x71}  # A3, C1, S2
_A2M8 = 0x28
_VERSIONS_AND_SERIAL = bytes([29, 1, 7]) + bytes(16)
_BUSY_AFTER_STOP = 0.01  # seconds
_SAMPLES_PER_REPORT = 40
_QUALITY = 15
_TO_THE_WALLS = 2.0  # metres
_LONGEST_REQUEST = 6  # bytes


class FakeRplidar(StreamingFake[RplidarSettings]):
    interval = 0.02
    is_streaming = False

    def __init__(self, settings: RplidarSettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.health = (0, 0)
        """Status and code. After an error, the lidar does not scan until it is reset."""
        self.model = _MODELS.get(settings.baud, _A2M8)
        self.motor = 0
        """The last motor power or motor speed that was set. The model decides which of the two it accepts."""
        self._ignores_input_until = -math.inf
        self._degrees = 200
        self._requests = BinaryParser(_REQUEST, _LONGEST_REQUEST, lambda _: None, _is_intact)

    def report(self, now: float) -> bytes:
        first = self._degrees
        self._degrees = self._degrees + _SAMPLES_PER_REPORT
        return b"".join(_sample(degrees % 360) for degrees in range(first, self._degrees))

    def received(self, packet: Packet, now: float) -> None:
        for asked in self._requests.feed(packet.data):
            if now < self._ignores_input_until:
                continue
            if asked[1] in (Request.MOTOR_PWM, Request.MOTOR_RPM):
                if asked[1] == (Request.MOTOR_RPM if self.model >= FIRST_RPM_MODEL else Request.MOTOR_PWM):
                    self.motor = int.from_bytes(asked[3:-1], "little")
                continue
            self.is_streaming = asked[1] == Request.SCAN and self.health[0] != ERROR
            if self.is_streaming:
                self.write(SCAN_DESCRIPTOR)
            elif asked[1] == Request.HEALTH:
                self.write(HEALTH_DESCRIPTOR + struct.pack("<BH", *self.health))
            elif asked[1] == Request.INFO:
                self.write(INFO_DESCRIPTOR + bytes([self.model]) + _VERSIONS_AND_SERIAL)
            elif asked[1] == Request.STOP:
                self._ignores_input_until = now + _BUSY_AFTER_STOP
            elif asked[1] == Request.RESET:
                self.health = (0, 0)
                self.write(b"RP LIDAR System.\r\n")


def _is_intact(packet: bytes) -> bool:
    return packet == request(Request(packet[1]), packet[3:-1])


def _sample(degrees: int) -> bytes:
    angle = math.radians(degrees)
    metres = _TO_THE_WALLS / max(abs(math.cos(angle)), abs(math.sin(angle)))
    quality_and_flags = _QUALITY << 2 | (FURTHER if degrees else FIRST)
    angle_and_check_bit = degrees * 64 << 1 | 1
    return SAMPLE.pack(quality_and_flags, angle_and_check_bit, round(metres * 4000))
