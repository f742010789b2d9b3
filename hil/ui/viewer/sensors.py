"""The zones that sensors cover, and the points that lidars have hit."""

import cmath
import functools
from collections.abc import Iterator

import numpy as np
from viser import SceneApi

from hil.core.arrays import Floats
from hil.core.beams import MERGED, is_measured
from hil.core.messages import HEADING, TURN, VX, VY, VZ, Message, Source, X, Y, Z
from hil.core.scenario import Scenario
from hil.core.scene import Scene
from hil.core.time import to_ns, to_seconds
from hil.models import KINDS
from hil.models.sensors import view as mounting
from hil.models.sensors.mounts import Mount, fixed_view, mounts_of
from hil.models.sensors.view import height_of
from hil.record.scans import scan_points
from hil.ui.viewer import shapes
from hil.ui.viewer.view import ROOT, View

_ZONE_COLOUR = (200, 160, 0)
_HIT_COLOUR = (220, 30, 90)
_MOST_CARRIERS = 30
_OLDEST_SCAN = 2.0  # seconds
_ABOVE_THE_FLOOR = 0.03  # metres

_Latest = dict[tuple[str, str], Message]  # by sender and subject


def carriers(scenario: Scenario) -> list[str]:
    """The agents whose sensors are drawn even when they are not selected.

    These include every robot and sensor that is alone in its entry, because it may have a real lidar.
    """
    equipped = [entry for entry in scenario.entries if entry.sensors]
    singles = [entry for entry in scenario.entries if len(entry.names) == 1 and entry.kind in ("robot", "sensor")]
    return list(dict.fromkeys(name for entry in (*equipped, *singles) for name in entry.names))[:_MOST_CARRIERS]


