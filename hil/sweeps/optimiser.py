"""Chooses the next runs of a search, from the margins of the runs so far.

A run costs seconds, and a formula microseconds. So the margins of one check are interpolated by radial basis functions,
and scipy's differential evolution finds the least of that model (after Regis and Shoemaker 2007). The runs of one batch
weigh distance from earlier runs more and more, from none to pure exploration.

Margins vary with the seed in no orderly way. Runs that refine a near failure keep its seed. The others try new ones.
"""

import itertools
from collections.abc import Iterable

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.optimize import differential_evolution
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from hil.analysis.result import CheckResult
from hil.core.arrays import Floats
from hil.sweeps.design import Parameters, Range, Trial, value_at

_FIRST_RUNS = 8  # that are spread evenly, before there is a model
_EXPLORATION = (0.0, 0.3, 1.0, 3.0)  # the weight of distance against the model, in turn
_SMOOTHING = 1e-4  # for the runs with the seed of the nearest failure
_SMOOTHING_OF_OTHER_SEEDS = 3e-3
_SPACING = 0.01  # as a share of each range. A run this near to an earlier one would show little that is new.
_MOST_MODELLED = 200  # runs with the least margins, as the cost of a model grows with the cube of their number
_FLOOR = 3  # A check whose least margin this many runs share cannot be pushed further.


class Optimiser:
    """The choices depend only on the results so far, and not on how many processes make the runs."""

    def __init__(self, parameters: Parameters, first_seed: int) -> None:
        self._parameters = parameters
        self._random = np.random.default_rng(first_seed)
        self._even = qmc.Halton(max(len(parameters), 1), seed=self._random)
        self._seeds = itertools.count(first_seed)
        self._trials: list[Trial] = []
        self._points: list[Floats] = []
        """For each trial, its position in the model's space."""
        self._margins: dict[str, dict[int, float]] = {}
        """By check, and then by the index of the trial."""
        self._judged: list[int] = []
        self._indices: dict[Trial, int] = {}

    def ask(self, count: int) -> list[Trial]:
        checks = self._promising_checks() if self._parameters and len(self._judged) >= _FIRST_RUNS else []
        for _ in range(count):
            if checks:
                self._add(*self._most_promising(checks))
            else:
                self._add(self._even.random(1)[0][: len(self._parameters)], None)
        return self._trials[-count:]

    def tell(self, trial: Trial, checks: Iterable[CheckResult]) -> None:
        index = self._indices[trial]
        self._judged.append(index)
        for check in checks:
            if check.margin is not None:
                self._margins.setdefault(check.name, {})[index] = check.margin

    def _add(self, shares: Floats, seed: object) -> None:
        values = tuple(map(value_at, self._parameters.values(), shares.tolist()))
        trial = Trial(seed, values) if isinstance(seed, int) else None
        if trial is None or trial in self._indices:
            trial = Trial(next(self._seeds), values)
        self._indices[trial] = len(self._trials)
        self._trials.append(trial)
        self._points.append(self._embedded(shares[None])[0])

    def _promising_checks(self) -> list[str]:
        """The checks whose margins vary, those first that came nearest to 0 for their spread. Their units differ."""
        nearness = {}
        for name in self._margins:
            margins = self._margins_of(name)
            if np.ptp(margins) > 1e-9:
                is_at_floor = np.count_nonzero(margins <= margins.min() + 1e-9) >= _FLOOR
                nearness[name] = (is_at_floor, margins.min() / np.ptp(margins))
        return sorted(nearness, key=nearness.__getitem__)

    def _margins_of(self, check: str) -> Floats:
        """The margins of each judged trial. A passed check without a margin was far from failing."""
        margins = self._margins[check]
        greatest = max(margins.values())
        return np.array([margins.get(index, greatest) for index in self._judged])

    def _most_promising(self, checks: list[str]) -> tuple[Floats, object]:
        """The shares of the parameters' ranges for the next run, and its seed, or None for a new one."""
        turn, place = divmod(len(self._trials), len(_EXPLORATION))
        # Every other run goes to the most promising check. The rest go to all checks in turn.
        margins = self._margins_of(checks[(2 * turn + place // 2) % len(checks) if place % 2 else 0])
        order = np.argsort(margins, kind="stable")[:_MOST_MODELLED]
        indices = np.array(self._judged)[order]
        seed = self._trials[indices[0]].seed
        has_seed = np.array([self._trials[index].seed == seed for index in indices])
        earlier = np.array(self._points)
        model = RBFInterpolator(
            earlier[indices],
            (margins[order] - margins.min()) / np.ptp(margins),
            kernel="multiquadric",
            epsilon=2.0,
            smoothing=np.where(has_seed, _SMOOTHING, _SMOOTHING_OF_OTHER_SEEDS),
        )

        def cost(shares: Floats) -> Floats:
            points = self._embedded(shares.T)
            distances = cdist(points, earlier).min(axis=1)
            costs: Floats = model(points) - _EXPLORATION[place] * distances + 0.05 * np.exp(-distances / _SPACING)
            return costs

        bounds = [(0.0, 1 - 1e-9)] * len(self._parameters)
        options = {"vectorized": True, "updating": "deferred", "polish": False, "maxiter": 30}
        best = differential_evolution(cost, bounds, seed=self._random, **options)
        return best.x, seed if place < len(_EXPLORATION) / 2 else None

    def _embedded(self, shares: Floats) -> Floats:
        """[n, k]: a range or a list of numbers is one axis. Another list has no order, and one axis for each item."""
        axes = [np.empty((len(shares), 0))]
        for values, column in zip(self._parameters.values(), shares.T, strict=True):
            if isinstance(values, Range):
                count = values.high - values.low + 1
                axes.append((np.floor(column * count) / (count - 1) if values.is_whole else column)[:, None])
                continue
            chosen = (column * len(values)).astype(np.int64)
            if all(isinstance(value, int | float) for value in values):
                axes.append(np.argsort(np.argsort(np.array(values)))[chosen, None] / max(len(values) - 1, 1))
            else:
                axes.append(np.eye(len(values))[chosen] / 2)
        return np.hstack(axes)
