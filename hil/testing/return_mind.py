"""The mind that drives a robot back to its start. This is a separate module, so that a host need not import pytest."""

import math
from dataclasses import dataclass

from hil.core.agent import Agent, Me

NEAR = 0.1  # metres, within which a robot counts as being at its start
ALIGNED = 0.1  # radians, likewise

_GAIN = 1.0  # per second; low enough for a base that obeys half a second late
_SLOWEST_TURN = 0.1  # radians per second


class ReturnToStart(Agent):
    """The mind aims for half of each tolerance, because the robot rolls a little after it is told to stop."""

    x: float
    y: float
    heading: float

    @dataclass
    class State:
        has_arrived: bool = False

    def step(self, state: State, me: Me) -> None:
        distance = math.dist(me.position[:2], (self.x, self.y))
        state.has_arrived = distance <= (NEAR if state.has_arrived else NEAR / 2)
        error = math.remainder(self.heading - me.heading, math.tau)
        if not state.has_arrived:
            me.go_to((self.x, self.y))
        elif abs(error) > ALIGNED / 2:
            me.drive(0.0, math.copysign(max(_GAIN * abs(error), _SLOWEST_TURN), error))
        else:
            me.drive(0.0, 0.0)
