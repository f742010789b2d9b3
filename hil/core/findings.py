"""What a run finds out about itself, besides the outcomes of its checks. Times are seconds of the run.

Findings are data. The `text` of a finding is for people, and no code parses it.
"""

from dataclasses import dataclass
from typing import Literal

ProblemKind = Literal[
    "interrupted",  # by a signal or an operator's stop
    "rewound",
    "crash",  # of a mind, a model, a driver, a host or the center
    "program",  # One of the user's programs ended, hung or gave a bad answer.
    "lost",  # a host, a broker, an outside program or messages
    "overload",
    "late_inputs",
    "host_absent",
    "host_left",
    "outage",  # A host lacked its inputs for a while.
    "disarmed",  # never armed, disarmed by an operator, or held still for most of the run
    "device_stopped",  # by its safety gate, and not armed again
    "geofence",  # The safety gate stopped a robot at a geofence.
    "obstacle",  # The safety gate stopped a robot before it hit something solid, or a lift left with one in its door.
    "firmware",  # Emulated firmware reported something else than its motors did.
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
FAILING_KINDS = ("geofence", "obstacle", "firmware")  # These kinds fail the run. The others make it invalid.
EXCUSING_KINDS = ("host_left", "outage")  # These make a run invalid only if a check failed, which they may explain.
USER_CODE_KINDS = ("crash", "check_crash", "program")  # Their texts can quote the user's code, or what it printed.


@dataclass(frozen=True)
class Problem:
    """A reason why a run cannot pass, whatever its checks say."""

    kind: ProblemKind
    t: float
    """When the problem began. The run's data before this time can be trusted."""
    text: str
    agent: str | None = None
    host: str | None = None


@dataclass(frozen=True)
class Note:
    """Information that a reader of the verdict needs."""

    t: float
    text: str


@dataclass(frozen=True)
class Excuse:
    """From `t` until `end`, an injected fault explains why an agent's devices are silent."""

    t: float
    end: float
    agent: str


Finding = Problem | Note | Excuse
