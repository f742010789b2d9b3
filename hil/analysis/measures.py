"""Combines the named measures that models publish. Each host knows only its own share of a measure.

The shares that one sender gives with one stamp are added up. They count until that sender gives newer shares. A measure
is the sum of all senders' current shares, or their mean if the shares come with counts.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hil.core.arrays import Floats
from hil.core.messages import MEASURE, MEASURE_PARTS, Message
from hil.core.time import to_seconds

_LARGEST = 1e100  # A share of this size or more is ignored.


class _Measure:
    def __init__(self) -> None:
        self.times = array("d")
        self.values = array("d")
        self._shares: dict[str, tuple[int, int, int | None]] = {}
        """By sender: the stamp, the sum in units of 1 / MEASURE_PARTS, and the count if the measure is a mean."""

    def add(self, sender: str, stamp_ns: int, total: float, count: int | None) -> None:
        previous_ns, parts, counted = self._shares.get(sender, (-1, 0, None))
        if stamp_ns < previous_ns:
            return
        if stamp_ns > previous_ns:
            parts, counted = 0, None
        parts += round(total * MEASURE_PARTS)
        self._shares[sender] = (stamp_ns, parts, counted if count is None else (counted or 0) + count)
        t = max([to_seconds(stamp_ns), *self.times[-1:]])
        if self.times and self.times[-1] == t:
            del self.times[-1], self.values[-1]
        counts = [count for _, _, count in self._shares.values() if count is not None]
        divisor = sum(counts) if counts else 1
        if divisor:
            self.times.append(t)
            self.values.append(sum(parts for _, parts, _ in self._shares.values()) / (divisor * MEASURE_PARTS))


class Measures:
    """Add messages in the order of their stamps. Iterating gives the names of the measures."""

    def __init__(self) -> None:
        self._measures: defaultdict[str, _Measure] = defaultdict(_Measure)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(name for name, measure in self._measures.items() if measure.times))

    def add(self, message: Message) -> None:
        """Ignores other subjects, and any share that is neither a sum nor a sum with a count."""
        if message.subject == MEASURE and isinstance(body := message.body, dict):
            for name, share in body.items():
                match share if isinstance(share, list) else [share, None]:
                    case [int(total) | float(total), int() | None as count]:
                        if abs(total) < _LARGEST and (count or 0) >= 0:
                            self._measures[name].add(message.sender, message.stamp_ns, total, count)

    def series(self, name: str, skip: int = 0) -> tuple[Floats, Floats]:
        """The times and the values, without the first `skip`. Each value is valid until the next."""
        measure = self._measures[name]
        return np.array(measure.times[skip:]), np.array(measure.values[skip:])

    def summary(self, end_ns: int) -> dict[str, dict[str, float]]:
        """By name: the `last` value, and the `mean` over the time from the first value to the end."""
        summary = {}
        for name in self:
            times, values = self.series(name)
            spans = np.diff(times, append=max(to_seconds(end_ns), times[-1]))
            mean = np.average(values, weights=spans) if spans.any() else values[-1]
            summary[name] = {"last": float(values[-1]), "mean": float(mean)}
        return summary
