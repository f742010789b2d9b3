"""Each time that one condition (the cause) begins to hold, another (the effect) holds within a time limit.

If both are about the same agents, each agent must respond to its own cause. Otherwise every agent of the effect must
respond to each cause.
"""

import dataclasses
import math
from typing import Any, NamedTuple, Self

import numpy as np

from hil.analysis.check import Check, CheckSettings, Outcome
from hil.analysis.condition import THE_RUN, Condition, Sample
from hil.analysis.conditions import Clause
from hil.analysis.timeline import DataGap, Window
from hil.core.scenario import Scenario
from hil.core.settings import Duration
from hil.core.time import to_ns


class AfterSettings(Clause, CheckSettings):
    then: Clause
    within: Duration


class _Transition(NamedTuple):
    """A change of a condition between true and false, for one subject."""

    subject: int
    """An index into the condition's subjects."""
    holds: bool
    sample: Sample


class _TransitionFinder:
    """Finds the transitions of a condition. Before its first sample, a condition counts as false."""

    def __init__(self, condition: Condition[Any]) -> None:
        self.condition = condition
        self.held = np.zeros(len(condition.subjects), np.bool_)

    def transitions(self, window: Window) -> list[_Transition]:
        trace = self.condition.trace(window)
        holds = self.condition.margins(trace) >= 0
        subjects = self.condition.subjects.searchsorted(trace.agents)
        is_first = np.diff(subjects, prepend=-1) != 0
        held_before = np.where(is_first, self.held[subjects], np.roll(holds, 1))
        rows = np.flatnonzero(holds != held_before)
        is_last = np.roll(is_first, -1)
        self.held[subjects[is_last]] = holds[is_last]
        return [_Transition(int(subjects[row]), bool(holds[row]), trace.sample(row)) for row in rows.tolist()]


class _Response(NamedTuple):
    took: float
    cause: Sample
    subject: int
    """An index into the effect's subjects."""


class After(Check[AfterSettings]):
    """The outcome is that of the slowest response. A response that still has time when the run ends is not judged."""

    Settings = AfterSettings
    needs_the_beginning = False

    def __init__(self, settings: AfterSettings, scenario: Scenario) -> None:
        cause = settings.build(scenario)
        effect = settings.then.build(scenario, "then")
        self._settings = settings
        self._cause = _TransitionFinder(cause)
        self._effect = _TransitionFinder(effect)
        self._is_paired = np.array_equal(cause.subjects, effect.subjects)
        self._idle = set(range(len(effect.subjects)))
        """The subjects for which the effect does not hold, and from which no response is awaited yet."""
        self._awaited: dict[int, Sample] = {}
        """For each subject that has yet to respond, the earliest cause. The oldest cause comes first."""
        self._slowest: _Response | None = None
        self._causes = 0
        self._end = 0.0

    @classmethod
    def build(cls, settings: AfterSettings, scenario: Scenario) -> Self:
        return cls(settings, scenario)

    @property
    def is_waiting(self) -> bool | None:
        """Never False, because the check cannot know that the last cause has come."""
        return True if self._awaited or self._slowest is None else None

    def start_late(self) -> None:
        """A cause that holds already has begun at an unknown time, and may have had its effect."""
        self._cause.held[:] = True

    def observe(self, window: Window) -> None:
        self._end = window.end
        changes = [(each, self._add_effect) for each in self._effect.transitions(window)]
        changes += [(each, self._add_cause) for each in self._cause.transitions(window) if each.holds]
        for transition, add in sorted(changes, key=lambda change: change[0].sample.t):
            add(transition)

    def outcome(self) -> Outcome:
        awaited = self._longest_awaited()
        if awaited is not None and to_ns(awaited.took) > to_ns(self._settings.within):
            return self._outcome_of(awaited, f"had still not held {awaited.took:.2f} s later")
        if (slowest := self._slowest) is not None:
            outcome = self._outcome_of(slowest, f"held after {slowest.took:.2f} s, the slowest of {self._causes}")
            if awaited is None:
                return outcome
            note = f"{self._describe(awaited.cause)}, and the run ended before what follows could be judged"
            return dataclasses.replace(outcome, note=note)
        if awaited is not None:
            detail = f"{self._describe(awaited.cause)}, which is too late to see what follows"
        else:
            detail = (
                f"nothing set it off: `{self._settings.about()[0]}` ({self._cause.condition.requirement}) never held"
            )
        return Outcome(False, None, detail, pending=True)

    def is_affected_by(self, gap: DataGap) -> bool:
        return self._cause.condition.is_affected_by(gap) or self._effect.condition.is_affected_by(gap)

    def _longest_awaited(self) -> _Response | None:
        """The response that has been awaited for longest, with the time that it has taken so far."""
        if not self._awaited:
            return None
        subject, cause = next(iter(self._awaited.items()))
        return _Response(self._end - cause.t, cause, subject)

    def _add_cause(self, transition: _Transition) -> None:
        self._causes += 1
        must_respond = sorted(self._idle & {transition.subject} if self._is_paired else self._idle)
        self._idle.difference_update(must_respond)
        self._awaited |= dict.fromkeys(must_respond, transition.sample)
        # If the effect holds already, the response took no time.
        if self._is_paired:
            if transition.subject not in self._awaited:
                self._add_response(_Response(0.0, transition.sample, transition.subject))
        elif not self._awaited:
            self._add_response(_Response(0.0, transition.sample, 0))

    def _add_effect(self, transition: _Transition) -> None:
        if not transition.holds:
            self._idle.add(transition.subject)
            return
        self._idle.discard(transition.subject)
        if (cause := self._awaited.pop(transition.subject, None)) is not None:
            self._add_response(_Response(transition.sample.t - cause.t, cause, transition.subject))

    def _add_response(self, response: _Response) -> None:
        if response.took > (-math.inf if self._slowest is None else self._slowest.took):
            self._slowest = response

    def _describe(self, cause: Sample) -> str:
        return f"{self._cause.condition.describe(cause)} at {cause.t:.2f} s"

    def _outcome_of(self, response: _Response, how: str) -> Outcome:
        effect = self._effect.condition
        limit = self._settings.within
        took = round(response.took, 9)
        agent = effect.subjects[response.subject]
        names = () if agent == THE_RUN else (effect.scenario.names[agent],)
        awaited = " for ".join((f"`{self._settings.then.about()[0]}` ({effect.requirement})", *names))
        detail = f"{self._describe(response.cause)}, and {awaited} {how}; the limit is {limit:g} s"
        agents = tuple(dict.fromkeys((*self._cause.condition.involved(response.cause), *names)))
        since = response.cause.t
        return Outcome(took <= limit, took, detail, limit - took, since + took, agents).timed(since, limit)
