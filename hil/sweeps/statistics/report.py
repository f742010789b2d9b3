"""The report of a sweep, as one HTML page."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from markupsafe import Markup

from hil.analysis.report import charts
from hil.analysis.report.page import render
from hil.core.wording import counted
from hil.sweeps.statistics.comparison import Comparison
from hil.sweeps.statistics.failures import failures_by_check, scores_of
from hil.sweeps.statistics.response import Response
from hil.sweeps.statistics.summary import Estimate, distributions, pass_rate, worst_runs
from hil.sweeps.statistics.table import Row, Table
from hil.sweeps.statistics.units import Units

_MOST_CHARTED = 12  # figures
_CURVE_POINTS = 200


def render_sweep(
    name: str,
    verdict: str,
    notes: Sequence[str],
    table: Table,
    units: Units,
    command: Callable[[Row], str],
    comparison: Comparison | None,
) -> str:
    found = distributions(table)
    varying = [column for column, each in found.items() if each.least < each.greatest]
    figures = {column: table.figures(column) for column in varying}
    if not table.is_unchecked:
        figures = {"passing": np.array([row["verdict"] == "pass" for row in table.valid], np.float64)} | figures
    return str(
        render(
            "sweep.html",
            title=f"{name}: sweep",
            name=name,
            verdict=verdict,
            notes=notes,
            table=table,
            verdicts=Counter(row["verdict"] for row in table.rows),
            rate=pass_rate(table.rows),
            failures=failures_by_check(table, units),
            worst=[(row, scores_of(row, table, units)) for row in worst_runs(table)],
            units=units,
            counted=counted,
            command=command,
            distributions=found,
            charted=varying[:_MOST_CHARTED],
            uncharted=varying[_MOST_CHARTED:],
            figures=figures,
            responses={parameter: Response(table, parameter) for parameter in table.parameters},
            comparison=comparison,
            histogram=charts.histogram,
            response_curve=_response_curve,
            cumulative=_cumulative,
        )
    )


def _response_curve(levels: list[float], estimates: list[Estimate], x: str, y: str) -> Markup:
    curve = [(level, each.value) for level, each in zip(levels, estimates, strict=True)]
    lows = [(level, each.low) for level, each in zip(levels, estimates, strict=True)]
    highs = [(level, each.high) for level, each in zip(levels, estimates, strict=True)]
    return charts.lines({"estimate": curve, "95% interval": [*lows, (np.nan, np.nan), *highs]}, x, y)


def _cumulative(comparison: Comparison, column: str, x: str) -> Markup:
    difference = comparison.figures[column]
    shares = np.linspace(0, 1, _CURVE_POINTS)
    sides = {comparison.this.name: difference.after.values, comparison.other.name: difference.before.values}
    curves = {
        name: np.column_stack([np.quantile(values, shares, method="inverted_cdf"), shares])
        for name, values in sides.items()
        if len(values)
    }
    return charts.lines(curves, x, "share of runs at or below")
