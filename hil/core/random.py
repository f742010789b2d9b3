"""Random numbers as a hash of (seed, agent, step, purpose).

No generator state exists, so a draw does not depend on which host makes it, on other agents' draws, or on a rewind.
"""

import functools
import hashlib
import math
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from hil.core.arrays import Floats, Hashes

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ALL_BITS = 2**64 - 1

Bits = TypeVar("Bits", int, Hashes)


def hash_text(text: str | bytes) -> int:
    """A 64-bit hash that, unlike `hash`, is the same in every process."""
    data = text.encode() if isinstance(text, str) else text
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little")


def agent_keys(seed: int, names: Iterable[str]) -> Hashes:
    """One key per agent, made from its name so that adding an agent changes nobody else's numbers."""
    return np.array([hash_text(f"{seed}/{name}") for name in names], dtype=np.uint64)


def scramble(bits: Bits) -> Bits:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    mixed: Any = bits
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9 & _ALL_BITS
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB & _ALL_BITS
    scrambled: Bits = mixed ^ (mixed >> 31)
    return scrambled


@functools.lru_cache(maxsize=1024)
def _salt(purpose: str, t_ns: int) -> int:
    return hash_text(f"{purpose}/{t_ns}")


class Random:
    """The random streams of some agents at one step. Draws have one row per agent, followed by `shape`.

    Two calls with the same purpose give the same numbers, so give each use its own purpose.
    """

    def __init__(self, keys: Hashes, t_ns: int) -> None:
        self.keys = keys
        self._t_ns = t_ns

    def of(self, row: int) -> "Random":
        """The stream of one agent alone."""
        return Random(self.keys[row : row + 1], self._t_ns)

    def uniform(self, purpose: str, *shape: int) -> Floats:
        """Uniform in [0, 1)."""
        if len(self.keys) == 1 and not shape:  # For one number, Python's integers are ten times faster than numpy.
            first = scramble(self.keys.item() ^ _salt(purpose, self._t_ns)) + int(GOLDEN)
            return np.array([(scramble(first & _ALL_BITS) >> 11) * 2.0**-53])
        counters = np.arange(1, math.prod(shape) + 1, dtype=np.uint64) * GOLDEN
        streams = scramble(self.keys ^ np.uint64(_salt(purpose, self._t_ns)))
        bits = scramble(streams[:, None] + counters)
        return ((bits >> np.uint64(11)) * 2.0**-53).reshape(len(self.keys), *shape)

    def normal(self, purpose: str, *shape: int) -> Floats:
        """Standard normal, by the Box-Muller transform."""
        pairs = self.uniform(purpose, *shape, 2)
        radii: Floats = np.sqrt(-2 * np.log1p(-pairs[..., 0]))
        return radii * np.cos(2 * np.pi * pairs[..., 1])
