"""A small client, on paho, with which an outside program takes the place of a back end, under either clock."""

import contextlib
import math
import os
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError
from pydantic_core import from_json

from hil.core.errors import HilError, InputError
from hil.core.messages import MEASURE, Message, to_json
from hil.core.settings import check_name
from hil.core.time import to_seconds
from hil.hardware.driver import Packet
from hil.hardware.links import LinkEvent
from hil.hardware.links.mqtt import MqttLink
from hil.host.connection import ORPHAN_TIMEOUT
from hil.wire import codec, topics
from hil.wire.broker import BROKER_VARIABLE
from hil.wire.discovery import as_broker
from hil.wire.host_protocol import CenterHeartbeat
from hil.wire.outside import LOG, ServiceAnswer, ServiceStep

_ALIVE_INTERVAL = 0.25


class Client:
    """Acts as the entry `id`, which the run's bench lists under `outside`, and gets the subjects in `hears`.

    As a context manager it waits up to `wait` seconds for the run that awaits it, and for that run to start.
    Iterating gives the messages for this entry until the run ends.

    In lockstep the run stands still while the program works. It goes on when the program has taken all the messages of
    a step, and asks for another.
    """

    def __init__(
        self,
        id: str,
        broker: str | None = None,
        hears: Iterable[str] = (),
        run_id: str | None = None,
        wait: float = 600,
    ) -> None:
        self.id = check_name(id)
        self.t = 0.0
        """The run's time: that of the present step in lockstep, or else as of the center's latest heartbeat."""
        self.has_ended = False
        self._run = run_id and topics.check_run_id(run_id)
        self._wait = wait
        self._hears = list(map(check_name, hears))
        under = topics.prefix(self._run or "+")
        own = [topics.CENTER_HEARTBEAT, topics.for_service_step(self.id), *(f"service/{s}/+" for s in self._hears)]
        self._link = _link_to(broker, [under + topic for topic in own])
        self._inbox: queue.Queue[Message | ServiceStep | None] = queue.Queue()
        """In lockstep, a step comes before its messages. None follows the end."""
        self._started = threading.Event()
        self._heard_at = self._spoke_at = time.monotonic()
        self._is_paced = False
        self._received_step = -1
        """The latest that the link's thread has seen. It stays at -1 in a paced run."""
        self._unread = 0
        """How many messages of the present step the program has not taken yet."""
        self._answer: ServiceAnswer | None = None
        """To the present step, until it is sent."""
        self._sent_answer = (-1, b"")

    def __enter__(self) -> Self:
        self._link.open(self._on_event)
        if not self._started.wait(self._wait):
            self._link.close()
            raise InputError(
                f"no run on {self._link.name} started with '{self.id}' as an outside program within {self._wait:g} s."
            )
        if self._is_lockstep:
            self._next_item(math.inf)
        return self

    def __exit__(self, *exception: object) -> None:
        self._link.close()

    def __iter__(self) -> Iterator[Message]:
        while (message := self.receive()) is not None:
            yield message

    def receive(self, timeout: float | None = None) -> Message | None:
        """The next message; None once the timeout has passed or the run has ended."""
        timeout = math.inf if timeout is None else timeout
        if not self._is_lockstep:
            return self._next_item(timeout)
        until = round(
            self.t + timeout, 9
        )  # In lockstep the timeout is simulated time, so that the run can be repeated.
        while not (self._unread or self.has_ended):
            self._send_answer()
            self._next_item(math.inf)
            if self.t >= until:
                break
        if not self._unread:
            return None
        self._unread -= 1
        return self._next_item(math.inf)

    def send(self, subject: str, body: object, *, to: str | None = None, latched: bool = False) -> None:
        self._send(check_name(subject), {"body": body, "to": to, "latched": latched})

    def log(self, stage: str, **details: Any) -> None:
        """Put one stage of a decision into the recording."""
        self._send(LOG, {"stage": stage, "details": details})

    def measure(self, name: str, value: float, *, mean: bool = False) -> None:
        """Give this program's share of a named measure. It counts until the program gives another."""
        if self._answer is not None:  # The shares of one step would be added up.
            messages = self._answer.messages
            messages[:] = [each for each in messages if each["subject"] != MEASURE or name not in each["body"]]
        self.send(MEASURE, {name: [float(value), 1] if mean else float(value)})

    @property
    def _is_lockstep(self) -> bool:
        return self._received_step >= 0

    def _send(self, subject: str, fields: dict[str, object]) -> None:
        payload = to_json(fields)
        if not self._is_lockstep:
            self._publish(f"{topics.OUTSIDE}/{subject}/{self.id}", payload)
        elif self._answer is not None:
            self._answer.messages.append({"subject": subject, **from_json(payload)})

    def _send_answer(self) -> None:
        if self._answer is not None:
            self._sent_answer = (self._answer.step, self._answer.model_dump_json(exclude_none=True).encode())
            self._answer = None
            self._publish(topics.for_service_answer(self.id), self._sent_answer[1])

    def _next_item(self, timeout: float) -> Message | None:
        """Wait for the next item of the inbox. If that is a step, begin it."""
        deadline = time.monotonic() + timeout
        while not (self.has_ended and self._inbox.empty()):
            with contextlib.suppress(queue.Empty):
                item = self._inbox.get(timeout=min(max(deadline - time.monotonic(), 0), 1.0))
                if not isinstance(item, ServiceStep):
                    return item
                self._begin(item)
                break
            if time.monotonic() - self._heard_at > ORPHAN_TIMEOUT:
                raise HilError(f"the run has not been heard for {ORPHAN_TIMEOUT:g} s.")
            if time.monotonic() >= deadline:
                break
        return None

    def _begin(self, step: ServiceStep) -> None:
        if step.step is None:
            self.has_ended = True
            return
        self.t = step.t
        self._unread = len(step.messages)
        self._answer = ServiceAnswer(step=step.step, hears=None if step.step else self._hears)

    def _publish(self, topic: str, payload: bytes) -> None:
        self._link.write(Packet(payload, topics.prefix(self._run or "") + topic))

    def _on_event(self, event: LinkEvent, now: float) -> None:
        if not isinstance(event, Packet) or event.retained:
            return
        _, run, topic = event.topic.split("/", 2)
        with contextlib.suppress(codec.BadPacket, ValidationError):
            if topic == topics.for_service_step(self.id):
                self._on_step(run, ServiceStep.model_validate_json(event.data), now)
            elif self._is_lockstep:
                return
            elif topic == topics.CENTER_HEARTBEAT:
                self._on_heartbeat(run, CenterHeartbeat.decode(event.data), now)
            elif run == self._run and self._is_paced:
                message, _ = codec.decode_message(topic.split("/")[1], event.data)
                if message.sender != self.id and message.to in (None, self.id):
                    self._inbox.put(message)

    def _on_step(self, run: str, step: ServiceStep, now: float) -> None:
        if self._run is None and step.step == 0:
            self._run = run
        if run != self._run:
            return
        self._heard_at = now
        answered, answer = self._sent_answer
        if step.step == answered:
            self._publish(topics.for_service_answer(self.id), answer)
        elif step.end or step.step == self._received_step + 1:
            self._received_step += 1
            self._inbox.put(step)
            for message in step.messages:
                self._inbox.put(message.as_message())
            self._started.set()

    def _on_heartbeat(self, run: str, heartbeat: CenterHeartbeat, now: float) -> None:
        if self._run is None and self.id in heartbeat.awaiting:
            self._run = run
        if run != self._run or heartbeat.is_lockstep:
            return
        self._is_paced = True
        self._heard_at = now
        self.t = to_seconds(max(heartbeat.schedule.sim_at(heartbeat.wall_ns), 0))
        if now - self._spoke_at > _ALIVE_INTERVAL:
            self._spoke_at = now
            self._publish(f"{topics.OUTSIDE}/{topics.ALIVE}/{self.id}", b"")
        if heartbeat.phase == "ended":
            self.has_ended = True
            self._inbox.put(None)
        if heartbeat.phase != "waiting":
            self._started.set()


def _link_to(url: str | None, filters: list[str]) -> MqttLink:
    """The URL may have a password, as the one in the environment of a program that a run has started."""
    url = url or os.environ.get(BROKER_VARIABLE)
    if not url:
        raise InputError(f"give the client a broker, or let a bench start this program, which sets {BROKER_VARIABLE}.")
    password = urlsplit(url).password
    broker = as_broker(url if password is None else url.replace(f":{password}@", "@", 1))
    return MqttLink(broker, filters, password=password and unquote(password))
