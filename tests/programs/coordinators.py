"""Minds that do nothing but use one coordinating part. Each logs what the tests judge."""

from dataclasses import dataclass, field

import hil
from hil import classic


class Talker(hil.Agent):
    hears = ("net",)
    radio: bool = True

    def step(self, state, me):
        self.talk(state, me, classic.Link(me, "net", radio=self.radio, repeat=0.2), int(me.id.rpartition("-")[2]))


class Asking(Talker):
    """The first asks each of the next two for ten squares."""

    @dataclass
    class State:
        asker: classic.Asker = field(default_factory=classic.Asker)
        answerer: classic.Answerer = field(default_factory=classic.Answerer)

    def talk(self, state, me, link, number):
        if number == 0 and state.asker.asked < 20:
            state.asker.ask(f"m-{1 + state.asker.asked % 2}", state.asker.asked)
        for reply in state.asker.step(link):
            me.log("reply", reply=reply)
        state.answerer.step(link, lambda sender, request: me.log("handled", request=request) or request**2)


class Grouped(Talker):
    def talk(self, state, me, link, number):
        group = link.within("odd" if number % 2 else "even")
        if me.dt == 0:
            group.send("hello")
            me.send("net", ["no envelope"])
        for letter in [*group.heard, *link.heard]:
            me.log("heard", sender=letter.sender)


class Trading(Talker):
    """The first sells six lots to the others, who bid their number and have room for `room` each."""

    lowest_wins: bool = False
    room: int = 6

    @dataclass
    class State:
        auctioneer: classic.Auctioneer = field(default_factory=lambda: classic.Auctioneer(bidding_time=1))
        bidder: classic.Bidder = field(default_factory=classic.Bidder)
        won: int = 0

    def talk(self, state, me, link, number):
        def accept(lot, price):
            if has_room := state.won < self.room:
                me.log("won", lot=lot, price=price)
                state.won += 1
            return has_room

        if number:
            state.bidder.step(link, lambda lot: number if state.won < self.room else None, accept)
            return
        state.auctioneer.lowest_wins = self.lowest_wins
        for lot in range(0 if me.dt else 6):
            state.auctioneer.offer(lot)
        state.auctioneer.step(link)


class Voting(Talker):
    """The first holds the vote, and also asks one who is not there."""

    @dataclass
    class State:
        poll: classic.Poll = field(default_factory=lambda: classic.Poll(voting_time=10))
        voter: classic.Voter = field(default_factory=classic.Voter)

    def talk(self, state, me, link, number):
        if number == 0 and me.dt == 0:
            state.poll.open(["tea", "coffee"], ["m-1", "m-2", "m-3", "absent"])
        state.poll.step(link)
        state.voter.step(link, lambda options: options[number % 2])


class Averaging(Talker):
    @dataclass
    class State:
        consensus: classic.Consensus | None = None

    def talk(self, state, me, link, number):
        state.consensus = state.consensus or classic.Consensus(number**2)
        state.consensus.step(link)
        me.log("value", value=state.consensus.value)


class Noting(Talker):
    notes: dict[int, tuple[float, float]]
    """By author: when it writes, and with what trust."""

    @dataclass
    class State:
        board: classic.Blackboard = field(default_factory=lambda: classic.Blackboard(half_life=4, lifetime=10))

    def talk(self, state, me, link, number):
        if number in self.notes and me.t == self.notes[number][0]:
            state.board.write(link, "door", number, trust=self.notes[number][1])
        state.board.step(link)
        me.log("value", value=getattr(state.board.read("door"), "value", None))


class Sharing(Talker):
    """The first arbitrates. The others claim one after another, hold the turn for a second, and may claim again."""

    policy: str = "first-come"
    again: bool = False

    @dataclass
    class State:
        arbiter: classic.Arbiter | None = None
        claimant: classic.Claimant = field(default_factory=classic.Claimant)
        held: int = 0

    def talk(self, state, me, link, number):
        if number == 0:
            state.arbiter = state.arbiter or classic.Arbiter(self.policy)
            state.arbiter.step(link)
            return
        if me.t >= number / 10 and (self.again or not state.held):
            state.claimant.claim(priority=number)
        state.claimant.step(link)
        if state.claimant.has_turn:
            me.log("holds")
            state.held += 1
            if state.held % 10 == 0:
                state.claimant.release()


class Teaming(Talker):
    """The one of highest rank leaves after five seconds."""

    @dataclass
    class State:
        team: classic.Team = field(default_factory=lambda: classic.Team(timeout=3))

    def talk(self, state, me, link, number):
        state.team.rank = number
        state.team.step(link)
        me.log("value", value=[state.team.leader, state.team.roles(["leader", "scout", "follower"])])
        if number == 3 and me.t >= 5:
            me.leave()
