"""What every host does, whatever its work: join the run, follow the beats, number and keep what it sends."""

import asyncio
import base64
import secrets
import time
import zlib
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal

from hil.core.errors import HilError, InputError
from hil.core.messages import Frame, Message, to_json
from hil.core.orders import Order
from hil.core.time import NEVER, SECOND
from hil.run.hosts.clock import CenterClock
from hil.run.versions import software_version
from hil.wire import codec, topics
from hil.wire.bus import Bus
from hil.wire.codec import Garbage, Origin
from hil.wire.control import HEARTBEAT, Assignment, Beat, Control, Marker, Parcel, Phase, Resend, Schedule, Timing
from hil.wire.streams import Outbox, add_promise, split_promise, unwrap_repair, wrap_repair

ORPHAN_TIMEOUT = 30.0  # seconds without the center after which a host exits
REPORT_INTERVAL = 0.5

_BUSY_HEARTBEAT = 0.3  # Every host in lockstep hears every marker, so they are fewer while promises flow.


class Work:
    """What a host does in the run. These are its hooks, which all run on the host's event loop."""

    async def prepare(self) -> None:
        """Get ready for the first step, or raise `HilError`."""

    async def run(self) -> None:
        """Work until the run's end."""

    def finish(self, is_leaving: bool) -> None:
        """Stop, and send the last messages. It is called however the work ends, even before it was prepared."""

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        """Raise `Garbage` for what must be counted and dropped."""

    def on_marker(self, host: str, marker: Marker) -> None: ...

    def on_promise(self, number: int, progress_ns: int, counts: dict[str, int]) -> None: ...

    def admits(self, order: Order) -> bool:
        """Whether a new order is genuine. A beat with one that is not is counted and dropped."""
        return True

    def on_order(self, order: Order) -> None: ...

    def on_beat(self) -> None: ...

    def on_heartbeat(self) -> None: ...

    def marker_fields(self) -> dict[str, Any]:
        return {}


