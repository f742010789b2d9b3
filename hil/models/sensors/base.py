"""What all carried sensors share: a period, modes, and readings that go to the mind and are also published.

A sensor's own keys are its mode `default`. Each of its `modes` changes some of those keys, and `off` measures nothing.
Once a real sensor has sent a reading under the same id, the two are merged, and neither is given alone.
"""

import functools
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

import pydantic
from pydantic import Field, model_validator

from hil.core.agent import OVERRUN
from hil.core.arrays import Floats
from hil.core.beams import MERGED, SIMULATED, is_measured
from hil.core.errors import SettingError, suggest
from hil.core.faults import biased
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

_COMMON_KEYS = {"type", "id", "period", "publish"}

Reading = dict[str, Any]


class SensorSettings(Settings):
    """The keys of every sensor. A type of sensor subclasses this to add its own."""

    type: str
    id: Name = "sensor"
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
        for name in self.modes:
            self.in_mode(name)
        return self

    def in_mode(self, name: str) -> Self:
        """These settings with the changes of one of their `modes`."""
        changes = self.modes[name]
        if isinstance(changes, Settings):
            changes = changes.model_dump(exclude_unset=True)
        own_keys = type(self).model_fields.keys() - SensorSettings.model_fields.keys()
        if not isinstance(changes, dict):
            raise ValueError(f"the mode '{name}' must be keys with values. {suggest('', sorted(own_keys))}")
        for key in changes.keys() - own_keys:
            raise ValueError(f"the mode '{name}' cannot change '{key}'. {suggest(key, sorted(own_keys))}")
        try:
            return self.model_validate(self.model_dump(exclude_unset=True, exclude={"mode", "modes"}) | changes)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"`{key}`: " for key in first["loc"][:1])
            raise ValueError(f"in the mode '{name}', {where}{first['msg'].removeprefix('Value error, ')}") from None


@dataclass
class SensorState:
    """The state of the sensor that one member carries. A subclass gives each of its own fields a default."""

    mode: str = DEFAULT
    due_ns: int = 0
    real: Reading | None = None
    """The latest reading of the real sensor with the same id."""


Config = TypeVar("Config", bound=SensorSettings)
Memory = TypeVar("Memory", bound=SensorState)


