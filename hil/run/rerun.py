"""Runs the software again against a recording's input, and says whether it does the same."""

import dataclasses
import itertools
import json
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hil.analysis.judge import Judge
from hil.analysis.result import Result
from hil.center.collector import Collector
from hil.core.carry_over import carry_over
from hil.core.errors import InputError, StepError
from hil.core.findings import Note, Problem
from hil.core.messages import Frame, Message
from hil.core.time import NEVER, to_ns, to_seconds
from hil.record.checkpoints import encode_checkpoint, is_same
from hil.record.diff import Difference, first_difference
from hil.record.findings import recorded_findings
from hil.record.header import FORMAT, Header
from hil.record.reader import LATEST_ARRIVAL_NS, Recording
from hil.run.departure import TOLERANCE, Outbound
from hil.run.files.bench import recorded_bench, resolve_bench
from hil.run.files.document import Document
from hil.run.files.faults import refuse_if_ineffective
from hil.run.launch import recording_path
from hil.run.past import Past
from hil.run.reenactment import Reenactment
from hil.run.scribe import Scribe
from hil.run.script import Changes, Script, as_assignments, as_folders, explaining_missing_code
from hil.run.versions import versions
from hil.run.winding import first_checkpoint, refuse_gaps

Stanzas = dict[str, list[dict[str, Any]]]


@dataclass(frozen=True, kw_only=True)
class Rerun(Result):
    recorded_digest: str | None
    """None if the recording was cut short."""
    difference: Difference | None
    """The first in a pose or a message, or else the departure. `a` was recorded, and `b` happened now."""
    departure: Difference | None
    """The first in what a device or an outside program is sent. From there on, the checks prove nothing."""


def rerun(
    recording: str | Path | Recording,
    *,
    set: Changes = (),
    scenario: str | Path | None = None,
    record: str | Path | bool = False,
    code: str | Path | Iterable[str | Path] = (),
) -> Rerun:
    """`scenario` is a file to use in place of the recorded one. `set` can also reach `devices.AGENT.KEY`."""
    original = recording if isinstance(recording, Recording) else Recording(recording)
    refuse_gaps(original, NEVER)
    script, devices = _changed(original, as_assignments(set), scenario, as_folders(code))
    scribe, began = Scribe(script.scenario), time.monotonic()
    try:
        with explaining_missing_code(), script.project.running(recorded_bench(original).timeouts.host):
            performance = _Performance(original, script, devices, scribe)
            if path := recording_path(record, script.scenario.name):
                scribe.record(path, _header(original, script, devices, path))
            difference, departure = _compare(original, performance)
            judgement = performance.judge.finish(performance.end_ns)
    except BaseException:
        scribe.discard()
        raise
    for finding in (*recorded_findings(original), *performance.reenactment.driver_failures):
        scribe.add(finding)
    if departure is not None:
        text = f"from {departure.t:g} s on, the recorded devices or programs were following other commands"
        scribe.add(Problem("departure", departure.t, f"{text}. To judge the new software, resume", departure.agent))
    if devices and not original.header.has_exact_journal:
        scribe.add(Note(0.0, "the bytes written to the devices were not compared, as release 0.1.0 made the recording"))
    if difference is not None and original.header.versions != versions():
        scribe.add(Note(0.0, "the recording was made by other software or on another class of CPU"))
    result = scribe.conclude(judgement, performance.reenactment.tally(), time.monotonic() - began, {})
    recorded_digest = (original.result or {}).get("digest")
    return Rerun(**vars(result), recorded_digest=recorded_digest, difference=difference, departure=departure)


