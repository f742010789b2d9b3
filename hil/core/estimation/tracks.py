"""What a receiver knows of other agents, and its estimate of where they are now.

The rules:

- Only the sender's stamps count. A duplicate, or a state older than the latest, changes nothing.
- Two states less than a millisecond apart are one burst. The later replaces the earlier, and they give no velocity.
- Extrapolation ends at a horizon. After that the agent is stale, and stays at its last extrapolated position.
- `stated` follows a plan to its end, even beyond the horizon. Until then only a measured agent becomes stale.
- A stale simulated agent is forgotten after a while. A measured agent is never forgotten: it is still in the room.
- An agent that returns after it was gone or stale starts a new track.
- Measured positions are noisy and irregular in time, so for them `adaptive` replaces a model's estimator, unless that
  is `hold`. It replaces none that a user chose. Simulated positions are exact, and for them it is the same as `linear`.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import get_args

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import suggest
from hil.core.estimation.adaptive import FilterState
from hil.core.estimation.plans import follow_plans, from_reading
from hil.core.estimation.staleness import stale_after_ns
from hil.core.geometry.primitives import wrap
from hil.core.kernel import kernel
from hil.core.messages import (
    ACCELERATION,
    AX,
    COLUMNS,
    HEADING,
    NO_PLANS,
    POSITION,
    VELOCITY,
    VX,
    Frame,
    Message,
    Source,
    X,
    Y,
    Z,
)
from hil.core.scenario import Estimator
from hil.core.time import LONGEST_SECONDS, MILLISECOND, NEVER, SECOND, to_ns, to_seconds

Coordinates = Sequence[float] | Floats

STATES_IN_A_TRACK = 2
_BURST_NS = MILLISECOND
_FORGET_AFTER_NS = 30 * SECOND
_FARTHEST = 1e12  # A larger coordinate must be an error, and its square could overflow.

# The columns of the table of times.
_LATEST, _PREVIOUS, _GONE, _HORIZON, _EXPIRY, _SLOT, _PLAN_POINTS = range(7)


@dataclass
class Tracks:
    """The latest two states of each of `n` agents, indexed by agent number."""

    times: Ints
    states: Floats
    """[2, n, COLUMNS]. The latest state alternates between the two slots, so that an update copies only one row."""
    plans: Floats
    """[n, k, 4], as in a frame, with room for the longest plan so far."""
    filters: dict[int, tuple[int, FilterState | None, FilterState]] = field(default_factory=dict)
    """For each measured agent: when its latest burst began, and the filter's states before that burst and now."""
    mind_plans: dict[int, tuple[int, Floats]] = field(default_factory=dict)
    """For each measured agent whose mind sends plans: the stamp of the latest, and its points from that stamp on."""

    @classmethod
    def empty(cls, count: int) -> "Tracks":
        times = np.zeros((count, 7), np.int64)
        times[:, [_LATEST, _PREVIOUS, _GONE]] = -NEVER
        return cls(times, np.zeros((2, count, COLUMNS)), np.zeros((count, 0, 4)))

    def add(self, frame: Frame, delay_ns: int = 0) -> None:
        """Add a frame that travelled over a link with this modelled latency."""
        horizon_ns = stale_after_ns(frame) + delay_ns
        if frame.source is Source.SIMULATED:
            self.store(frame, horizon_ns, horizon_ns + _FORGET_AFTER_NS)
        elif frame.source is Source.MEASURED:  # Other sources are estimates, which must not feed a track.
            for row, agent in enumerate(frame.agents.tolist()):
                self._update_filter(agent, frame.stamp_ns, tuple(frame.motion[row, POSITION].tolist()))
            self.store(frame, horizon_ns, NEVER)
            for agent in self.mind_plans.keys() & frame.agents.tolist():
                self._attach_plan(agent)

    def add_plan(self, frame: Frame) -> None:
        """Take only the plan from a frame of a real body's mind. A frame without one withdraws the last."""
        for row, agent in enumerate(frame.agents.tolist()):
            if agent not in self.mind_plans or frame.stamp_ns > self.mind_plans[agent][0]:
                points = frame.plans[row : row + 1].reshape(-1, 4)
                self.mind_plans[agent] = frame.stamp_ns, np.vstack([(0, *frame.motion[row, POSITION]), points])
                self._attach_plan(agent)

    def store(self, frame: Frame, horizon_ns: int, expiry_ns: int) -> None:
        """Store a frame's states as exact, without filtering."""
        self._make_room(frame.plans.shape[1])
        sent = (frame.agents, frame.motion, frame.plans, frame.gone)
        _add(self.times, self.states, self.plans, *sent, frame.stamp_ns, horizon_ns, expiry_ns)

    def estimate(
        self, t_ns: int, estimator: Estimator, agents: Ints, is_chosen: bool = False
    ) -> tuple[Ints, Floats, Flags]:
        """Those of `agents` that have a track, their motion [k, COLUMNS] at `t_ns`, and which of them are stale."""
        known = np.empty_like(agents)
        motion = np.empty((len(agents), COLUMNS))
        stale = np.empty(len(agents), np.bool_)
        linear = estimator == "linear" or estimator == "adaptive"
        count = _estimate(self.times, self.states, agents, t_ns, linear, known, motion, stale)
        if count < len(agents):
            known = known[:count]
            motion = motion[:count]
            stale = stale[:count]
        if estimator == "stated":
            self._move_as_stated(t_ns, known, motion, stale)
        if self.filters and (estimator == "adaptive" if is_chosen else estimator != "hold"):
            for agent, (_, _, state) in self.filters.items():
                if self.times.item(agent, _EXPIRY) != NEVER:
                    continue  # In a resumed run, a body that was measured has gone on as a simulated one.
                for row in (known == agent).nonzero()[0].tolist():
                    motion[row, POSITION] = state.at(min(t_ns, state.stamp_ns + self.times.item(agent, _HORIZON)))
        return known, motion, stale

    def latest_ns(self, agent: int) -> int:
        """The stamp of the agent's latest state."""
        return int(self.times[agent, _LATEST])

    def were_heard(self, agents: int | Ints) -> Flags:
        """Whether a state of each has ever arrived."""
        heard: Flags = self.times[agents, _LATEST] != -NEVER
        return heard

    def latest_state(self, agent: int) -> tuple[Floats, int]:
        """The agent's latest motion as it was sent, and for how many nanoseconds that is extrapolated."""
        return self.states[self.times[agent, _SLOT], agent], int(self.times[agent, _HORIZON])

    def plan_of(self, agent: int, t_ns: int) -> Floats:
        """[k, 4]: the points of the agent's latest plan that lie after `t_ns`, with their seconds from then."""
        plan = self.plans[agent, : self.times[agent, _PLAN_POINTS]].copy()
        plan[:, 0] -= to_seconds(t_ns - self.latest_ns(agent))
        ahead: Floats = plan[plan[:, 0] > 0]
        return ahead

    def _make_room(self, points: int) -> None:
        if points > self.plans.shape[1]:
            self.plans = np.pad(self.plans, ((0, 0), (0, points - self.plans.shape[1]), (0, 0)))

    def _attach_plan(self, agent: int) -> None:
        """Store the plan of a real body's mind as if its latest reading had carried it."""
        stamp_ns, plan = self.mind_plans[agent]
        if self.times[agent, _EXPIRY] != NEVER:  # It has no reading yet.
            return
        position = self.latest_state(agent)[0][POSITION]
        points = from_reading(plan, to_seconds(self.latest_ns(agent) - stamp_ns), position)
        self._make_room(len(points))
        self.plans[agent, : len(points)] = points
        self.times[agent, _PLAN_POINTS] = len(points)

    def _update_filter(self, agent: int, stamp_ns: int, position: tuple[float, ...]) -> None:
        times = self.times[agent].tolist()
        latest_ns = times[_LATEST]
        if stamp_ns <= latest_ns:
            return
        burst_ns, before, latest = self.filters.get(agent, (stamp_ns, None, None))
        if latest_ns < times[_GONE] < stamp_ns or stamp_ns - latest_ns > times[_HORIZON]:
            burst_ns = stamp_ns
            before = None
        elif stamp_ns - burst_ns >= _BURST_NS:
            burst_ns = stamp_ns
            before = latest
        self.filters[agent] = burst_ns, before, _filtered(before, stamp_ns, position)

    def _move_as_stated(self, t_ns: int, agents: Ints, motion: Floats, stale: Flags) -> None:
        """Move each agent along its latest plan, or without a plan by its latest velocity and acceleration."""
        times = self.times[agents]
        states = self.states[times[:, _SLOT], agents]
        ahead = np.minimum(t_ns - times[:, _LATEST], times[:, _HORIZON])[:, None] / SECOND
        gained = states[:, ACCELERATION] * ahead
        motion[:, :VX] += states[:, VX:AX] * ahead
        motion[:, POSITION] += gained * ahead / 2
        motion[:, VELOCITY] += gained * ~stale[:, None]  # A stale agent gains no velocity.
        motion[:, HEADING] = (motion[:, HEADING] + math.pi) % math.tau - math.pi
        counts = times[:, _PLAN_POINTS].copy()
        if counts.any():
            plans = self.plans[agents]
            seconds = (t_ns - times[:, _LATEST]) / SECOND
            follow_plans(plans, counts, states, seconds, ~stale, motion)
            is_bridged = (counts > 0) & (seconds <= plans[np.arange(len(agents)), counts - 1, 0])
            stale &= ~is_bridged | (times[:, _EXPIRY] == NEVER)
            motion[stale, VX:] = 0


