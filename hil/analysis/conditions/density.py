"""The number of bodies per square metre in a region."""

import numpy as np

from hil.analysis.condition import THE_RUN, AmountLimits, Condition, Sample, Trace
from hil.analysis.timeline import DataGap, Window
from hil.core.errors import SettingError
from hil.core.geometry.region import Region
from hil.core.scenario import Scenario
from hil.core.settings import Name, Rectangle
from hil.core.time import SECOND
from hil.core.wording import counted

_PERIOD_NS = SECOND // 10
_MOST_NAMED = 10


class DensitySettings(AmountLimits):
    region: Rectangle | Name
    floor: Name | None = None
    agent: Name | None = None

    def about(self) -> tuple[str, ...]:
        return (self.region,) if isinstance(self.region, str) else super().about()


class Density(Condition[DensitySettings]):
    Settings = DensitySettings

    def __init__(self, settings: DensitySettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.requirement = settings.in_words(" per m²")
        self._counted = self.select_bodies(settings.agent)
        self._region = Region.named(settings.region, settings.floor, scenario.world)
        if self._region.floor is None and len(scenario.world.floors) > 1:
            raise SettingError("the world has several floors. Say on which to count, with `floor`.", "region")
        self._has_seen_a_body = False

    def trace(self, window: Window) -> Trace:
        samples = []
        rows = window.rows(self._counted)
        for t in window.ticks(_PERIOD_NS):
            present, motion = window.at(t, rows)
            self._has_seen_a_body |= bool(len(present))
            if self._has_seen_a_body:
                there = window.owners[present[self._region.holds(motion)]]
                samples.append(Sample(THE_RUN, t, len(there) / self._region.size, there))
        return Trace.of(samples)

    def describe(self, sample: Sample) -> str:
        count = len(sample.extra)
        return f"{self._region.name} held {counted(count, 'body', 'bodies')}, {sample.value:.2f} per m²,"

    def involved(self, sample: Sample) -> tuple[str, ...]:
        return tuple(self.scenario.names[agent] for agent in sample.extra[:_MOST_NAMED])

    def is_affected_by(self, gap: DataGap) -> bool:
        return bool(np.isin(gap.agent, self._counted))
