"""Counts the outcomes of the requests to doors.

A real door sends its outcomes. The outcomes of a simulated door are derived from its states, because it reports
`opening` or `open` for exactly as long as it is asked to be open.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from hil.core.door_requests import (
    DOOR_OUTCOME,
    OPENS_IN,
    PASSABLE,
    SERVED,
    DoorOutcome,
    DoorRequest,
    DoorRequests,
    LastDoorState,
    read_request,
)
from hil.core.messages import COMMAND, DOOR, Message, door_openness
from hil.core.scenario import Scenario
from hil.core.wording import counted

_USUAL_LIMIT = 10.0  # seconds, as a real door's `jammed_after`
_LONGEST_PERIOD = 0.5  # seconds between a real door's commands


@dataclass(frozen=True)
class TimedRequest:
    """A request to open a door, with the door's name and the time of the request."""

    door: str
    asked_at: float
    result: DoorRequest

    @property
    def ended_at(self) -> float:
        return self.asked_at + self.result.waited

    def __str__(self) -> str:
        result = self.result
        how_far = f" at {result.open:.0%}" if result.open else ""
        what = {
            "never": f"had not moved {result.waited:.1f} s later",
            "stuck": f"was stuck{how_far} {result.waited:.1f} s later",
            "waiting": f"was not open {result.waited:.1f} s later, when the run ended",
            "withdrawn": f"was no longer wanted {result.waited:.1f} s later",
            "unjudged": f"cannot be judged: {result.reason}",
            "late": f"took {'' if result.open >= PASSABLE else 'over '}{result.waited:.2f} s",
        }.get(result.outcome, f"took {result.waited:.2f} s")
        return f"{self.door}, asked to open at {self.asked_at:.2f} s, {what}"


class RequestTotals:
    """A summary of any number of requests, in bounded memory."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.first: dict[str, TimedRequest] = {}
        """The first request with each outcome."""
        self.slowest: TimedRequest | None = None
        self.estimates = 0

    def add(self, request: TimedRequest) -> None:
        result = request.result
        self.counts[result.outcome] += 1
        self.first.setdefault(result.outcome, request)
        self.estimates += result.estimated
        if result.outcome in SERVED and (self.slowest is None or result.waited > self.slowest.result.waited):
            self.slowest = request

    def including(self, requests: Iterable[TimedRequest]) -> "RequestTotals":
        totals = RequestTotals()
        totals.counts = self.counts.copy()
        totals.first = dict(self.first)
        totals.slowest = self.slowest
        totals.estimates = self.estimates
        for request in requests:
            totals.add(request)
        return totals

    def earliest(self, *outcomes: str) -> TimedRequest | None:
        found = [self.first[outcome] for outcome in outcomes if outcome in self.first]
        return min(found, key=lambda request: request.asked_at, default=None)

    def __str__(self) -> str:
        total = self.counts.total()
        counts = ", ".join(f"{count} {outcome}" for outcome, count in self.counts.most_common())
        return f"{counted(total, 'request')}: {counts}"


class RequestTracker:
    """Finds one door's requests in its messages. `limit`, in seconds, replaces the door's own time limit."""

    def __init__(
        self, scenario: Scenario, door: str, limit: float | None = None, tracks_simulated: bool = True
    ) -> None:
        entry = scenario.entry_of_name(door)
        self._door = door
        # A real lift sends no outcomes of its doors.
        self._is_real = entry.real and not entry.body.settings.get("lift")
        self._derives_outcomes = tracks_simulated and not self._is_real
        self._limit = limit
        given_opens_in = entry.body.settings.get("opens_in")
        opens_in = float(given_opens_in or OPENS_IN)
        self._simulated = DoorRequests(opens_in, limit or opens_in + _USUAL_LIMIT)
        self._commanded_at = -math.inf
        self._seen = LastDoorState(given_opens_in)
        self._latest: TimedRequest | None = None
        self._is_latest_real = False

    def add(self, message: Message) -> list[TimedRequest]:
        """Add a message from the door. Returns the requests whose outcome can no longer change."""
        if message.subject == COMMAND:
            self._commanded_at = message.t
        elif message.subject == DOOR_OUTCOME and (result := read_request(message)):
            return self._update(result, message.t, is_real=True)
        elif message.subject == DOOR and isinstance(body := message.body, dict):
            state = str(body.get("state"))
            self._seen.add(message)
            # In a resumed run the door is simulated, but it may have been real before.
            if self._derives_outcomes and message.t - self._commanded_at > _LONGEST_PERIOD:
                results = self._simulated.update(message.t, state in ("opening", "open"), state, door_openness(message))
                finished = []
                for result in results:
                    finished += self._update(result, message.t, is_real=False)
                return finished
        return []

    def latest(self, end: float) -> list[TimedRequest]:
        """The request that `add` has not yet returned, with the outcome that it has if the run ends at `end`."""
        request = self._latest
        if request is None or request.result.outcome != "waiting":
            return [request] if request else []
        if self._is_latest_real != self._is_real:
            return []
        result = replace(request.result, waited=max(end - request.asked_at, 0.0))
        if self._is_real:
            result = self._seen.at_the_end(result, request.asked_at, end)
        if result.outcome == "waiting" and self._limit is not None and result.waited > self._limit:
            result = replace(result, outcome="late")
        return [replace(request, result=result)]

    def _update(self, result: DoorRequest, t: float, is_real: bool) -> list[TimedRequest]:
        if self._limit is not None and result.outcome in SERVED:
            in_time: DoorOutcome = "estimated" if result.estimated else "in time"
            result = replace(result, outcome="late" if result.waited > self._limit else in_time)
        elif self._limit is not None and result.outcome == "withdrawn" and result.waited > self._limit:
            result = replace(result, outcome="late")
        before = self._latest
        if before and before.result.request == result.request and self._is_latest_real == is_real:
            self._latest = replace(before, result=result)
            return []
        self._latest = TimedRequest(self._door, max(t - result.waited, 0.0), result)
        self._is_latest_real = is_real
        return [before] if before and before.result.outcome != "waiting" else []
