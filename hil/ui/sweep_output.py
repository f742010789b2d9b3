"""Shows a sweep's progress and summary."""

import math
import textwrap
import time
from collections import Counter
from pathlib import Path
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from hil.core.text import printable
from hil.core.wording import counted
from hil.sweeps.statistics.comparison import Comparison
from hil.sweeps.statistics.failures import Score
from hil.sweeps.statistics.summary import Distribution
from hil.sweeps.statistics.table import Cell, Row
from hil.sweeps.statistics.units import Units
from hil.sweeps.sweep import Sweep
from hil.ui.console import PLAIN_INTERVAL, STYLES, Console, plain

_WIDEST_HEADING = 12


class RunsBar:
    """Shows a progress bar on a terminal. Anywhere else, it prints a line every few seconds."""

    def __init__(self, console: Console) -> None:
        description = TextColumn("{task.description}", markup=False)
        columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), description)
        self._bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._printed_at = time.monotonic()

    def show(self, done: int, total: int | None, description: str) -> None:
        bar = self._bar
        if bar.tasks and bar.tasks[0].total != total:
            bar.remove_task(bar.task_ids[0])
        if not bar.tasks:
            bar.add_task("", total=total, completed=done)
            bar.start()
        bar.update(bar.task_ids[0], completed=done, description=printable(description))
        if bar.disable and time.monotonic() - self._printed_at > PLAIN_INTERVAL:
            self._printed_at = time.monotonic()
            runs = counted(done, "run") if total is None else f"{done:,} of {counted(total, 'run')}"
            bar.console.print(plain(f"{runs}: {description}"))

    def close(self) -> None:
        self._bar.live.stop()


class SweepProgress:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._bar = RunsBar(console)
        self._verdicts: Counter[Cell] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.close()

    def add(self, rows: list[Row], total: int) -> None:
        if self._verdicts is None:
            self._verdicts = Counter()
            if rows:
                self._console.print(plain(f"the file already has {len(rows):,} of {counted(total, 'run')}"))
        self._verdicts.update(row["verdict"] for row in rows)
        self._bar.show(self._verdicts.total(), total, _tally(self._verdicts))


def show_sweep(sweep: Sweep, saved: list[Path], console: Console) -> None:
    if figures := sweep.figures:
        console.print(_figures(figures, sweep.units), "")
    if sweep.comparison is not None:
        _show_comparison(sweep.comparison, sweep.units, console)
    _show_failures(sweep, console)
    console.say("The worst runs:")
    for row in sweep.worst:
        verdict = str(row["verdict"])
        causes = [str(row["problem"])] if row["problem"] else [_describe(score) for score in sweep.scores(row)]
        first, *others = *causes, sweep.command(row)
        console.label(verdict, STYLES[verdict], first)
        for line in others:
            console.label("", "", line)
    console.print()
    for note in sweep.notes:
        console.label("note", "dim", note)
    verdicts = Counter(row["verdict"] for row in sweep.rows)
    summary = _tally(verdicts)
    if verdicts["pass"] or verdicts["fail"] or not verdicts["unchecked"]:
        rate = sweep.pass_rate
        summary += f": pass rate {rate.value:.1%} (95% interval {rate.low:.1%} to {rate.high:.1%})"
    console.label(sweep.verdict.upper(), f"bold {STYLES[sweep.verdict]}", summary)
    for path in saved:
        console.label("saved", "dim", str(path))


def _show_failures(sweep: Sweep, console: Console) -> None:
    if not (failures := sweep.failures):
        return
    valid = counted(sum(row["verdict"] != "invalid" for row in sweep.rows), "run")
    console.say("Failures by check, each with its worst run:")
    for each in failures:
        console.label("failed", STYLES["fail"], f"in {each.runs:,} of {valid}: {_describe(each.score)}")
        console.label("", "", sweep.command(each.worst))
    console.print()


def _describe(score: Score) -> str:
    numbers = {"value": score.value, "margin": score.margin}
    parts = (
        f"no {name}" if number is None else f"{name} {_number(number)} {score.unit}".rstrip()
        for name, number in numbers.items()
    )
    return f"{score.check}: {', '.join(parts)}"


def _tally(verdicts: Counter[Cell]) -> str:
    tally = f"{verdicts['pass']:,} passed, {verdicts['fail']:,} failed, {verdicts['invalid']:,} invalid"
    return f"{tally}, {verdicts['unchecked']:,} unchecked" if verdicts["unchecked"] else tally


def _figures(figures: dict[str, Distribution], units: Units) -> Table:
    table = _table("runs", "mean", "95% interval", "least", "greatest")
    for column, each in figures.items():
        interval = f"{_number(each.mean.low)} to {_number(each.mean.high)}"
        numbers = (_number(each.mean.value), interval, _number(each.least), _number(each.greatest))
        table.add_row(plain(units.label(column)), str(len(each.values)), *numbers)
    return table


def _show_comparison(comparison: Comparison, units: Units, console: Console) -> None:
    this = comparison.this.name
    other = comparison.other.name
    rates = f"{comparison.after.value:.1%} in {this}, {comparison.before.value:.1%} in {other} (p {comparison.p:.2g})"
    heading = f"Against {other}, on the {counted(comparison.seeds, 'seed')} that both have:"
    console.say(heading if math.isnan(comparison.p) else f"{heading} pass rate {rates}")
    for side in (comparison.this, comparison.other):
        console.say(f"  {side.name}: {side.description}")
    if not comparison.figures:
        console.say("They have no figure in common.")
        console.print()
        return
    table = _table(*map(_folded, (this, other, "p mean", "p spread", "p KS")))
    table.add_column(_folded("differs in"))
    for column, each in comparison.figures.items():
        means = (_number(side.mean.value) for side in (each.after, each.before))
        tests = (_number(p, digits=2) for p in (each.t, each.f, each.ks))
        table.add_row(plain(units.label(column)), *means, *tests, Text(", ".join(each.findings), "yellow"))
    console.print(table, "")


def _folded(heading: str) -> str:
    """One word to a line, and a long path in parts, so that the figures' names have room in 80 columns."""
    return "\n".join(part for word in printable(heading).split() for part in textwrap.wrap(word, _WIDEST_HEADING))


def _table(*headings: str) -> Table:
    numbers = (Column(Text(heading), justify="right", no_wrap=True) for heading in headings)
    return Table(Column(overflow="fold"), *numbers, box=None, pad_edge=False, header_style="dim")


def _number(value: float, digits: int = 4) -> str:
    return "-" if math.isnan(value) else f"{value:.{digits}g}"
