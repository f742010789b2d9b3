"""The topics of a run, which all lie under `hil/<run>/`. The names here are relative to that.

A topic without its last level, the sender, is a stream. Receivers subscribe to streams, and senders number the packets
of each.
"""

import re
from collections.abc import Container, Iterable
from enum import StrEnum

from hil.core.errors import InputError
from hil.core.estimation.zone_filter import filtered_kinds
from hil.core.findings import Excuse, Finding, Note, Problem
from hil.core.messages import Frame, Message
from hil.core.scenario import Entry, Scenario
from hil.wire.codec import Origin

MOVE, SERVICE, LOG = "move", "service", "log"  # the families of streams that a recording holds
CENTER_HEARTBEAT = "control/beat"
HOST_HEARTBEATS = "control/marker"
REQUEST = "control/request"
WATCHER_REQUEST = "control/watch/request"
REPLIES = "control/reply"
OUTCOME = f"{REPLIES}/outcome"  # among the replies, which every account that may watch can read
OUTSIDE, ALIVE = "outside", "alive"  # outside/SUBJECT/ID, and the subject that only says "I am here"
ALL_SERVICES = f"{SERVICE}/+"  # in place of a stream, for those of all subjects
CENTER = "center"  # the name by which hosts address it


class Log(StrEnum):
    """The streams of records that only the center and the recording get. docs/recordings.md gives their fields."""

    CHECKPOINT = "log/checkpoint"
    COMMAND = "log/command"
    DECISION = "log/decision"
    EVENT = "log/event"
    EXCUSE = "log/excuse"
    GATE = "log/gate"
    JOURNAL = "log/journal"
    NOTE = "log/note"
    ORDER = "log/order"
    OUTPUT = "log/output"
    PROBLEM = "log/problem"
    RAW = "log/raw"
    STEPS = "log/seen"
    TIMING = "log/timing"
    TOTALS = "log/totals"

    @property
    def subject(self) -> str:
        return self.partition("/")[2]


def is_log(stream: str) -> bool:
    return stream.startswith("log/")


def for_finding(finding: Finding) -> Log:
    return {Problem: Log.PROBLEM, Note: Log.NOTE, Excuse: Log.EXCUSE}[type(finding)]


def prefix(run: str) -> str:
    return f"hil/{run}/"


def check_run_id(run: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,39}", run):
        raise InputError(f"{run!r} cannot be a run's id. Use up to 40 letters, digits, '_', '.' and '-'.")
    return run


def for_frame(frame: Frame, scenario: Scenario) -> str:
    entry = scenario.entries[frame.entry]
    return f"move/{scenario.world.zone_names[frame.zone]}/{entry.kind}/{entry.id}"


def for_message(message: Message) -> str:
    return f"service/{message.subject}/{message.sender}"


def is_operators_message(item: Frame | Message, origin: Origin) -> bool:
    """Hosts get such a message inside its order. It is on the bus only for outside programs and other listeners."""
    return origin.host == 0 and isinstance(item, Message) and item.sender == CENTER


def for_log(record: Message) -> str:
    return f"{LOG}/{record.subject}/{record.sender}"


def for_state(agent: str) -> str:
    return f"state/{agent}"


def for_service_step(agent: str) -> str:
    return f"lockstep/step/{agent}"


def for_service_answer(agent: str) -> str:
    return f"lockstep/answer/{agent}"


def to_host(host: str, purpose: str) -> str:
    return f"control/to/{host}/{purpose}"


def for_echo(client: str, is_watcher: bool) -> str:
    return f"control/watch/echo/{client}" if is_watcher else f"control/echo/{client}"


def stream_of(topic: str) -> str:
    return topic.rpartition("/")[0]


def stream_for(item: Frame | Message, scenario: Scenario) -> str:
    """The stream of a frame or of a service message."""
    return stream_of(for_frame(item, scenario) if isinstance(item, Frame) else for_message(item))


def streams_for(entries: Iterable[Entry], scenario: Scenario) -> set[str]:
    """The streams that a host always needs to step these entries: the kinds that they perceive, in their zones."""
    zone_names = scenario.world.zone_names
    streams = set()
    for entry in entries:
        perceived = {f"{MOVE}/{zone_names[zone]}/{kind}" for zone in entry.zones for kind in entry.perceives}
        streams |= perceived - zone_streams(entry, scenario)
        streams |= {f"service/{subject}" for subject in entry.hears}
        if entry.is_real_body:
            streams |= streams_in_every_zone([entry.kind], scenario)
    return streams


def streams_in_every_zone(kinds: Iterable[str], scenario: Scenario) -> set[str]:
    return {f"{MOVE}/{zone}/{kind}" for kind in kinds for zone in scenario.world.zone_names}


def zone_streams(entry: Entry, scenario: Scenario, out_of_sight: Container[int] = ()) -> set[str]:
    """The streams that a moving entry needs only while their zones are in its sight."""
    zone_names = scenario.world.zone_names
    return {
        f"{MOVE}/{zone_names[zone]}/{kind}"
        for kind in filtered_kinds(entry, scenario)
        for zone in entry.zones
        if zone and zone not in out_of_sight
    }


def filters_for(streams: Iterable[str]) -> list[str]:
    return [f"{stream}/+" for stream in sorted(streams)]


def matches(pattern: str, topic: str) -> bool:
    """Whether a topic falls under an MQTT filter."""
    wanted, levels = pattern.split("/"), topic.split("/")
    if wanted[-1] == "#":
        wanted, levels = wanted[:-1], levels[: len(wanted) - 1]
    return len(wanted) == len(levels) and all(want in ("+", level) for want, level in zip(wanted, levels, strict=True))
