"""The center's process: brings up brokers and hosts, has the conductor run them, records and judges."""

import asyncio
import contextlib
import dataclasses
import functools
import gc
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hil.analysis.judge import Judge, rehearse_checks
from hil.center.conductor import Conductor, Timeouts
from hil.center.desk import Desk
from hil.center.gateway import Gateway
from hil.center.pace import WINDOW_NS, Pace
from hil.center.requests import CheckStatus
from hil.core.errors import HilError
from hil.core.messages import Frame, Message
from hil.core.plugins import describe
from hil.core.time import to_seconds
from hil.record.header import Header
from hil.record.writer import Recorder
from hil.run.control import serve_locally
from hil.run.files.bench import MAIN_SUBNET
from hil.run.hosts.local import child_host, thread_host
from hil.run.plan import Plan
from hil.run.result import CheckResult, Result
from hil.run.versions import software_version, versions
from hil.wire import topics
from hil.wire.broker import MANAGED, MEMORY, Broker
from hil.wire.bus import Bus, MemoryBroker, MemoryBus
from hil.wire.mosquitto import Mosquitto
from hil.wire.mqtt import MqttBus

_MOST_MISSED = 0.1  # the share of a host's ticks beyond which it has not kept time


class Center:
    """Make it anywhere; then all else happens on the event loop that runs it."""

    def __init__(self, plan: Plan, run: str, recording: Path | None, arm: bool, coarsen: bool) -> None:
        self.plan, self.run = plan, run
        self.brokers: dict[str, Broker] = {}
        """By subnet, as they can be reached."""
        self.conductor: Conductor
        self.desk: Desk
        self.is_open = asyncio.Event()
        self._recording, self._arm, self._coarsen = recording, arm or plan.fake, coarsen
        self._judge = Judge(plan.scenario)
        self._recorder: Recorder | None = None
        self._memory = MemoryBroker()
        self._is_interrupted = False
        self._recording_failure: str | None = None

    async def conduct(self) -> Result:
        """Raises `HilError` if the run cannot start."""
        self._recorder = None if self._recording is None else Recorder(self._recording, self._header())
        try:
            async with contextlib.AsyncExitStack() as stack:
                await self._open(stack)
                arming = asyncio.create_task(self._arm_when_started())
                stack.callback(arming.cancel)
                await self.conductor.conduct(any(b.url not in (MANAGED, MEMORY) for b in self.plan.brokers.values()))
        except BaseException:
            if self._recorder is not None and not (self.is_open.is_set() and self.conductor.started.is_set()):
                self._recorder.discard()
            raise
        finally:
            gc.unfreeze()
        return self._conclude()

    def interrupt(self) -> None:
        self._is_interrupted = True
        if self.is_open.is_set():
            self.conductor.abort("the run was interrupted")

    async def _open(self, stack: contextlib.AsyncExitStack) -> None:
        plan = self.plan
        for subnet, broker in plan.brokers.items():
            self.brokers[subnet] = stack.enter_context(Mosquitto(broker)).broker if broker.url == MANAGED else broker
        subscriptions = defaultdict[str, list[str]](list)
        for host in plan.hosts:
            subscriptions[host.subnet] += host.filters
        if plan.bench.file.outside:
            subscriptions[MAIN_SUBNET].append("service/#")
        gateway = Gateway({subnet: self._bus(broker) for subnet, broker in self.brokers.items()}, subscriptions)
        pace = Pace(plan.scenario.duration_ns, 1.0 if plan.speed == "auto" else plan.speed)
        timeouts = Timeouts(**plan.bench.file.timeouts.model_dump())
        conductor = self.conductor = Conductor(
            plan.scenario, plan.hosts, gateway, pace, self._take, software_version(), timeouts, plan.bench.file.outside
        )
        self.desk = Desk(self.run, conductor, self._check_statuses, self._coarsen)
        if plan.speed == "auto":
            self.desk.follow_load()
        asyncio.get_running_loop().set_exception_handler(self._on_crash)
        stack.push_async_callback(gateway.close)
        await gateway.open(conductor.handle)
        for subnet, bus in gateway.subnets.items():
            if plan.brokers[subnet].url != MANAGED and isinstance(bus, MqttBus) and await bus.stalls_small_packets():
                remedy = "Add `set_tcp_nodelay true` to its configuration."
                conductor.note("warning", f"{self.brokers[subnet].url} holds small packets back for 40 ms. {remedy}")
        await stack.enter_async_context(serve_locally(self.run, self.desk))
        await self._start_hosts(stack)
        await asyncio.to_thread(rehearse_checks, plan.scenario)
        gc.freeze()  # A full collection would hold up the beats, without which devices stop.
        self.is_open.set()
        if self._is_interrupted:
            self.interrupt()

    async def _start_hosts(self, stack: contextlib.AsyncExitStack) -> None:
        hosts = []
        for host in self.plan.hosts:
            broker = self.brokers[host.subnet]
            if host.remote:
                self.conductor.note(
                    "info", f"start host '{host.name}' with: hil host {host.name} --broker {broker.url}"
                )
            elif broker.url == MEMORY:
                hosts.append(thread_host(host.name, self.run, self._memory))
            else:
                hosts.append(child_host(host.name, self.run, broker, functools.partial(self.conductor.lose, host.name)))
        stacks = [contextlib.AsyncExitStack() for _ in hosts]

        async def end_together() -> None:
            await asyncio.gather(*(each.aclose() for each in stacks))

        stack.push_async_callback(end_together)
        for each, local_host in zip(stacks, hosts, strict=True):
            await each.enter_async_context(local_host)

    def _bus(self, broker: Broker) -> Bus:
        prefix = topics.prefix(self.run)
        return MemoryBus(self._memory, prefix) if broker.url == MEMORY else MqttBus(broker, prefix)

    async def _arm_when_started(self) -> None:
        await self.conductor.started.wait()
        if self._arm and self.plan.bench.devices:
            reply = await self.desk.arm()
            if reply.error:
                self.conductor.abort(f"the devices could not be armed: {reply.error}")

    def _on_crash(self, _: object, context: dict[str, Any]) -> None:
        if "handle" in context or "handling" in context["message"]:
            self.conductor.abort(f"the center failed: {describe(context['exception'])}")

    def _take(self, stream: str, payload: bytes, item: Frame | Message) -> None:
        if self._recorder is not None:
            try:
                self._recorder.write(stream, payload, item)
            except HilError as error:
                self._recorder = None
                self.conductor.abort(str(error))
                self._recording_failure = str(error)
        self._judge.add(stream, item)
        if self.plan.scenario.end_early and not stream.startswith("log/") and self._judge.has_seen_all_it_waits_for:
            pace = self.conductor.pace  # No host can have passed this time, so a lockstep run ends alike on any number.
            pace.end_at(item.stamp_ns + WINDOW_NS if pace.speed is None else self.conductor.now_ns + WINDOW_NS)

    def _check_statuses(self) -> tuple[CheckStatus, ...]:
        waiting = self._judge.waiting()
        return tuple(
            CheckStatus(
                name=name,
                passed=o.passed,
                waiting=bool(waiting[name]) or o.value is None,
                detail=o.detail,
                margin=o.margin,
            )
            for name, o in self._judge.outcomes().items()
        )

    def _header(self) -> Header:
        plan, started = self.plan, datetime.now(UTC).isoformat(timespec="seconds")
        return Header(
            run=self.run,
            started=started,
            clock=plan.clock,
            scenario=plan.scenario,
            bench=plan.bench.plain(),
            fake=plan.fake,
            versions=versions(),
        )

    def _conclude(self) -> Result:
        conductor, scenario, tally = self.conductor, self.plan.scenario, self.conductor.tally
        conductor.drain()
        end_ns = conductor.pace.schedule.end_ns
        end_ns = min([end_ns, *(host.intake.complete_ns for host in conductor.roster.hosts.values() if host.is_ready)])
        self._judge.finish(end_ns)
        problems = list(
            dict.fromkeys(filter(None, [*conductor.problems, self._recording_failure, self._judge.lack_of_data()]))
        )
        for host, (ticks, missed) in tally.by_host.items():
            if missed > _MOST_MISSED * (ticks + missed) and not self.desk.has_been_auto and not self._coarsen:
                problems.append(f"host '{host}' could not keep time: it missed {missed} of {ticks + missed} ticks")
        checks = tuple(
            CheckResult(name, **dataclasses.asdict(outcome)) for name, outcome in self._judge.outcomes().items()
        )
        for name in conductor.roster.awaited() if checks else ():
            if name not in conductor.roster.hosts:
                problems.append(f"host '{name}' never joined, so the checks did not see its agents")
            elif not all(check.passed for check in checks):
                problems.append(f"host '{name}' left, which may be why a check failed")
        result = Result(
            verdict="invalid" if problems else "pass" if all(check.passed for check in checks) else "fail",
            digest=tally.digest(),
            scenario=scenario.name,
            seed=scenario.seed,
            sim_seconds=to_seconds(end_ns),
            wall_seconds=conductor.wall_seconds,
            agent_steps=tally.agent_steps,
            ticks=tally.ticks,
            missed_ticks=tally.missed_ticks,
            checks=checks,
            problems=tuple(problems),
            notes=tuple(self._notes()),
            dropped=dict(conductor.dropped),
            recording=None if self._recording is None else str(self._recording),
        )
        try:
            if self._recorder is not None:
                self._recorder.finish(result.to_json().encode())
        except HilError as error:
            return dataclasses.replace(result, verdict="invalid", problems=(*problems, str(error)))
        return result

    def _notes(self) -> list[str]:
        plan, conductor, notes = self.plan, self.conductor, []
        if not plan.scenario.checks:
            notes.append("the scenario has no checks")
        if plan.fake and plan.bench.devices:
            notes.append("the devices were fakes, not hardware")
        has_actuators = any(
            device.actuator for host in conductor.roster.hosts.values() for device in host.marker.devices
        )
        if has_actuators and not any(order.action == "arm" for _, order in conductor.orders):
            notes.append("the devices were never armed, so they were not told to move: use --arm")
        for host in conductor.roster.hosts.values():
            notes += [
                f"the poses of '{device.agent}' are odometry alone" for device in host.marker.devices if device.odometry
            ]
        notes += [
            f"host '{name}' never joined" for name in conductor.roster.plans if name not in conductor.roster.hosts
        ]
        return list(dict.fromkeys(notes))
