"""The rows of a sweep, and their form as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from hil.analysis.result import VERDICTS
from hil.core.arrays import Floats, Ints
from hil.core.errors import InputError
from hil.core.file_formats import format_of
from hil.core.wording import counted
from hil.record.export.tables import as_text_cell

Cell = int | float | str | None
Row = dict[str, Cell]
"""One run: `seed`, the parameters, `verdict`, `digest`, `judged`, the figures, and then those of `_CLOSING`."""

# The prefixes of the figures' columns. The name of a check or of a measure follows.
VALUE = "value."
MARGIN = "margin."
LAST = "last."
MEAN = "mean."
FIGURE = "figure."  # The id of a robot and the name of a figure of social navigation follow.

_FIGURES = (VALUE, MARGIN, LAST, MEAN, FIGURE)
_CLOSING = ("scenario", "options", "failed", "problem", "notes", "setup")
_TEXTS = ("verdict", "digest", *_CLOSING)
_REQUIRED = ("verdict", "digest", "failed", "problem", "setup")  # Release 0.1.0 wrote no others of these.
_WHOLE_ROW = re.compile(rb',"?s[0-9a-f]{12}\b')  # `setup` is written last.


@dataclass(frozen=True)
class Table:
    parameters: tuple[str, ...]
    rows: list[Row]

    @classmethod
    def read(cls, path: Path) -> Self:
        """A last line that was cut off as it was written is left out."""
        try:
            content = path.read_bytes()
            if found := format_of(content):
                raise InputError(f"{path} is {found}, not the CSV file of a sweep.")
            whole, newline, rest = content.rpartition(b"\n")
            text = (whole if newline and not _WHOLE_ROW.search(rest) else content).decode("utf-8-sig")
            lines = list(csv.reader(io.StringIO(text, newline="")))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}.") from None
        except (UnicodeError, csv.Error):
            raise InputError(f"{path} is not CSV in UTF-8, as a sweep writes it.") from None
        numbered = [(number, cells) for number, cells in enumerate(lines, start=1) if any(cells)]
        columns = numbered[0][1] if numbered else []
        if columns[:1] != ["seed"] or not set(_REQUIRED) <= set(columns):
            expected = f"seed, {', '.join(_REQUIRED)}"
            raise InputError(f"{path} is not a sweep's file, whose first line has {expected}, with commas between.")
        rows = [_parse_row(columns, cells, f"{path}:{number}") for number, cells in numbered[1:]]
        if not any(column.startswith(VALUE) for column in columns):  # Release 0.1.0 wrote `pass` for such runs.
            rows = [row | {"verdict": "unchecked"} if row["verdict"] == "pass" else row for row in rows]
        return cls(tuple(columns[1 : columns.index("verdict")]), rows)

    @cached_property
    def columns(self) -> list[str]:
        opening = ["seed", *self.parameters, "verdict", "digest", "judged"]
        others = {column for row in self.rows for column in row}.difference(opening, _CLOSING)
        return [*opening, *sorted(others, key=_column_order), *_CLOSING]

    @cached_property
    def valid(self) -> list[Row]:
        """The rows of the valid runs. The figures of an invalid run prove nothing."""
        return [row for row in self.rows if row["verdict"] != "invalid"]

    @property
    def is_unchecked(self) -> bool:
        """True if no valid run had checks. A pass rate then means nothing."""
        return {row["verdict"] for row in self.valid} == {"unchecked"}

    @property
    def outputs(self) -> list[str]:
        """The columns of the checks' values, of the measures and of the robots' figures."""
        return [column for column in self.columns if column.startswith((VALUE, LAST, MEAN, FIGURE))]

    @cached_property
    def checks(self) -> list[str]:
        """The names of the scenario's checks."""
        return [column.removeprefix(VALUE) for column in self.columns if column.startswith(VALUE)]

    def failed_checks(self, row: Row) -> list[str]:
        """The scenario's checks come first. Any others, such as a breach of a barrier, have no columns."""
        rest = f"; {row.get('failed') or ''}; "
        found = set()
        for check in sorted(self.checks, key=len, reverse=True):  # A name may itself contain the separator.
            if f"; {check}; " in rest:
                found.add(check)
                rest = rest.replace(f"; {check}; ", "; ", 1)
        return [*(check for check in self.checks if check in found), *filter(None, rest.split("; "))]

    def text_of(self, column: str) -> str:
        """The text in a column that is the same in all rows. Empty if the table lacks it."""
        return next((str(row[column]) for row in self.rows if row.get(column)), "")

    def figures(self, column: str) -> Floats:
        """The column's value for each valid run, or NaN where the run has none."""
        return np.array([row.get(column) for row in self.valid], np.float64)


def seed_numbers(rows: Sequence[Row]) -> Ints:
    """One number for each row. Rows with the same seed get the same number."""
    numbers: dict[Cell, int] = {}
    return np.array([numbers.setdefault(row["seed"], len(numbers)) for row in rows], np.int64)


def parse_cell(text: str) -> Cell:
    """`007` stays text, as it may be a name."""
    if re.fullmatch(r"-?(0|[1-9]\d{0,30})", text):
        return int(text)
    if re.fullmatch(r"-?((0|[1-9]\d{0,30})(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?", text):
        return float(text)
    return text or None


def csv_line(cells: Iterable[Cell]) -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(_escaped(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue().encode(errors="backslashreplace")


def _escaped(text: str) -> str:
    """Escape text for a spreadsheet. A leading quote is doubled, so that reading can always remove one quote."""
    return f"'{text}" if text.startswith("'") else as_text_cell(text)


def _parse_row(columns: list[str], cells: list[str], location: str) -> Row:
    if len(cells) != len(columns):
        raise InputError(
            f"{location}: this row has {counted(len(cells), 'cell')}, and the first line has {len(columns)}."
        )
    row: Row = {}
    for column, cell in zip(columns, cells, strict=True):
        text = cell.removeprefix("'")
        row[column] = (text or None) if column in _TEXTS else parse_cell(text)
        if column.startswith(_FIGURES) and isinstance(row[column], str):
            raise InputError(f"{location}: '{text}' under {column} is not a number. Decimals are written with a point.")
    if row["verdict"] not in VERDICTS:
        raise InputError(f"{location}: '{row['verdict'] or ''}' is not a verdict.")
    return row


def _column_order(column: str) -> tuple[bool, bool, str, bool, str]:
    """Checks come first, then measures, and then the robots' figures. A check's value comes before its margin."""
    is_of_a_check = column.startswith((VALUE, MARGIN))
    return column.startswith(FIGURE), not is_of_a_check, column.partition(".")[2], column.startswith(MARGIN), column
