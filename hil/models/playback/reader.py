"""Interprets a table of trajectories: who is where at which time.

The scenario's keys have priority over what the file states. Anything that neither gives is assumed, with a note. In
every case, the result is refused if no person could have moved in that way.
"""

import dataclasses
import re
from pathlib import Path

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import suggest
from hil.core.settings import FARTHEST
from hil.core.time import LONGEST_SECONDS
from hil.models.playback import column_checks, motion_checks
from hil.models.playback.layout import read_table
from hil.models.playback.options import ReadOptions
from hil.models.playback.played_agents import PlayedAgents
from hil.models.playback.samples import Samples, with_z_up
from hil.models.playback.table import Table
from hil.models.playback.titles import METRES, SECONDS
from hil.models.playback.trajectories import Trajectories

_DECORATION = re.compile(r"^'(?=[-=+@])|(?<=\d)\.0+$")  # the ' that `hil export` adds to a name, or numpy's .0


def read_trajectories(path: Path, options: ReadOptions) -> Trajectories:
    """The earliest row is at time 0. A file without a column of agents holds one agent, whose name is empty."""
    table = read_table(path, options)
    column_checks.check_assumed_format(table)
    _check_options(table, options)
    samples, names = _samples(table, options)
    if options.skip_zeros:
        samples = samples.select(~motion_checks.at_the_origin(samples))
    if not len(samples.rows):
        raise ValueError(f"{table.file} has no position to play: every one is empty or left out.")
    if options.skip_zeros is None and not table.is_an_export:
        motion_checks.check_zeros(table, samples)
    motion_checks.check_one_position_at_a_time(table, samples)
    column_checks.check_agents(table, samples, options)
    agents = PlayedAgents.of(samples, names, options.max_gap)
    if not table.is_an_export:  # An export's units and axes are known, and its agents may be vehicles.
        _check_motion(table, agents.samples, options)
    return agents.trajectories(table.file, _assumptions(table, options), has_heights=table.is_an_export)


def _check_motion(table: Table, samples: Samples, options: ReadOptions) -> None:
    motion_checks.check_usual_speed(table, samples, options, _length_unit(table, options, "x"))
    motion_checks.check_jumps(table, samples, options.max_speed)
    if options.up is None:
        column_checks.check_up_axis(table, samples, _up_axis(table, options))


def _check_options(table: Table, options: ReadOptions) -> None:
    """No unit is assumed for a table of video frames, as video trackers write centimetres as often as metres."""
    if options.fixed_frame is not None:
        raise ValueError(f"`fixed_frame` is for ROS bags, and {table.file} is a table. Remove it.")
    if _up_axis(table, options) != "z" and "z" not in table.columns:
        raise ValueError(f"with y up, {table.file} needs a column z. If x and y lie on the floor, give `up: z`.")
    if "t" in table.columns:
        if options.frame_rate is not None:
            raise ValueError(f"{table.file} has a column of times, so remove `frame_rate`.")
        return
    if options.time_unit is not None:
        raise ValueError(f"{table.file} has frames and no column of times, so remove `time_unit`.")
    missing = []
    if (options.frame_rate or table.frame_rate) is None:
        missing.append("how many frames make a second (give `frame_rate`)")
    if options.unit is None and "x" not in table.units:
        missing.append("whether it is in metres or centimetres (give `unit`: m, cm or mm)")
    if missing:
        raise ValueError(f"{table.file} does not say {', nor '.join(missing)}.")


def _assumptions(table: Table, options: ReadOptions) -> list[str]:
    assumed = []
    if table.format in ("Jülich text", "TUM"):
        assumed.append(f"the columns are those of {table.format} (`columns`)")
    if "t" in table.columns and options.time_unit is None and "t" not in table.units:
        assumed.append("times are in seconds (`time_unit`)")
    if options.unit is None and "x" not in table.units:
        assumed.append("lengths are in metres (`unit`)")
    if options.up is None and table.format == "Motive":
        assumed.append("y is up, so that the world's y is the file's −z (`up`)")
    return [f"it is assumed that {', and that '.join(assumed)}"] if assumed and not table.is_an_export else []


