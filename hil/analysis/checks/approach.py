"""The closest that some agents come, edge to edge, to other bodies, walls and door leaves, also between two samples."""

import math
from typing import NamedTuple

import numpy as np

from hil.analysis.check import Check, Config, Outcome
from hil.analysis.timeline import Gap, Window
from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import Mistake
from hil.core.geometry import closest_to_wall, in_the_way, norm, share_along
from hil.core.grids import Grid, body_grid, gather, slots_at
from hil.core.kernel import kernel, subroutine
from hil.core.messages import X, Y, Z
from hil.core.scenario import Scenario
from hil.core.terrain import Terrain

_GAP, _TIME, _SUBJECT, _OTHER, _SORT = range(5)  # the fields of the closest approach so far
_NOTHING, _BODY, _WALL, _LEAF = range(4)  # the sorts of obstacle
_WALL_REACH = 3.0  # metres; enough for what a walker covers in one window


class Approach(NamedTuple):
    gap: float
    t: float
    agent: str
    obstacle: str
    """An agent's name, or "a wall"."""


class Approaches:
    """Only what could beat the closest approach so far is looked at, so a crowd costs in proportion to its size."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._terrain = Terrain(scenario.world)
        self._walls = self._terrain.walls(_WALL_REACH)

    def bodies(self, window: Window) -> Flags:
        """Which agents have a body in the window."""
        return (np.diff(window.offsets) > 0) & (self._scenario.radii > 0)

    def closest(self, window: Window, groups: Ints, below: float = math.inf) -> dict[int, Approach]:
        """For each group that came closer than `below`. `groups` has each agent's number of a group, or −1."""
        scenario, is_present = self._scenario, self.bodies(window)
        subjects, others = np.flatnonzero(is_present & (groups >= 0)), np.flatnonzero(is_present)
        if not len(subjects):
            return {}
        records = np.tile([below, 0.0, 0.0, 0.0, _NOTHING], (groups.max() + 1, 1))
        boxes = _boxes(window.offsets, window.motion)
        paths = (subjects, scenario.radii, scenario.heights, window.offsets, window.times, window.motion, boxes)
        low, high = boxes[others, :2], boxes[others, 2:]
        spread = float(((high - low).max(axis=1) / 2 + scenario.radii[others]).max())
        bodies = (others, body_grid((low + high) / 2, spread), spread)
        _approach_bodies(*paths, *bodies, window.start, window.end, groups, records)
        walls = self._walls
        throughout = np.tile([window.start, window.end], (len(walls.segments), 1))
        _approach_walls(*paths, *walls, throughout, _WALL, groups, records)
        leaves, spans, doors = self._leaves(window)
        _approach_walls(*paths, leaves, walls.grid, 0.0, spans.clip(window.start, window.end), _LEAF, groups, records)
        found = np.flatnonzero(records[:, _SORT] != _NOTHING).tolist()
        return {group: self._name(records[group], doors) for group in found}

    def _name(self, record: Floats, doors: Ints) -> Approach:
        gap, t, subject, other, sort = record.tolist()
        names, doorways = self._scenario.names, self._scenario.world.doorways
        if sort == _LEAF:
            return Approach(gap, t, names[int(subject)], doorways[doors[int(other)]].name)
        return Approach(gap, t, names[int(subject)], names[int(other)] if sort == _BODY else "a wall")

    def _leaves(self, window: Window) -> tuple[Floats, Floats, Ints]:
        """Each position that a leaf took: as a wall [k, 6], the span of time [k, 2], and its door."""
        rows = [
            (door, openness, since, until)
            for door, changes in enumerate(window.doors)
            for (since, openness), until in zip(changes, [*(t for t, _ in changes[1:]), window.end], strict=True)
            if openness < 1 and max(since, window.start) < min(until, window.end)
        ]
        table = np.array(rows).reshape(-1, 4)
        doors = table[:, 0].astype(np.int64)
        return self._terrain.leaves(doors, table[:, 1]), np.tile(table[:, 2:], (2, 1)), np.tile(doors, 2)


class ApproachCheck(Check[Config]):
    def __init__(self, settings: Config, scenario: Scenario, agent: str | None) -> None:
        """Without an `agent`, every body is a subject."""
        super().__init__(settings, scenario)
        self.has_seen_a_subject = False
        self._subjects = np.flatnonzero(scenario.radii) if agent is None else np.array(self.moving_agents(agent))
        if not scenario.radii[self._subjects].any():
            raise Mistake("there is no body to check.", *(["agent"] if agent else []))
        self._groups = np.full(len(scenario.names), -1)
        self._groups[self._subjects] = 0
        self._approaches = Approaches(scenario)
        self._closest = Approach(math.inf, 0.0, "", "")

    def observe(self, window: Window) -> None:
        self.has_seen_a_subject |= bool(self._approaches.bodies(window)[self._subjects].any())
        self._closest = self._approaches.closest(window, self._groups, self._closest.gap).get(0, self._closest)

    def is_spoilt_by(self, gap: Gap) -> bool:
        return bool(self.scenario.radii[gap.agent])

    def judge_against(self, least: float) -> Outcome:
        """Passes if the gap was never below `least`."""
        gap, t, name, obstacle = self._closest
        if math.isinf(gap):
            return Outcome(False, None, "there was nothing to measure")
        detail = f"{name} was {gap:.3f} m from {obstacle} at {t:.2f} s; the limit is {least:g} m"
        agents = (name, obstacle) if obstacle in self.scenario.numbers else (name,)
        return Outcome(gap >= least, gap, detail, gap - least, t, agents)


