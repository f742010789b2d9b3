"""Whether two sweeps differ by more than chance. Every test is two-sided."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from scipy import stats

from hil.analysis.sweeps.summary import Distribution, Estimate, distributions, pass_rate
from hil.analysis.sweeps.table import Table

SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Difference:
    """`t`, `f` and `ks` are p-values: NaN where a sweep has under two values."""

    before: Distribution
    after: Distribution
    t: float
    """Welch's test, for the means."""
    f: float
    """The F test, for the variances."""
    ks: float
    """The Kolmogorov–Smirnov test, for the whole distributions."""

    @property
    def findings(self) -> list[str]:
        tests = {"mean": self.t, "spread": self.f, "distribution": self.ks}
        return [name for name, p in tests.items() if p < SIGNIFICANT]


@dataclass(frozen=True)
class Comparison:
    before: Estimate
    after: Estimate
    p: float
    """Of Fisher's exact test, for these two pass rates."""
    figures: dict[str, Difference]
    """For each column that both have."""


def compare(before: Table, after: Table) -> Comparison:
    old, new = distributions(before), distributions(after)
    passes = [[row["verdict"] == "pass" for row in table.rows] for table in (before, after)]
    p = stats.fisher_exact([[each.count(True), each.count(False)] for each in passes]).pvalue
    figures = {column: _difference(old[column], new[column]) for column in new if column in old}
    return Comparison(pass_rate(before.rows), pass_rate(after.rows), float(p), figures)


def _difference(before: Distribution, after: Distribution) -> Difference:
    old, new = before.values, after.values
    if min(len(old), len(new)) < 2:
        return Difference(before, after, math.nan, math.nan, math.nan)
    # scipy warns of samples that hardly vary, which deterministic models often give.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        ks = float(stats.ks_2samp(old, new).pvalue)
        if not (np.ptp(old) or np.ptp(new)):
            return Difference(before, after, float(old[0] == new[0]), 1.0, ks)
        t = float(stats.ttest_ind(old, new, equal_var=False).pvalue)
        ratio, null = old.var(ddof=1) / new.var(ddof=1), stats.f(len(old) - 1, len(new) - 1)
    return Difference(before, after, t, min(2 * float(min(null.cdf(ratio), null.sf(ratio))), 1.0), ks)
