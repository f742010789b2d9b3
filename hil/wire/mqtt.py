"""The bus on gmqtt, behind a supervisor.

Everything goes at QoS 0: Mosquitto drops QoS 1 for a slow subscriber too, so `streams` has to repair losses anyway.
gmqtt's own reconnection leaks packet ids and cannot be stopped, so each connection gets a fresh client. A silent cut
takes TCP many seconds to notice, so the bus sends itself echoes, and hangs up when they stop coming back.
"""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Iterable
from typing import Any, cast

import gmqtt
from gmqtt.mqtt.constants import MQTTv50
from gmqtt.mqtt.handler import MQTTConnectError

from hil.core.errors import InputError
from hil.wire import topics
from hil.wire.broker import Broker
from hil.wire.bus import Bus, Handler
from hil.wire.mqtt_packets import PublishReader, encode_publish

_CONNECT_TIMEOUT = 3.0
_REFUSAL_DELAY = 0.2  # seconds for gmqtt to report a refusal that came just before the broker hung up
_ECHO_INTERVAL = 0.1
_ECHOES_UNTIL_UNREACHABLE = 4
_ECHOES_UNTIL_HANGING_UP = 20
_MOST_BUFFERED_BYTES = 16_000_000
_UNSUPPORTED_VERSION = 132  # in a CONNACK
_NEEDS_MQTT_5 = "A run needs MQTT 5, as in Mosquitto 1.6 or later. A device can stay on an older `broker` of its own."

logging.getLogger("gmqtt").setLevel(logging.CRITICAL + 1)


class MqttBus(Bus):
    def __init__(self, broker: Broker, prefix: str, is_watcher: bool = False) -> None:
        """With `is_watcher`, it also opens for an account that may only watch."""
        self._broker = broker
        self._prefix = prefix
        # An echo must get past the ACL for the run's topics, or it would prove nothing about them.
        self._echo_topic = (prefix or topics.prefix("_")) + topics.for_echo(secrets.token_hex(6), is_watcher)
        self._filters: frozenset[str] = frozenset()
        self._client: Any = None
        self._unanswered = 0
        self._echoes: asyncio.Queue[bytes] | None = None
        self._supervisor: asyncio.Task[None] | None = None

    async def open(self, handler: Handler) -> None:
        self._handler = handler
        await self._connect()
        self._supervisor = asyncio.create_task(self._supervise())

    async def subscribe(self, filters: Iterable[str]) -> None:
        before = self._filters
        self.change_filters(filters, ())
        if self._filters != before and self._is_connected:
            with contextlib.suppress(TimeoutError):  # The supervisor will reconnect, and subscribe again.
                await self._round_trip(self._client)

    def change_filters(self, added: Iterable[str], removed: Iterable[str]) -> None:
        before = self._filters
        self._filters |= {self._prefix + pattern for pattern in added}
        self._filters -= {self._prefix + pattern for pattern in removed}
        if self._is_connected:
            self._update_subscriptions(self._client, before)

    def publish(self, topic: str, payload: bytes) -> None:
        if self._is_connected and _transport(self._client).get_write_buffer_size() < _MOST_BUFFERED_BYTES:
            _transport(self._client).write(encode_publish(self._prefix + topic, payload))

    async def flush(self) -> bool:
        """Wait until the broker has taken all that was published on this connection. False if it does not."""
        with contextlib.suppress(TimeoutError):
            if self._is_connected:
                await self._round_trip(self._client)
                return True
        return False

    async def close(self) -> None:
        if self._supervisor is not None:
            self._supervisor.cancel()
            await asyncio.wait([self._supervisor])
        client, self._client = self._client, None
        await _hang_up(client, flush=self._unanswered < _ECHOES_UNTIL_UNREACHABLE)

    @property
    def reachable(self) -> bool:
        return self._is_connected and self._unanswered < _ECHOES_UNTIL_UNREACHABLE

    @property
    def has_backlog(self) -> bool:
        return self._is_connected and _transport(self._client).get_write_buffer_size() > 0

    @property
    def _is_connected(self) -> bool:
        return self._client is not None and bool(self._client.is_connected)

    async def _connect(self) -> None:
        broker = self._broker
        client = gmqtt.Client(f"hil-{secrets.token_hex(8)}")
        client.set_config({"reconnect_retries": -2, "reconnect_delay": 0})  # At 0 it tries once; -1 is for ever.
        if broker.username:
            client.set_auth_credentials(broker.username, broker.password())
        try:
            await _log_in(client, broker)
            transport = _transport(client)
            transport.set_protocol(PublishReader(cast(asyncio.Protocol, transport.get_protocol()), self._on_message))
            subscribed = self._filters
            subscriptions = [gmqtt.Subscription(pattern, no_local=True) for pattern in subscribed]
            client.subscribe([*subscriptions, gmqtt.Subscription(self._echo_topic)])
            try:
                await self._round_trip(client)
            except TimeoutError:
                remedy = "Its ACL must let this account read and write hil/# or, only to watch, hil/+/control/watch/#."
                raise InputError(f"the broker at {broker.url} does not pass on the run's messages. {remedy}") from None
            self._update_subscriptions(client, subscribed)  # The filters may have changed meanwhile.
        except BaseException:
            await _hang_up(client, flush=False)
            raise
        self._client = client
        self._unanswered = 0

    def _update_subscriptions(self, client: Any, subscribed: frozenset[str]) -> None:
        if added := self._filters - subscribed:
            client.subscribe([gmqtt.Subscription(pattern, no_local=True) for pattern in added])
        if removed := subscribed - self._filters:
            client.unsubscribe(list(removed))

    async def _round_trip(self, client: Any) -> None:
        """Wait for an echo. The broker works in order, so by then it has handled all that was sent before."""
        token = secrets.token_bytes(4)
        echoes = self._echoes = asyncio.Queue()
        try:
            client.publish(self._echo_topic, token)
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                while await echoes.get() != token:
                    pass
        finally:
            self._echoes = None

    async def _supervise(self) -> None:
        # Echoes are counted, not timed, so that a long step of our own is not taken for an outage.
        while True:
            await asyncio.sleep(_ECHO_INTERVAL)
            if self._is_connected and self._unanswered < _ECHOES_UNTIL_HANGING_UP:
                self._unanswered += 1
                self._client.publish(self._echo_topic, b"")
                continue
            client, self._client = self._client, None
            await _hang_up(client, flush=False)
            with contextlib.suppress(InputError):
                await self._connect()

    def _on_message(self, topic: str, payload: bytes, is_retained: bool) -> None:
        if topic == self._echo_topic:
            self._unanswered = 0
            if self._echoes is not None:
                self._echoes.put_nowait(payload)
            return
        try:
            self._handler(topic.removeprefix(self._prefix), payload, is_retained)
        except Exception as error:  # asyncio would close the connection.
            asyncio.get_running_loop().call_exception_handler({"message": f"handling {topic}", "exception": error})


