"""What lies across a route: doors that must be asked to open, and passages that stay blocked."""

from collections import defaultdict

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.geometry.primitives import norm
from hil.core.geometry.segments import at_height, crossings, offsets_to
from hil.core.kernel import kernel
from hil.core.messages import VX, VY, X, Y, Z
from hil.core.step import Step
from hil.models.door import DOOR_REQUEST
from hil.models.navigation.lift_trips import Stage
from hil.models.navigation.routes import WAYPOINTS, Planner, Routes

_ASKING_DISTANCE = 2.5  # metres along the route, from the body's edge
_REVIEW_INTERVAL = 1.0  # seconds between reviews of an agent's progress
_PATIENCE = 6.0  # seconds without progress, after which an agent that stands looks for the cause
_LEAST_PROGRESS = 0.3  # metres by which an agent must get nearer to its goal than before, to count as progress
_NEW_ROUTE_GROWTH = 3.0  # metres. A route that has grown by more than this counts as a new route.
_STANDING_DISTANCE = 0.15  # metres that an agent which stands may move between two reviews
_SEARCH_DISTANCE = 4.0  # metres along the route within which the cause is looked for
_STANDING_SPEED = 0.05  # m/s
HALF_PASSAGE = 2.0  # metres. A standing body blocks a passage only if the walls on both sides are nearer than this.
# The columns of `Routes.marks`.
_NEXT_REVIEW, _SINCE, _LEAST_LEFT, _LAST_X, _LAST_Y = range(5)


