"""Publishes and records the service messages of those who are no host: operators, outside programs and people."""

from collections import Counter

from hil.center.gateway import Gateway
from hil.core.messages import Message
from hil.record.packet_merger import PacketMerger
from hil.wire import codec, topics
from hil.wire.codec import Origin


class Publisher:
    """The center sends them as host 0, with one stream for each subject."""

    def __init__(self, gateway: Gateway, merger: PacketMerger) -> None:
        self._gateway = gateway
        self._merger = merger
        self._counts: Counter[str] = Counter()

    @property
    def next_sequence(self) -> int:
        return self._counts.total() + 1

    def publish(self, message: Message) -> None:
        origin = Origin(0, self._counts[message.subject])
        self._counts[message.subject] += 1
        topic = topics.for_message(message)
        payload = codec.encode_message(message, origin)
        self._gateway.publish(topic, payload)
        self._merger.add(topics.stream_of(topic), payload, message, origin)
