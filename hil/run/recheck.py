"""Judges a recording again, by its own checks or by those of a file."""

import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Any

import pydantic

from hil.analysis.checks import names_code
from hil.analysis.judge import JUDGED, Judge, is_about_a_check
from hil.analysis.result import NO_CHECKS, CheckResult, Result
from hil.core.errors import InputError
from hil.core.scenario import CheckSpec, Scenario
from hil.core.settings import Settings
from hil.core.time import to_ns
from hil.record.reader import Recording
from hil.run.files.checks import resolve_checks
from hil.run.files.document import Document


class ChecksFile(Settings):
    checks: Annotated[list[dict[str, Any]], pydantic.Field(min_length=1)]


def recheck(recording: Recording, checks: Path | None = None) -> Result:
    """What made the run invalid still does, unless it was that a check lacked data."""
    scenario, end_ns = recording.scenario, to_ns(recording.duration)
    specs = _own_checks(recording) if checks is None else _read_checks(checks, scenario)
    try:
        judge, original = Judge(dataclasses.replace(scenario, checks=specs)), _original_result(recording)
        for packet in recording.packets(*JUDGED):
            judge.add(packet.stream, packet.item)
        judge.finish(end_ns)
    except pydantic.ValidationError:
        raise InputError(f"{recording.path} holds checks or a result that this version cannot read.") from None
    results = tuple(CheckResult(name, **dataclasses.asdict(outcome)) for name, outcome in judge.outcomes().items())
    found = [problem for problem in original.problems if not is_about_a_check(problem, scenario)]
    is_incomplete = recording.gaps_ns or recording.result is None
    problems = tuple(filter(None, [*found, recording.damage if is_incomplete else None, judge.lack_of_data()]))
    return dataclasses.replace(
        original,
        verdict="invalid" if problems else "pass" if all(result.passed for result in results) else "fail",
        checks=results,
        measures=judge.measures.summary(end_ns),
        problems=problems,
        notes=tuple(note for note in original.notes if note != NO_CHECKS),
        recording=str(recording.path),
    )


def _own_checks(recording: Recording) -> tuple[CheckSpec, ...]:
    if not (specs := recording.scenario.checks):
        raise InputError(f"the scenario of {recording.path} has no checks. Give some with --checks FILE.")
    if own := next(filter(names_code, specs), None):
        raise InputError(
            f"the check '{own.name}' is Python code, and code that a recording names is never imported. "
            "To run it, give its scenario with --checks FILE."
        )
    return specs


def _read_checks(path: Path, scenario: Scenario) -> tuple[CheckSpec, ...]:
    """Of a whole scenario file, only the checks count."""
    document = Document(path)
    is_a_scenario = "agents" in document.data
    data = {key: value for key, value in document.data.items() if key == "checks" or not is_a_scenario}
    sys.path.insert(0, str(document.folder))
    return resolve_checks(document, document.parse(ChecksFile, data).checks, scenario)


def _original_result(recording: Recording) -> Result:
    if recording.result is not None:
        return pydantic.TypeAdapter(Result).validate_python(recording.result)
    scenario = recording.scenario
    return Result("invalid", "", scenario.name, scenario.seed, recording.duration, 0.0, 0, 0, 0, (), (), (), {}, None)
