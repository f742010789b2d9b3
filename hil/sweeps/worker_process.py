"""A process that makes one run after another, since starting Python and numba can cost more than a run does."""

import dataclasses
import gc
import math
import resource
import shutil
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from hil.analysis.result import CheckResult, Result
from hil.config.bench import Bench
from hil.config.scenario_source import ScenarioSource
from hil.core.errors import HilError
from hil.core.model import import_models
from hil.core.scenario import Scenario
from hil.core.user_code.failures import describe
from hil.core.user_code.project import Project
from hil.host.child_process import connect_to_parent, kill_own_group, on_parent_exit
from hil.host.memory import collect_rarely
from hil.run.run import Run
from hil.sweeps.benches import SweptBench
from hil.sweeps.statistics.table import FIGURE, LAST, MARGIN, MEAN, VALUE, Row

BENCH_COPY = "bench.d"  # the folder, among the files from another machine, that has those of the bench

_MOST_GROWTH = 1.5  # The process is replaced once its memory is this many times what it was after the first run.


class Outcome(NamedTuple):
    """What is kept of one run."""

    row: Row
    checks: tuple[CheckResult, ...] = ()

    @classmethod
    def invalid(cls, problem: str) -> "Outcome":
        return cls({"verdict": "invalid", "problem": " ".join(problem.split())})

    @property
    def problem(self) -> str | None:
        return str(self.row["problem"]) if self.row.get("problem") else None

    @property
    def failed(self) -> list[CheckResult]:
        """The checks that failed. An invalid run proves nothing, so it has none."""
        return [] if self.problem else [check for check in self.checks if check.passed is False]


def _row(result: Result, scenario: Scenario) -> Row:
    figures: dict[str, float | None] = {}
    for check in result.checks[: len(scenario.checks)]:  # Any further checks are barrier breaches, without figures.
        figures |= {VALUE + check.name: check.value, MARGIN + check.name: check.margin}
    for name, summary in result.measures.items():
        figures |= {LAST + name: summary["last"], MEAN + name: summary["mean"]}
    for robot, its_figures in result.figures.items():
        figures |= {f"{FIGURE}{robot}.{name}": value for name, value in its_figures.items()}
    failed = "; ".join(check.name for check in result.failed_checks)
    return {
        "verdict": result.verdict,
        "digest": result.digest,
        "judged": result.judged_seconds,
        **{" ".join(name.splitlines()): _finite_or_none(figure) for name, figure in figures.items()},
        "failed": " ".join(failed.splitlines()) or None,
        "notes": " ".join("; ".join(result.notes).split()) or None,
        **(Outcome.invalid("; ".join(result.problems)).row if result.problems else {}),
    }


def _finite_or_none(figure: float | None) -> float | None:
    return float(figure) if figure is not None and math.isfinite(figure) else None


def _run(source: ScenarioSource, swept: SweptBench | None, folder: str) -> Outcome:
    # A new project for each run, so that no module keeps state from the last run. `Workers` supervises this process.
    try:
        bench = Bench() if swept is None else swept.load(Path(folder, BENCH_COPY), folder, *source.project.folders)
        project = Project(folder, *source.project.folders, *bench.project.folders, in_this_process=True)
        with project.running():
            import_models(source.scenario)
        source = dataclasses.replace(source, project=project)
        bench = dataclasses.replace(bench, project=project)
        fake = swept is not None and swept.fake
        result = Run(source, bench=bench, fake=fake, clock="lockstep", record=False).wait()
    except Exception as error:
        return Outcome.invalid(str(error) if isinstance(error, HilError) else f"the run crashed: {describe(error)}")
    return Outcome(_row(result, source.scenario), result.checks)


def _exit(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    kill_own_group()


def _serve(connection: Connection, folder: str) -> None:
    """Run each scenario source that arrives. Reply with its outcome, and whether this process can be used again."""
    collect_rarely()
    connection.send("ready")
    most_memory = 0.0
    while True:
        sys.path[:], source, bench = connection.recv()
        outcome = _run(source, bench, folder)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        most_memory = most_memory or _MOST_GROWTH * memory
        is_stuck = any(thread.name.startswith(("host ", "judge")) for thread in threading.enumerate())
        sys.stdout.flush()
        connection.send((*outcome, memory <= most_memory and not is_stuck))
        gc.collect()  # The next run would freeze this run's garbage, which would then never be freed.


def _main(folder: str) -> None:
    parent = connect_to_parent()
    on_parent_exit(parent.lifeline, lambda: _exit(folder))
    try:
        _serve(parent.connection, folder)
    except (EOFError, ConnectionError):
        _exit(folder)


if __name__ == "__main__":
    _main(sys.argv[1])
