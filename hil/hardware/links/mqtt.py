"""A device's broker, through paho.

Commands go at QoS 0, as paho would deliver others after an outage, however old. So that none waits in a socket
either, the connection is dropped, with all that is unsent, as soon as the broker stops taking what is written.
"""

import contextlib
import secrets
import socket
import struct
import threading
import time
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from hil.hardware.driver import Packet
from hil.hardware.links import Closed, Link, Listener, Opened
from hil.wire.broker import Broker

_CONNECT_TIMEOUT = 3.0
_KEEPALIVE = 2
_UNACKNOWLEDGED_MS = 1000
_LARGEST_PAYLOAD = 1_000_000


class MqttLink(Link):
    def __init__(self, broker: Broker, topics: list[str], will: Packet | None = None) -> None:
        self.name = broker.url
        self._broker, self._topics, self._will = broker, topics, will
        self._answered = threading.Event()
        self._refusal: str | None = None
        self._is_up = False

    def open(self, listener: Listener) -> None:
        broker, self._listener = self._broker, listener
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"hil-{secrets.token_hex(8)}")
        client.on_socket_open, client.on_connect, client.on_subscribe = _tune, self._on_connect, self._on_subscribe
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
        client.on_socket_close = self._on_socket_close
        client.connect_timeout = _CONNECT_TIMEOUT
        client.reconnect_delay_set(1, 1)
        if self._will is not None:
            client.will_set(self._will.topic, self._will.data, qos=1, retain=self._will.retained)
        if broker.username:
            client.username_pw_set(broker.username, broker.password())
        if tls := broker.tls():
            client.tls_set_context(tls)
        try:
            client.connect(broker.host, broker.port, _KEEPALIVE)
        except (OSError, UnicodeError) as error:
            raise broker.unreachable(error) from None
        client.loop_start()
        if not self._answered.wait(_CONNECT_TIMEOUT) or self._refusal:
            self.close()
            raise broker.refused(self._refusal) if self._refusal else broker.unreachable(TimeoutError())

    def write(self, packet: Packet) -> None:
        if self._is_up:
            self._client.publish(packet.topic, packet.data, qos=0, retain=packet.retained)

    def replugged(self) -> None:
        if self._is_up and self._topics:
            self._subscribe()  # The broker answers with its retained messages.

    def close(self) -> None:
        self._is_up = False
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._refusal = str(reason)
            self._answered.set()
        elif self._topics:
            self._subscribe()
        else:
            self._on_subscribe()

    def _subscribe(self) -> None:
        self._client.subscribe([(topic, 0) for topic in self._topics])

    def _on_subscribe(self, *_: Any) -> None:
        if not self._is_up:
            self._is_up = True
            self._listener(Opened(), time.monotonic())
            self._answered.set()

    def _on_message(self, client: Client, userdata: Any, message: MQTTMessage) -> None:
        self._listener(
            Packet(bytes(message.payload[:_LARGEST_PAYLOAD]), message.topic, message.retain), time.monotonic()
        )

    def _on_socket_close(self, client: Client, userdata: Any, connection: Any) -> None:
        if self._is_up:  # It was lost. After a plain close, the system would go on sending what is left.
            with contextlib.suppress(OSError):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def _on_disconnect(self, client: Client, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if self._is_up:
            self._is_up = False
            self._listener(Closed(f"the connection was lost ({reason})"), time.monotonic())


def _tune(client: Client, userdata: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux only
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_MS)
