"""A scenario together with its file's data, so that a rerun, a resume or a sweep can load it again with changes."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic_core import to_json

from hil.config.document import Document
from hil.config.scenario import resolve_scenario
from hil.core.errors import InputError
from hil.core.scenario import Scenario
from hil.core.user_code.project import Project, is_in_current_project
from hil.record.header import Written
from hil.record.reader import Recording

Changes = Mapping[str, object] | Iterable[str]
"""Values by their paths, or texts of the form `PATH=VALUE`."""


@dataclass(frozen=True)
class ScenarioSource:
    scenario: Scenario
    path: Path
    text: str
    """The file's data as JSON, with the assignments made."""
    assignments: tuple[str, ...]
    project: Project
    """Where its minds, models and checks come from."""

    @classmethod
    def load(
        cls, path: str | Path, assignments: Iterable[str] = (), text: str | None = None, project: Project | None = None
    ) -> Self:
        assignments = tuple(assignments)
        document = Document(path, text, assignments)
        project = project or Project(document.folder)
        with project.running():
            scenario = resolve_scenario(document)
        return cls(scenario, Path(path), json.dumps(document.data, ensure_ascii=False), assignments, project)

    @classmethod
    def as_recorded(cls, recording: Recording, code: Sequence[Path] = ()) -> Self:
        """Its modules come from the folders in `code`, or from the current project. A recording names no others."""
        written = recording.header.written
        first = Path(os.path.normpath(recording.path.resolve().parent / written.path))
        places = [first, Path.cwd() / first.name, recording.path.resolve().with_name(first.name)]
        found = [place for place in places if place.exists()]
        ours = [place for place in found if is_in_current_project(place.parent)]
        project = Project(*code, *(place.parent for place in ours[:1]), Path.cwd())
        return cls(recording.scenario, [*ours, *found, first][0], written.text, written.assignments, project)

    def changed(self, assignments: Iterable[str]) -> "ScenarioSource":
        """The scenario is resolved again, and so has no devices. The maps and tables that it names must exist."""
        source = ScenarioSource.load(self.path, assignments, self.text, self.project)
        return dataclasses.replace(source, assignments=self.assignments + source.assignments)

    def written(self, recording: Path) -> Written:
        return Written(path=relative_to(recording, self.path), text=self.text, assignments=self.assignments)


@contextlib.contextmanager
def explaining_missing_code() -> Iterator[None]:
    """Around whatever imports the modules that a recording names."""
    try:
        yield
    except InputError as error:
        if not isinstance(error.__cause__, ModuleNotFoundError):
            raise
        remedy = "Code is taken only from the current project, and from a folder that you name with --code."
        raise InputError(f"{error}. {remedy}") from None


def as_folders(code: str | Path | Iterable[str | Path]) -> list[Path]:
    folders = [Path(code)] if isinstance(code, str | Path) else list(map(Path, code))
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"--code: {folder} is not a folder.")
    return folders


def relative_to(recording: Path, path: Path) -> str:
    """So that a project can be moved, or checked out elsewhere, with its recordings."""
    return os.path.relpath(path.resolve(), recording.resolve().parent)


def as_assignments(changes: Changes) -> list[str]:
    if isinstance(changes, Mapping):
        return [f"{path}={to_json(value).decode()}" for path, value in changes.items()]
    return [changes] if isinstance(changes, str) else list(changes)
