"""Reads a recording, whole or damaged, from any time. It never imports code that the file names."""

import contextlib
import heapq
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from mcap.writer import MCAP0_MAGIC
from numpy.typing import ArrayLike

from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.core.file_formats import BYTES_EXAMINED, format_named, format_of
from hil.core.messages import Frame, Message
from hil.core.scene import Scene, SceneBuilder
from hil.core.time import NEVER, SECOND, parse_duration, to_ns, to_seconds
from hil.record.chunks import Chunk, Corrupt, Index, unpack
from hil.record.events import EVENT_FAMILIES, Event, EventDetector
from hil.record.header import CLIP_TOPIC, FORMAT, HEADER_TOPIC, RESULT_TOPIC, Header
from hil.record.keyframe import KEYFRAME_TOPIC, decode_keyframe
from hil.record.trajectories import Trajectory, collect_trajectories, find_visitors
from hil.wire import topics
from hil.wire.codec import BadPacket, Origin, decode
from hil.wire.topics import LOG, MOVE, SERVICE, Log

LATEST_ARRIVAL_NS = 2 * SECOND
"""Device readings and log records can reach the file after packets with later stamps. A reader allows this delay."""

_FAMILIES = (MOVE, SERVICE, LOG)
_MOST_GAPS_NAMED = 5

Time = float | str
Item = TypeVar("Item", bound=Frame | Message)


class Packet(NamedTuple):
    stream: str
    payload: bytes
    item: Frame | Message
    origin: Origin


class LoggedDecision(NamedTuple):
    """A decision that a mind logged."""

    t: float
    agent: str
    stage: str
    details: dict[str, Any]


def as_decision(record: Frame | Message) -> LoggedDecision | None:
    match record:
        case Message(body={"agent": str(agent), "stage": str(stage), "details": dict(details)}):
            return LoggedDecision(record.t, agent, stage, details)
    return None


def by_stamp(items: Iterable[Item]) -> Iterator[tuple[int, list[Item]]]:
    """Group a recording's items by stamp, in ascending order. Items that came late are sorted in."""
    waiting: dict[int, list[Item]] = {}
    stamps: list[int] = []
    for item in items:
        if item.stamp_ns not in waiting:
            heapq.heappush(stamps, item.stamp_ns)
        waiting.setdefault(item.stamp_ns, []).append(item)
        while stamps[0] < item.stamp_ns - LATEST_ARRIVAL_NS:
            stamp_ns = heapq.heappop(stamps)
            yield stamp_ns, waiting.pop(stamp_ns)
    yield from sorted(waiting.items())


