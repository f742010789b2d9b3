"""The statistics against known answers, and the page in a browser."""

import math

import numpy as np
import pytest

from hil.analysis.sweeps.comparison import compare
from hil.analysis.sweeps.report import render_sweep
from hil.analysis.sweeps.response import Response
from hil.analysis.sweeps.summary import distributions, pass_rate, worst_runs
from hil.analysis.sweeps.table import Table


def table(figures, verdicts=None, name="value.x", **parameters):
    rows = [
        {"seed": index + 1, **{key: values[index] for key, values in parameters.items()}}
        | {"verdict": verdicts[index] if verdicts else "pass", name: figure, "failed": None, "problem": None}
        for index, figure in enumerate(figures)
    ]
    return Table(tuple(parameters), rows)


def test_a_sweep_without_a_failure_still_bounds_the_failure_rate():
    rate = pass_rate(table([0] * 100).rows)
    assert (rate.value, rate.low, rate.high) == pytest.approx((1, 0.025 ** (1 / 100), 1))


def test_figures_leave_out_invalid_runs_and_missing_values():
    found = distributions(table([1, 2, 3, None, 99], ["pass", "pass", "fail", "fail", "invalid"]))["value.x"]
    reach = 4.3027 / math.sqrt(3)  # Student's t for two degrees of freedom
    assert (found.mean.low, found.mean.high, found.greatest) == pytest.approx((2 - reach, 2 + reach, 3), abs=1e-4)


def test_invalid_runs_do_not_crowd_failures_out_of_the_worst():
    runs = table([0.2, -1, -3, 0.1, *[None] * 5], ["pass", "fail", "fail", "pass", *["invalid"] * 5], "margin.x")
    assert [row["seed"] for row in worst_runs(runs)] == [5, 6, 7, 3, 2]
    assert [row["seed"] for row in worst_runs(Table((), runs.rows[:4]))] == [3, 2, 4, 1]


def test_sensitivity_finds_each_parameters_share_of_the_variance():
    a, b, idle = np.random.default_rng(1).uniform(-1, 1, (3, 2000))
    runs = table(a + b**2, a=a, b=b, idle=idle, side=np.where(a > 0, "east", "west").tolist())
    found = {name: Response(runs, name).sensitivity(runs.figures("value.x")) for name in runs.parameters}
    # The variances are 1/3 for a, 4/45 for b² and 1/4 for a's sign. The tolerance is three standard errors.
    assert [each.share for each in found.values()] == pytest.approx([15 / 19, 4 / 19, 0, 45 / 76], abs=0.05)
    assert found["a"].correlation > 0.8 > 0.1 > abs(found["b"].correlation)


def test_a_response_has_a_point_for_each_value_of_a_grid_in_order():
    response = Response(table([1, 2, 3, 5], ["pass", "fail", "pass", "pass"], period=["1s", "20ms"] * 2), "period")
    assert response.levels == [0.02, 1]
    assert [each.value for each in response.means("value.x")] == [3.5, 2]
    assert [each.value for each in response.pass_rates()] == [0.5, 1]


def test_the_tests_give_the_textbook_values():
    comparison = compare(table([1, 2, 3], ["fail"] * 3), table([4, 6, 8]))
    found = comparison.figures["value.x"]
    # F(2, 2) has the distribution x / (1 + x). Of the 20 orders of two triples, 2 part them wholly.
    assert (found.f, found.ks, comparison.p) == pytest.approx((2 * 0.25 / 1.25, 0.1, 0.1))
    # With equal variances and two values each, t has two degrees of freedom: p = 1 − t / √(2 + t²).
    assert compare(table([0, 2]), table([4, 6])).figures["value.x"].t == pytest.approx(1 - math.sqrt(0.8))


@pytest.mark.parametrize(
    ("change", "findings"),
    [(lambda x: x, []), (lambda x: x + 1, ["mean", "distribution"]), (lambda x: 3 * x, ["spread", "distribution"])],
)
def test_a_comparison_names_what_differs(change, findings):
    before, after = np.random.default_rng(1).normal(size=(2, 200))
    assert compare(table(before), table(change(after))).figures["value.x"].findings == findings


def test_figures_that_never_vary_can_be_compared():
    same, other = (compare(table([1] * 9), table([value] * 9)).figures["value.x"] for value in (1, 2))
    assert (same.findings, other.findings) == ([], ["mean", "distribution"])


@pytest.mark.parametrize("verdicts", [["pass"], ["invalid"] * 3, ["pass", "fail", "invalid"] * 8])
def test_the_page_shows_any_sweep_and_keeps_names_as_text(page, verdicts):
    count, name = len(verdicts), "<img src=x>"
    runs = table(range(count), verdicts, f"value.{name}", speed=range(count), mind=[name, "b", "b"] * count)
    page.set_content(render_sweep(name, "fail", [name], runs, lambda row: f"hil run {name}", compare(runs, runs)))
    assert page.inner_text("#summary") == f"{verdicts.count('pass')} of {count} runs passed."
    assert (page.inner_text("h1"), page.text_content("header .warning")) == (name, f"Note: {name}")
    assert page.locator("img").count() == 0
    assert page.locator("#responses .plot").count() == (2 if count > 3 else 1)
    assert "nan" not in page.inner_text("main").lower()
