"""Fits a robot's `dynamics` to a motion log, and says how far the result can be trusted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hil.core.arrays import Floats
from hil.core.dynamics import GAIN_LIMITS, LONGEST_DELAY
from hil.core.errors import InputError
from hil.twin import log_checks
from hil.twin.axis_model import AxisModel, Values
from hil.twin.clock_offset import check_clocks
from hil.twin.least_squares import Spread, blocks_of, first_guess, refine, settled
from hil.twin.motion_log import MotionLog
from hil.twin.optional_keys import dead_band_spread, with_optional_keys
from hil.twin.signals import AXES, signals_of

UNITS = {"speed": "m", "turn": "rad"}

_ORDER = ("delay", "lag", "gain", "dead_band", "limit", "acceleration", "braking")
_DECIMALS = 4
_POOR_SHARE = 0.3  # of the motion
_POOR_ERROR = {"speed": 0.1, "turn": 0.15}  # metres and radians in a second
_SLOW = {"speed": 0.1, "turn": 0.2}  # m/s and rad/s
_USUAL_GAINS = (0.6, 1.4)
_VAGUE_TIME = 0.05  # seconds of uncertainty that matter, unless they are a small share of the value
_VAGUE_SHARE = 0.25
_VAGUE_GAIN = 0.1
_UNKNOWN_TIME = 0.3  # seconds of uncertainty, above which a time is not reported unless it is twice as long


@dataclass(frozen=True)
class FitWarning:
    kind: Literal["poor_fit", "not_driven", "slow", "delay_or_lag", "uncertain", "odd_gain"]
    key: str
    """The axis or the value that it is about."""
    text: str


@dataclass(frozen=True)
class AxisError:
    """RMS errors of the mean speed over `window` seconds, in m/s or rad/s. They include the noise of the poses."""

    fitted: float
    """On parts of the log that the values were not fitted to."""
    ideal: float
    """The error of a body that follows its commands exactly."""
    motion: float
    """The RMS of the measured speed itself."""
    window: float


@dataclass(frozen=True)
class Fit:
    dynamics: dict[str, Any]
    uncertainty: dict[str, Any]
    """In the shape of `dynamics`: half the width of each value's 95% interval."""
    error: dict[str, AxisError]
    poor: bool
    warnings: tuple[FitWarning, ...]
    notes: tuple[str, ...]
    seconds: float
    poses: int


def fit(log: MotionLog, start: float = 0.0, end: float = math.inf) -> Fit:
    """`start` and `end` count from the first pose. Raises `InputError` for a log that cannot be fitted."""
    signals, notes = signals_of(log, start, end)
    models = [AxisModel(signal) for signal in signals]
    models, values = settled(models, first_guess(models))
    check_clocks(log, models, values)
    _refuse_impossible_gains(log, models, values)
    further = [found for model in models if (found := with_optional_keys(model, values))]
    for found in further:
        values |= found
    if further:
        models, values = settled(models, values)
    if unknown := _unknown_times(models, values):
        models, values = settled(models, {key: value for key, value in values.items() if key not in unknown})
    uncertainty = _uncertainty(models, values)
    folds = _fitted_to_halves(models, values)
    warnings = [
        *(warning for model in models for warning in _if_poor(model, folds)),
        *_about_the_motion(models, values),
        *_about_the_values(values, uncertainty),
    ]
    return Fit(
        dynamics=_nested({key: values[key] for key in uncertainty}),
        uncertainty=_nested(uncertainty),
        error={model.signal.axis: _error(model, folds) for model in models},
        poor=any(warning.kind == "poor_fit" for warning in warnings),
        warnings=tuple(warnings),
        notes=(*log.notes, *notes),
        seconds=round(float(np.ptp(signals[0].times)), 3),
        poses=len(signals[0].times),
    )


def _refuse_impossible_gains(log: MotionLog, models: Sequence[AxisModel], values: Values) -> None:
    least, most = GAIN_LIMITS
    for model in models:
        key = model.key("gain")
        if not least < values[key] < most and Spread([model], values).of(key) < values[key] / 2:
            if values[key] <= least:
                raise log_checks.too_little_motion(log, model.signal.axis, f"under {least:.0%}")
            problem = f"by {log.poses_name}, the robot's {model.signal.axis} is over {most:g} times the command"
            raise InputError(f"{problem}. Are the units metres, radians and seconds, and the columns in their order?")


def _unknown_times(models: Sequence[AxisModel], values: Values) -> list[str]:
    """The lags and the delay about which the log says nothing. Any value would do, so the default is the best."""
    spread = Spread(models, values)
    unknown = []
    for model in models:
        lag = model.key("lag")
        is_steady = model.signal.command_times[-1] < model.signal.times[0] - LONGEST_DELAY
        if is_steady or spread.of("delay", lag) > max((values["delay"] + values[lag]) / 2, _UNKNOWN_TIME):
            unknown.append(lag)
    return [*unknown, "delay"] if len(unknown) == len(models) else unknown


