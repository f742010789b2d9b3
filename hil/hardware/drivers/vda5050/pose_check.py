"""Compares a vehicle's positions with everything else that the vehicle reports about its motion.

The vehicle steers itself, so the safety gate does not know how it should move. A position is not believed if:

- it stays the same while the vehicle says that it drives;
- it moves much less than the vehicle's velocity says;
- it is far from a node that the vehicle has passed;
- it arrives later and later after its timestamp.

Noise, wheel slip and a constant delay do not count against a position.
"""

import cmath
import itertools
import math
from collections import deque
from dataclasses import dataclass

from hil.hardware.drivers.vda5050.reports import Position
from hil.hardware.drivers.vda5050.routes import Point, project

_FROZEN_FOR = 1.0  # seconds; twice as long if the vehicle also reports a velocity of zero
_SAME_POINT = 0.002  # metres
_SAME_HEADING = 0.005  # radians
_STANDING = 0.02  # m/s
_WINDOWS = (1.0, 2.0, 4.0)  # seconds over which velocity and positions are compared
_LEAST_SHARE = 0.6  # of the distance that the velocity gives; slipping wheels overstate it
_SLACK = 0.05  # metres
_LONGEST_GAP = 1.2  # seconds. In a longer gap between two positions, the velocity is unknown.
_STEADY_FOR = 0.35  # seconds. In a longer gap, the vehicle may also have stopped and started again.
_AT_LAST_NODE = 0.3  # metres; Nav2 stops within 0.25 of a goal
_AT_OTHER_NODE = 0.75  # metres; Nav2 counts a waypoint as passed at a distance of 0.7
_NODE_GRACE = 0.2  # seconds
_MOST_LAG = 0.8  # seconds
_LARGEST_LAG_STEP = 0.4  # seconds. One jump of the vehicle's clock must not count as lag.
_DRIFT = 0.02  # The vehicle's clock may run slower than the host's by this share.
_RECOVERY = 2.0  # seconds
_FRAME_EVIDENCE = 0.3  # metres of travel that must show that the velocity is in the map's coordinate frame
_JITTER_SAMPLES = 20  # The jitter is a moving average over about this number of positions.
_LARGEST_JITTER = 0.3  # metres
_MOST_KEPT_NODES = 100


@dataclass(frozen=True)
class _Sample:
    """Points and vectors of the plane are complex numbers here."""

    at: float
    point: complex
    velocities: tuple[complex, complex]
    """The velocity on the map, assuming that the vehicle reports in (0) its own coordinate frame or (1) the map's."""
    travels: tuple[complex, complex]
    """The integral of each of the two velocities over time."""


