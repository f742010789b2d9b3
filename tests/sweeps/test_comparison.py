"""Two sweeps are compared seed by seed, and the p-values allow for the number of tests."""

import math

import numpy as np
import pytest

from hil.sweeps.statistics.comparison import compare
from hil.sweeps.statistics.table import Table
from tests.sweeps.support import table


def findings(before, after):
    return compare(table(before), table(after)).figures["value.x"].findings


def wide(figures):
    """`figures` is [seeds, columns]."""
    rows = [
        {"seed": seed, "verdict": "pass"} | {f"value.{column}": value for column, value in enumerate(values)}
        for seed, values in enumerate(figures.tolist(), start=1)
    ]
    return Table((), rows)


def grid(figures, gains=None):
    """`figures` is [seeds, points]."""
    rows = [
        {"seed": seed, "gain": gain, "verdict": "pass", "value.x": value}
        for seed, values in enumerate(figures.tolist(), start=1)
        for gain, value in zip(gains or range(len(values)), values, strict=True)
    ]
    return Table(("gain",), rows)


def test_the_tests_give_the_textbook_values_times_holms_factors():
    # The differences are 1, 2 and 3, so t = 2√3 with two degrees of freedom, for which p = 1 − t / √(2 + t²).
    # The distances from the medians differ by 1, 0 and 1, so t = 2. Of the 8 exchanges, 4 give KS its 2/3.
    found = compare(table([1, 2, 3]), table([2, 4, 6])).figures["value.x"]
    assert (found.t, found.f) == pytest.approx((3 * (1 - math.sqrt(6 / 7)), 2 * (1 - math.sqrt(2 / 3))))
    assert found.ks == pytest.approx(0.5, abs=0.02)


def test_the_pass_rates_are_compared_by_the_seeds_that_changed():
    before = table([0] * 100, ["pass"] * 50 + ["fail"] * 50)
    worse = table([0] * 100, ["pass"] * 42 + ["invalid"] + ["fail"] * 57)
    shuffled = table([0] * 100, ["fail"] * 4 + ["pass"] * 50 + ["fail"] * 46)
    assert (compare(before, worse).p, compare(before, shuffled).p) == pytest.approx((2 / 2**8, 1))


@pytest.mark.parametrize(
    ("change", "expected"),
    [(lambda x: x, []), (lambda x: x + 1, ["mean", "distribution"]), (lambda x: 3 * x, ["spread", "distribution"])],
)
def test_a_comparison_names_what_differs(change, expected):
    before, after = np.random.default_rng(1).normal(size=(2, 200))
    assert findings(before, change(after)) == expected


def test_figures_that_never_vary_can_be_compared():
    assert (findings([1] * 9, [1] * 9), findings([1] * 9, [2] * 9)) == ([], ["mean", "distribution"])


def test_a_small_shift_in_every_seed_is_found_whatever_the_order_of_the_rows():
    random = np.random.default_rng(1)
    before = random.normal(20, 5, 30)
    after = table(before + random.normal(0.2, 0.05, 30))
    found = compare(table(before), Table((), after.rows[::-1])).figures["value.x"]
    assert ("mean" in found.findings, "spread" in found.findings) == (True, False)


def test_rounding_is_no_difference():
    before = np.random.default_rng(1).uniform(1, 2, 200)
    assert findings(before, np.nextafter(before, 3)) == []


def test_among_many_figures_chance_is_seldom_named_and_a_real_difference_still_is():
    random = np.random.default_rng(1)
    named = []
    for _ in range(20):
        before, after = random.normal(size=(2, 20, 20))
        after[:, 0] += 3
        figures = compare(wide(before), wide(after)).figures
        assert "mean" in figures.pop("value.0").findings
        named.append(any(each.findings for each in figures.values()))
    assert sum(named) <= 3  # At 5%, one is expected.


def test_the_points_of_a_grid_do_not_multiply_the_evidence_of_a_seed():
    by_seed = np.array([[1.0], [-0.5], [0.8], [0.1]])
    before = np.tile(np.arange(25.0), (4, 1))
    assert compare(grid(before), grid(before + by_seed)).figures["value.x"].findings == []


def test_sweeps_over_other_values_are_paired_by_seed_alone():
    before = np.random.default_rng(1).normal(size=(12, 2))
    comparison = compare(grid(before, [1, 2]), grid(before + 0.1, [3, 4]))
    assert (comparison.seeds, "mean" in comparison.figures["value.x"].findings) == (12, True)


def test_only_the_seeds_that_both_have_count():
    comparison = compare(table([1, 2, 3, 99], ["pass"] * 3 + ["fail"]), table([1, 2, 3]))
    assert (comparison.seeds, comparison.before.value, comparison.figures["value.x"].before.mean.value) == (3, 1, 2)
    apart = compare(Table((), table([1, 2]).rows[:1]), Table((), table([1, 2]).rows[1:]))
    assert (apart.seeds, math.isnan(apart.p), apart.figures["value.x"].findings) == (0, True, [])


def test_a_robot_whose_slow_runs_no_longer_arrive_has_not_become_faster():
    times = list(range(10, 40))
    found = compare(table(times), table(times[:15] + [None] * 15)).figures["value.x"]
    assert (found.findings, found.before.mean.value, found.after.mean.value) == (["runs without it"], 17, 17)
