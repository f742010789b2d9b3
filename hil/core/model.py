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
    """A model holds only what follows from the scenario. All that changes lives in its state.

    The state is a dataclass of arrays or lists with one row per member (see `hil.core.arrays`). A row's next value
    may depend on that row and on the step's inputs, but not on other rows: members may be on different hosts.
    """

    kind: ClassVar[str]
    """What others perceive it as."""
    Settings: ClassVar[type[Any]] = AgentSettings
    """Its keys in the scenario. Agents move exactly when this is a `BodySettings`."""
    hears: ClassVar[tuple[str, ...]] = ()
    """The subjects of the service messages that it needs."""
    obeys: ClassVar[tuple[str, ...]] = ()
    """The fields of `Intent` that it carries out for a mind."""
    estimator: ClassVar[Estimator] = "linear"
    synchronous: ClassVar[bool] = False
    """Whether neighbours are estimated for the previous step's time, so that all read each other at one instant."""
    period_bounds: ClassVar[tuple[float, float]] = (0.001, 3600.0)
    """The periods, in seconds, at which it works."""
    waits_for_room: ClassVar[bool] = True
    """Whether a latecomer waits until its place is free."""

    def __init__(self, settings: Config, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        self.settings = settings
        self.entry = entry
        self.scenario = scenario
        self.terrain = terrain

    def validate(self) -> None:
        """Raise `Mistake` for settings that cannot work in this scenario. Called once, before the run."""

    def notes(self) -> tuple[str, ...]:
        """What it had to assume about its input. They are shown with the scenario's warnings."""
        return ()

    def rates(self) -> dict[str, complex]:
        """By the key that sets it, each λ of an x' = λx that it steps by explicit Euler. Too long a period is noted."""
        return {}

    @abstractmethod
    def start(self, motion: Floats, random: Random) -> State:
        """The state of members that enter the world with this motion [n, COLUMNS]."""

    @abstractmethod
    def step(self, state: State, step: Step) -> None:
        """Advance the members, changing `state` and `step.motion` in place."""


def classes_of(scenario: Scenario) -> list[str]:
    """The `module:Class` of each of its models and minds."""
    parts = (part for entry in scenario.entries for part in entry.parts)
    return list(dict.fromkeys(name for part in parts for name in (part.model, part.settings.get("mind")) if name))


def import_models(scenario: Scenario) -> None:
    """Import the classes that the states of its agents can hold."""
    for reference in classes_of(scenario):
        load_class(reference, object)


def build_models(entry: Entry, scenario: Scenario, terrain: Terrain) -> list[Model[Any, Any]]:
    classes = [load_class(part.model, Model) for part in entry.parts]  # type: ignore[type-abstract]
    return [
        model(model.Settings.model_validate(part.settings), entry, scenario, terrain)
        for model, part in zip(classes, entry.parts, strict=True)
    ]
