"""The fixture `hil_run`: starts a test's runs on the session's bench, and turns their verdicts into its outcome."""

import contextlib
import difflib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, Self, cast

import pytest

from hil.analysis.explanation import time_judged
from hil.analysis.result import VERDICTS, Result, Verdict
from hil.center.locks.machine import turn
from hil.core.errors import DeviceAbsent, HilError, InputError, suggest
from hil.core.text import printable
from hil.record.paths import new_recording_path
from hil.testing.bench_setup import BENCH_SETUP, BenchSetup, for_pytest
from hil.testing.run_under_test import RunUnderTest
from hil.testing.start_poses import StartPoses, remembering_poses

DEVICE_PROPERTY = "hil_device"
_SIMILAR = 0.75  # difflib's ratio, from which one name may be a misspelling of the other


class RunFixture:
    """The value of the fixture `hil_run`. Calling it starts a run."""

    def __init__(self, item: pytest.Item) -> None:
        self.has_failed = False
        self.is_error = False
        """If true, the test is reported as an error and not as a failure."""
        self.was_called = False
        """True once pytest has called the test function."""
        self.summary: list[str] = []
        """The verdict, the time judged and the notes of each run that has been judged."""
        self.look_alikes: dict[str, str] = {}
        """For each simulated agent whose name is much like that of a device of the bench, that device."""
        self._item = item
        self._setup = item.config.stash.get(BENCH_SETUP, None)
        self._runs: list[RunUnderTest] = []
        self._judged = 0
        self._disposable: list[Path] = []
        """The recordings that can be made again, and so are deleted if the test passes."""
        self._on_devices: contextlib.ExitStack | None = None
        """Holds the test's latest run with real devices. None until the test has the bench's turn lock."""
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._item.stash[RUN_FIXTURE] = cast(RunFixture, self)
        return self

    def __exit__(self, *exception: object) -> None:
        """A run that a fixture started or left unjudged is judged here, which makes its failure an error."""
        __tracebackhide__ = True
        with self._resources:
            self.judge(was_skipped=not self.was_called)
        if not self.has_failed:
            for recording in self._disposable:
                recording.unlink(missing_ok=True)

    def __call__(self, scenario: str | Path, *, expect: Verdict = "pass", **options: Any) -> RunUnderTest:
        """Start a scenario, whose path is relative to the test's file. The options are those of `hil.Run`."""
        __tracebackhide__ = True
        try:
            is_unnamed = options.get("record", True) is True
            make_run = self._prepare(self._item.path.parent / scenario, expect, options)
            if self._setup is None:
                run = self._resources.enter_context(make_run())
            else:
                run = self._start_on(self._setup, make_run)
        except HilError as error:
            self._raise_as_error([for_pytest(line) for line in str(error).split("\n")])
        plan = run.plan
        has_real_parts = plan.bench.has_programs_in_the_loop or (plan.bench.hardware and not plan.fake)
        can_be_made_again = plan.clock == "lockstep" or not has_real_parts
        if is_unnamed and can_be_made_again:
            self._disposable.append(options["record"])
        self._runs.append(run)
        return run

    def judge(self, failure: BaseException | None = None, *, was_skipped: bool = False) -> None:
        """End the runs now, and raise if they fail the test.

        If the test has already raised `failure`, the runs' findings are added to that exception. A skipped test is
        excused for what its runs have not done yet, but not for what has already gone wrong.
        """
        results = self._finish()
        if was_skipped:
            wrong = {run: result for run, result in results.items() if run.has_gone_wrong(result)}
        else:
            wrong = {run: result for run, result in results.items() if not run.is_as_expected(result)}
        shown = wrong if failure is None else results
        self._item.user_properties += [("hil_recording", r.recording) for r in shown.values() if r.recording]
        lines = [line for run, result in shown.items() for line in run.findings(result)]
        is_invalid = any(result.verdict == "invalid" for result in wrong.values())
        if failure is not None:
            if is_invalid:
                self._raise_as_error([*lines, printable(f"the test then failed with {failure!r}")])
            if lines:
                failure.add_note("\n".join(lines))
        elif is_invalid or any(run.lack_of_evidence(result) for run, result in wrong.items()):
            self._raise_as_error(lines)
        elif wrong:
            pytest.fail("\n".join(lines), pytrace=False)

    def _finish(self) -> dict[RunUnderTest, Result]:
        """End the runs that have not been judged yet, and return their results."""
        runs = self._runs[self._judged :]
        self._judged = len(self._runs)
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
        if (setup := self._setup) is not None:
            needs_fakes = options.get("clock") == "lockstep" and not setup.fake
            if setup.bench.hardware and (needs_fakes or options.get("speed") not in (None, 1)):
                pytest.skip("it sets its own clock, and devices keep to the wall clock")
            if options.get("clock") is None and options.get("speed") is None:
                options["clock"] = setup.clock
            options |= {"bench": setup.bench, "fake": setup.fake, "arm": setup.arm}
        may_arm = setup is None or setup.arm or setup.fake
        return functools.partial(RunUnderTest, scenario, expect, may_arm, **{"paused": True, **options})

    def _new_recording(self, title: str) -> Path:
        return self._item.config.invocation_params.dir / new_recording_path(title)

    def _start_on(self, setup: BenchSetup, make_run: Callable[..., RunUnderTest]) -> RunUnderTest:
        __tracebackhide__ = True
        run = make_run()
        agents = frozenset(run.plan.bench.devices)
        simulated = [entry.id for entry in run.plan.scenario.entries if entry.id not in agents]
        for device in sorted(setup.bench.devices.keys() - agents):
            self.look_alikes |= dict.fromkeys(difflib.get_close_matches(device, simulated, cutoff=_SIMILAR), device)
        if setup.bench.devices and not (agents or run.plan.bench.file.outside):
            pytest.skip(printable(f"the bench {setup.name} has no device for any agent of this scenario"))
        setup.require(agents)
        try:
            if agents and not setup.is_private:
                run = self._start_on_devices(setup, run, make_run)
            else:
                self._resources.enter_context(run)
        except DeviceAbsent as absence:
            setup.absences[agents] = str(absence)
            setup.report_absent(str(absence))
        self._item.user_properties += [(DEVICE_PROPERTY, agent) for agent in sorted(agents)]
        return run

    def _start_on_devices(
        self, setup: BenchSetup, run: RunUnderTest, make_run: Callable[..., RunUnderTest]
    ) -> RunUnderTest:
        """The run is created again if a robot does not stand exactly where its scenario says."""
        if not all(earlier.has_ended() for earlier in self._runs):
            raise InputError("this test's last run still has the bench. End it first, with finish() or wait().")
        if self._on_devices is None:
            self._resources.enter_context(turn(setup.bench, wait=True))
            self._on_devices = self._resources.enter_context(contextlib.ExitStack())
        self._on_devices.close()
        starts = StartPoses(setup, run.plan)
        bench = starts.reach(self._new_recording(f"return-for-{self._item.name}"))
        self._item.user_properties += [("hil_note", for_pytest(note)) for note in starts.notes]
        self.summary += map(for_pytest, starts.notes)
        if bench.starts:
            run = make_run(bench=bench)
        self._on_devices.enter_context(remembering_poses(setup.session, run))
        return run

    def _raise_as_error(self, lines: list[str]) -> NoReturn:
        """Make the test an error, as opposed to a failure."""
        self.is_error = True
        raise pytest.fail.Exception("\n".join(lines), pytrace=False) from None


RUN_FIXTURE = pytest.StashKey[RunFixture]()
