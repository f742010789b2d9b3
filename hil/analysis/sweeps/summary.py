"""A sweep in a few figures. Intervals are at 95%."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from hil.analysis.sweeps.table import MARGIN, Row, Table
from hil.core.arrays import Floats

_WORST = 5


@dataclass(frozen=True)
class Estimate:
    """With its confidence interval. What there were too few runs for is NaN."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Distribution:
    values: Floats
    """Of the valid runs that have one."""
    mean: Estimate
    deviation: float
    least: float
    median: float
    greatest: float


def pass_rate(rows: Sequence[Row]) -> Estimate:
    """With the interval of Clopper and Pearson, which holds where no run fails. An invalid run has not passed."""
    passed = sum(row["verdict"] == "pass" for row in rows)
    low, high = stats.binomtest(passed, len(rows)).proportion_ci()
    return Estimate(passed / len(rows), float(low), float(high))


def mean_of(figures: Floats) -> Estimate:
    """With Student's interval."""
    values = figures[np.isfinite(figures)]
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else math.nan, math.nan, math.nan)
    mean, reach = float(values.mean()), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return Estimate(mean, mean - reach, mean + reach)


def distributions(table: Table) -> dict[str, Distribution]:
    found = {}
    for column in table.outputs:
        values = table.figures(column)
        values = values[np.isfinite(values)]
        deviation = float(values.std(ddof=1)) if len(values) > 1 else math.nan
        quantiles = np.quantile(values, [0, 0.5, 1]).tolist() if len(values) else [math.nan] * 3
        found[column] = Distribution(values, mean_of(values), deviation, *quantiles)
    return found


def worst_runs(table: Table) -> list[Row]:
    """The invalid ones, though not so many as to hide all failures; the failed ones; the nearest misses.

    Checks have different units, so a margin counts in standard deviations of that check's margins.
    """
    closest = np.full(len(table.valid), math.inf)
    for margins in (table.figures(column) for column in table.columns if column.startswith(MARGIN)):
        if len(np.unique(margins[np.isfinite(margins)])) > 1:
            closest = np.fmin(closest, margins / np.nanstd(margins))
    ranked = [table.valid[index] for index in np.argsort(closest, kind="stable")]
    failed, passed = ([row for row in ranked if row["verdict"] == verdict] for verdict in ("fail", "pass"))
    invalid = [row for row in table.rows if row["verdict"] == "invalid"]
    return [*invalid[: max(2, _WORST - len(failed))], *failed, *passed][:_WORST]
