"""The summary of a sweep: its pass rate, its distributions and its worst runs.

Intervals are at 95%. The runs of a grid that share a seed are not independent, so intervals count seeds, not runs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from hil.core.arrays import Flags, Floats, Ints
from hil.sweeps.statistics.table import MARGIN, VALUE, Row, Table, seed_numbers

_WORST = 5  # runs that are listed


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval. A field is NaN if there were too few runs to compute it."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Distribution:
    values: Floats
    """One value for each valid run that has this figure."""
    mean: Estimate
    deviation: float
    least: float
    median: float
    greatest: float


def pass_rate(rows: Sequence[Row]) -> Estimate:
    """The share of runs that passed, with the Clopper–Pearson interval for as many trials as there are seeds.

    That interval is valid even if no run fails. An invalid or an unchecked run has not passed.
    """
    if not rows:
        return Estimate(math.nan, math.nan, math.nan)
    rate = sum(row["verdict"] == "pass" for row in rows) / len(rows)
    seeds = len({row["seed"] for row in rows})
    passed = rate * seeds
    low = stats.beta.ppf(0.025, passed, seeds - passed + 1) if rate > 0 else 0
    high = stats.beta.ppf(0.975, passed + 1, seeds - passed) if rate < 1 else 1
    return Estimate(rate, float(low), float(high))


def mean_of(figures: Floats, seeds: Ints) -> Estimate:
    """The mean, with Student's t interval. The standard error is cluster-robust, with one cluster for each seed."""
    is_known = np.isfinite(figures)
    values = figures[is_known]
    mean = float(values.mean()) if len(values) else math.nan
    distinct, clusters = np.unique(seeds[is_known], return_inverse=True)
    count = len(distinct)
    if count < 2:
        return Estimate(mean, math.nan, math.nan)
    residuals = np.bincount(clusters, values - mean)
    error = math.sqrt(count / (count - 1) * (residuals**2).sum()) / len(values)
    half_width = float(stats.t.ppf(0.975, count - 1)) * error
    return Estimate(mean, mean - half_width, mean + half_width)


def distribution_of(figures: Floats, seeds: Ints) -> Distribution:
    values = figures[np.isfinite(figures)]
    deviation = float(values.std(ddof=1)) if len(values) > 1 else math.nan
    quantiles = np.quantile(values, [0, 0.5, 1]).tolist() if len(values) else [math.nan] * 3
    return Distribution(values, mean_of(figures, seeds), deviation, *quantiles)


def distributions(table: Table) -> dict[str, Distribution]:
    seeds = seed_numbers(table.valid)
    return {column: distribution_of(table.figures(column), seeds) for column in table.outputs}


def worst_runs(table: Table) -> list[Row]:
    """First invalid runs (not so many that they hide all failures), then failed runs, then the nearest misses.

    A check that fails without a value waited for something that never happened, which is worse than any margin.
    """
    unmet = np.zeros(len(table.valid), np.int64)
    closest = np.full(len(table.valid), math.inf)
    for check, margins in relative_margins(table).items():
        unmet += _failed_without_value(table, check)
        closest = np.fmin(closest, margins)
    ranked = [table.valid[index] for index in np.lexsort((closest, -unmet))]
    failed = [row for row in ranked if row["verdict"] == "fail"]
    others = [row for row in ranked if row["verdict"] != "fail"]
    invalid = [row for row in table.rows if row["verdict"] == "invalid"]
    return [*invalid[: max(2, _WORST - len(failed))], *failed, *others][:_WORST]


def relative_margins(table: Table) -> dict[str, Floats]:
    """By check, each valid run's margin in standard deviations, because checks have different units.

    The margin of a check that fails without a value can be in another unit, such as metres for seconds. So it is
    compared only with others of that kind.
    """
    found = {}
    for check in (column.removeprefix(MARGIN) for column in table.columns if column.startswith(MARGIN)):
        margins = table.figures(MARGIN + check)
        is_unmet = _failed_without_value(table, check)
        for group in (is_unmet, ~is_unmet):
            margins[group] = _in_deviations(margins[group])
        found[check] = margins
    return found


def _failed_without_value(table: Table, check: str) -> Flags:
    unmet = [row.get(VALUE + check) is None and check in table.failed_checks(row) for row in table.valid]
    return np.array(unmet, np.bool_)


def _in_deviations(margins: Floats) -> Floats:
    """NaN for margins that are all the same, because they cannot rank the runs."""
    varies = len(np.unique(margins[np.isfinite(margins)])) > 1
    return margins / (float(np.nanstd(margins)) if varies else math.nan)
