"""A condition holds for all its subjects throughout, or for none of them at any time."""

import math
from typing import Any, Self

import numpy as np

from hil.analysis.check import Check, CheckSettings, Outcome, finite
from hil.analysis.condition import Condition
from hil.analysis.conditions import Clause
from hil.analysis.timeline import Gap, Window
from hil.core.scenario import Scenario


class AlwaysSettings(Clause, CheckSettings):
    pass


class Always(Check[AlwaysSettings]):
    """Its outcome is the worst sample, and the first of equally bad ones."""

    Settings = AlwaysSettings
    _sign, _demand = 1.0, "it must be"

    def __init__(self, condition: Condition[Any]) -> None:
        self._condition = condition
        self._margin = math.inf
        self._worst: Outcome | None = None

    @classmethod
    def build(cls, settings: AlwaysSettings, scenario: Scenario) -> Self:
        return cls(settings.build(scenario))

    def observe(self, window: Window) -> None:
        condition = self._condition
        trace = condition.trace(window)
        margins = self._sign * condition.margins(trace) + 0.0
        margin = float(np.fmin.reduce(margins, initial=math.nan))
        if margin < self._margin or (self._worst is None and margin == math.inf):
            rows = np.flatnonzero(margins == margin)
            sample = trace.sample(rows[trace.times[rows].argmin()])
            passed, self._margin = self._passes(margin), margin
            detail = f"{condition.describe(sample)} at {sample.t:.2f} s; {self._demand} {condition.claim}"
            agents = condition.involved(sample)
            self._worst = Outcome(passed, finite(sample.value), detail, finite(margin), sample.t, agents)

    def outcome(self) -> Outcome:
        return self._worst or Outcome(False, None, self._condition.why_no_samples(), pending=True)

    def is_spoilt_by(self, gap: Gap) -> bool:
        return self._condition.is_spoilt_by(gap)

    def _passes(self, margin: float) -> bool:
        return margin >= 0


class Never(Always):
    _sign, _demand = -1.0, "it must never be"

    def _passes(self, margin: float) -> bool:
        return margin > 0
