"""Where an agent's centre is: near a point, inside a region, or outside one."""

import itertools
import math

import numpy as np

from hil.analysis.check import CheckSettings, Config
from hil.analysis.condition import Condition, Sample, Trace
from hil.analysis.riders import Riders
from hil.analysis.timeline import Window
from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.region import Region
from hil.core.messages import Z
from hil.core.scenario import Entry, Scenario
from hil.core.settings import Duration, Name, Point, Positive, Rectangle

_SLOPE_STEP = 1e-6  # the share of a leg over which a slope is taken
_HALVINGS = 45  # steps of bisection in the search for the point at which a leg crosses the threshold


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


def target_of(settings: ReachesSettings, scenario: Scenario) -> Region:
    """The point, as a region without an area."""
    world = scenario.world
    point = settings.point
    floor = settings.floor
    name = point if isinstance(point, str) else f"[{point[0]:g}, {point[1]:g}]"
    if isinstance(point, str):
        point, floor = world.locate(point, floor, "point")
    entry = scenario.entry_of(scenario.select(settings.agent).start)
    z = entry.starts[0, Z] if floor is None else world.floor(floor).z
    return Region(name, (point, point), int(world.floor_at(z)), world)


class Distance(Condition[Config]):
    """The distance to a region. It is negative inside the region, and infinite on another floor."""

    region: Region
    threshold = 0.0
    """The distance at which the condition changes between true and false."""

    def __init__(self, settings: Config, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self._riders = Riders(scenario.world)

    def trace(self, window: Window) -> Trace:
        """Sample each leg at its start, its nearest point, its crossings of the threshold, and the window's end."""
        rows = window.legs(self.subjects)
        area = self.region.area
        starts, displacements = self._legs(window, rows)
        times = window.since[rows]
        distances = _distance(starts, area)
        is_cut = window.times[window.following[rows]] > window.end
        legs, shares = _extra_samples(starts, displacements, distances, is_cut, area, self.threshold)
        distances = np.insert(distances, legs + 1, _distance(starts[:, legs] + shares * displacements[:, legs], area))
        times = np.insert(times, legs + 1, times[legs] + shares * (window.until[rows[legs]] - times[legs]))
        rows = np.insert(rows, legs + 1, rows[legs])
        if self.region.floor is not None and len(self.scenario.world.floors) > 1:
            motion = window.motion[rows]
            distances[~self.region.is_level_with(motion) | self._riders.on_their_way(window, motion, times)] = math.inf
        return Trace(window.owners[rows], times, distances)

    def why_no_samples(self) -> str:
        return f"{self.settings.about()[0]} was never in the world"

    def nearest_point(self, agent: int, point: Floats) -> Floats:
        """The point of the agent's region that is nearest to this one."""
        nearest: Floats = np.clip(point, *self.region.area)
        return nearest

    def _legs(self, window: Window, rows: Ints) -> tuple[Floats, Floats]:
        return window.displacements(rows)


class Reaches(Distance[ReachesSettings]):
    Settings = ReachesSettings

    def __init__(self, settings: ReachesSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select_moving(settings.agent)
        self.region = target_of(settings, scenario)
        self.threshold = settings.tolerance
        self.requirement = f"within {settings.tolerance:g} m"

    def describe(self, sample: Sample) -> str:
        name = self.scenario.names[sample.agent]
        if math.isinf(sample.value):
            return f"{name} was on another floor than {self.region.name}"
        if math.isclose(sample.value, self.threshold):
            return f"{name} arrived"
        return f"{name} was {sample.value:.2f} m from {self.region.name}"

    def _margins(self, trace: Trace) -> Floats:
        return self.threshold - trace.values


class ReachesOwnGoal(Reaches):
    """Each agent of a merged entry has a goal of its own. Positions are taken relative to that goal."""

    def __init__(self, entry: Entry, floor: str | None, scenario: Scenario) -> None:
        super().__init__(ReachesSettings(agent=entry.id, point=(0, 0), floor=floor), scenario)
        assert entry.goals is not None
        self._goals = entry.goals
        self._first = entry.first

    def nearest_point(self, agent: int, point: Floats) -> Floats:
        goal: Floats = self._goals[agent - self._first]
        return goal

    def _legs(self, window: Window, rows: Ints) -> tuple[Floats, Floats]:
        starts, displacements = window.displacements(rows)
        return starts - self._goals[window.owners[rows] - self._first].T, displacements


class Outside(Distance[SideSettings]):
    Settings = SideSettings
    _side = "outside"

    def __init__(self, settings: SideSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select_moving(settings.agent)
        self.region = Region.named(settings.region, settings.floor, scenario.world)
        self.requirement = self._side

    def describe(self, sample: Sample) -> str:
        if math.isinf(sample.value):
            where = "on another floor than"
        elif round(sample.value, 3):
            where = f"{abs(sample.value):.3f} m {'inside' if sample.value < 0 else 'outside'}"
        else:
            where = "at the edge of"
        return f"{self.scenario.names[sample.agent]} was {where} {self.region.name}"


class Inside(Outside):
    _side = "inside"

    def _margins(self, trace: Trace) -> Floats:
        return -trace.values


def _extra_samples(
    starts: Floats, displacements: Floats, first: Floats, is_cut: Flags, area: Rectangle, threshold: float
) -> tuple[Ints, Floats]:
    """Where to sample besides the starts of the legs: the index of the leg and the share of its length, in order.

    `first` holds the distances at the starts. The distance to a rectangle is convex along a line. So a leg has one
    minimum, and at most one crossing of the threshold on each side of that minimum.
    """
    early, late, last = (_distance(starts + share * displacements, area) for share in (_SLOPE_STEP, 1 - _SLOPE_STEP, 1))
    nearest = (last < first).astype(np.float64)
    least = np.minimum(first, last)
    dips = np.flatnonzero((early < first) & (late < last))  # the legs whose minimum is not at an end
    if len(dips):
        nearest[dips], least[dips] = _nearest(starts[:, dips], displacements[:, dips], area)
    sides, crossers = np.nonzero((least <= threshold) & np.stack([first > threshold, last > threshold]))
    starts, displacements = starts[:, crossers], displacements[:, crossers]
    beyond, within = sides, nearest[crossers]  # shares on either side of each crossing
    for _ in range(_HALVINGS if len(crossers) else 0):
        half_way = (beyond + within) / 2
        is_within = _distance(starts + half_way * displacements, area) <= threshold
        beyond, within = np.where(is_within, beyond, half_way), np.where(is_within, half_way, within)
    cut = np.flatnonzero(is_cut)
    legs = np.concatenate([dips, crossers, cut])
    shares = np.concatenate([nearest[dips], within, np.ones(len(cut))])
    order = np.lexsort((shares, legs))
    return legs[order], shares[order]


def _nearest(starts: Floats, displacements: Floats, area: Rectangle) -> tuple[Floats, Floats]:
    """The nearest point of each leg to the area, as a share of the leg, and its distance.

    That point is either the projection of a corner onto the leg, or equally far beyond two sides of the area.
    """
    corners = np.array(list(itertools.product(*zip(*area, strict=True))))
    projections = ((corners[:, :, None] - starts) * displacements).sum(axis=1) / (displacements * displacements).sum(
        axis=0
    )
    low, high = np.array(area)[:, :, None]
    beyond = np.vstack([low - starts, starts - high])
    rates = np.vstack([-displacements, displacements])
    one, other = np.triu_indices(4, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        between = np.nan_to_num((beyond[other] - beyond[one]) / (rates[one] - rates[other]))
    shares = np.sort(np.vstack([projections, between]).clip(0, 1), axis=0)
    distances = _distance(starts[:, None] + shares * displacements[:, None], area)
    best = distances.argmin(axis=0), np.arange(starts.shape[1])
    return shares[best], distances[best]


def _distance(points: Floats, area: Rectangle) -> Floats:
    """`points` is [2, ...]."""
    x, y = points
    (left, bottom), (right, top) = area
    dx, dy = np.maximum(left - x, x - right), np.maximum(bottom - y, y - top)
    greater, lesser = np.maximum(dx, dy), np.minimum(dx, dy).clip(0)
    distances: Floats = np.copysign(np.sqrt(greater * greater + lesser * lesser), greater)
    return distances
