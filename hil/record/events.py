"""Finds the events of a run: door cycles, lift trips, requests, agents that enter or leave, faults and the log."""

import contextlib
import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import TypeAdapter, ValidationError

from hil.core.door_requests import DOOR_OUTCOME, DoorRequest, LastDoorState, read_request
from hil.core.faults import Fault
from hil.core.messages import COMMAND, DOOR, Frame, Message
from hil.core.scenario import Entry, Scenario
from hil.core.time import to_seconds
from hil.record.trajectories import is_evidence
from hil.wire.topics import CENTER, MOVE, SERVICE, Log

EVENT_FAMILIES = (MOVE, SERVICE, Log.EVENT, Log.PROBLEM, Log.ORDER, Log.OUTPUT)

# These subjects are repeated here, because importing their models would make every reader import numba.
DOOR_REQUEST = "door_request"
LIFT = "lift"

_IS_OPENING = {"opening": True, "open": True, "closing": False, "closed": False}


@dataclass(frozen=True)
class Event:
    t: float
    agent: str
    """The agent or, for a line of the log, the host or the program."""
    subject: str
    status: str
    id: str = ""
    """The same for all events of one door cycle or one request."""
    latency: float | None = None
    """Seconds since its cause."""
    detail: str = ""

    def __str__(self) -> str:
        """What happened, without the time, the agent and the number of a door's cycle."""
        about = () if self.subject in (DOOR, "world", "log") else (self.subject, self.id)
        latency = "" if self.latency is None else f"after {self.latency:.2f} s"
        what = " ".join(filter(None, [*about, self.status, latency]))
        return f"{what} ({self.detail})" if self.detail else what


