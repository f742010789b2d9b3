"""Makes sense of a table of trajectories: who, when and where. What a file leaves open is asked for, never guessed."""

import re
from pathlib import Path

import numpy as np

from hil.core.arrays import Floats
from hil.core.errors import suggest
from hil.core.settings import FARTHEST
from hil.core.time import LONGEST_SECONDS
from hil.models.playback.table import Table, read_table
from hil.models.playback.trajectories import Trajectories

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_DECORATION = re.compile(r"^'(?=[-=+@])|(?<=\d)\.0+$")  # what `hil export` adds to a name, and numpy to a number
_FASTEST = 15.0  # m/s; a file in which most move faster is unlikely to be in metres
_SAME_PLACE = 0.05  # metres; trackers do repeat a stamp


def read_trajectories(
    path: Path, unit: str | None, frame_rate: float | None, only: tuple[str, ...] | None
) -> Trajectories:
    """The file's first sample is at time 0. A file without a column of agents holds one, whose name is empty."""
    table = read_table(path)
    _refuse_what_is_unsaid(table, unit, frame_rate)
    labels = _labels(table, "agent")
    rows = np.arange(len(labels)) if only is None else _chosen_rows(table, labels, only)
    numbers: dict[str, int] = {}
    people = [numbers.setdefault(labels[row], len(numbers)) for row in rows]
    samples = np.column_stack([people, _times(table, frame_rate)[rows], _places(table, unit)[rows]])
    order = np.lexsort((samples[:, 1], samples[:, 0]))
    samples, rows = samples[order], rows[order]

    steps = np.diff(samples, axis=0)
    strides, same_person = np.linalg.norm(steps[:, 2:], axis=1), steps[:, 0] == 0
    repeated = same_person & (steps[:, 1] < 2e-6)
    if len(clashes := np.flatnonzero(repeated & (strides > _SAME_PLACE))):
        problem = f"line {table.lines[rows[clashes[0]]]} puts the same agent somewhere else at this time"
        raise table.error(rows[clashes[0] + 1], f"{problem}. Tell agents apart in a column named `agent`.")
    moving = same_person & ~repeated & (strides > 0)
    speed = np.median(strides[moving] / steps[moving, 1]) if moving.any() else 0.0
    if speed > _FASTEST and unit is None and "x" not in table.units:
        raise ValueError(
            f"read as metres, {path.name} has people move at {speed:.0f} m/s. Give its `unit`: m, cm or mm."
        )
    return Trajectories.of(tuple(numbers), samples[np.append(True, ~repeated)])


def _refuse_what_is_unsaid(table: Table, unit: str | None, frame_rate: float | None) -> None:
    """Tables of frames come from video trackers, which write centimetres as often as metres."""
    if "t" in table.columns:
        if frame_rate is not None:
            raise ValueError(f"{table.file} has a column of times, so remove `frame_rate`.")
        return
    unsaid = []
    if (frame_rate or _stated_frame_rate(table)) is None:
        unsaid.append("how many frames make a second (give `frame_rate`)")
    if unit is None and "x" not in table.units:
        unsaid.append("whether it is in metres or centimetres (give `unit`: m, cm or mm)")
    if unsaid:
        raise ValueError(f"{table.file} does not say {', nor '.join(unsaid)}.")


def _stated_frame_rate(table: Table) -> float | None:
    stated = re.search(r"frame[ _]?rate\W*?(\d+(?:[.,]\d+)?)", table.preamble, re.IGNORECASE)
    return (float(stated[1].replace(",", ".")) or None) if stated else None


def _labels(table: Table, column: str) -> list[str]:
    if column not in table.columns:
        return [""] * len(table.rows)
    return [_DECORATION.sub("", text) for text in table.texts(column)]


def _chosen_rows(table: Table, labels: list[str], only: tuple[str, ...]) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
    kinds = _labels(table, "kind")
    known = dict.fromkeys(filter(None, [*kinds, *labels]))
    for word in only:
        if word not in known:
            raise ValueError(
                f"`only` names '{word}', which is no agent or kind in {table.file}. {suggest(word, known)}"
            )
    return np.flatnonzero(np.isin(labels, only) | np.isin(kinds, only))


def _times(table: Table, frame_rate: float | None) -> Floats:
    if "t" in table.columns:
        ticks, seconds = table.numbers("t"), _scale(table, "t", _SECONDS, table.units.get("t", "s"))
    else:
        ticks, seconds = table.numbers("frame"), 1 / (frame_rate or _stated_frame_rate(table) or np.nan)
        if len(broken := np.flatnonzero(ticks != np.floor(ticks))):
            raise table.error(broken[0], f"the frame {ticks[broken[0]]:g} is not a whole number.")
    times: Floats = (ticks - ticks.min()) * seconds
    if not times.max() <= LONGEST_SECONDS:
        problem = f"this is over {LONGEST_SECONDS:,.0f} s after the first sample"
        raise table.error(int(ticks.argmax()), f"{problem}. If times are not seconds, title their column `t (ms)`.")
    return times


def _places(table: Table, unit: str | None) -> Floats:
    """Trackers put the height of a head or a camera in z. Only in hil's own export is it known to be the floor's."""
    places = np.zeros((len(table.rows), 3))
    for axis, column in enumerate("xyz" if {"z", "kind", "source"} <= table.columns.keys() else "xy"):
        stated = unit or table.units.get(column) or table.units.get("x", "m")
        places[:, axis] = table.numbers(column) * _scale(table, column, _METRES, stated)
    if len(far := np.flatnonzero((np.abs(places) > FARTHEST).any(axis=1))):
        raise table.error(far[0], f"this position is over {FARTHEST:,.0f} m from the origin.")
    return places


def _scale(table: Table, column: str, scales: dict[str, float], unit: str) -> float:
    if unit not in scales:
        raise ValueError(f"{table.file} gives {column} in '{unit}', which is not a known unit. {suggest(unit, scales)}")
    return scales[unit]
