"""Complete streams over a bus that may lose, repeat and reorder packets.

A host numbers the packets of each of its streams. Its progress says "all that I stamp before time T has been sent",
and how many packets each stream has had by then. A receiver accepts that progress only once it has all those packets,
and asks for the ones that it lacks. The sender keeps each packet until every receiver has passed its time.
"""

from collections import deque
from collections.abc import Container, Iterable, Mapping

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from hil.wire.codec import Origin, frame_length
from hil.wire.control_message import Time
from hil.wire.topics import ALL_SERVICES, SERVICE

Progress = tuple[Time, dict[str, int]]
"""A host's progress, and how many packets of each stream that covers."""

_PROGRESS = TypeAdapter[Progress](Progress).validator
_MOST_KEPT_BYTES = 64_000_000
_OVERHEAD_BYTES = 300  # what Python needs to keep a packet
_MOST_REQUESTED = 400  # packets per request, which keeps the answer within Mosquitto's default queue
_FARTHEST_AHEAD = 10_000_000  # A packet numbered further ahead than this is no packet of ours.


class StreamSender:
    def __init__(self, host: int) -> None:
        self.counts: dict[str, int] = {}
        self._host = host
        self._kept: deque[tuple[int, str, int, str, bytes]] = deque()
        """The sender's progress, the stream, the serial number, the topic and the payload."""
        self._bytes = 0
        self._overflowed_ns: int | None = None

    @property
    def overflowed(self) -> bool:
        """True if it had to forget packets that a receiver may still ask for."""
        return self._overflowed_ns is not None

    def next_origin(self, stream: str) -> Origin:
        return Origin(self._host, self.counts.get(stream, 0))

    def keep(self, stream: str, topic: str, payload: bytes, progress_ns: int) -> None:
        """Count and keep the packet made with `next_origin`. `progress_ns` is the sender's progress so far."""
        serial = self.counts.get(stream, 0)
        self.counts[stream] = serial + 1
        self._kept.append((progress_ns, stream, serial, topic, payload))
        self._bytes += len(payload) + _OVERHEAD_BYTES
        while self._bytes > _MOST_KEPT_BYTES:
            self._forget_oldest()
            self._overflowed_ns = progress_ns

    def forget_before(self, delivered_ns: int) -> None:
        """Forget the packets that were sent before this time, which every receiver has."""
        while self._kept and self._kept[0][0] < delivered_ns:
            self._forget_oldest()
        if self._overflowed_ns is not None and self._overflowed_ns < delivered_ns:
            self._overflowed_ns = None

    def find(self, wanted: Mapping[str, list[int]]) -> list[tuple[str, bytes]]:
        """The topic and payload of each wanted packet that is still kept."""
        keys = {(stream, serial) for stream, serials in wanted.items() for serial in serials}
        return [(topic, payload) for _, stream, serial, topic, payload in self._kept if (stream, serial) in keys]

    def _forget_oldest(self) -> None:
        self._bytes -= len(self._kept.popleft()[-1]) + _OVERHEAD_BYTES


class Subscription:
    """The streams that a host subscribes to."""

    def __init__(self, streams: Iterable[str], zone_streams: frozenset[str] = frozenset()) -> None:
        self.zone_streams = zone_streams
        """The part that changes during the run."""
        self._streams = frozenset(streams)
        self._has_all_services = ALL_SERVICES in self._streams

    def __contains__(self, stream: object) -> bool:
        if stream in self._streams or stream in self.zone_streams:
            return True
        return self._has_all_services and str(stream).startswith(f"{SERVICE}/")


class StreamReceiver:
    """Which packets of one host have arrived. `wanted` has the streams that are subscribed to; None means all."""

    def __init__(self, wanted: Container[str] | None = None) -> None:
        self.complete_ns = 0
        """Every packet that the host stamps before this time has arrived."""
        self._wanted = wanted
        self._held: dict[str, int] = {}
        self._ahead: dict[str, set[int]] = {}
        self._complete_counts: Mapping[str, int] = {}
        self._unmet_progress: tuple[int, Mapping[str, int]] | None = None

    @property
    def has_gap(self) -> bool:
        return self._unmet_progress is not None

    def accept(self, stream: str, serial: int) -> bool:
        """Note a packet. Returns False for one that it already holds."""
        held = self._held.get(stream, 0)
        if serial == held and not self._ahead.get(stream):
            self._held[stream] = held + 1
        else:
            ahead = self._ahead.setdefault(stream, set())
            if not held <= serial < held + _FARTHEST_AHEAD or serial in ahead:
                return False
            ahead.add(serial)
            self._close_up(stream)
        if self._unmet_progress is not None:
            self.note_progress(*self._unmet_progress)
        return True

    def note_progress(self, progress_ns: int, counts: Mapping[str, int]) -> None:
        for stream, count in counts.items():
            if self._held.get(stream, 0) < count and (self._wanted is None or stream in self._wanted):
                self._unmet_progress = (progress_ns, counts)
                return
        self._unmet_progress = None
        if progress_ns >= self.complete_ns:
            self.complete_ns = progress_ns
            self._complete_counts = counts

    def join_late(self, streams: Iterable[str]) -> None:
        """The wanted streams have changed, and these are new. Their packets before `complete_ns` are not needed."""
        for stream in streams:
            held = max(self._held.get(stream, 0), self._complete_counts.get(stream, 0))
            self._ahead[stream] = {serial for serial in self._ahead.get(stream, ()) if serial >= held}
            self._held[stream] = held
            self._close_up(stream)
        if self._unmet_progress is not None:
            self.note_progress(*self._unmet_progress)

    def missing(self) -> dict[str, list[int]]:
        """The next packets to ask for, by stream."""
        missing: dict[str, list[int]] = {}
        budget = _MOST_REQUESTED
        _, counts = self._unmet_progress or (0, {})
        for stream, count in counts.items():
            if self._wanted is None or stream in self._wanted:
                held = self._held.get(stream, 0)
                ahead = self._ahead.get(stream, set())
                serials = [serial for serial in range(held, min(count, held + budget)) if serial not in ahead]
                if serials:
                    missing[stream] = serials
                    budget -= len(serials)
        return missing

    def _close_up(self, stream: str) -> None:
        held = self._held.get(stream, 0)
        ahead = self._ahead[stream]
        while held in ahead:
            ahead.remove(held)
            held += 1
        self._held[stream] = held


def add_progress(frame: bytes, progress_ns: int, counts: Mapping[str, int]) -> bytes:
    """In lockstep a step's last frame carries the progress in place of a heartbeat, which halves the packets."""
    return frame + to_json((progress_ns, counts))


def split_progress(stream: str, payload: bytes) -> tuple[bytes, Progress | None]:
    if not stream.startswith("move/") or (length := frame_length(payload)) >= len(payload):
        return payload, None
    try:
        return payload[:length], _PROGRESS.validate_json(payload[length:])
    except ValidationError:
        return payload, None  # It is no frame at all, as its decoder will say.


def wrap_repair(topic: str, payload: bytes) -> bytes:
    """A packet for one receiver only. On its own topic it would reach devices, which must never get an old command."""
    return topic.encode() + b"\n" + payload


def unwrap_repair(repair: bytes) -> tuple[str, bytes]:
    topic, _, payload = repair.partition(b"\n")
    return topic.decode(errors="replace"), payload
