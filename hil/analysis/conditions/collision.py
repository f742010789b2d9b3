"""How soon an agent would touch another body, if both kept the velocity that they have."""

import math

import numpy as np

from hil.analysis.condition import Condition, DurationLimits, Sample, Trace
from hil.analysis.paths import Paths, apart, climb_at, gather_near, index_paths, point_at, time_between
from hil.analysis.timeline import NOWHERE, Gap, Window
from hil.core.arrays import Floats, Ints
from hil.core.kernel import background_kernel, subroutine
from hil.core.messages import VX, VY, VZ, X, Y, Z
from hil.core.scenario import Scenario
from hil.core.settings import Name

_HORIZON = 10.0  # seconds; a collision that is further off than this, and than the limits, is not looked for


class TimeToCollisionSettings(DurationLimits):
    agent: Name


class TimeToCollision(Condition[TimeToCollisionSettings]):
    Settings = TimeToCollisionSettings

    def __init__(self, settings: TimeToCollisionSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects, self.claim = self.select_bodies(settings.agent), settings.spell(" s")
        self._least = _HORIZON
        self._has_had_company = False

    def trace(self, window: Window) -> Trace:
        rows = window.samples(self.subjects)
        bodies = np.flatnonzero((np.diff(window.offsets) > 0) & (self.scenario.radii > 0))
        self._has_had_company |= len(bodies) > 1
        if not len(rows) or not self._has_had_company:
            return Trace.of([])
        fastest = np.zeros(len(self.scenario.names))
        np.maximum.at(fastest, window.owners, np.hypot(window.motion[:, VX], window.motion[:, VY]))
        paths, subjects = index_paths(window, self.scenario, bodies), np.unique(window.owners[rows])
        span, sight = (window.start, window.end), float(self.settings.sight)
        seconds, others = np.full(len(window.times), math.inf), np.full(len(window.times), -1)
        speeds, found = (fastest, float(fastest.max())), np.empty_like(bodies)
        _find_collisions(paths, subjects, *speeds, *span, sight, self._least, found, seconds, others)
        self._least = float(seconds.min(initial=self._least))
        return Trace(window.owners[rows], window.times[rows], seconds[rows], others[rows])

    def describe(self, sample: Sample) -> str:
        name, *other = self.involved(sample)
        if not other:
            return f"{name} had no collision ahead"
        return f"{name} was {sample.value:.2f} s from a collision with {other[0]}"

    def involved(self, sample: Sample) -> tuple[str, ...]:
        return tuple(self.scenario.names[agent] for agent in (sample.agent, sample.note) if agent >= 0)

    def why_no_samples(self) -> str:
        return f"{self.settings.agent} was never in the world with another body"

    def is_spoilt_by(self, gap: Gap) -> bool:
        return bool(self.scenario.radii[gap.agent])


@background_kernel
def _find_collisions(
    paths: Paths,
    subjects: Ints,
    fastest: Floats,
    fastest_of_all: float,
    start: float,
    end: float,
    sight: float,
    least: float,
    found: Ints,
    seconds: Floats,
    others: Ints,
) -> None:
    """Fill in, by row, the time to collision and with whom. One above both `sight` and the least may be left out."""
    radii, heights, offsets, times, motion, boxes = paths[:6]
    for one in subjects:
        for slot in range(gather_near(paths, one, (fastest[one] + fastest_of_all) * max(sight, least), found)):
            other = paths.bodies[found[slot]]
            touching, box = radii[one] + radii[other], boxes[other]
            reach = touching + (fastest[one] + fastest[other]) * max(sight, least)
            if other == one or apart(boxes[one], box[0], box[1], box[2], box[3]) > reach:
                continue
            b, last = offsets[other], offsets[other + 1] - 1
            for a in range(offsets[one], offsets[one + 1]):
                while b < last and times[b + 1] <= times[a]:
                    b += 1
                is_known = max(start, times[b]) <= times[a] <= min(end, times[last])
                if is_known and max(motion[a, Z], motion[b, Z]) != NOWHERE:
                    x, y = point_at(times, motion, b, min(b + 1, last), times[a])
                    z, _ = climb_at(times, motion, b, min(b + 1, last), times[a])
                    vx, vy = motion[b, VX] - motion[a, VX], motion[b, VY] - motion[a, VY]
                    near = _time_in_touch(x - motion[a, X], y - motion[a, Y], vx, vy, touching)
                    level = time_between(z - motion[a, Z], motion[b, VZ] - motion[a, VZ], -heights[other], heights[one])
                    ahead = max(near[0], level[0])
                    ahead = ahead if ahead <= min(near[1], level[1]) else math.inf
                    if ahead < min(seconds[a], max(sight, least)):
                        seconds[a], others[a], least = ahead, other, min(least, ahead)


@subroutine
def _time_in_touch(x: float, y: float, vx: float, vy: float, touching: float) -> tuple[float, float]:
    """From and until how long after now two discs overlap, for the other's offset and relative velocity."""
    room, closing, speed_squared = x * x + y * y - touching * touching, -(x * vx + y * vy), vx * vx + vy * vy
    discriminant = closing * closing - speed_squared * room
    if room >= 0 and (closing <= 0 or discriminant < 0):
        return math.inf, math.inf
    parting = (closing + math.sqrt(discriminant)) / speed_squared if speed_squared > 0 else math.inf
    return (0.0 if room < 0 else room / (closing + math.sqrt(discriminant))), parting
