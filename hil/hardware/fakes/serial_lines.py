"""The device that a `serial-lines` stanza describes: it prints what the stanza reads, and obeys what it sends."""

import math
import re
from string import Template
from typing import Any

from hil.hardware.driver import Packet
from hil.hardware.fakes.bootloader import Bootloader
from hil.hardware.fakes.leaf import DoorFake, Leaf, is_occupied, spelling
from hil.hardware.fakes.wheels import STRAIGHT_AHEAD, Wheels
from hil.hardware.parsing.json_fields import as_word, write_fields
from hil.hardware.parsing.line_mapping import SerialLinesSettings
from hil.hardware.parsing.lines import Lines
from hil.hardware.readings import Drive

_REPORT_INTERVAL = 0.05


class FakeSerialLines(DoorFake[SerialLinesSettings]):
    def __init__(self, settings: SerialLinesSettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.leaf = Leaf()
        self._wheels = Wheels((0, 0, 0) if settings.odometry else pose)
        self.body = self._wheels.body
        self._lines = Lines(settings.end[-1:])
        self._patterns = {line: _pattern(text) for line, text in settings.send.templates().items()}
        self._report_at = -math.inf
        self._bootloader = Bootloader()

    def opened(self, now: float) -> None:
        self._bootloader.start(now)

    def carried_to(self, pose: tuple[float, float, float]) -> None:
        settings = self.settings
        if not (settings.odometry or (settings.commanded and settings.send.drive)):
            self._wheels.place(pose)

    def tick(self, now: float) -> None:
        self._wheels.roll(now)
        if self._bootloader.is_running(now):
            return
        if now >= self._report_at and "state" not in self._patterns:  # A controller that is told the state answers it.
            self._report_at = now + _REPORT_INTERVAL
            self._report(now)

    def received(self, packet: Packet, now: float) -> None:
        if self._bootloader.takes_input(now):
            return
        for text in self._lines.feed(packet.data):
            for line, pattern in self._patterns.items():
                if match := pattern.fullmatch(text.decode(errors="replace")):
                    numbers = {name: float(said) * self.settings.unit(name) for name, said in match.groupdict().items()}
                    self._obey(line, numbers, now)

    def _obey(self, line: str, numbers: dict[str, float], now: float) -> None:
        if line == "drive":
            self._wheels.drive(Drive(numbers["v"], numbers["w"], numbers.get("ttl", Drive.ttl)), now)
        elif line == "state":
            self._report(now)
        elif line == "close":
            self.leaf.close(now)
        elif "close" in self._patterns:
            self.leaf.open(now)
        else:
            self.leaf.pulse(0.0, now)

    def _report(self, now: float) -> None:
        settings = self.settings
        values = {place: self._value(name, now) for name, place in settings.read.items()}
        if settings.format == "json":
            line = write_fields(values)
        else:
            cells = (str(values.get(str(column), 0)) for column in range(1, max(map(int, values)) + 1))
            line = settings.separator.join(cells).encode()
        self.write(settings.prefix.encode() + line + settings.end)

    def _value(self, name: str, now: float) -> Any:
        if name == self.settings.worded:
            meaning = self.door_state(now) if name == "state" else as_word(is_occupied(now))
            return (spelling(meaning, self.settings.words) or (0, meaning))[1]
        pose = {"x": self.body.x, "y": self.body.y, "z": 0.0, "heading": self.body.heading, "t": now}
        others = {"position": self.leaf.position(now), "distance": 2 + math.sin(now)}
        return round({**pose, **others, **vars(STRAIGHT_AHEAD)}[name] / self.settings.unit(name), 6)


def _pattern(template: str) -> re.Pattern[str]:
    """What the lines made from a template look like, with a group for each number."""
    names = Template(template).get_identifiers()
    pattern = re.escape(Template(template.strip()).substitute({name: f"\0{name}\0" for name in names}))
    for name in names:
        pattern = pattern.replace(f"\0{name}\0", rf"(?P<{name}>-?[0-9]{{1,20}}(?:\.[0-9]+)?)", 1)
        pattern = pattern.replace(f"\0{name}\0", f"(?P={name})")
    return re.compile(pattern)
