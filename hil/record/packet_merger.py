"""Merges the hosts' packets into one sequence, in the order of their stamps, for the recording and the judge.

In lockstep a device's pose is sorted by the time at which it was sent, so that its place is the same in every run.
"""

import heapq
import math
import time
from collections.abc import Callable

from hil.core.messages import Frame, Message
from hil.wire import topics
from hil.wire.codec import Origin

Sink = Callable[[str, bytes, Frame | Message], None]
"""Is called with the stream, the encoded packet, and the decoded item."""


class PacketMerger:
    def __init__(self, sink: Sink, complete_ns: int = -1) -> None:
        self._sink = sink
        self._complete_ns = complete_ns
        self.on_arrival: list[Callable[[Message], None]] = []
        """Each gets every service message at once, without waiting for the earlier ones."""
        self._waiting: list[tuple[int, int, str, int, bytes, Frame | Message]] = []

    def add(self, stream: str, payload: bytes, item: Frame | Message, origin: Origin) -> None:
        if self.on_arrival and isinstance(item, Message) and not topics.is_log(stream):
            for listener in self.on_arrival:
                listener(item)
        if topics.is_log(stream) and item.stamp_ns <= self._complete_ns:
            # During a pause the run's clock stands still, so these records would pile up in the queue.
            self._sink(stream, payload, item)
            return
        heapq.heappush(self._waiting, (item.sent_ns, origin.host, stream, origin.serial, payload, item))

    def release(self, complete_ns: int, seconds: float = math.inf) -> int:
        """Pass on the packets that are stamped before `complete_ns`. No more such packets may come.

        Stops after `seconds` of wall time. Returns the stamp that it reached.
        """
        self._complete_ns = complete_ns
        deadline = time.monotonic() + seconds
        while self._waiting and self._waiting[0][0] < complete_ns:
            stamp_ns, _, stream, _, payload, item = heapq.heappop(self._waiting)
            self._sink(stream, payload, item)
            if time.monotonic() > deadline:
                return stamp_ns
        return complete_ns
