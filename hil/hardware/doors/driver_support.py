"""What the drivers of doors share: the words for states, the free part of a doorway, and when to send a command."""

from typing import Annotated, Any, Literal, Protocol, runtime_checkable

from pydantic import Field

from hil.core.errors import suggest
from hil.core.settings import Duration
from hil.hardware.parsing.json_fields import as_word
from hil.hardware.readings import Command, DoorPosition, MoveDoor

Pulse = Annotated[Duration, Field(ge=0.1, le=3000)]
"""How long a relay stays on before the device itself switches it off."""

_SWITCH_DELAY = 2.0  # seconds by which one end switch may report later than the other
_FLAGS = {"true": "true", "on": "true", "1": "true", "false": "false", "off": "false", "0": "false"}
USUAL_WORDS: dict[str, dict[str, str]] = {
    "online": {"online": "true", "offline": "false", **_FLAGS},
    "state": {state: state for state in ("closed", "opening", "open", "closing", "stopped", "unknown")},
    "motion": {word: word for word in ("opening", "closing", "moving", "stopped", "unknown")},
    "relay": _FLAGS,
    "occupancy": _FLAGS,
}
"""For each quantity that is reported as a word: the meaning of each word, unless the mapping has `values`."""


def check_words(quantity: str, values: dict[str, str], usual: dict[str, dict[str, str]] = USUAL_WORDS) -> None:
    if quantity not in usual:
        raise ValueError(f"`values` are for {', '.join(usual)}; not for {quantity}.")
    meanings = dict.fromkeys(usual[quantity].values())
    for meaning in values.values():
        if meaning not in meanings:
            raise ValueError(f"'{meaning}' is not a value of {quantity}. {suggest(meaning.lower(), meanings)}")


def meaning_of(value: Any, words: dict[str, str]) -> str | None:
    word = as_word(value)
    return next((meaning for known, meaning in words.items() if as_word(known) == word), None)


def door_position(state: Any, position: float | None) -> DoorPosition:
    """A cover that stopped part-way may still report `open`. So if there is a position, the position decides."""
    if state in ("closed", "unknown"):
        return DoorPosition(state, 0.0)
    if position is None:
        return DoorPosition(state, 1.0 if state == "open" else 0.0)
    if not 0 <= position <= 1:
        return DoorPosition("unknown", 0.0)
    if state in ("open", "stopped"):
        state = {1.0: "open", 0.0: "closed"}.get(position, "stopped")
    return DoorPosition(state, position)


@runtime_checkable
class MaySenseOccupancy(Protocol):
    """Settings that say whether their device senses occupancy, before the device has sent anything."""

    def senses_occupancy(self) -> bool: ...


class EndSwitches:
    """A switch at each end of a door's travel. Between the switches, the size of the gap is unknown."""

    def __init__(self) -> None:
        self._between = DoorPosition("stopped", 0.0)

    def position(self, is_shut: bool, is_open: bool) -> DoorPosition:
        if is_shut and is_open:
            return DoorPosition("closed", 0.0, unknown_after=_SWITCH_DELAY)
        if is_shut:
            self._between = DoorPosition("opening", 0.0)
            return DoorPosition("closed", 0.0)
        if is_open:
            self._between = DoorPosition("closing", 0.0)
            return DoorPosition("open", 1.0)
        return self._between


class DoorCommandLatch:
    """The gate repeats a command for as long as it is valid, but a door is sent a command only when it changes."""

    def __init__(self) -> None:
        self._open: bool | None = None

    def next_action(self, command: Command, is_shut: bool) -> Literal["open", "close"] | None:
        assert isinstance(command, MoveDoor)
        before = self._open
        self._open = command.open
        if command.open == before or (before is None and is_shut and not command.open):
            return None
        return "open" if command.open else "close"

    def forget(self) -> None:
        self._open = None
