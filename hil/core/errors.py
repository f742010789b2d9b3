"""The errors that users see. Each carries a complete message: the place, the cause and the remedy."""

import difflib
from collections.abc import Iterable

KeyPath = tuple[str | int, ...]


class HilError(Exception):
    """A failure that its message explains, so no traceback is needed."""


class InputError(HilError):
    """A file, an option, a port or a broker is unusable, and nothing was run."""


class DeviceAbsent(InputError):
    """A device is not there, as opposed to there and unusable."""


class SettingError(InputError):
    """A wrong value at `path` in a document. Whoever read the document adds the file and the line."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path: KeyPath = path

    def under(self, *parents: str | int) -> "SettingError":
        return SettingError(str(self), *parents, *self.path)


class StepError(HilError):
    """A model or a mind failed during a step."""


def suggest(word: object, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid spelling or, failing that, the choices."""
    choices = list(valid)
    if nearest := difflib.get_close_matches(str(word), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    if not choices:
        return "There is nothing to choose from."
    return f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}."
