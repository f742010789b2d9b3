"""A team with a leader, followers and roles. Each member works these out from the members that it heard recently."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hil.models.classic.coordinating.link import Link


@dataclass
class Team:
    """The members agree once each hears all the others. Until then, or while split, a team can have two leaders."""

    rank: float = 0.0
    """This member's rank. The highest rank leads, and between equal ranks the first name does."""
    timeout: float = 5.0
    heard: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The rank of each member, including this one, and the time at which it was last heard."""

    @property
    def members(self) -> list[str]:
        """The members by rank, with the leader first."""
        return sorted(self.heard, key=lambda name: (-self.heard[name][0], name))

    @property
    def leader(self) -> str | None:
        return next(iter(self.members), None)

    def roles(self, names: Sequence[str]) -> dict[str, str]:
        """The role of each member. Roles are given in order of rank, and all remaining members get the last role."""
        return {member: names[min(index, len(names) - 1)] for index, member in enumerate(self.members)}

    def step(self, link: Link) -> None:
        link = link.within("team")
        now = link.me.t
        self.heard |= {name: (rank, now) for name, rank in [*link.heard, (link.me.id, self.rank)]}
        self.heard = {name: (rank, t) for name, (rank, t) in self.heard.items() if now - t <= self.timeout}
        if link.is_time_to_repeat:
            link.send(self.rank)
