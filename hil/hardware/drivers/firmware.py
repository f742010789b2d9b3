"""The serial protocol of the reference firmware in devices/firmware.

A frame is `$KIND,TIME,FIELDS*CRC` on a line of its own. The board streams reports. A command repeats the time of
the latest report. The board drops the command `ORDER_LIFE_MS` after that time, so an old command cannot start a motor.
"""

import binascii
import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Annotated, ClassVar, TypeVar

from pydantic import Field

from hil.core.settings import Period, Positive, Whole
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.speed_limit import fit_speeds
from hil.hardware.localization.odometry import Odometry, count_step, unstated_ticks, wheel_speeds
from hil.hardware.parsing.lines import Lines
from hil.hardware.readings import Command, DoorPosition, Drive, MoveDoor, Reading, Restarted
from hil.hardware.settings import DoorFeedback, SerialSettings

ORDER_LIFE_MS = 250  # as in HilLink.h, where a command is called an order

_LONGEST_LINE = 128
_SHORTEST_INTERVAL = 0.01  # seconds between commands. More commands would queue on the line, and delay a stop.
_WRAP_MS = 60_000  # If the time falls but is less than this ahead modulo 2**32, it has wrapped. That is no restart.
_FASTEST = 2**31 - 1  # counts per second that the board can parse
_FAILURE = re.compile(rb"F,(\d{1,10}),(left|right|edge)")
_FAILURE_REPEAT_MS = 500  # A failure that has not been reported for this long is over.
_DOOR_STATES = {
    b"closed": DoorPosition("closed", 0.0),
    b"opening": DoorPosition("opening", 0.0),
    b"open": DoorPosition("open", 1.0),
    b"closing": DoorPosition("closing", 0.0),
    b"stopped": DoorPosition("stopped", 0.0),
    b"jammed": DoorPosition("stopped", 0.0),
    b"unknown": DoorPosition("unknown", 0.0),
}


def frame(body: bytes) -> bytes:
    return b"$%s*%04X\n" % (body, binascii.crc_hqx(body, 0xFFFF))


class FrameParser:
    """Splits a stream into frames, and gives the bodies of the valid frames."""

    def __init__(self) -> None:
        self._lines = Lines(longest=_LONGEST_LINE)

    def feed(self, data: bytes, reject: Callable[[str], object] = str) -> Iterator[bytes]:
        for line in filter(None, self._lines.feed(data)):
            noise, start, rest = line.rpartition(b"$")
            body = rest.partition(b"*")[0]
            if frame(body) != start + rest + b"\n":
                reject(f"a damaged frame {line[:60]!r}")
                continue
            if noise:
                reject(f"noise before a frame: {noise[:40]!r}")
            yield body


class FirmwareSettings(SerialSettings):
    baud: Annotated[Whole, Field(gt=0)] = 57600
    stale_after: Period = 0.5


class HilBaseSettings(FirmwareSettings):
    wheel_radius: Positive
    track: Positive
    ticks_per_rev: Positive = 1920

    @property
    def ticks_per_metre(self) -> float:
        return self.ticks_per_rev / (math.tau * self.wheel_radius)

    def unstated(self) -> dict[str, str]:
        return unstated_ticks(self.model_fields_set)


class HilDoorSettings(FirmwareSettings):
    def door_feedback(self) -> DoorFeedback:
        return "position"  # It has a switch at each end.


BoardSettings = TypeVar("BoardSettings", bound=FirmwareSettings)


