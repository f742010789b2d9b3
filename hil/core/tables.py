"""Tables in text files, as people and their programs save them. The caller says what the titles mean.

A file that cannot be read raises `ValueError`, with a message for the user.
"""

import codecs
import csv
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hil.core.arrays import Floats
from hil.core.file_formats import format_of
from hil.core.wording import counted

LARGEST_FILE = 20_000_000  # bytes
PREAMBLE = 200  # lines within which the table must begin

NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet's error value, such as #DIV/0!, is not a comment.
_BLANKS = re.compile(r"\s+(?![\s(\[])")  # A unit in brackets belongs to the title before it.


@dataclass
class TextTable:
    file: str
    titles: list[str]
    """Empty if there is no header."""
    columns: dict[str, int]
    """The index of the column for each meaning, such as `t` or `x`."""
    lines: list[int]
    rows: list[list[str]]
    units: dict[str, str] = field(default_factory=dict)
    """The unit for each meaning, where the file names one."""

    def ignored(self) -> list[int]:
        """The indices of the columns that have no meaning."""
        return [index for index in range(len(self.titles or self.rows[0])) if index not in self.columns.values()]

    def title(self, index: int) -> str:
        """The column's title or, without one, its number, as the key `columns` accepts them."""
        return self.titles[index] if index < len(self.titles) and self.titles[index] else str(index + 1)

    def error(self, row: int, problem: str) -> ValueError:
        return ValueError(f"{self.file}:{self.lines[row]}: {problem}")

    def cells(self, index: int) -> list[str]:
        return [row[index] if index < len(row) else "" for row in self.rows]

    def texts(self, column: str) -> list[str]:
        cells = self.cells(self.columns[column])
        if "" in cells:
            raise self.error(cells.index(""), f"there is no value for {column}. Fill it in, or remove the row.")
        return cells

    def numbers(self, column: str) -> Floats:
        cells = self.texts(column)
        has_points = any("." in cell for cell in cells)
        for row, cell in enumerate(cells):
            if not NUMBER.fullmatch(cell) or (has_points and "," in cell):
                remedy = "Write it with one kind of decimal mark, and no unit or thousands separator."
                raise self.error(row, f"{column} is {cell[:40]!r}, which is not a plain number. {remedy}")
        return np.array([to_number(cell) for cell in cells])

    def numbers_or_nan(self, index: int) -> Floats:
        """For a column in which a cell need not be a number."""
        return np.array([to_number(cell) if NUMBER.fullmatch(cell) else np.nan for cell in self.cells(index)])


def to_number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


def lines_of(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if found := format_of(content):
            raise ValueError(f"{path.name} is {found}, not a table of text. Save it as CSV in UTF-8.")
        if len(content) > LARGEST_FILE:
            raise ValueError(f"{path.name} is over the limit of {LARGEST_FILE:,} bytes. Shorten it, or downsample it.")
        encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        return unicodedata.normalize("NFC", content.decode(encoding)).splitlines()  # as the scenario's names are
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not text in UTF-8. Save it as CSV in UTF-8.") from None


def titles_in(line: str, separator: str) -> list[str]:
    line = line.lstrip("#").strip(" ")
    return _BLANKS.split(line.strip()) if separator == " " else next(split_cells([line], separator, strict=False))


def split_cells(lines: list[str], separator: str, *, strict: bool = True) -> Iterator[list[str]]:
    """The cells of each line. A space as the separator stands for any run of blanks.

    Without `strict`, a quotation mark that is never closed makes all the lines below it part of one cell.
    """
    if separator == " ":
        return (line.split() for line in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ([cell.strip() for cell in row] for row in rows)


def rows_from(
    file: str, lines: list[str], start: int, separator: str, header: list[str] | None
) -> dict[int, list[str]]:
    """By line number, the rows from the index `start` on, without comments, empty rows and repeats of the header."""
    try:
        numbered = enumerate(split_cells(lines[start:], separator), start=start + 1)
        return {
            line: cells for line, cells in numbered if any(cells) and not COMMENT.match(cells[0]) and cells != header
        }
    except csv.Error as error:
        raise not_a_table(file, error) from None


def not_a_table(file: str, error: csv.Error) -> ValueError:
    return ValueError(f"{file} is not a table: {error}. Look for a stray quotation mark.")


def refuse_shifted_columns(table: TextTable, separator: str, titles_remedy: str) -> None:
    """A decimal comma between commas, or an empty cell between spaces, would shift numbers into the wrong column."""
    width = len(table.rows[0])
    for row, cells in enumerate(table.rows):
        if separator != " " and table.titles and any(cells[len(table.titles) :]):
            remedy = "Write decimals with a point, and give every column a title."
            raise table.error(row, f"this row has more values than the header has titles. {remedy}")
        if (separator == " " or not table.titles) and len(cells) != width:
            raise table.error(
                row, f"this row has {counted(len(cells), 'value')}, but line {table.lines[0]} has {width}."
            )
    if separator == " " and len(table.titles) not in (0, width):
        problem = f"this row has {counted(width, 'value')}, but the header has {counted(len(table.titles), 'title')}"
        raise table.error(0, f"{problem}. {titles_remedy}")
