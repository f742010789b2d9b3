"""What went wrong in a run, and when: its problems and its failed checks."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass

from hil.analysis.result import CheckResult, Result
from hil.core.errors import InputError
from hil.core.findings import Problem
from hil.core.scenario import Scenario


@dataclass(frozen=True)
class Incident:
    title: str
    """The name of the check, or the kind of the problem."""
    sentence: str
    timing: str
    """A sentence on when it happened."""
    began: float
    worst: float
    agents: tuple[str, ...]
    since: float | None = None
    """For a time limit: when it began to run. It ran out, or the run ended, at `began`."""
    is_problem: bool = False

    @property
    def headline(self) -> str:
        return f"{'invalid' if self.is_problem else self.title}: {self.sentence}"


def incidents_of(result: Result, scenario: Scenario, start: float = 0.0) -> list[Incident]:
    """Problems come first, because with one the checks prove nothing. Each sort is in the order of time.

    A clip has nothing to show before its `start`, although a problem may have begun earlier.
    """
    problems = (_of_problem(problem, result, scenario, start) for problem in result.problem_details)
    failures = (_of_check(check, result, scenario) for check in result.failed_checks)
    return sorted([*problems, *failures], key=lambda each: (not each.is_problem, each.began))


def _of_problem(problem: Problem, result: Result, scenario: Scenario, start: float) -> Incident:
    t = max(_within(problem.t, result), start)
    agents = _agents_named([problem.agent or ""], scenario)
    return Incident(problem.kind, problem.text, f"It began at {problem.t:.2f} s", t, t, agents, is_problem=True)


def _of_check(check: CheckResult, result: Result, scenario: Scenario) -> Incident:
    worst = _within(check.t, result)
    if check.began is not None:
        began = _within(check.began, result)
        first, last = ("It began", "was worst") if check.since is None else ("Its time ran out", "it was over")
        was_met_late = check.value is not None and worst < result.sim_seconds
        is_later = round(worst, 2) > round(began, 2) and (check.since is None or was_met_late)
        timing = f"{first} at {began:.2f} s" + (f", and {last} at {worst:.2f} s" if is_later else "")
    elif check.t is None or check.since is not None:
        began = result.sim_seconds
        timing = f"It had not passed when the run ended, at {began:.2f} s"
    else:  # Release 0.1.0 did not record when a breach began.
        began = worst
        timing = f"It was worst at {worst:.2f} s"
    agents = _agents_named(check.agents, scenario)
    return Incident(check.name, check.detail, timing, began, max(began, worst), agents, check.since)


def _within(t: float | None, result: Result) -> float:
    return result.sim_seconds if t is None else min(max(t, 0.0), result.sim_seconds)


def _agents_named(names: Iterable[str], scenario: Scenario) -> tuple[str, ...]:
    agents: list[str] = []
    for name in names:
        with contextlib.suppress(InputError):  # A caller of a lift may use a name that is no agent's.
            agents += [scenario.names[agent] for agent in scenario.select(name)]
    return tuple(dict.fromkeys(agents))
