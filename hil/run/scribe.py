"""Takes down a run, live or run again: records it, follows its scene, gathers its findings and draws up its result."""

from pathlib import Path

from hil.analysis.judge import Judgement
from hil.analysis.measures import Measures
from hil.analysis.result import Result
from hil.analysis.verdict import Statistics, decide
from hil.center.collector import Tally
from hil.core.errors import HilError
from hil.core.findings import Finding, Problem, subject_of
from hil.core.messages import Frame, Message, to_json
from hil.core.scenario import Scenario
from hil.core.scene import Onlooker
from hil.core.time import to_seconds
from hil.record.findings import FINDING_STREAMS, decode_finding
from hil.record.header import Header
from hil.record.writer import Recorder
from hil.wire import codec, topics
from hil.wire.codec import Origin


class Scribe:
    def __init__(self, scenario: Scenario) -> None:
        self.onlooker = Onlooker(scenario)
        self.has_device_input = False
        self._scenario = scenario
        self._measures = Measures()
        self._findings: list[Finding] = []
        self._path: Path | None = None
        self._recorder: Recorder | None = None
        self._latest_ns = 0

    def record(self, path: Path, header: Header) -> None:
        self._path, self._recorder = path, Recorder(path, header)

    def discard(self) -> None:
        """For a run that never started."""
        if self._recorder is not None:
            self._recorder.discard()

    def take_down(self, stream: str, payload: bytes, item: Frame | Message) -> Problem | None:
        """Returns a problem, once, if the recording cannot be written."""
        self._latest_ns = item.stamp_ns
        if not stream.startswith("log/"):
            self.onlooker.add(item)
            if isinstance(item, Message):
                self._measures.add(item)
        elif isinstance(item, Message):
            if stream in FINDING_STREAMS:
                self._findings.append(decode_finding(item))
            elif stream == "log/raw" and not self.has_device_input:
                self.has_device_input = item.body["what"] == "in"
        try:
            if self._recorder is not None:
                self._recorder.write(stream, payload, item)
        except HilError as error:
            return self._lose_the_recording(error)
        return None

    def add(self, finding: Finding) -> None:
        """Take down a finding that no packet carries."""
        number = len(self._findings)
        record = Message(subject_of(finding), topics.CENTER, self._latest_ns, number, to_json(finding))
        self.take_down(f"log/{record.subject}", codec.encode_message(record, Origin(0, number)), record)

    def conclude(self, judgement: Judgement, tally: Tally, wall_seconds: float, dropped: dict[str, int]) -> Result:
        """Decide the verdict, and close the recording with it."""
        statistics = Statistics(
            digest=tally.digest(),
            wall_seconds=wall_seconds,
            agent_steps=tally.agent_steps,
            ticks=tally.ticks,
            missed_ticks=tally.missed_ticks,
            dropped=dropped,
            measures=self._measures.summary(judgement.end_ns),
            recording=None if self._path is None else str(self._path),
        )
        result = decide(self._scenario, judgement, self._findings, statistics)
        try:
            if self._recorder is not None:
                self._recorder.finish(result.to_json().encode())
        except HilError as error:
            self._lose_the_recording(error)
            return decide(self._scenario, judgement, self._findings, statistics)
        return result

    def _lose_the_recording(self, error: HilError) -> Problem:
        self._recorder = None
        self._findings.append(problem := Problem("recording", to_seconds(self._latest_ns), str(error)))
        return problem
