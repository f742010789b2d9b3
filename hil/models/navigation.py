"""Goals, and the routes to them round walls. Pedestrians and robots share this; avoiding others is theirs."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import Mistake, suggest
from hil.core.geometry import norm
from hil.core.grids import Walls, has_room, room_at, rooms_at
from hil.core.kernel import kernel, subroutine
from hil.core.messages import X, Y, Z
from hil.core.random import Random
from hil.core.scenario import Entry, inside
from hil.core.settings import BodySettings, Name, Point, Rectangle
from hil.core.step import Step
from hil.core.terrain import Terrain

_WAYPOINTS = 8  # kept per agent; a longer route is planned again where they end
_STRIDE = 0.25  # metres between the points that a route is straightened over
_LOOK_INTERVAL = 0.3  # seconds between an agent's looks at whether its way is still clear
_LOOK_AHEAD = 5.0  # metres
_RETRY = 1.0  # seconds before an agent without a route tries again
_NEAR_ENOUGH = 0.5  # metres from a random goal at which the next is drawn
_DRAWS = 32


def _point_or_random(value: object) -> object:
    if isinstance(value, str) and value != "random":
        raise ValueError(f"a goal is a point [x, y] or the word random. {suggest(value, ['random'])}")
    return value


class TravelSettings(BodySettings):
    goal: Annotated[Point | Literal["random"], BeforeValidator(_point_or_random)] | None = None
    exit: Rectangle | None = None
    goal_floor: Name | None = None

    @model_validator(mode="after")
    def _one_destination(self) -> Self:
        if self.goal and self.exit:
            raise ValueError("give either `goal` or `exit`, not both.")
        return self

    def may_change_floor(self) -> bool:
        return super().may_change_floor() or self.goal_floor not in (None, self.floor)


@dataclass
class Routes:
    goals: Floats
    """[n, 2]; NaN for none."""
    waypoints: Floats
    """[n, _WAYPOINTS, 2]"""
    lengths: Ints
    """How many waypoints each route has; 0 for no route."""
    current: Ints
    next_look: Floats
    """The time at which each looks at its way again, or tries again to plan one."""


class Navigator:
    """Keeps each member's route, with `margin` metres of room beside it where the walls allow."""

    def __init__(self, settings: TravelSettings, entry: Entry, terrain: Terrain, margin: float) -> None:
        self._settings, self._entry, self._terrain = settings, entry, terrain
        self._comfort = settings.radius + margin
        self._walls = terrain.walls(math.ceil(self._comfort + 0.5))

    def validate(self) -> None:
        """Refuse a goal or an exit that some member cannot reach."""
        settings = self._settings
        if settings.goal in (None, "random") and not settings.exit:
            return
        key, starts = "exit" if settings.exit else "goal", self._entry.starts
        goals = self._fixed_goals(starts)
        room = self._rooms(goals[:1], starts[0, Z])[0]
        if not settings.exit and room < settings.radius:
            raise Mistake(f"this goal is {room:.2f} m from a wall, too near for a radius of {settings.radius} m.", key)
        for row in np.flatnonzero(~self._in_plain_view(starts, goals)):
            if self._usable_goal(starts[row], goals[row]) is None:
                name, (x, y) = self._entry.names[row], starts[row, :2]
                problem = f"walls leave no way that is {2 * settings.radius:g} m wide"
                raise Mistake(f"'{name}' cannot reach this {key} from [{x:g}, {y:g}]: {problem}.", key)

    def start(self, motion: Floats, random: Random) -> Routes:
        count = len(motion)
        lengths, current = np.zeros(count, np.int64), np.zeros(count, np.int64)
        next_look = random.uniform("first look") * _LOOK_INTERVAL  # Spread, so that no step does everyone's look.
        routes = Routes(self._fixed_goals(motion), np.zeros((count, _WAYPOINTS, 2)), lengths, current, next_look)
        self._plan(routes, motion, np.arange(count), random, 0.0)
        return routes

    def steer(self, routes: Routes, step: Step) -> Floats:
        """[n, 3]: the x and y that each should head for, and how far it has left to go (0 with nowhere to go)."""
        settings, motion = self._settings, step.motion
        if step.intent is not None:
            asked = step.intent.goal
            changed = ~np.isnan(asked[:, 0]) & (asked != routes.goals).any(axis=1)
            routes.goals[changed], routes.lengths[changed], routes.next_look[changed] = asked[changed], 0, 0.0
        if settings.exit:
            step.leave(inside(motion, settings.exit))
        targets, unplanned = np.zeros((len(motion), 3)), np.zeros(len(motion), np.bool_)
        arrival = _NEAR_ENOUGH if settings.goal == "random" else -1.0
        route = (routes.goals, routes.waypoints, routes.lengths, routes.current, routes.next_look)
        body = (settings.radius, settings.height, self._comfort)
        if _follow(*route, motion, self._walls, *body, arrival, step.t, targets, unplanned):
            self._plan(routes, motion, np.flatnonzero(unplanned), step.random, step.t)
            _follow(*route, motion, self._walls, *body, -1.0, -1.0, targets, unplanned)
        return targets

    def _fixed_goals(self, starts: Floats) -> Floats:
        settings = self._settings
        if settings.exit:
            # The nearest point, rather than the centre, so that a crowd keeps its width.
            low, high = np.array(settings.exit)
            inset = np.minimum((high - low) / 2, self._comfort)
            return np.clip(starts[:, :2], low + inset, high - inset)
        return np.full((len(starts), 2), settings.goal if isinstance(settings.goal, tuple) else np.nan)

    def _plan(self, routes: Routes, motion: Floats, rows: Ints, random: Random, t: float) -> None:
        if self._settings.goal == "random":
            for row in rows[np.isnan(routes.goals[rows, 0])]:
                routes.goals[row] = self._draw_goal(motion[row], random.of(row))
        rows = rows[~np.isnan(routes.goals[rows, 0])]
        direct = self._in_plain_view(motion[rows], routes.goals[rows])
        routes.current[rows] = 0
        routes.waypoints[rows[direct], 0], routes.lengths[rows[direct]] = routes.goals[rows[direct]], 1
        for row in rows[~direct]:
            goal = self._usable_goal(motion[row], routes.goals[row])
            waypoints = None if goal is None else self._route(motion[row], goal)
            if goal is None or waypoints is None:
                routes.lengths[row], routes.next_look[row] = 0, t + _RETRY
            else:
                routes.goals[row], routes.lengths[row] = goal, len(waypoints)
                routes.waypoints[row, : len(waypoints)] = waypoints

    def _route(self, pose: Floats, goal: Floats) -> Floats | None:
        settings = self._settings
        path = self._terrain.roadmap(pose[Z], settings.height).path(pose, goal, settings.radius, self._comfort)
        if path is None:
            return None
        # A pass from the goal finds the lines that graze the corners; a pass from the start cuts them to length.
        for _ in range(2):
            path = _resample(path[::-1])
            kept = np.zeros(len(path), np.bool_)
            _straighten(path, self._walls, pose[Z], settings.height, self._comfort, kept)
            path = path[kept]
        return path[1 : _WAYPOINTS + 1]

    def _usable_goal(self, pose: Floats, goal: Floats) -> Floats | None:
        """The goal if it can be reached. Of an exit, any point that can be will do."""
        candidates = goal[None]
        if self._settings.exit:
            low, high = np.array(self._settings.exit)
            shares = (np.mgrid[:7, :7].reshape(2, -1).T + 0.5) / 7
            candidates = np.vstack([goal, low + shares * (high - low)])
        return self._first_reachable(pose, candidates, self._settings.radius)

    def _draw_goal(self, pose: Floats, random: Random) -> Floats:
        low, high = np.array(self._terrain.world.bounds)
        goal = self._first_reachable(pose, low + random.uniform("goal", _DRAWS, 2)[0] * (high - low), self._comfort)
        return np.full(2, np.nan) if goal is None else goal

    def _first_reachable(self, pose: Floats, points: Floats, room: float) -> Floats | None:
        roadmap = self._terrain.roadmap(pose[Z], self._settings.height)
        roomy = points[self._rooms(points, pose[Z]) >= room]
        return next((point for point in roomy if roadmap.connects(pose, point, self._settings.radius)), None)

    def _rooms(self, points: Floats, z: float) -> Floats:
        return rooms_at(self._walls, np.ascontiguousarray(points), z, self._settings.height)

    def _in_plain_view(self, poses: Floats, goals: Floats) -> Flags:
        visible = np.zeros(len(poses), np.bool_)
        body = (self._settings.radius, self._settings.height, self._comfort)
        _mark_visible(poses, goals, self._walls, *body, visible)
        return visible


