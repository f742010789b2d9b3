"""The loader of users' code: which files the module names in a scenario or a bench stand for.

A project's modules are in `sys.modules`, and its folders on `sys.path`, only while it is entered. So two projects can
use the same names, and each new `Project` reads its files as they are now.
"""

import contextlib
import importlib.machinery
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Self

from hil.core.errors import InputError
from hil.core.user_code.classes import is_built_in
from hil.core.user_code.failures import blaming_user_code, is_user_file
from hil.core.user_code.hangs import time_limit
from hil.core.user_code.modules import pack_modules

_CALL_LIMIT = 10.0  # seconds

_lock = threading.RLock()
_entered: list["Project"] = []
"""The last project in the list is the active one."""
_named_folders: set[Path] = set()
"""The folders of all projects so far. This program has chosen these folders, so a recording may use them too."""


class Project:
    def __init__(self, *folders: str | Path, in_this_process: bool = False) -> None:
        """With `in_this_process`, the code never runs in a separate process, as the caller supervises this process."""
        self.folders = tuple(dict.fromkeys(str(Path(folder).resolve()) for folder in folders))
        _named_folders.update(map(Path, self.folders))
        self._in_this_process = in_this_process
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()
        """The names of the project's own modules."""
        self._displaced: dict[str, ModuleType] = {}
        self._loading_thread: threading.Thread | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[str, ...]]:
        return type(self), self.folders

    def __enter__(self) -> Self:
        with _lock, _switching_projects():
            _entered.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        with _lock, _switching_projects():
            del _entered[max(index for index, project in enumerate(_entered) if project is self)]

    @contextlib.contextmanager
    def running(self, limit: float = _CALL_LIMIT) -> Iterator[None]:
        """Run user code on this thread. An exit, an exception or a call of over `limit` seconds raises `InputError`."""
        with _lock, self, blaming_user_code(InputError), time_limit(limit):
            earlier = self._loading_thread
            self._loading_thread = threading.current_thread()
            try:
                yield
            finally:
                self._loading_thread = earlier

    def can_isolate(self, references: Iterable[str]) -> bool:
        """True if some of these classes are the user's, and a separate process would load the same classes.

        A separate process might not if the calling program has itself imported their module, or a module in the same
        folder that their module imports. The program may have patched that module.
        """
        names = {reference.partition(":")[0] for reference in references if not is_built_in(reference)}
        if not names or "__main__" in names or self._in_this_process:
            return False
        text = " ".join(f"{name}:Class" for name in names)
        needed = {str(Path(folder, file)) for folder in self.folders for file in pack_modules(Path(folder), text)}
        with _lock, self:
            imported = [(name, file) for name, file in _users_modules() if name not in self._names]
        return not any(name in names or os.path.realpath(file) in needed for name, file in imported)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """The project is a finder on `sys.meta_path`, so that it can record which modules are its own."""
        package = name.rpartition(".")[0]
        if (package and package not in self._names) or name in sys.builtin_module_names:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or not self._owns(spec):
            return None
        self._names.add(name)
        if spec.origin is not None:
            spec.loader = _UncachedLoader(name, spec.origin)
        return spec

    def _owns(self, spec: ModuleSpec) -> bool:
        """A compiled module cannot be loaded twice, so it is left to Python."""
        if spec.origin is None:  # a folder without __init__.py
            return any(self._contains(folder) for folder in spec.submodule_search_locations or ())
        is_source = spec.origin.endswith(tuple(importlib.machinery.SOURCE_SUFFIXES))
        is_wanted = self._contains(spec.origin) or threading.current_thread() is self._loading_thread
        return is_source and is_wanted and is_user_file(spec.origin) and spec.name != "hil"

    def _contains(self, file: str) -> bool:
        return any(Path(file).is_relative_to(folder) for folder in self.folders)

    def _shadows(self, name: str, file: str) -> bool:
        """True if the module `name` was imported from `file`, but this project has a different file of that name."""
        paths = (Path(folder, *name.split(".")) for folder in self.folders)
        files = (each for path in paths for each in (path / "__init__.py", path.with_name(f"{path.name}.py")))
        ours = next(filter(Path.is_file, files), None)
        return ours is not None and ours.resolve() != Path(file).resolve() and name not in ("__main__", "conftest")

    def _activate(self) -> None:
        for finder in filter(None, map(sys.path_importer_cache.get, self.folders)):
            finder.invalidate_caches()  # type: ignore[attr-defined]
        shadowed = {name.partition(".")[0] for name in self._modules}
        shadowed.update(name.partition(".")[0] for name, file in _users_modules() if self._shadows(name, file))
        names = [name for name in list(sys.modules) if name.partition(".")[0] in shadowed] if shadowed else []
        self._displaced = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(self._modules)
        sys.path[:0] = self.folders
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def _deactivate(self) -> None:
        sys.meta_path.remove(self)
        for folder in self.folders:
            with contextlib.suppress(ValueError):  # The user's code has changed `sys.path`.
                sys.path.remove(folder)
        self._modules = {name: sys.modules.pop(name) for name in self._names if name in sys.modules}
        self._names = set(self._modules)
        sys.modules.update(self._displaced)


class _UncachedLoader(SourceFileLoader):
    """Cached bytecode is validated by a file's size and its time in whole seconds, which can miss a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


@contextlib.contextmanager
def _switching_projects() -> Iterator[None]:
    """Wraps a change to the list of entered projects, and then activates the project that is last in the list."""
    before = _entered[-1:]
    yield
    if before != _entered[-1:]:
        for project in before:
            project._deactivate()
        for project in _entered[-1:]:
            project._activate()


def _users_modules() -> Iterator[tuple[str, str]]:
    """The name and the file of each imported module that is the user's."""
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if isinstance(file, str) and is_user_file(file):
            yield name, file


def is_in_current_project(folder: Path) -> bool:
    """True if the folder is under the current folder or under Python's path, or this program has loaded from it."""
    folder = folder.resolve()
    too_wide = (Path.home(), *Path.home().parents)
    roots = (Path(root).resolve() for root in (".", *sys.path))
    return folder in _named_folders or any(
        folder.is_relative_to(root) and root not in too_wide and is_user_file(f"{root}/") for root in roots
    )
