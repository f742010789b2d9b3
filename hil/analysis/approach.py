"""Finds how close agents come, edge to edge, to other bodies, walls and door leaves, also between two samples."""

import math
from typing import Literal, NamedTuple

import numpy as np

from hil.analysis.path_index import (
    Paths,
    box_centre,
    box_distance,
    exact_gap,
    gather_near,
    has_body,
    height_at,
    index_paths,
    part_of_leg,
    point_at,
    shared_part,
    time_between,
)
from hil.analysis.timeline import Window
from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.footprints import AT_THE_ORIGIN, closest_to_shape, has_footprint
from hil.core.geometry.primitives import closest_to_wall, crossing, in_the_way, norm, share_along
from hil.core.geometry.segments import BOTTOM, TOP
from hil.core.geometry.shape import Footprints
from hil.core.geometry.spatial_index import Grid, Walls, has_room, slots_at, wall_grid
from hil.core.geometry.terrain import FEW_DOORS, Terrain
from hil.core.kernel import kernel, subroutine
from hil.core.messages import X, Y, Z
from hil.core.scenario import Scenario

WALL = -1  # stands for a wall in an array of obstacles, which otherwise holds agent numbers

To = Literal["all", "bodies", "walls"]  # A door's leaves count as walls.

_WALL_REACH = 3.0  # metres; enough for what a walker covers in one window
_FIXED = (AT_THE_ORIGIN, AT_THE_ORIGIN)  # the leg of a wall


class Approach(NamedTuple):
    clearance: float
    t: float
    agent: str
    obstacle: str
    """An agent's name, or "a wall"."""


class _Legs(NamedTuple):
    """The closest approach on each leg, by the row at which the leg begins."""

    clearances: Floats
    times: Floats
    obstacles: Ints

    @classmethod
    def empty(cls, window: Window) -> "_Legs":
        return cls(np.full(len(window.times), math.inf), window.since.copy(), np.full(len(window.times), WALL))


class _Search(NamedTuple):
    subjects: Ints
    groups: Ints
    least: Floats
    """The least clearance of each group so far."""
    exact_below: float
    legs: _Legs


class _Leaves(NamedTuple):
    """Each position that a door leaf had in a window."""

    walls: Walls
    spans: Floats
    """[k, 2]: from when until when."""
    agents: Ints
    """[k]: the agent number of the door."""


