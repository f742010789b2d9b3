"""A back end that sends each of its orders at its time."""

from dataclasses import dataclass
from typing import Any

import hil


class Script(hil.Agent):
    orders: list[tuple[float, str, dict[str, Any]]]

    @dataclass
    class State:
        sent: int = 0

    def step(self, state, me):
        while state.sent < len(self.orders) and self.orders[state.sent][0] <= me.t:
            _, robot, body = self.orders[state.sent]
            cancels = body.get("cancel") == "true"  # A file keeps it as text.
            me.send("robot-order", body | {"cancel": True} if cancels else body, to=robot)
            state.sent += 1
