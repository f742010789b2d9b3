"""Refuses a drive command after which the body could not stop in time. Free of I/O; times are seconds.

The body is swept along the commanded arc, from its latest pose to where it would come to rest. It must stay inside
its fences, and short of walls, door leaves, real bodies and whatever its own sensors report. It may always move away
from something that it is too near already. A point in the plane is a complex number.
"""

import cmath
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hil.core.arrays import Floats
from hil.core.findings import ProblemKind
from hil.core.geometry.segments import at_height, enclosed, offsets_to
from hil.core.scenario import Entry, Rectangle
from hil.hardware.driver import Limits
from hil.hardware.localization.localizer import BodyState
from hil.hardware.localization.placement import Placement, compose
from hil.hardware.readings import Drive, Range, Scan, Switch
from hil.hardware.safety.gate import Refused
from hil.hardware.safety.obstacles import Obstacles

Points = np.ndarray[Any, np.dtype[np.complex128]]

_STEP = 0.1  # metres between the points of a sweep
_MOST_STEPS = 100
_LONGEST_ROUTE = 10.0  # metres
_NOISE_SLACK = 3.5  # times the noise of a pose
_NEARBY = 1.0  # metres that it may move before the walls near it are picked anew
_LEAST_APPROACH = 1e-4  # metres
_FAR = 1e6
_HAIR = 1e-9  # metres, so that the way of a body that stands is still a segment
_SHIFTS = 8
_LONGEST_PREDICTION = 1.5  # seconds
_OVERRUN, _OVERRUN_NOISE = 0.02, 4.5  # metres, and times the noise of a pose


@dataclass(frozen=True)
class _Barrier:
    kind: ProblemKind
    name: str
    gaps: Callable[[Points], Floats]
    """For each place of the body's centre, the room that is left."""


@dataclass(frozen=True)
class _Sensed:
    t: float
    points: Points
    """In the body's frame."""
    least_count: int
    """How many of them must be in the way. One beam of a lidar alone may be dust."""
    sensor: str


