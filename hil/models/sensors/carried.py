"""What all carried sensors share: a period, modes, and readings that go both to the mind and onto the bus.

A sensor's own keys are its mode `default`. Each of its `modes` changes some of them, and `off` measures nothing.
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

DEFAULT, OFF = "default", "off"
AIRWAVES, JAMMING = "airwaves", "jamming"  # the subjects on which radios and jammers reach others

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
        if self.id in (AIRWAVES, COMMAND, DOOR, JAMMING, OVERRUN) and self.id != type(self).model_fields["id"].default:
            raise ValueError(f"the subject '{self.id}' has a meaning already. Give the sensor another `id`.")
        if built_in := self.modes.keys() & {DEFAULT, OFF}:
            raise ValueError(f"every sensor has the mode '{min(built_in)}' already. Give yours another name.")
        if self.mode not in (names := (DEFAULT, OFF, *self.modes)):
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
    """Whether injected faults of sensors apply to it."""

    def __init__(self, settings: Config, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self.modes = {DEFAULT: settings} | {
            name: settings.model_copy(update={key: getattr(changes, key) for key in changes.model_fields_set})
            for name, changes in settings.modes.items()
        }
        self._period_ns = to_ns(settings.period) if settings.period else 1

    @abstractmethod
    def measure(self, unit: State, mode: Config, row: int, step: Step) -> Reading:
        """One member's reading. `mode` is the settings, with the changes that its present mode makes."""

    def publish(self, reading: Reading, row: int, step: Step) -> None:
        step.send(row, self.settings.id, reading)

    def validate(self) -> None:
        settings, period = self.settings, to_seconds(self.entry.period_ns)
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
            self.measure(self.Unit(), self.settings, 0, step)  # Loads the kernels of one that starts later, too.
        if step.pose_is_stale:
            return  # A reading from a guessed place would mislead a real robot.
        for row, unit in enumerate(state):
            if unit.due_ns <= step.t_ns and unit.mode != OFF:
                unit.due_ns = next_multiple(step.t_ns + 1, self._period_ns)
                measured = self.measure(unit, self.modes[unit.mode], row, step)
                if reading := step.sensed(row, self.settings.id, measured) if self.can_fail else measured:
                    readings[row] = reading
                    if self.settings.publish:
                        self.publish(reading, row, step)

    def _switch(self, state: list[State], row: int, mode: str) -> None:
        if mode != OFF and mode not in self.modes:
            raise ValueError(f"'{self.settings.id}' has no mode '{mode}'. {suggest(mode, [*self.modes, OFF])}")
        state[row].mode = mode


def sensors_of(entry: Entry) -> list[CarriedSettings]:
    """The settings of all that an entry carries, in the order of its `sensors`."""
    return [
        load_class(part.model, Model).Settings.model_validate(part.settings)  # type: ignore[type-abstract]
        for part in entry.parts
        if part.model in SENSORS.values()
    ]
