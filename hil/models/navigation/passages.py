"""What lies across a route: doors that must be asked to open, and passages that stay blocked."""

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.geometry.segments import at_height, crossings, offsets_to
from hil.core.messages import VX, VY, X, Y, Z
from hil.core.step import Step
from hil.models.door import DOOR_REQUEST
from hil.models.navigation.lift_trips import Stage
from hil.models.navigation.routes import WAYPOINTS, Planner, Routes

_ASKING_DISTANCE = 2.5  # metres along the route, from the body's edge
_REVIEW = 1.0  # seconds between reviews of an agent's progress
_PATIENCE = 6.0  # seconds without progress, after which an agent that stands looks for the cause
_LEAST_PROGRESS = 0.3  # metres nearer to the goal than it has been before
_LONGEST_RETREAT = 3.0  # metres; a way that has grown by more is a new one
_SHUFFLE = 0.15  # metres that an agent which stands may move between two reviews
_NEARBY = 4.0  # metres along the route within which the cause is looked for
_STANDING = 0.05  # m/s
_HALF_PASSAGE = 2.0  # metres from a standing body to the walls on either side; where there is more, it blocks nothing


class Passages:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        doorways = planner.terrain.world.doorways
        self._to_ask = [number for number, door in enumerate(doorways) if door.on_request and not door.lift]

    def ask_for_doors(self, routes: Routes, step: Step) -> None:
        """Each asks at every look, until it is through."""
        if not self._to_ask or not len(rows := np.flatnonzero(step.t >= routes.next_look)):
            return
        terrain = self._planner.terrain
        distances = self._distances(routes, rows, step.motion, terrain.doorways[self._to_ask])
        for index, door in np.argwhere(distances <= self._planner.radius + _ASKING_DISTANCE).tolist():
            step.send(int(rows[index]), DOOR_REQUEST, {}, to=terrain.world.doorways[self._to_ask[door]].name)

    def find_blocked(self, routes: Routes, step: Step, to_go: Floats) -> list[int]:
        """Close a gate for each row that a door or a standing body has held up. Returns those rows."""
        if not len(rows := np.flatnonzero(step.t >= routes.marks[:, 0])):
            return []
        (_, since, least, x, y), left = routes.marks[rows].T, to_go[rows]
        is_stalled = (least - _LEAST_PROGRESS < left) & (left < least + _LONGEST_RETREAT) & (left > _LEAST_PROGRESS)
        is_stalled &= routes.trips.stages[rows] < Stage.WAITING
        stands = np.hypot(step.motion[rows, X] - x, step.motion[rows, Y] - y) < _SHUFFLE
        held_up = is_stalled & stands & (step.t - since >= _PATIENCE)
        routes.marks[rows, 0], routes.marks[rows, 3:] = step.t + _REVIEW, step.motion[rows, :2]
        restarts = held_up | ~is_stalled
        routes.marks[rows[restarts], 1], routes.marks[rows[restarts], 2] = step.t, left[restarts]
        blocked = []
        for row in rows[held_up].tolist():
            shut = self._planner.terrain.doorways[step.perception.openness < 1]
            candidates = np.vstack([shut, self._across_standing_bodies(step, row, routes)])
            distances = self._distances(routes, np.array([row]), step.motion, candidates)[0]
            if distances.min(initial=np.inf) <= _NEARBY:
                routes.gates[row] = np.vstack([candidates[distances.argmin(), :4], routes.gates[row, :-1]])
                blocked.append(row)
        return blocked

    def _across_standing_bodies(self, step: Step, row: int, routes: Routes) -> Floats:
        """[0 or 1, 6]: from wall to wall, across the passage in which the nearest standing body ahead is."""
        pose, others, planner = step.motion[row], step.neighbours, self._planner
        way, offsets = routes.waypoints[row, routes.current[row]] - pose[:2], others.motion[:, :3] - pose[:3]
        gaps = np.hypot(offsets[:, 0], offsets[:, 1]) - others.radii - planner.radius
        is_ahead = (
            ((offsets[:, :2] * way).sum(axis=1) > 0) & (others.agents != step.agents[row]) & (gaps < _HALF_PASSAGE)
        )
        is_level = (-others.heights < offsets[:, Z]) & (offsets[:, Z] < planner.height)
        speeds = np.hypot(others.motion[:, VX], others.motion[:, VY])
        standing = np.flatnonzero(is_ahead & is_level & (speeds < _STANDING))
        if not len(standing):
            return np.empty((0, 6))
        centre, walls = others.motion[standing[gaps[standing].argmin()], :2], planner.walls.segments
        to_walls = offsets_to(centre, walls[at_height(walls, pose[Z], planner.height)])
        to_walls = to_walls[np.argsort(np.hypot(*to_walls.T), kind="stable")]
        to_walls = to_walls[np.hypot(*to_walls.T) < _HALF_PASSAGE]
        opposite = to_walls[(to_walls * to_walls[:1]).sum(axis=1) < 0]
        if not len(opposite):
            return np.empty((0, 6))
        return np.array([[*(centre + to_walls[0]), *(centre + opposite[0]), pose[Z], pose[Z] + planner.height]])

    def _distances(self, routes: Routes, rows: Ints, motion: Floats, walls: Floats) -> Floats:
        """[rows, walls]: how far along its route each row crosses each wall; infinity if it does not."""
        last = routes.lengths[rows, None] - 1
        ends = routes.waypoints[rows[:, None], np.minimum(routes.current[rows, None] + np.arange(WAYPOINTS), last)]
        starts = np.concatenate([motion[rows, None, :2], ends[:, :-1]], axis=1)
        lengths = np.linalg.norm(ends - starts, axis=-1, keepdims=True) + 1e-9
        distances = (lengths.cumsum(axis=1) + (crossings(starts, ends, walls) - 1) * lengths).min(axis=1)
        return np.where(at_height(walls, motion[rows, Z, None], self._planner.height) & (last >= 0), distances, np.inf)