def _samples(table: Table, options: ReadOptions) -> tuple[Samples, list[str]]:
    """Returns the samples, and the names that `Samples.people` indexes."""
    labels = _labels(table, "agent")
    is_chosen = np.True_ if options.only is None else _is_chosen(table, labels, options.only)
    rows = np.flatnonzero(is_chosen & _has_a_position(table))
    numbers: dict[str, int] = {}
    people = np.array([numbers.setdefault(labels[row], len(numbers)) for row in rows], np.int64)
    ticks, seconds = _clock(table, options)
    with np.errstate(invalid="ignore"):
        times = (ticks - ticks.min()) * seconds
    samples = Samples(rows, people, times[rows], _positions(table, rows, options)).grouped_by(people)
    if "t" in table.columns and options.time_unit is None:
        motion_checks.check_clock(table, samples, ticks.min(), table.units.get("t", "s"))
    if not times.max() <= LONGEST_SECONDS:
        problem = f"this is over {LONGEST_SECONDS:,.0f} s after line {table.lines[ticks.argmin()]}"
        raise table.error(int(ticks.argmax()), f"{problem}. If times are not seconds, give their `time_unit`.")
    return samples, list(numbers)


def _labels(table: Table, column: str) -> list[str]:
    if column not in table.columns:
        return [""] * len(table.rows)
    return [_DECORATION.sub("", text) for text in table.texts(column)]


def _is_chosen(table: Table, labels: list[str], only: tuple[str, ...]) -> Flags:
    kinds = _labels(table, "kind")
    known = dict.fromkeys(filter(None, [*kinds, *labels]))
    for word in only:
        if word not in known:
            raise ValueError(
                f"`only` names '{word}', which is no agent or kind in {table.file}. {suggest(word, known)}"
            )
    return np.isin(labels, only) | np.isin(kinds, only)


def _has_a_position(table: Table) -> Flags:
    """Trackers leave the cells of a hidden marker empty, or write NaN."""
    xs = table.cells(table.columns["x"])
    ys = table.cells(table.columns["y"])
    return np.array([x.lower() not in ("", "nan") or y.lower() not in ("", "nan") for x, y in zip(xs, ys, strict=True)])


def _clock(table: Table, options: ReadOptions) -> tuple[Floats, float]:
    """The column of times or frames, and the seconds that each of its units lasts."""
    if "t" in table.columns:
        return table.numbers("t"), _scale(table, "t", SECONDS, options.time_unit or table.units.get("t", "s"))
    frames = table.numbers("frame")
    broken = np.flatnonzero(frames != np.floor(frames))
    if len(broken):
        raise table.error(broken[0], f"the frame {frames[broken[0]]:g} is not a whole number.")
    frame_rate = options.frame_rate or table.frame_rate
    assert frame_rate is not None
    return frames, 1 / frame_rate


def _positions(table: Table, rows: Ints, options: ReadOptions) -> Floats:
    """[rows, 3] in metres, with z up."""
    table = dataclasses.replace(table, rows=[table.rows[row] for row in rows], lines=[table.lines[row] for row in rows])
    up = _up_axis(table, options)
    floor_axes = "xy" if up == "z" else "xz"
    played = "xyz" if table.is_an_export else floor_axes

    def metres(column: str) -> Floats:
        unit = _length_unit(table, options, column)
        if column in played:
            return table.numbers(column) * _scale(table, column, METRES, unit)
        if column in table.columns and unit in METRES:
            return table.numbers_or_nan(table.columns[column]) * METRES[unit]
        return np.full(len(rows), np.nan)

    x, y, z = map(metres, "xyz")
    positions = with_z_up(x, y, z, up)
    far = np.flatnonzero((np.abs(positions) > FARTHEST).any(axis=1))
    if len(far):
        raise table.error(far[0], f"this position is over {FARTHEST:,.0f} m from the origin.")
    return positions


def _up_axis(table: Table, options: ReadOptions) -> str:
    return options.up or ("y" if table.format == "Motive" else "z")


def _length_unit(table: Table, options: ReadOptions, column: str) -> str:
    return options.unit or table.units.get(column) or table.units.get("x", "m")


def _scale(table: Table, column: str, scales: dict[str, float], unit: str) -> float:
    if unit not in scales:
        key = "time_unit" if column == "t" else "unit"
        problem = f"{table.file} gives {column} in '{unit}', which is not a known unit"
        raise ValueError(f"{problem}. `{key}` can be one of {', '.join(scales)}.")
    return scales[unit]