class Approaches:
    """Skips whatever cannot be closer than the closest approach so far, so the cost is linear in a crowd's size."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._terrain = Terrain(scenario.world)
        self._walls = self._terrain.walls(_WALL_REACH)
        self._door_agents = np.array([scenario.numbers[door.name] for door in scenario.world.doorways], np.int64)

    def closest(self, window: Window, groups: Ints, below: float = math.inf, to: To = "all") -> dict[int, Approach]:
        """The closest approach of each group that came closer than `below`.

        `groups` holds each agent's group number, or −1 for an agent in no group.
        """
        clearances, times, obstacles = self.on_each_leg(window, groups, below, to=to)
        rows = np.flatnonzero(clearances < below)
        names = self._scenario.names
        found = {}
        for row in reversed(rows[np.argsort(clearances[rows], kind="stable")].tolist()):
            agent = window.owners[row]
            obstacle = "a wall" if obstacles[row] == WALL else names[obstacles[row]]
            found[int(groups[agent])] = Approach(float(clearances[row]), float(times[row]), names[agent], obstacle)
        return found

    def on_each_leg(
        self, window: Window, groups: Ints, below: float, exact_below: float = -math.inf, to: To = "all"
    ) -> tuple[Floats, Floats, Ints]:
        """For each leg: its least clearance, the time of that, and the obstacle's agent number or `WALL`.

        The arrays are indexed by the row at which a leg begins. Every clearance under `exact_below` is found. So is the
        least of each group, if that is under `below`. Other clearances may be given as infinite.
        """
        is_present = has_body(window, self._scenario)
        legs = _Legs.empty(window)
        subjects = np.flatnonzero(is_present & (groups >= 0))
        if len(subjects):
            paths = index_paths(window, self._scenario, np.flatnonzero(is_present))
            search = _Search(subjects, groups, np.full(groups.max() + 1, float(below)), float(exact_below), legs)
            found = np.empty_like(paths.bodies)
            if to != "walls":
                _approach_bodies(paths, self._scenario.footprints, search, window.start, window.end, found)
            if to != "bodies":
                self._search_walls(window, paths, search)
        return legs

    def to_walls(self, window: Window, agents: Ints, below: float) -> tuple[Floats, Floats, Ints]:
        """Like `on_each_leg`, but only for walls and door leaves. Every clearance under `below` is found."""
        legs = _Legs.empty(window)
        subjects = agents[has_body(window, self._scenario)[agents]]
        if len(subjects):
            groups = np.zeros(len(self._scenario.names), np.int64)
            search = _Search(subjects, groups, np.full(1, -math.inf), float(below), legs)
            self._search_walls(window, index_paths(window, self._scenario, subjects), search)
        return legs

    def leaves_of(self, window: Window, door: int, t: float) -> Floats:
        """[k, 6]: the leaves of a door at `t`. `door` is an agent's number."""
        leaves, spans, doors = self._leaves(window)
        own: Floats = leaves.segments[(doors == door) & (spans[:, 0] <= t) & (t <= spans[:, 1])]
        return own

    def are_separated(self, window: Window, legs: Ints, offsets: Floats, times: Floats) -> Flags:
        """Whether a wall or a door leaf lies between the start of each leg and the point at an offset from it."""
        separated = np.zeros(len(legs), np.bool_)
        leaves, spans, _ = self._leaves(window)
        heights = self._scenario.heights[window.owners[legs]]
        places = (window.motion[legs], np.ascontiguousarray(offsets), heights, np.ascontiguousarray(times))
        _mark_separated(self._walls, leaves, spans, *places, separated)
        return separated

    def _search_walls(self, window: Window, paths: Paths, search: _Search) -> None:
        walls = self._walls
        throughout = np.full((len(walls.segments), 2), (window.start, window.end), np.float64)
        footprints = self._scenario.footprints
        _approach_walls(paths, footprints, search, *walls, throughout, np.full(len(throughout), WALL))
        leaves, spans, doors = self._leaves(window)
        spans = spans.clip(window.start, window.end)
        _approach_walls(paths, footprints, search, *leaves, spans, doors)

    def _leaves(self, window: Window) -> _Leaves:
        return window.derived(_Leaves, lambda: self._find_leaves(window))

    def _find_leaves(self, window: Window) -> _Leaves:
        rows = []
        for door, changes in enumerate(window.doors):
            ends = [t for t, _ in changes[1:]] + [window.end]
            for (since, openness), until in zip(changes, ends, strict=True):
                if openness < 1 and max(since, window.start) < min(until, window.end):
                    rows.append((door, openness, since, until))
        table = np.array(rows).reshape(-1, 4)
        doors = table[:, 0].astype(np.int64)
        segments = self._terrain.leaves(doors, table[:, 1])
        if len(window.doors) > FEW_DOORS:
            walls = Walls(segments, wall_grid(segments, _WALL_REACH), _WALL_REACH)
        else:  # With no reach, the grid is never used.
            walls = Walls(segments, self._walls.grid, 0.0)
        return _Leaves(walls, np.concatenate([table[:, 2:]] * 2), np.concatenate([self._door_agents[doors]] * 2))


@subroutine
def _bound(search: _Search, agent: int) -> float:
    """The clearance at or above which an approach of this agent does not matter."""
    return float(max(search.exact_below, search.least[search.groups[agent]]))


@subroutine
def _keep_if_closer(search: _Search, agent: int, row: int, clearance: float, t: float, obstacle: int) -> None:
    legs = search.legs
    group = search.groups[agent]
    if clearance < min(_bound(search, agent), legs.clearances[row]):
        legs.clearances[row] = clearance
        legs.times[row] = t
        legs.obstacles[row] = obstacle
        search.least[group] = min(search.least[group], clearance)


