"""The driver `ros2`. A `Robot` is a real body, and a `Stack` is the navigation software of a body that we show it."""

from typing import Any

from hil.hardware.driver import Driver
from hil.hardware.drivers.ros2.node import RosDriver
from hil.hardware.drivers.ros2.robot import Robot
from hil.hardware.drivers.ros2.settings import Ros2Settings
from hil.hardware.drivers.ros2.stack import Stack


class Ros2(RosDriver):
    def __new__(cls, settings: Ros2Settings) -> Any:
        driver: type[Driver[Ros2Settings]] = Stack if settings.role == "controller" else Robot
        return driver(settings)
