"""Particles of unit mass, with a force along the line between each pair. A positive force attracts.

The distance r is softened to √(r² + δ²) in the force and its direction, so two particles at one point feel no force.
The velocity is updated first and the position with the new velocity, which keeps the energy of an orbit bounded.
"""

import math
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field

from hil.core.arrays import Floats, Ints
from hil.core.geometry.terrain import Terrain
from hil.core.kernel import kernel
from hil.core.messages import VELOCITY
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import NonNegative, Period, Positive
from hil.core.step import Step
from hil.models.classic.arena import (
    Arena,
    ArenaSettings,
    NeighbourSearch,
    apply_edge_rule,
    find_neighbours,
    set_start_velocity,
)

Force = Literal["repulsion", "attraction", "lennard-jones"]
_REPULSION, _ATTRACTION, _LENNARD_JONES = range(3)
_WELL_STIFFNESS = 72 / 2 ** (1 / 3)  # V'' at the bottom of the Lennard-Jones well, in units of strength / size²


class ParticleSettings(ArenaSettings):
    radius: Annotated[Positive, Field(le=10)] = 0.1
    height: Positive = 0.2
    period: Period = 0.02
    force: Force
    strength: Positive = 1.0
    size: Positive = 1.0
    softening: Annotated[Positive, Field(ge=1e-6)] = 0.01
    drag: NonNegative = 0.0
    speed: NonNegative = 0.0


class Particles(Model[ParticleSettings, None]):
    kind = "particle"
    Settings = ParticleSettings
    estimator = "hold"
    synchronous = True

    def __init__(self, settings: ParticleSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._arena = Arena.of(scenario.world, settings)
        self._law = (get_args(Force).index(settings.force), settings.strength, settings.size, settings.softening)

    def rates(self) -> dict[str, complex]:
        settings = self.settings
        rates: dict[str, complex] = {"drag": -settings.drag}
        if settings.force == "lennard-jones":
            # This integrator is stable for an oscillation of frequency ω while ωΔt < 2. The rate −ω has the same limit.
            rates["strength"] = -math.sqrt(2 * _WELL_STIFFNESS * settings.strength) / settings.size
        return rates

    def start(self, motion: Floats, random: Random) -> None:
        set_start_velocity(motion, random, self.settings, self.settings.speed)

    def step(self, state: None, step: Step) -> None:
        search = NeighbourSearch.around(step, self._arena)
        velocity = step.motion[:, VELOCITY]
        forces = np.zeros_like(velocity)
        _add_forces(step.agents, step.motion, self.settings.height, search, self._arena, *self._law, forces)
        step.move(velocity + step.dt * (forces - self.settings.drag * velocity))
        apply_edge_rule(step, self._arena, self.settings)
        step.measure("kinetic_energy", (step.motion[:, VELOCITY] ** 2).sum(axis=1) / 2)


@kernel
def _add_forces(
    agents: Ints,
    motion: Floats,
    height: float,
    search: NeighbourSearch,
    arena: Arena,
    law: int,
    strength: float,
    size: float,
    softening: float,
    forces: Floats,
) -> None:
    for row in range(len(agents)):
        for near in range(find_neighbours(search, arena, agents[row], motion[row], height)):
            dx, dy = search.offsets[near, 0], search.offsets[near, 1]
            r = math.sqrt(dx * dx + dy * dy + softening * softening)
            if law == _REPULSION:
                force = -strength / (r * r)
            elif law == _ATTRACTION:
                force = strength / r
            else:
                sixth = (size / r) ** 6
                force = 24 * strength * sixth * (1 - 2 * sixth) / r
            forces[row, 0] += force * dx / r
            forces[row, 1] += force * dy / r
