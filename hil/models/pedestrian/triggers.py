"""Triggers: what a person does, once, when an agent enters a region or comes near, or at a time."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import InputError, SettingError
from hil.core.geometry.region import Region
from hil.core.messages import Z
from hil.core.scenario import Entry, Scenario
from hil.core.settings import Duration, Name, NonNegative, Period, Point, Positive, Rectangle, Settings
from hil.core.step import Step
from hil.core.time import to_ns
from hil.models.navigation.navigator import Navigator, Routes
from hil.models.pedestrian.attitudes import Attitude, AttitudeName

_ARRIVED = 0.6  # metres. It is more than the distance at which a person with random goals draws the next.


class When(Settings):
    agent: Name | None = None
    enters: Rectangle | Name | None = None
    within: Positive | None = None
    time: Duration | None = None

    @model_validator(mode="after")
    def _is_one_event(self) -> Self:
        given = sum(value is not None for value in (self.enters, self.within, self.time))
        if given != 1 or (self.agent is None) != (self.time is not None):
            raise ValueError("give `agent` with either `enters: REGION` or `within: METRES`, or give `time` alone.")
        return self


class Trigger(Settings):
    when: When
    after: Duration = 0.0
    lasts: Period | None = None
    go_to: Point | Name | None = None
    speed: Annotated[NonNegative, Field(le=10)] | None = None
    attitude: AttitudeName | None = None
    distracted: bool | None = None

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if all(value is None for value in (self.go_to, self.speed, self.attitude, self.distracted)):
            raise ValueError("say what the person does, with `go_to`, `speed`, `attitude` or `distracted`.")
        return self


@dataclass
class TriggerState:
    starts: Floats
    """[n, triggers]: when each takes effect; infinity until its event has happened."""
    has_begun: Flags
    has_ended: Flags
    destinations: Floats
    """[n, 3]: where each person was going before a trigger's `go_to`; NaN for nowhere."""


@dataclass
class Traits:
    """What a trigger can change about each person."""

    speeds: Floats
    attitudes: Ints
    is_distracted: Flags


