"""Which checks failed in a sweep, and how near the listed runs came to their limits. Every display shows these."""

import math
from dataclasses import dataclass

from hil.sweeps.statistics.summary import relative_margins
from hil.sweeps.statistics.table import MARGIN, VALUE, Row, Table
from hil.sweeps.statistics.units import Units


@dataclass(frozen=True)
class Score:
    """What one check found in one run."""

    check: str
    value: float | None
    margin: float | None
    unit: str


@dataclass(frozen=True)
class CheckFailures:
    check: str
    runs: int
    """The number of valid runs in which the check failed."""
    worst: Row
    score: Score
    """The score of the worst run."""


def failures_by_check(table: Table, units: Units) -> list[CheckFailures]:
    """Each check that failed in any valid run. The one that failed most often comes first."""
    failed: dict[str, list[tuple[Score, Row]]] = {}
    for row in table.valid:
        for check in table.failed_checks(row):
            failed.setdefault(check, []).append((_score(row, check, units), row))
    found = []
    for check, runs in failed.items():
        score, row = min(runs, key=lambda run: _badness(run[0]))
        found.append(CheckFailures(check, len(runs), row, score))
    return sorted(found, key=lambda each: (-each.runs, each.check))


def scores_of(row: Row, table: Table, units: Units) -> list[Score]:
    """The run's failed checks or, if none failed, the check that came nearest to it. An invalid run has neither."""
    if row["verdict"] == "invalid":
        return []
    if failed := table.failed_checks(row):
        return [_score(row, check, units) for check in failed]
    index = table.valid.index(row)
    relative = {check: margins[index] for check, margins in relative_margins(table).items()}
    ranked = {check: margin for check, margin in relative.items() if not math.isnan(margin)}
    # Margins that are the same in all runs cannot be compared across their units, so each of those is given.
    nearest = [min(ranked, key=ranked.__getitem__)] if ranked else relative
    return [_score(row, check, units) for check in nearest]


def _score(row: Row, check: str, units: Units) -> Score:
    value = _number(row, VALUE + check)
    return Score(check, value, _number(row, MARGIN + check), units.of_result(check, value))


def _number(row: Row, column: str) -> float | None:
    cell = row.get(column)
    return None if cell is None else float(cell)


def _badness(score: Score) -> tuple[bool, float]:
    """The least is the worst. As among the worst runs, a failure without a value is worse than any margin."""
    return score.value is not None, -math.inf if score.margin is None else score.margin
