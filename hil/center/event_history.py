"""Keeps what displays show over time: the events of doors, lifts, services and faults, and the timing reports."""

import bisect
import contextlib
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.record.events import EventDetector
from hil.wire import topics
from hil.wire.codec import BadPacket
from hil.wire.host_protocol import Timing
from hil.wire.operator_protocol import RECENT, Event, Level, Trend
from hil.wire.topics import Log


class _Report(NamedTuple):
    t: float
    timing: Timing
    surplus_time: float | None
    missed_so_far: int


class EventHistory:
    def __init__(self, scenario: Scenario, length: int | None = RECENT) -> None:
        """With no `length` it keeps all, and can be asked about any time."""
        self._detector = EventDetector(scenario)
        self._events = deque[Event](maxlen=length)
        self._reports = defaultdict[str, deque[_Report]](lambda: deque(maxlen=length))

    def add(self, stream: str, message: Message) -> None:
        if stream == Log.TIMING:
            with contextlib.suppress(BadPacket):
                self._add_report(message, Timing.decode(message.json))
        # A timing report is no event. But its stamp can make a fault due when no other message comes.
        is_log = topics.is_log(stream)
        if not is_log or stream in (Log.ORDER, Log.TIMING):
            for event in self._detector.add(message, is_log):
                level: Level = "warning" if event.subject == "fault" else "info"
                self._events.append(Event(t=event.t, level=level, text=f"{event.agent}: {event}"))

    def events(self, t: float) -> list[Event]:
        end = bisect.bisect_right(self._events, t, key=lambda event: event.t)
        return [self._events[index] for index in range(max(end - RECENT, 0), end)]

    def timings(self, t: float) -> dict[str, Timing]:
        """Each host's latest report."""
        return {host: reports[-1].timing for host, reports in self._recent_reports(t)}

    def trends(self, t: float) -> dict[str, Trend]:
        return {
            host: Trend(
                utilisation=tuple(report.timing.utilisation for report in reports),
                surplus_time=tuple(report.surplus_time for report in reports),
                missed_ticks=tuple(report.timing.missed_ticks for report in reports),
                missed_so_far=reports[-1].missed_so_far,
            )
            for host, reports in self._recent_reports(t)
        }

    def _add_report(self, record: Message, timing: Timing) -> None:
        reports = self._reports[record.sender]
        surpluses = [load.surplus_time for load in timing.populations if load.surplus_time is not None]
        missed = timing.missed_ticks + (reports[-1].missed_so_far if reports else 0)
        reports.append(_Report(record.t, timing, min(surpluses, default=None), missed))

    def _recent_reports(self, t: float) -> Iterator[tuple[str, list[_Report]]]:
        for host, reports in self._reports.items():
            if end := bisect.bisect_right(reports, t, key=lambda report: report.t):
                yield host, [reports[index] for index in range(max(end - RECENT, 0), end)]
