"""Summaries of a stream of numbers, whose size does not grow with the length of a run."""

import math
from typing import Self

import numpy as np

from hil.core.arrays import Floats

_INTERVALS = 300  # into which the time of a long curve is divided
_MOST_BUFFERED = 16 * _INTERVALS  # points; a curve with more is downsampled at once
_BIN_EDGES = np.geomspace(1e-6, 1e6, 2800)  # each 1% above the one before


class Curve:
    """A value over time. A long curve keeps the lowest and the highest point of each interval, so no spike is lost."""

    def __init__(self) -> None:
        self._points: list[tuple[float, float]] = []

    @classmethod
    def stepped(cls, times: Floats, values: Floats, end: float) -> Self:
        """A step curve, in which each value lasts until the next time."""
        curve = cls()
        for since, until, value in zip(times, np.append(times[1:], max(end, times[-1])), values, strict=True):
            curve.add(since, value)
            curve.add(until, value)
        return curve

    def __bool__(self) -> bool:
        return any(math.isfinite(value) for _, value in self._points)

    def add(self, t: float, value: float | None) -> None:
        """None says that there is no value at this time."""
        self._points.append((t, math.nan if value is None or not math.isfinite(value) else value))
        if len(self._points) > _MOST_BUFFERED:
            self._points = [(t, value) for t, value in self.points.tolist()]

    @property
    def points(self) -> Floats:
        """[n, 2], by time."""
        points = np.array(self._points).reshape(-1, 2)
        points = points[points[:, 0].argsort(kind="stable")]
        if len(points) <= 2 * _INTERVALS:
            return points
        edges = points[:, 0].searchsorted(np.linspace(points[0, 0], points[-1, 0], _INTERVALS, endpoint=False))
        kept = {0, len(points) - 1}
        for first, values in zip(edges, np.split(points[:, 1], edges[1:]), strict=True):
            if np.isfinite(values).any():
                kept |= {first + np.nanargmin(values), first + np.nanargmax(values)}
            elif len(values):
                kept.add(first)
        return points[sorted(kept)]


class Distribution:
    """How some magnitudes are distributed. The mean and the greatest are exact, and a quantile is accurate to 1%."""

    def __init__(self) -> None:
        self.count = 0
        self.greatest = 0.0
        self._sum = 0.0
        self._bins = np.zeros(len(_BIN_EDGES) + 1, np.int64)

    def add(self, values: Floats) -> None:
        self.count += len(values)
        self.greatest = float(values.max(initial=self.greatest))
        self._sum += float(values.sum())
        np.add.at(self._bins, _BIN_EDGES.searchsorted(values), 1)

    @property
    def mean(self) -> float | None:
        return self._sum / self.count if self.count else None

    def quantile(self, share: float) -> float | None:
        if not self.count:
            return None
        found = self._bins.cumsum().searchsorted(share * self.count)
        return min(float(np.append(_BIN_EDGES, math.inf)[found]), self.greatest) if found else 0.0
