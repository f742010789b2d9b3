"""Decides whether the hosts have kept time, from their timing reports. Free of I/O.

Ticks that are missed while the speed or the periods are being adjusted are excused, but only once the host has kept
time again. An adjustment that did not help excuses nothing.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from hil.analysis.run_totals import RunTotals
from hil.core.findings import Finding, Note, Problem
from hil.core.wording import counted
from hil.wire.host_protocol import Timing

_MOST_MISSED = 0.1  # the share of a host's ticks beyond which it has not kept time


@dataclass
class _Overload:
    """A series of reports in each of which a host has missed too many ticks."""

    since: float
    missed: int = 0
    is_being_adjusted: bool = False


@dataclass
class _HostRecord:
    reported_at: float = 0.0
    overload: _Overload | None = None
    first_unexcused: float | None = None
    excused: int = 0


class Timekeeping:
    def __init__(self, start: float) -> None:
        self._hosts = defaultdict[str, _HostRecord](lambda: _HostRecord(reported_at=start))

    def add(self, host: str, t: float, report: Timing) -> None:
        record = self._hosts[host]
        if report.missed_ticks > _MOST_MISSED * (report.ticks + report.missed_ticks):
            record.overload = record.overload or _Overload(record.reported_at)
            record.overload.missed += report.missed_ticks
        elif (overload := record.overload) is not None and report.ticks:
            record.overload = None
            if overload.is_being_adjusted:
                record.excused += overload.missed
            elif record.first_unexcused is None:
                record.first_unexcused = overload.since
        record.reported_at = t

    def note_adjustment(self) -> None:
        """The speed or a period is being adjusted to the load."""
        for record in self._hosts.values():
            if record.overload is not None:
                record.overload.is_being_adjusted = True

    def overloaded_since(self, host: str) -> float:
        record = self._hosts[host]
        return record.reported_at if record.overload is None else record.overload.since

    def findings(self, totals: RunTotals) -> Iterator[Finding]:
        for host, (ticks, missed) in totals.by_host.items():
            record = self._hosts[host]
            if (unexcused := missed - record.excused) > _MOST_MISSED * (ticks + unexcused):
                since = self.overloaded_since(host) if record.first_unexcused is None else record.first_unexcused
                text = f"host '{host}' could not keep time: it missed {missed} of {counted(ticks + missed, 'tick')}"
                yield Problem("overload", since, text, host=host)
            elif record.excused:
                excused = counted(record.excused, "tick")
                yield Note(0.0, f"host '{host}' missed {excused} while the run was adjusted to its load")
