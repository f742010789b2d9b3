"""Ways to decide, for any mind. What has state is a dataclass of plain data, to be kept in the mind's `State`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hil.core.agent import Me
from hil.core.arrays import Floats

Draw = Callable[[], float]
"""Gives numbers in [0, 1), as `me.random` does."""


class Rule(NamedTuple):
    name: str
    when: Callable[[Any, Me], object]
    then: Callable[[Any, Me], object]


def follow_rules(rules: Iterable[Rule], state: Any, me: Me) -> str | None:
    """Carry out the first rule that applies, log it, and return its name."""
    for rule in rules:
        if rule.when(state, me):
            me.log("rule", name=rule.name)
            rule.then(state, me)
            return rule.name
    return None


@dataclass
class Belief:
    chances: dict[str, float]
    """Of each hypothesis. They are scaled to add up to 1."""

    def __post_init__(self) -> None:
        self.update(dict.fromkeys(self.chances, 1.0))

    def update(self, likelihoods: Mapping[str, float]) -> None:
        """Bayes' rule, given how likely the evidence is under each hypothesis."""
        weights = {name: chance * likelihoods[name] for name, chance in self.chances.items()}
        if not (total := sum(weights.values())) > 0 or min(weights.values()) < 0:
            raise ValueError(f"a belief needs weights that are not negative, nor all 0, and these are {weights}")
        self.chances = {name: weight / total for name, weight in weights.items()}

    def expected(self, utilities: Mapping[str, float]) -> float:
        return sum(chance * utilities[name] for name, chance in self.chances.items())

    def best_action(self, utilities: Mapping[str, Mapping[str, float]]) -> str:
        """`utilities` go by action, then hypothesis. The first wins a tie."""
        return max(utilities, key=lambda action: self.expected(utilities[action]))


@dataclass
class QLearner:
    rate: float = 0.1
    discount: float = 0.9
    exploration: float = 0.1
    values: dict[str, dict[str, float]] = field(default_factory=dict)
    """By situation, then action. What it has not tried is worth 0."""

    def value(self, situation: str, action: str) -> float:
        return self.values.get(situation, {}).get(action, 0.0)

    def choose(self, situation: str, actions: Sequence[str], random: Draw) -> str:
        """One of the best actions or, with the chance `exploration`, any."""
        if random() >= self.exploration:
            best = max(self.value(situation, action) for action in actions)
            actions = [action for action in actions if self.value(situation, action) == best]
        return actions[int(random() * len(actions))]

    def learn(self, situation: str, action: str, reward: float, outcome: str, actions: Iterable[str]) -> None:
        """`actions` are those that are open in the `outcome`: none if it ends an episode."""
        prospect = max((self.value(outcome, each) for each in actions), default=0.0)
        before = self.value(situation, action)
        surprise = reward + self.discount * prospect - before
        self.values.setdefault(situation, {})[action] = before + self.rate * surprise


def best_response(payoffs: ArrayLike, shares: ArrayLike) -> int:
    """The strategy that pays best against these shares of opponents. `payoffs[i][j]` is what i gets against j."""
    return int(np.argmax(np.asarray(payoffs) @ np.asarray(shares)))


def replicate(payoffs: ArrayLike, shares: ArrayLike, dt: float) -> Floats:
    """The shares after a step of replicator dynamics, taken as exponential growth so that none can turn negative."""
    fitness = np.asarray(payoffs) @ np.asarray(shares, np.float64)
    grown: Floats = np.asarray(shares) * np.exp(dt * (fitness - fitness.max()))
    return grown / float(grown.sum())
