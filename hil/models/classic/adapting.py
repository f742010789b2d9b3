"""Methods with which any mind can improve by trial and error. A higher score is better."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TypeVar

from hil.models.classic.deciding import Draw

Trait = TypeVar("Trait")


@dataclass
class Tuner:
    """Gradient ascent on one parameter. A value on each side is tried, and their scores give the gradient."""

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
    """Compare with a random one of `others`, each a trait and its score. Adopt that trait if its score is higher.

    With `noise`, in the units of the score, the chance to adopt is the logistic function of score difference / noise.
    """
    candidates = list(others)
    if not candidates:
        return own
    other_trait, other_score = candidates[int(random() * len(candidates))]
    chance = (1 + math.tanh((other_score - score) / (2 * noise))) / 2 if noise else other_score > score
    return other_trait if random() < chance else own


@dataclass
class Evolution:
    """A genetic algorithm: tournaments of two, uniform crossover and normal mutation. The best genome is kept."""

    genomes: list[list[float]]
    mutation_chance: float = 0.2
    mutation_size: float = 0.1
    scores: list[float] = field(default_factory=list)
    """The scores of the genomes of this generation that have been tried so far."""
    generation: int = 0

    @property
    def trial(self) -> list[float]:
        """The genome to try next."""
        return self.genomes[len(self.scores)]

    @property
    def best(self) -> list[float]:
        """The best genome of the previous generation."""
        return self.genomes[0]

    def report(self, score: float, random: Draw) -> None:
        """Record the score of `trial`. After the last score of a generation, the next generation is bred."""
        self.scores.append(score)
        if len(self.scores) == len(self.genomes):
            best = self.genomes[self.scores.index(max(self.scores))]
            children = [self._child(self._parent(random), self._parent(random), random) for _ in self.genomes[1:]]
            self.genomes = [best, *children]
            self.scores = []
            self.generation += 1

    def _parent(self, random: Draw) -> list[float]:
        rivals = (int(random() * len(self.genomes)) for _ in range(2))
        return self.genomes[max(rivals, key=self.scores.__getitem__)]

    def _child(self, mother: Sequence[float], father: Sequence[float], random: Draw) -> list[float]:
        genes = [fathers if random() < 0.5 else mothers for mothers, fathers in zip(mother, father, strict=True)]
        return [self._mutated(gene, random) for gene in genes]

    def _mutated(self, gene: float, random: Draw) -> float:
        if random() < self.mutation_chance:
            return gene + self.mutation_size * NormalDist().inv_cdf(random() or 0.5)  # `inv_cdf` refuses 0.
        return gene
