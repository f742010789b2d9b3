"""Reads faults: those of a scenario's `faults` list, and those injected into a live run."""

from collections.abc import Collection
from typing import Annotated, Any, Self, cast

from pydantic import BeforeValidator, Field, model_validator

from hil.config.document import Document
from hil.core.errors import InputError, SettingError, suggest
from hil.core.faults import DRIVE_FAULTS, FAULTS_BETWEEN_ENTRIES, LINK_FAULTS, SENSOR_FAULTS, Fault, FaultType
from hil.core.random import hash_text
from hil.core.scenario import ROBOT, Entry, Scenario
from hil.core.settings import Duration, Name, Number, Period, Settings
from hil.core.time import NEVER, parse_duration, to_ns, to_seconds
from hil.models import KINDS
from hil.models.sensors.base import sensors_of


def _signed_duration(value: object) -> float:
    text = str(value).strip()
    return -parse_duration(text[1:]) if text.startswith("-") else parse_duration(text)


Probability = Annotated[Number, Field(gt=0, le=1)]
Names = Annotated[
    tuple[Name, ...],
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [value], json_schema_input_type=str | list[str]
    ),
    Field(min_length=1),
]


class FaultSettings(Settings):
    at: Duration = 0.0
    lasts: Period | None = None

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        """The fields of the `Fault`, except its times. Raises `SettingError` if the fault could have no effect."""
        return self.model_dump(include={"probability", "subject", "sensor", "drift", "factor"})


class MessageFault(FaultSettings):
    sender: Names | None = None
    receiver: Names | None = None
    subject: Name | None = None

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        senders = _entry_numbers(self.sender, "sender", scenario)
        receivers = _entry_numbers(self.receiver, "receiver", scenario)
        return super().fields(scenario) | {"senders": senders, "receivers": receivers}


class Delay(MessageFault):
    by: Period

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        return super().fields(scenario) | {"shift_ns": to_ns(self.by)}


class Jitter(MessageFault):
    up_to: Period

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        return super().fields(scenario) | {"shift_ns": to_ns(self.up_to)}


class RandomMessageFault(MessageFault):
    probability: Probability = 1.0


class Partition(FaultSettings):
    agents: Names

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        return {"senders": _entry_numbers(self.agents, "agents", scenario)}


class AgentFault(FaultSettings):
    agent: Name

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        try:
            agents = scenario.select(self.agent)
        except InputError as error:
            raise SettingError(str(error), "agent") from None
        return super().fields(scenario) | {"agents": (agents.start, agents.stop)}


class SensorFault(AgentFault):
    sensor: Name | None = None

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        fields = super().fields(scenario)
        sensors = _measuring_sensors(scenario.entry_of(fields["agents"][0]))
        if self.sensor is not None and self.sensor not in sensors:
            raise SettingError(
                f"'{self.agent}' carries no sensor '{self.sensor}'. {suggest(self.sensor, sensors)}", "sensor"
            )
        return fields


class Dropout(SensorFault):
    probability: Probability = 1.0


class Bias(SensorFault):
    x: Number = 0.0
    y: Number = 0.0
    heading: Number = 0.0
    distance: Number = 0.0

    @model_validator(mode="after")
    def _is_not_zero(self) -> Self:
        if not (self.x or self.y or self.heading or self.distance):
            raise ValueError("say what is biased, and by how much: `x`, `y`, `heading` or `distance`.")
        return self

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        return super().fields(scenario) | {"bias": self.model_dump(include={"x", "y", "heading", "distance"})}


class Jam(AgentFault):
    def fields(self, scenario: Scenario) -> dict[str, Any]:
        fields = super().fields(scenario)
        kind = scenario.entry_of(fields["agents"][0]).kind
        if kind != "door":
            raise SettingError(f"'{self.agent}' is a {kind}, and only a door can jam.", "agent")
        return fields


class DriveFault(AgentFault):
    def fields(self, scenario: Scenario) -> dict[str, Any]:
        fields = super().fields(scenario)
        entry = scenario.entry_of(fields["agents"][0])
        if entry.body.settings["kind"] != ROBOT:
            raise SettingError(
                f"'{self.agent}' is a {entry.body.settings['kind']}, and this fault is for a robot.", "agent"
            )
        return fields


class Lag(DriveFault):
    by: Annotated[Period, Field(le=60)]

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        return super().fields(scenario) | {"shift_ns": to_ns(self.by)}


class Overspeed(DriveFault):
    factor: Annotated[Number, Field(gt=1, le=10)]


class ClockSkew(AgentFault):
    by: Annotated[float, BeforeValidator(_signed_duration, json_schema_input_type=float | str)] = 0.0
    drift: Annotated[Number, Field(gt=-1, le=1)] = 0.0

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        if not (self.by or self.drift):
            raise SettingError("say how wrong the clock is, with `by` or `drift`.")
        _entry_numbers((self.agent,), "agent", scenario)  # This raises an error unless `agent` is a whole entry.
        return super().fields(scenario) | {"shift_ns": to_ns(self.by)}


class Corrupt(AgentFault):
    probability: Probability = 0.01


FAULTS: dict[str, type[FaultSettings]] = {
    "delay": Delay,
    "jitter": Jitter,
    "loss": RandomMessageFault,
    "duplication": RandomMessageFault,
    "partition": Partition,
    "dropout": Dropout,
    "freeze": SensorFault,
    "bias": Bias,
    "lag": Lag,
    "overspeed": Overspeed,
    "stall": DriveFault,
    "jam": Jam,
    "clock_skew": ClockSkew,
    "corrupt": Corrupt,
    "unplug": AgentFault,
}


