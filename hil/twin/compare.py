"""Runs the scenario of a bench recording in software alone, and sets a robot's trip beside the recorded one.

The recording's bench is never loaded, so no device is reached and no program is started.
"""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hil.analysis.trip import Differences, Tolerances, Trip
from hil.config.document import Document
from hil.config.faults import refuse_if_ineffective
from hil.config.scenario_source import ScenarioSource, explaining_missing_code
from hil.core.dynamics import Dynamics
from hil.core.errors import HilError, InputError
from hil.core.faults import Fault
from hil.core.scenario import Scenario
from hil.record.reader import Recording
from hil.run.run import Run
from hil.twin.log_recording import real_robot
from hil.twin.other_causes import other_causes

_UNNOTICED = 1.0  # seconds at the end of a run that may lack a pose without a note


@dataclass(frozen=True)
class Comparison:
    agent: str
    scenario: Scenario
    """The scenario that ran in software."""
    robot: Trip
    twin: Trip
    differences: Differences
    notes: tuple[str, ...]


def compare(
    recording: Recording,
    agent: str | None = None,
    *,
    dynamics: Path | None = None,
    assignments: Sequence[str] = (),
    tolerances: Tolerances | None = None,
    code: Sequence[Path] = (),
) -> Comparison:
    """`dynamics` is a file that `hil fit --json` wrote. Raises `HilError` if the run in software is invalid."""
    name = real_robot(recording, agent)
    robot = Trip.recorded(recording, name)
    fitted = [] if dynamics is None else [f"agents.{name}.dynamics={_read_dynamics(dynamics)}"]
    with explaining_missing_code():
        source = ScenarioSource.as_recorded(recording, code).changed([*fitted, *assignments])
    source, left_out = _without_faults_of_devices(source)
    with tempfile.TemporaryDirectory(prefix="hil-") as folder:
        path = Path(folder, "twin.mcap")
        result = Run(source, clock="lockstep", record=path).wait()
        if result.verdict == "invalid":
            raise HilError(f"the run in software is invalid: {'; '.join(result.problems)}")
        twin = Trip.recorded(Recording(path), name)
    notes = [f"The fault '{fault.type}' needs a device, so the run in software lacks it." for fault in left_out]
    notes += other_causes(recording, source.scenario, name)
    if robot.arrival is not None and recording.duration - robot.end > _UNNOTICED:
        notes.append(f"Poses are missing after the arrival, so the comparison ends at {robot.end:.2f} s.")
    differences = Differences.between(robot, twin, tolerances or Tolerances())
    return Comparison(name, source.scenario, robot, twin, differences, tuple(notes))


def _read_dynamics(path: Path) -> str:
    """The file's `dynamics`, as JSON."""
    document = Document(path)
    if "dynamics" not in document.data:
        raise InputError(f"{path} has no `dynamics`. Write it with `hil fit REC --json > {path.name}`.")
    return document.parse(Dynamics, document.data["dynamics"], "dynamics").model_dump_json(exclude_unset=True)


def _without_faults_of_devices(source: ScenarioSource) -> tuple[ScenarioSource, list[Fault]]:
    scenario = source.scenario
    written = json.loads(source.text).get("faults", [])
    kept = []
    left_out = []
    for item, fault in zip(written, scenario.faults, strict=True):
        try:
            refuse_if_ineffective(fault, scenario, with_devices=())
            kept.append(item)
        except InputError:
            left_out.append(fault)
    return source.changed([f"faults={json.dumps(kept)}"]) if left_out else source, left_out
