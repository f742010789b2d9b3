"""The last steps of reading any file: samples become the agents that are played."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hil.models.playback.gaps import split_at_gaps
from hil.models.playback.motion_checks import REPEATED
from hil.models.playback.samples import Samples
from hil.models.playback.trajectories import Trajectories


@dataclass(frozen=True)
class PlayedAgents:
    """Each continuous presence of a person is one agent. An agent has at most one sample for each time."""

    samples: Samples
    names: list[str]
    gaps: int

    @classmethod
    def of(cls, samples: Samples, names: list[str], max_gap: float | None) -> Self:
        is_repeat = samples.has_next & (samples.intervals < REPEATED)
        samples = samples.select(np.append(True, ~is_repeat))
        parts, part_names = split_at_gaps(samples, names, max_gap)
        return cls(parts, part_names, len(parts.firsts) - len(samples.firsts))

    def trajectories(self, file: str, notes: list[str], *, has_heights: bool) -> Trajectories:
        """Without `has_heights`, z is left out: a tracker's is the height of a head or a camera."""
        if self.gaps:
            gaps = f"people leave the world during long gaps in their samples ({self.gaps} in all; see `max_gap`)"
            notes = [*notes, gaps]
        rows = np.column_stack([self.samples.people, self.samples.times, self.samples.positions])
        if not has_heights:
            rows[:, -1] = 0
        return Trajectories.of(tuple(self.names), rows, tuple(f"{file}: {note}" for note in notes))
