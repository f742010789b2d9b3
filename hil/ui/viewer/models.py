"""The user's glTF models, checked, turned into the world's axes, and packed so that the browser fetches nothing."""

import json
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import trimesh

from hil.config.gltf_models import agent_names, check_model
from hil.config.scenario_source import ScenarioSource
from hil.core.errors import InputError
from hil.core.scenario import Scenario
from hil.record.reader import Recording
from hil.ui.viewer.packing import as_glb, as_pieces

# glTF has y up. An agent faces along its z; a building keeps x as east.
_AGENT_AXES = np.array([[0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]], float)
_BUILDING_AXES = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]], float)
_COMPRESSIONS = (b"KHR_draco_mesh_compression", b"_meshopt_compression")

_Packed = TypeVar("_Packed")


@dataclass(frozen=True)
class Models:
    """The user's models, as binary glTF."""

    buildings: dict[str, bytes]
    """By floor, or for `WORLD`."""
    agents: dict[str, list[bytes]]
    """By entry or kind: the pieces that are drawn together."""


def load_models(assignments: Iterable[str], scenario: Scenario, named: Mapping[str, Path] | None = None) -> Models:
    """`assignments` are `NAME=FILE`. They take the place of the files that the scenario has `named`."""
    files = dict(named or {})
    for assignment in assignments:
        name, _, file = assignment.partition("=")
        if not file:
            raise InputError(f"--model takes NAME=FILE, as in robot=rover.glb; not {assignment!r}.")
        files[name] = Path(file).expanduser()
    models = Models({}, {})
    for name, path in files.items():
        check_model(name, path, scenario)
        if name in agent_names(scenario):
            models.agents[name] = _read(path, _AGENT_AXES, as_pieces)
        else:
            models.buildings[name] = _read(path, _BUILDING_AXES, as_glb)
    return models


def find_models(scenario: Scenario, recording: Recording | None) -> tuple[dict[str, Path], dict[str, str]]:
    """The files of the scenario's models and, for each that is not found, a sentence that says so.

    A project may have moved together with its recordings, or a recording may have been sent with its models beside it.
    """
    found = {}
    missing = {}
    for name, file in scenario.models.items():
        candidates = [Path(file)]
        if recording is not None:
            source = ScenarioSource.as_recorded(recording)
            written = json.loads(source.text)["models"][name]
            candidates = [source.path.parent / written, Path(file), recording.path.with_name(Path(file).name)]
        if path := next((each for each in candidates if each.is_file()), None):
            found[name] = path
        else:
            remedy = f"If it has moved, add --model {shlex.quote(f'{name}=FILE')}"
            missing[name] = f"the model of '{name}' is not at {file}, so plain shapes are drawn. {remedy}"
    return found, missing


def _read(path: Path, axes: np.ndarray, pack: Callable[[trimesh.Scene], _Packed]) -> _Packed:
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
