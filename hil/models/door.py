"""An automatic door. It takes time to open, and its leaves block whatever part of the doorway they cover."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from hil.core import scenario
from hil.core.arrays import Flags, Floats
from hil.core.messages import COMMAND, DOOR, Z
from hil.core.model import Model
from hil.core.random import Random
from hil.core.settings import AgentSettings, Duration, Period, Point, Positive
from hil.core.step import Step

DOOR_REQUEST = "door_request"

_REPEAT = 1.0  # seconds after which an unchanged state is sent again, for whoever missed it
_OBSTRUCTION = 0.3  # metres from the doorway within which a body holds an open door


class DoorSettings(AgentSettings):
    between: tuple[Point, Point]
    opens: Literal["by_presence", "on_request"] = "by_presence"
    opens_in: Period = 1.5
    stays_open: Duration = 2.0
    range: Positive = 2.0

    @model_validator(mode="after")
    def _is_one_doorway(self) -> Self:
        if self.count or self.at or self.area:
            raise ValueError("a door is placed by `between` alone. List each door by itself.")
        if self.between[0] == self.between[1]:
            raise ValueError("the two ends of `between` are the same point.")
        return self

    def place(self) -> scenario.Point:
        (ax, ay), (bx, by) = self.between
        return (ax + bx) / 2, (ay + by) / 2

    def sight(self) -> float:
        return self.range + math.dist(*self.between) / 2


@dataclass
class DoorState:
    openness: Floats
    wanted_until: Floats
    was_wanted: Flags
    reported_at: Floats


class Doors(Model[DoorSettings, DoorState]):
    """With a device attached it only decides: the device moves, and reports the state."""

    kind = "door"
    Settings = DoorSettings
    hears = (DOOR, DOOR_REQUEST)
    period_bounds = (0.001, 0.5)

    def start(self, motion: Floats, random: Random) -> DoorState:
        count = len(motion)
        return DoorState(np.zeros(count), np.full(count, -1.0), np.zeros(count, np.bool_), np.full(count, -_REPEAT))

    def step(self, state: DoorState, step: Step) -> None:
        door = self.terrain.door_numbers[step.name(0)]
        before = float(step.perception.openness[door] if self.entry.real else state.openness[0])
        if self._is_called(step, door, is_shut=before == 0):
            state.wanted_until[0] = step.t + self.settings.stays_open
        wanted = bool(step.t <= state.wanted_until[0])
        if self.entry.real:
            step.send(0, COMMAND, {"open": wanted})
            return
        travel = step.dt / self.settings.opens_in
        openness = round(min(1.0, max(0.0, before + (travel if wanted else -travel))), 9)
        if openness != before or wanted != state.was_wanted[0] or step.t - state.reported_at[0] >= _REPEAT - 1e-9:
            moving, resting = ("opening", "open") if wanted else ("closing", "closed")
            step.send(0, DOOR, {"state": resting if openness == wanted else moving, "open": openness}, latched=True)
            state.reported_at[0] = step.t
        state.openness[0], state.was_wanted[0] = openness, wanted

    def _is_called(self, step: Step, door: int, is_shut: bool) -> bool:
        if any(message.subject == DOOR_REQUEST and message.to for message in step.inbox):
            return True
        by_presence = self.settings.opens == "by_presence"
        if is_shut and not by_presence:
            return False
        others, doorway = step.neighbours, self.terrain.doorways[door]
        offsets, span = others.motion[:, :2] - doorway[:2], doorway[2:4] - doorway[:2]
        along = np.clip((offsets * span).sum(axis=1) / (span * span).sum(), 0, 1)
        gaps = np.hypot(*(offsets - along[:, None] * span).T) - others.radii
        level = (others.motion[:, Z] < doorway[5]) & (doorway[4] < others.motion[:, Z] + others.heights)
        return bool((level & (gaps <= (self.settings.range if by_presence else _OBSTRUCTION))).any())
