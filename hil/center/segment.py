"""A stretch of a run, with hosts, a conductor and a recording of its own. Each rewind starts a new segment."""

import asyncio
import contextlib
import dataclasses
import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hil.analysis.result import Result
from hil.center.commands import OperatorCommands
from hil.center.conductor import Conductor, Listeners
from hil.center.display_data import DisplayDataSource
from hil.center.evaluation import Evaluation
from hil.center.host_launcher import HostLauncher
from hil.center.host_table import Host
from hil.center.load_control import LoadControl
from hil.center.locks.broker import ALL_FAKES, BrokerLocks
from hil.center.mapped_servers import MappedServer
from hil.center.precompile import precompile_in_parallel
from hil.center.programs import Programs
from hil.center.run_plan import RunPlan
from hil.core.errors import HilError, InputError
from hil.core.findings import Finding, Note, Problem
from hil.core.messages import Frame, Message
from hil.core.scene import Scene
from hil.core.time import NEVER, to_ns, to_seconds
from hil.core.user_code.failures import describe
from hil.host.memory import prepare_memory_for_steps
from hil.wire.broker import Broker
from hil.wire.bus import failure_in_callback
from hil.wire.host_protocol import DeviceStatus, Timing
from hil.wire.operator_protocol import DisplayData, Event, Reply, Request, Status
from hil.wire.topics import Log

_MOST_UNJUDGED_HISTORY = 2000  # packets from before a resumed run's start that may wait for the judge
_END_NOTICE = 1.0  # seconds
_USUAL_LAG = 0.25  # seconds of wall time by which the center's knowledge may trail the clock


