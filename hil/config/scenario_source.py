"""A scenario together with its file's data, so that a rerun, a resume or a sweep can load it again with changes."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic_core import to_json

from hil.config.document import Document
from hil.config.scenario import resolve_scenario
from hil.core.errors import InputError
from hil.core.scenario import Scenario
from hil.core.user_code.project import Project, is_in_current_project
from hil.record.header import RecordedSource
from hil.record.reader import Recording

Changes = Mapping[str, object] | Iterable[str]
"""Values by their paths, or texts of the form `PATH=VALUE`."""


@dataclass(frozen=True)
class ScenarioSource:
    scenario: Scenario
    path: Path
    text: str
    """The file's data as JSON, with the assignments applied."""
    assignments: tuple[str, ...]
    project: Project
    """The project from which the scenario's minds, models and checks are imported."""
    separate: frozenset[str] = frozenset()
    """The ids of the entries that must not be merged with others."""

    @classmethod
    def load(
        cls,
        path: str | Path,
        assignments: Iterable[str] = (),
        text: str | None = None,
        project: Project | None = None,
        separate: frozenset[str] = frozenset(),
    ) -> Self:
        assignments = tuple(assignments)
        source = cls.of(Document(path, text, assignments), project, separate)
        return dataclasses.replace(source, assignments=assignments)

    @classmethod
    def of(cls, document: Document, project: Project | None = None, separate: frozenset[str] = frozenset()) -> Self:
        project = project or Project(document.folder)
        with project.running():
            scenario = resolve_scenario(document, separate)
        return cls(scenario, document.path, json.dumps(document.data, ensure_ascii=False), (), project, separate)

    @classmethod
    def as_recorded(cls, recording: Recording, code: Sequence[Path] = ()) -> Self:
        """Modules come only from the folders in `code` and the current project. A recording cannot add a folder."""
        written = recording.header.written
        recorded = Path(os.path.normpath(recording.path.resolve().parent / written.path))
        candidates = [recorded, Path.cwd() / recorded.name, recording.path.resolve().with_name(recorded.name)]
        existing = [path for path in candidates if path.exists()]
        in_project = [path for path in existing if is_in_current_project(path.parent)]
        project = Project(*code, *(path.parent for path in in_project[:1]), Path.cwd())
        best = [*in_project, *existing, recorded][0]
        return cls(
            recording.scenario,
            best,
            written.text,
            written.assignments,
            project,
            frozenset(recording.scenario.entries_by_id),
        )

    def changed(self, assignments: Iterable[str]) -> "ScenarioSource":
        """The scenario is resolved again, and so has no devices. The maps and tables that it names must exist."""
        source = ScenarioSource.load(self.path, assignments, self.text, self.project, self.separate)
        return dataclasses.replace(source, assignments=self.assignments + source.assignments)

    def with_entries_for(self, names: Collection[str]) -> "ScenarioSource":
        """The source in which none of these agents is merged with others."""
        if not any(name in names for entry in self.scenario.entries if entry.is_merged for name in entry.names):
            return self
        return dataclasses.replace(self, separate=self.separate.union(names)).changed(())

    def unmerged_scenario(self) -> Scenario:
        """The scenario with one entry for each that the file has."""
        return self.with_entries_for(self.scenario.numbers.keys()).scenario

    def written(self, recording: Path) -> RecordedSource:
        return RecordedSource(path=relative_to(recording, self.path), text=self.text, assignments=self.assignments)


@contextlib.contextmanager
def explaining_missing_code() -> Iterator[None]:
    """Wrap this around the import of a recording's modules. It adds the remedy to the error for a missing module."""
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
    """The path relative to the recording's folder, so that a project can be moved together with its recordings."""
    return os.path.relpath(path.resolve(), recording.resolve().parent)


def as_assignments(changes: Changes) -> list[str]:
    if isinstance(changes, Mapping):
        return [f"{path}={to_json(value).decode()}" for path, value in changes.items()]
    return [changes] if isinstance(changes, str) else list(changes)
