"""Winds a recording to any time: to the nearest checkpoint, and from there forward."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from hil.analysis.checks import classes_named_by
from hil.analysis.verdict import recorded_result
from hil.core.arrays import Floats
from hil.core.carry_over import carry_over
from hil.core.checkpoint import SavedPopulation
from hil.core.errors import InputError
from hil.core.faults import OF_SENSORS, Fault
from hil.core.findings import Finding, Note, Problem
from hil.core.messages import Frame, Message, Source
from hil.core.model import import_models
from hil.core.plugins import load_class
from hil.core.time import to_seconds
from hil.record.checkpoints import decode_checkpoint, encode_checkpoint, is_same
from hil.record.findings import recorded_findings
from hil.record.reader import Recording
from hil.run.files.bench import detach, recorded_bench
from hil.run.hosts.lockstep import CHECKPOINT_INTERVAL_NS
from hil.run.past import Past, recorded_orders
from hil.run.plan import Plan
from hil.run.reenactment import Reenactment
from hil.run.script import Script
from hil.run.versions import versions
from hil.wire.journals import Checkpoint


def resumed(recording: Recording, t_ns: int, assignments: list[str], code: Sequence[Path]) -> Script:
    """A script that goes on from `t_ns`, in software alone. The operator's later orders are given again."""
    recording = _holder_of(recording, t_ns)
    script = Script.as_recorded(recording, code)
    if assignments:
        script = script.changed(assignments)
    else:
        with script.project.running():
            script = dataclasses.replace(script, scenario=detach(script.scenario))
            for reference in classes_named_by(*script.scenario.checks):
                load_class(reference, object)
    if t_ns > script.scenario.duration_ns:
        raise InputError(f"a run of {to_seconds(script.scenario.duration_ns):g} s ends before {to_seconds(t_ns):g} s.")
    return dataclasses.replace(script, past=_past(recording, t_ns, script))


def rewound(plan: Plan, recording: Recording, t_ns: int) -> Plan:
    """The plan of a live run that goes back to `t_ns`, pauses there, and forgets the orders that came later."""
    past = _past(_holder_of(recording, t_ns), t_ns, plan.script)
    past = dataclasses.replace(past, orders=tuple(order for order in past.orders if order.at_ns < t_ns))
    return dataclasses.replace(plan, script=dataclasses.replace(plan.script, past=past), paused=True)


def checkpoint_at(recording: Recording, t_ns: int) -> list[SavedPopulation] | None:
    """None unless every host's is there, whole."""
    pieces = defaultdict[int, list[Checkpoint]](list)
    for _, _, record, origin in recording.packets("log/checkpoint", start_ns=t_ns, end_ns=t_ns + 1):
        assert isinstance(record, Message)
        pieces[origin.host].append(Checkpoint.decode(record.json))
    whole = [sorted(each, key=lambda piece: piece.part) for each in pieces.values() if len(each) == each[0].parts]
    if sum(each[0].agents for each in whole) != len(recording.scenario.names):
        return None
    import_models(recording.scenario)
    return [saved for each in whole for saved in decode_checkpoint("".join(piece.base64 for piece in each))]


def first_checkpoint(recording: Recording) -> list[SavedPopulation] | None:
    """The one that a resumed run began with."""
    if recording.header.resumed is None:
        return None
    if (checkpoint := checkpoint_at(recording, recording.header.start_ns)) is None:
        raise InputError(f"{recording.path} is damaged: it lacks the state that its run began with.")
    return checkpoint


def refuse_gaps(recording: Recording, before_ns: int) -> None:
    if any(start_ns < before_ns for start_ns, _ in recording.gaps_ns):
        raise InputError(f"{recording.damage} A run cannot be taken through such a gap.")


def _holder_of(recording: Recording, t_ns: int) -> Recording:
    """A resumed run's recording shows the time before its start, but only the original knows the states."""
    while (resumed := recording.header.resumed) is not None and t_ns < resumed.at_ns:
        if not (original := recording.path.parent / resumed.recording).exists():
            start = f"{recording.path} was resumed at {to_seconds(resumed.at_ns):g} s"
            raise InputError(f"{start}. To go back further it needs {original}, which is missing.")
        if (parent := Recording(original)).header.started > recording.header.started or original == recording.path:
            raise InputError(f"{original} is no longer the recording that {recording.path} was resumed from.")
        recording = parent
    return recording


