"""What a digest depends on, besides the scenario."""

import functools
import platform
from importlib.metadata import version

_version = functools.cache(version)  # Each call searches the installed packages, which takes milliseconds.


def software_version() -> str:
    return _version("hil")


def versions() -> dict[str, str]:
    libraries = {name: _version(name) for name in ("numpy", "numba", "scipy", "shapely", "pillow")}
    return {"hil": software_version(), "python": platform.python_version(), **libraries, "cpu": platform.machine()}
