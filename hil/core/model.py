"""The interface of a model: the behaviour of a whole population, stepped as arrays."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from hil.core.arrays import Floats
from hil.core.estimation.tracks import Estimator
from hil.core.geometry.terrain import Terrain
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import AgentSettings, Settings
from hil.core.step import Step
from hil.core.user_code.classes import load_class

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
    synchronous: ClassVar[bool] = False
    """If true, neighbours are estimated for the previous step's time, so all members see each other at one instant."""
    period_bounds: ClassVar[tuple[float, float]] = (0.001, 3600.0)
    """The shortest and the longest period, in seconds, at which the model works."""
    waits_for_room: ClassVar[bool] = True
    """If true, an agent that enters during the run waits until its starting point is free."""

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
