"""What a run finds out about itself, besides the outcomes of its checks. Times are seconds of the run.

Findings are data. The sentence in one is for people, and no code reads it.
"""

from dataclasses import dataclass
from typing import Literal

ProblemKind = Literal[
    "interrupted",  # by a signal or an operator's stop
    "rewound",
    "crash",  # of a mind, a model, a driver, a host or the center
    "lost",  # a host, a broker, an outside program or messages
    "overload",
    "host_absent",
    "host_left",  # It counts only if a check failed.
    "disarmed",  # never armed, disarmed by an operator, or held still for most of the run
    "device_stopped",  # by its safety gate, and not armed again
    "geofence",  # The gate stopped a robot at a fence,
    "obstacle",  # or short of something solid.
    "placed",  # by an operator, although its pose was not lost
    "no_data",
    "fake",  # `hil fake` answered for a device that was meant to be real.
    "check_crash",
    "no_time",
    "recording",  # damaged, or not writable
    "departure",
    "requests_lost",
    "other",  # from a recording of format 1, which names no kinds
]
FAILING_KINDS = ("geofence", "obstacle")  # These fail the run, where the others make it invalid.


@dataclass(frozen=True)
class Problem:
    """A reason why a run cannot pass, whatever its checks say."""

    kind: ProblemKind
    t: float
    """When it began. The run can be believed before then."""
    text: str
    agent: str | None = None
    host: str | None = None


@dataclass(frozen=True)
class Note:
    """What a reader of the verdict should know."""

    t: float
    text: str


@dataclass(frozen=True)
class Excuse:
    """From `t` until `end`, an injected fault explains why nothing is heard of an agent's devices."""

    t: float
    end: float
    agent: str


Finding = Problem | Note | Excuse
