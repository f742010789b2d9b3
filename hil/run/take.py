"""One stretch of a run, with hosts and a conductor of its own. A run that is never rewound is a single take."""

import asyncio
import contextlib
import dataclasses
import functools
import gc
import math
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from hil.analysis.checks import classes_named_by
from hil.analysis.judge import Judgement
from hil.analysis.result import Result
from hil.center.conductor import Conductor
from hil.center.desk import Desk
from hil.center.gateway import Gateway
from hil.center.pace import WINDOW_NS, Pace
from hil.center.requests import RECENT, Event, Look, Reply, Request
from hil.center.watchdog import Timeouts
from hil.core.errors import HilError
from hil.core.findings import Finding, Note, Problem
from hil.core.messages import Frame, Message
from hil.core.model import classes_of
from hil.core.plugins import describe, is_built_in
from hil.core.scenario import Scenario
from hil.core.scene import Scene
from hil.core.time import NEVER, to_ns, to_seconds
from hil.models.participant.protocol import APP, PARTICIPANT
from hil.record.keyframe import as_packets
from hil.run.broker_locks import ALL_FAKES, BrokerLocks
from hil.run.cluster import cluster_hosts
from hil.run.files.bench import MAIN_SUBNET
from hil.run.files.faults import parse_fault
from hil.run.hosts.local import Locator, child_host, thread_host
from hil.run.hosts.rehearsal import lend_a_core
from hil.run.judging import BackgroundJudge
from hil.run.logbook import Logbook
from hil.run.lookout import Gauges, Sayings
from hil.run.memory import collect_briefly
from hil.run.modules import pack_modules
from hil.run.plan import Plan
from hil.run.scribe import Scribe
from hil.run.versions import software_version
from hil.wire import topics
from hil.wire.broker import MANAGED, MEMORY, Broker
from hil.wire.bus import Bus, MemoryBroker, MemoryBus
from hil.wire.mqtt import MqttBus

_MOST_RELIVED = 2000  # packets of a resumed run's past that may wait for the judge
_USUAL_LAG = 0.25  # seconds of wall time by which what the center knows may trail the clock


