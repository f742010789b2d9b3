"""Runs the software again against a recording's input, and says whether it does the same."""

import dataclasses
import itertools
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hil.analysis.judge import Judge
from hil.analysis.result import Result
from hil.analysis.result_builder import ResultBuilder
from hil.config.bench import Bench, recorded_bench
from hil.config.faults import refuse_if_ineffective
from hil.config.merging import refuse_other_merging
from hil.config.scenario_source import Changes, ScenarioSource, as_assignments, as_folders, explaining_missing_code
from hil.core.carry_over import carry_over
from hil.core.errors import InputError, StepError
from hil.core.findings import Note, Problem
from hil.core.messages import Frame, Message
from hil.core.time import NEVER, to_ns, to_seconds
from hil.core.versions import versions
from hil.from_recording.departure import TOLERANCE, Outbound
from hil.from_recording.estimation_changes import EstimationChange, EstimationChanges
from hil.from_recording.offline_hosts import OfflineHosts
from hil.from_recording.resume import first_checkpoint, refuse_gaps
from hil.from_recording.resume_point import ResumePoint
from hil.from_recording.resumed_bench import bench_from_settings
from hil.record.checkpoints import encode_checkpoint, is_same
from hil.record.diff import Difference, first_difference
from hil.record.findings import FINDING_STREAMS, recorded_findings
from hil.record.header import FORMAT, Header
from hil.record.packet_merger import PacketMerger
from hil.record.paths import recording_path
from hil.record.reader import LATEST_ARRIVAL_NS, Recording
from hil.wire import topics

DeviceSettingsByAgent = dict[str, list[dict[str, Any]]]

_KEYS_THAT_FORMAT_1_LACKS = ("angle", "mode", "origin", "source", "stamp")  # in the readings of sensors


@dataclass(frozen=True, kw_only=True)
class Rerun(Result):
    recorded_digest: str | None
    """None if the recording was cut short."""
    difference: Difference | None
    """The first difference in a pose or a message, or else the departure. `a` was recorded, and `b` happened now."""
    departure: Difference | None
    """The first difference in what a device or an outside program is sent. From there on, the checks prove nothing."""
    estimation: tuple[EstimationChange, ...] = ()
    """If an `estimator` has been changed, the errors of the estimates before and after."""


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
    source, devices = _changed(original, as_assignments(set), scenario, as_folders(code))
    results = ResultBuilder(source.scenario, original.header.lockstep_inputs)
    began = time.monotonic()
    try:
        with explaining_missing_code(), source.project.running(recorded_bench(original).timeouts.host):
            packets = _RerunPackets(original, source, devices, results)
            if path := recording_path(record, source.scenario.name):
                results.start_recording(path, _header(original, source, devices, path))
                if original.header.clip is not None:
                    results.keep_clip_state(original.clip_state())
            difference, departure = _compare(original, packets)
            judgement = packets.judge.finish(packets.end_ns)
    except BaseException:
        results.discard_recording()
        raise
    for finding in (*recorded_findings(original), *packets.hosts.driver_failures):
        results.add_finding(finding)
    if departure is not None:
        text = f"from {departure.t:g} s on, the recorded devices or programs were following other commands"
        results.add_finding(
            Problem("departure", departure.t, f"{text}. To judge the new software, resume", departure.agent)
        )
    if devices and original.header.clip is not None:
        results.add_finding(Note(0.0, "a clip holds the devices' readings and not their bytes, so no driver was run"))
    elif devices and not original.header.has_exact_journal:
        results.add_finding(
            Note(0.0, "the bytes written to the devices were not compared, as release 0.1.0 made the recording")
        )
    if packets.hosts.has_recorded_people:
        results.add_finding(Note(0.0, "simulated people walked as recorded, as release 0.1.0 made the recording"))
    if difference is not None and original.header.versions != versions():
        results.add_finding(Note(0.0, "the recording was made by other software or on another class of CPU"))
    result = results.finish(judgement, packets.hosts.totals(), time.monotonic() - began, {})
    recorded_digest = (original.result or {}).get("digest")
    return Rerun(
        **vars(result),
        recorded_digest=recorded_digest,
        difference=difference,
        departure=departure,
        estimation=packets.estimation.finish(),
    )


