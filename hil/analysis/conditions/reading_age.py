"""How old an agent's latest reading is: its pose, or its message on a subject."""

import math

import numpy as np

from hil.analysis.condition import Condition, DurationLimits, Sample, Trace
from hil.analysis.timeline import DataGap, Window
from hil.core.arrays import Floats, Ints
from hil.core.messages import COMMAND, Message, is_unknown_door
from hil.core.scenario import Scenario
from hil.core.settings import Name
from hil.core.time import to_seconds


class ReadingAgeSettings(DurationLimits):
    agent: Name
    subject: Name | None = None


class ReadingAge(Condition[ReadingAgeSettings]):
    Settings = ReadingAgeSettings

    def __init__(self, settings: ReadingAgeSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select(settings.agent)
        self.requirement = settings.in_words(" s")
        self._numbers = {scenario.names[agent]: agent for agent in self.subjects.tolist()}
        self._reads_poses = settings.subject is None and scenario.entry_of(self.subjects[0]).moves
        self._latest: dict[int, float] = {}

    def trace(self, window: Window) -> Trace:
        """Each silence gives a sample where it begins, where it reaches a limit, and where it ends."""
        agents, began, ended = self._between_poses(window) if self._reads_poses else self._between_messages(window)
        limits = [limit for limit in (self.settings.at_least, self.settings.at_most) if limit is not None]
        times = (began[:, None] + [0.0, *limits, math.inf]).clip(window.start, np.minimum(ended, window.end)[:, None])
        return Trace(agents.repeat(times.shape[1]), times.ravel(), (times - began[:, None]).ravel())

    def describe(self, sample: Sample) -> str:
        reading = "pose" if self._reads_poses else f"{self.settings.subject or 'latest'} reading"
        return f"the {reading} of {self.scenario.names[sample.agent]} was {sample.value:.3f} s old"

    def why_no_samples(self) -> str:
        subject = self.settings.subject
        return f"{self.settings.agent} gave no reading" + (f" on the subject '{subject}'" if subject else "")

    def is_affected_by(self, gap: DataGap) -> bool:
        return False  # This condition measures gaps, so a gap is not missing data here.

    def _between_poses(self, window: Window) -> tuple[Ints, Floats, Floats]:
        rows = window.rows(self.subjects)
        rows = rows[(window.times[rows] <= window.end) & (window.valid_until[rows] >= window.start)]
        return window.owners[rows], window.times[rows], window.valid_until[rows]

    def _between_messages(self, window: Window) -> tuple[Ints, Floats, Floats]:
        silences = []
        for message in filter(self._is_a_reading, window.messages):
            agent = self._numbers[message.sender]
            t = to_seconds(message.stamp_ns)
            if agent in self._latest:
                silences.append((agent, self._latest[agent], max(t, self._latest[agent])))
            self._latest[agent] = max(t, self._latest.get(agent, t))
        for agent, t in self._latest.items():
            left = window.leave_times(agent, t)
            if left >= window.start:
                silences.append((agent, t, left))
        table = np.array(sorted(silences)).reshape(-1, 3)
        return table[:, 0].astype(np.int64), table[:, 1], table[:, 2]

    def _is_a_reading(self, message: Message) -> bool:
        wanted = self.settings.subject
        is_wanted = message.subject == wanted if wanted else message.subject != COMMAND
        return message.sender in self._numbers and is_wanted and not is_unknown_door(message)
