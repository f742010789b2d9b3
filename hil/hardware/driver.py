"""The interface of a driver, and of its fake. Both are free of I/O: packets and the time come in as arguments."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

from hil.core.scenario import Entry
from hil.core.world import World
from hil.hardware.controllers import ControlStep
from hil.hardware.localization.floor_status import FloorStatus
from hil.hardware.readings import SENSOR_SUBJECTS, Command, Pose, Reading
from hil.hardware.settings import Config, DeviceSettings
from hil.ros.graph import Channel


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

    def attach(self, entry: Entry, world: World) -> None:
        """In a run, this tells a driver or a fake of its agent and the world."""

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

- body: it is the agent's body or locates it, and gives a `Pose` or a position; or it moves the body, as a relay does.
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
        self.unreadable: str | None = None
        """Why the device's latest input leaves its state unknown. A fault that damages input can explain this."""
        self.errors = 0
        self.last_error = ""
        self.alerts: list[str] = []
        """Append a text to show it to the operator once, such as a rejected command. The host empties the list."""
        self.floor_status = FloorStatus(None)
        """The floor of the agent's body, which the host keeps up to date."""

    def check_scenario(self, entry: Entry, world: World) -> None:
        """Raise `SettingError` if the settings do not suit the agent or the world."""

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
