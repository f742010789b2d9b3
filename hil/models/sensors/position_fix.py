"""Position fixes, as from satellites or beacons: fresh noise on each, on top of an offset that wanders slowly."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from hil.core.settings import Name, Period
from hil.core.step import Step
from hil.models.sensors.base import JAMMING, Reading, Sensor, SensorSettings, SensorState
from hil.models.sensors.interference import Deviation, Noisy, interference_at
from hil.models.sensors.view import Mounted


class FixMode(Noisy, Mounted):
    drift: Deviation = 0.0
    drift_time: Period = 60.0


class FixSettings(SensorSettings, FixMode):
    id: Name = "fix"
    modes: dict[Name, FixMode] = Field(default_factory=dict)


@dataclass
class FixUnit(SensorState):
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)
    """In standard deviations, so that it carries over from one mode to another."""
    read_at: float | None = None


class PositionFix(Sensor[FixSettings, FixUnit]):
    kind = "position_fix"
    Settings = FixSettings
    range_of_sight = 0.0
    State = FixUnit
    hears = (JAMMING,)

    def measure(self, unit: FixUnit, mode: FixSettings, row: int, step: Step) -> Reading:
        wander, scatter = step.random.of(row).normal(mode.id, 2, 3)[0]
        # A first-order Gauss-Markov process, stepped exactly, so that its spread is the same at any period.
        kept = 0.0 if unit.read_at is None else math.exp((unit.read_at - step.t) / mode.drift_time)
        offset = kept * np.array(unit.offset) + math.sqrt(1 - kept**2) * wander
        unit.offset = tuple(offset.tolist())
        unit.read_at = step.t
        noise = mode.deviation(interference_at(step, row, self.kind, mode.interference))
        antenna = mode.mounted_pose(row, step)[:3]
        x, y, z = (antenna + mode.drift * offset + noise * scatter).round(3).tolist()
        return {"x": x, "y": y, "z": z, "deviation": round(math.hypot(noise, mode.drift), 3)}
