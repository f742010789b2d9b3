"""How the results of a sweep depend on one parameter, with all else averaged out."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from hil.core.arrays import Floats, Ints
from hil.core.time import parse_duration
from hil.sweeps.statistics.summary import Estimate, mean_of, pass_rate
from hil.sweeps.statistics.table import Cell, Table, seed_numbers

_MOST_BINS = 10


@dataclass(frozen=True)
class Sensitivity:
    share: float
    """Epsilon squared: the share of the figure's variance that the parameter explains, beyond what chance would."""
    correlation: float
    """Spearman's rank correlation. NaN for a parameter that is not a number."""


class Response:
    """Groups the runs by the parameter's value. If the values hardly repeat, the groups are bins of equal count."""

    def __init__(self, table: Table, parameter: str) -> None:
        self._table = table
        cells = [row[parameter] for row in table.rows]
        numbers = np.array([_as_number(cell) for cell in cells])
        self._numbers = numbers
        self._is_valid = np.array([row["verdict"] != "invalid" for row in table.rows])
        self.is_numeric = bool(np.isfinite(numbers).all())
        is_a_duration = self.is_numeric and any(isinstance(cell, str) for cell in cells)
        self.label = f"{parameter} (s)" if is_a_duration else parameter
        """Values such as `20ms` become levels in seconds. Any other number is in the unit that the user wrote it in."""
        self.levels: list[Cell]
        """The parameter's value in each group. For a bin, this is the mean."""
        self._groups: Ints
        if self.is_numeric:
            self._groups = _group(numbers)
            self.levels = [float(numbers[self._groups == group].mean()) for group in range(self._groups.max() + 1)]
        else:
            self.levels = list(dict.fromkeys(cells))
            self._groups = np.array([self.levels.index(cell) for cell in cells])

    def pass_rates(self) -> list[Estimate]:
        members = (np.flatnonzero(self._groups == group) for group in range(len(self.levels)))
        return [pass_rate([self._table.rows[index] for index in indices]) for indices in members]

    def means(self, column: str) -> list[Estimate]:
        figures = self._table.figures(column)
        groups = self._groups[self._is_valid]
        seeds = seed_numbers(self._table.valid)
        return [mean_of(figures[groups == group], seeds[groups == group]) for group in range(len(self.levels))]

    def sensitivity(self, figures: Floats) -> Sensitivity:
        """`figures` has one value for each valid run."""
        is_known = np.isfinite(figures)
        values = figures[is_known]
        numbers = self._numbers[self._is_valid][is_known]
        _, groups, sizes = np.unique(self._groups[self._is_valid][is_known], return_inverse=True, return_counts=True)
        if not 1 < len(sizes) < len(values) or not np.ptp(values):
            return Sensitivity(math.nan, math.nan)
        residuals = values - (np.bincount(groups, values) / sizes)[groups]
        unexplained = (residuals**2).sum() / (len(values) - len(sizes)) / values.var(ddof=1)
        correlation = stats.spearmanr(numbers, values).statistic if self.is_numeric else math.nan
        return Sensitivity(max(1 - float(unexplained), 0.0), float(correlation))


def _group(numbers: Floats) -> Ints:
    distinct, groups = np.unique(numbers, return_inverse=True)
    if len(distinct) <= 2:
        return groups
    has_repeats = len(distinct) < len(numbers)
    if has_repeats and np.ptp(np.bincount(groups)) == 0:  # In a grid, every value occurs equally often.
        return groups
    bins = min(max(math.isqrt(len(numbers)), 2), _MOST_BINS)
    if len(distinct) <= bins:
        return groups
    ranks = stats.rankdata(numbers, "min") - 1
    return np.unique(ranks * bins // len(numbers), return_inverse=True)[1]


def _as_number(cell: Cell) -> float:
    try:
        return cell if isinstance(cell, int | float) else parse_duration(cell)
    except ValueError:
        return math.nan
