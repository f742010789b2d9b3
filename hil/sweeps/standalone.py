"""Writes the data of a scenario as a file that runs in another folder than the one that it came from."""

import os
from pathlib import Path
from typing import Any

from hil.config.document import to_yaml
from hil.core.errors import InputError
from hil.core.user_code.modules import Modules

HEADING = "# Found by hil search."


def links_for(modules: Modules, folder: Path, output: Path) -> dict[Path, Path]:
    """The links that are missing beside `output`, each with its target among the user's modules in `folder`.

    A copy would go on failing after the user has mended the code.
    """
    links = {}
    for name in sorted({Path(file).parts[0] for file in modules}):
        link = output.resolve().parent / name
        if not os.path.lexists(link):
            links[link] = folder / name
        elif link.resolve() != (folder / name).resolve():
            problem = f"{output} would use {link}, which is not the scenario's own {name}."
            raise InputError(f"{problem} Choose an --output in another folder.")
    return links


def create_links(links: dict[Path, Path]) -> None:
    for link, target in links.items():
        link.symlink_to(os.path.relpath(target, link.parent))


def as_text(data: dict[str, Any], folder: Path, output: Path, comments: list[str]) -> str:
    """`folder` is the one from which the data's relative paths start."""

    def moved(keys: dict[str, Any], key: str) -> dict[str, Any]:
        file = keys.get(key)
        if not isinstance(file, str) or Path(file).is_absolute() or not (folder / file).exists():
            return keys
        return keys | {key: os.path.relpath(folder / file, output.resolve().parent)}

    data = data | {"world": moved(data["world"], "map"), "agents": [moved(each, "file") for each in data["agents"]]}
    if "models" in data:
        data["models"] = {name: moved(data["models"], name)[name] for name in data["models"]}
    data["checks"] = [
        {"matches": moved(check["matches"], "recording")} if "matches" in check else check
        for check in data.get("checks") or []
    ]
    data = {"seed": data["seed"]} | {key: value for key, value in data.items() if value != []}
    lines = [HEADING, *(f"# {' '.join(comment.split())}" for comment in comments)]
    return "\n".join([*lines, to_yaml(data)])