class Membership:
    def __init__(self, name: str, bus: Bus) -> None:
        self.name, self.bus = name, bus
        self.phase: Phase = "joining"
        self.problem, self._absent = "", False
        self.progress_ns = 0
        self.beat: Beat | None = None
        self.schedule = Schedule()
        self.clock = CenterClock()
        self.changed = asyncio.Event()
        """Set whenever something arrives that may let the work go on."""
        self.dropped: Counter[str] = Counter()
        self.work = Work()
        self.assignment: Assignment
        self._instance = secrets.token_hex(6)
        self._outbox = Outbox(0)
        self._parcels: dict[int, Parcel] = {}
        self._assigned: asyncio.Future[Assignment] = asyncio.get_running_loop().create_future()
        self._is_subscribed = self._has_promised = False
        self._held_back: tuple[str, bytes] | None = None
        """The latest frame, if it could still carry a promise."""
        self._heard_at = self._reported_at = self._marked_at = time.monotonic()
        self._serial = self._obeyed = self._acted_on = self._logged = 0

    async def join(self) -> Assignment:
        """Wait for the assignment. `keep_in_touch` must be running."""
        self.assignment = assignment = await self._assigned
        self._outbox, self.phase, self.progress_ns = Outbox(assignment.number), "preparing", assignment.start_ns
        return assignment

    async def connect(self) -> None:
        await self.bus.open(self._handle)
        await self.bus.subscribe([topics.BEAT, topics.to_host(self.name, "+")])

    async def start(self, work: Work) -> None:
        """Hand all that arrives to the work from now on."""
        self.work, self._is_subscribed = work, True
        for order in self.assignment.orders:
            self._obey(order)
        await self.bus.subscribe(self.assignment.filters)

    async def keep_in_touch(self) -> None:
        """Send markers until the center ends the run. Raises `HilError` if it has gone without a word."""
        while self.beat is None or self.beat.phase != "ended":
            if time.monotonic() - self._heard_at > ORPHAN_TIMEOUT:
                raise HilError(f"host '{self.name}' has not heard from the center for {ORPHAN_TIMEOUT:g} s.")
            self.work.on_heartbeat()
            if not self._has_promised or time.monotonic() - self._marked_at > _BUSY_HEARTBEAT:
                self.mark()
            self._has_promised = False
            await asyncio.sleep(HEARTBEAT)

    @property
    def is_running(self) -> bool:
        return self.beat is not None and self.beat.phase == "running"

    @property
    def is_settled(self) -> bool:
        """Whether the center has taken in this host's last word."""
        return self.beat is not None and (self.beat.phase == "ended" or self.name in self.beat.awaiting)

    def sim_at(self, local_ns: int) -> int:
        """The time of a paced run at this moment of the host's monotonic clock."""
        return self.schedule.sim_at(self.clock.to_center(local_ns))

    def beat_age(self) -> float:
        """Seconds since the center sent the latest beat that has come. One that was held up counts as old."""
        if self.beat is None or not self.clock.is_set:
            return float("inf")
        return max(
            (self.clock.to_center(time.monotonic_ns()) - self.beat.wall_ns) / SECOND, time.monotonic() - self._heard_at
        )

    def promise(self, progress_ns: int) -> None:
        """Tell all who wait for this host that everything before that time has been sent."""
        self.progress_ns = progress_ns
        if self._held_back is None:
            self.mark()
        else:
            (topic, frame), self._held_back, self._has_promised = self._held_back, None, True
            self.bus.publish(topic, add_promise(frame, progress_ns, self._outbox.counts))

    def mark(self) -> None:
        self._let_go()
        self._serial, self._marked_at = self._serial + 1, time.monotonic()
        marker = Marker(
            instance=self._instance,
            serial=self._serial,
            phase=self.phase,
            version=software_version() if self.phase == "joining" else "",
            number=0 if self.phase == "joining" else self.assignment.number,
            beat=self._acted_on,
            wall_ns=time.monotonic_ns(),
            progress_ns=self.progress_ns,
            counts=self._outbox.counts,
            overflowed=self._outbox.overflowed,
            problem=self.problem,
            absent=self._absent,
            **self.work.marker_fields(),
        )
        self.bus.publish(f"{topics.MARKERS}/{self.name}", marker.encode())

    def sign_off(self, phase: Phase, problem: str = "", absent: bool = False) -> None:
        self.phase, self.problem, self._absent = phase, problem[:5000], absent
        if phase == "done" or (phase == "left" and self.assignment.clock == "paced"):
            self.progress_ns = NEVER
        self.mark()

    def send(self, item: Frame | Message) -> None:
        if isinstance(item, Message):
            self._publish(topics.for_message(item), codec.encode_message, item)
            return
        scenario = self.assignment.scenario
        for piece in codec.split_frame(item):
            self._publish(topics.for_frame(piece, scenario), codec.encode_frame, piece)
        if scenario.entries[item.entry].json_state:
            for row, agent in enumerate(item.agents):
                self.bus.publish(topics.for_state(scenario.names[agent]), codec.encode_state(item, row))

    def log(self, subject: str, stamp_ns: int, body: bytes | Control) -> None:
        """Send a record, in JSON, to the center alone."""
        self._logged += 1
        record = Message(
            subject, self.name, max(stamp_ns, 0), self._logged, body if isinstance(body, bytes) else body.encode()
        )
        self._publish(topics.for_log(record), codec.encode_message, record)

    def note(self, stamp_ns: int, level: Literal["info", "warning", "error"], text: str) -> None:
        self.log("event", stamp_ns, to_json({"level": level, "text": text}))

    def report_at_once(self) -> None:
        """Make the first timing report due."""
        self._reported_at = min(self._reported_at, time.monotonic() - REPORT_INTERVAL)

    def report_timing(self, stamp_ns: int, measure: Callable[[float], dict[str, Any]]) -> None:
        """If a report is due, send one. `measure` gives the work's own fields, for the seconds since the last."""
        now = time.monotonic()
        if (seconds := now - self._reported_at) < REPORT_INTERVAL:
            return
        anchors, since_ns = self.schedule.anchors, self.clock.to_center(round(self._reported_at * SECOND))
        is_steady = bool(anchors) and anchors[-1].wall_ns <= since_ns and self.schedule.until_ns == self.schedule.end_ns
        self._reported_at = now
        timing = Timing(
            seconds=seconds,
            speed=anchors[-1].speed if is_steady else None,
            clock_offset=-self.clock.offset_ns(time.monotonic_ns()) / SECOND,
            clock_drift_ppm=-self.clock.drift * 1e6,
            dropped=dict(self.dropped),
            **measure(seconds),
        )
        self.log("timing", stamp_ns, timing)

    def _publish(self, topic: str, encode: Callable[[Any, Origin], bytes], item: Frame | Message) -> None:
        stream = topics.stream_of(topic)
        payload = encode(item, self._outbox.next_origin(stream))
        self._outbox.keep(stream, topic, payload, self.progress_ns)
        self._let_go()
        if isinstance(item, Frame) and stream in self.assignment.common_streams:
            self._held_back = (topic, payload)
        else:
            self.bus.publish(topic, payload)

    def _let_go(self) -> None:
        if self._held_back is not None:
            self.bus.publish(*self._held_back)
            self._held_back = None

    def _handle(self, topic: str, payload: bytes, retained: bool) -> None:
        try:
            if retained:
                raise Garbage("a stale retained message")
            stream, _, last = topic.rpartition("/")
            if not stream.startswith("control"):
                payload, promise = split_promise(stream, payload)
                item, origin = codec.decode(stream, payload, self.assignment.scenario)
                self.work.on_data(stream, item, origin)
                if promise is not None:
                    self.work.on_promise(origin.host, *promise)
            elif stream == topics.MARKERS:
                self.work.on_marker(last, Marker.decode(payload))
            elif topic == topics.BEAT:
                self._on_beat(Beat.decode(payload))
            elif last == "assignment":
                self._on_parcel(Parcel.decode(payload))
            elif last == "resend":
                resend = Resend.decode(payload)
                for packet in self._outbox.find(resend.wanted):
                    self.bus.publish(topics.to_host(resend.to, "repair"), wrap_repair(*packet))
            elif last == "repair" and self._is_subscribed and self.assignment.peers:
                original, payload = unwrap_repair(payload)
                if original.startswith(("move/", "service/")):
                    self._handle(original, payload, False)
        except Garbage as garbage:
            self.dropped[str(garbage)] += 1

    def _on_beat(self, beat: Beat) -> None:
        if self.beat is not None and (beat.center != self.beat.center or beat.serial <= self.beat.serial):
            return
        if self._is_subscribed and not all(self.work.admits(o) for o in beat.orders if o.number > self._obeyed):
            raise Garbage("an order to arm without the center's proof")
        self.beat, self.schedule, self._heard_at = beat, beat.schedule, time.monotonic()
        if (echo := beat.echoes.get(self.name)) and self.phase != "joining":
            self.clock.add(*echo, beat.wall_ns, time.monotonic_ns())
        self._outbox.settle(beat.settled_ns)
        if self._is_subscribed:
            for order in beat.orders:
                self._obey(order)
            self._acted_on = beat.serial
            self.work.on_beat()
        self.changed.set()

    def _obey(self, order: Order) -> None:
        if order.number > self._obeyed:
            self._obeyed = order.number
            self.work.on_order(order)

    def _on_parcel(self, parcel: Parcel) -> None:
        if parcel.instance != self._instance or self._assigned.done():
            return
        if parcel.refusal:
            self._assigned.set_exception(InputError(parcel.refusal))
            return
        self._parcels[parcel.part] = parcel
        if len(self._parcels) == parcel.parts:
            text = "".join(parcel.base64 for _, parcel in sorted(self._parcels.items()))
            self._assigned.set_result(Assignment.model_validate_json(zlib.decompress(base64.b64decode(text))))
            self._parcels.clear()
