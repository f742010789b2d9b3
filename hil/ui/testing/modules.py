"""Lets scenarios in different folders have minds in modules of the same name, although one process runs them all."""

import pkgutil
import sys
from pathlib import Path

import pytest

from hil.core.plugins import is_the_users


def prefer_modules_in(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Until the test ends, a name that this folder has means its module, and not one that was imported earlier."""
    monkeypatch.syspath_prepend(folder)
    for _, name, is_package in pkgutil.iter_modules([str(folder)]):
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and is_the_users(file) and Path(file).parents[is_package].resolve() != folder and name != "conftest":
            for stale in [loaded for loaded in sys.modules if loaded.partition(".")[0] == name]:
                monkeypatch.delitem(sys.modules, stale)
