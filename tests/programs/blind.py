"""A mind that senses nothing."""

import hil


class Blind(hil.Agent):
    """`legs` holds pairs of a time and what it drives from then on."""

    legs: list[tuple[float, tuple[float, float]]]

    def step(self, state, me):
        me.drive(*[drive for since, drive in self.legs if since <= me.t][-1])
