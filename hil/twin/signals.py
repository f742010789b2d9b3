"""Turns a motion log into one signal for each axis: how far the robot has gone ahead, and how far it has turned.

Poses are never differentiated. The noise of one pose enters the steps before and after it with opposite signs, so in
their running sum it stays the noise of that one pose.
"""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hil.core.arrays import Flags, Floats
from hil.core.dynamics import GAIN_LIMITS
from hil.core.errors import InputError
from hil.core.settings import FARTHEST
from hil.twin import log_checks
from hil.twin.heading_offset import heading_offset
from hil.twin.log_checks import FEWEST_POSES, LEAST_COMMAND, SHORTEST_LOG
from hil.twin.log_gaps import end_of_commands, gaps_in_commands, gaps_in_poses
from hil.twin.log_repeats import stale_rows
from hil.twin.motion_log import MotionLog

AXES = ("speed", "turn")

_MOST_CONFLICTS = 0.2  # the share of the poses that may have another pose's time, and other values
_LEAST_JUMP = 0.05  # metres and radians


@dataclass(frozen=True)
class Signal:
    """One axis. Times count from the first pose."""

    axis: str
    command_times: Floats
    commands: Floats
    times: Floats
    travel: Floats
    """At each of `times`, the metres or radians so far."""
    is_joined: Flags
    """For each of `times`, whether the step that leads to it is known. The first is not."""

    @cached_property
    def usual_interval(self) -> float:
        return float(np.median(np.diff(self.times)))

    @cached_property
    def peak(self) -> float:
        return float(np.abs(self.commands).max())


def signals_of(log: MotionLog, start: float = 0.0, end: float = math.inf) -> tuple[list[Signal], list[str]]:
    """The signals of the axes that were driven, and notes. `start` and `end` count from the first pose."""
    log = _in_order(log)
    log_checks.check_times(log)
    origin = log.poses[0, 0]
    log = dataclasses.replace(log, commands=log.commands - [origin, 0, 0], poses=log.poses - [origin, 0, 0, 0])
    is_stale = stale_rows(log)
    stale_times = log.poses[is_stale, 0]
    log = _within(dataclasses.replace(log, poses=log.poses[~is_stale]), start, end)
    is_gap = gaps_in_poses(log) | gaps_in_commands(log)
    log_checks.check_motion(log)
    times, x, y, headings = log.poses.T
    turns = np.diff(np.unwrap(headings))
    chords = np.diff(x + 1j * y) * np.exp(-1j * (headings[:-1] + turns / 2))
    chords /= np.sinc(turns / math.tau)  # An arc is longer than its chord.
    steps = {"speed": chords.real, "turn": turns}
    peaks = np.abs(log_checks.commands_in_force(log)).max(axis=0)
    driven = [(column, axis) for column, axis in enumerate(AXES) if peaks[column] >= LEAST_COMMAND]
    is_jump = np.any([_jumps(steps[axis], np.diff(times), peaks[column]) for column, axis in driven], axis=0) & ~is_gap
    is_joined = np.append(False, ~(is_gap | is_jump))
    if is_joined.sum() < max(len(times) / 2, FEWEST_POSES - 1):
        raise InputError(f"most steps in {log.poses_name} are gaps or jumps. Are these the poses of one robot?")
    notes = []
    if peaks[0] >= LEAST_COMMAND:
        # A jump to the side is no step ahead, but it would pass for a direction of travel.
        rows = is_joined[1:] & ~_jumps(np.abs(chords), np.diff(times), peaks[0])
        offset, note = heading_offset(times[:-1][rows], chords[rows], turns[rows])
        steps["speed"] = (chords * np.exp(1j * offset)).real
        notes += [note] if note else []
    signals = []
    for column, axis in driven:
        commands = log.commands[log.commands[:, 0] <= times[-1]][:, [0, column + 1]]
        changes = commands[np.diff(commands[:, 1], prepend=math.inf) != 0].T.copy()
        travel = np.cumsum(np.append(0.0, steps[axis]) * is_joined)
        signals.append(Signal(axis, changes[0], changes[1], times.copy(), travel, is_joined))
    if repeats := np.count_nonzero((times[0] < stale_times) & (stale_times < times[-1])):
        notes.append(f"Rows in {log.poses_name} that only repeat an old pose were left out ({repeats} in all).")
    if is_gap.any():
        notes.append(f"Short gaps in the log were left out ({np.diff(times)[is_gap].sum():.1f} s in all).")
    if is_jump.any():
        notes.append(f"Jumps in {log.poses_name} were left out ({is_jump.sum()} in all).")
    return signals, notes


def _in_order(log: MotionLog) -> MotionLog:
    """If several rows have the same time, the last is kept."""
    for name, rows in ((log.commands_name, log.commands), (log.poses_name, log.poses)):
        if not len(rows):
            raise InputError(f"there is nothing in {name}.")
        if not (np.isfinite(rows).all() and np.abs(rows[:, 1:]).max() < 1000 * FARTHEST):
            raise InputError(f"a value in {name} is too large, or is not a number.")
    commands, poses = (_last_at_each_time(rows) for rows in (log.commands, log.poses))
    if len(poses) < (1 - _MOST_CONFLICTS) * len(np.unique(log.poses, axis=0)):
        problem = f"many different rows in {log.poses_name} have the same time"
        raise InputError(f"{problem}. Give the poses of one robot, and times with enough decimals.")
    return dataclasses.replace(log, commands=commands, poses=poses)


def _last_at_each_time(rows: Floats) -> Floats:
    _, lasts = np.unique(rows[::-1, 0], return_index=True)
    return rows[::-1][lasts]


def _within(log: MotionLog, start: float, end: float) -> MotionLog:
    first = log.commands[0, 0]
    last = end_of_commands(log)
    times = log.poses[:, 0]
    poses = log.poses[(max(start, first) <= times) & (times <= min(end, last))]
    if len(poses) < FEWEST_POSES or np.ptp(poses[:, 0]) < SHORTEST_LOG:
        part = "" if (start, end) == (0, math.inf) else " between --from and --to"
        problem = f"{log.commands_name} and {log.poses_name} overlap too little{part}"
        raise InputError(f"{problem}. A fit needs {SHORTEST_LOG:g} s and {FEWEST_POSES} poses.")
    return dataclasses.replace(log, poses=poses)


def _jumps(steps: Floats, intervals: Floats, peak: float) -> Flags:
    """The steps that neither the largest gain nor the noise of the poses explains."""
    is_jump: Flags = np.abs(steps) > GAIN_LIMITS[1] * peak * intervals + 8 * np.median(np.abs(steps)) + _LEAST_JUMP
    return is_jump
