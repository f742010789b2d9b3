"""Each agent hashes all that it sends. At the end the center combines the hashes, in agent order, into the digest."""

import math

import numpy as np

from hil.core.arrays import Floats, Hashes
from hil.core.kernel import has_an_empty_cache, kernel
from hil.core.messages import Message
from hil.core.random import GOLDEN, hash_text


def absorb_message(running: np.uint64, message: Message) -> int:
    header = f"{running}/{message.stamp_ns}/{message.subject}/{message.to}/{message.latched}/"
    return hash_text(header.encode() + message.json)


def absorb_motion(hashes: Hashes, motion: Floats, t_ns: int) -> int:
    """Add the time and every bit of each agent's motion to its hash. Returns a row that is not finite, or -1."""
    return _absorb(hashes, motion, motion.view(np.uint64), t_ns)


def is_first_run() -> bool:
    """Every run compiles `_absorb`, so an empty cache for that kernel means that there has been no run yet."""
    return has_an_empty_cache(_absorb)


@kernel
def _absorb(hashes: Hashes, motion: Floats, bits: Hashes, t_ns: int) -> int:
    for row in range(len(hashes)):
        running = hashes[row] + np.uint64(t_ns)
        total = 0.0
        for column in range(bits.shape[1]):
            running = (running ^ (running >> np.uint64(29)) ^ bits[row, column]) * GOLDEN + GOLDEN
            total += motion[row, column]
        if not math.isfinite(total):
            return row
        hashes[row] = running
    return -1
