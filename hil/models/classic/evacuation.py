"""Pedestrians who walk to the nearest exit, but may switch to the exit that most of their neighbours have chosen."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from hil.core.arrays import Floats, Ints
from hil.core.errors import SettingError
from hil.core.geometry.terrain import Terrain
from hil.core.messages import POSITION, Z
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import NonNegative, Positive, Rectangle
from hil.core.step import Intent, Step
from hil.core.world import inside
from hil.models.pedestrian import Pedestrians, PedestrianSettings, PedestrianState

EXIT = "exit"  # the subject on which each evacuee announces its chosen exit

_UNDECIDED = -1


class EvacueeSettings(PedestrianSettings):
    exits: Annotated[tuple[Rectangle, ...], Field(min_length=1)]
    herding: NonNegative = 0.2
    range: Positive = 3.0

    @model_validator(mode="after")
    def _has_no_other_goal(self) -> Self:
        if given := sorted(self.model_fields_set & {"goal", "goal_floor", "exit", "itinerary", "mind"}):
            raise ValueError(f"an evacuee walks to one of its `exits`, so remove `{given[0]}`.")
        return self


@dataclass
class EvacueeState:
    walking: PedestrianState
    choices: Ints


class Evacuees(Model[EvacueeSettings, EvacueeState]):
    kind = Pedestrians.kind
    Settings = EvacueeSettings
    hears = (*Pedestrians.hears, EXIT)
    synchronous = Pedestrians.synchronous
    makes_plans = Pedestrians.makes_plans
    period_bounds = Pedestrians.period_bounds

    def __init__(self, settings: EvacueeSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._pedestrians = Pedestrians(settings, entry, scenario, terrain)
        self._middles = np.array(settings.exits).mean(axis=1)

    def validate(self) -> None:
        for index, middle in enumerate(self._middles.tolist()):
            as_goal = self.settings.model_copy(update={"goal": tuple(middle)})
            try:
                Pedestrians(as_goal, self.entry, self.scenario, self.terrain).validate()
            except SettingError as error:
                raise SettingError(f"evacuees walk to the middle of an exit, and {error}", "exits", index) from None

    def start(self, motion: Floats, random: Random) -> EvacueeState:
        return EvacueeState(self._pedestrians.start(motion, random), np.full(len(motion), _UNDECIDED))

    def step(self, state: EvacueeState, step: Step) -> None:
        step.intent = step.intent or Intent.none(len(step.agents))
        reconsiders = step.random.uniform("herding") < -np.expm1(-self.settings.herding * step.dt)
        for row in np.flatnonzero(reconsiders | (state.choices == _UNDECIDED)).tolist():
            choice = self._choose(row, int(state.choices[row]), step)
            if choice != state.choices[row]:
                state.choices[row] = choice
                step.intent.goal[row, :Z] = self._middles[choice]
                step.send(row, EXIT, self.settings.exits[choice], latched=True)
        self._pedestrians.step(state.walking, step)
        is_out = np.any([inside(step.motion, area) for area in self.settings.exits], axis=0)
        step.leave(is_out)
        step.measure("inside", ~is_out)

    def _choose(self, row: int, chosen: int, step: Step) -> int:
        here = step.motion[row, POSITION]
        others = step.neighbours
        announced = step.latest(EXIT)
        if chosen == _UNDECIDED:
            return int(np.linalg.norm(self._middles - here[:Z], axis=1).argmin())
        near = others.agents[np.linalg.norm(others.motion[:, POSITION] - here, axis=1) <= self.settings.range]
        names = [self.scenario.names[agent] for agent in near]
        their_exits = [announced[name].body for name in names if name in announced]
        followers = [their_exits.count(area) for area in np.array(self.settings.exits).tolist()]
        return chosen if followers[chosen] == max(followers) else followers.index(max(followers))
