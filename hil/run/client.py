"""A small client, on paho, with which an outside program takes the place of a back end."""

import contextlib
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Self

from hil.core.errors import HilError, InputError
from hil.core.messages import Message, to_json
from hil.core.settings import check_name
from hil.core.time import to_seconds
from hil.hardware.driver import Packet
from hil.hardware.links import LinkEvent
from hil.hardware.links.mqtt import MqttLink
from hil.host.connection import ORPHAN_TIMEOUT
from hil.wire import codec, topics
from hil.wire.discovery import as_broker
from hil.wire.host_protocol import CenterHeartbeat

_ALIVE_INTERVAL = 0.25


class Client:
    """Acts as the entry `id`, which the run's bench lists under `outside`, and gets the subjects in `hears`.

    As a context manager it waits up to `wait` seconds for the run that awaits it, and for that run to start.
    Iterating gives the messages for this entry until the run ends.
    """

    def __init__(
        self, id: str, broker: str, hears: Iterable[str] = (), run_id: str | None = None, wait: float = 600
    ) -> None:
        self.id = check_name(id)
        self.t = 0.0
        """The run's time, as of the center's latest heartbeat."""
        self.has_ended = False
        self._run = run_id and topics.check_run_id(run_id)
        self._wait = wait
        under = topics.prefix(self._run or "+")
        filters = [under + topics.CENTER_HEARTBEAT, *(f"{under}service/{check_name(subject)}/+" for subject in hears)]
        self._link = MqttLink(as_broker(broker), filters)
        self._inbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._started = threading.Event()
        self._heard_at = self._spoke_at = time.monotonic()

    def __enter__(self) -> Self:
        self._link.open(self._on_event)
        if not self._started.wait(self._wait):
            self._link.close()
            raise InputError(
                f"no run on {self._link.name} started with '{self.id}' as an outside program within {self._wait:g} s."
            )
        return self

    def __exit__(self, *exception: object) -> None:
        self._link.close()

    def __iter__(self) -> Iterator[Message]:
        while (message := self.receive()) is not None:
            yield message

    def receive(self, timeout: float | None = None) -> Message | None:
        """The next message; None once the timeout has passed or the run has ended."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not (self.has_ended and self._inbox.empty()):
            with contextlib.suppress(queue.Empty):
                return self._inbox.get(timeout=min(max(deadline - time.monotonic(), 0), 1.0))
            if time.monotonic() - self._heard_at > ORPHAN_TIMEOUT:
                raise HilError(f"the run has not been heard for {ORPHAN_TIMEOUT:g} s.")
            if time.monotonic() >= deadline:
                break
        return None

    def send(self, subject: str, body: object, *, to: str | None = None, latched: bool = False) -> None:
        self._publish(check_name(subject), to_json({"body": body, "to": to, "latched": latched}))

    def _publish(self, subject: str, payload: bytes) -> None:
        self._link.write(Packet(payload, f"{topics.prefix(self._run or '')}{topics.OUTSIDE}/{subject}/{self.id}"))

    def _on_event(self, event: LinkEvent, now: float) -> None:
        if not isinstance(event, Packet) or event.retained:
            return
        _, run, topic = event.topic.split("/", 2)
        with contextlib.suppress(codec.BadPacket):
            if topic == topics.CENTER_HEARTBEAT:
                self._on_heartbeat(run, CenterHeartbeat.decode(event.data), now)
            elif run == self._run:
                message, _ = codec.decode_message(topic.split("/")[1], event.data)
                if message.sender != self.id and message.to in (None, self.id):
                    self._inbox.put(message)

    def _on_heartbeat(self, run: str, heartbeat: CenterHeartbeat, now: float) -> None:
        if self._run is None and self.id in heartbeat.awaiting:
            self._run = run
        if run != self._run:
            return
        self._heard_at = now
        self.t = to_seconds(max(heartbeat.schedule.sim_at(heartbeat.wall_ns), 0))
        if now - self._spoke_at > _ALIVE_INTERVAL:
            self._spoke_at = now
            self._publish(topics.ALIVE, b"")
        if heartbeat.phase == "ended":
            self.has_ended = True
            self._inbox.put(None)
        if heartbeat.phase != "waiting":
            self._started.set()
