"""The one kind of widget that the dashboard has."""

import itertools
from collections.abc import Callable

from rich.style import Style
from textual.color import TRANSPARENT
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from hil.ui.dashboard.lines import Line


class Pane(Widget):
    """Shows the lines that it is given, and repaints only those that changed."""

    ALLOW_SELECT = False

    def __init__(self, id: str, on_resize: Callable[[], None]) -> None:
        super().__init__(id=id)
        self._redraw = on_resize
        self._lines: list[Line] = []

    def show(self, lines: list[Line]) -> None:
        width, height = self.size
        pairs = enumerate(itertools.zip_longest(self._lines, lines[:height]))
        changed = [Region(0, row, width, 1) for row, (old, new) in pairs if old != new]
        self._lines = lines[:height]
        if changed:
            self.refresh(*changed)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual's own method also applies CSS to each segment, which would be a third of the cost of a refresh."""
        lines = (self._lines[row] if row < len(self._lines) else [] for row in crop.line_range)
        strips = [Strip(line).crop_extend(crop.x, crop.right, Style()) for line in lines]
        for line_filter in self.get_line_filters():  # for NO_COLOR
            strips = [strip.apply_filter(line_filter, TRANSPARENT) for strip in strips]
        return strips

    def on_resize(self) -> None:
        self._redraw()
