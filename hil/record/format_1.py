"""Format 1 stored its findings only as sentences. This turns the sentences of release 0.1.0 into findings."""

import re
from collections.abc import Iterator

from hil.core.findings import Excuse, Finding, Note, Problem
from hil.core.messages import Message
from hil.core.time import to_seconds
from hil.record.orders import decode_order
from hil.record.reader import Recording
from hil.wire.topics import Log

_SILENCING = ("dropout", "freeze", "clock_skew", "corrupt", "unplug")
_RECOVERY = 3.0  # seconds after such a fault in which that release still excused a silence
_JUDGED_ANEW = re.compile(r"the scenario has no checks|the run was ended at .*")
_NEVER_ARMED = "the devices were never armed"
_NEVER_JOINED = re.compile(r"host '(.+)' never joined.*")
_GEOFENCE = re.compile(r"'(.+)' is stopped and disarmed because it was about to leave its geofence\..*")


def findings(recording: Recording) -> Iterator[Finding]:
    events = list(_events(recording))
    yield from (problem for problem in _problems(recording, events) if problem.kind != "no_data")
    for text in (recording.result or {}).get("notes", ()):
        if text.startswith(_NEVER_ARMED):
            yield Problem("disarmed", 0.0, text)
        elif absent := _NEVER_JOINED.fullmatch(text):
            yield Problem("host_absent", 0.0, text, host=absent[1])
        elif not _JUDGED_ANEW.fullmatch(text):
            yield Note(0.0, text)
    for t, text in events:
        if stopped := _GEOFENCE.fullmatch(text):
            yield Problem("geofence", t, f"'{stopped[1]}' was about to leave its geofence at {t:.2f} s", stopped[1])
    yield from _orders_and_faults(recording)


def problems(recording: Recording) -> Iterator[Problem]:
    """The problems in the recording's result."""
    return _problems(recording, list(_events(recording)))


def _problems(recording: Recording, events: list[tuple[float, str]]) -> Iterator[Problem]:
    """A problem gets the time of the first event with the same text, or 0 if there is no such event."""
    announced = {text: t for t, text in reversed(events)}
    about_checks = tuple(f"{check.name} lacks data: " for check in recording.scenario.checks)
    for text in (recording.result or {}).get("problems", ()):
        yield Problem("no_data" if text.startswith(about_checks) else "other", announced.get(text, 0.0), text)


def _events(recording: Recording) -> Iterator[tuple[float, str]]:
    for record in recording.items(Log.EVENT):
        match record:
            case Message(body={"text": str(text)}):
                yield record.t, text


def _orders_and_faults(recording: Recording) -> Iterator[Finding]:
    scenario = recording.scenario
    orders = [decode_order(item) for item in recording.items(Log.ORDER) if isinstance(item, Message)]
    arming = [order for order in orders if order.action in ("arm", "disarm")]
    if arming and arming[-1].action == "disarm":
        t = to_seconds(arming[-1].at_ns)
        yield Problem("disarmed", t, f"an operator disarmed devices at {t:.2f} s")
    ordered_faults = [order.fault for order in orders if order.fault is not None]
    for fault in (*scenario.faults, *ordered_faults):
        if fault.type in _SILENCING and fault.sensor is None:
            agent = scenario.entry_of(fault.agents[0]).id
            yield Excuse(to_seconds(fault.start_ns), to_seconds(fault.end_ns) + _RECOVERY, agent)