def without_superseded(items: list[Frame | Message]) -> list[Frame | Message]:
    """Leave out each simulated frame that two later frames of the same agents follow. It would not stay in a track.

    The frames must be in the order of their stamps, without duplicates. A fast sender then costs a slow receiver less.
    """
    later: dict[int, int] = {}
    kept = []
    for item in reversed(items):
        if isinstance(item, Frame) and item.source is Source.SIMULATED:
            count = later[id(item.agents)] = later.get(id(item.agents), 0) + 1
            if count > STATES_IN_A_TRACK and not len(item.gone):
                continue
        kept.append(item)
    return kept[::-1]


@kernel
def _add(
    times: Ints,
    states: Floats,
    kept_plans: Floats,
    agents: Ints,
    motion: Floats,
    plans: Floats,
    gone: Ints,
    stamp: int,
    horizon: int,
    expiry: int,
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
        times[agent, _LATEST] = stamp
        times[agent, _HORIZON] = horizon
        times[agent, _EXPIRY] = expiry
        slot = times[agent, _SLOT]
        for column in range(COLUMNS):
            states[slot, agent, column] = motion[row, column]
        times[agent, _PLAN_POINTS] = plans.shape[1] if row < len(plans) else 0
        for point in range(times[agent, _PLAN_POINTS]):
            for column in range(4):
                kept_plans[agent, point, column] = plans[row, point, column]
    for agent in gone:
        times[agent, _GONE] = max(times[agent, _GONE], stamp)


@kernel
def _estimate(
    times: Ints, states: Floats, agents: Ints, t: int, linear: bool, known: Ints, motion: Floats, stale: Flags
) -> int:
    count = 0
    for agent in agents:
        latest = times[agent, _LATEST]
        previous = times[agent, _PREVIOUS]
        slot = times[agent, _SLOT]
        if latest == -NEVER or times[agent, _GONE] > latest or t - latest > times[agent, _EXPIRY]:
            continue
        now = states[slot, agent]
        before = states[1 - slot, agent]
        estimate = motion[count]
        known[count] = agent
        horizon = times[agent, _HORIZON]
        is_stale = t - latest > horizon
        stale[count] = is_stale
        for column in range(VX, COLUMNS):
            estimate[column] = 0.0 if is_stale else now[column]
        x, y, z = now[X], now[Y], now[Z]
        heading = now[HEADING]
        if linear and previous != -NEVER:
            ahead = min(t - latest, horizon) / (latest - previous)
            x, y, z = x + ahead * (x - before[X]), y + ahead * (y - before[Y]), z + ahead * (z - before[Z])
            heading = wrap(heading + ahead * wrap(heading - before[HEADING]))
        estimate[X], estimate[Y], estimate[Z] = x, y, z
        estimate[HEADING] = heading
        count += 1
    return count


@functools.lru_cache(maxsize=128)
def _filtered(before: FilterState | None, stamp_ns: int, position: tuple[float, ...]) -> FilterState:
    """The populations of a host get the same readings, so they share each state, which nobody changes."""
    point = np.array(position)
    return before.after(stamp_ns, point) if before else FilterState.first(stamp_ns, point)


class Track:
    """One agent's track, with the estimator that runs use.

    >>> track = Track("linear")
    >>> track.add(0.0, [1.0, 2.0])
    >>> track.add(0.1, [1.5, 2.0])
    >>> track.at(0.2)
    array([2., 2.])

    `horizon` is the longest time, in seconds, over which the track extrapolates without a plan. A stamp further than
    that from the latest starts a new track: a later one means that the sender was away, an earlier that it rebooted.
    """

    def __init__(self, estimator: Estimator = "adaptive", horizon: float = 2.0) -> None:
        if estimator not in get_args(Estimator):
            raise ValueError(f"unknown estimator '{estimator}'. {suggest(estimator, get_args(Estimator))}")
        if not 0 < horizon <= LONGEST_SECONDS:
            raise ValueError(f"the horizon must be over 0 and at most {LONGEST_SECONDS:,.0f} s, not {horizon}")
        self._estimator = estimator
        self._horizon = horizon
        self._tracks = Tracks.empty(1)
        self._agent = np.zeros(1, np.int64)
        self._dimensions = 0
        self._origin = 0.0
        self._latest = -math.inf

    def add(
        self,
        t: float,
        position: Coordinates,
        *,
        velocity: Coordinates | None = None,
        acceleration: Coordinates | None = None,
        plan: Sequence[tuple[float, Coordinates]] = (),
    ) -> None:
        """Add a position of two or three coordinates, at the sender's time in seconds.

        Only the `stated` estimator uses the other arguments. A plan is pairs of a later time, on the same clock, and a
        position.
        """
        stamps = [t, *(when for when, _ in plan)]
        if not all(earlier < later for earlier, later in pairwise([-math.inf, *stamps, math.inf])):
            raise ValueError(f"expected a finite time, followed by increasing times in the plan, not {stamps}")
        motion = np.zeros((1, COLUMNS))
        motion[0, POSITION] = _to_xyz(position)
        for columns, given in ((VELOCITY, velocity), (ACCELERATION, acceleration)):
            if given is not None:
                motion[0, columns] = _to_xyz(given)
        plans = np.array([[[when - t, *_to_xyz(point)] for when, point in plan]]) if len(plan) else NO_PLANS
        if abs(t - self._latest) > self._horizon:
            self._tracks = Tracks.empty(1)
            self._origin = t
            self._latest = t
        self._latest = max(self._latest, t)
        self._dimensions = max(self._dimensions, len(position))
        horizon_ns = to_ns(self._horizon)
        frame = Frame(0, 0, to_ns(t - self._origin), horizon_ns, self._agent, motion, plans, source=Source.MEASURED)
        if self._estimator == "adaptive":
            self._tracks.add(frame)
        else:
            self._tracks.store(frame, horizon_ns, NEVER)

    def at(self, t: float) -> Floats:
        """The estimated position at the sender's time `t`."""
        if not self._dimensions:
            raise ValueError("the track is empty: add a position first")
        if not math.isfinite(t):
            raise ValueError(f"expected a finite time, not {t}")
        in_range = min(max(t, self._latest - self._horizon), self._latest + LONGEST_SECONDS)
        _, motion, _ = self._tracks.estimate(to_ns(in_range - self._origin), self._estimator, self._agent)
        return motion[0, : self._dimensions]


def _to_xyz(coordinates: Coordinates) -> list[float]:
    """Check the coordinates, and add z = 0 if there are only two."""
    given = np.asarray(coordinates, np.float64)
    if given.shape not in ((2,), (3,)) or not all(abs(each) <= _FARTHEST for each in given.tolist()):
        raise ValueError(f"expected two or three finite coordinates within ±{_FARTHEST:g}, not {coordinates}")
    return [*given.tolist(), 0.0][:3]
