"""Coming to one view: by a vote, on the mean of a number, or through a blackboard that all keep a copy of."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from hil.models.classic.coordinating.link import Link
from hil.models.classic.coordinating.requests import Answerer, Asker


@dataclass
class Poll:
    """One vote at a time. It closes when all have voted or the time is up."""

    voting_time: float = 5.0
    options: list[str] = field(default_factory=list)
    votes: dict[str, Any] = field(default_factory=dict)
    opened: float | None = None
    ballots: Asker = field(default_factory=Asker)

    def open(self, options: Iterable[str], voters: Iterable[str]) -> None:
        self.options, self.votes, self.opened = list(options), {}, None
        self.ballots.pending.clear()
        for voter in voters:
            self.ballots.ask(voter, self.options)

    def step(self, link: Link) -> str | None:
        """Returns the option with the most votes, in the step in which it closes. The first wins a tie."""
        if not self.options:
            return None
        self.opened = link.me.t if self.opened is None else self.opened
        self.votes |= {voter: vote for voter, _, vote in self.ballots.step(link.within("vote"))}
        if self.ballots.pending and link.me.t - self.opened < self.voting_time:
            return None
        winner, self.options = max(self.options, key=Counter(self.votes.values()).__getitem__), []
        link.me.log("elected", winner=winner, votes=self.votes)
        return winner


@dataclass
class Voter:
    ballots: Answerer = field(default_factory=Answerer)

    def step(self, link: Link, choose: Callable[[list[str]], str | None]) -> None:
        self.ballots.step(link.within("vote"), lambda _, options: choose(options))


@dataclass
class Consensus:
    """Brings `value` to the mean of what all started with, among those joined by links that work both ways.

    Plain averaging drifts when a message is lost. Here each hands a part of its lead to those below it, and announces
    the running totals, so a lost message is made good by the next and the sum is kept.
    """

    value: float
    given: dict[str, float] = field(default_factory=dict)
    received: dict[str, float] = field(default_factory=dict)

    def step(self, link: Link) -> None:
        link, me = link.within("consensus"), link.me.id
        news = dict(link.heard)
        for other, (_, given, _) in news.items():
            total = max(given.get(me, 0.0), before := self.received.get(other, 0.0))
            self.value, self.received[other] = self.value + total - before, total
        for other, (value, _, received) in news.items():
            on_its_way = self.given.get(other, 0.0) - received.get(me, 0.0)
            gift = max(self.value - value - on_its_way, 0.0) / (len(self.received) + 1)
            self.value, self.given[other] = self.value - gift, self.given.get(other, 0.0) + gift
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
        """The note of most weight."""
        notes = sorted(self.notes.get(key, {}).values(), key=lambda note: note.author)
        latest = max((note.t for note in notes), default=0.0)
        return max(notes, key=lambda note: note.trust * 0.5 ** ((latest - note.t) / self.half_life), default=None)

    def step(self, link: Link) -> None:
        """Others' notes are passed on too, so they spread beyond their author's range."""
        link = link.within("blackboard")
        known = [(key, note) for key, notes in self.notes.items() for note in notes.values()]
        heard = [(key, Note(**note)) for _, board in link.heard for key, note in board]
        self.notes = {}
        for key, note in sorted([*heard, *known], key=lambda item: item[1].t):
            if link.me.t - note.t <= self.lifetime:
                self.notes.setdefault(key, {})[note.author] = note
        if link.is_time_to_repeat and self.notes:
            link.send([(key, note) for key, notes in self.notes.items() for note in notes.values()])
