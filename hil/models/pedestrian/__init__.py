"""Pedestrians: each has a route to its goal and a view of its neighbours. One of two movement models moves it."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hil.core.arrays import Floats
from hil.core.errors import SettingError
from hil.core.geometry.spatial_index import body_grid
from hil.core.geometry.terrain import Terrain
from hil.core.messages import DOOR
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import NonNegative, Period, Positive
from hil.core.step import Step
from hil.models import KINDS
from hil.models.navigation.navigator import Navigator, Routes, TravelSettings
from hil.models.navigation.surroundings import surroundings_of
from hil.models.pedestrian import collision_free, social_force
from hil.models.pedestrian.itinerary import Itinerary, ItineraryState, Stop
from hil.models.pedestrian.right_of_way import favoured_direction
from hil.models.pedestrian.view import View, Walker

_MOVEMENTS = {"collision-free-speed": collision_free.walk, "social-force": social_force.walk}
_MACHINE_CLEARANCE = 0.2  # metres
_PLAYBACK_CLEARANCE = 0.05
_MARGIN = 0.05  # metres from a route to a corner; with more, a crowd leaves the sides of a doorway unused
_LOOK_AHEAD_TIME = 0.9  # seconds. A person reacts to others within the distance walked in this time.
_LARGEST_DEVIATION = 2.5  # standard deviations by which a person's free speed may differ from the mean


class PedestrianSettings(TravelSettings):
    radius: Annotated[Positive, Field(le=0.5)] = 0.16
    height: Positive = 1.75
    speed: Annotated[Positive, Field(le=10)] = 1.34
    speed_spread: NonNegative = 0.15
    movement: Literal["collision-free-speed", "social-force"] = "collision-free-speed"
    itinerary: tuple[Stop, ...] = ()
    patience: Period | None = None

    @model_validator(mode="after")
    def _one_policy(self) -> Self:
        if self.itinerary and (self.mind or self.goal == "random"):
            raise ValueError(
                f"give either an `itinerary` or {'a `mind`' if self.mind else '`goal: random`'}, not both."
            )
        if self.patience and not self.itinerary:
            raise ValueError(
                "`patience` is for the stops of an `itinerary`. Add one, as in `itinerary: [{at: [1, 2]}]`."
            )
        return self

    def may_change_floor(self) -> bool:
        return super().may_change_floor() or any(stop.floor or isinstance(stop.at, str) for stop in self.itinerary)


@dataclass
class PedestrianState:
    routes: Routes
    free_speeds: Floats
    progress: ItineraryState | None


class Pedestrians(Model[PedestrianSettings, PedestrianState]):
    kind = "pedestrian"
    Settings = PedestrianSettings
    hears = (DOOR,)
    obeys = ("goal",)
    synchronous = True
    period_bounds = (0.001, 0.4)

    def __init__(self, settings: PedestrianSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._navigator = Navigator(settings, entry, terrain, margin=_MARGIN)
        policy = (settings.itinerary, settings.floor, settings.patience)
        self._itinerary = Itinerary(*policy, scenario.world, self._navigator) if settings.itinerary else None
        self._clearances = np.array([self._extra_clearance_from(other) for other in scenario.entries])[
            scenario.entry_numbers
        ]
        widest = float((scenario.radii + self._clearances)[scenario.perceived_by(entry)].max(initial=0))
        sight = settings.radius + widest + max(settings.speed * _LOOK_AHEAD_TIME, 1.0)
        self._walker = Walker(settings.radius, settings.height, sight)
        self._walls = terrain.walls(math.ceil(sight))

    def validate(self) -> None:
        self._navigator.validate()
        for index, (point, floor) in enumerate(self._itinerary.located if self._itinerary else ()):
            as_goal = self.settings.model_copy(update={"goal": point, "goal_floor": floor, "exit": None})
            try:
                Navigator(as_goal, self.entry, self.terrain, _MARGIN).validate()
            except SettingError as error:
                raise SettingError(str(error), "itinerary", index, "at") from None

    def start(self, motion: Floats, random: Random) -> PedestrianState:
        spread = (
            np.clip(random.normal("free speed"), -_LARGEST_DEVIATION, _LARGEST_DEVIATION) * self.settings.speed_spread
        )
        free_speeds = np.maximum(self.settings.speed + spread, self.settings.speed / 4)
        routes = self._navigator.start(motion, random)
        return PedestrianState(routes, free_speeds, self._itinerary.start(routes) if self._itinerary else None)

    def step(self, state: PedestrianState, step: Step) -> None:
        if self._itinerary and state.progress:
            targets = self._itinerary.steer(state.progress, state.routes, step)
        else:
            targets = self._navigator.steer(state.routes, step)
        around = surroundings_of(step, self.scenario.radii, self._walls, self._walker.sight / 2)
        scene = (around, View.of(around), self._clearances, favoured_direction(step.t), step.dt)
        # Members are processed in grid order, so that each finds its neighbours still in the processor's cache.
        order = body_grid(step.motion, self._walker.sight / 2).items
        motion = step.motion.take(order, 0)
        walk = _MOVEMENTS[self.settings.movement]
        walk(step.agents[order], motion, targets.take(order, 0), state.free_speeds[order], self._walker, *scene)
        step.motion[order] = motion

    def _extra_clearance_from(self, other: Entry) -> float:
        """The extra distance that a person keeps from agents that may not make way."""
        if other.kind != self.kind:
            return _MACHINE_CLEARANCE
        ignores_others = other.real or other.body.model in (KINDS["playback"], KINDS["participant"])
        return _PLAYBACK_CLEARANCE if ignores_others else 0.0
