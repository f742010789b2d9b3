"""A table of trajectories as text: its rows, and what its columns mean."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hil.core.arrays import Floats

NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass
class Table:
    file: str
    preamble: list[list[str]]
    """The cells of the lines above the header."""
    titles: list[str]
    """Empty if there is no header."""
    columns: dict[str, int]
    """The index of the column for each meaning, such as `t` or `x`."""
    lines: list[int]
    rows: list[list[str]]
    units: dict[str, str] = field(default_factory=dict)
    """The unit for each meaning, where the file names one."""
    frame_rate: float | None = None
    format: Literal["Jülich text", "TUM", "Motive", "Vicon"] | None = None
    """Jülich text and TUM are guessed from the number of columns alone."""

    @property
    def is_an_export(self) -> bool:
        """Whether `hil export` wrote it."""
        return {"z", "kind", "source"} <= self.columns.keys()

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
        """For a column that is only checked, and not played."""
        return np.array([to_number(cell) if NUMBER.fullmatch(cell) else np.nan for cell in self.cells(index)])


def to_number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))
