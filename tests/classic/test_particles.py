"""Pair forces, and the limit of explicit Euler steps."""

import math

import numpy as np
import pytest

import hil
from hil.core.stability import longest_stable_period
from tests import support

FORCES = ["repulsion", "attraction", "lennard-jones"]
VELOCITY, ACCELERATION = slice(5, 7), slice(9, 11)


def pair(force, other, **more):
    places = {"a": [5, 5], "b": other}
    return [{"id": name, "kind": "particle", "force": force, "at": at, **more} for name, at in places.items()]


def potential(r):
    return 4 * 2 * (r**-12 - r**-6)


@pytest.mark.parametrize(
    ("force", "pull"),
    list(zip(FORCES, [-2 / 1.5**2, 2 / 1.5, (potential(1.5 + 1e-6) - potential(1.5 - 1e-6)) / 2e-6], strict=True)),
)
def test_forces_are_as_stated_and_equal_and_opposite(simulate, force, pull):
    run = simulate(*pair(force, [5.9, 6.2], strength=2, softening=1e-6), duration="20ms")
    a, b = (run.path(name)[1, ACCELERATION] for name in "ab")
    assert a == pytest.approx(pull * np.array([0.6, 0.8]))
    assert (a == -b).all()


@pytest.mark.parametrize("force", FORCES)
def test_two_at_one_point_feel_nothing(simulate, force):
    run = simulate(*pair(force, [5, 5], enters="20ms", kind="tests.classic.overlapping:Particles"), duration="100ms")
    assert len(run.path("a")) == len(run.path("b")) == 5
    assert not run.path("a")[:, ACCELERATION].any()


def test_a_gas_keeps_its_momentum(simulate):
    gas = {"id": "gas", "kind": "particle", "force": "repulsion", "count": 40, "area": [[0, 0], [10, 10]]}
    run = simulate(gas | {"edges": "periodic", "speed": 1}, duration="4s")
    momentum = sum(run.path(name)[:, VELOCITY] for name in run.scenario.names)
    assert np.ptp(momentum, axis=0).max() < 1e-9


def test_a_lennard_jones_pair_settles_at_the_bottom_of_the_well(simulate):
    run = simulate(*pair("lennard-jones", [6.5, 5], drag=3), duration="8s")
    assert run.path("b")[-1, 1] - run.path("a")[-1, 1] == pytest.approx(2 ** (1 / 6), abs=1e-3)


@pytest.mark.parametrize("rate", [-1, -40, -1 + 3j, -0.1 - 5j])
def test_the_limit_is_where_a_step_stops_shrinking(rate):
    limit = longest_stable_period(rate)
    assert abs(1 + rate * limit * 0.999) < 1 < abs(1 + rate * limit * 1.001)


def test_growth_sets_no_limit_and_an_undamped_swing_has_no_stable_period():
    assert [longest_stable_period(rate) for rate in (0, 3, 2j)] == [math.inf, math.inf, 0]


@pytest.mark.parametrize(("drag", "is_stable"), [(19, True), (21, False)])
def test_it_warns_exactly_when_the_steps_grow(simulate, drag, is_stable):
    run = simulate(pair("repulsion", None, drag=drag, period=0.1, speed=0.1)[0], duration="2s")
    energy = run.measure("kinetic_energy")
    assert (energy[-1] < energy[0], not run.scenario.warnings) == (is_stable, is_stable)


def test_the_warning_reaches_the_user(write):
    scenario = write("s.yaml", support.room(pair("repulsion", None, drag=25, period=0.1)[0], duration="1s"))
    warning = (
        "'a' can become unstable: with its `drag`, explicit Euler steps must be under 0.08 s, and its period is 0.1 s"
    )
    assert warning in hil.Run(scenario, record=False).wait().notes
    done = support.hil("validate", scenario)
    assert (done.returncode, f"warning: {warning}" in done.stdout) == (0, True)
