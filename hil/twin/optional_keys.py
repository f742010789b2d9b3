"""Adds a limit, rates or a dead band to the fit of one axis, where the log clearly asks for them.

More keys always fit a little better. So they are kept only if together they remove most of the error that the noise of
the poses does not explain, and each stays only if the fit is clearly worse without it.
"""

import numpy as np

from hil.core.arrays import Floats
from hil.twin.axis_model import AxisModel, Values
from hil.twin.least_squares import refine

_NEGLIGIBLE = 0.005  # an error, as a share of the largest command, that needs no further key
_REMAINING = 0.6  # the share of the error that may remain
_CLEAR_COST = 40.0  # A change of the cost, in variances, that chance does not give.
_SHARE_OF_THE_GAIN = 0.05  # that a key must account for
_RAMP_TIMES = (0.3, 1.0)  # seconds to the largest speed, as first guesses
_MOST_LEVELS = 40
_WIDEST_DEAD_BAND = 0.6  # as a share of the largest command


def with_optional_keys(model: AxisModel, plain: Values) -> Values | None:
    """The values of this axis and the delay, or None if the plain ones are good enough."""
    plain = refine([model], {key: value for key, value in plain.items() if key.startswith(("delay", model.key("")))})
    if _error(model, plain) < _NEGLIGIBLE * model.signal.peak:
        return None
    values = min((_with_every_key(model, plain, seconds) for seconds in _RAMP_TIMES), key=model.cost)
    gained = model.cost(plain) - model.cost(values)
    if gained < _CLEAR_COST or _error(model, values) > _REMAINING * _error(model, plain):
        return None
    for name in ("dead_band", "limit", "acceleration", "braking"):
        fewer = _without(model, values, name)
        if model.cost(fewer) - model.cost(values) < max(_CLEAR_COST / 2, _SHARE_OF_THE_GAIN * gained):
            values = fewer
    return values if values.keys() != plain.keys() else None


def dead_band_spread(model: AxisModel, values: Values) -> float:
    """How far the dead band could move before the fit is clearly worse. No command may lie near it."""
    key = model.key("dead_band")
    edges = _dead_band_edges(model)
    costs = np.array([model.cost(values | {key: width}) for width in (edges[:-1] + edges[1:]) / 2])
    as_good = np.flatnonzero(costs <= model.cost(values) + _CLEAR_COST / 4)
    ends = np.append(edges[as_good], edges[as_good + 1])
    return float(np.abs(ends - values[key]).max(initial=0.0))


def _error(model: AxisModel, values: Values) -> float:
    """Over a second or more, so that the noise of the poses hardly blurs it."""
    return model.over_a_second.misfit(values)


def _with_every_key(model: AxisModel, plain: Values, ramp_time: float) -> Values:
    """Each key starts where it has an effect, since otherwise the cost has no slope along it."""
    fastest = model.signal.peak * plain[model.key("gain")]
    first = {"limit": 0.95 * fastest, "acceleration": fastest / ramp_time, "braking": fastest / ramp_time}
    values = plain | {model.key(name): value for name, value in first.items()}
    values[model.key("lag")] /= 2
    for _ in range(2):
        values = refine([model], _with_best_dead_band(model, values))
    return values


def _without(model: AxisModel, values: Values, name: str) -> Values:
    return refine([model], {key: value for key, value in values.items() if key != model.key(name)})


def _with_best_dead_band(model: AxisModel, values: Values) -> Values:
    edges = _dead_band_edges(model)
    widths = [0.0, *((edges[:-1] + edges[1:]) / 2).tolist()]
    return min((values | {model.key("dead_band"): width} for width in widths), key=model.cost)


def _dead_band_edges(model: AxisModel) -> Floats:
    """Sizes of commands, in ascending order. A dead band is tried halfway between each two."""
    sizes = np.unique(np.append(0.0, np.abs(model.signal.commands)))
    wanted = np.linspace(0, _WIDEST_DEAD_BAND * model.signal.peak, _MOST_LEVELS)
    above = sizes.searchsorted(wanted)
    return np.unique(sizes[np.append(above, np.maximum(above - 1, 0))])
