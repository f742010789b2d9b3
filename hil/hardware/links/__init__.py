"""Links carry packets to and from devices. Each reads on a thread of its own, and reconnects by itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hil.hardware.driver import Endpoint, MqttSettings, Packet, SerialSettings
from hil.wire.broker import Broker


@dataclass(frozen=True)
class Opened:
    """The link is up, for the first time or again."""


@dataclass(frozen=True)
class Closed:
    reason: str


LinkEvent = Opened | Packet | Closed
Listener = Callable[[LinkEvent, float], None]
"""Called on the link's thread, with the event and its time on the monotonic clock. It must not raise."""


class Link(ABC):
    name: str

    @abstractmethod
    def open(self, listener: Listener) -> None:
        """Connect, or raise `InputError` with the cause and the remedy."""

    @abstractmethod
    def write(self, packet: Packet) -> None:
        """Send it now or never: nothing is kept for after an outage."""

    def replugged(self) -> None:  # noqa: B027
        """Its input has been thrown away for a while. Deliver again whatever a new connection would begin with."""

    @abstractmethod
    def close(self) -> None:
        """Send what has been written, and let go."""


def make_link(endpoint: Endpoint[Any], broker: Broker | None = None) -> Link:
    """The link that a device's settings call for. `broker` is for an MQTT device that names none of its own."""
    from hil.hardware.links.mqtt import MqttLink
    from hil.hardware.links.serial import SerialLink

    settings = endpoint.settings
    if isinstance(settings, SerialSettings):
        return SerialLink(settings)
    assert isinstance(settings, MqttSettings)
    chosen = settings.broker or broker
    assert chosen is not None
    return MqttLink(chosen, endpoint.topics(), endpoint.will())