class _RerunPackets:
    """Runs the offline hosts. Their packets are sorted by stamp, and then judged and recorded as in a live run."""

    def __init__(
        self, original: Recording, source: ScenarioSource, devices: DeviceSettingsByAgent, results: ResultBuilder
    ) -> None:
        self.scenario = source.scenario
        self.judge = Judge(source.scenario, original.header.clip)
        self.estimation = EstimationChanges(original, source.scenario)
        self.start_ns = original.header.start_ns
        self.end_ns = to_ns(original.duration)
        self._results = results
        self._earlier: Iterable[tuple[str, bytes, Frame | Message]] = ()
        """What was sent before the first step that is taken again."""
        if original.header.clip is not None:
            packets = original.packets(end_ns=self.start_ns)
            is_earlier = (each for each in packets if each.item.sent_ns < self.start_ns)
            self._earlier = (each[:3] for each in is_earlier if each.stream not in FINDING_STREAMS)
        if (checkpoint := first_checkpoint(original)) is not None:
            checkpoint = carry_over(checkpoint, original.scenario, self.scenario, self.start_ns, is_same)
            bench = Bench() if original.header.lockstep_inputs else None
            point = ResumePoint(original, source, self.start_ns, encode_checkpoint(checkpoint), (), bench=bench)
            self._earlier = point.packets()
        self.hosts = OfflineHosts(original, self.scenario, devices, self.start_ns, checkpoint)

    def items(self) -> Iterator[Frame | Message]:
        for packet in self._earlier:
            self._add_packet(*packet)
        released: list[tuple[str, bytes, Frame | Message]] = []
        merger = PacketMerger(lambda *packet: released.append(packet))
        for complete_ns in itertools.chain(self._run_hosts(merger), [NEVER]):
            merger.release(complete_ns)
            for stream, payload, item in released:
                self._add_packet(stream, payload, item)
                if not topics.is_log(stream):
                    yield item
            released.clear()

    def _add_packet(self, stream: str, payload: bytes, item: Frame | Message) -> None:
        self.judge.add(stream, item)
        self.estimation.add(item)
        self._results.add_packet(stream, payload, item)

    def _run_hosts(self, merger: PacketMerger) -> Iterator[int]:
        try:
            for t_ns, sent in self.hosts.run(self.end_ns + LATEST_ARRIVAL_NS):
                for packet in sent:
                    merger.add(packet.stream, packet.payload(), packet.item, packet.origin)
                yield t_ns
        except StepError as error:
            self.end_ns = min(self.hosts.now_ns, self.end_ns)
            self._results.add_finding(Problem("crash", to_seconds(self.end_ns), str(error)))


def _compare(original: Recording, packets: _RerunPackets) -> tuple[Difference | None, Difference | None]:
    """The first difference, and the first difference in what devices and outside programs are sent."""
    # The last instant of a run that broke off may be only partly there.
    is_whole = original.result is not None and (not original.result["problems"] or original.header.clip is not None)
    start_ns = packets.start_ns
    end_ns = NEVER if is_whole else packets.end_ns - LATEST_ARRIVAL_NS // 2
    scenarios = (original.scenario, packets.scenario)
    outbound = Outbound(original)
    sent_out: list[Frame | Message] = []

    def rerun_items() -> Iterator[Frame | Message]:
        for item in packets.items():
            if start_ns <= item.stamp_ns < end_ns:
                if item in outbound:
                    sent_out.append(item)
                yield item

    def recorded_items() -> Iterable[Frame | Message]:
        return original.items("move", "service", start_ns=start_ns, end_ns=end_ns)

    items = rerun_items()
    new_keys = _KEYS_THAT_FORMAT_1_LACKS if original.header.run_format == 1 else ()
    difference = first_difference(recorded_items(), items, *scenarios, new_keys=new_keys)
    deque(items, maxlen=0)  # The rest must still be run, judged and recorded.
    departures = [host.difference for host in packets.hosts.written]
    if difference is not None and outbound:
        sent_then = (item for item in recorded_items() if item in outbound)
        departures.insert(0, first_difference(sent_then, sent_out, *scenarios, TOLERANCE, new_keys))
    departure = min(filter(None, departures), key=lambda each: each.t, default=None)
    return difference or departure, departure


def _changed(
    original: Recording, assignments: list[str], file: str | Path | None, code: list[Path]
) -> tuple[ScenarioSource, DeviceSettingsByAgent]:
    beside_the_file = [] if file is None else [Path(file).parent]
    source = ScenarioSource.as_recorded(original, [*beside_the_file, *code])
    devices = original.header.devices
    if not assignments and file is None:
        return source, devices
    of_devices = [each for each in assignments if each.startswith("devices.")]
    for assignment in of_devices:
        if not any(assignment.startswith((f"devices.{agent}.", f"devices.{agent}=")) for agent in devices):
            remedy = f"Choose from: {', '.join(devices)}." if devices else "It was made without a bench."
            raise InputError(f"--set {assignment}: the recording has no such device. {remedy}")
    of_drivers = [each for each in of_devices if not each.partition("=")[0].rstrip().endswith(".estimator")]
    if of_drivers and original.header.clip is not None:
        raise InputError("a clip holds the devices' readings and not their bytes, so `devices` cannot be changed.")
    others = [each for each in assignments if each not in of_devices]
    if file is None:
        source = source.changed(others)
    else:
        source = ScenarioSource.load(
            file, [*source.assignments, *others], project=source.project, separate=source.separate
        )
    if source.scenario.names != original.scenario.names:
        raise InputError("a rerun must have the same agents as the recording.")
    refuse_other_merging(original.scenario, source.scenario)
    if source.scenario.duration_ns != original.scenario.duration_ns:
        raise InputError("a rerun lasts as long as its recording. To go on for longer, use `hil resume`.")
    bench = bench_from_settings(devices, source, assignments=of_devices)
    for fault in (fault for fault in source.scenario.faults if fault not in original.scenario.faults):
        refuse_if_ineffective(fault, source.scenario, bench.devices)
    return dataclasses.replace(source, scenario=bench.attach(source.scenario)), bench.device_settings()


def _header(original: Recording, source: ScenarioSource, devices: DeviceSettingsByAgent, path: Path) -> Header:
    changes = {"scenario": source.scenario, "written": source.written(path), "devices": devices, "versions": versions()}
    return original.header.model_copy(update=changes | {"format": FORMAT})
