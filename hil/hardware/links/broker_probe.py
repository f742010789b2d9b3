"""Measures how fast a broker passes messages on. It uses paho, because a device's broker may lack MQTT 5."""

import contextlib
import queue
import secrets
import statistics
import time
from dataclasses import dataclass

from hil.core.errors import InputError
from hil.hardware.driver import Packet
from hil.hardware.links import LinkEvent
from hil.hardware.links.mqtt import MqttLink
from hil.wire import topics
from hil.wire.broker import Broker

NAGLE_REMEDY = "Add `set_tcp_nodelay true` to mosquitto.conf."

_ROUNDS = 21
_ECHO_TIMEOUT = 2.0
_NAGLE_DELAY = 0.02  # half of the shortest delay of an acknowledgement on Linux


@dataclass(frozen=True)
class BrokerDelays:
    """Medians, in seconds."""

    round_trip: float
    held_back: float
    """How much longer a message takes if it follows another one closely."""

    @property
    def uses_nagle(self) -> bool:
        return self.held_back > _NAGLE_DELAY


def probe_broker(broker: Broker, run: str) -> BrokerDelays:
    """Sends echoes under the topics of this run. Raises `InputError` if they do not come back.

    A client sends itself a message, and then another client sends it one. Under Nagle's algorithm the broker delays the
    second message until the first is acknowledged, and a receiver that sends nothing acknowledges late.
    """
    topic = topics.prefix(run) + topics.for_echo(secrets.token_hex(6), is_watcher=False)
    arrivals = queue.Queue[float]()
    receiver = MqttLink(broker, [topic])
    other = MqttLink(broker, [])

    def trip_from(link: MqttLink) -> float:
        sent = time.monotonic()
        link.write(Packet(b"echo", topic))
        return arrivals.get(timeout=_ECHO_TIMEOUT) - sent

    def on_event(event: LinkEvent, at: float) -> None:
        if isinstance(event, Packet):
            arrivals.put(at)

    with contextlib.ExitStack() as links:
        for link in (receiver, other):
            link.open(on_event)
            links.callback(link.close)
        try:
            rounds = [(trip_from(receiver), trip_from(other)) for _ in range(_ROUNDS)]
        except queue.Empty:
            remedy = "Let this user read and write hil/# in its access list."
            raise InputError(f"{broker.url} accepts the connection, but does not pass messages on. {remedy}") from None
    first, second = map(statistics.median, zip(*rounds, strict=True))
    return BrokerDelays(round_trip=first, held_back=second - first)