@kernel
def _approach_bodies(
    paths: Paths, footprints: Footprints | None, search: _Search, start: float, end: float, found: Ints
) -> None:
    """Step through both paths of each pair. Between samples their offset changes linearly, so the minimum is exact."""
    radii, offsets, boxes = paths.radii, paths.offsets, paths.boxes
    for one in search.subjects:
        bound = _bound(search, one)
        for slot in range(gather_near(paths, one, max(bound, 0.0), found)):
            other = paths.bodies[found[slot]]
            touching = radii[one] + radii[other]
            box = boxes[other]
            if other == one or not box_distance(boxes[one], box[0], box[1], box[2], box[3]) - touching < bound:
                continue
            a, b = offsets[one], offsets[other]
            while a < offsets[one + 1] and b < offsets[other + 1]:
                since, until, x0, y0, x1, y1, is_a_first = shared_part(paths, one, other, a, b, start, end)
                if since <= until:
                    share = share_along(0.0, 0.0, x0, y0, x1, y1)
                    clearance = norm(x0 + share * (x1 - x0), y0 + share * (y1 - y0)) - touching
                    if clearance < bound:
                        pair = (one, other, a, b)
                        clearance, share = exact_gap(footprints, paths, pair, (since, until), (clearance, share), bound)
                        _keep_if_closer(search, one, a, clearance, since + share * (until - since), other)
                        bound = _bound(search, one)
                if is_a_first:
                    a += 1
                else:
                    b += 1


@kernel
def _approach_walls(
    paths: Paths,
    footprints: Footprints | None,
    search: _Search,
    walls: Floats,
    grid: Grid,
    reach: float,
    spans: Floats,
    obstacles: Ints,
) -> None:
    """`grid` lists the walls within `reach` of a point. If a wall further off could matter, all walls are tried."""
    radii, heights, offsets, times, motion, boxes = paths[:6]
    for one in search.subjects:
        bound = _bound(search, one)
        last = offsets[one + 1] - 1
        x, y, extent = box_centre(boxes[one])
        is_local = extent + radii[one] + max(bound, 0.0) < reach
        for slot in slots_at(grid, x, y) if is_local else range(len(walls)):
            wall = grid.items[slot] if is_local else slot
            x1, y1, x2, y2 = walls[wall, 0], walls[wall, 1], walls[wall, 2], walls[wall, 3]
            if not box_distance(boxes[one], min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)) - radii[one] < bound:
                continue
            for row in range(offsets[one], last + 1):
                following = min(row + 1, last)
                since, until = max(times[row], spans[wall, 0]), min(times[following], spans[wall, 1])
                z, climb = height_at(times, motion, row, following, since)
                level_from, level_until = time_between(z, climb, walls[wall, BOTTOM] - heights[one], walls[wall, TOP])
                since, until = since + max(level_from, 0.0), min(since + level_until, until)
                if since <= until:
                    ax, ay = point_at(times, motion, row, following, since)
                    bx, by = point_at(times, motion, row, following, until)
                    distance, share = closest_to_wall(ax, ay, bx, by, walls, wall)
                    clearance = distance - radii[one]
                    if footprints is not None and has_footprint(footprints, one) and clearance < _bound(search, one):
                        leg = part_of_leg(paths, one, row, since, until)
                        clearance, share = closest_to_shape(
                            footprints, one, leg, walls[wall, :4], _FIXED, 0.0, _bound(search, one)
                        )
                    _keep_if_closer(search, one, row, clearance, since + share * (until - since), obstacles[wall])
            bound = _bound(search, one)


@kernel
def _mark_separated(
    walls: Walls,
    leaves: Walls,
    spans: Floats,
    poses: Floats,
    offsets: Floats,
    heights: Floats,
    times: Floats,
    separated: Flags,
) -> None:
    for row in range(len(poses)):
        x, y, z = poses[row, X], poses[row, Y], poses[row, Z]
        far_x, far_y = x + offsets[row, 0], y + offsets[row, 1]
        separated[row] = not has_room(walls, x, y, far_x, far_y, z, heights[row], 1e-6)
        segments = leaves.segments
        is_local = norm(offsets[row, 0], offsets[row, 1]) < leaves.reach
        for slot in slots_at(leaves.grid, x, y) if is_local else range(len(segments)):
            leaf = leaves.grid.items[slot] if is_local else slot
            is_there = spans[leaf, 0] <= times[row] <= spans[leaf, 1] and in_the_way(segments, leaf, z, heights[row])
            separated[row] |= is_there and crossing(x, y, far_x, far_y, segments, leaf) <= 1
