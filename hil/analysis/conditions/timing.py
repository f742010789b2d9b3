"""Surplus time and delay, by the hosts' own timing reports. docs/distributed.md defines them."""

import math
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, model_validator

from hil.analysis.condition import THE_RUN, Condition, Limits, Sample, Trace
from hil.analysis.timeline import DataGap, Window
from hil.core.errors import SettingError
from hil.core.scenario import Scenario
from hil.core.settings import Name
from hil.core.time import parse_signed_duration
from hil.wire.host_protocol import Timing
from hil.wire.topics import Log

SignedDuration = Annotated[float, BeforeValidator(parse_signed_duration, json_schema_input_type=float | str)]


class TimingSettings(Limits):
    agent: Name | None = None
    at_least: SignedDuration | None = None
    at_most: SignedDuration | None = None

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if self.at_least is not None and self.at_most is not None:
            raise ValueError("give `at_least` or `at_most`, not both: a report has only the worst value of its steps.")
        return self


class _ReportedTiming(Condition[TimingSettings]):
    """Each report gives one sample: the value, among its populations, that is nearest to breaking the limits."""

    Settings = TimingSettings
    figure: ClassVar[str]
    """The field of `PopulationTiming`."""
    in_lockstep: ClassVar[float]
    """There a step waits for its inputs, so the value is as good as it can be."""

    def __init__(self, settings: TimingSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.requirement = settings.in_words(" s")
        self._name = self.figure.replace("_", " ")
        self._entry = None
        if settings.agent is not None:
            entry = scenario.entry_of(self.select(settings.agent)[0])
            if settings.agent != entry.id and not entry.is_merged:
                raise SettingError(f"the {self._name} is measured for a whole entry. Write '{entry.id}'.", "agent")
            self._entry = entry.id
        self._is_lockstep = False
        self._t = 0.0

    def trace(self, window: Window) -> Trace:
        samples = []
        for record in window.reports:
            if record.subject != Log.TIMING.subject:
                continue
            timing = Timing.decode(record.json)
            self._t = max(self._t, record.t)
            if timing.is_lockstep:
                self._is_lockstep = True
                samples.append(Sample(THE_RUN, self._t, self.in_lockstep, None))
            measured = [
                Sample(THE_RUN, self._t, value, (load.entry, record.sender))
                for load in timing.populations
                if self._entry in (None, load.entry) and (value := getattr(load, self.figure)) is not None
            ]
            if measured:
                samples.append(measured[self.margins(Trace.of(measured)).argmin()])
        return Trace.of(samples)

    def describe(self, sample: Sample) -> str:
        if sample.extra is None:
            return "every step waited for its inputs"
        entry, host = sample.extra
        return f"the {self._name} of {entry} on {host} was {sample.value:.4f} s"

    def note(self) -> str | None:
        return f"the {self._name} is measured only in a paced run" if self._is_lockstep else None

    def why_no_samples(self) -> str:
        subject = f" of {self._entry}" if self._entry else ""
        return f"no host has reported the {self._name}{subject}, which needs a moving body of another entry in sight"

    def is_affected_by(self, gap: DataGap) -> bool:
        return False


class SurplusTime(_ReportedTiming):
    figure = "surplus_time"
    in_lockstep = math.inf


class Delay(_ReportedTiming):
    figure = "delay"
    in_lockstep = -math.inf
