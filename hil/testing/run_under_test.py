"""A run as a test sees it: with `wait_until`, and with the verdict that the test expects."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hil.analysis.explanation import explain_accounts, explain_check, explain_problems, run_details
from hil.analysis.result import Result, Verdict
from hil.core.errors import HilError
from hil.core.settings import SHORTEST_PERIOD
from hil.core.time import parse_duration, to_seconds
from hil.run.run import Run
from hil.testing.bench_setup import for_pytest
from hil.testing.return_run import bring_to_rest

if TYPE_CHECKING:
    from hil.core.scene import Scene

_FIRST_REPORT = 0.1  # seconds that the device host needs to publish each device's latest reading


class RunUnderTest(Run):
    def __init__(self, scenario: Path, expect: Verdict, may_arm: bool, **options: Any) -> None:
        self.expect = expect
        self._may_arm = may_arm
        self._was_waited_for = False
        self._was_scene_read = False
        super().__init__(scenario, **options)

    def wait(self) -> Result:
        self._was_waited_for = True
        return super().wait()

    def finish(self) -> Result:
        if self.plan.bench.hardware and not self.plan.fake:
            bring_to_rest(self)
        return super().finish()

    def scene(self) -> "Scene":
        """Devices are reported only while the clock runs, so on a bench the first call starts the clock."""
        self._was_scene_read = True
        if (self.plan.has_paced_devices or self.plan.bench.hardware) and super().scene().t == 0:
            self._advance_unless_over(_FIRST_REPORT)
        return super().scene()

    def wait_until(
        self, condition: Callable[["Scene"], object], within: float | str, every: float | str = 0.1
    ) -> "Scene":
        """Run on until the condition holds, and return that scene. The test fails if it takes longer than `within`."""
        __tracebackhide__ = True
        limit = parse_duration(within)
        stride = max(parse_duration(every), SHORTEST_PERIOD)
        scene = self.scene()
        began = scene.t
        is_running = True
        while not condition(scene):
            left = round(began + limit - scene.t, 6)
            if left <= 0:
                raise AssertionError(f"the condition did not hold between {began:g} s and {scene.t:g} s")
            if not is_running:
                raise AssertionError(f"the run ended at {scene.t:g} s, before the condition held")
            is_running = self._advance_unless_over(min(stride, left))
            scene = self.scene()
        return scene

    def is_as_expected(self, result: Result) -> bool:
        if result.verdict == "unchecked" and self.expect == "pass":
            return self._was_scene_read  # The test's own assertions are then its checks.
        return result.verdict == self.expect and not self.lack_of_evidence(result)

    def has_gone_wrong(self, result: Result) -> bool:
        """True if the verdict is unexpected, for a reason other than that the run was ended early."""
        has_problem = any(problem.kind != "no_time" for problem in result.problem_details)
        has_failure = result.verdict == "fail" and not _are_failures_pending(result)
        return result.verdict != self.expect and (has_problem or has_failure)

    def lack_of_evidence(self, result: Result) -> str | None:
        """Why the run says nothing about the test, although it is valid or was expected not to be."""
        if any(problem.kind == "no_time" for problem in result.problem_details):
            return "the test never let its run advance. Call wait(), advance() or wait_until()."
        if result.verdict == "unchecked" and self.expect == "pass" and not self._was_scene_read:
            return "nothing was checked. Give the scenario `checks`, or assert something about its scene()."
        if result.verdict == "fail" and self.expect == "fail" and _are_failures_pending(result):
            return "no check has failed yet: those that did not pass still had time. wait() runs to the end."
        return None

    def findings(self, result: Result) -> list[str]:
        """The lines about this run in the message of a failed test."""
        lines = list(explain_problems(result))
        if reason := self.lack_of_evidence(result):
            lines.append(reason)
        if self.expect not in ("pass", result.verdict):
            lines.append(f"the verdict is '{result.verdict}', and the test expects '{self.expect}'")
        if result.verdict == "fail":
            lines += [line for check in result.failed_checks for line in explain_check(check)]
            if result.sim_seconds < to_seconds(self.plan.scenario.duration_ns) and not self._was_waited_for:
                lines.append("note: the checks saw only the time that the test ran for. wait() runs to the end.")
        return [for_pytest(line) for line in [*lines, *explain_accounts(result), *run_details(result)]]

    def _advance_unless_over(self, duration: float) -> bool:
        """Returns False if the run is over. Checking that first would be a race: on a bench it can end at any time."""
        try:
            self.advance(duration)
        except HilError:
            if self.is_running:
                raise
            return False
        return True


def _are_failures_pending(result: Result) -> bool:
    """True if every check that failed still had time to pass."""
    return all(check.pending for check in result.failed_checks)
