"""Merges the hosts' packets into one sequence, in the order of their stamps, for the recording and the judge."""

import heapq
import math
import time
from collections.abc import Callable

from hil.core.messages import Frame, Message
from hil.wire import topics
from hil.wire.codec import Origin

Sink = Callable[[str, bytes, Frame | Message], None]
"""Takes the stream, the packet, and what it holds."""


class PacketMerger:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._complete_ns = -1
        self._waiting: list[tuple[int, int, str, int, bytes, Frame | Message]] = []

    def add(self, stream: str, payload: bytes, item: Frame | Message, origin: Origin) -> None:
        if topics.is_log(stream) and item.stamp_ns <= self._complete_ns:
            self._sink(stream, payload, item)  # During a pause the clock stands, and these would pile up.
            return
        heapq.heappush(self._waiting, (item.stamp_ns, origin.host, stream, origin.serial, payload, item))

    def release(self, complete_ns: int, seconds: float = math.inf) -> int:
        """Pass on all that is stamped before `complete_ns`, of which nothing more will come. Returns how far it got."""
        self._complete_ns, deadline = complete_ns, time.monotonic() + seconds
        while self._waiting and self._waiting[0][0] < complete_ns:
            stamp_ns, _, stream, _, payload, item = heapq.heappop(self._waiting)
            self._sink(stream, payload, item)
            if time.monotonic() > deadline:
                return stamp_ns
        return complete_ns
