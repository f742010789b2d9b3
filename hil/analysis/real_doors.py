"""What real doors mean for a verdict, whatever the scenario's checks are.

A request that was never served fails the run, unless an injected fault was on the door meanwhile. One that could not
be judged makes it invalid.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hil.analysis.check import Outcome
from hil.analysis.door_outcomes import DoorFollower, Request, Totals
from hil.core.door_requests import DOOR_OUTCOME, UNSERVED
from hil.core.faults import OF_LINKS, OF_SENSORS, Fault
from hil.core.findings import Problem
from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.core.time import to_ns

_EXCUSES = ("jam", *OF_LINKS, *OF_SENSORS)


class RealDoors:
    def __init__(self, scenario: Scenario, faults: Sequence[Fault]) -> None:
        """`faults` may grow as the run goes on."""
        self._scenario = scenario
        self._faults = faults
        self._doors = {doorway.name for doorway in scenario.world.doorways}
        self._followers: dict[str, DoorFollower] = {}
        self._totals = defaultdict[tuple[str, bool], Totals](Totals)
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
        elif message.subject == DOOR_OUTCOME and door not in self._followers:
            self._followers[door] = DoorFollower(self._scenario, door, follows_simulated=False)
        if follower := self._followers.get(door):
            self._end = max(self._end, message.t)
            for request in follower.add(message):
                self._totals[door, self._is_excused(request)].add(request)

    def finish(self, end: float) -> None:
        self._end = end

    def failures(self) -> dict[str, Outcome]:
        """Under the names that they have among the checks."""
        failures = {}
        for door in self._followers:
            totals = self._totals_of(door, excused=False)
            if request := totals.earliest(*UNSERVED):
                detail = f"{request} ({totals})"
                failures[f"unopened:{door}"] = Outcome(False, None, detail, t=request.ended_at, agents=(door,))
        return failures

    def problems(self) -> Iterator[Problem]:
        for door in self._followers:
            if request := self._totals_of(door, excused=False).earliest("unjudged"):
                yield Problem("no_data", request.asked_at, str(request), agent=door)

    def notes(self) -> Iterator[str]:
        for door in self._followers:
            totals, excused = self._totals_of(door, excused=False), self._totals_of(door, excused=True)
            if late := totals.earliest("late"):
                yield f"{late}, which is late ({totals})"
            if waiting := totals.earliest("waiting"):
                yield str(waiting)
            if totals.estimates:
                yield f"that '{door}' was open is an estimate from its `opens_in`, as no device says that it got there"
            if request := excused.earliest(*UNSERVED):
                yield f"{request}, during an injected fault"
        for door in (door for door, is_on in self._relays.items() if is_on):
            yield f"the relay of '{door}' was on when the run ended. Unless it was pulsed, it is still on."

    def _totals_of(self, door: str, excused: bool) -> Totals:
        latest = self._followers[door].latest(self._end)
        return self._totals[door, excused].including(each for each in latest if self._is_excused(each) == excused)

    def _is_excused(self, request: Request) -> bool:
        agent, start_ns, end_ns = self._scenario.numbers[request.door], to_ns(request.asked_at), to_ns(request.ended_at)
        return request.result.outcome in (*UNSERVED, "late") and any(
            fault.type in _EXCUSES
            and agent in range(*fault.agents)
            and fault.start_ns <= end_ns
            and start_ns < fault.end_ns
            for fault in self._faults
        )
