"""The built-in check that no robot drives through a wall or a door, or out of the world.

It applies whatever the scenario's checks are. Touching a wall is not a breach: `clearance` and `no_overlap` judge that.
"""

import math
from collections.abc import Sequence

import numpy as np

from hil.analysis.approach import WALL, Approaches
from hil.analysis.check import Outcome
from hil.analysis.timeline import DataGap, Window
from hil.core.arrays import Ints
from hil.core.scenario import Scenario
from hil.core.world import inside

_DEEPEST = 0.5  # the share of half its width that a body may be inside a barrier, which allows for a noisy pose
_DEEPEST_IF_SIMULATED = 0.05  # metres
_LEGS_IF_NOISY = 4  # These span three poses in a row. One or two poses may be noise.
_ROUNDING = 1e-6  # metres
_NOISY = 0.01  # metres between a typical pose and the line through its neighbours


class Barriers:
    def __init__(self, scenario: Scenario) -> None:
        self.breaches: dict[str, Outcome] = {}
        """Each entry's first breach of each kind, under its name among the result's checks."""
        self._scenario = scenario
        self._deep_legs: dict[int, tuple[int, float]] = {}
        """By agent: how many legs in a row were too deep in a barrier, and the time at which the last one ended."""
        self._greatest_depths = np.array([entry.shape.greatest_depth for entry in scenario.entries])[
            scenario.entry_numbers
        ]
        self._robots = np.flatnonzero(scenario.is_robot)
        self._approaches = Approaches(scenario) if len(self._robots) else None

    def observe(self, window: Window, gaps: Sequence[DataGap]) -> None:
        if self._approaches is None:
            return
        legs = window.legs(self._robots)
        if not len(legs):
            return
        names = self._scenario.names
        owners = window.owners
        tolerated = _DEEPEST * self._greatest_depths
        tolerated = np.where(window.is_measured, tolerated, np.minimum(tolerated, _DEEPEST_IF_SIMULATED))
        distances, times, obstacles = self._approaches.to_walls(window, self._robots, -tolerated[self._robots].min())
        legs = legs[distances[legs] < -tolerated[owners[legs]]]
        for row in legs[np.argsort(times[legs], kind="stable")].tolist():
            agent = int(owners[row])
            t = float(times[row])
            if any(gap.agent == agent and gap.start < t < gap.end for gap in gaps):
                continue  # A straight line across a gap can cut a corner that the robot went round.
            has_crossed = distances[row] <= _ROUNDING - self._greatest_depths[agent]
            is_sure = not window.is_measured[agent] or self._stays_inside(agent, window, row) or has_crossed
            if not is_sure and _is_noisy(window, agent):
                continue
            if obstacles[row] == WALL:
                self._add_breach("wall", agent, t, "drove into a wall")
            else:
                self._add_breach(
                    "door", agent, t, f"drove into the door {names[obstacles[row]]}", names[obstacles[row]]
                )
        self._check_bounds(window, window.samples(self._robots))

    def _stays_inside(self, agent: int, window: Window, row: int) -> bool:
        """Count a leg that is too deep, and return whether enough such legs have followed each other."""
        start, end = window.times[row], window.times[window.following[row]]
        count, last_end = self._deep_legs.get(agent, (0, -math.inf))
        if start > last_end:
            count = 1
        elif end > last_end:  # A leg that spans two windows is passed in twice, but counts once.
            count += 1
        self._deep_legs[agent] = (count, end)
        return count >= _LEGS_IF_NOISY

    def _check_bounds(self, window: Window, rows: Ints) -> None:
        rows = rows[~inside(window.motion.take(rows, axis=0), self._scenario.world.bounds)]
        for row in rows[np.argsort(window.times[rows], kind="stable")].tolist():
            self._add_breach("bounds", int(window.owners[row]), float(window.times[row]), "left the world's bounds")

    def _add_breach(self, barrier: str, agent: int, t: float, what: str, *others: str) -> None:
        key = f"{barrier}:{self._scenario.entry_of(agent).id}"
        name = self._scenario.names[agent]
        if key not in self.breaches:
            self.breaches[key] = Outcome(False, None, f"{name} {what} at {t:.2f} s", t=t, agents=(name, *others))


def _is_noisy(window: Window, agent: int) -> bool:
    rows = window.rows(np.array([agent]))
    if len(rows) < 3:
        return False
    times = window.times[rows]
    points = window.motion[rows, :2]
    shares = (times[1:-1] - times[:-2]) / np.maximum(times[2:] - times[:-2], 1e-9)
    on_the_line = points[:-2] + shares[:, None] * (points[2:] - points[:-2])
    return bool(np.median(np.linalg.norm(points[1:-1] - on_the_line, axis=1)) > _NOISY)
