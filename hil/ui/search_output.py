"""Shows what `hil search` and `hil mutate` have found."""

import dataclasses
from pathlib import Path
from typing import Self

from hil.core.scenario import Scenario
from hil.core.time import to_seconds
from hil.core.wording import counted
from hil.sweeps.mutation import Mutant, Mutation
from hil.sweeps.runner import Runner
from hil.sweeps.search import Search
from hil.ui.console import STYLES, Console
from hil.ui.sweep_output import RunsBar


class SearchProgress:
    def __init__(self, console: Console, runs: int) -> None:
        self._bar = RunsBar(console)
        self._total: int | None = runs
        self._done = 0

    def __enter__(self) -> Self:
        self._bar.show(0, self._total, "searching")
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.close()

    def add(self, stage: str, summary: str) -> None:
        if stage == "shrinking" and self._total is not None:
            self._total = None
            self._done = 0
        self._done += 1
        self._bar.show(self._done, self._total, f"{stage}; {summary}")


def search_as_json(search: Search, output: Path) -> dict[str, object]:
    return {
        "verdict": search.verdict,
        "found": search.failing is not None,
        "runs": search.runs,
        "invalid": search.invalid,
        "problem": search.problem,
        "failing": search.failing and dataclasses.asdict(search.failing),
        "nearest": [dataclasses.asdict(case) for case in search.nearest.values()],
        "output": search.shrunk and str(output),
    }


def show_search(search: Search, runner: Runner, output: Path, links: list[Path], console: Console) -> None:
    if search.problem:
        console.label("invalid", STYLES["invalid"], f"{search.invalid:,} of the runs. The first: {search.problem}")
    style = f"bold {STYLES[search.verdict]}"
    if search.failing is None or search.shrunk is None:
        for name, case in search.nearest.items():
            console.label("nearest", "dim", f"{name}, with a margin of {case.check.margin:.3g}: {case.check.detail}")
            console.label("", "", case.command)
        console.label(
            search.verdict.upper(), style, f"no failure in {counted(search.runs - search.invalid, 'valid run')}"
        )
        return
    console.label(
        "FAIL", style, f"run {search.runs:,} failed {search.failing.check.name}: {search.failing.check.detail}"
    )
    console.label("", "", search.failing.command)
    shrunk = search.shrunk
    console.label("shrunk", "dim", f"to {_size(shrunk.source.scenario)}: {shrunk.check.detail}")
    console.label("saved", "dim", runner.command_for(output))
    for link in links:
        console.label("linked", "dim", f"{link}, so that it runs your present code")


def show_mutation(mutation: Mutation, console: Console) -> None:
    unchanged = mutation.unchanged
    if unchanged.caught:
        runs = counted(unchanged.runs, "run")
        failures = f"'{mutation.agent}' fails {unchanged.caught} of {runs} as it is ({_checks(unchanged)})"
        console.label("note", "yellow", f"{failures}. With those seeds, those checks catch no mutant.")
        console.label("", "", unchanged.command)
    if unchanged.invalid:
        _show_invalid(unchanged, console)
        console.label("", "", unchanged.command)
    for mutant in mutation.mutants:
        if mutant.caught:
            caught = f"in {mutant.caught} of {counted(mutant.runs, 'run')}, by {_checks(mutant)}"
            console.label("caught", STYLES["pass"], f"{mutant.name}: {caught}")
        else:
            console.label("MISSED", STYLES["fail"], f"{mutant.name}: in none of {counted(mutant.runs, 'run')}")
        _show_invalid(mutant, console)
        if not mutant.caught or mutant.invalid:
            console.label("", "", mutant.command)
    caught_count = sum(mutant.caught > 0 for mutant in mutation.mutants)
    summary = f"the checks caught {caught_count} of {counted(len(mutation.mutants), 'mutant')} of '{mutation.agent}'"
    console.label(mutation.verdict.upper(), f"bold {STYLES[mutation.verdict]}", summary)


def _show_invalid(mutant: Mutant, console: Console) -> None:
    if mutant.invalid:
        problem = f"{mutant.name}: {mutant.invalid} of {counted(mutant.runs, 'run')}. The first: {mutant.problem}"
        console.label("invalid", STYLES["invalid"], problem)


def _checks(mutant: Mutant) -> str:
    return ", ".join(f"{check} {count}" for check, count in mutant.by.items())


def _size(scenario: Scenario) -> str:
    counts = ((len(scenario.names), "agent"), (len(scenario.faults), "fault"))
    parts = ", ".join(counted(count, noun) for count, noun in counts)
    return f"{parts} and {to_seconds(scenario.duration_ns):g} s"
