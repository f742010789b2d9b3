"""The Open Interface of the iRobot Create 2 and the Roomba 600 series, after iRobot's specification.

Commands are neither framed nor acknowledged, so the sensor stream is the only evidence of what the robot does. The
driver uses Safe mode alone. When the robot leaves that to protect itself, the device is unavailable until it is back.

Some units report every mode one too high. So the stream is started in Passive mode, and the mode that the robot then
reports is the measure for all later ones.
"""

import math
import re
import struct
from dataclasses import replace
from enum import IntEnum

from hil.core.settings import Period, Positive
from hil.hardware.driver import Driver, Packet, SerialSettings
from hil.hardware.localization.odometry import Odometry, count_step, wheel_speeds
from hil.hardware.parsing.binary import BinaryParser
from hil.hardware.readings import Alive, Command, Drive, Reading, Restarted, Switch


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
WHEEL_DROPS = 0b1100

_BUMPERS = 0b11
_LONGEST_FRAME = 172
_FRAME = rb"\x13(?:%b)" % b"|".join(re.escape(bytes([n])) + b".{%d}" % (n + 1) for n in range(2, _LONGEST_FRAME - 2))

_HALT = bytes([Opcode.DRIVE_DIRECT, 0, 0, 0, 0])
_PADDING = bytes(4)  # Zero is no opcode, but completes a command that an earlier process left half sent.
_PAUSE = bytes([Opcode.RESUME_STREAM, 0])
_START = bytes([Opcode.START])
_GO_PASSIVE = _PAUSE + _START
_GO_SAFE = bytes([Opcode.SAFE]) + _HALT
_STREAM = bytes([Opcode.STREAM, 4, CONTACTS, MODE, LEFT_COUNT, RIGHT_COUNT])
_MODE_CHANGE = 0.05  # seconds that the robot is given to change its mode
_RETRY = 1.0
_LISTEN = 0.3  # seconds for which a robot that is only watched is given to answer
_SILENT_FOR = 2.5  # seconds after which the operator is told to wake it
_LONGEST_UNSEEN = 0.5  # metres of a wheel's travel that the odometry bridges after a silence
_NEAR_ZERO = 0.05  # metres
_REFRESH = 0.2  # seconds after which an unchanged speed is sent again, in case it was lost

