"""The serial protocol of ros_arduino_bridge and diffdrive_arduino.

The board answers each command with one line, and loses any command that arrives before that answer. Replies carry no
id, but encoder counts and `OK` cannot be mistaken for each other, so a late reply does no harm.

A board that does not answer may be in its bootloader, and each byte keeps it there for longer. So the driver sends
nothing between two attempts at a handshake. The exception is a stop, if the driver's last speed may still be in effect.
"""

import math
import re

from pydantic import Field

from hil.core.settings import Period, Positive, Whole
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.bootloader import SILENCE_AFTER_FAILURE, SILENCE_AFTER_OPENING, STARTUP_TIME
from hil.hardware.drivers.speed_limit import fit_speeds
from hil.hardware.localization.odometry import unstated_ticks, wheel_speeds
from hil.hardware.localization.wheel_counts import WheelCounts
from hil.hardware.parsing.lines import Lines
from hil.hardware.readings import Command, Drive, Reading
from hil.hardware.settings import SerialSettings

_STOP = b"m 0 0\r"
_CLEAN_STOP = b"\r" + _STOP  # The CR ends an unfinished command. Otherwise the stop would become part of it.
_POLL = b"e\r"
_POLL_INTERVAL = 0.03  # seconds
_REPLY_TIMEOUT = 0.2  # seconds
_LONGEST_SILENCE = 2.5  # seconds for which a silent board is still polled. Most boards restart in this time.
_REFRESH_INTERVAL = 0.5  # seconds until an unchanged speed is sent again. The firmware stops after 2 s.
_LARGEST_ARGUMENT = 32767  # The firmware parses into 16 bits, and 40000 would drive a wheel backwards.
_COUNTS = re.compile(rb"(0|-?[1-9]\d{0,9}) (0|-?[1-9]\d{0,9})")


class ArduinoDiffdriveSettings(SerialSettings):
    baud: Whole = Field(57600, gt=0)
    stale_after: Period = 0.5
    wheel_radius: Positive
    track: Positive
    ticks_per_rev: Positive = 1920
    pid_rate: Positive = 30.0

    @property
    def metres_per_tick(self) -> float:
        return math.tau * self.wheel_radius / self.ticks_per_rev

    @property
    def pid_interval(self) -> float:
        """In seconds. The firmware rounds it down to whole milliseconds."""
        return max(math.floor(1000 / self.pid_rate), 1) / 1000

    def unstated(self) -> dict[str, str]:
        return unstated_ticks(self.model_fields_set)


class ArduinoDiffdrive(Driver[ArduinoDiffdriveSettings]):
    Settings = ArduinoDiffdriveSettings
    fake = "hil.hardware.fakes.arduino_diffdrive:FakeArduinoDiffdrive"
    kinds = ("robot",)
    gives_odometry = True
    accepts = Drive
    startup_time = STARTUP_TIME

    def __init__(self, settings: ArduinoDiffdriveSettings) -> None:
        super().__init__(settings)
        self._wheels = WheelCounts(settings.metres_per_tick, settings.track, self.reject)
        self._may_be_driving = False
        """True if the board has been given a speed, and has not confirmed a stop since."""
        self._forget_board()

    def _forget_board(self) -> None:
        self._lines = Lines()
        self._wheels.forget()
        self._is_connected = False
        self._handshake_at = math.inf
        self._unanswered = 0
        self._asked = b""
        self._asked_at = self._polled_at = self._written_at = self._heard_at = -math.inf
        self._wanted: bytes | None = None
        self._written: bytes | None = None

    def opened(self, now: float) -> None:
        self._forget_board()
        self._handshake_at = now + SILENCE_AFTER_OPENING
        if self._may_be_driving:
            self._ask(_CLEAN_STOP, now)

    def tick(self, now: float) -> None:
        if not self._is_connected:
            if now >= self._handshake_at:
                self._start_handshake(now)
        elif self._unanswered and now - self._asked_at > _REPLY_TIMEOUT:
            self._unanswered = 0
            self._written = None
            self.reject("no reply in time")
            if now - self._heard_at > _LONGEST_SILENCE:
                self._is_connected = False
                self._handshake_at = now + SILENCE_AFTER_FAILURE
        self._ask_next(now)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings: list[Reading] = []
        for line in self._lines.feed(packet.data):
            self._unanswered = max(self._unanswered - 1, 0)
            if counts := _COUNTS.fullmatch(line):
                readings += self._wheels.add((int(counts[1]), int(counts[2])), now)
            elif not self._is_expected(line):
                self.reject(f"unexpected line {line[:40]!r}")
                continue
            self._heard_at = now
            self._note_reply(line, now)
        self._ask_next(now)
        return readings

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        speeds = wheel_speeds(command, self.settings.track)
        left, right = (speed * self.settings.pid_interval / self.settings.metres_per_tick for speed in speeds)
        self._wanted = b"m %d %d\r" % fit_speeds(left, right, _LARGEST_ARGUMENT)
        self._wheels.commanded = speeds
        self._ask_next(now)

    def stop(self, now: float) -> None:
        self._wanted = self._written = None
        self._wheels.commanded = (0.0, 0.0)
        if self._is_connected or self._may_be_driving:  # Otherwise the handshake will stop the board.
            self._ask(_STOP, now)  # Only a stop is sent without waiting for the previous reply.
            if not self._is_connected and self._heard_at > -math.inf:
                self._handshake_at = now + SILENCE_AFTER_FAILURE

    def emergency_stop(self) -> list[Packet]:
        return [Packet(_CLEAN_STOP)]

    def closing(self, now: float) -> None:
        if self.settings.commanded and not self._is_connected:
            self.write(_CLEAN_STOP)

    def _is_expected(self, line: bytes) -> bool:
        """The board answers the CR at the start of a handshake with `Invalid Command`."""
        return line == b"OK" or (line == b"Invalid Command" and not self._is_connected)

    def _start_handshake(self, now: float) -> None:
        self._unanswered = 0
        self._handshake_at = now + SILENCE_AFTER_FAILURE
        self._ask(_CLEAN_STOP if self.settings.commanded else _POLL, now)

    def _note_reply(self, line: bytes, now: float) -> None:
        is_ok = line == b"OK"
        if is_ok and self._asked.endswith(_STOP) and not self._unanswered:
            self._may_be_driving = False
        if self._is_connected or not self._asked:  # A line that was not requested may be from before the reset.
            return
        if not self.settings.commanded:
            self._is_connected = True
            if is_ok:  # The poll's CR has run an unfinished command, which may have started the motors.
                self._ask(_STOP, now)
        elif is_ok:
            self._is_connected = True
        else:  # The sketch runs, so there is no need for silence.
            self._handshake_at = now + _REPLY_TIMEOUT

    def _ask(self, request: bytes, now: float) -> None:
        self.write(request)
        self._unanswered += request.count(b"\r")
        self._asked = request
        self._asked_at = now

    def _ask_next(self, now: float) -> None:
        if self._unanswered or not self._is_connected:
            return
        is_poll_due = now - self._polled_at >= _POLL_INTERVAL
        is_speed_due = self._wanted != self._written or now - self._written_at > _REFRESH_INTERVAL
        # On a slow line a poll is always due, so polls and speeds alternate.
        if self._wanted and is_speed_due and (self._polled_at >= self._written_at or not is_poll_due):
            self._written = self._wanted
            self._written_at = now
            self._may_be_driving |= self._wanted != _STOP
            self._ask(self._wanted, now)
        elif is_poll_due:
            self._polled_at = now
            self._ask(_POLL, now)
