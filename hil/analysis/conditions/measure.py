"""The value of a measure that models publish."""

import numpy as np

from hil.analysis.condition import THE_RUN, Condition, Limits, Sample, Trace
from hil.analysis.measures import Measures
from hil.analysis.timeline import Window
from hil.core.errors import suggest
from hil.core.scenario import Scenario


class MeasureSettings(Limits):
    of: str

    def about(self) -> tuple[str, ...]:
        return (self.of,)


class Measure(Condition[MeasureSettings]):
    Settings = MeasureSettings

    def __init__(self, settings: MeasureSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.requirement = settings.in_words()
        self._measures = Measures()
        self._traced = 0

    def trace(self, window: Window) -> Trace:
        for message in window.messages:
            self._measures.add(message)
        times, values = self._measures.series(self.settings.of, self._traced)
        self._traced += len(times)
        return Trace(np.full(len(times), THE_RUN), times, values)

    def describe(self, sample: Sample) -> str:
        return f"{self.settings.of} was {sample.value:g}"

    def why_no_samples(self) -> str:
        names = list(self._measures)
        hint = f". {suggest(self.settings.of, names)}" if names else ""
        return f"nothing published the measure '{self.settings.of}'{hint}"