class EventDetector:
    """Add the items of `EVENT_FAMILIES` in the file's order. `add` returns the events that each item shows."""

    def __init__(self, scenario: Scenario, so_far: Iterable[Frame | Message] = ()) -> None:
        """To begin part-way, pass a scene builder's `minimal_items()` as `so_far`. Earlier causes are then unknown."""
        self._scenario = scenario
        self._doors = {doorway.name: _DoorCycles(doorway.name, doorway.lift) for doorway in scenario.world.doorways}
        self._waiting_requests = {
            entry.id: _WaitingRequest(entry) for entry in scenario.entries if entry.real and entry.id in self._doors
        }
        self._presence = _Presence(scenario)
        self._lifts: dict[str, str] = {}
        self._requests: dict[tuple[str, str], tuple[int | None, set[str]]] = {}
        """By subject and id: when each request was made, and the statuses that it has had."""
        self._faults = _Faults(scenario)
        for item in sorted(so_far, key=lambda item: item.stamp_ns):
            self.add(item)
        self.finish()
        for door in self._doors.values():
            door.cause_ns = None

    def add(self, item: Frame | Message, is_log: bool = False) -> list[Event]:
        events = self._presence.pop_departures(item.stamp_ns)
        events += self._faults.until(item.stamp_ns)
        if isinstance(item, Message):
            events += self._read_log(item) if is_log else self._read_service(item)
        elif is_evidence(item):
            events += self._presence.add(item)
        return events

    def finish(self, end: float | None = None) -> list[Event]:
        """The last events. With `end`, these include the requests to real doors that were still waiting then."""
        events = self._presence.pop_departures(None)
        if end is not None:
            events += [event for waiting in self._waiting_requests.values() for event in waiting.finish(end)]
        return events

    def _read_log(self, record: Message) -> Iterator[Event]:
        match record.body:
            case {"level": str(level), "text": str(text)}:
                yield Event(record.t, record.sender, "log", level, detail=text)
            # Format 1 has a problem as its sentence alone. The center's own problems have an event each.
            case str(problem) | {"kind": _, "text": str(problem)} if record.sender != CENTER:
                yield Event(record.t, record.sender, "log", "error", detail=problem)
            case {"program": str(program), "lines": list(lines)}:
                yield from (Event(record.t, program, "log", "output", detail=str(line)) for line in lines)
            case {"fault": dict(fault)}:
                with contextlib.suppress(ValidationError):
                    self._faults.add(TypeAdapter(Fault).validate_python(fault))

    def _read_service(self, message: Message) -> Iterator[Event]:
        subject = message.subject
        sender = message.sender
        door = self._doors.get(sender)
        if waiting := self._waiting_requests.get(sender):
            waiting.add(message)
        if subject == DOOR_REQUEST:
            for asked in self._doors_named(message.to):
                yield from asked.ask(message)
        elif door and subject == DOOR_OUTCOME:
            if (result := read_request(message)) and result.outcome != "waiting":
                yield _door_outcome(message.t, sender, result)
        elif door or subject == LIFT or b'"status"' in message.json:  # This avoids parsing sensor readings.
            match message.body:
                case {"open": bool(opens)} if door and subject == COMMAND:
                    yield from door.command(opens, message.stamp_ns)
                case {"state": str(state)} as body if door and subject == DOOR:
                    yield from door.report(state, message.stamp_ns, "estimated" if body.get("estimated") else "")
                case {"motion_state": str(motion), "current_floor": str(floor)} if subject == LIFT:
                    if motion != self._lifts.get(sender, "stopped"):
                        self._lifts[sender] = motion
                        yield Event(message.t, sender, LIFT, motion, detail=floor)
                case {"id": str(key) | int(key), "status": str(status)}:
                    yield from self._request_events(message, str(key), status)

    def _doors_named(self, name: str | None) -> list["_DoorCycles"]:
        if name in self._doors:
            return [self._doors[name]]
        entry = self._scenario.entries_by_id.get(name or "")
        return [] if entry is None else [self._doors[member] for member in entry.names if member in self._doors]

    def _request_events(self, message: Message, key: str, status: str) -> Iterator[Event]:
        """Requests and their answers are repeated until they are heard, so only a status that is new counts."""
        new_made_ns = message.stamp_ns if status == "requested" else None
        made_ns, statuses = self._requests.setdefault((message.subject, key), (new_made_ns, set()))
        if status not in statuses:
            statuses.add(status)
            latency = None if status == "requested" else _since(made_ns, message.stamp_ns)
            detail = f"to {message.to}" if message.to else ""
            yield Event(message.t, message.sender, message.subject, status, key, latency, detail)


@dataclass
class _DoorCycles:
    name: str
    lift: str | None
    state: str = "closed"
    cycle: int = 0
    opens: bool = False
    """True if the door is opening or open, or has been told to open."""
    cause_ns: int | None = None
    is_awaited: bool = False
    """True if the door has been told to reverse, and has not yet reported doing so."""
    commanded: bool = False

    def ask(self, request: Message) -> Iterator[Event]:
        if not self.opens and self.lift in (None, request.sender):
            self._set_direction(True, request.stamp_ns)
            yield self._event("asked", request.stamp_ns, None, f"by {request.sender}")

    def command(self, opens: bool, stamp_ns: int) -> Iterator[Event]:
        if opens != self.commanded:
            self.commanded = opens
            asked_ns = self.cause_ns if self.is_awaited and opens == self.opens else None
            self._set_direction(opens, stamp_ns)
            yield self._event("told to open" if opens else "told to close", stamp_ns, asked_ns)

    def report(self, state: str, stamp_ns: int, detail: str) -> Iterator[Event]:
        if state == self.state:
            return
        self.state = state
        opens = _IS_OPENING.get(state)
        cause_ns = None
        if opens == self.opens:
            self.is_awaited = False
            cause_ns = self.cause_ns
        elif opens is not None and not self.is_awaited:  # If awaited, the door sent this before it got the command.
            self._set_direction(opens, stamp_ns)
        yield self._event(state, stamp_ns, cause_ns, detail)

    def _set_direction(self, opens: bool, stamp_ns: int) -> None:
        if opens and not self.opens:
            self.cycle += 1
        self.opens = opens
        self.cause_ns = stamp_ns
        self.is_awaited = _IS_OPENING.get(self.state) != opens

    def _event(self, status: str, stamp_ns: int, cause_ns: int | None, detail: str = "") -> Event:
        cycle = str(self.cycle or "")
        return Event(to_seconds(stamp_ns), self.name, DOOR, status, cycle, _since(cause_ns, stamp_ns), detail)