class Take:
    def __init__(
        self, plan: Plan, run: str, recording: Path | None, events: list[Event], on_request: Callable[[bytes], None]
    ) -> None:
        self.plan, self._run, self._recording = plan, run, recording
        self.locks: BrokerLocks | None = None
        self._memory = MemoryBroker()
        self._is_interrupted = False
        self._is_arming = plan.arm and bool(plan.bench.devices)
        self._end_ns: int | None = None
        self.scribe = Scribe(plan.scenario)
        self._gauges, self._sayings, self._logbook = Gauges(plan.scenario), Sayings(), Logbook(plan.scenario)
        start_ns = 0 if plan.past is None else plan.past.end_ns
        pace = Pace(plan.scenario.duration_ns, 1.0 if plan.speed == "auto" else plan.speed, start_ns, plan.paused)
        timeouts = Timeouts(**plan.bench.file.timeouts.model_dump())
        self._judge = BackgroundJudge(plan.scenario, plan.script.project, timeouts.host)
        self._isolates_minds = plan.script.project.can_isolate(classes_of(plan.scenario))
        hosts = plan.briefed_hosts(is_recorded=recording is not None)
        self.conductor = Conductor(
            plan.scenario, hosts, self._gateway(), pace, self._take_down, software_version(), timeouts,
            plan.bench.file.outside,
        )  # fmt: skip
        self.conductor.events, self.conductor.on_request = events, on_request
        parse = functools.partial(parse_fault, plan.bench.devices)
        self.desk = Desk(
            run, self.conductor, lambda: self._judge.progress.statuses, parse, plan.coarsen, plan.taking_goals
        )
        if plan.speed == "auto":
            self.desk.follow_load()

    async def play(self, brokers: dict[str, Broker]) -> Result:
        """Raises `HilError` if it cannot start."""
        if self._recording is not None:
            self.scribe.record(self._recording, self.plan.header(self._run, self._recording))
        with contextlib.closing(self._judge), contextlib.ExitStack() as stack:
            self._judge.start()
            if self._runs_user_code_here():
                stack.enter_context(self.plan.script.project)
            try:
                await self._conduct(brokers)
            except BaseException as error:
                if not self.conductor.started.is_set():
                    self._give_up(error)
                raise
            finally:
                gc.unfreeze()
            return await self._conclude()

    def interrupt(self) -> None:
        self._is_interrupted = True
        self._judge.hurry()
        self.conductor.abort("interrupted", "the run was interrupted")

    async def go_on(self) -> None:
        await self.conductor.started.wait()
        conductor, pace = self.conductor, self.conductor.pace
        if (pace.paused or pace.is_advancing) and conductor.phase == "running" and not conductor.is_stopping:
            await self.desk.answer(Request(id="0", command="resume"))

    async def finish(self) -> None:
        """End at the first time that all hosts can, with a verdict on what has happened by then."""
        await self.conductor.started.wait()
        pace = self.conductor.pace
        if self.conductor.phase == "running" and (end_ns := pace.limit_ns(time.monotonic_ns())) < pace.schedule.end_ns:
            pace.end_at(end_ns)
            self.conductor.beat()

    async def settle(self) -> None:
        """Wait until it has started and, if it starts paused, until its first steps are in."""
        await self.conductor.started.wait()
        if self.plan.paused:
            await self.desk.settle()
            while self._is_arming:
                await asyncio.sleep(0.002)

    def scene(self) -> Scene:
        return self.scribe.onlooker.scene(self._known_ns)

    def look(self, request: Request) -> Look:
        scenario, focus = self.plan.scenario, request.focus or ()
        return Look(
            t_ns=self._shown_ns,
            scene=tuple(as_packets(self.scribe.onlooker.essentials(), scenario)),
            events=(*self.conductor.events[-RECENT:], *self._logbook.events(math.inf)),
            trends=self._logbook.trends(math.inf),
            figures=self._gauges.figures(request.listed or ()),
            messages=tuple(as_packets(self._sayings.messages(focus), scenario)),
            decisions=tuple(as_packets(self._sayings.decisions(focus), scenario)),
            scenario=self._scenario_json if request.command == "scenario" else None,
        )

    @functools.cached_property
    def _scenario_json(self) -> str:
        return TypeAdapter(Scenario).dump_json(self.plan.scenario).decode()

    @property
    def _shown_ns(self) -> int:
        """While a host holds the picture back, its poses age and go stale."""
        speed = self.conductor.pace.speed
        return (
            self._known_ns if speed is None else max(self._known_ns, self.conductor.now_ns - to_ns(_USUAL_LAG * speed))
        )

    @property
    def _known_ns(self) -> int:
        """The latest time of which the center knows all."""
        return min(self.conductor.now_ns, self.conductor.complete_ns) if self._end_ns is None else self._end_ns

    def _gateway(self) -> Gateway:
        subscriptions = defaultdict[str, list[str]](list)
        for host in self.plan.hosts:
            subscriptions[host.subnet] += host.filters
        if self.plan.bench.file.outside:
            subscriptions[MAIN_SUBNET].append("service/#")
        subscriptions[MAIN_SUBNET] += [f"service/{subject}/+" for subject in (PARTICIPANT, APP)]  # for headsets
        return Gateway(subscriptions)

    def _runs_user_code_here(self) -> bool:
        scenario = self.plan.scenario
        named = [] if self._isolates_minds else classes_of(scenario)
        named += [] if self._judge.is_isolated else classes_named_by(*scenario.checks)
        return not all(map(is_built_in, named))

    async def _conduct(self, brokers: dict[str, Broker]) -> None:
        async with contextlib.AsyncExitStack() as stack:
            await self._open(brokers, stack)
            stack.callback(asyncio.create_task(self._heed_the_locks()).cancel)
            stack.callback(asyncio.create_task(self._arm_when_started()).cancel)
            stack.callback((rehearsal := asyncio.create_task(self._rehearse())).cancel)
            stack.callback(asyncio.create_task(self._keep_judging()).cancel)
            shares_a_broker = any(broker.url not in (MANAGED, MEMORY) for broker in self.plan.brokers.values())
            await self.conductor.conduct(shares_a_broker, rehearsal)

    async def _open(self, brokers: dict[str, Broker], stack: contextlib.AsyncExitStack) -> None:
        plan, conductor = self.plan, self.conductor
        asyncio.get_running_loop().set_exception_handler(self._on_crash)
        await self._relive_the_past()
        if plan.fake and plan.bench.devices:
            conductor.report(Note(0.0, ALL_FAKES))
        stack.push_async_callback(conductor.gateway.close)
        await conductor.gateway.open({name: self._bus(broker) for name, broker in brokers.items()}, conductor.handle)
        for subnet, bus in conductor.gateway.subnets.items():
            if plan.brokers[subnet].url != MANAGED and isinstance(bus, MqttBus) and await bus.stalls_small_packets():
                remedy = "Add `set_tcp_nodelay true` to its configuration."
                conductor.note("warning", f"{brokers[subnet].url} holds small packets back for 40 ms. {remedy}")
        for order in () if plan.past is None else plan.past.orders:
            self.desk.give(order)
        await self._start_hosts(brokers, stack)

    async def _rehearse(self) -> None:
        """It can take so long that hosts would give up, were the conductor not beating meanwhile."""
        await lend_a_core(self.plan.scenario)
        await self._catch_up()
        if self.conductor.pace.speed is not None:  # A display's first look builds serialisers, which takes a while.
            Reply(id="0", status=self.desk.status(), look=self.look(Request(id="0", command="scenario"))).encode()
        collect_briefly()

    async def _relive_the_past(self) -> None:
        """The checks of a resumed run judge all of it, and its recording holds all of it."""
        if (past := self.plan.past) is None:
            return
        for count, packet in enumerate(past.packets(), start=1):
            self._take_down(*packet)
            if count % _MOST_RELIVED == 0:
                await self._catch_up()
                if self._is_interrupted:
                    raise HilError("the run was interrupted")
        for finding in past.findings:
            self.scribe.add(finding)

    async def _keep_judging(self) -> None:
        conductor = self.conductor
        try:
            while True:
                await conductor.released.wait()
                conductor.released.clear()
                complete_ns = conductor.complete_ns
                await self._catch_up()
                conductor.note_judged(complete_ns)
        except HilError as error:
            conductor.abort("check_crash", str(error))
            conductor.note_judged(NEVER)

    async def _catch_up(self) -> None:
        if (may_end_ns := (await self._judge.catch_up()).may_end_ns) is not None:
            pace = self.conductor.pace  # No host can have passed this time, so a lockstep run ends alike on any number.
            end_ns = (may_end_ns if pace.speed is None else self.conductor.now_ns) + WINDOW_NS
            pace.end_at(max(end_ns, pace.start_ns))

    async def _start_hosts(self, brokers: dict[str, Broker], stack: contextlib.AsyncExitStack) -> None:
        plan, for_cluster = self.plan, []
        hosts: dict[str | None, contextlib.AbstractAsyncContextManager[Locator | None]] = {}
        for host in plan.hosts:
            broker, name = brokers[host.subnet], host.name
            if host.remote:
                self.conductor.note("info", f"start host '{name}' with: hil host {name} --broker {broker.url}")
            elif plan.cluster is not None and not (host.assignment.devices or name in plan.bench.file.hosts):
                for_cluster.append(name)
            elif broker.url == MEMORY and not self._isolates_minds:
                hosts[name] = thread_host(name, self._run, self._memory)
            else:
                folders = (
                    *(plan.bench.project.folders if host.assignment.devices else ()),
                    *plan.script.project.folders,
                )
                memory = self._memory if broker.url == MEMORY else None
                on_exit = functools.partial(self.conductor.lose, name)
                hosts[name] = child_host(name, self._run, broker, on_exit, folders, memory)
        if plan.cluster is not None and for_cluster:
            modules, broker = pack_modules(plan.script.path.resolve().parent, plan.script.text), brokers[MAIN_SUBNET]
            hosts = {
                None: cluster_hosts(plan.cluster, for_cluster, self._run, broker, modules, self.conductor.lose)
            } | hosts
        stacks = [contextlib.AsyncExitStack() for _ in hosts]

        async def end_together() -> None:
            await asyncio.gather(*(each.aclose() for each in stacks))

        stack.push_async_callback(end_together)
        for each, (known_as, local_host) in zip(stacks, hosts.items(), strict=True):
            if (locator := await each.enter_async_context(local_host)) and known_as:
                self.conductor.watchdog.locators[known_as] = locator

    def _bus(self, broker: Broker) -> Bus:
        prefix = topics.prefix(self._run)
        return MemoryBus(self._memory, prefix) if broker.url == MEMORY else MqttBus(broker, prefix)

    async def _heed_the_locks(self) -> None:
        """It is woken before `_arm_when_started`, so that nothing is armed for a run that cannot count."""
        if (locks := self.locks) is None:
            return
        loop, findings = asyncio.get_running_loop(), asyncio.Queue[Finding]()
        locks.report_to(lambda finding: loop.call_soon_threadsafe(findings.put_nowait, finding))
        try:
            await self.conductor.started.wait()
            while True:
                finding = dataclasses.replace(await findings.get(), t=self.conductor.known_until)
                if isinstance(finding, Problem):
                    self._is_arming = False
                    self.conductor.abort_for(finding)
                elif isinstance(finding, Note):
                    self.conductor.report(finding)
                    self.conductor.note("warning", finding.text)
        finally:
            locks.report_to(lambda finding: None)

    async def _arm_when_started(self) -> None:
        await self.conductor.started.wait()
        if self._is_arming:
            reply = await self.desk.answer(Request(id="0", command="arm"))
            self._is_arming = False
            if reply.error:
                self.conductor.abort("disarmed", f"the devices could not be armed: {reply.error}")

    def _on_crash(self, _: object, context: dict[str, Any]) -> None:
        if "handle" in context or "handling" in context["message"]:
            self.conductor.abort("crash", f"the center failed: {describe(context['exception'])}")

    def _take_down(self, stream: str, payload: bytes, item: Frame | Message) -> None:
        if isinstance(item, Frame):
            self._gauges.add(item)
        else:
            self._sayings.add(stream, item)
            self._logbook.add(stream, item)
        self._judge.add(stream, item)
        if (problem := self.scribe.take_down(stream, payload, item)) is not None:
            self.conductor.abort_for(problem)

    def _give_up(self, error: BaseException) -> None:
        """A run that never started leaves no recording, unless it holds what a device sent."""
        conductor, scenario = self.conductor, self.plan.scenario
        conductor.drain()
        has_failed_host = any(host.marker.phase == "failed" for host in conductor.roster.hosts.values())
        if self._recording is None or not (has_failed_host and self.scribe.has_device_input):
            self.scribe.discard()
            return
        self.scribe.add(Problem("crash", 0.0, str(error)))
        self.scribe.conclude(Judgement.none(scenario, 0, "the run never started"), conductor.tally, 0.0, {})
        error.args = (f"{error}\nWhat the devices sent is kept in {self._recording}.",)

    async def _conclude(self) -> Result:
        conductor, roster = self.conductor, self.conductor.roster
        conductor.drain()
        end_ns = self._end_ns = min(conductor.pace.schedule.end_ns, roster.complete_ns)
        for finding in (*self.desk.timekeeping.findings(conductor.tally), *roster.absences()):
            self.scribe.add(finding)
        try:
            judgement = (await self._judge.catch_up(end_ns)).judgement
            assert judgement is not None
        except HilError as error:
            judgement = Judgement.none(self.plan.scenario, end_ns, "the checks did not finish")
            if conductor.report(Problem("check_crash", to_seconds(min(conductor.judged_ns, end_ns)), str(error))):
                conductor.drain()
        return self.scribe.conclude(judgement, conductor.tally, conductor.wall_seconds, dict(conductor.dropped))
