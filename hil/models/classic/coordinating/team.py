"""A leader, followers and roles, which follow from who has been heard lately."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hil.models.classic.coordinating.link import Link


@dataclass
class Team:
    """Members agree once each hears all the others. Until then, or when cut in two, a team can have two leaders."""

    rank: float = 0.0
    """Its own claim to lead. Between equals the first name wins."""
    timeout: float = 5.0
    heard: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By member, itself included: its rank, and when it was last heard."""

    @property
    def members(self) -> list[str]:
        """The leader first."""
        return sorted(self.heard, key=lambda name: (-self.heard[name][0], name))

    @property
    def leader(self) -> str | None:
        return next(iter(self.members), None)

    def roles(self, names: Sequence[str]) -> dict[str, str]:
        """By member. They are handed out by rank, and the last goes to all who are left."""
        return {member: names[min(place, len(names) - 1)] for place, member in enumerate(self.members)}

    def step(self, link: Link) -> None:
        link, now = link.within("team"), link.me.t
        self.heard |= {name: (rank, now) for name, rank in [*link.heard, (link.me.id, self.rank)]}
        self.heard = {name: (rank, t) for name, (rank, t) in self.heard.items() if now - t <= self.timeout}
        if link.is_time_to_repeat:
            link.send(self.rank)
