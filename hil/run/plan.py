"""Decides, from a scenario, a bench and the options, what runs where. It opens nothing."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from hil.center.requests import Speed
from hil.center.roster import HostPlan
from hil.core.errors import InputError
from hil.core.messages import COMMAND, DOOR
from hil.core.model import Model
from hil.core.orders import Share
from hil.core.plugins import load_class
from hil.core.scenario import Entry, Scenario
from hil.hardware.driver import MqttSettings
from hil.hardware.readings import Drive
from hil.models.participant.protocol import participants
from hil.record.header import Header, Resumed
from hil.run.files.bench import MAIN_SUBNET, Bench, HostSection
from hil.run.files.faults import refuse_if_ineffective
from hil.run.past import Past
from hil.run.script import Script, relative_to
from hil.run.versions import versions
from hil.wire.broker import MANAGED, MEMORY, Broker
from hil.wire.control import Assignment, Clock
from hil.wire.topics import streams_for

MOST_HOSTS = 64
DEVICE_HOST = "devices"

_STEP_OVERHEAD = 100  # A population's step costs about as much as this many agents do.


@dataclass(frozen=True)
class Plan:
    script: Script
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
    cluster: str | None = None
    """The Dask scheduler whose workers start the simulating hosts that the bench does not name."""

    @property
    def scenario(self) -> Scenario:
        return self.script.scenario

    @property
    def past(self) -> Past | None:
        return self.script.past

    def why_not_to_arm(self, agent: str | None = None) -> str | None:
        """For one agent, or for any."""
        return None if self.fake else self.bench.unstated(self.scenario, agent)

    def briefed_hosts(self, is_recorded: bool) -> list[HostPlan]:
        """With where they start, and whether their checkpoints would be kept."""
        briefing: dict[str, object] = {"keeps_checkpoints": is_recorded}
        if self.past is not None:
            briefing |= {"start_ns": self.past.end_ns, "checkpoint": self.past.checkpoint}
        return [dataclasses.replace(h, assignment=h.assignment.model_copy(update=briefing)) for h in self.hosts]

    def header(self, run: str, recording: Path) -> Header:
        resumed = None
        if self.past is not None:
            resumed = Resumed(recording=relative_to(recording, self.past.recording.path), at_ns=self.past.end_ns)
        return Header(
            run=run,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            clock=self.clock,
            scenario=self.scenario,
            written=self.script.written(recording),
            resumed=resumed,
            bench=self.bench.plain(),
            devices=self.bench.stanzas(),
            fake=self.fake,
            has_exact_journal=True,
            versions=versions(),
        )


def make_plan(
    script: Script,
    bench: Bench,
    *,
    fake: bool = False,
    clock: Clock | None = None,
    speed: Speed | None = None,
    broker: Broker | None = None,
    hosts: int = 1,
    cluster: str | None = None,
) -> Plan:
    if fake and bench.document is None:
        raise InputError("--fake replaces the devices of a bench. Name one with --bench.")
    if not 1 <= hosts <= MOST_HOSTS:
        raise InputError(f"--hosts must lie between 1 and {MOST_HOSTS}.")
    bench = bench.used_by(script.scenario)
    scenario = bench.attach(script.scenario)
    for fault in scenario.faults if script.past is None else ():  # In a resumed run, they may outlast their devices.
        refuse_if_ineffective(fault, scenario, bench.devices)
    if fake:  # The scenario's own back ends stand in for the outside programs.
        bench = dataclasses.replace(bench, file=bench.file.model_copy(update={"outside": ()}))
    clock = _choose_clock(scenario, bench, clock, speed)
    bench = _keeping_devices_in_place(bench, broker)
    host_plans = _plan_hosts(scenario, bench, clock, hosts, fake)
    needs_a_broker = (
        len(host_plans) > 1 or bool(bench.file.subnets or bench.file.outside) or any(host.remote for host in host_plans)
    )
    brokers = _choose_brokers(bench, broker, fake, needs_a_broker or cluster is not None)
    script = dataclasses.replace(script, scenario=scenario)
    speed = (speed or 1.0) if clock == "paced" else None
    return Plan(script, bench, clock, speed, fake, brokers, host_plans, _taking_goals(script), cluster=cluster)


def _taking_goals(script: Script) -> frozenset[str]:
    with script.project.running():
        bodies = {e.id: load_class(e.parts[-1].model, Model) for e in script.scenario.entries}  # type: ignore[type-abstract]
    return frozenset(name for name, body in bodies.items() if "goal" in body.obeys)


def _choose_clock(scenario: Scenario, bench: Bench, clock: Clock | None, speed: Speed | None) -> Clock:
    if clock == "lockstep" and speed is not None:
        raise InputError("a lockstep run goes as fast as it can. Leave out --speed, or use --clock paced.")
    if bench.devices and (clock == "lockstep" or speed not in (None, 1)):
        raise InputError("devices keep to the wall clock, so a run with devices must be paced, at speed 1.")
    if bench.file.outside and clock == "lockstep":
        raise InputError("an outside program keeps to the wall clock, so the run must be paced.")
    return clock or (
        "paced" if bench.document is not None or speed is not None or participants(scenario) else "lockstep"
    )


def _choose_brokers(bench: Bench, override: Broker | None, fake: bool, needs_a_broker: bool) -> dict[str, Broker]:
    if fake and override is not None and override.url not in (MANAGED, MEMORY):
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
    devices = {
        agent: [
            s.model_copy(update=home) if isinstance(s, MqttSettings) and not (s.broker or s.host) else s
            for s in stanzas
        ]
        for agent, stanzas in bench.devices.items()
    }
    return dataclasses.replace(bench, devices=devices)


def _plan_hosts(scenario: Scenario, bench: Bench, clock: Clock, count: int, fake: bool) -> list[HostPlan]:
    sections = bench.file.hosts
    entries = {entry.id: entry for entry in scenario.entries if entry.id not in bench.file.outside}
    shares = {
        name: [Share(entry.first, entry.agents.stop) for entry in map(entries.pop, dict.fromkeys(section.agents))]
        for name, section in sections.items()
        if section.agents
    }
    names = (name for number in itertools.count(1) if (name := f"sim-{number}") not in sections)
    shares |= {next(names): part for part in _spread(list(entries.values()), count) if part}

    devices: defaultdict[str, dict[str, list[dict[str, Any]]]] = defaultdict(dict)
    for agent, stanzas in bench.devices.items():
        devices[stanzas[0].host or DEVICE_HOST][agent] = [stanza.model_dump(mode="json") for stanza in stanzas]
    if clash := devices.keys() & shares.keys():
        raise InputError(f"host '{min(clash)}' steps agents, and that name is kept for the host of the devices.")

    streams = {name: streams_for((scenario.entry_of(s.first) for s in own), scenario) for name, own in shares.items()}
    peers = len(shares) - 1 if clock == "lockstep" else 0
    plans = []
    for name in [*shares, *devices]:
        section, own = sections.get(name, HostSection(local=True)), shares.get(name, [])
        assignment = Assignment(
            number=0,
            clock=clock,
            scenario=scenario,
            shares=tuple(own),
            devices=devices.get(name, {}),
            starts={agent: pose for agent, pose in bench.starts.items() if agent in devices.get(name, ())},
            fake=fake,
            streams=tuple(sorted(streams.get(name, ()))),
            topics=_topics_for(devices.get(name, {}).keys(), scenario, bench),
            peers=peers,
            common_streams=frozenset(set.intersection(*streams.values()) if peers else ()),
        )
        is_remote = not (section.local or fake)
        plans.append(
            HostPlan(name, section.subnet, assignment, is_remote, is_remote and section.optional and clock == "paced")
        )
    return plans


def _topics_for(agents: Collection[str], scenario: Scenario, bench: Bench) -> tuple[str, ...]:
    """What the host of these agents' devices must hear."""
    topics = []
    for agent in agents:
        drivers = bench.drivers_of(agent)
        forwarded = {subject for driver in drivers for subject in driver.settings.forwarded()}
        topics += [f"service/{subject}/{agent}" for subject in sorted({COMMAND} | forwarded)]
        if any(driver.role == "controller" for driver in drivers):
            topics.append(f"move/+/+/{agent}")
        if any(driver.accepts is Drive and driver.settings.commanded for driver in drivers):
            others = (entry for entry in scenario.entries if entry.real and entry.moves and entry.id not in agents)
            topics += [f"service/{DOOR}/+", *(f"move/+/+/{entry.id}" for entry in others)]
    return tuple(dict.fromkeys(topics))


