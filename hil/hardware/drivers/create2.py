"""The Open Interface of the iRobot Create 2 and the Roomba 600 series, from iRobot's specification.

Commands have no delimiters and are not acknowledged, so only the sensor stream shows what the robot does. The driver
drives only in Safe mode. If the robot leaves Safe mode to protect itself, the device is unavailable until it returns.

Some robots report every mode as a number that is one too high. So the stream is started in Passive mode, and the number
that the robot then reports is the reference for all later numbers.
"""

import math
import re
import struct
from dataclasses import replace
from enum import IntEnum

from hil.core.settings import Period, Positive
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.speed_limit import fit_speeds
from hil.hardware.localization.odometry import Odometry, count_step, wheel_speeds
from hil.hardware.parsing.binary import BinaryParser
from hil.hardware.readings import Alive, Command, Drive, Reading, Restarted, Switch
from hil.hardware.settings import SerialSettings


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
CONTACTS = 7
MODE = 35
LEFT_COUNT = 43
RIGHT_COUNT = 44
_WIDE_PACKETS = {19, 20, 22, 23, *range(25, 32), 33, *range(39, 45), *range(46, 52), *range(54, 58)}
PACKET_SIZES = {packet: 2 if packet in _WIDE_PACKETS else 1 for packet in range(7, 59)}
FASTEST_WHEEL = 500  # mm/s
WHEEL_DROPS = 0b1100

_BUMPERS = 0b11
_LONGEST_FRAME = 172
_COUNTS_PER_REVOLUTION = 508.8
# The header 19, the length n, n bytes and a checksum.
_FRAME = rb"\x13(?:%b)" % b"|".join(re.escape(bytes([n])) + b".{%d}" % (n + 1) for n in range(2, _LONGEST_FRAME - 2))

_HALT = bytes([Opcode.DRIVE_DIRECT, 0, 0, 0, 0])
_PADDING = bytes(4)  # Zero is not an opcode. These bytes complete an earlier process's unfinished command.
_PAUSE = bytes([Opcode.RESUME_STREAM, 0])
_START = bytes([Opcode.START])
_GO_PASSIVE = _PAUSE + _START
_GO_SAFE = bytes([Opcode.SAFE]) + _HALT
_STREAM = bytes([Opcode.STREAM, 4, CONTACTS, MODE, LEFT_COUNT, RIGHT_COUNT])
_MODE_CHANGE = 0.05  # seconds that the robot is given to change its mode
_RETRY_INTERVAL = 1.0  # seconds
_ANSWER_WAIT = 0.3  # seconds that a robot with `commanded: false` gets to answer
_SILENT_FOR = 2.5  # seconds after which the operator is told to wake the robot
_LONGEST_UNSEEN_STEP = 0.5  # metres. A longer step of a wheel during a silence means that the robot has restarted.
_NEAR_ZERO = 0.05  # metres
_REFRESH_INTERVAL = 0.2  # seconds after which an unchanged speed is sent again, in case it was lost

_LIFTED = "a wheel has dropped. Put it on the floor"
_NOT_SAFE = "it is out of Safe mode. Put it on the floor, away from any edge and off its charger"
_ASLEEP = "it does not answer. It falls asleep after 5 minutes in Passive mode: press its Clean button"


class Create2Settings(SerialSettings):
    stale_after: Period = 0.5
    wheel_radius: Positive = 0.036
    track: Positive = 0.235

    @property
    def metres_per_count(self) -> float:
        return math.tau * self.wheel_radius / _COUNTS_PER_REVOLUTION


