"""The user's glTF models, checked, turned into the world's axes, and packed so that the browser fetches nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import trimesh

from hil.core.errors import InputError, suggest
from hil.core.scenario import Scenario
from hil.ui.viewer.packing import as_glb, as_pieces

WORLD = "world"

# glTF has y up. An agent faces along its z; a building keeps x as east.
_AGENT_AXES = np.array([[0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]], float)
_BUILDING_AXES = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]], float)
_COMPRESSIONS = (b"KHR_draco_mesh_compression", b"_meshopt_compression")

_Packed = TypeVar("_Packed")


@dataclass(frozen=True)
class Models:
    """As binary glTF."""

    buildings: dict[str, bytes]
    """By floor, or for `WORLD`."""
    agents: dict[str, list[bytes]]
    """By entry or kind: the pieces that are drawn together."""


def load_models(assignments: Iterable[str], scenario: Scenario) -> Models:
    """`assignments` are `NAME=FILE`."""
    buildings = [WORLD, *(floor.name for floor in scenario.world.floors)]
    agents = [name for entry in scenario.entries if entry.moves for name in (entry.id, entry.kind)]
    models = Models({}, {})
    for assignment in assignments:
        name, _, file = assignment.partition("=")
        if not file:
            raise InputError(f"--model takes NAME=FILE, as in robot=rover.glb; not {assignment!r}.")
        if name in agents:
            models.agents[name] = _read(Path(file).expanduser(), _AGENT_AXES, as_pieces)
        elif name in buildings:
            models.buildings[name] = _read(Path(file).expanduser(), _BUILDING_AXES, as_glb)
        else:
            hint = suggest(name, dict.fromkeys([*buildings, *agents]))
            raise InputError(f"--model: '{name}' is no floor, and no entry or kind that moves. {hint}")
    return models


def _read(path: Path, axes: np.ndarray, pack: Callable[[trimesh.Scene], _Packed]) -> _Packed:
    if path.suffix.lower() not in (".glb", ".gltf"):
        raise InputError(f"{path} is not a .glb or .gltf file.")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if any(name in content for name in _COMPRESSIONS):
        raise InputError(f"{path} has compressed meshes. Export it without Draco or meshopt.")
    try:
        scene = trimesh.load_scene(path)
        scene.apply_transform(axes)  # type: ignore[no-untyped-call]
        return pack(scene)
    except Exception as error:  # The loader raises whatever its parsing runs into.
        raise InputError(f"{path} is not a usable glTF model: {error}") from None
