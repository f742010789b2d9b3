"""The serial protocol of ros_arduino_bridge and diffdrive_arduino.

The board answers each command with one line, and loses commands that come before it has. Replies carry no id, but
encoder counts and `OK` cannot be mistaken for each other, so a late reply does no harm.
"""

import math
import re

from pydantic import Field

from hil.core.settings import Period, Positive, Whole
from hil.hardware.driver import Driver, Packet, SerialSettings
from hil.hardware.lines import Lines
from hil.hardware.odometry import Odometry, count_step, wheel_speeds
from hil.hardware.readings import Command, Drive, Reading

_STOP = b"m 0 0\r"
_POLL_INTERVAL = 0.03
_REPLY_TIMEOUT = 0.2
_REFRESH = 0.5  # seconds after which an unchanged speed is sent again; the firmware stops by itself after 2
_LARGEST_ARGUMENT = 32767  # The firmware parses into 16 bits, and 40000 would drive a wheel backwards.
_FASTEST_WHEEL = 5.0  # m/s; counts that imply more are a damaged line or a restart
_COUNTS = re.compile(rb"(-?\d{1,10}) (-?\d{1,10})")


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


class ArduinoDiffdrive(Driver[ArduinoDiffdriveSettings]):
    Settings = ArduinoDiffdriveSettings
    fake = "hil.hardware.fakes.arduino_diffdrive:FakeArduinoDiffdrive"
    kinds = ("robot",)
    gives_odometry = True
    accepts = Drive

    def __init__(self, settings: ArduinoDiffdriveSettings) -> None:
        super().__init__(settings)
        self._odometry = Odometry()
        self._forget_board()

    def _forget_board(self) -> None:
        self._lines = Lines()
        self._is_greeted = self._was_deaf = False
        self._unanswered = 0
        self._asked_at = self._polled_at = self._written_at = self._counted_at = -math.inf
        self._wanted: bytes | None = None
        self._written: bytes | None = None
        self._counts: tuple[int, int] | None = None
        self._doubted: tuple[int, int] | None = None

    def opened(self, now: float) -> None:
        self._forget_board()
        self._greet(now)

    def tick(self, now: float) -> None:
        is_waiting = self._unanswered or not self._is_greeted  # Lines of boot noise are no answer to the greeting.
        if is_waiting and now - self._asked_at > _REPLY_TIMEOUT:
            self._unanswered, self._was_deaf, self._written = 0, True, None
            if self._is_greeted:
                self.reject("no reply in time")
            else:
                self._greet(now)
        self._ask_next(now)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings: list[Reading] = []
        for line in self._lines.feed(packet.data):
            if counts := _COUNTS.fullmatch(line):
                readings += self._count((int(counts[1]), int(counts[2])), now)
            elif line == b"OK":
                self._is_greeted = True
            elif line != b"Invalid Command" or self._is_greeted:  # The greeting's bare CR earns one of those.
                self.reject(f"unexpected line {line[:40]!r}")
            self._unanswered = max(self._unanswered - 1, 0)
        self._ask_next(now)
        return readings

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        per_frame = self.settings.metres_per_tick * self.settings.pid_rate
        left, right = (speed / per_frame for speed in wheel_speeds(command, self.settings.track))
        scale = _LARGEST_ARGUMENT / max(abs(left), abs(right), _LARGEST_ARGUMENT)
        self._wanted = b"m %d %d\r" % (round(left * scale), round(right * scale))
        self._ask_next(now)

    def stop(self, now: float) -> None:
        self._wanted = self._written = None
        self._ask(_STOP, now)  # The one command that does not wait for its turn.

    def _greet(self, now: float) -> None:
        """Any CR completes a command that an earlier process left half sent, so a stop must follow at once."""
        self._ask(b"\r" + _STOP, now)

    def _ask(self, request: bytes, now: float) -> None:
        self.write(request)
        self._unanswered += request.count(b"\r")
        self._asked_at = now

    def _ask_next(self, now: float) -> None:
        if self._unanswered or not self._is_greeted:
            return
        is_poll_due = now - self._polled_at >= _POLL_INTERVAL
        is_speed_due = self._wanted != self._written or now - self._written_at > _REFRESH
        # On a slow line a poll is always due, so the two take turns.
        if self._wanted and is_speed_due and (self._polled_at >= self._written_at or not is_poll_due):
            self._written, self._written_at = self._wanted, now
            self._ask(self._wanted, now)
        elif is_poll_due:
            self._polled_at = now
            self._ask(b"e\r", now)

    def _count(self, counts: tuple[int, int], now: float) -> list[Reading]:
        restarted = self._was_deaf and counts == (0, 0)
        if self._counts is not None and not restarted:
            if (travel := self._travel(self._counts, counts, now)) is not None:
                self._odometry.roll(*travel, self.settings.track)
            elif self._doubted is None or self._travel(self._doubted, counts, now) is None:
                self._doubted = counts  # If the next counts agree with these, they become the new baseline.
                return self.reject(f"the counts jumped to {counts[0]} {counts[1]}")
        self._counts, self._counted_at, self._doubted, self._was_deaf = counts, now, None, False
        return [self._odometry.pose()]

    def _travel(self, old: tuple[int, int], new: tuple[int, int], now: float) -> tuple[float, float] | None:
        """How far each wheel went, or None if no wheel is that fast."""
        left, right = (count_step(b, a, 32) * self.settings.metres_per_tick for a, b in zip(old, new, strict=True))
        possible = _FASTEST_WHEEL * (now - self._counted_at + _POLL_INTERVAL)
        return (left, right) if max(abs(left), abs(right)) <= possible else None
