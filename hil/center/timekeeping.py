"""Decides whether the hosts have kept time, from their timing reports. Free of I/O.

Ticks that are missed while the speed or the periods are being adjusted are excused, but only once the host has kept
time again. An adjustment that did not help excuses nothing.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from hil.center.collector import Tally
from hil.core.findings import Finding, Note, Problem
from hil.wire.control import Timing

_MOST_MISSED = 0.1  # the share of a host's ticks beyond which it has not kept time


@dataclass
class _Overload:
    """A series of reports in each of which a host has missed too many ticks."""

    since: float
    missed: int = 0
    is_being_adjusted: bool = False


@dataclass
class _Account:
    reported_at: float = 0.0
    overload: _Overload | None = None
    first_unexcused: float | None = None
    excused: int = 0


class Timekeeping:
    def __init__(self, start: float) -> None:
        self._accounts = defaultdict[str, _Account](lambda: _Account(reported_at=start))

    def add(self, host: str, t: float, report: Timing) -> None:
        account = self._accounts[host]
        if report.missed_ticks > _MOST_MISSED * (report.ticks + report.missed_ticks):
            account.overload = account.overload or _Overload(account.reported_at)
            account.overload.missed += report.missed_ticks
        elif (overload := account.overload) is not None and report.ticks:
            account.overload = None
            if overload.is_being_adjusted:
                account.excused += overload.missed
            elif account.first_unexcused is None:
                account.first_unexcused = overload.since
        account.reported_at = t

    def note_adjustment(self) -> None:
        """The speed or a period is being adjusted to the load."""
        for account in self._accounts.values():
            if account.overload is not None:
                account.overload.is_being_adjusted = True

    def overloaded_since(self, host: str) -> float:
        account = self._accounts[host]
        return account.reported_at if account.overload is None else account.overload.since

    def findings(self, tally: Tally) -> Iterator[Finding]:
        for host, (ticks, missed) in tally.by_host.items():
            account = self._accounts[host]
            if (unexcused := missed - account.excused) > _MOST_MISSED * (ticks + unexcused):
                since = self.overloaded_since(host) if account.first_unexcused is None else account.first_unexcused
                text = f"host '{host}' could not keep time: it missed {missed} of {ticks + missed} ticks"
                yield Problem("overload", since, text, host=host)
            elif account.excused:
                yield Note(0.0, f"host '{host}' missed {account.excused} ticks while the run was adjusted to its load")
