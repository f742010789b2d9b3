"""The interface of a driver, and of its fake. Both are free of I/O: packets and the time come in as arguments."""

import inspect
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, ValidationInfo

from hil.core.errors import InputError
from hil.core.scenario import Entry, World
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
from hil.hardware.controllers import ControlStep
from hil.hardware.emulation.settings import Emulation
from hil.hardware.readings import SENSOR_SUBJECTS, Command, Pose, Reading
from hil.ros.graph import Channel
from hil.wire.broker import MANAGED, MEMORY, Broker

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
    if broker.url in (MANAGED, MEMORY):
        raise ValueError("a device's own broker must be a URL, such as mqtt://HOST:PORT.")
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
    broker: Annotated[Broker, AfterValidator(_external_broker)] | None = None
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


@dataclass(frozen=True)
class Packet:
    """One MQTT or ROS message, or some bytes on a serial line. A serial message may be split over several packets."""

    data: bytes
    topic: str = ""
    retained: bool = False
    is_forwarded: bool = False
    """Whether it was written for a reading of the agent's sensors. A rerun compares the reading instead."""


class Endpoint(Generic[Config]):
    """One end of a wire protocol. Times are seconds on a monotonic clock."""

    def __init__(self, settings: Config) -> None:
        self.settings = settings
        self._outbox: list[Packet] = []
        self._unix_offset = 0.0
        self.start_date = 0.0
        """The Unix time at which it was set up."""

    def set_date(self, unix_time: float, now: float) -> None:
        """The host calls this once, before anything else. A rerun gives the recorded date again."""
        self.start_date = unix_time
        self._unix_offset = unix_time - now

    def unix_time(self, now: float) -> float:
        """The date at `now`, in seconds since 1970. Use it in place of the system's clock."""
        return now + self._unix_offset

    def topics(self) -> list[str]:
        """The MQTT filters to subscribe to."""
        return []

    def channels(self) -> list[Channel]:
        """The ROS topics to publish and to subscribe to."""
        return []

    def will(self) -> Packet | None:
        """The message for an MQTT broker to send if the link dies."""
        return None

    def opened(self, now: float) -> None:
        """The link has come up, for the first time or again. Nothing is known of the other end's state."""

    def tick(self, now: float) -> None:
        """Called every 20 ms or sooner, for polling and timeouts."""

    def write(self, data: bytes, topic: str = "", retained: bool = False) -> None:
        if isinstance(data, str):
            raise TypeError("`write` takes bytes. Call .encode() on the text.")
        self._outbox.append(Packet(data, topic, retained))

    def take_output(self) -> list[Packet]:
        output = self._outbox
        self._outbox = []
        return output


Role = Literal["body", "controller", "presence", "sensor"]
"""What a device is to its agent.

- body: it is the agent's body or locates it, and gives `Pose` or `DoorPosition`; or it moves the body, as a relay does.
- controller: it is the mind of a body, gives `Drive` or `Goal`, and is told the body's state by `inform`.
- presence: it gives `Targets`, which become the members of the entry.
- sensor: its `Range`, `Scan`, `Targets` or `Switch` readings go out as the agent's service messages.
"""