class Triggers:
    def __init__(self, triggers: tuple[Trigger, ...], entry: Entry, scenario: Scenario, navigator: Navigator) -> None:
        self._triggers = triggers
        self._world = scenario.world
        self._navigator = navigator
        self._watched: dict[int, range] = {}
        self._regions: dict[int, Region] = {}
        self.goals: dict[int, tuple[Point, str]] = {}
        """By the trigger's index, the point and the floor of its `go_to`."""
        floor = self._world.floor_beneath(entry.starts[0, Z]).name
        for index, trigger in enumerate(triggers):
            try:
                self._resolve_event(index, trigger.when, entry, scenario)
                if isinstance(trigger.go_to, str):
                    self.goals[index] = self._world.locate(trigger.go_to, floor, "go_to")
                elif trigger.go_to is not None:
                    self.goals[index] = (trigger.go_to, floor)
            except SettingError as error:
                raise error.under("triggers", index) from None

    def start(self, count: int) -> TriggerState:
        shape = (count, len(self._triggers))
        never = np.full(shape, np.inf)
        return TriggerState(never, np.zeros(shape, np.bool_), np.zeros(shape, np.bool_), np.full((count, 3), np.nan))

    def apply(self, state: TriggerState, routes: Routes, traits: Traits, step: Step) -> None:
        """Of two triggers that are in effect together, the later in the list counts."""
        for index, trigger in enumerate(self._triggers):
            starts = state.starts[:, index]
            waiting = np.flatnonzero(starts == np.inf)
            if len(waiting):
                starts[waiting[self._has_happened(index, step, waiting)]] = step.t + trigger.after
            self._begin(state, routes, step, index)
            self._end(state, routes, step, index)
            is_in_effect = state.has_begun[:, index] & ~state.has_ended[:, index]
            if trigger.speed is not None:
                traits.speeds[is_in_effect] = trigger.speed
            if trigger.attitude is not None:
                traits.attitudes[is_in_effect] = Attitude[trigger.attitude]
            if trigger.distracted is not None:
                traits.is_distracted[is_in_effect] = trigger.distracted

    def _resolve_event(self, index: int, when: When, entry: Entry, scenario: Scenario) -> None:
        if when.time is not None and to_ns(when.time) >= scenario.duration_ns:
            raise SettingError("this trigger would never happen, as the run ends before it is due.", "when", "time")
        if when.agent is not None:
            try:
                self._watched[index] = scenario.select(when.agent)
            except InputError as error:
                raise SettingError(str(error), "when", "agent") from None
            if self._watched[index].start not in scenario.perceived_by(entry):
                problem = f"'{entry.id}' does not perceive '{when.agent}', so this trigger would never happen."
                raise SettingError(problem, "when", "agent")
            if when.within is not None and self._watched[index] == entry.agents and len(entry.names) == 1:
                raise SettingError(
                    "this trigger would never happen, as it names the person themselves.", "when", "agent"
                )
            if entry.body.settings.get("sight") is not None and when.within is None:
                raise SettingError(f"with `sight`, '{entry.id}' could miss this trigger. Leave it out.", "when")
            if len(entry.zones) < len(self._world.zone_names) and entry.body.settings.get("zones") is not None:
                raise SettingError(f"with `zones`, '{entry.id}' could miss this trigger. Leave them out.", "when")
        if when.enters is not None:
            try:
                self._regions[index] = Region.named(when.enters, None, self._world)
            except SettingError as error:
                raise SettingError(str(error), "when", "enters") from None
            (low, high), (lowest, highest) = np.array([self._regions[index].area, self._world.bounds])
            if (low > highest).any() or (high < lowest).any():
                raise SettingError(
                    "this trigger would never happen, as the region is outside the world.", "when", "enters"
                )

    def _has_happened(self, index: int, step: Step, rows: Ints) -> Flags:
        when = self._triggers[index].when
        if when.time is not None:
            return np.full(len(rows), step.t >= when.time)
        others = step.neighbours
        first, end = others.agents.searchsorted([self._watched[index].start, self._watched[index].stop])
        watched = others.motion[first:end]
        if when.within is None:
            return np.full(len(rows), self._regions[index].was_crossed(watched, step.dt).any())
        is_near = np.zeros(len(rows), np.bool_)
        for agent, motion in zip(others.agents[first:end], watched, strict=True):
            is_level = self._world.floor_at(step.motion[rows, Z]) == self._world.floor_at(motion[Z])
            distances = np.linalg.norm(step.motion[rows, :Z] - motion[:Z], axis=1)
            is_near |= is_level & (distances <= when.within) & (step.agents[rows] != agent)
        return is_near

    def _begin(self, state: TriggerState, routes: Routes, step: Step, index: int) -> None:
        rows = np.flatnonzero(~state.has_begun[:, index] & (step.t >= state.starts[:, index] - 1e-9))
        for row in rows.tolist():
            step.log(row, "triggered", trigger=index)
        if len(rows) and index in self.goals:
            errands = np.array(list(self.goals))
            is_under_way = (state.has_begun & ~state.has_ended)[np.ix_(rows, errands)]
            free = rows[~is_under_way.any(axis=1)]
            state.destinations[free] = routes.trips.destinations[free]
            state.has_ended[np.ix_(rows, errands)] |= is_under_way
            self._navigator.send_to(routes, step.motion, rows, np.tile(self.goals[index][0], (len(rows), 1)))
        state.has_begun[rows, index] = True

    def _end(self, state: TriggerState, routes: Routes, step: Step, index: int) -> None:
        rows = np.flatnonzero(state.has_begun[:, index] & ~state.has_ended[:, index])
        lasts = self._triggers[index].lasts
        if lasts is not None:
            rows = rows[step.t >= state.starts[rows, index] + lasts - 1e-9]
        elif index in self.goals:
            rows = rows[np.linalg.norm(step.motion[rows, :Z] - self.goals[index][0], axis=1) <= _ARRIVED]
        else:
            return
        state.has_ended[rows, index] = True
        if index in self.goals:
            if lasts is None:  # A person without a goal of their own walks the last of the way to the point.
                rows = rows[~np.isnan(state.destinations[rows, 0])]
            self._navigator.send_to(routes, step.motion, rows, state.destinations[rows])
