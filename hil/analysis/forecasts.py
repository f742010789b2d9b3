"""Turns a run's frames into a fair test of estimators: each is asked for a pose before it may know that pose.

A simulated state is forecast from the earlier states. A reading is forecast from those readings that the device's mind
had at its last step, which the age in the mind's frame tells. So the real latency counts, under either clock. Only the
first reading from each step on is forecast, so that a slow mind does not make the forecasts longer than its own.
"""

import heapq
import itertools
from collections import defaultdict, deque
from collections.abc import Callable

from hil.core.messages import Frame, Source
from hil.core.time import MILLISECOND, NEVER
from hil.record.reader import LATEST_ARRIVAL_NS

# An entry is forecast once in each such interval, which bounds the work.
_STATE_INTERVAL_NS = 500 * MILLISECOND
_READING_INTERVAL_NS = 100 * MILLISECOND


class Forecasts:
    def __init__(self, on_known: Callable[[Frame], None], on_due: Callable[[Frame], None]) -> None:
        """`on_known` gets each frame once estimators may use it. Before that, `on_due` gets those to be forecast.

        The frames of real bodies come in the order of time, and so do those of simulated ones, but not both together.
        """
        self._on_known = on_known
        self._on_due = on_due
        self._unsorted: list[tuple[int, bool, int, Frame]] = []
        """A heap of real bodies' frames, because a reading can come late in a recording."""
        self._count = itertools.count()
        self._on_the_way = defaultdict[int, deque[Frame]](deque)
        """By entry, the readings that its mind has not got yet."""
        self._has_stepped: set[int] = set()
        """The entries whose minds have had a fresh pose since the last reading."""
        self._due_ns: dict[int, int] = {}
        """By entry, the stamp of the latest frames that were forecast."""

    def add(self, frame: Frame) -> None:
        if frame.source == Source.SIMULATED:
            self._ask(frame, _STATE_INTERVAL_NS, is_wanted=True)
            self._on_known(frame)
        else:
            heapq.heappush(self._unsorted, (frame.stamp_ns, frame.source == Source.MEASURED, next(self._count), frame))
            self._release(frame.stamp_ns - LATEST_ARRIVAL_NS)

    def finish(self) -> None:
        self._release(NEVER)

    def _release(self, before_ns: int) -> None:
        while self._unsorted and self._unsorted[0][0] < before_ns:
            frame = heapq.heappop(self._unsorted)[-1]
            readings = self._on_the_way[frame.entry]
            if frame.source == Source.MEASURED:
                self._ask(frame, _READING_INTERVAL_NS, is_wanted=frame.entry in self._has_stepped)
                self._has_stepped.discard(frame.entry)
                readings.append(frame)
                continue
            if frame.source == Source.EXTRAPOLATED:
                self._has_stepped.add(frame.entry)
                while readings and readings[0].stamp_ns <= frame.stamp_ns - frame.age_ns:
                    self._on_known(readings.popleft())
            self._on_known(frame)

    def _ask(self, frame: Frame, interval_ns: int, is_wanted: bool) -> None:
        """An instant can have several frames, one for each host and zone. All or none of them are forecast."""
        due_ns = self._due_ns.get(frame.entry, -1)
        if frame.stamp_ns == due_ns or (is_wanted and frame.stamp_ns // interval_ns > due_ns // interval_ns):
            self._due_ns[frame.entry] = frame.stamp_ns
            self._on_due(frame)
