"""A person's itinerary: stops to visit in order, with a wait at each. A stop that takes too long is skipped."""

from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import SettingError
from hil.core.messages import Z
from hil.core.settings import Duration, Name, Period, Point, Positive, Settings
from hil.core.step import Step
from hil.core.time import LONGEST_SECONDS
from hil.core.world import World
from hil.models.navigation.lift_trips import Stage
from hil.models.navigation.navigator import Navigator, Routes

_NOWHERE = np.full(3, np.nan)


class Stop(Settings):
    at: Point | Name
    floor: Name | None = None
    tolerance: Positive = 0.3
    wait: Duration = 0.0
    patience: Period | None = None

    def locate(self, world: World, usual_floor: str | None) -> tuple[Point, str]:
        if isinstance(self.at, str):
            return world.locate(self.at, self.floor, "at")
        return self.at, world.floor(self.floor or usual_floor, "floor").name


@dataclass
class ItineraryState:
    stops: Ints
    """The index of each member's current stop. It is -1 before the first stop, and the number of stops at the end."""
    is_waiting: Flags
    time_left: Floats
    """The seconds left of the wait at a stop, or of the patience on the way to a stop."""
    destinations: Floats
    """[n, 3]: where each member goes after the last stop; NaN for nowhere."""


class Itinerary:
    """`floor` and `patience` are the defaults for stops that do not set them."""

    def __init__(
        self, stops: tuple[Stop, ...], floor: str | None, patience: float | None, world: World, navigator: Navigator
    ) -> None:
        self._stops = stops
        self._world = world
        self._navigator = navigator
        self._patience = patience or 2 * LONGEST_SECONDS
        self.located: list[tuple[Point, str]] = []
        for index, stop in enumerate(stops):
            try:
                self.located.append(stop.locate(world, floor))
            except SettingError as error:
                raise error.under("itinerary", index) from None
        self._points = np.array([(*point, world.floor(name).z) for point, name in self.located])
        self._tolerances = np.array([stop.tolerance for stop in stops])

    def start(self, routes: Routes) -> ItineraryState:
        """`routes` are new, so they lead to the entry's own goal or exit."""
        count = len(routes.goals)
        return ItineraryState(
            np.full(count, -1), np.ones(count, np.bool_), np.zeros(count), routes.trips.destinations.copy()
        )

    def steer(self, progress: ItineraryState, routes: Routes, step: Step) -> Floats:
        """Like `Navigator.steer`, but the members visit the stops first."""
        progress.time_left -= step.dt
        for row in self._arriving(progress, routes, step):
            stop = int(progress.stops[row])
            step.log(row, "arrived", stop=stop)
            progress.is_waiting[row] = True
            progress.time_left[row] = self._stops[stop].wait
            self._send(routes, step, row, _NOWHERE)
        for row in np.flatnonzero((progress.stops < len(self._stops)) & (progress.time_left < 1e-9)).tolist():
            if not progress.is_waiting[row]:
                step.log(row, "gave up", stop=int(progress.stops[row]))
            progress.stops[row] = progress.stops[row] + 1
            progress.is_waiting[row] = False
            stop = int(progress.stops[row])
            if stop < len(self._stops):
                progress.time_left[row] = self._stops[stop].patience or self._patience
                self._send(routes, step, row, self._points[stop])
            else:
                self._send(routes, step, row, progress.destinations[row])
        # Nobody leaves before the last stop, because people often start inside their exit.
        return self._navigator.steer(routes, step, may_leave=progress.stops == len(self._stops))

    def _arriving(self, progress: ItineraryState, routes: Routes, step: Step) -> Ints:
        is_walking = (progress.stops < len(self._stops)) & ~progress.is_waiting & (routes.trips.stages == Stage.NONE)
        rows = np.flatnonzero(is_walking)
        points = self._points[progress.stops[rows]]
        tolerances = self._tolerances[progress.stops[rows]]
        is_near = np.linalg.norm(step.motion[rows, :Z] - points[:, :Z], axis=1) <= tolerances
        is_there: Flags = is_near & (self._world.floor_at(step.motion[rows, Z]) == self._world.floor_at(points[:, Z]))
        return rows[is_there]

    def _send(self, routes: Routes, step: Step, row: int, goal: Floats) -> None:
        self._navigator.send_to(routes, step.motion, np.array([row]), goal[None])
