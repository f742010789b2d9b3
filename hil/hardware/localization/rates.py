"""The rate of change of a measured quantity whose noise is not known beforehand.

The rate is the slope of a least-squares line through the latest samples. The noise is estimated from the samples too.
The line is as short as that noise allows: an exact source is followed closely, and a noisy one is averaged for longer.
A point in the plane is a complex number.
"""

import math
from collections import deque

_SHORTEST_SPAN = 0.25  # seconds
_LONGEST_SPAN = 4.0
_SHORTEST_USABLE_SPAN = 0.02  # seconds; samples can arrive microseconds apart, and then give no useful slope
# A line is long enough once the standard error of its slope is below either of these.
_RELATIVE_ERROR = 0.027
_ABSOLUTE_ERROR = 0.008
_SIGNIFICANT = 3.5  # standard errors, below which a slope counts as noise
_SLOW_INTERVAL = 0.4  # seconds between samples, above which a manoeuvre can look like noise
_RESIDUALS = 60
_FEW_RESIDUALS = 8
# The lower quartile of unit Gaussian noise, by the number of dimensions. Unlike the median, it stays small for an
# exact source that reports seldom and manoeuvres often.
_QUARTILE = {1: 0.3186, 2: 0.7585}


class Rate:
    def __init__(self, dimensions: int, assumed_noise: float) -> None:
        """`assumed_noise` is used while there are too few samples to estimate the noise."""
        self.noise = assumed_noise
        """The standard deviation of one sample, along one axis."""
        self._assumed_noise = assumed_noise
        self._unit_quartile = _QUARTILE[dimensions]
        self._samples: deque[tuple[float, complex]] = deque()
        self._residuals: deque[float] = deque(maxlen=_RESIDUALS)

    def restart(self) -> None:
        """The next sample does not continue from the last."""
        self._samples.clear()

    def add(self, t: float, value: complex) -> complex:
        """Returns the rate at `t`."""
        samples = self._samples
        samples.append((t, value))
        self._measure_noise()
        while len(samples) > 2 and samples[1][0] < t - _LONGEST_SPAN:
            samples.popleft()
        return self._slope()

    def _measure_noise(self) -> None:
        """Compares a sample with the line through its neighbours (Gasser, Sroka and Jennen-Steinmetz 1986)."""
        if len(self._samples) < 3:
            return
        (t0, before), (t1, middle), (t2, after) = self._samples[-3], self._samples[-2], self._samples[-1]
        share = (t1 - t0) / (t2 - t0) if t2 > t0 else 0.5
        residual = abs(before + share * (after - before) - middle)
        if middle in (before, after) and min(t1 - t0, t2 - t1) > _SLOW_INTERVAL:
            # A slow source that repeats a value has no noise. A fast source may only be resending a noisy sample.
            residual = 0.0
        self._residuals.append(residual / math.sqrt(1 + share**2 + (1 - share) ** 2))
        ranked = sorted(self._residuals)
        quartile = ranked[len(ranked) // 4]
        self.noise = quartile / self._unit_quartile
        if len(self._residuals) < _FEW_RESIDUALS:
            self.noise = max(self.noise, min(self._assumed_noise, 10 * quartile))

    def _slope(self) -> complex:
        latest_t, latest = self._samples[-1]
        sum_t = sum_tt = 0.0
        sum_x = sum_tx = slope = 0j
        error = math.inf
        for count, (t, value) in enumerate(reversed(self._samples), start=1):
            age, offset = latest_t - t, latest - value
            sum_t += age
            sum_tt += age * age
            sum_x += offset
            sum_tx += age * offset
            if age >= _SHORTEST_SPAN or (count == len(self._samples) and age >= _SHORTEST_USABLE_SPAN):
                spread = sum_tt - sum_t * sum_t / count
                slope = (sum_tx - sum_t * sum_x / count) / spread
                error = self.noise / math.sqrt(spread)
                if error <= max(_RELATIVE_ERROR * abs(slope), _ABSOLUTE_ERROR):
                    break
        return slope if abs(slope) > _SIGNIFICANT * error else 0j


class AngularRate(Rate):
    def __init__(self, assumed_noise: float) -> None:
        super().__init__(1, assumed_noise)
        self._unwrapped = 0.0

    def add_angle(self, t: float, angle: float) -> float:
        self._unwrapped += math.remainder(angle - self._unwrapped, math.tau)
        return self.add(t, self._unwrapped).real
