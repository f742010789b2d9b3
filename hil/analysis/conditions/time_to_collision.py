"""How soon an agent would touch another body, if both kept the velocity and the heading that they have."""

import math

import numpy as np

from hil.analysis.condition import Condition, DurationLimits, Sample, Trace
from hil.analysis.path_index import (
    Paths,
    box_distance,
    gather_near,
    has_body,
    height_at,
    index_paths,
    point_at,
    time_between,
)
from hil.analysis.timeline import NOWHERE, DataGap, Window
from hil.core.arrays import Floats, Ints
from hil.core.geometry.arcs import Pose
from hil.core.geometry.footprints import first_touch, has_footprint
from hil.core.geometry.shape import Footprints
from hil.core.kernel import kernel, subroutine
from hil.core.messages import HEADING, VX, VY, VZ, X, Y, Z
from hil.core.scenario import Scenario
from hil.core.settings import Name

_HORIZON = 10.0  # seconds; a collision that is further off than this, and than the limits, is not looked for


class TimeToCollisionSettings(DurationLimits):
    agent: Name


class TimeToCollision(Condition[TimeToCollisionSettings]):
    Settings = TimeToCollisionSettings

    def __init__(self, settings: TimeToCollisionSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select_bodies(settings.agent)
        self.requirement = settings.in_words(" s")
        self._least = _HORIZON
        self._has_seen_it = False
        self._has_seen_two_bodies = False

    def trace(self, window: Window) -> Trace:
        rows = window.samples(self.subjects)
        bodies = np.flatnonzero(has_body(window, self.scenario))
        self._has_seen_it |= len(rows) > 0
        self._has_seen_two_bodies |= len(bodies) > 1
        if not len(rows) or not self._has_seen_two_bodies:
            return Trace.of([])
        fastest = np.zeros(len(self.scenario.names))
        np.maximum.at(fastest, window.owners, np.hypot(window.motion[:, VX], window.motion[:, VY]))
        paths = index_paths(window, self.scenario, bodies)
        subjects = np.unique(window.owners[rows])
        seconds = np.full(len(window.times), math.inf)
        others = np.full(len(window.times), -1)
        _find_collisions(
            paths,
            self.scenario.footprints,
            subjects,
            fastest,
            float(fastest.max()),
            window.start,
            window.end,
            float(self.settings.exact_below),
            self._least,
            np.empty_like(bodies),
            seconds,
            others,
        )
        self._least = float(seconds.min(initial=self._least))
        return Trace(window.owners[rows], window.times[rows], seconds[rows], others[rows])

    def describe(self, sample: Sample) -> str:
        name, *other = self.involved(sample)
        if not other:
            return f"{name} had no collision ahead"
        return f"{name} was {sample.value:.2f} s from a collision with {other[0]}"

    def involved(self, sample: Sample) -> tuple[str, ...]:
        return tuple(self.scenario.names[agent] for agent in (sample.agent, sample.extra) if agent >= 0)

    def why_no_samples(self) -> str:
        agent = self.settings.agent
        if not self._has_seen_it:
            return f"{agent} was never in the world"
        return (
            f"there was nothing to judge, as no other body was in the world with {agent}. "
            "Walls and doors do not count here: check those with `no_collision` or `clearance`"
        )

    def is_affected_by(self, gap: DataGap) -> bool:
        return bool(self.scenario.radii[gap.agent])


@kernel
def _find_collisions(
    paths: Paths,
    footprints: Footprints | None,
    subjects: Ints,
    fastest: Floats,
    fastest_of_all: float,
    start: float,
    end: float,
    exact_below: float,
    least: float,
    found: Ints,
    seconds: Floats,
    others: Ints,
) -> None:
    """Fill in `seconds` and `others` by row: the time to collision, and the other agent.

    A time above both `exact_below` and the least time so far may be left out. `found` is working memory.
    """
    radii, heights, offsets, times, motion, boxes = paths[:6]
    for one in subjects:
        for slot in range(gather_near(paths, one, (fastest[one] + fastest_of_all) * max(exact_below, least), found)):
            other = paths.bodies[found[slot]]
            touching = radii[one] + radii[other]
            box = boxes[other]
            reach = touching + (fastest[one] + fastest[other]) * max(exact_below, least)
            if other == one or box_distance(boxes[one], box[0], box[1], box[2], box[3]) > reach:
                continue
            b, last = offsets[other], offsets[other + 1] - 1
            for a in range(offsets[one], offsets[one + 1]):
                while b < last and times[b + 1] <= times[a]:
                    b += 1
                is_known = max(start, times[b]) <= times[a] <= min(end, times[last])
                if is_known and max(motion[a, Z], motion[b, Z]) != NOWHERE:
                    x, y = point_at(times, motion, b, min(b + 1, last), times[a])
                    z, _ = height_at(times, motion, b, min(b + 1, last), times[a])
                    vx, vy = motion[b, VX] - motion[a, VX], motion[b, VY] - motion[a, VY]
                    near = _overlap_times(x - motion[a, X], y - motion[a, Y], vx, vy, touching)
                    level = time_between(z - motion[a, Z], motion[b, VZ] - motion[a, VZ], -heights[other], heights[one])
                    ahead = max(near[0], level[0])
                    ahead = ahead if ahead <= min(near[1], level[1]) else math.inf
                    limit = min(seconds[a], max(exact_below, least))
                    if footprints is not None and ahead < limit:
                        span = (ahead, min(near[1], level[1], limit))
                        other_pose = (x - motion[a, X], y - motion[a, Y], motion[b, HEADING])
                        ahead = _touch_time(footprints, one, motion[a, HEADING], other, other_pose, vx, vy, span)
                    if ahead < limit:
                        seconds[a] = ahead
                        others[a] = other
                        least = min(least, ahead)


@subroutine
def _touch_time(
    footprints: Footprints,
    one: int,
    heading: float,
    other: int,
    other_pose: Pose,
    vx: float,
    vy: float,
    span: tuple[float, float],
) -> float:
    """When two bodies first touch while their outer circles overlap. The other's pose and velocity are relative."""
    early, late = span
    if not (has_footprint(footprints, one) or has_footprint(footprints, other)):
        return early
    x, y, other_heading = other_pose
    passing = ((x + vx * early, y + vy * early, other_heading), (x + vx * late, y + vy * late, other_heading))
    share = first_touch(footprints, one, ((0.0, 0.0, heading), (0.0, 0.0, heading)), other, passing)
    return early + share * (late - early) if share <= 1 else math.inf


@subroutine
def _overlap_times(x: float, y: float, vx: float, vy: float, touching: float) -> tuple[float, float]:
    """The times from now at which two discs begin and cease to overlap, given their relative position and velocity."""
    room = x * x + y * y - touching * touching
    closing = -(x * vx + y * vy)
    speed_squared = vx * vx + vy * vy
    discriminant = closing * closing - speed_squared * room
    if room >= 0 and (closing <= 0 or discriminant < 0):
        return math.inf, math.inf
    parting = (closing + math.sqrt(discriminant)) / speed_squared if speed_squared > 0 else math.inf
    return (0.0 if room < 0 else room / (closing + math.sqrt(discriminant))), parting
