"""A jammer. It only announces its position and strength, and each sensor computes the effect on its own readings."""

from typing import Literal

from pydantic import Field

from hil.core.messages import POSITION
from hil.core.settings import Fraction, Name, Positive, Settings
from hil.core.step import Step
from hil.core.time import to_seconds
from hil.models.sensors.base import Reading, Sensor, SensorSettings, SensorState
from hil.models.sensors.interference import Jamming

Jammable = Literal["camera", "detector", "lidar", "position_fix", "presence_radar", "radio", "range_finder"]

_PERIODS_IN_FORCE = 2  # so that one late message leaves no gap


class JammerMode(Settings):
    range: Positive = 10.0
    strength: Fraction = 1.0
    jams: tuple[Jammable, ...] = ("radio",)


class JammerSettings(SensorSettings, JammerMode):
    id: Literal["jamming"] = "jamming"
    publish: Literal[True] = True
    modes: dict[Name, JammerMode] = Field(default_factory=dict)


class Jammer(Sensor[JammerSettings, SensorState]):
    kind = "jammer"
    Settings = JammerSettings
    range_of_sight = 0.0
    can_fail = False

    def measure(self, unit: SensorState, mode: JammerSettings, row: int, step: Step) -> Reading:
        period = max(mode.period or 0, step.dt, to_seconds(self.entry.heartbeat_ns or self.entry.period_ns))
        lasts = _PERIODS_IN_FORCE * period + to_seconds(max(self.scenario.delays_to(self.entry)))
        x, y, z = step.motion[row, POSITION].round(3).tolist()
        return vars(Jamming((x, y, z), mode.range, mode.strength, mode.jams, lasts))

    def publish(self, reading: Reading, row: int, step: Step) -> None:
        step.send(row, self.settings.id, reading, latched=True)