async def _log_in(client: Any, broker: Broker) -> None:
    """Raises InputError with the cause. gmqtt itself waits for ever if the broker hangs up or has no MQTT 5."""
    hung_up = False
    deadline = asyncio.timeout(_CONNECT_TIMEOUT)

    def give_up(*_: object) -> None:
        nonlocal hung_up
        hung_up = True
        with contextlib.suppress(RuntimeError):  # The wait is over already.
            deadline.reschedule(asyncio.get_running_loop().time() + _REFUSAL_DELAY)

    client.on_disconnect = give_up
    too_old = InputError(f"the broker at {broker.url} speaks only MQTT 3.1.1 or older. {_NEEDS_MQTT_5}")
    try:
        async with deadline:
            await client.connect(broker.host, broker.port, ssl=broker.tls() or False, keepalive=30)
    except MQTTConnectError as error:
        raise too_old if error._code == _UNSUPPORTED_VERSION else broker.refused(str(error)) from None
    except (OSError, UnicodeError) as error:
        if client._connection_state.protocol_version < MQTTv50:  # gmqtt lowers it when the broker asks for that.
            raise too_old from None
        if hung_up:
            causes = "It may expect TLS (mqtts://), be full, or speak only MQTT 3.1.1."
            problem = f"cannot reach the broker at {broker.url}: it hung up without an answer."
            raise InputError(f"{problem} {causes} {_NEEDS_MQTT_5}") from None
        raise broker.unreachable(error) from None


def _transport(client: Any) -> asyncio.Transport:
    transport: asyncio.Transport = client._connection._transport
    return transport


async def _hang_up(client: Any, flush: bool) -> None:
    if client is None or client._connection is None:
        return
    if not flush:
        _transport(client).abort()
    with contextlib.suppress(OSError):
        async with asyncio.timeout(1.0):
            await client.disconnect()
    _transport(client).abort()