@kernel
def _boxes(offsets: Ints, motion: Floats) -> Floats:
    """[n, 4]: left, bottom, right and top of each agent's path."""
    boxes = np.zeros((len(offsets) - 1, 4))
    for agent in range(len(boxes)):
        left, bottom, right, top = math.inf, math.inf, -math.inf, -math.inf
        for row in range(offsets[agent], offsets[agent + 1]):
            left, right = min(left, motion[row, X]), max(right, motion[row, X])
            bottom, top = min(bottom, motion[row, Y]), max(top, motion[row, Y])
        boxes[agent, 0], boxes[agent, 1], boxes[agent, 2], boxes[agent, 3] = left, bottom, right, top
    return boxes


@subroutine
def _middle(box: Floats) -> tuple[float, float, float]:
    """Its middle, and the distance from there to a corner."""
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, norm(box[2] - box[0], box[3] - box[1]) / 2


@subroutine
def _apart(box: Floats, left: float, bottom: float, right: float, top: float) -> float:
    """A lower bound on the distance between what two boxes hold."""
    return float(max(left - box[2], box[0] - right, bottom - box[3], box[1] - top, 0.0))


@subroutine
def _at(times: Floats, motion: Floats, row: int, following: int, t: float) -> tuple[float, float]:
    span = times[following] - times[row]
    share = (t - times[row]) / span if span > 0 else 0.0
    x, y = motion[row, X], motion[row, Y]
    return x + share * (motion[following, X] - x), y + share * (motion[following, Y] - y)


@kernel
def _approach_bodies(
    subjects: Ints,
    radii: Floats,
    heights: Floats,
    offsets: Ints,
    times: Floats,
    motion: Floats,
    boxes: Floats,
    others: Ints,
    grid: Grid,
    spread: float,
    start: float,
    end: float,
    groups: Ints,
    records: Floats,
) -> None:
    """Walk both paths of a pair together. Between samples their offset moves on a line, so the minimum is exact.

    `grid` holds the middles of the boxes of `others`, none of which reaches further than `spread` from its middle.
    """
    found = np.zeros(len(others), np.int64)
    for one in subjects:
        closest = records[groups[one]]
        x, y, extent = _middle(boxes[one])
        for slot in range(gather(grid, x, y, extent + radii[one] + max(closest[_GAP], 0.0) + spread, found)):
            other = others[found[slot]]
            touching, box = radii[one] + radii[other], boxes[other]
            if other == one or not _apart(boxes[one], box[0], box[1], box[2], box[3]) - touching < closest[_GAP]:
                continue
            a, b, last_a, last_b = offsets[one], offsets[other], offsets[one + 1] - 1, offsets[other + 1] - 1
            while a <= last_a and b <= last_b:
                next_a, next_b = min(a + 1, last_a), min(b + 1, last_b)
                since, until = max(times[a], times[b], start), min(times[next_a], times[next_b], end)
                if since <= until and -heights[other] < motion[b, Z] - motion[a, Z] < heights[one]:
                    (ax, ay), (bx, by) = _at(times, motion, a, next_a, since), _at(times, motion, b, next_b, since)
                    (cx, cy), (dx, dy) = _at(times, motion, a, next_a, until), _at(times, motion, b, next_b, until)
                    x0, y0, x1, y1 = bx - ax, by - ay, dx - cx, dy - cy
                    share = share_along(0.0, 0.0, x0, y0, x1, y1)
                    gap = norm(x0 + share * (x1 - x0), y0 + share * (y1 - y0)) - touching
                    if gap < closest[_GAP]:
                        closest[_GAP], closest[_TIME] = gap, since + share * (until - since)
                        closest[_SUBJECT], closest[_OTHER], closest[_SORT] = one, other, _BODY
                if times[next_a] <= times[next_b]:
                    a += 1
                else:
                    b += 1


@kernel
def _approach_walls(
    subjects: Ints,
    radii: Floats,
    heights: Floats,
    offsets: Ints,
    times: Floats,
    motion: Floats,
    boxes: Floats,
    walls: Floats,
    grid: Grid,
    reach: float,
    spans: Floats,
    sort: int,
    groups: Ints,
    records: Floats,
) -> None:
    """`grid` lists the walls within `reach` of a point. Where one further off could matter, all are tried."""
    for one in subjects:
        closest, last = records[groups[one]], offsets[one + 1] - 1
        x, y, extent = _middle(boxes[one])
        is_local = extent + radii[one] + max(closest[_GAP], 0.0) < reach
        for slot in slots_at(grid, x, y) if is_local else range(len(walls)):
            wall = grid.items[slot] if is_local else slot
            x1, y1, x2, y2 = walls[wall, 0], walls[wall, 1], walls[wall, 2], walls[wall, 3]
            if not _apart(boxes[one], min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)) - radii[one] < closest[_GAP]:
                continue
            for row in range(offsets[one], last + 1):
                following = min(row + 1, last)
                since, until = max(times[row], spans[wall, 0]), min(times[following], spans[wall, 1])
                if since <= until and in_the_way(walls, wall, motion[row, Z], heights[one]):
                    (ax, ay), (bx, by) = (
                        _at(times, motion, row, following, since),
                        _at(times, motion, row, following, until),
                    )
                    distance, share = closest_to_wall(ax, ay, bx, by, walls, wall)
                    if distance - radii[one] < closest[_GAP]:
                        closest[_GAP], closest[_TIME] = distance - radii[one], since + share * (until - since)
                        closest[_SUBJECT], closest[_OTHER], closest[_SORT] = one, wall, sort