def _uncertainty(models: Sequence[AxisModel], values: Values) -> Values:
    spread = Spread(models, values)
    widths = {"delay": _time_spread(spread, models, values, "delay")} if "delay" in values else {}
    for model in models:
        for name in _ORDER:
            key = model.key(name)
            if key in values and name == "dead_band":
                widths[key] = dead_band_spread(model, values)
            elif key in values:
                widths[key] = _time_spread(spread, [model], values, key) if name == "lag" else spread.of(key)
    return {key: max(width, 10**-_DECIMALS) for key, width in widths.items()}


def _time_spread(spread: Spread, models: Sequence[AxisModel], values: Values, key: str) -> float:
    """Near a lag of 0 the cost has no slope between delay and lag. But neither can be more than their sum."""
    lags = [model.key("lag") for model in models if model.key("lag") in values]
    longest = min(values["delay"] + values[lag] + spread.of("delay", lag) for lag in lags)
    return min(spread.of(key), max(values[key], longest - values[key]))


def _fitted_to_halves(models: Sequence[AxisModel], values: Values) -> tuple[Values, Values]:
    """The values by the even blocks, and by the odd ones. Unlike the first and second half, both have varied motion."""
    is_even = blocks_of(models[0]) % 2 == 0
    return refine(models, values, is_even), refine(models, values, ~is_even)


def _held_out_errors(model: AxisModel, folds: tuple[Values, Values]) -> Floats:
    by_even, by_odd = (model.speeds(model.errors(values)) for values in folds)
    firsts, lasts = model.window_rows
    return np.where(blocks_of(model)[(firsts + lasts) // 2] % 2 == 0, by_odd, by_even)


def _error(model: AxisModel, folds: tuple[Values, Values]) -> AxisError:
    speeds = (_held_out_errors(model, folds), model.speeds(model.errors({})), model.speeds(model.signal.travel))
    fitted, ideal, motion = (round(math.sqrt(np.mean(each**2)), _DECIMALS) for each in speeds)
    return AxisError(fitted, ideal, motion, model.window)


def _if_poor(model: AxisModel, folds: tuple[Values, Values]) -> Iterator[FitWarning]:
    """An error that is lost in the noise of the poses does not make a fit poor."""
    axis = model.signal.axis
    slower = model.over_a_second
    error = slower.beyond_noise(_held_out_errors(slower, folds))
    share = error / max(model.beyond_noise(model.speeds(model.signal.travel)), 1e-9)
    if error > model.noise / slower.window and (share > _POOR_SHARE or error > _POOR_ERROR[axis]):
        yield FitWarning(
            "poor_fit",
            axis,
            f"The fit of the {axis} is poor: in each second it is off by {error:.2g} {UNITS[axis]}, "
            f"or {min(share, 9.99):.0%} of the motion. The robot does something that `dynamics` cannot describe, "
            "such as skidding, or its poses are wrong or on another clock.",
        )


def _about_the_motion(models: Sequence[AxisModel], values: Values) -> Iterator[FitWarning]:
    driven = {model.signal.axis: model for model in models}
    for axis in AXES:
        if axis not in driven:
            yield FitWarning("not_driven", axis, f"No {axis} was commanded, so `{axis}` is left at its default.")
            continue
        model = driven[axis]
        lag = model.key("lag")
        if model.signal.peak < _SLOW[axis]:
            slow = f"The {axis} was at most {model.signal.peak:.2g} {UNITS[axis]}/s"
            doubt = (
                "That is too little motion to tell delay from lag with confidence, or how the robot acts when faster."
            )
            yield FitWarning("slow", axis, f"{slow}. {doubt}")
        if lag not in values:
            problem = f"The {axis} changes too little to tell its delay or its lag"
            left = "`delay` and its `lag` are" if "delay" not in values else "its `lag` is"
            yield FitWarning("uncertain", lag, f"{problem}, so {left} left at 0.")
            continue
        spread = Spread(models, values)
        total = values["delay"] + values[lag]
        if _is_vague(_time_spread(spread, [model], values, lag), total):
            known = f"Their sum is {total:.2f} ± {spread.of('delay', lag):.2f} s."
            yield FitWarning(
                "delay_or_lag", lag, f"The motion is too poor to tell the {axis}'s delay from its lag. {known}"
            )


def _is_vague(width: float, seconds: float) -> bool:
    return width > max(_VAGUE_TIME, _VAGUE_SHARE * seconds)


def _about_the_values(values: Values, uncertainty: Values) -> Iterator[FitWarning]:
    for key, width in uncertainty.items():
        name = key.rpartition(".")[2]
        value = values[key]
        if name in ("delay", "lag"):
            continue
        if width > (_VAGUE_GAIN if name == "gain" else value / 2):
            yield FitWarning(
                "uncertain", key, f"The motion is too poor to tell `{key}`: it is {value:.2f} ± {width:.2f}."
            )
        elif name == "gain" and not _USUAL_GAINS[0] <= value <= _USUAL_GAINS[1]:
            advice = "Check the units, and the sizes of the wheels and the track that the robot assumes."
            yield FitWarning("odd_gain", key, f"`{key}` is {value:.2f}, which is far from 1. {advice}")


def _nested(values: Values) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        axis, _, name = key.rpartition(".")
        parent = nested.setdefault(axis, {}) if axis else nested
        parent[name] = round(value, _DECIMALS)
    return nested
