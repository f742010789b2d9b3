"""A condition holds for each of its subjects before a time limit. It need not hold for all of them at once."""

import math
from typing import Any, Self

import numpy as np

from hil.analysis.check import Check, CheckSettings, Outcome, finite
from hil.analysis.condition import Condition, Trace
from hil.analysis.conditions import Clause
from hil.analysis.timeline import DataGap, Window
from hil.core.scenario import Scenario
from hil.core.settings import Duration
from hil.core.time import to_seconds


class EventuallySettings(Clause, CheckSettings):
    within: Duration | None = None


class Eventually(Check[EventuallySettings]):
    """The outcome is that of the last subject to meet the condition, or of the subject that stayed furthest from it."""

    Settings = EventuallySettings

    def __init__(self, condition: Condition[Any], within: float | None) -> None:
        self._condition = condition
        count = len(condition.subjects)
        self._limit = to_seconds(condition.scenario.duration_ns) if within is None else within
        self._best = Trace(condition.subjects, np.zeros(count), np.zeros(count), np.full(count, None))
        """For each subject: the first sample that held or, until there is one, the sample that came nearest."""
        self._margins = np.full(count, math.nan)
        self._is_waiting = True
        self._end = 0.0

    @classmethod
    def build(cls, settings: EventuallySettings, scenario: Scenario) -> Self:
        return cls(settings.build(scenario), settings.within)

    @property
    def is_waiting(self) -> bool:
        return self._is_waiting

    def observe(self, window: Window) -> None:
        self._end = window.end
        if not self._is_waiting:
            return
        trace = self._condition.trace(window)
        best = self._best
        margins = np.minimum(self._condition.margins(trace), 0)
        indices = best.agents.searchsorted(trace.agents)
        before = self._margins.copy()
        np.fmax.at(self._margins, indices, margins)
        rows = np.flatnonzero((margins == self._margins[indices]) & (margins != before[indices]))
        improved, firsts = np.unique(indices[rows], return_index=True)
        for kept, column in zip(best[1:], trace[1:], strict=True):
            if kept is not None and column is not None:
                kept[improved] = column[rows[firsts]]
        self._is_waiting = bool(self._margins.any())

    def outcome(self) -> Outcome:
        return self._outcome().timed(0.0, self._limit)

    def is_affected_by(self, gap: DataGap) -> bool:
        return self._condition.is_affected_by(gap) and (self._is_waiting or gap.start < self._best.times.max())

    def _outcome(self) -> Outcome:
        condition = self._condition
        limit = self._limit
        # A subject without a sample has a margin of NaN, which `argmin` treats as the least.
        index = int(self._margins.argmin() if self._is_waiting else self._best.times.argmax())
        sample = self._best.sample(index)
        margin = float(self._margins[index])
        has_time = self._end < limit
        if np.isnan(self._margins).all():
            return Outcome(False, None, condition.why_no_samples(), pending=has_time)
        if math.isnan(margin):
            name = condition.scenario.names[sample.agent]
            return Outcome(False, None, f"there was nothing to judge of {name}", agents=(name,), pending=has_time)
        what = f"{condition.describe(sample)} at {sample.t:.2f} s"
        agents = condition.involved(sample)
        if self._is_waiting:
            detail = f"at best, {what}; it must be {condition.requirement} by {limit:g} s"
            return Outcome(False, None, detail, finite(margin), sample.t, agents, pending=has_time)
        return Outcome(
            sample.t <= limit, sample.t, f"{what}; the limit is {limit:g} s", limit - sample.t, sample.t, agents
        )
