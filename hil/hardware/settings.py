"""The keys that a bench gives a device: those of every device, and those of each kind of link."""

import os
import re
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, ValidationInfo

from hil.core.errors import InputError
from hil.core.scenario import Estimator
from hil.core.settings import (
    Coordinate,
    Duration,
    Name,
    Number,
    Period,
    Positive,
    Rectangle,
    Settings,
    Whole,
    relative_to_document,
)
from hil.hardware.emulation.settings import Emulation
from hil.wire.broker import Broker

# ROS advises against most of these, as their ports are ephemeral ones. Those above 214 are not, and come first.
PRIVATE_ROS_DOMAINS = range(231, 101, -1)

_LAST_ROS_DOMAIN = 232


def _topic(topic: str) -> str:
    if not topic or any(character in "+#" or not character.isprintable() for character in topic):
        raise ValueError(f"{topic!r} must be a plain MQTT topic, without the wildcards + and #.")
    if topic.partition("/")[0] == "hil":
        raise ValueError("topics under hil/ belong to the run itself. Choose another.")
    return topic


def _port(port: str, info: ValidationInfo) -> str:
    return relative_to_document(port, info) if ":" not in port else port


def _external_broker(broker: Broker) -> Broker:
    if not broker.is_external:
        raise ValueError("a broker of its own must be a URL, such as mqtt://HOST:PORT.")
    return broker


def _ros_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError(f"{name!r} is not a ROS name: words of letters, digits and _, with / between them.")
    return name


def _namespace(name: str) -> str:
    return f"/{_ros_name(name.strip('/'))}" if name.strip("/") else "/"


def ros_domain_of_environment() -> int:
    text = os.environ.get("ROS_DOMAIN_ID", "").strip() or "0"
    if not (text.isdecimal() and int(text) <= _LAST_ROS_DOMAIN):
        raise InputError(f"ROS_DOMAIN_ID is {text!r}. Set it to a number from 0 to {_LAST_ROS_DOMAIN}.")
    return int(text)


def _is_ros_on_localhost() -> bool:
    is_limited = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    return is_limited or os.environ.get("ROS_LOCALHOST_ONLY") == "1"


Topic = Annotated[str, AfterValidator(_topic)]
OwnBroker = Annotated[Broker, AfterValidator(_external_broker)]
RosName = Annotated[str, AfterValidator(_ros_name)]

DoorFeedback = Literal["nothing", "relay", "contact", "position"]
"""A relay reports only its own state, and a contact reports only whether the door is at one end."""


class Limits(Settings):
    """What the safety gate lets through, whatever the mind asks for."""

    speed: Positive = 0.5
    turn_rate: Positive = 1.5
    acceleration: Positive = 1.0
    reaction: Period = 0.3
    """The seconds from a stop until the body begins to brake."""
    geofence: Rectangle | None = None

    def stopping_distance(self, speed: float) -> float:
        return abs(speed) * self.reaction + speed**2 / (2 * self.acceleration)


class DeviceSettings(Settings):
    """The keys of every device in a bench."""

    driver: str
    host: Name | None = None
    limits: Limits = Limits()
    commanded: bool = True
    """False for a device that moves by itself. The host then only reads from it."""
    stale_after: Period = 1.0
    estimator: Estimator | None = None
    """How the minds extrapolate the poses of the device's agent. The gate and the checks use no estimates."""
    jammed_after: Period = 10.0
    door_end: Literal["closed", "open"] = "closed"
    """For a door's contact: the end of the door's travel at which the contact is mounted."""
    push_button: bool = False
    """True if the command to open presses a door's button. A press may shut a door that is open."""
    shuts_after: Period | None = None
    """How long a door that a button has opened stays fully open."""
    mount: tuple[Coordinate, Coordinate, Number] = (0.0, 0.0, 0.0)
    """The device's x, y and heading on the body."""
    frame: tuple[Coordinate, Coordinate, Number] = (0.0, 0.0, 0.0)
    """The x, y and heading, in the world, of the origin of the device's own coordinates."""
    accuracy: Positive = 0.1
    """The accuracy of the device's position fixes, in metres, for fusing them with odometry."""
    sensor_id: Name | None = None
    """The subject of the device's scans, ranges, targets or switches, in place of the usual one."""
    misbehave: dict[str, Duration] = Field(default_factory=dict)
    """For the device's fake: the name of each misbehaviour, and the time at which that starts."""

    def unstated(self) -> dict[str, str]:
        """The keys that the bench leaves out and only the user can know, each with the harm of a wrong guess.

        A real device is not armed while there are any.
        """
        return {}

    def forwarded(self) -> dict[str, str]:
        """The topic on which the device gets each subject that its agent's virtual sensors send."""
        return {}

    def is_program(self) -> bool:
        """True for a controller that answers each numbered step, so that a run can wait for it."""
        return False

    def control_period(self) -> float | None:
        """The seconds between a controller's steps. None means the period of its agent."""
        return None

    def emulation(self) -> Emulation | None:
        """The firmware that takes the place of the device's fake."""
        return None

    def is_push_button(self) -> bool:
        return self.push_button

    def door_feedback(self) -> DoorFeedback | None:
        """What the device reports about a door. None if the settings do not show this, and only the readings will."""
        return None


class SerialSettings(DeviceSettings):
    port: Annotated[str, AfterValidator(_port)]
    baud: Annotated[Whole, Field(gt=0)] = 115200
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Annotated[Whole, Field(ge=1, le=2)] = 1
    dtr: bool = True
    rts: bool = True
    firmware: Emulation | None = None

    def emulation(self) -> Emulation | None:
        # A user's driver may give the key another meaning.
        return self.firmware if isinstance(self.firmware, Emulation) else None


class MqttSettings(DeviceSettings):
    broker: OwnBroker | None = None
    """By default the broker of the host that the device is on."""
    forward: dict[Name, Topic] = Field(default_factory=dict)
    expect_fake: bool = False
    """If false, a run is invalid when `hil fake` answers in place of the device."""

    def forwarded(self) -> dict[str, str]:
        return self.forward


class RosSettings(DeviceSettings):
    domain: Annotated[Whole, Field(ge=0, le=_LAST_ROS_DOMAIN)] = Field(default_factory=ros_domain_of_environment)
    localhost: bool = Field(default_factory=_is_ros_on_localhost)
    namespace: Annotated[str, AfterValidator(_namespace)] = "/"

    def is_controller(self) -> bool:
        return False

    def resolve(self, name: str) -> str:
        """As in ROS, a name without a leading slash is under the namespace."""
        return name if name.startswith("/") else f"{self.namespace.rstrip('/')}/{name}"

    def on_loopback(self, domain: int) -> Self:
        return self.model_copy(update={"domain": domain, "localhost": True})


Config = TypeVar("Config", bound=DeviceSettings)
