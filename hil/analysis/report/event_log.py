"""The text logs of a run: its events, and the decisions around each failed check."""

import json
from collections import deque
from dataclasses import dataclass
from typing import Any

from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.core.time import to_seconds

_MOST_EVENTS = 300  # of each level, so that a flood of warnings cannot crowd out an error
_DECISIONS_BEFORE = 20
_DECISIONS_AFTER = 5
_LONGEST_TEXT = 600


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
                    lines.append(LogLine(to_seconds(record.stamp_ns), record.sender, level, _shorten(text)))
                else:
                    self.left_out += 1


class DecisionLog:
    """The decisions of some agents: the last few up to the time `t`, however old, and the first few after `t`."""

    def __init__(self, scenario: Scenario, agents: list[int], t: float) -> None:
        self._names = {scenario.names[agent] for agent in agents}
        self._t = t
        self._before = deque[tuple[float, dict[str, Any]]](maxlen=_DECISIONS_BEFORE)
        self._after: list[tuple[float, dict[str, Any]]] = []

    @property
    def lines(self) -> list[LogLine]:
        return [
            LogLine(t, body["agent"], _shorten(str(body.get("stage"))), _shorten(_format(body.get("details"))))
            for t, body in (*self._before, *self._after)
        ]

    def add(self, record: Message) -> None:
        t = to_seconds(record.stamp_ns)
        if t <= self._t or len(self._after) < _DECISIONS_AFTER:
            body = record.body
            match body:
                case {"agent": str(agent)} if agent in self._names:
                    kept = self._before if t <= self._t else self._after
                    kept.append((t, body))


def _format(value: object, is_inner: bool = False) -> str:
    """Format a value like JSON, but with less punctuation and fewer digits."""
    match value:
        case dict():
            text = ", ".join(f"{key}: {_format(each, True)}" for key, each in value.items())
            return f"{{{text}}}" if is_inner else text
        case list():
            return f"[{', '.join(_format(each, True) for each in value)}]"
        case float():
            return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value)


def _shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
