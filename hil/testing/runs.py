"""The runs of one test: starts them on the session's bench, and turns their verdicts into the test's."""

import contextlib
import difflib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self, cast

import pytest

from hil.analysis.explanation import explain_check, explain_problems, particulars, time_judged
from hil.analysis.result import VERDICTS, Result, Verdict
from hil.center.locks.machine import turn
from hil.core.errors import DeviceAbsent, HilError, InputError, suggest
from hil.core.settings import SHORTEST_PERIOD
from hil.core.text import printable
from hil.core.time import parse_duration, to_seconds
from hil.record.paths import new_recording_path
from hil.run.run import Run
from hil.testing.lab import LAB, Lab, for_pytest
from hil.testing.return_run import bring_to_rest
from hil.testing.starts import Starts, remembering_poses

if TYPE_CHECKING:
    from hil.core.scene import Scene

DEVICE_PROPERTY = "hil_device"
_ALIKE = 0.75  # difflib's ratio, from which on two names may be one with a typing error
_FIRST_REPORT = 0.1  # seconds in which the device host passes on what each device said last


class RunUnderTest(Run):
    def __init__(self, scenario: Path, expect: Verdict, may_arm: bool, **options: Any) -> None:
        self.expect, self._may_arm = expect, may_arm
        self._was_waited_for = self._was_looked_at = False
        super().__init__(scenario, **options)

    def wait(self) -> Result:
        self._was_waited_for = True
        return super().wait()

    def finish(self) -> Result:
        if self.plan.bench.devices and not self.plan.fake:
            bring_to_rest(self)
        return super().finish()

    def scene(self) -> "Scene":
        """Devices are reported only while the clock runs, so on a bench the first look starts it."""
        self._was_looked_at = True
        if self.plan.bench.devices and super().scene().t == 0:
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

    def is_as_expected(self, result: Result) -> bool:
        if result.verdict == "unchecked" and self.expect == "pass":
            return self._was_looked_at  # The test's own assertions are then its checks.
        return result.verdict == self.expect and not self.lack_of_evidence(result)

    def lack_of_evidence(self, result: Result) -> str | None:
        """Why the run says nothing about the test, although it is valid or was expected not to be."""
        if any(problem.kind == "no_time" for problem in result.problem_details):
            return "the test never let its run advance. Call wait(), advance() or wait_until()."
        if result.verdict == "unchecked" and self.expect == "pass" and not self._was_looked_at:
            return "nothing was checked. Give the scenario `checks`, or assert something about its scene()."
        if result.verdict == self.expect == "fail" and all(check.pending for check in result.failed_checks):
            return "no check has failed yet: those that did not pass still had time. wait() runs to the end."
        return None

    def findings(self, result: Result) -> list[str]:
        """What a test's failure says about this run."""
        lines = [*explain_problems(result), *filter(None, [self.lack_of_evidence(result)])]
        if self.expect not in ("pass", result.verdict):
            lines.append(f"the verdict is '{result.verdict}', and the test expects '{self.expect}'")
        if result.verdict == "fail":
            lines += [line for check in result.failed_checks for line in explain_check(check)]
            if result.sim_seconds < to_seconds(self.plan.scenario.duration_ns) and not self._was_waited_for:
                lines.append("note: the checks saw only the time that the test ran for. wait() runs to the end.")
        return [for_pytest(line) for line in [*lines, *particulars(result)]]

    def _advance_unless_over(self, duration: float) -> bool:
        """To ask first would not do: on a bench the run can end at any moment."""
        try:
            self.advance(duration)
        except HilError:
            if self.is_running:
                raise
            return False
        return True


