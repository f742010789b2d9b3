from dataclasses import dataclass

import hil


class Guide(hil.Agent):
    pace: float

    @dataclass
    class State:
        steps: int = 0

    def step(self, state, me):
        state.steps += 1
        me.move(self.pace, 0)
        me.log("count", seen=len(me.neighbours()))
        me.send("greeting", {"text": "Hello"})
        me.measure("steps", state.steps)
