"""A robot that reports its pose at irregular intervals, and stops when a command's `ttl` runs out."""

import math
import random

from hil.hardware.driver import Fake, Packet
from hil.hardware.drivers.mqtt_robot import MqttRobotSettings, read_numbers, write_fields
from hil.hardware.odometry import Odometry

_REPORT_INTERVALS = (0.03, 0.15)


class FakeMqttRobot(Fake[MqttRobotSettings]):
    def __init__(self, settings: MqttRobotSettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.body = Odometry(*pose)
        self._v = self._w = 0.0
        self._moved_at = self._expires_at = self._report_at = -math.inf
        self._random = random.Random(0)

    def topics(self) -> list[str]:
        return [self.settings.command_topic]

    def tick(self, now: float) -> None:
        if self._moved_at < self._expires_at:
            dt = min(now, self._expires_at) - self._moved_at
            self.body.advance(self._v * dt, self._w * dt)
        self._moved_at = now
        if now >= self._report_at:
            self._report_at = now + self._random.uniform(*_REPORT_INTERVALS)
            fields, body = self.settings.fields, self.body
            state = {fields.x: body.x, fields.y: body.y, fields.heading: body.heading, fields.t: now}
            self.write(write_fields(state), self.settings.state_topic)

    def received(self, packet: Packet, now: float) -> None:
        fields = self.settings.fields
        v, w, ttl = read_numbers(packet.data, fields.v, fields.w, fields.ttl)
        if v is not None and w is not None and ttl is not None and not packet.retained:
            self.tick(now)
            self._v, self._w, self._expires_at = v, w, now + ttl
