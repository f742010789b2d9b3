"""An object detector. It finds a body when the line from its eye to the top of that body is clear."""

import cmath
import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import SettingError, suggest
from hil.core.geometry.footprints import has_footprint, nearest_to_point, pose_of
from hil.core.geometry.primitives import crossing, norm, wrap
from hil.core.geometry.segments import BOTTOM, TOP
from hil.core.geometry.shape import Footprints
from hil.core.geometry.spatial_index import Walls, slots_at
from hil.core.geometry.terrain import Terrain
from hil.core.kernel import kernel, subroutine
from hil.core.messages import DOOR, HEADING, X, Y, Z
from hil.core.scenario import PERSON, Entry, Scenario
from hil.core.settings import Name
from hil.core.step import Step
from hil.models.sensors.base import JAMMING, Reading, Sensor, SensorSettings, SensorState
from hil.models.sensors.interference import interference_at
from hil.models.sensors.scenery import scenery_around
from hil.models.sensors.view import Eye, View

DETECTIONS = "detections"
UNKNOWN = "unknown"  # the id of a false detection

_PHANTOM = -1
_BEFORE_A_SIDE = 1e-6  # metres
_MOST_DETECTIONS = 1000  # Only the nearest are reported, so that a message stays within its size limit.
_IGNORED_SHARE = 1e-3  # of a line of sight, at its start, so that a wall does not blind a sensor that is mounted on it

Line = tuple[float, float, float, float, float, float]  # x, y, z of the eye, then the offset to the target


class DetectorMode(View):
    detects: tuple[Name, ...] | None = None

    def refuse_unseen_kinds(self, entry: Entry, *path: str | int) -> None:
        for kind in (self.detects or ()) if "detects" in self.model_fields_set else ():
            if kind not in entry.perceives:
                hint = suggest(kind, entry.perceives)
                raise SettingError(f"'{entry.id}' perceives no kind '{kind}'. {hint}", *path, "detects")


class DetectorSettings(SensorSettings, DetectorMode):
    id: Name = DETECTIONS
    modes: dict[Name, DetectorMode] = Field(default_factory=dict)


