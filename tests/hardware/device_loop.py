"""Runs a device against a model of its hardware, in simulated time."""

from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.links import Opened
from hil.hardware.readings import Pose

STEP = 0.01


class DeviceLoop:
    """The model has `hear(data, now)`, and `step(now)`, which returns the bytes that it sends."""

    def __init__(self, settings, model):
        self.model, self.now = model, 0.0
        self.readings, self.sent = [], []
        self.device = Device(settings, self._write)
        self.device.handle(Opened(), self.now)

    @property
    def problem(self):
        return self.device.hazard(self.now)

    @property
    def poses(self):
        return [reading for reading in self.readings if isinstance(reading, Pose)]

    def run(self, seconds, command=None):
        for _ in range(round(seconds / STEP)):
            self.now += STEP
            if data := self.model.step(self.now):
                self.readings += [reading for reading, _ in self.device.handle(Packet(data), self.now)]
            if command is not None:
                self.device.gate.submit(command, self.now)
            self.device.act(self.now)

    def until_ready(self):
        deadline = self.now + self.device.driver.startup_time
        while self.problem:
            assert self.now < deadline, self.problem
            self.run(STEP)
        return self

    def drive(self, seconds, command):
        self.until_ready().device.gate.arm()
        self.run(seconds, command)
        return self

    def _write(self, packet):
        self.sent.append(packet.data)
        self.model.hear(packet.data, self.now)
