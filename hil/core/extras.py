"""The optional parts of an installation."""

import importlib.util

from hil.core.errors import InputError


def require_extra(extra: str, module: str, user: str) -> None:
    """Raises `InputError` unless `module` is installed. `user` begins the sentence."""
    if importlib.util.find_spec(module) is None:
        remedy = f"Install hil again with that extra. In the folder of its source, that is: pip install '.[{extra}]'"
        raise InputError(f"{user} needs the extra `{extra}`. {remedy}")
