"""Tests a scenario's checks: runs it with a robot that is degraded in several ways, and sees which checks notice.

A mutant is a list of injected faults. So it works alike for every mind, and `hil run` can make any of its runs again.
"""

import itertools
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from hil.analysis.result import Verdict
from hil.core.errors import InputError
from hil.core.faults import MOVEMENT
from hil.core.scenario import PERSON, ROBOT, Entry, Scenario
from hil.core.wording import listed
from hil.sweeps.design import refuse_bad_seeds
from hil.sweeps.runner import Runner
from hil.sweeps.statistics.table import Row
from hil.sweeps.worker_process import Outcome

_LAG = 1.0  # seconds
_OVERSPEED = 2.0
_UNCHANGED = "unchanged"

Faults = list[dict[str, dict[str, object]]]


@dataclass(frozen=True)
class Mutant:
    name: str
    runs: int
    caught: int
    """The runs in which a check failed that the unchanged robot passed with the same seed."""
    by: dict[str, int]
    """For each check, the runs in which it caught the mutant."""
    invalid: int
    problem: str | None
    """Why the first invalid run was invalid."""
    command: str
    """Makes a run again in which the mutant got away or, if there is none, one in which it was caught."""


@dataclass(frozen=True)
class Mutation:
    agent: str
    mutants: list[Mutant]
    unchanged: Mutant
    """The robot as it is. Here, `caught` counts the runs that failed."""

    @property
    def verdict(self) -> Verdict:
        survivors = [mutant for mutant in self.mutants if not mutant.caught]
        if self.unchanged.invalid or any(mutant.invalid for mutant in survivors):
            return "invalid"
        return "fail" if survivors else "pass"


def mutate(runner: Runner, agent: str | None, seeds: int, progress: Callable[[list[Row], int], None]) -> Mutation:
    refuse_bad_seeds(seeds)
    scenario = runner.base.unmerged_scenario()
    robot = _robot_named(agent, scenario)
    own_faults = json.loads(runner.base.text).get("faults") or []
    changes: dict[str, list[str]] = {_UNCHANGED: []}
    for name, faults in _mutants(robot, scenario).items():
        changes[name] = [f"faults={json.dumps([*own_faults, *faults], ensure_ascii=False)}"]
        runner.refuse_misfit(runner.base.changed(changes[name]))

    numbers = range(1, seeds + 1)
    outcomes: dict[tuple[int, str], Outcome] = {}
    progress([], seeds * len(changes))
    with runner.started({}) as runs:
        trials = itertools.product(numbers, changes)
        for trial, outcome in runs.as_completed(trials, lambda trial: runner.variant(changes[trial[1]], trial[0])):
            outcomes[trial] = outcome
            progress([outcome.row], seeds * len(changes))

    def catching(seed: int, name: str) -> list[str]:
        failed = [check.name for check in outcomes[seed, name].failed]
        if name == _UNCHANGED:
            return failed
        unchanged = outcomes[seed, _UNCHANGED]
        failed_anyway = {check.name for check in unchanged.failed}
        return [] if unchanged.problem else [check for check in failed if check not in failed_anyway]

    def summary(name: str) -> Mutant:
        catches = {seed: catching(seed, name) for seed in numbers}
        problems = {seed: problem for seed in numbers if (problem := outcomes[seed, name].problem)}
        surprising = (seed for seed in numbers if bool(catches[seed]) == (name == _UNCHANGED))
        return Mutant(
            name=name,
            runs=seeds,
            caught=sum(map(bool, catches.values())),
            by=dict(Counter(itertools.chain(*catches.values())).most_common()),
            invalid=len(problems),
            problem=next(iter(problems.values()), None),
            command=runner.command(changes[name], next(itertools.chain(problems, surprising), 1)),
        )

    unchanged, *mutants = map(summary, changes)
    return Mutation(robot.id, mutants, unchanged)


def _robot_named(agent: str | None, scenario: Scenario) -> Entry:
    if agent is None:
        robots = [entry for entry in scenario.entries if entry.kind == ROBOT]
        if len(robots) != 1:
            found = listed(entry.id for entry in robots) or "none"
            raise InputError(f"say with --agent which robot to degrade. The scenario has {found}.")
        return robots[0]
    try:
        entry = scenario.entry_of(scenario.select(agent).start)
    except InputError as error:
        raise InputError(f"--agent: {error}") from None
    if entry.kind != ROBOT:
        raise InputError(f"--agent: '{agent}' is a {entry.kind}, and only a robot can be degraded.")
    if agent != entry.id:
        raise InputError(f"--agent: the robots of an entry share their messages, so name the entry, '{entry.id}'.")
    return entry


def _mutants(robot: Entry, scenario: Scenario) -> dict[str, Faults]:
    mutants: dict[str, Faults] = {
        "blind": _blindness(robot, scenario),
        "late": [{"lag": {"agent": robot.id, "by": _LAG}}],
        "too fast": [{"overspeed": {"agent": robot.id, "factor": _OVERSPEED}}],
        "frozen": [{"stall": {"agent": robot.id}}],
    }
    return {name: faults for name, faults in mutants.items() if faults}


def _blindness(robot: Entry, scenario: Scenario) -> Faults:
    """Without people there is nobody to overlook, and no check could catch this mutant."""
    people = [entry.id for entry in scenario.entries if entry.kind == PERSON]
    if not people:
        return []
    # The robot's own sensors work from the same messages, so they go blind too.
    faults: Faults = [{"loss": {"sender": people, "receiver": robot.id, "subject": MOVEMENT}}]
    if cameras := [entry.id for entry in scenario.entries if entry.kind == "sensor"]:
        faults.append({"loss": {"sender": cameras, "receiver": robot.id}})
    return faults
