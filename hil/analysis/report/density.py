"""The heat map of where bodies were during a run."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hil.analysis.report.animation import AGENT, EAST, FLOOR, NORTH, SNAPSHOT, SOURCE, UNIT, Snapshot, merge_snapshots
from hil.analysis.report.floor_plans import PERSON
from hil.core.messages import Source
from hil.core.scenario import Scenario
from hil.core.time import to_seconds

_SHADES = 7  # as in run.css
_MOST_CELLS_ACROSS = 100
_CELL_STEP = 0.5  # metres; the side of a cell is a multiple of this


class Busiest(NamedTuple):
    """The middle of the cell with the peak, and the first time at which it held the most."""

    x: float
    y: float
    floor: int
    t: float
    agents: list[str]


class Density:
    """Bodies per square metre in each cell, as the mean over evenly spaced snapshots.

    If the run has people, only people are counted.
    """

    def __init__(self, scenario: Scenario, snapshots: Sequence[Snapshot], view: Sequence[float]) -> None:
        snapshots, poses = merge_snapshots(snapshots)
        poses = poses[poses[:, SOURCE] != Source.STALE]
        is_person = np.array([entry.kind == PERSON for entry in scenario.entries])[scenario.entry_numbers]
        has_people = is_person[poses[:, AGENT]].any()
        self.of = "people" if has_people else "bodies"
        is_counted = is_person if has_people else scenario.radii > 0
        poses = poses[is_counted[poses[:, AGENT]]]
        steps = math.ceil(max(view[2:]) / _CELL_STEP / _MOST_CELLS_ACROSS)
        self.cell = max(steps, 1) * _CELL_STEP
        cells = np.column_stack([poses[:, FLOOR], np.floor(poses[:, EAST : NORTH + 1] * UNIT / self.cell)])
        self._cells, counts = np.unique(cells, axis=0, return_counts=True)
        self._values = counts / len(snapshots) / self.cell**2
        self.peak = float(self._values.max(initial=0))
        self.busiest: Busiest | None = None
        if len(counts):
            cell = self._cells[counts.argmax()]
            visits = poses[(cells == cell).all(axis=1)]
            fullest = np.bincount(visits[:, SNAPSHOT]).argmax()
            names = [scenario.names[agent] for agent in visits[visits[:, SNAPSHOT] == fullest, AGENT]]
            x, y = ((cell[1:] + 0.5) * self.cell).tolist()
            self.busiest = Busiest(x, y, int(cell[0]), to_seconds(snapshots[fullest].t_ns), names)

    @property
    def floors(self) -> list[int]:
        return [int(floor) for floor in np.unique(self._cells[:, 0])]

    @property
    def levels(self) -> list[float]:
        """The upper limit of each shade. Each is twice the previous, so one crowded spot does not hide the rest."""
        return [self.peak / 2**halvings for halvings in reversed(range(_SHADES))]

    def shades(self, floor: int) -> list[str]:
        """For each shade, an SVG path of its cells on one floor."""
        shades = np.searchsorted(self.levels, self._values)
        size = self.cell
        paths = []
        for shade in range(_SHADES):
            corners = self._cells[(shades == shade) & (self._cells[:, 0] == floor), 1:] * size
            paths.append("".join(f"M{x:.1f} {-y:.1f}h{size}v{-size}h{-size}z" for x, y in corners))
        return paths
