"""Cuts a span of time out of a recording, as a recording that can be checked, reported and rerun."""

import dataclasses
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hil.analysis.judge import Judge
from hil.analysis.measures import Measures
from hil.analysis.result import Result
from hil.analysis.verdict import Statistics, decide
from hil.config.bench import recorded_bench
from hil.config.scenario_source import ScenarioSource, explaining_missing_code, relative_to
from hil.core.errors import InputError, StepError
from hil.core.findings import FAILING_KINDS, Finding, Problem
from hil.core.messages import Frame, Message, Source, to_json
from hil.core.scene import SceneBuilder
from hil.core.time import to_seconds
from hil.from_recording.anonymiser import Anonymiser
from hil.from_recording.clip_state import ClipState, PacketName
from hil.from_recording.recorded_inputs import Sent, recorded_input
from hil.from_recording.rerun import Rerun, rerun
from hil.from_recording.resume import hosts_at, recording_with_state, refuse_gaps
from hil.record.findings import recorded_findings
from hil.record.header import FORMAT, Clip, Header
from hil.record.reader import LATEST_ARRIVAL_NS, Recording, as_decision
from hil.record.writer import Recorder
from hil.wire import topics
from hil.wire.codec import Origin
from hil.wire.topics import CENTER, MOVE, SERVICE, Log

_KEPT = (MOVE, SERVICE, Log.COMMAND, Log.DECISION, Log.EVENT, Log.GATE, Log.ORDER, Log.OUTPUT, Log.TIMING)
_NOBODY = Origin(0, 0)


def cut_clip(
    original: Recording, start_ns: int, end_ns: int, output: Path, *, is_anonymous: bool, code: Sequence[Path]
) -> tuple[Result, Rerun]:
    """Returns the clip's result, and that of a rerun of it. The minds are imported, to find their state."""
    if output.exists():
        raise InputError(f"{output} exists, and a recording is never overwritten. Choose another --output.")
    refuse_gaps(original, end_ns)
    source = ScenarioSource.as_recorded(original, code)
    with explaining_missing_code(), source.project.running(recorded_bench(original).timeouts.host):
        excerpt = _Excerpt(original, start_ns, end_ns, output, is_anonymous)
        result = excerpt.judge()
    with tempfile.TemporaryDirectory(prefix="hil-") as folder:
        draft = Path(folder, output.name)
        excerpt.write(draft, result)
        again = rerun(draft, code=[*code, *source.project.folders])
    # These figures of a part of a run are known only from taking its steps again.
    result = dataclasses.replace(
        result,
        digest=again.digest if again.difference is None else "",
        agent_steps=again.agent_steps,
        ticks=again.ticks,
        missed_ticks=again.missed_ticks,
    )
    excerpt.write(output, result)
    return dataclasses.replace(result, recording=str(output)), again


