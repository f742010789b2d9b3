"""What a recording holds of some agents around one time: their paths, their messages and their devices' states."""

import bisect
import cmath
import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hil.core.arrays import Floats
from hil.core.faults import Fault
from hil.core.messages import HEADING, VX, VY, Frame, Message, Source, X, Y, Z
from hil.core.time import SECOND, to_ns, to_seconds
from hil.record.reader import Recording
from hil.wire.host_protocol import DeviceStatus, Timing
from hil.wire.topics import MOVE, SERVICE, Log

_SPAN_NS = 3 * SECOND  # before and after the time
_MEMORY_NS = 35 * SECOND  # An agent forgets a silent neighbour within this time.


class Pose(NamedTuple):
    t: float
    position: complex
    z: float
    heading: float
    speed: float
    source: Source

    @classmethod
    def of(cls, t: float, motion: Floats, source: Source) -> "Pose":
        speed = math.hypot(motion[VX], motion[VY])
        return cls(t, complex(motion[X], motion[Y]), float(motion[Z]), float(motion[HEADING]), speed, source)

    def to_body(self, position: complex) -> complex:
        """A point of the world, with x ahead of this pose."""
        return (position - self.position) * cmath.rect(1.0, -self.heading)


class TimeSlice:
    def __init__(self, recording: Recording, t: float, agents: Sequence[str], faults: Sequence[Fault]) -> None:
        self.t = t
        self.scenario = scenario = recording.scenario
        self.faults = list(faults)
        self.frames: list[Frame] = []
        """The frames of the agents' entries. They start early enough to compute the estimates again."""
        self.devices = defaultdict[str, list[DeviceStatus]](list)
        """For each agent, the states of its devices that the hosts reported from `t` on."""
        self.end = min(t + to_seconds(_SPAN_NS), recording.duration)
        self._agents = {scenario.numbers[name]: name for name in agents}
        self._paths = defaultdict[str, list[Pose]](list)
        self._own_estimates: dict[str, Pose] = {}
        self._messages = defaultdict[str, dict[str, Message]](dict)
        self._read(recording)

    def truth(self, agent: str, t: float) -> Pose | None:
        """On the line between two simulated states or measured poses. None if the agent was not in the world."""
        entry = self.scenario.entry_of(number := self.scenario.numbers[agent])
        if not entry.moves:
            x, y, z, heading = entry.starts[number - entry.first].tolist()
            return Pose(t, complex(x, y), z, heading, 0.0, Source.SIMULATED)
        before, after = self.poses_around(agent, t)
        if before is None or (after is None and not entry.real and t - before.t > to_seconds(2 * entry.period_ns)):
            return None
        if after is None:
            return before
        share = (t - before.t) / (after.t - before.t)
        heading = before.heading + share * math.remainder(after.heading - before.heading, math.tau)
        return before._replace(position=before.position + share * (after.position - before.position), heading=heading)

    def poses_around(self, agent: str, t: float) -> tuple[Pose | None, Pose | None]:
        path = self._paths[agent]
        index = bisect.bisect_right(path, t, key=lambda pose: pose.t)
        return path[index - 1] if index else None, path[index] if index < len(path) else None

    def own_estimate(self, agent: str) -> Pose | None:
        """The pose that the mind of a real body was last given."""
        return self._own_estimates.get(agent)

    def last_message(self, agent: str, subject: str) -> Message | None:
        """A message that is not latched is found only if it was sent in the last few seconds."""
        return self._messages[agent].get(subject)

    def _read(self, recording: Recording) -> None:
        t_ns = to_ns(self.t)
        delay_ns = max((latency.delay_ns for latency in self.scenario.latencies), default=0)
        recent = [fault.start_ns for fault in self.faults if fault.end_ns > t_ns - _MEMORY_NS]
        start_ns = max(min([t_ns, *recent]) - _SPAN_NS - delay_ns, 0)
        for item in recording.scene_builder(start_ns - 1).minimal_items():
            self._add(item, t_ns)
        families = (MOVE, SERVICE, Log.TIMING)
        for stream, _, item, _ in recording.packets(*families, start_ns=start_ns, end_ns=t_ns + _SPAN_NS):
            if stream != Log.TIMING:
                self._add(item, t_ns)
            elif isinstance(item, Message) and item.stamp_ns >= t_ns:
                for device in Timing.decode(item.json).devices:
                    self.devices[device.agent].append(device)
        for path in self._paths.values():
            path.sort(key=lambda pose: pose.t)

    def _add(self, item: Frame | Message, t_ns: int) -> None:
        if isinstance(item, Message):
            if item.stamp_ns <= t_ns and self.scenario.numbers.get(item.sender) in self._agents:
                self._messages[item.sender][item.subject] = item
            return
        entry = self.scenario.entries[item.entry]
        members = [agent for agent in self._agents if agent in entry.agents]
        rows = {agent: row for agent in members for row in (item.agents == agent).nonzero()[0]}
        if members and item.stamp_ns <= t_ns:
            self.frames.append(_only(item, list(rows.values())))
        for agent, row in rows.items():
            pose = Pose.of(to_seconds(item.stamp_ns), item.motion[row], item.source)
            if item.source <= Source.MEASURED:
                self._paths[self._agents[agent]].append(pose)
            elif item.stamp_ns <= t_ns:
                self._own_estimates[self._agents[agent]] = pose


def _only(frame: Frame, rows: list[int]) -> Frame:
    """The rest of a crowd would only take up memory."""
    rows = sorted(rows)
    plans = frame.plans[rows] if len(frame.plans) else frame.plans
    return dataclasses.replace(frame, agents=frame.agents[rows], motion=frame.motion[rows], plans=plans)
