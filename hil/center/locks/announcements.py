"""Tells the other users of a broker which devices this process uses or imitates, and hears the same of them.

Each process keeps one retained message, under a topic of its own. It needs nothing beyond MQTT 3.1.1.

- The process withdraws its message when it ends, and its will does so if it dies.
- A retained message proves nothing, as a broker can bring one back from disk. It counts only once it has been repeated.
- So each process repeats its message every second, after a reconnection, and at once when it hears a newcomer.
"""

import contextlib
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import BaseModel, ValidationError

from hil.core.errors import InputError
from hil.hardware.driver import Packet
from hil.wire.broker import Broker
from hil.wire.topics import matches

PREFIX = "hil/.bench/"  # No run's id begins with a dot.
LONGEST_SILENCE = 4.0  # seconds, after which a process counts as gone

_USERS = f"{PREFIX}users/"
_REPEAT_INTERVAL = 1.0
_ANSWER_TIMEOUT = 2.0
_ECHO_DELAY = 0.25  # seconds by which a message may trail its acknowledgement
_KEEPALIVE = 5
_RETRY_INTERVAL = 0.1  # A broker that has restarted shows the devices as free for this long.
_RETRY_INTERVAL_IF_REFUSED = 5.0


class DeviceUse(BaseModel):
    agent: str
    topics: frozenset[str]
    """The filters that its driver subscribes to."""
    commands: frozenset[str] = frozenset()
    """The topics on which it is told to move, as far as they are known."""
    expect_fake: bool = False

    def reads_any(self, topics: Iterable[str]) -> bool:
        return any(matches(own, other) or matches(other, own) for other in topics for own in self.topics)


class Announcement(BaseModel):
    role: Literal["run", "session", "fake"]
    owner: str
    """The same for a pytest session and for its runs."""
    holder: str
    """The user, the machine and the process, in words."""
    devices: tuple[DeviceUse, ...]
    since: float | None = None
    """When it got the devices, in seconds since 1970. None while it is asking for them."""
    replaces: frozenset[str] = frozenset()
    """The holders that fell silent while this process waited. Their earlier messages may still arrive."""


@dataclass(frozen=True)
class Peer:
    id: str
    announcement: Announcement
    heard_at: float
    is_confirmed: bool
    """False while only its retained message has been seen."""
    is_ahead: bool
    """True if the broker had its announcement before ours."""


