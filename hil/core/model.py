"""The interface of a model: the behaviour of a whole population, stepped as arrays."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from hil.core.arrays import Floats
from hil.core.geometry.terrain import Terrain
from hil.core.random import Random, agent_keys
from hil.core.scenario import Entry, Estimator, Scenario
from hil.core.settings import AgentSettings, Settings
from hil.core.step import Step
from hil.core.user_code.classes import is_built_in, load_class

Config = TypeVar("Config", bound=Settings)
State = TypeVar("State")


class Model(ABC, Generic[Config, State]):
    """A model holds only values that follow from the scenario. Everything that changes is in its state.

    The state is a dataclass of arrays or lists with one row per member (see `hil.core.arrays`). A row's next value
    may depend on that row and on the step's inputs, but not on other rows: members may be on different hosts.
    """

    kind: ClassVar[str]
    """The kind as which other agents perceive the members."""
    Settings: ClassVar[type[Any]] = AgentSettings
    """The model's keys in the scenario. Agents move exactly when this is a `BodySettings`."""
    hears: ClassVar[tuple[str, ...]] = ()
    """The subjects of the service messages that the model needs."""
    obeys: ClassVar[tuple[str, ...]] = ()
    """The fields of `Intent` that the model carries out for a mind."""
    estimator: ClassVar[Estimator] = "linear"
    """How neighbours are estimated, unless the scenario or the bench chooses."""
    makes_plans: ClassVar[bool] = False
    """If true, a step sets `plans` along the members' routes whenever `Scenario.sends_plans` asks for them."""
    synchronous: ClassVar[bool] = False
    """If true, neighbours are estimated for the previous step's time, so all members see each other at one instant."""
    period_bounds: ClassVar[tuple[float, float]] = (0.001, 3600.0)
    """The shortest and the longest period, in seconds, at which the model works."""
    waits_for_room: ClassVar[bool] = True
    """If true, an agent that enters during the run waits until its starting point is free."""
    range_of_sight: float = math.inf
    """A body whose edge is further than this from a member's position has no effect on what the model does."""

    def __init__(self, settings: Config, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        self.settings = settings
        self.entry = entry
        self.scenario = scenario
        self.terrain = terrain

    def validate(self) -> None:
        """Raise `SettingError` for settings that cannot work in this scenario. Called once, before the run."""

    def notes(self) -> tuple[str, ...]:
        """The assumptions that the model had to make about its input. They are shown with the scenario's warnings."""
        return ()

    def rates(self) -> dict[str, complex]:
        """The λ of each equation x' = λx that the model integrates by explicit Euler, by the key that sets λ.

        The user gets a warning if the period is too long for one of these rates.
        """
        return {}

    def goals_of(self, random: Random) -> Floats | None:
        """`Entry.goals`, for the members whose random streams these are."""
        goals = self.entry.goals
        return None if goals is None else goals[[self._indices_by_key[key] for key in random.keys.tolist()]]

    @cached_property
    def _indices_by_key(self) -> dict[int, int]:
        return {key: index for index, key in enumerate(agent_keys(self.scenario.seed, self.entry.names).tolist())}

    @abstractmethod
    def start(self, motion: Floats, random: Random) -> State:
        """The state of members that enter the world with this motion [n, COLUMNS]."""

    @abstractmethod
    def step(self, state: State, step: Step) -> None:
        """Advance the members, changing `state` and `step.motion` in place."""


def classes_of(scenario: Scenario) -> list[str]:
    """The `module:Class` of each model and mind in the scenario."""
    references: list[str | None] = []
    for entry in scenario.entries:
        for part in entry.parts:
            references += [part.model, part.settings.get("mind")]
    return list(dict.fromkeys(filter(None, references)))


def model_estimator(entry: Entry) -> Estimator:
    """The estimator of the entry's model, without importing a user's code."""
    if is_built_in(entry.body.model):
        return load_class(entry.body.model, Model).estimator  # type: ignore[type-abstract]
    return entry.model_estimator


def import_models(scenario: Scenario) -> None:
    """Import the classes that the states of the scenario's agents can hold."""
    for reference in classes_of(scenario):
        load_class(reference, object)


def build_models(entry: Entry, scenario: Scenario, terrain: Terrain) -> list[Model[Any, Any]]:
    classes = [load_class(part.model, Model) for part in entry.parts]  # type: ignore[type-abstract]
    return [
        model(model.Settings.model_validate(part.settings), entry, scenario, terrain)
        for model, part in zip(classes, entry.parts, strict=True)
    ]
