"""An automatic door. It takes time to open, and its leaves block whatever part of the doorway they cover."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hil.core import world
from hil.core.arrays import Flags, Floats, Ints
from hil.core.door_requests import OPENS_IN
from hil.core.geometry.footprints import AT_THE_ORIGIN, has_footprint, nearest_to_shape, pose_of
from hil.core.geometry.primitives import in_the_way, norm, offset_to_wall
from hil.core.geometry.shape import Footprints
from hil.core.geometry.spatial_index import Grid, gather
from hil.core.geometry.terrain import Terrain
from hil.core.kernel import kernel
from hil.core.messages import COMMAND, DOOR, X, Y, Z
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import AgentSettings, Duration, Name, Period, Point, Positive, Settings
from hil.core.step import Step

DOOR_REQUEST = "door_request"
DOOR_OBSTRUCTED = "door_obstructed"  # from a landing door to its real lift, while a body is in the doorway
OBSTRUCTION = 0.3  # metres from the doorway within which a body holds an open door

_REPEAT_INTERVAL = 1.0  # seconds after which an unchanged state is sent again, for receivers that missed it
_MOST_ASKERS_NAMED = 10


class OpeningSettings(AgentSettings):
    opens: Literal["by_presence", "on_request"] = "by_presence"
    opens_in: Period = OPENS_IN
    stays_open: Duration = 2.0
    range: Positive = 2.0

    @model_validator(mode="after")
    def _is_placed_by_its_doorway(self) -> Self:
        if self.count or self.at or self.area:
            raise ValueError("a door is placed by `between` alone. List each door by itself.")
        return self


class DoorSettings(OpeningSettings):
    between: tuple[Point, Point]

    @model_validator(mode="after")
    def _has_a_width(self) -> Self:
        if self.between[0] == self.between[1]:
            raise ValueError("the two ends of `between` are the same point.")
        return self

    def keys_of_each_agent(self) -> frozenset[str]:
        return frozenset({"id", "between"})

    def place(self) -> world.Point:
        (ax, ay), (bx, by) = self.between
        return (ax + bx) / 2, (ay + by) / 2

    def fixed_range(self) -> float:
        return self.range + math.dist(*self.between) / 2


class GroupedDoor(Settings):
    id: Name
    between: tuple[Point, Point]
    z: float = 0.0


class DoorGroupSettings(OpeningSettings):
    doorways: Annotated[tuple[GroupedDoor, ...], Field(min_length=1)]
    lift: Name | None = None

    def agents_from_data(self) -> tuple[tuple[str, ...], Floats, Floats]:
        starts = np.array([[*np.mean(door.between, axis=0), door.z, 0.0] for door in self.doorways])
        return tuple(door.id for door in self.doorways), starts, np.zeros(len(starts))

    def fixed_range(self) -> float:
        return self.range + max(math.dist(*door.between) for door in self.doorways) / 2


@dataclass
class DoorState:
    openness: Floats
    wanted_until: Floats
    was_wanted: Flags
    reported_at: Floats


class Doors(Model[OpeningSettings, DoorState]):
    """With a device attached, the model only decides when to open. The device moves and reports the state."""

    kind = "door"
    Settings: ClassVar[type[OpeningSettings]] = DoorSettings
    hears: ClassVar[tuple[str, ...]] = (DOOR, DOOR_REQUEST)
    period_bounds = (0.001, 0.5)

    def __init__(self, settings: OpeningSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._doors = np.array([terrain.door_numbers[name] for name in entry.names])
        self._lift = scenario.world.doorways[self._doors[0]].lift
        self._widest = float(scenario.radii.max())

    def start(self, motion: Floats, random: Random) -> DoorState:
        count = len(motion)
        return DoorState(
            np.zeros(count), np.full(count, -1.0), np.zeros(count, np.bool_), np.full(count, -_REPEAT_INTERVAL)
        )

    def step(self, state: DoorState, step: Step) -> None:
        settings = self.settings
        doors = self._doors[step.agents - self.entry.first]
        before = step.perception.openness[doors] if self.entry.real else state.openness
        sensed = self._sensed_bodies(step, doors, before)
        if self.entry.real and self._lift is not None:  # The lift's device moves these doors, and reports them.
            state.openness = before
            for row in np.flatnonzero(sensed >= 0).tolist():
                step.send(row, DOOR_OBSTRUCTED, {}, to=self._lift)
            return
        requests = self._requests(step)
        for row in requests:  # One request is enough to open a door fully.
            until = step.t + (1 - before[row]) * settings.opens_in + settings.stays_open
            state.wanted_until[row] = max(state.wanted_until[row], until)
        jams = [fault for fault in step.perception.faults if fault.type == "jam"]
        jammed = np.zeros(len(doors), np.bool_)
        for row, agent in enumerate(step.agents.tolist() if jams else ()):
            jammed[row] = any(jam.is_on(agent, step.t_ns) for jam in jams)
        wanted = np.empty_like(jammed)
        openness = before.copy()
        timing = (step.t, settings.stays_open, step.dt / settings.opens_in)
        _move_leaves(sensed, jammed, *timing, state.wanted_until, wanted, openness)
        has_switched = wanted != state.was_wanted
        for row in dict.fromkeys([*has_switched.nonzero()[0].tolist(), *requests]):
            self._log_opening(step, row, wanted[row], requests.get(row, []), sensed[row])
        for row, is_jammed in enumerate(jammed.tolist() if jams else ()):
            if is_jammed or step.logged(row, "leaves"):
                step.log_change(row, "leaves", state="jammed" if is_jammed else "free")
        if self.entry.real:
            state.openness = before  # for a resumed run, in which the door is simulated
            self._command(state, step, bool(wanted[0]), bool(jammed.any()))
            return
        is_due = step.t - state.reported_at >= _REPEAT_INTERVAL - 1e-9
        for row in ((openness != before) | has_switched | is_due).nonzero()[0].tolist():
            share = openness.item(row)
            step.send(row, DOOR, {"state": _door_state(share, wanted[row]), "open": share}, latched=True)
            state.reported_at[row] = step.t
        state.openness = openness
        state.was_wanted = wanted

    def _command(self, state: DoorState, step: Step, is_wanted: bool, is_jammed: bool) -> None:
        """During a jam the last command is repeated, because a different command would move the real door."""
        if not is_jammed:
            state.was_wanted[0] = is_wanted
        command = {"open": bool(state.was_wanted[0])}
        if is_wanted and not state.was_wanted[0]:
            command["withheld"] = True
        step.send(0, COMMAND, command)

    def _log_opening(self, step: Step, row: int, is_wanted: bool, askers: list[str], sensed: int) -> None:
        """While the door is wanted open, each new asker is added to those before."""
        last = step.logged(row, "opening")
        if not is_wanted:
            step.log_change(row, "opening", state="not wanted")
        elif askers:
            earlier = last["by"] if last.get("because") == "request" else []
            by = list(dict.fromkeys([*earlier, *askers]))[:_MOST_ASKERS_NAMED]
            step.log_change(row, "opening", state="wanted", because="request", by=by)
        elif sensed >= 0 and last.get("state") != "wanted":
            because = "presence" if self.settings.opens == "by_presence" else "obstruction"
            step.log_change(row, "opening", state="wanted", because=because, by=[self.scenario.names[sensed]])

    def _requests(self, step: Step) -> dict[int, list[str]]:
        """By row, who has asked a door to open in this step. A landing door accepts requests only from its lift."""
        askers = defaultdict[str, list[str]](list)
        for message in step.inbox:
            if message.subject == DOOR_REQUEST and message.to and self._lift in (None, message.sender):
                askers[message.to].append(message.sender)
        rows = range(len(step.agents) if askers else 0)
        return {row: names for row in rows if (names := [*askers[step.name(row)], *askers[self.entry.id]])}

    def _sensed_bodies(self, step: Step, doors: Ints, openness: Floats) -> Ints:
        """For each door, the number of an agent that it senses, or -1."""
        by_presence = self.settings.opens == "by_presence"
        others = step.neighbours
        near = self.settings.range if by_presence else OBSTRUCTION
        bodies = (
            others.agents,
            others.motion,
            others.radii,
            others.heights,
            others.grid(2.0),
            self.scenario.footprints,
        )
        sensed = np.full(len(doors), -1)
        found = np.empty_like(others.agents)
        _mark_bodies_near(self.terrain.doorways[doors], near, self._widest, *bodies, found, sensed)
        return sensed if by_presence else np.where(openness > 0, sensed, -1)


def _door_state(openness: float, is_wanted: bool) -> str:
    if is_wanted:
        return "open" if openness == 1 else "opening"
    return "closed" if openness == 0 else "closing"


class DoorGroups(Doors):
    """The doors of one floor of a map, or the landing doors of one lift, stepped together."""

    Settings = DoorGroupSettings
    hears = (DOOR_REQUEST,)


@kernel
def _move_leaves(
    sensed: Ints,
    jammed: Flags,
    t: float,
    stays_open: float,
    travel: float,
    wanted_until: Floats,
    wanted: Flags,
    openness: Floats,
) -> None:
    """Openness is rounded to billionths, so that a sum of steps ends exactly at 0 or 1."""
    for door in range(len(sensed)):
        if sensed[door] >= 0:
            wanted_until[door] = max(wanted_until[door], t + stays_open)
        wanted[door] = t <= wanted_until[door]
        change = 0.0 if jammed[door] else travel if wanted[door] else -travel
        openness[door] = np.rint(min(max(openness[door] + change, 0.0), 1.0) * 1e9) / 1e9


@kernel
def _mark_bodies_near(
    doorways: Floats,
    near: float,
    widest: float,
    agents: Ints,
    motion: Floats,
    radii: Floats,
    heights: Floats,
    grid: Grid,
    footprints: Footprints | None,
    found: Ints,
    sensed: Ints,
) -> None:
    for door in range(len(doorways)):
        ax, ay = doorways[door, 0], doorways[door, 1]
        bx, by = doorways[door, 2], doorways[door, 3]
        reach = norm(bx - ax, by - ay) / 2 + near + widest
        count = gather(grid, (ax + bx) / 2, (ay + by) / 2, reach, found)
        for slot in range(count):
            body = found[slot]
            dx, dy = offset_to_wall(motion[body, X], motion[body, Y], doorways, door)
            gap = norm(dx, dy) - radii[body]
            if footprints is not None and gap <= near and has_footprint(footprints, agents[body]):
                gap = nearest_to_shape(
                    footprints, agents[body], pose_of(motion[body]), doorways[door, :4], AT_THE_ORIGIN
                )[0]
            if gap <= near and in_the_way(doorways, door, motion[body, Z], heights[body]):
                sensed[door] = agents[body]
                break
