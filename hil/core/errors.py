"""The errors that users see. Each carries a complete message: the location, the cause and the remedy."""

import difflib
from collections.abc import Iterable

from hil.core.wording import listed

KeyPath = tuple[str | int, ...]


class HilError(Exception):
    """A failure that its message explains, so no traceback is needed."""


class InputError(HilError):
    """A file, an option, a port or a broker is unusable, and nothing was run."""


class DeviceAbsent(InputError):
    """A device is absent. This error is not for a device that is present but unusable."""


class SettingError(InputError):
    """A wrong value at `path` in a document. The code that read the document adds the file and the line."""

    def __init__(self, message: str, *path: str | int, agent: str | None = None) -> None:
        """`agent` tells whose value it is, in an entry that may have been merged from several."""
        super().__init__(message)
        self.path: KeyPath = path
        self.agent = agent

    def under(self, *parents: str | int) -> "SettingError":
        return SettingError(str(self), *parents, *self.path)


class ProgramFailed(HilError):
    """One of the user's programs has not answered a step as it must. The center adds what the program printed."""


class StepError(HilError):
    """A model or a mind failed during a step."""


def suggest(word: object, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid spelling, or lists the choices if none is near."""
    choices = list(valid)
    if nearest := difflib.get_close_matches(str(word), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    if not choices:
        return "There is nothing to choose from."
    return f"Choose from: {listed(choices, like=str(word))}."
