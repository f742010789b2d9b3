"""The decisions that a report lists beside its map."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass

from hil.analysis.decision_text import describe_details, shorten
from hil.record.reader import LoggedDecision

_MOST_STAGES = 50  # of one mind, in case it keeps making up new names


@dataclass(eq=False)
class DecisionRow:
    """A decision, and the repeats of it that followed at its stage."""

    t: float
    agent: str
    stage: str
    details: str
    until: float
    count: int = 1


class _Selection:
    """Of each stage of some agents: the last rows up to a time, however old, and the first rows after it."""

    def __init__(self, agents: Iterable[str], t: float, before: int, after: int) -> None:
        self.agents = set(agents)
        self._t = t
        self._most_after = after
        self._before = defaultdict[tuple[str, str], deque[DecisionRow]](lambda: deque(maxlen=before))
        self._after = defaultdict[tuple[str, str], list[DecisionRow]](list)

    @property
    def rows(self) -> list[DecisionRow]:
        return [row for rows in (*self._before.values(), *self._after.values()) for row in rows]

    def add(self, row: DecisionRow) -> None:
        key = (row.agent, row.stage)
        if row.t <= self._t:
            self._before[key].append(row)
        elif len(self._after[key]) < self._most_after:
            self._after[key].append(row)


class DecisionLog:
    def __init__(self) -> None:
        self.total = 0
        """How many rows there would be if none were left out."""
        self._selections: list[_Selection] = []
        self._latest = defaultdict[str, dict[str, DecisionRow]](dict)

    @property
    def rows(self) -> list[DecisionRow]:
        rows = dict.fromkeys(row for selection in self._selections for row in selection.rows)
        return sorted(rows, key=lambda row: row.t)

    def keep(self, agents: Iterable[str], t: float, before: int, after: int) -> None:
        """Ask for so many rows of each stage around a time. Call this before `add`."""
        self._selections.append(_Selection(agents, t, before, after))

    def add(self, decision: LoggedDecision) -> None:
        selections = [each for each in self._selections if decision.agent in each.agents]
        if not selections:
            return
        stages = self._latest[decision.agent]
        stage, details = shorten(decision.stage), describe_details(decision.details)
        last = stages.get(stage)
        if last is not None and last.details == details:
            last.until = decision.t
            last.count += 1
            return
        self.total += 1
        if last is not None or len(stages) < _MOST_STAGES:
            stages[stage] = DecisionRow(decision.t, decision.agent, stage, details, decision.t)
            for selection in selections:
                selection.add(stages[stage])
