"""Joins the subnets of a run, each with its own broker, into one bus.

A packet crosses only to subnets that subscribe to it. It is forwarded as it arrives, which keeps order and spacing.
A bus never hears its own packets, so what was forwarded cannot come back, however many subnets there are.
"""

import asyncio
import functools
import itertools
from collections.abc import Iterable, Mapping

from hil.wire import topics
from hil.wire.bus import Bus, Handler

# Not `#`, which overlaps with the bus's own echo topic. Mosquitto would then deliver the echoes twice.
_FILTERS = (
    *(f"{family}/#" for family in (topics.MOVE, topics.SERVICE, topics.LOG, topics.OUTSIDE)),
    "steer/+",
    topics.CENTER_HEARTBEAT,
    f"{topics.HOST_HEARTBEATS}/+",
    "control/to/#",
    topics.REQUEST,
    topics.WATCHER_REQUEST,
)


class Gateway:
    def __init__(self, subscriptions: Mapping[str, Iterable[str]]) -> None:
        """`subscriptions` holds, by subnet, the filters of the hosts there."""
        self.subnets: dict[str, Bus] = {}
        self._filters = {subnet: set(filters) for subnet, filters in subscriptions.items()}
        self._changing = {subnet: dict[str, list[str]]() for subnet in subscriptions}
        """By subnet and host, further filters that follow the host's agents."""
        self._subscribers = functools.lru_cache(maxsize=4096)(self._find_subscribers)

    async def open(self, subnets: Mapping[str, Bus], handler: Handler) -> None:
        """Connect to every broker. The handler gets each packet of every subnet, once it has been forwarded."""
        self.subnets = dict(subnets)
        for subnet, bus in self.subnets.items():
            await bus.open(functools.partial(self._forward, subnet, handler))
            await bus.subscribe(_FILTERS)

    async def close(self) -> None:
        await asyncio.gather(*(bus.close() for bus in self.subnets.values()))

    def set_filters(self, subnet: str, host: str, filters: list[str]) -> None:
        """Replace the filters that this host has added to those of its subnet."""
        self._changing[subnet][host] = filters
        self._subscribers.cache_clear()

    def publish(self, topic: str, payload: bytes) -> None:
        """Send to the subnets that subscribe."""
        for subnet in self._subscribers(topic):
            self.subnets[subnet].publish(topic, payload)

    def broadcast(self, topic: str, payload: bytes) -> None:
        for bus in self.subnets.values():
            bus.publish(topic, payload)

    def _forward(self, source: str, handler: Handler, topic: str, payload: bytes, retained: bool) -> None:
        if len(self.subnets) > 1 and not retained:
            for subnet in self._subscribers(topic):
                if subnet != source:
                    self.subnets[subnet].publish(topic, payload)
        handler(topic, payload, retained)

    def _find_subscribers(self, topic: str) -> list[str]:
        return [
            subnet
            for subnet, filters in self._filters.items()
            if any(topics.matches(each, topic) for each in itertools.chain(filters, *self._changing[subnet].values()))
        ]
