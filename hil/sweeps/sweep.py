"""Runs a sweep, for `hil.sweep` and for the command line."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hil.analysis.result import NO_CHECKS, VERDICTS
from hil.config.scenario_source import Changes, ScenarioSource
from hil.core.errors import InputError
from hil.sweeps.design import Design, Sampling, Trial, Variations
from hil.sweeps.results_file import ResultsFile
from hil.sweeps.runner import Runner
from hil.sweeps.statistics.comparison import Comparison, compare
from hil.sweeps.statistics.failures import CheckFailures, Score, failures_by_check, scores_of
from hil.sweeps.statistics.report import render_sweep
from hil.sweeps.statistics.summary import Distribution, Estimate, distributions, pass_rate, worst_runs
from hil.sweeps.statistics.table import Row, Table
from hil.sweeps.statistics.units import Units


@dataclass(frozen=True, repr=False)
class Sweep:
    """The result of a sweep."""

    _runner: Runner
    _table: Table
    comparison: Comparison | None

    @property
    def rows(self) -> list[Row]:
        """One row for each run, with the columns of the CSV file as its keys."""
        return self._table.rows

    @property
    def verdict(self) -> str:
        """The verdict of the worst run."""
        return max((str(row["verdict"]) for row in self.rows), key=VERDICTS.index)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the verdict should know."""
        scenario = self._runner.base.scenario
        notes = (*scenario.warnings, *(self.comparison.mismatches if self.comparison else ()))
        return notes if scenario.checks else (NO_CHECKS, *notes)

    @property
    def pass_rate(self) -> Estimate:
        return pass_rate(self.rows)

    @property
    def figures(self) -> dict[str, Distribution]:
        return distributions(self._table)

    @property
    def worst(self) -> list[Row]:
        return worst_runs(self._table)

    @property
    def failures(self) -> list[CheckFailures]:
        return failures_by_check(self._table, self.units)

    @property
    def units(self) -> Units:
        return Units(self._runner.base.scenario.checks)

    def scores(self, row: Row) -> list[Score]:
        """The value and the margin of this run's failed checks or, if none failed, of the one that came nearest."""
        return scores_of(row, self._table, self.units)

    def command(self, row: Row) -> str:
        """The command that makes this run again, and records it."""
        return self._runner.command((f"{path}={row[path]}" for path in self._table.parameters), row["seed"])

    def report(self) -> str:
        """One page of HTML."""
        name = self._runner.base.scenario.name
        return render_sweep(name, self.verdict, self.notes, self._table, self.units, self.command, self.comparison)


def sweep(
    scenario: str | Path,
    *,
    bench: str | Path | None = None,
    fake: bool = False,
    seeds: int = 10,
    vary: Variations = (),
    sample: Sampling | None = None,
    set: Changes = (),
    duration: float | str | None = None,
    csv: str | Path | None = None,
    against: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    timeout: float | str = "10min",
    progress: Callable[[list[Row], int], None] = lambda rows, total: None,
) -> Sweep:
    """Make many runs in software. The arguments are the options of `hil sweep`; bad ones raise `InputError` at once.

    `progress` is called with new rows and the total number of runs: first with the rows found in `csv`, and then with
    each row as its run ends.
    """
    runner = Runner(
        scenario, bench=bench, fake=fake, set=set, duration=duration, jobs=jobs, cluster=cluster, timeout=timeout
    )
    design = Design.make(vary, seeds, sample, runner.accepts)
    for trial in design.extremes() if design.parameters else ():
        runner.refuse_values(design.assignments(trial), trial.seed)
    other = None if against is None else _read_other(Path(against))

    def load(trial: Trial) -> ScenarioSource:
        return runner.variant(design.assignments(trial), trial.seed)

    shared: Row = {
        "scenario": " ".join(runner.base.scenario.name.split()),
        "options": " ".join(runner.options.split()) or None,
        "setup": runner.setup_hash(design.parameters),
    }
    with ResultsFile(None if csv is None else Path(csv), design, shared) as results:
        progress(list(results.rows.values()), len(design.trials))
        if remaining := [trial for trial in design.trials if trial not in results.rows]:
            with runner.started(design.parameters) as runs:
                for trial, outcome in runs.as_completed(remaining, load):
                    results.add(trial, outcome.row)
                    progress([results.rows[trial]], len(design.trials))
    table = results.table()
    return Sweep(runner, table, None if other is None else compare(other, table, str(against)))


def _read_other(path: Path) -> Table:
    table = Table.read(path)
    if not table.rows:
        raise InputError(f"--against: {path} has no runs.")
    return table
