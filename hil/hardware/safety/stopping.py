"""Refuses a drive command after which the body could not stop in time. Free of I/O; times are seconds.

The body is swept along the commanded arc, from its latest pose to where it would come to rest. It must stay inside its
fences, and must not touch a wall, a door leaf, a real body or anything that its own sensors report. It may always move
away from something that is already too near. A point in the plane is a complex number.
"""

import cmath
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats
from hil.core.beams import Points
from hil.core.findings import ProblemKind
from hil.core.scenario import Entry
from hil.hardware.localization.localizer import BodyState
from hil.hardware.localization.placement import Placement, compose
from hil.hardware.readings import Drive, Range, Scan, Switch
from hil.hardware.safety.barriers import Barrier, Barriers
from hil.hardware.safety.gate import Refused
from hil.hardware.safety.obstacles import Obstacles
from hil.hardware.safety.paths import Path, along_route, arc, sweep_speed
from hil.hardware.settings import Limits

_MAX_ROUTE_LENGTH = 10.0  # metres
_MIN_APPROACH = 1e-4  # metres by which a clearance must shrink to count as an approach
_ROUNDING = 1e-9  # metres
_NOISE_TOLERANCE = 3.5  # times the noise of a pose
_SIDEWAYS_SHIFTS = 8  # how many shifted copies of a path are tried within that tolerance
_OVERRUN_TOLERANCE = 0.02  # metres
_OVERRUN_NOISE_TOLERANCE = 4.5  # times the noise of a pose
_OVERRUN_LOOKAHEAD = 0.01  # seconds of motion that show whether the body is getting nearer to another
_MAY_BE_AT_ITS_FENCE = "it may already be at its fence (its pose is frozen or falls behind, or its wheels slip)"


class Overrun(NamedTuple):
    """The body has gone too far. The fields are the arguments of `Gate.disarm`."""

    reason: str
    kind: ProblemKind


class LiftInTheWay(NamedTuple):
    name: str
    is_silent: bool


@dataclass(frozen=True)
class _Detections:
    """The latest report of one sensor on the body."""

    sensor: str
    t: float
    points: Points
    """In the body's coordinate frame."""
    min_count: int = 1
    """How many of the points must be in the way for a refusal."""


