"""Decides whether a host's inputs keep coming too late, from its timing reports. Free of I/O.

One outage of the network is not enough: the lateness must last, come back, or be the rule. But the agents did not know
of each other during an outage, so a check that fails in such a run proves nothing. Under `--speed auto`, lateness is
excused if a lower speed has ended it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from hil.core.findings import Finding, Note, Problem
from hil.wire.host_protocol import InputCount

_MOST_LATE = 0.5  # the share of the inputs in a report, and of the reports in a run
_MOST_LATE_IF_REPEATED = 0.1  # the share of all inputs, after more than one outage
_LONGEST_SPELL = 3.0  # seconds of wall time
_OUTAGE = 1.0  # seconds of the run without a frame, after which the neighbours are well stale


@dataclass
class _Spell:
    """A series of reports in each of which most inputs were too late, or one was by much."""

    since: float
    late: int = 0
    seconds: float = 0.0
    longest_gap: float = 0.0
    is_being_adjusted: bool = False


@dataclass
class _Link:
    """What one host has had from one sender."""

    reported_at: float
    expected: int = 0
    late: int = 0
    excused: int = 0
    spell: _Spell | None = None
    first_late: float | None = None
    has_had_a_long_spell: bool = False
    seconds: float = 0.0
    """Of the reports with any input. `late_seconds` are those in spells that were not excused."""
    late_seconds: float = 0.0
    outages: int = 0
    longest_gap: float = 0.0

    def end_spell(self, is_excused: bool) -> None:
        spell, self.spell = self.spell, None
        if spell is None:
            return
        if is_excused:
            self.excused += spell.late
            return
        self.has_had_a_long_spell |= spell.seconds >= _LONGEST_SPELL
        self.late_seconds += spell.seconds
        self.outages += spell.longest_gap >= _OUTAGE
        self.longest_gap = max(self.longest_gap, spell.longest_gap)
        if self.first_late is None:
            self.first_late = spell.since

    @property
    def keeps_coming_late(self) -> bool:
        is_the_rule = self.late_seconds > _MOST_LATE * self.seconds
        comes_back = self.outages > 1 and self.late - self.excused > _MOST_LATE_IF_REPEATED * self.expected
        return self.has_had_a_long_spell or is_the_rule or comes_back


class LateInputs:
    def __init__(self, start: float) -> None:
        self._links = defaultdict[tuple[str, str], _Link](lambda: _Link(start))

    def add(self, host: str, sender: str, t: float, seconds: float, count: InputCount) -> None:
        """`count` is for the `seconds` of wall time before the run's time `t`."""
        link = self._links[host, sender]
        seconds = min(seconds, 1.0)  # One long stall of the host itself is no spell.
        link.seconds += seconds
        link.expected += count.expected
        link.late += count.late
        if count.late > _MOST_LATE * count.expected or count.longest_gap >= _OUTAGE:
            link.spell = link.spell or _Spell(link.reported_at)
            link.spell.longest_gap = max(link.spell.longest_gap, count.longest_gap)
            link.spell.late += count.late
            link.spell.seconds += seconds
        elif link.spell is not None:
            link.end_spell(is_excused=link.spell.is_being_adjusted)
        link.reported_at = t

    def note_adjustment(self) -> None:
        for link in self._links.values():
            if link.spell is not None:
                link.spell.is_being_adjusted = True

    def findings(self) -> Iterator[Finding]:
        """At the end of the run."""
        for (host, sender), link in self._links.items():
            link.end_spell(is_excused=False)
            counts = f"{link.late} of {link.expected} packets from '{sender}'"
            if link.first_late is not None and link.keeps_coming_late:
                remedy = "Use a faster link, a lower speed or lockstep"
                text = f"the inputs of host '{host}' kept coming too late, or not at all: {counts}. {remedy}"
                yield Problem("late_inputs", link.first_late, text, host=host)
            elif link.first_late is not None and link.outages:
                text = f"host '{host}' lacked the movement from '{sender}' for up to {link.longest_gap:.1f} s"
                yield Problem("outage", link.first_late, text, host=host)
            elif link.excused:
                yield Note(0.0, f"host '{host}' got {counts} too late while the speed was adjusted")
