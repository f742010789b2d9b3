"""Decides the verdict from the checks' outcomes and the run's problems. Live runs and recordings both use `decide`."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from hil.analysis.check import Outcome
from hil.analysis.judge import Judgement
from hil.analysis.result import NO_CHECKS, CheckResult, Result, Verdict
from hil.analysis.timeline import DataGap
from hil.core.errors import InputError
from hil.core.findings import EXCUSING_KINDS, FAILING_KINDS, Excuse, Finding, Note, Problem
from hil.core.scenario import Scenario
from hil.core.time import to_seconds
from hil.record import format_1
from hil.record.reader import Recording

_LEAST_JUDGED = 0.1  # seconds; a fault that is due at 0 takes up to a tick or two to act


@dataclass(frozen=True)
class Statistics:
    """The parts of a result that have no bearing on its verdict."""

    digest: str = ""
    wall_seconds: float = 0.0
    agent_steps: int = 0
    ticks: int = 0
    missed_ticks: int = 0
    dropped: dict[str, int] = dataclasses.field(default_factory=dict)
    measures: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)
    recording: str | None = None


def decide(scenario: Scenario, judgement: Judgement, findings: Sequence[Finding], statistics: Statistics) -> Result:
    end = to_seconds(judgement.end_ns)
    excuses = sorted((each for each in findings if isinstance(each, Excuse)), key=lambda excuse: excuse.t)
    excused = [gap for gap in judgement.gaps if _is_excused(gap, excuses, scenario)]
    found = [each for each in findings if isinstance(each, Problem)]
    found += [*judgement.problems, *_lack_of_data(judgement, excused, found, scenario)]
    judged_seconds = round(max(end - to_seconds(judgement.start_ns) - _covered_seconds(judgement.gaps), 0.0), 9)
    if not found and not judgement.end_ns:
        found.append(Problem("no_time", 0.0, "the run ended at 0 s, so nothing was judged"))
    elif not found and excused and judged_seconds < _LEAST_JUDGED:
        found.append(Problem("no_data", 0.0, "injected faults kept a device silent throughout, so nothing was judged"))

    outcomes = judgement.outcomes | _gate_stops(found)
    has_failure = not all(outcome.passed for outcome in outcomes.values())
    # A rerun can find a problem that its recording already has. Keep only one of the two.
    distinct = {problem.text: problem for problem in found if _invalidates(problem, has_failure)}
    problems = tuple(distinct.values())
    is_cut_short = judgement.end_ns < scenario.duration_ns
    checks = tuple(_check_result(name, each, end, is_cut_short, bool(problems)) for name, each in outcomes.items())

    notes = [] if scenario.checks else [NO_CHECKS]
    notes += [*scenario.warnings, *(each.text for each in findings if isinstance(each, Note)), *judgement.notes]
    notes += _notes_on_unjudged_time(excused, scenario)
    return Result(
        verdict=_verdict_of(checks, problems),
        scenario=scenario.name,
        seed=scenario.seed,
        sim_seconds=end,
        judged_seconds=judged_seconds,
        checks=checks,
        problems=tuple(problem.text for problem in problems),
        problem_details=problems,
        notes=tuple(dict.fromkeys(notes)),
        figures=judgement.figures,
        **vars(statistics),
    )


def recorded_result(recording: Recording) -> Result | None:
    """The result that was stored at the end of the run. None if the recording is cut short."""
    if (stored := recording.result) is None:
        return None
    if recording.header.format == 1:
        stored = {"judged_seconds": stored["sim_seconds"], "problem_details": [*format_1.problems(recording)], **stored}
    try:
        result = TypeAdapter(Result).validate_python(stored)
    except ValidationError:
        raise InputError(f"{recording.path} is corrupt: its result cannot be read.") from None
    return dataclasses.replace(result, verdict=_verdict_of(result.checks, result.problem_details))


def _verdict_of(checks: Sequence[CheckResult], problems: Sequence[Problem]) -> Verdict:
    if problems:
        return "invalid"
    if not checks:
        return "unchecked"
    return "pass" if all(check.passed for check in checks) else "fail"


def _invalidates(problem: Problem, has_failure: bool) -> bool:
    return has_failure if problem.kind in EXCUSING_KINDS else problem.kind not in FAILING_KINDS


def _gate_stops(problems: Iterable[Problem]) -> dict[str, Outcome]:
    """The bench checks geofences, obstacles and firmware. An agent's first problem of each kind is a failed check."""
    stops: dict[str, Outcome] = {}
    for problem in problems:
        if problem.kind in FAILING_KINDS:
            outcome = Outcome(False, None, problem.text, t=problem.t, agents=(problem.agent or "",))
            stops.setdefault(f"{problem.kind}:{problem.agent}", outcome)
    return stops