class StoppingCheck:
    def __init__(self, entry: Entry, obstacles: Obstacles) -> None:
        self._entry = entry
        self._obstacles = obstacles
        self._barriers = Barriers(entry, obstacles)
        self._detections: dict[tuple[int, type], _Detections] = {}
        """By the device's number and the type of the reading."""
        self._best_fence_clearance = -math.inf
        """The largest clearance to the fences since the arming, but at most 0. It is 0 once the body was inside.

        From then on, `overrun` notices a body that is outside.
        """

    def restart(self) -> None:
        """Call this when the body is armed. It may be outside a fence then."""
        self._best_fence_clearance = -math.inf

    def add_reading(self, device: int, reading: Range | Scan | Switch, mount: Placement, t: float) -> None:
        """Store what a real sensor on the body reports. A scan must be relative to the body's centre."""
        shape = self._entry.shape
        if isinstance(reading, Scan):
            beams = np.array(reading.ranges) * np.exp(1j * np.array(reading.angles))
            # Points within the outline are the body itself. A single beam may have hit dust.
            detections = _Detections("lidar", t, beams[~shape.contains(beams.real, beams.imag)], min_count=2)
        elif isinstance(reading, Range):
            points = []
            if reading.too_near:
                points = [shape.rim(*mount)]
            elif reading.distance is not None:
                x, y, _ = compose(mount, (reading.distance, 0.0, 0.0))
                is_within = shape.footprint and shape.contains(np.array(x), np.array(y))
                points = [shape.rim(*mount) if is_within else complex(x, y)]
            detections = _Detections("range sensor", t, np.array(points, np.complex128))
        else:
            points = [shape.rim(*mount)] if reading.on else []
            # A bumper reports only changes, so its reading does not age.
            detections = _Detections("bumper", math.inf, np.array(points, np.complex128))
        self._detections[device, type(reading)] = detections

    def stale_body_nearby(self, body: BodyState, z: float, limits: Limits, now: float) -> str | None:
        """The name of a real body whose pose is stale, and that could since have come into this body's way."""
        needed = self._entry.radius + limits.stopping_distance(limits.speed)
        floor_at = self._obstacles.scenario.world.floor_at
        for others in self._obstacles.bodies.values():
            unseen_travel = others.unseen_travel(now)
            if others.entry is self._entry or not unseen_travel:
                continue
            for agent, other in others.positions.items():
                gap = abs(complex(other.x, other.y) - body.position) - others.entry.radius
                if gap < needed + unseen_travel and floor_at(other.z) == floor_at(z):
                    return self._obstacles.scenario.names[agent]
        return None

    def lift_in_the_way(
        self, drive: Drive, body: BodyState, z: float, limits: Limits, now: float
    ) -> LiftInTheWay | None:
        """A lift whose doorway the body is about to cross, although the car is not known to be open there."""
        shape = self._barriers.shape(body)
        speed = sweep_speed(drive, shape)
        travel = _travel_until_rest(speed, limits, now - body.t)
        for doorway, is_silent in self._barriers.lift_doorways(body, z, travel) if speed else ():
            if _first_hit([doorway], body, arc(drive, shape, travel).placed(body.position, body.heading)):
                return LiftInTheWay(doorway.name, is_silent)
        return None

    def check(
        self, drive: Drive, body: BodyState, z: float, limits: Limits, unmeasured_travel: float, now: float
    ) -> None:
        """Raises `Refused`. The body may be `unmeasured_travel` metres further on than its pose says."""
        shape = self._barriers.shape(body)
        if speed := sweep_speed(drive, shape):
            travel = _travel_until_rest(speed, limits, now - body.t)
            fences = self._barriers.fences(body, z, limits)
            solids = self._solids(body, z, travel, at_rest_at=now + limits.stopping_distance(speed) / speed)
            path = arc(drive, shape, travel).placed(body.position, body.heading)
            _refuse_if_hit([*fences, *solids], body, path)
            if drive.v and body.knows_heading and self._best_fence_clearance < 0:
                _refuse_if_it_stays_outside(fences, body, path)
            if unmeasured_travel:
                longer = arc(drive, shape, travel + unmeasured_travel).placed(body.position, body.heading)
                if _first_hit(fences, body, longer):
                    raise Refused(_MAY_BE_AT_ITS_FENCE)
        self._check_sensors(drive, limits, now)

    def check_route(self, drive: Drive, body: BodyState, z: float, limits: Limits, now: float) -> Drive:
        """For a vehicle that steers itself. Cuts the route, so that the vehicle stops in time even with no new command.

        The vehicle may drive up to a fence and is refused there, so that a route which leaves the fence fails the run.
        """
        corners = np.array([body.position, *itertools.starmap(complex, drive.route)])
        along = np.concatenate([[0.0], np.abs(np.diff(corners)).cumsum()])  # the distance to each corner
        shape = self._barriers.shape(body)
        fences = self._barriers.fences(body, z, limits)
        if drive.v:
            travel = _travel_until_rest(abs(drive.v), limits, now - body.t)
            _refuse_if_hit(fences, body, along_route(corners, body.heading, shape, travel)[0])
            self._check_sensors(drive, limits, now)

        free_length = min(along[-1], _MAX_ROUTE_LENGTH)
        path, distances = along_route(corners, body.heading, shape, free_length)
        stopping_distance = limits.stopping_distance(drive.top_speed or limits.speed)
        solids = self._solids(body, z, free_length, now + stopping_distance / limits.speed)
        solids += [doorway for doorway, _ in self._barriers.lift_doorways(body, z, free_length)]
        for fence in fences:
            free_length = min(free_length, _distance_to_hit(fence, path, distances))
        for solid in solids:
            free_length = min(free_length, _distance_to_hit(solid, path, distances) - stopping_distance)
        if free_length >= along[-1]:
            return drive

        route = []
        if free_length > 0:
            route = [*corners[1:][along[1:] < free_length], np.interp(free_length, along, corners)]
        return replace(drive, route=tuple((float(at.real), float(at.imag)) for at in route))

    def check_goal(self, point: complex, body: BodyState, z: float, limits: Limits) -> None:
        """For a robot that plans its own way, of which only the end is known. Raises `Refused`."""
        there = Path(np.array([point]), np.array([body.heading]))
        for fence in self._barriers.fences(body, z, limits):
            if fence.clearances(there)[0] < 0:
                raise Refused(f"it would not be inside {fence.name} at its goal")

    def overrun(self, body: BodyState, z: float, limits: Limits) -> Overrun | None:
        """A robot that brakes worse than its limits say can go too far, although all its commands passed the check."""
        tolerance = _OVERRUN_TOLERANCE + _OVERRUN_NOISE_TOLERANCE * body.noise
        here = Path(np.array([body.position]), np.array([body.heading]))
        fence_clearance = min(fence.clearances(here)[0] for fence in self._barriers.fences(body, z, limits))
        self._best_fence_clearance = max(self._best_fence_clearance, min(fence_clearance, 0.0))
        # While the body is outside, the best clearance also comes from a noisy pose.
        fence_tolerance = 2 * tolerance if self._best_fence_clearance < 0 else tolerance
        if fence_clearance < self._best_fence_clearance - fence_tolerance:
            return Overrun("it has run past its fence", "geofence")

        if body.is_moving:
            seconds = np.array([0.0, _OVERRUN_LOOKAHEAD])
            here_and_next = Path(body.position + body.velocity * seconds, body.heading + body.turn_rate * seconds)
            for other in self._barriers.real_bodies(body, z, until=-math.inf):  # where they were measured
                clearance, next_clearance = other.clearances(here_and_next)
                if clearance < -tolerance and next_clearance < clearance:
                    return Overrun(f"it has run into {other.name}", "obstacle")
        return None

    def _solids(self, body: BodyState, z: float, travel: float, at_rest_at: float) -> list[Barrier]:
        return [*self._barriers.walls_and_doors(body, z, travel), *self._barriers.real_bodies(body, z, at_rest_at)]

    def _check_sensors(self, drive: Drive, limits: Limits, now: float) -> None:
        shape = self._entry.shape
        speed = sweep_speed(drive, shape)
        for detections in self._detections.values() if speed else ():
            path = arc(drive, shape, _travel_until_rest(speed, limits, now - detections.t))
            offsets = detections.points[:, None] - path.points  # [detected points, poses of the path]
            distances = np.abs(offsets)
            is_hit = distances.min(axis=1) < shape.radius
            if shape.footprint:
                seen = offsets[is_hit] * np.exp(-1j * path.headings)
                is_hit = shape.contains(seen.real, seen.imag).any(axis=1)
            else:
                is_hit &= distances.min(axis=1) < distances[:, 0]
            if np.count_nonzero(is_hit) >= detections.min_count:
                raise Refused(f"its {detections.sensor} reported something in its way", "obstacle")


