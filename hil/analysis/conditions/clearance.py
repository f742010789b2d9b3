"""How far an agent is, edge to edge, from other bodies, walls and door leaves."""

import math

import numpy as np

from hil.analysis.approach import WALL, Approaches
from hil.analysis.check import CheckSettings, Config
from hil.analysis.condition import AmountLimits, Condition, Sample, Trace
from hil.analysis.timeline import DataGap, Window
from hil.core.scenario import Scenario
from hil.core.settings import Name


class ClearanceSettings(AmountLimits):
    agent: Name


class NoOverlapSettings(CheckSettings):
    agent: Name | None = None


class _LegClearance(Condition[Config]):
    """Gives one sample for each leg of a path, where the clearance is least."""

    def __init__(self, settings: Config, scenario: Scenario, agent: str | None, exact_below: float) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select_bodies(agent)
        self._groups = np.full(len(scenario.names), -1)
        self._groups[self.subjects] = 0
        self._approaches = Approaches(scenario)
        self._exact_below = exact_below
        self._least = math.inf

    def trace(self, window: Window) -> Trace:
        clearances, times, obstacles = self._approaches.on_each_leg(
            window, self._groups, self._least, self._exact_below
        )
        self._least = clearances.min(initial=self._least)
        rows = window.legs(self.subjects)
        return Trace(window.owners[rows], times[rows], clearances[rows], obstacles[rows])

    def describe(self, sample: Sample) -> str:
        name, *other = self.involved(sample)
        if math.isinf(sample.value):
            return f"{name} had nothing within {self._exact_below:g} m"
        return f"{name} was {sample.value:.3f} m from {other[0] if other else 'a wall'}"

    def involved(self, sample: Sample) -> tuple[str, ...]:
        return tuple(self.scenario.names[agent] for agent in (sample.agent, sample.extra) if agent != WALL)

    def is_affected_by(self, gap: DataGap) -> bool:
        return bool(self.scenario.radii[gap.agent])


class Clearance(_LegClearance[ClearanceSettings]):
    Settings = ClearanceSettings

    def __init__(self, settings: ClearanceSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario, settings.agent, settings.exact_below)
        self.requirement = settings.in_words(" m")

    def trace(self, window: Window) -> Trace:
        trace = super().trace(window)
        if math.isinf(self._least):  # No body or wall has been at the agent's height.
            trace.values[:] = math.nan
        return trace


class NoOverlap(_LegClearance[NoOverlapSettings]):
    Settings = NoOverlapSettings
    requirement = "at least 0 m"

    def __init__(self, settings: NoOverlapSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario, settings.agent, 0.0)