def _resample(path: Floats) -> Floats:
    """The same polyline, with points added wherever two are more than a stride apart."""
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(path, axis=0).T))])
    marks = np.union1d(along, np.arange(0, along[-1], _STRIDE))
    return np.stack([np.interp(marks, along, path[:, 0]), np.interp(marks, along, path[:, 1])], axis=1)


@subroutine
def _is_clear(
    walls: Walls, ax: float, ay: float, bx: float, by: float, z: float, height: float, comfort: float
) -> bool:
    """Whether the line has comfortable room, or at least as much as its ends have."""
    room = min(comfort, room_at(walls, ax, ay, z, height), room_at(walls, bx, by, z, height))
    return has_room(walls, ax, ay, bx, by, z, height, max(0.98 * room, 1e-6))


@kernel
def _mark_visible(
    poses: Floats, goals: Floats, walls: Walls, radius: float, height: float, comfort: float, visible: Flags
) -> None:
    for row in range(len(poses)):
        x, y, z, goal_x, goal_y = poses[row, X], poses[row, Y], poses[row, Z], goals[row, 0], goals[row, 1]
        fits = room_at(walls, goal_x, goal_y, z, height) >= radius
        visible[row] = fits and _is_clear(walls, x, y, goal_x, goal_y, z, height, comfort)


