"""What drivers understand: readings from devices, and commands to them. SI units throughout."""

from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict, TypeAdapter


@dataclass(frozen=True)
class Pose:
    x: float
    y: float
    heading: float | None = None
    z: float = 0.0
    frame: Literal["world", "odometry"] = "world"
    """Odometry counts from wherever the robot was when the driver started."""
    stamp: float | None = None
    """Seconds on the device's own clock, if it has one."""


@dataclass(frozen=True)
class DoorPosition:
    state: Literal["closed", "opening", "open", "closing", "stopped", "unknown"]
    open: float
    """The share of the doorway that is known to be free, from 0 to 1."""


Reading = Pose | DoorPosition


@dataclass(frozen=True)
class Drive:
    v: float
    w: float
    ttl: float = 0.3
    """Seconds after which a device that can do so should stop by itself."""


@dataclass(frozen=True)
class MoveDoor:
    open: bool


Command = Drive | MoveDoor

_COMMAND = TypeAdapter[Command](Command, config=ConfigDict(allow_inf_nan=False, strict=True))


def parse_command(body: bytes) -> Command:
    """A command from the JSON that a mind sent. Raises ValueError for anything else."""
    command = _COMMAND.validate_json(body)
    return Drive(command.v, command.w) if isinstance(command, Drive) else command  # No mind may choose its own ttl.
