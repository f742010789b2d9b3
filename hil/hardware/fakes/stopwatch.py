"""Measures the time between the ticks of a fake."""


class Stopwatch:
    def __init__(self) -> None:
        self._last: float | None = None

    def lap(self, now: float) -> float:
        """The seconds since the previous call, or 0 at the first call."""
        elapsed = 0.0 if self._last is None else now - self._last
        self._last = now
        return elapsed