class _WaitingRequest:
    """The request to a real door that has no outcome yet."""

    def __init__(self, entry: Entry) -> None:
        self._door = entry.id
        self._seen = LastDoorState(entry.body.settings.get("opens_in"))
        self._latest: DoorRequest | None = None
        self._asked_at = 0.0

    def add(self, message: Message) -> None:
        if message.subject == DOOR:
            self._seen.add(message)
        elif message.subject == DOOR_OUTCOME and (result := read_request(message)):
            self._latest = result
            self._asked_at = max(message.t - result.waited, 0.0)

    def finish(self, end: float) -> Iterator[Event]:
        if self._latest and self._latest.outcome == "waiting":
            yield _door_outcome(end, self._door, self._seen.at_the_end(self._latest, self._asked_at, end))


class _Presence:
    """Finds the agents that enter and leave. An agent that leaves a zone may be in another frame of the same stamp."""

    def __init__(self, scenario: Scenario) -> None:
        self._names = scenario.names
        self._seen_ns = np.full(len(scenario.names), -1)
        """By agent, the stamp of its latest pose. -1 for an agent that is not in the world."""
        self._leaving: list[Frame] = []

    def add(self, frame: Frame) -> list[Event]:
        new = frame.agents[self._seen_ns[frame.agents] < 0].tolist() if frame.stamp_ns else []
        self._seen_ns[frame.agents] = frame.stamp_ns
        if len(frame.gone):
            self._leaving.append(frame)
        return [Event(to_seconds(frame.stamp_ns), self._names[agent], "world", "entered") for agent in new]

    def pop_departures(self, now_ns: int | None) -> list[Event]:
        """The events of agents that left before `now_ns`, or at any time if it is None."""
        events = []
        while self._leaving and (now_ns is None or self._leaving[0].stamp_ns < now_ns):
            frame = self._leaving.pop(0)
            seen_ns = self._seen_ns[frame.gone]
            for agent in frame.gone[(seen_ns >= 0) & (seen_ns < frame.stamp_ns)].tolist():
                self._seen_ns[agent] = -1
                events.append(Event(to_seconds(frame.stamp_ns), self._names[agent], "world", "left"))
        return events


class _Faults:
    """The scenario's faults, and those that were injected later. Each fault is known before it begins."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._due: list[tuple[int, str, str, str]] = []
        for fault in scenario.faults:
            self.add(fault)

    def until(self, now_ns: int) -> Iterator[Event]:
        while self._due and self._due[0][0] <= now_ns:
            t_ns, status, target, kind = heapq.heappop(self._due)
            yield Event(to_seconds(t_ns), target, "fault", status, kind)

    def add(self, fault: Fault) -> None:
        names = self._scenario.names[slice(*fault.agents)]
        entries = [entry.id for entry in self._scenario.entries if entry.number in (fault.senders or ())]
        if len(names) > 1:
            target = self._scenario.entry_of(fault.agents[0]).id
        elif names:
            target = names[0]
        else:
            target = " ".join(entries) or "all"
        for t_ns, status in ((fault.start_ns, "began"), (fault.end_ns, "ended")):
            heapq.heappush(self._due, (t_ns, status, target, fault.type))


def _door_outcome(t: float, door: str, result: DoorRequest) -> Event:
    detail = f"at {result.open:.0%}" if result.outcome == "stuck" and result.open else result.reason
    return Event(t, door, DOOR_OUTCOME, result.outcome, str(result.request), result.waited, detail)


def _since(cause_ns: int | None, stamp_ns: int) -> float | None:
    return None if cause_ns is None else to_seconds(stamp_ns - cause_ns)
