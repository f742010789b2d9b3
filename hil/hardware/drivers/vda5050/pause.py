"""Whether the vehicle is paused, and by whom. A master lifts only its own pause.

A vehicle has one pause, whoever asked for it. Its `paused` key is optional, and some vehicles leave it false for ever.
So the owner is worked out from what was asked, from changes of that key, and from the ids in `actionStates`.
"""

import math
from typing import Literal

from hil.hardware.drivers.vda5050.reports import ActionReport, StateReport
from hil.hardware.drivers.vda5050.requests import ANSWER_TIMEOUT, OURS, Request, Sender, type_of

_TAKEN = {"INITIALIZING", "RUNNING", "FINISHED"}
_ON_BEHALF = "kept-"  # begins the id of a startPause that no run may take for its own


class Pause:
    def __init__(self, sender: Sender) -> None:
        self.owner: Literal["us", "other"] | None = None
        self._sender = sender
        self._request: Request | None = None
        self._is_shown = False
        """The latest state says `paused: true`."""
        self._listed: set[ActionReport] | None = None
        self._expected_until = -math.inf
        """A pause that begins before this time is the answer to a startPause of ours."""

    @property
    def is_confirmed(self) -> bool:
        request = self._request
        is_taken = request is not None and request.type == "startPause" and bool(request.statuses & _TAKEN)
        return self._is_shown or is_taken

    def held_for(self, now: float) -> float:
        request = self._request
        return now - request.began_at if request is not None and request.type == "startPause" else 0.0

    def opened(self) -> None:
        """What was sent on the old link may have been lost."""
        self._request = None

    def hold(self, now: float) -> None:
        if self.owner == "other":
            return
        self.owner = "us"
        if self._request is None or self._request.type != "startPause":
            self._request = Request("startPause", now)
        elif self._is_shown:
            return
        if self._request.insist(self._sender, now):
            self._expected_until = now + ANSWER_TIMEOUT

    def lift(self, now: float) -> None:
        if self.owner != "us":
            return
        if self._request is None or self._request.type != "stopPause":
            self._request = Request("stopPause", now)
        self._request.insist(self._sender, now)

    def restate(self, now: float) -> None:
        """Pause it again in the owner's name. On some vehicles a cancelOrder ends the pause."""
        if self.owner is not None:
            self._sender.send("startPause", now, OURS if self.owner == "us" else _ON_BEHALF)

    def observe(self, state: StateReport, now: float) -> None:
        listed = [action for action in state.actions if type_of(action) in ("startPause", "stopPause")]
        is_first = self._listed is None
        news = set(listed) - (self._listed or set())
        self._listed = set(listed)
        was_shown = self._is_shown
        self._is_shown = state.paused is True
        if self._request is not None:
            self._request.observe(state)

        standing = _since_last_lift(listed)
        new_pauses = [action for action in standing if action in news and (self._is_shown or action.status in _TAKEN)]
        is_lifted = not standing and any(action.status == "FINISHED" for action in news)
        if was_shown and not self._is_shown:
            self.owner = self._request = None
        elif any(not action.id.startswith(OURS) for action in new_pauses) and not (is_first and state.paused is False):
            self.owner = "other"
        elif self._is_shown and not was_shown and self.owner != "other":
            is_asked_for = now < self._expected_until or self.held_for(now) > 0
            self._sender.is_heard |= is_asked_for and not is_first
            is_ours = is_asked_for or new_pauses or (is_first and _is_left_by_a_run(state))
            self.owner = "us" if is_ours else "other"
            self._expected_until = -math.inf
        elif new_pauses and self.owner is None:
            self.owner = "us"
        elif self._request is not None and self._request.type == "stopPause" and self.owner == "us":
            self._follow_lift(self._request, now)
        elif not self._is_shown and (is_lifted or (self.owner == "other" and not standing)):
            self.owner = self._request = None

    def _follow_lift(self, request: Request, now: float) -> None:
        is_overdue = now - request.began_at > ANSWER_TIMEOUT
        if not self._is_shown and (request.statuses or is_overdue):
            self.owner = self._request = None
        elif request.has_ended and is_overdue:
            self.owner = "other"  # Something else keeps it paused, such as its own button.


def _since_last_lift(listed: list[ActionReport]) -> list[ActionReport]:
    standing: list[ActionReport] = []
    for action in listed:
        if type_of(action) == "startPause":
            standing.append(action)
        elif action.status != "FAILED":
            standing.clear()
    return standing


def _is_left_by_a_run(state: StateReport) -> bool:
    """Every run ends with a cancel and a pause. A vehicle that forgets its actions shows only that run's order."""
    remembers = any(type_of(action) != "stateRequest" for action in state.actions)
    return state.order_id.startswith(OURS) and not state.node_ids and not remembers
