"""The default pedestrians against experiments, by the trials that make their tables in docs/evidence.md."""

import numpy as np
import pytest

from tests.support import thorough
from tools import validate_pedestrians as trials

FLOW = 1.15  # persons/s
WIDE_FLOW = 6.69
TWO_WAY_SPEED = 1.01  # m/s
CORRIDORS = [("uo-050-180-180", 0.50, 1.34), ("uo-145-180-180", 1.56, 0.99), ("uo-180-180-070", 3.06, 0.34)]


def test_the_recordings_give_the_figures_that_are_aimed_at(reference_data):
    assert trials.measured_bottleneck(reference_data) == pytest.approx(FLOW, abs=0.005)
    for run, density, speed in CORRIDORS:
        assert trials.measured_corridor(reference_data, run) == pytest.approx((density, speed), abs=0.04)
    assert trials.measured_wide_bottleneck(reference_data) == pytest.approx(WIDE_FLOW, abs=0.03)
    assert trials.measured_two_way(reference_data) == pytest.approx(TWO_WAY_SPEED, abs=0.01)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_bottleneck_flow(seed):
    assert trials.bottleneck(0.5, seed) == pytest.approx(FLOW, rel=0.1)


@pytest.mark.parametrize("hall", trials.HALLS)
def test_wide_bottleneck_flow(hall):
    assert trials.wide_bottleneck(hall, 1) == pytest.approx(WIDE_FLOW, rel=0.1)


@pytest.mark.parametrize("seed", [1, *thorough([2, 3])])
def test_two_way_corridor_speed(seed):
    assert trials.two_way(seed) == pytest.approx(TWO_WAY_SPEED, rel=0.1)


def test_flow_is_about_in_proportion_to_width():
    widths = np.array([0.8, 1.2, 2.0])
    per_metre = np.mean([[trials.bottleneck(width, seed) for width in widths] for seed in (1, 2, 3)], axis=0) / widths
    assert per_metre == pytest.approx(per_metre.mean(), rel=0.15)


@pytest.mark.parametrize(("density", "speed"), [corridor[1:] for corridor in CORRIDORS])
def test_corridor_speed(density, speed):
    densities, speeds = zip(*(trials.corridor(density, seed) for seed in (1, 2, 3)), strict=True)
    assert np.mean(densities) == pytest.approx(density, rel=0.1)
    assert speeds == pytest.approx([speed] * 3, abs=0.06)


@pytest.mark.parametrize("movement", ["collision-free-speed", *thorough(["social-force"])])
def test_rimea_1_and_6(movement):
    assert 26 <= trials.rimea_1(movement=movement) <= 34
    arrived, room = trials.rimea_6(1, movement=movement)
    assert arrived == 20
    assert room >= 0.16
