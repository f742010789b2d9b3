"""Estimates a measured position with a bank of Kalman filters, so that no device needs tuning.

Each filter assumes one kind of motion, and one ratio of the motion's randomness to the measurement's noise. The
estimate is the filters' mean, weighted by how well each predicted the recent readings. A filter's gain depends only on
the ratio, so the size of the noise need not be known: variances are in units of the noise variance, and each filter's
likelihood is computed for the noise size that fits that filter best. All axes share the gains and the weights, so
rotating the coordinate frame changes nothing.

A motion is white noise through a linear system with four poles. Its state is in modal form: the position is the sum
of four complex modes, and over a time dt each is multiplied by exp(pole * dt). The update is therefore exact for any
dt, and never divides by dt. The first pole is 0, and its mode is the position at which the body would come to rest.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hil.core.arrays import Floats
from hil.core.kernel import kernel, subroutine
from hil.core.time import to_seconds

Complexes = NDArray[np.complex128]

_MODES = 4
_AXES = 3
_COASTING = -0.02  # 1/s. This pole approximates a constant velocity. It cannot be 0, because poles must differ.
_RATIOS = 10.0 ** np.arange(-3, 5)  # the variance that the motion adds in _RATIO_TIME, over that of a reading
_RATIO_TIME = 0.2
_FIRST_POSITION_VARIANCE = 1e6
_FIRST_SPEED_VARIANCE = 1e4
_FORGETTING_FACTOR = 0.96  # the factor by which each new reading scales a filter's record of earlier errors
_LONGEST_GAP = 30.0  # seconds. After a longer gap the velocity is useless, and rounding would ruin the variances.
_FINEST = 1e-6  # metres. Filters with a smaller error count as equally good.
_LARGEST_SPEED_RATIO = 1.25  # the limit of a forecast's mean speed, divided by the speed at the latest reading

# A reading is a jump if its distance from the estimate exceeds the sum of three allowances: a fixed distance, the
# distance covered at an acceleration (m/s²), and a multiple of the usual error.
_JUMP_METRES = 0.25
_JUMP_ACCELERATION = 10.0
_JUMP_USUAL_ERRORS = 6.0
_FASTEST = 100.0  # m/s. This limit decides whether the second reading is a jump, as no velocity is known yet.


def _oscillator_poles(hertz: float, damping: float) -> list[complex]:
    pole = math.tau * hertz * complex(-damping, math.sqrt(1 - damping**2))
    return [pole, pole.conjugate()]


def _motions() -> list[list[tuple[float, list[complex]]]]:
    """Each motion is a sum of independent parts: a strength, and the poles that its noise passes through."""
    coasting: list[complex] = [0, _COASTING]
    return [
        [(1, coasting)],
        *([(1.0, [0j, -rate])] for rate in (1.0, 5.0)),  # a velocity that decays
        *([(1.0, [*coasting, -rate])] for rate in (0.5, 3.0)),  # an acceleration that decays
        *([(1.0, [0j, *_oscillator_poles(hertz, 0.3)])] for hertz in (0.15, 0.3, 0.6, 1.2)),  # an oscillation
        *([(0.1, coasting), (1, _oscillator_poles(hertz, 0.1))] for hertz in (0.5, 0.7, 1.0)),  # a walker's sway
    ]


@cache
def _bank() -> tuple[Complexes, Complexes, Complexes]:
    """The poles [motion, mode], the noise per second [motion, mode, mode], and each filter's first covariance."""
    motions = _motions()
    poles = np.full((len(motions), _MODES), -1, np.complex128)  # A mode that no noise drives stays at zero.
    noise = np.zeros((len(motions), _MODES, _MODES), np.complex128)
    times = np.linspace(0, _RATIO_TIME, 50)
    for number, parts in enumerate(motions):
        first = 0
        for strength, own in parts:
            modes = slice(first, first + len(own))
            first = modes.stop
            residues = np.array([1 / math.prod(pole - other for other in own if other != pole) for pole in own])
            added = np.mean(np.abs(np.exp(np.outer(times, own)) @ residues) ** 2) * _RATIO_TIME
            poles[number, modes] = own
            noise[number, modes, modes] = np.outer(residues, residues.conj()) * strength / added
    # At the start the moving modes are in their steady state, and the first mode is the position minus their sum.
    moving = poles[:, 1:]
    steady = -noise[:, 1:, 1:] / (moving[:, :, None] + moving[:, None, :].conj())
    steady = steady[:, None] * _RATIOS[:, None, None]
    steady[moving[:, 0] == _COASTING, :, 0, 0] += _FIRST_SPEED_VARIANCE / _COASTING**2
    spread = np.vstack([-np.ones(_MODES - 1), np.eye(_MODES - 1)])
    covariances = spread @ steady @ spread.T
    covariances[..., 0, 0] += _FIRST_POSITION_VARIANCE
    return poles, noise, covariances


