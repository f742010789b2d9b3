"""The samples of a file in metres and seconds, each with its row of the table for error messages."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hil.core.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Samples:
    """Sorted by person, and then by time. Arrays of length n - 1 describe the move from each sample to the next."""

    rows: Ints
    """Each sample's row in the table."""
    people: Ints
    times: Floats
    positions: Floats
    """[n, 3]: z is up, and NaN where the file gives none."""

    def select(self, chosen: Ints | Flags) -> Self:
        return type(self)(self.rows[chosen], self.people[chosen], self.times[chosen], self.positions[chosen])

    def grouped_by(self, people: Ints) -> Self:
        """The same samples, assigned to these people and sorted again."""
        return replace(self, people=people).select(np.lexsort((self.times, people)))

    @cached_property
    def has_next(self) -> Flags:
        """[n - 1]: whether the next sample is the same person's."""
        flags: Flags = np.diff(self.people) == 0
        return flags

    @cached_property
    def intervals(self) -> Floats:
        """[n - 1]"""
        return np.diff(self.times)

    @cached_property
    def distances(self) -> Floats:
        """[n - 1]: the horizontal distances."""
        distances: Floats = np.hypot(*np.diff(self.positions[:, :2], axis=0).T)
        return distances

    @cached_property
    def firsts(self) -> Ints:
        """The index of each person's first sample."""
        return np.flatnonzero(np.append(True, ~self.has_next))

    @cached_property
    def usual_interval(self) -> float:
        """The median time between a person's samples. It is NaN if nobody has two samples."""
        return lower_median(self.intervals[self.has_next & (self.intervals > 0)])

    def spreads(self) -> Floats:
        """[people, 3]: the extent of each person's path along each axis."""
        spreads: Floats = np.fmax.reduceat(self.positions, self.firsts) - np.fmin.reduceat(self.positions, self.firsts)
        return spreads


def with_z_up(x: Floats, y: Floats, z: Floats, up: str) -> Floats:
    """[n, 3]. The axes are rotated and never mirrored, so a left turn stays a left turn."""
    return np.column_stack({"z": (x, y, z), "y": (x, -z, y), "-y": (x, z, -y)}[up])


def lower_median(values: Floats) -> float:
    """Takes the smaller of two middle values, so that a gap in a short file is not mistaken for the usual interval."""
    return float(np.sort(values)[(len(values) - 1) // 2]) if len(values) else np.nan
