"""Finds the table in a text file of trajectories: its separator, its header and its rows."""

import codecs
import csv
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hil.core.errors import suggest
from hil.models.playback import motion_capture
from hil.models.playback.options import ReadOptions
from hil.models.playback.table import NUMBER, Table, to_number
from hil.models.playback.titles import METRES, find_columns, unit_in, unit_symbol

LARGEST_FILE = 20_000_000  # bytes
_PREAMBLE = 200  # lines within which the table must begin

_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet's error value, such as #DIV/0!, is not a comment.
_BLANKS = re.compile(r"\s+(?![\s(\[])")  # A unit in brackets belongs to the title before it.
_FRAME_RATE = re.compile(r"frame[ _]?rate\W*?(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(?: */ *(\d+))?", re.IGNORECASE)
_WITHOUT_HEADER: dict[int, tuple[Literal["Jülich text", "TUM"], list[str]]] = {
    5: ("Jülich text", ["id", "frame", "x", "y", "z"]),
    8: ("TUM", ["t", "x", "y", "z"]),
}


@dataclass
class _Layout:
    start: int
    """The index of the first line below the header."""
    separator: str
    titles: list[str]
    columns: dict[str, list[int]]
    format: Literal["Jülich text", "TUM"] | None = None


def read_table(path: Path, options: ReadOptions) -> Table:
    lines = _lines_of(path)
    try:
        layout = _find_layout(lines, path.name, options)
        above = [next(_split([line], layout.separator, strict=False)) for line in lines[: layout.start]]
        header = above.pop() if layout.titles else None
        numbered = [
            (number, cells)
            for number, cells in enumerate(_split(lines[layout.start :], layout.separator), start=layout.start + 1)
            if any(cells) and not _COMMENT.match(cells[0]) and cells != header
        ]
    except csv.Error as error:
        raise ValueError(f"{path.name} is not a table: {error}. Look for a stray quotation mark.") from None
    columns = {meaning: indices[0] for meaning, indices in layout.columns.items()}
    numbers = [number for number, _ in numbered]
    rows = [cells for _, cells in numbered]
    table = Table(path.name, above, layout.titles, columns, numbers, rows, format=layout.format)
    if stated := _FRAME_RATE.search("\n".join(lines[: layout.start])):
        divisor = int(stated[2] or 1) or 1  # as in 30000/1001
        table.frame_rate = to_number(stated[1]) / divisor or None
    _read_units(table)
    if not table.rows:
        raise ValueError(f"{path.name} has no rows below its header.")
    _refuse_shifted_columns(table, layout.separator)
    if capture := motion_capture.one_row_per_sample(table, layout.columns, options):
        return capture
    for meaning, (first, *others) in layout.columns.items():
        if others:
            problem = f"the columns '{table.title(first)}' and '{table.title(others[0])}' could both be {meaning}"
            remedy = f"Choose one by its title or its number, as in `columns: {{{meaning}: {first + 1}}}`."
            raise ValueError(f"{path.name}:{layout.start}: {problem}. {remedy}")
    return table


def _read_units(table: Table) -> None:
    """Units are given in the titles, or in a row of their own below the titles."""
    measured = {meaning: table.columns[meaning] for meaning in "txyz" if meaning in table.columns}
    for meaning, index in measured.items():
        if index < len(table.titles) and (unit := unit_in(table.titles[index])):
            table.units[meaning] = unit
    below = dict(enumerate(map(unit_symbol, table.rows[0] if table.rows else [])))
    if below.get(measured["x"]) in METRES:
        table.units |= {meaning: below[index] for meaning, index in measured.items() if below.get(index)}
        del table.rows[0], table.lines[0]


