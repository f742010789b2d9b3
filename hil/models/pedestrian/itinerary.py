"""A person's overall policy: stops to visit in turn, a wait at each, and giving up on one that takes too long."""

from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import SettingError
from hil.core.messages import Z
from hil.core.scenario import World
from hil.core.settings import Duration, Name, Period, Point, Positive, Settings
from hil.core.step import Step
from hil.core.time import LONGEST_SECONDS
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
    """The index of the stop that each is heading for or waiting at: -1 before the first, and past the last after it."""
    is_waiting: Flags
    time_left: Floats
    """Seconds of the wait, or else of the patience."""
    destinations: Floats
    """[n, 3]: where each goes after the last stop; NaN for nowhere."""


class Itinerary:
    """`floor` and `patience` hold for the stops that give none."""

    def __init__(
        self, stops: tuple[Stop, ...], floor: str | None, patience: float | None, world: World, navigator: Navigator
    ) -> None:
        self._stops, self._world, self._navigator = stops, world, navigator
        self._patience = patience or 2 * LONGEST_SECONDS
        self.located: list[tuple[Point, str]] = []
        for index, stop in enumerate(stops):
            try:
                self.located.append(stop.locate(world, floor))
            except SettingError as error:
                raise error.under("itinerary", index) from None
        self._places = np.array([(*point, world.floor(name).z) for point, name in self.located])
        self._tolerances = np.array([stop.tolerance for stop in stops])

    def start(self, routes: Routes) -> ItineraryState:
        """`routes` are new, so they lead to the entry's own goal or exit."""
        count = len(routes.goals)
        return ItineraryState(
            np.full(count, -1), np.ones(count, np.bool_), np.zeros(count), routes.trips.destinations.copy()
        )

    def steer(self, progress: ItineraryState, routes: Routes, step: Step) -> Floats:
        """As `Navigator.steer`, by way of the stops."""
        progress.time_left -= step.dt
        for row in self._arriving(progress, routes, step):
            stop = int(progress.stops[row])
            step.log(row, "arrived", stop=stop)
            progress.is_waiting[row], progress.time_left[row] = True, self._stops[stop].wait
            self._send(routes, step, row, _NOWHERE)
        for row in np.flatnonzero((progress.stops < len(self._stops)) & (progress.time_left < 1e-9)).tolist():
            if not progress.is_waiting[row]:
                step.log(row, "gave up", stop=int(progress.stops[row]))
            progress.stops[row], progress.is_waiting[row] = progress.stops[row] + 1, False
            if (stop := int(progress.stops[row])) < len(self._stops):
                progress.time_left[row] = self._stops[stop].patience or self._patience
                self._send(routes, step, row, self._places[stop])
            else:
                self._send(routes, step, row, progress.destinations[row])
        targets = self._navigator.steer(routes, step)
        if step.leaving is not None:
            step.leaving &= progress.stops == len(self._stops)  # People often come in where they will go out.
        return targets

    def _arriving(self, progress: ItineraryState, routes: Routes, step: Step) -> Ints:
        is_walking = (progress.stops < len(self._stops)) & ~progress.is_waiting & (routes.trips.stages == Stage.NONE)
        rows = np.flatnonzero(is_walking)
        places, tolerances = self._places[progress.stops[rows]], self._tolerances[progress.stops[rows]]
        is_near = np.linalg.norm(step.motion[rows, :Z] - places[:, :Z], axis=1) <= tolerances
        is_there: Flags = is_near & (self._world.floor_at(step.motion[rows, Z]) == self._world.floor_at(places[:, Z]))
        return rows[is_there]

    def _send(self, routes: Routes, step: Step, row: int, goal: Floats) -> None:
        self._navigator.send_to(routes, step.motion, np.array([row]), goal[None])
