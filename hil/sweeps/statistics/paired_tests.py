"""Two-sided tests on pairs of runs. The pairs of one seed are not independent, so each seed counts once.

Each test returns a p-value; NaN if there are too few seeds; or `NO_DIFFERENCE`.
"""

import math
import warnings

import numpy as np
from scipy import stats

from hil.core.arrays import Floats
from hil.sweeps.statistics.pairing import Pairs

NO_DIFFERENCE = math.inf
"""No seed differs. Such a test could not have found anything, so `holm` does not count it."""

_ROUNDING = 1e-9  # of the largest value
_PERMUTATIONS = 10_000
_BATCH = 100  # permutations at a time, to bound the memory


def sign_test(pairs: Pairs) -> float:
    """With one pair for each seed and values of 0 or 1, this is McNemar's exact test."""
    differences = _differences_by_seed(pairs)
    if not len(differences):
        return math.nan
    if not differences.any():
        return NO_DIFFERENCE
    return float(stats.binomtest(np.count_nonzero(differences > 0), np.count_nonzero(differences)).pvalue)


def mean_test(pairs: Pairs) -> float:
    """The paired t test."""
    differences = _differences_by_seed(pairs)
    if len(differences) < 2:
        return math.nan
    if not differences.any():
        return NO_DIFFERENCE
    # scipy warns of samples that hardly vary, which deterministic models often give.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return float(stats.ttest_1samp(differences, 0).pvalue)


def spread_test(pairs: Pairs) -> float:
    """Brown and Forsythe's test, which compares distances from the median, but on pairs."""
    if not len(pairs.seeds):
        return math.nan
    before, after = (abs(values - np.median(values)) for values in (pairs.before, pairs.after))
    return mean_test(Pairs(pairs.seeds, before, after))


def distribution_test(pairs: Pairs) -> float:
    """A permutation test of the Kolmogorov–Smirnov statistic. Each permutation swaps the pairs of random seeds."""
    distinct, seeds = np.unique(pairs.seeds, return_inverse=True)
    if len(distinct) < 2:
        return math.nan
    after = _after_without_rounding(pairs)
    if np.array_equal(pairs.before, after):
        return NO_DIFFERENCE
    pooled = np.concatenate([pairs.before, after])
    order = pooled.argsort()
    sides = np.repeat(np.array([1, -1], np.int8), len(seeds))[order]
    owners = np.tile(seeds, 2)[order]
    ends_a_tie = np.diff(pooled[order], append=math.inf) > 0
    observed = abs(sides.cumsum()[ends_a_tie]).max()
    random = np.random.default_rng(0)  # The same tables give the same answer.
    as_large = 0
    for _ in range(_PERMUTATIONS // _BATCH):
        exchanges = random.choice(np.array([1, -1], np.int8), (_BATCH, len(distinct)))
        gaps = (sides * exchanges[:, owners]).cumsum(axis=1, dtype=np.int32)[:, ends_a_tie]
        as_large += int(np.count_nonzero(abs(gaps).max(axis=1) >= observed))
    return (as_large + 1) / (_PERMUTATIONS + 1)


def holm(p_values: Floats) -> Floats:
    """Holm's correction: if the sweeps do not differ, the chance that any result is under a level is that level."""
    counted = np.flatnonzero(np.isfinite(p_values))
    order = counted[p_values[counted].argsort()]
    corrected = p_values.copy()
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1.0)


def _after_without_rounding(pairs: Pairs) -> Floats:
    """`pairs.after`, with differences as small as rounding errors removed.

    A paired test would find even a difference in the last bit, if all seeds have it.
    """
    tolerance = _ROUNDING * abs(pairs.before).max(initial=0)
    return np.where(abs(pairs.after - pairs.before) <= tolerance, pairs.before, pairs.after)


def _differences_by_seed(pairs: Pairs) -> Floats:
    _, seeds, counts = np.unique(pairs.seeds, return_inverse=True, return_counts=True)
    differences: Floats = np.bincount(seeds, _after_without_rounding(pairs) - pairs.before) / counts
    return differences
