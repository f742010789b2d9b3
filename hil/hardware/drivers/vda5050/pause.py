"""Tracks whether the vehicle is paused, and who paused it. A master lifts (ends) only its own pause.

A vehicle has one pause, whoever asked for it. The `paused` key is optional, and some vehicles always leave it false.
So the owner is worked out from the master's requests, from changes of that key, and from the ids in `actionStates`.
"""

import math
from typing import Literal

from hil.hardware.drivers.vda5050.actions import ANSWER_TIMEOUT, ID_PREFIX, ActionSender, RepeatedAction, type_of
from hil.hardware.drivers.vda5050.reports import ActionReport, StateReport

_ACCEPTED = {"INITIALIZING", "RUNNING", "FINISHED"}
_OTHER_OWNER_PREFIX = "kept-"  # The id prefix of a startPause that restores someone else's pause. No run may lift it.


class Pause:
    def __init__(self, sender: ActionSender) -> None:
        self.owner: Literal["us", "other"] | None = None
        self._sender = sender
        self._request: RepeatedAction | None = None
        self._is_shown = False
        """True if the latest state says `paused: true`."""
        self._listed: set[ActionReport] | None = None
        self._expected_until = -math.inf
        """A pause that begins before this time is the answer to a startPause of ours."""

    @property
    def is_confirmed(self) -> bool:
        request = self._request
        is_accepted = request is not None and request.type == "startPause" and bool(request.statuses & _ACCEPTED)
        return self._is_shown or is_accepted

    def requested_for(self, now: float) -> float:
        request = self._request
        return now - request.began_at if request is not None and request.type == "startPause" else 0.0

    def opened(self) -> None:
        """Forget the request, because it may have been lost on the old link."""
        self._request = None

    def start(self, now: float) -> None:
        if self.owner == "other":
            return
        self.owner = "us"
        if self._request is None or self._request.type != "startPause":
            self._request = RepeatedAction("startPause", now)
        elif self._is_shown:
            return
        if self._request.send_if_due(self._sender, now):
            self._expected_until = now + ANSWER_TIMEOUT

    def lift(self, now: float) -> None:
        if self.owner != "us":
            return
        if self._request is None or self._request.type != "stopPause":
            self._request = RepeatedAction("stopPause", now)
        self._request.send_if_due(self._sender, now)

    def send_again(self, now: float) -> None:
        """Send the pause again for the same owner, because on some vehicles a cancelOrder ends the pause."""
        if self.owner is not None:
            self._sender.send("startPause", now, ID_PREFIX if self.owner == "us" else _OTHER_OWNER_PREFIX)

    def observe(self, state: StateReport, now: float) -> None:
        listed = [action for action in state.actions if type_of(action) in ("startPause", "stopPause")]
        is_first = self._listed is None
        changed = set(listed) - (self._listed or set())
        self._listed = set(listed)
        was_shown = self._is_shown
        self._is_shown = state.paused is True
        if self._request is not None:
            self._request.observe(state)

        active_pauses = _pauses_since_last_lift(listed)
        new_pauses = [
            action for action in active_pauses if action in changed and (self._is_shown or action.status in _ACCEPTED)
        ]
        is_lifted = not active_pauses and any(action.status == "FINISHED" for action in changed)
        if was_shown and not self._is_shown:
            self._clear()
        elif any(not action.id.startswith(ID_PREFIX) for action in new_pauses) and not (
            is_first and state.paused is False
        ):
            self.owner = "other"
        elif self._is_shown and not was_shown and self.owner != "other":
            is_asked_for = now < self._expected_until or self.requested_for(now) > 0
            self._sender.is_acknowledged |= is_asked_for and not is_first
            is_ours = is_asked_for or new_pauses or (is_first and _was_paused_by_earlier_run(state))
            self.owner = "us" if is_ours else "other"
            self._expected_until = -math.inf
        elif new_pauses and self.owner is None:
            self.owner = "us"
        elif self._request is not None and self._request.type == "stopPause" and self.owner == "us":
            self._follow_lift(self._request, now)
        elif not self._is_shown and (is_lifted or (self.owner == "other" and not active_pauses)):
            self._clear()

    def _clear(self) -> None:
        self.owner = None
        self._request = None

    def _follow_lift(self, request: RepeatedAction, now: float) -> None:
        is_overdue = now - request.began_at > ANSWER_TIMEOUT
        if not self._is_shown and (request.statuses or is_overdue):
            self._clear()
        elif request.has_ended and is_overdue:
            self.owner = "other"  # Something else keeps the vehicle paused, such as its own button.


def _pauses_since_last_lift(listed: list[ActionReport]) -> list[ActionReport]:
    active_pauses: list[ActionReport] = []
    for action in listed:
        if type_of(action) == "startPause":
            active_pauses.append(action)
        elif action.status != "FAILED":
            active_pauses.clear()
    return active_pauses


def _was_paused_by_earlier_run(state: StateReport) -> bool:
    """Every run ends with a cancel and a pause. If the vehicle forgets its actions, only the run's order shows."""
    remembers = any(type_of(action) != "stateRequest" for action in state.actions)
    return state.order_id.startswith(ID_PREFIX) and not state.node_ids and not remembers
