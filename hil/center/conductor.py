"""The conductor: starts the run once its hosts are ready, keeps the schedule, merges the packets, and ends the run.

It has no task for each host. A packet changes its state and wakes its loop, and `_advance` then acts on that state.
Whatever goes wrong, the run ends, and a problem in its log says why its checks prove nothing.
"""

import asyncio
import contextlib
import math
import secrets
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hil.center.external_input import ExternalInput
from hil.center.gateway import Gateway
from hil.center.host_data import HostData
from hil.center.host_supervisor import HostSupervisor
from hil.center.host_table import Host, HostPlan, HostTable
from hil.center.lost_devices import after_no_confirmation
from hil.center.order_list import OrderList
from hil.center.packet_router import Handlers, PacketRouter
from hil.center.publisher import Publisher
from hil.center.run_log import RunLog
from hil.center.run_plan import RunPlan
from hil.center.scheduler import Scheduler
from hil.center.watchdog import Timeouts, Watchdog
from hil.core.errors import HilError, InputError
from hil.core.findings import Problem, ProblemKind
from hil.core.messages import Message
from hil.core.orders import Action, Order
from hil.core.time import NEVER, SECOND, to_seconds
from hil.core.versions import software_version
from hil.record.packet_merger import PacketMerger, Sink
from hil.wire import topics
from hil.wire.bus import Bus
from hil.wire.host_protocol import (
    HEARTBEAT_INTERVAL,
    CenterHeartbeat,
    CenterPhase,
    HostHeartbeat,
    Timing,
)
from hil.wire.operator_protocol import Event
from hil.wire.topics import Log

# All in seconds.
_LISTEN_FIRST = 0.15  # in which another center with this run's id would be heard
_LONGEST_BURST = 0.0002  # of recording, during which the gateway forwards nothing
_WIND_DOWN = 1.5  # for the hosts to send their results when a run is cut short
_WIND_DOWN_AFTER_LOSS = 0.4  # shorter, because one of them never will
_CONFIRM_TIMEOUT = 5.0


@dataclass(frozen=True)
class Listeners:
    on_packet: Sink
    """Gets every packet of the run, in the order of the stamps."""
    on_timing: Callable[[Host, float, Timing], None]
    on_request: Callable[[str, bytes, Callable[[str, bytes], None]], None]
    """Gets the topic, the payload, and a function that publishes the reply."""
    users_line: Callable[[str], str]
    """Gives the user's line at which a host is stuck or has crashed."""
    explain_program_failure: Callable[[str], str]
    """Adds the last lines of the user's programs to a sentence."""


