"""Logs which machines each person has noticed, and who holds them up. docs/decisions.md lists the stages."""

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.geometry.segments import at_height, offsets_to
from hil.core.messages import VX, VZ, Z
from hil.core.scenario import Entry, Scenario
from hil.core.step import Step
from hil.models.pedestrian.attention import AGENT, AWARENESS, FREE
from hil.models.pedestrian.stepping import Walkers

_SLOW = 0.25  # of the free speed
_NEAR = 1.0  # metres, from edge to edge, within which something ahead holds a person up


def noticed_machines(attention: Floats) -> Floats:
    """[people, slots]: agent numbers, or FREE."""
    return np.where(attention[:, :, AWARENESS] >= 1, attention[:, :, AGENT], FREE)


class WalkingLog:
    def __init__(self, entry: Entry, scenario: Scenario) -> None:
        self._entry = entry
        self._scenario = scenario

    def attended(self, before: Floats, attention: Floats, step: Step) -> None:
        noticed = noticed_machines(attention)
        for row in dict.fromkeys((noticed != before).nonzero()[0].tolist()):
            names = [self._scenario.names[int(agent)] for agent in sorted(noticed[row].tolist()) if agent != FREE]
            step.log_change(row, "attention", noticed=names)

    def review(self, people: Walkers, avoided: dict[int, int], step: Step) -> None:
        """`avoided` has, by row, the machine for which a person slows down or steps aside."""
        speeds = np.hypot(*step.motion[:, VX:VZ].T)
        is_slow = (speeds < _SLOW * people.speeds) & (people.targets[:, 2] > _NEAR)
        for row, is_held_up in enumerate(is_slow.tolist()):
            state = step.logged(row, "progress").get("state", "free")
            if row in avoided:
                step.log_change(row, "progress", state="giving way", to=self._scenario.names[avoided[row]])
            elif is_held_up and state == "held up":
                continue  # In a queue, the one in front changes all the time.
            elif is_held_up and (name := self._nearest_ahead(row, people.targets[row], step)):
                step.log_change(row, "progress", state="held up", by=name)
            elif state != "free":
                step.log_change(row, "progress", state="free")

    def _nearest_ahead(self, row: int, target: Floats, step: Step) -> str | None:
        pose = step.motion[row]
        others = step.neighbours
        doors: Ints = np.flatnonzero(step.perception.openness < 1)
        doorways = step.perception.terrain.doorways[doors]
        offsets = np.vstack([others.motion[:, :Z] - pose[:Z], offsets_to(pose[:Z], doorways)])
        rises = others.motion[:, Z] - pose[Z]
        is_body = (others.agents != step.agents[row]) & (-others.heights < rises) & (rises < self._entry.height)
        counts = np.concatenate([is_body, at_height(doorways, pose[Z], self._entry.height)])
        counts &= offsets @ (target[:Z] - pose[:Z]) > 0
        gaps = np.hypot(*offsets.T) - np.concatenate([others.radii, np.zeros(len(doors))]) - self._entry.radius
        gaps[~counts] = np.inf
        if gaps.min(initial=np.inf) > _NEAR:
            return None
        nearest = int(gaps.argmin())
        if nearest < len(others.agents):
            return self._scenario.names[int(others.agents[nearest])]
        return self._scenario.world.doorways[int(doors[nearest - len(others.agents)])].name