class Announcer:
    """`on_peer` is called for each announcement of a living process. Callbacks run on the connection's thread."""

    def __init__(
        self, broker: Broker, announcement: Announcement, on_peer: Callable[[Peer], None] = lambda peer: None
    ) -> None:
        self.id = secrets.token_hex(8)
        self.announcement = announcement
        self._broker = broker
        self._on_peer = on_peer
        self._on_packet: Callable[[Packet], None] = lambda packet: None
        self._filters = [f"{_USERS}+"]
        self._peers: dict[str, Peer] = {}
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._answered = threading.Event()
        self._echoed = threading.Event()
        self._echoed_at = time.time()
        self._refusal: str | None = None
        self._was_dropped = False
        self._client = Client(CallbackAPIVersion.VERSION2, f"hil-{self.id}")

    def open(self) -> bool:
        """Returns whether the broker passes announcements on.

        Raises `InputError` if it cannot be reached, and then keeps trying until `close`.
        """
        broker, client = self._broker, self._client
        self._configure()
        try:
            client.connect(broker.host, broker.port, _KEEPALIVE)
        except UnicodeError as error:
            raise broker.unreachable(error) from None
        except OSError as error:
            client.connect_async(broker.host, broker.port, _KEEPALIVE)
            self._start_threads()
            raise broker.unreachable(error) from None
        self._start_threads()
        if not self._answered.wait(_ANSWER_TIMEOUT):
            raise broker.unreachable(TimeoutError())
        if self._refusal is not None:
            self.close()
            raise broker.refused(self._refusal)
        if self._echoed.wait(_ECHO_DELAY):  # MQTT 3.1.1 acknowledges a forbidden message too.
            return True
        if self._was_dropped:  # Some brokers hang up on a forbidden message, and would do so again and again.
            self.close()
        return False

    def close(self) -> None:
        with self._changed:
            if self._closing.is_set():
                return
            self._closing.set()
        is_withdrawn = self.publish_and_wait(_USERS + self.id, b"")
        self._client.disconnect()
        if is_withdrawn:  # Otherwise its thread may be waiting for a connection, and ends by itself.
            self._client.loop_stop()

    def find_rival(self, is_rival: Callable[[Announcement], bool]) -> Peer | None:
        """A live process that was here first. If only its retained message is seen, this waits for a repeat."""
        with self._changed:
            while True:
                ahead = [peer for peer in self._peers.values() if peer.is_ahead or peer.announcement.since is not None]
                rivals = [peer for peer in ahead if is_rival(peer.announcement)]
                if not rivals:
                    return None
                if living := next((peer for peer in rivals if peer.is_confirmed), None):
                    return living
                if (left := rivals[0].heard_at + LONGEST_SILENCE - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    self._replace(rivals[0])

    def gives_way_to(self, peer: Peer) -> bool:
        """If both hold one device: true if this process must give way. The two agree, whatever their clocks say."""
        own, other = self.announcement, peer.announcement
        if own.since is None or other.since is None:
            return False
        if self.id in other.replaces:
            return True
        return peer.id not in own.replaces and (own.since, self.id) > (other.since, peer.id)

    def hold(self) -> None:
        """Announce that this process holds the devices from now on."""
        with self._changed:
            self.announcement = self.announcement.model_copy(update={"since": time.time()})
            self._announce()

    def peers(self) -> list[Peer]:
        with self._changed:
            return [peer for peer in self._peers.values() if time.monotonic() - peer.heard_at < LONGEST_SILENCE]

    def watch(self, filters: list[str], on_packet: Callable[[Packet], None]) -> None:
        """Hear other topics too, in the broker's order with the announcements."""
        self._on_packet = on_packet
        self._filters = self._filters + filters
        self._client.subscribe([(each, 0) for each in filters])

    def publish(self, topic: str, payload: bytes) -> None:
        """Publish a retained message. An empty payload withdraws the earlier one."""
        self._client.publish(topic, payload, qos=0, retain=True)

    def publish_and_wait(self, topic: str, payload: bytes) -> bool:
        if not self._client.is_connected():
            return False
        with contextlib.suppress(RuntimeError):  # The connection has just been lost.
            receipt = self._client.publish(topic, payload, qos=1, retain=True)
            receipt.wait_for_publish(_REPEAT_INTERVAL)
            return receipt.is_published()
        return False

    def _replace(self, peer: Peer) -> None:
        del self._peers[peer.id]
        self.announcement = self.announcement.model_copy(update={"replaces": self.announcement.replaces | {peer.id}})
        self.publish(_USERS + peer.id, b"")

    def _configure(self) -> None:
        broker, client = self._broker, self._client
        client.on_socket_open = _disable_nagle
        client.on_connect = self._on_connect
        client.on_message = self._on_message
        client.on_disconnect = self._on_disconnect
        client.on_publish = lambda *_: self._answered.set()
        client.connect_timeout = _ANSWER_TIMEOUT
        _retry_after(client, _RETRY_INTERVAL)
        client.will_set(_USERS + self.id, b"", retain=True)
        if broker.username:
            client.username_pw_set(broker.username, broker.password())
        if tls := broker.tls():
            client.tls_set_context(tls)

    def _start_threads(self) -> None:
        self._client.loop_start()
        threading.Thread(target=self._repeat, name="announcer", daemon=True).start()

    def _repeat(self) -> None:
        while not self._closing.wait(_REPEAT_INTERVAL):
            if self._answered.is_set():
                self._announce()

    def _announce(self, qos: int = 0) -> None:
        with self._changed:
            self._renew_after_silence()
            if self._client.is_connected() and not self._closing.is_set():
                self._client.publish(_USERS + self.id, self.announcement.model_dump_json(), qos, retain=True)

    def _renew_after_silence(self) -> None:
        """After a long silence, another process may rightly hold the devices. So this one's claim starts again.

        The wall clock is used because it also counts a machine's sleep.
        """
        if self.announcement.since is not None and time.time() - self._echoed_at > LONGEST_SILENCE:
            self.announcement = self.announcement.model_copy(update={"since": time.time()})

    def _on_connect(self, client: Client, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        _retry_after(client, _RETRY_INTERVAL_IF_REFUSED if reason.is_failure else _RETRY_INTERVAL)
        if reason.is_failure:
            self._refusal = str(reason)
            self._answered.set()
        elif self._closing.is_set():
            client.disconnect()
        else:
            client.subscribe([(each, 0) for each in self._filters])
            self._announce(qos=0 if self._answered.is_set() else 1)

    def _on_disconnect(self, *_: Any) -> None:
        self._was_dropped = True
        self._answered.set()

    def _on_message(self, client: Client, userdata: Any, message: MQTTMessage) -> None:
        payload = bytes(message.payload)
        if not message.topic.startswith(_USERS):
            self._on_packet(Packet(payload, message.topic, message.retain))
            return
        with self._changed:
            self._renew_after_silence()
            peer = self._on_announcement(message.topic.removeprefix(_USERS), payload, message.retain)
            self._changed.notify_all()
        if peer is not None and peer.is_confirmed:
            self._on_peer(peer)

    def _on_announcement(self, sender: str, payload: bytes, is_retained: bool) -> Peer | None:
        if sender == self.id:
            if not payload:
                self._announce()
            elif not is_retained:
                self._echoed_at = time.time()
                self._echoed.set()
            return None
        known = self._peers.pop(sender, None)
        try:
            announcement = Announcement.model_validate_json(payload)
        except ValidationError:  # It is withdrawn, or is not an announcement.
            return None
        is_ahead = not self._echoed.is_set() if known is None else known.is_ahead
        peer = self._peers[sender] = Peer(sender, announcement, time.monotonic(), not is_retained, is_ahead)
        if known is None and not is_retained:
            self._announce()
        return peer


def denied(broker: Broker) -> InputError:
    return InputError(f"the broker at {broker.url} does not let this account read and write {PREFIX}#.")


def _retry_after(client: Client, seconds: Any) -> None:
    """paho asks for whole seconds, and works with fractions too."""
    client.reconnect_delay_set(seconds, seconds)


def _disable_nagle(client: Client, userdata: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
