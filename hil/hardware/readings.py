"""What drivers understand: readings from devices, and commands to them. SI units throughout.

Positions and angles are in the device's own coordinates: x ahead, y to the left, angles counter-clockwise. The bench's
`mount` and `frame` convert them to the world's coordinates.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import ConfigDict, TypeAdapter


@dataclass(frozen=True)
class Pose:
    x: float
    y: float
    heading: float | None = None
    z: float | None = None
    """The height above the floor. It counts only for a body that flies."""
    frame: Literal["world", "odometry"] = "world"
    """Odometry counts from wherever the robot was when the driver started."""
    stamp: float | None = None
    """Seconds on the device's own clock, if it has one."""
    accuracy: float | None = None
    """The standard deviation of x and of y, if the device reports it. It replaces the bench's `accuracy`."""
    velocity: tuple[float, float] | None = None
    """Along x and y of the same coordinate frame, if the device measures it."""


@dataclass(frozen=True)
class Fix(Pose):
    """A position from satellites. x is east and y north of the bench's origin; `lat` and `lon` are in degrees."""

    lat: float = 0.0
    lon: float = 0.0


@dataclass(frozen=True)
class Alive:
    """The device works but has nothing to report, like a receiver without a fix. It does not keep a pose fresh."""

    status: str


@dataclass(frozen=True)
class Restarted:
    """The device has restarted. Its gate is disarmed, and its odometry has missed any motion during the restart."""


@dataclass(frozen=True)
class DoorPosition:
    state: Literal["closed", "opening", "open", "closing", "stopped", "unknown"]
    open: float
    """The share of the doorway that is known to be free, from 0 to 1."""
    estimated: bool = False
    """True if the position was computed from a travel time, and not measured."""
    unknown_after: float | None = None
    """The device contradicts itself. Unless another reading comes within these seconds, the door is `unknown`."""


@dataclass(frozen=True)
class LiftPosition:
    floor: str
    """The scenario's name of the floor that the car is at or, on its way, has passed or is near."""
    door: Literal["closed", "moving", "open"]
    motion: Literal["stopped", "up", "down", "moving"]
    mode: Literal["agv", "human", "fire", "emergency", "offline"] = "human"
    destination: str | None = None
    is_held: bool | None = None
    """Whether the lift is reserved for this driver. None if the lift does not say."""


@dataclass(frozen=True)
class Switch:
    """The state of a relay, a presence sensor or a bumper. It says nothing of where a door is."""

    name: Literal["relay", "occupancy", "bumper"]
    on: bool


@dataclass(frozen=True)
class Range:
    distance: float | None
    """None for no usable echo."""
    too_near: bool = False
    """Something is there, but nearer than the sensor can measure."""


@dataclass(frozen=True)
class Scan:
    """One revolution of a lidar, without the beams that gave no return."""

    angles: tuple[float, ...]
    ranges: tuple[float, ...]


@dataclass(frozen=True)
class Targets:
    """Where a presence sensor sees people. The order means nothing."""

    points: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Drive:
    """A command to a real body; or, as a reading, what a real controller asks of a simulated one."""

    v: float
    w: float
    ttl: float = 0.3
    """The seconds after which a device that has a timeout should stop by itself."""
    route: tuple[tuple[float, float], ...] = ()
    """The mind's next waypoints in the world, for a vehicle that steers itself."""
    top_speed: float | None = None
    """For such a vehicle, the lesser of the bench's limit and the scenario's `max_speed`. The gate sets it."""


@dataclass(frozen=True)
class Goal:
    """Where a body that finds its own way is sent: a real one by the run, or a simulated one by a real controller."""

    point: tuple[float, float] | None
    """None stops the body."""
    speed: float | None = None
    """The top speed on the way."""
    heading: float | None = None
    """The heading that the body turns to when it has arrived."""
    floor: str | None = None
    """For a controller that knows of floors: the name of the point's floor, or of the floor that the body stops on."""


@dataclass(frozen=True)
class MoveDoor:
    open: bool
    withheld: bool = False
    """An agent wants the door open, but an injected jam blocks the command. Drivers never see this set."""


@dataclass(frozen=True)
class CallLift:
    floor: str | None
    """Where the car is to go, and to stay with its door open. None releases it."""
    holder: str = ""
    """The robot that has the car to itself. Drivers never see this or the next two set."""
    serving: tuple[str, ...] = ()
    waiting: tuple[str, ...] = ()


Reading = Pose | Alive | Restarted | DoorPosition | LiftPosition | Switch | Range | Scan | Targets | Drive | Goal
Command = Drive | MoveDoor | Goal | CallLift

SENSOR_SUBJECTS: dict[type, str] = {Range: "range", Scan: "scan", Switch: "switch", Targets: "targets"}

_COMMAND = TypeAdapter[Command](Command, config=ConfigDict(allow_inf_nan=False, strict=True))


def is_finite(reading: Reading) -> bool:
    """True if the reading holds no NaN and no infinity."""
    return _are_finite(vars(reading).values())


def _are_finite(values: Iterable[object]) -> bool:
    for value in values:
        if isinstance(value, float):
            if not math.isfinite(value):
                return False
        elif isinstance(value, (tuple, list)) and not _are_finite(value):
            return False
    return True


def parse_command(body: bytes) -> Command:
    """A command from the JSON that a mind sent. Raises ValueError for anything else."""
    command = _COMMAND.validate_json(body)
    if isinstance(command, Drive) and command.ttl != Drive.ttl:
        return replace(command, ttl=Drive.ttl)  # A mind may not choose the `ttl`.
    return command