class Passages:
    def __init__(self, planner: Planner, knows_of_others: bool, logs_decisions: bool) -> None:
        self._logs_decisions = logs_decisions
        self._knows_of_others = knows_of_others
        self._planner = planner
        doorways = planner.terrain.world.doorways
        self._must_be_asked = np.array([door.on_request and not door.lift for door in doorways], np.bool_)
        self._has_doors_to_ask = bool(self._must_be_asked.any())

    def ask_for_doors(self, routes: Routes, step: Step) -> None:
        """A member asks a door on its route to open at every route check, until the member has passed the door."""
        if not self._has_doors_to_ask:
            return
        rows = np.flatnonzero(step.t >= routes.next_look)
        if not len(rows):
            return
        terrain = self._planner.terrain
        reach = self._planner.reach + _ASKING_DISTANCE
        doors = terrain.doors_near(step.motion[rows], reach)
        distances = self._distances(routes, rows, step.motion, terrain.doorways[doors])
        is_asked = (doors >= 0) & self._must_be_asked[doors] & (distances <= reach)
        asked = defaultdict[int, list[str]](list)
        for index, place in np.argwhere(is_asked).tolist():
            row = int(rows[index])
            name = terrain.world.doorways[doors[index, place]].name
            step.send(row, DOOR_REQUEST, {}, to=name)
            asked[row].append(name)
        for row in rows.tolist() if self._logs_decisions else ():
            if row in asked:
                step.log_change(row, "request", state="made", to=asked[row])
            elif last := step.logged(row, "request"):
                step.log_change(row, "request", state="ended", to=last["to"])

    def find_blocked(self, routes: Routes, step: Step, targets: Floats) -> dict[int, str]:
        """Add a gate for each row that a door or a standing body has blocked. Returns their names, by row."""
        held_up = np.empty(len(step.motion), np.int64)
        count = _review_progress(routes.marks, routes.trips.stages, step.motion, targets, step.t, held_up)
        if not count:
            return {}
        terrain = self._planner.terrain
        blockers = {}
        for row in held_up[:count].tolist():
            [doors] = terrain.doors_near(step.motion[row, None], _SEARCH_DISTANCE)
            shut = doors[step.perception.openness[doors] < 1]
            bodies = self._across_standing_body(step, row, routes)
            candidates = np.vstack([terrain.doorways[shut], *bodies.values()])
            distances = self._distances(routes, np.array([row]), step.motion, candidates[None])[0]
            if distances.min(initial=np.inf) <= _SEARCH_DISTANCE:
                first = distances.argmin()
                routes.gates[row] = np.vstack([candidates[first, :4], routes.gates[row, :-1]])
                blockers[row] = terrain.world.doorways[shut[first]].name if first < len(shut) else next(iter(bodies))
        return blockers

    def _across_standing_body(self, step: Step, row: int, routes: Routes) -> dict[str, Floats]:
        """The nearest standing body ahead, if any, with a segment [6] from wall to wall across the passage there."""
        if not self._knows_of_others:
            return {}
        pose = step.motion[row]
        others = step.neighbours
        planner = self._planner
        way = routes.waypoints[row, routes.current[row]] - pose[:2]
        offsets = others.motion[:, :3] - pose[:3]
        gaps = np.hypot(offsets[:, 0], offsets[:, 1]) - others.radii - planner.reach
        is_ahead = (
            ((offsets[:, :2] * way).sum(axis=1) > 0) & (others.agents != step.agents[row]) & (gaps < HALF_PASSAGE)
        )
        is_level = (-others.heights < offsets[:, Z]) & (offsets[:, Z] < planner.height)
        speeds = np.hypot(others.motion[:, VX], others.motion[:, VY])
        standing = np.flatnonzero(is_ahead & is_level & (speeds < _STANDING_SPEED))
        if not len(standing):
            return {}
        nearest = standing[gaps[standing].argmin()]
        centre = others.motion[nearest, :2]
        walls = planner.walls.segments
        to_walls = offsets_to(centre, walls[at_height(walls, pose[Z], planner.height)])
        to_walls = to_walls[np.argsort(np.hypot(*to_walls.T), kind="stable")]
        to_walls = to_walls[np.hypot(*to_walls.T) < HALF_PASSAGE]
        opposite = to_walls[(to_walls * to_walls[:1]).sum(axis=1) < 0]
        if not len(opposite):
            return {}
        segment = np.array([*(centre + to_walls[0]), *(centre + opposite[0]), pose[Z], pose[Z] + planner.height])
        return {others.scenario.names[others.agents[nearest]]: segment}

    def _distances(self, routes: Routes, rows: Ints, motion: Floats, walls: Floats) -> Floats:
        """[n, k]: how far along its route each row crosses each of its walls [n, k, 6]; infinity if it does not."""
        last = routes.lengths[rows, None] - 1
        ends = routes.waypoints[rows[:, None], np.minimum(routes.current[rows, None] + np.arange(WAYPOINTS), last)]
        starts = np.concatenate([motion[rows, None, :2], ends[:, :-1]], axis=1)
        lengths = np.linalg.norm(ends - starts, axis=-1, keepdims=True) + 1e-9
        distances = (lengths.cumsum(axis=1) + (crossings(starts, ends, walls[:, None]) - 1) * lengths).min(axis=1)
        return np.where(at_height(walls, motion[rows, Z, None], self._planner.height) & (last >= 0), distances, np.inf)


@kernel
def _review_progress(marks: Floats, stages: Ints, motion: Floats, targets: Floats, t: float, held_up: Ints) -> int:
    """Review the rows that are due. Writes into `held_up` those that have stood for too long, and returns how many."""
    count = 0
    for row in range(len(marks)):
        mark = marks[row]
        if t < mark[_NEXT_REVIEW]:
            continue
        left = targets[row, 2]
        has_no_progress = mark[_LEAST_LEFT] - _LEAST_PROGRESS < left < mark[_LEAST_LEFT] + _NEW_ROUTE_GROWTH
        is_stalled = has_no_progress and left > _LEAST_PROGRESS and stages[row] < Stage.WAITING.value
        stands = norm(motion[row, X] - mark[_LAST_X], motion[row, Y] - mark[_LAST_Y]) < _STANDING_DISTANCE
        is_held_up = is_stalled and stands and t - mark[_SINCE] >= _PATIENCE
        mark[_NEXT_REVIEW] = t + _REVIEW_INTERVAL
        mark[_LAST_X], mark[_LAST_Y] = motion[row, X], motion[row, Y]
        if is_held_up or not is_stalled:
            mark[_SINCE] = t
            mark[_LEAST_LEFT] = left
        if is_held_up:
            held_up[count] = row
            count += 1
    return count
