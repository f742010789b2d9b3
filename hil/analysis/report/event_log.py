"""The events that a run has logged."""

from dataclasses import dataclass

from hil.analysis.decision_text import shorten
from hil.core.messages import Message
from hil.core.time import to_seconds

_MOST_EVENTS = 300  # of each level, so that a flood of warnings cannot crowd out an error


@dataclass(frozen=True)
class LogLine:
    t: float
    who: str
    what: str
    text: str


class EventLog:
    def __init__(self) -> None:
        self.left_out = 0
        self._by_level: dict[str, list[LogLine]] = {"info": [], "warning": [], "error": []}

    @property
    def lines(self) -> list[LogLine]:
        return sorted((line for lines in self._by_level.values() for line in lines), key=lambda line: line.t)

    def add(self, record: Message) -> None:
        match record.body:
            case {"level": str(level), "text": str(text)} if level in self._by_level:
                lines = self._by_level[level]
                if len(lines) < _MOST_EVENTS:
                    lines.append(LogLine(to_seconds(record.stamp_ns), record.sender, level, shorten(text)))
                else:
                    self.left_out += 1
