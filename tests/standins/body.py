"""The true body of a robot with two wheels. It does no I/O: time comes in as `now`."""

import bisect
import math
from dataclasses import dataclass
from typing import NamedTuple

STEP = 0.005  # seconds
TRACK = 0.30  # metres between the wheels
RESTING = 0.01  # m/s; a wheel that is slower than this, and is not driven, stands


class Pose(NamedTuple):
    x: float
    y: float
    heading: float


class Sample(NamedTuple):
    t: float
    pose: Pose
    v: float
    w: float


class Setpoint(NamedTuple):
    """What the motors were asked for at the time `t`."""

    t: float
    v: float
    w: float

    @property
    def is_stop(self) -> bool:
        return self.v == 0 and self.w == 0


@dataclass(frozen=True)
class Traits:
    delay: float = 0.02
    """Seconds before a setpoint has any effect."""
    lag: float = 0.08
    """The time constant with which the wheels follow it."""
    slip: float = 0.0
    """The share of the wheels' travel that does not move the body."""
    braking: float = 1.5
    """The most m/s² by which the wheels slow down."""

    def coasting_distance(self, speed: float) -> float:
        """How far the body goes on from a true speed, once a stop has taken effect."""
        braking = self.braking * (1 - self.slip)
        gentle = min(speed, braking * self.lag)  # Below this speed, the lag alone sets the deceleration.
        return (speed**2 - gentle**2) / (2 * braking) + gentle * self.lag

    def stopping_distance(self, speed: float) -> float:
        """How far the body goes on from a true speed, once a stop has arrived."""
        return speed * self.delay + self.coasting_distance(speed)


SLUGGISH = Traits(delay=0.15, lag=0.5, slip=0.2, braking=1.0)


class Body:
    def __init__(self, start: Pose, traits: Traits, now: float) -> None:
        self.traits = traits
        self.path = [Sample(now, start, 0.0, 0.0)]
        self.setpoints = [Setpoint(-math.inf, 0.0, 0.0)]
        self.wheels = (0.0, 0.0)
        """How far the left and the right wheel have rolled, with their slip."""
        self.travelled = 0.0
        """The length of the faster wheel's path over the floor, so that a turn on the spot counts too."""
        self._in_force = 0
        self._wheel_v = 0.0
        self._wheel_w = 0.0

    @property
    def latest(self) -> Sample:
        return self.path[-1]

    @property
    def is_driven(self) -> bool:
        return not self.setpoints[-1].is_stop

    def at(self, t: float) -> Sample:
        return self.path[max(0, bisect.bisect_right(self.path, t, key=lambda sample: sample.t) - 1)]

    def drive(self, v: float, w: float, now: float) -> None:
        last = self.setpoints[-1]
        if (v, w) != (last.v, last.w):
            self.setpoints.append(Setpoint(now, v, w))

    def advance(self, now: float) -> None:
        while self.latest.t + STEP <= now:
            self._step(self.latest.t + STEP)

    def travel_due_to(self, since: float, until: float = math.inf) -> float:
        """How much further it went because of the setpoints between two times. Its coasting does not count."""
        return self._travel_with_setpoints(until) - self._travel_with_setpoints(since)

    def _travel_with_setpoints(self, until: float) -> float:
        start = self.path[0]
        end = min(until, self.latest.t)
        twin = Body(start.pose, self.traits, start.t)
        twin.setpoints = [setpoint for setpoint in self.setpoints if setpoint.t < end]
        twin.drive(0.0, 0.0, end)
        twin.advance(self.latest.t + 10 * self.traits.lag + 1)
        return twin.travelled

    def _step(self, t: float) -> None:
        for later in self.setpoints[self._in_force + 1 :]:
            if later.t + self.traits.delay <= t:
                self._in_force += 1
        wanted = self.setpoints[self._in_force]
        self._wheel_v = self._follow(self._wheel_v, wanted.v)
        self._wheel_w = self._follow(self._wheel_w * TRACK / 2, wanted.w * TRACK / 2) / (TRACK / 2)
        left, right = self.wheels
        turn = self._wheel_w * TRACK / 2
        self.wheels = (left + (self._wheel_v - turn) * STEP, right + (self._wheel_v + turn) * STEP)

        v = self._wheel_v * (1 - self.traits.slip)
        w = self._wheel_w * (1 - self.traits.slip)
        x, y, heading = self.latest.pose
        x += v * STEP * math.cos(heading)
        y += v * STEP * math.sin(heading)
        self.path.append(Sample(t, Pose(x, y, math.remainder(heading + w * STEP, math.tau)), v, w))
        self.travelled += (abs(v) + abs(w) * TRACK / 2) * STEP

    def _follow(self, speed: float, wanted: float) -> float:
        if wanted == 0 and abs(speed) < RESTING:
            return 0.0
        change = (wanted - speed) * STEP / max(self.traits.lag, STEP)
        if change * speed < 0:
            change = math.copysign(min(abs(change), self.traits.braking * STEP), change)
        return speed + change
