"""Builds the shell command that repeats a run."""

import os
import shlex
from pathlib import Path

from hil.record.header import Header
from hil.record.orders import recorded_orders
from hil.record.reader import Recording


def command_to_repeat(recording: Recording) -> str:
    """Only a lockstep run that nobody steered comes out the same when it is run anew. Any other is rerun."""
    header = recording.header
    if header.clock == "lockstep" and not (header.resumed or header.clip) and not recorded_orders(recording):
        return command_to_run(header, recording.path.parent)
    return shlex.join(["hil", "rerun", _from_here(recording.path)])


def command_to_run(header: Header, folder: Path) -> str:
    """The header's paths are relative to `folder`. The command never arms a device."""
    words = ["hil", "run", _from_here(folder / header.written.path)]
    for assignment in header.written.assignments:
        words += ["--set", assignment]
    if header.bench_path is not None:
        words += ["--bench", _from_here(folder / header.bench_path), *(["--fake"] if header.fake else [])]
    if header.bench_path is not None or header.clock == "paced":
        words += ["--clock", header.clock]
    return shlex.join(words)


def _from_here(path: Path) -> str:
    return os.path.relpath(path.resolve())
