"""Robots and sensors in simulated time, written from the manual's wire formats. They share no code with any driver."""

import json
import math
import random
from collections import deque

from hil.driver import Packet

JSON_ROBOT = {"driver": "mqtt-robot", "state_topic": "state", "command_topic": "cmd"}
ODOMETRY_ROBOT = {
    "driver": "serial-lines",
    "port": "base",
    "format": "csv",
    "read": {"x": "1", "y": "2", "heading": "3"},
    "odometry": True,
    "send": {"drive": "$v,$w"},
}
TAG = {"driver": "serial-lines", "port": "tag", "format": "csv", "read": {"x": "1", "y": "2"}, "odometry": False}
SLUGGISH = {"delay": 0.15, "lag": 0.5, "gain": 0.8}


class Body:
    """Wheels that follow their commands late, slowly and with slip. `path` holds t, x, y, heading and speed."""

    def __init__(self, x, y, heading=0.0, delay=0.0, lag=0.0, gain=1.0, turn_gain=None):
        self.x, self.y, self.heading = x, y, heading
        self.v = self.w = 0.0
        self.path = []
        self._delay, self._lag, self._gain, self._turn_gain = delay, lag, gain, turn_gain or gain
        self._coming, self._command = deque(), (0.0, 0.0, math.inf)
        self._t = 0.0

    def command(self, v, w, now, ttl=math.inf):
        self._coming.append((now + self._delay, (v, w, now + self._delay + ttl)))

    def move(self, now):
        dt, self._t = now - self._t, now
        while self._coming and self._coming[0][0] <= now:
            self._command = self._coming.popleft()[1]
        v, w = self._command[:2] if now < self._command[2] else (0.0, 0.0)
        share = 1 - math.exp(-dt / self._lag) if self._lag else 1.0
        self.v += (self._gain * v - self.v) * share
        self.w += (self._turn_gain * w - self.w) * share
        self.x += self.v * dt * math.cos(self.heading + self.w * dt / 2)
        self.y += self.v * dt * math.sin(self.heading + self.w * dt / 2)
        self.heading += self.w * dt
        self.path.append((now, self.x, self.y, self.heading, abs(self.v)))

    def pose_at(self, t):
        return next((row for row in reversed(self.path) if row[0] <= t), self.path[0])[1:4]


class Peer:
    """Calls `report` at random intervals."""

    def __init__(self, body, intervals=(0.05, 0.05), noise=0.0, seed=0):
        self.body, self.noise, self.draw = body, noise, random.Random(seed)
        self.is_silent = False
        self._intervals, self._due, self._output = intervals, 0.0, []

    def topics(self):
        return ["cmd"]

    def received(self, packet, now):
        pass

    def tick(self, now):
        if now >= self._due and not self.is_silent:
            self._due = now + self.draw.uniform(*self._intervals) - 0.01
            self._output.append(self.report(now))

    def take_output(self):
        output, self._output = self._output, []
        return output


class JsonRobot(Peer):
    """`lie(body, now)` gives the x, y and heading that it reports, or None for the truth."""

    def __init__(self, body, lie=lambda body, now: None, more=None, **options):
        super().__init__(body, **options)
        self.lie, self.more, self.commands = lie, more or {}, []

    def received(self, packet, now):
        self.commands.append(command := json.loads(packet.data))
        self.body.command(command["v"], command["w"], now, command["ttl"])

    def tick(self, now):
        self.body.move(now)
        super().tick(now)

    def report(self, now):
        body, gauss = self.body, self.draw.gauss
        truth = (gauss(body.x, self.noise), gauss(body.y, self.noise), gauss(body.heading, self.noise / 2))
        x, y, heading = self.lie(body, now) or truth
        return Packet(json.dumps({"x": x, "y": y, "heading": heading, "t": 500 + now, **self.more}).encode(), "state")


class OdometryRobot(Peer):
    """It counts from where it was switched on. `scale` and `turn_scale` are the errors of its encoders."""

    def __init__(self, body, scale=1.0, turn_scale=1.0, intervals=(0.04, 0.04)):
        super().__init__(body, intervals)
        self.scale, self.turn_scale = scale, turn_scale
        self.counted, self._t = [0.0, 0.0, 0.0], 0.0

    def received(self, packet, now):
        for line in packet.data.split():
            self.body.command(*map(float, line.split(b",")), now)

    def tick(self, now):
        self.body.move(now)
        dt, self._t = now - self._t, now
        step, turn = self.scale * self.body.v * dt, self.turn_scale * self.body.w * dt
        x, y, heading = self.counted
        self.counted = [
            x + step * math.cos(heading + turn / 2),
            y + step * math.sin(heading + turn / 2),
            heading + turn,
        ]
        super().tick(now)

    def report(self, now):
        return Packet(b"%.4f,%.4f,%.4f\n" % tuple(self.counted))


class Tag(Peer):
    """Gives the position of a body that something else moves, and no heading."""

    def report(self, now):
        return Packet(
            b"%.3f,%.3f\n" % (self.draw.gauss(self.body.x, self.noise), self.draw.gauss(self.body.y, self.noise))
        )


def rover(x=1, y=5, **keys):
    return {"id": "rover", "kind": "robot", "at": [x, y], **keys}


def blind(*legs, **keys):
    """A robot that drives as the legs say, whatever is in its way. By default that is straight ahead."""
    return rover(mind="blind:Blind", params={"legs": legs or [(0, (0.5, 0))]}, **keys)
