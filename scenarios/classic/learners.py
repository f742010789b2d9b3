"""The minds of learning.yaml."""

import math
from dataclasses import dataclass, field

import hil
from hil.classic import Evolution, QLearner, replicate

MOVES = {"west": -1, "east": 1}


class Rat(hil.Agent):
    """Moves one metre a step between x = 1 and 7. The food is at one end, and once eaten appears at the other."""

    @dataclass
    class State:
        learner: QLearner = field(default_factory=lambda: QLearner(rate=0.5))
        food: int = 7
        meals: int = 0

    def step(self, state: State, me: hil.Me) -> None:
        if not me.dt:
            return
        here = round(me.position[0])
        situation = f"at {here}, food at {state.food}"
        action = state.learner.choose(situation, list(MOVES), me.random)
        there = min(max(here + MOVES[action], 1), 7)
        if has_eaten := there == state.food:
            state.food, state.meals = 8 - state.food, state.meals + 1
        state.learner.learn(situation, action, has_eaten, f"at {there}, food at {state.food}", MOVES)
        me.move((there - here) / me.dt, 0)
        me.measure("meals", state.meals)


class Breeder(hil.Agent):
    """Looks for two settings, and learns of each pair only how far it is from the best."""

    optimum: tuple[float, float] = (0.7, -0.4)

    @dataclass
    class State:
        evolution: Evolution = field(default_factory=lambda: Evolution([[0.0, 0.0]] * 12, mutation_chance=0.5))

    def step(self, state: State, me: hil.Me) -> None:
        state.evolution.report(-math.dist(state.evolution.trial, self.optimum), me.random)
        me.measure("error", math.dist(state.evolution.best, self.optimum))


class HawksAndDoves(hil.Agent):
    prize: float
    injury: float

    @dataclass
    class State:
        shares: list[float] = field(default_factory=lambda: [0.01, 0.99])

    def step(self, state: State, me: hil.Me) -> None:
        payoffs = [[(self.prize - self.injury) / 2, self.prize], [0, self.prize / 2]]
        state.shares = replicate(payoffs, state.shares, me.dt).tolist()
        me.measure("hawks", state.shares[0])
