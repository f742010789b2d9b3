"""The routes on which the guard process stops a device: an open port, a connection to a broker, or a ROS node."""

import contextlib
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from hil.core.errors import InputError
from hil.hardware.driver import Packet
from hil.hardware.links import StopRoute, Write
from hil.hardware.settings import RosSettings
from hil.ros.graph import Channel, Label
from hil.wire.broker import Broker

_RETRY_INTERVAL = 0.25
_DISCOVERY_TIMEOUT = 5.0


@dataclass
class DescriptorRoute(StopRoute):
    """The host's own open port. Opening it again would reset many boards, and a serial server has only one client."""

    descriptor: int
    is_telnet: bool = False

    def write(self, stop: list[Write]) -> None:
        data = b"".join(payload for _, payload in stop)
        if self.is_telnet:
            data = data.replace(b"\xff", b"\xff\xff")  # Telnet doubles its escape byte.
        with contextlib.suppress(OSError):
            os.write(self.descriptor, data)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            os.close(self.descriptor)


@dataclass
class BrokerRoute(StopRoute):
    """The guard's own connection. Its MQTT will is the stop, in case the whole machine dies.

    The guard connects at the first arming, so that a run which only watches a device leaves no will.
    """

    broker: Broker

    def prepare(self, stop: list[Write]) -> None:
        # That module imports this one, and the guard of a serial device does not need paho.
        from hil.hardware.links.mqtt import MqttLink

        self._link_class = MqttLink
        self._link: MqttLink | None = None
        self._was_armed = False
        self._closing = threading.Event()

    def on_armed(self, stop: list[Write]) -> None:
        if not self._was_armed:
            self._was_armed = True
            will = _packets(stop)[-1]
            threading.Thread(target=self._stay_connected, args=(will,)).start()

    def write(self, stop: list[Write]) -> None:
        if self._link is not None:
            for packet in _packets(stop):
                self._link.write(packet)

    def close(self) -> None:
        self._closing.set()

    def _stay_connected(self, will: Packet) -> None:
        """Runs on its own thread. Opening and closing can take seconds, and must not delay other devices' stops."""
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


@dataclass
class RosRoute(StopRoute):
    """The guard's own node. It joins the domain at once, because finding the robot takes longer than a stop may."""

    settings: RosSettings
    channels: Sequence[Channel]

    def prepare(self, stop: list[Write]) -> None:
        from hil.hardware.links.ros.link import RosLink  # That module imports this one.

        topics = {Label.parse(label).topic for label, _ in stop}
        self._link = RosLink(self.settings, [channel for channel in self.channels if channel.topic in topics])
        self._link.open(lambda event, at: None)
        self._link.has_peers.wait(_DISCOVERY_TIMEOUT)

    def write(self, stop: list[Write]) -> None:
        for packet in _packets(stop):
            self._link.write(packet)

    def close(self) -> None:
        self._link.close()


def _packets(stop: list[Write]) -> list[Packet]:
    return [Packet(payload, topic) for topic, payload in stop]
