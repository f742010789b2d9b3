"""A verdict in lines of plain text, for someone who reads it in a CI log and was not there."""

import shlex

from hil.run.result import CheckResult, Result


def explain_check(check: CheckResult) -> list[str]:
    def number(value: float | None, unit: str = "") -> str:
        return "none" if value is None else f"{round(value, 3):g}{unit}"

    facts = f"time {number(check.t, ' s')}; agents {', '.join(check.agents) or 'none'}"
    return [f"{check.name}: {check.detail}", f"    {facts}; value {number(check.value)}; margin {number(check.margin)}"]


def explain_problems(result: Result) -> list[str]:
    return [f"invalid run: {problem}" for problem in result.problems]


def particulars(result: Result) -> list[str]:
    """What is needed to understand the run, to repeat it and to look at it."""
    lines = [f"note: {note}" for note in result.notes]
    lines.append(f"run: {result.scenario}, seed {result.seed}, {result.sim_seconds:g} s")
    if result.recording:
        lines += [f"recording: {result.recording}", f"to see it: hil report {shlex.quote(result.recording)}"]
    return lines
