"""Merges the hosts' packets into one sequence, in the order of their stamps, for the recording and the judge."""

import hashlib
import heapq
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hil.core.messages import Frame, Message
from hil.wire.codec import Origin
from hil.wire.control import Totals

Sink = Callable[[str, bytes, Frame | Message], None]
"""Takes the stream, the packet, and what it holds."""


class Collector:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._complete_ns = -1
        self._waiting: list[tuple[int, int, str, int, bytes, Frame | Message]] = []

    def add(self, stream: str, payload: bytes, item: Frame | Message, origin: Origin) -> None:
        if stream.startswith("log/") and item.stamp_ns <= self._complete_ns:
            self._sink(stream, payload, item)  # During a pause the clock stands, and these would pile up.
            return
        heapq.heappush(self._waiting, (item.stamp_ns, origin.host, stream, origin.place, payload, item))

    def release(self, complete_ns: int, seconds: float = math.inf) -> int:
        """Pass on all that is stamped before `complete_ns`, of which nothing more will come. Returns how far it got."""
        self._complete_ns, deadline = complete_ns, time.monotonic() + seconds
        while self._waiting and self._waiting[0][0] < complete_ns:
            stamp_ns, _, stream, _, payload, item = heapq.heappop(self._waiting)
            self._sink(stream, payload, item)
            if time.monotonic() > deadline:
                return stamp_ns
        return complete_ns


@dataclass
class Tally:
    """The sums of the hosts' totals."""

    agents: int
    ticks: int = 0
    missed_ticks: int = 0
    agent_steps: int = 0
    by_host: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Ticks and missed ticks."""
    hashes: dict[int, int] = field(default_factory=dict)

    def add(self, host: str, totals: Totals) -> None:
        self.ticks += totals.ticks
        self.missed_ticks += totals.missed_ticks
        self.agent_steps += totals.agent_steps
        ticks, missed = self.by_host.get(host, (0, 0))
        self.by_host[host] = (ticks + totals.ticks, missed + totals.missed_ticks)
        self.hashes |= totals.hashes

    def digest(self) -> str:
        hashes = np.array([self.hashes.get(agent, 0) for agent in range(self.agents)], "<u8")
        return hashlib.blake2b(hashes.tobytes(), digest_size=16).hexdigest()
