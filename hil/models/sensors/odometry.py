"""Odometry: a pose that is summed from the agent's own movements, so that its errors add up as well."""

import math
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from hil.core.messages import HEADING, X, Y
from hil.core.settings import Name, Number, Settings
from hil.core.step import Step
from hil.models.sensors.carried import Carried, CarriedSettings, Reading, Unit
from hil.models.sensors.interference import Deviation

Bias = Annotated[Number, Field(ge=-1, le=1)]


class OdometryMode(Settings):
    drift: Deviation = 0.01
    heading_drift: Deviation = 0.01
    scale_error: Bias = 0.0
    veer: Bias = 0.0


class OdometrySettings(CarriedSettings, OdometryMode):
    id: Name = "odometry"
    modes: dict[Name, OdometryMode] = Field(default_factory=dict)


@dataclass
class OdometryUnit(Unit):
    true: tuple[float, float, float] | None = None
    """x, y and heading at the last reading."""
    believed: tuple[float, float, float] = (0.0, 0.0, 0.0)
    read_at: float = 0.0


class Odometry(Carried[OdometrySettings, OdometryUnit]):
    kind = "odometry"
    Settings = OdometrySettings
    Unit = OdometryUnit

    def measure(self, unit: OdometryUnit, mode: OdometrySettings, row: int, step: Step) -> Reading:
        x, y, heading = step.motion[row, [X, Y, HEADING]].tolist()
        if unit.true is None:
            unit.believed, speed, turn_rate = (x, y, heading), 0.0, 0.0
        else:
            dx, dy, turn = x - unit.true[0], y - unit.true[1], math.remainder(heading - unit.true[2], math.tau)
            # Variances grow with the way travelled, so the drift is the same at any period, and none at rest.
            way, (along, aside, twist) = math.hypot(dx, dy), step.random.of(row).normal(mode.id, 3)[0].tolist()
            slip = mode.drift * math.sqrt(way) * complex(along, aside)
            move = complex(dx, dy) * (1 + mode.scale_error) * _facing(-unit.true[2]) + slip
            turn += mode.veer * way + mode.heading_drift * math.sqrt(way + abs(turn)) * twist
            place = complex(*unit.believed[:2]) + move * _facing(unit.believed[2])
            unit.believed = (place.real, place.imag, math.remainder(unit.believed[2] + turn, math.tau))
            elapsed = step.t - unit.read_at
            speed, turn_rate = (move * _facing(-turn / 2)).real / elapsed, turn / elapsed
        unit.true, unit.read_at = (x, y, heading), step.t
        values = zip(("x", "y", "heading", "v", "w"), (*unit.believed, speed, turn_rate), strict=True)
        return {"mode": unit.mode} | {key: round(value, 4) for key, value in values}


def _facing(angle: float) -> complex:
    """What turns a vector by this angle, when multiplied with it."""
    return complex(math.cos(angle), math.sin(angle))
