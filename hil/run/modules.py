"""The user's code that a scenario needs, packed for machines that share no folder with this one."""

import ast
import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hil.core.plugins import is_the_users

Modules = dict[str, bytes]
"""Files, by their paths from the scenario's folder."""

_REFERENCE = re.compile(r"([^\W\d]\w*)[\w.]*:[^\W\d]")  # module:Class


def pack_modules(folder: Path, text: str) -> Modules:
    """Those in the folder that the text names, and those that they import from it. A package comes with its data."""
    modules: Modules = {}
    names = list(dict.fromkeys(_REFERENCE.findall(text)))
    for name in names:
        for file in _files_of(folder / name):
            modules[file.relative_to(folder).as_posix()] = content = file.read_bytes()
            if file.suffix == ".py":
                names += set(_imports(content)).difference(names)
    return dict(sorted(modules.items()))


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
    return [file for file in files if file.is_file() and "__pycache__" not in file.parts and is_the_users(str(file))]


def _imports(source: bytes) -> Iterator[str]:
    """Also those inside functions, which have not happened yet."""
    with contextlib.suppress(SyntaxError):  # Whoever imports it will say where.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
