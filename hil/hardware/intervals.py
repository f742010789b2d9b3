"""How regularly something arrives."""

import math
from dataclasses import dataclass


@dataclass
class IntervalStatistics:
    """The intervals between arrivals, in seconds."""

    count: int = 0
    longest: float = 0.0
    _first: float = 0.0
    _last: float = 0.0
    _squares: float = 0.0

    def add(self, t: float) -> None:
        if self.count:
            self.longest = max(self.longest, t - self._last)
            self._squares += (t - self._last) ** 2
        else:
            self._first = t
        self.count += 1
        self._last = t

    @property
    def interval(self) -> float:
        return (self._last - self._first) / max(self.count - 1, 1)

    @property
    def jitter(self) -> float:
        """The standard deviation."""
        return math.sqrt(max(self._squares / max(self.count - 1, 1) - self.interval**2, 0.0))
