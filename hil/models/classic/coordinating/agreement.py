"""Ways to agree: by a vote, on the mean of a number, or through a blackboard of which each agent keeps a copy."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from hil.models.classic.coordinating.link import Link
from hil.models.classic.coordinating.requests import Answerer, Asker


@dataclass
class Poll:
    """Holds one vote at a time. The vote closes when all have voted or the time is up."""

    voting_time: float = 5.0
    options: list[str] = field(default_factory=list)
    votes: dict[str, Any] = field(default_factory=dict)
    opened: float | None = None
    ballots: Asker = field(default_factory=Asker)

    def open(self, options: Iterable[str], voters: Iterable[str]) -> None:
        self.options = list(options)
        self.votes = {}
        self.opened = None
        self.ballots.pending.clear()
        for voter in voters:
            self.ballots.ask(voter, self.options)

    def step(self, link: Link) -> str | None:
        """Returns the option with the most votes, in the step in which the vote closes. The first option wins a tie."""
        if not self.options:
            return None
        if self.opened is None:
            self.opened = link.me.t
        self.votes |= {voter: vote for voter, _, vote in self.ballots.step(link.within("vote"))}
        if self.ballots.pending and link.me.t - self.opened < self.voting_time:
            return None
        counts = Counter(self.votes.values())
        winner = max(self.options, key=lambda option: counts[option])
        self.options = []
        link.me.log("elected", winner=winner, votes=self.votes)
        return winner


@dataclass
class Voter:
    ballots: Answerer = field(default_factory=Answerer)

    def step(self, link: Link, choose: Callable[[list[str]], str | None]) -> None:
        self.ballots.step(link.within("vote"), lambda _, options: choose(options))


@dataclass
class Consensus:
    """Brings `value` to the mean of the starting values of all agents that are joined by two-way links.

    Plain averaging drifts when a message is lost. Here each agent transfers a part of the difference to each agent with
    a lower value, and announces its running totals. The next message thus replaces a lost one, and the sum is kept.
    """

    value: float
    given: dict[str, float] = field(default_factory=dict)
    received: dict[str, float] = field(default_factory=dict)

    def step(self, link: Link) -> None:
        link = link.within("consensus")
        me = link.me.id
        reports = dict(link.heard)
        for other, (_, given, _) in reports.items():
            before = self.received.get(other, 0.0)
            total = max(given.get(me, 0.0), before)
            self.value = self.value + total - before
            self.received[other] = total
        for other, (value, _, received) in reports.items():
            given_so_far = self.given.get(other, 0.0)
            in_transit = given_so_far - received.get(me, 0.0)
            transfer = max(self.value - value - in_transit, 0.0) / (len(self.received) + 1)
            self.value = self.value - transfer
            self.given[other] = given_so_far + transfer
        if link.is_time_to_repeat:
            link.send([self.value, self.given, self.received])


@dataclass
class Note:
    value: Any
    author: str
    t: float
    trust: float


@dataclass
class Blackboard:
    """Keeps each author's latest note under each key. A note's weight is its trust, halved with each `half_life`."""

    half_life: float = 30.0
    lifetime: float = 300.0
    notes: dict[str, dict[str, Note]] = field(default_factory=dict)

    def write(self, link: Link, key: str, value: object, trust: float = 1.0) -> None:
        self.notes.setdefault(key, {})[link.me.id] = Note(value, link.me.id, link.me.t, trust)

    def read(self, key: str) -> Note | None:
        """The note with the highest weight."""
        notes = sorted(self.notes.get(key, {}).values(), key=lambda note: note.author)
        latest = max((note.t for note in notes), default=0.0)
        return max(notes, key=lambda note: note.trust * 0.5 ** ((latest - note.t) / self.half_life), default=None)

    def step(self, link: Link) -> None:
        """The notes of other agents are passed on too, so that a note spreads beyond its author's range."""
        link = link.within("blackboard")
        known = [(key, note) for key, notes in self.notes.items() for note in notes.values()]
        heard = [(key, Note(**note)) for _, board in link.heard for key, note in board]
        self.notes = {}
        for key, note in sorted([*heard, *known], key=lambda item: item[1].t):
            if link.me.t - note.t <= self.lifetime:
                self.notes.setdefault(key, {})[note.author] = note
        if link.is_time_to_repeat and self.notes:
            link.send([(key, note) for key, notes in self.notes.items() for note in notes.values()])
