"""Describes a failure of the user's code, with the user's file and line that led to it."""

import contextlib
import os
import site
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

from hil.core.errors import HilError


class Hang(BaseException):
    """Raised inside user code that takes too long. It is not an `Exception`, which that code might catch."""


USER_FAILURES = (Exception, SystemExit, Hang)

_HIL = str(Path(__file__).parents[2])
# `site` does not know of the folder of hil's dependencies if it is on PYTHONPATH, as after `pip install --target`.
_DEPENDENCIES = str(Path(find_spec("numba").origin).parents[1])  # type: ignore[arg-type, union-attr]
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages(), _DEPENDENCIES)
_NOT_THE_USERS = ("<", *(f"{folder}{os.sep}" for folder in (_HIL, *_LIBRARIES)))

_named_files: set[str] = set()
"""The files of the modules that scenarios and benches have named. They count as user code even if installed."""


def count_as_user_code(file: str) -> None:
    _named_files.add(file)


def is_user_file(file: str) -> bool:
    """Whether a file belongs neither to hil, nor to Python, nor to an installed package."""
    return not file.startswith(_NOT_THE_USERS)


def is_user_code(file: str) -> bool:
    return is_user_file(file) or file in _named_files


def users_line(stack: Iterable[tuple[str, int | None]]) -> str:
    """The first file and line of the stack that is the user's, in brackets after a space. Empty if none is."""
    return next((f" ({file}, line {line})" for file, line in stack if is_user_code(file)), "")


def line_of(error: BaseException) -> str:
    """The innermost line in the user's own files that led to the error, as `users_line` gives it."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return users_line((frame.filename, frame.lineno) for frame in frames)


def describe(error: BaseException) -> str:
    """The error in one line, with the user's line that led to it."""
    what = f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        what = f"it called sys.exit({'' if error.code is None else repr(error.code)})"
    elif isinstance(error, Hang):
        what = str(error)
    return what + line_of(error)


@contextlib.contextmanager
def blaming_user_code(kind: type[HilError], opening: str = "") -> Iterator[None]:
    """Raise any exception or exit from the user's code in this block as `kind`, with the user's file and line."""
    try:
        yield
    except USER_FAILURES as error:
        if isinstance(error, HilError) or not line_of(error):
            raise
        raise kind(opening + describe(error)) from error
