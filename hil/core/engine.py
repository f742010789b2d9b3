"""The populations of one host, stepped in the order of time. Whoever drives it supplies the clock and the bus."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hil.core.messages import Frame, Message
from hil.core.orders import Order, Share
from hil.core.population import Output, Population
from hil.core.scenario import Scenario
from hil.core.terrain import Terrain
from hil.core.time import NEVER


class Engine:
    def __init__(self, scenario: Scenario, shares: Iterable[Share]) -> None:
        terrain = Terrain(scenario.world)
        self.populations = [
            Population(scenario, scenario.entry_of(share.first), np.arange(share.first, share.end), terrain)
            for share in shares
        ]
        self.on_offer: Callable[[Population, Frame | Message, int], None] | None = None
        """Told of each message that a population takes, with the time after which it is visible."""
        self._orders: list[Order] = []

    @property
    def next_ns(self) -> int:
        """The time of the next tick or order. Nothing stamped earlier will be sent."""
        next_ns = min([population.next_ns for population in self.populations], default=NEVER)
        return min(next_ns, self._orders[0].at_ns) if self._orders else next_ns

    def schedule(self, order: Order) -> None:
        self._orders.append(order)
        self._orders.sort(key=lambda order: (order.at_ns, order.number))

    def deliver(self, item: Frame | Message) -> None:
        for population in self.populations:
            due_ns = None if population.next_ns == NEVER else population.perception.offer(item)
            if due_ns is not None and self.on_offer is not None:
                self.on_offer(population, item, due_ns)

    def due(self, t_ns: int) -> list[Population]:
        """Carry out the orders up to `t_ns`, and return the populations whose tick has come."""
        while self._orders and self._orders[0].at_ns <= t_ns:
            self._obey(self._orders.pop(0))
        return [population for population in self.populations if population.next_ns <= t_ns]

    def tick(self, population: Population, t_ns: int) -> Output:
        """Step one population. Those on this host get its messages under the same rules as those on any other."""
        output = population.tick(t_ns)
        for frame in output.frames:
            self.deliver(frame)
        for message in output.messages:
            self.deliver(message)
        return output

    def run(self, until_ns: int) -> Iterator[Output]:
        """Step through all ticks up to and including `until_ns`, for an engine that holds the whole scenario."""
        while (t_ns := self.next_ns) <= until_ns:
            for population in self.due(t_ns):
                yield self.tick(population, t_ns)

    def _obey(self, order: Order) -> None:
        for population in list(self.populations):
            agents = population.agents
            meant = (order.first <= agents) & (agents < order.end)
            if not meant.any() or order.action in ("arm", "disarm"):
                continue
            if not meant.all():
                population = population.split(range(order.first, order.end))
                self.populations.append(population)
            if order.action == "period":
                population.set_period(order.period_ns, order.at_ns)
            elif order.action == "stop":
                population.stop()
            else:
                population.paused = order.action == "pause"
