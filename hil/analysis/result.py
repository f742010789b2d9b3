"""The result of a run."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import ClassVar, Literal, get_args

from hil.core.findings import Problem

Verdict = Literal["pass", "unchecked", "fail", "invalid"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # from the best to the worst
EXIT_STATUS = {"pass": 0, "unchecked": 0, "fail": 1, "invalid": 3}
NO_CHECKS = "the scenario has no checks"  # a note


@dataclass(frozen=True)
class CheckResult:
    __pydantic_config__: ClassVar = {"allow_inf_nan": False}  # for when it is read from a recording

    name: str
    passed: bool | None
    """None if the check was not judged."""
    value: float | None
    detail: str
    margin: float | None
    t: float | None
    agents: tuple[str, ...]
    pending: bool = False
    """True if the check had not passed when the run was cut short, but could have passed with more time."""
    odometry: bool = False
    """True if the check depends on a body whose poses come from odometry alone."""
    began: float | None = None
    """For a failed check: when the breach began that was worst at `t`, or when its time limit ran out."""
    since: float | None = None
    """When that time limit began to run."""


@dataclass(frozen=True, kw_only=True)
class Result:
    verdict: Verdict
    digest: str
    scenario: str
    seed: int
    sim_seconds: float
    judged_seconds: float
    """`sim_seconds`, less the time in which a check lacked data."""
    wall_seconds: float
    agent_steps: int
    ticks: int
    missed_ticks: int
    checks: tuple[CheckResult, ...]
    problems: tuple[str, ...]
    """Why the run is invalid."""
    problem_details: tuple[Problem, ...]
    """The same problems, as data."""
    notes: tuple[str, ...]
    """What a reader of the verdict should know."""
    dropped: dict[str, int]
    """Bad packets, by cause."""
    recording: str | None
    measures: dict[str, dict[str, float]] = field(default_factory=dict)
    """By name: the `last` value, and the `mean` over time."""
    figures: dict[str, dict[str, float | None]] = field(default_factory=dict)
    """The figures of social navigation, by the id of each entry of robots."""

    @property
    def failed_checks(self) -> list[CheckResult]:
        return [check for check in self.checks if check.passed is False]

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))
