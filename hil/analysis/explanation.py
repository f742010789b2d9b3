"""Explains a verdict in lines of plain text, for someone who has only a CI log of the run."""

import shlex
from collections.abc import Sequence

from hil.analysis.account.account import Account, accounts_of
from hil.analysis.result import CheckResult, Result
from hil.core.errors import InputError
from hil.core.findings import USER_CODE_KINDS
from hil.core.scenario import CheckSpec
from hil.record.reader import Recording

_MOST_ACCOUNTS = 3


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


def accounts_in(result: Result, checks: Sequence[CheckSpec] | None = None) -> list[Account]:
    """What a log should explain: a run's failed checks or, if it is invalid, the problems of its agents and code.

    Without a recording there are none. `checks` are those that gave the result, if they are not the recording's own.
    """
    problems = {each.text for each in result.problem_details if each.agent or each.kind in USER_CODE_KINDS}
    if result.recording is None or not (result.verdict == "fail" or problems):
        return []
    try:
        accounts = accounts_of(Recording(result.recording), result, checks)
    except InputError:  # The result says so if its recording could not be written, and must be shown all the same.
        return []
    if result.verdict == "invalid":
        accounts = [account for account in accounts if account.incident.sentence in problems]
    return accounts[:_MOST_ACCOUNTS]


def explain_accounts(result: Result) -> list[str]:
    accounts = accounts_in(result)
    lines = []
    for account in accounts:
        lines += [f"why {account.incident.title}:", *(f"    {line}" for line in account.lines())]
    return lines + [f"to make it again: {account.command}" for account in accounts[:1]]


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
