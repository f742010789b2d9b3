"""Any device that exchanges lines of JSON or CSV on a serial port: a robot, a door, a sensor or a controller."""

import math
from string import Template
from typing import Any

from hil.core.settings import FARTHEST
from hil.hardware.controllers import controller_command, state_fields
from hil.hardware.doors.cover import Cover
from hil.hardware.doors.driver_support import DoorCommandLatch, meaning_of
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.bootloader import SILENCE_AFTER_OPENING, STARTUP_TIME
from hil.hardware.localization.reported_odometry import ReportedOdometry
from hil.hardware.parsing.json_fields import ABSENT, as_number, read_json, scalar_at
from hil.hardware.parsing.line_mapping import LONGEST_LINE, SerialLinesSettings
from hil.hardware.parsing.lines import Lines
from hil.hardware.readings import Command, DoorPosition, Drive, MoveDoor, Pose, Range, Reading, Switch

_SHORTEST_INTERVAL = 0.015  # seconds between two lines of a stream
_OLD_INPUT_TIME = 0.1  # seconds after opening in which an adapter may still deliver lines from before the reset
_BITS_PER_BYTE = 10
_LINE_LOAD = 0.8  # share of the baud rate. Lines that queue in the port arrive late, and delay a stop.


class SerialLines(Driver[SerialLinesSettings]):
    Settings = SerialLinesSettings
    fake = "hil.hardware.fakes.serial_lines:FakeSerialLines"
    startup_time = STARTUP_TIME

    def __init__(self, settings: SerialLinesSettings) -> None:
        super().__init__(settings)
        self._use = settings.use
        send = settings.send
        self.gives_odometry = settings.odometry
        if self._use in ("sensor", "controller"):
            self.role = self._use
        if self._use == "door":
            self.kinds = ("door",)
        elif send.drive or self.role == "controller":
            self.kinds = ("robot",)
        else:
            self.kinds = ()
        if send.drive:
            self.accepts = Drive
        else:
            self.accepts = MoveDoor if send.open else None
        self.quiet = self.role == "controller"
        self.streams = not self.quiet
        self._latch = DoorCommandLatch()
        self._odometry = ReportedOdometry(settings.unit("t"), self.reject)
        self._is_driving = False
        self._is_first_line = True
        self._opened_at: float | None = None
        """Set while the driver sends nothing, because the board may be in its bootloader."""
        self.unavailable_because = "its board may still be starting"
        self._reset()

    def opened(self, now: float) -> None:
        self._reset()
        self._opened_at = now
        self.available = not (self.quiet and self.settings.send.state)
        if self._is_driving:  # A stop matters more than a quick start.
            self._end_silence()

    def tick(self, now: float) -> None:
        if self._opened_at is not None and now - self._opened_at >= SILENCE_AFTER_OPENING:
            self._end_silence()

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings = []
        for line in self._lines.feed(packet.data):
            # Without a prefix, the end of the line `123,4` looks the same as the whole line `3,4`.
            may_be_partial = self._is_first_line or len(line) > LONGEST_LINE
            self._is_first_line = False
            if may_be_partial and self.settings.format == "csv" and not self.settings.prefix:
                self.reject(f"{line[:80]!r} may be only the end of a line")
            elif line:
                readings += self._decode(line, now)
        if readings and self._opened_at is not None and now - self._opened_at >= _OLD_INPUT_TIME:
            self._end_silence()
        return readings

    def command(self, command: Command, now: float) -> None:
        self._end_silence()  # A command comes only after a reading, so the sketch is running.
        if isinstance(command, Drive):
            self._is_driving = True
            self._send_if_free(self.settings.send.drive, now, v=command.v, w=command.w, ttl=command.ttl)
        elif action := self._latch.next_action(command, self._is_shut):
            template = getattr(self.settings.send, action)
            if template:
                self.write(self._line(template))

    def stop(self, now: float) -> None:
        self._latch.forget()
        self._free_at = -math.inf
        self._is_driving = False
        if self._opened_at is None:  # Otherwise `_end_silence` will send the stop.
            self._send_if_free(self.settings.send.drive, now, v=0, w=0, ttl=Drive.ttl)

    def emergency_stop(self) -> list[Packet]:
        if not (self.settings.send.drive and self.settings.commanded):
            return []
        # The line end completes any unfinished command, and the stop then overrides that command.
        return [Packet(self.settings.end + self._line(self.settings.send.drive, v=0, w=0, ttl=Drive.ttl))]

    def closing(self, now: float) -> None:
        self._end_silence()

    def inform(self, state: Pose, speed: float, turn_rate: float, now: float) -> None:
        if self._opened_at is None:
            self._send_if_free(self.settings.send.state, now, **state_fields(state, speed, turn_rate, now))

    def _end_silence(self) -> None:
        if self._opened_at is not None:
            self._opened_at = None
            self.available = True
            for packet in self.emergency_stop():
                self.write(packet.data)

    def _reset(self) -> None:
        self._lines = Lines(self.settings.end[-1:], longest=2 * LONGEST_LINE)
        self._is_first_line = True
        self._is_shut = False
        self._odometry.forget()
        self._cover = Cover(needs_state=False, longest_travel=self.settings.jammed_after)
        self._free_at = -math.inf
        self._latch.forget()

    def _send_if_free(self, template: str | None, now: float, **numbers: float) -> None:
        if template and now >= self._free_at:
            line = self._line(template, **numbers)
            self.write(line)
            self._free_at = now + max(_SHORTEST_INTERVAL, len(line) * _BITS_PER_BYTE / self.settings.baud / _LINE_LOAD)

    def _line(self, template: str, **numbers: float) -> bytes:
        settings = self.settings
        texts = {name: f"{number / settings.unit(name):z.{settings.decimals}f}" for name, number in numbers.items()}
        return Template(template).substitute(texts).encode() + settings.end

    def _decode(self, line: bytes, now: float) -> list[Reading]:
        payload = line
        if self.settings.prefix:
            before, found, payload = line.rpartition(self.settings.prefix.encode())
            # For example, the prefix POS is the end of the word GOAL_POS.
            ends_a_longer_word = before.replace(b"_", b"").isalpha() and found[:1].isalpha()
            if ends_a_longer_word or (not found and line.isascii()):
                return []  # This is another kind of line.
            if not found:
                payload = b""  # The line is damaged, and is rejected below.
        raw = self._columns(payload) if self.settings.format == "csv" else self._fields(payload)
        values = {name: self._value(name, value) for name, value in raw.items()}
        is_complete = all(
            value is not None or (name == "distance" and raw[name] in (None, "")) for name, value in values.items()
        )
        readings = self._readings(values, now) if is_complete else []
        if not readings:
            return self.reject(f"{line[:80]!r} does not give {', '.join(self.settings.read)}")
        if self.settings.odometry and isinstance(readings[0], Pose):
            return self._odometry.add(readings[0], now)
        return readings

    def _columns(self, line: bytes) -> dict[str, Any]:
        text = line.decode(errors="replace")
        separator = self.settings.separator
        cells = dict(enumerate(text.split(None if separator == " " else separator), start=1))
        return {name: cells.get(int(column), ABSENT) for name, column in self.settings.read.items()}

    def _fields(self, line: bytes) -> dict[str, Any]:
        """Boot noise, or half of an earlier line, may come before the object."""
        document = ABSENT
        start = line.find(b"{")
        while start >= 0:
            document = read_json(line[start:])
            if document is not ABSENT:
                break
            start = line.find(b"{", start + 1)
        if start > 0:
            self.reject(f"{line[:start][:80]!r} stood before a line")
        return {name: scalar_at(document, path) for name, path in self.settings.read.items()}

    def _value(self, name: str, raw: Any) -> str | float | None:
        if name == self.settings.word_quantity:
            return None if raw is ABSENT else meaning_of(raw, self.settings.words)
        number = as_number(raw)
        return None if number is None else as_number(number * self.settings.unit(name))

    def _readings(self, values: dict[str, Any], now: float) -> list[Reading]:
        if self._use == "pose":
            return self._read_pose(values)
        if self._use == "door":
            self._cover.update(values, now)
            self.alerts += self._cover.take_alerts(now)
            door = self._cover.reading(now)
            self._is_shut = door == DoorPosition("closed", 0.0)
            return [door] if door else []
        if self._use == "controller":
            drive = controller_command(values["v"], values["w"], values.get("ttl"))
            return [drive] if drive else []
        return [_sensor_reading(name, value) for name, value in values.items()]

    def _read_pose(self, values: dict[str, Any]) -> list[Reading]:
        heading = math.remainder(values["heading"], math.tau) if "heading" in values else None
        pose = Pose(values["x"], values["y"], heading, values.get("z"), stamp=values.get("t"))
        if max(abs(pose.x), abs(pose.y), abs(pose.z or 0.0)) > FARTHEST:
            return []
        return [pose]


def _sensor_reading(name: str, value: Any) -> Reading:
    if name == "occupancy":
        return Switch("occupancy", value == "true")
    has_echo = value is not None and value > 0
    return Range(value if has_echo else None)
