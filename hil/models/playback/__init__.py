"""Recorded trajectories, played as people who react to nothing. Other agents perceive them as pedestrians."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, TypeAdapter, ValidationInfo, field_validator, model_validator

from hil.core.arrays import Floats, Ints
from hil.core.errors import SettingError
from hil.core.geometry.terrain import Terrain
from hil.core.messages import HEADING, POSITION, TURN, VELOCITY
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import VISIT_MARK, Entry, Scenario
from hil.core.settings import BodySettings, LocalFile, Name, Point, Positive, check_name
from hil.core.step import Step
from hil.core.time import SECOND, to_ns
from hil.core.world import inside
from hil.models.playback.bag_reader import read_bag_trajectories
from hil.models.playback.options import ReadOptions
from hil.models.playback.reader import read_trajectories
from hil.models.playback.trajectories import Trajectories
from hil.ros.bag_formats import may_be_a_bag

_WALKING = 0.2  # m/s, below which the direction of travel is mostly the tracker's noise


class PlaybackSettings(ReadOptions, BodySettings):
    radius: Annotated[Positive, Field(le=10)] = 0.16
    height: Positive = 1.75
    perceives: tuple[Name, ...] | None = ()
    offset: Point = (0.0, 0.0)
    file: Trajectories
    """Users write a path. Validation replaces the path with the file's content, because other hosts lack the file."""

    @field_validator("file", mode="before")
    @classmethod
    def _read(cls, value: object, info: ValidationInfo) -> object:
        if info.context is None:
            return value
        path = Path(TypeAdapter(LocalFile).validate_python(str(value), context=info.context))
        options = {key: info.data[key] for key in ReadOptions.model_fields if key in info.data}
        read = read_bag_trajectories if may_be_a_bag(path) else read_trajectories
        return read(path, ReadOptions(**options))

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        """Overrides the validator of this name in `BodySettings`, which requires `at` or `area`."""
        if given := sorted(self.model_fields_set & {"at", "area", "heading", "count", "every"}):
            raise ValueError(f"the file says who is where and when, so remove `{given[0]}`. `offset` moves them all.")
        if self.enters == "on_request":
            raise ValueError("recorded people cannot enter on request. Give `enters` a time.")
        self.names()  # This raises an error for a name that cannot be part of a topic.
        return self

    def names(self) -> tuple[str, ...]:
        is_unnamed = self.file.names[0] in ("", f"{VISIT_MARK}1")
        return tuple(check_name(self.id + name if is_unnamed else f"{self.id}-{name}") for name in self.file.names)

    def first_steps_ns(self) -> Ints:
        """For each person, the time in the file at the first step in which that person takes part."""
        assert self.enters != "on_request"
        period_ns = to_ns(self.period)
        enters_ns = to_ns(self.enters)
        due_ns = np.rint(self.file.spans[:, 0] * SECOND).astype(np.int64) + enters_ns
        first_steps = -(-due_ns // period_ns)  # rounded up
        return first_steps * period_ns - enters_ns

    def agents_from_data(self) -> tuple[tuple[str, ...], Floats, Floats]:
        everyone = np.arange(len(self.file.names))
        times = self.first_steps_ns() / SECOND
        positions = self.file.at(everyone, times)
        dx, dy, _ = (self.file.at(everyone, times + 1.0) - positions).T
        return self.names(), np.column_stack([positions + np.array([*self.offset, 0]), np.arctan2(dy, dx)]), times


@dataclass
class PlaybackState:
    played_ns: Ints
    """The time played so far. It is counted, not read from the clock, so a paused person continues where they were."""


class Playback(Model[PlaybackSettings, PlaybackState]):
    kind = "pedestrian"
    Settings = PlaybackSettings
    waits_for_room = False

    def __init__(self, settings: PlaybackSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._first_steps_ns = settings.first_steps_ns()
        self._offset = np.array([*settings.offset, scenario.world.floor(settings.floor).z + settings.z])

    def validate(self) -> None:
        positions = self.settings.file.positions + self._offset
        if not inside(positions, self.scenario.world.bounds).all():
            (left, bottom, _), (right, top, _) = positions.min(axis=0), positions.max(axis=0)
            problem = f"the trajectories span [[{left:g}, {bottom:g}], [{right:g}, {top:g}]], beyond the world's bounds"
            remedy = "Check their `unit` and `up`, move them with `offset`, or widen the bounds."
            raise SettingError(" ".join([f"{problem}. {remedy}", *(f"{note}." for note in self.notes())]), "file")

    def notes(self) -> tuple[str, ...]:
        return self.settings.file.notes

    def start(self, motion: Floats, random: Random) -> PlaybackState:
        return PlaybackState(np.zeros(len(motion), np.int64))

    def step(self, state: PlaybackState, step: Step) -> None:
        if not step.dt:
            return
        state.played_ns += to_ns(step.dt)
        people = step.agents - self.entry.first
        motion = step.motion
        times = (self._first_steps_ns[people] + state.played_ns) / SECOND
        positions = self.settings.file.at(people, times) + self._offset
        headings = motion[:, HEADING].copy()
        step.move((positions - motion[:, POSITION]) / step.dt)
        standing = np.linalg.norm(motion[:, VELOCITY], axis=1) < _WALKING
        motion[standing, HEADING] = headings[standing]
        motion[standing, TURN] = 0.0
        step.leave(times > self.settings.file.spans[people, 1] + 1e-9)
