"""Explains a verdict in lines of plain text, for someone who has only a CI log of the run."""

import shlex

from hil.analysis.result import CheckResult, Result


def explain_check(check: CheckResult) -> list[str]:
    def number(value: float | None, unit: str = "") -> str:
        return "" if value is None else f"{round(value, 3):g}{unit}"

    facts = {
        "time": number(check.t, " s"),
        "agents": ", ".join(check.agents),
        "value": number(check.value),
        "margin": number(check.margin),
    }
    known = "; ".join(f"{name} {text}" for name, text in facts.items() if text)
    lines = [f"{check.name}: {check.detail}"]
    if known:
        lines.append(f"    {known}")
    return lines


def explain_problems(result: Result) -> list[str]:
    return [f"invalid run: {problem}" for problem in result.problems]


def time_judged(result: Result) -> str:
    if result.judged_seconds == result.sim_seconds:
        return f"{result.sim_seconds:g} s judged"
    return f"{round(result.judged_seconds, 2):g} s of {result.sim_seconds:g} judged"


def run_details(result: Result) -> list[str]:
    """The lines that a reader needs to understand the run, to repeat it and to see its report."""
    lines = [f"note: {note}" for note in result.notes]
    lines.append(f"run: {result.scenario}, seed {result.seed}, {time_judged(result)}")
    if result.recording:
        lines += [f"recording: {result.recording}", f"to see it: hil report {shlex.quote(result.recording)}"]
    return lines
