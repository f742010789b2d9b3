"""The conductor: admits the hosts, keeps the schedule, collects what they send, and ends the run.

It has no task per host. Packets change its state, and `_advance` draws the consequences. Whatever goes wrong, the
run ends, and a problem in its log says why its checks prove nothing.
"""

import asyncio
import math
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from hil.center.collector import Collector, Sink, Tally
from hil.center.gateway import Gateway
from hil.center.outside import OutsidePrograms
from hil.center.pace import Pace
from hil.center.people import People
from hil.center.requests import Event
from hil.center.roster import Host, HostPlan, Roster
from hil.center.watchdog import Timeouts, Watchdog
from hil.center.watchers import check_watcher_request
from hil.core.errors import Absent, HilError, InputError
from hil.core.findings import Note, Problem, ProblemKind, subject_of
from hil.core.messages import Message, to_json
from hil.core.orders import OF_DEVICES, Order
from hil.core.scenario import Scenario
from hil.core.time import NEVER, SECOND, to_seconds
from hil.models.participant.protocol import STEER, why_suspended
from hil.wire import codec, topics
from hil.wire.codec import Garbage, Origin
from hil.wire.control import HEARTBEAT, Beat, Marker, Parcel, Resend, Timing, Totals
from hil.wire.streams import split_promise, unwrap_repair

_LISTEN_FIRST = 0.15  # seconds in which another center with this run's id would be heard
_ASK_INTERVAL = 0.2
_LONGEST_BURST = 0.0002  # seconds of recording, during which the gateway forwards nothing
_WIND_DOWN = 1.5  # seconds that the hosts get to hand in their results when a run is cut short
_WIND_DOWN_AFTER_LOSS = 0.4  # less where one of them never will


