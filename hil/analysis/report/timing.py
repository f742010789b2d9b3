"""The timing reports of one host, summed up. docs/distributed.md defines the terms."""

from dataclasses import dataclass, field

from hil.analysis.report.downsample import Curve
from hil.wire.host_protocol import Timing, Totals


@dataclass
class HostTiming:
    ticks: int = 0
    missed_ticks: int = 0
    lateness: float = 0.0
    surplus_time: float | None = None
    delay: float | None = None
    drift_ppm: float = 0.0
    utilisation_curve: Curve = field(default_factory=Curve)
    lateness_curve: Curve = field(default_factory=Curve)
    _seconds: float = 0.0
    _busy: float = 0.0

    @property
    def utilisation(self) -> float | None:
        return self._busy / self._seconds if self._seconds else None

    def add(self, t: float, timing: Timing) -> None:
        """Lateness, surplus and delay keep their worst values."""
        self.ticks += timing.ticks
        self.missed_ticks += timing.missed_ticks
        self.lateness = max(self.lateness, timing.lateness)
        self.drift_ppm = timing.clock_drift_ppm
        surpluses = [self.surplus_time, *(population.surplus_time for population in timing.populations)]
        delays = [self.delay, *(population.delay for population in timing.populations)]
        self.surplus_time = min((each for each in surpluses if each is not None), default=None)
        self.delay = max((each for each in delays if each is not None), default=None)
        self.utilisation_curve.add(t, 100 * timing.utilisation)
        self.lateness_curve.add(t, 1000 * timing.lateness)
        self._seconds += timing.seconds
        self._busy += timing.seconds * timing.utilisation

    def add_totals(self, totals: Totals) -> None:
        """The last moments of a run are in no report, but they are in the totals."""
        self.ticks = max(self.ticks, totals.ticks)
        self.missed_ticks = max(self.missed_ticks, totals.missed_ticks)