class Conductor:
    def __init__(self, plan: RunPlan, hosts: Sequence[HostPlan], events: list[Event], listeners: Listeners) -> None:
        speed = 1.0 if plan.speed == "auto" else plan.speed
        self.scheduler = Scheduler(
            plan.scenario.duration_ns, speed, plan.start_ns, plan.paused or plan.awaits_controllers
        )
        self.hosts = HostTable(hosts, software_version())
        self.orders = OrderList(plan.scenario, self.scheduler.is_lockstep)
        self.phase: CenterPhase = "waiting"
        self.started = asyncio.Event()
        self.serial = 0
        """Of the latest heartbeat."""
        self.complete_ns = plan.start_ns
        """Every packet that is stamped before this time has been passed on."""
        self.judged_ns = plan.start_ns
        """The checks have seen all that is stamped before this time. A lockstep run waits for them."""
        self.wall_seconds = 0.0
        self._merger = PacketMerger(listeners.on_packet, plan.start_ns)
        self.log = RunLog(self._merger, events, lambda: self.now_ns)
        self._host_data = HostData(plan.scenario, self.hosts, self._merger, self.log, listeners.on_timing)
        self.totals = self._host_data.totals
        self._plan = plan
        self._listeners = listeners
        self._gateway = Gateway(plan.subscriptions())
        self._publisher = Publisher(self._gateway, self._merger)
        self.external = ExternalInput(plan, self.scheduler, self._publisher, self.log, lambda: self.now_ns)
        self._supervisor = HostSupervisor(
            self.hosts,
            self.orders,
            self._gateway,
            self.log,
            lambda: self.known_until,
            listeners.explain_program_failure,
        )
        handlers = Handlers(
            data=self._on_data,
            host_heartbeat=self._on_host_heartbeat,
            center_heartbeat=self._on_center_heartbeat,
            request=lambda topic, payload: listeners.on_request(topic, payload, self._gateway.broadcast),
            outside=self.external.from_program,
            steering=self.steer,
        )
        self.router = PacketRouter(handlers, self._warn)
        timeouts = Timeouts(**plan.bench.file.timeouts.model_dump())
        self._watchdog = Watchdog(
            self.hosts,
            self.external.programs,
            timeouts,
            self._warn,
            listeners.users_line,
            listeners.explain_program_failure,
        )
        self._id = secrets.token_hex(6)
        self._wake = asyncio.Event()
        self._advanced = asyncio.Event()
        """Wakes `wait_until` after each turn of the loop."""
        self._has_unjudged = asyncio.Event()
        self._start_failure: HilError | None = None
        self._started_ns = 0
        self._stop_deadline: float | None = None
        self._is_rewinding = False

    @property
    def now_ns(self) -> int:
        """The run's time, as an operator would read it."""
        schedule = self.scheduler.schedule
        now_ns = self.complete_ns if self.scheduler.is_lockstep else schedule.sim_at(time.monotonic_ns())
        return max(min(now_ns, schedule.until_ns), self.scheduler.start_ns)

    @property
    def known_until(self) -> float:
        """The time up to which no packet is missing. A problem that shows now is dated to that time."""
        latest_ns = self.scheduler.schedule.until_ns if self.scheduler.is_lockstep else self.now_ns
        return to_seconds(max(min(latest_ns, self.hosts.complete_ns), self.scheduler.start_ns))

    @property
    def is_stopping(self) -> bool:
        return self._stop_deadline is not None

    @property
    def is_running(self) -> bool:
        return self.phase == "running" and not self.is_stopping

    def require_running(self) -> None:
        if not self.is_running:
            raise InputError("the run has not started yet." if self.phase == "waiting" else "the run is over.")

    @contextlib.asynccontextmanager
    async def connected(self, buses: Mapping[str, Bus]) -> AsyncIterator[None]:
        """`buses` are by subnet."""
        try:
            await self._gateway.open(buses, self.router.on_packet)
            for order in self._plan.earlier_orders:
                self._give(order)
            yield
        finally:
            await self._gateway.close()

    async def run(self, start_after: "asyncio.Future[None]") -> None:
        """Start once the hosts are ready and `start_after` is done. Raises `HilError` if the run cannot start."""
        began = checked_at = time.monotonic()
        try:
            if self._plan.shared_brokers:
                await asyncio.sleep(_LISTEN_FIRST)
            while self.phase != "ended":
                self._wake.clear()
                if self._start_failure is not None:
                    raise self._start_failure
                before = (self.scheduler.schedule, self.phase)
                if start_after.done():
                    start_after.result()
                    self._advance()
                now = time.monotonic()
                if is_heartbeat_due := now - checked_at >= HEARTBEAT_INTERVAL:
                    # If this process stalled, the hosts' heartbeats are waiting to be read. That is not their silence.
                    self._check_hosts(min(now - checked_at, 4 * HEARTBEAT_INTERVAL), now - began)
                    checked_at = now
                if is_heartbeat_due or before != (self.scheduler.schedule, self.phase):
                    self.send_heartbeat()
                self._advanced.set()
                self._advanced.clear()
                timer = asyncio.get_running_loop().call_later(checked_at + HEARTBEAT_INTERVAL - now, self._wake.set)
                await self._wake.wait()
                timer.cancel()
        finally:
            self.phase = "ended"
            self.send_heartbeat()
            self._advanced.set()

    def flush(self) -> None:
        """Pass on every packet that is waiting, even if earlier ones are missing."""
        self._merger.release(NEVER)

    def send_heartbeat(self) -> None:
        hosts = list(self.hosts.present())
        acknowledged = min((host.heartbeat.acknowledged for host in hosts), default=self.serial)
        echoes = {host.name: (host.heartbeat.wall_ns, host.heard_ns) for host in hosts}
        self.serial += 1
        heartbeat = CenterHeartbeat(
            center=self._id,
            version=software_version(),
            scenario=self._plan.scenario.name,
            serial=self.serial,
            wall_ns=time.monotonic_ns(),
            phase=self.phase,
            schedule=self.scheduler.schedule,
            halted=self.scheduler.paused or self.is_stopping,
            delivered_ns=min([self.complete_ns, *(host.heartbeat.received_ns for host in hosts)]),
            orders=self.orders.after(acknowledged),
            awaiting=(*self.hosts.awaited(), *self.external.programs.awaited()),
            is_lockstep=self.scheduler.is_lockstep,
            is_rewinding=self._is_rewinding,
            echoes={} if self.scheduler.is_lockstep else echoes,
        )
        self._gateway.broadcast(topics.CENTER_HEARTBEAT, heartbeat.encode())
        if self.phase == "running":
            self.external.inform_participants()

    # Commands

    def order(self, action: Action, agents: range, at_ns: int, **details: Any) -> None:
        """The next heartbeats carry the order, until every host has acknowledged one of them."""
        number = self.orders.next_number
        self._give(Order(number, at_ns, action, agents.start, agents.stop, time.monotonic_ns(), **details))

    def announce(self, command: Mapping[str, object], at_ns: int) -> None:
        """Record a command that has been carried out, show it to operators, and tell the hosts at once."""
        words = " ".join(map(str, command.values()))
        self.log.record(Log.COMMAND, {**command, "at": to_seconds(at_ns)})
        self.log.event("info", f"{words[:200]}, at {to_seconds(at_ns):.3f} s")
        self.send_heartbeat()
        self._wake.set()

    def steer(self, participant: str | None, payload: bytes) -> str | None:
        """Pass on a person's input, or return why it does not count now. Raises `InputError` if it never could."""
        return self.external.from_person(participant, payload, self.phase == "running")

    async def wait_until(self, condition: Callable[[], bool]) -> None:
        """Returns once the condition holds or the run is over. It is tested whenever the conductor's state changes."""
        while self.phase == "running" and not condition():
            await self._advanced.wait()

    async def wait_for_confirmation(self) -> None:
        """Wait until every host has acted on the latest heartbeat and, if the run is to pause, has sent its last steps.

        Raises `InputError` if a host takes too long.
        """
        serial = self.serial

        def late_hosts() -> list[str]:
            pause_ns = self.scheduler.schedule.until_ns if self.scheduler.paused else None
            return [host.name for host in self.hosts.present() if not host.has_confirmed(serial, pause_ns)]

        await self.wait_until(lambda: not self.scheduler.is_advancing)
        deadline = time.monotonic() + _CONFIRM_TIMEOUT
        await self.wait_until(lambda: not late_hosts() or time.monotonic() > deadline)
        if self.phase == "running" and (late := late_hosts()):
            problem = f"host {', '.join(map(repr, late))} has not confirmed it within {_CONFIRM_TIMEOUT:g} s"
            raise InputError(f"{problem}{after_no_confirmation(self.hosts, late)}.")

    def pass_messages_to(self, listener: Callable[[Message], None]) -> None:
        """The listener gets every service message as it arrives."""
        self._merger.on_arrival.append(listener)

    # The judge

    async def wait_for_unjudged(self) -> int:
        """Returns `complete_ns`, once packets have been passed on that the checks have not seen."""
        await self._has_unjudged.wait()
        self._has_unjudged.clear()
        return self.complete_ns

    def on_judged(self, judged_ns: int) -> None:
        self.judged_ns = judged_ns
        if self.scheduler.is_lockstep:
            self._wake.set()

    # Ending

    def end_early(self) -> None:
        """End at the first time that all hosts can. The run stays valid."""
        end_ns = self.scheduler.limit_ns(time.monotonic_ns())
        if self.phase == "running" and end_ns < self.scheduler.schedule.end_ns:
            self.scheduler.end_at(end_ns)
            self.send_heartbeat()

    def end_after_checks(self, decided_ns: int) -> None:
        """Every check was decided at this time, and the scenario asks to end then."""
        self.scheduler.end_soon_after(decided_ns if self.scheduler.is_lockstep else self.now_ns)

    def stop_for_rewind(self, t_ns: int) -> None:
        """Raises `InputError` if the run cannot go back to that time."""
        self.require_running()
        if t_ns > self.now_ns:
            raise InputError(f"the run has only got to {to_seconds(self.now_ns):g} s.")
        self._is_rewinding = True
        self.abort("rewound", f"the run was rewound to {to_seconds(t_ns):g} s")

    def abort(self, kind: ProblemKind, text: str, host: str | None = None) -> None:
        self.abort_for(Problem(kind, self.known_until, text, host=host))

    def abort_for(self, problem: Problem, wind_down: float = _WIND_DOWN) -> None:
        """End the run as invalid, as soon as the hosts have stopped and sent their results."""
        if self.phase == "waiting":
            self._fail_to_start(HilError(problem.text))
        elif self.phase == "running" and self.log.finding(problem):
            self.log.event("info" if self._is_rewinding else "error", problem.text)
            if not self.is_stopping:
                self._stop_deadline = time.monotonic() + wind_down
                self.scheduler.end_at(self.scheduler.limit_ns(time.monotonic_ns()))
                self.send_heartbeat()
        self._wake.set()

    async def abort_for_program(self, text: str) -> None:
        """A run that is still waiting starts first, so that it has a verdict and a recording with the output."""
        self.external.programs.stop_waiting()
        await self.started.wait()
        if self.scheduler.is_lockstep:  # The hosts may be well past their last heartbeats, by which it would be dated.
            self.send_heartbeat()
            serial = self.serial
            await self.wait_until(lambda: not self.hosts.yet_to_acknowledge(serial))
        self.abort("program", text)

    def on_host_exit(self, name: str, how: str) -> None:
        if (loss := self._supervisor.on_exit(name, how, self._listeners.users_line)) is not None:
            self.abort_for(loss, _WIND_DOWN_AFTER_LOSS)

    def _fail_to_start(self, error: HilError) -> None:
        self._start_failure = self._start_failure or error

    # The loop

    def _advance(self) -> None:
        if self.phase == "waiting":
            if self.external.programs.awaited() or not self.hosts.are_ready:
                return
            self._start()
        scheduler = self.scheduler
        complete_ns = self.hosts.complete_ns
        is_time_up = scheduler.is_lockstep or self.now_ns >= scheduler.schedule.end_ns
        if complete_ns == NEVER and is_time_up:
            self._end()
            # An operator who advanced the run to its end may ask for the scene before the hosts have exited.
            self.complete_ns = scheduler.schedule.end_ns
            self.flush()
        elif self._stop_deadline is not None and time.monotonic() > self._stop_deadline:
            self._end()
        else:
            self._release(self.now_ns if complete_ns == NEVER else complete_ns)
            scheduler.grant(min(self.complete_ns, self.judged_ns) if scheduler.is_lockstep else self.complete_ns)

    def _start(self) -> None:
        self.phase = "running"
        self.scheduler.start(time.monotonic_ns())
        anchors = self.scheduler.schedule.anchors
        self._started_ns = anchors[0].wall_ns if anchors else time.monotonic_ns()
        self.started.set()

    def _end(self) -> None:
        self.phase = "ended"
        self.wall_seconds = max(time.monotonic_ns() - self._started_ns, 0) / SECOND

    def _release(self, complete_ns: int) -> None:
        delays_forwarding = not self.scheduler.is_lockstep and len(self._gateway.subnets) > 1
        self.complete_ns = self._merger.release(complete_ns, _LONGEST_BURST if delays_forwarding else math.inf)
        if self.complete_ns > self.judged_ns:
            self._has_unjudged.set()
        if self.complete_ns < complete_ns:
            asyncio.get_running_loop().call_soon(self._wake.set)

    def _check_hosts(self, elapsed: float, waited: float) -> None:
        """`elapsed` is the seconds since the last check, and `waited` those since the conductor began."""
        reachable = {name: bus.reachable for name, bus in self._gateway.subnets.items()}
        for loss in self._watchdog.losses(elapsed, reachable, self.known_until):
            self.abort_for(loss, _WIND_DOWN_AFTER_LOSS)
        self._supervisor.request_lost_packets()
        if self.phase == "waiting" and (reason := self._watchdog.why_not_to_wait(waited, self._supervisor.refusals)):
            self._fail_to_start(InputError(reason))

    # Sending

    def _give(self, order: Order) -> None:
        self.orders.add(order, self.serial + 1)
        if order.at_ns < self.scheduler.start_ns:
            return  # It is already in the history that a resumed run begins with.
        self.log.record(Log.ORDER, order)
        if order.message is not None:
            self._publisher.publish(order.message)

    def _warn(self, text: str) -> None:
        self.log.event("warning", text)

    # Receiving

    def _on_center_heartbeat(self, heartbeat: CenterHeartbeat) -> None:
        if heartbeat.center != self._id and self.phase == "waiting":
            self._start_failure = InputError("another run on this broker has the same id. Choose another --run-id.")

    def _on_data(self, stream: str, payload: bytes, is_repair: bool) -> None:
        progress_ns, has_closed_gap = self._host_data.add(stream, payload, is_repair)
        if has_closed_gap or (progress_ns is not None and self.scheduler.waits_for(progress_ns, self.complete_ns)):
            self._wake.set()

    def _on_host_heartbeat(self, name: str, heartbeat: HostHeartbeat) -> None:
        if self.phase == "ended" and heartbeat.phase == "joining":
            return  # After a rewind, a host from `hil host` is already asking the next segment to admit it.
        problems = self._supervisor.on_heartbeat(name, heartbeat)
        if self.phase == "waiting" and self._supervisor.failure is not None:
            self._fail_to_start(self._supervisor.failure)
        for problem in problems:
            self.abort_for(problem)
        self._wake.set()
