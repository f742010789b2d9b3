"""The Hi-Link LD2450, a 24 GHz radar that reports up to three people ten times a second, without requests."""

import struct
from typing import Literal

from pydantic import Field

from hil.core.settings import Whole
from hil.hardware.driver import Driver, Packet
from hil.hardware.parsing.binary import BinaryParser
from hil.hardware.readings import Reading, Targets
from hil.hardware.settings import SerialSettings

HEADER = b"\xaa\xff\x03\x00"
TAIL = b"\x55\xcc"
SLOTS = 3
SLOT = struct.Struct("<4H")  # across, ahead, speed, resolution
POSITIVE = 0x8000  # Numbers are sign and magnitude, and this bit is set in those above zero.

_BODY = SLOTS * SLOT.size


class Ld2450Settings(SerialSettings):
    baud: Whole = Field(256000, gt=0)
    mirror: bool = True
    """True if the radar's own x axis points to its left. That is so when its antenna patches are at the top."""
    role: Literal["presence", "sensor"] = "presence"


class Ld2450(Driver[Ld2450Settings]):
    Settings = Ld2450Settings
    fake = "hil.hardware.fakes.ld2450:FakeLd2450"

    def __init__(self, settings: Ld2450Settings) -> None:
        super().__init__(settings)
        self.role = settings.role
        self.kinds = ("pedestrian",) if settings.role == "presence" else ()
        self.senses = (Targets,) if settings.role == "sensor" else None
        self._frames = BinaryParser(
            HEADER + b".{%d}" % _BODY + TAIL, len(HEADER + TAIL) + _BODY, self.reject, _is_intact
        )

    def opened(self, now: float) -> None:
        self._frames.clear()

    def received(self, packet: Packet, now: float) -> list[Reading]:
        return [self._targets(frame[len(HEADER) : -len(TAIL)]) for frame in self._frames.feed(packet.data)]

    def _targets(self, body: bytes) -> Targets:
        left = 1 if self.settings.mirror else -1
        used = [slot for slot in SLOT.iter_unpack(body) if any(slot)]
        return Targets(tuple((_signed(ahead) / 1000, left * _signed(across) / 1000) for across, ahead, *_ in used))


def _is_intact(frame: bytes) -> bool:
    """There is no checksum. No target in range encodes as the header, so a second header shows a truncated frame."""
    return HEADER not in frame[1:]


def _signed(word: int) -> int:
    return word - POSITIVE if word & POSITIVE else -word
