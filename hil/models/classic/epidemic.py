"""SIR epidemics: each agent is susceptible, then infected, then recovered. It announces each change as `health`."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.terrain import Terrain
from hil.core.kernel import kernel
from hil.core.messages import HEADING, to_json
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import AgentSettings, Name, NonNegative, Positive, Whole
from hil.core.step import Step
from hil.models.classic.arena import (
    Arena,
    ArenaSettings,
    NeighbourSearch,
    apply_edge_rule,
    find_neighbours,
    set_start_velocity,
)

HEALTH = "health"

_STAGES = ("susceptible", "infected", "recovered")
_NEW, _SUSCEPTIBLE, _INFECTED, _RECOVERED = range(-1, 3)
_INFECTED_JSON = to_json(_STAGES[_INFECTED])
_NEAREST = 0.01  # metres; the rate of infection does not grow below this distance


class EpidemicSettings(AgentSettings):
    infection: NonNegative
    recovery: NonNegative
    infected: Annotated[Whole, Field(ge=0)] = 1

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.infected > (self.count or 1):
            raise ValueError(f"`infected` is {self.infected}, which is more than the `count` of {self.count or 1}.")
        if self.recovery * self.period > 1:
            raise ValueError(
                f"an illness would last less than a step. Make the period {1 / self.recovery:g} s or less."
            )
        return self


@dataclass
class Health:
    stages: Ints


Config = TypeVar("Config", bound=EpidemicSettings)


class Epidemic(Model[Config, Health]):
    hears: ClassVar[tuple[str, ...]] = (HEALTH,)

    @abstractmethod
    def exposure(self, is_infected: Flags, step: Step) -> Floats | float:
        """Each member's factor on the rate of infection. `is_infected` is indexed by agent number."""

    def start(self, motion: Floats, random: Random) -> Health:
        return Health(np.full(len(motion), _NEW))

    def step(self, state: Health, step: Step) -> None:
        settings = self.settings
        before = state.stages
        draws = step.random.uniform(HEALTH)
        numbers = self.scenario.numbers
        is_infected = np.zeros(len(numbers), np.bool_)
        ill = [name for name, message in step.latest(HEALTH).items() if message.json == _INFECTED_JSON]
        is_infected[[numbers[name] for name in ill if name in numbers]] = True
        falls_ill = draws < -np.expm1(-settings.infection * step.dt * self.exposure(is_infected, step))
        # Unlike the exponential, this chance makes an illness last 1 / recovery on average at any period.
        recovers = draws < settings.recovery * step.dt
        starts_infected = step.agents - self.entry.first < settings.infected
        first_stages = np.where(starts_infected, _INFECTED, _SUSCEPTIBLE)
        advances = np.select([before == _SUSCEPTIBLE, before == _INFECTED], [falls_ill, recovers], False)
        state.stages = np.where(before == _NEW, first_stages, before + advances)
        for row in np.flatnonzero((state.stages != before) & (state.stages != _SUSCEPTIBLE)).tolist():
            step.send(row, HEALTH, _STAGES[state.stages[row]], latched=True)
        for stage, name in enumerate(_STAGES):
            step.measure(name, state.stages == stage)


class MixedSettings(EpidemicSettings):
    perceives: tuple[Name, ...] | None = ()


class Mixed(Epidemic[MixedSettings]):
    """A well-mixed population: all agents of this kind meet each other equally often, so they need no bodies."""

    kind = "sir"
    Settings = MixedSettings

    def exposure(self, is_infected: Flags, step: Step) -> float:
        groups = [entry.agents for entry in self.scenario.entries if entry.kind == self.kind]
        return sum(int(is_infected[group.start : group.stop].sum()) for group in groups) / sum(map(len, groups))


class WalkerSettings(EpidemicSettings, ArenaSettings):
    edges: Literal["periodic", "reflecting"] = "reflecting"
    radius: Annotated[Positive, Field(le=10)] = 0.16
    height: Positive = 1.75
    speed: NonNegative = 0.5
    wander: NonNegative = 1.0


class Walkers(Epidemic[WalkerSettings]):
    """Agents that wander at random. Each infected body in range infects them by the inverse square of its distance."""

    kind = "sir_walker"
    Settings = WalkerSettings
    estimator = "hold"
    synchronous = True

    def __init__(self, settings: WalkerSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._arena = Arena.of(scenario.world, settings)

    def start(self, motion: Floats, random: Random) -> Health:
        set_start_velocity(motion, random, self.settings, self.settings.speed)
        return super().start(motion, random)

    def exposure(self, is_infected: Flags, step: Step) -> Floats:
        search = NeighbourSearch.around(step, self._arena)
        sums = np.zeros(len(step.agents))
        _add_inverse_squares(step.agents, step.motion, self.settings.height, search, self._arena, is_infected, sums)
        return sums

    def step(self, state: Health, step: Step) -> None:
        super().step(state, step)
        turns = self.settings.wander * math.sqrt(step.dt) * step.random.normal("wander")
        headings = step.motion[:, HEADING] + turns
        step.move(self.settings.speed * np.column_stack([np.cos(headings), np.sin(headings), np.zeros_like(headings)]))
        apply_edge_rule(step, self._arena, self.settings)


@kernel
def _add_inverse_squares(
    agents: Ints, motion: Floats, height: float, search: NeighbourSearch, arena: Arena, is_infected: Flags, sums: Floats
) -> None:
    for row in range(len(agents)):
        for near in range(find_neighbours(search, arena, agents[row], motion[row], height)):
            if is_infected[search.agents[search.rows[near]]]:
                sums[row] += 1 / max(search.offsets[near, 0] ** 2 + search.offsets[near, 1] ** 2, _NEAREST**2)
