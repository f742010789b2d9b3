"""The public names that a driver of your own, and its fake, are written with."""

from hil.hardware.driver import Driver, Fake, Packet, misbehaviour
from hil.hardware.fakes.wheels import Wheels
from hil.hardware.parsing.lines import Lines
from hil.hardware.readings import (
    CallLift,
    DoorPosition,
    Drive,
    LiftPosition,
    MoveDoor,
    Pose,
    Range,
    Restarted,
    Scan,
    Switch,
    Targets,
)
from hil.hardware.settings import MqttSettings, SerialSettings

__all__ = [
    "CallLift",
    "DoorPosition",
    "Drive",
    "Driver",
    "Fake",
    "LiftPosition",
    "Lines",
    "MoveDoor",
    "MqttSettings",
    "Packet",
    "Pose",
    "Range",
    "Restarted",
    "Scan",
    "SerialSettings",
    "Switch",
    "Targets",
    "Wheels",
    "misbehaviour",
]
