"""Decides, from a scenario, a bench and the options, what runs where. It opens nothing."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from hil.center.host_plans import plan_hosts
from hil.center.host_table import HostPlan
from hil.config.bench import MAIN_SUBNET, Bench
from hil.config.faults import refuse_if_dangerous, refuse_if_ineffective
from hil.config.scenario_source import ScenarioSource, relative_to
from hil.core.errors import InputError
from hil.core.model import Model
from hil.core.orders import Order
from hil.core.scenario import Scenario
from hil.core.user_code.classes import load_class
from hil.core.versions import versions
from hil.from_recording.resume_point import ResumePoint
from hil.hardware.settings import DeviceSettings, MqttSettings
from hil.models.participant.protocol import APP, PARTICIPANT, participants
from hil.record.header import Header, Resumed
from hil.wire.broker import MANAGED, MEMORY, Broker
from hil.wire.host_protocol import Clock
from hil.wire.operator_protocol import Speed

MOST_HOSTS = 64


@dataclass(frozen=True)
class RunPlan:
    source: ScenarioSource
    """Its scenario has the bench's devices attached."""
    bench: Bench
    clock: Clock
    speed: Speed | None
    """None in lockstep."""
    fake: bool
    brokers: dict[str, Broker]
    """By subnet."""
    hosts: list[HostPlan]
    taking_goals: frozenset[str]
    """The ids of the entries that an operator can send somewhere."""
    arm: bool = False
    may_arm: bool = True
    """False under pytest without --hil-arm, where not even the owner may."""
    coarsen: bool = False
    paused: bool = False
    resume_point: ResumePoint | None = None
    """Set if the run goes on from a recording."""
    cluster: str | None = None
    """The Dask scheduler whose workers start the simulating hosts that the bench does not name."""

    @property
    def lockstep_inputs(self) -> tuple[str, ...]:
        """The entries whose devices or outside programs run in lockstep."""
        return (*self.bench.devices, *self.bench.file.outside) if self.clock == "lockstep" else ()

    @property
    def has_paced_devices(self) -> bool:
        return self.clock == "paced" and bool(self.bench.devices)

    @property
    def is_private(self) -> bool:
        """True if the run cannot reach anything that another run could, so that it needs no locks."""
        return self.fake or not (self.shared_brokers or self.bench.way_to_hardware())

    @property
    def needs_a_broker_for_programs(self) -> bool:
        """True if the hosts use the in-memory bus, which no program can reach."""
        return self.bench.has_programs_in_the_loop and self.brokers[MAIN_SUBNET].url == MEMORY

    @property
    def awaits_controllers(self) -> bool:
        """True if the clock stands at the start until each controller program has answered."""
        return self.clock == "paced" and self.bench.has_controller_programs

    @property
    def scenario(self) -> Scenario:
        return self.source.scenario

    @property
    def start_ns(self) -> int:
        return 0 if self.resume_point is None else self.resume_point.t_ns

    @property
    def earlier_orders(self) -> tuple[Order, ...]:
        return () if self.resume_point is None else self.resume_point.orders

    @property
    def shared_brokers(self) -> list[Broker]:
        """The brokers that are not the run's own."""
        return [broker for broker in self.brokers.values() if broker.is_external]

    def why_not_to_arm(self, agent: str | None = None) -> str | None:
        """Why this agent, or without one any agent, must not be armed."""
        if not self.may_arm:
            return "a test's devices are armed only if pytest is started with --hil-arm."
        return None if self.fake else self.bench.why_not_armable(self.scenario, agent)

    @property
    def shared_servers(self) -> dict[str, Broker]:
        return self.bench.shared_servers(self.brokers[MAIN_SUBNET])

    def why_arming_is_needed(self) -> str | None:
        """A server that is told of simulated robots and requests can answer with orders to real machines."""
        for name, broker in self.shared_servers.items():
            risk = (
                f"the mapping of '{name}' would publish on {broker.listen or broker.url}, where a server "
                "may act on it and move real machines"
            )
            return f"{risk}. If that is safe, use --arm. To stay on private brokers, use --fake."
        return None

    def hosts_to_start(self, run: str, is_recorded: bool) -> list[HostPlan]:
        """The hosts, with their devices as they now are, the state that they start from, and whether to record."""
        devices = self.bench.device_settings()
        changes: dict[str, object] = {"run": run, "is_recorded": is_recorded, "start_ns": self.start_ns}
        if (point := self.resume_point) is not None:
            changes["checkpoint"] = point.checkpoint
            changes["history"] = None if point.bench is None else str(point.recording.path.resolve())
        hosts = []
        for host in self.hosts:
            own = {"devices": {agent: devices[agent] for agent in host.assignment.devices}}
            hosts.append(dataclasses.replace(host, assignment=host.assignment.model_copy(update=changes | own)))
        return hosts

    def subscriptions(self) -> dict[str, list[str]]:
        """By subnet, the filters of the packets that the gateway must forward there."""
        filters = defaultdict[str, list[str]](list)
        for host in self.hosts:
            filters[host.subnet] += host.filters
        if self.bench.unmapped_outside:
            filters[MAIN_SUBNET].append("service/#")
        filters[MAIN_SUBNET] += [f"service/{subject}/+" for subject in (PARTICIPANT, APP)]  # for headsets
        return filters

    def header(self, run: str, recording: Path) -> Header:
        document = self.bench.document
        resumed = None
        if (point := self.resume_point) is not None:
            resumed = Resumed(recording=relative_to(recording, point.recording.path), at_ns=point.t_ns)
        return Header(
            run=run,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            clock=self.clock,
            scenario=self.scenario,
            written=self.source.written(recording),
            resumed=resumed,
            bench=self.bench.for_recording(),
            bench_path=None if document is None else relative_to(recording, document.path),
            devices=self.bench.device_settings(),
            fake=self.fake,
            has_exact_journal=True,
            versions=versions(),
        )


