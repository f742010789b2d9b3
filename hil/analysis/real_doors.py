"""The built-in check of real doors, which applies whatever the scenario's checks are.

A request that was never served fails the run, unless an injected fault acted on the door meanwhile. A request that
could not be judged makes the run invalid.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hil.analysis.check import Outcome
from hil.analysis.door_outcomes import RequestTotals, RequestTracker, TimedRequest
from hil.core.door_requests import DOOR_OUTCOME, UNSERVED
from hil.core.faults import LINK_FAULTS, SENSOR_FAULTS, Fault
from hil.core.findings import Problem
from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.core.time import to_ns

_EXCUSING_FAULTS = ("jam", *LINK_FAULTS, *SENSOR_FAULTS)


class RealDoors:
    def __init__(self, scenario: Scenario, faults: Sequence[Fault]) -> None:
        """`faults` may grow as the run goes on."""
        self._scenario = scenario
        self._faults = faults
        self._doors = {doorway.name for doorway in scenario.world.doorways}
        self._trackers: dict[str, RequestTracker] = {}
        self._totals = defaultdict[tuple[str, bool], RequestTotals](RequestTotals)
        """By door, and by whether a fault excuses the request."""
        self._relays: dict[str, bool] = {}
        self._end = 0.0

    def add(self, message: Message) -> None:
        door = message.sender
        if door not in self._doors:
            return
        if message.subject == "switch":
            match message.body:
                case {"name": "relay", "on": bool(is_on)}:
                    self._relays[door] = is_on
        elif message.subject == DOOR_OUTCOME and door not in self._trackers:
            self._trackers[door] = RequestTracker(self._scenario, door, tracks_simulated=False)
        if tracker := self._trackers.get(door):
            self._end = max(self._end, message.t)
            for request in tracker.add(message):
                self._totals[door, self._is_excused(request)].add(request)

    def finish(self, end: float) -> None:
        self._end = end

    def failures(self) -> dict[str, Outcome]:
        """The outcome for each door that failed, under its name among the result's checks."""
        failures = {}
        for door in self._trackers:
            totals = self._totals_of(door, excused=False)
            if request := totals.earliest(*UNSERVED):
                detail = f"{request} ({totals})"
                outcome = Outcome(False, None, detail, t=request.ended_at, agents=(door,))
                failures[f"unopened:{door}"] = outcome.timed(request.asked_at, request.result.waited)
        return failures

    def problems(self) -> Iterator[Problem]:
        for door in self._trackers:
            if request := self._totals_of(door, excused=False).earliest("unjudged"):
                yield Problem("no_data", request.asked_at, str(request), agent=door)

    def notes(self) -> Iterator[str]:
        for door in self._trackers:
            totals = self._totals_of(door, excused=False)
            excused = self._totals_of(door, excused=True)
            if late := totals.earliest("late"):
                yield f"{late}, which is late ({totals})"
            if waiting := totals.earliest("waiting"):
                yield str(waiting)
            if totals.estimates:
                yield f"that '{door}' was open is an estimate from its `opens_in`, as no device says that it got there"
            if request := excused.earliest(*UNSERVED):
                yield f"{request}, during an injected fault"
        for door, is_on in self._relays.items():
            if is_on:
                yield f"the relay of '{door}' was on when the run ended. Unless it was pulsed, it is still on."

    def _totals_of(self, door: str, excused: bool) -> RequestTotals:
        latest = self._trackers[door].latest(self._end)
        return self._totals[door, excused].including(each for each in latest if self._is_excused(each) == excused)

    def _is_excused(self, request: TimedRequest) -> bool:
        agent = self._scenario.numbers[request.door]
        start_ns, end_ns = to_ns(request.asked_at), to_ns(request.ended_at)
        return request.result.outcome in (*UNSERVED, "late") and any(
            fault.type in _EXCUSING_FAULTS
            and agent in range(*fault.agents)
            and fault.start_ns <= end_ns
            and start_ns < fault.end_ns
            for fault in self._faults
        )
