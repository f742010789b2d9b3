"""Odometry: a pose that is summed from the agent's own movements, so that its errors add up as well."""

import functools
import math
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from hil.core.dynamics import dynamics_of
from hil.core.messages import HEADING, X, Y
from hil.core.settings import Name, Number, Settings
from hil.core.step import Step
from hil.models.sensors.base import Reading, Sensor, SensorSettings, SensorState
from hil.models.sensors.interference import Deviation

Bias = Annotated[Number, Field(ge=-1, le=1)]


class OdometryMode(Settings):
    drift: Deviation = 0.01
    heading_drift: Deviation = 0.01
    scale_error: Bias = 0.0
    veer: Bias = 0.0


class OdometrySettings(SensorSettings, OdometryMode):
    id: Name = "odometry"
    modes: dict[Name, OdometryMode] = Field(default_factory=dict)


@dataclass
class OdometryUnit(SensorState):
    true: tuple[float, float, float] | None = None
    """x, y and heading at the last reading."""
    believed: tuple[float, float, float] = (0.0, 0.0, 0.0)
    read_at: float = 0.0


class Odometry(Sensor[OdometrySettings, OdometryUnit]):
    kind = "odometry"
    Settings = OdometrySettings
    range_of_sight = 0.0
    State = OdometryUnit

    @functools.cached_property
    def _grip(self) -> float:
        """Odometry counts the travel of the wheels, not that of the body."""
        dynamics = dynamics_of(self.entry)
        return 1.0 if dynamics is None else dynamics.grip

    def measure(self, unit: OdometryUnit, mode: OdometrySettings, row: int, step: Step) -> Reading:
        x, y, heading = step.motion[row, [X, Y, HEADING]].tolist()
        if unit.true is None:
            unit.believed = (x, y, heading)
            speed = 0.0
            turn_rate = 0.0
        else:
            dx, dy = (x - unit.true[0]) / self._grip, (y - unit.true[1]) / self._grip
            turn = math.remainder(heading - unit.true[2], math.tau) / self._grip
            # Variances grow with the distance travelled, so the drift is the same at any period, and zero at rest.
            distance = math.hypot(dx, dy)
            along, aside, twist = step.random.of(row).normal(mode.id, 3)[0].tolist()
            slip = mode.drift * math.sqrt(distance) * complex(along, aside)
            move = complex(dx, dy) * (1 + mode.scale_error) * _rotation(-unit.true[2]) + slip
            turn += mode.veer * distance + mode.heading_drift * math.sqrt(distance + abs(turn)) * twist
            position = complex(*unit.believed[:2]) + move * _rotation(unit.believed[2])
            unit.believed = (position.real, position.imag, math.remainder(unit.believed[2] + turn, math.tau))
            elapsed = step.t - unit.read_at
            speed = (move * _rotation(-turn / 2)).real / elapsed
            turn_rate = turn / elapsed
        unit.true = (x, y, heading)
        unit.read_at = step.t
        values = zip(("x", "y", "heading", "v", "w"), (*unit.believed, speed, turn_rate), strict=True)
        return {key: round(value, 4) for key, value in values}


def _rotation(angle: float) -> complex:
    """The factor that rotates a complex number by this angle."""
    return complex(math.cos(angle), math.sin(angle))