def make_plan(
    source: ScenarioSource,
    bench: Bench,
    *,
    fake: bool = False,
    clock: Clock | None = None,
    speed: Speed | None = None,
    broker: Broker | None = None,
    hosts: int = 1,
    cluster: str | None = None,
    resume_point: ResumePoint | None = None,
) -> RunPlan:
    if fake and bench.document is None:
        raise InputError("--fake replaces the devices of a bench. Name one with --bench.")
    if not 1 <= hosts <= MOST_HOSTS:
        raise InputError(f"--hosts must lie between 1 and {MOST_HOSTS}.")
    bench = bench.used_by(source.scenario)
    source = source.with_entries_for(bench.agents)
    scenario = bench.attach(source.scenario)
    if resume_point is None:  # The faults of a resumed run may outlast their devices.
        for fault in scenario.faults:
            refuse_if_ineffective(fault, scenario, bench.devices)
    for fault in scenario.faults:
        refuse_if_dangerous(fault, scenario, fake)
    if fake:
        bench = bench.faked().allowing_overspeed(scenario)
    clock = _choose_clock(scenario, bench, fake, clock, speed)
    bench = _keeping_devices_in_place(bench, broker)
    host_plans = plan_hosts(scenario, bench, clock, hosts, fake)
    # In lockstep a program in the loop talks only to one host, so the run itself can stay on the in-memory bus.
    is_watched = bool(bench.file.programs or bench.file.outside) and not (
        clock == "lockstep" and bench.has_programs_in_the_loop
    )
    needs_a_broker = (
        len(host_plans) > 1 or bool(bench.file.subnets) or is_watched or any(each.remote for each in host_plans)
    )
    brokers = _choose_brokers(bench, broker, fake, needs_a_broker or cluster is not None)
    _refuse_unreachable_servers(bench, brokers[MAIN_SUBNET])
    source = dataclasses.replace(source, scenario=scenario)
    speed = (speed or 1.0) if clock == "paced" else None
    goals = _taking_goals(source)
    return RunPlan(
        source, bench, clock, speed, fake, brokers, host_plans, goals, resume_point=resume_point, cluster=cluster
    )