class StoppingCheck:
    def __init__(self, entry: Entry, obstacles: Obstacles) -> None:
        self._entry, self._obstacles, self._world = entry, obstacles, obstacles.scenario.world
        floor = self._world.floor_at(entry.starts[0, 2])
        self._outline, self._holes = (
            edges[edges[:, 4] == floor] for edges in (self._world.outlines, self._world.holes)
        )
        self._sensed: dict[tuple[int, type], _Sensed] = {}
        self._near: tuple[complex, float, Floats] = (0j, -1.0, self._world.walls)
        """A centre, a distance, and the walls within that distance of it."""
        self._best_room = -math.inf
        """The nearest that it has been to the inside of its fences since it was armed; 0 once it has been inside."""

    def sense(self, device: int, reading: Range | Scan | Switch, mount: Placement, t: float) -> None:
        """Take what a real sensor on the body reports. A scan is as seen from the body's centre."""
        radius = self._entry.radius
        rim = [cmath.rect(radius, mount[2])]
        if isinstance(reading, Scan):
            points = np.array(reading.ranges) * np.exp(1j * np.array(reading.angles))
            sensed = _Sensed(t, points[np.abs(points) > radius], 2, "lidar")  # The rest is the body itself.
        elif isinstance(reading, Range):
            ahead = [] if reading.distance is None else [complex(*compose(mount, (reading.distance, 0.0, 0.0))[:2])]
            sensed = _Sensed(t, np.array(rim if reading.too_near else ahead, np.complex128), 1, "range sensor")
        else:
            sensed = _Sensed(math.inf, np.array(rim if reading.on else [], np.complex128), 1, "bumper")
        self._sensed[device, type(reading)] = sensed

    def unseen_body(self, body: BodyState, limits: Limits, now: float) -> str | None:
        """The name of a real body that has gone stale, and could have come into its way since."""
        room = self._entry.radius + limits.stopping_distance(limits.speed)
        for others in self._obstacles.bodies.values():
            if others.entry is not self._entry and (reach := others.reach(now)):
                for agent, other in others.positions.items():
                    if abs(complex(other.x, other.y) - body.position) < room + others.entry.radius + reach:
                        return self._obstacles.scenario.names[agent]
        return None

    def check(self, drive: Drive, body: BodyState, z: float, limits: Limits, ahead: float, now: float) -> None:
        """Raises `Refused`. The body may be `ahead` metres further on than its pose says."""
        if drive.v == 0:
            return
        travel = _travel(drive, limits, now - body.t)
        facing = cmath.rect(1.0, body.heading)
        bodies = self._bodies(z, stop_at=now + limits.stopping_distance(drive.v) / abs(drive.v))
        barriers = (*self._fences(limits), *self._walls_and_doors(body, z, travel), *bodies)
        _keep_clear(barriers, body, body.position + facing * _arc(drive, travel))
        if ahead and _first_hit(self._fences(limits), body, body.position + facing * _arc(drive, travel + ahead)):
            raise Refused("it may already be at its fence (its pose is frozen or falls behind, or its wheels slip)")
        self._heed_sensors(drive, limits, now)

    def check_route(self, drive: Drive, body: BodyState, z: float, limits: Limits, now: float) -> Drive:
        """For a vehicle that steers itself. Its route is cut where it must stand even if it is told nothing more.

        It is let up to a fence and refused there, so that a route which leaves the fence fails the run.
        """
        corners = np.array([body.position, *itertools.starmap(complex, drive.route)])
        along = np.concatenate([[0.0], np.abs(np.diff(corners)).cumsum()])
        if drive.v:
            passed = np.interp(_distances(_travel(drive, limits, now - body.t)), along, corners)
            _keep_clear(self._fences(limits), body, passed)
            self._heed_sensors(drive, limits, now)
        free = min(along[-1], _LONGEST_ROUTE)
        distances = _distances(free)
        points = np.interp(distances, along, corners)
        stopping = limits.stopping_distance(drive.top_speed or limits.speed)
        solids = (*self._walls_and_doors(body, z, free), *self._bodies(z, stop_at=now + stopping / limits.speed))
        for barriers, spare in ((self._fences(limits), 0.0), (solids, stopping)):
            for gaps in (barrier.gaps(points) for barrier in barriers):
                least = min(gaps[0], 0.0) - _LEAST_APPROACH
                if first := int(np.argmax(gaps < least)):
                    ends = [first, first - 1]
                    free = min(free, np.interp(least, gaps[ends], distances[ends]) - spare)
        if free >= along[-1]:
            return drive
        kept = [*corners[1:][along[1:] < free], np.interp(free, along, corners)] if free > 0 else []
        return replace(drive, route=tuple((float(at.real), float(at.imag)) for at in kept))

    def restart(self) -> None:
        """It has been armed, perhaps outside a fence."""
        self._best_room = -math.inf

    def overrun(self, body: BodyState, z: float, limits: Limits) -> Refused | None:
        """A robot that brakes worse than its limits say can get too far on commands that all passed the check."""
        here = np.array([body.position])
        slack = _OVERRUN + _OVERRUN_NOISE * body.noise
        room = min(fence.gaps(here)[0] for fence in self._fences(limits))
        self._best_room = max(self._best_room, min(room, 0.0))
        # From outside, the best pose so far is a noisy one too.
        if room < self._best_room - (2 * slack if self._best_room < 0 else slack):
            return Refused("it has run past its fence", "geofence")
        onward = np.array([body.position, body.position + body.velocity * 0.01])
        for other in self._bodies(z, stop_at=-math.inf) if body.is_moving else ():
            gap, next_gap = other.gaps(onward)
            if next_gap < gap < -slack:
                return Refused(f"it has run into {other.name}", "obstacle")
        return None

    def _heed_sensors(self, drive: Drive, limits: Limits, now: float) -> None:
        for sensed in self._sensed.values():
            distances = np.abs(sensed.points[:, None] - _arc(drive, _travel(drive, limits, now - sensed.t)))
            least = distances.min(axis=1)
            if np.count_nonzero((least < self._entry.radius) & (least < distances[:, 0])) >= sensed.least_count:
                raise Refused(f"its {sensed.sensor} reported something in its way", "obstacle")

    def _fences(self, limits: Limits) -> list[_Barrier]:
        fences = [_Barrier("geofence", "the world", functools.partial(self._within, self._world.bounds))]
        if limits.geofence is not None:
            fences.insert(0, _Barrier("geofence", "its geofence", functools.partial(self._within, limits.geofence)))
        if len(self._outline) or len(self._holes):
            fences.append(_Barrier("geofence", "its floor", self._on_the_floor))
        return fences

    def _within(self, area: Rectangle, at: Points) -> Floats:
        (left, bottom), (right, top) = area
        room: Floats = np.minimum.reduce([at.real - left, right - at.real, at.imag - bottom, top - at.imag])
        return room - self._entry.radius

    def _on_the_floor(self, at: Points) -> Floats:
        """Only the centre counts, since the edges of a floor also run where two of its parts meet."""
        points = _as_rows(at)
        is_on = ~enclosed(points, self._holes)
        if len(self._outline):
            is_on &= enclosed(points, self._outline)
        return np.where(is_on, _FAR, -_FAR)

    def _walls_and_doors(self, body: BodyState, z: float, travel: float) -> Iterator[_Barrier]:
        centre, distance, walls = self._near
        needed = self._entry.radius + travel
        if abs(body.position - centre) + needed > distance:
            centre, distance, walls = body.position, needed + _NEARBY, self._world.walls
            walls = walls[np.linalg.norm(offsets_to(np.array([body.x, body.y]), walls), axis=1) <= distance]
            self._near = (centre, distance, walls)
        for what, segments in (("a wall", walls), ("a door", self._obstacles.leaves)):
            if len(segments := segments[at_height(segments, z, self._entry.height)]):
                yield _Barrier("obstacle", what, functools.partial(_gaps_to, segments, self._entry.radius))

    def _bodies(self, z: float, stop_at: float) -> Iterator[_Barrier]:
        """Each real body takes up the way that it will have gone by the time that this one can stand."""
        entry = self._entry
        for others in self._obstacles.bodies.values():
            seconds = min(max(stop_at - others.t, 0.0), _LONGEST_PREDICTION)
            for agent, (x, y, other_z, vx, vy) in others.positions.items():
                if others.entry is not entry and -others.entry.height < other_z - z < entry.height:
                    way = np.array([[x, y, x + vx * seconds + _HAIR, y + vy * seconds]])
                    gaps = functools.partial(_gaps_to, way, entry.radius + others.entry.radius)
                    yield _Barrier("obstacle", f"'{self._obstacles.scenario.names[agent]}'", gaps)