@dataclass(frozen=True, eq=False)
class FilterState:
    """The state of the filter bank for one agent. Complex numbers are stored as pairs of floats."""

    stamp_ns: int
    origin: Floats
    """The first position, to which the modes are relative."""
    modes: Floats
    """[motion, ratio, mode, axis]"""
    covariances: Floats
    """[motion, ratio, mode, mode]"""
    records: Floats
    """[motion, ratio, 2]: decaying sums of the squared error over its variance, and of that variance's log."""
    blend: Floats
    """[motion, mode, axis]: the modes, weighted and summed over the ratios."""
    readings: float
    """The decaying count of the readings in `records`."""
    squared_misses: float
    """The decaying sum of the squared errors of the blended estimate."""
    largest_first_speed: float = _FASTEST

    @classmethod
    def first(cls, stamp_ns: int, position: Floats, largest_speed: float = _FASTEST) -> "FilterState":
        covariances = _bank()[2].copy()
        filters = covariances.shape[:2]
        modes = np.zeros((*filters, _MODES, 2 * _AXES))
        records = np.zeros((*filters, 2))
        arrays = _add_reading(modes, covariances.view(float), records, 0.0, 0.0, np.zeros(_AXES))
        return cls(stamp_ns, position, *arrays, 0.0, 0.0, largest_speed)

    def after(self, stamp_ns: int, position: Floats) -> "FilterState":
        """The state after a later reading. A jump or a long gap restarts the filters."""
        dt = to_seconds(stamp_ns - self.stamp_ns)
        error = math.dist(position.tolist(), self.at(stamp_ns).tolist())
        if dt > _LONGEST_GAP:
            return self.first(stamp_ns, position)
        if error > self._largest_error(dt):
            # If this reading is an outlier, the return to the true position must also count as a jump, not a velocity.
            return self.first(stamp_ns, position, error / dt / 4 if self.readings else _FASTEST)
        readings = _FORGETTING_FACTOR * self.readings + 1
        before = (self.modes.copy(), self.covariances.copy(), self.records.copy())
        arrays = _add_reading(*before, readings, dt, position - self.origin)
        return FilterState(
            stamp_ns, self.origin, *arrays, readings, _FORGETTING_FACTOR * self.squared_misses + error**2
        )

    def at(self, t_ns: int) -> Floats:
        """The estimated x, y and z."""
        position = self.origin.copy()
        dt = to_seconds(t_ns - self.stamp_ns)
        _predict(_bank()[0], self.blend.view(complex), dt, position, np.zeros(_AXES), np.zeros(_AXES))
        return position

    def _largest_error(self, dt: float) -> float:
        if not self.readings:
            return _JUMP_METRES + self.largest_first_speed * dt
        usual = math.sqrt(self.squared_misses / self.readings)
        return _JUMP_METRES + _JUMP_ACCELERATION * dt**2 / 2 + _JUMP_USUAL_ERRORS * usual


