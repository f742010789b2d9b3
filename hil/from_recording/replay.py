"""Plays a recording against the wall clock, and publishes it for other tools."""

import asyncio
import time
from collections.abc import AsyncIterator

from hil.core.errors import HilError, InputError
from hil.core.messages import COMMAND, CONTROL, Frame, Message
from hil.core.settings import check_name
from hil.core.time import to_seconds
from hil.record.events import EVENT_FAMILIES
from hil.record.reader import Packet, Recording
from hil.wire import codec, topics
from hil.wire.broker import Broker
from hil.wire.mqtt import MqttBus

_MOST_UNCONFIRMED = 100_000  # bytes


async def play(recording: Recording, start_ns: int, end_ns: int, speed: float) -> AsyncIterator[Packet]:
    """The packets stamped from `start_ns` up to and including `end_ns`, each when it is due."""
    began = time.monotonic()

    async def reach(t_ns: int) -> None:
        await asyncio.sleep(began + to_seconds(t_ns - start_ns) / speed - time.monotonic())

    now_ns = start_ns
    for packet in recording.packets(*EVENT_FAMILIES, start_ns=start_ns, end_ns=end_ns + 1):
        if packet.item.stamp_ns > now_ns:
            now_ns = packet.item.stamp_ns
            await reach(now_ns)
        yield packet
    await reach(end_ns)


class Publisher:
    """Sends frames and service messages on the topics that they had, but never a command.

    Their prefix has a colon, which no run's id can have. So no live run hears them, and they cannot move a device.
    """

    def __init__(self, recording: Recording, broker: Broker) -> None:
        self._recording = recording
        self._broker = broker
        self.prefix = topics.prefix(f"replay:{topics.check_run_id(recording.header.run)}")
        self._bus = MqttBus(broker, self.prefix)
        self._unconfirmed = 0

    async def __aenter__(self) -> "Publisher":
        await self._bus.open(lambda topic, payload, retained: None)
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                await self._confirm()
        finally:
            await self._bus.close()

    async def send(self, item: Frame | Message, origin: codec.Origin) -> None:
        scenario = self._recording.scenario
        if isinstance(item, Frame):
            entry = scenario.entries[item.entry]
            self._publish(topics.for_frame(item, scenario), 4, codec.encode_frame(item, origin))
            for row, agent in enumerate(item.agents if entry.json_state else ()):
                self._publish(topics.for_state(scenario.names[agent]), 2, codec.encode_state(item, row))
        elif item.subject not in (COMMAND, CONTROL):
            self._publish(topics.for_message(item), 3, codec.encode_message(item, origin))
        if self._unconfirmed > _MOST_UNCONFIRMED or not self._bus.reachable:
            await self._confirm()

    def _publish(self, topic: str, levels: int, payload: bytes) -> None:
        try:
            for name in topic.split("/", levels - 1):
                check_name(name)
        except ValueError:
            raise InputError(f"{self._recording.path} is corrupt: {topic[:100]!r} cannot be a topic.") from None
        self._bus.publish(topic, payload)
        self._unconfirmed += len(payload)

    async def _confirm(self) -> None:
        """The bus drops what it cannot send, so a fast replay has to wait for the broker."""
        self._unconfirmed = 0
        if not await self._bus.flush():
            raise HilError(f"lost the broker at {self._broker.url}.")
