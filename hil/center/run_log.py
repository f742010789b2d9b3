"""The center's own log records, and the events that operators are shown."""

from collections.abc import Callable

from hil.core.findings import Note, Problem
from hil.core.messages import Message, to_json
from hil.core.time import to_seconds
from hil.record.packet_merger import PacketMerger
from hil.wire import codec, topics
from hil.wire.codec import Origin
from hil.wire.operator_protocol import Event, Level
from hil.wire.topics import Log


class RunLog:
    def __init__(self, merger: PacketMerger, events: list[Event], now_ns: Callable[[], int]) -> None:
        self._merger = merger
        self._events = events
        self._now_ns = now_ns
        self._count = 0
        self._reported: set[str] = set()

    def record(self, stream: Log, body: object) -> None:
        self._count += 1
        record = Message(stream.subject, topics.CENTER, self._now_ns(), self._count, to_json(body))
        origin = Origin(0, self._count)
        self._merger.add(stream, codec.encode_message(record, origin), record, origin)

    def event(self, level: Level, text: str) -> None:
        """Show an event to the operator, and record it."""
        self._events.append(Event(t=to_seconds(self._now_ns()), level=level, text=text))
        self.record(Log.EVENT, {"level": level, "text": text})

    def host_event(self, record: Message) -> None:
        """Show an event that a host has recorded."""
        self._events.append(Event(t=record.t, **record.body))

    def finding(self, finding: Problem | Note) -> bool:
        """Record a finding, once. Returns true if it is new."""
        if finding.text in self._reported:
            return False
        self._reported.add(finding.text)
        self.record(topics.for_finding(finding), finding)
        return True
