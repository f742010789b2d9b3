"""The statistics against known answers, and the page in a browser."""

import math

import numpy as np
import pytest

from hil.sweeps.statistics.comparison import compare
from hil.sweeps.statistics.report import render_sweep
from hil.sweeps.statistics.response import Response
from hil.sweeps.statistics.summary import distributions, pass_rate, worst_runs
from hil.sweeps.statistics.table import Table
from hil.sweeps.statistics.units import Units
from tests.sweeps.support import table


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


def test_never_arriving_is_worse_than_any_lateness():
    """The margin of a robot that never arrives is in metres, and that of a late one in seconds."""
    outcomes = [(8, 2), (11.5, -1.5), (None, -0.2), (40, -30), (None, -3)]
    rows = [
        {"seed": seed, "verdict": "fail" if margin < 0 else "pass", "failed": "a; b" if margin < 0 else None}
        | {"value.b": value, "margin.b": margin}
        for seed, (value, margin) in enumerate(outcomes, start=1)
    ]
    assert [row["seed"] for row in worst_runs(Table((), rows))] == [5, 3, 4, 2, 1]


def test_a_request_that_is_never_completed_is_worst_and_a_check_that_passes_without_a_value_is_not():
    rows = [
        {"seed": 1, "failed": "wait", "value.wait": 70, "margin.wait": -10, "value.gap": None, "margin.gap": None},
        {"seed": 2, "failed": "wait", "value.wait": 90, "margin.wait": -30, "value.gap": 2, "margin.gap": 1},
        {"seed": 3, "failed": "wait", "value.wait": None, "margin.wait": 20, "value.gap": 2, "margin.gap": 1},
    ]
    assert [row["seed"] for row in worst_runs(Table((), [row | {"verdict": "fail"} for row in rows]))] == [3, 2, 1]


def test_more_points_of_a_grid_with_the_same_seeds_do_not_narrow_the_intervals():
    once = table([1, 2, 3, 7], ["pass", "pass", "pass", "fail"])
    repeated = Table(("idle",), [row | {"idle": idle} for row in once.rows for idle in range(10)])
    assert pass_rate(repeated.rows) == pass_rate(once.rows)
    assert vars(distributions(repeated)["value.x"].mean) == pytest.approx(vars(distributions(once)["value.x"].mean))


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


@pytest.mark.parametrize("verdicts", [["pass"], ["invalid"] * 3, ["pass", "fail", "invalid"] * 8])
def test_the_page_shows_any_sweep_and_keeps_names_as_text(page, verdicts):
    count, name = len(verdicts), "<img src=x>"
    runs = table(range(count), verdicts, f"value.{name}", speed=range(count), mind=[name, "b", "b"] * count)
    comparison = compare(runs, runs, name)
    page.set_content(render_sweep(name, "fail", [name], runs, Units(), lambda row: f"hil run {name}", comparison))
    assert page.inner_text("#summary") == f"{verdicts.count('pass')} of {count} run{'s' if count > 1 else ''} passed."
    assert (page.inner_text("h1"), page.text_content("header .warning")) == (name, f"Note: {name}")
    assert page.locator("img").count() == 0
    assert page.locator("#responses .plot").count() == (2 if count > 3 else 1)
    assert "nan" not in page.inner_text("main").lower()
