"""The agents in the order in which they are listed, and the one that is selected."""

import numpy as np

from hil.core.arrays import Ints
from hil.core.scenario import Scenario
from hil.core.scene import Scene


class Roll:
    """Real agents come first; then the single bodies, the crowds, and those that never move."""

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

    def move(self, places: int) -> None:
        if len(self._present):
            self.selected = int(self._present[(self._place + places) % len(self._present)])

    def move_by_entry(self, direction: int) -> None:
        """Select the first of the next entry, or of the one before."""
        if len(self._present):
            firsts = np.flatnonzero(np.diff(self._scenario.entry_numbers[self._present], prepend=-1))
            current = firsts.searchsorted(self._place, "right") - 1
            self.selected = int(self._present[firsts[(current + direction) % len(firsts)]])

    def page(self, rows: int) -> list[int]:
        """As many agents as fit, scrolled no further than it takes to show the selected one."""
        self._top = max(min(self._top, self._place, len(self._present) - rows), self._place - rows + 1, 0)
        return [*self._present[self._top : self._top + rows].tolist()]

    @property
    def _place(self) -> int:
        return int((self._present == self.selected).argmax()) if len(self._present) else 0
