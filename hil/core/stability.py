"""Explicit Euler steps of x' = λx stay bounded only while |1 + λΔt| < 1."""

import math
from collections.abc import Iterator, Mapping

from hil.core.scenario import Entry
from hil.core.time import to_seconds


def longest_stable_period(rate: complex) -> float:
    """What grows or stays constant in truth sets no limit. An undamped swing is stable at no period."""
    return math.inf if rate == 0 or rate.real > 0 else abs(2 * rate.real) / abs(rate) ** 2


def instabilities(entry: Entry, rates: Mapping[str, complex]) -> Iterator[str]:
    period = to_seconds(entry.period_ns)
    for key, rate in rates.items():
        if period >= (limit := longest_stable_period(rate)):
            yield (
                f"'{entry.id}' can become unstable: with its `{key}`, explicit Euler steps must be under {limit:.3g} s,"
                f" and its period is {period:g} s"
            )
