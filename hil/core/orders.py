"""How the center divides agents between hosts, and the orders that it can give to hosts."""

from dataclasses import dataclass, field
from typing import Literal

from hil.core.faults import Fault
from hil.core.messages import Message

Action = Literal["pause", "resume", "stop", "period", "arm", "disarm", "place", "go_to", "send", "inject"]
DEVICE_ACTIONS = ("arm", "disarm", "place")  # These take effect only when they are given, and only on a device host.
OWNER_ACTIONS = ("arm", "place")  # Placing a robot also moves its geofence.


@dataclass(frozen=True)
class Share:
    """The agents numbered from `first` up to `end`, all of one entry."""

    first: int
    end: int


@dataclass(frozen=True)
class Order:
    """An instruction for the agents numbered from `first` up to `end`. It applies to every step from `at_ns` on."""

    number: int
    at_ns: int
    action: Action
    first: int
    end: int
    wall_ns: int = 0
    """When the order was given, on the center's clock. Unlike the run's clock, that clock continues during a pause."""
    period_ns: int = 0
    goal: tuple[float, ...] = ()
    """For `go_to`, the goal. For `place`, the body's x, y and heading."""
    message: Message | None = None
    fault: Fault | None = None
    proofs: dict[str, str] = field(default_factory=dict)
    """In an order to arm or place: for each agent, the proof that the order comes from the center."""
