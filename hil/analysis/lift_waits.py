"""How long each caller of a lift waits: from its first request until the lift opens for it, or it gives up."""

from typing import NamedTuple

from hil.core.messages import Message
from hil.models.lift import LIFT, LIFT_REQUEST


class Wait(NamedTuple):
    seconds: float
    ended_at: float
    caller: str
    was_served: bool


class LiftWaits:
    def __init__(self, lift: str) -> None:
        self.waiting: dict[str, float] = {}
        """By caller, since when."""
        self._lift = lift
        self._wanted_at: dict[str, object] = {}
        self._served: set[str] = set()

    def add(self, message: Message) -> list[Wait]:
        """Returns the waits that the message ends."""
        if message.subject == LIFT_REQUEST and message.to == self._lift and isinstance(body := message.body, dict):
            caller = str(body.get("session_id") or message.sender)
            if body.get("request_type") == "end_session":
                self._served.discard(caller)
                return self._end([caller], message.t, was_served=False)
            if caller not in self._served:
                self.waiting.setdefault(caller, message.t)
                self._wanted_at[caller] = body.get("from_floor") or body.get("destination_floor")
        elif message.subject == LIFT and message.sender == self._lift:
            match message.body:
                case {"serving": list(serving), "waiting": list(waiting)} as car:
                    self._served &= {*map(str, serving), *map(str, waiting)}
                    open_at = [car.get("current_floor")] if car.get("door_state") == "open" else []
                    callers = [caller for caller in map(str, serving) if self._wanted_at.get(caller) in open_at]
                    self._served.update(callers)
                    return self._end(callers, message.t, was_served=True)
        return []

    def _end(self, callers: list[str], t: float, was_served: bool) -> list[Wait]:
        return [Wait(t - self.waiting.pop(each), t, each, was_served) for each in callers if each in self.waiting]
