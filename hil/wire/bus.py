"""The bus: publish and subscribe by MQTT's rules, in memory or through a broker."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from hil.wire.topics import matches

Handler = Callable[[str, bytes, bool], None]
"""Takes the topic, the payload, and whether it is a retained message from before the subscription."""


def failure_in_callback(context: dict[str, Any]) -> BaseException | None:
    """Of what asyncio's exception handler is given, the error that a handler or a callback raised.

    None for a lost connection, from which a bus recovers by itself.
    """
    is_in_callback = "handle" in context or "handling" in context["message"]
    return context["exception"] if is_in_callback else None


_DATA = ("move/", "service/", "log/")


class Bus(ABC):
    """One connection, which belongs to the event loop that opened it.

    - Delivery is at most once. Packets of one publisher on one topic keep their order; nothing else is promised.
    - A connection never hears its own packets.
    - `publish` never blocks and never queues for later: during an outage, packets are lost.
    - Topics are relative to the prefix that the connection was made with.
    """

    @abstractmethod
    async def open(self, handler: Handler) -> None:
        """Connect, or raise `InputError` with the cause. After that it reconnects by itself."""

    @abstractmethod
    async def subscribe(self, filters: Iterable[str]) -> None:
        """Add filters, which must not overlap. They are in force on return."""

    @abstractmethod
    def change_filters(self, added: Iterable[str], removed: Iterable[str]) -> None:
        """Without waiting. The change is in force before anything that this connection publishes later is passed on."""

    @abstractmethod
    def publish(self, topic: str, payload: bytes) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @property
    @abstractmethod
    def reachable(self) -> bool:
        """True if packets have been getting through just now."""

    @property
    def has_backlog(self) -> bool:
        """True while packets wait in a send buffer, which only the event loop can empty."""
        return False


class MemoryBroker:
    """Joins the threads of one process. It models no loss, no delay and no retained messages."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._filters: dict[MemoryBus, list[str]] = {}
        self._routes: dict[str, list[MemoryBus]] = {}

    def set_filters(self, bus: "MemoryBus", filters: list[str]) -> None:
        with self._lock:
            self._filters[bus] = filters
            self._routes = {}

    def subscribers(self, topic: str) -> list["MemoryBus"]:
        if (route := self._routes.get(topic)) is None:
            with self._lock:
                route = [bus for bus, filters in self._filters.items() if any(matches(f, topic) for f in filters)]
                self._routes[topic] = route
        return route


class MemoryBus(Bus):
    def __init__(self, broker: MemoryBroker, prefix: str, batch_seconds: float = 0.01) -> None:
        """Incoming data is held back for `batch_seconds`, unless a control message follows it."""
        self._batch_seconds = batch_seconds
        self._broker = broker
        self._prefix = prefix
        self._filters: list[str] = []
        self._queue: deque[tuple[str, bytes]] = deque()
        self._lock = threading.Lock()
        self._is_open = False
        self._is_awake = False
        self._has_timer = False

    async def open(self, handler: Handler) -> None:
        self._handler = handler
        self._loop = asyncio.get_running_loop()
        self._is_open = True

    async def subscribe(self, filters: Iterable[str]) -> None:
        self.change_filters(filters, ())

    def change_filters(self, added: Iterable[str], removed: Iterable[str]) -> None:
        unwanted = {self._prefix + pattern for pattern in removed}
        kept = (pattern for pattern in self._filters if pattern not in unwanted)
        self._filters = [*kept, *(self._prefix + pattern for pattern in added)]
        self._broker.set_filters(self, self._filters)

    def publish(self, topic: str, payload: bytes) -> None:
        can_wait = topic.startswith(_DATA)
        topic = self._prefix + topic
        for bus in self._broker.subscribers(topic):
            if bus is not self:
                bus._enqueue(topic, payload, can_wait)

    async def close(self) -> None:
        self._broker.set_filters(self, [])
        with self._lock:
            self._is_open = False

    @property
    def reachable(self) -> bool:
        return self._is_open

    def _enqueue(self, topic: str, payload: bytes, can_wait: bool) -> None:
        """Waking the receiver's thread for each packet would cost more than handling the packet does."""
        self._queue.append((topic, payload))
        if self._is_awake or (can_wait and self._has_timer):
            return
        with self._lock:
            if self._is_open and can_wait:
                self._has_timer = True
                self._loop.call_soon_threadsafe(self._loop.call_later, self._batch_seconds, self._on_timer)
            elif self._is_open:
                self._is_awake = True
                self._loop.call_soon_threadsafe(self._drain)

    def _on_timer(self) -> None:
        self._has_timer = False
        self._drain()

    def _drain(self) -> None:
        self._is_awake = False
        for _ in range(len(self._queue) if self._is_open else 0):
            topic, payload = self._queue.popleft()
            self._handler(topic.removeprefix(self._prefix), payload, False)