def _refuse_shifted_columns(table: Table, separator: str) -> None:
    """A decimal comma between commas, or an empty cell between spaces, would shift numbers into the wrong column."""
    width = len(table.rows[0])
    for row, cells in enumerate(table.rows):
        if separator != " " and table.titles and any(cells[len(table.titles) :]):
            remedy = "Write decimals with a point, and give every column a title."
            raise table.error(row, f"this row has more values than the header has titles. {remedy}")
        if (separator == " " or not table.titles) and len(cells) != width:
            raise table.error(row, f"this row has {len(cells)} values, but line {table.lines[0]} has {width}.")
    if separator == " " and len(table.titles) not in (0, width):
        remedy = "Give the columns' numbers, as in `columns: {agent: 1, t: 2, x: 3, y: 4}`."
        raise table.error(0, f"this row has {width} values, but the header has {len(table.titles)} titles. {remedy}")


def _lines_of(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise ValueError(f"{path.name} is over the limit of {LARGEST_FILE:,} bytes. Shorten it, or downsample it.")
        encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        return unicodedata.normalize("NFC", content.decode(encoding)).splitlines()  # as the scenario's names are
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not text in UTF-8. Save it as CSV in UTF-8.") from None


def _find_layout(lines: list[str], file: str, options: ReadOptions) -> _Layout:
    numbered = find_columns([], options.columns)
    find = _find_first_row if _is_enough(numbered) else _find_header
    layout = find(lines[:_PREAMBLE], options)
    if not layout:
        raise ValueError(
            f"{file} has no header that names the columns x, y, and t or frame. Add one, or give their titles or "
            "numbers, as in `columns: {t: stamp, x: east, y: north}` or `columns: {frame: 1, agent: 2, x: 3, y: 4}`."
        )
    for meaning, column in options.columns.items():
        if isinstance(column, str) and meaning not in layout.columns:
            raise ValueError(f"{file} has no column '{column}'. {suggest(column, filter(None, layout.titles))}")
    return layout


def _find_header(lines: list[str], options: ReadOptions) -> _Layout | None:
    """If there is no header, the format is guessed from the number of columns."""
    for index, line in enumerate(lines):
        for separator in ",;\t| ":
            titles = _titles_in(line, separator)
            columns = find_columns(titles, options.columns)
            if _is_enough(columns) and len(titles) > max(columns["x"] + columns["y"]):
                # In Jülich's files the header is a comment, and the rows below it may use tabs or spaces.
                is_tabbed_comment = line[0] == "#" and separator == "\t"
                return _Layout(index + 1, " " if is_tabbed_comment else separator, titles, columns)
        cells = line.split()
        if len(cells) in _WITHOUT_HEADER and all(map(NUMBER.fullmatch, cells)):
            name, titles = _WITHOUT_HEADER[len(cells)]
            columns = find_columns(titles, options.columns)
            return _Layout(index, " ", [], columns, name) if _is_enough(columns) else None
    return None


def _find_first_row(lines: list[str], options: ReadOptions) -> _Layout | None:
    """For columns that are given by number. The line above the first row is the header if it has as many cells."""
    columns = find_columns([], options.columns)
    for index, line in enumerate(lines):
        for separator in ";\t|, ":
            cells = next(_split([line], separator, strict=False))
            positions = [cells[column] if column < len(cells) else "" for column in columns["x"] + columns["y"]]
            if all(map(NUMBER.fullmatch, positions)) and not _COMMENT.match(line):
                titles = _titles_in(lines[index - 1], separator) if index else []
                titles = titles if len(titles) == len(cells) else []
                return _Layout(index, separator, titles, find_columns(titles, options.columns))
    return None


def _is_enough(columns: dict[str, list[int]]) -> bool:
    return "x" in columns and "y" in columns and ("t" in columns or "frame" in columns)


def _titles_in(line: str, separator: str) -> list[str]:
    line = line.lstrip("#").strip(" ")
    return _BLANKS.split(line.strip()) if separator == " " else next(_split([line], separator, strict=False))


def _split(lines: list[str], separator: str, *, strict: bool = True) -> Iterator[list[str]]:
    """The cells of each line. A space as the separator stands for any run of blanks.

    Without `strict`, a quotation mark that is never closed makes all the lines below it part of one cell.
    """
    if separator == " ":
        return (line.split() for line in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ([cell.strip() for cell in row] for row in rows)
