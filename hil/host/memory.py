"""Keeps the garbage collector and the allocator from slowing the start of a run, and from delaying its steps."""

import gc

# New objects between two collections.
_AT_THE_START = 50_000
_ON_THE_CLOCK = 2000

_LARGEST_KEPT_BLOCK = 32_000_000  # bytes; glibc's own limit is 32 MiB


def collect_rarely() -> None:
    """At Python's default rate, collections during numba's imports take a fifth of the start."""
    gc.set_threshold(_AT_THE_START)


def prepare_memory_for_steps() -> None:
    # To collect among all imported objects takes longer than a period, so they are left out from now on.
    gc.freeze()
    gc.set_threshold(min(gc.get_threshold()[0], _ON_THE_CLOCK))
    # malloc would return a crowd's arrays to the system after each step, and the next step would fault them in again.
    # It keeps blocks up to the size of the largest that has been freed (see mallopt(3)). This one is never touched.
    bytes(_LARGEST_KEPT_BLOCK)
