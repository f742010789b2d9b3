"""Users' own code: finding it by name, and pointing at the line where it failed."""

import importlib
import sysconfig
import traceback
from pathlib import Path
from typing import Any, TypeVar

from hil.core.errors import InputError, suggest

Base = TypeVar("Base")

_NOT_THE_USERS = (str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<")


def load_class(reference: str, base: type[Base]) -> type[Base]:
    """Import the subclass of `base` that `module:Class` names."""
    module_name, _, class_name = reference.partition(":")
    if not (module_name and class_name) or module_name.endswith(".py") or "/" in module_name:
        raise InputError(f"'{reference}' does not name a class. For Patrol in patrol.py, write patrol:Patrol.")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise InputError(f"cannot import '{module_name}': {describe(error)}") from error
    found: Any = getattr(module, class_name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        classes = [name for name, value in vars(module).items() if isinstance(value, type) and issubclass(value, base)]
        raise InputError(f"'{module_name}' has no {base.__name__} class '{class_name}'. {suggest(class_name, classes)}")
    return found


def is_the_users(file: str) -> bool:
    return not file.startswith(_NOT_THE_USERS)


def describe(error: BaseException) -> str:
    """The error in one line, with the innermost place in the user's own files that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if is_the_users(frame.filename)]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
