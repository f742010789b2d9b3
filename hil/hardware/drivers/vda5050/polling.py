"""When a master asks for a state, and when the lack of one is a loss.

Only a state shows an emergency stop, so positions on `visualization` do not make up for missing states. But a vehicle
lists every `stateRequest` in all its states until its next order, so it is asked as rarely as possible.
"""

import math

from hil.hardware.drivers.vda5050.reports import StateReport
from hil.hardware.drivers.vda5050.requests import ANSWER_TIMEOUT, DEAF, OURS, RESEND, Sender, type_of

LONGEST_SILENCE = 32.0  # seconds; the standard allows 30 between states
_SILENCE_UNDER_WAY = 1.5
_SILENCE_AT_REST = 10.0
_ANSWER_DELAY = 0.25  # Some vehicles send no state of their own accord after an order update or a pause.
_UNREADABLE_FOR = 1.0
_RETRY_WHEN_LOST = 3.0
_SHARE_OF_STALE = 0.6  # of `stale_after`, without a position; the rest is left for the answer
_CROWDED = 100  # action states, at which a new order should clear them
_MOST_ACTIONS = 500


class Polling:
    def __init__(self, sender: Sender, stale_after: float) -> None:
        self._sender = sender
        self._stale_after = stale_after
        self._listed = 0
        self._answers = False
        """It has carried out a stateRequest. Not every vehicle does."""
        self.opened(math.inf)

    @property
    def is_crowded(self) -> bool:
        return min(self._listed, self._sender.sent_since_order) >= _CROWDED

    def opened(self, now: float) -> None:
        self._opened_at = self._stated_at = now
        self._located_at = self._polled_at = -math.inf
        self._unreadable_since = math.inf
        self._fault = ""

    def observe(self, state: StateReport, now: float) -> None:
        self._stated_at = now
        self._unreadable_since = math.inf
        self._listed = len(state.actions)
        self._answers |= any(
            action.id.startswith(OURS) and type_of(action) == "stateRequest" and action.status == "FINISHED"
            for action in state.actions
        )

    def located(self, now: float) -> None:
        self._located_at = now

    def unreadable(self, fault: str, now: float) -> None:
        self._unreadable_since = min(self._unreadable_since, now)
        self._fault = fault

    def loss(self, now: float) -> str | None:
        if now - self._unreadable_since > _UNREADABLE_FOR:
            return f"its states cannot be read ({self._fault})"
        if now - self._sender.unanswered_since > ANSWER_TIMEOUT:
            return "its states have stopped coming" if self._sender.is_heard else DEAF
        if now - self._stated_at > LONGEST_SILENCE:
            return "its states have stopped coming"
        return None

    def ask_for_first_position(self, now: float) -> None:
        """A run cannot start without one, and a vehicle at rest may be silent for 30 s."""
        is_starting = ANSWER_TIMEOUT < now - self._opened_at < LONGEST_SILENCE and self._located_at == -math.inf
        if is_starting and now - self._polled_at > _RETRY_WHEN_LOST:
            self._ask(now)

    def ask_if_needed(self, is_under_way: bool, now: float) -> None:
        silence = _SILENCE_UNDER_WAY if is_under_way else _SILENCE_AT_REST
        wants_state = (
            now - self._stated_at > silence
            or now - self._sender.unanswered_since > _ANSWER_DELAY
            or now > self._unreadable_since
        )
        position_interval = self._stale_after * _SHARE_OF_STALE
        wants_position = now - max(self._located_at, self._polled_at) > position_interval
        if self.loss(now):
            is_due = now - self._polled_at > _RETRY_WHEN_LOST
        else:
            is_due = wants_position or (wants_state and now - self._polled_at > RESEND)
        if is_due and min(self._listed, self._sender.sent_since_order) < _MOST_ACTIONS:
            self._ask(now)
            if self._answers:
                self._sender.expect_state(now)

    def _ask(self, now: float) -> None:
        self._polled_at = now
        self._sender.send("stateRequest", now)
