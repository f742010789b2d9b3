"""Keeps Python's garbage collector out of the way, both of the start and of the clock."""

import gc

_AT_THE_START, _ON_THE_CLOCK = 50_000, 2000  # new objects between two collections


def collect_seldom() -> None:
    """At the default, a fifth of the start goes on collecting among numba's imports."""
    gc.set_threshold(_AT_THE_START)


def collect_briefly() -> None:
    """A collection over all that has been imported takes longer than a period, so that is left out from now on."""
    gc.freeze()
    gc.set_threshold(min(gc.get_threshold()[0], _ON_THE_CLOCK))
