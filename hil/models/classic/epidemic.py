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
from hil.models.classic.arena import Arena, ArenaSettings, Crowd, confine, launch, look_around

HEALTH = "health"

_STAGES = ("susceptible", "infected", "recovered")
_NEW, _SUSCEPTIBLE, _INFECTED, _RECOVERED = range(-1, 3)
_SAYS_INFECTED = to_json(_STAGES[_INFECTED])
_NEAREST = 0.01  # metres; anybody nearer is no more infectious


class EpidemicSettings(AgentSettings):
    infection: NonNegative
    recovery: NonNegative
    infected: Annotated[Whole, Field(ge=0)] = 1

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.infected > (self.count or 1):
            raise ValueError(f"{self.infected} cannot be infected out of {self.count or 1}.")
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
        """What multiplies the rate of infection, for each member. `is_infected` is indexed by agent number."""

    def start(self, motion: Floats, random: Random) -> Health:
        return Health(np.full(len(motion), _NEW))

    def step(self, state: Health, step: Step) -> None:
        settings, before, lots, numbers = (
            self.settings,
            state.stages,
            step.random.uniform(HEALTH),
            self.scenario.numbers,
        )
        is_infected = np.zeros(len(numbers), np.bool_)
        ill = [name for name, message in step.latest(HEALTH).items() if message.json == _SAYS_INFECTED]
        is_infected[[numbers[name] for name in ill if name in numbers]] = True
        falls_ill = lots < -np.expm1(-settings.infection * step.dt * self.exposure(is_infected, step))
        # Unlike the exponential, this chance makes an illness last 1 / recovery on average at any period.
        recovers = lots < settings.recovery * step.dt
        is_seed = step.agents - self.entry.first < settings.infected
        moves_on = np.select([before == _SUSCEPTIBLE, before == _INFECTED], [falls_ill, recovers], False)
        state.stages = np.where(before == _NEW, np.where(is_seed, _INFECTED, _SUSCEPTIBLE), before + moves_on)
        for row in np.flatnonzero((state.stages != before) & (state.stages != _SUSCEPTIBLE)).tolist():
            step.send(row, HEALTH, _STAGES[state.stages[row]], latched=True)
        for stage, name in enumerate(_STAGES):
            step.measure(name, state.stages == stage)


class MixedSettings(EpidemicSettings):
    perceives: tuple[Name, ...] | None = ()


class Mixed(Epidemic[MixedSettings]):
    """Everybody of this kind meets everybody else equally often, so nobody needs a body."""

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
    """They wander at random, and catch it from each infected body in range, by the inverse square of its distance."""

    kind = "sir_walker"
    Settings = WalkerSettings
    estimator = "hold"
    synchronous = True

    def __init__(self, settings: WalkerSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._arena = Arena.of(scenario.world, settings)

    def start(self, motion: Floats, random: Random) -> Health:
        launch(motion, random, self.settings, self.settings.speed)
        return super().start(motion, random)

    def exposure(self, is_infected: Flags, step: Step) -> Floats:
        crowd, sums = Crowd.around(step, self._arena), np.zeros(len(step.agents))
        _add_closeness(step.agents, step.motion, self.settings.height, crowd, self._arena, is_infected, sums)
        return sums

    def step(self, state: Health, step: Step) -> None:
        super().step(state, step)
        turns = self.settings.wander * math.sqrt(step.dt) * step.random.normal("wander")
        headings = step.motion[:, HEADING] + turns
        step.move(self.settings.speed * np.column_stack([np.cos(headings), np.sin(headings), np.zeros_like(headings)]))
        confine(step, self._arena, self.settings)


@kernel
def _add_closeness(
    agents: Ints, motion: Floats, height: float, crowd: Crowd, arena: Arena, is_infected: Flags, sums: Floats
) -> None:
    for row in range(len(agents)):
        for near in range(look_around(crowd, arena, agents[row], motion[row], height)):
            if is_infected[crowd.agents[crowd.rows[near]]]:
                sums[row] += 1 / max(crowd.offsets[near, 0] ** 2 + crowd.offsets[near, 1] ** 2, _NEAREST**2)
