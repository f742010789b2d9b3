"""A device's broker, through paho.

Commands go at QoS 0, because at a higher QoS paho would deliver them after an outage, however old they are. Old
commands must not wait in a socket either. So as soon as the broker stops accepting data, the connection is dropped
together with all unsent data.

When a broker freezes, its operating system still acknowledges data, and the broker gets all of it when it resumes. To
detect this, a write is followed by a probe that only the broker itself can answer, and that it answers in order. The
probe is a request to unsubscribe from a topic that was never subscribed to.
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
from hil.hardware.links import Closed, Link, Listener, Opened, StopRoute
from hil.hardware.links.stop_routes import BrokerRoute
from hil.wire.broker import Broker

LARGEST_PAYLOAD = 1_000_000

_CONNECT_TIMEOUT = 3.0
_KEEPALIVE = 2
_UNACKNOWLEDGED_MS = 1000
_PROBE_MARGIN = 0.1  # seconds that the answer to a probe may take, beyond twice the usual round trip
_MAX_ROUND_TRIP = 0.3  # seconds; a slower answer counts as this much in the usual round trip
_CLOSE_TIMEOUT = 0.3
_PROBE_TOPIC = "hil/none"
_NO_REASON = "Unspecified error"  # what paho reports when the other end closes the socket


class MqttLink(Link):
    def __init__(
        self, broker: Broker, topics: list[str], will: Packet | None = None, password: str | None = None
    ) -> None:
        """`password` takes the place of the one that the broker's settings lead to."""
        self._password = password
        self.name = broker.url
        self._broker = broker
        self._topics = topics
        self._will = will
        self._open_finished = threading.Event()
        self._open_error: InputError | None = None
        self._is_up = False
        self._probed_at: float | None = None
        """The time of the probe, or of the first subscription, that the broker has not answered yet."""
        self._probe_answered = threading.Condition()
        self._round_trip = 0.0
        self._has_written = False
        self._sends_probes = False

    def open(self, listener: Listener) -> None:
        self._listener = listener
        broker = self._broker
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"hil-{secrets.token_hex(8)}")
        client.on_socket_open = _set_socket_options
        client.on_socket_close = self._on_socket_close
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_subscribe = self._on_subscribe
        client.on_unsubscribe = self._on_unsubscribe
        client.on_message = self._on_message
        client.connect_timeout = _CONNECT_TIMEOUT
        client.reconnect_delay_set(1, 1)
        if self._will is not None:
            client.will_set(self._will.topic, self._will.data, qos=1, retain=self._will.retained)
        if broker.username:
            client.username_pw_set(broker.username, self._password or broker.password())
        if tls := broker.tls():
            client.tls_set_context(tls)
        try:
            client.connect(broker.host, broker.port, _KEEPALIVE)
        except (OSError, UnicodeError) as error:
            raise broker.unreachable(error) from None
        client.loop_start()
        if not self._open_finished.wait(_CONNECT_TIMEOUT) or self._open_error:
            self.close()
            raise self._open_error or broker.unreachable(TimeoutError())

    def write(self, packet: Packet) -> None:
        if self._is_up:
            self._client.publish(packet.topic, packet.data, qos=0, retain=packet.retained)
            self._has_written = True
            if self._sends_probes and self._probed_at is None:
                self._send_probe()

    def monitor_congestion(self) -> None:
        self._sends_probes = True

    def is_congested(self, now: float) -> bool:
        probed_at = self._probed_at
        return probed_at is not None and now - probed_at > _PROBE_MARGIN + 2 * self._round_trip

    def stop_route(self) -> StopRoute:
        return BrokerRoute(self._broker)

    def replugged(self) -> None:
        if self._is_up and self._topics:
            self._subscribe()  # The broker answers with its retained messages.

    def close(self) -> None:
        if self._is_up and self._has_written:
            # Closing with unread input resets the connection, and the broker then drops what it has not read.
            with self._probe_answered:
                if self._probe_answered.wait_for(lambda: self._probed_at is None, _CLOSE_TIMEOUT):
                    self._send_probe()
                    self._probe_answered.wait_for(lambda: self._probed_at is None, _CLOSE_TIMEOUT)
        self._is_up = False
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._open_error = self._broker.refused(str(reason))
            self._open_finished.set()
        elif self._topics:
            self._probed_at = time.monotonic()
            self._subscribe()
        else:
            self._probed_at = None
            self._report_opened()

    def _subscribe(self) -> None:
        self._client.subscribe([(topic, 0) for topic in self._topics])

    def _on_subscribe(self, client: Client, userdata: Any, number: int, reasons: Any, properties: Any) -> None:
        if denied := [topic for topic, reason in zip(self._topics, reasons, strict=False) if reason.is_failure]:
            cause = f"the broker {self.name} refused the subscription to {', '.join(denied)}"
            self._open_error = InputError(f"{cause}. Let this user read that in its access list (ACL).")
            self._open_finished.set()
            self._is_up = False
            self._listener(Closed(str(self._open_error)), time.monotonic())
        elif not self._is_up:
            self._on_answer(weight=1.0)
            self._report_opened()

    def _send_probe(self) -> None:
        self._probed_at = time.monotonic()
        self._client.unsubscribe(_PROBE_TOPIC)

    def _on_unsubscribe(self, *_: Any) -> None:
        self._on_answer(weight=0.1)

    def _on_answer(self, weight: float) -> None:
        with self._probe_answered:
            if self._probed_at is not None:
                took = min(time.monotonic() - self._probed_at, _MAX_ROUND_TRIP)
                self._round_trip += weight * (took - self._round_trip)
                self._probed_at = None
                self._probe_answered.notify_all()

    def _report_opened(self) -> None:
        self._is_up = True
        self._listener(Opened(), time.monotonic())
        self._open_finished.set()

    def _on_message(self, client: Client, userdata: Any, message: MQTTMessage) -> None:
        packet = Packet(bytes(message.payload[:LARGEST_PAYLOAD]), message.topic, message.retain)
        self._listener(packet, time.monotonic())

    def _on_socket_close(self, client: Client, userdata: Any, connection: Any) -> None:
        if self._is_up:  # The connection was lost. After a plain close, the system would still send what is left.
            with contextlib.suppress(OSError):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def _on_disconnect(self, client: Client, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if self._is_up:
            self._is_up = False
            cause = "" if reason == _NO_REASON else f" ({reason})"
            self._listener(Closed(f"the connection to the broker was lost{cause}"), time.monotonic())


def _set_socket_options(client: Client, userdata: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux only
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_MS)
