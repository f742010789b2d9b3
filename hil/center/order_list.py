"""The orders that the center has given, and the periods and pauses that follow from them. Free of I/O."""

from hil.core.held_agents import HOLDING_ACTIONS, HeldAgents, held_agents
from hil.core.orders import DEVICE_ACTIONS, Order
from hil.core.scenario import Scenario


class OrderList:
    def __init__(self, scenario: Scenario, is_lockstep: bool) -> None:
        self._scenario = scenario
        self._is_lockstep = is_lockstep
        self.held = HeldAgents()
        self.periods_ns = {entry.agents: entry.period_ns for entry in scenario.entries}
        """By range of agents. Where ranges overlap, the later one counts."""
        self.faults = list(scenario.faults)
        """With those that have been injected since."""
        self._orders: list[tuple[int, Order]] = []
        """Each with the serial number of the first heartbeat that carries it."""

    @property
    def next_number(self) -> int:
        return self._orders[-1][1].number + 1 if self._orders else 1

    def add(self, order: Order, heartbeat: int) -> None:
        """The order's number must be higher than any before."""
        self._orders.append((heartbeat, order))
        if order.fault is not None:
            self.faults.append(order.fault)
        if order.action == "period":
            agents = range(order.first, order.end)
            self.periods_ns.pop(agents, None)
            self.periods_ns[agents] = order.period_ns
        elif order.action in HOLDING_ACTIONS:
            self.held = held_agents((order for _, order in self._orders), self._scenario)

    def after(self, heartbeat: int) -> tuple[Order, ...]:
        """The orders that no heartbeat up to this one has carried."""
        return tuple(order for first_heartbeat, order in self._orders if first_heartbeat > heartbeat)

    def for_new_host(self) -> tuple[Order, ...]:
        """In a paced run, orders to devices are left out, so that a host which joins again starts disarmed."""
        return tuple(order for _, order in self._orders if self._is_lockstep or order.action not in DEVICE_ACTIONS)

    def period_ns(self, agent: int) -> int:
        return next(period_ns for agents, period_ns in reversed(self.periods_ns.items()) if agent in agents)
