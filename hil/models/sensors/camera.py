"""A level pinhole camera that gives a depth image and a label image, with OpenCV's conventions."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from hil.core.errors import SettingError
from hil.core.geometry.terrain import Terrain
from hil.core.images import LONGEST_SIDE, Depths, encode_images
from hil.core.messages import DOOR, LARGEST_BODY, X, Y, Z
from hil.core.scenario import Entry, Scenario
from hil.core.settings import FARTHEST, Name, Number, Positive, Whole
from hil.core.step import Step
from hil.models.sensors import rendering
from hil.models.sensors.base import JAMMING, Reading, Sensor, SensorSettings, SensorState
from hil.models.sensors.interference import interference_at
from hil.models.sensors.rendering import FIRST_AGENT, LAST_LABEL, LONGEST_RANGE, Obstacles, Viewpoint, render
from hil.models.sensors.scenery import scenery_around
from hil.models.sensors.view import Eye, View

_SURFACES = {
    rendering.FLOOR: "floor",
    rendering.WALL: "wall",
    rendering.DOOR_LEAF: "door",
    rendering.CEILING: "ceiling",
}
# Noise does not compress, and a pixel's two bytes take 8/3 in base64. That leaves a sixth of a message for the labels.
_MOST_NOISY_PIXELS = LARGEST_BODY * 5 // 16

Side = Annotated[Whole, Field(ge=1, le=LONGEST_SIDE)]


class CameraMode(View):
    range: Annotated[Positive, Field(le=LONGEST_RANGE)] = 10.0
    field_of_view: Annotated[Number, Field(ge=0.001, lt=math.pi)] = 1.2
    height: Annotated[Positive, Field(le=FARTHEST)] | None = None
    resolution: tuple[Side, Side] = (320, 240)

    @property
    def focal_length(self) -> float:
        """The focal length in pixels. The field of view reaches to the outer edges of the first and the last column."""
        return self.resolution[0] / 2 / math.tan(self.field_of_view / 2)

    @property
    def farthest(self) -> float:
        """The greatest level distance of anything in view. `range` limits only the depth."""
        return self.range / math.cos(self.field_of_view / 2)

    @property
    def has_errors(self) -> bool:
        deviation = self.deviation(self.interference) + self.noise_per_metre
        return bool(deviation or self.miss_probability or self.false_probability)


class CameraSettings(SensorSettings, CameraMode):
    id: Name = "camera"
    modes: dict[Name, CameraMode] = Field(default_factory=dict)


class Camera(Sensor[CameraSettings, SensorState]):
    kind = "camera"
    Settings = CameraSettings
    hears = (DOOR, JAMMING)

    def __init__(self, settings: CameraSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self.range_of_sight = max(mode.range_from_body for mode in self.modes.values())
        self._walls = terrain.walls(math.ceil(max(mode.farthest for mode in self.modes.values())))
        self._levels = np.array([-math.inf, *(floor.z for floor in scenario.world.floors), math.inf])

    def validate(self) -> None:
        super().validate()
        path = ("sensors", self.number)
        for name, mode in self.modes.items():
            width, height = mode.resolution
            if self.settings.publish and mode.has_errors and width * height > _MOST_NOISY_PIXELS:
                raise SettingError(
                    f"a {width} × {height} image with noise or wrong pixels may not fit a message. Lower the "
                    f"`resolution` to {_MOST_NOISY_PIXELS:,} pixels, as in [320, 240], or set `publish: false`.",
                    *path,
                    *(("modes", name) if name in self.settings.modes else ("resolution",)),
                )
        if FIRST_AGENT + self.scenario.perceived_by(self.entry).max(initial=0) > LAST_LABEL:
            raise SettingError(
                f"a camera has labels only for the scenario's first {LAST_LABEL - FIRST_AGENT + 1:,} agents. "
                "List the agents that it sees first, and leave the others out of `perceives`.",
                *path,
            )

    def measure(self, state: SensorState, settings: CameraSettings, row: int, step: Step) -> Reading:
        eye = settings.eye(self.entry, row, step)
        width, height = settings.resolution
        obstacles = self._obstacles(eye, settings.farthest, row, step)
        depth, labels, seen = render(self._viewpoint(eye, settings), obstacles, width, height)
        return {
            "origin": settings.origin,
            "origin_z": round(eye[Z] - float(step.motion[row, Z]), 6),
            "angle": settings.direction,
            "range_max": settings.range,
            "width": width,
            "height": height,
            "fx": settings.focal_length,
            "fy": settings.focal_length,
            "cx": (width - 1) / 2,
            "cy": (height - 1) / 2,
            "legend": [self._meaning_of(label) for label in seen if label != rendering.NOTHING],
            "depth": self._with_errors(depth, settings, row, step),
            "labels": labels,
        }

    def publish(self, reading: Reading, row: int, step: Step) -> None:
        step.send_json(row, self.settings.id, encode_images(reading))

    def _viewpoint(self, eye: Eye, settings: CameraSettings) -> Viewpoint:
        x, y, z, heading = eye
        above = self._levels.searchsorted(z, side="right")
        floor, ceiling = self._levels[above - 1 : above + 1].tolist()
        cos, sin = math.cos(heading), math.sin(heading)
        return Viewpoint(x, y, z, cos, sin, settings.focal_length, settings.range, floor, ceiling)

    def _obstacles(self, eye: Eye, reach: float, row: int, step: Step) -> Obstacles:
        others = step.neighbours
        segments, owners, radii = scenery_around(eye, reach, row, step)
        leaves, sides = np.split(segments, [len(segments) - len(owners)])
        labels = FIRST_AGENT + others.agents
        is_cylinder = (radii > 0) & (others.agents != step.agents[row])
        motion = others.motion
        cylinders = np.column_stack([motion[:, X], motion[:, Y], radii, motion[:, Z], motion[:, Z] + others.heights])
        walls = self._walls.around(eye[X], eye[Y])
        return Obstacles(walls, leaves, sides, labels[owners], cylinders[is_cylinder], labels[is_cylinder])

    def _meaning_of(self, label: int) -> Reading:
        if label in _SURFACES:
            return {"label": label, "id": None, "kind": _SURFACES[label]}
        agent = label - FIRST_AGENT
        return {"label": label, "id": self.scenario.names[agent], "kind": self.scenario.entry_of(agent).kind}

    def _with_errors(self, depth: Depths, settings: CameraSettings, row: int, step: Step) -> Depths:
        """Add noise to the returns, lose some, and make up others that are nearer than the truth."""
        interference = interference_at(step, row, self.kind, settings.interference)
        if not (settings.has_errors or settings.deviation(interference)):
            return depth
        random = step.random.of(row)
        has_return = np.isfinite(depth)
        truth = np.minimum(depth, settings.range, dtype=np.float64)
        measured = truth.copy()
        if settings.deviation(interference) or settings.noise_per_metre:
            measured += settings.deviations(truth, interference) * random.normal(settings.id, *depth.shape)[0]
        if settings.miss_probability:
            has_return &= random.uniform(f"{settings.id} misses", *depth.shape)[0] >= settings.miss_probability
        if settings.false_probability:
            is_false = random.uniform(f"{settings.id} phantoms", *depth.shape)[0] < settings.false_probability
            measured[is_false] = truth[is_false] * random.uniform(f"{settings.id} shares", int(is_false.sum()))[0]
            has_return |= is_false
        measured = measured.round(3)
        has_return &= (measured > 0) & (measured <= settings.range)
        return np.where(has_return, measured, np.inf).astype(np.float32)
