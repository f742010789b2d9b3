"""Servers that stand in for a back end of a paced run, on their own topics and with their own fields.

The center is their only peer. What it passes on from them is stamped and recorded as an outside program's messages are.
Such a server sends no sign of life, so a run in which it has never answered is invalid.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator

from hil.center.conductor import Conductor
from hil.center.run_plan import RunPlan
from hil.center.translator import Translator
from hil.core.errors import InputError
from hil.core.estimation.perception import Perception
from hil.core.findings import Note, Problem
from hil.core.geometry.terrain import Terrain
from hil.core.messages import ROBOT_STATUS, Message
from hil.core.time import to_seconds
from hil.hardware.doors.driver_support import meaning_of
from hil.hardware.driver import Packet
from hil.hardware.links import Closed, LinkEvent
from hil.hardware.links.mqtt import MqttLink
from hil.hardware.parsing.json_fields import pick, read_json, scalar_at
from hil.wire.broker import Broker
from hil.wire.codec import BadPacket

_TICK = 0.01  # seconds
_MOST_EARLY_PACKETS = 1000


class MappedServer:
    def __init__(self, name: str, plan: RunPlan, conductor: Conductor) -> None:
        scenario = plan.scenario
        self.name = name
        self._mapping = plan.bench.mappings[name]
        self._timeouts = plan.bench.file.timeouts
        self._conductor = conductor
        self._translator = Translator(name, self._mapping, scenario)
        self._perception = Perception(
            scenario, scenario.entry_of_name(name), Terrain(scenario.world), conductor.orders.faults
        )
        conductor.pass_messages_to(self._offer)
        self._packets = deque[Packet]()
        """Those that have not been passed on. Before the start they wait, since no host could hear them."""
        self._is_armed = True
        """A run whose mapping needs arming does not start without it."""
        self._has_noted_a_refusal = False
        self._is_online = self._mapping.online is None
        self._is_awaited = not self._is_online
        self._has_answered = not self._mapping.read
        self._last_dropped: str | None = None
        self._cut_off_at: float | None = None

    @contextlib.asynccontextmanager
    async def connected(self, default_broker: Broker) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        self._link = MqttLink(self._mapping.broker or default_broker, self._mapping.filters())

        def listen(event: LinkEvent, at: float) -> None:
            loop.call_soon_threadsafe(self._on_event, event, at)

        await asyncio.to_thread(self._link.open, listen)
        task = asyncio.create_task(self._keep_passing_on())
        task.add_done_callback(lambda done: done.cancelled() or done.result())  # The loop's handler ends the run.
        try:
            yield
        finally:
            task.cancel()
            await asyncio.to_thread(self._link.close)

    async def wait_until_online(self) -> None:
        deadline = time.monotonic() + self._timeouts.join
        while self._is_awaited and not self._is_online:
            if time.monotonic() > deadline:
                where = f"on '{self._mapping.filters()[0]}' at {self._link.name} within {self._timeouts.join:g} s"
                raise InputError(f"the server '{self.name}' did not say that it is online, {where}.")
            await asyncio.sleep(_TICK)

    def stop_waiting(self) -> None:
        """The run is to start without it, only to end as invalid."""
        self._is_awaited = False

    def arm(self) -> None:
        self._is_armed = True

    def disarm(self) -> None:
        if self._is_armed:
            self._note(f"the mapping of '{self.name}' was disarmed at {to_seconds(self._conductor.now_ns):.1f} s")
        self._is_armed = False

    def conclude(self, end_ns: int) -> None:
        log = self._conductor.log
        for text in self._translator.unseen():
            log.finding(Note(to_seconds(end_ns), f"in the mapping of '{self.name}', {text}"))
        if self._cut_off_at is not None:
            text = f"the broker of the server '{self.name}' was unreachable when the run ended"
            log.finding(Problem("lost", to_seconds(end_ns), text, self.name))
        if not self._has_answered:
            text = f"the server '{self.name}' never answered: nothing that fits `read` came from {self._link.name}"
            dropped = f". The last that was dropped was {self._last_dropped}" if self._last_dropped else ""
            log.finding(Problem("program", to_seconds(end_ns), text + dropped, self.name))

    async def _keep_passing_on(self) -> None:
        conductor = self._conductor
        await conductor.started.wait()
        while conductor.is_running:
            self._pass_on_packets()
            for message in self._perception.advance(conductor.now_ns):
                self._send(message)
            if self._is_awaited and not self._is_online:
                self._lose(f"the server '{self.name}' has gone offline")
            if self._cut_off_at is not None and time.monotonic() - self._cut_off_at > self._timeouts.broker:
                self._lose(
                    f"the broker of the server '{self.name}' has been unreachable for {self._timeouts.broker:g} s"
                )
            await asyncio.sleep(_TICK)

    def _offer(self, message: Message) -> None:
        """The server gets what a mind in its place would, after any latency and injected faults."""
        if message.subject in self._mapping.send and message.sender != self.name:
            self._perception.offer(message)
        if message.subject == ROBOT_STATUS and message.to == self.name and not self._has_noted_a_refusal:
            self._note_any_refusal(message)

    def _note_any_refusal(self, status: Message) -> None:
        """A mistake in the mapping shows first as a refusal, which the server may not be sent, or may not show."""
        if isinstance(reason := pick(status.body, "refused.reason"), str):
            self._has_noted_a_refusal = True
            self._note(f"'{status.sender}' was the first robot of '{self.name}' to refuse an order: {reason}")

    def _note(self, text: str) -> None:
        self._conductor.log.event("warning", text)
        self._conductor.log.finding(Note(self._conductor.known_until, text))

    def _send(self, message: Message) -> None:
        age = to_seconds(self._conductor.now_ns - message.stamp_ns)
        try:
            for packet in self._translator.to_server(message, time.time() - age):
                if not self._is_armed:
                    raise BadPacket("a message for a server whose mapping is disarmed")
                self._link.write(packet)
        except BadPacket as error:
            self._conductor.router.count_dropped(error, f"its way to '{self.name}'")

    def _on_event(self, event: LinkEvent, at: float) -> None:
        if isinstance(event, Packet):
            self._note_whether_online(event)
            self._packets.append(event)
            if self._conductor.is_running:
                self._pass_on_packets()
            elif len(self._packets) > _MOST_EARLY_PACKETS:
                self._conductor.router.count_dropped(
                    BadPacket("one of too many early messages"), self._packets.popleft().topic
                )
        elif isinstance(event, Closed):
            self._cut_off_at = at
            self._conductor.log.event("warning", f"the server '{self.name}' is cut off: {event.reason}")
        elif self._cut_off_at is not None:
            text = f"the server '{self.name}' was cut off for {at - self._cut_off_at:.1f} s, and its messages were lost"
            self._cut_off_at = None
            self._note(text)

    def _note_whether_online(self, packet: Packet) -> None:
        source = self._mapping.online
        if source is None or packet.topic != source.topic:
            return
        value = (
            scalar_at(read_json(packet.data), source.field) if source.field else packet.data.decode(errors="replace")
        )
        if (meaning := meaning_of(value, source.words("online"))) is not None:
            self._is_online = meaning == "true"

    def _lose(self, text: str) -> None:
        self._conductor.abort_for(Problem("lost", self._conductor.known_until, text, self.name))

    def _pass_on_packets(self) -> None:
        while self._packets:
            packet = self._packets.popleft()
            try:
                for subject, fields in self._translator.from_server(packet):
                    self._conductor.external.from_server(self.name, subject, fields)
                    self._has_answered = True
            except BadPacket as error:
                self._last_dropped = f"{error}, on {packet.topic[:100]}"
                self._conductor.router.count_dropped(error, packet.topic)
