"""The control desk: carries out an operator's requests, and confirms each once every host has acted on it."""

import asyncio
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable

from hil.center.conductor import Conductor
from hil.center.governor import OverloadWatch, SpeedGovernor
from hil.center.requests import CheckStatus, HostStatus, Reply, Request, Speed, Status
from hil.center.roster import Host
from hil.core.errors import InputError
from hil.core.orders import Action, Order
from hil.core.time import SECOND, next_multiple, to_ns, to_seconds
from hil.wire import topics
from hil.wire.control import DeviceStatus, Timing

_CONFIRM_TIMEOUT = 5.0
_REMEMBERED_REQUESTS = 256


class Desk:
    def __init__(
        self, run: str, conductor: Conductor, checks: Callable[[], tuple[CheckStatus, ...]], coarsen: bool
    ) -> None:
        self.governor: SpeedGovernor | None = None
        self.has_been_auto = False
        self._run, self._conductor, self._checks, self._coarsen = run, conductor, checks, coarsen
        self._scenario, self._pace = conductor.scenario, conductor.pace
        plans = conductor.roster.plans.values()
        self._attached = [self._scenario.select(name).start for plan in plans for name in plan.assignment.devices]
        self._has_hardware = bool(self._attached)
        self._periods_ns = {entry.agents: entry.period_ns for entry in self._scenario.entries}
        self._answers: OrderedDict[str, asyncio.Task[Reply]] = OrderedDict()
        self._reports: dict[str, Timing] = {}
        self._overloads: dict[str, OverloadWatch] = {}
        conductor.on_request, conductor.on_timing = self._on_request, self._on_timing

    def status(self) -> Status:
        conductor, roster = self._conductor, self._conductor.roster
        hosts = []
        for name, plan in roster.plans.items():
            host = roster.hosts.get(name)
            state = "awaited" if host is None else "silent" if host.silence > 0.5 else host.marker.phase
            hosts.append(HostStatus(name=name, subnet=plan.subnet, state=state, timing=host.timing if host else None))
        return Status(
            run=self._run,
            scenario=self._scenario.name,
            clock="lockstep" if self._pace.speed is None else "paced",
            state="paused" if self._pace.paused and conductor.phase == "running" else conductor.phase,
            t=to_seconds(conductor.now_ns),
            duration=to_seconds(self._scenario.duration_ns),
            speed=self._pace.speed,
            hosts=tuple(hosts),
            devices=tuple(self._devices()),
            checks=self._checks(),
            dropped=dict(conductor.dropped),
        )

    def ask(self, request: Request) -> "asyncio.Task[Reply]":
        if request.id not in self._answers:
            self._answers[request.id] = asyncio.create_task(self._answer(request))
            if len(self._answers) > _REMEMBERED_REQUESTS:
                self._answers.popitem(last=False)
        return self._answers[request.id]

    def arm(self) -> "asyncio.Task[Reply]":
        return self.ask(Request(id=secrets.token_hex(8), command="arm"))

    def follow_load(self) -> None:
        self.governor, self.has_been_auto = SpeedGovernor(), True

    def _on_request(self, payload: bytes) -> None:
        def send(answer: "asyncio.Task[Reply]") -> None:
            if not answer.cancelled():
                reply = answer.result()
                self._conductor.gateway.broadcast(f"{topics.REPLIES}/{reply.id}", reply.encode())

        self.ask(Request.decode(payload)).add_done_callback(send)

    async def _answer(self, request: Request) -> Reply:
        if request.command == "status":
            return Reply(id=request.id, status=self.status())
        try:
            at_ns = self._carry_out(request)
            await self._confirm(request)
            reply = Reply(id=request.id, at=to_seconds(at_ns))
        except InputError as error:
            reply = Reply(id=request.id, error=str(error))
            self._conductor.note("warning", f"{request.command} refused: {error}")
        return reply.model_copy(update={"status": self.status()})

    def _carry_out(self, request: Request) -> int:
        """Returns the time at which the request takes effect."""
        conductor, pace, wall_ns, command = self._conductor, self._pace, time.monotonic_ns(), request.command
        whole_run = request.agent is None
        if command == "stop" and whole_run:
            conductor.abort("the run was stopped before its end")
            return pace.schedule.end_ns
        if conductor.phase != "running" or conductor.is_stopping:
            raise InputError("the run has not started yet." if conductor.phase == "waiting" else "the run is over.")
        at_ns = pace.limit_ns(wall_ns)
        if command == "speed":
            self._set_speed(request.speed)
        elif command in ("arm", "disarm"):
            at_ns = self._order(command, self._with_devices(request.agent), conductor.now_ns)
        elif request.agent is not None:
            at_ns = self._direct(request, self._scenario.select(request.agent), at_ns + 1)
        elif command == "pause":
            pace.pause(wall_ns)
        elif command == "resume":
            pace.resume(wall_ns)
        elif command == "step" and pace.paused:
            pace.step(wall_ns, list(self._periods_ns.values()))
            at_ns = pace.schedule.until_ns
        else:
            raise InputError("pause the run first." if command == "step" else "say which agent's period to set.")
        details = request.model_dump(exclude={"id"}, exclude_none=True)
        conductor.log("command", {**details, "at": to_seconds(at_ns)})
        conductor.note("info", f"{' '.join(map(str, details.values()))}, at {to_seconds(at_ns):.3f} s")
        conductor.beat()
        return at_ns

    def _direct(self, request: Request, agents: range, at_ns: int) -> int:
        """Give an order to some of the agents."""
        entry = self._scenario.entry_of(agents.start)
        if request.command == "period":
            shortest, longest = entry.period_bounds_ns
            if request.period is None or not shortest <= to_ns(request.period) <= longest:
                bounds = f"{to_seconds(shortest):g} and {to_seconds(longest):g} s"
                raise InputError(f"the period of '{request.agent}' must lie between {bounds}.")
            return self._order("period", agents, at_ns, to_ns(request.period))
        if request.command == "step":
            if entry.real:
                raise InputError(f"'{request.agent}' is a device, which cannot be stepped.")
            period_ns = next(period for meant, period in reversed(self._periods_ns.items()) if agents.start in meant)
            at_ns = self._order("resume", agents, next_multiple(at_ns, period_ns))
            self._order("pause", agents, at_ns + 1)
            return at_ns
        assert request.command in ("pause", "resume", "stop")
        return self._order(request.command, agents, at_ns)

    def _order(self, action: Action, agents: range, at_ns: int, period_ns: int = 0) -> int:
        conductor = self._conductor
        order = Order(
            len(conductor.orders) + 1, at_ns, action, agents.start, agents.stop, period_ns, time.monotonic_ns()
        )
        conductor.orders.append((conductor.serial + 1, order))
        conductor.log("order", order)
        if action == "period":
            self._periods_ns.pop(agents, None)  # The latest comes last.
            self._periods_ns[agents] = period_ns
        return at_ns

    def _with_devices(self, agent: str | None) -> range:
        agents = range(len(self._scenario.names)) if agent is None else self._scenario.select(agent)
        if not any(first in agents for first in self._attached):
            raise InputError("this run has no devices." if agent is None else f"'{agent}' is not a device.")
        return agents

    def _set_speed(self, speed: Speed | None) -> None:
        if speed is None:
            raise InputError("give a speed: a number, or auto.")
        if self._pace.speed is None:
            raise InputError("a lockstep run goes as fast as it can. Start it with --speed to pace it.")
        if self._has_hardware and speed != 1:
            raise InputError("with devices attached, the speed must be 1.")
        if speed == "auto":
            self.follow_load()
        else:
            self.governor = None
            self._pace.set_speed(time.monotonic_ns(), speed)

    async def _confirm(self, request: Request) -> None:
        conductor, serial = self._conductor, self._conductor.serial
        deadline = time.monotonic() + _CONFIRM_TIMEOUT

        def is_behind(host: Host) -> bool:
            has_yet_to_halt = self._pace.paused and host.marker.progress_ns <= self._pace.schedule.until_ns
            return host.marker.beat < serial or (host.is_ready and has_yet_to_halt and not host.marker.devices)

        while conductor.phase == "running" and (
            behind := [host.name for host in conductor.roster.present() if is_behind(host)]
        ):
            if time.monotonic() > deadline:
                raise InputError(
                    f"host {', '.join(map(repr, behind))} has not confirmed it within {_CONFIRM_TIMEOUT:g} s."
                )
            await asyncio.sleep(0.005)
        if request.command == "arm":
            meant = self._with_devices(request.agent)
            for device in self._devices():
                if self._scenario.select(device.agent).start in meant and device.actuator and not device.armed:
                    cause = device.problem or device.fault or "the order came too late"
                    raise InputError(f"'{device.agent}' stays disarmed: {cause}.")

    def _devices(self) -> list[DeviceStatus]:
        return [device for host in self._conductor.roster.present() for device in host.marker.devices]

    def _on_timing(self, host: Host, report: Timing) -> None:
        conductor, speed = self._conductor, self._pace.speed
        if speed is None or conductor.is_stopping:
            return
        is_overloaded = self._overloads.setdefault(host.name, OverloadWatch()).is_sustained(report)
        is_slowed = self.governor is not None and speed < 1 and report.utilisation > 0.5
        if self._coarsen and (is_overloaded or is_slowed) and self._coarsen_heaviest(report):
            return
        if is_overloaded and self._has_hardware:
            missed = f"{report.missed_ticks} of its last {report.ticks + report.missed_ticks} ticks"
            conductor.abort(
                f"host '{host.name}' cannot keep time: it missed {missed}, at {report.utilisation:.0%} utilisation"
            )
        if self.governor is not None and report.speed == speed:
            self._reports[host.name] = report
            if all(
                other.name in self._reports for other in conductor.roster.present() if other.marker.phase == "ready"
            ):
                center_is_behind = (conductor.now_ns - conductor.complete_ns) / speed > SECOND / 2
                advised = self.governor.advise(speed, list(self._reports.values()), center_is_behind)
                self._reports.clear()
                if advised != speed:
                    at = to_seconds(self._pace.limit_ns(time.monotonic_ns()))
                    conductor.log("command", {"command": "speed", "speed": advised, "at": at})
                    self._pace.set_speed(time.monotonic_ns(), advised)
                    conductor.beat()

    def _coarsen_heaviest(self, report: Timing) -> bool:
        """Double the period of the population that costs most. Returns False if none can be coarsened."""
        for load in sorted(report.populations, key=lambda load: -load.utilisation):
            agents = self._scenario.select(load.entry)
            period_ns, longest = self._periods_ns[agents], self._scenario.entry_of(agents.start).period_bounds_ns[1]
            if period_ns != to_ns(load.period):
                return True  # The last change has yet to show.
            if period_ns < longest and load.utilisation > 0.1:
                period = to_seconds(min(2 * period_ns, longest))
                self._carry_out(Request(id="0", command="period", agent=load.entry, period=period))
                return True
        return False
