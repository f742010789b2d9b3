"""A master's instant actions, and what the vehicle's states say has become of them."""

import itertools
import math
from collections import deque
from dataclasses import dataclass, field

from hil.core.random import hash_text
from hil.hardware.drivers.vda5050.channel import Channel
from hil.hardware.drivers.vda5050.messages import Action, InstantActions
from hil.hardware.drivers.vda5050.reports import ActionReport, StateReport

OURS = "hil-"  # begins the id of every order and action, in this run or an earlier one
RESEND = 0.5  # seconds
ANSWER_TIMEOUT = 2.0
DEAF = (
    "it does not acknowledge instant actions, so it could not be stopped. "
    "If it wants another key than `actions`, set `spelling: [instantActions]`"
)


def instant_actions(name: str, *types: str) -> InstantActions:
    """Each id ends in the action's type, because a state need not give the type."""
    actions = [Action(action_type=kind, action_id=f"{name}-{kind}", blocking_type="NONE") for kind in types]
    return InstantActions(actions=actions)


def type_of(action: ActionReport) -> str:
    return action.type or action.id.rpartition("-")[2]


class Sender:
    """Names and sends instant actions."""

    def __init__(self, channel: Channel) -> None:
        self.is_heard = False
        """The vehicle has shown that it reads this run's instant actions."""
        self.sent_since_order = 0
        self.unanswered_since = math.inf
        """When the first message since the latest state was sent, of those that call for a state."""
        self._channel = channel
        self._series = ""
        self._numbers = itertools.count(1)

    def opened(self, unix_time: float) -> None:
        # The date makes this run's ids differ from an earlier run's. Unlike a random number, it is the same in a rerun.
        self._series = self._series or f"{hash_text(repr(unix_time)) % 2**32:08x}"
        self.unanswered_since = math.inf

    def new_id(self, prefix: str = OURS) -> str:
        return f"{prefix}{self._series}-{next(self._numbers)}"

    def send(self, kind: str, now: float, prefix: str = OURS) -> str:
        """Returns the action's id."""
        message = instant_actions(self.new_id(prefix), kind)
        self._channel.send("instantActions", message, now)
        self.sent_since_order += 1
        return message.actions[0].action_id

    def expect_state(self, now: float) -> None:
        self.unanswered_since = min(self.unanswered_since, now)

    def observe(self, state: StateReport) -> None:
        self.unanswered_since = math.inf
        self.is_heard |= any(action.id.startswith(f"{OURS}{self._series}-") for action in state.actions)


@dataclass
class Request:
    """An action that is sent again until a state lists it. A repeat has a new id, since vehicles skip known ones."""

    type: str
    began_at: float
    sent_at: float = -math.inf
    ids: deque[str] = field(default_factory=lambda: deque(maxlen=20))
    statuses: set[str] = field(default_factory=set)
    """Those of the repeats that the vehicle listed last."""

    @property
    def has_ended(self) -> bool:
        return bool(self.statuses) and self.statuses <= {"FINISHED", "FAILED"}

    def insist(self, sender: Sender, now: float) -> bool:
        """Returns whether it was sent."""
        # Repeats slow down, so that a vehicle which lists nothing is not flooded.
        interval = min(max(RESEND, (self.sent_at - self.began_at) / 4), 10 * RESEND)
        if self.statuses or now - self.sent_at <= interval:
            return False
        self.sent_at = now
        self.ids.append(sender.send(self.type, now))
        sender.expect_state(now)
        return True

    def observe(self, state: StateReport) -> None:
        self.statuses = {action.status for action in state.actions if action.id in self.ids} or self.statuses