_LIFTED = "a wheel has dropped. Put it on the floor"
_NOT_SAFE = "it is out of Safe mode. Put it on the floor, away from any edge and off its charger"
_ASLEEP = "it does not answer. It falls asleep after 5 minutes in Passive mode: press its Clean button"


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
        self._farewell = _GO_PASSIVE if settings.commanded else b""  # In Safe mode it would neither sleep nor charge.
        self._counts: tuple[int, int] | None = None
        self._silent_since = math.inf
        self._forget_robot(-math.inf)

    def _forget_robot(self, now: float) -> None:
        self.available = True
        self._frames = BinaryParser(_FRAME, _LONGEST_FRAME, self.reject, _is_intact)
        # A robot that is only watched is sent no more of these than it takes to get its counts.
        self._setup = [_STREAM] if self.settings.commanded else [_PADDING + _STREAM, _STREAM, _START, _STREAM]
        self._passive: int | None = None
        """The number that this unit reports for Passive mode."""
        self._retries = [_START, _GO_SAFE]  # Passive too, in case it was measured on a late frame.
        self._mode: int | None = None
        self._was_silent = True
        self._driving = _HALT
        self._heard_at = self._set_up_at = self._driven_at = now
        self._complain_at = math.inf

    def opened(self, now: float) -> None:
        self._counts = None
        self._silent_since = now
        self._set_up(now)

    def _set_up(self, now: float) -> None:
        self._forget_robot(now)
        if self.settings.commanded:
            self.write(_PADDING + _HALT + _GO_PASSIVE + _HALT)  # Halted first too, while it may still obey.

    def tick(self, now: float) -> None:
        if now - self._silent_since > _SILENT_FOR:
            self._silent_since = math.inf
            self._alert(_ASLEEP)
        if self._setup:
            if now - self._set_up_at >= (_MODE_CHANGE if self.settings.commanded else _LISTEN):
                self._heard_at = self._set_up_at = now
                self._write_setup(self._setup.pop(0))
        elif now - self._heard_at > self.settings.stale_after:
            self._set_up(now)  # It was asleep or has rebooted.
        elif self.settings.commanded and not self.available and now - self._set_up_at >= _RETRY / 2:
            self._set_up_at = now
            self.write(self._retries[0])
            self._retries.reverse()

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings: list[Reading] = []
        for values in map(unpack, self._frames.feed(packet.data)):
            self._heard_at = self._silent_since = now
            readings += self._watch_bumper(values, now)
            self._watch_mode(values, now)
            readings += self._count(values)
        return readings

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        if self._is_bumping and command.v > 0:
            command = replace(command, v=0.0)
        left, right = (1000 * speed for speed in wheel_speeds(command, self.settings.track))
        scale = FASTEST_WHEEL / max(abs(left), abs(right), FASTEST_WHEEL)  # Both alike, which keeps the curve.
        wanted = struct.pack(">Bhh", Opcode.DRIVE_DIRECT, round(right * scale), round(left * scale))
        if wanted != self._driving or now - self._driven_at >= _REFRESH:
            self._driving, self._driven_at = wanted, now
            self.write(wanted)

    def stop(self, now: float) -> None:
        self._driving = _HALT
        self.write(_HALT)

    def emergency_stop(self) -> list[Packet]:
        return [Packet(_PADDING + _HALT)]

    def closing(self, now: float) -> None:
        if self._farewell:
            self.write(self._farewell)

    def _write_setup(self, request: bytes) -> None:
        """At the end, a robot that is only watched is put back as it was found."""
        self.write(request)
        if request == _START:
            self._farewell = bytes([Opcode.STOP])
        self._farewell = self._farewell or _PAUSE

    def _watch_bumper(self, values: dict[int, int], now: float) -> list[Reading]:
        if CONTACTS not in values:
            return []
        was_bumping, self._is_bumping = self._is_bumping, bool(values[CONTACTS] & _BUMPERS)
        if self._is_bumping and not was_bumping:
            self._alert("its bumper has hit something")
            if self._driving != _HALT:
                self.stop(now)  # Safe mode does not stop at a bump.
        is_news = self._is_bumping != was_bumping or (self._is_bumping and self._was_silent)
        return [Switch("bumper", self._is_bumping)] if is_news else []

    def _watch_mode(self, values: dict[int, int], now: float) -> None:
        before, self._mode = self._mode, values.get(MODE, self._mode)
        is_lifted = bool(values.get(CONTACTS, 0) & WHEEL_DROPS)
        was_available = self.available
        self.available = not is_lifted and (not self.settings.commanded or self._is_in_safe_mode(now))
        self.unavailable_because = _LIFTED if is_lifted else _NOT_SAFE
        if self.available:
            self._complain_at = math.inf
        elif was_available:
            self._set_up_at = self._set_up_at if self._setup else now
            is_starting = before is None and not is_lifted  # It needs a moment to enter Safe mode.
            self._complain_at = now + _RETRY if is_starting else now
        if now >= self._complain_at:
            self._complain_at = math.inf
            self._alert(self.unavailable_because)
        if self.available and before is not None and self._mode is not None and self._mode < before:
            self._alert(f"the mode that it reports has fallen from {before} to {self._mode}")

    def _is_in_safe_mode(self, now: float) -> bool:
        if self._setup or self._mode is None:  # These frames are left over from an earlier stream.
            return False
        if self._passive is None:
            self._passive = Mode.SAFE
            self._set_up_at = now
            self.write(_GO_SAFE)
        self._passive = max(min(self._passive, self._mode), Mode.PASSIVE)
        return self._mode > self._passive

    def _alert(self, text: str) -> None:
        if text not in self.alerts:
            self.alerts.append(text)

    def _count(self, values: dict[int, int]) -> list[Reading]:
        if LEFT_COUNT not in values or RIGHT_COUNT not in values:
            return [Alive("its stream holds no encoder counts")]
        if not self.settings.commanded:
            self._setup = []
        counts, metres = (values[LEFT_COUNT], values[RIGHT_COUNT]), self.settings.metres_per_count
        before, self._counts = self._counts or counts, counts
        left, right = (count_step(new, old, 16) * metres for new, old in zip(counts, before, strict=True))
        was_silent, self._was_silent = self._was_silent, False
        if was_silent:
            step = max(abs(left), abs(right))
            from_zero = max(abs(count_step(count, 0, 16)) for count in counts) * metres
            if step > _LONGEST_UNSEEN or from_zero < min(step, _NEAR_ZERO):
                return [Restarted(), self._odometry.pose()]
        self._odometry.roll(left, right, self.settings.track)
        return [self._odometry.pose()]
