"""A device's broker, through paho.

Commands go at QoS 0, as paho would deliver others after an outage, however old. So that none waits in a socket
either, the connection is dropped, with all that is unsent, as soon as the broker stops taking what is written.

The system of a frozen broker goes on acknowledging, and keeps all for the thaw. So each write is followed by a
request that only the broker itself can answer, and does in order: to unsubscribe from a topic that was never wanted.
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

from hil.core.errors import InputError
from hil.hardware.driver import Packet
from hil.hardware.links import Closed, Link, Listener, Opened
from hil.hardware.links.stop_routes import BrokerRoute, StopRoute
from hil.wire.broker import Broker

_CONNECT_TIMEOUT = 3.0
_KEEPALIVE = 2
_UNACKNOWLEDGED_MS = 1000
_LARGEST_PAYLOAD = 1_000_000
_PATIENCE = 0.1  # seconds that an answer may take, beyond twice the usual
_LONGEST_USUAL = 0.3
_CLOSE_TIMEOUT = 0.3
_NO_TOPIC = "hil/none"


class MqttLink(Link):
    def __init__(self, broker: Broker, topics: list[str], will: Packet | None = None) -> None:
        self.name = broker.url
        self._broker, self._topics, self._will = broker, topics, will
        self._answered = threading.Event()
        self._refusal: InputError | None = None
        self._is_up = False
        self._asked_at: float | None = None
        """When the request was sent that the broker has yet to answer."""
        self._answers = threading.Condition()
        self._round_trip = 0.0
        self._has_written = False
        self._is_watched = False
        """Whether anybody asks if it is congested."""

    def open(self, listener: Listener) -> None:
        broker, self._listener = self._broker, listener
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"hil-{secrets.token_hex(8)}")
        client.on_socket_open, client.on_connect, client.on_subscribe = _tune, self._on_connect, self._on_subscribe
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
        client.on_socket_close, client.on_unsubscribe = self._on_socket_close, self._on_unsubscribe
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
            raise self._refusal or broker.unreachable(TimeoutError())

    def write(self, packet: Packet) -> None:
        if self._is_up:
            self._client.publish(packet.topic, packet.data, qos=0, retain=packet.retained)
            self._has_written = True
            if self._is_watched and self._asked_at is None:
                self._ask()

    def is_congested(self, now: float) -> bool:
        self._is_watched = True
        asked_at = self._asked_at
        return asked_at is not None and now - asked_at > _PATIENCE + 2 * self._round_trip

    def stop_route(self) -> StopRoute:
        return BrokerRoute(self._broker)

    def replugged(self) -> None:
        if self._is_up and self._topics:
            self._subscribe()  # The broker answers with its retained messages.

    def close(self) -> None:
        if self._is_up and self._has_written:
            # To close with input unread resets the connection, and the broker then drops what it has not read.
            with self._answers:
                if self._answers.wait_for(lambda: self._asked_at is None, _CLOSE_TIMEOUT):
                    self._ask()
                    self._answers.wait_for(lambda: self._asked_at is None, _CLOSE_TIMEOUT)
        self._is_up = False
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._refusal = self._broker.refused(str(reason))
            self._answered.set()
        elif self._topics:
            self._asked_at = time.monotonic()
            self._subscribe()
        else:
            self._asked_at = None
            self._come_up()

    def _subscribe(self) -> None:
        self._client.subscribe([(topic, 0) for topic in self._topics])

    def _on_subscribe(self, client: Client, userdata: Any, number: int, reasons: Any, properties: Any) -> None:
        if denied := [topic for topic, reason in zip(self._topics, reasons, strict=False) if reason.is_failure]:
            cause = f"the broker {self.name} refused the subscription to {', '.join(denied)}"
            self._refusal = InputError(f"{cause}. Let this user read that in its access list (ACL).")
            self._answered.set()
            self._is_up = False
            self._listener(Closed(str(self._refusal)), time.monotonic())
        elif not self._is_up:
            self._take_answer(weight=1.0)
            self._come_up()

    def _ask(self) -> None:
        self._asked_at = time.monotonic()
        self._client.unsubscribe(_NO_TOPIC)

    def _on_unsubscribe(self, *_: Any) -> None:
        self._take_answer(weight=0.1)

    def _take_answer(self, weight: float) -> None:
        with self._answers:
            if self._asked_at is not None:
                took = min(time.monotonic() - self._asked_at, _LONGEST_USUAL)
                self._round_trip += weight * (took - self._round_trip)
                self._asked_at = None
                self._answers.notify_all()

    def _come_up(self) -> None:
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
