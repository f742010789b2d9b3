"""How the conductor divides agents between hosts, and what it can tell them to do."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["pause", "resume", "stop", "period", "arm", "disarm"]


@dataclass(frozen=True)
class Share:
    """The agents numbered from `first` up to `end`, all of one entry."""

    first: int
    end: int


@dataclass(frozen=True)
class Order:
    """A command to the agents numbered from `first` up to `end`. It applies to every step at or after `at_ns`."""

    number: int
    at_ns: int
    action: Action
    first: int
    end: int
    period_ns: int = 0
    wall_ns: int = 0
    """When it was given, on the center's clock, which unlike the run's does not stand still in a pause."""
