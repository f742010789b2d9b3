"""The outlines of the bodies that have a footprint, as they lie on the canvas."""

from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.messages import HEADING, X, Y
from hil.core.scenario import Scenario
from hil.ui.dashboard.camera import Camera


class Outlines(NamedTuple):
    """The outlines of one entry's bodies."""

    rows: Ints
    """[n]: which of the drawn agents they are."""
    paths: Floats
    """[n, k, 2], in dots. Each path ends where it began."""

    def distances(self, point: Floats) -> Floats:
        """[n]: from a point to each body, which is 0 inside the body."""
        import shapely  # Most scenarios have no footprint, and their dashboard starts sooner without it.

        return np.asarray(shapely.distance(shapely.polygons(self.paths), shapely.Point(point)), np.float64)


def project_outlines(scenario: Scenario, camera: Camera, agents: Ints, motion: Floats, rows: Ints) -> list[Outlines]:
    """`rows` says which of the `agents` get an outline. Each of those must have a footprint."""
    numbers = scenario.entry_numbers[agents[rows]]
    outlines = []
    for number in np.unique(numbers).tolist():
        members = rows[numbers == number]
        corners = scenario.entries[number].shape.corners_at(motion[members][:, [X, Y, HEADING]])
        outlines.append(Outlines(members, camera.project(np.concatenate([corners, corners[:, :1]], axis=1))))
    return outlines
