"""Runs a sweep, for `hil.sweep` and for the command line."""

import hashlib
import secrets
import shlex
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from hil.analysis.result import NO_CHECKS, VERDICTS
from hil.center.run_plan import make_plan
from hil.config.bench import Bench, load_bench
from hil.config.scenario_source import Changes, ScenarioSource, as_assignments
from hil.core.errors import InputError
from hil.core.scenario import Scenario
from hil.core.time import parse_duration
from hil.core.user_code.modules import fingerprint_modules, pack_modules
from hil.core.versions import software_version
from hil.models.participant.protocol import participants
from hil.sweeps.benches import refuse_hardware, swept_bench
from hil.sweeps.design import Design, Sampling, Trial, Variations
from hil.sweeps.pools import Pool, cluster_pool, local_pool
from hil.sweeps.results_file import ResultsFile
from hil.sweeps.statistics.comparison import Comparison, compare
from hil.sweeps.statistics.report import render_sweep
from hil.sweeps.statistics.summary import Distribution, Estimate, distributions, pass_rate, worst_runs
from hil.sweeps.statistics.table import Row, Table
from hil.sweeps.worker_process import invalid_row
from hil.sweeps.workers import Job, run_job


@dataclass(frozen=True, repr=False)
class Sweep:
    """The result of a sweep."""

    _source: ScenarioSource
    _table: Table
    comparison: Comparison | None
    _wiring: tuple[str, ...] = ()
    """The options for the bench."""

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
        scenario = self._source.scenario
        return tuple(scenario.warnings) if scenario.checks else (NO_CHECKS, *scenario.warnings)

    @property
    def pass_rate(self) -> Estimate:
        return pass_rate(self.rows)

    @property
    def figures(self) -> dict[str, Distribution]:
        return distributions(self._table)

    @property
    def worst(self) -> list[Row]:
        return worst_runs(self._table)

    def command(self, row: Row) -> str:
        """The command that makes this run again, and records it."""
        assignments = [*self._source.assignments, *(f"{path}={row[path]}" for path in self._table.parameters)]
        changes = [word for assignment in assignments for word in ("--set", assignment)]
        clock = ["--clock", "lockstep"] if self._wiring or participants(self._source.scenario) else []
        return shlex.join(
            ["hil", "run", str(self._source.path), "--seed", str(row["seed"]), *changes, *self._wiring, *clock]
        )

    def report(self) -> str:
        """One page of HTML."""
        name = self._source.scenario.name
        return render_sweep(name, self.verdict, self.notes, self._table, self.command, self.comparison)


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
    seconds = _parse_timeout(timeout)
    if jobs is not None and (jobs < 1 or cluster is not None):
        raise InputError("--jobs is a number of processes on this machine: 1 or more, and not with --cluster.")
    assignments = list(as_assignments(set))
    if duration is not None:
        assignments.append(f"duration={duration}")
    if any(assignment.partition("=")[0].strip() == "seed" for assignment in assignments):
        raise InputError("a sweep sets the seed of each run. Use --seeds.")
    base = ScenarioSource.load(scenario, assignments)
    wired = Bench() if bench is None else load_bench(bench, *base.project.folders)
    refuse_hardware(wired, fake)
    make_plan(base, wired, fake=fake, clock="lockstep")  # It refuses a bench, or a fault, that does not fit.
    swept, bench_setup = (None, None) if bench is None else swept_bench(wired, fake, is_remote=cluster is not None)
    design = Design.make(vary, seeds, sample, lambda assignment: _accepts(base, assignment))
    _validate_values(base, design)
    other = None if against is None else _read_other(Path(against))
    folder = base.path.resolve().parent
    listed = (value for values in design.parameters.values() if isinstance(values, tuple) for value in values)
    text = " ".join([base.text, *map(str, listed)])
    modules = pack_modules(folder, text)
    name = secrets.token_hex(8)
    absolute = replace(base, path=folder / base.path.name)

    def job(trial: Trial) -> Job:
        source = absolute.changed([*design.assignments(trial), f"seed={trial.seed}"])
        return Job(name, source, {} if cluster is None else modules, seconds, swept)

    setup = _setup_hash(base, fingerprint_modules(folder, text), bench_setup)
    with ResultsFile(None if csv is None else Path(csv), design, setup) as results:
        progress(list(results.rows.values()), len(design.trials))
        if remaining := [trial for trial in design.trials if trial not in results.rows]:
            with local_pool(name, jobs) if cluster is None else cluster_pool(name, cluster) as pool:
                for trial, outcome in _outcomes(remaining, job, pool):
                    results.add(trial, outcome)
                    progress([results.rows[trial]], len(design.trials))
    table = results.table()
    wiring = () if bench is None else ("--bench", str(bench), *(["--fake"] if fake else []))
    return Sweep(base, table, None if other is None else compare(other, table), wiring)


def _outcomes(trials: Iterable[Trial], job: Callable[[Trial], Job], pool: Pool) -> Iterator[tuple[Trial, Row]]:
    """A job holds the maps and the tables, so only enough jobs to keep the pool busy are created in advance."""
    running: dict[Future[Row], Trial] = {}

    def collect(max_running: int) -> Iterator[tuple[Trial, Row]]:
        while running:
            is_full = len(running) > max_running
            for future in wait(running, None if is_full else 0, FIRST_COMPLETED).done:
                yield running.pop(future), pool.outcome(future)
            if not is_full:
                return

    for trial in trials:
        try:
            running[pool.executor.submit(run_job, job(trial))] = trial
        except InputError as error:  # as when the agents find no room with this seed
            yield trial, invalid_row(f"the scenario was refused: {error}")
        yield from collect(max_running=2 * pool.size())
    yield from collect(max_running=0)


def _accepts(base: ScenarioSource, assignment: str) -> bool:
    try:
        base.changed([assignment])
    except InputError:
        return False
    return True


def _validate_values(base: ScenarioSource, design: Design) -> None:
    """Check that the scenario accepts the varied values. It is loaded from its file, so that errors have a line."""
    if not design.parameters:
        return
    for trial in design.extremes():
        varied = design.assignments(trial)
        try:
            ScenarioSource.load(base.path, [*base.assignments, *varied, f"seed={trial.seed}"], project=base.project)
        except InputError as error:
            message = str(error)
            for assignment in varied:
                message = message.replace(f"--set {assignment}:", f"--vary {assignment}:")
            raise InputError(message if "--vary" in message else f"with {', '.join(varied)}: {message}") from None


def _setup_hash(base: ScenarioSource, modules: dict[str, str], bench: object) -> str:
    """A hash of what all runs share. Its first letter keeps a spreadsheet from reading it as a number."""
    digest = hashlib.sha256(TypeAdapter(Scenario).dump_json(base.scenario))
    digest.update(repr((software_version(), base.text, modules)).encode())
    if bench is not None:
        digest.update(repr(bench).encode())
    return f"s{digest.hexdigest()[:12]}"


def _read_other(path: Path) -> Table:
    table = Table.read(path)
    if not table.rows:
        raise InputError(f"--against: {path} has no runs.")
    return table


def _parse_timeout(timeout: float | str) -> float:
    try:
        if seconds := parse_duration(timeout):
            return seconds
        raise ValueError("it must be over 0.")
    except ValueError as error:
        raise InputError(f"--timeout: {error}") from None
