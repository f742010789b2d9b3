"""Refuses a drive command after which the body could not stop in time. Free of I/O; times are seconds.

The body is swept along the commanded arc, from its latest pose to where it would come to rest. It must stay inside its
fences, and must not touch a wall, a door leaf, a real body or anything that its own sensors report. It may always move
away from something that is already too near. A point in the plane is a complex number.
"""

import cmath
import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats
from hil.core.findings import ProblemKind
from hil.core.scenario import Entry
from hil.hardware.driver import Limits
from hil.hardware.localization.localizer import BodyState
from hil.hardware.localization.placement import Placement, compose
from hil.hardware.readings import Drive, Range, Scan, Switch
from hil.hardware.safety.barriers import Barrier, Barriers, Points
from hil.hardware.safety.gate import Refused
from hil.hardware.safety.obstacles import Obstacles

_STRAIGHT = 1e-9  # radians; an arc that turns by less is a line
_SWEEP_STEP = 0.1  # metres between the points of a sweep
_MAX_SWEEP_STEPS = 100
_MAX_ROUTE_LENGTH = 10.0  # metres
_MIN_APPROACH = 1e-4  # metres by which a clearance must shrink to count as an approach
_NOISE_TOLERANCE = 3.5  # times the noise of a pose
_SIDEWAYS_SHIFTS = 8  # how many shifted copies of a path are tried within that tolerance
_OVERRUN_TOLERANCE = 0.02  # metres
_OVERRUN_NOISE_TOLERANCE = 4.5  # times the noise of a pose
_OVERRUN_LOOKAHEAD = 0.01  # seconds of motion that show whether the body is getting nearer to another


