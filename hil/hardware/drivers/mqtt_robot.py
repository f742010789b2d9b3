"""A robot that sends its pose and takes a speed, as JSON over MQTT; or a controller that does the reverse."""

import itertools
import math
from typing import Literal, Self

from pydantic import model_validator

from hil.core.settings import FARTHEST, Settings
from hil.hardware.controllers import asked_drive, told_state
from hil.hardware.driver import Driver, MqttSettings, Packet, Topic
from hil.hardware.fields import check_paths, read_numbers, write_fields
from hil.hardware.readings import Command, Drive, Pose, Reading

_COMMAND_INTERVAL = 0.015  # seconds; a mind that is faster than this does not flood the robot


class Fields(Settings):
    """The robot's name for each field. Dots go into nested objects, as in `pose.x`."""

    x: str = "x"
    y: str = "y"
    heading: str = "heading"
    t: str = "t"
    v: str = "v"
    w: str = "w"
    ttl: str = "ttl"
    seq: str = "seq"

    @model_validator(mode="after")
    def _fit_their_messages(self) -> Self:
        check_paths(self.x, self.y, self.heading, self.t, self.v, self.w)
        check_paths(self.v, self.w, self.ttl, self.seq)
        for message in (("x", "y", "heading", "t"), ("v", "w", "ttl", "seq")):
            for one, other in itertools.combinations(message, 2):
                if (path := getattr(self, one)) == getattr(self, other):
                    raise ValueError(f"`{one}` and `{other}` would share the field '{path}'. Rename one of them.")
        return self


class MqttRobotSettings(MqttSettings):
    state_topic: Topic
    command_topic: Topic
    fields: Fields = Fields()
    role: Literal["body", "controller"] = "body"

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

    def topics(self) -> list[str]:
        return [self.settings.state_topic if self.role == "body" else self.settings.command_topic]

    def received(self, packet: Packet, now: float) -> list[Reading]:
        if packet.retained:
            return self.reject("a retained message, of unknown age")
        fields = self.settings.fields
        if self.role == "controller":
            drive = asked_drive(*read_numbers(packet.data, fields.v, fields.w, fields.ttl))
            return [drive] if drive else self.reject(f"not JSON with speeds for {fields.v} and {fields.w}")
        x, y, heading, stamp = read_numbers(packet.data, fields.x, fields.y, fields.heading, fields.t)
        if x is None or y is None or heading is None or max(abs(x), abs(y)) > FARTHEST:
            return self.reject(f"not JSON with numbers for {fields.x}, {fields.y} and {fields.heading}")
        return [Pose(x, y, math.remainder(heading, math.tau), stamp=stamp)]

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        if now - self._sent_at >= _COMMAND_INTERVAL:
            self._send(command, now)

    def stop(self, now: float) -> None:
        if self.role == "body":
            self._send(Drive(0.0, 0.0), now)

    def inform(self, state: Pose, speed: float, turn_rate: float, now: float) -> None:
        told = told_state(state, speed, turn_rate, now)
        values = {getattr(self.settings.fields, name): round(value, 4) for name, value in told.items()}
        self.write(write_fields(values), self.settings.state_topic)

    def _send(self, drive: Drive, now: float) -> None:
        fields, self._sent_at = self.settings.fields, now
        self._sequence += 1
        values = {fields.v: round(drive.v, 4), fields.w: round(drive.w, 4), fields.ttl: drive.ttl}
        self.write(write_fields({**values, fields.seq: self._sequence}), self.settings.command_topic)
