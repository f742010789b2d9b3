"""Refuses samples that no person could have given, which is how a wrong unit or a lost marker shows."""

import numpy as np

from hil.core.arrays import Flags, Floats
from hil.models.playback.column_checks import agents_remedy
from hil.models.playback.options import ReadOptions
from hil.models.playback.samples import Samples
from hil.models.playback.table import Table
from hil.models.playback.titles import SECONDS

REPEATED = 2e-6  # seconds within which two samples have one time

_UNIX_SECONDS = (1e9, 4e9)  # from 2001 to 2096
_SHORTEST_INTERVAL = 2e-4  # seconds; motion capture samples at up to 2 kHz
_SAME_PLACE = 0.05  # metres; trackers do repeat a stamp
_NOISE = 0.5  # metres by which a tracker may misplace a sample
_WINDOW = 0.5  # seconds over which a speed is measured, so that noise does not count as speed
_CRAWL = 0.03  # m/s; a walk that is read a hundred times too slow is below this
_SHUFFLE = 0.1  # m/s; a walk whose frame numbers are read as seconds is below this
_BRISK = 2.0  # m/s
_ASIDE = 0.2  # metres from zero, within which a position or a height may well become zero
_IF_TRUE = "If that speed is true, raise `max_speed`."


def check_clock(table: Table, samples: Samples, first_tick: float, unit: str) -> None:
    """For a column of times whose unit the scenario does not give. `first_tick` is the least of its values."""
    for other, seconds in SECONDS.items():
        # In a finer unit than `other`, the value could also be the time since a computer started.
        if seconds < SECONDS[unit] and _UNIX_SECONDS[0] <= first_tick * seconds <= _UNIX_SECONDS[1]:
            problem = f"the times of {table.file} look like Unix time in {other}, but would be read in {unit}"
            raise ValueError(f"{problem}. Give their `time_unit`: s, ms, us or ns.")
    if samples.usual_interval < _SHORTEST_INTERVAL:
        problem = f"with times in {unit}, {table.file} has {1 / samples.usual_interval:,.0f} samples a second"
        raise ValueError(f"{problem}. Give their `time_unit`: s, ms, us or ns.")


def check_one_place_at_a_time(table: Table, samples: Samples) -> None:
    clashes = np.flatnonzero(samples.is_step & (samples.intervals < REPEATED) & (samples.strides > _SAME_PLACE))
    if len(clashes):
        problem = f"line {table.lines[samples.rows[clashes[0]]]} puts the same agent somewhere else at this time"
        raise table.error(samples.rows[clashes[0] + 1], f"{problem}. {agents_remedy(table)}")


def at_the_origin(samples: Samples) -> Flags:
    flags: Flags = (samples.places[:, :2] == 0).all(axis=1)
    return flags


def check_zeros(table: Table, samples: Samples) -> None:
    """Trackers write zeros for a marker that they have lost. A walk through the origin is like its other steps."""
    is_zero = at_the_origin(samples)
    if is_zero.all() or not is_zero.any():
        return
    speeds = samples.strides / np.maximum(samples.intervals, REPEATED)
    others = speeds[samples.is_step & ~is_zero[:-1] & ~is_zero[1:]]
    usual = np.quantile(others, 0.9) if len(others) else np.inf
    speeds[~samples.is_step | (samples.strides < _ASIDE)] = 0
    arriving = np.append(0, speeds)
    leaving = np.append(speeds, 0)
    is_lost = np.maximum(arriving, leaving) > max(_BRISK, 2 * usual)
    is_lost |= np.minimum(arriving, leaving) > 1.5 * usual
    heights = samples.places[:, 2]
    if (np.abs(heights[~is_zero]) > _ASIDE).all():
        is_lost |= heights == 0
    is_lost &= is_zero
    if is_lost.any():
        problem = "this position is all zeros, as trackers write for a lost marker, and does not fit the others"
        remedy = "`skip_zeros: true` leaves out such rows, and `skip_zeros: false` plays them."
        raise table.error(samples.rows[is_lost].min(), f"{problem}. {remedy}")


def check_usual_speed(table: Table, samples: Samples, options: ReadOptions, unit: str) -> None:
    """`unit` is that of the lengths. Someone who stands is slow too, so slowness alone is no reason to refuse."""
    if not len(speeds := _moving_speeds(samples)):
        return
    clock = "`time_unit`" if "t" in table.columns else "`frame_rate`"
    if (speed := np.median(speeds)) > options.max_speed:
        problem = f"with lengths in {unit}, {table.file} has people move at {speed:.0f} m/s"
        raise ValueError(f"{problem}. Give its `unit` (m, cm or mm) or its {clock}. {_IF_TRUE}")
    reach = np.abs(samples.places[:, :2]).max()
    may_be_metres = options.unit is None and unit != "m"
    if may_be_metres and reach < _SAME_PLACE:
        problem = f"with lengths in {unit}, all of {table.file} lies within {reach:.2g} m of the origin"
        raise ValueError(f"{problem}. Give its `unit`, and write numbers with no thousands separator.")
    if (speed := np.quantile(speeds, 0.9)) > (_SHUFFLE if samples.usual_interval >= 1 else _CRAWL):
        return
    problem = f"{table.file} has people move at only {speed:.2g} m/s"
    if may_be_metres and reach < 1:
        raise ValueError(f"with lengths in {unit}, {problem}, all within 1 m of the origin. Give its `unit`.")
    is_drawn_out = samples.usual_interval > 2 or samples.spreads()[:, :2].max() > _NOISE
    if "t" in table.columns and options.time_unit is None and is_drawn_out:
        problem += f", with a sample every {samples.usual_interval:g} s"
        raise ValueError(f"{problem}. Give its `time_unit`: s, ms, us or ns.")


def check_jumps(table: Table, samples: Samples, max_speed: float) -> None:
    jumps = np.flatnonzero(samples.is_step & (samples.strides > max_speed * samples.intervals + _NOISE))
    if len(jumps):
        step = jumps[0]
        problem = (
            f"this is {samples.strides[step]:.3g} m from line {table.lines[samples.rows[step]]}, which takes "
            f"{samples.strides[step] / samples.intervals[step]:.0f} m/s. Remove the wrong row. {_IF_TRUE}"
        )
        if "agent" not in table.columns and table.ignored():
            problem += f" {agents_remedy(table)}"
        raise table.error(samples.rows[step + 1], problem)


def _moving_speeds(samples: Samples) -> Floats:
    """From each sample to the first that is a window later, or to the person's last. Standing still is left out."""
    # Complex numbers sort by their real part first, so one search finds both the person and the time.
    keys = samples.people + 1j * samples.times
    lasts = np.searchsorted(samples.people, samples.people, side="right") - 1
    later = np.minimum(np.searchsorted(keys, keys + 1j * _WINDOW), lasts)
    distances = np.hypot(*(samples.places[later, :2] - samples.places[:, :2]).T)
    speeds: Floats = distances[distances > 0] / (samples.times[later] - samples.times)[distances > 0]
    return speeds
