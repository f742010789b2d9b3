"""Minds for the tests of distributed runs."""

import time
from dataclasses import dataclass

import hil


class Gossip(hil.Agent):
    """Its moves depend on whom it sees and on the order of what it hears, so any difference reaches the digest."""

    hears = ("gossip",)

    @dataclass
    class State:
        mood: float = 0.0

    def step(self, state, me):
        for message in me.inbox:
            state.mood = (3 * state.mood + message.body) % 1
        state.mood = (state.mood + sum(other.distance for other in me.neighbours(within=4))) % 1
        me.move((6 - me.position[0]) * 0.3 + 8 * state.mood - 4, (4 - me.position[1]) * 0.3 + 4 * me.random() - 2)
        if me.random() < 0.3:
            me.send("gossip", state.mood)


class Slow(hil.Agent):
    """Takes `seconds` of wall time for each step from `after` on."""

    seconds: float
    after: float = 0.0

    def step(self, state, me):
        if me.t >= self.after:
            time.sleep(self.seconds)


class Lookout(hil.Agent):
    def step(self, state, me):
        me.send("sees", {other.id: "stale" if other.stale else "fresh" for other in me.neighbours()})
