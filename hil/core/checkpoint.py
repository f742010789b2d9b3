"""The state of populations at one instant, in a form that does not depend on which host held them."""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hil.core.arrays import Ints, take
from hil.core.estimation.perception import Knowledge
from hil.core.orders import Share
from hil.core.scenario import Entry
from hil.core.step import Members


@dataclass
class SavedPopulation:
    members: Members
    states: dict[str, Any]
    """By the names of the entry's parts."""
    waiting: Ints
    retired: dict[int, int]
    enters_ns: Ints
    knowledge: Knowledge
    goals: dict[int, tuple[float, ...]]
    period_ns: int
    last_ns: int | None
    next_ns: int
    paused: bool
    stopping: bool

    @property
    def agents(self) -> Ints:
        """The numbers of all its agents: those in the world, those waiting to enter, and those that have left."""
        return np.concatenate([self.members.agents, self.waiting, np.array(list(self.retired), np.int64)])

    def within(self, share: Share) -> "SavedPopulation":
        """A copy that holds only the agents of a share."""
        agents = self.members.agents
        rows = np.flatnonzero((share.first <= agents) & (agents < share.end))
        part = replace(
            self,
            members=take(self.members, rows),
            states={name: take(state, rows) for name, state in self.states.items()},
            waiting=self.waiting[(share.first <= self.waiting) & (self.waiting < share.end)],
            retired={agent: hashed for agent, hashed in self.retired.items() if share.first <= agent < share.end},
        )
        return copy.deepcopy(part)


def part_names(entry: Entry) -> Iterator[str]:
    """A name for each part that stays the same when other parts are added or removed."""
    seen: Counter[str] = Counter()
    for part in entry.parts:
        name = f"{part.model} {part.settings.get('mind') or part.settings.get('id', '')}"
        seen[name] += 1
        yield f"{name} {seen[name]}"
