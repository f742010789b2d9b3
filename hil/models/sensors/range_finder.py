"""A range finder, such as a TF-Luna or a sonar: the distance to the nearest thing within a narrow, level cone."""

import math
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from hil.core.geometry.terrain import Terrain
from hil.core.messages import DOOR
from hil.core.scenario import Entry, Scenario
from hil.core.settings import Name, NonNegative, Positive
from hil.core.step import Step
from hil.models.sensors.base import JAMMING, Reading, Sensor, SensorSettings, SensorState
from hil.models.sensors.lidar import cast_beams, with_errors
from hil.models.sensors.view import View

_BEAM_SPACING = 0.005  # radians between the rays that stand for the cone
_SAME_PLACE = 0.02  # metres
_SAME_ANGLE = 0.02  # radians


class RangeFinderMode(View):
    range: Annotated[Positive, Field(le=100_000)] = 8.0
    field_of_view: Annotated[Positive, Field(le=math.pi)] = 0.035
    min_range: NonNegative = 0.0


class RangeFinderSettings(SensorSettings, RangeFinderMode):
    id: Name = "range"
    modes: dict[Name, RangeFinderMode] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.min_range >= self.range:
            raise ValueError(f"`min_range` must be below the `range` of {self.range:g} m.")
        return self

    def is_at(self, origin: Sequence[float], angle: float) -> bool:
        """Whether a real sensor with this mount measures along the same line."""
        is_parallel = abs(math.remainder(angle - self.direction, math.tau)) <= _SAME_ANGLE
        return is_parallel and math.dist(origin, self.origin) <= _SAME_PLACE


class RangeFinder(Sensor[RangeFinderSettings, SensorState]):
    kind = "range_finder"
    Settings = RangeFinderSettings
    hears = (DOOR, JAMMING)

    def __init__(self, settings: RangeFinderSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self.range_of_sight = max(mode.range_from_body for mode in self.modes.values())
        self._walls = terrain.walls(math.ceil(max(mode.range for mode in self.modes.values())))

    def measure(self, state: SensorState, settings: RangeFinderSettings, row: int, step: Step) -> Reading:
        beams = 2 * math.ceil(settings.field_of_view / _BEAM_SPACING / 2) + 1
        nearest = cast_beams(settings, beams, self._walls, self.entry, row, step).min(keepdims=True)
        [distance] = with_errors(nearest, settings, settings.id, self.kind, row, step).tolist()
        is_too_near = distance < settings.min_range
        return {
            "origin": settings.origin,
            "angle": settings.direction,
            "distance": None if is_too_near or distance >= settings.range else distance,
            "too_near": is_too_near,
        }

    def is_twin_of(self, real: Reading) -> bool:
        return "too_near" in real and self.settings.is_at(real["origin"], real["angle"])

    def merge(self, simulated: Reading, real: Reading, settings: RangeFinderSettings, row: int, step: Step) -> Reading:
        is_too_near = simulated["too_near"] or real["too_near"]
        distances = [each["distance"] for each in (simulated, real) if each["distance"] is not None]
        return simulated | {"distance": None if is_too_near else min(distances, default=None), "too_near": is_too_near}
