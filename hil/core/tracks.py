"""What a receiver knows of other agents, and its estimate of where they are now.

The rules:

- Only the sender's stamps count. A duplicate, or a state older than the latest, changes nothing.
- Two stamps closer than a millisecond are one burst. The later replaces the earlier, so no slope is taken from them.
- Extrapolation ends at a horizon. Past it the agent is stale, and stands where the horizon left it.
- A stale simulated agent is forgotten in time. A measured one never is: it is still in the room.
- An agent that returns after it was gone or stale starts a new track.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import suggest
from hil.core.geometry import wrap
from hil.core.kernel import kernel
from hil.core.messages import AX, COLUMNS, HEADING, NOBODY, POSITION, VX, Frame, Source
from hil.core.time import MILLISECOND, NEVER, SECOND, to_ns

Estimator = Literal["hold", "linear"]

_BURST_NS = MILLISECOND
_SHORTEST_HORIZON_NS = 500 * MILLISECOND
_MEMORY_NS = 30 * SECOND

# The columns of the table of times.
_LATEST, _PREVIOUS, _GONE, _HORIZON, _EXPIRY, _SLOT = range(6)


@dataclass
class Tracks:
    """The latest two states of each of `n` agents, indexed by agent number."""

    times: Ints
    states: Floats
    """[2, n, COLUMNS]. The two take turns to be the latest, so that an update copies one row."""

    @classmethod
    def empty(cls, count: int) -> "Tracks":
        times = np.zeros((count, 6), np.int64)
        times[:, [_LATEST, _PREVIOUS, _GONE]] = -NEVER
        return cls(times, np.zeros((2, count, COLUMNS)))

    def add(self, frame: Frame, delay_ns: int = 0) -> None:
        """Take in a frame that travelled over a link with this modelled latency."""
        if frame.source is Source.SIMULATED:
            horizon_ns = max(3 * frame.period_ns, _SHORTEST_HORIZON_NS) + delay_ns
            expiry_ns = horizon_ns + _MEMORY_NS
        elif frame.source is Source.MEASURED:
            horizon_ns, expiry_ns = frame.period_ns + delay_ns, NEVER
        else:
            return  # Somebody's estimate is no evidence.
        _add(self.times, self.states, frame.agents, frame.motion, frame.gone, frame.stamp_ns, horizon_ns, expiry_ns)

    def estimate(self, t_ns: int, estimator: Estimator, agents: Ints) -> tuple[Ints, Floats, Flags]:
        """Those of `agents` that have a track, their motion [k, COLUMNS] at `t_ns`, and which of them are stale."""
        known, motion, stale = np.empty_like(agents), np.empty((len(agents), COLUMNS)), np.empty(len(agents), np.bool_)
        count = _estimate(self.times, self.states, agents, t_ns, estimator == "linear", known, motion, stale)
        return known[:count], motion[:count], stale[:count]

    def latest_ns(self, agent: int) -> int:
        """The stamp of the agent's latest state."""
        return int(self.times[agent, _LATEST])


@kernel
def _add(
    times: Ints, states: Floats, agents: Ints, motion: Floats, gone: Ints, stamp: int, horizon: int, expiry: int
) -> None:
    for row in range(len(agents)):
        agent = agents[row]
        latest = times[agent, _LATEST]
        if stamp <= latest:
            continue
        if latest < times[agent, _GONE] < stamp or stamp - latest > times[agent, _HORIZON]:
            times[agent, _PREVIOUS] = -NEVER
        elif stamp - latest >= _BURST_NS:
            times[agent, _PREVIOUS] = latest
            times[agent, _SLOT] ^= 1
        times[agent, _LATEST], times[agent, _HORIZON], times[agent, _EXPIRY] = stamp, horizon, expiry
        slot = times[agent, _SLOT]
        for column in range(COLUMNS):
            states[slot, agent, column] = motion[row, column]
    for agent in gone:
        times[agent, _GONE] = max(times[agent, _GONE], stamp)


@kernel
def _estimate(
    times: Ints, states: Floats, agents: Ints, t: int, linear: bool, known: Ints, motion: Floats, stale: Flags
) -> int:
    count = 0
    for agent in agents:
        latest, previous, slot = times[agent, _LATEST], times[agent, _PREVIOUS], times[agent, _SLOT]
        if latest == -NEVER or times[agent, _GONE] > latest or t - latest > times[agent, _EXPIRY]:
            continue
        known[count], stale[count] = agent, t - latest > times[agent, _HORIZON]
        for column in range(COLUMNS):
            motion[count, column] = 0.0 if stale[count] and column >= VX else states[slot, agent, column]
        if linear and previous != -NEVER:
            ahead = min(t - latest, times[agent, _HORIZON]) / (latest - previous)
            for column in range(AX - VX):
                change = states[slot, agent, column] - states[1 - slot, agent, column]
                motion[count, column] += ahead * (wrap(change) if column == HEADING else change)
            motion[count, HEADING] = wrap(motion[count, HEADING])
        count += 1
    return count


class Track:
    """One agent's track, with the estimator that runs use.

    >>> track = Track("linear")
    >>> track.add(0.0, [1.0, 2.0])
    >>> track.add(0.1, [1.5, 2.0])
    >>> track.at(0.2)
    array([2., 2.])

    `horizon` is the longest time, in seconds, over which it extrapolates.
    """

    def __init__(self, estimator: Estimator = "linear", horizon: float = 2.0) -> None:
        if estimator not in get_args(Estimator):
            raise ValueError(f"unknown estimator '{estimator}'. {suggest(estimator, get_args(Estimator))}")
        self._estimator = estimator
        self._horizon_ns = to_ns(horizon)
        self._tracks = Tracks.empty(1)
        self._agent = np.zeros(1, np.int64)
        self._dimensions = 0

    def add(self, t: float, position: Sequence[float] | Floats) -> None:
        """Add a position of two or three coordinates, at the sender's time in seconds."""
        coordinates = np.asarray(position, np.float64)
        if coordinates.shape not in ((2,), (3,)) or not (np.isfinite(coordinates).all() and np.isfinite(t)):
            raise ValueError(f"expected a finite time and two or three finite coordinates, not {t} and {position}")
        self._dimensions = max(self._dimensions, len(coordinates))
        motion = np.zeros((1, COLUMNS))
        motion[0, : len(coordinates)] = coordinates
        frame = Frame(0, 0, to_ns(t), self._horizon_ns, self._agent, motion, gone=NOBODY, source=Source.MEASURED)
        self._tracks.add(frame)

    def at(self, t: float) -> Floats:
        """The estimated position at the sender's time `t`."""
        _, motion, _ = self._tracks.estimate(to_ns(t), self._estimator, self._agent)
        if not len(motion):
            raise ValueError("the track is empty: add a position first")
        return motion[0, POSITION][: self._dimensions]
