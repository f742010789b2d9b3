"""Users' own code: finding it by name, and pointing at the line where it failed.

`hil.core.user_code.project` decides which files a module's name stands for.
"""

import contextlib
import importlib
import inspect
import os
import site
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from hil.core.errors import HilError, InputError, suggest

Base = TypeVar("Base")


class Hang(BaseException):
    """Raised inside user code that takes too long. It is not an `Exception`, which that code might catch."""


USER_FAILURES = (Exception, SystemExit, Hang)

_METHODS_THAT_MUST_RUN = ("step", "validate", "hear", "command", "stop", "tick", "opened", "closing", "inform")
_HIL = str(Path(__file__).parents[2])
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_NOT_THE_USERS = ("<", *(f"{folder}{os.sep}" for folder in (_HIL, *_LIBRARIES)))

_named_files: set[str] = set()
"""The files of the modules that scenarios and benches have named. They count as user code even if installed."""


def load_class(reference: str, base: type[Base]) -> type[Base]:
    """Import the subclass of `base` that `module:Class` names."""
    module_name, _, class_name = reference.partition(":")
    if not (module_name and class_name) or module_name.endswith(".py") or "/" in module_name:
        raise InputError(f"'{reference}' does not name a class. For Patrol in patrol.py, write patrol:Patrol.")
    try:
        module = importlib.import_module(module_name)
    except USER_FAILURES as error:
        raise InputError(f"cannot import '{module_name}': {describe(error)}") from error
    file = getattr(module, "__file__", None)
    if file and not is_built_in(reference):
        _named_files.add(file)
    found: Any = getattr(module, class_name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        classes = [name for name, value in vars(module).items() if isinstance(value, type) and issubclass(value, base)]
        raise InputError(f"'{module_name}' has no {base.__name__} class '{class_name}'. {suggest(class_name, classes)}")
    _refuse_generators_and_coroutines(found, base)
    return found


def _refuse_generators_and_coroutines(found: type, base: type) -> None:
    """Calling a generator or a coroutine runs none of its code, so the agent would stand still and could pass."""
    tests = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    for method in _METHODS_THAT_MUST_RUN:
        if hasattr(base, method) and any(test(getattr(found, method)) for test in tests):
            raise InputError(f"{found.__name__}.{method} would never run. Write it without `yield` and `async`.")


def is_built_in(reference: str) -> bool:
    return reference.startswith(("hil.", "hil:"))


def is_the_users(file: str) -> bool:
    """Whether a file belongs neither to hil, nor to Python, nor to an installed package."""
    return not file.startswith(_NOT_THE_USERS)


def is_user_code(file: str) -> bool:
    return is_the_users(file) or file in _named_files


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