def _add_reading(
    modes: Floats, covariances: Floats, records: Floats, readings: float, dt: float, z: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Update the three arrays in place. Returns them, and their blend."""
    blend = np.zeros((len(modes), _MODES, 2 * _AXES))
    scratch = np.empty((_MODES + 2, _MODES), complex)
    _update(*_bank()[:2], modes.view(complex), covariances.view(complex), records, dt, z, scratch)
    _blend(modes, records, readings, np.empty(records.shape[:2]), blend)
    return modes, covariances, records, blend


@kernel
def _update(
    poles: Complexes,
    noise: Complexes,
    modes: Complexes,
    covariances: Complexes,
    records: Floats,
    dt: float,
    z: Floats,
    scratch: Complexes,
) -> None:
    """One Kalman step of every filter, in place, for the reading `z`."""
    growth = scratch[0]
    link = scratch[1]
    added = scratch[2:]
    for motion in range(len(poles)):
        for i in range(_MODES):
            growth[i] = np.exp(poles[motion, i] * dt)
        for i in range(_MODES):
            for j in range(_MODES):
                u = (poles[motion, i] + poles[motion, j].conjugate()) * dt
                if abs(u) < 0.01:  # The series of (exp(u) - 1) / u, where the division would lose precision.
                    mean_growth = 1 + u / 2 * (1 + u / 3 * (1 + u / 4 * (1 + u / 5 * (1 + u / 6))))
                else:
                    mean_growth = (growth[i] * growth[j].conjugate() - 1) / u
                added[i, j] = noise[motion, i, j] * mean_growth * dt
        for ratio in range(len(_RATIOS)):
            x = modes[motion, ratio]
            p = covariances[motion, ratio]
            variance = 1.0
            for i in range(_MODES):
                link[i] = 0  # the covariance of this mode with the position
                for j in range(_MODES):
                    p[i, j] = p[i, j] * (growth[i] * growth[j].conjugate()) + added[i, j] * _RATIOS[ratio]
                    link[i] += p[i, j]
                variance += link[i].real
            share = 1 / max(variance, 1.0)
            squared_error = 0.0
            for axis in range(_AXES):
                error = z[axis]
                for i in range(_MODES):
                    x[i, axis] *= growth[i]
                    error -= x[i, axis].real
                for i in range(_MODES):
                    x[i, axis] += link[i] * (error * share)
                squared_error += error * error
            for i in range(_MODES):
                for j in range(i + 1):
                    p[i, j] -= link[i] * link[j].conjugate() * share
                    p[j, i] = p[i, j].conjugate()
            records[motion, ratio, 0] = (
                _FORGETTING_FACTOR * records[motion, ratio, 0] + (squared_error + _FINEST**2) * share
            )
            records[motion, ratio, 1] = _FORGETTING_FACTOR * records[motion, ratio, 1] - math.log(share)


@kernel
def _blend(modes: Floats, records: Floats, readings: float, weights: Floats, blend: Floats) -> None:
    """Weigh the filters by likelihood."""
    motions, ratios = records.shape[:2]
    best = -math.inf
    total = 0.0
    for motion in range(motions):
        for ratio in range(ratios):
            weights[motion, ratio] = -readings * math.log(records[motion, ratio, 0]) - records[motion, ratio, 1]
            best = max(best, weights[motion, ratio])
    for motion in range(motions):
        for ratio in range(ratios):
            weights[motion, ratio] = math.exp(weights[motion, ratio] - best)
            total += weights[motion, ratio]
    for motion in range(motions):
        for ratio in range(ratios):
            for i in range(_MODES):
                for part in range(2 * _AXES):
                    blend[motion, i, part] += weights[motion, ratio] / total * modes[motion, ratio, i, part]


@kernel
def _predict(poles: Complexes, blend: Complexes, dt: float, position: Floats, velocity: Floats, travel: Floats) -> None:
    """Add the estimate at `dt` after the reading to `position`. `velocity` and `travel` are zeroed scratch."""
    for motion in range(len(poles)):
        for i in range(_MODES):
            # For a past time, follow the tangent: a mode that decays forwards in time grows without limit backwards.
            growth = np.exp(poles[motion, i] * dt) - 1 if dt > 0 else poles[motion, i] * dt
            for axis in range(_AXES):
                mode = blend[motion, i, axis]
                position[axis] += mode.real
                velocity[axis] += (mode * poles[motion, i]).real
                travel[axis] += (mode * growth).real
    if dt > 0:
        _limit_forecast(travel, velocity, dt)
    for axis in range(_AXES):
        position[axis] += travel[axis]


@subroutine
def _limit_forecast(travel: Floats, velocity: Floats, dt: float) -> None:
    """Keep a forecast from reversing or gaining much speed. A linear filter sees braking as the start of reversing."""
    squared_speed = max(_dot(velocity, velocity), _FINEST**2)
    backwards = min(_dot(travel, velocity), 0.0) / squared_speed
    for axis in range(_AXES):
        travel[axis] -= backwards * velocity[axis]
    share = min(_LARGEST_SPEED_RATIO * dt * math.sqrt(squared_speed / max(_dot(travel, travel), _FINEST**2)), 1.0)
    for axis in range(_AXES):
        travel[axis] *= share


@subroutine
def _dot(a: Floats, b: Floats) -> float:
    return float(a[0] * b[0] + a[1] * b[1] + a[2] * b[2])
