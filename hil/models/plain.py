"""Kinds with no behaviour of their own: all that they do comes from the mind that the scenario gives them."""

import numpy as np

from hil.core.arrays import Floats
from hil.core.model import Model
from hil.core.random import Random
from hil.core.settings import PLACEMENT_KEYS, AgentSettings, BodySettings, Name
from hil.core.step import Step


class PlainSettings(BodySettings):
    mind: str

    def keys_of_each_agent(self) -> frozenset[str]:
        return PLACEMENT_KEYS


class PlainAgents(Model[PlainSettings, None]):
    """A body that moves exactly as its mind says, through walls if need be."""

    kind = "agent"
    Settings = PlainSettings
    obeys = ("velocity",)

    def start(self, motion: Floats, random: Random) -> None:
        return None

    def step(self, state: None, step: Step) -> None:
        assert step.intent is not None
        step.move(np.nan_to_num(step.intent.velocity))


class ServiceSettings(AgentSettings):
    mind: str
    perceives: tuple[Name, ...] | None = ()


class Services(Model[ServiceSettings, None]):
    """A mind without a body, such as a back end."""

    kind = "service"
    Settings = ServiceSettings

    def start(self, motion: Floats, random: Random) -> None:
        return None

    def step(self, state: None, step: Step) -> None:
        """A service has no body, so there is nothing to do after the mind's step."""
