"""The control desk: carries out an operator's requests, and confirms each once every host has acted on it."""

import asyncio
import time
from collections.abc import Callable, Collection
from typing import Any

from hil.center.conductor import Conductor
from hil.center.governor import OverloadWatch, SpeedGovernor
from hil.center.requests import CheckStatus, HostStatus, Reply, Request, Speed, Status
from hil.center.roster import Host
from hil.center.timekeeping import Timekeeping
from hil.core.errors import InputError, suggest
from hil.core.faults import Fault
from hil.core.findings import Problem
from hil.core.messages import COMMAND, CONTROL, DOOR, Message, to_json
from hil.core.orders import Action, Order
from hil.core.scenario import Entry, Scenario
from hil.core.time import SECOND, next_multiple, to_ns, to_seconds
from hil.wire.control import DeviceStatus, Timing
from hil.wire.topics import CENTER

_CONFIRM_TIMEOUT = 5.0


class Desk:
    def __init__(
        self,
        run: str,
        conductor: Conductor,
        checks: Callable[[], tuple[CheckStatus, ...]],
        parse_fault: Callable[[str, Scenario, int, int], Fault],
        coarsen: bool,
        taking_goals: Collection[str],
    ) -> None:
        """`parse_fault` also takes the earliest time at which the fault can start, and the number of its order.

        `taking_goals` has the ids of the entries that can be sent somewhere.
        """
        self.governor: SpeedGovernor | None = None
        self.timekeeping = Timekeeping(to_seconds(conductor.pace.start_ns))
        self._run, self._conductor, self._checks, self._coarsen = run, conductor, checks, coarsen
        self._parse_fault, self._taking_goals = parse_fault, taking_goals
        self._scenario, self._pace = conductor.scenario, conductor.pace
        plans = conductor.roster.plans.values()
        self._attached = {name: self._scenario.select(name).start for p in plans for name in p.assignment.devices}
        self._has_hardware = bool(self._attached)
        self._periods_ns = {entry.agents: entry.period_ns for entry in self._scenario.entries}
        self._reports: dict[str, Timing] = {}
        self._overloads: dict[str, OverloadWatch] = {}
        self._commanded = 0
        """The serial of the beat that carried the latest command."""
        conductor.on_timing = self._on_timing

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
            unconfirmed=self._unconfirmed(),
        )

    def follow_load(self) -> None:
        self.governor = SpeedGovernor()

    def give(self, order: Order) -> None:
        self._conductor.give(order)
        if order.action == "period":
            agents = range(order.first, order.end)
            self._periods_ns.pop(agents, None)  # The latest comes last.
            self._periods_ns[agents] = order.period_ns

    async def answer(self, request: Request) -> Reply:
        if request.command == "status":
            return Reply(id=request.id, status=self.status())
        if request.command == "steer":
            return self._steer(request)
        try:
            is_a_wait = request.command == "advance" and self._has_hardware
            at_ns = await self._let_time_pass(request) if is_a_wait else self._carry_out(request)
            self._commanded = self._conductor.serial
            await self._confirm(request)
            reply = Reply(id=request.id, at=to_seconds(at_ns))
        except InputError as error:
            reply = Reply(id=request.id, error=str(error))
            self._conductor.note("warning", f"{request.command} refused: {error}")
        return reply.model_copy(update={"status": self.status()})

    def _steer(self, request: Request) -> Reply:
        """It comes many times a second. So it is not confirmed, and a refusal is no event."""
        try:
            if reason := self._conductor.steer(request.agent, to_json(request.body)):
                return Reply(id=request.id, error=f"'{request.agent}' is suspended: {reason}.")
        except (InputError, ValueError) as error:
            return Reply(id=request.id, error=str(error))
        return Reply(id=request.id, at=to_seconds(self._conductor.now_ns))

    async def _let_time_pass(self, request: Request) -> int:
        """A pause would stop the motors, and change what is being tested. So the clock runs on."""
        conductor = self._conductor
        at_ns = min(conductor.now_ns + to_ns(request.time or 0.0), self._pace.schedule.end_ns)
        if self._pace.paused or conductor.phase != "running":
            self._carry_out(Request(id=request.id, command="resume"))
        while conductor.phase == "running" and conductor.complete_ns < at_ns:
            await asyncio.sleep(0.002)
        return at_ns

    def _carry_out(self, request: Request) -> int:
        """Returns the time at which the request takes effect."""
        conductor, pace, wall_ns, command = self._conductor, self._pace, time.monotonic_ns(), request.command
        whole_run = request.agent is None
        if command == "stop" and whole_run:
            conductor.abort("interrupted", "the run was stopped before its end")
            return pace.schedule.end_ns
        if conductor.phase != "running" or conductor.is_stopping:
            raise InputError("the run has not started yet." if conductor.phase == "waiting" else "the run is over.")
        at_ns = pace.limit_ns(wall_ns)
        if command == "speed":
            self._set_speed(request.speed)
        elif command == "disarm":
            at_ns = self._order(command, self._with_devices(request.agent), conductor.now_ns)
        elif command == "arm":
            at_ns = self._order_as_owner(command, self._with_devices(request.agent))
        elif command == "place":
            at_ns = self._place(request)
        elif command in ("send", "inject"):
            at_ns = self._tell_all(request, at_ns + 1)
        elif request.agent is not None:
            at_ns = self._direct(request, self._scenario.select(request.agent), at_ns + 1)
        elif command == "pause":
            pace.pause(wall_ns)
        elif command == "resume":
            pace.resume(wall_ns)
        elif command == "advance" and pace.paused and request.time is not None:
            at_ns = min(pace.schedule.until_ns + to_ns(request.time), pace.schedule.end_ns)
            pace.resume(wall_ns, at_ns)
        elif command == "step" and pace.paused:
            pace.step(wall_ns, list(self._periods_ns.values()))
            at_ns = pace.schedule.until_ns
        else:
            raise InputError("say which agent." if command in ("period", "go_to") else "pause the run first.")
        details = request.model_dump(exclude={"id", "asker", "proof"}, exclude_none=True)
        conductor.log("command", {**details, "at": to_seconds(at_ns)})
        conductor.note("info", f"{' '.join(map(str, details.values()))[:200]}, at {to_seconds(at_ns):.3f} s")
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
            return self._order("period", agents, at_ns, period_ns=to_ns(request.period))
        if request.command == "go_to":
            return self._order("go_to", agents, at_ns, goal=self._goal(request, entry))
        if request.command == "step":
            if entry.real:
                raise InputError(f"'{request.agent}' is a device, which cannot be stepped.")
            period_ns = next(period for meant, period in reversed(self._periods_ns.items()) if agents.start in meant)
            at_ns = self._order("resume", agents, next_multiple(at_ns, period_ns))
            self._order("pause", agents, at_ns + 1)
            return at_ns
        if request.command in ("pause", "resume", "stop"):
            return self._order(request.command, agents, at_ns)
        raise InputError(f"{request.command} applies to the whole run, not to an agent.")

    def _order_as_owner(self, action: Action, agents: range, **details: Any) -> int:
        prover = self._conductor.roster.prover
        proofs = {name: prover.prove(name) for name, first in self._attached.items() if first in agents}
        return self._order(action, agents, self._conductor.now_ns, proofs=proofs, **details)

    def _place(self, request: Request) -> int:
        if request.agent is None or not isinstance(request.goal, tuple) or len(request.goal) != 3:
            raise InputError("give an agent, and its x, y and heading.")
        agents = self._with_devices(request.agent)
        entry = self._scenario.entry_of(agents.start)
        if not (entry.real and entry.moves and entry.names == (entry.id,)):
            raise InputError(f"'{request.agent}' is not a real body that moves.")
        if any(device.armed for device in self._devices() if device.agent == entry.id):
            raise InputError(f"'{request.agent}' is armed. Disarm it first.")
        return self._order_as_owner("place", agents, goal=request.goal)

    def _goal(self, request: Request, entry: Entry) -> tuple[float, ...]:
        goal, places = request.goal, self._scenario.world.places
        if entry.id not in self._taking_goals:
            raise InputError(f"'{request.agent}' is a {entry.kind}, which cannot be sent anywhere.")
        if isinstance(goal, tuple):
            return goal
        if goal not in places:
            raise InputError(f"there is no place '{goal}'. {suggest(goal, places)}")
        return places[goal]

    def _tell_all(self, request: Request, at_ns: int) -> int:
        """Give an order that every host must hear of, wherever the agent that it concerns may be."""
        everyone, number = range(len(self._scenario.names)), self._next_number()
        if request.command == "inject":
            fault = self._parse_fault(request.fault or "", self._scenario, at_ns, number)
            self._order("inject", everyone, at_ns, fault=fault)
            return fault.start_ns
        if request.subject in (None, COMMAND, CONTROL, DOOR):
            raise InputError(f"give a subject, other than '{COMMAND}', '{CONTROL}' and '{DOOR}', which are reserved.")
        if request.agent is not None:
            self._scenario.select(request.agent)
        try:
            body = to_json(request.body)
        except ValueError as error:
            raise InputError(f"{error}.") from None
        message = Message(request.subject or "", CENTER, max(at_ns - 1, 0), number, body, request.agent)
        return self._order("send", everyone, at_ns, message=message)

    def _order(self, action: Action, agents: range, at_ns: int, **details: Any) -> int:
        self.give(Order(self._next_number(), at_ns, action, agents.start, agents.stop, time.monotonic_ns(), **details))
        return at_ns

    def _next_number(self) -> int:
        orders = self._conductor.orders
        return orders[-1][1].number + 1 if orders else 1

    def _with_devices(self, agent: str | None) -> range:
        agents = range(len(self._scenario.names)) if agent is None else self._scenario.select(agent)
        if not any(first in agents for first in self._attached.values()):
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

    async def settle(self) -> None:
        """Wait until every host has acted on the latest beat and, if the run is to pause, all its steps are here."""
        conductor, pace, serial = self._conductor, self._pace, self._conductor.serial
        while conductor.phase == "running" and pace.is_advancing:
            await asyncio.sleep(0.001)
        deadline = time.monotonic() + _CONFIRM_TIMEOUT

        def is_behind(host: Host) -> bool:
            has_yet_to_halt = pace.paused and host.intake.complete_ns <= pace.schedule.until_ns
            return host.marker.beat < serial or (host.is_ready and has_yet_to_halt and not host.marker.devices)

        while conductor.phase == "running" and (
            behind := [host.name for host in conductor.roster.present() if is_behind(host)]
        ):
            if time.monotonic() > deadline:
                raise InputError(
                    f"host {', '.join(map(repr, behind))} has not confirmed it within {_CONFIRM_TIMEOUT:g} s."
                )
            await asyncio.sleep(0.002)

    async def _confirm(self, request: Request) -> None:
        await self.settle()
        # A stopped run ends without a host that is stuck, whose devices may not have been told.
        if request.command == "stop" and self._conductor.phase == "ended" and (silent := self._unconfirmed()):
            raise InputError(f"the run has ended, but host {', '.join(map(repr, silent))} did not confirm the stop.")
        if request.command == "arm":
            meant = self._with_devices(request.agent)
            for device in self._devices():
                if self._scenario.select(device.agent).start in meant and device.actuator and not device.armed:
                    cause = device.problem or device.fault or "the order came too late"
                    raise InputError(f"'{device.agent}' stays disarmed: {cause}.")

    def _unconfirmed(self) -> tuple[str, ...]:
        hosts = (host for host in self._conductor.roster.present() if host.is_ready and not host.is_finished)
        return tuple(host.name for host in hosts if host.marker.beat < self._commanded)

    def _devices(self) -> list[DeviceStatus]:
        return [device for host in self._conductor.roster.present() for device in host.marker.devices]

    def _on_timing(self, host: Host, t: float, report: Timing) -> None:
        conductor, speed = self._conductor, self._pace.speed
        if speed is None or conductor.is_stopping:
            return
        self.timekeeping.add(host.name, t, report)
        if self.governor is not None:
            self.timekeeping.note_adjustment()
        is_overloaded = self._overloads.setdefault(host.name, OverloadWatch()).is_sustained(report)
        is_slowed = self.governor is not None and speed < 1 and report.utilisation > 0.5
        if self._coarsen and (is_overloaded or is_slowed) and self._coarsen_heaviest(report):
            self.timekeeping.note_adjustment()
            return
        if is_overloaded and self._has_hardware:
            missed = f"{report.missed_ticks} of its last {report.ticks + report.missed_ticks} ticks"
            text = f"host '{host.name}' cannot keep time: it missed {missed}, at {report.utilisation:.0%} utilisation"
            conductor.abort_for(Problem("overload", self.timekeeping.overloaded_since(host.name), text, host=host.name))
        if self.governor is not None and report.speed == speed:
            self._reports[host.name] = report
            if all(
                other.name in self._reports for other in conductor.roster.present() if other.marker.phase == "ready"
            ):
                center_is_behind = (conductor.now_ns - conductor.judged_ns) / speed > SECOND / 2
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
