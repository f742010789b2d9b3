"""People who walk together. A group is a run of consecutive members of an entry, and the first of them leads it."""

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.messages import Z
from hil.core.scenario import Entry
from hil.core.step import Step
from hil.core.world import World
from hil.models.navigation.navigator import Navigator, Routes
from hil.models.pedestrian.stepping import ARRIVED, Walkers

GROUP_GOAL = "group-goal"  # the subject on which a leader announces the group's next random goal

_WAITING = 0.8  # the fraction of the free speed that a person gives up for each metre ahead of the others
_SLOWEST = 0.1  # the fraction that is always left, so that two who have taken different ways do not wait for ever
_FASTEST = 1.2
_PULL = 0.8  # towards the others, for each metre too far to their side. The attraction of the target is 1.
_STRONGEST_PULL = 0.6
_SPACING = 0.25  # metres from the group's middle, for each further member, within which nobody is pulled
_AT_GOAL = 1.0  # metres from a random goal at which the others wait for the leader


class Groups:
    def __init__(self, size: int, entry: Entry, world: World, navigator: Navigator) -> None:
        self._size = size
        self._entry = entry
        self._world = world
        self._navigator = navigator

    def leaders_of(self, agents: Ints) -> Ints:
        return agents - (agents - self._entry.first) % self._size

    def share_random_goals(self, goals: Floats, routes: Routes, targets: Floats, step: Step) -> None:
        """`goals` [n, 2] holds the goal that each member has last announced or adopted."""
        leaders = self.leaders_of(step.agents)
        is_leader = leaders == step.agents
        for row in np.flatnonzero(is_leader & ~np.isnan(routes.goals[:, 0]) & (routes.goals != goals).any(axis=1)):
            goals[row] = routes.goals[row]
            step.send(int(row), GROUP_GOAL, goals[row], latched=True)
        announced = step.latest(GROUP_GOAL)
        has_news = any(message.subject == GROUP_GOAL for message in step.inbox)
        for row in np.flatnonzero(~is_leader & (has_news | np.isnan(goals[:, 0]))):
            if message := announced.get(self._entry.names[leaders[row] - self._entry.first]):
                goals[row] = message.body
        distances = np.linalg.norm(goals - step.motion[:, :Z], axis=1)
        targets[~is_leader & (distances <= _AT_GOAL), 2] = 0.0
        rows = np.flatnonzero(~is_leader & (distances > _AT_GOAL) & (routes.goals != goals).any(axis=1))
        if len(rows):
            self._navigator.send_to(routes, step.motion, rows, goals[rows])

    def keep_together(self, people: Walkers, step: Step) -> None:
        """Those who are ahead of their group slow down, those behind hurry, and those to its side turn towards it."""
        offsets = self._offsets_to_middle(step)
        ways = people.targets[:, :Z] - step.motion[:, :Z]
        lengths = np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), 1e-9)
        ways /= lengths
        lefts = ways[:, ::-1] * (-1, 1)
        slack = _SPACING * np.sqrt(self._size - 1)
        behind, aside = (_beyond((offsets * axis).sum(axis=1), slack) for axis in (ways, lefts))
        is_walking = people.targets[:, 2] >= ARRIVED
        people.speeds[is_walking] *= np.clip(1 + _WAITING * behind, _SLOWEST, _FASTEST)[is_walking]
        people.targets[:, :Z] += lefts * lengths * np.clip(_PULL * aside, -_STRONGEST_PULL, _STRONGEST_PULL)[:, None]

    def _offsets_to_middle(self, step: Step) -> Floats:
        """[n, 2]: from each person to the middle of the group's members on that floor."""
        others = step.neighbours
        sums = np.zeros((len(step.agents), 2))
        counts = np.zeros(len(step.agents))
        floors = self._world.floor_at(step.motion[:, Z])
        for place in range(self._size if len(others.agents) else 0):
            mates = self.leaders_of(step.agents) + place
            rows = np.minimum(others.agents.searchsorted(mates), len(others.agents) - 1)
            is_there = (others.agents[rows] == mates) & (mates < self._entry.agents.stop)
            is_there &= self._world.floor_at(others.motion[rows, Z]) == floors
            sums += (others.motion[rows, :Z] - step.motion[:, :Z]) * is_there[:, None]
            counts += is_there
        return sums / np.maximum(counts, 1)[:, None]


def _beyond(values: Floats, slack: float) -> Floats:
    return values - np.clip(values, -slack, slack)
