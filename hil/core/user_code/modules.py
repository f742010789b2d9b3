"""The user's code that a scenario needs, packed for machines that share no folder with this one."""

import ast
import contextlib
import hashlib
import importlib.metadata
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from hil.core.user_code.failures import is_user_file

Modules = dict[str, bytes]
"""Files, by their paths from the scenario's folder."""

_REFERENCE = re.compile(r"([^\W\d]\w*)[\w.]*:[^\W\d]")  # module:Class
_NOT_FINGERPRINTED = {*sys.stdlib_module_names, "hil", "__main__"}


def pack_modules(folder: Path, text: str) -> Modules:
    """The modules in the folder that the text names or that those import. A package includes its data files."""

    def users_files(name: str) -> list[Path]:
        return [file for file in _files_of(folder / name) if is_user_file(str(file))]

    modules: Modules = {}
    for files in _follow_imports(_named_modules(text), users_files).values():
        for file in files:
            modules[file.relative_to(folder).as_posix()] = file.read_bytes()
    return dict(sorted(modules.items()))


def fingerprint_modules(folder: Path, text: str) -> dict[str, str]:
    """By name, a hash or a version of each module that the text names, and of every module that those import.

    The user's modules and the named modules get a hash of their content, wherever they are. A library gets its version.
    """
    named = _named_modules(text)
    libraries: list[str] = []
    hashed: list[str] = []

    def files_to_hash(name: str) -> list[Path]:
        module = None if name in _NOT_FINGERPRINTED else _location_of(name, folder)
        if module is None:
            return []
        if name not in named and not is_user_file(str(module)):
            libraries.append(name)
            return []
        hashed.append(name)
        return sorted(_files_of(module))

    files = _follow_imports(named, files_to_hash)
    fingerprints = {name: _hash_of(files[name]) for name in hashed}
    providers = importlib.metadata.packages_distributions() if libraries else {}
    for name in libraries:
        fingerprints[name] = " ".join(sorted(map(importlib.metadata.version, providers.get(name, ()))))
    return dict(sorted(fingerprints.items()))


def _named_modules(text: str) -> set[str]:
    """The top-level module of each `module:Class` in the text."""
    return set(_REFERENCE.findall(text))


def _follow_imports(names: set[str], files_of: Callable[[str], list[Path]]) -> dict[str, list[Path]]:
    """By name, the files of these modules and of all modules that those files import, directly or indirectly.

    `files_of` is called once for each module.
    """
    found: dict[str, list[Path]] = {}
    pending = sorted(names)
    while pending:
        name = pending.pop()
        if name in found:
            continue
        found[name] = files_of(name)
        for file in found[name]:
            if file.suffix == ".py":
                pending.extend(_imports(file.read_bytes()))
    return found


def _hash_of(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def _location_of(name: str, folder: Path) -> Path | None:
    """The folder of a top-level package, or the file of a module, found without importing it."""
    spec = PathFinder.find_spec(name, [str(folder), *sys.path]) or find_spec(name)
    if spec is None:
        return None
    location = next(iter(spec.submodule_search_locations or ()), spec.origin)
    return None if location is None else Path(location)


def unpack_modules(modules: Modules) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="hil-", ignore_cleanup_errors=True)
    for name, content in modules.items():
        file = Path(folder.name, name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return folder


def _files_of(module: Path) -> list[Path]:
    is_package = (module / "__init__.py").is_file()
    files = [module.with_suffix(".py"), *module.rglob("*" if is_package else "*.py")]
    return [file for file in files if file.is_file() and "__pycache__" not in file.parts]


def _imports(source: bytes) -> Iterator[str]:
    """The top-level modules that the source imports, including imports inside functions that have not run yet.

    A string such as a driver's `fake = "module:Class"` counts too.
    """
    with contextlib.suppress(SyntaxError):  # Importing the module will report the error with its line.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and _REFERENCE.match(node.value):
                yield from _named_modules(node.value)
