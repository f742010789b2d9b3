"""Benewake's single-beam lidars, which share one frame format: TF-Luna, TFmini-S and TFmini Plus."""

import math
import struct
from typing import Literal

from hil.core.settings import NonNegative
from hil.hardware.driver import Driver, Packet
from hil.hardware.parsing.binary import BinaryParser
from hil.hardware.readings import Range, Reading
from hil.hardware.settings import SerialSettings

MEASUREMENT = struct.Struct("<2s3H")  # header, distance, strength, temperature; a checksum follows
HEADER = b"\x59\x59"
PER_METRE = {"cm": 100, "mm": 1000}

_OUTPUT_ON = bytes.fromhex("5a 05 07 01 67")  # The sensor confirms it with the same bytes.
WEAKEST_ECHO = 100
_SUNLIGHT = 32768  # A TF-Luna reports a greater strength when the ambient light is too bright.
_SATURATED = 65535
_FIRST_ERROR_CODE = 65532  # in place of a distance
_SATURATION_CODE = 65534


class TfLunaSettings(SerialSettings):
    model: Literal["tf-luna", "tfmini"] = "tf-luna"
    """A TFmini uses the whole range of strengths for real echoes."""
    unit: Literal["cm", "mm"] = "cm"
    """The unit that the sensor is set to. Its frames do not include the unit."""
    min_range: NonNegative = 0.2


def checksum(data: bytes) -> bytes:
    return bytes([sum(data) % 256])


def is_intact(frame: bytes) -> bool:
    return checksum(frame[:-1]) == frame[-1:]


class TfLuna(Driver[TfLunaSettings]):
    Settings = TfLunaSettings
    fake = "hil.hardware.fakes.tf_luna:FakeTfLuna"
    role = "sensor"
    senses = (Range,)

    def __init__(self, settings: TfLunaSettings) -> None:
        super().__init__(settings)
        self._frames = BinaryParser(HEADER + b".{7}|" + _OUTPUT_ON, MEASUREMENT.size + 1, self.reject, is_intact)
        self._quiet_since = math.inf

    def opened(self, now: float) -> None:
        self._frames.clear()
        self._quiet_since = now

    def tick(self, now: float) -> None:
        if now - self._quiet_since > self.settings.stale_after:  # Another program may have turned its output off.
            self._quiet_since = now
            self.write(_OUTPUT_ON)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        if frames := self._frames.feed(packet.data):
            self._quiet_since = now
        return [self._range(frame) for frame in frames if frame != _OUTPUT_ON]

    def _range(self, frame: bytes) -> Range:
        _, distance, strength, _ = MEASUREMENT.unpack_from(frame)
        metres = distance / PER_METRE[self.settings.unit]
        if distance >= _FIRST_ERROR_CODE:
            return Range(None, too_near=distance == _SATURATION_CODE)
        is_too_bright = self.settings.model == "tf-luna" and _SUNLIGHT < strength < _SATURATED
        if strength < WEAKEST_ECHO or is_too_bright:  # The distance then means nothing, and is often 0.
            return Range(None)
        if metres < self.settings.min_range:
            return Range(None, too_near=True)
        return Range(None if strength == _SATURATED else metres)
