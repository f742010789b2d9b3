import numpy as np
import pytest
from scipy import stats

from hil.core.random import Random, agent_keys

NAMES = [f"agent-{index}" for index in range(5000)]


def test_an_agents_numbers_do_not_depend_on_the_others():
    together = Random(agent_keys(1, NAMES), 7).uniform("x", 3)
    assert Random(agent_keys(1, ["agent-42"]), 7).uniform("x", 3)[0].tolist() == together[42].tolist()


@pytest.mark.parametrize(("seed", "t_ns", "purpose"), [(2, 0, "x"), (1, 1, "x"), (1, 0, "y")])
def test_seed_step_and_purpose_each_give_an_independent_stream(seed, t_ns, purpose):
    base = Random(agent_keys(1, NAMES), 0).uniform("x")
    assert abs(np.corrcoef(base, Random(agent_keys(seed, NAMES), t_ns).uniform(purpose))[0, 1]) < 0.05


def test_the_distributions():
    random = Random(agent_keys(1, NAMES), 0)
    assert stats.kstest(random.uniform("u", 4).ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(random.normal("n", 4).ravel(), "norm").pvalue > 0.01
