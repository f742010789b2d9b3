"""Matches the runs of two sweeps, which share their random numbers where they share a seed.

Runs are paired by their seed, and by each parameter that has the same values in both sweeps. Runs that differ only in
other parameters are averaged.
"""

from typing import NamedTuple

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.sweeps.statistics.table import Cell, Row, Table, seed_numbers


class Pairs(NamedTuple):
    """Each array has one item for each pair."""

    seeds: Ints
    before: Floats
    after: Floats

    def where(self, kept: Flags) -> "Pairs":
        return Pairs(self.seeds[kept], self.before[kept], self.after[kept])


class Pairing:
    def __init__(self, before: Table, after: Table) -> None:
        seeds = _values(before.rows, "seed") & _values(after.rows, "seed")
        old, new = ([row for row in table.rows if row["seed"] in seeds] for table in (before, after))
        shared = [path for path in after.parameters if _values(old, path) == _values(new, path)]
        old_groups, new_groups = (_grouped(rows, ["seed", *shared]) for rows in (old, new))
        keys = sorted(old_groups.keys() & new_groups.keys(), key=repr)
        self._before = [old_groups[key] for key in keys]
        self._after = [new_groups[key] for key in keys]
        self._seeds = seed_numbers([group[0] for group in self._after])

    @property
    def rows(self) -> tuple[list[Row], list[Row]]:
        """The rows of each sweep that have a partner in the other sweep."""
        return [row for group in self._before for row in group], [row for group in self._after for row in group]

    def shares(self, verdict: str) -> Pairs:
        before, after = (
            np.array([sum(row["verdict"] == verdict for row in group) / len(group) for group in side])
            for side in (self._before, self._after)
        )
        return Pairs(self._seeds, before, after)

    def figures(self, column: str) -> Pairs:
        """The column's values for the pairs whose runs are all valid. NaN where a run has no such figure."""
        before, after = (
            np.array([np.array([row.get(column) for row in group], np.float64).mean() for group in side])
            for side in (self._before, self._after)
        )
        invalid = self.shares("invalid")
        return Pairs(self._seeds, before, after).where(invalid.before + invalid.after == 0)


def _values(rows: list[Row], column: str) -> set[Cell]:
    return {row.get(column) for row in rows}


def _grouped(rows: list[Row], columns: list[str]) -> dict[tuple[Cell, ...], list[Row]]:
    groups: dict[tuple[Cell, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(map(row.get, columns)), []).append(row)
    return groups
