"""One list of keys decides what a press does, what the bottom line offers, and what the help says."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from hil.ui.dashboard.lines import Line, length, span


@dataclass(frozen=True)
class Key:
    """A key, or a few that belong together."""

    label: str
    help: str
    actions: Mapping[str, Callable[[], object]]
    """By character or, where there is none, by Textual's name for the key."""
    hint: str = ""
    """Its word on the bottom line, if it has a place there."""
    is_stop: bool = False


def hints(keys: Sequence[Key], width: int) -> Line:
    """The first and the last key that have a hint are always there, and of the others those that fit."""

    def offer(key: Key) -> Line:
        if key.is_stop:
            return [span(f" {key.label} {key.hint} ", "bold reverse red")]
        return [span(f"  {key.label}", "bold cyan"), span(f" {key.hint}")]

    first, *middle, last = [offer(key) for key in keys if key.hint]
    for each in middle:
        if length(first) + length(each) + length(last) <= width:
            first += each
    return first + last


def help_lines(keys: Sequence[Key]) -> list[Line]:
    room = max(len(key.label) for key in keys) + 2
    return [[span(key.label.ljust(room), "bold red" if key.is_stop else "bold cyan"), span(key.help)] for key in keys]