def unpack(frame: bytes) -> dict[int, int]:
    """The unsigned values in a stream frame, by packet id. Empty if the ids do not match the frame's length."""
    values = {}
    at = 2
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
    senses = (Switch,)

    def __init__(self, settings: Create2Settings) -> None:
        super().__init__(settings)
        self._odometry = Odometry()
        self._is_bumping = False
        # In Safe mode the robot would neither sleep nor charge.
        self._closing_commands = _GO_PASSIVE if settings.commanded else b""
        self._counts: tuple[int, int] | None = None
        self._silent_since = math.inf
        self._forget_robot(-math.inf)

    def _forget_robot(self, now: float) -> None:
        self.available = True
        self._frames = BinaryParser(_FRAME, _LONGEST_FRAME, self.reject, _is_intact)
        # With `commanded: false`, these requests are sent only until the encoder counts arrive.
        self._setup = [_STREAM] if self.settings.commanded else [_PADDING + _STREAM, _STREAM, _START, _STREAM]
        self._passive_number: int | None = None
        """The number that this robot reports for Passive mode."""
        self._retries = [_START, _GO_SAFE]  # Start is repeated too, in case `_passive_number` came from a late frame.
        self._mode: int | None = None
        self._was_silent = True
        self._drive_command = _HALT
        self._heard_at = self._set_up_at = self._driven_at = now
        self._alert_at = math.inf

    def opened(self, now: float) -> None:
        self._counts = None
        self._silent_since = now
        self._set_up(now)

    def _set_up(self, now: float) -> None:
        self._forget_robot(now)
        if self.settings.commanded:
            # The first halt is sent before Passive mode, while the robot may still obey.
            self.write(_PADDING + _HALT + _GO_PASSIVE + _HALT)

    def tick(self, now: float) -> None:
        if now - self._silent_since > _SILENT_FOR:
            self._silent_since = math.inf
            self._alert(_ASLEEP)
        if self._setup:
            if now - self._set_up_at >= (_MODE_CHANGE if self.settings.commanded else _ANSWER_WAIT):
                self._heard_at = self._set_up_at = now
                self._write_setup(self._setup.pop(0))
        elif now - self._heard_at > self.settings.stale_after:
            self._set_up(now)  # The robot was asleep or has rebooted.
        elif self.settings.commanded and not self.available and now - self._set_up_at >= _RETRY_INTERVAL / 2:
            self._set_up_at = now
            self.write(self._retries[0])
            self._retries.reverse()

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings: list[Reading] = []
        for values in map(unpack, self._frames.feed(packet.data)):
            self._heard_at = self._silent_since = now
            readings += self._watch_bumper(values, now)
            self._watch_mode(values, now)
            readings += self._update_odometry(values)
        return readings

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        if self._is_bumping and command.v > 0:
            command = replace(command, v=0.0)
        left, right = (1000 * speed for speed in wheel_speeds(command, self.settings.track))
        left, right = fit_speeds(left, right, FASTEST_WHEEL)
        wanted = struct.pack(">Bhh", Opcode.DRIVE_DIRECT, right, left)
        if wanted != self._drive_command or now - self._driven_at >= _REFRESH_INTERVAL:
            self._drive_command = wanted
            self._driven_at = now
            self.write(wanted)

    def stop(self, now: float) -> None:
        self._drive_command = _HALT
        self.write(_HALT)

    def emergency_stop(self) -> list[Packet]:
        return [Packet(_PADDING + _HALT)]

    def closing(self, now: float) -> None:
        if self._closing_commands:
            self.write(self._closing_commands)

    def _write_setup(self, request: bytes) -> None:
        """Also notes how to put a robot with `commanded: false` back into its original state at the end."""
        self.write(request)
        if request == _START:
            self._closing_commands = bytes([Opcode.STOP])
        self._closing_commands = self._closing_commands or _PAUSE

    def _watch_bumper(self, values: dict[int, int], now: float) -> list[Reading]:
        if CONTACTS not in values:
            return []
        was_bumping = self._is_bumping
        self._is_bumping = bool(values[CONTACTS] & _BUMPERS)
        if self._is_bumping and not was_bumping:
            self._alert("its bumper has hit something")
            if self._drive_command != _HALT:
                self.stop(now)  # Safe mode does not stop at a bump.
        must_report = self._is_bumping != was_bumping or (self._is_bumping and self._was_silent)
        return [Switch("bumper", self._is_bumping)] if must_report else []

    def _watch_mode(self, values: dict[int, int], now: float) -> None:
        before = self._mode
        self._mode = values.get(MODE, self._mode)
        is_lifted = bool(values.get(CONTACTS, 0) & WHEEL_DROPS)
        was_available = self.available
        self.available = not is_lifted and (not self.settings.commanded or self._is_in_safe_mode(now))
        self.unavailable_because = _LIFTED if is_lifted else _NOT_SAFE
        if self.available:
            self._alert_at = math.inf
        elif was_available:
            if not self._setup:
                self._set_up_at = now
            is_starting = before is None and not is_lifted  # The robot needs a moment to enter Safe mode.
            self._alert_at = now + _RETRY_INTERVAL if is_starting else now
        if now >= self._alert_at:
            self._alert_at = math.inf
            self._alert(self.unavailable_because)
        if self.available and before is not None and self._mode is not None and self._mode < before:
            self._alert(f"the mode that it reports has fallen from {before} to {self._mode}")

    def _is_in_safe_mode(self, now: float) -> bool:
        if self._setup or self._mode is None:  # These frames are left over from an earlier stream.
            return False
        if self._passive_number is None:
            self._passive_number = Mode.SAFE
            self._set_up_at = now
            self.write(_GO_SAFE)
        self._passive_number = max(min(self._passive_number, self._mode), Mode.PASSIVE)
        return self._mode > self._passive_number

    def _alert(self, text: str) -> None:
        if text not in self.alerts:
            self.alerts.append(text)

    def _update_odometry(self, values: dict[int, int]) -> list[Reading]:
        if LEFT_COUNT not in values or RIGHT_COUNT not in values:
            return [Alive("its stream holds no encoder counts")]
        if not self.settings.commanded:
            self._setup = []
        counts = (values[LEFT_COUNT], values[RIGHT_COUNT])
        metres = self.settings.metres_per_count
        before = self._counts or counts
        self._counts = counts
        left, right = (count_step(new, old, 16) * metres for new, old in zip(counts, before, strict=True))
        was_silent = self._was_silent
        self._was_silent = False
        if was_silent:
            step = max(abs(left), abs(right))
            from_zero = max(abs(count_step(count, 0, 16)) for count in counts) * metres
            if step > _LONGEST_UNSEEN_STEP or from_zero < min(step, _NEAR_ZERO):
                return [Restarted(), self._odometry.pose()]
        self._odometry.roll(left, right, self.settings.track)
        return [self._odometry.pose()]
