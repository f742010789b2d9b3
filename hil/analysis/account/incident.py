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
    began: float
    worst: float
    agents: tuple[str, ...]
    since: float | None = None
    """For a time limit: when it began to run. It ran out at `began`."""
    is_problem: bool = False

    @property
    def headline(self) -> str:
        return f"{'invalid' if self.is_problem else self.title}: {self.sentence}"

    @property
    def timing(self) -> str:
        began = f"{'It began' if self.since is None else 'Its time ran out'} at {self.began:.2f} s"
        if round(self.worst, 2) <= round(self.began, 2):
            return began
        return f"{began}, and {'was worst' if self.since is None else 'it was over'} at {self.worst:.2f} s"


def incidents_of(result: Result, scenario: Scenario) -> list[Incident]:
    """Problems come first, because with one the checks prove nothing. Each sort is in the order of time."""
    problems = (_of_problem(problem, result, scenario) for problem in result.problem_details)
    failures = (_of_check(check, result, scenario) for check in result.failed_checks)
    return sorted([*problems, *failures], key=lambda each: (not each.is_problem, each.began))


def _of_problem(problem: Problem, result: Result, scenario: Scenario) -> Incident:
    t = _within(problem.t, result)
    agents = _agents_named([problem.agent or ""], scenario)
    return Incident(problem.kind, problem.text, t, t, agents, is_problem=True)


def _of_check(check: CheckResult, result: Result, scenario: Scenario) -> Incident:
    """A check that names no time has failed by the end of the run."""
    worst = _within(check.t, result)
    began = worst if check.began is None else _within(check.began, result)
    agents = _agents_named(check.agents, scenario)
    return Incident(check.name, check.detail, began, max(began, worst), agents, check.since)


def _within(t: float | None, result: Result) -> float:
    return result.sim_seconds if t is None else min(max(t, 0.0), result.sim_seconds)


def _agents_named(names: Iterable[str], scenario: Scenario) -> tuple[str, ...]:
    agents: list[str] = []
    for name in names:
        with contextlib.suppress(InputError):  # A caller of a lift may use a name that is no agent's.
            agents += [scenario.names[agent] for agent in scenario.select(name)]
    return tuple(dict.fromkeys(agents))
