"""Sends a master's instant actions, and follows their status in the vehicle's states."""

import itertools
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from hil.core.random import hash_text
from hil.hardware.drivers.vda5050.channel import Channel
from hil.hardware.drivers.vda5050.messages import ENDED_STATUSES, Action, InstantActions
from hil.hardware.drivers.vda5050.reports import ActionReport, StateReport

ID_PREFIX = "hil-"  # Every order id and action id of the testbed begins with this, in every run.
RESEND_INTERVAL = 0.5  # seconds
ANSWER_TIMEOUT = 2.0  # seconds
NO_ACKNOWLEDGEMENT = (
    "it does not acknowledge instant actions, so it could not be stopped. "
    "If the vehicle expects another key than `actions`, set `spelling: [instantActions]`"
)

Parameters = Mapping[str, float | str]


def instant_actions(name: str, *types: str) -> InstantActions:
    """Each id ends in the action's type, because a state need not give the type."""
    actions = [Action(action_type=kind, action_id=f"{name}-{kind}", blocking_type="NONE") for kind in types]
    return InstantActions(actions=actions)


def type_of(action: ActionReport) -> str:
    return action.type or action.id.rpartition("-")[2]


class ActionSender:
    """Makes unique ids, and sends instant actions."""

    def __init__(self, channel: Channel) -> None:
        self.is_acknowledged = False
        """True once the vehicle has shown that it reads this run's instant actions."""
        self.sent_since_order = 0
        self.unanswered_since = math.inf
        """When the oldest message was sent that still waits for a state as its answer. Infinite if none waits."""
        self._channel = channel
        self._run_id = ""
        self._numbers = itertools.count(1)

    def opened(self, unix_time: float) -> None:
        # The date makes this run's ids differ from an earlier run's. Unlike a random number, it is the same in a rerun.
        self._run_id = self._run_id or f"{hash_text(repr(unix_time)) % 2**32:08x}"
        self.unanswered_since = math.inf

    def new_id(self, prefix: str = ID_PREFIX) -> str:
        return f"{prefix}{self._run_id}-{next(self._numbers)}"

    def send(self, kind: str, now: float, prefix: str = ID_PREFIX, parameters: Parameters | None = None) -> str:
        """Returns the action's id."""
        message = instant_actions(self.new_id(prefix), kind)
        if parameters:
            message.actions[0].action_parameters = [{"key": key, "value": value} for key, value in parameters.items()]
        self._channel.send("instantActions", message, now)
        self.sent_since_order += 1
        return message.actions[0].action_id

    def expect_state(self, now: float) -> None:
        self.unanswered_since = min(self.unanswered_since, now)

    def observe(self, state: StateReport) -> None:
        self.unanswered_since = math.inf
        self.is_acknowledged |= any(action.id.startswith(f"{ID_PREFIX}{self._run_id}-") for action in state.actions)


@dataclass
class RepeatedAction:
    """An action that is sent again until a state lists it. Each repeat has a new id, as vehicles skip known ids."""

    type: str
    began_at: float
    sent_at: float = -math.inf
    ids: deque[str] = field(default_factory=lambda: deque(maxlen=20))
    statuses: set[str] = field(default_factory=set)
    """The statuses of the repeats, from the latest state that listed any of them."""
    parameters: Parameters | None = None

    @property
    def has_ended(self) -> bool:
        return bool(self.statuses) and self.statuses <= ENDED_STATUSES

    def send_if_due(self, sender: ActionSender, now: float) -> bool:
        """Returns True if the action was sent."""
        # Repeats slow down, so that a vehicle which lists nothing is not flooded.
        interval = min(max(RESEND_INTERVAL, (self.sent_at - self.began_at) / 4), 10 * RESEND_INTERVAL)
        if self.statuses or now - self.sent_at <= interval:
            return False
        self.sent_at = now
        self.ids.append(sender.send(self.type, now, parameters=self.parameters))
        sender.expect_state(now)
        return True

    def observe(self, state: StateReport) -> None:
        statuses = {action.status for action in state.actions if action.id in self.ids}
        if statuses:
            self.statuses = statuses
