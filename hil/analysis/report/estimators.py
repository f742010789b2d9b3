"""How well each estimator would have forecast the recorded poses."""

import dataclasses
from collections import defaultdict
from typing import get_args

import numpy as np

from hil.analysis.forecasts import Forecasts
from hil.analysis.report.downsample import Distribution
from hil.core.estimation.tracks import Tracks
from hil.core.messages import POSITION, Frame, Source
from hil.core.scenario import Entry, Estimator, Scenario


class EntryScores:
    """The errors of each estimator on one entry, in metres. All of them forecast the same poses."""

    def __init__(self, entry: Entry, sends_plans: bool) -> None:
        self.entry = entry
        self.sends_plans = sends_plans
        self.errors = defaultdict[Estimator, Distribution](Distribution)
        self._tracks = Tracks.empty(len(entry.names))

    @property
    def best(self) -> Estimator | None:
        """The estimator with the least mean error, unless another is as good."""
        first, second, *_ = sorted((round(errors.mean or 0.0, 6), name) for name, errors in self.errors.items())
        return first[1] if first[0] < second[0] else None

    def add(self, frame: Frame) -> None:
        first = self.entry.first
        frame = dataclasses.replace(frame, agents=frame.agents - first, gone=frame.gone - first)
        if frame.source <= Source.MEASURED:
            self._tracks.add(frame)
        elif self.sends_plans:
            self._tracks.add_plan(frame)

    def score(self, frame: Frame) -> None:
        """A pose that follows a silence is left out, as it starts a new track."""
        members = frame.agents - self.entry.first
        known, _, stale = self._tracks.estimate(frame.stamp_ns, "hold", members)
        known = known[~stale]
        if not len(known):
            return
        positions = frame.motion[members.searchsorted(known), POSITION]
        for name in get_args(Estimator):
            if name != "adaptive" or self.entry.real:  # On exact states it is `linear`.
                _, motion, _ = self._tracks.estimate(frame.stamp_ns, name, known, is_chosen=True)
                self.errors[name].add(np.linalg.norm(motion[:, POSITION] - positions, axis=1))


class EstimatorScores:
    def __init__(self, scenario: Scenario) -> None:
        self._entries = {
            entry.number: EntryScores(entry, scenario.sends_plans[entry.number])
            for entry in scenario.entries
            if entry.moves
        }
        self.forecasts = Forecasts(
            on_known=lambda frame: self._entries[frame.entry].add(frame),
            on_due=lambda frame: self._entries[frame.entry].score(frame),
        )

    def scored(self, real: bool) -> list[EntryScores]:
        return [each for each in self._entries.values() if each.errors and each.entry.real == real]
