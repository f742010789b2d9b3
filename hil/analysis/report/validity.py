"""For how long a run can be believed."""

from collections.abc import Iterable

from hil.analysis.judge import is_about_a_check
from hil.analysis.result import Result
from hil.analysis.timeline import Gap
from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.core.time import to_seconds
from hil.wire.control import Timing


class Validity:
    """Dates each problem by the record that announced it, which has the very sentence that the result has."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._onsets: dict[str, float] = {}
        self._first_warnings: dict[str, float] = {}
        self._reported_at: dict[str, float] = {}
        self._missing_since: dict[str, float] = {}
        """Of the hosts whose latest report has missed ticks: since when each of their reports has."""
        self._overloads: list[tuple[float, float]] = []
        """From and until when a host kept missing ticks."""

    def add(self, record: Message) -> None:
        """Take an `event` or a `problem`. A host gives the latter at the end, and has warned of it before."""
        t = to_seconds(record.stamp_ns)
        match record.body:
            case {"level": "warning"}:
                self._first_warnings.setdefault(record.sender, t)
            case {"level": "error", "text": str(problem)}:
                self._onsets.setdefault(problem, t)
            case str(problem):
                self._onsets.setdefault(problem, self._first_warnings.get(record.sender, 0.0))

    def add_timing(self, host: str, t: float, timing: Timing) -> None:
        if timing.missed_ticks:
            self._missing_since.setdefault(host, self._reported_at.get(host, 0.0))
        elif host in self._missing_since:
            self._overloads.append((self._missing_since.pop(host), t))
        self._reported_at[host] = t

    def until(self, result: Result | None, gaps: Iterable[Gap], end: float) -> float:
        """The end of the run or, if it is invalid, the first sign of why. Without a verdict, nothing is vouched for."""
        if result is None:
            return 0.0
        if result.verdict != "invalid":
            return end
        silences = [gap.start for gap in gaps]  # A host or a device is silent for a while before it is given up.
        onsets = (
            min(silences, default=0.0) if is_about_a_check(problem, self._scenario) else self._onsets.get(problem, 0.0)
            for problem in result.problems
        )
        first = min([end, *silences, *onsets])
        overloads = [*self._overloads, *((since, end) for since in self._missing_since.values())]
        return min([first, *(since for since, until in overloads if first <= until)])
