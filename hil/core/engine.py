"""The populations of one host, stepped in the order of time. The caller supplies the clock and the bus."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hil.core.arrays import Ints
from hil.core.checkpoint import SavedPopulation
from hil.core.faults import Fault
from hil.core.frame_bundles import bundled
from hil.core.geometry.terrain import Terrain
from hil.core.messages import Frame, Message
from hil.core.orders import DEVICE_ACTIONS, Order, Share
from hil.core.population import Output, Population
from hil.core.scenario import Scenario
from hil.core.time import NEVER

_MOST_WITHOUT_BUNDLES = 10  # populations


class Engine:
    def __init__(
        self,
        scenario: Scenario,
        shares: Iterable[Share] | None = None,
        on_arrival: Callable[[Population, Frame | Message, int], None] | None = None,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        """Without `shares`, the engine holds the whole scenario.

        `on_arrival` is called for each message that a population accepts, with the time after which it is visible.
        `on_progress` is called often while steps are under way, unless one of them is stuck.
        """
        self.scenario = scenario
        self.terrain = Terrain(scenario.world)
        self.faults = list(scenario.faults)
        if shares is None:
            shares = (Share(entry.first, entry.agents.stop) for entry in scenario.entries)
        self._shares = list(shares)
        self.populations = [self.new_population(np.arange(share.first, share.end)) for share in self._shares]
        self._on_arrival = on_arrival
        self._on_progress = on_progress
        self._receivers: dict[tuple[int, int] | str, list[Population]] = {}
        """By a frame's entry and zone, or by a message's subject."""
        self._may_bundle = len(self.populations) > _MOST_WITHOUT_BUNDLES and not (on_arrival or scenario.latencies)
        self._unbundled: list[Frame] = []
        self._orders: list[Order] = []
        self._start_ns = 0
        self._simulates_unplugging = False

    @property
    def next_ns(self) -> int:
        """The time of the next tick or order. Nothing stamped earlier will be sent."""
        next_ns = min([population.next_ns for population in self.populations], default=NEVER)
        return min(next_ns, self._orders[0].at_ns) if self._orders else next_ns

    def new_population(self, agents: Ints) -> Population:
        return Population(self.scenario, self.scenario.entry_of(agents[0]), agents, self.terrain, self.faults)

    def save(self, t_ns: int) -> list[SavedPopulation]:
        """The state before the steps at `t_ns`. All messages with earlier stamps must have been delivered."""
        self._deliver_bundles()
        return [population.save(t_ns) for population in self.populations]

    def restore(self, checkpoint: list[SavedPopulation], t_ns: int, has_devices: bool = False) -> None:
        """Restore this engine's shares from a checkpoint at `t_ns`. Any number of engines may have saved it."""
        self.populations = []
        self._receivers.clear()
        self._start_ns = t_ns
        self._simulates_unplugging = not has_devices
        for fault in self.faults:
            self._simulate_unplugging(fault)
        for share, saved in itertools.product(self._shares, checkpoint):
            if ((share.first <= saved.agents) & (saved.agents < share.end)).any():
                self.populations.append(self.new_population(np.array([share.first])))
                self.populations[-1].restore(saved.within(share))

    def stop(self) -> list[Population]:
        """Stop the populations that are still running, and return them. Their next tick removes their members."""
        present = [population for population in self.populations if population.next_ns != NEVER]
        for population in present:
            population.stop()
        return present

    def schedule(self, order: Order) -> None:
        if order.fault is not None:
            self._simulate_unplugging(order.fault)
        if order.at_ns < self._start_ns:  # The checkpoint holds the effect of every earlier order except a fault.
            if order.fault is not None:
                self.faults.append(order.fault)
            return
        self._orders.append(order)
        self._orders.sort(key=lambda order: (order.at_ns, order.number))

    def deliver(self, item: Frame | Message) -> int:
        """Returns the time after which the item is visible to the first population, or NEVER if none wants it."""
        earliest_ns = NEVER
        for population in self._receivers_of(item):
            due_ns = None if population.next_ns == NEVER else population.perception.offer(item)
            if due_ns is not None:
                earliest_ns = min(earliest_ns, due_ns)
                if self._on_arrival is not None:
                    self._on_arrival(population, item, due_ns)
        return earliest_ns

    def due(self, t_ns: int) -> list[Population]:
        """Carry out the orders up to `t_ns`, and return the populations whose tick has come."""
        while self._orders and self._orders[0].at_ns <= t_ns:
            self._execute(self._orders.pop(0))
        return [population for population in self.populations if population.next_ns <= t_ns]

    @staticmethod
    def most_urgent_first(populations: list[Population]) -> list[Population]:
        """The minds of devices come first. Within each group, shorter periods come first."""
        return sorted(populations, key=lambda population: (not population.entry.real, population.period_ns))

    def tick(self, population: Population, t_ns: int) -> Output:
        """Step one population. Populations on this host receive its messages by the same rules as remote ones."""
        if self._unbundled and self._unbundled[0].stamp_ns != t_ns:
            self._deliver_bundles()
        output = population.tick(t_ns, self._on_progress)
        self._on_progress()
        if self._may_bundle and not self.faults:
            self._unbundled += output.frames  # No step sees them before a later time.
        else:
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

    def _deliver_bundles(self) -> None:
        for frame in bundled(self._unbundled, self.scenario):
            self.deliver(frame)
        self._unbundled = []

    def _receivers_of(self, item: Frame | Message) -> list[Population]:
        key = (item.entry, item.zone) if isinstance(item, Frame) else item.subject
        if (receivers := self._receivers.get(key)) is None:
            receivers = [population for population in self.populations if population.perception.follows(item)]
            if receivers:  # A mind can make up any number of subjects that nobody hears.
                self._receivers[key] = receivers
        return receivers

    def _simulate_unplugging(self, fault: Fault) -> None:
        """For a run that is resumed without its devices. The agent stops and stays silent, as it would on the bench."""
        if self._simulates_unplugging and fault.type == "unplug" and fault.end_ns > self._start_ns:
            self.schedule(Order(0, max(fault.start_ns, self._start_ns), "pause", *fault.agents))

    def _execute(self, order: Order) -> None:
        if order.message is not None:
            self.deliver(order.message)
        elif order.fault is not None:
            self.faults.append(order.fault)
        elif order.action not in DEVICE_ACTIONS:
            self._apply_to_agents(order)

    def _apply_to_agents(self, order: Order) -> None:
        for population in list(self.populations):
            agents = population.agents
            is_addressed = (order.first <= agents) & (agents < order.end)
            if not is_addressed.any():
                continue
            if order.action == "go_to":
                population.goals |= dict.fromkeys(agents[is_addressed].tolist(), order.goal)
                continue
            if not is_addressed.all():
                population = population.split(range(order.first, order.end))
                self.populations.append(population)
                self._receivers.clear()
            if order.action == "period":
                population.set_period(order.period_ns, order.at_ns)
            elif order.action == "stop":
                population.stop()
            else:
                population.paused = order.action == "pause"
