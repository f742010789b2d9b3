"""What agents tell each other: movement frames and service messages."""

import enum
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pydantic_core

from hil.core.arrays import Floats, Ints
from hil.core.time import to_seconds

# The columns of a motion array, which has one row per agent. TURN is the rate of change of the heading.
X, Y, Z, HEADING, VX, VY, VZ, TURN, AX, AY, AZ = range(11)
COLUMNS = 11
POSITION = slice(X, Z + 1)
VELOCITY = slice(VX, VZ + 1)
ACCELERATION = slice(AX, AZ + 1)

NOBODY: Ints = np.empty(0, np.int64)
NO_PLANS: Floats = np.empty((0, 0, 4))
LARGEST_BODY = 256_000  # bytes of JSON in one service message

# Subjects that the testbed itself gives a meaning.
COMMAND = "command"  # from an agent's mind to its device
CONTROL = "control"  # from a real controller to the simulated body that it drives
DEVICE_HEALTH = "device-health"  # from the devices of a robot that reports to a back end, to that robot
DOOR = "door"  # a door's state
ENTER = "enter"  # lets an agent with `enters: on_request` enter the world
GOAL = "current-goal"  # where an agent should go, for a controller that finds the way itself
MEASURE = "measure"  # a population's contributions to named measures
NEARBY = "nearby-bodies"  # the bodies around an agent, for a device that shows them
PEDESTRIAN_DELAY = "pedestrian-delay"  # by machine, the nanoseconds that a population's people lost to it in one step
ROBOT_ORDER = "robot-order"  # from a back end to a robot that reports to it
ROBOT_STATUS = "robot-status"  # from that robot to its back end
POOLED = (MEASURE, PEDESTRIAN_DELAY)  # Each host sends its own part of these, so their number depends on the hosts.

MEASURE_PARTS = 10**9  # Measures are added up in whole billionths, so that the order of the sum does not matter.


class Source(enum.IntEnum):
    """How much a pose can be trusted."""

    SIMULATED = 0
    MEASURED = 1
    EXTRAPOLATED = 2
    STALE = 3

    @property
    def label(self) -> str:
        return self.name.lower()


@dataclass(slots=True)
class Frame:
    """The movement of one population in one zone at one instant. Receivers share it, so nobody may change it."""

    entry: int
    zone: int
    stamp_ns: int
    period_ns: int
    """The time until the next frame. For a measured pose, the time without a frame after which the pose is stale."""
    agents: Ints
    """[n] agent numbers, ascending."""
    motion: Floats
    """[n, COLUMNS]"""
    plans: Floats = field(default_factory=lambda: NO_PLANS)
    """[n, k, 4]: seconds after the stamp, then x, y, z. Empty where the model makes no plans."""
    gone: Ints = field(default_factory=lambda: NOBODY)
    """Agents that have left this zone, for another zone or out of the world."""
    source: Source = Source.SIMULATED
    age_ns: int = 0
    """For an extrapolated or stale pose, the age of the reading that the pose is based on.

    For a measured pose in lockstep, how long after its stamp it was sent.
    """

    @property
    def sent_ns(self) -> int:
        return self.stamp_ns + self.age_ns if self.source is Source.MEASURED else self.stamp_ns


@dataclass(frozen=True, slots=True)
class Message:
    """A service message. Its body is kept as JSON, so that local and remote receivers read the same bytes."""

    subject: str
    sender: str
    stamp_ns: int
    sequence: int
    json: bytes
    to: str | None = None
    """The agent or entry that the message is for. None means everyone who hears the subject."""
    latched: bool = False
    """If true, the message stays valid until the sender's next message on the subject."""

    @property
    def t(self) -> float:
        return to_seconds(self.stamp_ns)

    @property
    def sent_ns(self) -> int:
        return self.stamp_ns

    @property
    def body(self) -> Any:
        """A fresh copy of the content."""
        return pydantic_core.from_json(self.json)


@dataclass(frozen=True)
class Decision:
    """One stage of a mind's reasoning, for the recording."""

    agent: str
    stamp_ns: int
    stage: str
    json: bytes


def to_json(body: object) -> bytes:
    """Encode a message's body, which may hold numpy values. Raises ValueError for a body that receivers would drop."""
    text = pydantic_core.to_json(body, fallback=lambda value: value.tolist())
    if len(text) > LARGEST_BODY:
        raise ValueError(f"a message of {len(text):,} bytes is over the limit of {LARGEST_BODY:,}")
    if b"NaN" in text or b"Infinity" in text:
        try:
            pydantic_core.from_json(text, allow_inf_nan=False)
        except ValueError:
            raise ValueError("a message holds NaN or infinity") from None
    return text


def is_unknown_door(message: Message) -> bool:
    """True if the message says that a real door's state is unknown. Such a message is not a reading of the door."""
    if message.subject != DOOR:
        return False
    body = message.body
    return isinstance(body, dict) and body.get("state") == "unknown"


def door_openness(message: Message) -> float:
    """How far a door is open according to its state message. An unreadable message counts as shut."""
    body = message.body
    share = body.get("open") if isinstance(body, dict) else None
    return min(1.0, max(0.0, share)) if isinstance(share, int | float) else 0.0
