"""An auction by sealed bids or, where the lowest bid wins, a contract net.

An award is a request, which the winner accepts or declines. A lot is offered again only if the winner declines, because
no reply may mean that the acceptance was lost. So no lot has two winners, and a lot waits while its winner is out of
range.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hil.models.classic.coordinating.link import Link
from hil.models.classic.coordinating.requests import Answerer, Asker


class Sale(NamedTuple):
    lot: Any
    winner: str
    price: float
    """The second-best bid, or the only one."""


@dataclass
class _Call:
    lot: Any
    opened: float | None = None
    bids: dict[str, float] = field(default_factory=dict)


@dataclass
class Auctioneer:
    lowest_wins: bool = False
    bidding_time: float = 2.0
    """Seconds for which a call stays open. A call that gets no bid is repeated."""
    calls: dict[int, _Call] = field(default_factory=dict)
    called: int = 0
    awards: Asker = field(default_factory=Asker)

    def offer(self, lot: object) -> None:
        self.calls[self.called] = _Call(lot)
        self.called += 1

    def step(self, link: Link) -> list[Sale]:
        """Returns the sales that have just been confirmed."""
        link = link.within("auction")
        now = link.me.t
        for bidder, (number, bid) in link.within("bid").heard:
            if number in self.calls:
                self.calls[number].bids[bidder] = bid
        for number, call in list(self.calls.items()):
            if call.opened is not None and now - call.opened >= self.bidding_time:
                self._close(self.calls.pop(number))
            elif call.opened is None or link.is_time_to_repeat:
                if call.opened is None:
                    call.opened = now
                link.within("call").send([number, call.lot])
        sales = []
        for winner, (lot, price), has_accepted in self.awards.step(link):
            if has_accepted:
                link.me.log("sold", lot=lot, winner=winner, price=price)
                sales.append(Sale(lot, winner, price))
            else:
                self.offer(lot)
        return sales

    def _close(self, call: _Call) -> None:
        if ranking := sorted(sorted(call.bids), key=call.bids.__getitem__, reverse=not self.lowest_wins):
            price_setter = ranking[1] if len(ranking) > 1 else ranking[0]
            self.awards.ask(ranking[0], [call.lot, call.bids[price_setter]])
        else:
            self.offer(call.lot)


@dataclass
class Bidder:
    awards: Answerer = field(default_factory=Answerer)

    def step(self, link: Link, bid: Callable[[Any], float | None], accept: Callable[[Any, float], bool]) -> None:
        """`bid` returns the bid for a lot, or None. `accept` is called with a lot that was won, and its price."""
        link = link.within("auction")
        self.awards.step(link, lambda _, award: bool(accept(*award)))
        for auctioneer, (number, lot) in link.within("call").heard:
            if (amount := bid(lot)) is not None:
                link.within("bid").send([number, amount], auctioneer)
