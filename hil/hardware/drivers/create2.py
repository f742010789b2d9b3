"""The Open Interface of the iRobot Create 2 and the Roomba 600 series, after iRobot's specification.

Commands are neither framed nor acknowledged, so the sensor stream is the only evidence of what the robot does. The
driver uses Safe mode alone. When the robot leaves that to protect itself, the device is unavailable until it is back.
"""

import math
import re
import struct
from enum import IntEnum

from hil.core.settings import Period, Positive
from hil.hardware.driver import Driver, Packet, SerialSettings
from hil.hardware.frames import Frames
from hil.hardware.odometry import Odometry, count_step, wheel_speeds
from hil.hardware.readings import Alive, Command, Drive, Reading


class Opcode(IntEnum):
    RESET = 7
    START = 128
    SAFE = 131
    FULL = 132
    DRIVE_DIRECT = 145
    STREAM = 148
    RESUME_STREAM = 150
    STOP = 173


class Mode(IntEnum):
    OFF = 0
    PASSIVE = 1
    SAFE = 2
    FULL = 3


STREAM_HEADER = 19
CONTACTS, MODE, LEFT_COUNT, RIGHT_COUNT = 7, 35, 43, 44
_WIDE_PACKETS = {19, 20, 22, 23, *range(25, 32), 33, *range(39, 45), *range(46, 52), *range(54, 58)}
PACKET_SIZES = {packet: 2 if packet in _WIDE_PACKETS else 1 for packet in range(7, 59)}
FASTEST_WHEEL = 500  # mm/s

_BUMPERS = 0b11
_LONGEST_FRAME = 172
_FRAME = rb"\x13(?:%b)" % b"|".join(re.escape(bytes([n])) + b".{%d}" % (n + 1) for n in range(2, _LONGEST_FRAME - 2))

_HALT = bytes([Opcode.DRIVE_DIRECT, 0, 0, 0, 0])
_PADDING = bytes(4)  # Zero is no opcode, but completes a command that an earlier process left half sent.
_GO_PASSIVE = bytes([Opcode.RESUME_STREAM, 0, Opcode.START])
_GO_SAFE = bytes([Opcode.SAFE]) + _HALT
_STREAM = bytes([Opcode.STREAM, 4, CONTACTS, MODE, LEFT_COUNT, RIGHT_COUNT])
_MODE_CHANGE = 0.05  # seconds that the robot is given to change its mode
_RETRY = 1.0
_REFRESH = 0.2  # seconds after which an unchanged speed is sent again, in case it was lost


class Create2Settings(SerialSettings):
    stale_after: Period = 0.5
    wheel_radius: Positive = 0.036
    track: Positive = 0.235

    @property
    def metres_per_count(self) -> float:
        return math.tau * self.wheel_radius / 508.8


def unpack(frame: bytes) -> dict[int, int]:
    """The unsigned values in a stream frame, by packet id. Empty if the ids do not account for its length."""
    values, at = {}, 2
    while at < len(frame) - 1 and (size := PACKET_SIZES.get(frame[at])):
        values[frame[at]] = int.from_bytes(frame[at + 1 : at + 1 + size], "big")
        at += 1 + size
    return values if at == len(frame) - 1 else {}


def _is_intact(frame: bytes) -> bool:
    return sum(frame) % 256 == 0 and bool(unpack(frame))


class Create2(Driver[Create2Settings]):
    Settings = Create2Settings
    fake = "hil.hardware.fakes.create2:FakeCreate2"
    kinds = ("robot",)
    gives_odometry = True
    accepts = Drive

    def __init__(self, settings: Create2Settings) -> None:
        super().__init__(settings)
        self._odometry = Odometry()
        self._is_bumping = False
        self._forget_robot(-math.inf)

    def _forget_robot(self, now: float) -> None:
        self.available = True
        self._frames = Frames(_FRAME, _LONGEST_FRAME, self.reject, _is_intact)
        self._counts: tuple[int, int] | None = None
        self._setup = [_GO_SAFE, _STREAM] if self.settings.commanded else [_STREAM]
        self._driving = _HALT
        self._heard_at = self._set_up_at = self._driven_at = now

    def opened(self, now: float) -> None:
        self._forget_robot(now)
        halt = _HALT if self.settings.commanded else b""
        self.write(_PADDING + halt + _GO_PASSIVE + halt)  # Halted first too, while it may still be in a mode to obey.

    def tick(self, now: float) -> None:
        if self._setup:
            if now - self._set_up_at >= _MODE_CHANGE:
                self._heard_at = self._set_up_at = now
                self.write(self._setup.pop(0))
        elif now - self._heard_at > self.settings.stale_after:
            self.opened(now)  # It was asleep or has rebooted, and its counts may have begun anew.
        elif not self.available and now - self._set_up_at >= _RETRY:
            self._set_up_at = now
            self.write(_GO_SAFE)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings = []
        for values in map(unpack, self._frames.feed(packet.data)):
            self._heard_at = now
            self._watch(values, now)
            readings.append(self._count(values))
        return readings

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        left, right = (1000 * speed for speed in wheel_speeds(command, self.settings.track))
        scale = FASTEST_WHEEL / max(abs(left), abs(right), FASTEST_WHEEL)  # Both alike, which keeps the curve.
        wanted = struct.pack(">Bhh", Opcode.DRIVE_DIRECT, round(right * scale), round(left * scale))
        if wanted != self._driving or now - self._driven_at >= _REFRESH:
            self._driving, self._driven_at = wanted, now
            self.write(wanted)

    def stop(self, now: float) -> None:
        self._driving = _HALT
        self.write(_HALT)

    def closing(self, now: float) -> None:
        self.write(_GO_PASSIVE)  # In Safe mode it would neither sleep nor charge.

    def _watch(self, values: dict[int, int], now: float) -> None:
        was_bumping, self._is_bumping = self._is_bumping, bool(values.get(CONTACTS, 0) & _BUMPERS)
        if self._is_bumping and not was_bumping:
            self._alert("its bumper has hit something")
        was_available = self.available
        self.available = values.get(MODE, Mode.SAFE) >= Mode.SAFE or not self.settings.commanded
        if was_available and not self.available:
            self._set_up_at = now
            self._alert("it is out of Safe mode. Put it on the floor, away from any edge and off its charger")

    def _alert(self, text: str) -> None:
        if text not in self.alerts:
            self.alerts.append(text)

    def _count(self, values: dict[int, int]) -> Reading:
        if LEFT_COUNT not in values or RIGHT_COUNT not in values:
            return Alive("its stream holds no encoder counts")
        counts = values[LEFT_COUNT], values[RIGHT_COUNT]
        left, right = (count_step(new, old, 16) for new, old in zip(counts, self._counts or counts, strict=True))
        self._counts, metres = counts, self.settings.metres_per_count
        self._odometry.roll(left * metres, right * metres, self.settings.track)
        return self._odometry.pose()
