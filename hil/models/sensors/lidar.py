"""A 2D lidar: horizontal beams that stop at walls, door leaves and bodies.

Each obstacle is tested only against the beams that point at it, so a scan costs little more than one test per beam
and one per obstacle.
"""

import functools
import math
from typing import Annotated

import numpy as np
import orjson
from pydantic import Field

from hil.core.arrays import Floats, Ints
from hil.core.beams import nearest_in_each_beam
from hil.core.geometry.primitives import norm
from hil.core.geometry.segments import BOTTOM, TOP
from hil.core.geometry.spatial_index import Walls, slots_at
from hil.core.geometry.terrain import Terrain
from hil.core.kernel import kernel, subroutine
from hil.core.messages import DOOR, X, Y, Z
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import Name, Whole
from hil.core.step import Step
from hil.models.sensors.base import JAMMING, Reading, Sensor, SensorSettings, SensorState
from hil.models.sensors.interference import interference_at
from hil.models.sensors.scenery import scenery_around
from hil.models.sensors.view import Eye, View, points_by_now

_ANGLE, _COS, _SIN = range(3)  # the columns of a fan of beams
_ANGLE_TOLERANCE = 0.005  # radians by which `_rough_angle` can be wrong
_EDGE_ON = 1e-9  # m²; if the eye and a wall's ends span less area than this, the wall is seen edge-on and ignored
_FULL_CIRCLE = math.tau - 0.01  # radians; a wider field of view counts as all round

_Pose = tuple[float, float, float, float, float]  # the sensor's x, y, z, and the cosine and sine of its heading


class LidarMode(View):
    beams: Annotated[Whole, Field(ge=2, le=10_000)] = 360


class LidarSettings(SensorSettings, LidarMode):
    id: Name = "scan"
    modes: dict[Name, LidarMode] = Field(default_factory=dict)


