"""Finds the state of a recorded run at any time: from the nearest checkpoint before it, the steps are taken again."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from hil.analysis.checks import classes_named_by
from hil.analysis.verdict import recorded_result
from hil.config.bench import Bench, detach, recorded_bench
from hil.config.merging import refuse_other_merging
from hil.config.scenario_source import ScenarioSource
from hil.core.arrays import Floats
from hil.core.carry_over import carry_over
from hil.core.checkpoint import SavedPopulation
from hil.core.dynamics import dynamics_of
from hil.core.errors import InputError
from hil.core.faults import SENSOR_FAULTS, Fault
from hil.core.findings import Finding, Note, Problem
from hil.core.messages import Frame, Message, Source
from hil.core.model import import_models
from hil.core.orders import DEVICE_ACTIONS
from hil.core.time import to_seconds
from hil.core.user_code.classes import load_class
from hil.core.versions import versions
from hil.from_recording.offline_hosts import OfflineHosts
from hil.from_recording.resume_point import ResumePoint
from hil.from_recording.resumed_bench import resumed_bench
from hil.record.checkpoints import CHECKPOINT_INTERVAL_NS, decode_checkpoint, encode_checkpoint, is_same
from hil.record.findings import FINDING_STREAMS, decode_finding, recorded_findings
from hil.record.orders import recorded_orders
from hil.record.reader import Recording
from hil.wire.host_records import CheckpointPart
from hil.wire.topics import CENTER, Log


def resume_point(
    recording: Recording, t_ns: int, assignments: list[str], code: Sequence[Path], in_lockstep: bool = True
) -> ResumePoint:
    """The state for a run that continues from `t_ns`. The operator's later orders are given again.

    It keeps its fakes and programs if it ran in lockstep, and goes on so. Otherwise it goes on in software alone.
    """
    if recording.header.clip is not None:
        raise InputError(f"{recording.path} is a clip, and a resumed run is judged from 0. Resume the whole recording.")
    recording = recording_with_state(recording, t_ns)
    source = ScenarioSource.as_recorded(recording, code)
    if assignments:
        source = source.changed(assignments)
        refuse_other_merging(recording.scenario, source.scenario)
    else:
        with source.project.running():
            source = dataclasses.replace(source, scenario=detach(source.scenario))
            for reference in classes_named_by(*source.scenario.checks):
                load_class(reference, object)
    if t_ns > source.scenario.duration_ns:
        raise InputError(f"a run of {to_seconds(source.scenario.duration_ns):g} s ends before {to_seconds(t_ns):g} s.")
    keeps_bench = in_lockstep and recording.header.lockstep_inputs
    bench = resumed_bench(recording, source, code) if keeps_bench else None
    if bench is not None and not bench.has_programs_in_the_loop and _has_other_dynamics(recording, source):
        bench = None
    return _point_at(recording, t_ns, source, bench)


def rewind_point(recording: Recording, t_ns: int, source: ScenarioSource, bench: Bench) -> ResumePoint:
    """The state for a live run that goes back to `t_ns`. The orders that came later are forgotten."""
    recording = recording_with_state(recording, t_ns)
    with source.project.running():
        source = dataclasses.replace(source, scenario=detach(source.scenario))
    point = _point_at(recording, t_ns, source, bench if recording.header.lockstep_inputs else None)
    return dataclasses.replace(point, orders=tuple(order for order in point.orders if order.at_ns < t_ns))


def checkpoint_at(recording: Recording, t_ns: int) -> list[SavedPopulation] | None:
    """None unless the recording has the whole checkpoint of every host."""
    parts_by_host = defaultdict[int, list[CheckpointPart]](list)
    for _, _, record, origin in recording.packets(Log.CHECKPOINT, start_ns=t_ns, end_ns=t_ns + 1):
        assert isinstance(record, Message)
        parts_by_host[origin.host].append(CheckpointPart.decode(record.json))
    texts = []
    agents = 0
    for parts in parts_by_host.values():
        if (text := CheckpointPart.join(parts)) is not None:
            texts.append(text)
            agents += parts[0].agents
    if agents != len(recording.scenario.names):
        return None
    import_models(recording.scenario)
    return [saved for text in texts for saved in decode_checkpoint(text)]


def first_checkpoint(recording: Recording) -> list[SavedPopulation] | None:
    """The checkpoint that a resumed run began with."""
    if recording.header.resumed is None:
        return None
    if (checkpoint := checkpoint_at(recording, recording.header.start_ns)) is None:
        raise InputError(f"{recording.path} is damaged: it lacks the state that its run began with.")
    return checkpoint


def hosts_at(recording: Recording, t_ns: int) -> OfflineHosts:
    """The hosts as they were at the last checkpoint before `t_ns`, to be run up to that time."""
    start_ns, checkpoint = _latest_checkpoint(recording, t_ns)
    return OfflineHosts(recording, recording.scenario, recording.header.devices, start_ns, checkpoint)


def refuse_gaps(recording: Recording, before_ns: int) -> None:
    if any(start_ns < before_ns for start_ns, _ in recording.gaps_ns):
        raise InputError(f"{recording.damage} A run cannot be taken through such a gap.")


def _has_other_dynamics(recording: Recording, source: ScenarioSource) -> bool:
    """A fake takes its steps again from 0. With other dynamics it would not get back to its recorded pose."""
    pairs = zip(recording.scenario.entries, source.scenario.entries, strict=False)
    return any(then.real and dynamics_of(then) != dynamics_of(now) for then, now in pairs)


def recording_with_state(recording: Recording, t_ns: int) -> Recording:
    """A resumed run's recording shows the time before its start, but only the original knows the states."""
    while (resumed := recording.header.resumed) is not None and t_ns < resumed.at_ns:
        if not (original := recording.path.parent / resumed.recording).exists():
            start = f"{recording.path} was resumed at {to_seconds(resumed.at_ns):g} s"
            raise InputError(f"{start}. To go back further it needs {original}, which is missing.")
        if (parent := Recording(original)).header.started > recording.header.started or original == recording.path:
            raise InputError(f"{original} is no longer the recording that {recording.path} was resumed from.")
        recording = parent
    return recording


