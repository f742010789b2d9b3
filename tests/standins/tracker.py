"""What a robot says about its pose: the truth with noise, or a lie."""

import math
import random
from dataclasses import dataclass

from tests.standins.body import Body, Pose, Sample


@dataclass(frozen=True)
class Frozen:
    """The pose stays as it was, and the stamp advances."""


@dataclass(frozen=True)
class Lagging:
    """The pose falls behind by `rate` seconds in each second."""

    rate: float = 0.5
    old_stamps: bool = False
    """Whether the stamp falls behind with it, as it does when reports wait in a queue."""


@dataclass(frozen=True)
class Glitch:
    """One report has this position."""

    x: float
    y: float


@dataclass(frozen=True)
class Zero:
    """The pose is 0, 0, 0, as some trackers report for a body that they have lost."""


Lie = Frozen | Lagging | Glitch | Zero


class Tracker:
    def __init__(self, interval: tuple[float, float] = (0.03, 0.3), noise: float = 0.0, seed: int = 0) -> None:
        """Each gap between reports is drawn from `interval`. `noise` is the standard deviation of x and of y."""
        self.noise = noise
        self._interval = interval
        self._random = random.Random(seed)
        self._due = -math.inf
        self._lie: Lie | None = None
        self._lying_since = math.inf

    def lie(self, lie: Lie | None, now: float) -> None:
        self._lie = lie
        self._lying_since = now

    def is_due(self, now: float) -> bool:
        """True once for each report."""
        if now < self._due:
            return False
        self._due = now + self._random.uniform(*self._interval)
        return True

    def report(self, body: Body, now: float) -> Sample:
        match self._lie:
            case Frozen():
                return body.at(self._lying_since)._replace(t=now)
            case Lagging(rate, old_stamps):
                then = now - rate * (now - self._lying_since)
                return self._noisy(body.at(then))._replace(t=then if old_stamps else now)
            case Glitch(x, y):
                self._lie = None
                return body.latest._replace(t=now, pose=Pose(x, y, body.latest.pose.heading))
            case Zero():
                return Sample(now, Pose(0.0, 0.0, 0.0), 0.0, 0.0)
        return self._noisy(body.latest)._replace(t=now)

    def _noisy(self, sample: Sample) -> Sample:
        x, y, heading = sample.pose
        return sample._replace(pose=Pose(self._random.gauss(x, self.noise), self._random.gauss(y, self.noise), heading))
