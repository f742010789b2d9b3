"""The simulated door behind the fakes of covers, relays and contacts."""

import math
from typing import Any, NamedTuple

from hil.hardware.driver import Fake, misbehaviour
from hil.hardware.settings import Config

_TRAVEL_TIME = 1.5  # seconds
_STAYS_OPEN = 5.0  # seconds after a pulse, like the timer of an automatic door


class _Command(NamedTuple):
    given_at: float
    position: float
    open_until: float


class Leaf:
    """The moving part of a door.

    The position depends only on the last command and the time, so fakes on different threads can share one leaf.
    """

    def __init__(self) -> None:
        self.is_jammed = False
        """If true, commands are ignored."""
        self._command = _Command(0.0, 0.0, 0.0)

    def open(self, now: float) -> None:
        self._set_command(now, math.inf)

    def close(self, now: float) -> None:
        self._set_command(now, now)

    def pulse(self, seconds: float, now: float) -> None:
        self._set_command(now, now + seconds + _STAYS_OPEN)

    def position(self, now: float) -> float:
        given_at, position, open_until = self._command
        widest = min(1.0, position + max(0.0, min(now, open_until) - given_at) / _TRAVEL_TIME)
        return max(0.0, widest - max(0.0, now - open_until) / _TRAVEL_TIME)

    def state(self, now: float) -> str:
        if now < self._command.open_until:
            return "open" if self.position(now) == 1 else "opening"
        return "closing" if self.position(now) else "closed"

    def is_at(self, end: str, now: float) -> bool:
        return self.position(now) == (1.0 if end == "open" else 0.0)

    def _set_command(self, now: float, open_until: float) -> None:
        if not self.is_jammed:
            self._command = _Command(now, self.position(now), open_until)


class DoorFake(Fake[Config]):
    """The fakes of one door share its leaf: a relay moves the same door that a contact senses."""

    leaf: Leaf

    def joins(self, other: Fake[Any]) -> None:
        if isinstance(other, DoorFake):
            self.leaf = other.leaf

    @misbehaviour
    def jammed(self, now: float) -> None:
        self.leaf.is_jammed = True

    def door_state(self, now: float) -> str:
        """A switch at the open end reports `open` only when the door is fully open."""
        if self.settings.door_end == "open":
            return "open" if self.leaf.is_at("open", now) else "closed"
        return self.leaf.state(now)


def find_word(meaning: str, *vocabularies: dict[str, str]) -> tuple[int, str] | None:
    """The index of the first vocabulary with a word for `meaning`, and that word. A contact uses `open` if moving."""
    fallback = "open" if meaning in ("opening", "closing") else "stopped"
    for wanted in (meaning, fallback):
        for index, words in enumerate(vocabularies):
            for word, means in words.items():
                if means == wanted:
                    return index, word
    return None


def is_occupied(now: float) -> bool:
    """A fake presence sensor detects a person for two seconds in every four."""
    return now % 4 < 2
