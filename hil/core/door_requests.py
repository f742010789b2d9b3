"""Follows the requests to open one door, and gives each an outcome. Times are seconds on any one clock.

A request begins when the door becomes wanted, and ends when the door is open. A later outcome can replace an earlier
outcome of the same request, for example when a door ignores the request at first and then opens.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

from hil.core.messages import Message, door_openness

DOOR_OUTCOME = "door_outcome"
OPENS_IN = 1.5  # seconds, unless the scenario gives another time
PASSABLE = 0.9  # the fraction of a doorway that must be free for the door to count as open
LEEWAY = 1.0  # seconds that a door may take beyond its travel time, and that it may stand still on the way

DoorOutcome = Literal["waiting", "in time", "estimated", "late", "never", "stuck", "withdrawn", "unjudged"]
UNSERVED: tuple[DoorOutcome, ...] = ("never", "stuck")
SERVED: tuple[DoorOutcome, ...] = ("in time", "estimated", "late")


@dataclass(frozen=True)
class DoorRequest:
    """The body of a message on `door_outcome`."""

    request: int
    outcome: DoorOutcome
    waited: float
    open: float
    estimated: bool = False
    reason: str = ""
    """Why the request is `unjudged`, and what the user can do about that."""


def read_request(message: Message) -> DoorRequest | None:
    match message.body:
        case {
            "request": int(number),
            "outcome": outcome,
            "waited": float(waited) | int(waited),
            "open": float(share) | int(share),
            "estimated": bool(estimated),
        } as body if outcome in get_args(DoorOutcome):
            return DoorRequest(number, outcome, waited, share, estimated, str(body.get("reason", "")))
    return None


class LastDoorState:
    """The last reported state of a real door. It decides the outcome of a request that still waits when a run ends."""

    def __init__(self, opens_in: float | None) -> None:
        """`opens_in` is None unless the scenario states it."""
        self._opens_in = opens_in
        self._state = "closed"
        self._share = 0.0
        self._changed_at = -math.inf

    def add(self, message: Message) -> None:
        """Add a message whose subject is `door`."""
        body = message.body
        if isinstance(body, dict):
            seen = str(body.get("state")), door_openness(message)
            if seen != (self._state, self._share):
                self._state, self._share = seen
                self._changed_at = message.t

    def at_the_end(self, request: DoorRequest, asked_at: float, end: float) -> DoorRequest:
        """The request with its final outcome. The outcome stays `waiting` if the door may still have been moving."""
        waited = max(round(end - asked_at, 3), 0.0)
        unchanged_for = min(waited, end - self._changed_at)
        allowed = (self._opens_in or OPENS_IN) + 2 * LEEWAY
        has_stopped = self._state == "stopped" and waited >= allowed and unchanged_for >= 2 * LEEWAY
        is_overdue = self._state in ("opening", "closing") and self._opens_in is not None and unchanged_for >= allowed
        outcome: DoorOutcome = "waiting"
        if self._state == "closed" and unchanged_for >= allowed:
            outcome = "never"
        elif self._share < PASSABLE and (has_stopped or is_overdue):
            outcome = "stuck"
        return replace(request, outcome=outcome, waited=waited, open=self._share)


class DoorRequests:
    def __init__(self, opens_in: float, limit: float) -> None:
        """A door that takes longer than `limit` is late."""
        self._opens_in = opens_in
        self._limit = limit
        self._latest = DoorRequest(0, "withdrawn", 0.0, 0.0)
        self._is_wanted = False
        self._asked_at = self._moved_at = -math.inf
        self._starts_at = -math.inf
        """The earliest time at which the door could begin to open. A door that closes on its own timer shuts first."""
        self._was_told = self._has_moved = False
        self._share = 0.0

    def update(
        self,
        t: float,
        is_wanted: bool,
        state: str,
        share: float,
        estimated: bool = False,
        may_be_moving: bool = False,
        reason: str = "",
    ) -> list[DoorRequest]:
        """Returns the request once for each change of its outcome.

        `may_be_moving` means that the door may be moving although `share`, the open fraction, does not show it.
        `reason` says why the door cannot be judged at present.
        """
        changes = []
        if is_wanted and not self._is_wanted:
            changes.append(self._begin(t, share))
            self._starts_at = t + (self._opens_in + LEEWAY if state == "closing" else 0.0)
        if reason:
            self._starts_at = t
        if share != self._share or (may_be_moving and not self._has_moved):
            self._moved_at = t
            self._has_moved = True
        self._share = share
        self._is_wanted = is_wanted
        outcome = self._outcome(t, state, estimated, bool(reason))
        if outcome != self._latest.outcome:
            is_estimated = estimated and outcome in SERVED
            changes.append(self._set_outcome(outcome, t, is_estimated, reason if outcome == "unjudged" else ""))
        return changes

    def waited(self, t: float) -> float:
        """For how long the door has been wanted."""
        return t - self._asked_at if self._is_wanted else 0.0

    def note_open_command(self, t: float) -> None:
        """Note a command to open. The time that the door is allowed counts from the first such command of a request."""
        if not self._was_told:
            self._was_told = True
            self._starts_at = self._moved_at = t
            self._has_moved = False

    def renew(self) -> None:
        """Note that the door has shut while still wanted. If the door had opened, a new request begins."""
        if self._latest.outcome in SERVED:
            self._is_wanted = False

    def interrupt(self, t: float) -> list[DoorRequest]:
        """Note that the connection to the door is lost. A waiting request is withdrawn, as the door has not failed."""
        self._is_wanted = False
        return [self._set_outcome("withdrawn", t)] if self._latest.outcome == "waiting" else []

    def _begin(self, t: float, share: float) -> DoorRequest:
        self._asked_at = self._moved_at = t
        self._share = share
        self._was_told = self._has_moved = False
        self._latest = DoorRequest(self._latest.request + 1, "waiting", 0.0, share)
        return self._latest

    def _set_outcome(self, outcome: DoorOutcome, t: float, estimated: bool = False, reason: str = "") -> DoorRequest:
        waited = round(t - self._asked_at, 3)
        self._latest = DoorRequest(self._latest.request, outcome, waited, self._share, estimated, reason)
        return self._latest

    def _outcome(self, t: float, state: str, estimated: bool, has_reason: bool) -> DoorOutcome:
        current = self._latest.outcome
        waited = round(t - self._asked_at, 6)
        is_overdue = waited > self._limit
        if current in SERVED or (current != "waiting" and is_overdue and not self._is_wanted):
            return current
        is_standing = t - self._moved_at >= LEEWAY
        has_arrived = state in ("open", "stopped") or (current == "waiting" and not self._is_wanted)
        if self._share >= PASSABLE and (has_arrived or is_standing):
            if is_overdue:
                return "late"
            return "estimated" if estimated else "in time"
        if self._is_wanted and current in ("waiting", "unjudged") and (has_reason or current == "unjudged"):
            return "unjudged" if has_reason else "waiting"
        if current != "waiting" or (self._is_wanted and not is_overdue):
            return current
        allowed = self._limit if self._is_wanted else min(self._opens_in + LEEWAY, self._limit)
        if t - self._starts_at >= allowed and is_standing:
            return "stuck" if self._has_moved or self._share else "never"
        return "waiting" if self._is_wanted else "withdrawn"
