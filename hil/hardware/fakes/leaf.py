"""The simulated door behind the fakes of covers, relays and contacts."""

import math
from typing import Any, NamedTuple

from hil.hardware.driver import Config, Fake, misbehaviour

_TRAVEL_TIME = 1.5
_STAYS_OPEN = 5.0  # seconds after a pulse, as an automatic door's own timer would have it


class _Order(NamedTuple):
    given_at: float
    position: float
    open_until: float


class Leaf:
    """Its position follows from its last order and the time, so the fakes of one door can share it across threads."""

    def __init__(self) -> None:
        self.is_jammed = False
        """Set it, and orders are ignored."""
        self._order = _Order(0.0, 0.0, 0.0)

    def open(self, now: float) -> None:
        self._give(now, math.inf)

    def close(self, now: float) -> None:
        self._give(now, now)

    def pulse(self, seconds: float, now: float) -> None:
        self._give(now, now + seconds + _STAYS_OPEN)

    def position(self, now: float) -> float:
        given_at, position, open_until = self._order
        widest = min(1.0, position + max(0.0, min(now, open_until) - given_at) / _TRAVEL_TIME)
        return max(0.0, widest - max(0.0, now - open_until) / _TRAVEL_TIME)

    def state(self, now: float) -> str:
        if now < self._order.open_until:
            return "open" if self.position(now) == 1 else "opening"
        return "closing" if self.position(now) else "closed"

    def is_at(self, end: str, now: float) -> bool:
        return self.position(now) == float(end == "open")

    def _give(self, now: float, open_until: float) -> None:
        if not self.is_jammed:
            self._order = _Order(now, self.position(now), open_until)


class DoorFake(Fake[Config]):
    """The fakes of one door share its leaf: a relay moves the very door that a contact watches."""

    leaf: Leaf

    def joins(self, other: Fake[Any]) -> None:
        if isinstance(other, DoorFake):
            self.leaf = other.leaf

    @misbehaviour
    def jammed(self, now: float) -> None:
        self.leaf.is_jammed = True

    def door_state(self, now: float) -> str:
        """A switch at the open end says `open` only there."""
        if self.settings.door_end == "open":
            return "open" if self.leaf.is_at("open", now) else "closed"
        return self.leaf.state(now)


def spelling(meaning: str, *vocabularies: dict[str, str]) -> tuple[int, str] | None:
    """The first vocabulary that has a word for a meaning, and that word. A contact has only `open` for `opening`."""
    for wanted in (meaning, "open" if meaning in ("opening", "closing") else "stopped"):
        for index, words in enumerate(vocabularies):
            for word, means in words.items():
                if means == wanted:
                    return index, word
    return None


def is_occupied(now: float) -> bool:
    """What a fake presence sensor sees: somebody for two seconds in every four."""
    return now % 4 < 2