class Driver(Endpoint[Config], ABC):
    Settings: ClassVar[type[DeviceSettings]]
    fake: ClassVar[str | None] = None
    """`module:Class` of its fake."""
    kinds: tuple[str, ...] = ()
    """The kinds of agent that it suits; empty for any. This and the next five attributes may depend on the settings."""
    role: Role = "body"
    accepts: type[Command] | None = None
    streams: bool = True
    """If true, silence makes the device stale. If false, silence is normal, and only `available` counts."""
    quiet: bool = False
    """If true, the device may send nothing until something happens, so it is ready without a first reading."""
    gives_odometry: bool = False
    """If true, the poses are relative to where the device started. An agent can have only one such device."""
    steers_itself: bool = False
    """If true, the device follows a command's `route` at its own pace, so `v` and `w` do not predict its motion."""
    senses: tuple[type, ...] | None = None
    """The types of reading that may reach its agent's mind. None means any for a sensor, and otherwise none."""
    startup_time: float = 10.0
    """The seconds that the device may take to become ready. With infinity, the bench's `timeouts.join` counts."""
    first_step: int = 0
    """The number of the first step that a controller is sent."""
    numbers_answers: bool = True
    """If false, a program's answers do not tell their step, so it must give exactly one to each."""

    def __init__(self, settings: Config) -> None:
        super().__init__(settings)
        self.available = True
        """False while the device, or its broker, reports that the device cannot work."""
        self.unavailable_because = "it is not online"
        self.errors = 0
        self.last_error = ""
        self.alerts: list[str] = []
        """Append a text to show it to the operator once, such as a rejected command. The host empties the list."""

    def attach(self, entry: Entry, world: World) -> None:
        """In a run, this tells the driver of its agent and the world, before the link opens."""

    @abstractmethod
    def received(self, packet: Packet, now: float) -> list[Reading]:
        """Decode input. No input may raise, grow a buffer without bound, or hide the next good reading."""

    def command(self, command: Command, now: float) -> None:
        """Carry out a command that has passed the safety gate. This is called repeatedly while the command is valid."""

    def stop(self, now: float) -> None:
        """Write at once whatever makes the device stand still. A door's driver writes nothing."""

    def may_set_off(self, now: float) -> bool:
        """True while a command may still be on its way that a stop cannot yet undo. A run waits for that at its end."""
        return False

    def emergency_stop(self) -> list[Packet]:
        """What the guard process writes if the host dies or hangs while the device is armed.

        This is called once, before the link opens. The default is what `stop` writes on a link that has just opened.
        """
        spare = type(self)(self.settings)
        spare.set_date(self.start_date, 0.0)
        spare.opened(0.0)
        spare.take_output()
        spare.stop(0.0)
        return spare.take_output()

    def command_topics(self) -> set[str]:
        """The MQTT topics on which the device takes commands. The default is the topics of `emergency_stop`."""
        return {packet.topic for packet in self.emergency_stop()}

    def sensor_subjects(self) -> list[str]:
        """The subjects on which the device's readings may reach its agent's mind."""
        types = self.senses or (SENSOR_SUBJECTS if self.role == "sensor" else ())
        return [self.settings.sensor_id or SENSOR_SUBJECTS[each] for each in types]

    def forward(self, subject: str, json: bytes) -> None:
        """Pass on a message of the agent, on one of the subjects that the settings have as `forwarded`."""
        self.write(json, self.settings.forwarded()[subject])

    def inform(self, state: Pose, speed: float, turn_rate: float, now: float) -> None:
        """A controller is told each new state of the body that it drives."""

    def send_step(self, step: ControlStep, now: float) -> None:
        """A controller that numbers its steps overrides this in place of `inform`."""
        self.inform(step.state, step.speed, step.turn_rate, now)

    def answered_step(self, packet: Packet) -> int | None:
        """The step that a program's packet says it answers. A ValueError says what is wrong, as in "is not JSON"."""
        raise NotImplementedError

    def closing(self, now: float) -> None:
        """The link is about to close normally, and `stop` has been called. Write any last messages."""

    def reject(self, reason: str) -> list[Reading]:
        """Count input that cannot be used."""
        self.errors += 1
        self.last_error = reason
        return []


Misbehaviour = TypeVar("Misbehaviour", bound=Callable[[Any, float], None])


def misbehaviour(method: Misbehaviour) -> Misbehaviour:
    """Lets a bench ask for this method of a fake by name, under `misbehave`. The method's argument is `now`."""
    method.__dict__["is_misbehaviour"] = True
    return method


class Fake(Endpoint[Config], ABC):
    """Speaks a device's side of the protocol, and moves a simulated body that starts at `pose`: x, y, heading."""

    def __init__(self, settings: Config, pose: tuple[float, float, float] = (0.0, 0.0, 0.0)) -> None:
        super().__init__(settings)
        self.start = pose

    @classmethod
    def misbehaviours(cls) -> dict[str, Callable[[Any, float], None]]:
        return dict(inspect.getmembers(cls, lambda member: hasattr(member, "is_misbehaviour")))

    def joins(self, other: "Fake[Any]") -> None:
        """Called with each fake of the same agent that is already being served."""

    def carried_to(self, pose: tuple[float, float, float]) -> None:
        """The agent's wheels have moved this device to `pose`. A fake that reports its position should follow."""

    def true_pose(self) -> tuple[float, float, float] | None:
        """Where the agent's body really is, if this fake moves it and may report something else."""
        return None

    def true_openness(self) -> float | None:
        """The same for a door, from 0 to 1."""
        return None

    def close(self) -> None:
        """The run is over."""

    @abstractmethod
    def received(self, packet: Packet, now: float) -> None: ...
