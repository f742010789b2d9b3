"""A run's findings as log records, and the findings that a recording holds."""

from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hil.core.errors import InputError
from hil.core.findings import Excuse, Finding, Note, Problem
from hil.core.messages import Message
from hil.core.time import to_seconds
from hil.record import format_1
from hil.record.reader import Recording
from hil.wire.topics import Log

_TYPES: dict[str, TypeAdapter[Any]] = {
    Log.PROBLEM: TypeAdapter(Problem),
    Log.NOTE: TypeAdapter(Note),
    Log.EXCUSE: TypeAdapter(Excuse),
}
FINDING_STREAMS = tuple(_TYPES)


def decode_finding(stream: str, record: Message) -> Finding:
    finding: Finding = _TYPES[stream].validate_json(record.json)
    return finding


def recorded_findings(recording: Recording) -> list[Finding]:
    """The findings of the center and the hosts, and any damage to the file. The checks' findings are not included."""
    try:
        if recording.header.format == 1:
            findings = list(format_1.findings(recording))
        else:
            packets = recording.packets(*FINDING_STREAMS)
            findings = [decode_finding(stream, item) for stream, _, item, _ in packets if isinstance(item, Message)]
    except ValidationError:
        raise InputError(f"{recording.path} is corrupt: it holds a problem or a note that cannot be read.") from None
    return [*findings, *_damage(recording)]


def _damage(recording: Recording) -> Iterator[Problem]:
    """A paced run reports some problems only at its end. So if its recording is damaged, no part counts as valid."""
    if recording.gaps_ns or recording.result is None:
        intact = min([recording.duration, *(to_seconds(start_ns) for start_ns, _ in recording.gaps_ns)])
        yield Problem("recording", intact if recording.header.clock == "lockstep" else 0.0, recording.damage or "")
