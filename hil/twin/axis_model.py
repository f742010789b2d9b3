"""How well some values of the dynamics explain the signal of one axis."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.twin.kernels import follow, whiten
from hil.twin.signals import Signal

Values = dict[str, float]
"""By their paths in `dynamics`, such as `delay` and `speed.lag`. A value that is left out has its default.

`speed.before` and `turn.before` are the speeds before the first command, which are fitted and not reported.
"""

# Seconds. Errors that are quicker than the first are mostly jitter in the stamps, and hardly change a path.
_MEMORIES = (0.1, 0.2, 0.5, 1.0, 2.0, 5.0)
_WINDOWS = (0.25, 0.5, 1.0, 2.0)  # seconds
_MOST_NOISE = 0.1  # the share of the largest command that the noise may add to a mean speed, if a window allows it
_FINEST_POSE = 1e-5  # metres and radians; smaller errors are those of arithmetic
_MAD_TO_DEVIATION = 1.4826


def predict(signal: Signal, values: Values) -> Floats:
    """How far a body with these values has moved by the time of each pose."""
    own = {key.partition(".")[2]: value for key, value in values.items() if key.startswith(signal.axis)}
    limit = own.get("limit", math.inf)
    targets = np.clip(own.get("gain", 1.0) * signal.commands, -limit, limit)
    targets[np.abs(signal.commands) < own.get("dead_band", 0.0)] = 0.0
    acceleration = float(own.get("acceleration", math.inf))
    rates = (acceleration, float(own.get("braking", acceleration)))
    due = signal.command_times + values.get("delay", 0.0)
    travel = np.empty(len(signal.times))
    follow(due, targets, float(own.get("before", 0.0)), float(own.get("lag", 0.0)), rates, signal.times, travel)
    return travel


@dataclass(frozen=True)
class AxisModel:
    """A signal, with what is known of its errors."""

    signal: Signal
    memory: float = _MEMORIES[1]
    """The seconds over which the drift from the model grows as large as the mean of the poses' noise."""
    deviation: float = 1.0
    """The standard deviation of the innovations."""
    noise: float = 0.0
    """The standard deviation of a pose, in metres or radians."""
    shortest_window: float = _WINDOWS[0]

    def key(self, name: str) -> str:
        return f"{self.signal.axis}.{name}"

    def errors(self, values: Values) -> Floats:
        return self.signal.travel - predict(self.signal, values)

    def residuals(self, values: Values) -> Floats:
        """One for each pose. If the values are right, they are nearly independent, with a variance of 1."""
        return self._whitened(self.errors(values), self.memory)[0] / self.deviation

    def cost(self, values: Values) -> float:
        return float(np.square(self.residuals(values)).sum())

    def with_errors_of(self, values: Values) -> Self:
        """Take the mix of noise and drift under which these values' errors are most likely."""
        errors = self.errors(values)
        count = np.count_nonzero(self.signal.is_joined)
        trials = []
        for memory in _MEMORIES:
            innovations, logarithms = self._whitened(errors, memory)
            variance = float(innovations @ innovations) / count + _FINEST_POSE**2
            trials.append((count * math.log(variance) + logarithms, memory, math.sqrt(variance)))
        _, memory, deviation = min(trials)
        return dataclasses.replace(self, memory=memory, deviation=deviation, noise=self._noise_in(errors))

    @cached_property
    def window(self) -> float:
        """The seconds over which a speed is measured. Noisy poses need longer."""
        allowed = _MOST_NOISE * self.signal.peak
        shortest = max(self.shortest_window, math.sqrt(2) * self.noise / allowed)
        return next((seconds for seconds in _WINDOWS if seconds >= shortest), _WINDOWS[-1])

    @cached_property
    def over_a_second(self) -> Self:
        """A copy with windows of a second or more, in which brief errors that do not change the path average out."""
        return dataclasses.replace(self, shortest_window=1.0)

    @cached_property
    def window_rows(self) -> tuple[Ints, Ints]:
        """The first and the last row of each window. A window begins at each pose, and holds no gap."""
        times = self.signal.times
        stretches = np.cumsum(~self.signal.is_joined)
        lasts = np.minimum(times.searchsorted(times + self.window - 1e-6), stretches.searchsorted(stretches + 1) - 1)
        spans = times[lasts] - times
        firsts = np.flatnonzero(spans >= min(self.window - 1e-6, spans.max()))
        return firsts, lasts[firsts]

    def speeds(self, travel: Floats) -> Floats:
        """The mean speed in each window."""
        firsts, lasts = self.window_rows
        return (travel[lasts] - travel[firsts]) / (self.signal.times[lasts] - self.signal.times[firsts])

    def beyond_noise(self, speeds: Floats) -> float:
        """The RMS of some speeds, or of their errors, without the part that the noise of the poses explains."""
        firsts, lasts = self.window_rows
        spans = self.signal.times[lasts] - self.signal.times[firsts]
        return math.sqrt(max(np.mean(speeds**2) - 2 * np.mean((self.noise / spans) ** 2), 0.0))

    def misfit(self, values: Values) -> float:
        return self.beyond_noise(self.speeds(self.errors(values)))

    def _whitened(self, errors: Floats, memory: float) -> tuple[Floats, float]:
        drift = self.signal.usual_interval / memory**2
        innovations = np.empty(len(errors))
        logarithms = whiten(self.signal.times, errors, self.signal.is_joined, drift, innovations)
        return innovations, logarithms

    def _noise_in(self, errors: Floats) -> float:
        """Estimates the noise from how far each error lies off the line through its two neighbours."""
        is_usable: Flags = self.signal.is_joined[1:-1] & self.signal.is_joined[2:]
        intervals = np.diff(self.signal.times)
        shares = intervals[:-1] / (intervals[:-1] + intervals[1:])
        offsets = errors[1:-1] - (1 - shares) * errors[:-2] - shares * errors[2:]
        scaled = np.abs(offsets / np.sqrt(1 + shares**2 + (1 - shares) ** 2))[is_usable]
        return _MAD_TO_DEVIATION * float(np.median(scaled)) if len(scaled) else 0.0
