"""Ways to improve by trial, for any mind. A higher score is better."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TypeVar

from hil.models.classic.deciding import Draw

Trait = TypeVar("Trait")


@dataclass
class Tuner:
    """Gradient steps on one parameter. It has a value tried on either side, and steps along the slope between them."""

    value: float
    rate: float = 0.1
    probe: float = 0.01
    score_above: float | None = None

    @property
    def trial(self) -> float:
        """The value to try next."""
        return self.value + (self.probe if self.score_above is None else -self.probe)

    def report(self, score: float) -> None:
        if self.score_above is None:
            self.score_above = score
        else:
            self.value += self.rate * (self.score_above - score) / (2 * self.probe)
            self.score_above = None


def imitate(own: Trait, score: float, others: Iterable[tuple[Trait, float]], random: Draw, noise: float = 0.0) -> Trait:
    """Compare with one of the others, each a trait and its score, and take its trait if it does better.

    With `noise`, in the units of the score, the chance is the logistic function of its lead over that.
    """
    if not (models := list(others)):
        return own
    trait, its_score = models[int(random() * len(models))]
    chance = (1 + math.tanh((its_score - score) / (2 * noise))) / 2 if noise else its_score > score
    return trait if random() < chance else own


@dataclass
class Evolution:
    """A genetic algorithm: tournaments of two, uniform crossover and normal mutation. The best lives on."""

    genomes: list[list[float]]
    mutation_chance: float = 0.2
    mutation_size: float = 0.1
    scores: list[float] = field(default_factory=list)
    """Of those of this generation that have been tried."""
    generation: int = 0

    @property
    def trial(self) -> list[float]:
        """The genome to try next."""
        return self.genomes[len(self.scores)]

    @property
    def best(self) -> list[float]:
        """Of the previous generation."""
        return self.genomes[0]

    def report(self, score: float, random: Draw) -> None:
        """After the last of a generation it breeds the next."""
        self.scores.append(score)
        if len(self.scores) == len(self.genomes):
            best = self.genomes[self.scores.index(max(self.scores))]
            children = [self._child(self._parent(random), self._parent(random), random) for _ in self.genomes[1:]]
            self.genomes, self.scores, self.generation = [best, *children], [], self.generation + 1

    def _parent(self, random: Draw) -> list[float]:
        rivals = (int(random() * len(self.genomes)) for _ in range(2))
        return self.genomes[max(rivals, key=self.scores.__getitem__)]

    def _child(self, mother: Sequence[float], father: Sequence[float], random: Draw) -> list[float]:
        genes = [pair[random() < 0.5] for pair in zip(mother, father, strict=True)]
        return [
            gene + self.mutation_size * NormalDist().inv_cdf(random() or 0.5)
            if random() < self.mutation_chance
            else gene
            for gene in genes
        ]
