"""What keeps a report small must lose nothing that matters."""

import math

import numpy as np
import pytest

from hil.analysis.report import charts
from hil.analysis.report.animation import Snapshot, SnapshotSeries
from hil.analysis.report.downsample import Curve, Distribution
from hil.analysis.report.page import number, percent
from hil.core.time import NEVER


def test_a_long_curve_keeps_its_ends_its_spikes_and_its_holes():
    curve = Curve()
    for t in range(50_000):
        curve.add(t, None if 20_000 < t < 25_000 else {777: -5.0, 40_001: 9.0}.get(t, math.sin(t)))
    points = curve.points.tolist()
    assert len(points) < 700
    assert (points[0][0], points[-1][0]) == (0, 49_999)
    assert [777, -5] in points
    assert [40_001, 9] in points
    assert {math.isnan(value) for t, value in points if 20_000 < t < 25_000} == {True}


def test_a_quantile_is_good_to_a_percent():
    values, distribution = np.random.default_rng(1).lognormal(-4, 2, 20_000), Distribution()
    for part in np.split(values, 10):
        distribution.add(part)
    assert distribution.quantile(0.95) == pytest.approx(np.quantile(values, 0.95), rel=0.011)
    assert (distribution.mean, distribution.greatest) == (pytest.approx(values.mean()), values.max())


def test_a_clip_stays_in_its_budget_evenly_spaced_and_keeps_its_anchor():
    clip = SnapshotSeries(start_ns=0, anchor_ns=7_777, end_ns=100_000, interval_ns=10, budget=10_000)
    while clip.due_ns != NEVER:
        clip.add(Snapshot(clip.due_ns, np.zeros((60, 8), np.int32), np.zeros(0, np.int32)))
    times = [snapshot.t_ns for snapshot in clip.snapshots]
    assert 50 <= len(times) <= 100
    assert 7_777 in times
    assert set(np.diff(times)) == {clip.interval_ns}


@pytest.mark.parametrize("values", [[], [0], [3, 3], [-1e-12, 1e-12], [1e100, -1e100], [math.nan, math.inf, 1]])
def test_a_chart_takes_any_values(values):
    series = {"<b>": list(enumerate(values))}
    for chart in (charts.lines(series, "x", "y"), charts.scatter(series, "x", "y"), charts.histogram(values, "x")):
        assert "<svg" in chart
        assert [word for word in ("nan", "inf", "<b>") if word in chart] == []


@pytest.mark.parametrize(
    ("value", "text"), [(1234.5, "1,234"), (0.012345, "0.0123"), (-2.5, "−2.50"), (-1e-9, "0.0000"), (None, "–")]
)
def test_numbers(value, text):
    assert number(value) == text


def test_a_share_is_never_rounded_to_all_or_none():
    assert [percent(share) for share in (0, 0.0004, 0.5, 0.996, 1)] == ["0%", "0.04%", "50%", "99.6%", "100%"]
