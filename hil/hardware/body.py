"""An agent's real body: turns its devices' readings into the messages that other agents get. Free of I/O."""

import math

import numpy as np

from hil.core.messages import COLUMNS, DOOR, HEADING, NOBODY, TURN, VELOCITY, Frame, Message, Source, to_json
from hil.core.scenario import Scenario
from hil.core.time import SECOND, to_ns, to_seconds
from hil.hardware.readings import DoorPosition, Pose, Reading

_SHORTEST_BASELINE = 0.02  # seconds over which a velocity is taken; arrival stamps can be microseconds apart


class RealBody:
    def __init__(self, scenario: Scenario, agent: int, stale_after: float) -> None:
        self.agent = agent
        self.name = scenario.names[agent]
        self.entry = scenario.entry_of(agent)
        self.start: tuple[float, float, float] = tuple(self.entry.starts[0, [0, 1, 3]].tolist())
        self.pose: Pose | None = None
        """The latest, in the world's frame."""
        self.measured_at = -math.inf
        self.is_dead_reckoned = False
        self._world, self._stale_after_ns = scenario.world, to_ns(stale_after)
        self._door: DoorPosition | None = None
        self._motion = np.zeros(COLUMNS)
        self._baseline: tuple[float, np.ndarray] | None = None
        self._zone: int | None = None
        self._sent = 0
        self._reported_ns = -SECOND

    def update(self, reading: Reading, taken_at: float) -> bool:
        """Take in a reading. Returns whether it is news."""
        if isinstance(reading, DoorPosition):
            is_news, self._door = reading != self._door, reading
            return is_news
        if not isinstance(reading, Pose) or taken_at <= self.measured_at:
            return False
        self.is_dead_reckoned = reading.frame == "odometry"
        self.pose, self.measured_at = self._in_the_world(reading), taken_at
        heading = self._motion[HEADING] if self.pose.heading is None else self.pose.heading
        self._motion[: HEADING + 1] = (self.pose.x, self.pose.y, self.entry.starts[0, 2] + self.pose.z, heading)
        if self._baseline is None or taken_at - self._baseline[0] >= _SHORTEST_BASELINE:
            if self._baseline is not None:
                elapsed, change = taken_at - self._baseline[0], self._motion - self._baseline[1]
                self._motion[VELOCITY] = change[:3] / elapsed
                self._motion[TURN] = math.remainder(change[HEADING], math.tau) / elapsed
            self._baseline = (taken_at, self._motion.copy())
        return True

    def lose(self) -> bool:
        """A door that cannot be heard is not known to be open. Returns whether that is news."""
        return self._door is not None and self.update(DoorPosition("unknown", 0.0), 0.0)

    def is_due(self, t_ns: int) -> bool:
        """Whether the latest state should go out although it is no news: at the start, and a door's every second."""
        return self._reported_ns < 0 or (self._door is not None and to_seconds(t_ns - self._reported_ns) >= 1)

    def report(self, stamp_ns: int) -> list[Frame | Message]:
        """Its latest state, for the other agents."""
        self._reported_ns = stamp_ns
        if self._door is not None:
            self._sent += 1
            body = to_json({"state": self._door.state, "open": self._door.open})
            return [Message(DOOR, self.name, stamp_ns, self._sent, body, latched=True)]
        if self.pose is None:
            return []
        agents, motion = np.array([self.agent]), self._motion[None].copy()
        before, self._zone = self._zone, int(self._world.zone_of(motion)[0])
        times = (stamp_ns, self._stale_after_ns)
        frames: list[Frame | Message] = [
            Frame(self.entry.number, self._zone, *times, agents, motion, source=Source.MEASURED)
        ]
        if before is not None and before != self._zone:
            frames.append(
                Frame(self.entry.number, before, *times, NOBODY, motion[:0], gone=agents, source=Source.MEASURED)
            )
        return frames

    def _in_the_world(self, pose: Pose) -> Pose:
        if pose.frame == "world":
            return pose
        x, y, heading = self.start
        cos, sin = math.cos(heading), math.sin(heading)
        turned = None if pose.heading is None else math.remainder(heading + pose.heading, math.tau)
        return Pose(x + cos * pose.x - sin * pose.y, y + sin * pose.x + cos * pose.y, turned, pose.z)
