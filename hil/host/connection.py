"""A host's connection to its run: it joins, exchanges heartbeats with the center, and numbers what the host sends."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal

from hil.core.errors import DeviceAbsent, HilError, InputError, ProgramFailed
from hil.core.messages import Frame, Message, to_json
from hil.core.orders import Order
from hil.core.time import NEVER, SECOND
from hil.core.user_code.failures import blaming_user_code
from hil.core.versions import software_version
from hil.host.clock import CenterClock
from hil.host.work import Work
from hil.wire import codec, topics
from hil.wire.bus import Bus
from hil.wire.codec import BadPacket, Origin
from hil.wire.host_protocol import (
    HEARTBEAT_INTERVAL,
    Assignment,
    AssignmentPart,
    CenterHeartbeat,
    HostHeartbeat,
    HostPhase,
    Resend,
    Schedule,
    Timing,
)
from hil.wire.operator_protocol import Level
from hil.wire.streams import StreamSender, add_progress, split_progress, unwrap_repair, wrap_repair
from hil.wire.topics import Log

ORPHAN_TIMEOUT = 30.0  # seconds without the center after which a host exits
REPORT_INTERVAL = 0.5

# In lockstep every host hears every heartbeat. So a host sends fewer while its frames carry its progress.
_BUSY_HEARTBEAT_INTERVAL = 0.3
_LONGEST_SILENCE = 0.4  # seconds
_LONGEST_FAILURE = 5000  # characters
_CAUSES: dict[type, Literal["device_absent", "program"]] = {DeviceAbsent: "device_absent", ProgramFailed: "program"}


class CenterConnection:
    def __init__(self, name: str, bus: Bus) -> None:
        self.name = name
        self.bus = bus
        self.phase: HostPhase = "joining"
        self.assignment: Assignment
        """Set by `join`."""
        self.progress_ns = 0
        """All that this host stamps before this time has been sent."""
        self.center: CenterHeartbeat | None = None
        """The center's latest heartbeat."""
        self.schedule = Schedule()
        self.clock = CenterClock()
        self.changed = asyncio.Event()
        """Set whenever something arrives that may let the work go on."""
        self._work = Work()
        self._instance = secrets.token_hex(6)
        self._failure: HilError | None = None
        self._dropped: Counter[str] = Counter()
        self._sender = StreamSender(0)
        self._assignment_parts: dict[int, AssignmentPart] = {}
        self._assigned: asyncio.Future[Assignment] = asyncio.get_running_loop().create_future()
        self._is_subscribed = False
        self._zone_streams: frozenset[str] | None = None
        """Those that it subscribes to now. None means all of the assignment's."""
        self._has_sent_progress = False
        """True if a frame has carried the progress since the last heartbeat interval."""
        self._held_frame: tuple[str, bytes] | None = None
        """The latest frame's topic and payload, held back so that the progress can still be added to it."""
        self._heard_at = self._reported_at = self._heartbeat_at = time.monotonic()
        self._heartbeats_sent = 0
        self._records_sent = 0
        self._latest_order = 0
        self._acknowledged = 0

    async def open(self) -> None:
        await self.bus.open(self._on_packet)
        await self.bus.subscribe([topics.CENTER_HEARTBEAT, topics.to_host(self.name, "+")])

    async def keep_alive(self) -> None:
        """Send heartbeats until the center ends the run. Raises `HilError` if the center falls silent."""
        while self.center is None or self.center.phase != "ended":
            if time.monotonic() - self._heard_at > ORPHAN_TIMEOUT:
                raise HilError(f"host '{self.name}' has not heard from the center for {ORPHAN_TIMEOUT:g} s.")
            self._work.before_heartbeat()
            if not self._has_sent_progress or time.monotonic() - self._heartbeat_at > _BUSY_HEARTBEAT_INTERVAL:
                self._send_heartbeat()
            self._has_sent_progress = False
            await asyncio.sleep(HEARTBEAT_INTERVAL)

    async def join(self) -> Assignment:
        """Wait for the assignment. `keep_alive` must be running."""
        self.assignment = await self._assigned
        self.phase = "preparing"
        self.progress_ns = self.assignment.start_ns
        self._sender = StreamSender(self.assignment.number)
        return self.assignment

    async def prepare(self, work: Work) -> None:
        self._work = work
        await work.prepare()

    async def become_ready(self) -> None:
        """From now on, the work gets all orders and data."""
        self._is_subscribed = True
        for order in self.assignment.orders:
            self._obey(order)
        await self.bus.subscribe([*self.assignment.filters, *topics.filters_for(self.assignment.zone_streams)])
        self.phase = "ready"
        self._send_heartbeat()

    def set_zone_streams(self, streams: frozenset[str]) -> None:
        """The heartbeat tells the gateway at once, so that it knows before a peer gets this host's next progress."""
        everything = self.assignment.zone_streams
        before = everything if self._zone_streams is None else self._zone_streams
        self.bus.change_filters(topics.filters_for(streams - before), topics.filters_for(before - streams))
        self._zone_streams = None if streams == everything else streams
        self._send_heartbeat()

    def finish(self, failure: HilError | None, is_leaving: bool) -> None:
        """End the work, and tell the center how it ended. A host is leaving if it goes before the run has ended."""
        is_paced = self.assignment.clock == "paced"
        try:
            with blaming_user_code(HilError):  # The `close` of a user's fake runs here.
                self._work.finish(is_leaving and failure is None and is_paced and self.is_running)
        except HilError as error:
            failure = failure or error
        self._failure = failure
        if failure is not None:
            self.phase = "failed"
        else:
            self.phase = "left" if is_leaving else "done"
            if is_paced or not is_leaving:  # A lockstep run cannot go on without the steps of a host that left.
                self.progress_ns = NEVER
        self._send_heartbeat()

    async def wait_until_released(self) -> None:
        """Returns once the center has this host's final message, or has ended."""
        while self.center is None or not (self.center.phase == "ended" or self.name in self.center.awaiting):
            self.changed.clear()
            await self.changed.wait()

    @property
    def is_running(self) -> bool:
        return self.center is not None and self.center.phase == "running"

    def sim_at(self, local_ns: int) -> int:
        """The time of a paced run at this moment of the host's monotonic clock."""
        return self.schedule.sim_at(self.clock.to_center(local_ns))

    def center_silence(self) -> float:
        """Seconds since the center sent its latest heartbeat. A heartbeat that was delayed counts as old."""
        if self.center is None or not self.clock.is_set:
            return float("inf")
        since_sent = (self.clock.to_center(time.monotonic_ns()) - self.center.wall_ns) / SECOND
        since_heard = time.monotonic() - self._heard_at
        return max(since_sent, since_heard)

    def report_busy(self) -> None:
        """A long step blocks `keep_alive`. It calls this meanwhile, so that the center does not give the host up."""
        if time.monotonic() - self._heartbeat_at > _LONGEST_SILENCE:
            self._send_heartbeat()

    def send_progress(self, progress_ns: int) -> None:
        """Tell all who wait for this host that everything before that time has been sent."""
        self.progress_ns = progress_ns
        if self._held_frame is None:
            self._send_heartbeat()
            return
        topic, frame = self._held_frame
        self._held_frame = None
        self._has_sent_progress = True
        self.bus.publish(topic, add_progress(frame, progress_ns, self._sender.counts))

    def send(self, item: Frame | Message) -> None:
        if isinstance(item, Message):
            self._publish(topics.for_message(item), codec.encode_message, item)
            return
        scenario = self.assignment.scenario
        self._publish(topics.for_frame(item, scenario), codec.encode_frame, item)
        if scenario.entries[item.entry].json_state:
            for row, agent in enumerate(item.agents):
                self.bus.publish(topics.for_state(scenario.names[agent]), codec.encode_state(item, row))

    def log(self, stream: Log, stamp_ns: int, body: bytes) -> None:
        """Send a record, in JSON, to the center alone."""
        self._records_sent += 1
        record = Message(stream.subject, self.name, max(stamp_ns, 0), self._records_sent, body)
        self._publish(topics.for_log(record), codec.encode_message, record)

    def log_event(self, stamp_ns: int, level: Level, text: str) -> None:
        self.log(Log.EVENT, stamp_ns, to_json({"level": level, "text": text}))

    def make_timing_report_due(self) -> None:
        self._reported_at = min(self._reported_at, time.monotonic() - REPORT_INTERVAL)

    def report_timing(self, stamp_ns: int, measure: Callable[[float], dict[str, Any]]) -> None:
        """Send a report if one is due. `measure` gives the work's own fields, for the seconds since the last report."""
        now = time.monotonic()
        seconds = now - self._reported_at
        if seconds < REPORT_INTERVAL:
            return
        timing = Timing(
            seconds=seconds,
            speed=self.schedule.steady_speed(since_ns=self.clock.to_center(round(self._reported_at * SECOND))),
            clock_offset=-self.clock.offset_ns(time.monotonic_ns()) / SECOND,
            clock_drift_ppm=-self.clock.drift * 1e6,
            dropped=dict(self._dropped),
            **measure(seconds),
        )
        self._reported_at = now
        self.log(Log.TIMING, stamp_ns, timing.encode())

    def _send_heartbeat(self) -> None:
        self._send_held_frame()
        self._heartbeats_sent += 1
        self._heartbeat_at = time.monotonic()
        is_joining = self.phase == "joining"
        heartbeat = HostHeartbeat(
            instance=self._instance,
            serial=self._heartbeats_sent,
            phase=self.phase,
            version=software_version() if is_joining else "",
            number=0 if is_joining else self.assignment.number,
            acknowledged=self._acknowledged,
            wall_ns=time.monotonic_ns(),
            progress_ns=self.progress_ns,
            counts=self._sender.counts,
            zone_streams=self._zone_streams,
            overflowed=self._sender.overflowed,
            failure=str(self._failure or "")[:_LONGEST_FAILURE],
            failure_cause=_CAUSES.get(type(self._failure)),
            **self._work.heartbeat_fields(),
        )
        self.bus.publish(f"{topics.HOST_HEARTBEATS}/{self.name}", heartbeat.encode())

    def _publish(self, topic: str, encode: Callable[[Any, Origin], bytes], item: Frame | Message) -> None:
        stream = topics.stream_of(topic)
        payload = encode(item, self._sender.next_origin(stream))
        self._sender.keep(stream, topic, payload, self.progress_ns)
        self._send_held_frame()
        if stream in self.assignment.common_streams and isinstance(item, Frame):
            self._held_frame = (topic, payload)
        else:
            self.bus.publish(topic, payload)

    def _send_held_frame(self) -> None:
        if self._held_frame is not None:
            self.bus.publish(*self._held_frame)
            self._held_frame = None

    def _on_packet(self, topic: str, payload: bytes, retained: bool) -> None:
        try:
            if retained:
                raise BadPacket("a stale retained message")
            stream, _, last_level = topic.rpartition("/")
            if not stream.startswith("control"):
                self._on_data(stream, payload)
            elif stream == topics.HOST_HEARTBEATS:
                self._work.on_peer_heartbeat(last_level, HostHeartbeat.decode(payload))
            elif topic == topics.CENTER_HEARTBEAT:
                self._on_center_heartbeat(CenterHeartbeat.decode(payload))
            elif last_level == "assignment":
                self._on_assignment_part(AssignmentPart.decode(payload))
            elif last_level == "resend":
                self._resend(Resend.decode(payload))
            elif last_level == "repair" and self._is_subscribed and self.assignment.peers:
                original_topic, payload = unwrap_repair(payload)
                if original_topic.startswith(("move/", "service/")):
                    self._on_data(topics.stream_of(original_topic), payload)
        except BadPacket as error:
            self._dropped[str(error)] += 1

    def _on_data(self, stream: str, payload: bytes) -> None:
        payload, progress = split_progress(stream, payload)
        item, origin = codec.decode(stream, payload, self.assignment.scenario)
        self._work.on_data(stream, item, origin)
        if progress is not None:
            self._work.on_peer_progress(origin.host, *progress)

    def _resend(self, request: Resend) -> None:
        for packet in self._sender.find(request.wanted):
            self.bus.publish(topics.to_host(request.to, "repair"), wrap_repair(*packet))

    def _on_center_heartbeat(self, heartbeat: CenterHeartbeat) -> None:
        latest = self.center
        if latest is not None and (heartbeat.center != latest.center or heartbeat.serial <= latest.serial):
            return
        new_orders = (order for order in heartbeat.orders if order.number > self._latest_order)
        if self._is_subscribed and not all(map(self._work.is_genuine, new_orders)):
            raise BadPacket("an order to arm without the center's proof")
        self.center = heartbeat
        self.schedule = heartbeat.schedule
        self._heard_at = time.monotonic()
        if (echo := heartbeat.echoes.get(self.name)) and self.phase != "joining":
            self.clock.add(*echo, heartbeat.wall_ns, time.monotonic_ns())
        self._sender.forget_before(heartbeat.delivered_ns)
        if self._is_subscribed:
            for order in heartbeat.orders:
                self._obey(order)
            self._acknowledged = heartbeat.serial
            self._work.on_center_heartbeat()
        self.changed.set()

    def _obey(self, order: Order) -> None:
        if order.number > self._latest_order:
            self._latest_order = order.number
            self._work.on_order(order)

    def _on_assignment_part(self, part: AssignmentPart) -> None:
        if part.instance != self._instance or self._assigned.done():
            return
        if part.refusal:
            self._assigned.set_exception(InputError(part.refusal))
            return
        self._assignment_parts[part.part] = part
        if (text := AssignmentPart.join(self._assignment_parts.values())) is not None:
            self._assigned.set_result(Assignment.unpack(text))
            self._assignment_parts.clear()
