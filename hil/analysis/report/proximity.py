"""How close the bodies came to each other, to walls and to door leaves, measured as the check `clearance` does."""

import dataclasses
import heapq
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hil.analysis.approach import Approach, Approaches, To
from hil.analysis.checks import clauses_of
from hil.analysis.report.downsample import Curve
from hil.analysis.timeline import Timeline, Window
from hil.core.messages import Frame, Message
from hil.core.scenario import Entry, Scenario
from hil.core.time import to_ns

_POINTS = 600  # in a curve; a run with more windows than this gets one point for each window
_MOST_POINTS_A_SECOND = 20
_MOST_OVERLAPS = 100
_OBSTACLES: tuple[To, ...] = ("bodies", "walls")


@dataclass
class Gap:
    curve: Curve = field(default_factory=Curve)
    least: Approach | None = None

    def add(self, t: float, approach: Approach | None) -> None:
        if approach is None:
            self.curve.add(t, None)
        else:
            self.curve.add(approach.t, approach.clearance)
            self.least = min(self.least or approach, approach)


@dataclass
class Clearance:
    """The clearance of an entry: at each time, that of its agent with the least."""

    entry: Entry
    limit: float | None
    gaps: dict[To, Gap] = field(default_factory=lambda: {to: Gap() for to in _OBSTACLES})

    @property
    def least(self) -> Approach | None:
        return min(filter(None, (gap.least for gap in self.gaps.values())), default=None)


class Proximity:
    def __init__(self, scenario: Scenario, start: float, end: float, lost: Sequence[tuple[float, float]]) -> None:
        """`lost` has the spans of time that the recording lacks. They are skipped, as the paths in them are unknown."""
        self.timeline = Timeline(scenario, to_ns(start))
        self.overlap_count = 0
        self.overlaps: list[Approach] = []
        """The deepest overlaps, each at its deepest moment. One overlap lasts while its pair overlaps every second."""
        self._approaches = Approaches(scenario)
        self._lost = lost
        self._points_a_second = min(_POINTS / (end - start or 1), _MOST_POINTS_A_SECOND)
        self._entry_numbers = scenario.entry_numbers
        self._clearances = [Clearance(entry, _limit(scenario, entry)) for entry in scenario.entries if entry.radius]
        self._ongoing: dict[frozenset[str], Approach] = {}

    @property
    def clearances(self) -> list[Clearance]:
        """Entries that have a check come first. Within that order, those that came closest come first."""
        measured = (each for each in self._clearances if each.least)
        return sorted(measured, key=lambda each: (each.limit is None, each.least))

    def add(self, item: Frame | Message) -> None:
        for window in self.timeline.add(item):
            self._observe(window)

    def finish(self, end_ns: int) -> None:
        self._observe(self.timeline.finish(end_ns))
        self._update_overlaps([])

    def _observe(self, window: Window) -> None:
        is_lost = any(start <= window.end and window.start <= end for start, end in self._lost)
        parts = max(round((window.end - window.start) * self._points_a_second), 1)
        has_overlap = False
        for start, end in itertools.pairwise(np.linspace(window.start, window.end, parts + 1).tolist()):
            part = dataclasses.replace(window, start=start, end=end)
            for to in _OBSTACLES:
                closest = {} if is_lost else self._approaches.closest(part, self._entry_numbers, to=to)
                has_overlap |= any(approach.clearance < 0 for approach in closest.values())
                for clearance in self._clearances:
                    clearance.gaps[to].add(start, closest.get(clearance.entry.number))
        overlaps = {}
        if has_overlap:
            own_groups = np.arange(len(self._entry_numbers))  # Each agent is a group by itself.
            overlaps = self._approaches.closest(window, own_groups, below=0.0)
        self._update_overlaps(list(overlaps.values()))

    def _update_overlaps(self, overlaps: list[Approach]) -> None:
        """`overlaps` has each agent's deepest overlap in the next window. Any other overlap has ended."""
        ongoing: dict[frozenset[str], Approach] = {}
        for overlap in overlaps:
            pair = frozenset((overlap.agent, overlap.obstacle))
            ongoing[pair] = min(overlap, ongoing.get(pair) or self._ongoing.pop(pair, overlap))
        self.overlap_count += len(self._ongoing)
        self.overlaps = heapq.nsmallest(_MOST_OVERLAPS, [*self.overlaps, *self._ongoing.values()])
        self._ongoing = ongoing


def _limit(scenario: Scenario, entry: Entry) -> float | None:
    """The strictest least clearance that a check sets for the whole entry, throughout the run."""
    keys = {"clearance": "at_least", "always": "at_least", "never": "at_most"}
    limits = (
        settings.get(keys[check.type])
        for check in scenario.checks
        for kind, settings in clauses_of(check)
        if check.type in keys and kind == "clearance" and settings.get("agent") == entry.id
    )
    return max((limit for limit in limits if limit is not None), default=None)
