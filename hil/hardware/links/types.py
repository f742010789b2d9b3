"""The kinds of link. Each kind can open, lock, diagnose and fake its link, so no other code tests for the kind."""

import contextlib
import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Generic

from hil.core.errors import InputError
from hil.hardware.driver import Endpoint
from hil.hardware.links import Link
from hil.hardware.links.memory import MemoryMqttLink, MemoryNetwork, MemoryRosLink, MemorySerialLink
from hil.hardware.links.mqtt import MqttLink
from hil.hardware.links.ports import locate_port, port_error
from hil.hardware.links.pty import PtyLink
from hil.hardware.links.ros.link import RosLink
from hil.hardware.links.serial import SerialLink
from hil.hardware.settings import PRIVATE_ROS_DOMAINS, Config, DeviceSettings, MqttSettings, RosSettings, SerialSettings
from hil.wire.broker import Broker


class LinkType(ABC, Generic[Config]):
    """The link of one device. `broker` is the host's broker, which is used if the device names none of its own."""

    Settings: ClassVar[type[DeviceSettings]]
    keys_to_check: ClassVar[str]
    """What a user should look at if the device stays silent."""
    shows_presence: ClassVar[bool]
    """Whether a link that opens shows that the device is there."""

    def __init__(self, settings: Config, broker: Broker | None = None) -> None:
        self.settings = settings
        self._host_broker = broker

    @abstractmethod
    def link(self, driver: Endpoint[Any]) -> Link:
        """The host's end, not yet open."""

    def fake_end(self, fake: Endpoint[Any]) -> tuple[Link, DeviceSettings]:
        """The end at which a fake is served, and settings that lead there and nowhere else."""
        raise InputError(f"the link of the driver {self.settings.driver} cannot be faked.")

    def memory_ends(self, network: MemoryNetwork, driver: Endpoint[Any], fake: Endpoint[Any]) -> tuple[Link, Link]:
        """The driver's end and the fake's end, in simulated time."""
        raise InputError(f"the link of the driver {self.settings.driver} cannot be faked in lockstep.")

    @abstractmethod
    def address(self, remote_host: str | None, topics: Callable[[], list[str]]) -> str | None:
        """The name to lock, which is the same for a device in any bench. None if the address lasts for only one run."""

    def diagnose(self) -> str | None:
        """Check the link without opening it. Returns a result to show, or None. Raises `InputError` on a failure."""
        return None


class SerialType(LinkType[SerialSettings]):
    Settings = SerialSettings
    keys_to_check = "`port` and `baud`"
    shows_presence = True

    def link(self, driver: Endpoint[Any]) -> Link:
        return SerialLink(self.settings)

    def fake_end(self, fake: Endpoint[Any]) -> tuple[Link, DeviceSettings]:
        link = PtyLink()
        return link, self.settings.model_copy(update={"port": link.name})

    def memory_ends(self, network: MemoryNetwork, driver: Endpoint[Any], fake: Endpoint[Any]) -> tuple[Link, Link]:
        return MemorySerialLink.pair(network, self.settings)

    def address(self, remote_host: str | None, topics: Callable[[], list[str]]) -> str | None:
        port = self.settings.port
        if "://" in port:
            return port
        if remote_host is not None:
            return f"{remote_host} {port}"
        with contextlib.suppress(InputError):  # The run will report the missing port.
            return os.path.realpath(locate_port(port))
        return None

    def diagnose(self) -> str | None:
        if "://" in self.settings.port:
            return None
        path = locate_port(self.settings.port)
        check_access(path)
        return f"{path} is there, and you may open it"


class MqttType(LinkType[MqttSettings]):
    Settings = MqttSettings
    keys_to_check = "its broker and topics"
    shows_presence = False

    def link(self, driver: Endpoint[Any]) -> Link:
        broker = self.settings.broker or self._host_broker
        assert broker is not None
        return MqttLink(broker, driver.topics(), driver.will())

    def fake_end(self, fake: Endpoint[Any]) -> tuple[Link, DeviceSettings]:
        broker = self._host_broker  # never the device's own
        assert broker is not None
        return MqttLink(broker, fake.topics(), fake.will()), self.settings.model_copy(update={"broker": broker})

    def memory_ends(self, network: MemoryNetwork, driver: Endpoint[Any], fake: Endpoint[Any]) -> tuple[Link, Link]:
        return MemoryMqttLink(network, driver.topics()), MemoryMqttLink(network, fake.topics())

    def address(self, remote_host: str | None, topics: Callable[[], list[str]]) -> str | None:
        broker = self.settings.broker or self._host_broker
        if broker is None or not broker.is_external:
            return None
        return f"{broker.address} {sorted(topics())}"


class RosType(LinkType[RosSettings]):
    Settings = RosSettings
    keys_to_check = "its `domain`, `localhost` and `namespace`. `hil probe ros2` lists the topics"
    shows_presence = False

    def link(self, driver: Endpoint[Any]) -> Link:
        return RosLink(self.settings, driver.channels())

    def fake_end(self, fake: Endpoint[Any]) -> tuple[Link, DeviceSettings]:
        assert self.settings.localhost, "a fake is served only on loopback"
        assert self.settings.domain in PRIVATE_ROS_DOMAINS, "a fake is served only on a private domain"
        return RosLink(self.settings, fake.channels()), self.settings

    def memory_ends(self, network: MemoryNetwork, driver: Endpoint[Any], fake: Endpoint[Any]) -> tuple[Link, Link]:
        return MemoryRosLink.pair(network, driver.channels(), fake.channels())

    def address(self, remote_host: str | None, topics: Callable[[], list[str]]) -> str | None:
        """A domain has one /clock, so the controllers on it belong to one run."""
        machine = remote_host if self.settings.localhost else None
        what = "/clock" if self.settings.is_controller() else topics()[0]
        return f"{machine} ros {self.settings.domain} {what}"


_TYPES: tuple[type[LinkType[Any]], ...] = (SerialType, MqttType, RosType)


def link_type(settings: DeviceSettings, broker: Broker | None = None) -> LinkType[Any]:
    for kind in _TYPES:
        if isinstance(settings, kind.Settings):
            return kind(settings, broker)
    known = " or ".join(kind.Settings.__name__ for kind in _TYPES)
    raise InputError(f"the driver {settings.driver} has no link. Derive its `Settings` from {known}.")


def check_access(path: str) -> None:
    if not os.access(path, os.R_OK | os.W_OK):
        code = errno.EACCES if os.access(path, os.F_OK) else errno.ENOENT
        raise port_error(path, OSError(code, path))
    if not Path(path).is_char_device():
        raise InputError(f"{path} is not a serial port. Correct `port`.")
