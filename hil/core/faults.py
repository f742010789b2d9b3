"""Injected faults, as plain data, and what they do to messages and readings.

Whether a fault hits a message or a reading follows from a hash of the seed, the fault and that target. So the result is
the same on any number of hosts, and what happened to each message need not be recorded.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from hil.core.random import hash_text
from hil.core.time import NEVER

FaultType = Literal[
    "delay", "jitter", "loss", "duplication", "partition",  # of messages
    "dropout", "freeze", "bias",  # of sensors
    "lag", "overspeed", "stall",  # of a robot's drive
    "jam", "clock_skew", "corrupt", "unplug",
]  # fmt: skip
MESSAGE_FAULTS = ("delay", "jitter", "loss", "duplication", "partition")
FAULTS_BETWEEN_ENTRIES = (*MESSAGE_FAULTS, "clock_skew")
SENSOR_FAULTS = ("dropout", "freeze", "bias")
DRIVE_FAULTS = ("lag", "overspeed", "stall")
LINK_FAULTS = ("corrupt", "unplug")
MOVEMENT = "movement"  # the subject by which a fault names movement frames

# For each of these keys of a reading, its key in a bias.
_BIAS_KEYS = {
    "ranges": "distance",
    "depth": "distance",
    "bearing": "heading",
    "angle_min": "heading",
    "angle": "heading",
}


@dataclass(frozen=True)
class Fault:
    """A fault is active from `start_ns` until just before `end_ns`. For a message, the stamp decides."""

    type: FaultType
    key: int
    """The seed of the fault's random numbers."""
    start_ns: int = 0
    end_ns: int = NEVER
    agents: tuple[int, int] = (0, 0)
    """The range (first, end) of the agents whose sensors, drive, clock, link or door leaves are affected."""
    sensor: str | None = None
    senders: tuple[int, ...] | None = None
    """Entry numbers, or None for all entries. A partition separates these entries from all others."""
    receivers: tuple[int, ...] | None = None
    subject: str | None = None
    probability: float = 1.0
    shift_ns: int = 0
    """The delay, the lag, the longest jitter, or the skew."""
    factor: float = 1.0
    drift: float = 0.0
    bias: dict[str, float] = field(default_factory=dict)

    def is_active(self, t_ns: int) -> bool:
        return self.start_ns <= t_ns < self.end_ns

    def is_on(self, agent: int, t_ns: int) -> bool:
        return self.agents[0] <= agent < self.agents[1] and self.is_active(t_ns)

    def draw(self, target: str) -> float:
        """Uniform in [0, 1)."""
        return (hash_text(f"{self.key}/{target}") >> 11) * 2.0**-53

    def skew_ns(self, t_ns: int) -> int:
        return self.shift_ns + round(self.drift * (t_ns - self.start_ns))

    def lies_between(self, sender: int | None, receiver: int, subject: str) -> bool:
        """Whether the fault affects this subject between two entries. `sender` is None if the sender is not an agent.

        Messages within one entry are affected only if both `senders` and `receivers` name that entry.
        """
        if self.type == "partition":
            return (sender in (self.senders or ())) != (receiver in (self.senders or ()))
        ends = ((sender, self.senders), (receiver, self.receivers))
        if sender == receiver and (self.senders is None or self.receivers is None):
            return False
        return self.subject in (None, subject) and all(named is None or end in named for end, named in ends)


def delays_of_copies(faults: Iterator[Fault], target: str) -> list[int]:
    """The extra delay of each copy of a message that passes these faults."""
    delays = [0]
    for fault in faults:
        if fault.type == "delay":
            delays = [delay + fault.shift_ns for delay in delays]
        elif fault.type == "jitter":
            delays = [delay + round(fault.draw(f"{target}/{n}") * fault.shift_ns) for n, delay in enumerate(delays)]
        elif fault.type == "duplication" and fault.draw(target) < fault.probability:
            delays = delays + delays[:1]
        elif fault.type in ("loss", "partition") and fault.draw(target) < fault.probability:
            return []
    return delays


def biased(reading: Any, bias: dict[str, float], key: str = "") -> Any:
    """A sensor's reading with the bias added to each number under one of its keys, however deep."""
    if isinstance(reading, dict):
        return {name: biased(value, bias, name) for name, value in reading.items()}
    if isinstance(reading, list):
        return [biased(value, bias, key) for value in reading]
    amount = bias.get(_BIAS_KEYS.get(key, key))
    return reading + amount if amount and isinstance(reading, float | np.ndarray) else reading