class _Excerpt:
    def __init__(self, original: Recording, start_ns: int, end_ns: int, output: Path, is_anonymous: bool) -> None:
        self._original = original
        self._start_ns = start_ns
        self._end_ns = end_ns
        self._anonymiser = Anonymiser(original) if is_anonymous else None
        self._header = self._make_header(output)
        self._lead_in = list(self._what_still_holds())
        self._findings = list(filter(self._concerns_the_span, recorded_findings(original)))
        self._state = self._make_state()
        if self._anonymiser is not None:
            self._findings = list(map(self._anonymiser.finding, self._findings))
            for host in self._state.hosts:
                host.name = self._anonymiser.host(host.name)

    def judge(self) -> Result:
        judge = Judge(self._header.scenario, self._header.clip)
        measures = Measures()
        for stream, item, _ in self._packets():
            judge.add(stream, item)
            if isinstance(item, Message) and not topics.is_log(stream):
                measures.add(item)
        statistics = Statistics(measures=measures.summary(self._end_ns))
        judgement = judge.finish(self._end_ns)
        if self._anonymiser is not None:
            judgement = dataclasses.replace(judgement, problems=list(map(self._anonymiser.problem, judgement.problems)))
        return decide(self._header.scenario, judgement, self._findings, statistics)

    def write(self, path: Path, result: Result) -> None:
        scene_builder = SceneBuilder(self._header.scenario)
        recorder = Recorder(path, self._header, scene_builder, option="--output")
        try:
            recorder.write_clip_state(self._state.encode())
            for packet in self._as_records(self._findings):
                recorder.write(packet.stream, packet.payload(), packet.item)
            for packet in self._packets():
                recorder.write(packet.stream, packet.payload(), packet.item)
                if not topics.is_log(packet.stream):
                    scene_builder.add(packet.item)
            recorder.finish(result.to_json().encode())
        except BaseException:
            recorder.discard()
            raise

    def _make_header(self, output: Path) -> Header:
        header = self._original.header
        if self._anonymiser is not None:
            header = self._anonymiser.header()
        else:
            folder = self._original.path.parent
            written = header.written.model_copy(update={"path": relative_to(output, folder / header.written.path)})
            bench_path = header.bench_path and relative_to(output, folder / header.bench_path)
            header = header.model_copy(update={"written": written, "bench_path": bench_path})
        clip = Clip(start_ns=self._start_ns, end_ns=self._end_ns, format=header.run_format)
        return header.model_copy(update={"format": FORMAT, "resumed": None, "clip": clip})

    def _make_state(self) -> ClipState:
        recording = recording_with_state(self._original, self._start_ns)
        if recording is not self._original and self._original.header.start_ns <= self._end_ns:
            resumed_at = to_seconds(self._original.header.start_ns)
            raise InputError(f"this run was resumed at {resumed_at:g} s. A clip must lie before or after that time.")
        hosts = hosts_at(recording, self._start_ns)
        try:
            for _ in hosts.run(self._start_ns):
                pass
            saved = hosts.freeze(self._start_ns, self._end_ns, {_name_of(packet) for packet in self._span()})
        except (StepError, ValueError) as error:
            raise InputError(f"the state at {to_seconds(self._start_ns):g} s cannot be kept: {error}") from None
        return ClipState(hosts=saved, device_packets=self._device_packets(recording))

    def _device_packets(self, recording: Recording) -> list[PacketName]:
        sent = (packet for packet in self._span() if not topics.is_log(packet.stream))
        header = recording.header
        if header.clip is not None:
            known = set(ClipState.of(recording).device_packets)
            return [name for name in map(_name_of, sent) if name in known]
        if not header.devices:
            return []
        if header.clock == "paced":
            hosts = {packet.origin.host for packet in recording.packets(Log.JOURNAL)}
            return [_name_of(packet) for packet in sent if packet.origin.host in hosts]
        # In lockstep one host sends for both an agent and its devices, so only decoding again tells which is which.
        decoded = set(self._decoded_messages(recording))
        return [
            _name_of(packet)
            for packet in sent
            if (packet.item.source == Source.MEASURED if isinstance(packet.item, Frame) else packet.item in decoded)
        ]

    def _decoded_messages(self, recording: Recording) -> Iterator[Message]:
        for t_ns, packets in recorded_input(
            recording, recording.scenario, recording.header.devices, self._start_ns, [], []
        ):
            if t_ns > self._end_ns + LATEST_ARRIVAL_NS:
                return
            for stream, item, origin in packets:
                is_a_devices = not topics.is_log(stream) and not topics.is_operators_message(item, origin)
                if isinstance(item, Message) and is_a_devices and item.sender not in recording.header.outside:
                    yield item

    def _packets(self) -> Iterator[Sent]:
        for packet in itertools.chain(self._lead_in, self._span()):
            item: Frame | Message | None = packet.item
            if isinstance(item, Message) and packet.stream == Log.ORDER:
                item = dataclasses.replace(item, json=to_json(item.body | {"proofs": {}}))
            if isinstance(item, Message) and self._anonymiser is not None and topics.is_log(packet.stream):
                item = self._anonymiser.record(packet.stream, item)
            if item is not None:
                yield packet._replace(item=item)

    def _span(self) -> Iterator[Sent]:
        """In lockstep a device's pose is sent after its stamp, and belongs to the time at which it was sent."""
        packets = self._original.packets(*_KEPT, start_ns=self._start_ns - LATEST_ARRIVAL_NS, end_ns=self._end_ns + 1)
        for stream, _, item, origin in packets:
            if self._start_ns <= item.sent_ns <= self._end_ns:
                yield Sent(stream, item, origin)

    def _what_still_holds(self) -> Iterator[Sent]:
        """The latest poses, latched messages, decisions and timing reports before the start, and all the orders."""
        scenario = self._original.scenario
        items = self._original.scene_builder(self._start_ns - 1).minimal_items()
        held = [Sent(topics.stream_for(item, scenario), item, _NOBODY) for item in items]
        latest: dict[object, Sent] = {}
        records = self._original.packets(Log.DECISION, Log.TIMING, Log.ORDER, end_ns=self._start_ns)
        for stream, _, item, origin in records:
            decision = as_decision(item) if stream == Log.DECISION else None
            key = (decision.agent, decision.stage) if decision else origin if stream == Log.ORDER else origin.host
            latest[stream, key] = Sent(stream, item, origin)
        earlier = (packet for packet in (*held, *latest.values()) if packet.item.sent_ns < self._start_ns)
        return iter(sorted(earlier, key=lambda packet: packet.item.stamp_ns))

    def _concerns_the_span(self, finding: Finding) -> bool:
        """A problem makes all that follows it invalid. A stop at a fence fails only the time in which it happened."""
        start, end = to_seconds(self._start_ns), to_seconds(self._end_ns)
        if isinstance(finding, Problem) and finding.kind in FAILING_KINDS:
            return start <= finding.t <= end
        return finding.t < end or end >= self._original.duration  # A crash is dated after the last whole step.

    def _as_records(self, findings: Iterable[Finding]) -> Iterator[Sent]:
        for serial, finding in enumerate(findings):
            stream = topics.for_finding(finding)
            yield Sent(stream, Message(stream.subject, CENTER, 0, serial, to_json(finding)), Origin(0, serial))


def _name_of(packet: Sent) -> PacketName:
    return packet.origin.host, packet.stream, packet.origin.serial