class Detector(Sensor[DetectorSettings, SensorState]):
    kind = "detector"
    Settings: ClassVar[type[DetectorSettings]] = DetectorSettings
    hears = (DOOR, JAMMING)

    def __init__(self, settings: DetectorSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self.range_of_sight = max(mode.range_from_body for mode in self.modes.values())
        self._walls = terrain.walls(1.0)
        self._is_detected = {
            kinds: scenario.is_of_kind(entry.perceives if kinds is None else kinds)
            for kinds in {mode.detects for mode in self.modes.values()}
        }
        """By the key `detects`, and then by agent."""

    def validate(self) -> None:
        super().validate()
        self.settings.refuse_unseen_kinds(self.entry, "sensors", self.number)
        for name, mode in self.settings.modes.items():
            mode.refuse_unseen_kinds(self.entry, "sensors", self.number, "modes", name)

    def measure(self, state: SensorState, settings: DetectorSettings, row: int, step: Step) -> Reading:
        agents, positions = self.locate(settings, row, step)
        dx, dy = (positions[:, :2] - settings.mounted_pose(row, step)[:2]).T
        bearings = (np.arctan2(dy, dx) - step.motion[row, HEADING] + math.pi) % math.tau - math.pi
        columns = np.column_stack([positions, np.hypot(dx, dy), bearings])
        objects = self.describe(agents, ("x", "y", "z", "distance", "bearing"), columns, settings)
        return {"origin": settings.origin, "objects": objects}

    def with_bias(
        self, settings: DetectorSettings, motion: Floats, reading: Reading, bias: dict[str, float]
    ) -> Reading:
        """A wrong distance or bearing also puts the body at a wrong position."""
        changed = super().with_bias(settings, motion, reading, bias)
        for true, false in zip(reading["objects"], changed["objects"], strict=True):
            before, after = (cmath.rect(each["distance"], each["bearing"] + motion[HEADING]) for each in (true, false))
            false["x"] += (after - before).real
            false["y"] += (after - before).imag
        return changed

    def locate(self, settings: DetectorSettings, row: int, step: Step) -> tuple[Ints, Floats]:
        """The agents that one member sees, nearest first, and their measured positions [k, 3]."""
        others = step.neighbours
        eye = settings.eye(self.entry, row, step)
        rows, distances = self._visible(settings, eye, row, step)
        agents, positions = others.agents[rows], others.motion[rows, :3]
        interference = interference_at(step, row, self.kind, settings.interference)
        if settings.deviation(interference) or settings.noise_per_metre:
            deviations = settings.deviations(distances, interference)
            positions += deviations[:, None] * step.random.of(row).normal(settings.id, len(rows), 3)[0]
        if settings.miss_probability:
            is_found = step.random.of(row).uniform(f"{settings.id} misses", len(rows))[0] >= settings.miss_probability
            agents, positions, distances = agents[is_found], positions[is_found], distances[is_found]
        if settings.false_probability:
            chance, share, side = step.random.of(row).uniform(f"{settings.id} phantom", 3)[0].tolist()
            if chance < settings.false_probability:
                offset = cmath.rect(
                    settings.range * math.sqrt(share), eye[HEADING] + (side - 0.5) * settings.field_of_view
                )
                place = distances.searchsorted(abs(offset))
                agents = np.insert(agents, place, _PHANTOM)
                positions = np.insert(
                    positions, place, (eye[X] + offset.real, eye[Y] + offset.imag, step.motion[row, Z]), 0
                )
        return agents, positions

    def describe(self, agents: Ints, keys: tuple[str, ...], columns: Floats, settings: DetectorMode) -> list[Reading]:
        objects = []
        for agent, values in zip(agents.tolist(), columns.round(3).tolist(), strict=True):
            if agent == _PHANTOM:
                identity = {"id": UNKNOWN, "kind": (settings.detects or (PERSON,))[0]}
            else:
                identity = {"id": self.scenario.names[agent], "kind": self.scenario.entry_of(agent).kind}
            objects.append(identity | dict(zip(keys, values, strict=True)))
        return objects

    def _visible(self, settings: DetectorSettings, eye: Eye, row: int, step: Step) -> tuple[Ints, Floats]:
        """The rows of the neighbours that are seen, nearest first, and their distances."""
        others = step.neighbours
        segments, _, radii = scenery_around(eye, settings.range, row, step)
        targets = others.motion
        if self.scenario.footprints is not None:
            targets = targets.copy()
            _aim_at_footprints(self.scenario.footprints, others.agents, eye, targets)
        distances = np.hypot(targets[:, X] - eye[X], targets[:, Y] - eye[Y])
        near = ((distances <= settings.range) & (others.agents != step.agents.item(row))).nonzero()[0]
        world = self.scenario.world
        if len(world.floors) > 1:
            near = near[world.floor_at(targets[near, Z]) == world.floor_at(step.motion[row : row + 1, Z])]
        near = near[distances[near].argsort(kind="stable")]
        seen = self._is_detected[settings.detects][others.agents[near]]
        bodies = (targets.take(near, axis=0), radii[near], others.heights[near])
        _keep_visible(seen, eye, settings.field_of_view, self._walls, segments, *bodies)
        rows = near[seen][:_MOST_DETECTIONS]
        return rows, distances[rows]


@kernel
def _aim_at_footprints(footprints: Footprints, agents: Ints, eye: Eye, motion: Floats) -> None:
    """Move each body that has a footprint to just before its nearest point, so that its own sides do not hide it."""
    for row in range(len(agents)):
        if has_footprint(footprints, agents[row]):
            gap, nx, ny, x, y = nearest_to_point(footprints, agents[row], pose_of(motion[row]), eye[X], eye[Y])
            if gap > 0:
                motion[row, X], motion[row, Y] = x + _BEFORE_A_SIDE * nx, y + _BEFORE_A_SIDE * ny


@kernel
def _keep_visible(
    seen: Flags, eye: Eye, view: float, walls: Walls, leaves: Floats, motion: Floats, radii: Floats, heights: Floats
) -> None:
    """Clear the flag of each body that is out of view or hidden. Bodies come nearest first, and hide later ones."""
    x, y, z, heading = eye
    for body in range(len(seen)):
        dx, dy = motion[body, X] - x, motion[body, Y] - y
        line = (x, y, z, dx, dy, motion[body, Z] + heights[body] - z)
        seen[body] = (
            seen[body]
            and abs(wrap(math.atan2(dy, dx) - heading)) <= view / 2
            and not _hits_wall_or_door(line, walls, leaves)
            and not _hits_body(line, body, motion, radii, heights)
        )


@subroutine
def _hits_wall_or_door(line: Line, walls: Walls, leaves: Floats) -> bool:
    x, y, _, dx, dy, _ = line
    probes = int(norm(dx, dy) / (2 * walls.reach)) + 1
    for probe in range(probes):
        share = (probe + 0.5) / probes
        for slot in slots_at(walls.grid, x + share * dx, y + share * dy):
            if _hits_segment(line, walls.segments, walls.grid.items[slot]):
                return True
    for leaf in range(len(leaves)):  # noqa: SIM110 (numba compiles no generator expression)
        if _hits_segment(line, leaves, leaf):
            return True
    return False


@subroutine
def _hits_segment(line: Line, walls: Floats, wall: int) -> bool:
    x, y, z, dx, dy, dz = line
    share = crossing(x, y, x + dx, y + dy, walls, wall)
    return bool(_IGNORED_SHARE <= share <= 1 and walls[wall, BOTTOM] <= z + share * dz <= walls[wall, TOP])


@subroutine
def _hits_body(line: Line, count: int, motion: Floats, radii: Floats, heights: Floats) -> bool:
    """Whether the line passes through one of the first `count` cylinders. A cylinder around the eye hides nothing."""
    x, y, z, dx, dy, dz = line
    length = norm(dx, dy)
    for body in range(count):
        bx, by = motion[body, X] - x, motion[body, Y] - y
        bottom = motion[body, Z]
        top = motion[body, Z] + heights[body]
        if abs(bx * dy - by * dx) >= radii[body] * length or (norm(bx, by) < radii[body] and bottom <= z <= top):
            continue
        ahead = (bx * dx + by * dy) / length
        aside = (bx * dy - by * dx) / length
        half = math.sqrt(max(radii[body] ** 2 - aside**2, 0.0))
        enters = max(ahead - half, 0.0) / length
        leaves = min(ahead + half, length) / length
        if enters < leaves and z + min(enters * dz, leaves * dz) < top and z + max(enters * dz, leaves * dz) > bottom:
            return True
    return False
