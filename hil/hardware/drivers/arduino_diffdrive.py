"""The serial protocol of ros_arduino_bridge and diffdrive_arduino.

The board answers each command with one line, and loses commands that come before it has. Replies carry no id, but
encoder counts and `OK` cannot be mistaken for each other, so a late reply does no harm.

A board that does not answer may be in its bootloader, where each byte keeps it longer. It is left in silence between
greetings, except for a stop while its wheels may be turning on a command of ours.
"""

import math
import re

from pydantic import Field

from hil.core.settings import Period, Positive, Whole
from hil.hardware.driver import Driver, Packet, SerialSettings
from hil.hardware.drivers.bootloader import SILENCE_AFTER_FAILURE, SILENCE_AFTER_OPENING, STARTUP_TIME
from hil.hardware.localization.odometry import unstated_ticks, wheel_speeds
from hil.hardware.localization.wheel_counts import WheelCounts
from hil.hardware.parsing.lines import Lines
from hil.hardware.readings import Command, Drive, Reading

_STOP = b"m 0 0\r"
_CLEAN_STOP = b"\r" + _STOP  # The CR ends a command that was left half sent, which would otherwise swallow the stop.
_POLL = b"e\r"
_POLL_INTERVAL = 0.03
_REPLY_TIMEOUT = 0.2
_PATIENCE = 2.5  # seconds for which a board that has fallen silent is still polled; most restart within them
_REFRESH = 0.5  # seconds after which an unchanged speed is sent again; the firmware stops by itself after 2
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
        """It has been given a speed, and has not confirmed a stop since."""
        self._forget_board()

    def _forget_board(self) -> None:
        self._lines = Lines()
        self._wheels.forget()
        self._is_greeted = False
        self._greet_at = math.inf
        self._unanswered = 0
        self._asked = b""
        self._asked_at = self._polled_at = self._written_at = self._heard_at = -math.inf
        self._wanted: bytes | None = None
        self._written: bytes | None = None

    def opened(self, now: float) -> None:
        self._forget_board()
        self._greet_at = now + SILENCE_AFTER_OPENING
        if self._may_be_driving:
            self._ask(_CLEAN_STOP, now)

    def tick(self, now: float) -> None:
        if not self._is_greeted:
            if now >= self._greet_at:
                self._greet(now)
        elif self._unanswered and now - self._asked_at > _REPLY_TIMEOUT:
            self._unanswered = 0
            self._written = None
            self.reject("no reply in time")
            if now - self._heard_at > _PATIENCE:
                self._is_greeted = False
                self._greet_at = now + SILENCE_AFTER_FAILURE
        self._ask_next(now)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings: list[Reading] = []
        for line in self._lines.feed(packet.data):
            self._unanswered = max(self._unanswered - 1, 0)
            if counts := _COUNTS.fullmatch(line):
                readings += self._wheels.add((int(counts[1]), int(counts[2])), now)
            elif line != b"OK" and (line != b"Invalid Command" or self._is_greeted):  # A greeting's CR earns one.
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
        scale = _LARGEST_ARGUMENT / max(abs(left), abs(right), _LARGEST_ARGUMENT)
        self._wanted = b"m %d %d\r" % (round(left * scale), round(right * scale))
        self._wheels.commanded = speeds
        self._ask_next(now)

    def stop(self, now: float) -> None:
        self._wanted = self._written = None
        self._wheels.commanded = (0.0, 0.0)
        if self._is_greeted or self._may_be_driving:  # Otherwise the greeting will stop it.
            self._ask(_STOP, now)  # The one command that does not wait for its turn.
            if not self._is_greeted and self._heard_at > -math.inf:
                self._greet_at = now + SILENCE_AFTER_FAILURE

    def emergency_stop(self) -> list[Packet]:
        return [Packet(_CLEAN_STOP)]

    def closing(self, now: float) -> None:
        if self.settings.commanded and not self._is_greeted:
            self.write(_CLEAN_STOP)

    def _greet(self, now: float) -> None:
        self._unanswered = 0
        self._greet_at = now + SILENCE_AFTER_FAILURE
        self._ask(_CLEAN_STOP if self.settings.commanded else _POLL, now)

    def _note_reply(self, line: bytes, now: float) -> None:
        is_ok = line == b"OK"
        if is_ok and self._asked.endswith(_STOP) and not self._unanswered:
            self._may_be_driving = False
        if self._is_greeted or not self._asked:  # What comes unasked may date from before the reset.
            return
        if not self.settings.commanded:
            self._is_greeted = True
            if is_ok:  # The poll's CR has run a command that was left half sent, and may have started the motors.
                self._ask(_STOP, now)
        elif is_ok:
            self._is_greeted = True
        else:  # The sketch runs, so there is no need for silence.
            self._greet_at = now + _REPLY_TIMEOUT

    def _ask(self, request: bytes, now: float) -> None:
        self.write(request)
        self._unanswered += request.count(b"\r")
        self._asked, self._asked_at = request, now

    def _ask_next(self, now: float) -> None:
        if self._unanswered or not self._is_greeted:
            return
        is_poll_due = now - self._polled_at >= _POLL_INTERVAL
        is_speed_due = self._wanted != self._written or now - self._written_at > _REFRESH
        # On a slow line a poll is always due, so the two take turns.
        if self._wanted and is_speed_due and (self._polled_at >= self._written_at or not is_poll_due):
            self._written, self._written_at = self._wanted, now
            self._may_be_driving |= self._wanted != _STOP
            self._ask(self._wanted, now)
        elif is_poll_due:
            self._polled_at = now
            self._ask(_POLL, now)
