"""The real bodies of one entry, as measured frames for the other agents. Free of I/O."""

import math
from collections.abc import Mapping

import numpy as np

from hil.core.arrays import Floats
from hil.core.messages import COLUMNS, HEADING, TURN, VELOCITY, Frame, Source
from hil.core.scenario import Entry, World
from hil.core.time import to_ns

_SHORTEST_BASELINE = 0.02  # seconds over which a velocity is taken; arrival stamps can be microseconds apart


class MeasuredBodies:
    def __init__(self, world: World, entry: Entry, stale_after: float) -> None:
        self.measured_at = -math.inf
        self._world, self._entry, self._stale_after_ns = world, entry, to_ns(stale_after)
        self._motion: dict[int, Floats] = {}
        self._baselines: dict[int, tuple[float, Floats]] = {}
        self._zones: dict[int, int] = {}

    def update(self, poses: Mapping[int, tuple[float, float, float]], taken_at: float) -> None:
        """`poses` holds x, y and heading of each member that is present, by its index in the entry."""
        self.measured_at = taken_at
        self._motion = {member: self._motion.get(member, np.zeros(COLUMNS)) for member in sorted(poses)}
        self._baselines = {member: baseline for member, baseline in self._baselines.items() if member in poses}
        for member, motion in self._motion.items():
            x, y, heading = poses[member]
            motion[: HEADING + 1] = (x, y, self._entry.starts[member, 2], heading)
            since, before = self._baselines.setdefault(member, (taken_at, motion.copy()))
            if (elapsed := taken_at - since) >= _SHORTEST_BASELINE:
                motion[VELOCITY] = (motion - before)[:3] / elapsed
                motion[TURN] = math.remainder(heading - before[HEADING], math.tau) / elapsed
                self._baselines[member] = (taken_at, motion.copy())

    def frames(self, stamp_ns: int) -> list[Frame]:
        """One for each zone that a body is in or has left. With no body, an empty one shows that the device works."""
        agents = self._entry.first + np.array(list(self._motion), np.int64)
        motion = np.array(list(self._motion.values())).reshape(-1, COLUMNS)
        zones = self._world.zone_of(motion)
        before, self._zones = self._zones, dict(zip(agents.tolist(), zones.tolist(), strict=True))
        frames = []
        for zone in sorted({*before.values(), *self._zones.values()} or {0}):
            gone = np.array([agent for agent in before if before[agent] == zone != self._zones.get(agent)], np.int64)
            here, times = zones == zone, (stamp_ns, self._stale_after_ns)
            frames.append(
                Frame(self._entry.number, zone, *times, agents[here], motion[here], gone=gone, source=Source.MEASURED)
            )
        return frames