class PoseCheck:
    def __init__(self) -> None:
        self.problem: str | None = None
        """Why the position is not believed. Cleared once the position has moved and passed all tests for a while."""
        self._samples: deque[_Sample] = deque(maxlen=1000)
        self._jitter = 0.0
        """The mean distance of a position from the line between its neighbours in time."""
        self._jitter_count = 0
        self._anchor: Position | None = None
        self._anchored_at = math.inf
        self._shortfalls = 0
        self._distances: dict[str, tuple[Point, float]] = {}
        """By id, each released node's point and the smallest distance from it that the position has had."""
        self._passed: tuple[str, float, float] | None = None
        """The id of a passed node, how near to it the position must come, and when it was passed."""
        self._lag = 0.0
        self._stamps: dict[str, tuple[float, float]] = {}
        self._failed_at = -math.inf
        self._failed_point = 0j
        self._map_frame_evidence = 0.0
        self._measures_velocity = False

    @property
    def awaits_position(self) -> bool:
        """True if the vehicle has passed a node, and its reported position has not reached that node yet."""
        return self._passed is not None

    def change_map(self) -> None:
        """The next position is in other coordinates than those before."""
        self._samples.clear()
        self._anchor = None
        self._distances = {}
        self._passed = None

    def released(self, nodes: dict[str, Point], is_new_order: bool) -> None:
        kept = {} if is_new_order else dict(list(self._distances.items())[-_MOST_KEPT_NODES:])
        self._distances = kept | {name: (point, math.inf) for name, point in nodes.items()}

    def passed(self, node_id: str, is_last: bool, now: float) -> None:
        if node_id in self._distances and (self._passed is None or self._passed[0] != node_id):
            tolerance = _AT_LAST_NODE if is_last else _AT_OTHER_NODE
            self._passed = node_id, tolerance, now

    def velocity(self, position: Position, is_driving: bool) -> Point | None:
        """The velocity on the map, for the position that was added last."""
        if position.velocity is None or position.theta is None:
            return None
        if is_driving and not self._measures_velocity:
            return None  # Some vehicles send zeros in place of a measurement.
        own, on_map = self._samples[-1].velocities
        velocity = on_map if self._map_frame_evidence > _FRAME_EVIDENCE else own
        return velocity.real, velocity.imag

    def add(self, position: Position, topic: str, is_driving: bool, now: float) -> None:
        self._add_sample(position, now)
        problems = [
            self._frozen(position, is_driving, now),
            self._too_slow(now),
            self._far_from_node(now),
            self._late(position, topic, now),
        ]
        point = self._samples[-1].point
        if problem := next(filter(None, problems), None):
            if self.problem is None:
                self.problem = problem
                self._failed_point = point
            self._failed_at = now
        elif now - self._failed_at > _RECOVERY and abs(point - self._failed_point) > self._margin:
            self.problem = None

    @property
    def _margin(self) -> float:
        return _SLACK + 4 * self._jitter

    def _add_sample(self, position: Position, now: float) -> None:
        samples = self._samples
        point = complex(position.x, position.y)
        given = complex(*(position.velocity or (0.0, 0.0)))
        self._measures_velocity |= abs(given) > 0
        velocities = (given * cmath.rect(1.0, position.theta or 0.0), given)
        travels = samples[-1].travels if samples else (0j, 0j)
        gap = now - samples[-1].at if samples else math.inf
        if gap <= _LONGEST_GAP:
            # The slower sample counts, because the vehicle may have started or stopped at any time in between.
            own, on_map = min(samples[-1].velocities, velocities, key=lambda pair: abs(pair[0]))
            span = min(gap, _STEADY_FOR)
            travels = (travels[0] + own * span, travels[1] + on_map * span)
            self._infer_coordinate_frame(point - samples[-1].point, velocities)
        if len(samples) > 1 and now > samples[-2].at:
            before = samples[-2]
            middle = samples[-1]
            expected = before.point + (point - before.point) * (middle.at - before.at) / (now - before.at)
            self._jitter_count = min(self._jitter_count + 1, _JITTER_SAMPLES)
            deviation = min(abs(middle.point - expected), _LARGEST_JITTER)
            self._jitter += (deviation - self._jitter) / self._jitter_count
        samples.append(_Sample(now, point, velocities, travels))
        while samples[0].at < now - _WINDOWS[-1] - _LONGEST_GAP:
            samples.popleft()

    def _infer_coordinate_frame(self, step: complex, velocities: tuple[complex, complex]) -> None:
        """The standard asks for the velocity in the vehicle's coordinate frame, but vda-5050-lib uses the map's."""
        own, on_map = velocities
        if abs(own) > _STANDING:
            evidence = self._map_frame_evidence + (step * (on_map - own).conjugate()).real / abs(own)
            self._map_frame_evidence = min(max(evidence, -1.0), 1.0)

    def _frozen(self, position: Position, is_driving: bool, now: float) -> str | None:
        if not is_driving or self._anchor is None or _has_moved(self._anchor, position):
            self._anchor = position if is_driving else None
            self._anchored_at = now
        stands = self._measures_velocity and position.velocity and math.hypot(*position.velocity) < _STANDING
        if now - self._anchored_at >= _FROZEN_FOR * (2 if stands else 1):
            return "its position is frozen while it says that it drives"
        return None

    def _too_slow(self, now: float) -> str | None:
        latest = self._samples[-1]
        for window in _WINDOWS:
            first = next((each for each in reversed(self._samples) if each.at <= now - window), None)
            if first is None:
                continue
            claimed = min(abs(end - start) for start, end in zip(first.travels, latest.travels, strict=True))
            moved = abs(latest.point - first.point)
            if moved < _LEAST_SHARE * claimed - (self._margin if moved > _SAME_POINT else _SLACK):
                self._shortfalls += 1
                if self._shortfalls > 1:
                    return (
                        f"its position is frozen or lags: it moved {moved:.2f} m, and by its velocity {claimed:.2f} m"
                    )
                return None
        self._shortfalls = 0
        return None

    def _far_from_node(self, now: float) -> str | None:
        step = [(each.point.real, each.point.imag) for each in itertools.islice(reversed(self._samples), 2)]
        for name, (point, nearest) in self._distances.items():
            self._distances[name] = point, min(nearest, project(point, step)[0])
        if self._passed is None:
            return None
        name, tolerance, since = self._passed
        nearest = self._distances[name][1] if name in self._distances else 0.0
        if nearest <= tolerance + 2 * self._jitter:
            self._passed = None
        elif now - since >= _NODE_GRACE:
            return f"its position is frozen or lags: it has passed a node that is {nearest:.2f} m from there"
        return None

    def _late(self, position: Position, topic: str, now: float) -> str | None:
        if position.stamp is None:
            return None
        stamp, arrival = self._stamps.get(topic, (position.stamp, now))
        self._stamps[topic] = position.stamp, now
        if topic == "visualization" or "visualization" not in self._stamps:
            growth = (now - arrival) * (1 - _DRIFT) - (position.stamp - stamp)
            is_running = position.stamp > stamp
            self._lag = max(self._lag + min(growth, _LARGEST_LAG_STEP), 0.0) if is_running else 0.0
        return f"its positions arrive {self._lag:.1f} s later than they did" if self._lag > _MOST_LAG else None


def _has_moved(before: Position, after: Position) -> bool:
    turn = math.remainder((after.theta or 0.0) - (before.theta or 0.0), math.tau)
    return math.dist((before.x, before.y), (after.x, after.y)) > _SAME_POINT or abs(turn) > _SAME_HEADING
