"""Keeps Python's garbage collector from slowing the start of a run, and from delaying its steps."""

import gc

# New objects between two collections.
_AT_THE_START = 50_000
_ON_THE_CLOCK = 2000


def collect_rarely() -> None:
    """At Python's default rate, collections during numba's imports take a fifth of the start."""
    gc.set_threshold(_AT_THE_START)


def freeze_startup_objects() -> None:
    """To collect among all imported objects takes longer than a period, so they are left out from now on."""
    gc.freeze()
    gc.set_threshold(min(gc.get_threshold()[0], _ON_THE_CLOCK))
