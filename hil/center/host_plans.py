"""Decides which host steps which agents and holds which devices, and what each host must hear."""

import itertools
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from hil.center.host_table import HostPlan
from hil.config.bench import Bench, HostSection
from hil.core.errors import InputError
from hil.core.messages import COMMAND, DOOR
from hil.core.orders import Share
from hil.core.scenario import Entry, Scenario
from hil.hardware.driver import Driver
from hil.hardware.readings import Drive, Goal
from hil.hardware.safety.obstacles import is_robot
from hil.models.lift import LIFT
from hil.wire.host_protocol import Assignment, Clock, ProgramTimeouts
from hil.wire.topics import ALL_SERVICES, MOVE, SERVICE, streams_for, streams_in_every_zone, zone_streams

DEVICE_HOST = "devices"
MINDS_HOST = "device-minds"

_STEP_OVERHEAD = 100  # A population's step costs about as much as this many agents do.


def plan_hosts(scenario: Scenario, bench: Bench, clock: Clock, count: int, fake: bool) -> list[HostPlan]:
    sections = bench.file.hosts
    entries = {entry.id: entry for entry in scenario.entries if entry.id not in bench.file.outside}
    shares = {
        name: [Share(entry.first, entry.agents.stop) for entry in map(entries.pop, dict.fromkeys(section.agents))]
        for name, section in sections.items()
        if section.agents
    }
    if clock == "paced":  # A crowd's long step must not delay the commands to a device.
        for entry in [entry for entry in entries.values() if entry.real or entry.id in bench.devices]:
            shares.setdefault(MINDS_HOST, []).append(Share(entry.first, entry.agents.stop))
            del entries[entry.id]
    names = (name for number in itertools.count(1) if (name := f"sim-{number}") not in sections)
    shares |= {next(names): part for part in _spread(list(entries.values()), count) if part}

    bench_host = None
    if clock == "lockstep" and (bench.devices or bench.file.outside):
        local = (name for name in shares if fake or name not in sections or sections[name].local)
        bench_host = next(local, DEVICE_HOST)
        shares.setdefault(bench_host, [])

    devices: defaultdict[str, dict[str, list[dict[str, Any]]]] = defaultdict(dict)
    for agent, settings in bench.devices.items():
        host = bench_host or settings[0].host or DEVICE_HOST
        devices[host][agent] = [each.model_dump(mode="json") for each in settings]
    if bench_host is None and (clash := devices.keys() & shares.keys()):
        raise InputError(f"host '{min(clash)}' steps agents, and that name is kept for the host of the devices.")

    streams = {name: streams_for((scenario.entry_of(s.first) for s in own), scenario) for name, own in shares.items()}
    if bench_host is not None:
        streams[bench_host] = _with_streams_of_bench(streams[bench_host], scenario, bench)
    peers = len(shares) - 1 if clock == "lockstep" else 0
    timeouts = bench.file.timeouts
    plans = []
    for name in shares | devices:
        section = sections.get(name, HostSection(local=True))
        assignment = Assignment(
            number=0,
            clock=clock,
            scenario=scenario,
            shares=tuple(shares.get(name, ())),
            devices=devices.get(name, {}),
            starts={agent: pose for agent, pose in bench.starts.items() if agent in devices.get(name, ())},
            fake=fake,
            streams=tuple(sorted(streams.get(name, ()))),
            zone_streams=frozenset(_zone_streams(shares.get(name, []), scenario).difference(streams.get(name, ()))),
            outside=tuple(bench.file.outside) if name == bench_host else (),
            timeouts=ProgramTimeouts(first_answer=timeouts.join, answer=timeouts.host),
            topics=() if bench_host else _topics_for(devices.get(name, {}).keys(), scenario, bench),
            peers=peers,
            common_streams=frozenset(set.intersection(*streams.values()) if peers else ()),
        )
        is_remote = not (section.local or fake)
        is_optional = is_remote and section.optional and clock == "paced"
        plans.append(HostPlan(name, section.subnet, assignment, is_remote, is_optional))
    return plans


def _zone_streams(shares: list[Share], scenario: Scenario) -> set[str]:
    return {stream for share in shares for stream in zone_streams(scenario.entry_of(share.first), scenario)}


def _with_streams_of_bench(streams: set[str], scenario: Scenario, bench: Bench) -> set[str]:
    """For the lockstep host that steps the bench. Only an outside program itself knows which subjects it hears."""
    subjects = {COMMAND, DOOR, LIFT} if scenario.world.shafts else {COMMAND, DOOR}
    for agent in bench.devices:
        drivers = bench.drivers_of(agent)
        subjects.update(subject for driver in drivers for subject in driver.settings.forwarded())
        if any(driver.role == "controller" for driver in drivers):
            kind = scenario.entry_of(scenario.select(agent).start).kind
            streams = streams | streams_in_every_zone([kind], scenario)
        if _has_a_lift(drivers):
            kinds = {entry.kind for entry in scenario.entries if is_robot(entry)}
            streams = streams | streams_in_every_zone(kinds, scenario)
    if bench.file.outside:
        return {stream for stream in streams if stream.startswith(f"{MOVE}/")} | {ALL_SERVICES}
    return streams | {f"{SERVICE}/{subject}" for subject in subjects}


def _topics_for(agents: Collection[str], scenario: Scenario, bench: Bench) -> tuple[str, ...]:
    """What the paced host of these agents' devices must hear."""
    topics = []
    for agent in agents:
        drivers = bench.drivers_of(agent)
        forwarded = {subject for driver in drivers for subject in driver.settings.forwarded()}
        topics += [f"service/{subject}/{agent}" for subject in sorted({COMMAND} | forwarded)]
        if any(driver.role == "controller" for driver in drivers):
            topics.append(f"move/+/+/{agent}")
        if scenario.entry_of(scenario.select(agent).start).moves:
            topics += [f"service/{LIFT}/{shaft.name}" for shaft in scenario.world.shafts]
        if any(driver.accepts in (Drive, Goal) and driver.settings.commanded for driver in drivers):
            others = (entry for entry in scenario.entries if entry.is_real_body and entry.id not in agents)
            topics += [f"service/{DOOR}/+", *(f"move/+/+/{entry.id}" for entry in others)]
        if _has_a_lift(drivers):
            robots = (each for each in scenario.entries if is_robot(each) and not (each.real and each.id in agents))
            topics += [f"move/+/+/{entry.id}" for entry in robots]
    return tuple(dict.fromkeys(topics))


def _has_a_lift(drivers: list[Driver[Any]]) -> bool:
    """The host of such a device must know where every robot is."""
    return any(LIFT in driver.kinds for driver in drivers)


def _spread(entries: list[Entry], hosts: int) -> list[list[Share]]:
    """Divide the entries into parts of about equal work, splitting those that are more than one part's worth."""

    def cost(agents: int, entry: Entry) -> float:
        return (agents + _STEP_OVERHEAD) / entry.period_ns

    if not entries:
        return []
    fair = sum(cost(len(entry.names), entry) for entry in entries) / hosts
    spare = max(hosts - len(entries), 0)
    pieces: list[tuple[float, Share]] = []
    for entry in sorted(entries, key=lambda entry: -len(entry.names)):
        count = min(len(entry.names), hosts, max(int(np.ceil(len(entry.names) / entry.period_ns / fair)), 1 + spare))
        if entry.sight is not None:
            count = 1  # What it receives depends on where all its members are.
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
