"""Loads a class that a scenario or a bench names as `module:Class`.

`hil.core.user_code.project` decides which files a module's name stands for.
"""

import importlib
import inspect
from typing import Any, TypeVar

from hil.core.errors import InputError, suggest
from hil.core.user_code.failures import USER_FAILURES, count_as_user_code, describe

Base = TypeVar("Base")

_METHODS_THAT_MUST_RUN = ("step", "validate", "hear", "command", "stop", "tick", "opened", "closing", "inform")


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
        count_as_user_code(file)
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


def reference_to(found: type) -> str:
    """The `module:Class` from which `load_class` imports it."""
    return f"{found.__module__}:{found.__name__}"


def is_built_in(reference: str) -> bool:
    return reference.startswith(("hil.", "hil:"))
