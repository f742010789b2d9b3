"""Complete streams over a bus that may lose, repeat and reorder packets.

A host numbers the packets of each of its streams. Its progress marker says "all that I will stamp before time T has
been sent", and how many packets of each stream that covers. A receiver believes the marker only once it holds them
all, and asks for those that it lacks. The sender keeps each packet until everyone has passed its time.
"""

from collections import deque
from collections.abc import Container, Iterator, Mapping

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from hil.wire.codec import Origin, frame_length
from hil.wire.control import Time

Promise = tuple[Time, dict[str, int]]
"""A host's progress, and how many packets of each stream that covers."""

_PROMISE = TypeAdapter[Promise](Promise).validator
_MOST_KEPT_BYTES = 64_000_000
_MOST_ASKED = 400  # packets per request, which keeps the answer within Mosquitto's default queue
_FARTHEST_AHEAD = 10_000_000  # A packet numbered further ahead than this is no packet of ours.


class Outbox:
    def __init__(self, host: int) -> None:
        self.counts: dict[str, int] = {}
        self._host = host
        self._order: deque[tuple[int, str, int]] = deque()
        self._packets: dict[tuple[str, int], tuple[str, bytes]] = {}
        self._bytes = 0
        self._overflowed_ns: int | None = None

    @property
    def overflowed(self) -> bool:
        """Whether it had to forget packets that someone may still ask for."""
        return self._overflowed_ns is not None

    def next_origin(self, stream: str) -> Origin:
        return Origin(self._host, self.counts.get(stream, 0))

    def keep(self, stream: str, topic: str, payload: bytes, progress_ns: int) -> None:
        """Count and keep the packet made with `next_origin`. `progress_ns` is what the sender has promised so far."""
        place = self.counts.get(stream, 0)
        self.counts[stream] = place + 1
        self._order.append((progress_ns, stream, place))
        self._packets[stream, place] = (topic, payload)
        self._bytes += len(payload) + 300  # with what Python needs to hold it
        while self._bytes > _MOST_KEPT_BYTES:
            self._forget_oldest()
            self._overflowed_ns = progress_ns

    def settle(self, settled_ns: int) -> None:
        """Forget what everyone holds, now that all have believed a marker that promised `settled_ns`."""
        while self._order and self._order[0][0] < settled_ns:
            self._forget_oldest()
        if self._overflowed_ns is not None and self._overflowed_ns < settled_ns:
            self._overflowed_ns = None

    def find(self, wanted: Mapping[str, list[int]]) -> Iterator[tuple[str, bytes]]:
        """The topic and payload of each wanted packet that is still kept."""
        keys = ((stream, place) for stream, places in wanted.items() for place in places)
        return (self._packets[key] for key in keys if key in self._packets)

    def _forget_oldest(self) -> None:
        _, stream, place = self._order.popleft()
        self._bytes -= len(self._packets.pop((stream, place))[1]) + 300


class Intake:
    """What a receiver holds of one host's streams. `wanted` is those that it subscribes to; None is all."""

    def __init__(self, wanted: Container[str] | None = None) -> None:
        self.complete_ns = 0
        """It holds everything that the host stamps before this."""
        self._wanted = wanted
        self._held: dict[str, int] = {}
        self._ahead: dict[str, set[int]] = {}
        self._promise: tuple[int, Mapping[str, int]] | None = None

    @property
    def has_gap(self) -> bool:
        return self._promise is not None

    def accept(self, stream: str, place: int) -> bool:
        """Note a packet. Returns False for one that it already holds."""
        held, ahead = self._held.get(stream, 0), self._ahead.setdefault(stream, set())
        if not held <= place < held + _FARTHEST_AHEAD or place in ahead:
            return False
        ahead.add(place)
        while held in ahead:
            ahead.remove(held)
            held += 1
        self._held[stream] = held
        if self._promise is not None:
            self.mark(*self._promise)
        return True

    def mark(self, progress_ns: int, counts: Mapping[str, int]) -> None:
        for stream, count in counts.items():
            if self._held.get(stream, 0) < count and (self._wanted is None or stream in self._wanted):
                self._promise = (progress_ns, counts)
                return
        self._promise = None
        self.complete_ns = max(self.complete_ns, progress_ns)

    def missing(self) -> dict[str, list[int]]:
        """The next packets to ask for, by stream."""
        missing: dict[str, list[int]] = {}
        budget = _MOST_ASKED
        for stream, count in (self._promise or (0, {}))[1].items():
            if self._wanted is None or stream in self._wanted:
                held, ahead = self._held.get(stream, 0), self._ahead.get(stream, set())
                places = [place for place in range(held, min(count, held + budget)) if place not in ahead]
                if places:
                    missing[stream] = places
                    budget -= len(places)
        return missing


def add_promise(frame: bytes, progress_ns: int, counts: Mapping[str, int]) -> bytes:
    """In lockstep a step's last frame stands in for a marker, which halves the packets that wake the other hosts."""
    return frame + to_json((progress_ns, counts))


def split_promise(stream: str, payload: bytes) -> tuple[bytes, Promise | None]:
    if not stream.startswith("move/") or (length := frame_length(payload)) >= len(payload):
        return payload, None
    try:
        return payload[:length], _PROMISE.validate_json(payload[length:])
    except ValidationError:
        return payload, None  # It is no frame at all, as its decoder will say.


def wrap_repair(topic: str, payload: bytes) -> bytes:
    """A packet for one receiver only. On its own topic it would reach devices, which must never get an old command."""
    return topic.encode() + b"\n" + payload


def unwrap_repair(repair: bytes) -> tuple[str, bytes]:
    topic, _, payload = repair.partition(b"\n")
    return topic.decode(errors="replace"), payload
