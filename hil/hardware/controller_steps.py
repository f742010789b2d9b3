"""Gives a controller its steps: once in each period, the latest readings and then its body's state. Free of I/O."""

import math
from collections.abc import Sequence

from hil.core.messages import HEADING, TURN, VX, VY, X, Y
from hil.core.time import to_ns, to_seconds
from hil.hardware.controllers import ControlStep, numbered_reading
from hil.hardware.device import Device
from hil.hardware.localization.floor_status import FloorStatus
from hil.hardware.localization.placement import compose, invert
from hil.hardware.readings import Pose


class ControllerSteps:
    def __init__(self, device: Device, agents_period_ns: int) -> None:
        self._device = device
        period = device.settings.control_period()
        self._period_ns = agents_period_ns if period is None else to_ns(period)
        self._readings: dict[str, bytes] = {}
        """By subject, the latest since the last step."""

    def add_reading(self, subject: str, json: bytes) -> None:
        if subject in self._device.settings.forwarded():
            self._readings[subject] = json

    def add_state(self, motion: Sequence[float], floor_status: FloorStatus, stamp_ns: int | None, now: float) -> None:
        """Without a stamp, as in a journal of release 0.1.0, every state is a step."""
        device = self._device
        number = device.controller_step + 1 if stamp_ns is None else stamp_ns // self._period_ns
        if number <= device.controller_step or number < device.driver.first_step:
            return
        device.controller_step = number
        t = None if stamp_ns is None else to_seconds(stamp_ns)
        readings = sorted(self._readings.items())
        self._readings.clear()
        for subject, json in readings:
            device.forward(subject, numbered_reading(json, number, t))
        pose = compose(invert(device.settings.frame), (motion[X], motion[Y], motion[HEADING]))
        step = ControlStep(
            number=number,
            period=to_seconds(self._period_ns),
            state=Pose(*pose, stamp=t),
            speed=motion[VX] * math.cos(motion[HEADING]) + motion[VY] * math.sin(motion[HEADING]),
            turn_rate=motion[TURN],
            readings=tuple(subject for subject, _ in readings),
        )
        device.driver.floor_status = floor_status
        device.driver.send_step(step, now)
        device.flush()