class _Board(Driver[BoardSettings]):
    _REPORT: ClassVar[re.Pattern[bytes]]
    """Matches the body of a report. The first group is the time."""

    def __init__(self, settings: BoardSettings) -> None:
        super().__init__(settings)
        self.opened(0.0)

    def opened(self, now: float) -> None:
        self.available = True
        self._failure_ms: int | None = None
        self._frames = FrameParser()
        self._stamp_ms: int | None = None
        self._last_command = b""
        self._commanded_at = -math.inf

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings: list[Reading] = []
        for body in self._frames.feed(packet.data, self.reject):
            if failure := _FAILURE.fullmatch(body):
                if self._failure_ms is None:
                    self._note_failure(failure[2].decode())
                self._failure_ms = int(failure[1])
                continue
            report = self._REPORT.fullmatch(body)
            if not report:
                self.reject(f"{body[:60]!r} is not a report of {self.settings.driver}. Does the board run its sketch?")
                continue
            before = self._stamp_ms
            self._stamp_ms = int(report[1])
            if before is not None and self._stamp_ms < before and (self._stamp_ms - before) % 2**32 > _WRAP_MS:
                readings.append(Restarted())
                before = None
            if self._failure_ms is not None and (self._stamp_ms - self._failure_ms) % 2**32 > _FAILURE_REPEAT_MS:
                self._failure_ms = None
                self.available = True
            readings.append(self._read(report, is_first=before is None))
        return readings

    @abstractmethod
    def _read(self, report: re.Match[bytes], is_first: bool) -> Reading: ...

    @abstractmethod
    def _note_failure(self, part: str) -> None: ...

    def _send_command(self, kind: bytes, values: bytes, now: float) -> None:
        if self._stamp_ms is not None and now - self._commanded_at >= _SHORTEST_INTERVAL:
            body = b"%s,%d%s" % (kind, self._stamp_ms, values)
            if body != self._last_command:
                self._last_command = body
                self._commanded_at = now
                self.write(frame(body))


class HilBase(_Board[HilBaseSettings]):
    Settings = HilBaseSettings
    fake = "hil.hardware.fakes.firmware:FakeHilBase"
    kinds = ("robot",)
    gives_odometry = True
    accepts = Drive
    _REPORT = re.compile(rb"B,(\d{1,10}),(-?\d{1,10}),(-?\d{1,10})")

    def __init__(self, settings: HilBaseSettings) -> None:
        super().__init__(settings)
        self._odometry = Odometry()
        self._counts = (0, 0)

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        left, right = (speed * self.settings.ticks_per_metre for speed in wheel_speeds(command, self.settings.track))
        self._send_command(b"V", b",%d,%d" % fit_speeds(left, right, _FASTEST), now)

    def stop(self, now: float) -> None:
        self._last_command = b""
        self.write(frame(b"S"))

    def _note_failure(self, part: str) -> None:
        self.available = False
        self.unavailable_because = (
            f"its {part} motor turned against its encoder, so its board has cut the power. "
            "Swap that motor's leads or its encoder's A and B, and restart the board"
        )
        self.alerts.append(self.unavailable_because)

    def _read(self, report: re.Match[bytes], is_first: bool) -> Reading:
        before = self._counts
        self._counts = (int(report[2]), int(report[3]))
        if not is_first:
            left, right = (count_step(new, old, 32) for new, old in zip(self._counts, before, strict=True))
            per_metre = self.settings.ticks_per_metre
            self._odometry.roll(left / per_metre, right / per_metre, self.settings.track)
        return self._odometry.pose(stamp=int(report[1]) / 1000)


class HilDoor(_Board[HilDoorSettings]):
    """The size of the gap is unknown between the two end switches, so the door counts as shut there."""

    Settings = HilDoorSettings
    fake = "hil.hardware.fakes.firmware:FakeHilDoor"
    kinds = ("door",)
    accepts = MoveDoor
    _REPORT = re.compile(rb"D,(\d{1,10}),(%s)" % b"|".join(_DOOR_STATES))
    _state = b""

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, MoveDoor)
        self._send_command(b"O" if command.open else b"C", b"", now)

    def _note_failure(self, part: str) -> None:
        self.alerts.append("its safety edge was pressed or is not wired, so its board keeps it open")

    def _read(self, report: re.Match[bytes], is_first: bool) -> Reading:
        before = self._state
        self._state = report[2]
        if self._state == b"jammed" and before != b"jammed":
            self.alerts.append("it did not reach its end switch, so its board has turned the motor off")
        return _DOOR_STATES[self._state]
