"""A market in one share. Each step of the exchange is a round: it fills the orders, moves the price, and quotes.

A quote carries each trader's total purchases and payments, and an order counts only in the round of its quote. So a
lost or late message makes a trader miss a round, but creates or destroys no shares or money, and nobody overspends.
"""

import contextlib
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from hil.core.arrays import Floats, Ints
from hil.core.errors import SettingError, suggest
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry
from hil.core.settings import AgentSettings, Name, NonNegative, Number, Period, Positive, Settings
from hil.core.step import Step
from hil.core.time import to_seconds

ORDER = "trade"
QUOTE = "quote"

_LOWEST_PRICE = 1e-6
_MOST_TRADERS = 1500  # so that all accounts fit in one message


class _Order(Settings):
    round: int
    shares: Number
    """Negative to sell."""


class ExchangeSettings(AgentSettings):
    perceives: tuple[Name, ...] | None = ()
    period: Period = 1.0
    count: None = None
    price: Positive
    adjustment: NonNegative = 0.01


class TraderSettings(AgentSettings):
    perceives: tuple[Name, ...] | None = ()
    exchange: Name
    strategy: Literal["value", "trend", "noise"] = "value"
    value: Positive | None = None
    slope: NonNegative = 1.0
    money: NonNegative = 1000.0
    shares: NonNegative = 100.0

    @model_validator(mode="after")
    def _knows_its_value(self) -> Self:
        if (self.strategy == "value") != (self.value is not None):
            raise ValueError("the strategy `value` needs a `value`, the worth of a share. Other strategies take none.")
        return self


@dataclass
class Quote:
    round: int
    price: float
    change: float = 0.0
    accounts: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The shares and the money that each trader has gained."""


class Exchange(Model[ExchangeSettings, list[Quote]]):
    kind = "exchange"
    Settings = ExchangeSettings
    hears = (ORDER,)

    def validate(self) -> None:
        if sum(len(entry.names) for entry, _ in self._traders()) > _MOST_TRADERS:
            raise SettingError(f"an exchange serves at most {_MOST_TRADERS:,} traders.", "id")

    def rates(self) -> dict[str, complex]:
        slope = sum(len(entry.names) * keys.slope for entry, keys in self._traders() if keys.strategy == "value")
        return {"adjustment": -self.settings.adjustment * slope}

    def start(self, motion: Floats, random: Random) -> list[Quote]:
        return [Quote(0, self.settings.price) for _ in motion]

    def step(self, state: list[Quote], step: Step) -> None:
        [quote] = state
        orders = _orders_of_round(quote.round, step)
        demand = sum(max(shares, 0.0) for shares in orders.values())
        supply = sum(max(-shares, 0.0) for shares in orders.values())
        volume = min(demand, supply)
        if volume:
            for trader, wanted in orders.items():
                filled = wanted * volume / (demand if wanted > 0 else supply)
                shares, money = quote.accounts.get(trader, (0.0, 0.0))
                quote.accounts[trader] = (shares + filled, money - filled * quote.price)
        price = max(quote.price + self.settings.adjustment * step.dt * (demand - supply), _LOWEST_PRICE)
        quote.round += 1
        quote.change = price - quote.price
        quote.price = price
        step.send(0, QUOTE, quote, latched=True)
        step.measure("price", price, mean=True)
        step.measure("volume", volume)

    def _traders(self) -> list[tuple[Entry, TraderSettings]]:
        entries = [entry for entry in self.scenario.entries if entry.kind == Traders.kind]
        traders = [(entry, TraderSettings.model_validate(entry.body.settings)) for entry in entries]
        return [(entry, keys) for entry, keys in traders if keys.exchange == self.entry.id]


def _orders_of_round(number: int, step: Step) -> dict[str, float]:
    """The shares that each trader has ordered in this round."""
    orders = {}
    for message in step.inbox:
        if message.subject != ORDER:
            continue
        with contextlib.suppress(ValueError):  # Any program on the broker can send on this subject.
            order = _Order.model_validate_json(message.json)
            if order.round == number:
                orders[message.sender] = order.shares
    return orders


@dataclass
class Holdings:
    shares: Floats
    money: Floats
    rounds: Ints
    """The latest round in which each trader has placed an order."""


class Traders(Model[TraderSettings, Holdings]):
    kind = "trader"
    Settings = TraderSettings
    hears = (QUOTE,)

    def validate(self) -> None:
        name = self.settings.exchange
        exchanges = {entry.id: entry for entry in self.scenario.entries if entry.kind == Exchange.kind}
        if name not in exchanges:
            raise SettingError(f"there is no exchange '{name}'. {suggest(name, exchanges)}", "exchange")
        round_ns = exchanges[name].period_ns
        if self.entry.period_ns >= round_ns:
            raise SettingError(
                f"to answer within a round, the period must be under {to_seconds(round_ns):g} s.", "period"
            )

    def start(self, motion: Floats, random: Random) -> Holdings:
        each = np.ones(len(motion))
        return Holdings(self.settings.shares * each, self.settings.money * each, np.zeros(len(motion), np.int64))

    def step(self, state: Holdings, step: Step) -> None:
        settings = self.settings
        if message := step.latest(QUOTE).get(settings.exchange):
            quote = Quote(**message.body)
            for row in np.flatnonzero(state.rounds < quote.round).tolist():
                shares, money = quote.accounts.get(step.name(row), (0.0, 0.0))
                state.shares[row] = settings.shares + shares
                state.money[row] = settings.money + money
                wanted = settings.slope * self._signal(quote, step.random.of(row))
                order = min(max(wanted, -state.shares[row]), state.money[row] / quote.price)
                step.send(row, ORDER, {"round": quote.round, "shares": order}, to=settings.exchange)
                state.rounds[row] = quote.round
        step.measure("shares", state.shares)
        step.measure("money", state.money)

    def _signal(self, quote: Quote, random: Random) -> float:
        if self.settings.value is not None:
            return self.settings.value - quote.price
        return quote.change if self.settings.strategy == "trend" else float(random.normal("noise")[0])