class Runs:
    """The fixture `hil_run`."""

    def __init__(self, item: pytest.Item) -> None:
        self.has_failed = self.proves_nothing = self.was_called = False
        self.summary: list[str] = []
        """The verdict, the time judged and the notes of each run that has been judged."""
        self.look_alikes: dict[str, str] = {}
        """For each simulated agent whose name is much like that of a device of the bench, that device."""
        self._item = item
        self._lab = item.config.stash.get(LAB, None)
        self._runs: list[RunUnderTest] = []
        self._judged = 0
        self._disposable: list[Path] = []
        """The recordings that can be made again."""
        self._on_devices: contextlib.ExitStack | None = None
        """Holds its latest run with real devices, once the test has the turn on the bench."""
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._item.stash[RUNS] = cast(Runs, self)
        return self

    def __exit__(self, *exception: object) -> None:
        """A run that a fixture started or left unjudged is judged here, which makes its failure an error."""
        __tracebackhide__ = True
        with self._resources:
            if self.was_called:
                self.judge(None)
            else:
                self.judge_unfinished()
        for recording in () if self.has_failed else self._disposable:
            recording.unlink(missing_ok=True)

    def __call__(self, scenario: str | Path, *, expect: Verdict = "pass", **options: Any) -> RunUnderTest:
        """Start a scenario, whose path is relative to the test's file. The options are those of `hil.Run`."""
        __tracebackhide__ = True
        try:
            is_unnamed = options.get("record", True) is True
            make_run = self._prepare(self._item.path.parent / scenario, expect, options)
            run = (
                self._resources.enter_context(make_run()) if self._lab is None else self._start_on(self._lab, make_run)
            )
        except HilError as error:
            self._give_up([for_pytest(line) for line in str(error).split("\n")])
        plan = run.plan
        if is_unnamed and (plan.fake or not (plan.bench.devices or plan.bench.file.outside)):
            self._disposable.append(options["record"])
        self._runs.append(run)
        return run

    def judge(self, failure: BaseException | None) -> None:
        """End the runs where they stand. Raises if they fail the test, and adds to a failure that it already has."""
        results = self._finish()
        wrong = {run: result for run, result in results.items() if not run.is_as_expected(result)}
        shown = results if failure else wrong
        self._item.user_properties += [("hil_recording", r.recording) for r in shown.values() if r.recording]
        lines = [line for run, result in shown.items() for line in run.findings(result)]
        if any(result.verdict == "invalid" for result in wrong.values()) or (
            failure is None and any(run.lack_of_evidence(result) for run, result in wrong.items())
        ):
            self._give_up(lines + [printable(f"the test then failed with {failure!r}")] * bool(failure))
        if failure is not None and lines:
            failure.add_note("\n".join(lines))
        elif wrong:
            pytest.fail("\n".join(lines), pytrace=False)

    def judge_unfinished(self) -> None:
        """For a test that was skipped. That excuses what its runs have yet to do, but not what has gone wrong."""
        wrong = {run: r for run, r in self._finish().items() if r.verdict != run.expect and _has_gone_wrong(r)}
        self._item.user_properties += [("hil_recording", r.recording) for r in wrong.values() if r.recording]
        lines = [line for run, result in wrong.items() for line in run.findings(result)]
        if any(result.verdict == "invalid" for result in wrong.values()):
            self._give_up(lines)
        if wrong:
            pytest.fail("\n".join(lines), pytrace=False)

    def _finish(self) -> dict[RunUnderTest, Result]:
        """The results of the runs that have not been judged yet."""
        runs, self._judged = self._runs[self._judged :], len(self._runs)
        results = {run: run.finish() for run in runs}
        for result in results.values():
            properties = [("hil_verdict", result.verdict), ("hil_judged_seconds", str(result.judged_seconds))]
            properties += [("hil_problem", for_pytest(problem)) for problem in result.problems]
            self._item.user_properties += [*properties, *(("hil_note", for_pytest(note)) for note in result.notes)]
            lines = [f"{result.verdict}, {time_judged(result)}", *(f"  note: {note}" for note in result.notes)]
            lines += [f"  {check.name}: {check.detail}" for check in result.checks if check.odometry]
            self.summary += map(for_pytest, lines)
        return results

    def _prepare(self, scenario: Path, expect: Verdict, options: dict[str, Any]) -> Callable[..., RunUnderTest]:
        __tracebackhide__ = True
        if expect not in VERDICTS:
            raise InputError(f"expect: {expect!r} is not a verdict. {suggest(expect, VERDICTS)}")
        if wiring := options.keys() & {"bench", "fake", "arm"}:
            raise InputError(f"a test does not choose its wiring. Start pytest with --hil-{min(wiring)} instead.")
        if options.get("record", True) is True:
            options["record"] = self._new_recording(self._item.name)
        if (lab := self._lab) is not None:
            if lab.bench.devices and (options.get("clock") == "lockstep" or options.get("speed") not in (None, 1)):
                pytest.skip("it sets its own clock, and devices keep to the wall clock")
            options |= {"bench": lab.bench, "fake": lab.fake, "arm": lab.arm}
        may_arm = lab is None or lab.arm or lab.fake
        return functools.partial(RunUnderTest, scenario, expect, may_arm, **{"paused": True, **options})

    def _new_recording(self, title: str) -> Path:
        return self._item.config.invocation_params.dir / new_recording_path(title)

    def _start_on(self, lab: Lab, make_run: Callable[..., RunUnderTest]) -> RunUnderTest:
        __tracebackhide__ = True
        run = make_run()
        agents = frozenset(run.plan.bench.devices)
        simulated = [entry.id for entry in run.plan.scenario.entries if entry.id not in agents]
        for device in sorted(lab.bench.devices.keys() - agents):
            self.look_alikes |= dict.fromkeys(difflib.get_close_matches(device, simulated, cutoff=_ALIKE), device)
        if lab.bench.devices and not agents:
            pytest.skip(printable(f"the bench {lab.name} has no device for any agent of this scenario"))
        lab.require(agents)
        try:
            if agents and not lab.fake:
                run = self._start_on_devices(lab, run, make_run)
            else:
                self._resources.enter_context(run)
        except DeviceAbsent as absence:
            lab.absences[agents] = str(absence)
            lab.miss(str(absence))
        self._item.user_properties += [(DEVICE_PROPERTY, agent) for agent in sorted(agents)]
        return run

    def _start_on_devices(self, lab: Lab, run: RunUnderTest, make_run: Callable[..., RunUnderTest]) -> RunUnderTest:
        """The run is made anew if a robot does not stand exactly where its scenario says."""
        if not all(earlier.has_ended() for earlier in self._runs):
            raise InputError("this test's last run still has the bench. End it first, with finish() or wait().")
        if self._on_devices is None:
            self._resources.enter_context(turn(lab.bench, wait=True))
            self._on_devices = self._resources.enter_context(contextlib.ExitStack())
        self._on_devices.close()
        starts = Starts(lab, run.plan)
        bench = starts.reach(self._new_recording(f"return-for-{self._item.name}"))
        self._item.user_properties += [("hil_note", for_pytest(note)) for note in starts.notes]
        self.summary += map(for_pytest, starts.notes)
        if bench.starts:
            run = make_run(bench=bench)
        self._on_devices.enter_context(remembering_poses(lab.session, run))
        return run

    def _give_up(self, lines: list[str]) -> NoReturn:
        """Make the test an error, as opposed to a failure."""
        self.proves_nothing = True
        raise pytest.fail.Exception("\n".join(lines), pytrace=False) from None


def _has_gone_wrong(result: Result) -> bool:
    has_problem = any(problem.kind != "no_time" for problem in result.problem_details)
    return has_problem or (result.verdict == "fail" and not all(check.pending for check in result.failed_checks))


RUNS = pytest.StashKey[Runs]()
