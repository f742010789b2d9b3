"""Where an agent's centre is: near a point, inside a region, or outside one."""

import itertools
import math

import numpy as np

from hil.analysis.check import CheckSettings, Config
from hil.analysis.condition import Condition, Sample, Trace
from hil.analysis.conditions.region import Region
from hil.analysis.timeline import Window
from hil.core.arrays import Flags, Floats, Ints
from hil.core.messages import Z
from hil.core.scenario import Scenario
from hil.core.settings import Duration, Name, Point, Positive, Rectangle

_NUDGE = 1e-6  # the share of a leg over which a slope is taken
_HALVINGS = 45  # of a leg, in the search for a crossing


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
        """Samples where each leg begins, is nearest, crosses the level, and is cut off by the window's end."""
        rows, area = window.legs(self.subjects), self._region.area
        starts, strides = window.strides(rows)
        times, distances = window.since[rows], _distance(starts, area)
        is_cut = window.times[window.following[rows]] > window.end
        legs, shares = _turning_points(starts, strides, distances, is_cut, area, self._level)
        distances = np.insert(distances, legs + 1, _distance(starts[:, legs] + shares * strides[:, legs], area))
        times = np.insert(times, legs + 1, times[legs] + shares * (window.until[rows[legs]] - times[legs]))
        rows = np.insert(rows, legs + 1, rows[legs])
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


def _turning_points(
    starts: Floats, strides: Floats, first: Floats, is_cut: Flags, area: Rectangle, level: float
) -> tuple[Ints, Floats]:
    """The legs and the shares of all samples but those at the starts, whose distances are `first`; in order.

    The distance to a rectangle is convex along a line, so there is one least, and one crossing on either side of it.
    """
    early, late, last = (_distance(starts + share * strides, area) for share in (_NUDGE, 1 - _NUDGE, 1))
    nearest, least = (last < first).astype(np.float64), np.minimum(first, last)
    if len(dips := np.flatnonzero((early < first) & (late < last))):
        nearest[dips], least[dips] = _nearest(starts[:, dips], strides[:, dips], area)
    sides, crossers = np.nonzero((least <= level) & np.stack([first > level, last > level]))
    starts, strides, beyond, within = starts[:, crossers], strides[:, crossers], sides, nearest[crossers]
    for _ in range(_HALVINGS if len(crossers) else 0):
        half_way = (beyond + within) / 2
        is_within = _distance(starts + half_way * strides, area) <= level
        beyond, within = np.where(is_within, beyond, half_way), np.where(is_within, half_way, within)
    cut = np.flatnonzero(is_cut)
    legs, shares = np.concatenate([dips, crossers, cut]), np.concatenate([nearest[dips], within, np.ones(len(cut))])
    order = np.lexsort((shares, legs))
    return legs[order], shares[order]


def _nearest(starts: Floats, strides: Floats, area: Rectangle) -> tuple[Floats, Floats]:
    """The share and the distance. It is abreast of a corner, or equally far beyond two sides."""
    corners = np.array(list(itertools.product(*zip(*area, strict=True))))
    abreast = ((corners[:, :, None] - starts) * strides).sum(axis=1) / (strides * strides).sum(axis=0)
    low, high = np.array(area)[:, :, None]
    beyond, rates = np.vstack([low - starts, starts - high]), np.vstack([-strides, strides])
    one, other = np.triu_indices(4, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        between = np.nan_to_num((beyond[other] - beyond[one]) / (rates[one] - rates[other]))
    shares = np.sort(np.vstack([abreast, between]).clip(0, 1), axis=0)
    distances = _distance(starts[:, None] + shares * strides[:, None], area)
    best = distances.argmin(axis=0), np.arange(starts.shape[1])
    return shares[best], distances[best]


def _distance(points: Floats, area: Rectangle) -> Floats:
    """`points` is [2, ...]."""
    (x, y), ((left, bottom), (right, top)) = points, area
    dx, dy = np.maximum(left - x, x - right), np.maximum(bottom - y, y - top)
    greater, lesser = np.maximum(dx, dy), np.minimum(dx, dy).clip(0)
    distances: Floats = np.copysign(np.sqrt(greater * greater + lesser * lesser), greater)
    return distances
