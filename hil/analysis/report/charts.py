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


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, label: str, values: ArrayLike, is_tight: bool = False, least_step: float = 0.0) -> Self:
        """Its ticks are round numbers. Unless it is tight, so are its ends."""
        finite = np.asarray(values, np.float64)[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        if high - low <= 1e-9 * max(abs(high), 1.0):
            high = low + (abs(low) or 1.0)
        wanted = max((high - low) / _TICKS, least_step)
        power = 10.0 ** math.floor(math.log10(wanted))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= wanted * (1 - 1e-9))
        if not is_tight:
            low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
        return cls(label, low, high, step)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The place and the text of each."""
        multiples = range(math.ceil(self.low / self.step - 1e-9), math.floor(self.high / self.step + 1e-9) + 1)
        return [(self.place(k * self.step), f"{k * self.step:,.7g}".replace("-", "−")) for k in multiples]

    def place(self, value: Any) -> Any:
        """How far along the axis a value lies, or each of an array of them, in percent."""
        return np.round(100 * (value - self.low) / (self.high - self.low), 2)


def lines(
    series: Series, x: str, y: str, span: tuple[float, float] | None = None, limit: float | None = None
) -> Markup:
    """`x` and `y` label the axes. `span` fixes the ends of the x axis, and `limit` draws a level line."""
    points = _points(series)
    every = np.vstack([np.empty((0, 2)), *points.values()])
    across = Axis.around(x, every[:, 0] if span is None else span, is_tight=True)
    up = Axis.around(y, [0.0, limit or 0.0, *every[:, 1]])
    return _chart(across, up, limit, lines={name: _path(each, across, up) for name, each in points.items()})


def scatter(series: Series, x: str, y: str, limit: float | None = None) -> Markup:
    points = {name: each[np.isfinite(each).all(axis=1)] for name, each in _points(series).items()}
    every = np.vstack([np.empty((0, 2)), *points.values()])
    across, up = Axis.around(x, every[:, 0]), Axis.around(y, [*every[:, 1], *([] if limit is None else [limit])])
    places = {name: zip(across.place(p[:, 0]), up.place(p[:, 1]), strict=True) for name, p in points.items()}
    return _chart(across, up, limit, dots=places)


def histogram(values: Sequence[float] | Floats, x: str, y: str = "count") -> Markup:
    finite = np.asarray(values, np.float64)[np.isfinite(values)]
    across = Axis.around(x, finite)
    bins = round((across.high - across.low) / across.step) * (4 if len(finite) > 40 else 2)
    counts, edges = np.histogram(finite.clip(across.low, across.high), bins, (across.low, across.high))
    up = Axis.around(y, [0, *counts], least_step=1)
    bars = [(across.place(edge), 100 / bins, up.place(n), n) for edge, n in zip(edges, counts, strict=False) if n]
    return _chart(across, up, None, bars=bars)


def _points(series: Series) -> dict[str, Floats]:
    return {name: np.asarray(points, np.float64).reshape(-1, 2) for name, points in series.items()}


def _path(points: Floats, across: Axis, up: Axis) -> str:
    """Each stretch begins with a step of no length, so that a lone point shows as a dot."""
    steps, is_drawing = [], False
    for x, y in zip(across.place(points[:, 0]), 100 - up.place(points[:, 1]), strict=True):
        was_drawing, is_drawing = is_drawing, math.isfinite(x + y)
        if is_drawing:
            steps.append(f"L{x:g} {y:.4g}" if was_drawing else f"M{x:g} {y:.4g}h0")
    return "".join(steps)


def _chart(x: Axis, y: Axis, limit: float | None, **marks: Any) -> Markup:
    marks = {"lines": {}, "dots": {}, "bars": []} | marks
    return render("chart.html", x=x, y=y, limit=limit, is_over_time=x.label == TIME, **marks)
