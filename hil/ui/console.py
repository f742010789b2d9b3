"""Styled lines for a terminal, or plain ones for a log."""

from typing import NoReturn, TextIO

import rich.console
from rich.text import Text

from hil.core.text import printable

STYLES = {"pass": "green", "unchecked": "yellow", "fail": "red", "invalid": "yellow"}
STYLES |= {"info": "dim", "warning": "yellow", "error": "red"}
PLAIN_INTERVAL = 5.0  # seconds between two lines of progress


class Console(rich.console.Console):
    def __init__(self, file: TextIO) -> None:
        super().__init__(file=file, highlight=False)

    def say(self, text: str, style: str = "") -> None:
        """Print text without wrapping it, so that a path or a command can be copied."""
        self.print(plain(text, style), soft_wrap=True)

    def label(self, label: str, style: str, text: str) -> None:
        self.print(Text.assemble((f"{label:<7} ", style), printable(text)), soft_wrap=True)

    def on_broken_pipe(self) -> NoReturn:
        """rich would exit with status 1, which here means that a check failed."""
        raise BrokenPipeError


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
