"""A field that diffuses and decays on a grid. Minds sense it and add to it."""

import contextlib
import itertools
from collections.abc import Sequence

import numpy as np

from hil.core.agent import Me
from hil.core.arrays import Floats
from hil.core.settings import NonNegative, Number, Point, Positive, Settings
from hil.core.step import Step
from hil.core.tile import TILE, Cells, Tile
from hil.core.world import Rectangle
from hil.models.classic.tiles import EDGES, CellRandom, Edges, Extent, GridSettings, Tiled, inner, sum_of_neighbours

DEPOSIT = "deposit"


class FieldSettings(GridSettings):
    size: tuple[Extent, Extent]
    cell_length: Positive = 0.5
    edges: Edges = "reflecting"
    diffusion: NonNegative = 0.1
    decay: NonNegative = 0.0
    full_scale: Positive = 1.0


class _Deposit(Settings):
    at: Point
    amount: Number


class Field(Tiled[FieldSettings]):
    """A cell holds an amount per square metre."""

    kind = "field"
    Settings = FieldSettings
    hears = (EDGES, DEPOSIT)
    dtype = np.float64

    def rates(self) -> dict[str, complex]:
        # A chequerboard pattern fades fastest, so it is the first to become unstable when the step is too long.
        fading = 8 * self.settings.diffusion / self.settings.cell_length**2
        return {"diffusion" if fading > self.settings.decay else "decay": -fading - self.settings.decay}

    def initial_cells(self, columns: range, draw: CellRandom) -> Cells:
        return np.zeros((len(columns), self.settings.size[1]))

    def next_cells(self, bordered: Cells, columns: range, draw: CellRandom, step: Step) -> Cells:
        settings = self.settings
        before = inner(bordered)
        cell_area = settings.cell_length**2
        inflow = settings.diffusion * (sum_of_neighbours(bordered, diagonals=False) - 4 * before) / cell_area
        cells: Cells = before + step.dt * (inflow - settings.decay * before)
        for message in step.inbox:
            if message.subject == DEPOSIT:
                with contextlib.suppress(ValueError):  # Any program on the broker can send on this subject.
                    deposit = _Deposit.model_validate_json(message.json)
                    x, y = _cell_at(deposit.at, settings.area_of(range(settings.size[0])), settings.size)
                    if x in columns and 0 <= y < settings.size[1]:
                        cells[x - columns.start, y] += deposit.amount / cell_area
        return cells

    def measure(self, cells: Cells, step: Step) -> None:
        step.measure(self.entry.id, cells.sum(axis=1) * self.settings.cell_length**2)

    def colours(self) -> tuple[tuple[float, str], ...]:
        return (0, "#b040c000"), (self.settings.full_scale, "#b040c0e0")


def deposit(me: Me, field: str, amount: float) -> None:
    """Add to a field where the agent is."""
    me.send(DEPOSIT, {"at": me.position[:2], "amount": amount}, to=field)


def sense(me: Me, field: str, points: Sequence[Sequence[float] | Floats]) -> list[float | None]:
    """The value that a field last published for each point. It is None off the grid, and until the field publishes."""
    if not me.hears(TILE):
        raise ValueError(f"to sense a field, put '{TILE}' among the mind's `hears`")
    tile_names = (f"{field}-{index}" for index in itertools.count())
    tile_messages = itertools.takewhile(bool, (me.latest(TILE, name) for name in tile_names))
    values: list[float | None] = [None] * len(points)
    for tile in filter(None, map(Tile.read, [me.latest(TILE, field), *tile_messages])):
        for index, point in enumerate(points):
            x, y = _cell_at(point, tile.area, tile.cells.shape)
            if 0 <= x < tile.cells.shape[0] and 0 <= y < tile.cells.shape[1]:
                values[index] = float(tile.cells[x, y])
    return values


def _cell_at(point: Sequence[float] | Floats, area: Rectangle, shape: tuple[int, ...]) -> tuple[int, int]:
    (left, bottom), (right, top) = area
    return int((point[0] - left) * shape[0] // (right - left)), int((point[1] - bottom) * shape[1] // (top - bottom))
