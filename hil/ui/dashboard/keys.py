"""One list of keys decides what a press does, what the bottom line shows, and what the help says."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from hil.ui.dashboard.lines import Line, length, span


@dataclass(frozen=True)
class Key:
    """A key, or a few that belong together."""

    label: str
    help: str
    actions: Mapping[str, Callable[[], object]]
    """By the key's character, or by Textual's name for a key that has no character."""
    hint: str = ""
    """The text beside the key on the bottom line. If this is empty, the key is not shown there."""
    is_stop: bool = False


def key_pair(action: Callable[[int], object], less: str, more: str) -> dict[str, Callable[[], object]]:
    """The actions of two opposite keys: `less` calls `action(-1)`, and `more` calls `action(1)`."""
    return {less: lambda: action(-1), more: lambda: action(1)}


def hints(keys: Sequence[Key], width: int) -> Line:
    """The bottom line. It always shows the first and the last hint, and the other hints that fit."""

    def render(key: Key) -> Line:
        if key.is_stop:
            return [span(f" {key.label} {key.hint} ", "bold reverse red")]
        return [span(f"  {key.label}", "bold cyan"), span(f" {key.hint}")]

    first, *middle, last = [render(key) for key in keys if key.hint]
    for each in middle:
        if length(first) + length(each) + length(last) <= width:
            first += each
    return first + last


def help_lines(keys: Sequence[Key]) -> list[Line]:
    room = max(len(key.label) for key in keys) + 2
    return [[span(key.label.ljust(room), "bold red" if key.is_stop else "bold cyan"), span(key.help)] for key in keys]