class Sensor(Model[Config, list[Memory]]):
    """The base of every type of sensor. It is stepped before the mind of the agent that carries it."""

    kind = "sensor"
    Settings: ClassVar[type[Any]] = SensorSettings
    State: ClassVar[type[Any]] = SensorState
    can_fail: ClassVar[bool] = True
    """Whether injected sensor faults apply to this type of sensor."""
    real_lifetime: ClassVar[float] = 1.0
    """The seconds for which a real reading is merged. With only an older one, the sensor is silent."""

    def __init__(self, settings: Config, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self.modes = {DEFAULT: settings} | {name: settings.in_mode(name) for name in settings.modes}
        self._period_ns = to_ns(settings.period) if settings.period else 1

    @property
    def number(self) -> int:
        """The sensor's index in the entry's `sensors`, for the path of a `SettingError`."""
        return [sensor.id for sensor in sensors_of(self.entry)].index(self.settings.id)

    @abstractmethod
    def measure(self, state: Memory, settings: Config, row: int, step: Step) -> Reading | None:
        """One member's reading, or None for none. `settings` have the changes of the present mode applied."""

    def with_bias(self, settings: Config, motion: Floats, reading: Reading, bias: dict[str, float]) -> Reading:
        """A reading under the fault `bias`. By default, each amount is added to the numbers under its key."""
        changed: Reading = biased(reading, bias)
        return changed

    def is_twin_of(self, real: Reading) -> bool:
        """Whether `merge` can use this reading of a real sensor."""
        return False

    def merge(self, simulated: Reading, real: Reading, settings: Config, row: int, step: Step) -> Reading:
        """What the real sensor would read if the simulated world were there too."""
        raise NotImplementedError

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
            raise SettingError(problem, "sensors", self.number, "period")
        if not issubclass(self.State, SensorState):
            problem = f"{type(self).__name__}.State must be a dataclass that derives from hil.SensorState."
            raise SettingError(problem, "sensors", self.number, "type")

    def start(self, motion: Floats, random: Random) -> list[Memory]:
        return [self.State(self.settings.mode) for _ in motion]

    def step(self, state: list[Memory], step: Step) -> None:
        readings: dict[int, Reading] = {}
        step.ports[self.settings.id] = Port(readings, functools.partial(self._switch, state))
        if step.t_ns == 0:
            # This loads the kernels now, even if the sensor is first used later in the run.
            self.measure(self.State(), self.settings, 0, step)
        if self.settings.id in self.entry.real_sensors:
            state[0].real = next(filter(self.is_twin_of, real_readings(step, self.settings.id)[::-1]), state[0].real)
        else:  # A resumed run may have left its devices behind.
            state[0].real = None
        if step.pose_is_stale:
            return  # A reading from a guessed pose would mislead a real robot.
        for row, own in enumerate(state):
            if own.due_ns <= step.t_ns and own.mode != OFF:
                own.due_ns = next_multiple(step.t_ns + 1, self._period_ns)
                if (reading := self._read(own, row, step)) is not None:
                    readings[row] = reading
                    if self.settings.publish:
                        self.publish(reading, row, step)
                step.on_progress()

    def _read(self, state: Memory, row: int, step: Step) -> Reading | None:
        settings = self.modes[state.mode]
        reading = self.measure(state, settings, row, step)
        if reading is not None and not isinstance(reading, dict):
            raise TypeError(f"{type(self).__name__}.measure must return a dict or None, not a {type(reading).__name__}")
        if reading is not None and self.can_fail and step.perception.faults:
            reading = self._with_faults(reading, settings, row, step, named=False if state.real else None)
        if reading is not None and state.real is not None:
            if step.t - state.real["stamp"] > self.real_lifetime:
                return None
            # The device has applied the faults of the whole agent to its half. A fault that names the id strikes both.
            reading = self._with_faults(self.merge(reading, state.real, settings, row, step), settings, row, step, True)
        if reading is None:
            return None
        return {"mode": state.mode, **reading, "stamp": step.pose_time, "source": MERGED if state.real else SIMULATED}

    def _with_faults(
        self, reading: Reading, settings: Config, row: int, step: Step, named: bool | None
    ) -> Reading | None:
        add_bias = functools.partial(self.with_bias, settings, step.motion[row])
        return step.sensed(row, settings.id, reading, add_bias, named)

    def _switch(self, state: list[Memory], row: int, mode: str) -> None:
        if mode != OFF and mode not in self.modes:
            raise ValueError(f"'{self.settings.id}' has no mode '{mode}'. {suggest(mode, [*self.modes, OFF])}")
        state[row].mode = mode


def real_readings(step: Step, subject: str) -> list[Reading]:
    """What the real sensors of an agent, which is alone in its entry, have sent since its last step."""
    name = step.name(0)
    return [
        each.body for each in step.inbox if (each.subject, each.sender) == (subject, name) and is_measured(each.json)
    ]


def stored_keys(settings: SensorSettings) -> dict[str, Any]:
    """The keys for an entry's part. With those that `sensors_of` needs, so that it can do without the user's code."""
    common = settings.model_dump(mode="json", include=_COMMON_KEYS) if ":" in settings.type else {}
    return settings.model_dump(mode="json", exclude_unset=True) | common


def sensors_of(entry: Entry) -> list[SensorSettings]:
    """The settings of an entry's `sensors`, in their order. Of a user's own type, only the keys of every sensor."""
    return [
        load_class(part.model, Model).Settings.model_validate(part.settings)  # type: ignore[type-abstract]
        if part.model in SENSORS.values()
        else SensorSettings.model_construct(**{key: part.settings[key] for key in _COMMON_KEYS})
        for part in entry.sensors
    ]