def _check_result(name: str, outcome: Outcome, end: float, is_cut_short: bool, is_invalid: bool) -> CheckResult:
    passed = outcome.passed
    detail = outcome.detail
    is_pending = outcome.pending and is_cut_short
    if is_pending and is_invalid:
        passed = None
    if passed is None:
        detail = f"not judged: {detail}"
    if outcome.odometry:
        detail += f" (by the odometry of {', '.join(outcome.odometry)} alone)"
    return CheckResult(
        name=name,
        passed=passed,
        value=outcome.value,
        detail=detail,
        margin=outcome.margin,
        t=outcome.t,
        agents=outcome.agents,
        pending=is_pending,
        odometry=bool(outcome.odometry),
        began=_onset(outcome, end) if passed is False else None,
        since=outcome.since if passed is False else None,
    )


def _onset(outcome: Outcome, end: float) -> float | None:
    """None if the check names no time, or if the run ended before its time limit."""
    began = outcome.t if outcome.began is None else outcome.began
    return None if began is None or round(began, 9) > end else round(began, 9)


def _is_excused(gap: DataGap, excuses: Iterable[Excuse], scenario: Scenario) -> bool:
    """Whether the excuses cover the gap, except for a silence that is tolerated anyway. They are sorted by time."""
    agent = _device_of(gap, scenario)
    covered_until = gap.start + gap.tolerated
    for excuse in excuses:
        if excuse.agent == agent and excuse.t <= covered_until:
            covered_until = max(covered_until, excuse.end)
    return gap.end <= covered_until


def _device_of(gap: DataGap, scenario: Scenario) -> str:
    """The agent whose device was silent. A lift's device speaks for its landing doors."""
    name = scenario.names[gap.agent]
    lifts = (shaft.name for shaft in scenario.world.shafts if name in shaft.doors.values())
    return next(lifts, scenario.entry_of(gap.agent).id)


def _lack_of_data(
    judgement: Judgement, excused: Iterable[DataGap], known: Iterable[Problem], scenario: Scenario
) -> Iterator[Problem]:
    """A problem for the first gap without an excuse, unless a resumed run already has such a problem."""
    unexcused = judgement.gaps.keys() - excused
    if unexcused and not any(problem.kind == "no_data" for problem in known):
        gap = min(unexcused, key=lambda gap: (gap.start, gap.agent))
        agent = scenario.names[gap.agent]
        lack = f"nothing says where '{agent}' was from {gap.start:.2f} to {gap.end:.2f} s"
        yield Problem("no_data", gap.start, f"{judgement.gaps[gap]} lacks data: {lack}", agent)


def _notes_on_unjudged_time(excused: Sequence[DataGap], scenario: Scenario) -> Iterator[str]:
    for entry in dict.fromkeys(_device_of(gap, scenario) for gap in excused):
        seconds = _covered_seconds(gap for gap in excused if _device_of(gap, scenario) == entry)
        yield f"injected faults kept '{entry}' silent for {seconds:.2f} s, and that time was not judged"


def _covered_seconds(gaps: Iterable[DataGap]) -> float:
    """The time in seconds that at least one of the gaps covers."""
    length = reached = 0.0
    for gap in sorted(gaps, key=lambda gap: gap.start):
        length += max(gap.end - max(gap.start, reached), 0.0)
        reached = max(reached, gap.end)
    return length
