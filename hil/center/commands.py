"""Carries out an operator's commands, and confirms each once every host has acted on it."""

import time
from collections.abc import Callable, Coroutine

from hil.center.agent_commands import AgentCommands
from hil.center.conductor import Conductor
from hil.center.load_control import LoadControl
from hil.center.lost_devices import after_no_confirmation
from hil.center.mapped_servers import MappedServer
from hil.center.run_plan import RunPlan, why_only_real_time
from hil.core.errors import InputError
from hil.core.messages import to_json
from hil.core.orders import DEVICE_ACTIONS
from hil.core.time import to_ns, to_seconds
from hil.wire.operator_protocol import CheckStatus, Reply, Request, Speed, Status

_NOT_RECORDED = {"id", "asker", "proof"}  # fields of a request


class OperatorCommands:
    def __init__(
        self,
        plan: RunPlan,
        run: str,
        conductor: Conductor,
        load_control: LoadControl,
        servers: list[MappedServer],
        check_statuses: Callable[[], tuple[CheckStatus, ...]],
    ) -> None:
        self._plan = plan
        self._run = run
        self._conductor = conductor
        self._scheduler = conductor.scheduler
        self._load_control = load_control
        self._shared_servers = [server for server in servers if server.name in plan.shared_servers]
        self._check_statuses = check_statuses
        self._agents = AgentCommands(plan, conductor)
        self._command_serial = 0
        """Of the heartbeat that carried the latest command."""

    def status(self) -> Status:
        conductor, scenario = self._conductor, self._plan.scenario
        is_paused = self._scheduler.paused and conductor.phase == "running"
        return Status(
            run=self._run,
            scenario=scenario.name,
            clock=self._plan.clock,
            state="paused" if is_paused else conductor.phase,
            t=to_seconds(conductor.now_ns),
            duration=to_seconds(scenario.duration_ns),
            speed=self._scheduler.speed,
            hosts=conductor.hosts.statuses(),
            devices=conductor.hosts.devices(),
            checks=self._check_statuses(),
            dropped=dict(conductor.router.dropped),
            unconfirmed=conductor.hosts.yet_to_acknowledge(self._command_serial),
            paused=conductor.orders.held.paused,
            stopped=conductor.orders.held.stopped,
        )

    async def answer(self, request: Request) -> Reply:
        if request.command == "steer":
            return self._steer(request)
        try:
            at_ns = await self._reporting_refusal(request.command, self._execute(request))
        except InputError as error:
            return Reply(id=request.id, error=str(error), status=self.status())
        return Reply(id=request.id, at=to_seconds(at_ns), status=self.status())

    async def resume(self) -> None:
        """Resume the whole run. Raises `InputError` if it is not running, or if a host does not confirm."""
        await self._reporting_refusal("resume", self._resume())

    async def arm(self) -> None:
        """Arm every device and mapping. Raises `InputError` if one stays disarmed."""
        await self._reporting_refusal("arm", self._arm(None))

    async def _reporting_refusal(self, command: str, execution: Coroutine[None, None, int]) -> int:
        try:
            return await execution
        except InputError as error:
            self._conductor.log.event("warning", f"{command} refused: {error}")
            raise

    async def _execute(self, request: Request) -> int:
        """This and the methods below return the time at which the command takes effect."""
        if request.command == "stop" and request.agent is None:
            return await self._stop()
        if request.command == "arm":
            return await self._arm(request.agent)
        if request.command == "advance" and self._plan.has_paced_devices:
            return await self._advance_with_devices(to_ns(request.time or 0.0))
        self._conductor.require_running()
        at_ns = self._apply(request)
        self._conductor.announce(request.model_dump(exclude=_NOT_RECORDED, exclude_none=True), at_ns)
        await (self._confirm_by_devices(at_ns) if request.command in DEVICE_ACTIONS else self._confirm())
        return at_ns

    def _apply(self, request: Request) -> int:
        scheduler = self._scheduler
        wall_ns = time.monotonic_ns()
        limit_ns = scheduler.limit_ns(wall_ns)
        match request:
            case Request(command="speed"):
                self._set_speed(request.speed)
            case Request(command="disarm"):
                return self._disarm(request.agent)
            case Request(command="place"):
                return self._agents.place(request.agent, request.goal)
            case Request(command="send"):
                return self._agents.send(request.subject, request.body, request.agent, limit_ns + 1)
            case Request(command="inject"):
                return self._agents.inject(request.fault or "", limit_ns + 1)
            case Request(agent=str(agent)):
                return self._agents.direct(agent, request, limit_ns + 1)
            case Request(command="pause"):
                scheduler.pause(wall_ns)
            case Request(command="resume"):
                scheduler.resume(wall_ns)
            case Request(command="advance", time=float(duration)) if scheduler.paused:
                pause_ns = min(scheduler.schedule.until_ns + to_ns(duration), scheduler.schedule.end_ns)
                scheduler.resume(wall_ns, pause_ns)
                return pause_ns
            case Request(command="step") if scheduler.paused:
                scheduler.step(wall_ns, list(self._conductor.orders.periods_ns.values()))
                return scheduler.schedule.until_ns
            case Request(command="period" | "go_to"):
                raise InputError("say which agent.")
            case _:
                raise InputError("pause the run first.")
        return limit_ns

    async def _resume(self) -> int:
        at_ns = self._lift_pause()
        await self._confirm()
        return at_ns

    def _lift_pause(self) -> int:
        self._conductor.require_running()
        wall_ns = time.monotonic_ns()
        at_ns = self._scheduler.limit_ns(wall_ns)
        self._scheduler.resume(wall_ns)
        self._conductor.announce({"command": "resume"}, at_ns)
        return at_ns

    async def _arm(self, agent: str | None) -> int:
        self._conductor.require_running()
        at_ns = self._agents.arm(agent) if self._is_for_devices(agent) else self._conductor.now_ns
        for server in self._servers_meant_by(agent):  # Not after the wait, which would undo a `disarm` during it.
            server.arm()
        self._conductor.announce({"command": "arm"} if agent is None else {"command": "arm", "agent": agent}, at_ns)
        await self._confirm_by_devices(at_ns)
        if self._is_for_devices(agent):
            self._agents.require_armed(agent)
        return at_ns

    def _disarm(self, agent: str | None) -> int:
        for server in self._servers_meant_by(agent):
            server.disarm()
        return self._agents.disarm(agent) if self._is_for_devices(agent) else self._conductor.now_ns

    def _servers_meant_by(self, agent: str | None) -> list[MappedServer]:
        return [server for server in self._shared_servers if agent in (None, server.name)]

    def _is_for_devices(self, agent: str | None) -> bool:
        """True too if it is for no server, so that the refusal says that there is no such device."""
        return not self._servers_meant_by(agent) or (agent is None and bool(self._plan.bench.devices))

    async def _stop(self) -> int:
        conductor = self._conductor
        conductor.abort("interrupted", "the run was stopped before its end")
        end_ns = self._scheduler.schedule.end_ns
        await self._confirm()
        # A stopped run ends without waiting for a host that is stuck. That host's devices may not have been told.
        if conductor.phase == "ended" and (silent := conductor.hosts.yet_to_acknowledge(self._command_serial)):
            problem = f"the run has ended, but host {', '.join(map(repr, silent))} did not confirm the stop"
            raise InputError(f"{problem}{after_no_confirmation(conductor.hosts, silent)}.")
        return end_ns

    async def _advance_with_devices(self, duration_ns: int) -> int:
        """A pause would stop the motors and change what is being tested. So this only waits, and the clock runs on."""
        conductor = self._conductor
        at_ns = min(conductor.now_ns + duration_ns, self._scheduler.schedule.end_ns)
        if self._scheduler.paused or conductor.phase != "running":
            self._lift_pause()
        await conductor.wait_until(lambda: conductor.complete_ns >= at_ns)
        await self._confirm()
        return at_ns

    async def _confirm(self) -> None:
        self._command_serial = self._conductor.serial
        await self._conductor.wait_for_confirmation()

    async def _confirm_by_devices(self, at_ns: int) -> None:
        """In lockstep, the devices' status shows the effect of an order only once their host has reached its time."""
        conductor = self._conductor
        await self._confirm()
        if self._scheduler.is_lockstep:
            await conductor.wait_until(lambda: conductor.hosts.complete_ns >= at_ns)
            conductor.send_heartbeat()
            await self._confirm()

    def _set_speed(self, speed: Speed | None) -> None:
        if speed is None:
            raise InputError("give a speed: a number, or auto.")
        if self._scheduler.is_lockstep:
            raise InputError("a lockstep run goes as fast as it can. Start it with --speed to pace it.")
        if speed != 1 and (reason := why_only_real_time(self._plan.scenario)):
            raise InputError(reason)
        self._load_control.set_speed(speed)

    def _steer(self, request: Request) -> Reply:
        """This command comes many times a second. So it is not confirmed, and a refusal is no event."""
        try:
            if reason := self._conductor.steer(request.agent, to_json(request.body)):
                return Reply(id=request.id, error=f"'{request.agent}' is suspended: {reason}.")
        except (InputError, ValueError) as error:
            return Reply(id=request.id, error=str(error))
        return Reply(id=request.id, at=to_seconds(self._conductor.now_ns))