def _taking_goals(source: ScenarioSource) -> frozenset[str]:
    with source.project.running():
        bodies = {e.id: load_class(e.body.model, Model) for e in source.scenario.entries}  # type: ignore[type-abstract]
    return frozenset(name for name, body in bodies.items() if "goal" in body.obeys)


def _choose_clock(scenario: Scenario, bench: Bench, fake: bool, clock: Clock | None, speed: Speed | None) -> Clock:
    if clock == "lockstep" and speed is not None:
        raise InputError("a lockstep run goes as fast as it can. Leave out --speed, or use --clock paced.")
    if clock == "lockstep" and bench.hardware and not fake:
        device = f"the device of '{bench.hardware[0]}' keeps to the wall clock"
        raise InputError(f"{device}, so the run must be paced. For lockstep, use --fake.")
    if clock == "lockstep" and bench.mappings:
        server = f"the server '{next(iter(bench.mappings))}' has a mapping, so it keeps to the wall clock"
        raise InputError(
            f"{server} and cannot say when it has finished a step. Its runs are paced, and never in lockstep."
        )
    if speed not in (None, 1) and (reason := why_only_real_time(scenario)):
        raise InputError(reason)
    if clock is not None:
        return clock
    if speed is not None or participants(scenario) or bench.mappings:
        return "paced"
    is_software = bench.has_controller_programs or bool(bench.file.outside and bench.file.programs)
    is_emulated = fake and bool(bench.firmware_files)
    return "lockstep" if bench.document is None or is_emulated or (is_software and not bench.hardware) else "paced"


def why_only_real_time(scenario: Scenario) -> str | None:
    """Why a paced run's speed must be 1, if it must."""
    real = next((entry.id for entry in scenario.entries if entry.real), None)
    return real and f"the body of '{real}' is a device, so the speed must be 1."


def _choose_brokers(bench: Bench, override: Broker | None, fake: bool, needs_a_broker: bool) -> dict[str, Broker]:
    if fake and override is not None and override.is_external:
        raise InputError("--fake runs on private brokers, so that nothing can reach a real device. Leave out --broker.")
    main = override or (None if fake else bench.file.broker) or Broker(url=MANAGED if needs_a_broker else MEMORY)
    brokers = {MAIN_SUBNET: main} | {name: Broker(url=MANAGED) if fake else b for name, b in bench.file.subnets.items()}
    if needs_a_broker and any(broker.url == MEMORY for broker in brokers.values()):
        raise InputError("the in-memory bus cannot join processes, and this run needs several. Use --broker managed.")
    return brokers


def _keeping_devices_in_place(bench: Bench, override: Broker | None) -> Bench:
    """If the run moves to a private broker, its devices are still where the bench says."""
    if override is None or override.url != MANAGED or bench.file.broker is None or bench.file.broker.url == MANAGED:
        return bench
    home = {"broker": bench.file.broker}

    def stays(device: DeviceSettings) -> bool:
        is_started_here = device.is_program() and bool(bench.file.programs)
        return isinstance(device, MqttSettings) and not (device.broker or device.host or is_started_here)

    devices = {
        agent: [each.model_copy(update=home) if stays(each) else each for each in settings]
        for agent, settings in bench.devices.items()
    }
    servers = [name for name, mapping in bench.mappings.items() if not (mapping.broker or bench.file.programs)]
    return dataclasses.replace(bench, devices=devices).with_servers_on(bench.file.broker, servers)


def _refuse_unreachable_servers(bench: Bench, main: Broker) -> None:
    for name, mapping in bench.mappings.items():
        if not (mapping.broker or bench.file.programs or main.listen or main.url != MANAGED):
            remedy = "Name the `broker` that it uses, or start it under `programs`."
            raise InputError(f"the server '{name}' could not find this run's private broker. {remedy}")
