"""Taking turns at something that only one agent may use at a time, such as a doorway or a charger.

A claimant takes a new ticket whenever it claims or releases. It has the turn only if its present ticket was granted.
The arbiter grants again only after it has received a later ticket from the holder. So two never have the turn at once.
"""

from dataclasses import dataclass, field
from typing import Literal

from hil.models.classic.coordinating.link import Link


@dataclass
class Claimant:
    ticket: int = 0
    priority: float | None = None
    """None while there is no claim."""
    has_turn: bool = False
    announced: int = 0

    def claim(self, priority: float = 0.0) -> None:
        """Does nothing if there is a claim already."""
        if self.priority is None:
            self.ticket += 1
            self.priority = priority

    def release(self) -> None:
        if self.priority is not None:
            self.ticket += 1
            self.priority = None
            self.has_turn = False

    def step(self, link: Link) -> None:
        granted = [ticket for _, ticket in link.within("grant").heard]
        self.has_turn |= self.ticket in granted
        is_waiting = self.priority is not None and not self.has_turn
        arbiter_missed_release = bool(granted) and self.ticket not in granted
        if self.announced != self.ticket or (is_waiting and link.is_time_to_repeat) or arbiter_missed_release:
            link.within("claim").send([self.ticket, self.priority])
            self.announced = self.ticket


@dataclass
class Arbiter:
    policy: Literal["first-come", "priority", "random"] = "first-come"
    tickets: dict[str, int] = field(default_factory=dict)
    queue: dict[str, float] = field(default_factory=dict)
    """The priority of each waiting claimant, in the order in which the claims arrived."""
    holder: str | None = None

    def __post_init__(self) -> None:
        if self.policy not in ("first-come", "priority", "random"):
            raise ValueError(f"the policy is first-come, priority or random, not '{self.policy}'")

    def step(self, link: Link) -> None:
        for name, (ticket, priority) in link.within("claim").heard:
            if ticket > self.tickets.get(name, 0):
                self.tickets[name] = ticket
                if name == self.holder:
                    self.holder = None
                self.queue.pop(name, None)
                if priority is not None:
                    self.queue[name] = priority
        is_new = self.holder is None and bool(self.queue)
        if is_new:
            self.holder = self._next(link)
            del self.queue[self.holder]
            link.me.log("granted", to=self.holder, waiting=list(self.queue))
        if self.holder is not None and (is_new or link.is_time_to_repeat):
            link.within("grant").send(self.tickets[self.holder], self.holder)

    def _next(self, link: Link) -> str:
        if self.policy == "priority":
            return max(self.queue, key=self.queue.__getitem__)
        index = int(link.me.random() * len(self.queue)) if self.policy == "random" else 0
        return list(self.queue)[index]
