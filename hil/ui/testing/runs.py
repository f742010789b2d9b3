"""The runs of one test: starts them on the session's bench, and turns their verdicts into the test's."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self, cast, get_args

import pytest

from hil.analysis.result import Result, Verdict
from hil.center.requests import Reply
from hil.core.errors import Absent, HilError, InputError, suggest
from hil.core.settings import SHORTEST_PERIOD
from hil.core.time import parse_duration, to_seconds
from hil.run.launch import Run, new_recording_path
from hil.run.locks import turn
from hil.ui.testing.lab import LAB, Lab, for_pytest
from hil.ui.testing.modules import prefer_modules_in
from hil.ui.text import printable
from hil.ui.verdict import explain_check, explain_problems, particulars

if TYPE_CHECKING:
    from hil.core.scene import Scene

DEVICE_PROPERTY = "hil_device"
_FIRST_REPORT = 0.1  # seconds in which the device host passes on what each device said last


class RunUnderTest(Run):
    expect: Verdict = "pass"
    may_arm = True
    _was_waited_for = False

    def wait(self) -> Result:
        self._was_waited_for = True
        return super().wait()

    def scene(self) -> "Scene":
        """Devices are reported only while the clock runs, so on a bench the first look starts it."""
        if self.center.plan.bench.devices and super().scene().t == 0:
            self._advance_unless_over(_FIRST_REPORT)
        return super().scene()

    def wait_until(
        self, condition: Callable[["Scene"], object], within: float | str, every: float | str = 0.1
    ) -> "Scene":
        """Run on until the condition holds, and return that scene. The test fails if it takes longer than `within`."""
        __tracebackhide__ = True
        limit, stride = parse_duration(within), max(parse_duration(every), SHORTEST_PERIOD)
        began, is_running = (scene := self.scene()).t, True
        while not condition(scene):
            if (left := round(began + limit - scene.t, 6)) <= 0:
                raise AssertionError(f"the condition did not hold between {began:g} s and {scene.t:g} s")
            if not is_running:
                raise AssertionError(f"the run ended at {scene.t:g} s, before the condition held")
            is_running = self._advance_unless_over(min(stride, left))
            scene = self.scene()
        return scene

    def request(self, command: str, **arguments: Any) -> Reply:
        if command == "arm" and not self.may_arm:
            raise InputError("a test may arm a device only if pytest was started with --hil-arm.")
        return super().request(command, **arguments)

    def findings(self, result: Result) -> list[str]:
        """What a test's failure says about this run."""
        lines = explain_problems(result)
        if self.expect not in ("pass", result.verdict):
            lines.append(f"the verdict is '{result.verdict}', and the test expects '{self.expect}'")
        if result.verdict == "fail":
            lines += [line for check in result.checks if not check.passed for line in explain_check(check)]
            if result.sim_seconds < to_seconds(self.center.plan.scenario.duration_ns) and not self._was_waited_for:
                lines.append("note: the checks saw only the time that the test ran for. wait() runs to the end.")
        return [for_pytest(line) for line in [*lines, *particulars(result)]]

    def _advance_unless_over(self, duration: float) -> bool:
        """To ask first would not do: on a bench the run can end at any moment."""
        try:
            self.advance(duration)
        except HilError:
            conductor = self.center.take.conductor
            if conductor.phase == "running" and not conductor.is_stopping:
                raise
            return False
        return True


