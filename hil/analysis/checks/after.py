"""Each time that one condition begins to hold, another holds within a time.

Where both are about the same agents, each agent answers for itself. Otherwise all of the second's must answer.
"""

import dataclasses
import math
from typing import Any, NamedTuple, Self

import numpy as np

from hil.analysis.check import Check, CheckSettings, Outcome
from hil.analysis.condition import THE_RUN, Condition, Sample
from hil.analysis.conditions import Clause
from hil.analysis.timeline import Gap, Window
from hil.core.scenario import Scenario
from hil.core.settings import Duration
from hil.core.time import to_ns


class AfterSettings(Clause, CheckSettings):
    then: Clause
    within: Duration


class _Turn(NamedTuple):
    place: int
    """Among the condition's subjects."""
    holds: bool
    sample: Sample


class _Watch:
    """Finds where a condition turns. Before its first sample it does not hold."""

    def __init__(self, condition: Condition[Any]) -> None:
        self.condition = condition
        self._held = np.zeros(len(condition.subjects), np.bool_)

    def turns(self, window: Window) -> list[_Turn]:
        trace = self.condition.trace(window)
        holds, places = self.condition.margins(trace) >= 0, self.condition.subjects.searchsorted(trace.agents)
        is_first = np.diff(places, prepend=-1) != 0
        rows = np.flatnonzero(holds != np.where(is_first, self._held[places], np.roll(holds, 1)))
        is_last = np.roll(is_first, -1)
        self._held[places[is_last]] = holds[is_last]
        return [_Turn(int(places[row]), bool(holds[row]), trace.sample(row)) for row in rows.tolist()]


class _Answer(NamedTuple):
    took: float
    cause: Sample
    place: int


class After(Check[AfterSettings]):
    """Its outcome is the slowest answer. One for which there is still time when the run ends is not judged."""

    Settings = AfterSettings

    def __init__(self, settings: AfterSettings, scenario: Scenario) -> None:
        cause, effect = settings.build(scenario), settings.then.build(scenario, "then")
        self._cause, self._effect, self._settings = _Watch(cause), _Watch(effect), settings
        self._is_paired = np.array_equal(cause.subjects, effect.subjects)
        self._lacking = set(range(len(effect.subjects)))
        """The subjects of the effect for which it does not hold, and that owe nothing yet."""
        self._owed: dict[int, Sample] = {}
        """For those that owe an answer, the earliest cause. The oldest comes first."""
        self._slowest: _Answer | None = None
        self._causes = 0
        self._end = 0.0

    @classmethod
    def build(cls, settings: AfterSettings, scenario: Scenario) -> Self:
        return cls(settings, scenario)

    @property
    def is_waiting(self) -> bool | None:
        """Never False: it cannot know that the last cause has come."""
        return True if self._owed or self._slowest is None else None

    def observe(self, window: Window) -> None:
        self._end = window.end
        turns = [(turn, self._note_effect) for turn in self._effect.turns(window)]
        turns += [(turn, self._note_cause) for turn in self._cause.turns(window) if turn.holds]
        for turn, note in sorted(turns, key=lambda each: each[0].sample.t):
            note(turn)

    def outcome(self) -> Outcome:
        cause, limit = self._cause.condition, self._settings.within
        owed = next((_Answer(self._end - sample.t, sample, place) for place, sample in self._owed.items()), None)
        if owed is not None and to_ns(owed.took) > to_ns(limit):
            return self._judge(owed, f"had still not held {owed.took:.2f} s later")
        if (slowest := self._slowest) is not None:
            outcome = self._judge(slowest, f"held after {slowest.took:.2f} s, the slowest of {self._causes}")
            note = owed and f"{self._tell(owed.cause)}, and the run ended before what follows could be judged"
            return dataclasses.replace(outcome, note=note)
        if owed is not None:
            return Outcome(
                False, None, f"{self._tell(owed.cause)}, which is too late to see what follows", pending=True
            )
        detail = f"nothing set it off: `{self._settings.about()[0]}` ({cause.claim}) never held"
        return Outcome(False, None, detail, pending=True)

    def is_spoilt_by(self, gap: Gap) -> bool:
        return self._cause.condition.is_spoilt_by(gap) or self._effect.condition.is_spoilt_by(gap)

    def _note_cause(self, turn: _Turn) -> None:
        self._causes += 1
        owing = sorted(self._lacking & {turn.place} if self._is_paired else self._lacking)
        self._lacking.difference_update(owing)
        self._owed |= dict.fromkeys(owing, turn.sample)
        if (turn.place not in self._owed) if self._is_paired else not self._owed:
            self._note_answer(_Answer(0.0, turn.sample, turn.place if self._is_paired else 0))

    def _note_effect(self, turn: _Turn) -> None:
        (self._lacking.discard if turn.holds else self._lacking.add)(turn.place)
        if turn.holds and (cause := self._owed.pop(turn.place, None)) is not None:
            self._note_answer(_Answer(turn.sample.t - cause.t, cause, turn.place))

    def _note_answer(self, answer: _Answer) -> None:
        if answer.took > (-math.inf if self._slowest is None else self._slowest.took):
            self._slowest = answer

    def _tell(self, cause: Sample) -> str:
        return f"{self._cause.condition.describe(cause)} at {cause.t:.2f} s"

    def _judge(self, answer: _Answer, how: str) -> Outcome:
        effect, limit, took = self._effect.condition, self._settings.within, round(answer.took, 9)
        agent = effect.subjects[answer.place]
        names = () if agent == THE_RUN else (effect.scenario.names[agent],)
        awaited = " for ".join((f"`{self._settings.then.about()[0]}` ({effect.claim})", *names))
        detail = f"{self._tell(answer.cause)}, and {awaited} {how}; the limit is {limit:g} s"
        agents = tuple(dict.fromkeys((*self._cause.condition.involved(answer.cause), *names)))
        return Outcome(took <= limit, took, detail, limit - took, answer.cause.t + took, agents)
