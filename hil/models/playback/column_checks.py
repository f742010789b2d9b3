"""Refuses a table whose values do not fit the meaning that its columns were given."""

import re

import numpy as np

from hil.core.arrays import Floats
from hil.core.wording import listed
from hil.models.playback.options import ReadOptions
from hil.models.playback.samples import Samples
from hil.models.playback.table import Table

_NAMES_A_BODY = re.compile(r"(tag|object|body|subject|marker|user|device|robot|label|ped)[\W_]*(id|name|no|nr)?", re.I)
_NOTABLE_ZIGZAG = 0.05  # metres
_IMPOSSIBLE_ZIGZAG = 1.0  # metres, for samples that are less than a second apart
_MUCH_LESS = 0.3  # A value below this share of another counts as much less.
_HEIGHT_CHANGE = 0.5  # metres by which a walker's height may change
_QUATERNION_TOLERANCE = 0.05  # by which the length of a unit quaternion may differ from 1
_HEIGHTS = (-0.5, 3.0)  # metres above the floor between which a tracked point lies
_COLUMNS_REMEDY = "Say what its columns are, as in `columns: {frame: 1, agent: 2, x: 3, y: 4}`."


def check_assumed_format(table: Table) -> None:
    """Check the format that was guessed from the number of columns of a table with no header."""
    if table.format == "TUM":
        lengths = np.linalg.norm([table.numbers_or_nan(index) for index in range(4, 8)], axis=0)
        rows = np.flatnonzero(np.abs(lengths - 1) > _QUATERNION_TOLERANCE)
        if len(rows):
            raise _not_the_format(table, rows[0], "its last four values are no unit quaternion")
    if table.format == "Jülich text":
        ids = table.numbers_or_nan(0)
        frames = table.numbers_or_nan(1)
        rows = np.flatnonzero((ids % 1 > 0) | (frames % 1 > 0))
        if len(rows):
            raise _not_the_format(table, rows[0], "its first two values are not whole numbers")
        positions = np.column_stack([table.numbers_or_nan(2), table.numbers_or_nan(3)])
        as_assumed = _mean_distance(ids, frames, positions)
        exchanged = _mean_distance(frames, ids, positions)
        if exchanged < _MUCH_LESS * as_assumed:
            raise _not_the_format(table, 0, "the paths are smoother with the frame first and the id second")


def check_agents(table: Table, samples: Samples, options: ReadOptions) -> None:
    """Refuse an ignored column that tells several people apart, and a column of agents that only numbers the rows."""
    if "agent" in options.columns or table.is_an_export:
        return
    if "agent" in table.columns and not samples.has_next.any() and len(np.unique(samples.times)) > 2:
        title = table.title(table.columns["agent"])
        raise ValueError(f"{table.file} has another agent in every row of '{title}'. {agents_remedy(table)}")
    zigzag = _zigzag(samples)
    for index in table.ignored():
        is_a_name = "agent" not in table.columns and _NAMES_A_BODY.fullmatch(table.title(index))
        if not is_a_name and zigzag < _NOTABLE_ZIGZAG:
            continue
        labels, numbers = np.unique(np.array(table.cells(index))[samples.rows], return_inverse=True)
        regrouped = samples.grouped_by(samples.people * len(labels) + numbers)
        more_people = len(regrouped.firsts) - len(samples.firsts)
        alternates = np.count_nonzero(np.diff(numbers)[samples.has_next]) > more_people
        has_paths = 2 * len(regrouped.firsts) <= len(samples.rows)
        is_smoother = alternates and has_paths and _zigzag(regrouped) < _MUCH_LESS * zigzag
        if more_people and (is_a_name or is_smoother):
            problem = f"the column '{table.title(index)}' of {table.file} seems to tell several agents apart"
            raise ValueError(f"{problem}. {agents_remedy(table)}")
    if "agent" not in table.columns and zigzag > _IMPOSSIBLE_ZIGZAG and samples.usual_interval < 1:
        problem = f"the path in {table.file} zigzags by {zigzag:.1f} m, as if it were several people's"
        raise ValueError(f"{problem}. {agents_remedy(table)}")


def agents_remedy(table: Table) -> str:
    ignored = listed((f"'{table.title(index)}'" for index in table.ignored()), like="agent id")
    remedy = "Name the agents' column with `columns: {agent: TITLE}`, or give `columns: {agent: null}` for one agent."
    return f"{remedy} The ignored columns are {ignored}." if ignored else remedy


def check_up_axis(table: Table, samples: Samples, up: str) -> None:
    heights = samples.positions[:, 2]
    if np.isnan(heights).all():
        return
    if table.format == "Jülich text":
        height = np.nanmedian(heights)
        if np.nanmedian(samples.spreads()[:, 2]) > 2 * _HEIGHT_CHANGE or not _HEIGHTS[0] <= height <= _HEIGHTS[1]:
            raise _not_the_format(table, 0, f"its last column, about {height:.3g} m, is no person's height")
    check_heights(table.file, samples, up)


def check_heights(file: str, samples: Samples, up: str) -> None:
    """Refuse an up axis along which people's height changes much, or is not a height in a room."""
    _, sideways, heights = samples.positions.T
    _, across, vertical = np.nanmedian(samples.spreads(), axis=0)
    height = np.nanmedian(heights)
    is_in_a_room = _HEIGHTS[0] <= height <= _HEIGHTS[1]
    other = "y" if up == "z" else "z"
    other_heights = sideways if up == "z" else -sideways
    other_is_a_height = other_heights.min() > 0 and other_heights.max() < _HEIGHTS[1] and across < _HEIGHT_CHANGE
    if vertical > max(_HEIGHT_CHANGE, 2 * across) or (other_is_a_height and not is_in_a_room):
        raise ValueError(
            f"with {up} up, {file} has people at a height of {height:.2f} m that changes by {vertical:.2f} m, "
            f"while {other} changes by {across:.2f} m. Say which axis points up: `up: {other}` or `up: {up}`."
        )


def _not_the_format(table: Table, row: int, reason: str) -> ValueError:
    problem = f"this table has no header, and as many columns as {table.format}, but {reason}"
    return table.error(row, f"{problem}. {_COLUMNS_REMEDY}")


def _mean_distance(people: Floats, frames: Floats, positions: Floats) -> float:
    """The mean distance between a person's successive samples. It is infinite if nobody has two samples."""
    order = np.lexsort((frames, people))
    distances = np.hypot(*np.diff(positions[order], axis=0).T)[np.diff(people[order]) == 0]
    return float(distances.mean()) if len(distances) else np.inf


def _zigzag(samples: Samples) -> float:
    """The mean distance of a sample from the position that is interpolated between the samples before and after it."""
    middles = np.flatnonzero(samples.has_next[:-1] & samples.has_next[1:]) + 1
    if not len(middles):
        return 0.0
    before = samples.intervals[middles - 1]
    shares = before / np.maximum(before + samples.intervals[middles], 1e-9)
    positions = samples.positions[:, :2]
    expected = positions[middles - 1] + shares[:, None] * (positions[middles + 1] - positions[middles - 1])
    return float(np.hypot(*(positions[middles] - expected).T).mean())