@kernel
def _straighten(path: Floats, walls: Walls, z: float, height: float, comfort: float, kept: Flags) -> None:
    """Keep only the points that are needed, jumping from each to a far one that is in clear view."""
    here = 0
    kept[0] = True
    while here < len(path) - 1:
        seen, hidden, leap = here + 1, len(path), 1
        while hidden - seen > 1:
            probe = min(seen + leap, (seen + hidden) // 2)
            if _is_clear(walls, path[here, 0], path[here, 1], path[probe, 0], path[probe, 1], z, height, comfort):
                seen, leap = probe, 2 * leap
            else:
                hidden = probe
        here = seen
        kept[here] = True


@kernel
def _follow(
    goals: Floats,
    waypoints: Floats,
    lengths: Ints,
    current: Ints,
    next_look: Floats,
    motion: Floats,
    walls: Walls,
    radius: float,
    height: float,
    comfort: float,
    arrival: float,
    t: float,
    targets: Floats,
    unplanned: Flags,
) -> bool:
    """Pass the waypoints that are done with, and fill in `targets`. Returns whether any needs a new route."""
    needed = False
    for row in range(len(motion)):
        x, y, z, index, last = motion[row, X], motion[row, Y], motion[row, Z], current[row], lengths[row] - 1
        looks = t >= next_look[row]
        if looks:
            next_look[row] = t + _LOOK_INTERVAL
        if last < 0:
            targets[row, 0], targets[row, 1], targets[row, 2] = x, y, 0.0
            unplanned[row] = looks and (arrival > 0 or not math.isnan(goals[row, 0]))
            needed |= unplanned[row]
            continue
        distance = norm(waypoints[row, index, 0] - x, waypoints[row, index, 1] - y)
        if index < last and (
            distance < radius / 2
            or (looks and _sees(walls, x, y, waypoints[row, index + 1], z, height, comfort, distance + _LOOK_AHEAD))
        ):
            index = current[row] = index + 1
        elif looks and not _sees(walls, x, y, waypoints[row, index], z, height, radius / 2, _LOOK_AHEAD):
            unplanned[row] = True  # It was pushed off its route.
        targets[row, 0], targets[row, 1] = waypoints[row, index, 0], waypoints[row, index, 1]
        left = norm(targets[row, 0] - x, targets[row, 1] - y)
        for ahead in range(index, last):
            leg_x = waypoints[row, ahead + 1, 0] - waypoints[row, ahead, 0]
            left += norm(leg_x, waypoints[row, ahead + 1, 1] - waypoints[row, ahead, 1])
        beyond = norm(goals[row, 0] - waypoints[row, last, 0], goals[row, 1] - waypoints[row, last, 1])
        targets[row, 2] = left + beyond
        if beyond > 1e-6 and index == last and left < 1.0 and looks:
            unplanned[row] = True
        if left + beyond < arrival:
            goals[row, 0], lengths[row], unplanned[row] = math.nan, 0, True
        needed |= unplanned[row]
    return needed


@subroutine
def _sees(walls: Walls, x: float, y: float, point: Floats, z: float, height: float, room: float, limit: float) -> bool:
    share = min(1.0, limit / max(norm(point[0] - x, point[1] - y), 1e-9))
    room = min(room, room_at(walls, x, y, z, height), room_at(walls, point[0], point[1], z, height))
    return has_room(walls, x, y, x + share * (point[0] - x), y + share * (point[1] - y), z, height, 0.9 * room)
