"""Which agents the operator's orders have paused or stopped."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Flags
from hil.core.orders import Order
from hil.core.scenario import Scenario

HOLDING_ACTIONS = ("pause", "resume", "stop")


class HeldAgents(NamedTuple):
    """An entry's id stands for all of its agents."""

    paused: tuple[str, ...] = ()
    stopped: tuple[str, ...] = ()


def held_agents(orders: Iterable[Order], scenario: Scenario) -> HeldAgents:
    is_paused = np.zeros(len(scenario.names), np.bool_)
    is_stopped = is_paused.copy()
    for order in sorted(orders, key=lambda order: (order.at_ns, order.number)):
        if order.action == "stop":
            is_stopped[order.first : order.end] = True
        elif order.action in HOLDING_ACTIONS:
            is_paused[order.first : order.end] = order.action == "pause"
    return HeldAgents(_names(is_paused & ~is_stopped, scenario), _names(is_stopped, scenario))


def _names(is_held: Flags, scenario: Scenario) -> tuple[str, ...]:
    names: list[str] = []
    for number in np.unique(scenario.entry_numbers[is_held]).tolist():
        entry = scenario.entries[number]
        members = np.flatnonzero(is_held[entry.first : entry.agents.stop]).tolist()
        names += [entry.id] if len(members) == len(entry.names) else [entry.names[index] for index in members]
    return tuple(names)