def _gaps_to(segments: Floats, reach: float, at: Points) -> Floats:
    distances: Floats = np.linalg.norm(offsets_to(_as_rows(at), segments), axis=2).min(axis=1)
    return distances - reach


def _first_hit(barriers: Sequence[_Barrier], body: BodyState, path: Points) -> _Barrier | None:
    """`path` holds the places that the body's centre will pass, from where it is.

    A noisy pose must not stop a robot that passes close by, nor excuse one that drives straight at something. So the
    path may be moved sideways by the noise, and a short approach may end inside by the rest of it.
    """
    slack = _NOISE_SLACK * body.noise

    def hit_on(path: Points) -> _Barrier | None:
        for barrier in barriers:
            gaps = barrier.gaps(path)
            here = gaps[0]
            least = gaps.min() if body.knows_heading else here - np.abs(np.diff(path)).sum()
            if least < -max(slack - (here - least), 0.0) and least < here - _LEAST_APPROACH:
                return barrier
        return None

    hit = hit_on(path)
    if hit is None or not body.knows_heading:
        return hit
    shifts = cmath.rect(1.0, body.heading + math.pi / 2) * np.linspace(-slack, slack, _SHIFTS)
    return hit if all(hit_on(path + shift) for shift in shifts) else None


def _keep_clear(barriers: Sequence[_Barrier], body: BodyState, path: Points) -> None:
    if hit := _first_hit(barriers, body, path):
        verb = "leave" if hit.kind == "geofence" else "drive into"
        raise Refused(f"it was about to {verb} {hit.name}", hit.kind)


def _travel(drive: Drive, limits: Limits, age: float) -> float:
    """How far the body gets from where it was `age` seconds ago, if it is stopped now."""
    return abs(drive.v) * max(age, 0.0) + limits.stopping_distance(drive.v)


def _distances(length: float) -> Floats:
    return np.linspace(0.0, length, min(math.ceil(length / _STEP), _MOST_STEPS) + 2)


def _arc(drive: Drive, length: float) -> Points:
    """Points on the commanded arc, in the body's frame. The first is where the body is."""
    seconds = _distances(length) / abs(drive.v)
    half_turns = drive.w * seconds / 2
    points: Points = drive.v * seconds * np.sinc(half_turns / math.pi) * np.exp(1j * half_turns)
    return points


def _as_rows(at: Points) -> Floats:
    return np.column_stack([at.real, at.imag])
