"""One step of a population, as its models see it. Time, messages and random numbers all come in through here."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hil.core.arrays import Flags, Floats, Hashes, Ints
from hil.core.estimation.perception import Neighbours, Perception
from hil.core.faults import SENSOR_FAULTS, biased
from hil.core.messages import (
    AX,
    HEADING,
    MEASURE,
    MEASURE_PARTS,
    NO_PLANS,
    TURN,
    VX,
    VY,
    Decision,
    Message,
    X,
    to_json,
)
from hil.core.neighbour_search import NeighbourSearch
from hil.core.random import Random
from hil.core.scenario import Entry, Estimator
from hil.core.settings import check_name
from hil.core.time import to_seconds


@dataclass
class Members:
    """What every agent has, whatever its models. One row per member, by ascending agent number."""

    agents: Ints
    motion: Floats
    keys: Hashes
    hashes: Hashes
    """The hash of everything that each member has sent, for the digest."""
    sent: Ints
    """How many service messages each member has sent."""
    zones: Ints

    def __len__(self) -> int:
        return len(self.agents)


@dataclass
class Intent:
    """What the minds ask of the bodies in this step. NaN means no request."""

    goal: Floats
    """[n, 3]: a point to go to, and the z of its floor. If z is NaN, the point is on the present floor."""
    drive: Floats
    """[n, 2]: forward speed and turn rate."""
    velocity: Floats
    """[n, 3]"""
    top_speed: float | None = None
    """A limit below the body's own, for robots."""

    @classmethod
    def none(cls, count: int) -> "Intent":
        goal, drive, velocity = (np.full((count, width), np.nan) for width in (3, 2, 3))
        return cls(goal, drive, velocity)


class Port(NamedTuple):
    """What a carried sensor offers the mind in one step."""

    readings: dict[int, dict[str, Any]]
    """By row, for the members whose sensor has measured in this step."""
    switch: Callable[[int, str], None]
    """Sets the sensor's mode. The arguments are a row and a mode."""