class Recording:
    """The file of one run. Times are seconds, or text such as `90s` or `2min`, unless a name ends in `_ns`.

    An interval runs from `start` to `end`, both included, and by default over the whole run.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with self._open() as file:
            magic = file.read(len(MCAP0_MAGIC))
            if not magic:
                raise InputError(f"{path} is empty, so it is not a recording.")
            if magic != MCAP0_MAGIC:
                found = format_of(magic + file.read(BYTES_EXAMINED)) or format_named(self.path)
                what = f"{found}, not" if found else "not"
                raise InputError(
                    f"{path} is {what} a recording made by hil. `hil run` leaves those in runs/, as .mcap."
                )
            self._index = Index(file)
        self._intact: dict[int, bool] = {}
        """By offset, for each chunk that has been read: whether it is intact."""
        self.header = self._read_header()
        self.scenario = self.header.scenario

    @cached_property
    def result(self) -> dict[str, Any] | None:
        """What `hil run --json` printed, or None if the run's end is not in the file."""
        for stream, _, payload in self._read([RESULT_TOPIC], self._index.chunks):
            with self._decoding(stream):
                result = json.loads(payload)
                if not isinstance(result, dict) or "sim_seconds" not in result:
                    raise BadPacket("not a result")
                return result
        return None

    @property
    def start(self) -> float:
        """0, unless it is a clip."""
        return 0.0 if self.header.clip is None else to_seconds(self.header.clip.start_ns)

    @cached_property
    def duration(self) -> float:
        """The time at which the run ends or, if the file is cut short, the last time that it holds."""
        if self.result is not None:
            return float(self.result["sim_seconds"])
        return to_seconds(next(chunk.end_ns for chunk in reversed(self._index.chunks) if self._is_intact(chunk)))

    @property
    def damage(self) -> str | None:
        """What the file lacks, as a sentence. This property checks the chunks that have not been read yet."""
        lost = [f"{to_seconds(start):g} s to {to_seconds(end):g} s" for start, end in self.gaps_ns]
        defects = []
        if lost:
            more = " and more" if len(lost) > _MOST_GAPS_NAMED else ""
            defects.append(f"is corrupt, and lacks {', '.join(lost[:_MOST_GAPS_NAMED])}{more}")
        if self.result is None:
            defects.append(f"is cut short: it can be read up to {self.duration:g} s, and holds no verdict")
        elif not self._index.has_summary and not lost:
            defects.append("has lost its index, but holds the whole run")
        return f"{self.path} {'; it '.join(defects)}." if defects else None

    @property
    def gaps_ns(self) -> list[tuple[int, int]]:
        """The spans of time that corrupt chunks held. Reading skips them."""
        gaps = []
        reached_ns = 0
        is_lost = False
        for chunk in self._index.chunks:
            if not self._is_intact(chunk):
                is_lost = True
                continue
            if is_lost:
                gaps.append((reached_ns, chunk.start_ns))
            reached_ns = chunk.end_ns
            is_lost = False
        return [*gaps, (reached_ns, self.scenario.duration_ns)] if is_lost else gaps

    def at(self, t: Time) -> Scene:
        """The world after everything stamped up to and including `t`."""
        t_ns = self.time_ns(t)
        self.refuse_before_start(t_ns)
        return self.scene_builder(t_ns).scene(t_ns)

    def trajectory(self, agent: str, start: Time = 0, end: Time | None = None) -> Trajectory:
        numbers = self.scenario.select(agent)
        if len(numbers) > 1:
            raise InputError(f"'{agent}' is {len(numbers)} agents. Name one of them, or ask for `trajectories`.")
        if not self.scenario.entry_of(numbers[0]).moves:
            raise InputError(f"'{agent}' never moves, so it has no trajectory. See `messages` and `events`.")
        return self.trajectories(agent, start, end)[self.scenario.names[numbers[0]]]

    def trajectories(self, entry: str | None = None, start: Time = 0, end: Time | None = None) -> dict[str, Trajectory]:
        """By name, the trajectories of an entry's agents, or of all agents that move."""
        return collect_trajectories(self._within(start, end, MOVE), self._select(entry), self.scenario)

    def agents_in(
        self, area: ArrayLike, start: Time = 0, end: Time | None = None, floor: str | None = None
    ) -> list[str]:
        """The agents whose centres were in a rectangle, given by two opposite corners. Any floor counts by default."""
        try:
            (left, bottom), (right, top) = np.sort(np.asarray(area, float), axis=0).tolist()
        except (ValueError, TypeError):
            raise InputError(f"{area!r} is not an area. Give two corners, as in [[0, 0], [4, 3]].") from None
        world = self.scenario.world
        start_ns = self.time_ns(start)
        number = None if floor is None else world.floors.index(world.floor(floor))
        items = itertools.chain(self.scene_builder(start_ns).minimal_items(), self._within(start, end, MOVE))
        found = find_visitors(items, ((left, bottom), (right, top)), number, self.scenario)
        return [self.scenario.names[agent] for agent in found]

    def messages(
        self, subject: str | None = None, sender: str | None = None, start: Time = 0, end: Time | None = None
    ) -> Iterator[Message]:
        """Service messages. The sender is an agent or an entry."""
        senders = None if sender is None else {self.scenario.names[agent] for agent in self._select(sender)}
        items = self._within(start, end, f"{SERVICE}/{subject or ''}")
        return (item for item in items if isinstance(item, Message) and (senders is None or item.sender in senders))

    def decisions(
        self, agent: str | None = None, start: Time = 0, end: Time | None = None, *, stage: str | None = None
    ) -> Iterator[LoggedDecision]:
        """The decisions of one agent, of the agents of an entry, or of all agents; at one stage, or at all."""
        names = {self.scenario.names[number] for number in self._select(agent)}
        decisions = map(self._decision, self._within(start, end, Log.DECISION))
        return (each for each in decisions if each.agent in names and stage in (None, each.stage))

    def commands(self, agent: str) -> Floats:
        """[k, 3]: the time, the speed and the turn rate at each change of what the gate sent to a robot's device."""
        name = self.scenario.names[self.scenario.select(agent).start]
        with self._decoding(Log.GATE):
            records = (record for record in self.items(Log.GATE) if isinstance(record, Message))
            rows = [row for record in records if (row := _command_of(name, record))]
        return np.array(sorted(rows, key=lambda row: row[0]), np.float64).reshape(-1, 3)

    def events(self) -> Iterator[Event]:
        """Door cycles, lifts' trips, requests, agents that enter and leave, faults, and the log."""
        detector = EventDetector(self.scenario)
        for packet in self.packets(*EVENT_FAMILIES):
            yield from detector.add(packet.item, is_log=topics.is_log(packet.stream))
        yield from detector.finish(self.duration)

    def scene_builder(self, t_ns: int) -> SceneBuilder:
        """A scene builder with all items up to and including `t_ns`. To continue, add the items from `t_ns + 1`."""
        scene_builder = SceneBuilder(self.scenario)
        first, items = self._keyframe_before(t_ns)
        for item in items:
            scene_builder.add(item)
        for packet in self._packets([MOVE, SERVICE], self._index.chunks[first:], 0, t_ns + 1):
            scene_builder.add(packet.item)
        return scene_builder

    def items(self, *families: str, start_ns: int = 0, end_ns: int = NEVER) -> Iterator[Frame | Message]:
        """The frames and messages, in the file's order, that are stamped from `start_ns` until before `end_ns`.

        A family is the first levels of a stream, such as `move`, `service/door` or `log/event`. Give none for all.
        """
        return (packet.item for packet in self.packets(*families, start_ns=start_ns, end_ns=end_ns))

    def packets(self, *families: str, start_ns: int = 0, end_ns: int = NEVER) -> Iterator[Packet]:
        """Like `items`, but each item comes with its stream, its bytes and its origin."""
        return self._packets(families or _FAMILIES, self._index.chunks, start_ns, end_ns)

    def time_ns(self, t: Time) -> int:
        """Convert a time that the user gave to nanoseconds. The time must lie in the recording."""
        seconds = _seconds(t)
        if seconds > self.duration:
            raise InputError(f"{self.path} ends at {self.duration:g} s, before {seconds:g} s.")
        return to_ns(seconds)

    def refuse_before_start(self, t_ns: int) -> None:
        if t_ns < to_ns(self.start):
            raise InputError(f"{self.path} is a clip that begins at {self.start:g} s, after {to_seconds(t_ns):g} s.")

    def clip_state(self) -> bytes:
        """What a rerun of a clip begins with. Empty if the file lacks it."""
        return next((payload for _, _, payload in self._read([CLIP_TOPIC], self._index.chunks)), b"")

    def _within(self, start: Time, end: Time | None, family: str) -> Iterator[Frame | Message]:
        start_ns = self.time_ns(start)
        end_ns = NEVER if end is None else to_ns(_seconds(end))
        if end_ns < start_ns:
            raise InputError(f"the interval ends, at {end}, before it starts, at {start}.")
        return self.items(family, start_ns=start_ns, end_ns=end_ns + 1)

    def _select(self, name: str | None) -> range:
        return range(len(self.scenario.names)) if name is None else self.scenario.select(name)

    def _decision(self, record: Frame | Message) -> LoggedDecision:
        if (decision := as_decision(record)) is None:
            raise self._corruption(Log.DECISION, BadPacket("not a decision"))
        return decision

    def _packets(self, families: Sequence[str], chunks: list[Chunk], start_ns: int, end_ns: int) -> Iterator[Packet]:
        chunks = [chunk for chunk in chunks if start_ns <= chunk.end_ns and chunk.start_ns < end_ns + LATEST_ARRIVAL_NS]
        stream = ""
        try:
            for stream, stamp_ns, payload in self._read(families, chunks):
                if start_ns <= stamp_ns < end_ns:
                    yield Packet(stream, payload, *decode(stream, payload, self.scenario))
        except BadPacket as error:
            raise self._corruption(stream, error) from None

    def _read(self, families: Sequence[str], chunks: list[Chunk]) -> Iterator[tuple[str, int, bytes]]:
        levels = tuple(f"{family.rstrip('/')}/" for family in families)
        channels = {channel for channel, stream in self._index.streams.items() if f"{stream}/".startswith(levels)}
        streams = {self._index.streams[channel] for channel in channels}
        with self._open() as file:
            for chunk in chunks:
                if not chunk.channels or not channels.isdisjoint(chunk.channels):
                    try:
                        wanted = [message for message in self._index.messages(file, chunk) if message[0] in streams]
                    except Corrupt:
                        self._intact[chunk.offset] = False
                    else:
                        self._intact[chunk.offset] = True
                        yield from wanted

    def _keyframe_before(self, t_ns: int) -> tuple[int, list[Frame | Message]]:
        """The index of the chunk with the last keyframe up to `t_ns`, and the keyframe's items. (0, []) if none."""
        channels = {channel for channel, stream in self._index.streams.items() if stream == KEYFRAME_TOPIC}
        for index, chunk in reversed(list(enumerate(self._index.chunks))):
            if chunk.start_ns <= t_ns and not channels.isdisjoint(chunk.channels):
                found = [payload for _, stamp_ns, payload in self._read([KEYFRAME_TOPIC], [chunk]) if stamp_ns <= t_ns]
                if found:
                    with self._decoding(KEYFRAME_TOPIC):
                        return index, decode_keyframe(found[-1], self.scenario)
        return 0, []

    def _is_intact(self, chunk: Chunk) -> bool:
        if chunk.offset not in self._intact:
            self._intact[chunk.offset] = False
            with self._open() as file, contextlib.suppress(Corrupt):
                unpack(file, chunk)
                self._intact[chunk.offset] = True
        return self._intact[chunk.offset]

    def _read_header(self) -> Header:
        _, _, payload = next(self._read([HEADER_TOPIC], self._index.chunks[:1]), ("", 0, b""))
        try:
            version = json.loads(payload)["format"]
            if version > FORMAT:
                raise InputError(
                    f"{self.path} has format {version}, and this version reads up to {FORMAT}. Upgrade hil."
                )
            return Header.model_validate_json(payload)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.path} is not a recording made by hil, or its beginning is damaged.") from None

    @contextlib.contextmanager
    def _decoding(self, stream: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self._corruption(stream, error) from None

    def _corruption(self, stream: str, error: ValueError) -> InputError:
        return InputError(f"{self.path} is corrupt: what it holds on {stream!r} cannot be read ({error}).")

    def _open(self) -> BinaryIO:
        try:
            return self.path.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}.") from None


def _command_of(name: str, record: Message) -> tuple[float, float, float] | None:
    match record.body:
        case {"agent": str(agent), "v": float(v) | int(v), "w": float(w) | int(w)}:
            return (record.t, v, w) if agent == name else None
    raise BadPacket("not a command")


def _seconds(t: Time) -> float:
    try:
        return parse_duration(t)
    except ValueError as error:
        raise InputError(str(error)) from None
