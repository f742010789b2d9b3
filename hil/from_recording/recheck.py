"""Judges a recording again, by its own checks or by those of a file."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pydantic

from hil.analysis.checks import classes_named_by
from hil.analysis.judge import JUDGED_STREAMS, Judge
from hil.analysis.measures import Measures
from hil.analysis.result import Result
from hil.analysis.verdict import Statistics, decide, recorded_result
from hil.config.bench import recorded_bench
from hil.config.checks import resolve_checks
from hil.config.document import Document
from hil.core.errors import InputError
from hil.core.messages import Message
from hil.core.scenario import CheckSpec, Scenario
from hil.core.settings import Settings
from hil.core.time import to_ns
from hil.core.user_code.project import Project
from hil.record.findings import recorded_findings
from hil.record.reader import Recording
from hil.wire import topics


class ChecksFile(Settings):
    checks: Annotated[list[dict[str, Any]], pydantic.Field(min_length=1)]


class Recheck(NamedTuple):
    result: Result
    specs: tuple[CheckSpec, ...]
    """The checks that gave the result."""


def recheck(recording: Recording, checks: Path | None = None) -> Recheck:
    """The run's problems still make it invalid, except a check's failure to run or its lack of data."""
    end_ns = to_ns(recording.duration)
    measures = Measures()
    project = Project() if checks is None else Project(checks.resolve().parent)
    with project.running(recorded_bench(recording).timeouts.host):
        specs = _own_checks(recording) if checks is None else _read_checks(checks, recording.scenario)
        scenario = dataclasses.replace(recording.scenario, checks=specs)
        try:
            judge = Judge(scenario, recording.header.clip)
        except pydantic.ValidationError:
            raise InputError(f"{recording.path} holds checks that this version cannot read.") from None
        for stream, _, item, _ in recording.packets(*JUDGED_STREAMS):
            judge.add(stream, item)
            if isinstance(item, Message) and not topics.is_log(stream):
                measures.add(item)
        judgement = judge.finish(end_ns)
    statistics = Statistics(measures=measures.summary(end_ns), recording=str(recording.path))
    if (original := recorded_result(recording)) is not None:
        kept = ("digest", "wall_seconds", "agent_steps", "ticks", "missed_ticks", "dropped")
        statistics = dataclasses.replace(statistics, **{name: getattr(original, name) for name in kept})
    return Recheck(decide(scenario, judgement, recorded_findings(recording), statistics), specs)


def _own_checks(recording: Recording) -> tuple[CheckSpec, ...]:
    specs = recording.scenario.checks
    if own := next(filter(classes_named_by, specs), None):
        raise InputError(
            f"the check '{own.name}' is Python code, and code that a recording names is never imported. "
            "To run it, give its scenario with --checks FILE."
        )
    return specs


def _read_checks(path: Path, scenario: Scenario) -> tuple[CheckSpec, ...]:
    """The file may be a whole scenario, of which only the checks are read."""
    document = Document(path)
    is_a_scenario = "agents" in document.data
    data = {key: value for key, value in document.data.items() if key == "checks" or not is_a_scenario}
    return resolve_checks(document, document.parse(ChecksFile, data).checks, scenario)
