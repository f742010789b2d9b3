"""How far the estimates of a run were from where the bodies turned out to be."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hil.analysis.report.downsample import Curve, Distribution
from hil.core.arrays import Floats
from hil.core.messages import POSITION, VELOCITY, Frame, Source
from hil.core.scenario import Scenario
from hil.core.time import SECOND, to_seconds

_MOST_PENDING = 10_000  # estimates that wait for the next reading


@dataclass
class Errors:
    """Position errors: their distribution in metres, and a curve of the greatest of each frame or second, in mm."""

    distribution: Distribution = field(default_factory=Distribution)
    curve: Curve = field(default_factory=Curve)

    def add(self, stamp_ns: int, offsets: Floats) -> None:
        if len(offsets):
            distances = np.linalg.norm(offsets, axis=1)
            self.distribution.add(distances)
            self.curve.add(to_seconds(stamp_ns), 1000 * distances.max())


@dataclass
class DeviceErrors:
    """Compares each pose that a device's mind was given with the line between the readings before and after it."""

    errors: Errors = field(default_factory=Errors)
    ages: Distribution = field(default_factory=Distribution)
    readings: int = 0
    stale_steps: int = 0
    _latest: dict[int, tuple[int, Floats]] = field(default_factory=dict)
    _pending: dict[int, deque[tuple[int, Floats]]] = field(default_factory=dict)

    def add(self, frame: Frame) -> None:
        rows = zip(frame.agents.tolist(), frame.motion[:, POSITION], strict=True)
        if frame.source == Source.MEASURED:
            self.readings += 1
            for agent, position in rows:
                self._compare_estimates(agent, frame, position)
        elif frame.stamp_ns:  # The step at 0 sees nothing, so it is always stale.
            self.ages.add(np.array([to_seconds(frame.age_ns)]))
            self.stale_steps += frame.source == Source.STALE
            for agent, position in rows:
                self._pending.setdefault(agent, deque(maxlen=_MOST_PENDING)).append((frame.stamp_ns, position))

    def _compare_estimates(self, agent: int, reading: Frame, position: Floats) -> None:
        """Compare the estimates up to a new reading with the line from the previous reading.

        If the silence between the two made the pose stale, the true path is unknown, and the estimates are not judged.
        """
        until_ns = reading.stamp_ns
        since_ns, before = self._latest.get(agent, (until_ns, position))
        self._latest[agent] = (until_ns, position)
        pending = self._pending.get(agent)
        while pending and pending[0][0] <= until_ns:
            stamp_ns, estimate = pending.popleft()
            if since_ns < stamp_ns and until_ns - since_ns <= reading.period_ns:
                truth = before + (position - before) * (stamp_ns - since_ns) / (until_ns - since_ns)
                self.errors.add(stamp_ns, (estimate - truth)[None])
            else:
                self.errors.curve.add(to_seconds(stamp_ns), None)


class Estimation:
    def __init__(self, scenario: Scenario, lost: Sequence[tuple[float, float]]) -> None:
        """`lost` has the spans of time that the recording lacks."""
        self.devices = defaultdict[str, DeviceErrors](DeviceErrors)
        self.hosts = defaultdict[int, Errors](Errors)
        """By host number: each simulated pose, compared with the previous pose extrapolated at its velocity."""
        self._scenario = scenario
        self._lost = lost
        self._stamps_ns = np.full(len(scenario.names), -1)
        self._motion = np.zeros((len(scenario.names), VELOCITY.stop))
        self._batch: list[tuple[int, Frame]] = []

    def add(self, frame: Frame, host: int) -> None:
        if frame.source != Source.SIMULATED:
            self.devices[self._scenario.entries[frame.entry].id].add(frame)
            return
        if self._batch and frame.stamp_ns >= self._batch[0][1].stamp_ns + SECOND:
            self.flush()
        self._batch.append((host, frame))

    def flush(self) -> None:
        """Process the frames that wait. They are batched by the second, as numpy is slow on many small arrays."""
        batch = self._batch
        self._batch = []
        if not batch:
            return
        counts = [len(frame.agents) for _, frame in batch]
        agents = np.concatenate([frame.agents for _, frame in batch])
        order = agents.argsort(kind="stable")
        hosts, stamps_ns = np.repeat([(host, frame.stamp_ns) for host, frame in batch], counts, axis=0)[order].T
        agents = agents[order]
        motion = np.vstack([frame.motion[:, : VELOCITY.stop] for _, frame in batch])[order]
        earlier_ns, earlier = self._stamps_ns[agents], self._motion[agents]
        follows = np.flatnonzero(agents[1:] == agents[:-1])
        earlier_ns[follows + 1], earlier[follows + 1] = stamps_ns[follows], motion[follows]
        self._stamps_ns[agents], self._motion[agents] = stamps_ns, motion
        for _, frame in batch:  # An agent that has left may come back anywhere.
            if len(frame.gone):
                self._stamps_ns[frame.gone[self._stamps_ns[frame.gone] < frame.stamp_ns]] = -1
        extrapolated = earlier[:, POSITION] + earlier[:, VELOCITY] * ((stamps_ns - earlier_ns) / SECOND)[:, None]
        is_known = earlier_ns >= 0
        for start, end in self._lost:
            is_known &= (stamps_ns / SECOND < start) | (earlier_ns / SECOND > end)
        for host in np.unique(hosts[is_known]).tolist():
            offsets = (extrapolated - motion[:, POSITION])[(hosts == host) & is_known]
            self.hosts[host].add(batch[-1][1].stamp_ns, offsets)
