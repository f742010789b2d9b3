"""What was done to an incident's agents from outside: by injected faults, and by operators."""

import itertools
from collections.abc import Iterator, Sequence

from hil.analysis.account.incident import Incident
from hil.analysis.injections import Faults
from hil.core.faults import MOVEMENT, Fault
from hil.core.orders import Order
from hil.core.scenario import Entry, Scenario
from hil.core.time import to_ns, to_seconds

_LEAD_UP = 5.0  # seconds before a breach within which a fault may have caused it
_HOLDS = {"pause": "paused", "disarm": "disarmed", "stop": "took out"}


def faults_that_struck(agents: Sequence[str], incident: Incident, faults: Faults, scenario: Scenario) -> Iterator[str]:
    numbers = [scenario.numbers[name] for name in agents]
    entries = [scenario.entry_of(number) for number in numbers]
    since = incident.began - _LEAD_UP if incident.since is None else incident.since
    for fault in faults.all:
        if fault.start_ns <= to_ns(incident.began) and to_ns(since) < fault.end_ns:
            struck = range(*fault.agents)
            if any(map(struck.__contains__, numbers)) if struck else _struck_messages(fault, entries, scenario):
                yield f"the injected fault {faults.describe(fault)}"


def orders_that_held(
    agents: Sequence[str], incident: Incident, orders: Sequence[Order], scenario: Scenario
) -> Iterator[tuple[str, str]]:
    """By agent, the last order that kept it from moving, unless another undid that."""
    for agent in agents:
        own = (order for order in orders if order.first <= scenario.numbers[agent] < order.end)
        given = [
            each for each in own if each.action in (*_HOLDS, "resume", "arm") and each.at_ns <= to_ns(incident.began)
        ]
        if given and given[-1].action in _HOLDS:
            yield agent, f"an operator {_HOLDS[given[-1].action]} {agent} at {to_seconds(given[-1].at_ns):.2f} s"


def _struck_messages(fault: Fault, involved: Sequence[Entry], scenario: Scenario) -> bool:
    """True if the fault affects messages between two involved entries, or from any entry to an involved mind."""
    for receiver, sender in itertools.product(involved, scenario.entries):
        is_involved = any(sender is each for each in involved)
        subjects = [*receiver.hears, MOVEMENT] if is_involved else receiver.body.settings.get("mind") and receiver.hears
        if any(fault.lies_between(sender.number, receiver.number, subject) for subject in subjects or ()):
            return True
    return False
