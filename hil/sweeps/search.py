"""Searches seeds and values for a run that fails, and shrinks the one that it finds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from hil.analysis.result import CheckResult, Verdict
from hil.core.errors import InputError
from hil.sweeps.design import MOST_RUNS, Parameters, Range, Trial, Variations, assignments_of, parse_parameters
from hil.sweeps.optimiser import Optimiser
from hil.sweeps.runner import Runner, Runs
from hil.sweeps.shrinking import Failure, shrink
from hil.sweeps.statistics.table import Cell

_LARGEST_BATCH = 1000

Progress = Callable[[Literal["searching", "shrinking"], str], None]
"""Called after each run, with the stage of the search and a short summary."""


@dataclass(frozen=True)
class Case:
    """One run of a search, with the check that failed in it, or else came nearest to that."""

    seed: Cell
    values: dict[str, Cell]
    check: CheckResult
    command: str


@dataclass
class Search:
    runs: int = 0
    """Up to and including the first that failed."""
    invalid: int = 0
    problem: str | None = None
    """Why the first invalid run was invalid, and its command."""
    failing: Case | None = None
    shrunk: Failure | None = None
    nearest: dict[str, Case] = field(default_factory=dict)
    """For each check, the passed run in which its margin was least."""

    @property
    def verdict(self) -> Verdict:
        if self.failing is not None:
            return "fail"
        return "invalid" if self.invalid else "pass"


class Searcher:
    """The constructor raises `InputError` for bad options, before anything runs."""

    def __init__(self, runner: Runner, vary: Variations, runs: int, batch: int, first_seed: int) -> None:
        if not 1 <= runs <= MOST_RUNS:
            raise InputError(f"--runs must lie between 1 and {MOST_RUNS:,}.")
        if not 1 <= batch <= _LARGEST_BATCH:
            raise InputError(f"--batch must lie between 1 and {_LARGEST_BATCH:,}.")
        if not 0 <= first_seed < 2**62:
            raise InputError("--seed must be a whole number from 0 on.")
        if not runner.base.scenario.checks:
            raise InputError("the scenario has no checks, so a search has no margins to go by.")
        self.parameters = parse_parameters(vary, runner.accepts)
        _refuse_bad_values(runner, self.parameters, first_seed)
        self._runner = runner
        self._runs = runs
        self._batch = batch
        self._optimiser = Optimiser(self.parameters, first_seed)

    def search(self, progress: Progress) -> Search:
        with self._runner.started(self.parameters) as runs:
            search, failure = self._first_failure(runs, progress)
            if failure is not None:
                bench = self._runner.bench
                keep = {*bench.devices, *bench.file.outside}
                search.shrunk = shrink(
                    failure, runs, self._batch, keep, lambda: progress("shrinking", failure.check.name)
                )
        return search

    def _first_failure(self, runs: Runs, progress: Progress) -> tuple[Search, Failure | None]:
        runner = self._runner
        search = Search()
        nearest = search.nearest
        while search.runs < self._runs:
            trials = self._optimiser.ask(min(self._batch, self._runs - search.runs))
            outcomes = runs.in_order(trials, lambda trial: runner.variant(self._assignments(trial), trial.seed))
            for trial, outcome in zip(trials, outcomes, strict=True):
                search.runs += 1
                if outcome.failed:
                    search.failing = self._case(trial, outcome.failed[0])
                    return search, Failure(runner.variant(self._assignments(trial), trial.seed), outcome.failed[0])
                if outcome.problem:
                    search.invalid += 1
                    command = runner.command(self._assignments(trial), trial.seed)
                    search.problem = search.problem or f"{outcome.problem} ({command})"
                else:
                    self._optimiser.tell(trial, outcome.checks)
                    for check in outcome.checks:
                        least = nearest[check.name].check.margin if check.name in nearest else None
                        if check.margin is not None and (least is None or check.margin < least):
                            nearest[check.name] = self._case(trial, check)
                margins = (f"{name} {case.check.margin:.3g}" for name, case in list(nearest.items())[:3])
                progress("searching", f"least margins: {', '.join(margins) or 'none yet'}")
        return search, None

    def _assignments(self, trial: Trial) -> list[str]:
        return assignments_of(self.parameters, trial)

    def _case(self, trial: Trial, check: CheckResult) -> Case:
        values = dict(zip(self.parameters, trial.values, strict=True))
        return Case(trial.seed, values, check, self._runner.command(self._assignments(trial), trial.seed))


def _refuse_bad_values(runner: Runner, parameters: Parameters, seed: int) -> None:
    """Try every listed value and both ends of every range, each with the other parameters at their middle."""
    middles = {path: each.at(0.5) if isinstance(each, Range) else each[0] for path, each in parameters.items()}
    for path, values in parameters.items():
        for value in values.spaced(2) if isinstance(values, Range) else values:
            runner.refuse_values([f"{key}={each}" for key, each in (middles | {path: value}).items()], seed)
