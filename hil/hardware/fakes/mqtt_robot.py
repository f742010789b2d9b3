"""A robot that reports its pose at irregular intervals, and stops when a command's `ttl` runs out; or a controller."""

import math
from dataclasses import replace

import numpy as np

from hil.core.dynamics import Dynamics, Response
from hil.hardware.driver import Fake, Packet, misbehaviour
from hil.hardware.drivers.mqtt_robot import MqttRobotSettings
from hil.hardware.fakes.wheels import STRAIGHT_AHEAD, Wheels
from hil.hardware.localization.odometry import Odometry
from hil.hardware.parsing.json_fields import read_numbers, write_fields
from hil.hardware.readings import Drive

_REPORT_INTERVALS = (0.03, 0.15)  # seconds, shortest and longest


class FakeMqttRobot(Fake[MqttRobotSettings]):
    def __init__(self, settings: MqttRobotSettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.wheels = Wheels(pose, mount=settings.mount)
        self.body = self.wheels.body
        self._report_at = -math.inf
        self._random = np.random.default_rng(0)
        self._noise = 0.0
        self._false_pose: Odometry | None = None

    def topics(self) -> list[str]:
        return [self.settings.command_topic if self.settings.role == "body" else self.settings.state_topic]

    def carried_to(self, pose: tuple[float, float, float]) -> None:
        if not self.settings.commanded:
            self.wheels.set_pose(pose)

    @misbehaviour
    def sluggish(self, now: float) -> None:
        response = Response(lag=0.5, gain=0.8)
        self.wheels.dynamics = Dynamics(speed=response, turn=response)

    @misbehaviour
    def noisy(self, now: float) -> None:
        self._noise = 0.06

    @misbehaviour
    def frozen_pose(self, now: float) -> None:
        self._false_pose = replace(self.body)

    @misbehaviour
    def lost_tracking(self, now: float) -> None:
        self._false_pose = Odometry()

    def tick(self, now: float) -> None:
        self.wheels.advance_to(now)
        if self.settings.role == "body" and now >= self._report_at:
            self._report_at = now + self._random.uniform(*_REPORT_INTERVALS)
            fields = self.settings.fields
            pose = self._false_pose or self._noisy_pose()
            state = {fields.x: pose.x, fields.y: pose.y, fields.heading: pose.heading, fields.t: now}
            self.write(write_fields(state), self.settings.state_topic)

    def _noisy_pose(self) -> Odometry:
        x = self._random.normal(self.body.x, self._noise)
        y = self._random.normal(self.body.y, self._noise)
        return Odometry(x, y, self.body.heading)

    def received(self, packet: Packet, now: float) -> None:
        fields = self.settings.fields
        if self.settings.role == "controller":
            drive = {fields.v: STRAIGHT_AHEAD.v, fields.w: STRAIGHT_AHEAD.w, fields.ttl: STRAIGHT_AHEAD.ttl}
            self.write(write_fields(drive), self.settings.command_topic)
            return
        v, w, ttl, until = read_numbers(packet.data, fields.v, fields.w, fields.ttl, fields.until)
        is_outdated = packet.retained or (until is not None and now > until)
        if v is not None and w is not None and ttl is not None and not is_outdated:
            self.wheels.drive(Drive(v, w, ttl), now)