class Step:
    """The step at time `t`, which moves the members from where they were at `t - dt`. At the first step dt is 0."""

    def __init__(
        self,
        t_ns: int,
        dt_ns: int,
        entry: Entry,
        members: Members,
        perception: Perception,
        inbox: list[Message],
        view: tuple[int, Estimator],
        on_progress: Callable[[], None],
    ) -> None:
        self.t_ns = t_ns
        self.t = to_seconds(t_ns)
        self.dt = to_seconds(dt_ns)
        self.pose_time = to_seconds(t_ns - dt_ns) if entry.moves and not entry.real else self.t
        """When the members had the pose that the step begins with. A real body's pose is estimated for now."""
        self.agents = members.agents
        self.motion = members.motion
        """[n, COLUMNS]: change it in place to move."""
        self.inbox = inbox
        """The service messages that have become visible since the last step, for any member."""
        self.plans = NO_PLANS
        """Set it to [n, k, 4] (seconds ahead, x, y, z) to publish plans with the movement."""
        self.intent: Intent | None = None
        self.ports: dict[str, Port] = {}
        """By the sensor's id."""
        self.channels: dict[str, Callable[[int, object, str | None], bool]] = {}
        """By channel name, a function that sends by radio: (row, body, addressee) -> whether the message was sent."""
        self.reviews: list[Callable[[list[Any]], None]] = []
        """Each is called once the body has moved, with the states of all the entry's models."""
        self.perception = perception
        self.on_progress = on_progress
        """A model that works on one member after another calls it after each, so that a long step is not a hang."""
        self.outbox: list[tuple[int, Message]] = []
        self.sums: list[Message] = []
        self.decisions: list[Decision] = []
        self.leaving: Flags | None = None
        self.pose_is_stale = False
        """Whether the body is a device that has not reported for too long."""
        self._measures: dict[str, tuple[float, int, bool]] = {}
        self._dt_ns = dt_ns
        self._entry = entry
        self._members = members
        self._view = view
        self._neighbours: Neighbours | None = None
        self._searches: dict[str | None, NeighbourSearch] = {}

    @property
    def neighbours(self) -> Neighbours:
        # Nearly every step asks once, and before Python 3.12 `cached_property` takes a lock for that.
        if self._neighbours is None:
            self._neighbours = self.perception.neighbours(*self._view)
        return self._neighbours

    def search_among(self, kind: str | None) -> NeighbourSearch:
        """A search among the neighbours of one kind, or of all kinds."""
        if kind not in self._searches:
            self._searches[kind] = NeighbourSearch(self.neighbours, kind, len(self.agents))
        return self._searches[kind]

    def plan_of(self, agent: int) -> Floats | None:
        """[k, 4]: the rest of a neighbour's plan, as seconds from now, x, y and z. None if it sends no plans."""
        return self.perception.plan_of(agent, self.t_ns)

    @property
    def random(self) -> Random:
        return Random(self._members.keys, self.t_ns)

    def name(self, row: int) -> str:
        return self._entry.names[int(self.agents[row]) - self._entry.first]

    def inbox_of(self, row: int) -> list[Message]:
        """The new messages that others have sent to this member, or to all."""
        name = self.name(row)
        indices = self._inbox_indices.get(None, [])
        if name in self._inbox_indices:
            indices = sorted(indices + self._inbox_indices[name])
        return [self.inbox[index] for index in indices if self.inbox[index].sender != name]

    @cached_property
    def _inbox_indices(self) -> dict[str | None, list[int]]:
        """By the member that a message is addressed to, or None for all members."""
        indices: dict[str | None, list[int]] = {}
        for index, message in enumerate(self.inbox):
            indices.setdefault(None if message.to == self._entry.id else message.to, []).append(index)
        return indices

    def latest(self, subject: str) -> dict[str, Message]:
        """Each sender's latest latched message on a subject."""
        return self.perception.known.latched.get(subject, {})

    def send(self, row: int, subject: str, body: object, *, to: str | None = None, latched: bool = False) -> None:
        """Send a service message from one member. `body` is anything that JSON can hold."""
        self.send_json(row, subject, to_json(body), to=to, latched=latched)

    def send_json(self, row: int, subject: str, json: bytes, *, to: str | None = None, latched: bool = False) -> None:
        """For a built-in model that encodes its own body, and keeps it within the limits that `to_json` checks."""
        sequence = int(self._members.sent[row])
        to = None if to is None else check_name(to)
        message = Message(check_name(subject), self.name(row), self.t_ns, sequence, json, to, latched)
        self._members.sent[row] += 1
        self.outbox.append((row, message))

    def log(self, row: int, stage: str, **details: Any) -> None:
        """Record one stage of a member's decision. No other agent hears it."""
        self.decisions.append(Decision(self.name(row), self.t_ns, stage, to_json(details)))

    def log_change(self, row: int, stage: str, **details: Any) -> None:
        """Like `log`, unless the details are the same as the last time. They must be plain data."""
        key = (self.agents.item(row), stage)
        logged = self.perception.known.logged
        if logged.get(key) != details:
            logged[key] = details
            self.log(row, stage, **details)

    def logged(self, row: int, stage: str) -> dict[str, Any]:
        """The details of the member's last `log_change` at this stage, or nothing."""
        return self.perception.known.logged.get((self.agents.item(row), stage), {})

    def is_due(self, interval_ns: int) -> bool:
        """True for one step in each interval, the first one of the run included."""
        return self.t_ns % interval_ns < max(self._dt_ns, 1)

    def measure(self, name: str, values: ArrayLike, *, mean: bool = False) -> None:
        """Add to a named measure: the sum, or the mean, of all the values that all hosts give in this step.

        Pass only the members' own values. A total for the whole world would be added once by every host.
        """
        parts = np.rint(np.asarray(values, np.float64) * MEASURE_PARTS)
        if not np.isfinite(parts).all():
            raise ValueError(f"the measure '{name}' was given NaN or infinity")
        total, count, was_mean = self._measures.get(name) or (0.0, 0, mean)
        if was_mean != mean:
            raise ValueError(f"the measure '{name}' is given both as a sum and as a mean")
        self._measures[name] = (total + float(parts.sum()), count + parts.size, mean)

    def measured(self) -> list[Message]:
        """The message with this step's measures, if any. No member is its sender, so it is not in the digest."""
        if not self._measures:
            return []
        shares = {
            name: [total / MEASURE_PARTS, count] if mean else total / MEASURE_PARTS
            for name, (total, count, mean) in self._measures.items()
        }
        return [Message(MEASURE, self._entry.id, self.t_ns, 0, to_json(shares))]

    def add_up(self, subject: str, amounts: Iterable[tuple[str, float]]) -> None:
        """Publish the sum of the amounts for each name, in whole billionths. It is not in the digest."""
        parts: Counter[str] = Counter()
        for name, amount in amounts:
            parts[name] += round(amount * MEASURE_PARTS)
        if parts:
            self.sums.append(Message(subject, self._entry.id, self.t_ns, 0, to_json(parts)))

    def sensed(
        self,
        row: int,
        sensor: str,
        reading: dict[str, Any],
        add_bias: Callable[[dict[str, Any], dict[str, float]], dict[str, Any]] = biased,
        named: bool | None = None,
    ) -> dict[str, Any] | None:
        """A sensor's reading after the injected faults, or None if a fault drops the reading.

        With `named`, only the faults that name the sensor apply, or only those that strike the whole agent.
        """
        agent = int(self.agents[row])
        frozen = self.perception.known.frozen
        key = (agent, f"{sensor}/named" if named else sensor)
        held = frozen.pop(key, None)
        targets = (None, sensor) if named is None else (sensor if named else None,)
        is_lost = False
        for fault in self.perception.faults:
            if fault.type in SENSOR_FAULTS and fault.is_on(agent, self.t_ns) and fault.sensor in targets:
                if fault.type == "freeze":
                    reading = held or reading
                    frozen[key] = reading
                elif fault.type == "bias":
                    reading = add_bias(reading, fault.bias)
                else:
                    is_lost |= fault.draw(f"{agent}/{sensor}/{self.t_ns}") < fault.probability
        return None if is_lost else reading

    def leave(self, rows: int | Ints | Flags) -> None:
        """Take members out of the world after this step."""
        if self.leaving is None:
            self.leaving = np.zeros(len(self.agents), np.bool_)
        self.leaving[rows] = True

    def move(self, velocity: Floats) -> None:
        """Move every member at its velocity [n, 3] for this step, facing the way that it goes."""
        if not self.dt:
            return
        motion = self.motion.T  # numpy is several times faster along a column than across short rows.
        for axis, speed in enumerate(np.broadcast_to(velocity, (len(self.motion), 3)).T):
            motion[AX + axis] = (speed - motion[VX + axis]) / self.dt
            motion[VX + axis] = speed
            motion[X + axis] += speed * self.dt
        moving = (motion[VX] != 0) | (motion[VY] != 0)
        heading = np.where(moving, np.arctan2(motion[VY], motion[VX]), motion[HEADING])
        turn = heading - motion[HEADING]
        motion[TURN] = (turn - 2 * np.pi * np.rint(turn / (2 * np.pi))) / self.dt
        motion[HEADING] = heading
