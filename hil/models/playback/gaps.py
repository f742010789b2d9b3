"""Divides each person's samples at long gaps. An agent enters the world once, so each part becomes an agent."""

from dataclasses import replace

import numpy as np

from hil.core.scenario import VISIT_MARK
from hil.models.playback.samples import Samples, lower_median

_SHORTEST_GAP = 2.0  # seconds; over a shorter time, a straight line is close to the person's true path
_MISSED_SAMPLES = 5  # A gap must also last this many usual intervals, so that a low sample rate makes no gaps.


def split_at_gaps(samples: Samples, names: list[str], max_gap: float | None) -> tuple[Samples, list[str]]:
    """The parts of a person NAME are NAME@1, NAME@2 and so on."""
    parts = []
    is_first = np.zeros(len(samples.rows), np.bool_)
    for first, times in zip(samples.firsts, np.split(samples.times, samples.firsts[1:]), strict=True):
        intervals = np.diff(times)
        usual = lower_median(intervals) if len(intervals) > 1 else samples.usual_interval
        longest = max_gap or max(_SHORTEST_GAP, _MISSED_SAMPLES * usual)
        returns = np.flatnonzero(intervals > longest + 1e-6) + 1
        is_first[first] = True
        is_first[first + returns] = True
        name = names[samples.people[first]]
        if len(returns):
            parts += [f"{name}{VISIT_MARK}{number + 1}" for number in range(len(returns) + 1)]
        else:
            parts.append(name)
    return replace(samples, people=np.cumsum(is_first) - 1), parts
