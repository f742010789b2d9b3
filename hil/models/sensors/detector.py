"""An object detector or camera. It finds a body when the line from its eye to the top of that body is clear."""

import math

import numpy as np
from pydantic import Field

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import SettingError, suggest
from hil.core.geometry.primitives import crossing, norm, wrap
from hil.core.geometry.segments import BOTTOM, TOP
from hil.core.geometry.spatial_index import Walls, slots_at
from hil.core.geometry.terrain import Terrain
from hil.core.kernel import kernel, subroutine
from hil.core.messages import DOOR, HEADING, X, Y, Z
from hil.core.scenario import Entry, Scenario
from hil.core.settings import Name
from hil.core.step import Step
from hil.models.sensors.carried import JAMMING, Carried, CarriedSettings, Reading, Unit, sensors_of
from hil.models.sensors.interference import interference_at
from hil.models.sensors.view import Eye, View

DETECTIONS = "detections"

_MOST_DETECTIONS = 1000  # Only the nearest are reported, so that a message stays within its size limit.
_IGNORED_SHARE = 1e-3  # of a line of sight, at its start, so that a wall does not blind a sensor that is mounted on it

Line = tuple[float, float, float, float, float, float]  # x, y, z of the eye, then the offset to the target


class DetectorMode(View):
    detects: tuple[Name, ...] | None = None

    def refuse_unseen_kinds(self, entry: Entry, *path: str | int) -> None:
        for kind in self.detects or ():
            if kind not in entry.perceives:
                hint = suggest(kind, entry.perceives)
                raise SettingError(f"'{entry.id}' perceives no kind '{kind}'. {hint}", *path, "detects")


class DetectorSettings(CarriedSettings, DetectorMode):
    id: Name = DETECTIONS
    modes: dict[Name, DetectorMode] = Field(default_factory=dict)


class Detector(Carried[DetectorSettings, Unit]):
    kind = "detector"
    Settings = DetectorSettings
    hears = (DOOR, JAMMING)

    def __init__(self, settings: DetectorSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._walls = terrain.walls(1.0)

    def validate(self) -> None:
        super().validate()
        number = sensors_of(self.entry).index(self.settings)
        self.settings.refuse_unseen_kinds(self.entry, "sensors", number)
        for name, mode in self.settings.modes.items():
            mode.refuse_unseen_kinds(self.entry, "sensors", number, "modes", name)

    def measure(self, unit: Unit, mode: DetectorSettings, row: int, step: Step) -> Reading:
        agents, positions = self.locate(mode, row, step)
        dx, dy = (positions[:, :2] - step.motion[row, :2]).T
        bearings = (np.arctan2(dy, dx) - step.motion[row, HEADING] + math.pi) % math.tau - math.pi
        columns = np.column_stack([positions, np.hypot(dx, dy), bearings])
        return {"mode": unit.mode, "objects": self.describe(agents, ("x", "y", "z", "distance", "bearing"), columns)}

    def locate(self, mode: DetectorSettings, row: int, step: Step) -> tuple[Ints, Floats]:
        """The agents that one member sees, nearest first, and their measured positions [k, 3]."""
        others = step.neighbours
        eye = mode.eye(self.entry, row, step)
        distances = np.hypot(others.motion[:, X] - eye[X], others.motion[:, Y] - eye[Y])
        near = np.flatnonzero((distances <= mode.range) & (others.agents != step.agents[row]))
        world = self.scenario.world
        if len(world.floors) > 1:
            near = near[world.floor_at(others.motion[near, Z]) == world.floor_at(step.motion[row : row + 1, Z])]
        near = near[np.argsort(distances[near], kind="stable")]
        kinds = self.entry.perceives if mode.detects is None else mode.detects
        seen = np.array([entry.kind in kinds for entry in self.scenario.entries])[others.entries[near]]
        bodies = (others.motion[near], others.radii[near], others.heights[near])
        _keep_visible(seen, eye, mode.field_of_view, self._walls, step.perception.leaves, *bodies)
        rows = near[seen][:_MOST_DETECTIONS]
        positions = others.motion[rows, :3]
        deviations = mode.deviations(distances[rows], interference_at(step, row, self.kind, mode.interference))
        if deviations.any():
            positions += deviations[:, None] * step.random.of(row).normal(mode.id, len(rows), 3)[0]
        return others.agents[rows], positions

    def describe(self, agents: Ints, keys: tuple[str, ...], columns: Floats) -> list[Reading]:
        objects = []
        for agent, values in zip(agents.tolist(), columns.round(3).tolist(), strict=True):
            identity = {"id": self.scenario.names[agent], "kind": self.scenario.entry_of(agent).kind}
            objects.append(identity | dict(zip(keys, values, strict=True)))
        return objects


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
