"""Charts in SVG that need no script. They stretch to any width, while their text and strokes keep their size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from hil.analysis.report.page import render
from hil.core.arrays import Floats

Series = Mapping[str, ArrayLike]
"""[n, 2] points, by the name that the legend shows. A point that is not finite is left out, and breaks a line."""

TIME = "time (s)"
"""On a page with a map, a chart with this x axis follows the time slider."""

_TICKS = 5
_EPSILON = 1e-9  # allows for rounding errors
_MANY_VALUES = 40  # A histogram of more values has 4 bins between two ticks, and otherwise 2.


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, label: str, values: ArrayLike, is_tight: bool = False, least_step: float = 0.0) -> Self:
        """An axis that covers the values. Its ticks are round numbers, and so are its ends unless `is_tight`."""
        finite = np.asarray(values, np.float64)[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        if high - low <= _EPSILON * max(abs(high), 1.0):
            high = low + (abs(low) or 1.0)
        wanted = max((high - low) / _TICKS, least_step)
        power = 10.0 ** math.floor(math.log10(wanted))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= wanted * (1 - _EPSILON))
        if not is_tight:
            low, high = math.floor(low / step + _EPSILON) * step, math.ceil(high / step - _EPSILON) * step
        return cls(label, low, high, step)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The position and the text of each tick."""
        multiples = range(math.ceil(self.low / self.step - _EPSILON), math.floor(self.high / self.step + _EPSILON) + 1)
        return [(self.position(k * self.step), f"{k * self.step:,.7g}".replace("-", "−")) for k in multiples]

    def position(self, value: Any) -> Any:
        """How far along the axis a value lies, or each of an array of them, in percent."""
        return np.round(100 * (value - self.low) / (self.high - self.low), 2)


def lines(
    series: Series, x: str, y: str, span: tuple[float, float] | None = None, limit: float | None = None
) -> Markup:
    """`x` and `y` label the axes. `span` fixes the ends of the x axis, and `limit` draws a level line."""
    points = _points(series)
    every = np.vstack([np.empty((0, 2)), *points.values()])
    x_axis = Axis.around(x, every[:, 0] if span is None else span, is_tight=True)
    y_axis = Axis.around(y, [0.0, limit or 0.0, *every[:, 1]])
    return _chart(x_axis, y_axis, limit, lines={name: _path(each, x_axis, y_axis) for name, each in points.items()})


def scatter(series: Series, x: str, y: str) -> Markup:
    points = {name: each[np.isfinite(each).all(axis=1)] for name, each in _points(series).items()}
    every = np.vstack([np.empty((0, 2)), *points.values()])
    x_axis = Axis.around(x, every[:, 0])
    y_axis = Axis.around(y, every[:, 1])
    positions = {
        name: zip(x_axis.position(p[:, 0]), y_axis.position(p[:, 1]), strict=True) for name, p in points.items()
    }
    return _chart(x_axis, y_axis, None, dots=positions)


def histogram(values: Sequence[float] | Floats, x: str, y: str = "count") -> Markup:
    finite = np.asarray(values, np.float64)[np.isfinite(values)]
    x_axis = Axis.around(x, finite)
    bins = round((x_axis.high - x_axis.low) / x_axis.step) * (4 if len(finite) > _MANY_VALUES else 2)
    counts, edges = np.histogram(finite.clip(x_axis.low, x_axis.high), bins, (x_axis.low, x_axis.high))
    y_axis = Axis.around(y, [0, *counts], least_step=1)
    bars = [
        (x_axis.position(edge), 100 / bins, y_axis.position(n), n) for edge, n in zip(edges, counts, strict=False) if n
    ]
    return _chart(x_axis, y_axis, None, bars=bars)


def _points(series: Series) -> dict[str, Floats]:
    return {name: np.asarray(points, np.float64).reshape(-1, 2) for name, points in series.items()}


def _path(points: Floats, x_axis: Axis, y_axis: Axis) -> str:
    """An SVG path. Each unbroken part begins with a step of no length, so that a single point shows as a dot."""
    steps = []
    is_drawing = False
    for x, y in zip(x_axis.position(points[:, 0]), 100 - y_axis.position(points[:, 1]), strict=True):
        was_drawing = is_drawing
        is_drawing = math.isfinite(x + y)
        if is_drawing:
            steps.append(f"L{x:g} {y:.4g}" if was_drawing else f"M{x:g} {y:.4g}h0")
    return "".join(steps)


def _chart(x: Axis, y: Axis, limit: float | None, **marks: Any) -> Markup:
    marks = {"lines": {}, "dots": {}, "bars": []} | marks
    return render("chart.html", x=x, y=y, limit=limit, is_over_time=x.label == TIME, **marks)
