"""Robots that share no code with `hil`, and that know what they really did.

Each is written from its protocol, and imports nothing from `hil`. It runs on a thread while its `with` block lasts.
`robot.body` has its true path, and `robot.commands` all that it was told. Times are those of `time.monotonic()`.
"""

from tests.standins.body import SLUGGISH, Body, Pose, Sample, Traits
from tests.standins.broker import Mosquitto
from tests.standins.json_robot import JsonRobot
from tests.standins.robot import Command, Robot
from tests.standins.serial_base import SerialBase
from tests.standins.tracker import Frozen, Glitch, Lagging, Tracker, Zero
from tests.standins.vda_vehicle import VdaVehicle

__all__ = [
    "SLUGGISH",
    "Body",
    "Command",
    "Frozen",
    "Glitch",
    "JsonRobot",
    "Lagging",
    "Mosquitto",
    "Pose",
    "Robot",
    "Sample",
    "SerialBase",
    "Tracker",
    "Traits",
    "VdaVehicle",
    "Zero",
]
