"""A condition holds for all its subjects throughout, or for none of them at any time."""

import dataclasses
import math
from typing import Any, Self

import numpy as np

from hil.analysis.check import Check, CheckSettings, Outcome, finite
from hil.analysis.condition import THE_RUN, Condition, Trace
from hil.analysis.conditions import Clause
from hil.analysis.timeline import DataGap, Window
from hil.core.arrays import Floats
from hil.core.scenario import Scenario


class AlwaysSettings(Clause, CheckSettings):
    pass


class Always(Check[AlwaysSettings]):
    """The outcome is that of the worst sample. Among equally bad samples, the earliest counts."""

    Settings = AlwaysSettings
    needs_the_beginning = False
    _sign = 1.0
    _demand = "it must be"

    def __init__(self, condition: Condition[Any]) -> None:
        self._condition = condition
        self._margin = math.inf
        self._worst: Outcome | None = None
        self._breaches: dict[int, float] = {}
        """By subject, when the breach began that goes on."""

    @classmethod
    def build(cls, settings: AlwaysSettings, scenario: Scenario) -> Self:
        return cls(settings.build(scenario))

    def observe(self, window: Window) -> None:
        condition = self._condition
        trace = condition.trace(window)
        margins = self._sign * condition.margins(trace) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        margin = float(np.fmin.reduce(margins, initial=math.nan))
        onsets = self._onsets(trace, margins) if self._breaches or not self._passes(margin) else None
        if margin < self._margin or (self._worst is None and margin == math.inf):
            rows = np.flatnonzero(margins == margin)
            row = rows[trace.times[rows].argmin()]
            sample = trace.sample(row)
            passed = self._passes(margin)
            self._margin = margin
            detail = f"{condition.describe(sample)} at {sample.t:.2f} s; {self._demand} {condition.requirement}"
            agents = condition.involved(sample)
            began = None if onsets is None else finite(float(onsets[row]))
            self._worst = Outcome(passed, finite(sample.value), detail, finite(margin), sample.t, agents, began=began)

    def outcome(self) -> Outcome:
        if self._worst is None:
            return Outcome(False, None, self._condition.why_no_samples(), pending=True)
        return dataclasses.replace(self._worst, note=self._condition.note())

    def is_affected_by(self, gap: DataGap) -> bool:
        return self._condition.is_affected_by(gap)

    def _onsets(self, trace: Trace, margins: Floats) -> Floats:
        """For each sample, when the breach began that it is part of, or NaN."""
        is_bad = ~(self._passes(margins) | np.isnan(margins))
        is_first = np.diff(trace.agents, prepend=THE_RUN - 1) != 0
        # A condition that knows when it reaches its limit gives a sample there.
        starts = np.where(~is_first & (np.roll(margins, 1) == 0), np.roll(trace.times, 1), trace.times)
        for row in np.flatnonzero(is_first).tolist():
            starts[row] = self._breaches.pop(int(trace.agents[row]), starts[row])
        begins = is_first | ~np.roll(is_bad, 1)
        onsets = np.where(is_bad, starts[np.maximum.accumulate(np.where(begins, np.arange(len(starts)), 0))], math.nan)
        goes_on = np.roll(is_first, -1) & is_bad
        self._breaches.update(zip(trace.agents[goes_on].tolist(), onsets[goes_on].tolist(), strict=True))
        return onsets

    def _passes(self, margin: Any) -> Any:
        return margin >= 0


class Never(Always):
    _sign = -1.0
    _demand = "it must never be"

    def _passes(self, margin: Any) -> Any:
        return margin > 0
