"""The agents in the order in which they are listed, and the one that is selected."""

import numpy as np

from hil.core.arrays import Ints
from hil.core.scenario import Scenario
from hil.core.scene import Scene


class AgentList:
    """Real agents come first, then single bodies, then crowds, and last the agents that never move."""

    def __init__(self, scenario: Scenario) -> None:
        entries = sorted(scenario.entries, key=lambda entry: (not entry.real, not entry.moves, len(entry.names) > 1))
        self._scenario = scenario
        self._order = np.array([agent for entry in entries for agent in entry.agents], int)
        self._is_fixed = np.array([not entry.moves for entry in scenario.entries], bool)[scenario.entry_numbers]
        self._present: Ints = self._order
        self._top = 0
        self.selected: int | None = int(self._order[0]) if len(self._order) else None

    @property
    def name(self) -> str | None:
        return None if self.selected is None else self._scenario.names[self.selected]

    def update(self, scene: Scene) -> None:
        """The selected agent stays on the list, even once it has left the world."""
        is_listed = self._is_fixed.copy()
        is_listed[scene.agents] = True
        if self.selected is not None:
            is_listed[self.selected] = True
        self._present = self._order[is_listed[self._order]]

    def move(self, rows: int) -> None:
        if len(self._present):
            self.selected = int(self._present[(self._selected_row + rows) % len(self._present)])

    def move_by_entry(self, direction: int) -> None:
        """Select the first agent of the next entry, or with -1 of the previous entry."""
        if len(self._present):
            firsts = np.flatnonzero(np.diff(self._scenario.entry_numbers[self._present], prepend=-1))
            current = firsts.searchsorted(self._selected_row, "right") - 1
            self.selected = int(self._present[firsts[(current + direction) % len(firsts)]])

    def page(self, rows: int) -> list[int]:
        """The agents that fit in `rows`. The list scrolls only as far as needed to show the selected agent."""
        self._top = max(min(self._top, self._selected_row, len(self._present) - rows), self._selected_row - rows + 1, 0)
        return [*self._present[self._top : self._top + rows].tolist()]

    @property
    def _selected_row(self) -> int:
        return int((self._present == self.selected).argmax()) if len(self._present) else 0
