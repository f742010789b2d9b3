"""Refuses samples of a motion that no person could make. A wrong unit or a lost marker shows in this way."""

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.models.playback.column_checks import agents_remedy
from hil.models.playback.options import ReadOptions
from hil.models.playback.samples import Samples
from hil.models.playback.table import Table
from hil.models.playback.titles import SECONDS

REPEATED = 2e-6  # seconds; two samples that are closer in time count as simultaneous

_UNIX_SECONDS = (1e9, 4e9)  # from 2001 to 2096
_SHORTEST_INTERVAL = 2e-4  # seconds; motion capture samples at up to 2 kHz
_SAME_POSITION = 0.05  # metres allowed between simultaneous samples, because trackers sometimes repeat a timestamp
_NOISE = 0.5  # metres by which a tracker may misplace a sample
_WINDOW = 0.5  # seconds over which a speed is measured, so that noise does not count as speed
_TOO_SLOW = 0.03  # m/s; a walk that is read a hundred times too slow is below this
_TOO_SLOW_IF_SPARSE = 0.1  # m/s; a walk whose frame numbers are read as seconds is below this
_FAST_WALK = 2.0  # m/s
_NEAR_ZERO = 0.2  # metres; a position or a height this close to zero may really become zero in the next sample
_MAX_SPEED_REMEDY = "If that speed is true, raise `max_speed`."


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


def check_one_position_at_a_time(table: Table, samples: Samples) -> None:
    clashes = np.flatnonzero(samples.has_next & (samples.intervals < REPEATED) & (samples.distances > _SAME_POSITION))
    if len(clashes):
        problem = f"line {table.lines[samples.rows[clashes[0]]]} puts the same agent somewhere else at this time"
        raise table.error(samples.rows[clashes[0] + 1], f"{problem}. {agents_remedy(table)}")


def at_the_origin(samples: Samples) -> Flags:
    flags: Flags = (samples.positions[:, :2] == 0).all(axis=1)
    return flags


def check_zeros(table: Table, samples: Samples) -> None:
    """Refuse the zeros that trackers write for a lost marker. A real walk through the origin keeps its usual speed."""
    is_zero = at_the_origin(samples)
    if is_zero.all() or not is_zero.any():
        return
    speeds = samples.distances / np.maximum(samples.intervals, REPEATED)
    others = speeds[samples.has_next & ~is_zero[:-1] & ~is_zero[1:]]
    usual = np.quantile(others, 0.9) if len(others) else np.inf
    speeds[~samples.has_next | (samples.distances < _NEAR_ZERO)] = 0
    arriving = np.append(0, speeds)
    leaving = np.append(speeds, 0)
    is_lost = np.maximum(arriving, leaving) > max(_FAST_WALK, 2 * usual)
    is_lost |= np.minimum(arriving, leaving) > 1.5 * usual
    heights = samples.positions[:, 2]
    if (np.abs(heights[~is_zero]) > _NEAR_ZERO).all():
        is_lost |= heights == 0
    is_lost &= is_zero
    if is_lost.any():
        problem = "this position is all zeros, as trackers write for a lost marker, and does not fit the others"
        remedy = "`skip_zeros: true` leaves out such rows, and `skip_zeros: false` plays them."
        raise table.error(samples.rows[is_lost].min(), f"{problem}. {remedy}")


def check_usual_speed(table: Table, samples: Samples, options: ReadOptions, unit: str) -> None:
    """`unit` is the unit of the lengths. A person who stands is slow too, so a low speed alone is not refused."""
    speeds = moving_speeds(samples)
    if not len(speeds):
        return
    clock = "`time_unit`" if "t" in table.columns else "`frame_rate`"
    median_speed = np.median(speeds)
    if median_speed > options.max_speed:
        problem = f"with lengths in {unit}, {table.file} has people move at {median_speed:.0f} m/s"
        raise ValueError(f"{problem}. Give its `unit` (m, cm or mm) or its {clock}. {_MAX_SPEED_REMEDY}")
    reach = np.abs(samples.positions[:, :2]).max()
    may_be_metres = options.unit is None and unit != "m"
    if may_be_metres and reach < _SAME_POSITION:
        problem = f"with lengths in {unit}, all of {table.file} lies within {reach:.2g} m of the origin"
        raise ValueError(f"{problem}. Give its `unit`, and write numbers with no thousands separator.")
    speed = np.quantile(speeds, 0.9)
    if speed > (_TOO_SLOW_IF_SPARSE if samples.usual_interval >= 1 else _TOO_SLOW):
        return
    problem = f"{table.file} has people move at only {speed:.2g} m/s"
    if may_be_metres and reach < 1:
        raise ValueError(f"with lengths in {unit}, {problem}, all within 1 m of the origin. Give its `unit`.")
    may_be_stretched_in_time = samples.usual_interval > 2 or samples.spreads()[:, :2].max() > _NOISE
    if "t" in table.columns and options.time_unit is None and may_be_stretched_in_time:
        problem += f", with a sample every {samples.usual_interval:g} s"
        raise ValueError(f"{problem}. Give its `time_unit`: s, ms, us or ns.")


def check_jumps(table: Table, samples: Samples, max_speed: float) -> None:
    if len(steps := jumps(samples, max_speed)):
        step = steps[0]
        problem = (
            f"this is {samples.distances[step]:.3g} m from line {table.lines[samples.rows[step]]}, which takes "
            f"{samples.distances[step] / samples.intervals[step]:.0f} m/s. Remove the wrong row. {_MAX_SPEED_REMEDY}"
        )
        if "agent" not in table.columns and table.ignored():
            problem += f" {agents_remedy(table)}"
        raise table.error(samples.rows[step + 1], problem)


def jumps(samples: Samples, max_speed: float) -> Ints:
    """The samples from which the next is too far away."""
    return np.flatnonzero(samples.has_next & (samples.distances > max_speed * samples.intervals + _NOISE))


def moving_speeds(samples: Samples) -> Floats:
    """The speed from each sample to the first that is `_WINDOW` later, or to the person's last. Zeros are left out."""
    # Complex numbers sort by their real part first, so one search finds both the person and the time.
    keys = samples.people + 1j * samples.times
    lasts = np.searchsorted(samples.people, samples.people, side="right") - 1
    later = np.minimum(np.searchsorted(keys, keys + 1j * _WINDOW), lasts)
    distances = np.hypot(*(samples.positions[later, :2] - samples.positions[:, :2]).T)
    speeds: Floats = distances[distances > 0] / (samples.times[later] - samples.times)[distances > 0]
    return speeds
