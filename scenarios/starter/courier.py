"""The courier's mind. It is the same whether the body is simulated, a fake or real."""

from dataclasses import dataclass

import hil


class Courier(hil.Agent):
    destination: tuple[float, float]  # from `params` in the scenario
    hears = ("hold",)

    @dataclass
    class State:
        is_held: bool = False

    def step(self, state: State, me: hil.Me) -> None:
        for message in me.inbox:
            state.is_held = message.body["on"]
        if state.is_held:
            me.drive(0, 0)
        else:
            me.go_to(self.destination)
