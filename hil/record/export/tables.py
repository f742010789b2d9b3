"""A recording as tables."""

import csv
import dataclasses
import io
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np

from hil.core.messages import HEADING, VELOCITY, Frame, Source
from hil.core.time import to_seconds
from hil.record.events import Event
from hil.record.reader import Recording
from hil.wire.topics import MOVE


def as_text_cell(text: str) -> str:
    """Keeps a spreadsheet from running a name as a formula."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # csv would not quote a lone CR, which ends the row.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_trajectories(recording: Recording, file: BinaryIO) -> int:
    """One row per moving agent per step, by time and then by agent. Returns how many there are."""
    return _write_table(file, ["t", "agent", "kind", "x", "y", "z", "heading", "speed", "source"], _steps(recording))


def write_events(recording: Recording, file: BinaryIO) -> int:
    rows = (
        [as_text_cell(cell) if isinstance(cell, str) else cell for cell in vars(event).values()]
        for event in recording.events()
    )
    return _write_table(file, [field.name for field in dataclasses.fields(Event)], rows)


def _steps(recording: Recording) -> Iterator[tuple[Any, ...]]:
    scenario = recording.scenario
    names = [as_text_cell(name) for name in scenario.names]
    steps = (item for item in recording.items(MOVE) if isinstance(item, Frame) and item.source != Source.MEASURED)
    for stamp_ns, frames in itertools.groupby(steps, key=lambda frame: frame.stamp_ns):
        t = repr(to_seconds(stamp_ns))
        rows = {}
        for frame in frames:
            kind = as_text_cell(scenario.entries[frame.entry].kind)
            source = frame.source.label
            speeds = np.linalg.norm(frame.motion[:, VELOCITY], axis=1)
            values = (np.column_stack([frame.motion[:, : HEADING + 1], speeds]).round(6) + 0.0).tolist()
            for agent, numbers in zip(frame.agents.tolist(), values, strict=True):
                rows[agent] = (t, names[agent], kind, *numbers, source)
        yield from (rows[agent] for agent in sorted(rows))


def _write_table(file: BinaryIO, columns: list[str], rows: Iterable[Iterable[Any]]) -> int:
    with io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        count = 0
        writer.writerow(columns)
        for row in rows:
            writer.writerow(row)
            count += 1
    return count
