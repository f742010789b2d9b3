"""Sorts the packets that reach the center by their topics, and counts those that it has to drop."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from hil.core.errors import InputError
from hil.models.participant.protocol import STEER
from hil.wire import topics
from hil.wire.codec import BadPacket
from hil.wire.host_protocol import CenterHeartbeat, HostHeartbeat
from hil.wire.streams import unwrap_repair


@dataclass(frozen=True)
class Handlers:
    """Each may raise `BadPacket`."""

    data: Callable[[str, bytes, bool], None]
    """Gets the stream, the payload, and whether the packet was sent again on request."""
    host_heartbeat: Callable[[str, HostHeartbeat], None]
    center_heartbeat: Callable[[CenterHeartbeat], None]
    request: Callable[[str, bytes], None]
    """Gets the topic and the payload."""
    outside: Callable[[str, str, bytes], None]
    """Gets the subject, the sender and the payload."""
    steering: Callable[[str, bytes], object]
    """Gets the participant and the payload."""


class PacketRouter:
    def __init__(self, handlers: Handlers, warn: Callable[[str], None]) -> None:
        self.dropped: Counter[str] = Counter()
        """By the reason."""
        self._handlers = handlers
        self._warn = warn

    def on_packet(self, topic: str, payload: bytes, retained: bool) -> None:
        try:
            if retained:
                raise BadPacket("a stale retained message")
            self._dispatch(topic, payload)
        except BadPacket as error:
            self.count_dropped(error, topic)

    def count_dropped(self, error: BadPacket, topic: str) -> None:
        if not self.dropped[str(error)]:
            self._warn(f"dropped {error}, on {topic[:100]}")
        self.dropped[str(error)] += 1

    def _dispatch(self, topic: str, payload: bytes) -> None:
        handlers = self._handlers
        stream, _, sender = topic.rpartition("/")
        if stream.startswith(f"{topics.OUTSIDE}/"):
            handlers.outside(stream.partition("/")[2], sender, payload)
        elif stream == STEER:
            try:
                handlers.steering(sender, payload)
            except InputError:
                raise BadPacket("steering that is malformed or for no participant") from None
        elif not stream.startswith("control"):
            handlers.data(stream, payload, False)
        elif stream == topics.HOST_HEARTBEATS:
            handlers.host_heartbeat(sender, HostHeartbeat.decode(payload))
        elif topic == topics.to_host(topics.CENTER, "repair"):
            original_topic, payload = unwrap_repair(payload)
            handlers.data(topics.stream_of(original_topic), payload, True)
        elif topic in (topics.REQUEST, topics.WATCHER_REQUEST):
            handlers.request(topic, payload)
        elif topic == topics.CENTER_HEARTBEAT:
            handlers.center_heartbeat(CenterHeartbeat.decode(payload))
