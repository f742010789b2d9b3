"""Any robot that can send its pose, and take a speed, as JSON over MQTT."""

import json
import math
from typing import Any, Self

import pydantic_core
from pydantic import model_validator

from hil.core.settings import FARTHEST, Settings
from hil.hardware.driver import Driver, MqttSettings, Packet, Topic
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


class MqttRobotSettings(MqttSettings):
    state_topic: Topic
    command_topic: Topic
    fields: Fields = Fields()

    @model_validator(mode="after")
    def _two_topics(self) -> Self:
        if self.state_topic == self.command_topic:
            raise ValueError("`state_topic` and `command_topic` must differ.")
        return self


class MqttRobot(Driver[MqttRobotSettings]):
    Settings = MqttRobotSettings
    fake = "hil.hardware.fakes.mqtt_robot:FakeMqttRobot"
    kinds = ("robot",)
    accepts = Drive

    def __init__(self, settings: MqttRobotSettings) -> None:
        super().__init__(settings)
        self._sequence = 0
        self._sent_at = -math.inf

    def topics(self) -> list[str]:
        return [self.settings.state_topic]

    def received(self, packet: Packet, now: float) -> list[Reading]:
        if packet.retained:
            return self.reject("a retained state, of unknown age")
        fields = self.settings.fields
        x, y, heading, stamp = read_numbers(packet.data, fields.x, fields.y, fields.heading, fields.t)
        if x is None or y is None or heading is None or max(abs(x), abs(y)) > FARTHEST:
            return self.reject(f"not JSON with numbers for {fields.x}, {fields.y} and {fields.heading}")
        return [Pose(x, y, math.remainder(heading, math.tau), stamp=stamp)]

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        if now - self._sent_at >= _COMMAND_INTERVAL:
            self._send(command, now)

    def stop(self, now: float) -> None:
        self._send(Drive(0.0, 0.0), now)

    def _send(self, drive: Drive, now: float) -> None:
        fields, self._sent_at = self.settings.fields, now
        self._sequence += 1
        values = {fields.v: round(drive.v, 4), fields.w: round(drive.w, 4), fields.ttl: drive.ttl}
        self.write(write_fields({**values, fields.seq: self._sequence}), self.settings.command_topic)


def read_numbers(data: bytes, *paths: str) -> list[float | None]:
    """The finite number at each dotted path of a JSON object, or None where there is none."""
    try:
        document = pydantic_core.from_json(data)
    except ValueError:
        document = None
    numbers: list[float | None] = []
    for path in paths:
        value = document
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        numbers.append(float(value) if type(value) in (int, float) and abs(value) < 1e300 else None)
    return numbers


def write_fields(values: dict[str, Any]) -> bytes:
    """JSON with each value at its dotted path."""
    document: dict[str, Any] = {}
    for path, value in values.items():
        *parents, key = path.split(".")
        place = document
        for parent in parents:
            place = place.setdefault(parent, {})
        place[key] = value
    return json.dumps(document).encode()
