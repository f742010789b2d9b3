"""A mind that logs what it believes of itself and of its neighbours."""

import hil


class Onlooker(hil.Agent):
    def step(self, state, me):
        me.log("self", at=me.position)
        for other in me.neighbours():
            motion = {"at": other.position, "velocity": other.velocity, "heading": other.heading}
            me.log(other.id, **motion, stale=other.stale, plan=other.plan)
