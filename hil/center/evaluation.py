"""Passes a live run's packets to the judge and to the recording, and makes the result of what they found."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from hil.analysis.checks import classes_named_by
from hil.analysis.judge import Judgement
from hil.analysis.result import Result
from hil.analysis.result_builder import ResultBuilder
from hil.analysis.run_totals import RunTotals
from hil.center.background_judge import BackgroundJudge
from hil.center.run_plan import RunPlan
from hil.core.findings import Finding, Problem
from hil.core.messages import Frame, Message
from hil.core.user_code.classes import is_built_in
from hil.wire.operator_protocol import CheckStatus


class Evaluation:
    """Entering it opens the recording and starts the judge. Its coroutines raise `HilError` if the judge fails."""

    def __init__(self, plan: RunPlan, run: str, recording: Path | None) -> None:
        self._plan = plan
        self._run = run
        self._recording = recording
        self._results = ResultBuilder(plan.scenario, plan.lockstep_inputs)
        self._judge = BackgroundJudge(plan.scenario, plan.source.project, plan.bench.file.timeouts.host)
        self._judgement: Judgement | None = None
        self.scene_builder = self._results.scene_builder

    def __enter__(self) -> Self:
        if self._recording is not None:
            self._results.start_recording(self._recording, self._plan.header(self._run, self._recording))
        self._judge.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._judge.close()

    @property
    def judges_user_code_here(self) -> bool:
        """True if a check of the user's own runs in this process."""
        classes = classes_named_by(*self._plan.scenario.checks)
        return not self._judge.is_isolated and not all(map(is_built_in, classes))

    def statuses(self) -> tuple[CheckStatus, ...]:
        return self._judge.latest.statuses

    def add_packet(self, stream: str, payload: bytes, item: Frame | Message) -> Problem | None:
        """Returns a problem, once, if the recording cannot be written."""
        self._judge.add(stream, item)
        return self._results.add_packet(stream, payload, item)

    def add_findings(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self._results.add_finding(finding)

    def hurry(self) -> None:
        self._judge.hurry()

    async def judge(self) -> int | None:
        """Judge all packets so far. With `end_early`, returns the time at which every check was decided, if any."""
        return (await self._judge.catch_up()).may_end_ns

    async def judge_to_the_end(self, end_ns: int) -> None:
        self._judgement = (await self._judge.catch_up(end_ns)).judgement

    def result(self, end_ns: int, totals: RunTotals, wall_seconds: float, dropped: dict[str, int]) -> Result:
        judgement = self._judgement or Judgement.none(self._plan.scenario, end_ns, "the checks did not finish")
        return self._results.finish(judgement, totals, wall_seconds, dropped)

    def abandon(self, error: BaseException, has_failed_host: bool, totals: RunTotals) -> None:
        """The run never started. Its recording is kept only if it has device input that may explain a host's failure.

        The error's message then names the file.
        """
        if self._recording is None or not (has_failed_host and self._results.has_device_input):
            self._results.discard_recording()
            return
        self._results.add_finding(Problem("crash", 0.0, str(error)))
        self._results.finish(Judgement.none(self._plan.scenario, 0, "the run never started"), totals, 0.0, {})
        error.args = (f"{error}\nWhat the devices sent is kept in {self._recording}.",)
