"""How many ticks the populations have missed so far, by their hosts' own reports."""

from collections import Counter

from hil.analysis.condition import THE_RUN, AmountLimits, Condition, Sample, Trace
from hil.analysis.timeline import Window
from hil.core.scenario import Scenario
from hil.core.time import to_seconds
from hil.wire.host_protocol import Timing, Totals
from hil.wire.topics import Log

_MOST_NAMED = 3  # hosts


class MissedTicks(Condition[AmountLimits]):
    Settings = AmountLimits

    def __init__(self, settings: AmountLimits, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.requirement = settings.in_words()
        self._reported = Counter[str]()
        """By host, the missed ticks in its timing reports."""
        self._totals = Counter[str]()
        """By host, the missed ticks in its totals. These come last, and also cover the time after the last report."""
        self._t = 0.0

    def trace(self, window: Window) -> Trace:
        samples = []
        for record in window.reports:
            if record.subject == Log.TOTALS.subject:
                self._totals[record.sender] += Totals.decode(record.json).missed_ticks
            elif (timing := Timing.decode(record.json)).populations:
                self._reported[record.sender] += timing.missed_ticks
            else:
                continue
            missed = self._reported | self._totals
            self._t = max(self._t, to_seconds(record.stamp_ns))
            samples.append(Sample(THE_RUN, self._t, missed.total(), missed.most_common(_MOST_NAMED)))
        return Trace.of(samples)

    def describe(self, sample: Sample) -> str:
        hosts = ", ".join(f"{count} on {host}" for host, count in sample.extra)
        return f"the count of missed ticks was {sample.value:.0f}" + (f" ({hosts})" if hosts else "")

    def why_no_samples(self) -> str:
        return "no host has reported its timing"
