"""Refuses a log that no fit could explain, and names the likely cause.

The rows of the logs here are sorted, and no two have the same time.
"""

import math

import numpy as np

from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.core.wording import counted
from hil.twin.motion_log import MotionLog

LEAST_COMMAND = 0.005  # m/s and rad/s; an axis with no larger command counts as not driven
SHORTEST_LOG = 3.0  # seconds
FEWEST_POSES = 20
LONGEST_USUAL_INTERVAL = 1.0  # seconds between two poses

_LATEST_TIME = 1e11  # seconds. Unix times in milliseconds are above this.
_FASTEST = 30.0  # m/s
_FASTEST_TURN = 15.0  # rad/s
_SPAN = 1.0  # seconds over which motion is compared with the commands
_LATENESSES = (0.0, 0.3, 0.6, 0.9)  # seconds
_CLEAR_DIRECTION = 0.6
_FAR_MORE = 8.0  # times the commanded motion
_FAR_LESS = 0.05
_LARGEST_HEADING_OFFSET = math.radians(30)
_UNIT_REMEDY = "Convert the column, or name its unit in the title, as in `{}`."


def check_times(log: MotionLog) -> None:
    commands, poses = log.commands[:, 0], log.poses[:, 0]
    remedy = _UNIT_REMEDY.format("t [ms]")
    for name, times in ((log.commands_name, commands), (log.poses_name, poses)):
        if abs(times[-1]) > _LATEST_TIME:
            raise InputError(f"the times in {name} reach {times[-1]:.3g}, so their unit is not seconds. {remedy}")
    if len(poses) < FEWEST_POSES:
        raise InputError(
            f"there {'is' if len(poses) == 1 else 'are'} only {counted(len(poses), 'time', 'different times')} "
            f"in {log.poses_name}. A fit needs {FEWEST_POSES}."
        )
    interval = np.median(np.diff(poses))
    if interval > LONGEST_USUAL_INTERVAL:
        problem = f"the times in {log.poses_name} are {interval:.3g} s apart, and a fit needs a pose every second"
        raise InputError(f"{problem}. Is their unit milliseconds? {remedy}")
    lasts = f"from {commands[0]:.12g} to {commands[-1]:.12g} s"
    poses_last = f"from {poses[0]:.12g} to {poses[-1]:.12g} s"
    spans = f"the times in {log.commands_name} run {lasts}, and those in {log.poses_name} {poses_last}"
    if np.ptp(commands) > 300 * np.ptp(poses) and np.median(np.diff(commands)) > LONGEST_USUAL_INTERVAL:
        raise InputError(f"{spans}. Is the unit of the first milliseconds? {remedy}")
    # A last command may hold on, but not from long before the poses begin.
    if commands[0] >= poses[-1] or commands[-1] < poses[0] - LONGEST_USUAL_INTERVAL:
        raise InputError(f"{spans}, so they do not overlap. Both must be on one clock, in seconds.")


def check_motion(log: MotionLog) -> None:
    """The poses lie within the time of the commands."""
    speed, turn_rate = np.abs(commands_in_force(log)).max(axis=0)
    if max(speed, turn_rate) < LEAST_COMMAND:
        problem = f"the log has no motion: every speed and turn rate in {log.commands_name} is about 0"
        raise InputError(f"{problem}. Drive the robot, as scenarios/calibration.yaml does.")
    if speed > _FASTEST:
        problem = f"the speeds in {log.commands_name} reach {speed:g} m/s. Is their unit mm/s or cm/s?"
        raise InputError(f"{problem} {_UNIT_REMEDY.format('v [mm/s]')}")
    if turn_rate > _FASTEST_TURN:
        problem = f"the turn rates in {log.commands_name} reach {turn_rate:g} rad/s. Is their unit degrees per second?"
        raise InputError(f"{problem} {_UNIT_REMEDY.format('w [deg/s]')}")
    if turn_rate >= LEAST_COMMAND:
        _check_degrees(log)
    if speed >= LEAST_COMMAND:
        _check_travel(log)
    if turn_rate >= LEAST_COMMAND:
        _check_turns(log)


def commands_in_force(log: MotionLog) -> Floats:
    """[k, 2]: the speeds and turn rates that held at some time between the first pose and the last."""
    first, end = log.commands[:, 0].searchsorted(log.poses[[0, -1], 0], side="right")
    return log.commands[max(first - 1, 0) : end, 1:]


