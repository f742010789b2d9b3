"""What all carried sensors share: a period, modes, and readings that go to the mind and are also published.

A sensor's own keys are its mode `default`. Each of its `modes` changes some of those keys, and `off` measures nothing.
"""

import functools
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

from pydantic import Field, model_validator

from hil.core.agent import OVERRUN
from hil.core.arrays import Floats
from hil.core.errors import SettingError, suggest
from hil.core.geometry.terrain import Terrain
from hil.core.messages import COMMAND, DOOR
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import Name, Period, Settings
from hil.core.step import Port, Step
from hil.core.time import next_multiple, to_ns, to_seconds
from hil.core.user_code.classes import load_class
from hil.models.sensors import SENSORS

DEFAULT = "default"
OFF = "off"
AIRWAVES = "airwaves"  # the subject on which radios transmit
JAMMING = "jamming"  # the subject on which jammers announce themselves

Reading = dict[str, Any]


class CarriedSettings(Settings):
    type: str
    id: Name
    period: Period | None = None
    publish: bool = True
    mode: Name = DEFAULT
    modes: dict[Name, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        is_reserved = self.id in (AIRWAVES, COMMAND, DOOR, JAMMING, OVERRUN)
        if is_reserved and self.id != type(self).model_fields["id"].default:
            raise ValueError(f"the subject '{self.id}' has a meaning already. Give the sensor another `id`.")
        if built_in := self.modes.keys() & {DEFAULT, OFF}:
            raise ValueError(f"every sensor has the mode '{min(built_in)}' already. Give yours another name.")
        names = (DEFAULT, OFF, *self.modes)
        if self.mode not in names:
            raise ValueError(f"there is no mode '{self.mode}'. {suggest(self.mode, names)}")
        return self


@dataclass
class Unit:
    """The state of the sensor that one member carries."""

    mode: str = DEFAULT
    due_ns: int = 0


Config = TypeVar("Config", bound=CarriedSettings)
State = TypeVar("State", bound=Unit)


class Carried(Model[Config, list[State]]):
    Unit: ClassVar[type[Any]] = Unit
    can_fail: ClassVar[bool] = True
    """Whether injected sensor faults apply to this type of sensor."""

    def __init__(self, settings: Config, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self.modes = {DEFAULT: settings}
        for name, changes in settings.modes.items():
            changed = {key: getattr(changes, key) for key in changes.model_fields_set}
            self.modes[name] = settings.model_copy(update=changed)
        self._period_ns = to_ns(settings.period) if settings.period else 1

    @abstractmethod
    def measure(self, unit: State, mode: Config, row: int, step: Step) -> Reading:
        """One member's reading. `mode` is the sensor's settings, with the changes of its present mode applied."""

    def publish(self, reading: Reading, row: int, step: Step) -> None:
        step.send(row, self.settings.id, reading)

    def validate(self) -> None:
        settings = self.settings
        period = to_seconds(self.entry.period_ns)
        numbers = [number for number, other in enumerate(sensors_of(self.entry)) if other.id == settings.id]
        if len(numbers) > 1:
            remedy = "Keep one." if settings.type in ("jammer", "radio") else "Give each its own `id`."
            raise SettingError(f"two sensors have the id '{settings.id}'. {remedy}", "sensors", numbers[1])
        if settings.period and settings.period < period:
            problem = f"a sensor cannot be faster than its agent, whose period is {period:g} s."
            raise SettingError(problem, "sensors", numbers[0], "period")

    def start(self, motion: Floats, random: Random) -> list[State]:
        return [self.Unit(self.settings.mode) for _ in motion]

    def step(self, state: list[State], step: Step) -> None:
        readings: dict[int, Reading] = {}
        step.ports[self.settings.id] = Port(readings, functools.partial(self._switch, state))
        if step.t_ns == 0:
            # This loads the kernels now, even if the sensor is first used later in the run.
            self.measure(self.Unit(), self.settings, 0, step)
        if step.pose_is_stale:
            return  # A reading from a guessed pose would mislead a real robot.
        for row, unit in enumerate(state):
            if unit.due_ns <= step.t_ns and unit.mode != OFF:
                unit.due_ns = next_multiple(step.t_ns + 1, self._period_ns)
                measured = self.measure(unit, self.modes[unit.mode], row, step)
                reading = step.sensed(row, self.settings.id, measured) if self.can_fail else measured
                if reading:
                    readings[row] = reading
                    if self.settings.publish:
                        self.publish(reading, row, step)

    def _switch(self, state: list[State], row: int, mode: str) -> None:
        if mode != OFF and mode not in self.modes:
            raise ValueError(f"'{self.settings.id}' has no mode '{mode}'. {suggest(mode, [*self.modes, OFF])}")
        state[row].mode = mode


def sensors_of(entry: Entry) -> list[CarriedSettings]:
    """The settings of all sensors that an entry carries, in the order of its `sensors`."""
    return [
        load_class(part.model, Model).Settings.model_validate(part.settings)  # type: ignore[type-abstract]
        for part in entry.parts
        if part.model in SENSORS.values()
    ]
