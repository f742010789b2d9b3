"""Records a run, live or rerun, and computes its result."""

from collections.abc import Iterable
from pathlib import Path

from hil.analysis.input_digest import InputDigest
from hil.analysis.judge import Judgement
from hil.analysis.measures import Measures
from hil.analysis.result import Result
from hil.analysis.run_totals import RunTotals
from hil.analysis.verdict import Statistics, decide
from hil.core.errors import HilError
from hil.core.findings import Finding, Problem
from hil.core.messages import Frame, Message, to_json
from hil.core.scenario import Scenario
from hil.core.scene import SceneBuilder
from hil.core.time import to_seconds
from hil.record.findings import FINDING_STREAMS, decode_finding
from hil.record.header import Header
from hil.record.writer import Recorder
from hil.wire import codec, topics
from hil.wire.codec import Origin
from hil.wire.topics import Log


class ResultBuilder:
    def __init__(self, scenario: Scenario, lockstep_inputs: Iterable[str]) -> None:
        """`lockstep_inputs` are the entries whose devices or outside programs run in lockstep."""
        self.scene_builder = SceneBuilder(scenario)
        """The run's one live scene. The recording's keyframes and the displays are made from it."""
        self.has_device_input = False
        self._scenario = scenario
        self._measures = Measures()
        self._input_digest = InputDigest(scenario, lockstep_inputs)
        self._findings: list[Finding] = []
        self._path: Path | None = None
        self._recorder: Recorder | None = None
        self._latest_ns = 0

    def start_recording(self, path: Path, header: Header) -> None:
        self._recorder = Recorder(path, header, self.scene_builder)
        self._path = path

    def keep_clip_state(self, state: bytes) -> None:
        if self._recorder is not None:
            self._recorder.write_clip_state(state)

    def discard_recording(self) -> None:
        if self._recorder is not None:
            self._recorder.discard()

    def add_packet(self, stream: str, payload: bytes, item: Frame | Message) -> Problem | None:
        """Returns a problem the first time that the recording cannot be written."""
        self._latest_ns = item.stamp_ns
        problem = None
        try:
            if self._recorder is not None:
                self._recorder.write(stream, payload, item)
        except HilError as error:
            problem = self._stop_recording(error)
        if not topics.is_log(stream):
            self.scene_builder.add(item)
            self._input_digest.add(item)
            if isinstance(item, Message):
                self._measures.add(item)
        elif isinstance(item, Message):
            self._read_log(stream, item)
        return problem

    def add_finding(self, finding: Finding) -> None:
        """Add and record a finding that no packet carries."""
        stream = topics.for_finding(finding)
        serial = len(self._findings)
        record = Message(stream.subject, topics.CENTER, self._latest_ns, serial, to_json(finding))
        self.add_packet(stream, codec.encode_message(record, Origin(0, serial)), record)

    def finish(self, judgement: Judgement, totals: RunTotals, wall_seconds: float, dropped: dict[str, int]) -> Result:
        """Decide the verdict, and close the recording with it."""
        statistics = Statistics(
            digest=totals.digest(self._input_digest.value()),
            wall_seconds=wall_seconds,
            agent_steps=totals.agent_steps,
            ticks=totals.ticks,
            missed_ticks=totals.missed_ticks,
            dropped=dropped,
            measures=self._measures.summary(judgement.end_ns),
            recording=None if self._path is None else str(self._path),
        )
        result = decide(self._scenario, judgement, self._findings, statistics)
        try:
            if self._recorder is not None:
                self._recorder.finish(result.to_json().encode())
        except HilError as error:
            self._stop_recording(error)
            return decide(self._scenario, judgement, self._findings, statistics)
        return result

    def _read_log(self, stream: str, record: Message) -> None:
        if stream in FINDING_STREAMS:
            self._findings.append(decode_finding(stream, record))
        elif stream == Log.RAW and not self.has_device_input:
            self.has_device_input = record.body["what"] == "in"

    def _stop_recording(self, error: HilError) -> Problem:
        self._recorder = None
        problem = Problem("recording", to_seconds(self._latest_ns), str(error))
        self._findings.append(problem)
        return problem
