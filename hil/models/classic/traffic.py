"""Traffic on a ring road of one lane, cut into cells. A speed is in cells per step, and all move at once.

The ring is a circle in the world, driven counter-clockwise. Drivers take the occupied cells from the bodies that they
perceive on it, so they brake for a robot or a person just as they do for each other.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from hil.core.arrays import Floats, Ints
from hil.core.errors import SettingError
from hil.core.geometry.spatial_index import ranks
from hil.core.geometry.terrain import Terrain
from hil.core.messages import HEADING, TURN, VX, VY, X, Y, Z
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import MOST_AGENTS, BodySettings, Duration, Fraction, Period, Point, Positive, Settings, Whole
from hil.core.step import Step
from hil.core.world import inside

Cell = Annotated[Whole, Field(ge=0)]

# The speeds of the kind `onlooker`, in cells per step.
_FAST = 3
_SLOW = 1
_SLOW_STEPS = 2  # the least number of steps for which an onlooker stays slow


class Road(Settings):
    centre: Point
    cells: Annotated[Whole, Field(ge=2, le=MOST_AGENTS)]
    cell_length: Positive = 7.5

    @property
    def radius(self) -> float:
        return self.cells * self.cell_length / math.tau

    def poses(self) -> Floats:
        """[cells, 4]: x, y, z, heading. Cell 0 is due south of the centre, and leads east."""
        headings = math.tau * np.arange(self.cells) / self.cells
        x = self.centre[0] + self.radius * np.sin(headings)
        y = self.centre[1] - self.radius * np.cos(headings)
        return np.column_stack([x, y, np.zeros(self.cells), (headings + math.pi) % math.tau - math.pi])

    def locate(self, points: Floats) -> tuple[Floats, Floats]:
        """How many cells along the road each point lies, and how many metres beside its middle."""
        east, north = points[:, X] - self.centre[0], points[:, Y] - self.centre[1]
        return np.arctan2(east, -north) / math.tau * self.cells, np.abs(np.hypot(east, north) - self.radius)


class TrafficSettings(BodySettings):
    period: Period = 1.0
    radius: Annotated[Positive, Field(le=10)] = 1.0
    height: Positive = 1.5
    road: Road
    first_cell: Cell = 0
    spacing: Annotated[Whole, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        """Overrides the validator of this name in `BodySettings`, which requires `at` or `area`."""
        if given := sorted(self.model_fields_set & {"at", "area", "heading", "every", "enters"}):
            raise ValueError(f"all vehicles start at once on the `road`, from `first_cell` on, so remove `{given[0]}`.")
        if 2 * self.radius >= self.road.cell_length:
            raise ValueError(f"a `radius` of {self.radius:g} m needs a `cell_length` over {2 * self.radius:g} m.")
        needed = ((self.count or 1) - 1) * (self.spacing or 1) + 1
        if needed > self.road.cells:
            raise ValueError(f"the vehicles take up {needed} cells, and the road has {self.road.cells}.")
        return self

    def agents_from_data(self) -> tuple[tuple[str, ...], Floats, Floats]:
        order = np.arange(self.count or 1)
        cells = self.road.cells
        ahead = order * self.spacing if self.spacing else order * cells // len(order)
        return self.names(), self.road.poses()[(self.first_cell % cells + ahead) % cells], np.zeros(len(order))


@dataclass
class Drivers:
    cells: Ints
    speeds: Ints
    steps_at_speed: Ints
    """Counted for onlookers only."""


Config = TypeVar("Config", bound=TrafficSettings)


class Traffic(Model[Config, Drivers]):
    kind = "vehicle"
    estimator = "hold"
    synchronous = True

    def __init__(self, settings: Config, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._poses = settings.road.poses()

    @abstractmethod
    def speeds(self, drivers: Drivers, gaps: Ints, step: Step) -> Ints:
        """How many cells each vehicle moves in this step. `gaps` is the number of free cells ahead of each."""

    def validate(self) -> None:
        road = self.settings.road
        if not inside(self._poses, self.scenario.world.bounds).all():
            raise SettingError(f"this road has a radius of {road.radius:.4g} m, and leaves the world's bounds.", "road")
        taken = {tuple(start) for start in self.entry.starts.tolist()}
        for other in self.scenario.entries[: self.entry.number]:
            if other.kind == self.kind and not taken.isdisjoint(map(tuple, other.starts.tolist())):
                raise SettingError(
                    f"one of these vehicles starts in the same cell as one of '{other.id}'.", "first_cell"
                )

    def start(self, motion: Floats, random: Random) -> Drivers:
        road = self.settings.road
        cells = np.rint(road.locate(motion)[0]).astype(np.int64) % road.cells
        return Drivers(cells, np.zeros_like(cells), np.zeros_like(cells))

    def step(self, state: Drivers, step: Step) -> None:
        if not step.dt:
            return
        road = self.settings.road
        motion = step.motion
        moves = self.speeds(state, self._gaps(state.cells, step), step)
        state.cells = (state.cells + moves) % road.cells
        motion[:, [X, Y, HEADING]] = self._poses[state.cells][:, [X, Y, HEADING]]
        speeds = moves * road.cell_length / step.dt
        motion[:, VX] = speeds * np.cos(motion[:, HEADING])
        motion[:, VY] = speeds * np.sin(motion[:, HEADING])
        motion[:, TURN] = speeds / road.radius
        step.measure("flow", moves / road.cells)
        step.measure("stopped", moves == 0)

    def _gaps(self, cells: Ints, step: Step) -> Ints:
        """The free cells ahead. A body blocks its nearest cell, and every cell in which a vehicle would touch it."""
        settings = self.settings
        road = settings.road
        others = step.neighbours
        along, beside = road.locate(others.motion)
        above = others.motion[:, Z] - self.entry.starts[0, Z]
        reach = others.radii + settings.radius
        is_on_road = (beside < reach) & (-others.heights < above) & (above < settings.height)
        along = along[is_on_road]
        span = np.maximum(reach[is_on_road] / road.cell_length, 0.5)
        first = np.ceil(along - span).astype(np.int64)
        last = np.floor(along + span).astype(np.int64)
        counts = last - first + 1
        blocked = np.unique((np.repeat(first, counts) + ranks(counts)) % road.cells)
        if not len(blocked):
            return np.full(len(cells), road.cells - 1)
        ahead = blocked[np.searchsorted(blocked, cells, side="right") % len(blocked)]
        gaps: Ints = (ahead - cells - 1) % road.cells
        return gaps


class VehicleSettings(TrafficSettings):
    max_cells: Annotated[Whole, Field(ge=1, le=MOST_AGENTS)] = 5
    dawdling: Fraction = 0.25


class Vehicles(Traffic[VehicleSettings]):
    """The model of Nagel and Schreckenberg: speed up, keep the gap, and dawdle at random."""

    Settings = VehicleSettings

    def speeds(self, drivers: Drivers, gaps: Ints, step: Step) -> Ints:
        safe = np.minimum(np.minimum(drivers.speeds + 1, self.settings.max_cells), gaps)
        moves: Ints = np.maximum(safe - (step.random.uniform("dawdle") < self.settings.dawdling), 0)
        drivers.speeds = moves
        return moves


class Distraction(Settings):
    cell: Cell
    until: Duration | None = None


class OnlookerSettings(TrafficSettings):
    distraction: Distraction

    @model_validator(mode="after")
    def _is_on_the_road(self) -> Self:
        if self.distraction.cell >= self.road.cells:
            raise ValueError(f"the distraction must be at one of the cells 0 to {self.road.cells - 1}.")
        return self


class Onlookers(Traffic[OnlookerSettings]):
    """Drivers who slow down for a distraction by the road or for the vehicle ahead, and speed up again late."""

    Settings = OnlookerSettings

    def speeds(self, drivers: Drivers, gaps: Ints, step: Step) -> Ints:
        distraction = self.settings.distraction
        must_slow = gaps < _FAST
        if distraction.until is None or step.t <= distraction.until:
            must_slow |= (distraction.cell - drivers.cells) % self.settings.road.cells < _FAST
        is_recovering = (drivers.speeds == _SLOW) & (drivers.steps_at_speed < _SLOW_STEPS)
        speeds = np.where(must_slow | is_recovering, _SLOW, _FAST)
        drivers.steps_at_speed = np.where(speeds == drivers.speeds, drivers.steps_at_speed, 0) + 1
        drivers.speeds = speeds
        moves: Ints = np.minimum(speeds, gaps)
        return moves
