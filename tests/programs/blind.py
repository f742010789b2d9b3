"""A mind that senses nothing."""

import hil


class Blind(hil.Agent):
    """`legs` holds pairs of a time and what it drives from then on."""

    def step(self, state, me):
        me.drive(*[drive for since, drive in self.params["legs"] if since <= me.t][-1])
