"""Taking turns at something that only one may use, such as a doorway or a charger.

A claimant takes a new ticket whenever it claims or releases, and holds the turn only by a grant for its present ticket.
The arbiter grants again only once it has heard of a later ticket from the holder. So two never hold it at once.
"""

from dataclasses import dataclass, field
from typing import Literal

from hil.models.classic.coordinating.link import Link


@dataclass
class Claimant:
    ticket: int = 0
    priority: float | None = None
    """None while it claims nothing."""
    has_turn: bool = False
    announced: int = 0

    def claim(self, priority: float = 0.0) -> None:
        """Does nothing while a claim stands."""
        if self.priority is None:
            self.ticket, self.priority = self.ticket + 1, priority

    def release(self) -> None:
        if self.priority is not None:
            self.ticket, self.priority, self.has_turn = self.ticket + 1, None, False

    def step(self, link: Link) -> None:
        tickets = [ticket for _, ticket in link.within("grant").heard]
        self.has_turn |= self.ticket in tickets
        is_waiting, missed_release = self.priority is not None and not self.has_turn, self.ticket not in tickets
        if self.announced != self.ticket or (is_waiting and link.is_time_to_repeat) or (tickets and missed_release):
            link.within("claim").send([self.ticket, self.priority])
            self.announced = self.ticket


@dataclass
class Arbiter:
    policy: Literal["first-come", "priority", "random"] = "first-come"
    tickets: dict[str, int] = field(default_factory=dict)
    queue: dict[str, float] = field(default_factory=dict)
    """The priority of each who waits, in the order in which their claims were heard."""
    holder: str | None = None

    def __post_init__(self) -> None:
        if self.policy not in ("first-come", "priority", "random"):
            raise ValueError(f"the policy is first-come, priority or random, not '{self.policy}'")

    def step(self, link: Link) -> None:
        for name, (ticket, priority) in link.within("claim").heard:
            if ticket > self.tickets.get(name, 0):
                self.tickets[name], self.holder = ticket, None if name == self.holder else self.holder
                self.queue.pop(name, None)
                if priority is not None:
                    self.queue[name] = priority
        if is_new := self.holder is None and bool(self.queue):
            self.holder = self._next(link)
            del self.queue[self.holder]
            link.me.log("granted", to=self.holder, waiting=list(self.queue))
        if self.holder is not None and (is_new or link.is_time_to_repeat):
            link.within("grant").send(self.tickets[self.holder], self.holder)

    def _next(self, link: Link) -> str:
        if self.policy == "priority":
            return max(self.queue, key=self.queue.__getitem__)
        return list(self.queue)[int(link.me.random() * len(self.queue)) if self.policy == "random" else 0]