def _point_at(recording: Recording, t_ns: int, source: ScenarioSource, bench: Bench | None) -> ResumePoint:
    refuse_gaps(recording, t_ns)
    orders = recorded_orders(recording)
    if bench is None:
        orders = tuple(order for order in orders if order.action not in DEVICE_ACTIONS)
    scenario = source.scenario if bench is None else bench.attach(source.scenario)
    faults = [*recording.scenario.faults, *filter(None, (order.fault for order in orders))]
    with source.project.running(recorded_bench(recording).timeouts.host):
        state = _state_at(recording, t_ns, faults if bench is None else [])
        state = carry_over(state, recording.scenario, scenario, t_ns, is_same)
    try:
        checkpoint = encode_checkpoint(state)
    except ValueError as error:
        raise InputError(f"this run cannot be resumed: {error}.") from None
    findings = [*_findings(recording, t_ns, keeps_bench=bench is not None)]
    if bench is None:
        findings += _findings_without_bench(recording, t_ns, faults)
    return ResumePoint(recording, source, t_ns, checkpoint, orders, tuple(findings), bench)


def _latest_checkpoint(recording: Recording, t_ns: int) -> tuple[int, list[SavedPopulation] | None]:
    """The checkpoint's time and state. Only a lockstep run writes checkpoints after its start."""
    header = recording.header
    if header.clock == "lockstep":
        for start_ns in range(t_ns - t_ns % CHECKPOINT_INTERVAL_NS, header.start_ns, -CHECKPOINT_INTERVAL_NS):
            if (checkpoint := checkpoint_at(recording, start_ns)) is not None:
                return start_ns, checkpoint
    return header.start_ns, first_checkpoint(recording)


