"""The models that a bench puts in place of a mind or a body that is real."""

import math

from pydantic import ConfigDict

from hil.core.arrays import Floats
from hil.core.messages import CONTROL, HEADING, X, Y
from hil.core.model import Model
from hil.core.random import Random
from hil.core.settings import Settings
from hil.core.step import Intent, Step
from hil.core.time import to_seconds

_AT_GOAL = 0.08  # metres within which a body turns to the goal's heading. Robots stop a little nearer than this.
_TURN_GAIN = 3.0  # per second


class _IgnoredSettings(Settings):
    """Accepts and ignores the keys of the model that is replaced."""

    model_config = ConfigDict(extra="ignore")


class _Stateless(Model[Settings, None]):
    Settings = _IgnoredSettings

    def start(self, motion: Floats, random: Random) -> None:
        return None


class Tracked(_Stateless):
    """A real body that moves by itself. The sensors that the scenario gives it still work."""

    obeys = ("goal", "drive", "velocity")

    def step(self, state: None, step: Step) -> None:
        """A mind's commands have no effect on this body."""


class RealController(_Stateless):
    """A device that acts as the mind of a simulated body. Without a valid command the body stops."""

    hears = (CONTROL,)

    def step(self, state: None, step: Step) -> None:
        intent = step.intent = Intent.none(1)
        message = step.latest(CONTROL).get(step.name(0))
        command = {} if message is None else message.body
        if command.get("point") is not None:
            intent.goal[0, :2] = command["point"]
            intent.top_speed = command.get("speed")
            pose = step.motion[0]
            if command.get("heading") is not None and math.dist(command["point"], (pose[X], pose[Y])) <= _AT_GOAL:
                intent.drive[0] = 0.0, _TURN_GAIN * math.remainder(command["heading"] - pose[HEADING], math.tau)
        elif message is not None and step.t - to_seconds(message.stamp_ns) <= command.get("ttl", 0.0):
            intent.drive[0] = command.get("v", 0.0), command.get("w", 0.0)
        else:
            intent.drive[0] = 0.0
