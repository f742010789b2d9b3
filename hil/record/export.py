"""A recording as a table."""

import csv
import itertools
from typing import Any, TextIO

import numpy as np

from hil.core.messages import HEADING, VELOCITY, Frame, Source
from hil.core.time import to_seconds
from hil.record.reader import Recording


def as_text_cell(text: str) -> str:
    """Keeps a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def write_trajectories(recording: Recording, file: TextIO) -> int:
    """One row per moving agent per step, by time and then by agent. Returns how many there are."""
    scenario, writer, count = recording.scenario, csv.writer(file, lineterminator="\n"), 0
    names = [as_text_cell(name) for name in scenario.names]
    writer.writerow(["t", "agent", "kind", "x", "y", "z", "heading", "speed", "source"])
    steps = (item for item in recording.items("move/") if isinstance(item, Frame) and item.source != Source.MEASURED)
    for stamp_ns, frames in itertools.groupby(steps, key=lambda frame: frame.stamp_ns):
        rows: list[tuple[Any, ...]] = []
        for frame in frames:
            kind, speeds = (
                as_text_cell(scenario.entries[frame.entry].kind),
                np.linalg.norm(frame.motion[:, VELOCITY], axis=1),
            )
            values = (np.column_stack([frame.motion[:, : HEADING + 1], speeds]).round(6) + 0.0).tolist()
            rows += [
                (agent, kind, *row, frame.source.label)
                for agent, row in zip(frame.agents.tolist(), values, strict=True)
            ]
        writer.writerows((to_seconds(stamp_ns), names[row[0]], *row[1:]) for row in sorted(rows))
        count += len(rows)
    return count
