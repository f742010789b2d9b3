"""Measures how well a host keeps time. Free of I/O; wall times are seconds. docs/distributed.md defines the terms."""

import itertools
from dataclasses import dataclass, field

from hil.core.time import to_seconds
from hil.wire.host_protocol import PopulationTiming

_SETTLING_STEPS = 3  # A step is judged this many periods later, when the messages that it needed have come.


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

    def arrived(self, due_ns: int, period_ns: int, wall: float) -> None:
        """A neighbour's message, visible after `due_ns`, was here at `wall`, its modelled latency included."""
        if (needed_ns := (due_ns // period_ns + 1) * period_ns) > self._judged_ns:
            first, last = self._arrivals.get(needed_ns, (wall, wall))
            self._arrivals[needed_ns] = (min(first, wall), max(last, wall))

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
            self._judged_ns = timings[-1].t_ns
            self._arrivals = {t_ns: times for t_ns, times in self._arrivals.items() if t_ns > self._judged_ns}
        return timings

    def report(self, entry: str, period_ns: int, seconds: float) -> PopulationTiming:
        """The worst values since the last report."""
        steps = self.pop_steps(period_ns)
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