def _past(recording: Recording, t_ns: int, script: Script) -> Past:
    refuse_gaps(recording, t_ns)
    with script.project.running(recorded_bench(recording).timeouts.host):
        state = carry_over(_state_at(recording, t_ns), recording.scenario, script.scenario, t_ns, is_same)
    try:
        checkpoint = encode_checkpoint(state)
    except ValueError as error:
        raise InputError(f"this run cannot be resumed: {error}.") from None
    orders = recorded_orders(recording)
    return Past(recording, t_ns, checkpoint, orders, tuple(_findings(recording, t_ns)))


def _state_at(recording: Recording, t_ns: int) -> list[SavedPopulation]:
    header = recording.header
    candidates = range(t_ns - t_ns % CHECKPOINT_INTERVAL_NS, header.start_ns, -CHECKPOINT_INTERVAL_NS)
    for start_ns in candidates if header.clock == "lockstep" else ():
        if (checkpoint := checkpoint_at(recording, start_ns)) is not None:
            break
    else:
        start_ns, checkpoint = header.start_ns, first_checkpoint(recording)
    reenactment = Reenactment(recording, recording.scenario, header.devices, start_ns, checkpoint)
    measured: dict[int, Floats] = {}
    for _, sent in reenactment.play(t_ns):
        for item in (packet.item for packet in sent if packet.item.stamp_ns <= t_ns):
            if isinstance(item, Frame) and item.source == Source.MEASURED:
                measured.update(zip(item.agents.tolist(), item.motion, strict=True))
    for failure in reenactment.driver_failures:
        if failure.t < to_seconds(t_ns):
            raise InputError(f"{failure.text}. Resume from before then.")
    state = reenactment.save(t_ns)
    _undo_falsified_poses(state, measured, _faults_of(recording), t_ns)
    return state


def _faults_of(recording: Recording) -> list[Fault]:
    return [*recording.scenario.faults, *filter(None, (order.fault for order in recorded_orders(recording)))]


def _undo_falsified_poses(
    state: list[SavedPopulation], measured: dict[int, Floats], faults: list[Fault], t_ns: int
) -> None:
    """A real body goes on from where its mind has it. Under a `bias` or a `freeze`, that is not where it was."""
    lies = [fault for fault in faults if fault.type in ("bias", "freeze") and fault.sensor is None]
    for members in (saved.members for saved in state):
        for row, agent in enumerate(members.agents.tolist()):
            if agent in measured and any(fault.is_on(agent, t_ns) for fault in lies):
                members.motion[row] = measured[agent]


def _findings(recording: Recording, t_ns: int) -> Iterator[Finding]:
    """What had begun by then stays. What came later is of a time that is now taken anew."""
    header, t = recording.header, to_seconds(t_ns)
    result = recorded_result(recording)
    lacks = [problem for problem in (result.problem_details if result else ()) if problem.kind == "no_data"]
    for finding in dict.fromkeys([*recorded_findings(recording), *lacks]):
        if finding.t <= t and not (isinstance(finding, Problem) and finding.kind == "rewound"):
            yield finding
    yield Note(t, f"up to {t:g} s, this is the run of {recording.path.name}")
    if header.devices:
        yield Note(t, f"from {t:g} s on, {', '.join(map(repr, header.devices))} had no device, and ran as software")
        for fault in _faults_of(recording):
            agent = recording.scenario.entry_of(fault.agents[0]).id
            if fault.type in ("corrupt", *OF_SENSORS) and agent in header.devices and fault.end_ns > t_ns:
                yield Note(t, f"from {t:g} s on, the fault '{fault.type}' had no device of '{agent}' to strike")
    if header.versions != versions():
        text = "the recording was made by other software or on another class of CPU, so its digest may not come again"
        yield Note(t, text)
    for program in recorded_bench(recording).outside:
        replaced = f"at {t:g} s, a back end with no memory took over from the outside program '{program}'"
        if requests := _open_requests(recording, program, t_ns):
            text = f"{replaced}, so the open request {requests[0]!r} was lost. Resume at a time when none is open"
            yield Problem("requests_lost", t, text, program)
        else:
            yield Note(t, replaced)


def _open_requests(recording: Recording, program: str, t_ns: int) -> list[str]:
    """The ids of those that the program had been sent or had answered, and that were not completed."""
    hears = recording.scenario.entry_of(recording.scenario.numbers[program]).hears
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