def _refuse_if_hit(barriers: Sequence[Barrier], body: BodyState, path: Path) -> None:
    if hit := _first_hit(barriers, body, path):
        verb = "leave" if hit.kind == "geofence" else "drive into"
        raise Refused(f"it was about to {verb} {hit.name}", hit.kind)


def _refuse_if_it_stays_outside(fences: Sequence[Barrier], body: BodyState, path: Path) -> None:
    """A body that reaches over a fence may drive back in, but not along the fence."""
    for fence in fences:
        if fence.has_a_distance:
            first, *_, last = fence.clearances(path).tolist()
            if first < -_OVERRUN_TOLERANCE - _OVERRUN_NOISE_TOLERANCE * body.noise and last < first + _ROUNDING:
                raise Refused(f"it reaches {-first:.2f} m out of {fence.name}, and was not on its way back", fence.kind)


def _first_hit(barriers: Sequence[Barrier], body: BodyState, path: Path) -> Barrier | None:
    """Noise in the pose must not stop a robot that passes close to a barrier, nor excuse one that drives at it.

    So a hit counts only if the path also hits something when it is shifted sideways, within the noise tolerance.
    """
    tolerance = _NOISE_TOLERANCE * body.noise

    def first_hit_on(path: Path) -> Barrier | None:
        return next((barrier for barrier in barriers if _hits(barrier, path, body.knows_heading, tolerance)), None)

    hit = first_hit_on(path)
    if hit is None or not body.knows_heading:
        return hit
    to_the_left = cmath.rect(1.0, body.heading + math.pi / 2)
    shifts = to_the_left * np.linspace(-tolerance, tolerance, _SIDEWAYS_SHIFTS)
    return hit if all(first_hit_on(path.placed(shift)) for shift in shifts) else None


def _hits(barrier: Barrier, path: Path, knows_heading: bool, tolerance: float) -> bool:
    """A path may overlap the barrier by the noise tolerance, less the distance by which it approaches the barrier."""
    clearances = barrier.clearances(path)
    at_start = clearances[0]
    # With an unknown heading, the whole path may lead straight at the barrier.
    smallest = clearances.min() if knows_heading else at_start - np.abs(np.diff(path.points)).sum()
    allowed_overlap = max(tolerance - (at_start - smallest), 0.0)
    return bool(smallest < -allowed_overlap and smallest < at_start - _MIN_APPROACH)


def _distance_to_hit(barrier: Barrier, path: Path, distances: Floats) -> float:
    """How far along a route the body first overlaps the barrier more than at the start. Infinite if it never does."""
    clearances = barrier.clearances(path)
    limit = min(clearances[0], 0.0) - _MIN_APPROACH
    first = int(np.argmax(clearances < limit))
    if first == 0:  # No point is below the limit, since the start never is.
        return math.inf
    ends = [first, first - 1]  # in this order, because `interp` needs rising clearances
    return float(np.interp(limit, clearances[ends], distances[ends]))


def _travel_until_rest(speed: float, limits: Limits, age: float) -> float:
    """How far the body gets from where it was `age` seconds ago, if it is stopped now."""
    return speed * max(age, 0.0) + limits.stopping_distance(speed)
