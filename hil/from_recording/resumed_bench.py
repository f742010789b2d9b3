"""The bench with which a lockstep run goes on when it is resumed."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from hil.config.bench import Bench, load_bench, resolve_bench
from hil.config.document import Document
from hil.config.scenario_source import ScenarioSource
from hil.core.errors import InputError
from hil.core.user_code.project import is_in_current_project
from hil.record.reader import Recording


def resumed_bench(recording: Recording, source: ScenarioSource, code: Sequence[Path]) -> Bench:
    """Programs and firmware come only from the bench's file in the user's project. A recording cannot name any."""
    header = recording.header
    keys = header.bench or {}
    has_firmware = any(isinstance(each.get("firmware"), dict) for own in header.devices.values() for each in own)
    if not (keys.get("programs") or has_firmware):
        bench = bench_from_settings(header.devices, source, header.outside)
    else:
        bench = load_bench(_bench_file(recording, code), *source.project.folders).only(set(header.lockstep_inputs))
        if {*bench.devices, *bench.file.outside} != set(header.lockstep_inputs):
            raise InputError(f"{_bench_file(recording, code)} no longer has the devices and programs of the recording.")
    if bench.has_programs_in_the_loop and not bench.file.programs:
        remedy = "Name it under `programs` in the bench, or give --speed to go on without it."
        raise InputError(f"a resumed run must start its program anew, and this one was started by hand. {remedy}")
    return bench


def bench_from_settings(
    devices: dict[str, list[dict[str, object]]],
    source: ScenarioSource,
    outside: Sequence[str] = (),
    assignments: Sequence[str] = (),
) -> Bench:
    """A device's host does not matter here. If it were kept, the bench would have to name its hosts."""
    wired = {agent: [device | {"host": None} for device in each] for agent, each in devices.items()}
    data = {"devices": {agent: each if each[1:] else each[0] for agent, each in wired.items()}, "outside": outside}
    document = Document(source.path.with_name("the recorded bench"), json.dumps(data), assignments)
    return resolve_bench(document, source.project)


def _bench_file(recording: Recording, code: Sequence[Path]) -> Path:
    recorded = Path(os.path.normpath(recording.path.resolve().parent / (recording.header.bench_path or "bench.yaml")))
    candidates = [folder / recorded.name for folder in code]
    candidates += [path for path in (recorded, Path.cwd() / recorded.name) if is_in_current_project(path.parent)]
    for path in candidates:
        if path.is_file():
            return path
    remedy = "Name its folder with --code, or give --speed to go on without its programs and firmware."
    raise InputError(f"this run needs its bench {recorded.name}, which is not in the current project. {remedy}")