class Overrun(NamedTuple):
    """The body has gone too far. The fields are the arguments of `Gate.disarm`."""

    reason: str
    kind: ProblemKind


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
        """The largest clearance to the fences since the arming, but at most 0. It is 0 once the body was inside."""

    def restart(self) -> None:
        """Call this when the body is armed. It may be outside a fence then."""
        self._best_fence_clearance = -math.inf

    def add_reading(self, device: int, reading: Range | Scan | Switch, mount: Placement, t: float) -> None:
        """Store what a real sensor on the body reports. A scan must be relative to the body's centre."""
        radius = self._entry.radius
        on_the_rim = cmath.rect(radius, mount[2])
        if isinstance(reading, Scan):
            beams = np.array(reading.ranges) * np.exp(1j * np.array(reading.angles))
            # Nearer points are the body itself. A single beam may have hit dust.
            detections = _Detections("lidar", t, beams[np.abs(beams) > radius], min_count=2)
        elif isinstance(reading, Range):
            points = []
            if reading.too_near:
                points = [on_the_rim]
            elif reading.distance is not None:
                x, y, _ = compose(mount, (reading.distance, 0.0, 0.0))
                points = [complex(x, y)]
            detections = _Detections("range sensor", t, np.array(points, np.complex128))
        else:
            points = [on_the_rim] if reading.on else []
            # A bumper reports only changes, so its reading does not age.
            detections = _Detections("bumper", math.inf, np.array(points, np.complex128))
        self._detections[device, type(reading)] = detections

    def stale_body_nearby(self, body: BodyState, limits: Limits, now: float) -> str | None:
        """The name of a real body whose pose is stale, and that could since have come into this body's way."""
        needed = self._entry.radius + limits.stopping_distance(limits.speed)
        for others in self._obstacles.bodies.values():
            unseen_travel = others.unseen_travel(now)
            if others.entry is self._entry or not unseen_travel:
                continue
            for agent, other in others.positions.items():
                if abs(complex(other.x, other.y) - body.position) < needed + others.entry.radius + unseen_travel:
                    return self._obstacles.scenario.names[agent]
        return None

    def check(
        self, drive: Drive, body: BodyState, z: float, limits: Limits, unmeasured_travel: float, now: float
    ) -> None:
        """Raises `Refused`. The body may be `unmeasured_travel` metres further on than its pose says."""
        if drive.v == 0:
            return
        travel = _travel_until_rest(drive, limits, now - body.t)
        at_rest_at = now + limits.stopping_distance(drive.v) / abs(drive.v)
        fences = self._barriers.fences(limits)
        solids = self._solids(body, z, travel, at_rest_at)
        _refuse_if_hit([*fences, *solids], body, _path(body, drive, travel))
        if unmeasured_travel and _first_hit(fences, body, _path(body, drive, travel + unmeasured_travel)):
            raise Refused("it may already be at its fence (its pose is frozen or falls behind, or its wheels slip)")
        self._check_sensors(drive, limits, now)

    def check_route(self, drive: Drive, body: BodyState, z: float, limits: Limits, now: float) -> Drive:
        """For a vehicle that steers itself. Cuts the route, so that the vehicle stops in time even with no new command.

        The vehicle may drive up to a fence and is refused there, so that a route which leaves the fence fails the run.
        """
        corners = np.array([body.position, *itertools.starmap(complex, drive.route)])
        along = np.concatenate([[0.0], np.abs(np.diff(corners)).cumsum()])  # the distance to each corner
        fences = self._barriers.fences(limits)
        if drive.v:
            travel = _travel_until_rest(drive, limits, now - body.t)
            _refuse_if_hit(fences, body, np.interp(_sweep_distances(travel), along, corners))
            self._check_sensors(drive, limits, now)

        free_length = min(along[-1], _MAX_ROUTE_LENGTH)
        distances = _sweep_distances(free_length)
        points = np.interp(distances, along, corners)
        stopping_distance = limits.stopping_distance(drive.top_speed or limits.speed)
        solids = self._solids(body, z, free_length, now + stopping_distance / limits.speed)
        for fence in fences:
            free_length = min(free_length, _distance_to_hit(fence, points, distances))
        for solid in solids:
            free_length = min(free_length, _distance_to_hit(solid, points, distances) - stopping_distance)
        if free_length >= along[-1]:
            return drive

        route = []
        if free_length > 0:
            route = [*corners[1:][along[1:] < free_length], np.interp(free_length, along, corners)]
        return replace(drive, route=tuple((float(at.real), float(at.imag)) for at in route))

    def overrun(self, body: BodyState, z: float, limits: Limits) -> Overrun | None:
        """A robot that brakes worse than its limits say can go too far, although all its commands passed the check."""
        tolerance = _OVERRUN_TOLERANCE + _OVERRUN_NOISE_TOLERANCE * body.noise
        here = np.array([body.position])
        fence_clearance = min(fence.clearances(here)[0] for fence in self._barriers.fences(limits))
        self._best_fence_clearance = max(self._best_fence_clearance, min(fence_clearance, 0.0))
        # While the body is outside, the best clearance also comes from a noisy pose.
        fence_tolerance = 2 * tolerance if self._best_fence_clearance < 0 else tolerance
        if fence_clearance < self._best_fence_clearance - fence_tolerance:
            return Overrun("it has run past its fence", "geofence")

        if body.is_moving:
            here_and_next = np.array([body.position, body.position + body.velocity * _OVERRUN_LOOKAHEAD])
            for other in self._barriers.real_bodies(z, until=-math.inf):  # where they were measured
                clearance, next_clearance = other.clearances(here_and_next)
                if clearance < -tolerance and next_clearance < clearance:
                    return Overrun(f"it has run into {other.name}", "obstacle")
        return None

    def _solids(self, body: BodyState, z: float, travel: float, at_rest_at: float) -> list[Barrier]:
        return [*self._barriers.walls_and_doors(body, z, travel), *self._barriers.real_bodies(z, until=at_rest_at)]

    def _check_sensors(self, drive: Drive, limits: Limits, now: float) -> None:
        for detections in self._detections.values():
            arc = _arc(drive, _travel_until_rest(drive, limits, now - detections.t))
            distances = np.abs(detections.points[:, None] - arc)  # [detected points, points of the arc]
            nearest = distances.min(axis=1)
            is_touched = nearest < self._entry.radius
            is_approached = nearest < distances[:, 0]
            if np.count_nonzero(is_touched & is_approached) >= detections.min_count:
                raise Refused(f"its {detections.sensor} reported something in its way", "obstacle")


