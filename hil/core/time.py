"""Simulation time: integer nanoseconds inside, seconds at the edges."""

import math
import re

from hil.core.errors import suggest

MILLISECOND = 1_000_000
SECOND = 1_000_000_000
NEVER = 2**62
LONGEST_SECONDS = 1e6  # Below this, nanoseconds convert to a float of seconds and back exactly.

_UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
_DURATION = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\W\d]*)\s*")


def to_ns(seconds: float) -> int:
    return round(seconds * SECOND)


def to_seconds(ns: int) -> float:
    return ns / SECOND


def next_multiple(t_ns: int, period_ns: int) -> int:
    """The first multiple of the period at or after `t_ns`."""
    return -(-t_ns // period_ns) * period_ns


def parse_signed_duration(value: object) -> float:
    text = str(value).strip()
    return -parse_duration(text[1:]) if text.startswith("-") else parse_duration(text)


def parse_duration(value: object) -> float:
    """Seconds from a number, or from text such as `20ms`, `1.5 s` or `2min`."""
    match = _DURATION.fullmatch(str(value))
    if match is None:
        raise ValueError(f"'{value}' is not a duration. Write it like 20ms, 1.5s or 2min.")
    number = float(match[1])
    unit = match[2] or "s"
    if unit not in _UNITS:
        raise ValueError(f"'{value}' has an unknown unit of time. {suggest(unit.lower(), _UNITS)}")
    seconds = number * _UNITS[unit]
    if not (math.isfinite(seconds) and 0 <= seconds <= LONGEST_SECONDS):
        raise ValueError(f"'{value}' is out of range: a duration lies between 0 and {LONGEST_SECONDS:,.0f} s.")
    return to_seconds(to_ns(seconds))