def resolve_faults(document: Document, items: list[dict[str, Any]], scenario: Scenario) -> tuple[Fault, ...]:
    return tuple(_fault(document, item, scenario, 0, str(n), "faults", n) for n, item in enumerate(items))


def parse_fault(with_devices: Collection[str], text: str, scenario: Scenario, earliest_ns: int, number: int) -> Fault:
    """Parse one item of a `faults` list from YAML. `number` is the number of the order that injects the fault."""
    document = Document("the fault", text)
    merged = [entry.id for entry in scenario.entries if entry.is_merged]
    if merged and (kinds := document.data.keys() & FAULTS_BETWEEN_ENTRIES):
        problem = f"the fault '{min(kinds)}' acts between entries, and this run has merged the entries {merged[0]}"
        raise InputError(f"{problem}. List the fault in the scenario, which keeps them apart.")
    fault = _fault(document, document.data, scenario, earliest_ns, f"order {number}")
    refuse_if_ineffective(fault, scenario, with_devices)
    return fault


_POLAR = ("distance", "heading")
_BIASES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("camera", "lidar", "presence_radar", "range_finder"), _POLAR),
    **dict.fromkeys(("contact", "jammer", "radio"), ()),
    "odometry": ("x", "y", "heading"),
    "position_fix": ("x", "y"),
}


def refuse_if_ineffective(fault: Fault, scenario: Scenario, with_devices: Collection[str]) -> None:
    """Refuse a fault that does nothing, as a run would pass without being tested. `with_devices` holds entry ids."""
    entry = scenario.entry_of(fault.agents[0])
    if fault.type in DRIVE_FAULTS and entry.body.model != KINDS[ROBOT]:
        raise InputError(f"the fault '{fault.type}' would do nothing, as the body of '{entry.id}' takes no commands.")
    if fault.type == "jam" and entry.body.settings.get("lift") in with_devices:
        raise InputError("the fault 'jam' would do nothing, as a real lift works its own doors.")
    if fault.type in ("bias", "freeze") and entry.kind == "lift" and not entry.sensors:
        raise InputError(f"the fault '{fault.type}' would do nothing, as it does not change what a lift reports.")
    if entry.id in with_devices:
        return
    remedy = "Run it with a --bench, which can be --fake, or take the fault out, as with --set faults=[]."
    if fault.type in LINK_FAULTS:
        raise InputError(f"the fault '{fault.type}' would do nothing, as '{entry.id}' has no device. {remedy}")
    if fault.type in SENSOR_FAULTS and not _measuring_sensors(entry):
        lack = f"'{entry.id}' has neither a sensor nor a device"
        raise InputError(f"the fault '{fault.type}' would do nothing, as {lack}. {remedy}")
    if fault.type == "bias" and entry.sensors and entry.kind != "sensor":
        _refuse_unused_bias(fault, entry)


def _refuse_unused_bias(fault: Fault, entry: Entry) -> None:
    """A user's own sensor may have any key."""
    types = [sensor.type for sensor in sensors_of(entry) if fault.sensor in (None, sensor.id)]
    usable = {key for each in types for key in _BIASES.get(each, fault.bias)}
    if not any(fault.bias[key] for key in usable):
        what = f"a bias of {' or '.join(f'`{key}`' for key in sorted(usable))}" if usable else "no bias"
        raise InputError(
            f"the fault 'bias' would do nothing, as the sensors that it strikes on '{entry.id}' take {what}."
        )


def refuse_if_dangerous(fault: Fault, scenario: Scenario, fake: bool) -> None:
    entry = scenario.entry_of(fault.agents[0])
    if fault.type in ("lag", "overspeed") and entry.real and not fake:
        danger = f"the fault '{fault.type}' would make the real body of '{entry.id}' stop too late"
        raise InputError(f"{danger}. Use it in software, or with --fake.")


def _measuring_sensors(entry: Entry) -> list[str]:
    return [sensor.id for sensor in sensors_of(entry) if sensor.type not in ("jammer", "radio")]


def _fault(
    document: Document, item: dict[str, Any], scenario: Scenario, earliest_ns: int, label: str, *path: str | int
) -> Fault:
    if len(item) != 1:
        raise document.error("a fault is one type with its keys, as in `- jam: {agent: ID, at: 5s}`.", *path)
    [(kind, data)] = item.items()
    if kind not in FAULTS:
        raise document.error(f"there is no fault '{kind}'. {suggest(kind, FAULTS)}", *path, kind)
    settings = document.parse(FAULTS[kind], {} if data is None else data, *path, kind)
    with document.at(*path, kind):
        fields = settings.fields(scenario)
    start_ns = max(to_ns(settings.at), earliest_ns)
    if start_ns >= scenario.duration_ns:
        times = f"{to_seconds(start_ns):g} s, and the run ends at {to_seconds(scenario.duration_ns):g} s"
        raise document.error(f"this fault would never happen: it is due at {times}.", *path, kind, "at")
    end_ns = NEVER if settings.lasts is None else start_ns + to_ns(settings.lasts)
    seed = hash_text(f"{scenario.seed}/{label}") >> 11  # 53 bits, which any JSON reader keeps exactly
    return Fault(cast(FaultType, kind), seed, start_ns, end_ns, **fields)


def _entry_numbers(names: tuple[str, ...] | None, key: str, scenario: Scenario) -> tuple[int, ...] | None:
    if names is None:
        return None
    numbers = {entry.id: entry.number for entry in scenario.entries}
    for name in names:
        if name not in numbers:
            is_member = name in scenario.numbers
            hint = " The agents of an entry share their messages, so name the entry." if is_member else ""
            raise SettingError(f"there is no entry '{name}'.{hint} {suggest(name, numbers)}", key)
    return tuple(numbers[name] for name in names)