def _refuse_if_hit(barriers: Sequence[Barrier], body: BodyState, path: Points) -> None:
    if hit := _first_hit(barriers, body, path):
        verb = "leave" if hit.kind == "geofence" else "drive into"
        raise Refused(f"it was about to {verb} {hit.name}", hit.kind)


def _first_hit(barriers: Sequence[Barrier], body: BodyState, path: Points) -> Barrier | None:
    """`path` holds the positions that the body's centre will pass, starting with its present position.

    Noise in the pose must not stop a robot that passes close to a barrier, nor excuse a robot that drives straight at
    it. So a hit counts only if the path also hits something when it is shifted sideways, within the noise tolerance.
    """
    tolerance = _NOISE_TOLERANCE * body.noise

    def first_hit_on(path: Points) -> Barrier | None:
        return next((barrier for barrier in barriers if _hits(barrier, path, body.knows_heading, tolerance)), None)

    hit = first_hit_on(path)
    if hit is None or not body.knows_heading:
        return hit
    to_the_left = cmath.rect(1.0, body.heading + math.pi / 2)
    shifts = to_the_left * np.linspace(-tolerance, tolerance, _SIDEWAYS_SHIFTS)
    return hit if all(first_hit_on(path + shift) for shift in shifts) else None


def _hits(barrier: Barrier, path: Points, knows_heading: bool, tolerance: float) -> bool:
    """A path may overlap the barrier by the noise tolerance, less the distance by which it approaches the barrier."""
    clearances = barrier.clearances(path)
    at_start = clearances[0]
    # With an unknown heading, the whole path may lead straight at the barrier.
    smallest = clearances.min() if knows_heading else at_start - np.abs(np.diff(path)).sum()
    allowed_overlap = max(tolerance - (at_start - smallest), 0.0)
    return bool(smallest < -allowed_overlap and smallest < at_start - _MIN_APPROACH)


def _distance_to_hit(barrier: Barrier, points: Points, distances: Floats) -> float:
    """How far along a route the body first overlaps the barrier more than at the start. Infinite if it never does."""
    clearances = barrier.clearances(points)
    limit = min(clearances[0], 0.0) - _MIN_APPROACH
    first = int(np.argmax(clearances < limit))
    if first == 0:  # No point is below the limit, since the start never is.
        return math.inf
    ends = [first, first - 1]  # in this order, because `interp` needs rising clearances
    return float(np.interp(limit, clearances[ends], distances[ends]))


def _travel_until_rest(drive: Drive, limits: Limits, age: float) -> float:
    """How far the body gets from where it was `age` seconds ago, if it is stopped now."""
    return abs(drive.v) * max(age, 0.0) + limits.stopping_distance(drive.v)


def _sweep_distances(length: float) -> Floats:
    return length * _shares(min(math.ceil(length / _SWEEP_STEP), _MAX_SWEEP_STEPS) + 2)


@functools.cache
def _shares(count: int) -> Floats:
    return np.linspace(0.0, 1.0, count)


def _path(body: BodyState, drive: Drive, length: float) -> Points:
    """Points on the commanded arc, in the world."""
    return body.position + cmath.rect(1.0, body.heading) * _arc(drive, length)


def _arc(drive: Drive, length: float) -> Points:
    """Points on the commanded arc, in the body's coordinate frame. The first point is the body's position."""
    seconds = _sweep_distances(length) / abs(drive.v)
    half_turns = drive.w * seconds / 2
    if abs(half_turns[-1]) < _STRAIGHT:
        return (drive.v * seconds).astype(np.complex128)
    points: Points = 2 * drive.v / drive.w * np.sin(half_turns) * np.exp(1j * half_turns)
    return points
