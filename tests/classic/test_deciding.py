"""The parts for deciding and adapting."""

import json
import math
from random import Random

import numpy as np
import pytest

from hil.classic import Belief, Evolution, QLearner, Tuner, best_response, imitate, replicate
from hil.models.stages import STAGES
from tests.classic.conftest import Trial
from tests.support import SCENARIOS


def test_the_first_rule_that_applies_is_followed_and_logged():
    run = Trial(SCENARIOS / "classic" / "leak.yaml", ["duration=6s"])
    names = [json.loads(each.json)["name"] for each in run.decisions if each.stage not in STAGES["robot"]]
    switch = names.index("goes up the slope")
    assert set(names[:switch]) == {"smells nothing"}
    assert (run.path("sniffer")[:switch, 1:3] == [2, 2]).all()
    assert run.path("sniffer")[-1, 1] > 2.2


def test_a_posterior_by_hand_and_the_action_that_follows():
    belief = Belief({"person": 1, "nobody": 99})
    utilities = {"drive": {"person": -20, "nobody": 1}, "stop": {"person": 0, "nobody": 0}}
    assert belief.best_action(utilities) == "drive"
    belief.update({"person": 0.9, "nobody": 0.05})
    assert belief.chances == pytest.approx({"person": 2 / 13, "nobody": 11 / 13})
    assert belief.expected(utilities["drive"]) == pytest.approx(-29 / 13)
    assert belief.best_action(utilities) == "stop"


def test_impossible_evidence_is_an_error_and_leaves_the_belief():
    belief = Belief({"a": 1, "b": 0})
    with pytest.raises(ValueError, match="nor all 0"):
        belief.update({"a": 0, "b": 1})
    assert belief.chances == {"a": 1, "b": 0}


def test_q_matches_value_iteration_to_within_0_02():
    """A corridor of five cells. Its west end pays 0.5, its east end 1, and one move in five goes the wrong way."""
    moves, rewards, random = {"west": -1, "east": 1}, np.array([0.5, 0, 0, 0, 1]), Random(1).random
    exact = np.zeros((5, 2))
    for _ in range(200):
        worth = rewards + 0.9 * exact.max(axis=1)
        exact[1:4] = np.column_stack([worth[:3], worth[2:]]) @ [[0.8, 0.2], [0.2, 0.8]]

    learner, here = QLearner(discount=0.9, exploration=0.5), 2
    for step in range(60_000):
        learner.rate = 50 / (500 + step)
        action = learner.choose(str(here), list(moves), random)
        there = here + moves[action] * (1 if random() < 0.8 else -1)
        learner.learn(str(here), action, rewards[there], str(there), moves if 0 < there < 4 else ())
        here = there if 0 < there < 4 else 2
    learnt = [[learner.value(str(cell), action) for action in moves] for cell in range(5)]
    assert learnt == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(("prize", "injury", "hawks"), [(2, 5, 0.01), (2, 5, 0.99), (3, 4, 0.5)])
def test_hawks_and_doves_settle_at_the_prize_over_the_injury(prize, injury, hawks):
    payoffs, shares, settled = [[(prize - injury) / 2, prize], [0, prize / 2]], [hawks, 1 - hawks], prize / injury
    for _ in range(1000):
        shares = replicate(payoffs, shares, 0.1)
    assert shares == pytest.approx([settled, 1 - settled])
    assert [best_response(payoffs, [share, 1 - share]) for share in (settled - 0.01, settled + 0.01)] == [0, 1]


def test_gradient_steps_find_the_peak():
    tuner = Tuner(value=-4)
    for _ in range(200):
        tuner.report(-((tuner.trial - 3) ** 2))
    assert tuner.value == pytest.approx(3)


def test_imitation_spreads_the_best_trait():
    traits, random = list(range(20)), Random(1).random
    for _ in range(20):
        scored = [(trait, -abs(trait - 13)) for trait in traits]
        traits = [imitate(trait, score, scored, random) for trait, score in scored]
    assert traits == [13] * 20
    assert imitate("own", 0, [], random) == "own"


def test_noisy_imitation_follows_the_logistic_function_to_within_0_02():
    random = Random(1).random
    copied = [imitate(0, 5, [(1, 4)], random, noise=2) for _ in range(5000)]
    assert np.mean(copied) == pytest.approx(1 / (1 + math.exp(0.5)), abs=0.02)


def test_evolution_finds_the_highest_of_many_peaks_to_within_0_03():
    def rastrigin(genome):
        return -sum((gene - 1) ** 2 + 10 * (1 - math.cos(math.tau * (gene - 1))) for gene in genome)

    random = Random(1).random
    evolution = Evolution([[10 * random() - 5 for _ in range(3)] for _ in range(40)], mutation_size=0.5)
    bests = []
    while evolution.generation < 150:
        evolution.report(rastrigin(evolution.trial), random)
        bests.append(rastrigin(evolution.best))
    assert evolution.best == pytest.approx([1, 1, 1], abs=0.03)
    assert bests == sorted(bests)
