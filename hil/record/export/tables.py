"""A recording as tables."""

import csv
import dataclasses
import io
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np

from hil.core.messages import HEADING, VELOCITY, Frame, Source
from hil.core.time import to_ns, to_seconds
from hil.record.events import Event
from hil.record.reader import Recording, by_stamp
from hil.wire.topics import MOVE


def as_text_cell(text: str) -> str:
    """Keeps a spreadsheet from running a name as a formula."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # csv would not quote a lone CR, which ends the row.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_trajectories(recording: Recording, file: BinaryIO, measured: bool = False) -> int:
    """One row per moving agent per step, by time and then by agent. Returns how many there are.

    With `measured`, a device has a row for each pose that it reported, in place of its mind's estimates.
    """
    columns = ["t", "agent", "kind", "x", "y", "z", "heading", "speed", "source", "age"]
    return _write_table(file, columns, _rows(recording, measured))


def write_events(recording: Recording, file: BinaryIO) -> int:
    rows = (
        [as_text_cell(cell) if isinstance(cell, str) else cell for cell in vars(event).values()]
        for event in recording.events()
    )
    return _write_table(file, [field.name for field in dataclasses.fields(Event)], rows)


def _rows(recording: Recording, measured: bool) -> Iterator[tuple[Any, ...]]:
    scenario = recording.scenario
    names = [as_text_cell(name) for name in scenario.names]
    left_out = (Source.EXTRAPOLATED, Source.STALE) if measured else (Source.MEASURED,)
    items = recording.items(MOVE, start_ns=to_ns(recording.start))
    for stamp_ns, frames in by_stamp(item for item in items if isinstance(item, Frame) and item.source not in left_out):
        t = repr(to_seconds(stamp_ns))
        rows = {}
        for frame in frames:
            kind = as_text_cell(scenario.entries[frame.entry].kind)
            source = frame.source.label
            age = 0.0 if frame.source == Source.MEASURED else to_seconds(frame.age_ns)
            speeds = np.linalg.norm(frame.motion[:, VELOCITY], axis=1)
            values = (np.column_stack([frame.motion[:, : HEADING + 1], speeds]).round(6) + 0.0).tolist()
            for agent, numbers in zip(frame.agents.tolist(), values, strict=True):
                rows[agent] = (t, names[agent], kind, *numbers, source, age)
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