def _state_at(recording: Recording, t_ns: int, faults: list[Fault]) -> list[SavedPopulation]:
    """The effect of `faults` on the poses of real bodies is undone."""
    hosts = hosts_at(recording, t_ns)
    measured: dict[int, Floats] = {}
    for _, sent in hosts.run(t_ns):
        for item in (packet.item for packet in sent if packet.item.stamp_ns <= t_ns):
            if isinstance(item, Frame) and item.source == Source.MEASURED:
                measured.update(zip(item.agents.tolist(), item.motion, strict=True))
    for failure in hosts.driver_failures:
        if failure.t < to_seconds(t_ns):
            raise InputError(f"{failure.text}. Resume from before then.")
    state = hosts.save(t_ns)
    _undo_falsified_poses(state, measured, faults, t_ns)
    return state


def _undo_falsified_poses(
    state: list[SavedPopulation], measured: dict[int, Floats], faults: list[Fault], t_ns: int
) -> None:
    """A real body goes on from the pose that its mind believes. Under a `bias` or a `freeze`, that pose is wrong."""
    falsifying = [fault for fault in faults if fault.type in ("bias", "freeze") and fault.sensor is None]
    for members in (saved.members for saved in state):
        for row, agent in enumerate(members.agents.tolist()):
            if agent in measured and any(fault.is_on(agent, t_ns) for fault in falsifying):
                members.motion[row] = measured[agent]


def _findings(recording: Recording, t_ns: int, keeps_bench: bool) -> Iterator[Finding]:
    """The recording's findings that had begun by `t_ns`. A bench that goes on finds its own again, from 0."""
    t = to_seconds(t_ns)
    result = recorded_result(recording)
    missing_data = [problem for problem in (result.problem_details if result else ()) if problem.kind == "no_data"]
    found_again = set(_findings_of_hosts(recording) if keeps_bench else ())
    for finding in dict.fromkeys([*recorded_findings(recording), *missing_data]):
        is_rewind = isinstance(finding, Problem) and finding.kind == "rewound"
        if finding.t <= t and not is_rewind and finding not in found_again:
            yield finding
    yield Note(t, f"up to {t:g} s, this is the run of {recording.path.name}")
    if recording.header.versions != versions():
        text = "the recording was made by other software or on another class of CPU, so its digest may not come again"
        yield Note(t, text)


def _findings_of_hosts(recording: Recording) -> Iterator[Finding]:
    for stream, _, record, _ in recording.packets(*FINDING_STREAMS):
        if isinstance(record, Message) and record.sender != CENTER:
            yield decode_finding(stream, record)


def _findings_without_bench(recording: Recording, t_ns: int, faults: list[Fault]) -> Iterator[Finding]:
    """What a run does differently when it goes on in software alone."""
    header = recording.header
    t = to_seconds(t_ns)
    if header.devices:
        yield Note(t, f"from {t:g} s on, {', '.join(map(repr, header.devices))} had no device, and ran as software")
        for fault in faults:
            agent = recording.scenario.entry_of(fault.agents[0]).id
            if fault.type in ("corrupt", *SENSOR_FAULTS) and agent in header.devices and fault.end_ns > t_ns:
                yield Note(t, f"from {t:g} s on, the fault '{fault.type}' had no device of '{agent}' to strike")
    for program in header.outside:
        replaced = f"at {t:g} s, a back end with no memory took over from the outside program '{program}'"
        if requests := _open_requests(recording, program, t_ns):
            text = f"{replaced}, so the open request {requests[0]!r} was lost. Resume at a time when none is open"
            yield Problem("requests_lost", t, text, program)
        else:
            yield Note(t, replaced)


def _open_requests(recording: Recording, program: str, t_ns: int) -> list[str]:
    """The ids of the requests that the program had been sent or had answered, and that were not completed."""
    hears = recording.scenario.entry_of_name(program).hears
    known: dict[tuple[str, str], None] = {}
    completed: set[tuple[str, str]] = set()
    for message in recording.items("service", end_ns=t_ns):
        match message:
            case Message(body={"id": str(key) | int(key), "status": str(status)}):
                if status == "completed":
                    completed.add((message.subject, str(key)))
                elif message.sender == program or (message.subject in hears and message.to in (None, program)):
                    known[message.subject, str(key)] = None
    return [request[1] for request in known if request not in completed]
