"""A robot that sends its pose and receives a speed, as JSON over MQTT; or a controller that does the reverse."""

import itertools
import math
from typing import Literal, Self

from pydantic import model_validator

from hil.core.settings import FARTHEST, Period, Settings
from hil.hardware.controllers import ControlStep, controller_command, state_fields
from hil.hardware.driver import Driver, Packet
from hil.hardware.localization.stamps import DeviceClock
from hil.hardware.parsing.json_fields import ABSENT, check_not_nested, read_json, read_numbers, scalar_at, write_fields
from hil.hardware.readings import Command, Drive, Pose, Reading
from hil.hardware.settings import Limits, MqttSettings, Topic

_COMMAND_INTERVAL = 0.015  # least seconds between commands, so that a fast mind does not flood the robot
_TRANSIT = 0.15  # seconds added to a deadline, because the robot's clock is known only from delayed states


class Fields(Settings):
    """The robot's name for each field. Dots go into nested objects, as in `pose.x`."""

    x: str = "x"
    y: str = "y"
    z: str = "z"
    heading: str = "heading"
    t: str = "t"
    v: str = "v"
    w: str = "w"
    ttl: str = "ttl"
    seq: str = "seq"
    until: str = "until"
    step: str = "step"
    readings: str = "readings"

    @model_validator(mode="after")
    def _fit_their_messages(self) -> Self:
        check_not_nested(self.x, self.y, self.heading, self.t, self.v, self.w, self.step, self.readings)
        check_not_nested(self.v, self.w, self.ttl, self.seq, self.until)
        for message in (("x", "y", "heading", "t"), ("v", "w", "ttl", "seq", "until")):
            for one, other in itertools.combinations(message, 2):
                path = getattr(self, one)
                if path == getattr(self, other):
                    raise ValueError(f"`{one}` and `{other}` would share the field '{path}'. Rename one of them.")
        return self


class MqttRobotSettings(MqttSettings):
    state_topic: Topic
    command_topic: Topic
    fields: Fields = Fields()
    role: Literal["body", "controller"] = "body"
    lockstep: bool = False
    period: Period | None = None

    def is_program(self) -> bool:
        return self.lockstep

    def control_period(self) -> float | None:
        return self.period

    @model_validator(mode="after")
    def _only_a_controller_takes_steps(self) -> Self:
        if self.role == "body" and (self.lockstep or self.period):
            raise ValueError("`lockstep` and `period` go with `role: controller`.")
        if self.lockstep and (self.limits != Limits() or not self.commanded or self.misbehave):
            raise ValueError("`limits`, `commanded` and `misbehave` do nothing for a program. They belong to a body.")
        return self

    @model_validator(mode="after")
    def _two_topics(self) -> Self:
        if self.state_topic == self.command_topic:
            raise ValueError("`state_topic` and `command_topic` must differ.")
        return self


class MqttRobot(Driver[MqttRobotSettings]):
    Settings = MqttRobotSettings
    fake = "hil.hardware.fakes.mqtt_robot:FakeMqttRobot"
    kinds = ("robot",)

    def __init__(self, settings: MqttRobotSettings) -> None:
        super().__init__(settings)
        self.role = settings.role
        self.streams = settings.role == "body"
        self.quiet = not self.streams
        self.accepts = Drive if self.streams else None
        self._sequence = 0
        self._sent_at = -math.inf
        self._clock = DeviceClock()
        self._default_ttl = Drive.ttl

    def will(self) -> Packet | None:
        """A stop. The broker sends the will after all drive commands that are still in its queue."""
        return self.emergency_stop()[0] if self.role == "body" and self.settings.commanded else None

    def emergency_stop(self) -> list[Packet]:
        return [Packet(write_fields(self._fields_of(Drive(0.0, 0.0), sequence=0)), self.settings.command_topic)]

    def topics(self) -> list[str]:
        return [self.settings.state_topic if self.role == "body" else self.settings.command_topic]

    def received(self, packet: Packet, now: float) -> list[Reading]:
        if packet.retained:
            return self.reject("a retained message, of unknown age")
        fields = self.settings.fields
        if self.role == "controller":
            drive = self._read_answer(packet)
            return [drive] if drive else self.reject(f"not JSON with speeds for {fields.v} and {fields.w}")
        x, y, z, heading, stamp = read_numbers(packet.data, fields.x, fields.y, fields.z, fields.heading, fields.t)
        if x is None or y is None or heading is None or max(abs(x), abs(y), abs(z or 0.0)) > FARTHEST:
            return self.reject(f"not JSON with numbers for {fields.x}, {fields.y} and {fields.heading}")
        if stamp is not None:
            self._clock.to_host_time(stamp, now)
        return [Pose(x, y, math.remainder(heading, math.tau), z, stamp=stamp)]

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        if now - self._sent_at >= _COMMAND_INTERVAL:
            self._send(command, now)

    def stop(self, now: float) -> None:
        if self.role == "body":
            self._send(Drive(0.0, 0.0), now)

    def send_step(self, step: ControlStep, now: float) -> None:
        if self.settings.lockstep or self.settings.period:
            self._default_ttl = step.period + Drive.ttl
        fields = self.settings.fields
        numbers = state_fields(step.state, step.speed, step.turn_rate, now)
        state = {getattr(fields, name): round(value, 4) for name, value in numbers.items()}
        values = {fields.step: step.number, **state, fields.readings: step.readings}
        self.write(write_fields(values), self.settings.state_topic)

    def answered_step(self, packet: Packet) -> int:
        fields = self.settings.fields
        if self._read_answer(packet) is None:
            raise ValueError(f"is not JSON with possible speeds as `{fields.v}` and `{fields.w}`")
        step, ttl = read_numbers(packet.data, fields.step, fields.ttl)
        if scalar_at(read_json(packet.data), fields.ttl) is not ABSENT and not (ttl or 0.0) > 0:
            raise ValueError(f"has no positive number as `{fields.ttl}`")
        if step is None or not step.is_integer():
            raise ValueError(f"has no whole number as `{fields.step}`")
        return int(step)

    def _read_answer(self, packet: Packet) -> Drive | None:
        fields = self.settings.fields
        v, w, ttl = read_numbers(packet.data, fields.v, fields.w, fields.ttl)
        return controller_command(v, w, self._default_ttl if ttl is None else ttl)

    def _send(self, drive: Drive, now: float) -> None:
        self._sent_at = now
        self._sequence += 1
        values = self._fields_of(drive, self._sequence)
        if self._clock.offset is not None and (drive.v or drive.w):  # A stop has no deadline.
            values[self.settings.fields.until] = round(now - self._clock.offset + drive.ttl + _TRANSIT, 3)
        self.write(write_fields(values), self.settings.command_topic)

    def _fields_of(self, drive: Drive, sequence: int) -> dict[str, float]:
        fields = self.settings.fields
        return {fields.v: round(drive.v, 4), fields.w: round(drive.w, 4), fields.ttl: drive.ttl, fields.seq: sequence}
