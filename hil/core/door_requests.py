"""Follows the requests to open one door, and gives each an outcome. Times are seconds on any one clock.

A request lasts from when the door comes to be wanted until it is open. An outcome can be replaced by a later one for
the same request, as when a door that had ignored it opens after all.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

from hil.core.messages import Message

DOOR_OUTCOME = "door_outcome"
OPENS_IN = 1.5  # seconds, unless the scenario says
PASSABLE = 0.9  # the share of a doorway that must be free for the door to count as open
LEEWAY = 1.0  # seconds that a door may take beyond its travel time, and that it may stand still on the way

DoorOutcome = Literal["waiting", "in time", "estimated", "late", "never", "stuck", "withdrawn"]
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


def read_request(message: Message) -> DoorRequest | None:
    match message.body:
        case {
            "request": int(number),
            "outcome": outcome,
            "waited": float(waited) | int(waited),
            "open": float(share) | int(share),
            "estimated": bool(estimated),
        } if outcome in get_args(DoorOutcome):
            return DoorRequest(number, outcome, waited, share, estimated)
    return None


class DoorRequests:
    def __init__(self, opens_in: float, limit: float) -> None:
        """A door that takes longer than `limit` is late."""
        self._opens_in = opens_in
        self._limit = limit
        self._latest = DoorRequest(0, "withdrawn", 0.0, 0.0)
        self._is_wanted = False
        self._asked_at = self._moved_at = -math.inf
        self._starts_at = -math.inf
        """When the door could first begin to open. One that is closing on its own timer must shut first."""
        self._was_told = self._has_moved = False
        self._share = 0.0

    def update(
        self, t: float, is_wanted: bool, state: str, share: float, estimated: bool = False, may_be_moving: bool = False
    ) -> list[DoorRequest]:
        """What is new. With `may_be_moving`, the door is under way although its share does not show it."""
        news = []
        if is_wanted and not self._is_wanted:
            news.append(self._begin(t, share))
            self._starts_at = t + (self._opens_in + LEEWAY if state == "closing" else 0.0)
        if share != self._share or (may_be_moving and not self._has_moved):
            self._moved_at = t
            self._has_moved = True
        self._share = share
        self._is_wanted = is_wanted
        outcome = self._outcome(t, state, estimated)
        if outcome != self._latest.outcome:
            news.append(self._conclude(outcome, t, estimated and outcome in SERVED))
        return news

    def told(self, t: float) -> None:
        """The door has been told to open. Its time to obey counts from the first such order of a request."""
        if not self._was_told:
            self._was_told = True
            self._starts_at = self._moved_at = t
            self._has_moved = False

    def renew(self) -> None:
        """The door has shut while it is still wanted. If it had opened, a new request begins."""
        if self._latest.outcome in SERVED:
            self._is_wanted = False

    def interrupt(self, t: float) -> list[DoorRequest]:
        """The door can no longer be told or heard, so it is not to blame for a request that is still waiting."""
        self._is_wanted = False
        return [self._conclude("withdrawn", t)] if self._latest.outcome == "waiting" else []

    def _begin(self, t: float, share: float) -> DoorRequest:
        self._asked_at = self._moved_at = t
        self._share = share
        self._was_told = self._has_moved = False
        self._latest = DoorRequest(self._latest.request + 1, "waiting", 0.0, share)
        return self._latest

    def _conclude(self, outcome: DoorOutcome, t: float, estimated: bool = False) -> DoorRequest:
        waited = round(t - self._asked_at, 3)
        self._latest = replace(self._latest, outcome=outcome, waited=waited, open=self._share, estimated=estimated)
        return self._latest

    def _outcome(self, t: float, state: str, estimated: bool) -> DoorOutcome:
        so_far, waited = self._latest.outcome, round(t - self._asked_at, 6)
        is_overdue = waited > self._limit
        if so_far in SERVED or (so_far != "waiting" and is_overdue and not self._is_wanted):
            return so_far
        is_standing = t - self._moved_at >= LEEWAY
        has_arrived = state in ("open", "stopped") or (so_far == "waiting" and not self._is_wanted)
        if self._share >= PASSABLE and (has_arrived or is_standing):
            return "late" if is_overdue else "estimated" if estimated else "in time"
        if so_far != "waiting" or (self._is_wanted and not is_overdue):
            return so_far
        allowed = self._limit if self._is_wanted else min(self._opens_in + LEEWAY, self._limit)
        if t - self._starts_at >= allowed and is_standing:
            return "stuck" if self._has_moved or self._share else "never"
        return "waiting" if self._is_wanted else "withdrawn"
