"""A scenario together with what it was written as, so that a recording of it can be taken up with changes."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic_core import to_json

from hil.core.scenario import Scenario
from hil.record.header import Written
from hil.record.reader import Recording
from hil.run.files.document import Document
from hil.run.files.scenario import resolve_scenario
from hil.run.past import Past

Changes = Mapping[str, object] | Iterable[str]
"""Values by their paths, or texts of the form `PATH=VALUE`."""


@dataclass(frozen=True)
class Script:
    scenario: Scenario
    path: Path
    text: str
    """The file's data as JSON, with the assignments made."""
    assignments: tuple[str, ...]
    past: Past | None = None
    """What has happened already, if the run is resumed."""

    @classmethod
    def load(cls, path: str | Path, assignments: Iterable[str] = (), text: str | None = None) -> Self:
        document = Document(path, text, assignments := tuple(assignments))
        return cls(resolve_scenario(document), Path(path), json.dumps(document.data, ensure_ascii=False), assignments)

    @classmethod
    def as_recorded(cls, recording: Recording) -> Self:
        """It reads no other file. The modules that it names become importable, wherever they are most likely to be."""
        written = recording.header.written
        first = recording.path.resolve().parent / written.path
        places = [first, Path.cwd() / first.name, recording.path.resolve().with_name(first.name)]
        path = Path(os.path.normpath(next((place for place in places if place.exists()), first)))
        sys.path[:0] = [folder for place in (path, *places[1:]) if (folder := str(place.parent)) not in sys.path]
        return cls(recording.scenario, path, written.text, written.assignments)

    def changed(self, assignments: Iterable[str]) -> "Script":
        """Resolved anew, and so without devices. The maps and tables that it names must be at hand."""
        script = Script.load(self.path, assignments, self.text)
        return Script(script.scenario, self.path, script.text, self.assignments + script.assignments)

    def written(self, recording: Path) -> Written:
        return Written(path=relative_to(recording, self.path), text=self.text, assignments=self.assignments)


def relative_to(recording: Path, path: Path) -> str:
    """So that a project can be moved, or checked out elsewhere, with its recordings."""
    return os.path.relpath(path.resolve(), recording.resolve().parent)


def as_assignments(changes: Changes) -> list[str]:
    if isinstance(changes, Mapping):
        return [f"{path}={to_json(value).decode()}" for path, value in changes.items()]
    return [changes] if isinstance(changes, str) else list(changes)
