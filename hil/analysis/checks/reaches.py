"""An agent, or every agent of an entry, comes near a point in time."""

import math

import numpy as np

from hil.analysis.check import Check, CheckSettings, Outcome
from hil.analysis.timeline import Gap, Window
from hil.core.arrays import Floats
from hil.core.messages import Z
from hil.core.scenario import Scenario
from hil.core.settings import Duration, Name, Point, Positive
from hil.core.time import to_seconds


class ReachesSettings(CheckSettings):
    agent: Name
    point: Point | Name
    floor: Name | None = None
    tolerance: Positive = 0.3
    within: Duration | None = None


class Reaches(Check[ReachesSettings]):
    Settings = ReachesSettings

    def __init__(self, settings: ReachesSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self._nearest = dict.fromkeys(self.moving_agents(settings.agent), math.inf)
        """For those that have yet to arrive: how near they have come."""
        self._arrivals: dict[int, float] = {}
        world, point, floor = scenario.world, settings.point, settings.floor
        if isinstance(point, str):
            point, floor = world.locate(point, floor, "point")
        self._point = point
        self._floor = world.floor_at(world.floor(floor).z)
        if floor is None:
            self._floor = world.floor_at(scenario.entry_of(min(self._nearest)).starts[0, Z])

    @property
    def is_waiting(self) -> bool:
        return bool(self._nearest)

    def is_spoilt_by(self, gap: Gap) -> bool:
        return gap.agent in self._nearest or gap.start < self._arrivals.get(gap.agent, -1)

    def observe(self, window: Window) -> None:
        for agent in list(self._nearest):
            times, motion = window.path(agent)
            on_the_floor = self.scenario.world.floor_at(motion[:, Z]) == self._floor
            times, motion = times[on_the_floor], motion[on_the_floor]
            if len(times):
                nearest, arrival = _approach(times, motion[:, :2] - self._point, self.settings.tolerance)
                self._nearest[agent] = min(self._nearest[agent], nearest)
                if arrival is not None:
                    self._arrivals[agent] = arrival
                    del self._nearest[agent]

    def outcome(self) -> Outcome:
        names, within = self.scenario.names, self.settings.within
        if self._nearest:
            agent = max(self._nearest, key=self._nearest.__getitem__)
            nearest = self._nearest[agent]
            how = f"came no nearer than {nearest:.2f} m" if math.isfinite(nearest) else "was never seen on that floor"
            return Outcome(
                False,
                None,
                f"{names[agent]} {how}; it must come within {self.settings.tolerance:g} m",
                agents=(names[agent],),
            )
        agent = max(self._arrivals, key=self._arrivals.__getitem__)
        arrival, limit = self._arrivals[agent], to_seconds(self.scenario.duration_ns) if within is None else within
        detail = f"{names[agent]} arrived at {arrival:.2f} s; the limit is {limit:g} s"
        return Outcome(arrival <= limit, arrival, detail, limit - arrival, arrival, (names[agent],))


def _approach(times: Floats, offsets: Floats, tolerance: float) -> tuple[float, float | None]:
    """How near to the origin a path comes, and when it is first within the tolerance, also between two samples."""
    legs, durations = np.diff(offsets, axis=0, append=offsets[-1:]), np.diff(times, append=times[-1])
    squared = np.maximum((legs**2).sum(axis=1), 1e-300)
    foot = -(offsets * legs).sum(axis=1) / squared
    distances = np.hypot(*(offsets + np.clip(foot, 0, 1)[:, None] * legs).T)
    if not len(close := np.flatnonzero(distances <= tolerance)):
        return float(distances.min()), None
    leg = close[0]
    aside = offsets[leg] + foot[leg] * legs[leg]
    entry = foot[leg] - math.sqrt(max(tolerance**2 - aside @ aside, 0) / squared[leg])
    return float(distances.min()), float(times[leg] + min(max(entry, 0), 1) * durations[leg])
