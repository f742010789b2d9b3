"""Takes down a run, live or run again: records it, judges it, follows its scene, and draws up its result."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

from hil.analysis.judge import Judge
from hil.analysis.result import NO_CHECKS, CheckResult, Result
from hil.center.collector import Tally
from hil.center.requests import CheckStatus
from hil.core.errors import HilError
from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.core.scene import Onlooker
from hil.core.time import to_seconds
from hil.record.header import Header
from hil.record.writer import Recorder


class Scribe:
    def __init__(self, scenario: Scenario) -> None:
        self.judge, self.onlooker = Judge(scenario), Onlooker(scenario)
        self._scenario = scenario
        self._path: Path | None = None
        self._recorder: Recorder | None = None
        self._failure: str | None = None
        self._end_ns = 0
        self._checks: tuple[CheckResult, ...] = ()

    def record(self, path: Path, header: Header) -> None:
        self._path, self._recorder = path, Recorder(path, header)

    def discard(self) -> None:
        """For a run that never started."""
        if self._recorder is not None:
            self._recorder.discard()

    def take_down(self, stream: str, payload: bytes, item: Frame | Message) -> None:
        """Raises `HilError`, once, if the recording cannot be written."""
        self.judge.add(stream, item)
        if not stream.startswith("log/"):
            self.onlooker.add(item)
        if self._recorder is not None:
            try:
                self._recorder.write(stream, payload, item)
            except HilError as error:
                self._recorder, self._failure = None, str(error)
                raise

    def statuses(self) -> tuple[CheckStatus, ...]:
        waiting = self.judge.waiting()
        return tuple(
            CheckStatus(
                name=name,
                passed=outcome.passed,
                waiting=bool(waiting[name]) or (outcome.t is None and outcome.value is None),
                detail=outcome.detail,
                margin=outcome.margin,
            )
            for name, outcome in self.judge.outcomes().items()
        )

    def close_checks(self, end_ns: int) -> tuple[CheckResult, ...]:
        self.judge.finish(end_ns)
        outcomes = self.judge.outcomes().items()
        self._end_ns = end_ns
        self._checks = tuple(CheckResult(name, **dataclasses.asdict(outcome)) for name, outcome in outcomes)
        return self._checks

    def conclude(
        self, tally: Tally, wall_seconds: float, problems: Iterable[str], notes: Iterable[str], dropped: dict[str, int]
    ) -> Result:
        """Close the recording, after the checks."""
        scenario = self._scenario
        problems = tuple(dict.fromkeys(filter(None, [*problems, self._failure, self.judge.lack_of_data()])))
        result = Result(
            verdict="invalid" if problems else "pass" if all(check.passed for check in self._checks) else "fail",
            digest=tally.digest(),
            scenario=scenario.name,
            seed=scenario.seed,
            sim_seconds=to_seconds(self._end_ns),
            wall_seconds=wall_seconds,
            agent_steps=tally.agent_steps,
            ticks=tally.ticks,
            missed_ticks=tally.missed_ticks,
            checks=self._checks,
            measures=self.judge.measures.summary(self._end_ns),
            problems=problems,
            notes=tuple(dict.fromkeys([*[NO_CHECKS] * (not scenario.checks), *scenario.warnings, *notes])),
            dropped=dropped,
            recording=None if self._path is None else str(self._path),
        )
        try:
            if self._recorder is not None:
                self._recorder.finish(result.to_json().encode())
        except HilError as error:
            return dataclasses.replace(result, verdict="invalid", problems=(*problems, str(error)))
        return result
