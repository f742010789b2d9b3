"""Explicit Euler steps of x' = λx stay bounded only while |1 + λΔt| < 1."""

import math
from collections.abc import Iterator, Mapping

from hil.core.scenario import Entry
from hil.core.time import to_seconds


def longest_stable_period(rate: complex) -> float:
    """A rate whose exact solution grows or is constant sets no limit. An undamped oscillation is always unstable."""
    return math.inf if rate == 0 or rate.real > 0 else abs(2 * rate.real) / abs(rate) ** 2


def instabilities(entry: Entry, rates: Mapping[str, complex]) -> Iterator[str]:
    period = to_seconds(entry.period_ns)
    for key, rate in rates.items():
        limit = longest_stable_period(rate)
        if period >= limit:
            yield (
                f"'{entry.id}' can become unstable: with its `{key}`, explicit Euler steps must be under {limit:.3g} s,"
                f" and its period is {period:g} s"
            )
