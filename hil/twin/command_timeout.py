"""Adds the stops that a base makes by itself when no command has come for a while, and finds after how long it does.

Some bases keep their last command instead, and a log of the commands that were sent does not say which kind this is.
"""

import dataclasses
import math

import numpy as np
from scipy.optimize import minimize_scalar

from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.twin.axis_model import AxisModel
from hil.twin.least_squares import first_guess, refine
from hil.twin.motion_log import MotionLog
from hil.twin.signals import signals_of

_TIMEOUTS = (0.1, 0.25, 0.5, 1.0, 2.0, 5.0)  # seconds
_LEAST_EFFECT = 0.1  # seconds by which a silence must outlast a timeout for the poses to show it
_REMAINING = 0.9  # the share of the error that may remain, for a timeout to count as found
_PRECISION = 0.004  # seconds


def with_timeout(log: MotionLog, timeout: float) -> MotionLog:
    commands, silences = _silences(log)
    begins = commands[silences > timeout, 0]
    stops = np.column_stack([begins + timeout, np.zeros((len(begins), 2))])
    return dataclasses.replace(log, commands=np.vstack([commands, stops]))


def with_likeliest_timeout(log: MotionLog, start: float, end: float) -> MotionLog:
    """The log with the timeout, or none, that explains the poses from `start` to `end` best."""
    longest = float(_silences(log)[1].max())
    trials = [timeout for timeout in _TIMEOUTS if timeout + _LEAST_EFFECT < longest]
    if not trials:
        return log

    def error(timeout: float) -> float:
        return _error_share(with_timeout(log, timeout), start, end)

    least, index = min((error(timeout), index) for index, timeout in enumerate(trials))
    edges = [trials[0] / 2, *trials, min(longest, 2 * _TIMEOUTS[-1])]
    bounds = (edges[index], edges[index + 2])
    found = minimize_scalar(error, bounds=bounds, method="bounded", options={"xatol": _PRECISION})
    least, timeout = min((least, trials[index]), (float(found.fun), round(float(found.x), 2)))
    if least < _REMAINING * error(math.inf):
        log = with_timeout(log, timeout)
        finding = f"the base stops by itself after {timeout:g} s without a command"
    else:
        finding = "the base keeps its last command"
    silent = f"The commands fall silent for up to {longest:.1f} s without a stop"
    note = f"{silent}. By the poses, {finding}. --command-timeout says otherwise."
    return dataclasses.replace(log, notes=(*log.notes, note))


def _silences(log: MotionLog) -> tuple[Floats, Floats]:
    """The commands in order, and the time from each until the next one or the last pose. It is 0 for a stop."""
    commands = log.commands[np.argsort(log.commands[:, 0], kind="stable")]
    intervals = np.diff(commands[:, 0], append=log.poses[:, 0].max())
    return commands, intervals * commands[:, 1:].any(axis=1)


def _error_share(log: MotionLog, start: float, end: float) -> float:
    """The error of a rough fit, as a share of the motion. It is 1 if the poses contradict the commands."""
    try:
        signals, _ = signals_of(log, start, end)
    except InputError:
        return 1.0
    models = [AxisModel(signal, shortest_window=1.0) for signal in signals]
    values = first_guess(models)
    values = refine([model.with_errors_of(values) for model in models], values)
    errors = [np.linalg.norm(model.speeds(model.errors(values))) for model in models]
    motions = [np.linalg.norm(model.speeds(model.signal.travel)) + 1e-9 for model in models]
    return float(np.mean(np.divide(errors, motions)))
