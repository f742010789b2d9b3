"""Finds the table in a text file of trajectories: its separator, what its columns mean, and its rows."""

import codecs
import csv
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hil.core.arrays import Floats

LARGEST_FILE = 20_000_000  # bytes
_PREAMBLE = 200  # lines within which the table must begin

_SPELLINGS = {
    "agent": ("agent", "id", "person", "pedestrian", "name", "track", "agentid", "personid", "pedid", "trackid"),
    "t": ("t", "time", "timestamp"),
    "frame": ("frame", "fr", "frameid"),
    "x": ("x", "tx", "posx"),
    "y": ("y", "ty", "posy"),
    "z": ("z",),
    "kind": ("kind",),
    "source": ("source",),
}
_TITLE = re.compile(r"(.*?)(?:\s*[/_(\[]\s*(\w+)[)\]]?)?")
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet's error, such as #DIV/0!, is none.
_JUELICH, _TUM = {"agent": 0, "frame": 1, "x": 2, "y": 3}, {"t": 0, "x": 1, "y": 2}
_WITHOUT_HEADER = {5: _JUELICH, 8: _TUM}  # by the number of columns


@dataclass
class Table:
    file: str
    preamble: str
    """All that stands above the rows."""
    columns: dict[str, int]
    units: dict[str, str]
    """Of the columns whose title names one."""
    lines: list[int]
    rows: list[list[str]]

    def error(self, row: int, problem: str) -> ValueError:
        return ValueError(f"{self.file}:{self.lines[row]}: {problem}")

    def texts(self, column: str) -> list[str]:
        index = self.columns[column]
        cells = [row[index] if index < len(row) else "" for row in self.rows]
        if "" in cells:
            raise self.error(cells.index(""), f"there is no value for {column}. Fill it in, or remove the row.")
        return cells

    def numbers(self, column: str) -> Floats:
        cells = self.texts(column)
        has_points = any("." in cell for cell in cells)
        for row, cell in enumerate(cells):
            if not _NUMBER.fullmatch(cell) or (has_points and "," in cell):
                remedy = "Write it with one kind of decimal mark, and no unit or thousands separator."
                raise self.error(row, f"{column} is {cell[:40]!r}, which is not a plain number. {remedy}")
        return np.array([float(cell.replace(",", ".").replace("−", "-")) for cell in cells])


def read_table(path: Path) -> Table:
    lines = _lines_of(path)
    try:
        start, separator, columns, units = _find_layout(lines, path.name)
        header = next(_split(lines[start - 1 : start], separator), None)
        numbered = [
            (number, cells)
            for number, cells in enumerate(_split(lines[start:], separator, strict=True), start=start + 1)
            if any(cells) and not _COMMENT.match(cells[0]) and cells != header
        ]
    except csv.Error as error:
        raise ValueError(f"{path.name} is not a table: {error}. Look for a stray quotation mark.") from None
    if not numbered:
        raise ValueError(f"{path.name} has no rows below its header.")
    table = Table(path.name, "\n".join(lines[:start]), columns, units, *map(list, zip(*numbered, strict=True)))
    _refuse_shifted_columns(table, separator, len(header or ()))
    return table


def _refuse_shifted_columns(table: Table, separator: str, titles: int) -> None:
    """A decimal comma between commas, or a gap between spaces, would still give numbers."""
    for row, cells in enumerate(table.rows):
        if separator == "," and any(cells[titles:]):
            raise table.error(row, "this row has more values than the header has titles. Write decimals with a point.")
        if separator == " " and len(cells) != len(table.rows[0]):
            raise table.error(
                row, f"this row has {len(cells)} values, but line {table.lines[0]} has {len(table.rows[0])}."
            )


def _lines_of(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise ValueError(f"{path.name} is over the limit of {LARGEST_FILE:,} bytes. Cut it, or thin it out.")
        encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        return unicodedata.normalize("NFC", content.decode(encoding)).splitlines()  # as the scenario's names are
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not text in UTF-8. Save it as CSV in UTF-8.") from None


def _find_layout(lines: list[str], file: str) -> tuple[int, str, dict[str, int], dict[str, str]]:
    """The index of the first line below the header, the separator, the columns and their units."""
    for index, line in enumerate(lines[:_PREAMBLE]):
        for separator in ",;\t| ":
            cells = next(_split([line.lstrip("#")], separator))
            columns, units = _read_titles(cells, f"{file}:{index + 1}")
            if {"x", "y"} <= columns.keys() and columns.keys() & {"t", "frame"}:
                return index + 1, " " if line.startswith("#") and separator == "\t" else separator, columns, units
        cells = line.split()
        if len(cells) in _WITHOUT_HEADER and all(map(_NUMBER.fullmatch, cells)):
            return index, " ", _WITHOUT_HEADER[len(cells)], {}
    raise ValueError(
        f"{file} has no header that names the columns x, y, and t or frame. Add one, such as `t,agent,x,y`. "
        "Only Jülich text (id frame x y z) and TUM (t x y z qx qy qz qw) need none."
    )


def _read_titles(cells: list[str], place: str) -> tuple[dict[str, int], dict[str, str]]:
    meanings = {spelling: column for column, spellings in _SPELLINGS.items() for spelling in spellings}
    columns: dict[str, int] = {}
    units: dict[str, str] = {}
    twice = []
    for index, cell in enumerate(map(str.lower, cells)):
        name, unit = re.sub(r"[\s_-]", "", cell), None
        if name not in meanings and (match := _TITLE.fullmatch(cell)):
            name, unit = re.sub(r"[\s_-]", "", match[1]), match[2]
        if (column := meanings.get(name)) in columns:
            twice.append(f"'{cells[columns[column]]}' and '{cells[index]}' could both be {column}")
        elif column is not None:
            columns[column] = index
            units |= {column: unit} if unit else {}
    if twice and {"x", "y"} <= columns.keys():
        raise ValueError(f"{place}: the columns {twice[0]}. Rename one.")
    return columns, units


def _split(lines: list[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    """The cells of each line. A space as the separator stands for any run of blanks.

    Unless it is `strict`, a quotation mark that is never closed swallows all the lines below.
    """
    if separator == " ":
        return (line.split() for line in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ([cell.strip() for cell in row] for row in rows)
