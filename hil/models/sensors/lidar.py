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
from hil.models.sensors.carried import JAMMING, Carried, CarriedSettings, Reading, Unit
from hil.models.sensors.interference import interference_at
from hil.models.sensors.view import Eye, View

_ANGLE, _COS, _SIN = range(3)  # the columns of a fan of beams
_ANGLE_TOLERANCE = 0.005  # radians by which `_rough_angle` can be wrong
_EDGE_ON = 1e-9  # m²; if the eye and a wall's ends span less area than this, the wall is seen edge-on and ignored
_FULL_CIRCLE = math.tau - 0.01  # radians; a wider field of view counts as all round

_Pose = tuple[float, float, float, float, float]  # the sensor's x, y, z, and the cosine and sine of its heading


class LidarMode(View):
    beams: Annotated[Whole, Field(ge=2, le=10_000)] = 360


class LidarSettings(CarriedSettings, LidarMode):
    id: Name = "scan"
    modes: dict[Name, LidarMode] = Field(default_factory=dict)


class Lidar(Carried[LidarSettings, Unit]):
    kind = "lidar"
    Settings = LidarSettings
    hears = (DOOR, JAMMING)

    def __init__(self, settings: LidarSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._walls = terrain.walls(math.ceil(max(mode.range for mode in self.modes.values())))

    def measure(self, unit: Unit, mode: LidarSettings, row: int, step: Step) -> Reading:
        others = step.neighbours
        first, increment, fan = _fan(mode.beams, mode.field_of_view)
        eye = mode.eye(self.entry, row, step)
        bodies = (others.agents, others.motion, others.radii, others.heights)
        ranges = np.empty(mode.beams)
        _scan(eye, fan, mode.range, self._walls, step.perception.leaves, step.agents[row], *bodies, ranges)
        interference = interference_at(step, row, self.kind, mode.interference)
        if mode.deviation(interference) or mode.noise_per_metre:
            errors = mode.deviations(ranges, interference) * _noise(step.random, mode.id, mode.beams)[row]
            ranges = np.where(ranges < mode.range, (ranges + errors).round(3).clip(0, mode.range), ranges)
        return {
            "mode": unit.mode,
            "angle_min": mode.heading + first,
            "angle_increment": increment,
            "range_max": mode.range,
            "ranges": ranges,
        }

    def publish(self, reading: Reading, row: int, step: Step) -> None:
        # Encoding a scan costs more than measuring it, and orjson encodes three times faster than `send`.
        step.send_json(row, self.settings.id, orjson.dumps(reading, option=orjson.OPT_SERIALIZE_NUMPY))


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
    leaves: Floats,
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
    for leaf in range(len(leaves)):
        _stop_at_wall(leaves, leaf, (x, y, z, cos, sin), reach, fan, ranges)
    for other in range(len(agents)):
        dx, dy = motion[other, X] - x, motion[other, Y] - y
        radius = radii[other]
        is_level = motion[other, Z] <= z < motion[other, Z] + heights[other]
        if agents[other] != me and is_level and radius < norm(dx, dy) < reach + radius:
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