class Segment:
    def __init__(
        self,
        plan: RunPlan,
        run: str,
        recording: Path | None,
        events: list[Event],
        on_request: Callable[[str, bytes, Callable[[str, bytes], None]], None],
    ) -> None:
        """It appends its own events to `events`. `on_request` gets a topic, a payload and a function to reply with."""
        self._plan = plan
        self._evaluation = Evaluation(plan, run, recording)
        self._launcher = HostLauncher(plan, run)
        self._programs = Programs(plan.bench, plan.scenario.seed, self._on_program_output, self._on_program_exit)
        self._program_exits = asyncio.Queue[tuple[str, bool]]()
        listeners = Listeners(
            self._on_packet, self._on_timing, on_request, self._launcher.users_line, self._programs.explain
        )
        self._conductor = Conductor(plan, plan.hosts_to_start(run, recording is not None), events, listeners)
        self._servers = [MappedServer(name, plan, self._conductor) for name in plan.bench.mappings]
        self._load_control = LoadControl(plan, self._conductor)
        self._commands = OperatorCommands(
            plan, run, self._conductor, self._load_control, self._servers, self._evaluation.statuses
        )
        self._displays = DisplayDataSource(plan.scenario, self._evaluation.scene_builder, events)
        self._should_arm = plan.arm and plan.has_paced_devices  # In lockstep, fakes are armed from 0.
        self._arming_done = asyncio.Event()
        self._is_interrupted = False
        self._end_ns: int | None = None

    @property
    def has_started(self) -> bool:
        return self._conductor.started.is_set()

    @property
    def is_running(self) -> bool:
        return self._conductor.is_running

    async def run(self, brokers: dict[str, Broker], program_broker: Broker, locks: BrokerLocks | None) -> Result:
        """Raises `HilError` if the segment cannot start."""
        with self._evaluation, contextlib.ExitStack() as stack:
            if self._launcher.steps_user_code_here or self._evaluation.judges_user_code_here:
                stack.enter_context(self._plan.source.project)
            try:
                await self._conduct(brokers, program_broker, locks)
            except BaseException as error:
                if not self.has_started:
                    self._conductor.flush()
                    self._evaluation.abandon(error, self._conductor.hosts.has_failed_host, self._conductor.totals)
                raise
            finally:
                gc.unfreeze()
            return await self._conclude()

    async def wait_until_ready(self) -> None:
        """Returns once it has started. If it starts paused, the first steps are in and the devices are armed."""
        await self._conductor.started.wait()
        if self._plan.paused or self._plan.awaits_controllers:
            await self._conductor.wait_for_confirmation()
            await self._arming_done.wait()

    async def run_to_the_end(self) -> None:
        """Lift any pause."""
        await self._conductor.started.wait()
        if self._plan.awaits_controllers:
            await self._arming_done.wait()
        if self.is_running and self._conductor.scheduler.is_held:
            with contextlib.suppress(InputError):  # It is logged, and a host that does not confirm will end the run.
                await self._commands.resume()

    async def end_early(self) -> None:
        """End as soon as all hosts can, with a verdict on what has happened by then."""
        await self._conductor.started.wait()
        self._conductor.end_early()

    async def answer(self, request: Request) -> Reply:
        return await self._commands.answer(request)

    def interrupt(self) -> None:
        self._is_interrupted = True
        self._evaluation.hurry()
        self._conductor.abort("interrupted", "the run was interrupted")

    def stop_for_rewind(self, t_ns: int) -> None:
        """Raises `InputError` if the run cannot go back to that time."""
        self._conductor.stop_for_rewind(t_ns)

    def status(self) -> Status:
        return self._commands.status()

    def scene(self) -> Scene:
        return self._evaluation.scene_builder.scene(self._known_ns)

    def display_data(self, request: Request) -> DisplayData:
        with_scenario = request.command == "scenario"
        return self._displays.collect(self._shown_ns, request.focus or (), request.listed or (), with_scenario)

    def final_devices(self) -> list[DeviceStatus]:
        return self._conductor.hosts.final_devices()

    @property
    def _known_ns(self) -> int:
        """The latest time for which the center has every packet."""
        conductor = self._conductor
        return min(conductor.now_ns, conductor.complete_ns) if self._end_ns is None else self._end_ns

    @property
    def _shown_ns(self) -> int:
        """A display follows the clock even while a host is behind, so that this host's poses age and go stale."""
        if (speed := self._conductor.scheduler.speed) is None:
            return self._known_ns
        return max(self._known_ns, self._conductor.now_ns - to_ns(_USUAL_LAG * speed))

    async def _conduct(self, brokers: dict[str, Broker], program_broker: Broker, locks: BrokerLocks | None) -> None:
        conductor = self._conductor
        asyncio.get_running_loop().set_exception_handler(self._on_loop_exception)
        await self._add_history()
        if self._plan.fake and self._plan.bench.hardware:
            conductor.log.finding(Note(0.0, ALL_FAKES))
        async with conductor.connected(self._launcher.buses(brokers)), contextlib.AsyncExitStack() as stack:
            for warning in await self._launcher.broker_warnings():
                conductor.log.event("warning", warning)
            for name, broker in self._launcher.remote_hosts(brokers):
                conductor.log.event("info", f"start host '{name}' with: hil host {name} --broker {broker.url}")
            for server in self._servers:
                await stack.enter_async_context(server.connected(program_broker))
            await stack.enter_async_context(self._programs.running(program_broker))
            await stack.enter_async_context(self._launcher.running(brokers, program_broker, conductor.on_host_exit))
            # The locks are read before the arming, so that nothing is armed for a run that is already invalid.
            tasks = [self._report_lock_findings(locks), self._arm_when_started(), self._keep_judging()]
            tasks.append(self._report_program_exits())
            for task in tasks:
                stack.callback(asyncio.create_task(task).cancel)
            warmup = asyncio.create_task(self._warm_up())
            stack.callback(warmup.cancel)
            await conductor.run(start_after=warmup)

    async def _add_history(self) -> None:
        """The checks of a resumed run judge the time before its start too, and its recording holds that time."""
        if (point := self._plan.resume_point) is None:
            return
        for count, packet in enumerate(point.packets(), start=1):
            self._on_packet(*packet)
            if count % _MOST_UNJUDGED_HISTORY == 0:
                await self._judge()
                if self._is_interrupted:
                    raise HilError("the run was interrupted")
        self._evaluation.add_findings(point.findings)

    async def _warm_up(self) -> None:
        """This runs beside the conductor, because it can take so long that hosts would give up without heartbeats."""
        await asyncio.gather(precompile_in_parallel(self._plan.scenario), self._judge())
        for server in self._servers:
            await server.wait_until_online()
        if self._plan.clock == "paced":  # The first reply to a display builds serialisers, which would delay the run.
            display_data = self._displays.collect(self._shown_ns, with_scenario=True)
            Reply(id="", status=self.status(), display_data=display_data).encode()
        prepare_memory_for_steps()

    async def _keep_judging(self) -> None:
        conductor = self._conductor
        try:
            while True:
                complete_ns = await conductor.wait_for_unjudged()
                await self._judge()
                conductor.on_judged(complete_ns)
        except HilError as error:
            conductor.abort("check_crash", str(error))
            conductor.on_judged(NEVER)

    async def _judge(self) -> None:
        if (decided_ns := await self._evaluation.judge()) is not None:
            self._conductor.end_after_checks(decided_ns)

    async def _report_lock_findings(self, locks: BrokerLocks | None) -> None:
        if locks is None:
            return
        conductor = self._conductor
        loop = asyncio.get_running_loop()
        findings = asyncio.Queue[Finding]()
        locks.report_to(lambda finding: loop.call_soon_threadsafe(findings.put_nowait, finding))
        try:
            await conductor.started.wait()
            while True:
                finding = dataclasses.replace(await findings.get(), t=conductor.known_until)
                if isinstance(finding, Problem):
                    self._should_arm = False
                    conductor.abort_for(finding)
                elif isinstance(finding, Note):
                    conductor.log.finding(finding)
                    conductor.log.event("warning", finding.text)
        finally:
            locks.report_to(lambda finding: None)

    async def _arm_when_started(self) -> None:
        await self._conductor.started.wait()
        conductor = self._conductor
        try:
            if self._plan.awaits_controllers:
                await conductor.wait_until(lambda: not any(device.is_awaited for device in conductor.hosts.devices()))
            if self._should_arm and self.is_running:
                await self._commands.arm()
            if self._plan.awaits_controllers and not self._plan.paused and self.is_running:
                await self._commands.resume()
        except InputError as error:
            self._conductor.abort("disarmed", f"the devices could not be armed: {error}")
        self._arming_done.set()

    async def _report_program_exits(self) -> None:
        conductor = self._conductor
        while True:
            text, is_success = await self._program_exits.get()
            if is_success and conductor.scheduler.is_lockstep and self._plan.bench.file.outside:
                await asyncio.sleep(_END_NOTICE)  # A back end hears of the end from its host, before the center does.
            if conductor.phase == "waiting" or conductor.hosts.complete_ns != NEVER:
                await conductor.abort_for_program(text)

    def _on_program_output(self, program: str, lines: list[str]) -> None:
        self._conductor.log.record(Log.OUTPUT, {"program": program, "lines": lines})

    def _on_program_exit(self, text: str, is_success: bool) -> None:
        if not self._conductor.is_stopping:
            self._should_arm = False
            for server in self._servers:
                server.stop_waiting()
            self._program_exits.put_nowait((text, is_success))

    async def _conclude(self) -> Result:
        conductor = self._conductor
        end_ns = self._end_ns = min(conductor.scheduler.schedule.end_ns, conductor.hosts.complete_ns)
        for server in self._servers:
            server.conclude(end_ns)
        conductor.flush()
        self._evaluation.add_findings([*self._load_control.findings(), *conductor.hosts.absences()])
        try:
            await self._evaluation.judge_to_the_end(end_ns)
        except HilError as error:
            conductor.log.finding(Problem("check_crash", to_seconds(min(conductor.judged_ns, end_ns)), str(error)))
            conductor.flush()
        return self._evaluation.result(end_ns, conductor.totals, conductor.wall_seconds, dict(conductor.router.dropped))

    def _on_packet(self, stream: str, payload: bytes, item: Frame | Message) -> None:
        self._displays.add(stream, item)
        if (problem := self._evaluation.add_packet(stream, payload, item)) is not None:
            self._conductor.abort_for(problem)

    def _on_timing(self, host: Host, t: float, timing: Timing) -> None:
        self._load_control.on_timing(host, t, timing)

    def _on_loop_exception(self, _: object, context: dict[str, Any]) -> None:
        if (error := failure_in_callback(context)) is not None:
            self._conductor.abort("crash", f"the center failed: {describe(error)}")
