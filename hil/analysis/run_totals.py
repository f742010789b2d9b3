"""Adds up the totals that the hosts report at their end, and computes the run's digest from them."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from hil.wire.host_protocol import Totals


@dataclass
class RunTotals:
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

    def digest(self, inputs: bytes = b"") -> str:
        hashes = np.array([self.hashes.get(agent, 0) for agent in range(self.agents)], "<u8")
        return hashlib.blake2b(hashes.tobytes() + inputs, digest_size=16).hexdigest()
