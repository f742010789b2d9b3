import json

import numpy as np
import pytest

PUFF = """
import hil
from hil.classic import deposit, sense

class Puff(hil.Agent):
    hears = ("tile",)

    def step(self, state, me):
        if me.t == 0:
            deposit(me, "gas", 3)
            me.send("deposit", {"at": "here"})
        me.log("sensed", values=sense(me, "gas", [me.position, [-0.1, 5], [9.9, 9.9]]))
"""


@pytest.fixture
def release(simulate, write):
    write("puff.py", PUFF)

    def run(seconds, **keys):
        gas = {"id": "gas", "kind": "field", "size": [20, 20], "count": 3, **keys}
        return simulate(
            gas, {"id": "puff", "kind": "service", "at": [4.75, 5.25], "mind": "puff:Puff"}, duration=seconds
        )

    return run


@pytest.mark.parametrize("edges", ["reflecting", "periodic"])
def test_without_decay_it_is_conserved(release, edges):
    run = release(10, diffusion=0.6, edges=edges)
    assert run.measure("gas")[1:] == pytest.approx(3, abs=1e-7)
    assert run.grids()[-1][0].sum() > 0.1


def test_it_spreads_and_decays_at_the_given_rates(release):
    run = release(2.1, diffusion=0.2, decay=0.5)
    assert run.measure("gas")[-1] == pytest.approx(3 * 0.95**20)
    variance = np.average((np.arange(20) - 9) ** 2 / 4, weights=run.grids()[-1].sum(axis=1))
    assert variance == pytest.approx(2 * 0.2 * 2 / 0.95, rel=1e-3)


@pytest.mark.parametrize("count", [None, 3])
def test_a_mind_senses_what_was_added(release, count):
    sensed = [json.loads(decision.json)["values"] for decision in release(0.2, count=count).decisions]
    assert sensed == [[None, None, None], [0, None, 0], [3 / 0.5**2, None, 0]]


@pytest.mark.parametrize(("diffusion", "is_stable"), [(0.6, True), (0.7, False)])
def test_it_warns_of_the_diffusion_that_blows_up(release, diffusion, is_stable):
    run = release(3, diffusion=diffusion)
    assert (run.grids()[-1].min() >= 0, not run.scenario.warnings) == (is_stable, is_stable)
