"""Finds the neighbours near a point, for the minds of one step."""

import functools
import importlib
import math
from typing import Any

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.estimation.perception import Neighbours
from hil.core.messages import POSITION

_FEWEST_FOR_A_TREE = 50  # minds. For fewer, building a tree costs more than it saves.
_SLACK = 1 + 1e-9  # The tree only finds the candidates, so that its rounding decides nothing.


def prepare_search(minds: int) -> None:
    """scipy is slow to import. That must not delay a step, nor the start of a run that does not need it."""
    if minds >= _FEWEST_FOR_A_TREE:
        importlib.import_module("scipy.spatial")


class NeighbourSearch:
    def __init__(self, others: Neighbours, kind: str | None, minds: int) -> None:
        """`minds` is the number of agents that may search."""
        self._rows = np.arange(len(others.agents))
        if kind is not None:
            self._rows = np.flatnonzero(others.scenario.is_of_kind([kind])[others.agents])
        self._positions = others.motion[self._rows, POSITION]
        self._uses_tree = min(minds, len(self._rows)) >= _FEWEST_FOR_A_TREE

    def near(self, point: Floats, within: float) -> tuple[Ints, Floats]:
        """The rows of the neighbours within this distance, nearest first, and their distances."""
        rows = self._rows
        positions = self._positions
        if self._uses_tree and 0 <= within < math.inf:
            candidates = np.array(self._tree.query_ball_point(point, within * _SLACK, return_sorted=True), np.int64)
            rows = rows[candidates]
            positions = positions[candidates]
        distances = np.linalg.norm(positions - point, axis=1)
        [found] = (distances <= within).nonzero()
        found = found[distances[found].argsort(kind="stable")]
        return rows[found], distances[found]

    @functools.cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._positions)