class Sensors:
    def __init__(self, api: SceneApi, scenario: Scenario) -> None:
        self._scenario = scenario
        self._carriers = carriers(scenario)
        self._mounts_of = functools.cache(lambda number: mounts_of(scenario.entries[number]))
        fixed = [entry for entry in scenario.entries if entry.body.model == KINDS["sensor"]]
        zones = [_zone(start, fixed_view(entry)) for entry in fixed for start in entry.starts]
        self._fixed_zones = np.concatenate([np.empty((0, 2, 3)), *map(self._on_the_floor, zones)])
        self._zones = api.add_line_segments(f"{ROOT}/zones", self._fixed_zones, _ZONE_COLOUR, thickness=0.05)
        self._hits = api.add_point_cloud(
            f"{ROOT}/lidar", np.empty((0, 3)), _HIT_COLOUR, point_size=0.09, point_shape="circle", precision="float32"
        )

    def show(self, scene: Scene, messages: list[Message], view: View) -> None:
        self._zones.visible = self._hits.visible = view.shows_sensors
        if not view.shows_sensors:
            return
        world = self._scenario.world
        # A real sensor knows nothing of its simulated twin's mode.
        latest = {(each.sender, each.subject): each for each in messages if not is_measured(each.json)}
        names = {view.agent} if view.agent else set()
        fixed_zones = self._fixed_zones[:0]
        if not view.is_first_person:  # In first person, other agents' sensors would show what is round the corner.
            names.update(self._carriers)
            fixed_zones = self._fixed_zones
        carried = (self._on_the_floor(zone) for name in sorted(names) for zone in self._zones_of(name, scene, latest))
        zones = np.concatenate([fixed_zones, *carried])
        self._zones.points = zones[view.includes(world, zones[:, 0, Z])].astype(np.float32)
        recent = [each for each in messages if each.sender in names and scene.t - each.t <= _OLDEST_SCAN]
        scans = (self._hits_of(each, scene, latest, view) for each in recent if not _is_in_a_merge(each, recent))
        hits = np.concatenate([np.empty((0, 3)), *(scan for scan in scans if scan is not None)])
        self._hits.points = hits.astype(np.float32)

    def _zones_of(self, name: str, scene: Scene, latest: _Latest) -> Iterator[Floats]:
        for sensor, mount in self._mounts_of(self._scenario.entry_of_name(name).number).items():
            if mount.has_zone and (pose := self._pose(name, scene)) is not None:
                settings = _in_its_mode(mount, latest.get((name, sensor)))
                if settings is not None:
                    yield _zone(pose, settings)

    def _hits_of(self, message: Message, scene: Scene, latest: _Latest, view: View) -> Floats | None:
        """[k, 3]: the points of a lidar's scan, in world coordinates. None for any other message, or another floor."""
        if (points := scan_points(message)) is None:
            return None
        entry = self._scenario.entry_of_name(message.sender)
        # A simulated body moves after its sensors have measured, so they measure from the pose of the step before.
        lag = 0.0 if entry.real else to_seconds(min(entry.period_ns, message.stamp_ns))
        pose = self._pose(message.sender, scene, message.t - lag)
        if pose is None or not view.includes(self._scenario.world, pose[Z : Z + 1]):
            return None
        mount = self._mounts_of(entry.number).get(message.subject)
        settings = _in_its_mode(mount, latest.get((message.sender, message.subject))) if mount else None
        hits = _in_the_world(points, pose)
        hits[:, Z] += height_of(settings, entry)
        return hits

    def _pose(self, name: str, scene: Scene, t: float | None = None) -> Floats | None:
        """The agent's x, y, z and heading: as it is drawn, or else extrapolated along an arc to the recent time `t`."""
        entry = self._scenario.entry_of_name(name)
        number = self._scenario.numbers[name]
        if not entry.moves:
            return np.array(entry.starts[number - entry.first])
        if name not in scene:
            return None
        row = scene.agents.searchsorted(number)
        motion = scene.motion[row].tolist()
        if t is None:
            return np.array(motion[: HEADING + 1])
        age = float(scene.ages[row])
        if scene.sources[row] == Source.EXTRAPOLATED:  # Its age is that of a reading, but the pose is of its last step.
            age = min(age, to_seconds(to_ns(scene.t) % entry.period_ns))
        seconds = t - (scene.t - age)
        turn = motion[TURN] * seconds
        shift = complex(motion[VX], motion[VY]) * cmath.rect(seconds, turn / 2)
        return np.array(
            [motion[X] + shift.real, motion[Y] + shift.imag, motion[Z] + motion[VZ] * seconds, motion[HEADING] + turn]
        )

    def _on_the_floor(self, zone: Floats) -> Floats:
        world = self._scenario.world
        zone[..., Z] = world.floor_beneath(zone[0, 0, Z]).z + _ABOVE_THE_FLOOR
        return zone


def _in_its_mode(mount: Mount, reading: Message | None) -> mounting.View | None:
    """A sensor's settings as of its latest reading. None if it is off."""
    match reading and reading.body:
        case {"mode": str(mode)}:
            return mount.modes.get(mode)
    return mount.modes.get(mount.first_mode)


def _is_in_a_merge(message: Message, recent: list[Message]) -> bool:
    """Whether this is a real reading whose returns are also in a merged one. The agent reads only the merged one."""
    if not is_measured(message.json):
        return False
    twins = (each for each in recent if (each.sender, each.subject) == (message.sender, message.subject))
    return any(b'"source":"%s"' % MERGED.encode() in each.json for each in twins)


def _zone(pose: Floats, settings: mounting.View) -> Floats:
    x, y, z, heading = pose.tolist()
    offset = complex(*settings.origin) * cmath.rect(1.0, heading)
    origin = np.array([x + offset.real, y + offset.imag, z])
    return shapes.sector(origin, heading + settings.direction, settings.range, settings.field_of_view)


def _in_the_world(points: Floats, pose: Floats) -> Floats:
    """[k, 3]: the points [k, 2] of a body's frame, at the height of its base."""
    cos, sin = np.cos(pose[HEADING]), np.sin(pose[HEADING])
    placed: Floats = points @ np.array([[cos, sin, 0], [-sin, cos, 0]]) + pose[:HEADING]
    return placed
