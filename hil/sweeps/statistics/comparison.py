"""Whether two sweeps differ by more than chance. All p-values are corrected for the number of tests."""

import math
from dataclasses import dataclass

import numpy as np

from hil.sweeps.statistics.labels import SweepLabel, mismatches
from hil.sweeps.statistics.paired_tests import distribution_test, holm, mean_test, sign_test, spread_test
from hil.sweeps.statistics.pairing import Pairing, Pairs
from hil.sweeps.statistics.summary import Distribution, Estimate, distribution_of, pass_rate
from hil.sweeps.statistics.table import Table

SIGNIFICANT = 0.05

_THIS_SWEEP = "this sweep"


@dataclass(frozen=True)
class Difference:
    """One figure, compared over the pairs in which both runs have it. With too few seeds, a p-value is NaN."""

    before: Distribution
    after: Distribution
    t: float
    """The p-value for the means."""
    f: float
    """The p-value for the spreads."""
    ks: float
    """The p-value for the whole distributions."""
    missing: float
    """The p-value for how often a run has no such figure, as when a robot never arrives."""

    @property
    def findings(self) -> list[str]:
        tests = {"mean": self.t, "spread": self.f, "distribution": self.ks, "runs without it": self.missing}
        return [name for name, p in tests.items() if p < SIGNIFICANT]


@dataclass(frozen=True)
class Comparison:
    seeds: int
    """The number of seeds that both sweeps have. The runs of other seeds are left out."""
    before: Estimate
    after: Estimate
    p: float
    """The p-value for the two pass rates. NaN if a sweep had no checks."""
    figures: dict[str, Difference]
    """For each column that both sweeps have."""
    this: SweepLabel
    """The sweep that gave `after`."""
    other: SweepLabel
    mismatches: tuple[str, ...]
    """Why the two may not be comparable."""


def compare(before: Table, after: Table, before_name: str = "the other sweep") -> Comparison:
    pairing = Pairing(before, after)
    figures = {column: pairing.figures(column) for column in after.outputs if column in before.outputs}
    passes = pairing.shares("pass")
    p_of_passing = math.nan if before.is_unchecked or after.is_unchecked else sign_test(passes)
    p_values = [p_of_passing, *(p for pairs in figures.values() for p in _test(pairs))]
    corrected = holm(np.array(p_values))
    differences = {}
    for (column, pairs), tests in zip(figures.items(), corrected[1:].reshape(-1, 4).tolist(), strict=True):
        differences[column] = Difference(*_distributions(pairs), *tests)
    old, new = pairing.rows
    return Comparison(
        seeds=len(np.unique(passes.seeds)),
        before=pass_rate(old),
        after=pass_rate(new),
        p=float(corrected[0]),
        figures=differences,
        this=SweepLabel.of(after, _THIS_SWEEP),
        other=SweepLabel.of(before, before_name),
        mismatches=tuple(mismatches(before, after, before_name, _THIS_SWEEP)),
    )


def _test(pairs: Pairs) -> tuple[float, float, float, float]:
    """The p-values, in the order of the fields of `Difference`."""
    complete = _complete(pairs)
    lacking = Pairs(pairs.seeds, np.isnan(pairs.before).astype(float), np.isnan(pairs.after).astype(float))
    return mean_test(complete), spread_test(complete), distribution_test(complete), sign_test(lacking)


def _distributions(pairs: Pairs) -> tuple[Distribution, Distribution]:
    seeds, before, after = _complete(pairs)
    return distribution_of(before, seeds), distribution_of(after, seeds)


def _complete(pairs: Pairs) -> Pairs:
    return pairs.where(np.isfinite(pairs.before) & np.isfinite(pairs.after))
