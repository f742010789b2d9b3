"""The result of a run."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import ClassVar, Literal

Verdict = Literal["pass", "fail", "invalid"]
EXIT_STATUS = {"pass": 0, "fail": 1, "invalid": 3}
NO_CHECKS = "the scenario has no checks"  # a note


@dataclass(frozen=True)
class CheckResult:
    __pydantic_config__: ClassVar = {"allow_inf_nan": False}  # for when it is read from a recording

    name: str
    passed: bool
    value: float | None
    detail: str
    margin: float | None
    t: float | None
    agents: tuple[str, ...]


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    digest: str
    scenario: str
    seed: int
    sim_seconds: float
    wall_seconds: float
    agent_steps: int
    ticks: int
    missed_ticks: int
    checks: tuple[CheckResult, ...]
    problems: tuple[str, ...]
    """Why the run is invalid."""
    notes: tuple[str, ...]
    """What a reader of the verdict should know."""
    dropped: dict[str, int]
    """Bad packets, by cause."""
    recording: str | None
    measures: dict[str, dict[str, float]] = field(default_factory=dict)
    """By name: the `last` value, and the `mean` over time."""

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))
