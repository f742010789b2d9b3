"""A picture in braille characters, each of which is two dots by four, with letters on top."""

import itertools

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from hil.core.arrays import Floats, Ints
from hil.core.text import printable
from hil.ui.dashboard.lines import Line

DOTS = np.array([2, 4])  # across and down one cell

_BLANK_BRAILLE, _SPACE = 0x2800, 0x20
_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]], np.uint32)
_DITHER = np.array([[0, 4], [6, 2], [1, 5], [7, 3]]) * 32 + 16  # the opacity from which each dot is lit


class Canvas:
    """Points are in dots, right and down from the top left. A cell has one style, so what is drawn later takes it."""

    def __init__(self, width: int, height: int) -> None:
        self._size = np.array([width, height])
        self._characters = np.full((height, width), _SPACE, np.uint32)
        self._inks = np.zeros((height, width), np.uint16)
        self._is_lettered = np.zeros((height, width), bool)
        self._styles = {"": 0}

    def holds(self, points: Floats) -> Ints:
        """Which of the points [n, 2] are in the picture."""
        return np.flatnonzero(((points >= 0) & (points < self._size * DOTS)).all(axis=1))

    def dots(self, points: Floats, style: str, joins: bool = False) -> None:
        """They replace the dots that their cells hold, unless they are to join them."""
        (columns, rows), (across, down) = (each.T for each in np.divmod(points[self.holds(points)].astype(int), DOTS))
        bits = np.where(joins & (self._characters >> 8 == _BLANK_BRAILLE >> 8), self._characters & 0xFF, 0)
        np.bitwise_or.at(bits, (rows, columns), _BITS[down, across])
        self._characters[rows, columns] = _BLANK_BRAILLE + bits[rows, columns]
        self._inks[rows, columns] = self._ink(style)

    def wash(self, image: NDArray[np.uint8]) -> None:
        """Draw RGBA with a pixel to each dot. The more opaque, the more dots; a cell takes its strongest colour."""
        (width, height), (across, down) = self._size, DOTS
        cells = image.reshape(height, down, width, across, 4).swapaxes(1, 2).reshape(height, width, -1, 4).astype(int)
        bits = (cells[..., 3] > _DITHER.ravel()) @ _BITS.ravel()
        cells = cells[lit := bits > 0]
        colours = cells[np.arange(len(cells)), (cells[..., :3].max(axis=-1) * cells[..., 3]).argmax(axis=1), :3]
        palette, choices = np.unique((colours + 25) // 51 * 51 @ [1 << 16, 1 << 8, 1], return_inverse=True)
        self._characters[lit] = _BLANK_BRAILLE + bits[lit]
        self._inks[lit] = np.array([self._ink(f"#{colour:06x}") for colour in palette.tolist()], int)[choices]

    def trace(self, segments: Floats) -> Floats:
        """Points along the parts of the segments [n, 4] that are in the picture."""
        starts, spans = segments[:, :2], segments[:, 2:4] - segments[:, :2]
        with np.errstate(divide="ignore", invalid="ignore"):
            crossings = np.array([(-1 - starts) / spans, (self._size * DOTS + 1 - starts) / spans])
        enters, leaves = crossings.min(axis=0).max(axis=1).clip(min=0), crossings.max(axis=0).min(axis=1).clip(max=1)
        shown = enters <= leaves
        starts, spans = (
            starts[shown] + spans[shown] * enters[shown, None],
            spans[shown] * (leaves - enters)[shown, None],
        )
        steps = np.ceil(np.abs(spans).max(axis=1)).astype(int).clip(min=1)
        owners = np.repeat(np.arange(len(steps)), steps + 1)
        shares = (np.arange(len(owners)) - (np.cumsum(steps + 1) - steps - 1)[owners]) / steps[owners]
        points: Floats = starts[owners] + spans[owners] * shares[:, None]
        return points

    def letters(self, points: Floats, characters: Ints, style: str) -> None:
        columns, rows = (points[shown := self.holds(points)].astype(int) // DOTS).T
        self._characters[rows, columns], self._inks[rows, columns] = characters[shown], self._ink(style)
        self._is_lettered[rows, columns] = True

    def label(self, point: Floats, text: str, style: str, clearance: float = 0.0) -> None:
        """Write beside a point, `clearance` dots away, where that hides no letter and the fewest dots, if it can."""
        characters = [ord(each) if cell_len(each) == 1 else ord("?") for each in printable(text)]
        (x, y), (aside, above), count = point.astype(int) // DOTS, (clearance // DOTS).astype(int) + 1, len(characters)
        spots = [(x - count // 2, y - above), (x + aside + 1, y), (x - count // 2, y + above), (x - aside - count, y)]
        free = [
            np.s_[row, column : column + count]
            for column, row in spots
            if 0 <= row < self._size[1] and 0 <= column <= self._size[0] - count
            if not self._is_lettered[row, max(column - 1, 0) : column + count + 1].any()
        ]
        if free:
            cells = min(free, key=lambda cells: int((self._characters[cells] != _SPACE).sum()))
            self._characters[cells], self._inks[cells], self._is_lettered[cells] = characters, self._ink(style), True

    def lines(self) -> list[Line]:
        styles, lines = [Style.parse(style) for style in self._styles], []
        texts = self._characters.view(f"U{self._size[0]}")[:, 0].tolist()
        for text, inks in zip(texts, self._stretched_inks(styles), strict=True):
            cuts = [0, *(np.flatnonzero(np.diff(inks)) + 1).tolist(), len(text)]
            lines.append([Segment(text[start:end], styles[inks[start]]) for start, end in itertools.pairwise(cuts)])
        return lines

    def _ink(self, style: str) -> int:
        return self._styles.setdefault(style, len(self._styles))

    def _stretched_inks(self, styles: list[Style]) -> Ints:
        """A blank cell takes the style before it, unless that would show. Fewer segments are quicker to send."""
        latest = np.maximum.accumulate(np.where(self._characters != _SPACE, np.arange(self._size[0]), 0), axis=1)
        inks = np.take_along_axis(self._inks, latest, axis=1)
        shows = np.array([bool(style.reverse) for style in styles])
        return np.where(shows[inks], self._inks, inks).astype(int)