class Runs:
    """The fixture `hil_run`."""

    def __init__(self, item: pytest.Item, monkeypatch: pytest.MonkeyPatch) -> None:
        self.has_failed = self.proves_nothing = False
        self._item, self._monkeypatch = item, monkeypatch
        self._lab = item.config.stash.get(LAB, None)
        self._runs: list[RunUnderTest] = []
        self._recordings: list[Path] = []
        self._is_judged = self._has_turn = False
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._item.stash[RUNS] = cast(Runs, self)
        return self

    def __exit__(self, *exception: object) -> None:
        del self._item.stash[RUNS]
        self._resources.close()
        for recording in self._recordings if self._is_judged and not self.has_failed else ():
            recording.unlink(missing_ok=True)

    def __call__(self, scenario: str | Path, *, expect: Verdict = "pass", **options: Any) -> RunUnderTest:
        """Start a scenario, whose path is relative to the test's file. The options are those of `hil.Run`."""
        __tracebackhide__ = True
        try:
            run = self._prepare(self._item.path.parent / scenario, expect, options)
            if self._lab is not None:
                self._start_on(self._lab, run)
            else:
                self._resources.enter_context(run)
        except HilError as error:
            self._give_up([for_pytest(line) for line in str(error).split("\n")])
        self._runs.append(run)
        return run

    def judge(self, failure: BaseException | None) -> None:
        """End the runs where they stand. Raises if they fail the test, and adds to a failure that it already has."""
        results = {run: run.finish() for run in self._runs}
        self._is_judged = True
        wrong = {run: result for run, result in results.items() if result.verdict != run.expect}
        shown = results if failure else wrong
        self._item.user_properties += [("hil_recording", r.recording) for r in shown.values() if r.recording]
        lines = [line for run, result in shown.items() for line in run.findings(result)]
        if any(result.verdict == "invalid" for result in wrong.values()):
            self._give_up(lines + [printable(f"the test then failed with {failure!r}")] * bool(failure))
        if failure is not None and lines:
            failure.add_note("\n".join(lines))
        elif wrong:
            pytest.fail("\n".join(lines), pytrace=False)

    def _prepare(self, scenario: Path, expect: Verdict, options: dict[str, Any]) -> RunUnderTest:
        __tracebackhide__ = True
        if expect not in get_args(Verdict):
            raise InputError(f"expect: {expect!r} is not a verdict. {suggest(expect, get_args(Verdict))}")
        if wiring := options.keys() & {"bench", "fake", "arm"}:
            raise InputError(f"a test does not choose its wiring. Start pytest with --hil-{min(wiring)} instead.")
        if options.get("record", True) is True:
            options["record"] = self._new_recording()
        if (lab := self._lab) is not None:
            if lab.bench.devices and (options.get("clock") == "lockstep" or options.get("speed") not in (None, 1)):
                pytest.skip("it sets its own clock, and devices keep to the wall clock")
            options |= {"bench": lab.bench, "fake": lab.fake, "arm": lab.arm}
        prefer_modules_in(scenario.resolve().parent, self._monkeypatch)
        run = RunUnderTest(scenario, **{"paused": True, **options})
        run.expect, run.may_arm = expect, lab is None or lab.arm or lab.fake
        return run

    def _start_on(self, lab: Lab, run: Run) -> None:
        __tracebackhide__ = True
        agents = frozenset(run.center.plan.bench.devices)
        if lab.bench.devices and not agents:
            pytest.skip(printable(f"the bench {lab.name} has no device for any agent of this scenario"))
        lab.require(agents)
        if agents and not lab.fake:
            if not all(earlier.has_ended() for earlier in self._runs):
                raise InputError("this test's last run still has the bench. End it first, with finish() or wait().")
            if not self._has_turn:
                self._resources.enter_context(turn(lab.bench, wait=True))
                self._has_turn = True
        try:
            self._resources.enter_context(run)
        except Absent as absence:
            lab.absences[agents] = for_pytest(str(absence))
            pytest.skip(lab.absences[agents])
        self._item.user_properties += [(DEVICE_PROPERTY, agent) for agent in sorted(agents)]

    def _new_recording(self) -> Path:
        self._recordings.append(self._item.config.invocation_params.dir / new_recording_path(self._item.name))
        return self._recordings[-1]

    def _give_up(self, lines: list[str]) -> NoReturn:
        """Make the test an error, as opposed to a failure."""
        self.proves_nothing = True
        raise pytest.fail.Exception("\n".join(lines), pytrace=False) from None


RUNS = pytest.StashKey[Runs]()
