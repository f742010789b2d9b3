"""Decision methods for any mind. A method with state is a dataclass of plain data, to keep in the mind's `State`."""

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
    """The probability of each hypothesis. The values are scaled to add up to 1."""

    def __post_init__(self) -> None:
        self.update(dict.fromkeys(self.chances, 1.0))

    def update(self, likelihoods: Mapping[str, float]) -> None:
        """Bayes' rule, given how likely the evidence is under each hypothesis."""
        weights = {name: chance * likelihoods[name] for name, chance in self.chances.items()}
        total = sum(weights.values())
        if not total > 0 or min(weights.values()) < 0:
            raise ValueError(f"a belief needs weights that are not negative, nor all 0, and these are {weights}")
        self.chances = {name: weight / total for name, weight in weights.items()}

    def expected(self, utilities: Mapping[str, float]) -> float:
        return sum(chance * utilities[name] for name, chance in self.chances.items())

    def best_action(self, utilities: Mapping[str, Mapping[str, float]]) -> str:
        """`utilities` is indexed by action, then by hypothesis. The first action wins a tie."""
        return max(utilities, key=lambda action: self.expected(utilities[action]))


@dataclass
class QLearner:
    rate: float = 0.1
    discount: float = 0.9
    exploration: float = 0.1
    values: dict[str, dict[str, float]] = field(default_factory=dict)
    """Indexed by situation, then by action. An action that has not been tried has the value 0."""

    def value(self, situation: str, action: str) -> float:
        return self.values.get(situation, {}).get(action, 0.0)

    def choose(self, situation: str, actions: Sequence[str], random: Draw) -> str:
        """One of the best actions or, with the chance `exploration`, a random action."""
        if random() >= self.exploration:
            best = max(self.value(situation, action) for action in actions)
            actions = [action for action in actions if self.value(situation, action) == best]
        return actions[int(random() * len(actions))]

    def learn(self, situation: str, action: str, reward: float, outcome: str, actions: Iterable[str]) -> None:
        """`actions` lists what is possible in the situation `outcome`. Give none if the episode has ended."""
        best_next = max((self.value(outcome, each) for each in actions), default=0.0)
        before = self.value(situation, action)
        td_error = reward + self.discount * best_next - before
        self.values.setdefault(situation, {})[action] = before + self.rate * td_error


def best_response(payoffs: ArrayLike, shares: ArrayLike) -> int:
    """The strategy that pays best against these shares of opponents. `payoffs[i][j]` is what i gets against j."""
    return int(np.argmax(np.asarray(payoffs) @ np.asarray(shares)))


def replicate(payoffs: ArrayLike, shares: ArrayLike, dt: float) -> Floats:
    """The shares after a step of replicator dynamics. Growth is exponential, so that no share can become negative."""
    fitness = np.asarray(payoffs) @ np.asarray(shares, np.float64)
    grown: Floats = np.asarray(shares) * np.exp(dt * (fitness - fitness.max()))
    return grown / float(grown.sum())
