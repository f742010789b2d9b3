"""The minds of auction.yaml: a contract net in which the shortest way wins."""

import itertools
import math
from dataclasses import dataclass, field

import hil
from hil.classic import Auctioneer, Bidder, Link


class Dispatcher(hil.Agent):
    addresses: list[tuple[float, float]]

    @dataclass
    class State:
        auctioneer: Auctioneer = field(default_factory=lambda: Auctioneer(lowest_wins=True))

    def step(self, state: State, me: hil.Me) -> None:
        if me.dt == 0:
            for address in self.addresses:
                state.auctioneer.offer(address)
        state.auctioneer.step(Link(me, "fleet", radio=True, repeat=0.2))


class Courier(hil.Agent):
    @dataclass
    class State:
        bidder: Bidder = field(default_factory=Bidder)
        stops: list[list[float]] = field(default_factory=list)
        delivered: int = 0

    def step(self, state: State, me: hil.Me) -> None:
        def way_to(address: list[float]) -> float:
            return sum(itertools.starmap(math.dist, itertools.pairwise([me.position[:2], *state.stops, address])))

        def accept(address: list[float], price: float) -> bool:
            state.stops.append(address)
            return True

        state.bidder.step(Link(me, "fleet", radio=True), way_to, accept)
        if state.stops and math.dist(me.position[:2], state.stops[0]) < 0.3:
            state.stops, state.delivered = state.stops[1:], state.delivered + 1
        if state.stops:
            me.go_to(state.stops[0])
        me.measure("taken", state.delivered + len(state.stops))
        me.measure("delivered", state.delivered)