class _Performance:
    """The reenactment's packets, put in the order of their stamps and taken down as a live run's are."""

    def __init__(self, original: Recording, script: Script, devices: Stanzas, scribe: Scribe) -> None:
        self.scenario, self.judge = script.scenario, Judge(script.scenario)
        self.start_ns, self.end_ns = original.header.start_ns, to_ns(original.duration)
        self._scribe, self._past = scribe, None
        if (checkpoint := first_checkpoint(original)) is not None:
            checkpoint = carry_over(checkpoint, original.scenario, self.scenario, self.start_ns, is_same)
            self._past = Past(original, self.start_ns, encode_checkpoint(checkpoint), ())
        self.reenactment = Reenactment(original, self.scenario, devices, self.start_ns, checkpoint)

    def items(self) -> Iterator[Frame | Message]:
        for packet in () if self._past is None else self._past.packets():
            self._take_down(*packet)
        released: list[tuple[str, bytes, Frame | Message]] = []
        collector = Collector(lambda *packet: released.append(packet))
        for complete_ns in itertools.chain(self._play(collector), [NEVER]):
            collector.release(complete_ns)
            for stream, payload, item in released:
                self._take_down(stream, payload, item)
                if not stream.startswith("log/"):
                    yield item
            released.clear()

    def _take_down(self, stream: str, payload: bytes, item: Frame | Message) -> None:
        self.judge.add(stream, item)
        self._scribe.take_down(stream, payload, item)

    def _play(self, collector: Collector) -> Iterator[int]:
        try:
            for t_ns, sent in self.reenactment.play(self.end_ns + LATEST_ARRIVAL_NS):
                for packet in sent:
                    collector.add(packet.stream, packet.payload(), packet.item, packet.origin)
                yield t_ns
        except StepError as error:
            self.end_ns = min(self.reenactment.now_ns, self.end_ns)
            self._scribe.add(Problem("crash", to_seconds(self.end_ns), str(error)))


def _compare(original: Recording, performance: _Performance) -> tuple[Difference | None, Difference | None]:
    """The first difference, and the first in what leaves the run."""
    # The last instant of a run that broke off may be only partly there.
    is_whole = original.result is not None and not original.result["problems"]
    start_ns, end_ns = performance.start_ns, NEVER if is_whole else performance.end_ns - LATEST_ARRIVAL_NS // 2
    scenarios = (original.scenario, performance.scenario)
    outbound, sent_out = Outbound(original), list[Frame | Message]()

    def performed() -> Iterator[Frame | Message]:
        for item in performance.items():
            if start_ns <= item.stamp_ns < end_ns:
                if item in outbound:
                    sent_out.append(item)
                yield item

    def recorded() -> Iterable[Frame | Message]:
        return original.items("move", "service", start_ns=start_ns, end_ns=end_ns)

    difference = first_difference(recorded(), items := performed(), *scenarios)
    deque(items, maxlen=0)
    departures = [host.difference for host in performance.reenactment.written]
    if difference is not None and outbound:
        sent_then = (item for item in recorded() if item in outbound)
        departures.insert(0, first_difference(sent_then, sent_out, *scenarios, TOLERANCE))
    departure = min(filter(None, departures), key=lambda each: each.t, default=None)
    return difference or departure, departure


def _changed(
    original: Recording, assignments: list[str], file: str | Path | None, code: list[Path]
) -> tuple[Script, Stanzas]:
    beside_the_file = [] if file is None else [Path(file).parent]
    script, devices = Script.as_recorded(original, [*beside_the_file, *code]), original.header.devices
    if not assignments and file is None:
        return script, devices
    of_devices = [each for each in assignments if each.startswith("devices.")]
    others = [each for each in assignments if each not in of_devices]
    if file is None:
        script = script.changed(others)
    else:
        script = Script.load(file, [*script.assignments, *others], project=script.project)
    if script.scenario.names != original.scenario.names:
        raise InputError("a rerun must have the same agents as the recording.")
    if script.scenario.duration_ns != original.scenario.duration_ns:
        raise InputError("a rerun lasts as long as its recording. To go on for longer, use `hil resume`.")
    # A stanza's host is of no account here, and with it the bench would have to name its hosts.
    wired = {agent: [stanza | {"host": None} for stanza in each] for agent, each in devices.items()}
    text = json.dumps({"devices": {agent: each if each[1:] else each[0] for agent, each in wired.items()}})
    bench = resolve_bench(Document(script.path.with_name("the recorded bench"), text, of_devices), script.project)
    for fault in (fault for fault in script.scenario.faults if fault not in original.scenario.faults):
        refuse_if_ineffective(fault, script.scenario, bench.devices)
    return dataclasses.replace(script, scenario=bench.attach(script.scenario)), bench.stanzas()


def _header(original: Recording, script: Script, devices: Stanzas, path: Path) -> Header:
    changes = {"scenario": script.scenario, "written": script.written(path), "devices": devices, "versions": versions()}
    return original.header.model_copy(update=changes | {"format": FORMAT})