def _check_degrees(log: MotionLog) -> None:
    """A heading in radians can also lie beyond one turn, if it is not wrapped."""
    headings = log.poses[:, 3]
    commanded, turns = _changes(log, 2, np.unwrap(np.radians(headings)))
    if np.abs(headings).max() > math.tau + 0.1 and _ratio(turns, commanded) > 0.2:
        problem = f"the headings in {log.poses_name} reach {np.abs(headings).max():.4g}. Is their unit degrees?"
        raise InputError(f"{problem} {_UNIT_REMEDY.format('heading [deg]')}")


def _check_travel(log: MotionLog) -> None:
    _, x, y, headings = log.poses.T
    commanded, chords = _changes(log, 1, x + 1j * y)
    ratio = _ratio(chords, commanded)
    if ratio > _FAR_MORE:
        problem = f"by {log.poses_name}, the robot moves {ratio:.0f} times as far as it is told"
        unit = "millimetres" if ratio > 300 else "centimetres"
        raise InputError(f"{problem}. Is the unit of x and y {unit}? {_UNIT_REMEDY.format('x [mm]')}")
    if ratio < _FAR_LESS:
        raise too_little_motion(log, "speed", f"{ratio:.1%}")
    # Seen from the body, a robot that follows its commands goes straight ahead.
    middles = np.unwrap(headings)[:-1] + np.diff(np.unwrap(headings)) / 2
    steps = np.diff(x + 1j * y, prepend=complex(x[0], y[0])) * np.exp(-1j * np.append(0.0, middles))
    offset = _offset(log, 1, np.cumsum(steps))
    if abs(offset) > _LARGEST_HEADING_OFFSET:
        problem = f"by {log.poses_name}, the robot travels at {math.degrees(offset):.0f} degrees to its heading"
        raise InputError(f"{problem}. A heading counts from x towards y, and a positive speed is forwards.")


def _check_turns(log: MotionLog) -> None:
    commanded, turns = _changes(log, 2, np.unwrap(log.poses[:, 3]))
    ratio = _ratio(turns, commanded)
    if ratio < _FAR_LESS:
        raise too_little_motion(log, "turn", f"{ratio:.1%}")
    if abs(_offset(log, 2, np.unwrap(log.poses[:, 3]))) > math.pi / 2:
        problem = f"by {log.poses_name}, the robot turns against its commands"
        raise InputError(f"{problem}. Headings and turn rates must both count anticlockwise.")


def too_little_motion(log: MotionLog, axis: str, share: str) -> InputError:
    verb, units = ("moves", "mm/s or cm/s") if axis == "speed" else ("turns", "degrees per second")
    problem = f"by {log.poses_name}, the robot {verb} {share} as far as it is told, which is next to no motion"
    return InputError(f"{problem}. Was it blocked, are its poses frozen, or is the unit of its commands {units}?")


def _offset(log: MotionLog, column: int, measured: Floats) -> float:
    """The angle between the motion and the commands, or 0 if there is no clear one.

    A sluggish body moves against commands that change quickly, so the lateness that fits best counts.
    """
    changes = (_changes(log, column, measured, lateness) for lateness in _LATENESSES)
    direction = max((_mean_direction(moved * commanded) for commanded, moved in changes), key=abs)
    return float(np.angle(direction)) if abs(direction) > _CLEAR_DIRECTION else 0.0


def _changes(log: MotionLog, column: int, measured: Floats, lateness: float = 0.0) -> tuple[Floats, Floats]:
    """How far an axis was told to move, and how much `measured` changed, in the spans with the largest commands."""
    times = log.poses[:, 0]
    stamps = np.append(log.commands[:, 0], max(times[-1], log.commands[-1, 0]) + 1)
    told = np.interp(times - lateness, stamps, np.append(0.0, np.cumsum(log.commands[:, column] * np.diff(stamps))))
    ends = np.minimum(times.searchsorted(times + _SPAN), len(times) - 1)
    commanded = told[ends] - told
    rates = np.abs(commanded) / np.maximum(times[ends] - times, _SPAN)
    is_large = rates >= np.quantile(rates[rates >= rates.max() / 100], 0.5)
    return commanded[is_large], (measured[ends] - measured)[is_large]


def _mean_direction(vectors: Floats) -> complex:
    """The mean direction of complex or real numbers. Its length is 1 if they all point the same way."""
    return complex(vectors.sum() / max(np.abs(vectors).sum(), 1e-12))


def _ratio(measured: Floats, commanded: Floats) -> float:
    return float(np.median(np.abs(measured)) / max(np.median(np.abs(commanded)), 1e-9))
