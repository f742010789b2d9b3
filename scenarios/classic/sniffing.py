"""The minds of leak.yaml."""

from dataclasses import dataclass

import numpy as np

import hil
from hil.classic import Rule, deposit, follow_rules, sense

AROUND = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]) / 2


class Leak(hil.Agent):
    rate: float = 1.0

    def step(self, state: object, me: hil.Me) -> None:
        deposit(me, "gas", self.rate * me.dt)


class Sniffer(hil.Agent):
    hears = ("tile",)
    rules = (
        Rule("smells nothing", lambda state, me: state.smell < 1e-6, lambda state, me: None),
        Rule("goes up the slope", lambda state, me: True, lambda state, me: me.go_to(state.strongest)),
    )

    @dataclass
    class State:
        smell: float = 0.0
        strongest: tuple[float, ...] = ()

    def step(self, state: State, me: hil.Me) -> None:
        points = me.position[:2] + AROUND
        smells = [smell or 0.0 for smell in sense(me, "gas", points)]
        state.smell, state.strongest = max(smells), tuple(points[np.argmax(smells)].tolist())
        follow_rules(self.rules, state, me)
