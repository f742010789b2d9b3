"""The `models` section of a scenario: the glTF files that the viewer draws. A run never opens them."""

from pathlib import Path

from hil.core.errors import InputError, SettingError, suggest
from hil.core.scenario import Scenario

WORLD = "world"


def agent_names(scenario: Scenario) -> list[str]:
    """The entries and kinds that can have a model."""
    return [name for entry in scenario.entries if entry.moves for name in (entry.id, entry.kind)]


def check_model(name: str, path: Path, scenario: Scenario) -> None:
    known = dict.fromkeys([WORLD, *(floor.name for floor in scenario.world.floors), *agent_names(scenario)])
    if name not in known:
        raise InputError(f"'{name}' is no floor, and no entry or kind that moves. {suggest(name, known)}")
    if path.suffix.lower() not in (".glb", ".gltf"):
        raise InputError(f"{path} is not a .glb or .gltf file.")


def check_models(scenario: Scenario) -> list[str]:
    """Returns warnings. A missing file is no error, so that a machine that only runs tests can do without it."""
    warnings = []
    for name, file in scenario.models.items():
        try:
            check_model(name, Path(file), scenario)
        except InputError as error:
            raise SettingError(str(error), name) from None
        if not Path(file).is_file():
            warnings.append(f"the model of '{name}' is missing: there is no {file}")
    return warnings
