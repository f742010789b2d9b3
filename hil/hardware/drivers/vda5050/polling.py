"""Decides when a master asks for a state, and when missing states make the vehicle unavailable.

Only a state shows an emergency stop, so positions on `visualization` cannot replace missing states. But a vehicle
lists every `stateRequest` in all its states until its next order, so the master asks as rarely as possible.
"""

import math

from hil.hardware.drivers.vda5050.actions import (
    ANSWER_TIMEOUT,
    ID_PREFIX,
    NO_ACKNOWLEDGEMENT,
    RESEND_INTERVAL,
    ActionSender,
    type_of,
)
from hil.hardware.drivers.vda5050.reports import StateReport

# Times are in seconds.
LONGEST_SILENCE = 32.0  # The standard allows 30 between states.
_SILENCE_UNDER_WAY = 1.5
_SILENCE_AT_REST = 10.0
_ANSWER_DELAY = 0.25  # Some vehicles send no state after an order update or a pause, unless they are asked.
_UNREADABLE_FOR = 1.0
_RETRY_WHEN_LOST = 3.0
_SHARE_OF_STALE = 0.6  # Ask for a position after this share of `stale_after`. The rest is left for the answer.
_CROWDED = 100  # At this number of listed actions, a new order should clear the list.
_MOST_ACTIONS = 500  # At this number, the master stops asking.


class Polling:
    def __init__(self, sender: ActionSender, stale_after: float) -> None:
        self._sender = sender
        self._stale_after = stale_after
        self._listed = 0
        self._answers_requests = False
        """True once the vehicle has carried out a stateRequest. Some vehicles never do."""
        self.opened(math.inf)

    @property
    def is_crowded(self) -> bool:
        return self._our_listed_actions >= _CROWDED

    @property
    def _our_listed_actions(self) -> int:
        """The largest number of the vehicle's listed actions that can be this run's."""
        return min(self._listed, self._sender.sent_since_order)

    def opened(self, now: float) -> None:
        self._opened_at = self._state_at = now
        self._located_at = self._polled_at = -math.inf
        self._unreadable_since = math.inf
        self._read_error = ""

    def observe(self, state: StateReport, now: float) -> None:
        self._state_at = now
        self._unreadable_since = math.inf
        self._listed = len(state.actions)
        self._answers_requests |= any(
            action.id.startswith(ID_PREFIX) and type_of(action) == "stateRequest" and action.status == "FINISHED"
            for action in state.actions
        )

    def located(self, now: float) -> None:
        self._located_at = now

    def unreadable(self, error: str, now: float) -> None:
        self._unreadable_since = min(self._unreadable_since, now)
        self._read_error = error

    def problem(self, now: float) -> str | None:
        if now - self._unreadable_since > _UNREADABLE_FOR:
            return f"its states cannot be read ({self._read_error})"
        if now - self._sender.unanswered_since > ANSWER_TIMEOUT:
            return "its states have stopped coming" if self._sender.is_acknowledged else NO_ACKNOWLEDGEMENT
        if now - self._state_at > LONGEST_SILENCE:
            return "its states have stopped coming"
        return None

    def ask_for_first_position(self, now: float) -> None:
        """A run cannot start without a position, and a vehicle at rest may be silent for 30 s."""
        is_starting = ANSWER_TIMEOUT < now - self._opened_at < LONGEST_SILENCE and self._located_at == -math.inf
        if is_starting and now - self._polled_at > _RETRY_WHEN_LOST:
            self._ask(now)

    def ask_if_needed(self, is_under_way: bool, now: float) -> None:
        silence = _SILENCE_UNDER_WAY if is_under_way else _SILENCE_AT_REST
        wants_state = (
            now - self._state_at > silence
            or now - self._sender.unanswered_since > _ANSWER_DELAY
            or now > self._unreadable_since
        )
        position_interval = self._stale_after * _SHARE_OF_STALE
        wants_position = now - max(self._located_at, self._polled_at) > position_interval
        if self.problem(now):
            is_due = now - self._polled_at > _RETRY_WHEN_LOST
        else:
            is_due = wants_position or (wants_state and now - self._polled_at > RESEND_INTERVAL)
        if is_due and self._our_listed_actions < _MOST_ACTIONS:
            self._ask(now)
            if self._answers_requests:
                self._sender.expect_state(now)

    def _ask(self, now: float) -> None:
        self._polled_at = now
        self._sender.send("stateRequest", now)