class Lidar(Sensor[LidarSettings, SensorState]):
    kind = "lidar"
    Settings = LidarSettings
    hears = (DOOR, JAMMING)

    def __init__(self, settings: LidarSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self.range_of_sight = max(mode.range_from_body for mode in self.modes.values())
        self._walls = terrain.walls(math.ceil(max(mode.range for mode in self.modes.values())))

    def measure(self, state: SensorState, settings: LidarSettings, row: int, step: Step) -> Reading:
        first, increment, _ = _fan(settings.beams, settings.field_of_view)
        ranges = cast_beams(settings, settings.beams, self._walls, self.entry, row, step)
        return {
            "origin": settings.origin,
            "angle_min": settings.direction + first,
            "angle_increment": increment,
            "range_max": settings.range,
            "ranges": with_errors(ranges, settings, settings.id, self.kind, row, step),
        }

    def is_twin_of(self, real: Reading) -> bool:
        return "ranges" in real

    def merge(self, simulated: Reading, real: Reading, settings: LidarSettings, row: int, step: Step) -> Reading:
        """Each beam gets the nearer of its own range and that of the real returns in it."""
        points = points_by_now(real, row, step)
        assert points is not None
        first, increment = simulated["angle_min"], simulated["angle_increment"]
        ranges, _ = nearest_in_each_beam(points - complex(*settings.origin), first, increment, settings.beams)
        widest_hole = math.ceil(2 * real["angle_increment"] / increment)
        ranges = _without_holes(ranges, widest_hole, is_all_round=settings.field_of_view > _FULL_CIRCLE)
        return simulated | {"ranges": np.minimum(simulated["ranges"], ranges.round(3))}

    def publish(self, reading: Reading, row: int, step: Step) -> None:
        # Encoding a scan costs more than measuring it, and orjson encodes three times faster than `send`.
        step.send_json(row, self.settings.id, orjson.dumps(reading, option=orjson.OPT_SERIALIZE_NUMPY))


def cast_beams(view: View, beams: int, walls: Walls, entry: Entry, row: int, step: Step) -> Floats:
    """The true range of each beam of one member's sensor. The walls must be indexed for the sensor's range."""
    others = step.neighbours
    eye = view.eye(entry, row, step)
    segments, _, radii = scenery_around(eye, view.range, row, step)
    bodies = (others.agents, others.motion, radii, others.heights)
    ranges = np.empty(beams)
    _scan(eye, _fan(beams, view.field_of_view)[2], view.range, walls, segments, step.agents[row], *bodies, ranges)
    return ranges


def with_errors(ranges: Floats, view: View, sensor: str, sensor_type: str, row: int, step: Step) -> Floats:
    """Add noise to the returns, lose some, and make up others that are nearer than the truth."""
    interference = interference_at(step, row, sensor_type, view.interference)
    if view.deviation(interference) or view.noise_per_metre:
        errors = view.deviations(ranges, interference) * _noise(step.random, sensor, len(ranges))[row]
        ranges = np.where(ranges < view.range, (ranges + errors).round(3).clip(0, view.range), ranges)
    if view.miss_probability or view.false_probability:
        misses, phantoms, shares = step.random.of(row).uniform(f"{sensor} errors", 3, len(ranges))[0]
        returns = np.where(misses < view.miss_probability, view.range, ranges)
        ranges = np.where(phantoms < view.false_probability, (shares * ranges).round(3), returns)
    return ranges


def _without_holes(ranges: Floats, widest: int, is_all_round: bool) -> Floats:
    """Real returns do not fall one into each beam. A beam between two close returns gets the range of one of them."""
    hits = np.flatnonzero(np.isfinite(ranges))
    if not len(hits):
        return ranges
    beyond = len(ranges) if is_all_round else 2 * len(ranges) + widest
    hits_around = np.concatenate([hits[-1:] - beyond, hits, hits[:1] + beyond])
    beams = np.arange(len(ranges))
    following = hits_around.searchsorted(beams)
    before, after = hits_around[following - 1], hits_around[following]
    closer = np.where(beams - before < after - beams, before, after)
    return np.where(after - before <= widest + 1, ranges[closer % len(ranges)], ranges)


@functools.lru_cache(maxsize=8)
def _noise(random: Random, sensor: str, beams: int) -> Floats:
    """[n, beams]. One draw for a whole population costs a fraction of one draw for each member."""
    return random.normal(sensor, beams)


@functools.cache
def _fan(beams: int, field_of_view: float) -> tuple[float, float, Floats]:
    """The first beam's angle, the angle between beams, and the fan [beams, 3]. A full circle repeats no beam."""
    is_all_round = field_of_view > _FULL_CIRCLE
    half = math.pi if is_all_round else field_of_view / 2
    angles, increment = np.linspace(-half, half, beams, endpoint=not is_all_round, retstep=True)
    return -half, float(increment), np.column_stack([angles, np.cos(angles), np.sin(angles)])


@kernel
def _scan(
    eye: Eye,
    fan: Floats,
    reach: float,
    walls: Walls,
    segments: Floats,
    me: int,
    agents: Ints,
    motion: Floats,
    radii: Floats,
    heights: Floats,
    ranges: Floats,
) -> None:
    """Fill in `ranges`, to a millimetre. This works in the sensor's coordinate frame, where the fan is fixed."""
    for beam in range(len(fan)):
        ranges[beam] = math.inf
    x, y, z, heading = eye
    cos, sin = math.cos(heading), math.sin(heading)
    for slot in slots_at(walls.grid, x, y):
        _stop_at_wall(walls.segments, walls.grid.items[slot], (x, y, z, cos, sin), reach, fan, ranges)
    for segment in range(len(segments)):
        _stop_at_wall(segments, segment, (x, y, z, cos, sin), reach, fan, ranges)
    for other in range(len(agents)):
        dx, dy = motion[other, X] - x, motion[other, Y] - y
        radius = radii[other]
        is_level = motion[other, Z] <= z < motion[other, Z] + heights[other]
        if agents[other] != me and is_level and 0 < radius < norm(dx, dy) < reach + radius:
            _stop_at_disc(cos * dx + sin * dy, cos * dy - sin * dx, radius, fan, ranges)
    for beam in range(len(fan)):
        ranges[beam] = min(np.rint(ranges[beam] * 1000) / 1000, reach)


@subroutine
def _stop_at_wall(walls: Floats, wall: int, pose: _Pose, reach: float, fan: Floats, ranges: Floats) -> None:
    x, y, z, cos, sin = pose
    ax, ay = walls[wall, 0] - x, walls[wall, 1] - y
    bx, by = walls[wall, 2] - x, walls[wall, 3] - y
    area = ax * by - ay * bx
    is_near = max(min(ax, bx), -max(ax, bx), min(ay, by), -max(ay, by)) < reach
    if not (is_near and walls[wall, BOTTOM] <= z < walls[wall, TOP] and abs(area) > _EDGE_ON):
        return
    ax, ay = cos * ax + sin * ay, cos * ay - sin * ax
    bx, by = cos * bx + sin * by, cos * by - sin * bx
    if area < 0:  # Go counter-clockwise from a to b.
        ax, ay, bx, by = bx, by, ax, ay
    low, high = _rough_angle(ax, ay), _rough_angle(bx, by)
    if high < low - 1:  # The wall crosses the angle ±π, behind the sensor.
        high += math.tau
    for turn in range(-1, 2):
        for beam in _beams_between(low + turn * math.tau, high + turn * math.tau, fan):
            # Two walls that share an end agree on which side of it a beam is, so no beam slips through a corner.
            past_a = ax * fan[beam, _SIN] - ay * fan[beam, _COS]
            before_b = by * fan[beam, _COS] - bx * fan[beam, _SIN]
            if past_a >= 0 and before_b >= 0:
                ranges[beam] = min(ranges[beam], abs(area) / (past_a + before_b))


@subroutine
def _stop_at_disc(x: float, y: float, radius: float, fan: Floats, ranges: Floats) -> None:
    centre = _rough_angle(x, y)
    half = math.asin(radius / norm(x, y))
    for turn in range(-1, 2):
        for beam in _beams_between(centre - half + turn * math.tau, centre + half + turn * math.tau, fan):
            ahead = x * fan[beam, _COS] + y * fan[beam, _SIN]
            aside = x * fan[beam, _SIN] - y * fan[beam, _COS]
            if ahead > 0 and abs(aside) < radius:
                ranges[beam] = min(ranges[beam], ahead - math.sqrt(radius * radius - aside * aside))


@subroutine
def _beams_between(low: float, high: float, fan: Floats) -> range:
    """The beams between two rough angles, and perhaps a few more."""
    first, last = fan[0, _ANGLE], fan[len(fan) - 1, _ANGLE]
    low = max(low - _ANGLE_TOLERANCE, first)
    high = min(high + _ANGLE_TOLERANCE, last + _ANGLE_TOLERANCE)
    if high < low:
        return range(0)
    per_radian = (len(fan) - 1) / (last - first)
    return range(math.ceil((low - first) * per_radian), min(int((high - first) * per_radian) + 1, len(fan)))


@subroutine
def _rough_angle(x: float, y: float) -> float:
    """An approximate atan2(y, x), several times faster. A parabola replaces the arctangent in the first octant."""
    slope = min(abs(x), abs(y)) / max(abs(x), abs(y))
    angle = slope * (math.pi / 4 + 0.273 * (1 - slope))
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0 else angle, y)
