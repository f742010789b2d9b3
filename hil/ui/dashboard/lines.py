"""Text as lines of segments. Nothing here reads markup. The tables of rich are too slow to draw at every refresh."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from hil.core.text import printable

Line = list[Segment]

_BARS = "▁▂▃▄▅▆▇"  # A full block would run into the row above.
_GAP = 2
_WIDEST_COLUMN = 40
_NARROWEST_LAST = 12
_NARROWEST_FIRST = 4


def span(text: str, style: str = "") -> Segment:
    return Segment(printable(text), Style.parse(style))


def length(line: Line) -> int:
    return Segment.get_line_length(line)


def justify(left: Line, right: Line, width: int, filler: str = " ") -> Line:
    """Align `left` and `right` at the two ends of a line. If both do not fit, `left` is cut."""
    room = max(width - length(right), 0)
    left = Segment.adjust_line_length(left, room, pad=False)
    return [*left, span(filler * (room - length(left)), "dim"), *right]


def rule(title: str, width: int) -> Line:
    return justify([span(f"{title} ", "bold")], [], width, "─")


def boxed(lines: list[Line]) -> list[Line]:
    width = max(map(length, lines))
    inside = [[span("│ "), *justify(line, [], width), span(" │")] for line in lines]
    return [[span(f"╭─{'─' * width}─╮")], *inside, [span(f"╰─{'─' * width}─╯")]]


def sparkline(values: Sequence[float | None], top: float, width: int) -> str:
    """The latest values as bars, on a scale from 0 to `top`. Only values of 0 or less get the lowest bar."""

    def bar(value: float | None) -> str:
        if value is None:
            return " "
        if value <= 0:
            return _BARS[0]
        highest = len(_BARS) - 1
        return _BARS[min(1 + int(highest * value / top), highest)]

    return "".join(map(bar, values[-width:])).rjust(width)


@dataclass(frozen=True)
class Column:
    title: str
    rank: int = 0
    """If the table is too wide, the columns of the highest rank are left out first. Rank 0 is always kept."""
    is_number: bool = False
    least_width: int = 0


def table(columns: Sequence[Column], rows: Sequence[Line], width: int, height: int) -> list[Line]:
    """A horizontal rule with the titles, and the rows that fit. The last column is cut to the room that is left."""
    hidden = len(rows) - (height - 2) if len(rows) >= height else 0
    rows = rows[: len(rows) - hidden]
    widths = _fit(columns, rows, width)
    heading: Line = []
    for number, room in widths.items():
        column = columns[number]
        title = [span(f"{column.title} " if column.title else "", "dim" if number else "bold")]
        lead = [span(" ")] if number and column.title else []
        if column.is_number:
            heading += justify([], [*lead, *title], room + _GAP, "─")
        else:
            gap = _GAP if number else _GAP - 1
            heading += justify([*lead, *title], [], room + gap, "─")
    lines = [justify(heading, [], width, "─")]
    lines += [
        [_cell(row[n], room, columns[n].is_number, n < max(widths)) for n, room in widths.items()] for row in rows
    ]
    return [*lines, [span(f"and {hidden} more", "dim")]] if hidden else lines


def _fit(columns: Sequence[Column], rows: Sequence[Line], width: int) -> dict[int, int]:
    """The width of each column that is kept, by its number."""
    needs = {
        number: max(column.least_width, cell_len(column.title), *(row[number].cell_length for row in rows))
        for number, column in enumerate(columns)
    }
    last = len(columns) - 1
    widths = {
        number: min(need, _NARROWEST_LAST if number == last else _WIDEST_COLUMN) for number, need in needs.items()
    }

    def spare() -> int:
        return width - sum(widths.values()) - _GAP * (len(widths) - 1)

    for number in sorted(widths, key=lambda number: -columns[number].rank):
        if spare() < 0 and columns[number].rank:
            del widths[number]
    if spare() < 0:
        widths[0] = max(widths[0] + spare(), _NARROWEST_FIRST)
    elif last in widths:
        widths[last] = min(widths[last] + spare(), needs[last])
    return widths


def _cell(cell: Segment, width: int, is_number: bool, is_followed: bool) -> Segment:
    text = cell.text if cell.cell_length <= width else set_cell_size(cell.text, width - 1) + "…"
    padding = " " * (width - cell_len(text))
    text = padding + text if is_number else text + padding
    if is_followed:
        text += " " * _GAP
    return Segment(text, cell.style)
