"""The samples of a file in metres and seconds, while they still know their lines."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hil.core.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Samples:
    """Sorted by person, and then by time. A step leads from one sample to the next."""

    rows: Ints
    """Of the table."""
    people: Ints
    times: Floats
    places: Floats
    """[n, 3]: z is up, and NaN where the file gives none."""

    def take(self, chosen: Ints | Flags) -> Self:
        return type(self)(self.rows[chosen], self.people[chosen], self.times[chosen], self.places[chosen])

    def grouped_by(self, people: Ints) -> Self:
        """The same samples, if these were their people."""
        return replace(self, people=people).take(np.lexsort((self.times, people)))

    @cached_property
    def is_step(self) -> Flags:
        """[n - 1]: whether the next sample is the same person's."""
        flags: Flags = np.diff(self.people) == 0
        return flags

    @cached_property
    def intervals(self) -> Floats:
        """[n - 1]"""
        return np.diff(self.times)

    @cached_property
    def strides(self) -> Floats:
        """[n - 1]: the distances over the floor."""
        strides: Floats = np.hypot(*np.diff(self.places[:, :2], axis=0).T)
        return strides

    @cached_property
    def firsts(self) -> Ints:
        """The index of each person's first sample."""
        return np.flatnonzero(np.append(True, ~self.is_step))

    @cached_property
    def usual_interval(self) -> float:
        """NaN if nobody has two samples."""
        return lower_median(self.intervals[self.is_step & (self.intervals > 0)])

    def spreads(self) -> Floats:
        """[people, 3]: how far each ranges along each axis."""
        spreads: Floats = np.fmax.reduceat(self.places, self.firsts) - np.fmin.reduceat(self.places, self.firsts)
        return spreads


def lower_median(values: Floats) -> float:
    """Of two values it is the smaller, so that a gap in a short file does not pass for the usual interval."""
    return float(np.sort(values)[(len(values) - 1) // 2]) if len(values) else np.nan
