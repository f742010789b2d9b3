"""The message in which a part of a grid is published, for minds to sense and for displays to draw."""

import math
import zlib
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hil.core.arrays import array_from_text, array_to_text
from hil.core.settings import Rectangle as CheckedRectangle
from hil.core.settings import Settings
from hil.core.world import Rectangle

TILE = "tile"

Cells = NDArray[Any]

_MOST_CELLS = 1_000_000


class _Array(Settings):
    dtype: Literal["uint8", "float64"]
    shape: Annotated[tuple[Annotated[int, Field(ge=1)], ...], Field(min_length=1, max_length=3)]
    data: str


class _Body(Settings):
    area: CheckedRectangle
    cells: dict[str, Any]
    colours: Annotated[tuple[tuple[float, Annotated[str, Field(pattern="^#[0-9a-f]{8}$")]], ...], Field(min_length=1)]


def pack(cells: Cells) -> dict[str, Any]:
    data = array_to_text(cells, zlib.Z_BEST_SPEED)
    return {"dtype": cells.dtype.name, "shape": cells.shape, "data": data}


def unpack(body: object) -> Cells:
    """Raises ValueError if `body` is not valid output of `pack`."""
    array = _Array.model_validate(body)
    if math.prod(array.shape) > _MOST_CELLS:
        raise ValueError("too many cells")
    return array_from_text(array.data, array.dtype, array.shape, is_compressed=True)


@dataclass(frozen=True)
class Tile:
    area: Rectangle
    cells: Cells
    """Indexed [x], [x, y] or [x, y, z], from the south-west corner."""
    colours: tuple[tuple[float, str], ...]
    """Increasing values, each with its #rrggbbaa colour. Colours for the values in between are interpolated."""

    @classmethod
    def read(cls, body: object) -> "Tile | None":
        """Returns None if `body` is not a tile. Any program on the broker can send on this subject."""
        try:
            parsed = _Body.model_validate(body)
            return cls(parsed.area, unpack(parsed.cells), parsed.colours)
        except ValueError:
            return None

    def body(self) -> dict[str, Any]:
        return {"area": self.area, "cells": pack(self.cells), "colours": self.colours}

    def image(self) -> NDArray[np.uint8]:
        """[rows, columns, 4]: RGBA, north first. For a 3D grid, the image shows the greatest value above each point."""
        width, depth = (*self.cells.shape, 1)[:2]
        highest = self.cells.reshape(width, depth, -1).max(axis=2)
        top_view = np.nan_to_num(highest.T[::-1])
        values = [value for value, _ in self.colours]
        channels = np.array([list(bytes.fromhex(colour[1:])) for _, colour in self.colours]).T
        return (
            np.stack([np.interp(top_view, values, channel) for channel in channels], axis=-1).round().astype(np.uint8)
        )
