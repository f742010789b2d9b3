import itertools
import math

import pytest

from tests.classic.conftest import Trial
from tests.support import SCENARIOS


@pytest.mark.parametrize(("r0", "final_size"), [(1.5, 0.583), (2, 0.797), (3, 0.940)])
def test_the_final_size_among_10000_is_within_0_03(simulate, r0, final_size):
    town = {"id": "town", "kind": "sir", "count": 10_000, "period": 1, "infected": 30}
    run = simulate(town | {"infection": 0.5 * r0, "recovery": 0.5}, duration=90)
    susceptible, infected, recovered = map(run.measure, ("susceptible", "infected", "recovered"))
    assert (susceptible + infected + recovered == 10_000).all()
    assert infected[-1] == 0
    assert recovered[-1] / 10_000 == pytest.approx(final_size, abs=0.03)


def test_the_chance_in_space_follows_the_inverse_squares_to_within_0_03(simulate):
    """2,000 stand at one point: 1 m from one who is ill, 2 m from another, and out of range of a third."""
    walker = {"kind": "sir_walker", "speed": 0, "period": 1, "range": 2.5, "infection": 0.4, "recovery": 0}
    ill = [walker | {"id": f"ill-{n}", "at": at} for n, at in enumerate([[6, 5], [5, 3], [5, 8]])]
    well = walker | {"id": "well", "count": 2000, "area": [[5, 5], [5.001, 5.001]], "every": "0.001us"}
    well |= {"kind": "tests.classic.overlapping:Walkers", "infected": 0, "enters": 0.5}
    run = simulate(*ill, well, duration=3)
    assert (run.measure("infected")[-1] - 3) / 2000 == pytest.approx(1 - math.exp(-0.4 * (1 + 1 / 4)), abs=0.03)


def test_it_spreads_only_within_range_and_everybody_is_counted():
    run = Trial(SCENARIOS / "classic" / "contagion.yaml", ["duration=8s"])
    assert (sum(map(run.measure, ("susceptible", "infected", "recovered"))) == 153).all()
    health, cases = {}, 0
    for t, said in itertools.groupby(run.said("health"), key=lambda said: said[0]):
        before, changes = round(t / 0.2) - 1, {name: body for _, name, body in said}
        ill = [run.path(name)[before, 1:3] for name, body in health.items() if body == "infected"]
        for name in (name for name, body in changes.items() if body == "infected" and t):
            assert min(math.dist(run.path(name)[before, 1:3], place) for place in ill) < 2
            cases += 1
        health |= changes
    assert cases > 20
