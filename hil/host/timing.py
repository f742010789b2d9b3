"""Measures how well a host keeps time. Free of I/O; wall times are seconds. docs/distributed.md defines the terms."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field

from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.core.time import MILLISECOND, to_seconds
from hil.wire.host_protocol import InputCount, PopulationTiming

_SETTLING_STEPS = 3  # A step is judged this many periods later, when the messages that it needed have come.
_TOLERATED_LATENESS_NS = 100 * MILLISECOND


@dataclass(frozen=True)
class StepTiming:
    t_ns: int
    surplus_time: float | None
    surplus_rate: float | None
    delay: float | None


@dataclass
class PopulationMeter:
    busy: float = 0.0
    _steps: list[tuple[int, float, float]] = field(default_factory=list)  # (t, started, sent)
    _arrivals: dict[int, tuple[float, float]] = field(default_factory=dict)
    """The first and the last, by the time of the step that needs them."""
    _judged_ns: int = -1
    _judged_start: float = 0.0
    _overdue: StepTiming | None = None
    """For the latest of the messages that came after their step had been judged."""

    def arrived(self, due_ns: int, period_ns: int, wall: float, speed: float = 1.0) -> None:
        """A neighbour's message, visible after `due_ns`, was here at `wall`, its modelled latency included."""
        if (needed_ns := (due_ns // period_ns + 1) * period_ns) > self._judged_ns:
            first, last = self._arrivals.get(needed_ns, (wall, wall))
            self._arrivals[needed_ns] = (min(first, wall), max(last, wall))
            return
        surplus = self._judged_start - to_seconds(self._judged_ns - needed_ns) / speed - wall
        if self._overdue is None or surplus < (self._overdue.surplus_time or 0.0):
            self._overdue = StepTiming(needed_ns, surplus, surplus * speed / to_seconds(period_ns), None)

    def stepped(self, t_ns: int, started: float, sent: float) -> None:
        self.busy += sent - started
        self._steps.append((t_ns, started, sent))

    def pop_steps(self, period_ns: int) -> list[StepTiming]:
        """The steps that can be judged by now. Each has the surplus that it found, and the delay of the one before."""
        timings = []
        settled = self._steps[: 1 - _SETTLING_STEPS]
        for (_, began, sent), (t_ns, started, _) in itertools.pairwise(settled):
            needed = self._arrivals.get(t_ns)
            next_needed = self._arrivals.get(t_ns + period_ns)
            surplus = None if needed is None else started - needed[1]
            rate = None if surplus is None else surplus / max(started - began, 1e-9)
            timings.append(StepTiming(t_ns, surplus, rate, None if next_needed is None else sent - next_needed[0]))
        if timings:
            del self._steps[: len(timings)]
            self._judged_ns, self._judged_start, _ = settled[-1]
            self._arrivals = {t_ns: times for t_ns, times in self._arrivals.items() if t_ns > self._judged_ns}
        return timings

    def report(self, entry: str, period_ns: int, seconds: float) -> PopulationTiming:
        """The worst values since the last report."""
        steps = self.pop_steps(period_ns)
        if self._overdue is not None:
            steps.append(self._overdue)
            self._overdue = None
        busy = self.busy
        self.busy = 0.0
        return PopulationTiming(
            entry=entry,
            period=to_seconds(period_ns),
            utilisation=busy / seconds,
            surplus_time=min((step.surplus_time for step in steps if step.surplus_time is not None), default=None),
            surplus_rate=min((step.surplus_rate for step in steps if step.surplus_rate is not None), default=None),
            delay=max((step.delay for step in steps if step.delay is not None), default=None),
        )


class InputMeter:
    """Counts the packets from other hosts, and those that are too late or lost.

    A sender has its whole period for a step, so a packet is too late only if it has missed a step by more than that.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._counts = defaultdict[int, InputCount](InputCount)

    def add(self, host: int, item: Frame | Message, late_by_ns: int, packets: int = 1) -> None:
        """For a series of lost packets, `item` stands for the first."""
        if isinstance(item, Frame):
            period_ns = item.period_ns
        elif item.sender in self._scenario.numbers:
            sender = self._scenario.entry_of_name(item.sender)
            if sender.real or sender.real_sensors:
                return  # A device's reading has the stamp at which it was taken, which can be long before it is sent.
            period_ns = sender.period_ns
        else:
            period_ns = 0
        count = self._counts[host]
        count.expected += packets
        if late_by_ns > max(period_ns, _TOLERATED_LATENESS_NS):
            count.late += packets
            if isinstance(item, Frame):
                count.longest_gap = max(count.longest_gap, to_seconds(late_by_ns))

    def report(self) -> dict[int, InputCount]:
        """By sending host, the counts since the last report."""
        counts = dict(self._counts)
        self._counts.clear()
        return counts


class RateMeter:
    def __init__(self) -> None:
        self.rate = 0.0
        """Per second, smoothed."""
        self._total: int | None = None

    def count(self, total: int, seconds: float) -> None:
        """`seconds` have passed since the last call."""
        if self._total is not None:
            latest = (total - self._total) / seconds
            self.rate = (self.rate + latest) / 2 if self.rate and latest else latest
        self._total = total


def percentile_99(values: list[float]) -> float:
    return sorted(values)[int(0.99 * len(values))] if values else 0.0
