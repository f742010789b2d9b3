"""How the conductor divides agents between hosts, and what it can tell them to do."""

from dataclasses import dataclass, field
from typing import Literal

from hil.core.faults import Fault
from hil.core.messages import Message

Action = Literal["pause", "resume", "stop", "period", "arm", "disarm", "place", "go_to", "send", "inject"]
OF_DEVICES = ("arm", "disarm", "place")  # They hold only at the moment, and only a device host acts on them.
OWNERS_ONLY = ("arm", "place")  # To place a robot moves its fence.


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
    wall_ns: int = 0
    """When it was given, on the center's clock, which unlike the run's does not stand still in a pause."""
    period_ns: int = 0
    goal: tuple[float, ...] = ()
    """Where to go; or, to place a body, its x, y and heading."""
    message: Message | None = None
    fault: Fault | None = None
    proofs: dict[str, str] = field(default_factory=dict)
    """In an order to arm or place: for each agent, the proof that the order is the center's."""
