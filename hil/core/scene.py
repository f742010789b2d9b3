"""The world at one time, built from the frames and messages so far."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.errors import suggest
from hil.core.estimation.staleness import stale_after_ns
from hil.core.messages import COLUMNS, DOOR, HEADING, POSITION, VELOCITY, VX, Frame, Message, Source, door_openness
from hil.core.scenario import Scenario
from hil.core.time import to_seconds

_MOST_SPARE_FRAMES = 64
_NO_PLAN: Floats = np.empty((0, 4))


@dataclass(frozen=True)
class AgentState:
    name: str
    kind: str
    position: Floats
    """x, y, z"""
    heading: float
    velocity: Floats
    source: str
    """simulated, measured, extrapolated or stale"""
    age: float
    """Seconds since the step or the reading that the pose is based on."""
    plan: Floats
    """[k, 4]: seconds after the scene's time, x, y, z."""

    @property
    def speed(self) -> float:
        return math.hypot(*self.velocity)


@dataclass(frozen=True)
class Scene:
    """The latest pose of each moving agent that is in the world. Iterating gives their names."""

    t: float
    agents: Ints
    """[n] agent numbers, ascending."""
    motion: Floats
    """[n, COLUMNS]"""
    sources: Ints
    """[n] values of `Source`."""
    ages: Floats
    plans: dict[int, Floats]
    """By agent number, for the agents that have a plan."""
    doors: dict[str, float]
    """How far each door is open, from 0 to 1. A door that has not reported yet counts as shut."""
    latched: dict[str, dict[str, Message]]
    """By subject, then sender."""
    scenario: Scenario = field(repr=False)

    def __len__(self) -> int:
        return len(self.agents)

    def __iter__(self) -> Iterator[str]:
        return (self.scenario.names[agent] for agent in self.agents.tolist())

    def __contains__(self, name: str) -> bool:
        return self._row(name) is not None

    def __getitem__(self, name: str) -> AgentState:
        if (row := self._row(name)) is None:
            raise KeyError(self._why_absent(name))
        agent = int(self.agents[row])
        motion = self.motion[row]
        return AgentState(
            name=name,
            kind=self.scenario.entry_of(agent).kind,
            position=motion[POSITION],
            heading=float(motion[HEADING]),
            velocity=motion[VELOCITY],
            source=Source(self.sources[row]).label,
            age=float(self.ages[row]),
            plan=self.plans.get(agent, _NO_PLAN),
        )

    def _row(self, name: str) -> int | None:
        agent = self.scenario.numbers.get(name, -1)
        row = int(self.agents.searchsorted(agent))
        return row if row < len(self.agents) and self.agents[row] == agent else None

    def _why_absent(self, name: str) -> str:
        if name not in self.scenario.numbers:
            return f"there is no agent '{name}'. {suggest(name, self.scenario.names[:1000])}"
        if not self.scenario.entry_of_name(name).moves:
            return f"'{name}' never moves, so it has no pose. See the scene's `doors` and `latched`."
        return f"'{name}' is not in the world at {self.t:g} s."


class SceneBuilder:
    """Collects a run's frames and service messages, and computes a scene on request. Do not add log records."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._frames: dict[tuple[bool, bytes], Frame] = {}
        """The key is (is measured, agent numbers), so a frame replaces the last one of the same agents cheaply."""
        self._frame_limit = _MOST_SPARE_FRAMES
        self._gone_ns = np.full((2, len(scenario.names)), -1)
        """When each agent last left a zone. Row 0 is according to its steps, and row 1 according to its readings."""
        self._latched: dict[tuple[str, str], Message] = {}

    def add(self, item: Frame | Message) -> None:
        if isinstance(item, Frame):
            self._add_frame(item)
        elif item.latched and item.stamp_ns >= self._latched.get((item.subject, item.sender), item).stamp_ns:
            self._latched[item.subject, item.sender] = item

    def minimal_items(self) -> list[Frame | Message]:
        """The fewest items from which another scene builder would build the same scene."""
        self._prune()
        return [*self._frames.values(), *self._latched.values()]

    def scene(self, t_ns: int) -> Scene:
        """The scene at `t_ns`, which must not precede the added items. Poses get older, and are not extrapolated."""
        self._prune()
        count = len(self._scenario.names)
        motion = np.empty((count, COLUMNS))
        sources = np.full(count, -1)
        ages = np.empty(count)
        plans: dict[int, Floats] = {}
        # A real body has readings and its mind's estimates. The later is used. At equal stamps, the reading is used.
        for frame in sorted(self._frames.values(), key=lambda each: (each.stamp_ns, each.source == Source.MEASURED)):
            silence_ns = max(t_ns - frame.stamp_ns, 0)
            motion[frame.agents] = frame.motion
            ages[frame.agents] = to_seconds(silence_ns + (0 if frame.source == Source.MEASURED else frame.age_ns))
            is_stale = silence_ns > stale_after_ns(frame, self._scenario.entries[frame.entry].heartbeat_ns)
            sources[frame.agents] = Source.STALE if is_stale else frame.source
            if len(frame.plans):
                ahead = frame.plans - (to_seconds(silence_ns), 0, 0, 0)
                plans.update(zip(frame.agents.tolist(), ahead, strict=True))
        motion[sources == Source.STALE, VX:] = 0
        latched: dict[str, dict[str, Message]] = {}
        for (subject, sender), message in self._latched.items():
            latched.setdefault(subject, {})[sender] = message
        heard = latched.get(DOOR, {})
        names = (doorway.name for doorway in self._scenario.world.doorways)
        doors = {name: door_openness(heard[name]) if name in heard else 0.0 for name in names}
        here = np.flatnonzero(sources >= 0)
        return Scene(
            to_seconds(t_ns), here, motion[here], sources[here], ages[here], plans, doors, latched, self._scenario
        )

    def _add_frame(self, frame: Frame) -> None:
        is_measured = frame.source == Source.MEASURED
        if len(frame.gone):
            np.maximum.at(self._gone_ns[int(is_measured)], frame.gone, frame.stamp_ns)
        key = (is_measured, frame.agents.tobytes())
        if frame.stamp_ns >= self._frames.get(key, frame).stamp_ns:
            self._frames[key] = frame
        if len(self._frames) > self._frame_limit:
            self._prune()

    def _prune(self) -> None:
        """Reduce the frames to the latest row of each agent that is still in the world."""
        frames = sorted(self._frames.values(), key=lambda frame: frame.stamp_ns)
        self._frames = {}
        latest = np.full(self._gone_ns.shape, -1)  # the index in `frames` of each agent's latest row
        for index, frame in enumerate(frames):
            track = int(frame.source == Source.MEASURED)
            # An agent that only changed zones is in another frame, whose stamp is the time at which the agent left.
            latest[track, frame.agents] = np.where(frame.stamp_ns >= self._gone_ns[track, frame.agents], index, -1)
        # Once a real body is gone according to its readings, its mind's estimate is dropped too.
        latest[0, (self._gone_ns[1] >= 0) & (latest[1] < 0)] = -1
        for index, frame in enumerate(frames):
            is_measured = frame.source == Source.MEASURED
            rows = latest[int(is_measured), frame.agents] == index
            if rows.any():
                plans = frame.plans[rows] if len(frame.plans) else frame.plans
                rest = dataclasses.replace(frame, agents=frame.agents[rows], motion=frame.motion[rows], plans=plans)
                self._frames[is_measured, rest.agents.tobytes()] = rest
        self._frame_limit = 2 * len(self._frames) + _MOST_SPARE_FRAMES
