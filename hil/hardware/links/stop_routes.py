"""How the guard process reaches a device without the host. A link gives a route, which is pickled to the guard."""

import contextlib
import os
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hil.core.errors import InputError

if TYPE_CHECKING:
    from hil.hardware.driver import Packet
    from hil.wire.broker import Broker

_RETRY_INTERVAL = 0.25

Write = tuple[str, bytes]
"""A topic and a payload. The guard of a serial device starts sooner if it need not import `Packet`."""


class StopRoute(ABC):
    descriptor: int | None = None
    """An open file that goes to the guard with the route."""

    def prepare(self) -> None:  # noqa: B027
        """Do, in the guard, all that takes time and does not touch the device."""

    def engage(self, stop: list[Write]) -> None:  # noqa: B027
        """The device has been armed. It must not block."""

    @abstractmethod
    def write(self, stop: list[Write]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


@dataclass
class DescriptorRoute(StopRoute):
    """The host's own open port. To open it anew would reset many boards, and a serial server takes only one client."""

    descriptor: int
    is_telnet: bool = False

    def write(self, stop: list[Write]) -> None:
        data = b"".join(payload for _, payload in stop)
        with contextlib.suppress(OSError):
            os.write(self.descriptor, data.replace(b"\xff", b"\xff\xff") if self.is_telnet else data)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            os.close(self.descriptor)


@dataclass
class BrokerRoute(StopRoute):
    """A connection of the guard's own, whose will is the stop, in case the whole machine dies.

    It is made at the first arming, so that a run which only watches a device leaves no will.
    """

    broker: "Broker"

    def prepare(self) -> None:
        from hil.hardware.links.mqtt import MqttLink

        self._link_class = MqttLink
        self._link: MqttLink | None = None
        self._is_engaged = False
        self._closing = threading.Event()

    def engage(self, stop: list[Write]) -> None:
        if not self._is_engaged:
            self._is_engaged = True
            threading.Thread(target=self._hold_a_link, args=(self._packets(stop)[-1],)).start()

    def write(self, stop: list[Write]) -> None:
        if self._link is not None:
            for packet in self._packets(stop):
                self._link.write(packet)

    def close(self) -> None:
        self._closing.set()

    def _hold_a_link(self, will: "Packet") -> None:
        """To open and to close can take seconds, for which the stops of other devices must not wait."""
        while not self._closing.is_set():
            link = self._link_class(self.broker, [], will)
            try:
                link.open(lambda event, at: None)
            except InputError:
                self._closing.wait(_RETRY_INTERVAL)
                continue
            self._link = link
            self._closing.wait()
            link.close()

    @staticmethod
    def _packets(stop: list[Write]) -> list["Packet"]:
        from hil.hardware.driver import Packet

        return [Packet(payload, topic) for topic, payload in stop]
