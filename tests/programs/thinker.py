"""A mind that logs its decisions, in words that a terminal could mistake for commands."""

from dataclasses import dataclass

import hil

TRICKY = "[bold]x[/] \x1b[2J"


class Thinker(hil.Agent):
    @dataclass
    class State:
        second: int = 0

    def step(self, state: State, me: hil.Me) -> None:
        if me.t == 0:
            me.go_to([9, 3])
            me.log("set_out", motto=TRICKY)
        if int(me.t) > state.second:
            state.second = int(me.t)
            me.log("look", second=state.second)
