"""The injected faults of a run, in words: those of its scenario, and those that were ordered while it ran."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hil.core.faults import Fault
from hil.core.orders import Order
from hil.core.scenario import Scenario
from hil.core.time import MILLISECOND, to_seconds


@dataclass(frozen=True, order=True)
class Injection:
    start: float
    end: float
    type: str
    target: str
    amount: str

    def __str__(self) -> str:
        amount = f" ({self.amount})" if self.amount else ""
        return f"'{self.type}'{amount} struck {self.target} from {self.start:g} to {self.end:g} s"


class Faults:
    def __init__(self, scenario: Scenario, end_ns: int, orders: Iterable[Order]) -> None:
        self._scenario = scenario
        self._end_ns = end_ns
        self.all = [*scenario.faults, *(order.fault for order in orders if order.fault is not None)]

    @property
    def injections(self) -> list[Injection]:
        """The faults that began before the run ended."""
        return sorted(self.describe(fault) for fault in self.all if fault.start_ns <= self._end_ns)

    def describe(self, fault: Fault) -> Injection:
        start, end = to_seconds(fault.start_ns), to_seconds(min(fault.end_ns, self._end_ns))
        return Injection(start, end, fault.type, self._target(fault), ", ".join(_amounts(fault)))

    def _target(self, fault: Fault) -> str:
        if agents := range(*fault.agents):
            name = self._scenario.names[agents[0]] if len(agents) == 1 else self._scenario.entry_of(agents[0]).id
            return name if fault.sensor is None else f"{fault.sensor} of {name}"
        senders, receivers = self._entries(fault.senders), self._entries(fault.receivers)
        if fault.type == "partition":
            return f"messages between {senders} and all others"
        return f"{fault.subject or 'all'} messages from {senders} to {receivers}"

    def _entries(self, numbers: tuple[int, ...] | None) -> str:
        return "anyone" if numbers is None else ", ".join(self._scenario.entries[number].id for number in numbers)


def _amounts(fault: Fault) -> Iterator[str]:
    if fault.probability < 1:
        yield f"probability {fault.probability:g}"
    if fault.shift_ns:
        yield f"{'up to' if fault.type == 'jitter' else 'by'} {fault.shift_ns / MILLISECOND:g} ms"
    if fault.factor != 1:
        yield f"factor {fault.factor:g}"
    if fault.drift:
        yield f"drift {fault.drift:g}"
    for key, amount in fault.bias.items():
        if amount:
            unit = "rad" if key == "heading" else "m"
            yield f"{key} {amount:+g} {unit}"
