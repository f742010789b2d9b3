"""The user's code that a scenario needs, packed for machines that share no folder with this one."""

import ast
import contextlib
import hashlib
import importlib.metadata
import re
import sys
import tempfile
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from hil.core.user_code.classes import is_the_users

Modules = dict[str, bytes]
"""Files, by their paths from the scenario's folder."""

_REFERENCE = re.compile(r"([^\W\d]\w*)[\w.]*:[^\W\d]")  # module:Class


def pack_modules(folder: Path, text: str) -> Modules:
    """Those in the folder that the text names, and those that they import from it. A package comes with its data."""
    modules: Modules = {}
    names = list(dict.fromkeys(_REFERENCE.findall(text)))
    for name in names:
        for file in filter(lambda file: is_the_users(str(file)), _files_of(folder / name)):
            modules[file.relative_to(folder).as_posix()] = content = file.read_bytes()
            if file.suffix == ".py":
                names += set(_imports(content)).difference(names)
    return dict(sorted(modules.items()))


def fingerprint_modules(folder: Path, text: str) -> dict[str, str]:
    """By name, a hash or a version of each module that the text names, and of all that those import.

    The user's own and the named ones go by their content, wherever they lie. A library goes by its version.
    """
    names = list(dict.fromkeys(_REFERENCE.findall(text)))
    named, prints, libraries = set(names), {}, []
    for name in names:
        if name in (*sys.stdlib_module_names, "hil", "__main__") or not (module := _location_of(name, folder)):
            continue
        if name not in named and not is_the_users(str(module)):
            libraries.append(name)
            continue
        digest = hashlib.sha256()
        for file in sorted(_files_of(module)):
            digest.update(content := file.read_bytes())
            if file.suffix == ".py":
                names += set(_imports(content)).difference(names)
        prints[name] = digest.hexdigest()
    providers = importlib.metadata.packages_distributions() if libraries else {}
    for name in libraries:
        prints[name] = " ".join(sorted(map(importlib.metadata.version, providers.get(name, ()))))
    return dict(sorted(prints.items()))


def _location_of(name: str, folder: Path) -> Path | None:
    """The folder of a top-level package, or the file of a module, found without importing it."""
    if (spec := PathFinder.find_spec(name, [str(folder), *sys.path]) or find_spec(name)) is None:
        return None
    place = next(iter(spec.submodule_search_locations or ()), spec.origin)
    return None if place is None else Path(place)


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
    """Also those inside functions, which have not happened yet."""
    with contextlib.suppress(SyntaxError):  # Whoever imports it will say where.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
