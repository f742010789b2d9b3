"""Where an agent's centre is: near a point, inside a region, or outside one."""

import math

import numpy as np

from hil.analysis.check import CheckSettings, Config
from hil.analysis.condition import Condition, Sample, Trace
from hil.analysis.conditions.region import Region
from hil.analysis.paths import point_at
from hil.analysis.timeline import Window
from hil.core.arrays import Floats, Ints
from hil.core.geometry import norm
from hil.core.kernel import kernel, subroutine
from hil.core.messages import Z
from hil.core.scenario import Scenario
from hil.core.settings import Duration, Name, Point, Positive, Rectangle

_Leg = tuple[float, float, float, float]  # x and y at its start, and how much each changes
_NUDGE = 1e-6  # the share of a leg over which a slope is taken
_ROUNDS = 60  # of a search along a leg


class ReachesSettings(CheckSettings):
    agent: Name
    point: Point | Name
    floor: Name | None = None
    tolerance: Positive = 0.3
    within: Duration | None = None


class SideSettings(CheckSettings):
    agent: Name
    region: Rectangle | Name
    floor: Name | None = None


class _Distance(Condition[Config]):
    """To a region: negative inside, and infinite on another floor."""

    _region: Region
    _level = 0.0
    """The distance at which the condition turns."""

    def trace(self, window: Window) -> Trace:
        legs = (window.legs(self.subjects), window.following, window.since, window.until)
        area = np.ravel(self._region.area).astype(np.float64)
        rows, times, distances = _distances(window.times, window.motion, *legs, area, self._level)
        if self._region.floor is not None and len(self.scenario.world.floors) > 1:
            distances[~self._region.is_level_with(window.motion[rows])] = math.inf
        return Trace(window.owners[rows], times, distances)

    def why_no_samples(self) -> str:
        return f"{self.settings.about()[0]} was never in the world"


class Reaches(_Distance[ReachesSettings]):
    Settings = ReachesSettings

    def __init__(self, settings: ReachesSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select_moving(settings.agent)
        world, point, floor = scenario.world, settings.point, settings.floor
        name = point if isinstance(point, str) else f"[{point[0]:g}, {point[1]:g}]"
        if isinstance(point, str):
            point, floor = world.locate(point, floor, "point")
        z = scenario.entry_of(self.subjects[0]).starts[0, Z] if floor is None else world.floor(floor).z
        self._region, self._level = Region(name, (point, point), world.floor_at(z), world), settings.tolerance
        self.claim = f"within {settings.tolerance:g} m"

    def describe(self, sample: Sample) -> str:
        name = self.scenario.names[sample.agent]
        if math.isinf(sample.value):
            return f"{name} was on another floor than {self._region.name}"
        if math.isclose(sample.value, self._level):
            return f"{name} arrived"
        return f"{name} was {sample.value:.2f} m from {self._region.name}"

    def _margins(self, trace: Trace) -> Floats:
        return self._level - trace.values


class Outside(_Distance[SideSettings]):
    Settings = SideSettings
    _side = "outside"

    def __init__(self, settings: SideSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select_moving(settings.agent)
        self._region = Region.named(settings.region, settings.floor, scenario.world)
        self.claim = self._side

    def describe(self, sample: Sample) -> str:
        if math.isinf(sample.value):
            where = "on another floor than"
        elif round(sample.value, 3):
            where = f"{abs(sample.value):.3f} m {'inside' if sample.value < 0 else 'outside'}"
        else:
            where = "at the edge of"
        return f"{self.scenario.names[sample.agent]} was {where} {self._region.name}"


class Inside(Outside):
    _side = "inside"

    def _margins(self, trace: Trace) -> Floats:
        return -trace.values


@kernel
def _distances(
    times: Floats, motion: Floats, legs: Ints, following: Ints, since: Floats, until: Floats, area: Floats, level: float
) -> tuple[Ints, Floats, Floats]:
    """Each leg's row, time and distance at its ends, at its nearest, and where it crosses the level.

    The distance to a rectangle is convex along a line, so there is one least, and one crossing on either side of it.
    """
    rows, when, distances = np.empty(5 * len(legs), np.int64), np.empty(5 * len(legs)), np.empty(5 * len(legs))
    count = 0
    for row in legs:
        ax, ay = point_at(times, motion, row, following[row], since[row])
        bx, by = point_at(times, motion, row, following[row], until[row])
        leg = (ax, ay, bx - ax, by - ay)
        first, last = _distance(area, leg, 0.0), _distance(area, leg, 1.0)
        nearest = 0.0 if first <= last else 1.0
        if _distance(area, leg, _NUDGE) < first and _distance(area, leg, 1 - _NUDGE) < last:
            nearest = _nearest(area, leg)
        dips = _distance(area, leg, nearest) <= level
        entry = _crossing(area, leg, level, 0.0, nearest) if dips and first > level else 0.0
        leaving = _crossing(area, leg, level, 1.0, nearest) if dips and last > level else 1.0
        previous = -1.0
        for share in (0.0, entry, nearest, leaving, 1.0):
            if share > previous:
                rows[count], distances[count] = row, _distance(area, leg, share)
                when[count] = since[row] + share * (until[row] - since[row])
                count, previous = count + 1, share
    return rows[:count], when[:count], distances[:count]


@subroutine
def _distance(area: Floats, leg: _Leg, share: float) -> float:
    x, y = leg[0] + share * leg[2], leg[1] + share * leg[3]
    dx, dy = max(area[0] - x, x - area[2]), max(area[1] - y, y - area[3])
    return float(norm(dx, dy) if dx > 0 and dy > 0 else max(dx, dy))


@kernel
def _nearest(area: Floats, leg: _Leg) -> float:
    low, high = 0.0, 1.0
    for _ in range(_ROUNDS):
        third = (high - low) / 3
        if _distance(area, leg, low + third) <= _distance(area, leg, high - third):
            high -= third
        else:
            low += third
    return low


@kernel
def _crossing(area: Floats, leg: _Leg, level: float, beyond: float, within: float) -> float:
    for _ in range(_ROUNDS):
        half_way = (beyond + within) / 2
        if _distance(area, leg, half_way) <= level:
            within = half_way
        else:
            beyond = half_way
    return within
