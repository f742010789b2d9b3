"""A robot on MQTT, which connects again by itself when its broker comes back."""

import contextlib
import json
import socket
import time
from abc import abstractmethod
from typing import Any

import paho.mqtt.client as paho

from tests.standins.body import Pose, Traits
from tests.standins.broker import Mosquitto
from tests.standins.robot import Robot
from tests.standins.tracker import Lie, Tracker

_RETRY = 0.1  # seconds


class MqttRobot(Robot):
    def __init__(self, broker: Mosquitto, start: Pose, traits: Traits, tracker: Tracker | None) -> None:
        super().__init__(start, traits)
        self.broker = broker
        self.tracker = tracker or Tracker()
        self._client: paho.Client | None = None
        self._retry_at = 0.0

    def lie(self, lie: Lie | None) -> None:
        """From now on, report this in place of the true pose."""
        with self._lock:
            self.tracker.lie(lie, time.monotonic())

    @abstractmethod
    def _prepare(self, client: paho.Client) -> None:
        """Called before the client connects."""

    @abstractmethod
    def _connected(self, client: paho.Client) -> None: ...

    @abstractmethod
    def _received(self, topic: str, payload: bytes, now: float) -> None: ...

    @abstractmethod
    def _act(self, now: float) -> None:
        """Called on each tick, with or without a broker."""

    def _publish(self, topic: str, body: dict[str, Any], qos: int = 0, retain: bool = False) -> None:
        if self._client is not None and self._client.is_connected():
            self._client.publish(topic, json.dumps(body), qos, retain)

    def _connect(self, now: float) -> None:
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_socket_open = lambda _, __, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.on_connect = lambda *_: self._connected(client)
        client.on_message = lambda _, __, message: self._received(message.topic, message.payload, time.monotonic())
        self._prepare(client)
        client.connect_async("127.0.0.1", self.broker.port, keepalive=15)
        self._client = client

    def _disconnect(self) -> None:
        if self._client is not None and (sock := self._client.socket()) is not None:
            sock.close()
        self._client = None

    def _descriptor(self) -> int | None:
        sock = None if self._client is None else self._client.socket()
        return None if sock is None else sock.fileno()

    def _tick(self, now: float) -> None:
        if self._client is not None:
            self._exchange(self._client, now)
        self._act(time.monotonic())

    def _exchange(self, client: paho.Client, now: float) -> None:
        if client.socket() is not None:
            client.loop_read()
            client.loop_write()
            client.loop_misc()
        elif now >= self._retry_at:
            self._retry_at = now + _RETRY
            with contextlib.suppress(OSError):
                client.reconnect()