class Conductor:
    def __init__(
        self,
        scenario: Scenario,
        plans: Sequence[HostPlan],
        gateway: Gateway,
        pace: Pace,
        sink: Sink,
        version: str,
        timeouts: Timeouts,
        outside: Sequence[str] = (),
    ) -> None:
        self.scenario, self.gateway, self.pace = scenario, gateway, pace
        self.roster = Roster(plans, version)
        self.phase: Literal["waiting", "running", "ended"] = "waiting"
        self.serial = 0
        self.complete_ns = pace.start_ns
        """The center holds all that is stamped before this."""
        self.again = False
        """Whether another conductor will follow it, as the run is being rewound."""
        self.orders: list[tuple[int, Order]] = []
        """Each with the serial of the first beat that carries it."""
        self.judged_ns = pace.start_ns
        """The checks have seen all that is stamped before this. A lockstep run waits for them."""
        self.released = asyncio.Event()
        """Set whenever `complete_ns` has moved on."""
        self.events: list[Event] = []
        self.dropped: Counter[str] = Counter()
        self.tally = Tally(len(scenario.names))
        self.wall_seconds = 0.0
        self.on_timing: Callable[[Host, float, Timing], None] = lambda host, t, timing: None
        self.on_request: Callable[[bytes], None] = lambda payload: None
        self.started = asyncio.Event()
        self._collector, self._version = Collector(sink), version
        self._outside, self._people = OutsidePrograms(outside), People(scenario)
        self._id = secrets.token_hex(6)
        self._wake = asyncio.Event()
        self._start_failure: HilError | None = None
        self._started_ns = self._logged = 0
        self._give_up_at: float | None = None
        self._reported: set[str] = set()
        self.watchdog = Watchdog(self.roster, self._outside, timeouts, lambda text: self.note("warning", text))

    @property
    def now_ns(self) -> int:
        """The run's time, as an operator would read it."""
        schedule = self.pace.schedule
        now_ns = self.complete_ns if self.pace.speed is None else schedule.sim_at(time.monotonic_ns())
        return max(min(now_ns, schedule.until_ns), self.pace.start_ns)

    @property
    def is_stopping(self) -> bool:
        return self._give_up_at is not None

    @property
    def known_until(self) -> float:
        """The time up to which nothing is missing, and so the time at which a problem that shows now has begun."""
        latest_ns = self.pace.schedule.until_ns if self.pace.speed is None else self.now_ns
        return to_seconds(max(min(latest_ns, self.roster.complete_ns), self.pace.start_ns))

    async def conduct(self, shares_a_broker: bool, preparation: "asyncio.Future[None]") -> None:
        """Run to the end, starting once the hosts and `preparation` are ready. Raises `HilError` if it cannot start."""
        began = watched = time.monotonic()
        try:
            if shares_a_broker:
                await asyncio.sleep(_LISTEN_FIRST)
            while self.phase != "ended":
                self._wake.clear()
                if self._start_failure is not None:
                    raise self._start_failure
                before = (self.pace.schedule, self.phase)
                if preparation.done():
                    preparation.result()
                    self._advance()
                now = time.monotonic()
                if is_due := now - watched >= HEARTBEAT:
                    # A stall of our own is not held against the hosts, whose markers are waiting to be read.
                    self._watch(min(now - watched, 4 * HEARTBEAT), now - began)
                    watched = now
                if is_due or before != (self.pace.schedule, self.phase):
                    self.beat()
                timer = asyncio.get_running_loop().call_later(watched + HEARTBEAT - now, self._wake.set)
                await self._wake.wait()
                timer.cancel()
        finally:
            self.phase = "ended"
            self.beat()

    def drain(self) -> None:
        """Pass on what is still waiting, complete or not."""
        self._collector.release(NEVER)

    def beat(self) -> None:
        hosts = list(self.roster.present())
        heard_by_all = min((host.marker.beat for host in hosts), default=self.serial)
        self.serial += 1
        beat = Beat(
            center=self._id,
            version=self._version,
            scenario=self.scenario.name,
            serial=self.serial,
            wall_ns=time.monotonic_ns(),
            phase=self.phase,
            schedule=self.pace.schedule,
            halted=self.pace.paused or self.is_stopping,
            settled_ns=min([self.complete_ns, *(host.marker.holds_ns for host in hosts)]),
            orders=tuple(order for serial, order in self.orders if serial > heard_by_all),
            awaiting=(*self.roster.awaited(), *self._outside.awaited()),
            again=self.again,
            echoes={host.name: (host.marker.wall_ns, host.heard_ns) for host in hosts} if self.pace.speed else {},
        )
        self.gateway.broadcast(topics.BEAT, beat.encode())
        if self.phase == "running" and (notice := self._people.notice(self.pace.speed, self.now_ns)):
            self._send(notice)
        if self.phase == "running" and (suspension := self._people.suspension(self.pace.speed)):
            self.report(Note(to_seconds(self.now_ns), suspension))

    def report(self, finding: Problem | Note) -> bool:
        """Record a finding, unless it has been. Returns whether it is new."""
        if is_new := finding.text not in self._reported:
            self._reported.add(finding.text)
            self.log(subject_of(finding), finding)
        return is_new

    def note_judged(self, judged_ns: int) -> None:
        self.judged_ns = judged_ns
        if self.pace.speed is None:
            self._wake.set()

    def abort(self, kind: ProblemKind, text: str, host: str | None = None) -> None:
        self.abort_for(Problem(kind, self.known_until, text, host=host))

    def abort_for(self, problem: Problem, wind_down: float = _WIND_DOWN) -> None:
        """End the run as invalid, as soon as the hosts have stopped and handed in what they have."""
        if self.phase == "waiting":
            self._start_failure = self._start_failure or HilError(problem.text)
        elif self.phase == "running" and self.report(problem):
            self.note("info" if self.again else "error", problem.text)
            if self._give_up_at is None:
                self._give_up_at = time.monotonic() + wind_down
                self.pace.end_at(self.pace.limit_ns(time.monotonic_ns()))
                self.beat()
        self._wake.set()

    def give(self, order: Order) -> None:
        """Have the next beats carry an order, which must have a higher number than any before."""
        self.orders.append((self.serial + 1, order))
        if order.at_ns < self.pace.start_ns:
            return  # It is part of the history that a resumed run begins with.
        self.log("order", order)
        if order.message is not None:
            self._send(order.message)

    def steer(self, participant: str | None, payload: bytes) -> str | None:
        """Pass on a person's input, or return why it cannot count now. Raises `InputError` if it never could."""
        message = self._people.adopt(participant, payload, self.now_ns)
        if self.phase != "running" or self.pace.paused:
            return f"the run is {'paused' if self.phase == 'running' else 'not under way'}"
        if (reason := why_suspended(self.pace.speed)) is None:
            self._send(message)
        return reason

    def lose(self, name: str, how: str) -> None:
        """A host's process is known to have ended."""
        host = self.roster.hosts.get(name)
        if host is None or not (host.is_finished or host.marker.phase == "failed"):
            text = f"host '{name}' {how} {host.owed() if host else 'before it joined'}{self.watchdog.line_in(name)}"
            self.abort_for(Problem("lost", self.known_until, text, host=name), _WIND_DOWN_AFTER_LOSS)

    def note(self, level: Literal["info", "warning", "error"], text: str) -> None:
        """Show an event to the operator, and record it."""
        self.events.append(Event(t=to_seconds(self.now_ns), level=level, text=text))
        self.log("event", {"level": level, "text": text})

    def log(self, subject: str, body: object) -> None:
        self._logged += 1
        record, origin = (
            Message(subject, topics.CENTER, self.now_ns, self._logged, to_json(body)),
            Origin(0, self._logged),
        )
        self._collector.add(f"log/{subject}", codec.encode_message(record, origin), record, origin)

    def handle(self, topic: str, payload: bytes, retained: bool) -> None:
        """Take any packet of the run."""
        try:
            if retained:
                raise Garbage("a stale retained message")
            stream, _, sender = topic.rpartition("/")
            if stream.startswith(f"{topics.OUTSIDE}/"):
                self._on_outside(stream.partition("/")[2], sender, payload)
            elif stream == STEER:
                self._on_steering(sender, payload)
            elif not stream.startswith("control"):
                self._on_data(stream, payload)
            elif stream == topics.MARKERS:
                self._on_marker(sender, Marker.decode(payload))
            elif topic == topics.to_host(topics.CENTER, "repair"):
                original, payload = unwrap_repair(payload)
                self._on_data(topics.stream_of(original), payload, is_repair=True)
            elif topic == topics.REQUEST:
                self.on_request(payload)
            elif topic == topics.WATCHER_REQUEST:
                self.on_request(check_watcher_request(payload))
            elif topic == topics.BEAT and Beat.decode(payload).center != self._id and self.phase == "waiting":
                self._start_failure = InputError("another run on this broker has the same id. Choose another --run-id.")
        except Garbage as garbage:
            if not self.dropped[str(garbage)]:
                self.note("warning", f"dropped {garbage}, on {topic[:100]}")
            self.dropped[str(garbage)] += 1

    def _on_data(self, stream: str, payload: bytes, is_repair: bool = False) -> None:
        payload, promise = split_promise(stream, payload)
        item, origin = codec.decode(stream, payload, self.scenario)
        if (host := self.roster.by_number.get(origin.host)) is None:
            raise Garbage("a packet from no host of this run")
        had_gap = host.intake.has_gap
        if not host.intake.accept(stream, origin.place):
            if is_repair:
                return
            raise Garbage("a duplicate")
        self._collector.add(stream, payload, item, origin)
        if isinstance(item, Message) and stream.startswith("log/"):
            self._on_log(host, item)
        if promise is not None:
            host.intake.mark(*promise)
        if (had_gap and not host.intake.has_gap) or (promise and self.pace.waits_for(promise[0], self.complete_ns)):
            self._wake.set()

    def _on_outside(self, subject: str, sender: str, payload: bytes) -> None:
        if adopted := self._outside.adopt(subject, sender, payload, self.now_ns):
            self._pass_on(*adopted)

    def _on_steering(self, participant: str, payload: bytes) -> None:
        try:
            self.steer(participant, payload)
        except InputError:
            raise Garbage("steering that is malformed or for no participant") from None

    def _send(self, message: Message) -> None:
        self._pass_on(message, Origin(0, self._outside.next_place(message.subject)))

    def _pass_on(self, message: Message, origin: Origin) -> None:
        topic, payload = topics.for_message(message), codec.encode_message(message, origin)
        self.gateway.publish(topic, payload)
        self._collector.add(topics.stream_of(topic), payload, message, origin)

    def _on_log(self, host: Host, record: Message) -> None:
        if record.subject == "totals":
            self.tally.add(host.name, Totals.decode(record.json))
        elif record.subject == "timing":
            host.timing = Timing.decode(record.json)
            self.on_timing(host, record.t, host.timing)
        elif record.subject == "event":
            self.events.append(Event(t=to_seconds(record.stamp_ns), **record.body))

    def _on_marker(self, name: str, marker: Marker) -> None:
        host = self.roster.hosts.get(name)
        if host is None or host.marker.instance != marker.instance:
            if marker.phase != "joining" or (host := self._admit(name, marker)) is None:
                return
        elif marker.serial <= host.marker.serial:
            return
        was, host.marker, host.heard_ns = host.marker.phase, marker, time.monotonic_ns()
        host.silence = host.grace = 0.0
        if marker.phase == "joining" and time.monotonic() - host.assigned_at > 1.0:
            host.assigned_at = time.monotonic()
            for parcel in host.parcels:
                self.gateway.publish(topics.to_host(name, "assignment"), parcel.encode())
        host.intake.mark(marker.progress_ns, marker.counts)
        if marker.phase == "failed" and self.phase == "waiting":
            self._start_failure = self._start_failure or (Absent if marker.absent else InputError)(marker.problem)
        elif marker.phase == "failed":
            self.abort("crash", marker.problem, name)
        elif marker.phase == "left" != was and not host.plan.optional:
            self.abort("lost", f"host '{name}' was stopped before the end of the run", name)
        elif marker.phase == "left" != was:
            self.note("info", f"host '{name}' left")
            host.left_at = self.known_until
        if marker.overflowed and host.intake.has_gap:
            self.abort("lost", f"host '{name}' was cut off for too long to keep its messages", name)
        self._wake.set()

    def _admit(self, name: str, marker: Marker) -> Host | None:
        if (refusal := self.roster.refusal(name, marker)) is not None:
            self.gateway.broadcast(
                topics.to_host(name, "assignment"), Parcel(instance=marker.instance, refusal=refusal).encode()
            )
            if refusal not in (refusals := self.watchdog.refusals) and len(refusals) < 100:
                refusals.add(refusal)
                self.note("warning", f"refused: {refusal}")
            return None
        host = self.roster.admit(name, marker, [order for _, order in self.orders if order.action not in OF_DEVICES])
        if host.plan.remote:
            self.note("info", f"host '{name}' joined")
        return host

    def _advance(self) -> None:
        if self.phase == "waiting":
            hosts = self.roster.hosts
            if self._outside.awaited() or any(
                not (name in hosts and hosts[name].is_ready)
                for name, plan in self.roster.plans.items()
                if not plan.optional
            ):
                return
            self.phase = "running"
            self.pace.start(time.monotonic_ns())
            anchors = self.pace.schedule.anchors
            self._started_ns = anchors[0].wall_ns if anchors else time.monotonic_ns()
            self.started.set()
        complete_ns = self.roster.complete_ns
        is_over = complete_ns == NEVER and (self.pace.speed is None or self.now_ns >= self.pace.schedule.end_ns)
        if is_over or (self._give_up_at is not None and time.monotonic() > self._give_up_at):
            self.phase = "ended"
            self.wall_seconds = max(time.monotonic_ns() - self._started_ns, 0) / SECOND
            if is_over:  # Whoever advanced it to the end may look at the scene before the hosts have been let go.
                self.complete_ns = self.pace.schedule.end_ns
                self.drain()
        else:
            self._release(self.now_ns if complete_ns == NEVER else complete_ns)
            self.pace.grant(min(self.complete_ns, self.judged_ns) if self.pace.speed is None else self.complete_ns)

    def _release(self, complete_ns: int) -> None:
        is_in_the_way = self.pace.speed is not None and len(self.gateway.subnets) > 1
        self.complete_ns = self._collector.release(complete_ns, _LONGEST_BURST if is_in_the_way else math.inf)
        if self.complete_ns > self.judged_ns:
            self.released.set()
        if self.complete_ns < complete_ns:
            asyncio.get_running_loop().call_soon(self._wake.set)

    def _watch(self, elapsed: float, since_beginning: float) -> None:
        reachable = {name: bus.reachable for name, bus in self.gateway.subnets.items()}
        for loss in self.watchdog.losses(elapsed, reachable, self.known_until):
            self.abort_for(loss, _WIND_DOWN_AFTER_LOSS)
        for host in self.roster.present():
            if host.intake.has_gap and time.monotonic() - host.asked_at > _ASK_INTERVAL:
                host.asked_at = time.monotonic()
                resend = Resend(to=topics.CENTER, wanted=host.intake.missing())
                self.gateway.publish(topics.to_host(host.name, "resend"), resend.encode())
        if self.phase == "waiting" and (absentee := self.watchdog.absentee(since_beginning)):
            self._start_failure = self._start_failure or InputError(absentee)