def _spread(entries: list[Entry], hosts: int) -> list[list[Share]]:
    """Divide the entries into parts of about equal work, splitting those that are more than one part's worth."""

    def cost(agents: int, entry: Entry) -> float:
        return (agents + _STEP_OVERHEAD) / entry.period_ns

    fair = sum(cost(len(entry.names), entry) for entry in entries) / hosts
    spare = max(hosts - len(entries), 0)
    pieces: list[tuple[float, Share]] = []
    for entry in sorted(entries, key=lambda entry: -len(entry.names)):
        count = min(len(entry.names), hosts, max(int(np.ceil(len(entry.names) / entry.period_ns / fair)), 1 + spare))
        spare = max(spare - (count - 1), 0)
        cuts = np.linspace(entry.first, entry.agents.stop, count + 1).round().astype(int).tolist()
        pieces += [(cost(end - first, entry), Share(first, end)) for first, end in itertools.pairwise(cuts)]
    parts: list[list[Share]] = [[] for _ in range(hosts)]
    loads = [0.0] * hosts
    for work, share in sorted(pieces, key=lambda piece: -piece[0]):
        lightest = loads.index(min(loads))
        parts[lightest].append(share)
        loads[lightest] += work
    return [sorted(part, key=lambda share: share.first) for part in parts]
